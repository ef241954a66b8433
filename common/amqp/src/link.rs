//! Contact with the broker that mends itself.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::letter::{Letter, Roll};
use crate::session::{Inbox, Mail, Receipt, Session};
use crate::topology::Route;
use crate::{Broker, Error, unique};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const REMINDER: Duration = Duration::from_secs(60);
const ALARM_CHECK: Duration = Duration::from_secs(1);

/// The sending end, which any task may use. While there is no session, letters are dropped.
#[derive(Clone)]
pub(crate) struct Link(watch::Sender<Option<Arc<Session>>>);

impl Link {
    pub(crate) fn new() -> Self {
        Self(watch::Sender::new(None))
    }

    pub(crate) fn session(&self) -> Option<Arc<Session>> {
        self.0.borrow().clone()
    }

    /// Takes the session away from everyone else.
    pub(crate) fn take(&self) -> Option<Arc<Session>> {
        self.0.send_replace(None)
    }

    /// Waits for a session.
    pub(crate) async fn connected(&self) -> Arc<Session> {
        let mut sessions = self.0.subscribe();
        let current = sessions.wait_for(Option::is_some).await.ok().and_then(|session| session.clone());
        current.expect("the link holds the sender")
    }

    pub(crate) async fn send(&self, route: Route, letter: Letter) -> Receipt {
        match self.session() {
            Some(session) => session.send(route, letter).await,
            None => Receipt::Unknown,
        }
    }

    /// Sends without waiting to hear what became of the letter.
    pub(crate) fn post(&self, route: Route, letter: Letter) {
        let link = self.clone();
        tokio::spawn(async move { link.send(route, letter).await });
    }

    pub(crate) fn post_roll(&self, route: Route, roll: Roll) {
        if let Some(session) = self.session() {
            tokio::spawn(async move { session.send_roll(route, &roll).await });
        }
    }
}

/// The receiving end, which also replaces a broken session.
pub(crate) struct Mailbox {
    broker: Broker,
    id: u64,
    routes: Vec<Route>,
    link: Link,
    session: Arc<Session>,
    inbox: Inbox,
    next_check: Instant,
    blocked: bool,
}

impl Mailbox {
    /// Opens the first session. Only this one may fail: a broker that has never answered is more likely a mistake.
    pub(crate) async fn open(broker: &Broker, id: u64, routes: Vec<Route>, link: Link) -> Result<Self, Error> {
        let (session, inbox) = Session::open(broker, id, &routes).await?;
        let session = Arc::new(session);
        link.0.send_replace(Some(session.clone()));
        Ok(Self {
            broker: broker.clone(),
            id,
            routes,
            link,
            session,
            inbox,
            next_check: Instant::now(),
            blocked: false,
        })
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    /// The next mail; or nothing, once a new session has replaced a broken one, in which mail may have been lost.
    pub(crate) async fn next(&mut self) -> Option<Mail> {
        loop {
            tokio::select! {
                mail = self.inbox.next() => match mail {
                    Some(mail) => return Some(mail),
                    None => break,
                },
                () = self.session.broken() => break,
                () = sleep_until(self.next_check) => self.check_alarm(),
            }
        }
        self.reconnect().await;
        None
    }

    fn check_alarm(&mut self) {
        self.next_check = Instant::now() + ALARM_CHECK;
        match (std::mem::replace(&mut self.blocked, self.session.is_blocked()), self.blocked) {
            (false, true) => tracing::warn!("the broker is short of memory or disk and takes no messages; waiting"),
            (true, false) => tracing::info!("the broker takes messages again"),
            _ => {}
        }
    }

    async fn reconnect(&mut self) {
        tracing::warn!("lost the broker at {}; reconnecting", self.broker);
        self.link.take();
        self.session.close().await;
        let (mut pause, mut reminded_at) = (FIRST_PAUSE, Instant::now());
        let (session, inbox) = loop {
            // The jitter keeps a fleet from knocking all at once.
            sleep(pause.mul_f64(0.5 + (unique() % 512) as f64 / 1024.0)).await;
            match Session::open(&self.broker, self.id, &self.routes).await {
                Ok(opened) => break opened,
                Err(error) if reminded_at.elapsed() >= REMINDER => {
                    reminded_at = Instant::now();
                    tracing::warn!("still waiting: {error}");
                }
                Err(error) => tracing::debug!("{error}"),
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        };
        (self.session, self.inbox) = (Arc::new(session), inbox);
        self.link.0.send_replace(Some(self.session.clone()));
        tracing::info!("reconnected to the broker");
    }
}
