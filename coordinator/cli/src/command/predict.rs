//! `rarebag predict`

use std::path::PathBuf;

use rarebag_table::{Findings, Output};
use serde::Serialize;

use super::{Usage, console::Console, flags::ModelFlags, progress::Bar};
use crate::{Data, Error, PredictOptions, broker::BrokerArgs, interrupt::withdraw_on_any_signal, reading::ReadingArgs};

/// Score rows: one output row for each input row, in order
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag predict model.rbag today.csv --keep id --explain 3 --out scores.csv")]
pub(super) struct Predict {
    #[command(flatten)]
    model: ModelFlags,
    /// Rows to score: files, folders, globs, object-store URLs, or - for stdin
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to write: a .csv, .tsv or .parquet file [default: CSV on stdout]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Input columns to copy to the output
    #[arg(long, value_name = "COL,..", value_delimiter = ',')]
    keep: Vec<String>,
    /// Name each row's N strongest columns, with their values and contributions
    #[arg(long, value_name = "N", default_value_t, hide_default_value = true)]
    explain: usize,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    broker: BrokerArgs,
}

#[derive(Serialize)]
struct Summary {
    rows: usize,
    threshold: Option<f64>,
    findings: Findings,
}

impl Predict {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let to_stdout = self.out.as_ref().is_none_or(|out| out.as_os_str() == "-");
        anyhow::ensure!(!(to_stdout && console.json), Usage("--json needs --out: stdout holds the rows".into()));
        let output = Output::table(self.out.as_deref(), &self.model.inputs(&self.data))?;
        let model = self.model.load()?;
        let data = Data::from(self.reading.open(&self.data)?);
        let options = PredictOptions { keep: self.keep, explain: self.explain, ..PredictOptions::default() };
        let bar = (!to_stdout).then(|| Bar::new(console, "scoring"));
        let (mut writer, mut rows) = (output.writer()?, 0);
        let mut dispatcher = self.broker.endless_dispatcher(withdraw_on_any_signal)?;
        let scored = model.predict_on(&data, &options, &mut dispatcher, &mut |columns| {
            rows += columns.first().map_or(0, |(_, cells)| cells.len());
            writer.write(columns)?;
            bar.iter().for_each(|bar| bar.count_rows(rows));
            if writer.is_closed() { Err(Error::Cancelled) } else { Ok(()) }
        });
        drop((bar, dispatcher));
        let findings = match scored {
            // The reader of the pipe has all that it wants.
            Err(Error::Cancelled) => return Ok(()),
            scored => scored?,
        };
        writer.finish()?;
        findings.lines().iter().for_each(|line| tracing::warn!("{line}"));
        let summary = Summary { rows, threshold: model.threshold().map(|choice| choice.threshold), findings };
        std::mem::forget((model, data));
        console.json_only(&summary)
    }
}
