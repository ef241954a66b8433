//! Flags that several commands share.

use std::{path::PathBuf, str::FromStr};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use rarebag_table::Output;
use strum::VariantNames;

use crate::{
    BagOptions, Combine, Effort, Features, Learner, MachineOptions, Method, Model, Ratio, Settings, Sharing, Threshold,
    Trainer, WeighBy, broker::BrokerArgs, reading::RoleArgs, summary::text,
};

const HEADING: &str = "Method";

/// Parses an enum by its names, which help and completions then list.
pub(crate) fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

/// What to learn, how, and where.
#[derive(Args)]
pub(crate) struct TrainFlags {
    #[command(flatten)]
    roles: RoleArgs,
    /// The class to find [default: the least frequent]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, help_heading = HEADING)]
    rare: Option<String>,
    /// When to raise an alert: 0.3, f1, recall=0.9, precision=0.8, alerts=0.5%, or cost=1:50 (false alarm : miss)
    #[arg(long, value_name = "RULE", default_value_t, help_heading = HEADING)]
    threshold: Threshold,
    /// How chunks are made and members combined; --help lists the names
    #[arg(long, value_name = "NAME", default_value_t, value_parser = Method::from_str, help_heading = HEADING)]
    #[arg(long_help = format!("How chunks are made and members combined: {}", Method::names().collect::<Vec<_>>().join(", ")))]
    method: Method,
    /// Trades time for quality
    #[arg(long, default_value_t, value_parser = one_of::<Effort>(), help_heading = HEADING)]
    effort: Effort,
    /// Chunk ratios, rare:abundant, cycled over the members
    #[arg(long, value_name = "2:1,1:3,..", value_delimiter = ',', help_heading = HEADING)]
    ratios: Option<Vec<Ratio>>,
    /// How many members to train
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000), help_heading = HEADING)]
    members: Option<u16>,
    /// What fits each member
    #[arg(long, value_name = "NAME", value_parser = one_of::<Learner>(), help_heading = HEADING)]
    learner: Option<Learner>,
    /// What the members read: the columns, kernel Fisher features, or both
    #[arg(long, default_value_t, value_parser = one_of::<Features>(), help_heading = HEADING)]
    features: Features,
    /// The cost C of an error, for logistic and the SVMs [default: 1]
    #[arg(long, value_name = "C", help_heading = HEADING)]
    cost: Option<f32>,
    /// The RBF kernel's gamma, on standardised columns [default: 1 / their total variance]
    #[arg(long, value_name = "G", help_heading = HEADING)]
    gamma: Option<f32>,
    /// The share of rows that may lie outside one-class's boundary [default: 0.05]
    #[arg(long, value_name = "SHARE", help_heading = HEADING)]
    nu: Option<f32>,
    /// How much of their weights --tasks share: 0 for nothing, 1 to pool them [default: chosen by validation]
    #[arg(long, value_name = "COMMON[:AUXILIARY]", help_heading = HEADING)]
    sharing: Option<Sharing>,
    /// Which --tasks are closer than others, as in "(fox,tiger),elephant" [default: learnt]
    #[arg(long, value_name = "TREE", help_heading = HEADING)]
    task_tree: Option<String>,
    /// In mi-svm, count a rare bag's other rows under both labels, by their similarity to each class
    #[arg(long, help_heading = HEADING)]
    similarity_weights: bool,
    /// The held-out score that is normalised into weights
    #[arg(long, value_name = "SCORE", value_parser = one_of::<WeighBy>(), help_heading = HEADING)]
    weigh_by: Option<WeighBy>,
    /// How weighted members are merged
    #[arg(long, value_name = "RULE", value_parser = one_of::<Combine>(), help_heading = HEADING)]
    combine: Option<Combine>,
    /// Learn from a weighted sample of a longer table, of at most about this many rows [default: by its shape and --effort]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1000..), help_heading = HEADING)]
    max_rows: Option<u64>,
    /// Equal seeds give equal models
    #[arg(long, value_name = "N", default_value_t, help_heading = HEADING)]
    seed: u64,
    #[command(flatten)]
    pub broker: BrokerArgs,
}

impl TrainFlags {
    pub fn trainer(&self) -> Trainer {
        let Self { threshold, effort, learner, weigh_by, combine, seed, cost, gamma, nu, .. } = *self;
        let (method, ratios, members) = (self.method.clone(), self.ratios.clone(), self.members.map(usize::from));
        let settings = Settings {
            method,
            effort,
            ratios,
            members,
            learner,
            features: self.features,
            machine: MachineOptions { cost, gamma, nu },
            bags: BagOptions {
                task_tree: self.task_tree.clone(),
                sharing: self.sharing,
                similarity_weights: self.similarity_weights,
            },
            weigh_by,
            combine,
            threshold,
            max_rows: self.max_rows,
            seed,
            ..Settings::default()
        };
        Trainer { roles: self.roles.roles(), settings, rare: self.rare.clone() }
    }
}

/// Where a report goes.
#[derive(Args)]
pub(crate) struct ReportFlag {
    /// Also write a page with a verdict and charts, which needs no network
    #[arg(long, value_name = "FILE.html", value_parser = html)]
    report: Option<PathBuf>,
}

fn html(text: &str) -> Result<PathBuf, &'static str> {
    let is_html = [".html", ".htm"].iter().any(|extension| text.to_ascii_lowercase().ends_with(extension));
    is_html.then(|| text.into()).ok_or("the name must end in .html")
}

impl ReportFlag {
    /// Make it before the work, so that a bad path fails early.
    pub fn output(&self, inputs: &[PathBuf]) -> crate::Result<Option<Output>> {
        Ok(self.report.as_deref().map(|path| Output::file(Some(path), inputs)).transpose()?)
    }
}

/// A model file, and perhaps another threshold to use with it.
#[derive(Args, Clone)]
pub(crate) struct ModelFlags {
    /// A model that `train` wrote
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// Use this threshold in place of the stored one: 0.3, f1, recall=0.9, precision=0.8, alerts=0.5% or cost=1:50
    #[arg(long, value_name = "RULE")]
    threshold: Option<Threshold>,
}

impl ModelFlags {
    pub fn load(&self) -> crate::Result<Model> {
        let mut model = Model::load(&self.path)?;
        if let Some(rule) = self.threshold {
            let choice = model.set_threshold(rule)?;
            text::shortfall(&choice, model.unit()).inspect(|line| tracing::warn!("{line}"));
            tracing::info!(
                "Threshold {}. {}",
                text::number(choice.threshold),
                text::expectation(&choice, model.unit())
            );
        }
        Ok(model)
    }

    /// The model and `others`, none of which an output may replace.
    pub fn inputs(&self, others: &[PathBuf]) -> Vec<PathBuf> {
        [std::slice::from_ref(&self.path), others].concat()
    }
}
