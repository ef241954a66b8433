//! `rarebag train`

use std::path::PathBuf;

use rarebag_table::Output;

use super::{
    Usage,
    console::Console,
    flags::{ReportFlag, TrainFlags},
    progress::Bar,
};
use crate::reading::ReadingArgs;

/// Fit a model, and print its members, held-out metrics and threshold
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rarebag train payments.csv --label fraud --threshold recall=0.9 --report fraud.html"
)]
pub(super) struct Train {
    /// Labelled rows: files, folders, globs, or - for stdin
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to write the model
    #[arg(long, short, value_name = "FILE", default_value = "model.rbag")]
    out: PathBuf,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    flags: TrainFlags,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Train {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        anyhow::ensure!(self.out.as_os_str() != "-", Usage("--out must name a file: stdout holds the summary".into()));
        let output = Output::file(Some(&self.out), &self.data)?;
        let report = self.report.output(&[&self.data[..], std::slice::from_ref(&self.out)].concat())?;
        let (trainer, data) = (self.flags.trainer(), self.reading.open(&self.data)?.into());
        let bar = Bar::new(console, "reading");
        let trained = trainer.fit_on(&data, |job| anyhow::Ok(bar.follow(job, self.flags.broker.dispatcher(job)?)))?;
        let (written, summary) = rayon::join(|| output.write_bytes(&trained.model.to_bytes()), || trained.summary());
        drop(bar);
        written?;
        report.map(|report| report.write_bytes(trained.report().as_bytes())).transpose()?;
        console.summary(&summary)?;
        tracing::info!("wrote {}", self.out.display());
        std::mem::forget((data, trained));
        Ok(())
    }
}
