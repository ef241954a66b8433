//! Runs several trainings over one dispatcher, joining their waves so that workers see all of their tasks at once.
//!
//! Each training has a thread, its lane. A joint wave starts once every unfinished lane has offered one, so the
//! numbering of tasks repeats from run to run.

use std::{
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use rarebag_protocol::{Attempt, Event, Outcome, Task, Transport, TransportError, Wave};

use crate::{DispatchError, Dispatcher, TrainError};

enum Request {
    Make(usize, Sender<Task>),
    Finish(Vec<Outcome>),
}

/// A lane's end: it offers each wave's size, and then does as it is asked.
struct Lane {
    offers: Sender<usize>,
    requests: Receiver<Request>,
}

impl Transport for Lane {
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError> {
        self.offers.send(wave.count())?;
        loop {
            match self.requests.recv()? {
                Request::Make(task, reply) => drop(reply.send(wave.make(task))),
                Request::Finish(outcomes) => {
                    outcomes.into_iter().enumerate().for_each(|(task, outcome)| {
                        wave.assign(Attempt { worker: 0, serial: task as u64 });
                        wave.report(Event::Finished(task, outcome));
                    });
                    return Ok(());
                }
            }
        }
    }
}

/// `work`'s result for each input.
pub fn together<T: Sync, R: Send>(
    inputs: &[T],
    dispatcher: &mut Dispatcher,
    work: impl Fn(&T, &mut Dispatcher) -> Result<R, TrainError> + Sync,
) -> Result<Vec<R>, TrainError> {
    if let [input] = inputs {
        return Ok(vec![work(input, dispatcher)?]);
    }
    let (work, threads) = (&work, rayon::current_num_threads().div_ceil(inputs.len()));
    thread::scope(|scope| {
        let start = |input| {
            let ((offers, offered), (ask, requests)) = (channel(), channel());
            let run = move || {
                // A lane waits on its channel, which would starve a pool that it shared.
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
                let pool = pool.map_err(|cause| DispatchError::Transport(cause.into()))?;
                pool.install(move || work(input, &mut Dispatcher::new(Box::new(Lane { offers, requests }))))
            };
            (scope.spawn(run), (offered, ask))
        };
        let (lanes, ends): (Vec<_>, Vec<_>) = inputs.iter().map(start).unzip();
        // Dropping the ends, also after a failure, lets every lane finish.
        serve(ends, dispatcher)?;
        lanes.into_iter().map(|lane| lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

fn serve(ends: Vec<(Receiver<usize>, Sender<Request>)>, dispatcher: &mut Dispatcher) -> Result<(), DispatchError> {
    loop {
        let waves: Vec<_> = ends.iter().filter_map(|(offered, ask)| Some((offered.recv().ok()?, ask))).collect();
        if waves.is_empty() {
            return Ok(());
        }
        let tasks: Vec<_> = waves.iter().flat_map(|&(count, ask)| (0..count).map(move |task| (task, ask))).collect();
        let make = |index: usize| {
            let ((task, ask), (reply, made)) = (tasks[index], channel());
            ask.send(Request::Make(task, reply)).ok().and_then(|()| made.recv().ok()).expect("a lane outlives its wave")
        };
        let mut outcomes = dispatcher.run_wave(tasks.len(), &make)?.into_iter();
        waves.iter().for_each(|&(count, ask)| drop(ask.send(Request::Finish(outcomes.by_ref().take(count).collect()))));
    }
}
