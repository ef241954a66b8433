//! `rarebag status`.

use std::fmt;

use rarebag_amqp::{FailedTask, JobStatus, Status, WorkerStatus};
use serde::Serialize;

use super::console::Console;
use crate::broker::{AddressArgs, runtime};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rarebag status --broker amqp://localhost")]
pub(crate) struct Args {
    #[command(flatten)]
    connection: AddressArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> anyhow::Result<()> {
        let broker = self.connection.required()?;
        console.summary(&Summary(runtime()?.block_on(Status::fetch(&broker))?))
    }
}

#[derive(Serialize)]
struct Summary(Status);

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Status { version: ours, workers, jobs, queue_depth, failed_tasks, blocked, .. } = &self.0;
        if *blocked {
            writeln!(out, "The broker is short of memory or disk and takes no messages, so nobody could be asked.")?;
        }
        let mismatch = |version: &str| match version.escape_debug() {
            _ if version == *ours => String::new(),
            version => format!("  version mismatch: runs {version}, and this is {ours}"),
        };
        writeln!(out, "Workers: {}", workers.len())?;
        let width = workers.iter().map(|worker| worker.name.chars().count()).max().unwrap_or(0);
        for WorkerStatus { id, name, version, slots, busy, finished, failed, draining, .. } in workers {
            let (name, state) = (name.escape_debug().to_string(), if *draining { ", draining" } else { "" });
            write!(out, "  {name:width$}  {id}  {busy} of {slots} slots busy, ")?;
            writeln!(out, "{finished} finished, {failed} failed{state}{}", mismatch(version))?;
        }
        writeln!(out, "Jobs: {}", jobs.len())?;
        for JobStatus { id, version, done, running, queued } in jobs {
            writeln!(out, "  {id}  {done} done, {running} running, {queued} queued{}", mismatch(version))?;
        }
        writeln!(out, "Queue depth: {queue_depth}")?;
        writeln!(out, "Failed tasks in the last day: {}", failed_tasks.len())?;
        for FailedTask { job, task, cause, .. } in failed_tasks {
            writeln!(out, "  job {job}, task {task}: {cause}")?;
        }
        Ok(())
    }
}
