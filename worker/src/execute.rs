//! From a task to its outcome.

use rarebag_protocol::{Outcome, Task, Work};
use rarebag_store::Allowed;

/// Runs a task. It is pure, so a retry anywhere gives the same outcome. It spreads over the current rayon pool.
///
/// # Errors
/// Names the fault in a task that no retry can complete.
pub fn execute(task: &Task) -> Result<Outcome, String> {
    execute_within(task, &Allowed::default())
}

/// As [`execute`], for a worker that may read the tables under `allowed`. A task names the version of its file.
///
/// # Errors
/// As for [`execute`].
pub fn execute_within(task: &Task, allowed: &Allowed) -> Result<Outcome, String> {
    match &task.work {
        Work::Scan(scan) => {
            let (errand, grader) = (&scan.0, scan.1.as_ref().map(|focusing| focusing.grader()));
            let report = errand.run(allowed, grader.as_ref().map(|grader| grader as _));
            Ok(Outcome::Scan(report.map(Box::new).map_err(|error| error.to_string())))
        }
        // What `predict` writes is the command's business, so its worker takes these tasks itself.
        Work::Score(_) => Ok(Outcome::Score(Err("this worker only fits and scans".into()))),
        Work::Trees(lesson) if !lesson.is_valid() => Err("the task's rows, targets and weights do not agree".into()),
        Work::Trees(lesson) => {
            let (fitted, judged) = rarebag_trees::fit(lesson, task.seed);
            Ok(Outcome::Trees { fitted, judged })
        }
        Work::Bags(lesson) if !lesson.is_valid() => Err("the task's bags, weights or settings are unusable".into()),
        Work::Bags(lesson) => {
            let rarebag_kernel::BagFit { machine, judged, .. } = rarebag_kernel::fit_bags(lesson);
            Ok(Outcome::Bags { machine, judged })
        }
        Work::Gan(lesson) if !lesson.is_valid() => Err("the task's encoded rows or sizes are unusable".into()),
        Work::Gan(lesson) => rarebag_samplers::train_gan(lesson, task.seed).map(Outcome::Gan),
        Work::Machine(lesson) if !lesson.is_valid() => Err("the task's rows, weights or settings are unusable".into()),
        Work::Machine(lesson) => {
            let machine = rarebag_kernel::fit(lesson);
            Ok(Outcome::Machine { judged: machine.score(lesson.judge.view()), machine })
        }
    }
}
