//! A folder in which large tasks and outcomes wait, while the broker carries only their names.
//!
//! Each end is given the folder by its own operator, so no message can send it anywhere else. Whatever goes wrong with
//! the folder, the payload travels through the broker in the end.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use rarebag_store::{Draft, Location};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::{hex, unique};

/// A smaller payload is one message, which is quicker than two requests.
const LEAST_BYTES: usize = 1 << 20;
/// The broker has by then dropped the journal of a job that was killed, so its payloads are of no more use.
const STALE: Duration = Duration::from_secs(2 * 24 * 60 * 60);
const DELETERS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Payload {
    Carried(#[serde(with = "serde_bytes")] Vec<u8>),
    Left { number: u64, digest: u128 },
}

/// One job's part of the folder. Every call blocks.
#[derive(Clone)]
pub(crate) struct Locker {
    folder: Location,
    job: u64,
    /// Held while a payload is written, so that none arrives after the clearing.
    is_open: Arc<RwLock<bool>>,
    has_failed: Arc<AtomicBool>,
}

impl Locker {
    pub fn new(folder: &Location, job: u64) -> Self {
        Self { folder: folder.clone(), job, is_open: Arc::new(true.into()), has_failed: Arc::default() }
    }

    /// Equal for ends that were given the same folder.
    pub fn id(&self) -> u64 {
        xxh3_64(self.folder.to_string().trim_end_matches('/').as_bytes())
    }

    /// Whether it has let this end down, so that it is better avoided.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub fn give_up(&self, cause: impl std::fmt::Display) {
        if !self.has_failed.swap(true, Ordering::Relaxed) {
            tracing::warn!("this job's payloads now go through the broker: {cause}");
        }
    }

    fn place(&self, number: u64) -> Location {
        self.folder.join(&format!("rarebag-{}-{}", hex(self.job), hex(number)))
    }

    /// Fails if nothing could be left here.
    pub fn check(&self) -> io::Result<()> {
        Draft::rehearse(&self.place(0))
    }

    fn leave(&self, bytes: Vec<u8>) -> Payload {
        let (is_open, number) = (self.is_open.read().unwrap_or_else(PoisonError::into_inner), unique());
        if !*is_open {
            return Payload::Carried(bytes);
        }
        match self.place(number).put(&bytes) {
            Ok(()) => {
                tracing::debug!(bytes = bytes.len(), "left a payload in {}", self.folder);
                Payload::Left { number, digest: xxh3_128(&bytes) }
            }
            Err(cause) => {
                self.give_up(format_args!("cannot write to {}: {cause}", self.folder));
                Payload::Carried(bytes)
            }
        }
    }

    /// What removes a payload, if it was left. Should that fail, a job's clearing will do it.
    pub fn discard(&self, payload: &Payload) -> impl FnOnce() + Send + use<> {
        let place = if let Payload::Left { number, .. } = payload { Some(self.place(*number)) } else { None };
        move || drop(place.map(|place| place.delete()))
    }

    /// Removes this job's payloads, and those that killed jobs left long ago. It takes no more after that.
    pub fn clear(&self) -> io::Result<()> {
        *self.is_open.write().unwrap_or_else(PoisonError::into_inner) = false;
        let mut names = self.folder.children()?;
        let is_stale = |written: &std::time::SystemTime| written.elapsed().is_ok_and(|age| age > STALE);
        names.retain(|(name, written)| job_of(name).is_some_and(|job| job == self.job || is_stale(written)));
        std::thread::scope(|scope| {
            let delete = |names: &[(String, _)]| names.iter().try_for_each(|(name, _)| self.folder.join(name).delete());
            let shares = names.chunks(names.len().div_ceil(DELETERS).max(1));
            let threads: Vec<_> = shares.map(|names| scope.spawn(move || delete(names))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("deleting does not panic"))
        })
    }
}

/// Whose payload a file is, if it is one at all.
fn job_of(name: &str) -> Option<u64> {
    let (job, number) = name.strip_prefix("rarebag-")?.split_once('-')?;
    let parse = |text: &str| u64::from_str_radix(text, 16).ok().filter(|&id| hex(id) == text);
    parse(number).and(parse(job))
}

/// Waits for the store without holding up the connection.
pub(crate) async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(stopped) if stopped.is_panic() => std::panic::resume_unwind(stopped.into_panic()),
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}

impl Payload {
    /// Leaves `bytes` in `locker`, if there is one and they are many.
    pub async fn of(bytes: Vec<u8>, locker: Option<&Locker>) -> Self {
        match locker.filter(|_| bytes.len() >= LEAST_BYTES).cloned() {
            Some(locker) => aside(move || locker.leave(bytes)).await,
            None => Self::Carried(bytes),
        }
    }

    /// Its bytes. If they were left, they stay there.
    pub fn collect(self, locker: Option<&Locker>) -> io::Result<Vec<u8>> {
        let (number, digest) = match self {
            Self::Carried(bytes) => return Ok(bytes),
            Self::Left { number, digest } => (number, digest),
        };
        let place = locker.ok_or_else(|| io::Error::other("no --payload-store is given here"))?.place(number);
        let bytes =
            place.get().map_err(|cause| io::Error::new(cause.kind(), format!("cannot read {place}: {cause}")))?;
        if xxh3_128(&bytes) == digest { Ok(bytes.into()) } else { Err(io::Error::other(format!("{place} is damaged"))) }
    }
}
