//! Stays by the broker for the whole job, and passes on to the desk what concerns it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Note, Office};
use crate::letter::{Letter, Roll};
use crate::link::Mailbox;
use crate::session::Mail;
use crate::topology::Route;
use crate::{Error, lock};

const ECHO_PAUSE: Duration = Duration::from_millis(100);
/// A longer gap between echoes is an outage, of the broker or of this process, and no fault of any worker's.
const LONGEST_GAP: Duration = Duration::from_millis(300);
const TOUCH_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Porter {
    office: Arc<Office>,
    mailbox: Mailbox,
}

impl Porter {
    pub(super) async fn arrive(office: Arc<Office>) -> Result<Self, Error> {
        let routes = vec![Route::Everyone, Route::Job(office.key)];
        let porter =
            Self { mailbox: Mailbox::open(&office.broker, office.id, routes, office.link.clone()).await?, office };
        porter.catch_up().await?;
        Ok(porter)
    }

    /// Makes sure that the queues work, and reads the outcomes that came while we were away.
    async fn catch_up(&self) -> Result<(), Error> {
        let session = self.mailbox.session();
        session.browse(Route::Tickets, |_| false).await?;
        let pass_on = |letter| {
            self.office.note(Note::Letter(letter));
            true
        };
        session.browse(Route::Job(self.office.key), pass_on).await
    }

    pub(super) async fn serve(self) {
        let office = self.office.clone();
        tokio::join!(self.read_mail(), send_echoes(&office), keep_journal(&office));
    }

    async fn read_mail(mut self) {
        let office = self.office.clone();
        let mut echoed_at = Instant::now();
        loop {
            match self.mailbox.next().await {
                Some(Mail::Letter(Letter::Echo)) => {
                    office.note(Note::Elapsed(echoed_at.elapsed().min(LONGEST_GAP)));
                    echoed_at = Instant::now();
                }
                // Between waves the desk is away for a long time, and must not keep a slot from other jobs.
                Some(Mail::Letter(Letter::Claim { attempt, .. })) if !office.in_wave.load(Ordering::SeqCst) => {
                    office.link.post(Route::Inbox(attempt.worker), Letter::Pass(attempt));
                }
                Some(Mail::Letter(letter)) => office.note(Note::Letter(letter)),
                Some(Mail::Roll(Roll::Call { inbox })) if inbox != office.id => {
                    office.link.post_roll(Route::Inbox(inbox), Roll::Job(lock(&office.status).clone()));
                }
                Some(Mail::Roll(Roll::Worker(worker))) => office.note(Note::Present(worker)),
                Some(Mail::Roll(_)) => {}
                None => match self.catch_up().await {
                    Ok(()) => office.note(Note::Reconnected),
                    Err(error) => {
                        tracing::warn!("{error}");
                        self.mailbox.session().give_up();
                    }
                },
            }
        }
    }
}

async fn send_echoes(office: &Office) {
    loop {
        sleep(ECHO_PAUSE).await;
        if office.in_wave.load(Ordering::SeqCst) {
            office.link.send(Route::Inbox(office.id), Letter::Echo).await;
        }
    }
}

/// The broker deletes a journal that nobody reads, however often it is written to.
async fn keep_journal(office: &Office) {
    loop {
        sleep(TOUCH_PAUSE).await;
        let _ = office.link.connected().await.browse(Route::Job(office.key), |_| false).await;
    }
}
