//! `rarebag images`

mod sample;
mod score;
mod settings;
mod train;

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use rarebag_table::Output;

use super::{Usage, console::Console};
use crate::images::Place;

/// Train a GAN on images, draw new ones, and score them
#[derive(clap::Args)]
#[command(after_help = "Example:
  rarebag images train parts/ --conditional --out parts.rgan
  rarebag images sample parts.rgan --top-up --out more-parts/")]
pub(super) struct Images {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Train(train::Train),
    Sample(sample::Sample),
    Score(score::Score),
}

impl Images {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self.command {
            Command::Train(command) => command.run(console),
            Command::Sample(command) => command.run(console),
            Command::Score(command) => command.run(console),
        }
    }
}

/// The real images.
#[derive(clap::Args)]
struct DataFlags {
    /// An IDX file, gzipped or not, or a folder of PNG files with a subfolder for each class
    #[arg(value_name = "IMAGES")]
    data: PathBuf,
    /// The IDX file of labels [default: the one beside IMAGES, named as in MNIST]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

impl DataFlags {
    fn place(&self) -> anyhow::Result<Place> {
        Place::of(&self.data, self.labels.as_deref())
    }
}

/// Parses a whole number in `range`.
fn within(range: RangeInclusive<usize>) -> clap::builder::RangedU64ValueParser<usize> {
    (*range.start() as u64..=*range.end() as u64).into()
}

/// An output that is none of `others`.
fn file(flag: &str, path: &Path, others: &[PathBuf]) -> anyhow::Result<Output> {
    anyhow::ensure!(path.as_os_str() != "-", Usage(format!("{flag} must name a file: stdout holds the summary")));
    Ok(Output::file(Some(path), others)?)
}
