//! Writes an object: a small one in one request, a large one in parts that nobody sees until the last.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use object_store::multipart::PartId;
use object_store::path::Path as Key;
use object_store::{MultipartId, ObjectStoreExt, PutPayload};

use super::{Bucket, Pending, Provider};
use crate::Url;
use crate::litter::Litter;

const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 2;
/// Tidying up is not worth a longer wait.
const ABORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Upload {
    bucket: &'static Bucket,
    key: Key,
    buffer: Vec<u8>,
    sent: Vec<PartId>,
    /// Dropped before `parts`, so that none arrives after the upload is given up.
    sending: VecDeque<Pending<PartId>>,
    parts: Option<(Arc<(Key, MultipartId)>, Litter)>,
}

impl Upload {
    pub fn new(url: &Url) -> io::Result<Self> {
        if url.key().is_empty() {
            return Err(io::Error::other("it is a bucket; name a file"));
        }
        let (buffer, sent, sending, parts) = Default::default();
        Ok(Self { bucket: Bucket::of(url)?, key: url.key.clone(), buffer, sent, sending, parts })
    }

    /// Starts an upload and gives it up, which needs the same rights as a real one.
    pub fn rehearse(mut self) -> io::Result<()> {
        if self.bucket.provider != Provider::Azure {
            return self.begin().map(drop);
        }
        // There, starting asks nothing of the store.
        match self.bucket.head(&self.key) {
            Err(cause) if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Err(cause),
            _ => Ok(()),
        }
    }

    fn begin(&mut self) -> io::Result<Arc<(Key, MultipartId)>> {
        if let Some((upload, _)) = &self.parts {
            return Ok(upload.clone());
        }
        let (bucket, key) = (self.bucket, &self.key);
        let parts = Litter::make(|| {
            let id = bucket.ask(key, |client, key| async move { client.create_multipart(&key).await })?;
            let upload = Arc::new((key.clone(), id));
            Ok((upload.clone(), move || abort(bucket, upload)))
        })?;
        Ok(self.parts.insert(parts).0.clone())
    }

    /// An object may have 10,000 parts, so the later ones grow.
    fn part_bytes(&self) -> usize {
        PART_BYTES << ((self.sent.len() + self.sending.len()).saturating_sub(3000) / 1000)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_bytes() {
            self.send_part()?;
            self.buffer.reserve_exact(self.part_bytes());
        }
        let count = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn send_part(&mut self) -> io::Result<()> {
        let upload = self.begin()?;
        self.wait_until(PARTS_AT_ONCE - 1)?;
        let (index, part) = (self.sent.len() + self.sending.len(), PutPayload::from(std::mem::take(&mut self.buffer)));
        self.sending.push_back(self.bucket.start(move |client| {
            let (upload, part) = (upload.clone(), part.clone());
            async move { client.put_part(&upload.0, &upload.1, index, part).await }
        }));
        Ok(())
    }

    fn wait_until(&mut self, still_sending: usize) -> io::Result<()> {
        for part in self.sending.drain(..self.sending.len().saturating_sub(still_sending)) {
            self.sent.push(part.wait()?);
        }
        Ok(())
    }

    pub fn commit(mut self) -> io::Result<()> {
        if self.parts.is_none() {
            let (key, whole) = (self.key, PutPayload::from(self.buffer));
            let put = self.bucket.start(move |client| {
                let (key, whole) = (key.clone(), whole.clone());
                async move { client.put(&key, whole).await }
            });
            return put.wait().map(drop);
        }
        self.send_part()?;
        self.wait_until(0)?;
        let (upload, sent) = (self.begin()?, self.sent);
        let complete = self.bucket.start(move |client| {
            let (upload, sent) = (upload.clone(), sent.clone());
            async move { client.complete_multipart(&upload.0, &upload.1, sent).await }
        });
        complete.wait()?;
        self.parts.into_iter().for_each(|(_, litter)| litter.keep());
        Ok(())
    }
}

fn abort(bucket: &'static Bucket, upload: Arc<(Key, MultipartId)>) {
    let aborted = bucket.start(move |client| {
        let upload = upload.clone();
        async move { client.abort_multipart(&upload.0, &upload.1).await }
    });
    let _ = aborted.wait_within(ABORT_TIMEOUT);
}
