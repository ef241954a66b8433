//! `rarebag threshold`

use std::path::PathBuf;

use rarebag_table::Output;

use super::{Usage, console::Console};
use crate::{Model, summary::Decision};

/// Choose another threshold without training again, and say what to expect of it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag threshold model.rbag alerts=0.5% --out quiet.rbag")]
pub(super) struct Threshold {
    /// A model of two classes
    model: PathBuf,
    /// 0.3, f1, recall=0.9, precision=0.8, alerts=0.5%, or cost=1:50 (false alarm : miss)
    rule: crate::Threshold,
    /// Write a copy of the model with this threshold
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Threshold {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let mut model = Model::load(&self.model)?;
        let choice = model.set_threshold(self.rule)?;
        if let Some(out) = &self.out {
            anyhow::ensure!(out.as_os_str() != "-", Usage("--out must name a file: stdout holds the summary".into()));
            Output::file(Some(out), &[self.model])?.write_bytes(&model.to_bytes())?;
        }
        console.summary(&Decision { rare: model.inspect().rare.unwrap_or_default(), choice, unit: model.unit() })
    }
}
