//! Requests to object stores, which are repeated while a store is away.

mod failure;
mod provider;
mod reader;
mod upload;

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;

use self::failure::Failure;
pub(crate) use self::provider::Provider;
pub(crate) use self::reader::{Object, Reader, version_of};
pub(crate) use self::upload::Upload;
use crate::{Url, lock};

/// How long a store that has answered before may be away, unless `RAREBAG_STORE_TIMEOUT` says otherwise.
const PATIENCE: Duration = Duration::from_secs(120);
/// One that has never answered is more likely misnamed than restarting.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(3)];

trait Client: ObjectStore + MultipartStore + PaginatedListStore {}
impl<T: ObjectStore + MultipartStore + PaginatedListStore> Client for T {}

/// One bucket's client, which the whole process shares.
pub(crate) struct Bucket {
    name: String,
    provider: Provider,
    client: Box<dyn Client>,
    runtime: &'static Runtime,
    patience: Duration,
    has_answered: AtomicBool,
    is_away: AtomicBool,
}

struct Network {
    process: u32,
    runtime: Runtime,
    buckets: Mutex<HashMap<Url, &'static Bucket>>,
}

impl Network {
    /// A forked process has none of its parent's threads, and so starts afresh.
    fn get() -> io::Result<&'static Self> {
        static CURRENT: Mutex<Option<&Network>> = Mutex::new(None);
        let (mut current, process) = (lock(&CURRENT), std::process::id());
        if let Some(network) = current.filter(|network| network.process == process) {
            return Ok(network);
        }
        #[allow(deprecated, reason = "the broker's client uses ring too; the other provider is a long C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
        Ok(current.insert(Box::leak(Box::new(Self { process, runtime, buckets: Mutex::default() }))))
    }
}

fn patience() -> io::Result<Duration> {
    let Some(text) = std::env::var("RAREBAG_STORE_TIMEOUT").ok().filter(|text| !text.is_empty()) else {
        return Ok(PATIENCE);
    };
    let seconds = text.trim().parse().map_err(|_| io::Error::other("RAREBAG_STORE_TIMEOUT must be whole seconds"))?;
    Ok(Duration::from_secs(seconds))
}

impl Bucket {
    pub fn of(url: &Url) -> io::Result<&'static Self> {
        let (network, root) = (Network::get()?, url.ancestor(0));
        let mut buckets = lock(&network.buckets);
        if let Some(bucket) = buckets.get(&root) {
            return Ok(bucket);
        }
        let bucket = Self {
            name: root.to_string(),
            provider: url.provider,
            client: url.provider.connect(&url.bucket)?,
            runtime: &network.runtime,
            patience: patience()?,
            has_answered: false.into(),
            is_away: false.into(),
        };
        Ok(buckets.entry(root).or_insert(Box::leak(Box::new(bucket))))
    }

    /// Another process has reached it, so it is worth waiting for.
    pub fn is_known_to_exist(&self) {
        self.has_answered.store(true, Ordering::Relaxed);
    }

    /// Starts a request, which must be safe to repeat.
    fn start<T, F>(&'static self, request: impl Fn(&'static dyn Client) -> F + Send + 'static) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let (sender, answer) = mpsc::sync_channel(1);
        let task = self.runtime.spawn(async move { drop(sender.send(self.insist(request).await)) });
        Pending { answer: Mutex::new(answer), task: task.abort_handle() }
    }

    async fn insist<T, F>(&'static self, request: impl Fn(&'static dyn Client) -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let (mut first_failure, mut pause) = (None, PAUSES[0]);
        loop {
            let answer = request(&*self.client).await.map_err(|error| Failure::of(&error, self.provider));
            let cause = match answer {
                Err(Failure::Passing(cause)) => cause,
                Err(Failure::Lasting(cause)) => return self.answered(Err(cause)),
                Ok(answer) => return self.answered(Ok(answer)),
            };
            let has_answered = self.has_answered.load(Ordering::Relaxed);
            let patience = if has_answered { self.patience } else { self.patience.min(FIRST_PATIENCE) };
            let (waited, seconds) = (first_failure.get_or_insert_with(Instant::now).elapsed(), patience.as_secs());
            if waited >= patience {
                return Err(io::Error::new(io::ErrorKind::TimedOut, format!("{cause}; gave up after {seconds} s")));
            }
            if waited >= Duration::from_secs(1) && !self.is_away.swap(true, Ordering::Relaxed) {
                tracing::warn!("waiting up to {seconds} s for {}: {cause}", self.name);
            }
            tokio::time::sleep(pause.min(patience - waited)).await;
            pause = (2 * pause).min(PAUSES[1]);
        }
    }

    fn answered<T>(&self, answer: T) -> T {
        self.is_known_to_exist();
        self.is_away.store(false, Ordering::Relaxed);
        answer
    }

    /// Makes a request about `key`, and waits for the answer.
    fn ask<T, F>(&'static self, key: &Key, request: fn(&'static dyn Client, Arc<Key>) -> F) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let key = Arc::new(key.clone());
        self.start(move |client| request(client, key.clone())).wait()
    }

    pub fn head(&'static self, key: &Key) -> io::Result<ObjectMeta> {
        self.ask(key, |client, key| async move { client.head(&key).await })
    }

    pub fn get(&'static self, key: &Key) -> io::Result<Bytes> {
        self.ask(key, |client, key| async move { client.get(&key).await?.bytes().await })
    }

    pub fn delete(&'static self, key: &Key) -> io::Result<()> {
        self.ask(key, |client, key| async move { client.delete(&key).await })
    }

    /// The objects in a folder, and if `is_deep` in its folders too. A failure costs one page of them.
    pub fn list(&'static self, folder: &Key, is_deep: bool) -> io::Result<Vec<ObjectMeta>> {
        let prefix = (!folder.as_ref().is_empty()).then(|| format!("{folder}/"));
        let (delimiter, mut objects, mut page_token) = ((!is_deep).then_some("/".into()), Vec::new(), None);
        loop {
            let options = PaginatedListOptions { delimiter: delimiter.clone(), page_token, ..Default::default() };
            let request = (prefix.clone(), options);
            let page = self.start(move |client| {
                let (prefix, options) = request.clone();
                async move { client.list_paginated(prefix.as_deref(), options).await }
            });
            let page = page.wait()?;
            objects.extend(page.result.objects);
            page_token = page.page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(objects);
            }
        }
    }
}

impl std::fmt::Debug for Bucket {
    /// The client's own form would show credentials.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// A request under way. Dropping it gives the request up.
#[derive(Debug)]
struct Pending<T> {
    answer: Mutex<mpsc::Receiver<io::Result<T>>>,
    task: AbortHandle,
}

impl<T> Pending<T> {
    /// Unlike the runtime's own waiting, this may be done on any thread.
    fn wait(self) -> io::Result<T> {
        self.wait_within(Duration::MAX)
    }

    fn wait_within(self, time: Duration) -> io::Result<T> {
        let answer = lock(&self.answer).recv_timeout(time);
        answer.unwrap_or_else(|_| Err(io::Error::other("the request could not be made; check the store's variables")))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
