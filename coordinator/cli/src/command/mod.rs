//! The command line. Each command is one file, with its flags and a `run`.

mod compare;
pub(crate) mod console;
mod embedded;
mod evaluate;
mod export;
pub(crate) mod flags;
mod images;
mod inspect;
mod predict;
pub(crate) mod progress;
mod resample;
mod serve;
mod status;
mod stream;
mod threshold;
mod train;
mod worker;

use std::ffi::OsString;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use rarebag_coordinator::TrainError;
use rarebag_stream::StreamError;
use rarebag_table::Error as TableError;

use self::console::Console;
pub use self::embedded::Flags;

/// Find the rare rows in a table: fraud, faults, disease.
#[derive(Parser)]
#[command(name = "rarebag", bin_name = "rarebag", version, after_help = EXAMPLE)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to compute on [default: the cores available]
    #[arg(long, global = true, value_name = "N", help_heading = console::HEADING, value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    #[command(flatten)]
    console: Console,
}

const EXAMPLE: &str = "Example:
  rarebag train payments.csv --label fraud --out model.rbag
  rarebag predict model.rbag today.csv --keep id --out scores.csv";

#[derive(Subcommand)]
enum Command {
    Train(train::Train),
    Predict(predict::Predict),
    Evaluate(evaluate::Evaluate),
    Compare(compare::Compare),
    Resample(resample::Resample),
    Inspect(inspect::Inspect),
    Threshold(threshold::Threshold),
    Export(export::Export),
    Serve(serve::Serve),
    Stream(Box<stream::Stream>),
    Images(Box<images::Images>),
    /// Take tasks from a broker until stopped
    Worker(worker::Args),
    /// Show a broker's workers, jobs, queue depth and failed tasks
    Status(status::Args),
    /// Print a script that completes commands and flags in your shell
    #[command(after_help = "Example:\n  source <(rarebag completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Train(command) => command.run(console),
            Self::Predict(command) => command.run(console),
            Self::Evaluate(command) => command.run(console),
            Self::Compare(command) => command.run(console),
            Self::Resample(command) => command.run(console),
            Self::Inspect(command) => command.run(console),
            Self::Threshold(command) => command.run(console),
            Self::Export(command) => command.run(console),
            Self::Serve(command) => command.run(console),
            Self::Stream(command) => command.run(console),
            Self::Images(command) => command.run(console),
            Self::Worker(args) => args.run(console),
            Self::Status(args) => args.run(console),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "rarebag", &mut script);
                console.print(String::from_utf8(script)?)
            }
        }
    }
}

/// Flags that parse but do not fit together. Exits with 2, as a flag that does not parse does.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub String);

fn is_usage(error: &anyhow::Error) -> bool {
    use crate::Error::{Table, Train};
    error.is::<Usage>()
        || matches!(
            error.downcast_ref(),
            Some(StreamError::Train(TrainError::Flag { .. }) | StreamError::Rows(TableError::Options(_)))
        )
        || matches!(error.downcast_ref(), Some(Train(TrainError::Flag { .. }) | Table(TableError::Options(_))))
        || matches!(error.downcast_ref(), Some(TrainError::Flag { .. }))
        || matches!(error.downcast_ref(), Some(TableError::Options(_)))
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
///
/// It is meant to be a process's last act: large tables are left for the system to reclaim.
pub fn run(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words: Vec<_> = words.into_iter().collect();
    let Cli { command, threads, console } = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(error) => {
            // The message quotes the offending word, which may be a misplaced URL.
            let error = Cli::try_parse_from(words.into_iter().map(crate::broker::hide_login)).err().unwrap_or(error);
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    console.start_logs();
    // The others end in good order on a signal.
    if !matches!(command, Command::Serve(_) | Command::Stream(_) | Command::Worker(_)) {
        rarebag_store::before_littering(crate::interrupt::catch_signals);
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).into());
    // A thread that computes is one of the pool's, so `--threads 1` starts no other. One that waits must not be.
    let pool = if matches!(command, Command::Serve(_)) { pool } else { pool.use_current_thread() };
    match pool.build_global().context("cannot start threads; lower --threads").and_then(|()| command.run(&console)) {
        Ok(()) => 0,
        Err(error) => {
            console.fail(&error);
            if is_usage(&error) { 2 } else { 1 }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_sound_flags_and_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let example = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(example.contains(&format!("rarebag {}", command.get_name())), "{}", command.get_name());
            // Help is wrapped at this width, and a wrapped command cannot be pasted.
            assert!(example.lines().all(|line| line.len() <= 100), "{example}");
        }
    }
}
