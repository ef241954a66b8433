//! Feeds a service from files, a pipe or a queue.

use std::path::Path;
use std::time::{Duration, Instant};

use rarebag_amqp::{Inlet, Outlet, QueueName};
use rarebag_stream::StreamError;
use rarebag_table::{Fed, Feed, Input, ReadOptions, limits};
use serde::de::IgnoredAny;

use super::service::{Service, Stopped};

/// How long to wait for rows before looking at the clock and for a signal.
const WAIT: Duration = Duration::from_millis(100);

impl Service {
    /// Reads files to their end.
    pub fn read_files(&mut self, input: &Input) -> anyhow::Result<()> {
        let read = self.take(input, true);
        self.conclude(read)
    }

    /// Reads text as it comes, until it ends, falls silent for `patience`, or a signal comes.
    pub fn read_pipe(&mut self, path: &Path, options: ReadOptions, patience: Option<Duration>) -> anyhow::Result<()> {
        let first_rows = if self.stream.is_some() { 1 } else { self.settings.first_rows() };
        let (mut feed, mut heard) = (Feed::open(path, options, &self.roles.label, first_rows), Instant::now());
        let read = loop {
            if self.outputs.stop.is_cancelled() || patience.is_some_and(|patience| heard.elapsed() > patience) {
                feed.close();
            }
            let taken = match feed.next(WAIT) {
                Ok(Fed::Beginning(input)) => self.answer_early(&input).map(|()| heard = Instant::now()),
                Ok(Fed::Rows(input)) => self.take(&input, false).map(|()| heard = Instant::now()),
                Ok(Fed::Idle) => Ok(()),
                Ok(Fed::End) => break Ok(()),
                Err(error) => Err(StreamError::Rows(error).into()),
            };
            if let Err(error) = taken.and_then(|()| self.tick()) {
                break Err(error);
            }
        };
        self.conclude(read)
    }

    /// Takes a last checkpoint, if the stream is sound.
    fn conclude(&mut self, read: anyhow::Result<()>) -> anyhow::Result<()> {
        if read.as_ref().err().is_none_or(|error| error.is::<Stopped>() || is_in_rows(error)) {
            self.save()?;
        }
        read?;
        let stream = self.stream.as_ref().filter(|_| !self.outputs.stop.is_cancelled());
        Ok(stream.map_or(Ok(()), |stream| stream.check_end())?)
    }

    /// Reads a queue until it has been empty for `patience`, or a signal comes. Says how many messages were set aside.
    ///
    /// A message is acknowledged once its prediction is out and the checkpoint holds it.
    pub fn read_queue(
        &mut self,
        queue: QueueName,
        options: ReadOptions,
        patience: Option<Duration>,
    ) -> anyhow::Result<u64> {
        // With ids, the stream itself tells repeats, even those from before a crash.
        let (inlet, has_ids) = (Inlet::open(queue.clone())?, self.settings.id.is_some());
        let mut inlet = if has_ids { inlet } else { inlet.without_repeats() };
        tracing::info!("reading {queue}");
        let mut messages = Messages { queue, options, pending: Vec::new(), rejects: None, rejected: 0 };
        let mut heard = Instant::now();
        loop {
            let is_last =
                self.outputs.stop.is_cancelled() || patience.is_some_and(|patience| heard.elapsed() > patience);
            match if is_last { Some(Vec::new()) } else { inlet.receive(WAIT) } {
                Some(received) if received.is_empty() && !is_last => {}
                Some(received) => heard = messages.take(self, received, is_last).map(|()| Instant::now())?,
                None if has_ids => (messages.pending, heard) = (Vec::new(), Instant::now()),
                None => heard = Instant::now(),
            }
            let is_due = self.tick()? || self.outputs.store.is_none() || 2 * inlet.held() >= Inlet::MOST_HELD;
            if (is_due || is_last) && messages.pending.is_empty() {
                self.save()?;
                inlet.acknowledge();
            }
            if is_last {
                return Ok(messages.rejected);
            }
        }
    }
}

fn is_in_rows(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(StreamError::Rows(_)))
}

/// Turns a queue's messages into rows, and sets aside those that are none.
struct Messages {
    queue: QueueName,
    options: ReadOptions,
    /// The first messages, while they are too few to start the stream.
    pending: Vec<Vec<u8>>,
    rejects: Option<Outlet>,
    rejected: u64,
}

impl Messages {
    fn input(&self, messages: &[Vec<u8>]) -> Input {
        Input::json(&self.queue.to_string(), messages.join(&b'\n'), self.options.clone())
    }

    fn take(&mut self, service: &mut Service, received: Vec<Vec<u8>>, is_last: bool) -> anyhow::Result<()> {
        for message in received {
            let is_object = message.trim_ascii().starts_with(b"{") && std::str::from_utf8(&message).is_ok();
            match serde_json::from_slice::<IgnoredAny>(&message) {
                _ if message.len() > limits::ROW_BYTES => self.reject(message, "it is longer than a row may be")?,
                Ok(_) if is_object => self.pending.push(message),
                Ok(_) => self.reject(message, "it is not one JSON object in UTF-8")?,
                Err(cause) => self.reject(message, &format!("it is not JSON: {cause}"))?,
            }
        }
        let first_rows = service.settings.first_rows();
        if self.pending.is_empty() {
            return Ok(());
        }
        if service.stream.is_none() {
            let first = self.input(&self.pending[..first_rows.min(self.pending.len())]);
            if self.pending.len() < first_rows && !is_last {
                return service.answer_early(&first);
            }
            service.start(&first)?;
        }
        let pending = std::mem::take(&mut self.pending);
        self.sift(service, &pending)
    }

    /// Takes the messages, halving them until one that cannot be read stands alone.
    fn sift(&mut self, service: &mut Service, messages: &[Vec<u8>]) -> anyhow::Result<()> {
        match (service.take(&self.input(messages), false), messages) {
            (Err(error), [message]) if is_in_rows(&error) => self.reject(message.clone(), &error.to_string()),
            (Err(error), _) if is_in_rows(&error) => {
                let (earlier, later) = messages.split_at(messages.len() / 2);
                self.sift(service, earlier).and_then(|()| self.sift(service, later))
            }
            (taken, _) => taken,
        }
    }

    fn reject(&mut self, message: Vec<u8>, cause: &str) -> anyhow::Result<()> {
        let rejects = match &mut self.rejects {
            Some(rejects) => rejects,
            none => none.insert(Outlet::open(self.queue.rejects())?),
        };
        rejects.send(&[message]);
        self.rejected += 1;
        if self.rejected <= 10 || self.rejected.is_power_of_two() {
            tracing::warn!(so_far = self.rejected, "moved a message to {}: {cause}", self.queue.rejects());
        }
        Ok(())
    }
}
