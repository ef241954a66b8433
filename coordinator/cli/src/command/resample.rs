//! `rarebag resample`

use std::{path::PathBuf, str::FromStr};

use rarebag_table::Output;

use super::{Usage, console::Console, progress::Bar};
use crate::{
    Chain, Ratio, Resampler,
    reading::{ReadingArgs, RoleArgs},
};

/// Write a rebalanced table with the input's columns and types
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rarebag resample payments.csv --label fraud --method smote --ratio 1:3 --out balanced.csv"
)]
pub(super) struct Resample {
    /// Labelled rows: files, folders, globs, or - for stdin
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// A sampler or a chain, with options, as in smote/neighbours=3+random-under; --help lists the names
    #[arg(long, value_name = "NAME", value_parser = Chain::from_str)]
    #[arg(long_help = format!("A sampler or a chain, with options, as in smote/neighbours=3+random-under: {}", Vec::from_iter(Chain::names()).join(", ")))]
    method: Chain,
    /// The ratio to reach, rare:abundant [default: 1:1]
    #[arg(long, value_name = "1:3")]
    ratio: Option<Ratio>,
    /// Where to write the table: .csv, .tsv, .parquet, or - for CSV on stdout
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Equal seeds give equal tables
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl Resample {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let is_stdout = self.out.as_os_str() == "-";
        anyhow::ensure!(!(is_stdout && console.json), Usage("--json needs --out to name a file".into()));
        let mut chain = self.method.clone();
        if let Some(ratio) = self.ratio {
            chain = chain.with_ratio(ratio.abundant_per_rare().recip());
            let reason = format!("--ratio does not apply to `{chain}`, which sets the sizes of the classes itself");
            anyhow::ensure!(chain != self.method, Usage(reason));
        }
        let output = Output::table(Some(&self.out), &self.data)?;
        let (data, bar) = (self.reading.open(&self.data)?.into(), Bar::new(console, "reading"));
        let resampler = Resampler { roles: self.roles.roles(), chain, seed: self.seed };
        let (table, summary) = resampler.run(&data, output.has_types(), |step| bar.say(step))?;
        output.write_table(&table)?;
        drop(bar);
        for emptied in summary.classes.iter().filter(|class| class.after == 0) {
            tracing::warn!("no row of the class {} is left", emptied.class);
        }
        if !is_stdout {
            console.summary(&summary)?;
            tracing::info!("wrote {}", self.out.display());
        }
        Ok(())
    }
}
