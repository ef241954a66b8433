//! Passes over the records that a resumed stream has already taken, if its source starts again from the top.

use rarebag_numeric::hash::keyed;
use rarebag_table::Arrivals;
use serde::{Deserialize, Serialize};

use crate::error::{Result, StreamError};
use crate::intake::digest;

/// How far one source has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    records: u64,
    /// Of the first record, and of all.
    first: u64,
    digest: u64,
}

impl Position {
    fn advance(&mut self, arrivals: &Arrivals, places: std::ops::Range<usize>) {
        for place in places {
            let own = digest(arrivals, place);
            if self.records == 0 {
                self.first = own;
            }
            self.digest = self.digest.wrapping_add(keyed(own, self.records));
            self.records += 1;
        }
    }
}

#[derive(Default)]
pub struct Replay {
    now: Position,
    /// Where the earlier run stopped, until this one is there or has turned out to read other rows.
    earlier: Option<Position>,
    /// Whether the source started with the same record as before.
    pub is_rerun: bool,
}

impl Replay {
    pub fn after(earlier: Position) -> Self {
        Self { earlier: Some(earlier).filter(|earlier| earlier.records > 0), ..Self::default() }
    }

    /// What a checkpoint stores.
    pub fn position(&self) -> Position {
        self.earlier.unwrap_or(self.now)
    }

    /// How many of these records the stream has taken before.
    pub fn pass(&mut self, arrivals: &Arrivals) -> Result<usize> {
        let count = arrivals.labels.len();
        if let Some(earlier) = self.earlier.filter(|_| self.now.records == 0 && count > 0) {
            self.is_rerun = digest(arrivals, 0) == earlier.first;
            if self.is_rerun {
                tracing::info!("the source starts as before, so its first {} records are passed over", earlier.records);
            } else {
                tracing::info!("the source starts with another row than before, so all its rows are new");
                self.earlier = None;
            }
        }
        let known = self.earlier.map_or(0, |earlier| (earlier.records - self.now.records).min(count as u64) as usize);
        self.now.advance(arrivals, 0..known);
        if self.earlier.is_some_and(|earlier| earlier.records == self.now.records && earlier != self.now) {
            return Err(self.differs());
        }
        self.earlier.take_if(|earlier| *earlier == self.now);
        self.now.advance(arrivals, known..count);
        Ok(known)
    }

    /// Refuses a source that has ended before the place where the earlier run stopped.
    pub fn end(&self) -> Result<()> {
        if self.earlier.is_some() && self.is_rerun { Err(self.differs()) } else { Ok(()) }
    }

    fn differs(&self) -> StreamError {
        StreamError::Checkpoint(format!(
            "the source starts as before, but its first {} records are not those that were taken; \
             give the same rows or only new ones, or delete the checkpoint",
            self.position().records
        ))
    }
}
