//! `rarebag resample`

use std::{path::PathBuf, str::FromStr};

use rarebag_table::Output;

use super::{Usage, console::Console, flags::ReportFlag, progress::Bar};
use crate::{
    Chain, Dispatcher, JobName, Ratio, Resampler,
    broker::BrokerArgs,
    reading::{ReadingArgs, RoleArgs},
};

/// Write a rebalanced table with the input's columns and types
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rarebag resample payments.csv --label fraud --method smote --ratio 1:3 --out balanced.csv\n  \
                  rarebag resample payments.csv --label fraud --method gan --out more.csv --report check.html"
)]
pub(super) struct Resample {
    /// Labelled rows: files, folders, globs, or - for stdin
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// A sampler or a chain, with options, as in smote/neighbours=3+random-under; --help lists the names
    #[arg(long, value_name = "NAME", value_parser = Chain::from_str)]
    #[arg(long_help = format!("A sampler or a chain, with options, as in smote/neighbours=3+random-under: {}", Vec::from_iter(Chain::names()).join(", ")))]
    method: Chain,
    /// The ratio to reach, rare:abundant [default: 1:1, or for gan what entropy balancing asks]
    #[arg(long, value_name = "1:3")]
    ratio: Option<Ratio>,
    /// Where to write the table: .csv, .tsv, .parquet, or - for CSV on stdout
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// Equal seeds give equal tables
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
    /// Compare the new rows with real ones: distributions, a model's score, and copying; --report does so too
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    broker: BrokerArgs,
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
        let (output, trains) = (Output::table(Some(&self.out), &self.data)?, chain.trains());
        let report = self.report.output(&[&self.data[..], std::slice::from_ref(&self.out)].concat())?;
        anyhow::ensure!(!(is_stdout && self.check), Usage("--check needs --out to name a file".into()));
        let idle = format!("--broker does not apply to `{chain}`: of the samplers, only `gan` has work for workers");
        anyhow::ensure!(trains || !self.broker.is_given(), Usage(idle));
        let (data, bar) = (self.reading.open(&self.data)?.into(), Bar::new(console, "reading"));
        let (seed, check) = (self.seed, self.check || report.is_some());
        let resampler = Resampler { roles: self.roles.roles(), chain, seed, check };
        let dispatcher = |job: JobName| if trains { self.broker.dispatcher(job) } else { Ok(Dispatcher::local()) };
        let (table, summary) = resampler.run(&data, output.has_types(), |step| bar.say(step), dispatcher)?;
        output.write_table(&table)?;
        report.map(|report| report.write_bytes(summary.report().as_bytes())).transpose()?;
        drop(bar);
        for emptied in summary.classes.iter().filter(|class| class.after == 0) {
            tracing::warn!("no row of the class {} is left", emptied.class);
        }
        if summary.balance.is_some() && summary.classes.iter().all(|class| class.after <= class.before) {
            tracing::warn!("entropy balancing asks for no rows; give --ratio, or raise every class with /times=2");
        }
        if !is_stdout {
            console.summary(&summary)?;
            tracing::info!("wrote {}", self.out.display());
        }
        Ok(())
    }
}
