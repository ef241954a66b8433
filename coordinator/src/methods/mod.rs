//! The methods. Each plans waves of members and merges them into one head.

mod balance_cascade;
mod balanced_bagging;
mod cost_sensitive;
mod focused;
mod handover;
pub mod one_class;
mod outputs;
mod plain;
mod ratio_bagging;
mod resampled;
mod rusboost;
mod self_paced;
mod smote_bagging;
mod stages;

use std::{fmt, str::FromStr};

use rarebag_model::Combine;
use rarebag_samplers::Chain;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::{Dispatcher, Effort, Learner, Settings, TrainError, bags, goal::Goal, merge::Fit};

/// How chunks are made and members combined.
#[derive(Clone, Debug, Default, PartialEq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    /// Weighted chunks that favour the abundant rows that look rare.
    #[default]
    Focused,
    /// Disjoint uniform chunks at varied ratios, weighed by their members' scores.
    RatioBagging,
    /// One learner on all rows.
    Plain,
    /// One learner on all rows, with the classes weighing the same.
    CostSensitive,
    /// One-class SVMs around the abundant rows.
    OneClass,
    /// Boosted members on balanced chunks.
    EasyEnsemble,
    /// A random forest whose every tree has a balanced chunk.
    BalancedForest,
    /// Whole trees on balanced chunks.
    UnderBagging,
    /// Whole trees on all rows, balanced by varied mixes of SMOTE and repetition.
    SmoteBagging,
    /// AdaBoost, with a balanced chunk in each round.
    Rusboost,
    /// Balanced chunks from ever fewer and harder abundant rows.
    BalanceCascade,
    /// Balanced chunks that move from easy abundant rows to all levels of hardness.
    SelfPaced,
    /// SVMs that score a bag by its best row.
    MiSvm,
    /// One learner on resampled rows.
    #[strum(disabled)]
    Resample(Chain),
}

impl Method {
    /// The names of the methods that suit any table, then those of the samplers.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::iter().filter(|method| *method != Self::MiSvm).map(<&str>::from).chain(Chain::names())
    }

    pub(crate) fn fit(&self, goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
        match self {
            Self::Focused => focused::fit(goal, dispatcher),
            Self::RatioBagging => ratio_bagging::fit(goal, dispatcher),
            Self::Plain => plain::fit(goal, dispatcher),
            Self::CostSensitive => cost_sensitive::fit(goal, dispatcher),
            Self::OneClass => one_class::fit(goal, dispatcher),
            Self::EasyEnsemble => balanced_bagging::easy_ensemble(goal, dispatcher),
            Self::BalancedForest => balanced_bagging::balanced_forest(goal, dispatcher),
            Self::UnderBagging => balanced_bagging::under_bagging(goal, dispatcher),
            Self::SmoteBagging => smote_bagging::fit(goal, dispatcher),
            Self::Rusboost => rusboost::fit(goal, dispatcher),
            Self::BalanceCascade => balance_cascade::fit(goal, dispatcher),
            Self::SelfPaced => self_paced::fit(goal, dispatcher),
            Self::MiSvm => Err(TrainError::Flag { flag: "--method", reason: bags::NEEDS_BAGS.into() }),
            Self::Resample(chain) => resampled::fit(goal, chain, dispatcher),
        }
    }

    /// Whether it can predict a number.
    pub fn can_regress(&self) -> bool {
        matches!(self, Self::Focused | Self::RatioBagging | Self::Plain)
    }

    /// Whether its members draw so few of the abundant rows that a sample of a long table serves them.
    pub fn can_sample(&self) -> bool {
        use Method::*;
        matches!(self, Focused | RatioBagging | EasyEnsemble | BalancedForest | UnderBagging | OneClass)
    }

    /// How it merges its members unless told otherwise.
    pub(crate) fn combine(&self) -> Combine {
        match self {
            Self::BalancedForest | Self::UnderBagging | Self::SmoteBagging => Combine::Probability,
            Self::Rusboost | Self::BalanceCascade | Self::SelfPaced => Combine::Probability,
            _ => Combine::LogOdds,
        }
    }

    /// `settings` with this method, less the choices that it has no use for.
    pub(crate) fn adapt(&self, settings: &Settings) -> Settings {
        let mut adapted = Settings { method: self.clone(), ..settings.clone() };
        if matches!(self, Self::Plain | Self::CostSensitive | Self::Resample(_)) {
            (adapted.members, adapted.weigh_by, adapted.combine) = (None, None, None);
        }
        let has_few_trees = settings.learner.is_some_and(|learner| !learner.grows_many_trees());
        if has_few_trees && matches!(self, Self::Plain | Self::CostSensitive | Self::Resample(_) | Self::RatioBagging) {
            adapted.effort = Effort::default();
        }
        if *self == Self::OneClass {
            (adapted.learner, adapted.weigh_by, adapted.combine) = (None, None, None);
        }
        if *self == Self::MiSvm {
            adapted.learner = adapted.learner.filter(|learner| matches!(learner, Learner::Svm | Learner::LinearSvm));
            (adapted.weigh_by, adapted.combine) = (None, None);
        }
        adapted.max_rows = adapted.max_rows.filter(|_| self.can_sample());
        if !bags::fits_detectors(&adapted) {
            adapted.bags = Default::default();
        }
        adapted.ratios = adapted.ratios.filter(|ratios| match self {
            Self::Plain | Self::OneClass => false,
            Self::CostSensitive => ratios.len() == 1,
            Self::Resample(chain) => ratios.len() == 1 && chain.takes_ratio(),
            _ => true,
        });
        Settings { machine: settings.machine.used_by(&adapted), ..adapted }
    }

    /// Refuses every choice that [`Self::adapt`] would drop, so that none is silently ignored.
    pub(crate) fn check(&self, settings: &Settings, is_regression: bool) -> Result<(), TrainError> {
        let (used, unused, refuse) = (self.adapt(settings), format!("does not apply to `{self}`"), TrainError::refuse);
        let reason = format!("`{self}` needs classes; regression takes `focused`, `ratio-bagging` or `plain`");
        refuse(is_regression && !self.can_regress(), "--method", &reason)?;
        refuse(used.members != settings.members && settings.members != Some(1), "--members", &unused)?;
        refuse(used.max_rows != settings.max_rows, "--max-rows", &unused)?;
        refuse(used.learner != settings.learner, "--learner", &unused)?;
        refuse(used.effort != settings.effort, "--effort", &format!("{unused} with this --learner"))?;
        refuse(used.weigh_by != settings.weigh_by, "--weigh-by", &unused)?;
        refuse(used.combine != settings.combine, "--combine", &unused)?;
        let first = Settings { ratios: settings.ratios.as_ref().map(|all| all[..1].to_vec()), ..settings.clone() };
        refuse(self.adapt(&first).ratios != first.ratios, "--ratios", &unused)?;
        refuse(used.ratios != settings.ratios, "--ratios", &format!("takes one ratio with `{self}`"))
    }
}

impl FromStr for Method {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = &*text.to_ascii_lowercase().replace('_', "-");
        if let Some(method) = Self::iter().find(|method| <&str>::from(method) == text) {
            Ok(method)
        } else if Chain::names().any(|name| text.split(['/', '+']).next() == Some(name)) {
            text.parse().map(Self::Resample).map_err(|error| error.to_string())
        } else {
            Err(format!(
                "no method is called {text:?}; choose from {}, or with --bag mi-svm",
                Vec::from_iter(Self::names()).join(", ")
            ))
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Self::Resample(chain) = self { chain.fmt(out) } else { out.pad(self.into()) }
    }
}

serde_plain::derive_serialize_from_display!(Method);
serde_plain::derive_deserialize_from_fromstr!(Method, "the name of a method");
