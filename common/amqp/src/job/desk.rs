//! Works on one wave: issues tickets, answers claims with tasks, and tells the wave what it hears.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rarebag_protocol::{Attempt, Ending, Event, Wave, codec};
use rayon::prelude::*;
use tokio::runtime::Handle;
use xxhash_rust::xxh3::xxh3_128;

use super::{Note, Office};
use crate::letter::{Answer, Label, Letter, Order, Roll, Ticket};
use crate::locker::Payload;
use crate::session::Receipt;
use crate::topology::{Route, TICKET_LIFE};
use crate::{RELEASE, lock};

/// How soon a cancellation is noticed when nothing else happens.
const POLL: Duration = Duration::from_millis(50);
/// The orders that may be in memory at once, unless there are more threads to build them.
const ORDERS_IN_FLIGHT: usize = 8;
/// Workers report each second. After this long without word, we ask.
const SILENCE: Duration = Duration::from_millis(1500);
/// An attempt that has been silent for this long will not repeat its claim.
const MEMORY: Duration = Duration::from_secs(60);
const ROLL_CALL_PAUSE: Duration = Duration::from_secs(1);
/// With no sign of a worker for this long, the user is told.
const LONELINESS: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// It has claimed, and its order has not left yet.
    Claimed,
    /// It has its order for this task of the job, as far as we know.
    Ordered(usize),
    /// Nothing more is expected of it.
    Over,
}

struct Client {
    stage: Stage,
    heard_at: Duration,
    probed_at: Duration,
    /// The payload store that it can use.
    locker: Option<u64>,
}

/// What lasts from wave to wave. All times are on a clock that stands still while the broker carries no messages.
pub(super) struct Desk {
    office: Arc<Office>,
    notes: mpsc::Receiver<Note>,
    now: Duration,
    /// When each unclaimed ticket was issued.
    tickets: BTreeMap<u64, Duration>,
    next_ticket: u64,
    clients: HashMap<Attempt, Client>,
    claims: VecDeque<Attempt>,
    /// The task of each order that is on its way to the broker.
    sending: HashMap<Attempt, usize>,
    /// Answers that have not been looked at, or that an earlier run got for a wave still to come.
    answers: Vec<Answer>,
    worker_seen_at: Duration,
    called_at: Duration,
    waiting: bool,
    other_releases: HashSet<String>,
}

/// What the desk knows of each task of the current wave.
#[derive(Clone, Copy, Default)]
struct Entry {
    digest: Option<u128>,
    done: bool,
}

impl Desk {
    pub(super) fn new(office: Arc<Office>, notes: mpsc::Receiver<Note>) -> Self {
        Self {
            office,
            notes,
            now: Duration::ZERO,
            tickets: BTreeMap::new(),
            next_ticket: 0,
            clients: HashMap::new(),
            claims: VecDeque::new(),
            sending: HashMap::new(),
            answers: Vec::new(),
            worker_seen_at: Duration::ZERO,
            called_at: Duration::ZERO,
            waiting: false,
            other_releases: HashSet::new(),
        }
    }

    pub(super) fn run(&mut self, wave: &dyn Wave) -> Ending {
        self.office.in_wave.store(true, Ordering::SeqCst);
        self.tickets.clear();
        let mut entries = vec![Entry::default(); wave.count()];
        let (mut done, mut patience) = (0, Duration::ZERO);
        let ending = loop {
            self.read_notes(wave, patience);
            done += self.accept_answers(wave, &mut entries);
            self.show(wave, done);
            if let Some(ending) = wave.ending() {
                break ending;
            }
            let orders = self.assign(wave);
            self.issue_tickets(wave.wanted().saturating_sub(self.claims.len()), wave.running());
            self.send_orders(wave, orders, &mut entries);
            patience = POLL;
        };
        self.office.in_wave.store(false, Ordering::SeqCst);
        self.read_notes(wave, Duration::ZERO);
        while let Some(attempt) = self.claims.pop_front() {
            self.pass(attempt);
        }
        ending
    }

    fn read_notes(&mut self, wave: &dyn Wave, patience: Duration) {
        let mut next = self.notes.recv_timeout(patience).ok();
        while let Some(note) = next {
            self.read(wave, note);
            next = self.notes.try_recv().ok();
        }
    }

    fn read(&mut self, wave: &dyn Wave, note: Note) {
        match note {
            Note::Letter(Letter::Claim { attempt, ticket, locker }) => {
                self.tickets.remove(&ticket);
                let known = self.clients.contains_key(&attempt);
                let client = self.hear(attempt);
                client.locker = locker;
                match client.stage {
                    Stage::Claimed if !known => self.claims.push_back(attempt),
                    Stage::Claimed => {}
                    // The pass travels behind the order, so the worker heeds it only if the order was lost.
                    _ => self.office.link.post(Route::Inbox(attempt.worker), Letter::Pass(attempt)),
                }
                wave.report(Event::Heard(attempt));
            }
            Note::Letter(Letter::Beat { attempt, running }) => {
                if self.clients.contains_key(&attempt) {
                    self.hear(attempt);
                }
                wave.report(if running { Event::Running(attempt) } else { Event::Heard(attempt) });
            }
            Note::Letter(Letter::Answer(answer)) => self.answers.push(answer),
            Note::Letter(Letter::Failed(attempt, failure)) => self.end(wave, attempt, Event::Failed(attempt, failure)),
            Note::Letter(Letter::Released(attempt)) => self.end(wave, attempt, Event::Released(attempt)),
            Note::Letter(_) => {}
            // It may only be reconnecting, so it stays a client.
            Note::Gone(attempt) => wave.report(Event::Lost(attempt)),
            Note::Sent(attempt) => {
                if let (Some(task), Some(client)) = (self.sending.remove(&attempt), self.clients.get_mut(&attempt))
                    && client.stage == Stage::Claimed
                {
                    client.stage = Stage::Ordered(task);
                }
            }
            Note::Present(worker) if worker.version != RELEASE => {
                if self.other_releases.insert(worker.version.clone()) {
                    tracing::warn!(
                        "version mismatch: worker {} runs rarebag {}, and this job needs workers of {RELEASE}",
                        worker.name,
                        worker.version
                    );
                }
            }
            Note::Present(worker) if worker.draining => {}
            Note::Present(_) => self.worker_seen_at = self.now,
            Note::Elapsed(time) => {
                self.now += time;
                wave.report(Event::Elapsed(time));
                self.tickets.retain(|_, issued_at| self.now - *issued_at < TICKET_LIFE);
                self.clients.retain(|_, client| self.now - client.heard_at < MEMORY);
                self.probe_the_silent();
                self.look_for_workers(wave);
            }
            Note::Reconnected => {
                self.tickets.clear();
                // Workers are reconnecting too, and should not be missed in their first moments.
                self.clients.values_mut().for_each(|client| client.probed_at = self.now + SILENCE);
            }
        }
    }

    fn hear(&mut self, attempt: Attempt) -> &mut Client {
        self.worker_seen_at = self.now;
        let new = Client { stage: Stage::Claimed, heard_at: self.now, probed_at: self.now, locker: None };
        let client = self.clients.entry(attempt).or_insert(new);
        client.heard_at = self.now;
        client
    }

    fn end(&mut self, wave: &dyn Wave, attempt: Attempt, event: Event) {
        self.clients.entry(attempt).and_modify(|client| client.stage = Stage::Over);
        wave.report(event);
    }

    fn pass(&mut self, attempt: Attempt) {
        self.clients.entry(attempt).and_modify(|client| client.stage = Stage::Over);
        self.office.link.post(Route::Inbox(attempt.worker), Letter::Pass(attempt));
    }

    fn show(&self, wave: &dyn Wave, done: usize) {
        let mut status = lock(&self.office.status);
        (status.done, status.running) = (wave.first() + done, wave.running());
        status.queued = wave.count() - done - status.running;
    }

    /// Finds a dead worker or a lost letter long before the worker timeout would.
    fn probe_the_silent(&mut self) {
        for (&attempt, client) in &mut self.clients {
            if matches!(client.stage, Stage::Ordered(_)) && self.now > client.heard_at.max(client.probed_at) + SILENCE {
                client.probed_at = self.now;
                let (office, probe) = (self.office.clone(), Letter::Probe { attempt, coordinator: self.office.id });
                tokio::spawn(async move { office.write_to(attempt, probe).await });
            }
        }
    }

    fn look_for_workers(&mut self, wave: &dyn Wave) {
        if self.now >= self.worker_seen_at.max(self.called_at) + ROLL_CALL_PAUSE {
            self.called_at = self.now;
            self.office.link.post_roll(Route::Everyone, Roll::Call { inbox: self.office.id });
            if self.waiting {
                // For the logs of workers of other releases.
                self.office.link.post_roll(Route::Everyone, Roll::Job(lock(&self.office.status).clone()));
            }
        }
        let waiting = self.now > self.worker_seen_at + LONELINESS;
        if waiting != std::mem::replace(&mut self.waiting, waiting) {
            wave.report(Event::Waiting(waiting));
            if waiting {
                let broker = &self.office.broker;
                tracing::warn!("waiting for a worker: none is connected to {broker}; start one with `rarebag worker`");
            }
        }
    }

    /// Reports the answers that are to this wave's tasks, and returns how many of those had none before.
    fn accept_answers(&mut self, wave: &dyn Wave, entries: &mut [Entry]) -> usize {
        let (first, end) = (wave.first(), wave.first() + wave.count());
        let due: Vec<_> = self.answers.extract_if(.., |answer| answer.label.task < end).collect();
        let answered: HashSet<_> = due.iter().map(|answer| answer.label.task).collect();
        let check = |Answer { label, outcome }| {
            let task = label.task.checked_sub(first).filter(|&task| !entries[task].done)?;
            // Another run's answer counts only if that run built the very same task.
            let digest = entries[task].digest.unwrap_or_else(|| xxh3_128(&codec::encode(&wave.make(task))));
            let bytes = (digest == label.digest).then(|| self.office.collect(outcome, label.coordinator))??;
            Some((task, label.coordinator, codec::decode(&bytes).ok()?))
        };
        let mut accepted = 0;
        for (task, coordinator, outcome) in due.into_par_iter().filter_map(check).collect::<Vec<_>>() {
            accepted += usize::from(!std::mem::replace(&mut entries[task].done, true));
            let ours = coordinator == self.office.id;
            wave.report(if ours { Event::Finished(task, outcome) } else { Event::Reused(task, outcome) });
        }
        if !answered.is_empty() {
            let is_settled = |task: usize| task < first || (answered.contains(&task) && entries[task - first].done);
            for client in self.clients.values_mut() {
                if matches!(client.stage, Stage::Ordered(task) if is_settled(task)) {
                    client.stage = Stage::Over;
                }
            }
        }
        accepted
    }

    /// Picks a task for as many claims as memory allows, and turns away those for which there is none.
    fn assign(&mut self, wave: &dyn Wave) -> Vec<(Attempt, usize, bool)> {
        let room = ORDERS_IN_FLIGHT.max(rayon::current_num_threads()).saturating_sub(self.sending.len());
        let mut orders = Vec::new();
        while let Some(attempt) = self.claims.pop_front_if(|_| orders.len() < room) {
            match wave.assign(attempt) {
                Some(assignment) => orders.push((attempt, assignment.task, assignment.alone)),
                None => self.pass(attempt),
            }
        }
        orders
    }

    /// Queues few tickets, so that another job's never wait long; but more as more workers come, so that none idles.
    fn issue_tickets(&mut self, wanted: usize, running: usize) {
        while self.tickets.len() < wanted.min(2 + running / 2) {
            let ticket = Ticket { job: self.office.key, coordinator: self.office.id, serial: self.next_ticket };
            self.tickets.insert(ticket.serial, self.now);
            self.next_ticket += 1;
            let Some(session) = self.office.link.session() else { continue };
            tokio::spawn(async move {
                if session.send(Route::Tickets, Letter::Ticket(ticket)).await == Receipt::Returned {
                    // The queue was deleted. A new session declares it again.
                    session.give_up();
                }
            });
        }
    }

    fn send_orders(&mut self, wave: &dyn Wave, orders: Vec<(Attempt, usize, bool)>, entries: &mut [Entry]) {
        let (office, clients, runtime) = (&self.office, &self.clients, Handle::current());
        let send = |(attempt, task, alone): (Attempt, usize, bool)| {
            let bytes = codec::encode(&wave.make(task));
            let label = Label { coordinator: office.id, task: wave.first() + task, digest: xxh3_128(&bytes) };
            let shares_locker = office.shares_locker(clients.get(&attempt).and_then(|client| client.locker));
            let office = office.clone();
            runtime.spawn(async move {
                let task = Payload::of(bytes, office.locker.as_ref().filter(|_| shares_locker)).await;
                office.write_to(attempt, Letter::Order(attempt, Order { label, alone, shares_locker, task })).await;
                office.note(Note::Sent(attempt));
            });
            (attempt, label)
        };
        for (attempt, label) in orders.into_par_iter().map(send).collect::<Vec<_>>() {
            tracing::debug!(task = label.task, worker = %crate::hex(attempt.worker), "task sent");
            entries[label.task - wave.first()].digest = Some(label.digest);
            self.sending.insert(attempt, label.task);
        }
    }
}
