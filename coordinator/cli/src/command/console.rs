//! Results go to stdout; logs, progress and errors go to stderr.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anyhow::Context;
use clap::{ArgAction, Args, ValueEnum};
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

pub(crate) const HEADING: &str = "Everywhere";

/// The flags that say what a command prints.
#[derive(Args, Clone, Copy)]
pub(crate) struct Console {
    /// Print the summary as one JSON document
    #[arg(long, global = true, help_heading = HEADING)]
    pub json: bool,
    /// Print no progress, notes or warnings
    #[arg(long, short, global = true, help_heading = HEADING, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Log more; twice for libraries too
    #[arg(long, short, global = true, help_heading = HEADING, action = ArgAction::Count)]
    verbose: u8,
    /// The form of logs and errors on stderr
    #[arg(long, global = true, help_heading = HEADING, env = "RAREBAG_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Console {
    pub(super) fn start_logs(&self) {
        // Libraries stop at INFO: below it they may log connection details.
        let (ours, theirs) = match self.verbose {
            _ if self.quiet => (Some(Level::ERROR), None),
            0 => (Some(Level::INFO), None),
            1 => (Some(Level::DEBUG), None),
            _ => (Some(Level::TRACE), Some(Level::INFO)),
        };
        let logs =
            tracing_subscriber::registry().with(Targets::new().with_target("rarebag", ours).with_default(theirs));
        let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let lines =
            tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(colour).log_internal_errors(false);
        // A program that embeds the command may have its own subscriber, which then stays.
        let _ = match self.log_format {
            LogFormat::Json => logs.with(lines.json().flatten_event(true)).try_init(),
            LogFormat::Text if self.verbose > 0 => logs.with(lines).try_init(),
            LogFormat::Text => logs.with(lines.without_time().with_target(false)).try_init(),
        };
    }

    /// Whether a progress bar may be drawn.
    pub fn shows_progress(&self) -> bool {
        !self.quiet && self.verbose == 0 && self.log_format == LogFormat::Text && io::stderr().is_terminal()
    }

    /// Writes to stdout. A reader that has gone away is not an error.
    pub fn print(&self, text: impl Display) -> anyhow::Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to stdout"),
        }
    }

    /// Prints a command's result: as JSON with `--json`, and otherwise as text.
    pub fn summary(&self, summary: &(impl Serialize + Display)) -> anyhow::Result<()> {
        let text = if self.json { serde_json::to_string_pretty(summary)? } else { summary.to_string() };
        self.print(format_args!("{}\n", text.trim_end()))
    }

    /// Prints a summary that only scripts want.
    pub fn json_only(&self, summary: &impl Serialize) -> anyhow::Result<()> {
        if self.json { self.print(serde_json::to_string(summary)? + "\n") } else { Ok(()) }
    }

    pub(super) fn fail(&self, error: &anyhow::Error) {
        match self.log_format {
            LogFormat::Json => tracing::error!("{error:#}"),
            LogFormat::Text => drop(writeln!(io::stderr(), "error: {error:#}")),
        }
    }
}
