//! One task at a time: take a ticket, claim, compute, answer, acknowledge.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lapin::Consumer;
use lapin::types::{AMQPValue, FieldTable};
use rarebag_protocol::{Attempt, Executor, Failure, codec};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::Worker;
use crate::letter::{Answer, Letter, Order, Ticket};
use crate::locker::{Locker, Payload, aside};
use crate::session::{Mail, Receipt, Sorter, answer};
use crate::topology::Route;
use crate::{Broker, Error, hex, lock, unique};

/// The pause between signs of life, and between tries at anything.
const BEAT: Duration = Duration::from_secs(1);

pub(super) struct Slot<'a> {
    pub worker: &'a Worker,
    pub broker: &'a Broker,
    pub index: usize,
}

impl Slot<'_> {
    /// Serves until the worker drains.
    pub(super) async fn serve(self) {
        let mut tickets = None;
        loop {
            let mut message = tokio::select! {
                biased;
                () = self.worker.drained() => return,
                message = self.next_ticket(&mut tickets) => message,
            };
            if let Some(Mail::Letter(Letter::Ticket(ticket))) = Sorter::default().open(&mut message) {
                self.redeem(ticket).await;
            }
            if *self.worker.draining.borrow() {
                return;
            }
            // This fails if the task outlasted the connection or the broker's ack timeout. Nothing is lost by that: the
            // task is held by beats, and the ticket only kept the next one from this slot.
            if !matches!(answer(message.ack(Default::default())).await, Ok(true)) {
                tickets = None;
            }
        }
    }

    async fn next_ticket(&self, tickets: &mut Option<Consumer>) -> lapin::message::Delivery {
        loop {
            match tickets {
                Some(consumer) => match consumer.next().await {
                    Some(Ok(message)) => return message,
                    _ => *tickets = None,
                },
                None => match self.subscribe().await {
                    Ok(consumer) => *tickets = Some(consumer),
                    Err(error) => {
                        tracing::debug!("cannot take tickets yet: {error}");
                        sleep(BEAT).await;
                    }
                },
            }
        }
    }

    /// Each slot has its own channel, so that the broker's closing it for a late ack harms no other.
    async fn subscribe(&self) -> Result<Consumer, Error> {
        let channel = self.worker.link.connected().await.channel().await?;
        Route::Tickets.declare(&channel).await?;
        answer(channel.basic_qos(1, Default::default())).await?;
        // Every worker's first slot is served before any worker's second, which spreads a few tasks over many machines.
        let mut arguments = FieldTable::default();
        arguments.insert("x-priority".into(), AMQPValue::LongInt(-(self.index as i32)));
        answer(channel.basic_consume(Route::Tickets.key(), "".into(), Default::default(), arguments)).await
    }

    async fn redeem(&self, ticket: Ticket) {
        let worker = self.worker;
        let attempt = Attempt { worker: worker.id, serial: unique() };
        let (sender, receiver) = oneshot::channel();
        lock(&worker.attempts).insert(attempt, Some(sender));
        let order = tokio::select! {
            biased;
            order = receiver => order.ok().flatten(),
            () = self.claim(ticket, attempt) => None,
        };
        if let Some(order) = order {
            lock(&worker.status).busy += 1;
            let running = AtomicBool::new(false);
            tokio::select! {
                () = self.work(ticket, attempt, order, &running) => {}
                never = self.beat(ticket, attempt, &running) => match never {},
            }
            lock(&worker.status).busy -= 1;
        }
        lock(&worker.attempts).remove(&attempt);
    }

    /// Repeats a claim for as long as an answer may come and is wanted.
    async fn claim(&self, ticket: Ticket, attempt: Attempt) {
        let (link, route) = (&self.worker.link, Route::Inbox(ticket.coordinator));
        let is_shared = !lock(&self.worker.unshared).contains(&ticket.coordinator);
        let locker = self.broker.locker(ticket.job).filter(|_| is_shared).as_ref().map(Locker::id);
        let repeat = async {
            while link.send(route, Letter::Claim { attempt, ticket: ticket.serial, locker }).await == Receipt::Confirmed
            {
                sleep(BEAT).await;
            }
        };
        tokio::select! {
            () = repeat => {}
            () = self.worker.drained() => {}
        }
    }

    async fn beat(&self, ticket: Ticket, attempt: Attempt, running: &AtomicBool) -> Infallible {
        loop {
            sleep(BEAT).await;
            let beat = Letter::Beat { attempt, running: running.load(Ordering::Relaxed) };
            self.worker.link.send(Route::Inbox(ticket.coordinator), beat).await;
        }
    }

    async fn work(&self, ticket: Ticket, attempt: Attempt, order: Order, running: &AtomicBool) {
        let (worker, coordinator) = (self.worker, Route::Inbox(ticket.coordinator));
        let (Order { label, alone, shares_locker, task }, job) = (order, hex(ticket.job));
        let locker = self.broker.locker(ticket.job).filter(|_| shares_locker);
        let Ok(task) = collect(task, locker.clone()).await else {
            lock(&worker.unshared).insert(ticket.coordinator);
            self.deliver(coordinator, || Letter::Released(attempt)).await;
            return;
        };
        let turn = if alone { (Some(worker.turn.write().await), None) } else { (None, Some(worker.turn.read().await)) };
        // Confirmed before the work starts, so that a task that kills this process at once still takes the blame.
        running.store(true, Ordering::Relaxed);
        worker.link.send(coordinator, Letter::Beat { attempt, running: true }).await;
        tracing::info!(%job, task = label.task, bytes = task.len(), "task started");
        let start = Instant::now();
        let result = self.compute(task).await;
        drop(turn);
        let seconds = start.elapsed().as_secs_f64();
        lock(&worker.status).busy_seconds += seconds;
        match result {
            Ok(outcome) => {
                lock(&worker.status).finished += 1;
                let outcome = Payload::of(outcome, locker.as_ref()).await;
                lock(&worker.unshared).extend(locker.iter().filter(|l| l.has_failed()).map(|_| ticket.coordinator));
                let letter = || Letter::Answer(Answer { label, outcome: outcome.clone() });
                if let (Receipt::Returned, Some(locker)) = (self.deliver(Route::Job(ticket.job), letter).await, locker)
                {
                    aside(locker.discard(&outcome)).await;
                }
                tracing::info!(%job, task = label.task, seconds = (seconds * 1e3).round() / 1e3, "task finished");
            }
            Err(failure) => {
                lock(&worker.status).failed += 1;
                tracing::error!(%job, task = label.task, "task failed: {failure}");
                self.deliver(coordinator, || Letter::Failed(attempt, failure.clone())).await;
            }
        }
    }

    /// Sends until the broker either has the letter, or says that the job is gone.
    async fn deliver(&self, route: Route, letter: impl Fn() -> Letter) -> Receipt {
        loop {
            match self.worker.link.connected().await.send(route, letter()).await {
                Receipt::Unknown => sleep(BEAT).await,
                receipt => return receipt,
            }
        }
    }

    async fn compute(&self, task: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let (sender, receiver) = oneshot::channel();
        let (executor, index) = (self.worker.executor.clone(), self.index);
        let work = Mutex::new(Some((task, sender)));
        // A plain spawn could be stolen by a thread that waits inside another task, and bury that task under this one.
        self.worker.pool.spawn_broadcast(move |thread| {
            let own = if thread.index() == index { lock(&work).take() } else { None };
            if let Some((task, sender)) = own {
                let _ = sender.send(run(&executor, task));
            }
        });
        receiver.await.expect("the pool outlives its slots")
    }
}

/// A task's bytes. No other attempt needs this copy of them.
async fn collect(task: Payload, locker: Option<Locker>) -> std::io::Result<Vec<u8>> {
    let Some(locker) = locker else { return task.collect(None) };
    let discard = locker.discard(&task);
    aside(move || task.collect(Some(&locker)).inspect(|_| discard()).inspect_err(|cause| locker.give_up(cause))).await
}

fn run(executor: &Executor, bytes: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let task = codec::decode(&bytes)
        .map_err(|error| Failure::Refused(format!("{error}; the worker and the coordinator are different builds")))?;
    drop(bytes);
    executor.run(&task).map(|outcome| codec::encode(&outcome))
}
