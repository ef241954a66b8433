//! A user's own queues: one to take rows from, and others to send results to.
//!
//! Every call blocks, so none may be made from async code. Only the first connection may fail: a broker that has
//! never answered is more likely a mistake.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use lapin::options::{BasicAckOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Confirmation, Connection, Consumer};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::repeats::Repeats;
use crate::session::{answer, insist};
use crate::{Broker, Error};

const PAUSE: Duration = Duration::from_millis(500);
const REMINDER: Duration = Duration::from_secs(60);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
/// The messages that may be unconfirmed at a time.
const WINDOW: usize = 2000;
/// AMQP's limit on a name, less room for a suffix.
const NAME_BYTES: usize = 240;

/// A queue on a broker.
#[derive(Clone)]
pub struct QueueName {
    broker: Broker,
    name: String,
}

impl QueueName {
    /// # Errors
    /// The name is empty or too long.
    pub fn new(broker: Broker, name: &str) -> Result<Self, Error> {
        if !(1..=NAME_BYTES).contains(&name.len()) {
            return Err(Error::Url(format!("a queue's name must have from 1 to {NAME_BYTES} bytes")));
        }
        Ok(Self { broker, name: name.to_owned() })
    }

    /// The queue beside this one for messages that cannot be used.
    #[must_use]
    pub fn rejects(&self) -> Self {
        Self { name: format!("{}.rejected", self.name), ..self.clone() }
    }

    /// Connects to the first node that answers. A queue that exists is used as it is.
    async fn connect(&self) -> Result<(Connection, Channel), Error> {
        let connect = |node| self.broker.connect(node, format!("rarebag stream {}", self.name));
        let mut connection = connect(0).await;
        for node in 1..self.broker.nodes() {
            if connection.is_err() {
                connection = connect(node).await;
            }
        }
        let connection = connection?;
        let declare = async |options, arguments| {
            let channel = answer(connection.create_channel()).await?;
            answer(channel.queue_declare(self.name.as_str().into(), options, arguments)).await.map(|_| channel)
        };
        let find_or_make =
            async || match declare(QueueDeclareOptions { passive: true, ..Default::default() }, FieldTable::default())
                .await
            {
                Err(Error::Request(cause)) if cause.contains("NOT_FOUND") => {
                    let mut arguments = FieldTable::default();
                    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
                    // Restarts count as deliveries, and must not drop a message.
                    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
                    // A successor gets nothing until its forerunner's messages are back, which keeps them in order.
                    arguments.insert("x-single-active-consumer".into(), AMQPValue::Boolean(true));
                    declare(QueueDeclareOptions { durable: true, ..Default::default() }, arguments).await
                }
                found => found,
            };
        let channel = insist(find_or_make).await?;
        Ok((connection, channel))
    }
}

impl std::fmt::Display for QueueName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "queue {:?} at {}", self.name, self.broker)
    }
}

/// Contact with one queue, which may be lost and made again.
struct Line {
    queue: QueueName,
    open: Option<(Connection, Channel)>,
    reminded_at: Instant,
    /// Its thread keeps up the heartbeat while the caller computes.
    runtime: Runtime,
}

impl Line {
    fn open(queue: QueueName) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Error::Threads(error.to_string()))?;
        Ok(Self { open: Some(runtime.block_on(queue.connect())?), queue, reminded_at: Instant::now(), runtime })
    }

    /// The channel; or else, after a pause, a new one if the broker is back.
    fn channel(&mut self) -> Option<Channel> {
        if self.open.is_none() {
            std::thread::sleep(PAUSE);
            match self.runtime.block_on(self.queue.connect()) {
                Ok(open) => {
                    self.open = Some(open);
                    tracing::info!("reconnected to {}", self.queue);
                }
                Err(error) if self.reminded_at.elapsed() >= REMINDER => {
                    self.reminded_at = Instant::now();
                    tracing::warn!("still waiting: {error}");
                }
                Err(error) => tracing::debug!("{error}"),
            }
        }
        self.open.as_ref().map(|(_, channel)| channel.clone())
    }

    fn lose(&mut self, cause: &Error) {
        tracing::warn!("lost {}: {cause}; reconnecting", self.queue);
        self.close();
    }

    fn close(&mut self) {
        let Some((connection, channel)) = self.open.take() else { return };
        // The channel goes first, because the broker answers that only after the acknowledgements before it.
        let close = async { (channel.close(200, "".into()).await, connection.close(200, "".into()).await) };
        let _ = self.runtime.block_on(async { timeout(GOODBYE_TIMEOUT, close).await });
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.close();
    }
}

/// Takes messages from a queue, which keeps them until they are acknowledged.
pub struct Inlet {
    consumer: Option<Consumer>,
    /// The tag of the latest message, and how many up to it are not acknowledged.
    held: (u64, usize),
    repeats: Option<Repeats>,
    line: Line,
}

impl Inlet {
    /// The most messages that may be held. The broker sends no more until they are acknowledged.
    pub const MOST_HELD: usize = 20_000;

    /// # Errors
    /// The broker cannot be reached, or does not let us read the queue.
    pub fn open(queue: QueueName) -> Result<Self, Error> {
        let mut line = Line::open(queue)?;
        let channel = line.channel().expect("the line has just opened");
        Ok(Self {
            consumer: Some(line.runtime.block_on(consume(&channel, &line.queue))?),
            held: (0, 0),
            repeats: None,
            line,
        })
    }

    /// Passes over the messages that come again after contact was lost.
    #[must_use]
    pub fn without_repeats(self) -> Self {
        Self { repeats: Some(Repeats::default()), ..self }
    }

    /// The messages that have come, or come within `wait`. `None` while there is no contact, and then the messages
    /// that were held will come again.
    pub fn receive(&mut self, wait: Duration) -> Option<Vec<Vec<u8>>> {
        let channel = self.line.channel()?;
        let received = self.line.runtime.block_on(async {
            let consumer = match &mut self.consumer {
                Some(consumer) => consumer,
                none => none.insert(consume(&channel, &self.line.queue).await?),
            };
            let (mut messages, mut next) = (Vec::new(), timeout(wait, consumer.next()).await.ok());
            while let Some(delivery) = next {
                let delivery = delivery.ok_or_else(|| Error::Request("the queue is gone".into()))??;
                self.held = (delivery.delivery_tag, self.held.1 + 1);
                messages.push((delivery.data, delivery.redelivered));
                next = consumer.next().now_or_never();
            }
            Ok(messages)
        });
        let received = received.map_err(|cause| self.lose(&cause)).ok()?.into_iter();
        let is_new = |(message, is_redelivered): &(Vec<u8>, bool)| {
            self.repeats.as_mut().is_none_or(|repeats| repeats.is_new(message, *is_redelivered))
        };
        Some(received.filter(is_new).map(|(message, _)| message).collect())
    }

    /// How many messages are not acknowledged.
    pub fn held(&self) -> usize {
        self.held.1
    }

    /// Lets the queue drop every message so far.
    pub fn acknowledge(&mut self) {
        let (Some((_, channel)), (tag, 1..)) = (&self.line.open, std::mem::take(&mut self.held)) else { return };
        // If this fails, the next `receive` finds the channel closed.
        let _ = self.line.runtime.block_on(answer(channel.basic_ack(tag, BasicAckOptions { multiple: true })));
    }

    fn lose(&mut self, cause: &Error) {
        self.line.lose(cause);
        self.repeats.iter_mut().for_each(Repeats::lose_contact);
        (self.consumer, self.held) = (None, (0, 0));
    }
}

async fn consume(channel: &Channel, queue: &QueueName) -> Result<Consumer, Error> {
    answer(channel.basic_qos(Inlet::MOST_HELD as u16, Default::default())).await?;
    answer(channel.basic_consume(queue.name.as_str().into(), "".into(), Default::default(), FieldTable::default()))
        .await
}

/// Sends messages to a queue, each at least once.
pub struct Outlet(Line);

impl Outlet {
    /// # Errors
    /// The broker cannot be reached, or does not let us use the queue.
    pub fn open(queue: QueueName) -> Result<Self, Error> {
        let mut line = Line::open(queue)?;
        let channel = line.channel().expect("the line has just opened");
        // No queue has an empty name, so this message goes nowhere. It shows at once whether we may publish.
        line.runtime.block_on(async {
            answer(channel.confirm_select(Default::default())).await?;
            let probe = channel.basic_publish("".into(), "".into(), Default::default(), &[], Default::default());
            answer(answer(probe).await?).await
        })?;
        Ok(Self(line))
    }

    /// Returns once the broker has stored these JSON texts, however long it is away.
    pub fn send(&mut self, messages: &[Vec<u8>]) {
        for window in messages.chunks(WINDOW) {
            loop {
                let Some(channel) = self.0.channel() else { continue };
                match self.0.runtime.block_on(publish(&channel, &self.0.queue, window)) {
                    Ok(()) => break,
                    Err(cause) => self.0.lose(&cause),
                }
            }
        }
    }
}

async fn publish(channel: &Channel, queue: &QueueName, messages: &[Vec<u8>]) -> Result<(), Error> {
    if !channel.status().confirm() {
        answer(channel.confirm_select(Default::default())).await?;
    }
    let options = BasicPublishOptions { mandatory: true, ..Default::default() };
    let properties = BasicProperties::default().with_content_type("application/json".into()).with_delivery_mode(2);
    let publish =
        |message| channel.basic_publish("".into(), queue.name.as_str().into(), options, message, properties.clone());
    let mut confirms = Vec::with_capacity(messages.len());
    for message in messages {
        confirms.push(answer(publish(message)).await?);
    }
    for confirm in confirms {
        if !matches!(answer(confirm).await?, Confirmation::Ack(None)) {
            return Err(Error::Request("the queue is full or gone".into()));
        }
    }
    Ok(())
}
