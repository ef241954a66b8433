//! Reads one version of an object by ranges.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta};

use super::{Bucket, Pending};
use crate::cursor::count_read;
use crate::{Url, changed};

/// A reader that has only begun may want no more than a file's first lines.
const FIRST_BYTES: u64 = 64 << 10;
const REQUEST_BYTES: u64 = 8 << 20;
/// Fetching a gap of this size costs less than another request.
const GAP_BYTES: u64 = 64 << 10;
/// The requests that run side by side for ranges that are known, and ahead of a reader that keeps going.
const TOGETHER: usize = 8;
const AHEAD: usize = 2;

/// Listings and answers differ in whether they quote an ETag.
pub(crate) fn version_of(object: &ObjectMeta) -> String {
    object.e_tag.as_deref().unwrap_or_default().trim_matches('"').to_owned()
}

#[derive(Debug)]
pub(crate) struct Object {
    bucket: &'static Bucket,
    key: Key,
    size: u64,
    version: String,
}

/// Bytes of an object, and where they start.
#[derive(Clone, Debug, Default)]
struct Span(u64, Bytes);

impl Span {
    fn end(&self) -> u64 {
        self.0 + self.1.len() as u64
    }

    fn from(&self, at: u64) -> Option<&[u8]> {
        (self.0..self.end()).contains(&at).then(|| &self.1[(at - self.0) as usize..])
    }
}

fn gone_is_changed(cause: io::Error) -> io::Error {
    if cause.kind() == ErrorKind::NotFound { changed() } else { cause }
}

impl Object {
    pub fn new(url: &Url, size: u64, version: &str) -> io::Result<Self> {
        Ok(Self { bucket: Bucket::of(url)?, key: url.key.clone(), size, version: version.to_owned() })
    }

    fn is(&self, found: &ObjectMeta) -> bool {
        found.size == self.size && (self.version.is_empty() || version_of(found) == self.version)
    }

    pub fn check(&self) -> io::Result<()> {
        if self.is(&self.bucket.head(&self.key).map_err(gone_is_changed)?) { Ok(()) } else { Err(changed()) }
    }

    fn fetch(self: &Arc<Self>, range: Range<u64>) -> Fetch {
        let (object, wanted) = (self.clone(), range.clone());
        let request = move |client: &'static dyn super::Client| {
            let (object, range) = (object.clone(), wanted.clone());
            async move {
                let if_match = (!object.version.is_empty()).then(|| format!("\"{}\"", object.version));
                let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
                let answer = client.get_opts(&object.key, options).await?;
                // Not every store heeds the condition.
                if !object.is(&answer.meta) {
                    return Ok(None);
                }
                answer.bytes().await.inspect(|bytes| count_read(bytes.len() as u64)).map(Some)
            }
        };
        Fetch { range, bytes: self.bucket.start(request) }
    }
}

#[derive(Debug)]
struct Fetch {
    range: Range<u64>,
    /// `None` if the object has changed.
    bytes: Pending<Option<Bytes>>,
}

impl Fetch {
    fn wait(self) -> io::Result<Span> {
        let span = Span(self.range.start, self.bytes.wait().map_err(gone_is_changed)?.ok_or_else(changed)?);
        if span.end() == self.range.end { Ok(span) } else { Err(io::Error::other("the store sent too few bytes")) }
    }
}

#[derive(Debug)]
pub(crate) struct Reader {
    object: Arc<Object>,
    /// In order.
    held: Arc<[Span]>,
    /// Nothing past this is fetched before it is asked for.
    pub horizon: u64,
    current: Span,
    /// How many bytes in a row have been read, which is also how many more to expect.
    streak: u64,
    ahead: VecDeque<Fetch>,
}

impl Clone for Reader {
    fn clone(&self) -> Self {
        let Self { held, horizon, current, .. } = self;
        Self { held: held.clone(), horizon: *horizon, current: current.clone(), ..Self::new(self.object.clone()) }
    }
}

impl Reader {
    pub fn new(object: Arc<Object>) -> Self {
        let (held, current, streak, ahead) = Default::default();
        Self { horizon: object.size, object, held, current, streak, ahead }
    }

    pub fn size(&self) -> u64 {
        self.object.size
    }

    pub fn hold(&mut self, ranges: Vec<Range<u64>>) -> io::Result<()> {
        let (mut running, mut spans) = (VecDeque::new(), Vec::new());
        for range in requests(ranges, self.size()) {
            running.push_back(self.object.fetch(range));
            if running.len() == TOGETHER {
                spans.extend(running.pop_front().map(Fetch::wait).transpose()?);
            }
        }
        self.held = spans.into_iter().map(Ok).chain(running.into_iter().map(Fetch::wait)).collect::<io::Result<_>>()?;
        Ok(())
    }

    pub fn read_at(&mut self, buffer: &mut [u8], at: u64) -> io::Result<usize> {
        if at >= self.size() || buffer.is_empty() {
            return Ok(0);
        }
        if self.current.from(at).is_none() {
            let held = self.held.get(self.held.partition_point(|span| span.end() <= at));
            self.current = match held.filter(|span| span.0 <= at) {
                Some(span) => span.clone(),
                None => self.advance(at, buffer.len() as u64)?,
            };
        }
        let bytes = self.current.from(at).unwrap_or_default();
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Gives the bytes from `at` on. The longer the reader has kept going, the more is fetched, and the earlier.
    fn advance(&mut self, at: u64, wanted: u64) -> io::Result<Span> {
        if at != self.current.end() {
            self.streak = 0;
        }
        if self.ahead.front().is_some_and(|next| next.range.start != at) {
            self.ahead.clear();
        }
        let step = (3 * self.streak).clamp(FIRST_BYTES, REQUEST_BYTES);
        let horizon = self.horizon.min(self.size());
        let next = self.ahead.pop_front().unwrap_or_else(|| {
            let expected = if at < horizon { horizon.min(at + step) } else { at + FIRST_BYTES };
            self.object.fetch(at..expected.max(at + wanted.min(REQUEST_BYTES)).min(self.size()))
        });
        let mut start = self.ahead.back().unwrap_or(&next).range.end;
        while step == REQUEST_BYTES && self.ahead.len() < AHEAD && start < horizon {
            self.ahead.push_back(self.object.fetch(start..horizon.min(start + step)));
            start += step;
        }
        self.streak += next.range.end - at;
        next.wait()
    }
}

/// Covers what lies within `size` of `ranges` by requests that are few, in order, and not too large.
fn requests(mut ranges: Vec<Range<u64>>, size: u64) -> Vec<Range<u64>> {
    ranges.iter_mut().for_each(|range| range.end = range.end.min(size));
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(GAP_BYTES);
        last.end = if is_near { last.end.max(next.end) } else { last.end };
        is_near
    });
    let cut = |range: Range<u64>| {
        range.clone().step_by(REQUEST_BYTES as usize).map(move |start| start..range.end.min(start + REQUEST_BYTES))
    };
    ranges.into_iter().flat_map(cut).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn requests_cover_what_is_wanted_and_little_else(
            wanted in prop::collection::vec((0..2000u64, 0..400u64), 0..12),
            size in 0..2400u64,
        ) {
            const UNIT: u64 = 32 << 10;
            let ranges: Vec<_> = wanted.iter().map(|&(start, length)| start * UNIT..(start + length) * UNIT).collect();
            let made = requests(ranges.clone(), size * UNIT);
            prop_assert!(made.windows(2).all(|pair| pair[0].end <= pair[1].start));
            prop_assert!(made.iter().all(|range| (1..=REQUEST_BYTES).contains(&(range.end - range.start))));
            let has = |ranges: &[Range<u64>], unit: u64| ranges.iter().any(|range| range.contains(&(unit * UNIT)));
            for unit in 0..2400 {
                let is_near = (unit..=unit + GAP_BYTES / UNIT).any(|near| has(&ranges, near));
                prop_assert!(has(&made, unit) || !has(&ranges, unit) || unit >= size);
                prop_assert!(!has(&made, unit) || is_near && unit < size);
            }
        }
    }
}
