//! `rarebag evaluate`

use std::path::PathBuf;

use super::{
    console::Console,
    flags::{ModelFlags, ReportFlag},
    progress::Bar,
};
use crate::reading::ReadingArgs;

/// Measure a model on labelled rows, with 95% intervals
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag evaluate model.rbag march.csv --report march.html")]
pub(super) struct Evaluate {
    #[command(flatten)]
    model: ModelFlags,
    /// Labelled rows: files, folders, globs, object-store URLs, or - for stdin
    #[arg(required = true)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Evaluate {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let report = self.report.output(&self.model.inputs(&self.data))?;
        let model = self.model.load()?;
        let bar = Bar::new(console, "scoring");
        let evaluation = model.evaluate(&self.reading.open(&self.data)?.into())?;
        drop(bar);
        evaluation.findings.lines().iter().for_each(|line| tracing::warn!("{line}"));
        report.map(|report| report.write_bytes(model.report_on(&evaluation).as_bytes())).transpose()?;
        console.summary(&evaluation)
    }
}
