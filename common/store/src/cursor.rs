//! A position in a file that several threads read.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::disk::Disk;
use crate::remote::{Object, Reader};

static BYTES_READ: AtomicU64 = AtomicU64::new(0);

/// The bytes that this process has read from files, objects and pipes. A second reading counts again.
pub fn bytes_read() -> u64 {
    BYTES_READ.load(Ordering::Relaxed)
}

pub(crate) fn count_read(bytes: u64) {
    BYTES_READ.fetch_add(bytes, Ordering::Relaxed);
}

/// Reads on from a position. In an object store it fetches ever larger ranges, ahead of the reader.
#[derive(Clone, Debug)]
pub struct Cursor {
    medium: Medium,
    at: u64,
}

#[derive(Clone, Debug)]
enum Medium {
    Disk(Arc<Disk>),
    Store(Reader),
}

impl Cursor {
    pub(crate) fn on_disk(disk: Arc<Disk>) -> Self {
        Self { medium: Medium::Disk(disk), at: 0 }
    }

    pub(crate) fn in_store(object: Arc<Object>) -> Self {
        Self { medium: Medium::Store(Reader::new(object)), at: 0 }
    }

    /// Another cursor in the same file.
    pub fn moved_to(&self, at: u64) -> Self {
        Self { medium: self.medium.clone(), at }
    }

    /// Says that little past `end` will be read, so that nothing there is fetched in advance.
    pub fn until(mut self, end: u64) -> Self {
        if let Medium::Store(reader) = &mut self.medium {
            reader.horizon = end;
        }
        self
    }

    /// Fetches `ranges` in few requests, side by side, and keeps them for this cursor and those made from it. On disk
    /// there is nothing to gain, and nothing is done.
    pub fn holding(mut self, ranges: impl IntoIterator<Item = Range<u64>>) -> io::Result<Self> {
        if let Medium::Store(reader) = &mut self.medium {
            reader.hold(ranges.into_iter().collect())?;
        }
        Ok(self)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.medium {
            Medium::Disk(disk) => disk.read_at(buffer, self.at)?,
            Medium::Store(reader) => reader.read_at(buffer, self.at)?,
        };
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match (to, &self.medium) {
            (SeekFrom::Start(at), _) => Some(at),
            (SeekFrom::Current(step), _) => self.at.checked_add_signed(step),
            (SeekFrom::End(step), Medium::Disk(disk)) => disk.size()?.checked_add_signed(step),
            (SeekFrom::End(step), Medium::Store(reader)) => reader.size().checked_add_signed(step),
        };
        self.at = at.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "it is too short"))?;
        Ok(self.at)
    }
}
