//! `rarebag compare`

use std::path::PathBuf;

use super::{
    Usage,
    console::Console,
    flags::{ReportFlag, TrainFlags},
    progress::Bar,
};
use crate::{Comparer, Method, Metric, reading::ReadingArgs};

/// Cross-validate methods on the same folds, and say which beat a plain model
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rarebag compare payments.csv --label fraud --methods focused,smote,balanced-forest"
)]
pub(super) struct Compare {
    /// Labelled rows: files, folders, globs, or - for stdin
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Methods and samplers, as --method takes them, or `all` [default: nine usual ones]
    #[arg(long, value_name = "A,B,..", value_delimiter = ',', conflicts_with = "method")]
    methods: Vec<String>,
    /// How many folds; with --time, each is a later tenth of the rows
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(2..=10))]
    folds: u8,
    /// The metric behind ranks and verdicts [default: average_precision; rmse in regression]
    #[arg(long, value_name = "METRIC", value_parser = metric)]
    rank_by: Option<Metric>,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    flags: TrainFlags,
    #[command(flatten)]
    reading: ReadingArgs,
}

fn metric(name: &str) -> serde_json::Result<Metric> {
    serde_json::from_value(name.replace('-', "_").into())
}

impl Compare {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let names = self.methods.iter().flat_map(|name| match name.trim() {
            "all" => Method::names().map(str::to_owned).collect(),
            name => vec![name.to_owned()],
        });
        let methods = names.map(|name| name.parse().map_err(|cause| Usage(format!("--methods: {cause}"))));
        let (methods, folds) = (methods.collect::<Result<_, _>>()?, self.folds.into());
        let comparer = Comparer { trainer: self.flags.trainer(), methods, folds, rank_by: self.rank_by };
        let report = self.report.output(&self.data)?;
        let (data, bar) = (self.reading.open(&self.data)?.into(), Bar::new(console, "reading"));
        let comparison =
            comparer.compare_on(&data, |job| anyhow::Ok(bar.follow(job, self.flags.broker.dispatcher(job)?)))?;
        drop(bar);
        report.map(|report| report.write_bytes(comparison.report().as_bytes())).transpose()?;
        console.summary(&comparison)
    }
}
