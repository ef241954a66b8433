use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rarebag_tree::Fitted;

use super::*;

const TIMEOUT: Duration = Duration::from_secs(15);

fn outcome(task: usize) -> Outcome {
    Outcome::Trees { fitted: Fitted::default(), judged: vec![task as f32] }
}

/// A ledger, and every attempt that it has given a task to.
struct Bench {
    ledger: Ledger,
    given: Vec<(Attempt, usize)>,
}

impl Bench {
    fn new(count: usize) -> Self {
        Self { ledger: Ledger::new(0, count, TIMEOUT), given: Vec::new() }
    }

    fn claim(&mut self, worker: u64) -> Option<(Attempt, Assignment)> {
        let attempt = Attempt { worker, serial: self.given.len() as u64 };
        let assignment = self.ledger.assign(attempt)?;
        self.given.push((attempt, assignment.task));
        Some((attempt, assignment))
    }

    fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.ledger.record(event));
    }

    fn cause(&self) -> Option<String> {
        self.ledger.ending().map(|ending| format!("{ending:?}"))
    }
}

fn seconds(count: u64) -> Event {
    Event::Elapsed(Duration::from_secs(count))
}

#[test]
fn a_silent_worker_loses_its_task_but_one_that_reports_keeps_it() {
    let mut bench = Bench::new(3);
    let [(_, silent), (alive, _)] = [0, 1].map(|worker| bench.claim(worker).unwrap());
    bench.record([seconds(10), Event::Running(alive), seconds(10)]);
    assert_eq!([2, 3].map(|worker| bench.claim(worker).unwrap().1.task), [silent.task, 2]);
    assert!(bench.claim(4).is_none());
}

#[test]
fn a_straggler_is_offered_once_and_only_to_another_worker() {
    let mut bench = Bench::new(2);
    let [_, (slow, _)] = [0, 1].map(|worker| bench.claim(worker).unwrap());
    bench.record([seconds(1), Event::Finished(0, outcome(0)), seconds(1)]);
    assert_eq!(bench.ledger.wanted(), 0);
    bench.record([seconds(1)]);
    assert_eq!(bench.ledger.wanted(), 1);
    assert!(bench.claim(slow.worker).is_none());
    bench.record([seconds(1)]);
    assert_eq!(bench.claim(0).unwrap().1.task, 1);
    assert!(bench.claim(2).is_none());
}

#[test]
fn a_killer_is_first_isolated_and_then_given_up() {
    let mut bench = Bench::new(1);
    for death in 0..MAX_DEATHS {
        assert_eq!(bench.cause(), None);
        let (attempt, assignment) = bench.claim(0).unwrap();
        assert_eq!(assignment.alone, death >= DEATHS_BEFORE_ISOLATION);
        bench.record([Event::Running(attempt), Event::Lost(attempt)]);
    }
    assert!(bench.cause().unwrap().contains("workers died"));
}

#[test]
fn a_worker_that_turns_out_to_be_alive_is_no_death() {
    let mut bench = Bench::new(1);
    for _ in 0..MAX_TRIES {
        assert_eq!(bench.cause(), None);
        let (attempt, assignment) = bench.claim(0).unwrap();
        assert!(!assignment.alone);
        bench.record([Event::Running(attempt), Event::Lost(attempt), Event::Released(attempt)]);
    }
    assert!(bench.cause().unwrap().contains("none finished it"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Any event about any attempt, however old, at any time; and then sound workers.
    #[test]
    fn any_order_of_faults_ends_with_each_outcome_once_or_with_a_just_verdict(
        count in 0..8usize,
        steps in prop::collection::vec((0..14u8, any::<Index>()), 0..200),
    ) {
        let mut bench = Bench::new(count);
        let (mut answered, mut reused) = (BTreeSet::new(), 0);
        for (kind, pick) in steps {
            if kind < 4 || bench.given.is_empty() {
                if let Some((_, assignment)) = bench.claim(pick.index(3) as u64) {
                    prop_assert!(!answered.contains(&assignment.task));
                }
                continue;
            }
            let (attempt, task) = *pick.get(&bench.given);
            let event = match kind {
                4 => Event::Heard(attempt),
                5 | 6 => Event::Running(attempt),
                7 | 8 => Event::Lost(attempt),
                9 => Event::Released(attempt),
                10 => Event::Failed(attempt, Failure::Panicked(String::new())),
                11 => seconds(pick.index(20) as u64),
                12 => Event::Finished(task, outcome(task)),
                _ => Event::Reused(pick.index(count), outcome(pick.index(count))),
            };
            match &event {
                Event::Finished(task, _) => _ = answered.insert(*task),
                Event::Reused(task, _) => reused += usize::from(answered.insert(*task)),
                _ => {}
            }
            bench.record([event]);
            prop_assert_eq!((bench.ledger.done(), bench.ledger.reused()), (answered.len(), reused));
            prop_assert!(bench.ledger.wanted() <= count - answered.len());
        }
        bench.record([Event::Elapsed(TIMEOUT * 2)]);
        while let Some((_, Assignment { task, .. })) = bench.claim(9) {
            prop_assert!(answered.insert(task));
            bench.record([Event::Finished(task, outcome(task))]);
        }
        match bench.ledger.ending() {
            Some(Ending::Poisoned { task, .. }) => {
                prop_assert!(bench.given.iter().filter(|given| given.1 == task).count() >= MAX_PANICS);
            }
            ending => {
                prop_assert_eq!(ending, Some(Ending::Complete));
                prop_assert!(bench.ledger.task_of.is_empty());
                prop_assert_eq!(bench.ledger.into_outcomes(), (0..count).map(outcome).collect::<Vec<_>>());
            }
        }
    }
}
