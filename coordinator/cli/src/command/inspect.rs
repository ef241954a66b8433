//! `rarebag inspect`

use super::{
    console::Console,
    flags::{ModelFlags, ReportFlag},
};

/// Show a model's columns, settings, members, threshold and importances
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag inspect model.rbag --json")]
pub(super) struct Inspect {
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    report: ReportFlag,
}

impl Inspect {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let report = self.report.output(&self.model.inputs(&[]))?;
        let model = self.model.load()?;
        report.map(|report| report.write_bytes(model.report().as_bytes())).transpose()?;
        console.summary(&model.inspect())
    }
}
