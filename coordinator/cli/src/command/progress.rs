//! A progress bar on stderr, drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::console::Console;
use crate::{Dispatcher, JobName};

/// Cleared when dropped.
pub(crate) struct Bar(Option<ProgressBar>);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}

impl Bar {
    /// A spinner that says what is going on.
    pub fn new(console: &Console, doing: &'static str) -> Self {
        Self(console.shows_progress().then(|| {
            let bar = ProgressBar::new_spinner().with_style(style("{spinner} {msg} {elapsed}"));
            let bar = bar.with_message(doing).with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        }))
    }

    /// Shows the step that is starting. Without a bar it is logged.
    pub fn say(&self, step: &str) {
        match &self.0 {
            Some(bar) => bar.set_message(step.to_owned()),
            None => tracing::info!("{step}"),
        }
    }

    /// Shows how many rows are done.
    pub fn count_rows(&self, rows: usize) {
        self.0.iter().for_each(|bar| bar.set_message(format!("{} rows", indicatif::HumanCount(rows as u64))));
    }

    /// Turns into a bar of steps, with the time that is left.
    pub fn count_steps(&self, done: usize, total: usize) {
        let Some(bar) = &self.0 else { return };
        let is_first = bar.length().is_none();
        bar.set_position(done as u64);
        if is_first {
            bar.set_length(total as u64);
            bar.set_style(style("{spinner} [{bar:30}] {pos}/{len}, {eta} left {wide_msg}"));
            bar.set_message("");
            bar.reset_eta();
        }
    }

    /// Turns into a bar of `dispatcher`'s tasks once they start.
    pub fn follow(&self, job: JobName, dispatcher: Dispatcher) -> Dispatcher {
        let Some(bar) = self.0.as_ref().map(ProgressBar::downgrade) else { return dispatcher };
        let style = style("{spinner} {msg} [{bar:30}] {pos}/{len} tasks {elapsed}");
        let doing = if job.is_scan { "scanning" } else { "training" };
        dispatcher.on_progress(move |progress| {
            let Some(bar) = bar.upgrade() else { return };
            bar.set_style(style.clone());
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
            bar.set_message(if progress.waiting { "waiting for a worker" } else { doing });
        })
    }
}
