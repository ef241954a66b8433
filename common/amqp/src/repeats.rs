//! Tells the messages that a broker delivers again from those that a reader has not had.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use crate::Inlet;

#[derive(Default)]
pub(crate) struct Repeats {
    hasher: RandomState,
    /// Hashes of the latest messages, acknowledged or not: an acknowledgement may be lost with the connection.
    latest: VecDeque<u64>,
    /// How many of each had come when contact was lost.
    before_loss: HashMap<u64, usize>,
}

impl Repeats {
    pub fn lose_contact(&mut self) {
        self.before_loss.clear();
        self.latest.iter().for_each(|&hash| *self.before_loss.entry(hash).or_default() += 1);
    }

    /// Notes a message, and says whether the reader lacks it.
    pub fn is_new(&mut self, message: &[u8], is_redelivered: bool) -> bool {
        let hash = self.hasher.hash_one(message);
        if let Some(copies @ 1..) = self.before_loss.get_mut(&hash).filter(|_| is_redelivered) {
            *copies -= 1;
            return false;
        }
        if self.latest.len() == Inlet::MOST_HELD {
            self.latest.pop_front();
        }
        self.latest.push_back(hash);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_redelivery_of_what_has_come_is_a_repeat() {
        let mut repeats = Repeats::default();
        assert!([b"a", b"a", b"b"].iter().all(|message| repeats.is_new(*message, false)));
        for _ in 0..2 {
            repeats.lose_contact();
            assert!([b"a", b"a"].iter().all(|message| !repeats.is_new(*message, true)));
        }
        assert!(repeats.is_new(b"a", true) && repeats.is_new(b"c", true) && repeats.is_new(b"b", false));
    }
}
