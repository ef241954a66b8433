//! One unbroken spell of contact with the broker.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use lapin::message::{BasicGetMessage, Delivery};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, ExchangeDeclareOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, Consumer, ExchangeKind, Queue};
use rarebag_protocol::codec;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::letter::{Letter, Roll};
use crate::parts::{Assembler, cut};
use crate::topology::{EXCHANGE, Route, declare_inbox};
use crate::{Broker, Error, hex, unique};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const ELECTION_TIMEOUT: Duration = Duration::from_secs(10);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
/// The parts of one letter that may be unconfirmed at a time.
const WINDOW: usize = 4;
const JSON: &str = "application/json";

/// Awaits a request to the broker, but not for ever.
pub(crate) async fn answer<T>(request: impl Future<Output = lapin::Result<T>>) -> Result<T, Error> {
    Ok(timeout(ANSWER_TIMEOUT, request).await.map_err(|_| Error::Timeout)??)
}

/// Tries a few times. A request for a queue that another process is creating or deleting fails, and may take its
/// connection with it, so each try should open its own.
pub(crate) async fn insist<T>(request: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    for _ in 0..4 {
        match request().await {
            Err(Error::Request(_)) => tokio::time::sleep(Duration::from_millis(250)).await,
            settled => return settled,
        }
    }
    request().await
}

/// What became of a letter.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receipt {
    /// The broker has it.
    Confirmed,
    /// Nobody is at that address.
    Returned,
    /// It may or may not have arrived.
    Unknown,
}

/// What an inbox receives.
pub(crate) enum Mail {
    Letter(Letter),
    Roll(Roll),
}

/// Turns messages into mail, and drops those that are damaged.
#[derive(Default)]
pub(crate) struct Sorter(Assembler);

impl Sorter {
    pub(crate) fn open(&mut self, message: &mut Delivery) -> Option<Mail> {
        let data = std::mem::take(&mut message.data);
        let mail = if message.properties.content_type().as_ref().is_some_and(|kind| kind.as_str() == JSON) {
            serde_json::from_slice(&data).ok().map(Mail::Roll)
        } else {
            self.0
                .add(data, Instant::now())
                .transpose()?
                .ok()
                .and_then(|all| codec::decode(&all).ok())
                .map(Mail::Letter)
        };
        if mail.is_none() {
            tracing::warn!("dropped a damaged message");
        }
        mail
    }
}

/// The receiving end of a session.
pub(crate) struct Inbox {
    consumer: Consumer,
    sorter: Sorter,
}

impl Inbox {
    /// The next mail, or nothing once the session has ended.
    pub(crate) async fn next(&mut self) -> Option<Mail> {
        loop {
            if let Some(mail) = self.sorter.open(&mut self.consumer.next().await?.ok()?) {
                return Some(mail);
            }
        }
    }
}

/// Two connections, because a broker short of memory stops reading from any that publishes, acks included.
pub(crate) struct Session {
    consuming: Connection,
    publishing: Connection,
    outbox: Channel,
    broken: watch::Sender<bool>,
}

impl Session {
    /// Connects to the first node that answers, and opens an inbox for `id` and for `routes`.
    pub(crate) async fn open(broker: &Broker, id: u64, routes: &[Route]) -> Result<(Self, Inbox), Error> {
        // Each process starts with another node, which spreads the load.
        let first = unique() as usize % broker.nodes();
        let mut opened = Self::open_node(broker, first, id, routes).await;
        for step in 1..broker.nodes() {
            if opened.is_err() {
                opened = Self::open_node(broker, (first + step) % broker.nodes(), id, routes).await;
            }
        }
        opened
    }

    async fn open_node(broker: &Broker, node: usize, id: u64, routes: &[Route]) -> Result<(Self, Inbox), Error> {
        let connect = |role| broker.connect(node, format!("rarebag {} {role}", hex(id)));
        let (consuming, publishing) = tokio::try_join!(connect("in"), connect("out"))?;
        let (channel, outbox) =
            tokio::try_join!(answer(consuming.create_channel()), answer(publishing.create_channel()))?;
        answer(outbox.confirm_select(Default::default())).await?;
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        answer(channel.exchange_declare(EXCHANGE.into(), ExchangeKind::Direct, durable, FieldTable::default())).await?;
        let queue = declare_inbox(&channel, id).await?;
        for route in routes.iter().chain([&Route::Inbox(id)]) {
            route.bind(&channel, &queue).await?;
        }
        let options = BasicConsumeOptions { no_ack: true, ..Default::default() };
        let consumer = channel.basic_consume(queue.name().clone(), "".into(), options, FieldTable::default());
        let inbox = Inbox { consumer: answer(consumer).await?, sorter: Sorter::default() };
        Ok((Self { consuming, publishing, outbox, broken: watch::Sender::new(false) }, inbox))
    }

    /// A new channel on the connection that alarms do not block. Dropping it requeues what it has not acknowledged.
    pub(crate) async fn channel(&self) -> Result<Channel, Error> {
        answer(self.consuming.create_channel()).await
    }

    /// Declares a route's durable queue.
    pub(crate) async fn declare(&self, route: Route) -> Result<Queue, Error> {
        route.declare(&self.channel().await?).await
    }

    /// Deletes a route's durable queue.
    pub(crate) async fn delete(&self, route: Route) -> Result<(), Error> {
        answer(self.channel().await?.queue_delete(route.key(), Default::default())).await.map(drop)
    }

    pub(crate) async fn send(&self, route: Route, letter: Letter) -> Receipt {
        let bytes = codec::encode(&letter);
        drop(letter);
        self.publish(route, cut(unique(), &bytes), BasicProperties::default()).await
    }

    pub(crate) async fn send_roll(&self, route: Route, roll: &Roll) -> Receipt {
        let json = serde_json::to_vec(roll).expect("a roll has no maps");
        self.publish(route, std::iter::once(json), BasicProperties::default().with_content_type(JSON.into())).await
    }

    async fn publish(
        &self,
        route: Route,
        parts: impl Iterator<Item = Vec<u8>>,
        properties: BasicProperties,
    ) -> Receipt {
        let sending = parts.map(|part| self.publish_part(route, part, properties.clone()));
        let mut receipts = stream::iter(sending).buffer_unordered(WINDOW);
        while let Some(receipt) = receipts.next().await {
            if receipt != Receipt::Confirmed {
                return receipt;
            }
        }
        Receipt::Confirmed
    }

    async fn publish_part(&self, route: Route, part: Vec<u8>, properties: BasicProperties) -> Receipt {
        let (outbox, options) = (self.outbox.clone(), BasicPublishOptions { mandatory: true, ..Default::default() });
        // A task of its own is never cancelled. lapin would keep a dropped confirm for the life of the channel.
        let confirm = tokio::spawn(async move {
            let confirm = outbox.basic_publish(EXCHANGE.into(), route.key(), options, &part, properties).await?;
            confirm.await
        });
        match self.patiently(async { confirm.await.unwrap_or(Ok(Confirmation::NotRequested)) }).await {
            // lapin gives a returned message to whichever confirm comes next, which may be another letter's.
            Some(Confirmation::Ack(Some(back))) if back.routing_key == route.key() => Receipt::Returned,
            Some(Confirmation::Ack(_)) => Receipt::Confirmed,
            _ => Receipt::Unknown,
        }
    }

    /// Awaits a confirm, through any alarm. Every other failure breaks the session.
    async fn patiently<T>(&self, step: impl Future<Output = lapin::Result<T>>) -> Option<T> {
        let mut step = pin!(step);
        loop {
            let was_blocked = self.is_blocked();
            tokio::select! {
                result = &mut step => return result.inspect_err(|_| self.give_up()).ok(),
                () = self.broken() => return None,
                () = tokio::time::sleep(ANSWER_TIMEOUT) => if !was_blocked && !self.is_blocked() {
                    self.give_up();
                },
            }
        }
    }

    /// Shows each letter that waits in a durable queue to `read`, until it says to stop. The letters stay queued.
    pub(crate) async fn browse(&self, route: Route, mut read: impl FnMut(Letter) -> bool) -> Result<(), Error> {
        let channel = self.channel().await?;
        route.declare(&channel).await?;
        let mut sorter = Sorter::default();
        while let Some(mut message) = self.get(&channel, route).await? {
            if let Some(Mail::Letter(letter)) = sorter.open(&mut message)
                && !read(letter)
            {
                break;
            }
        }
        answer(channel.close(200, "".into())).await
    }

    /// A quorum queue whose broker crashed while creating it never elects a leader, and answers nothing ever again.
    /// All that our queues hold can be made anew, so such a one is deleted.
    async fn get(&self, channel: &Channel, route: Route) -> Result<Option<BasicGetMessage>, Error> {
        if let Ok(message) = timeout(ELECTION_TIMEOUT, channel.basic_get(route.key(), Default::default())).await {
            return Ok(message?);
        }
        self.delete(route).await?;
        Err(Error::Request(format!("the queue {} did not answer, and was deleted", route.key())))
    }

    /// Whether the broker has stopped taking our messages for want of memory or disk.
    pub(crate) fn is_blocked(&self) -> bool {
        self.publishing.status().blocked()
    }

    pub(crate) fn give_up(&self) {
        self.broken.send_replace(true);
    }

    /// Ends once someone has given up on this session.
    pub(crate) async fn broken(&self) {
        let _ = self.broken.subscribe().wait_for(|&broken| broken).await;
    }

    pub(crate) async fn close(&self) {
        self.give_up();
        let [one, other] = [&self.consuming, &self.publishing].map(|side| side.close(200, "".into()));
        let _ = timeout(GOODBYE_TIMEOUT, async { tokio::join!(one, other) }).await;
    }
}
