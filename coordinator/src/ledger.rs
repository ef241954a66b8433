//! Who is doing which task of a wave. A state machine without I/O: even time reaches it as an event.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rarebag_protocol::{Assignment, Attempt, Ending, Event, Failure, Outcome};

#[cfg(test)]
mod tests;

/// A task may panic this often.
const MAX_PANICS: usize = 3;
/// A task may take this many workers down with it.
const MAX_DEATHS: usize = 5;
/// After this many deaths a task runs alone, so that its innocent neighbours never reach [`MAX_DEATHS`].
const DEATHS_BEFORE_ISOLATION: usize = 2;
/// Bounds the tries at a task that never even begins, such as one too large for any worker to receive.
const MAX_TRIES: usize = 30;
/// A task is a straggler once it has taken this many times the mean of the finished ones.
const STRAGGLER_FACTOR: u32 = 3;
/// No task is a straggler sooner.
const MIN_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Live,
    Lost,
    Released,
    Panicked,
}

struct Try {
    attempt: Attempt,
    state: State,
    began: bool,
    assigned_at: Duration,
    heard_at: Duration,
}

/// A task that has been handed out and has no outcome yet.
#[derive(Default)]
struct Open {
    tries: Vec<Try>,
    /// It is not offered as a straggler before this time.
    rests_until: Duration,
}

impl Open {
    fn live(&self) -> impl Iterator<Item = &Try> {
        self.tries.iter().filter(|one| one.state == State::Live)
    }

    fn deaths(&self) -> usize {
        self.tries.iter().filter(|one| one.state == State::Lost && one.began).count()
    }

    /// Why the task should be given up, unless a live try may still settle it.
    fn verdict(&self) -> Option<String> {
        if self.live().next().is_some() {
            None
        } else if self.deaths() >= MAX_DEATHS {
            Some(format!("{MAX_DEATHS} workers died or vanished while running it; they may be short of memory"))
        } else if self.tries.len() >= MAX_TRIES {
            Some(format!("it was sent to workers {MAX_TRIES} times and none finished it; see their logs"))
        } else {
            None
        }
    }
}

/// Turns at-least-once delivery into exactly one outcome per task, in task order.
pub(crate) struct Ledger {
    first: usize,
    worker_timeout: Duration,
    now: Duration,
    outcomes: Vec<Option<Outcome>>,
    done: usize,
    reused: usize,
    /// Every task below this number is open or done.
    fresh: usize,
    open: BTreeMap<usize, Open>,
    /// Open tasks with no live try.
    orphans: BTreeSet<usize>,
    task_of: BTreeMap<Attempt, usize>,
    time_spent: Duration,
    timed: u32,
    poison: Option<Ending>,
}

impl Ledger {
    /// A ledger of `count` tasks, which messages number from `first`. A worker silent for `worker_timeout` is lost.
    pub(crate) fn new(first: usize, count: usize, worker_timeout: Duration) -> Self {
        Self {
            first,
            worker_timeout,
            now: Duration::ZERO,
            outcomes: vec![None; count],
            done: 0,
            reused: 0,
            fresh: 0,
            open: BTreeMap::new(),
            orphans: BTreeSet::new(),
            task_of: BTreeMap::new(),
            time_spent: Duration::ZERO,
            timed: 0,
            poison: None,
        }
    }

    pub(crate) fn done(&self) -> usize {
        self.done
    }

    pub(crate) fn reused(&self) -> usize {
        self.reused
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.poison.clone().or((self.done == self.outcomes.len()).then_some(Ending::Complete))
    }

    /// The outcomes that have come in, in task order.
    pub(crate) fn into_outcomes(self) -> Vec<Outcome> {
        self.outcomes.into_iter().flatten().collect()
    }

    pub(crate) fn running(&self) -> usize {
        self.open.len() - self.orphans.len()
    }

    pub(crate) fn wanted(&self) -> usize {
        let untried = self.outcomes.len() - self.done - self.open.len();
        untried + self.orphans.len() + self.stragglers().count()
    }

    /// Retries come first, so that a poison task ends its job early; then new tasks in order; then stragglers.
    pub(crate) fn assign(&mut self, attempt: Attempt) -> Option<Assignment> {
        if self.poison.is_some() || self.task_of.contains_key(&attempt) {
            return None;
        }
        let task = self.orphans.pop_first().or_else(|| self.take_fresh()).or_else(|| self.take_straggler(attempt))?;
        let open = self.open.entry(task).or_default();
        open.tries.push(Try { attempt, state: State::Live, began: false, assigned_at: self.now, heard_at: self.now });
        self.task_of.insert(attempt, task);
        Some(Assignment { task, alone: open.deaths() >= DEATHS_BEFORE_ISOLATION })
    }

    fn take_fresh(&mut self) -> Option<usize> {
        let task = (self.fresh..self.outcomes.len()).find(|&task| self.outcomes[task].is_none());
        self.fresh = task.map_or(self.outcomes.len(), |task| task + 1);
        task
    }

    /// Tasks whose only live try is overdue, with that try.
    fn stragglers(&self) -> impl Iterator<Item = (usize, &Try)> {
        let usual = self.time_spent.checked_div(self.timed).unwrap_or(self.worker_timeout);
        let patience = (usual * STRAGGLER_FACTOR).max(MIN_PATIENCE);
        self.open.iter().filter(|(_, open)| open.rests_until <= self.now).filter_map(move |(&task, open)| {
            let mut live = open.live();
            let only = live.next().filter(|_| live.next().is_none() && open.tries.len() < MAX_TRIES)?;
            (self.now - only.assigned_at >= patience).then_some((task, only))
        })
    }

    fn take_straggler(&mut self, attempt: Attempt) -> Option<usize> {
        let stragglers: Vec<_> = self.stragglers().map(|(task, only)| (task, only.attempt.worker)).collect();
        // A second copy on the same worker would only slow the first.
        let elsewhere = stragglers.iter().find(|&&(_, worker)| worker != attempt.worker).map(|&(task, _)| task);
        if elsewhere.is_none() {
            for (task, _) in stragglers {
                self.open.entry(task).or_default().rests_until = self.now + MIN_PATIENCE;
            }
        }
        elsewhere
    }

    pub(crate) fn record(&mut self, event: Event) {
        match event {
            Event::Elapsed(time) => self.advance(time),
            Event::Waiting(_) => {}
            Event::Heard(attempt) => self.hear(attempt, false),
            Event::Running(attempt) => self.hear(attempt, true),
            Event::Lost(attempt) => self.lose(attempt),
            Event::Released(attempt) => self.release(attempt),
            Event::Failed(attempt, failure) => self.fail(attempt, &failure),
            Event::Finished(task, outcome) => _ = self.settle(task, outcome),
            Event::Reused(task, outcome) => self.reused += usize::from(self.settle(task, outcome)),
        }
    }

    fn advance(&mut self, time: Duration) {
        self.now += time;
        let tries = self.open.values().flat_map(Open::live);
        let silent = tries.filter(|one| self.now - one.heard_at > self.worker_timeout).map(|one| one.attempt);
        for attempt in silent.collect::<Vec<_>>() {
            self.lose(attempt);
        }
    }

    /// A try that was given up for lost is taken back, and so is the blame for it.
    fn hear(&mut self, attempt: Attempt, began: bool) {
        let now = self.now;
        self.update(attempt, |one| {
            if one.state == State::Live || (one.state == State::Lost && began) {
                one.state = State::Live;
                one.began |= began;
                one.heard_at = now;
            }
        });
    }

    fn lose(&mut self, attempt: Attempt) {
        let mut was_live = false;
        let task = self.update(attempt, |one| {
            was_live = one.state == State::Live;
            if was_live {
                one.state = State::Lost;
            }
        });
        if let Some(task) = task.filter(|_| was_live) {
            tracing::warn!(task = self.first + task, "a worker was lost, so its task goes to another");
        }
    }

    fn release(&mut self, attempt: Attempt) {
        self.update(attempt, |one| {
            if one.state != State::Panicked {
                one.state = State::Released;
            }
        });
    }

    fn fail(&mut self, attempt: Attempt, failure: &Failure) {
        let Some(task) = self.update(attempt, |one| one.state = State::Panicked) else { return };
        let panics = self.open[&task].tries.iter().filter(|one| one.state == State::Panicked).count();
        match failure {
            Failure::Refused(_) => self.condemn(task, failure.to_string()),
            Failure::Panicked(_) if panics >= MAX_PANICS => self.condemn(task, format!("{failure} ({panics} tries)")),
            Failure::Panicked(_) => tracing::warn!(task = self.first + task, %failure, "a task will be tried again"),
        }
    }

    /// Changes a try, if its task is still open, and draws the consequences for that task.
    fn update(&mut self, attempt: Attempt, change: impl FnOnce(&mut Try)) -> Option<usize> {
        let task = *self.task_of.get(&attempt)?;
        let open = self.open.get_mut(&task)?;
        change(open.tries.iter_mut().find(|one| one.attempt == attempt)?);
        if open.live().next().is_some() {
            self.orphans.remove(&task);
        } else {
            self.orphans.insert(task);
        }
        if let Some(cause) = open.verdict() {
            self.condemn(task, cause);
        }
        Some(task)
    }

    fn condemn(&mut self, task: usize, cause: String) {
        self.poison.get_or_insert(Ending::Poisoned { task: self.first + task, cause });
    }

    /// Keeps a task's first outcome, and says whether this was it.
    fn settle(&mut self, task: usize, outcome: Outcome) -> bool {
        let Some(slot @ None) = self.outcomes.get_mut(task) else { return false };
        *slot = Some(outcome);
        self.done += 1;
        self.orphans.remove(&task);
        let open = self.open.remove(&task).unwrap_or_default();
        if let Some(latest) = open.live().last() {
            self.time_spent += self.now - latest.assigned_at;
            self.timed += 1;
        }
        for one in &open.tries {
            self.task_of.remove(&one.attempt);
        }
        true
    }
}
