//! The exchange, the queues and the routing keys.

use std::time::Duration;

use lapin::options::{QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Queue};

use crate::session::answer;
use crate::{Error, hex, unique};

/// Another release may fit other members to the same task, so each release has its own queues.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A direct exchange, which all releases share.
pub(crate) const EXCHANGE: &str = "rarebag";

/// The broker drops a ticket that has waited this long, so those of a dead job go by themselves.
pub(crate) const TICKET_LIFE: Duration = Duration::from_secs(5);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Where a message goes.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// Every inbox, of any release.
    Everyone,
    /// The inbox of one worker, coordinator or `status` command.
    Inbox(u64),
    /// The queue from which workers take tickets.
    Tickets,
    /// A job's journal, and the inboxes of its coordinators.
    Job(u64),
    /// The queue that remembers the latest failed tasks.
    Failures,
}

impl Route {
    /// The routing key, which is also the name of the route's durable queue if it has one.
    pub(crate) fn key(self) -> ShortString {
        match self {
            Self::Everyone => "rarebag.everyone".to_owned(),
            Self::Inbox(id) => format!("rarebag.inbox.{}", hex(id)),
            Self::Tickets => format!("rarebag.{RELEASE}.tasks"),
            Self::Job(key) => format!("rarebag.{RELEASE}.job.{}", hex(key)),
            Self::Failures => format!("rarebag.{RELEASE}.failures"),
        }
        .into()
    }

    /// Declares the route's durable queue. The broker deletes it once it has been unused for a day.
    pub(crate) async fn declare(self, channel: &Channel) -> Result<Queue, Error> {
        let millis = |time: Duration| time.as_millis() as i32;
        let own: &[_] = match self {
            Self::Tickets => &[("x-message-ttl", millis(TICKET_LIFE))],
            Self::Failures => &[("x-message-ttl", millis(DAY)), ("x-max-length", 100)],
            _ => &[],
        };
        // Reading a queue without emptying it counts as a delivery, of which RabbitMQ 4 allows only 20 by default.
        let common = [("x-expires", millis(DAY)), ("x-delivery-limit", i32::MAX)];
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        for &(name, value) in own.iter().chain(&common) {
            arguments.insert(name.into(), AMQPValue::LongInt(value));
        }
        let options = QueueDeclareOptions { durable: true, ..Default::default() };
        let queue = answer(channel.queue_declare(self.key(), options, arguments)).await?;
        self.bind(channel, &queue).await?;
        Ok(queue)
    }

    pub(crate) async fn bind(self, channel: &Channel, queue: &Queue) -> Result<(), Error> {
        let (options, arguments) = (QueueBindOptions::default(), FieldTable::default());
        answer(channel.queue_bind(queue.name().clone(), EXCHANGE.into(), self.key(), options, arguments)).await
    }
}

/// Declares an inbox, which ends with its connection. Its name is new, since the last one may linger on the broker.
pub(crate) async fn declare_inbox(channel: &Channel, id: u64) -> Result<Queue, Error> {
    let name = format!("{}.{:08x}", Route::Inbox(id).key(), unique() as u32);
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
    let options = QueueDeclareOptions { exclusive: true, ..Default::default() };
    answer(channel.queue_declare(name.into(), options, arguments)).await
}
