//! Cuts a letter of any size into checksummed messages, and puts it together again.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use rarebag_protocol::codec;
use xxhash_rust::xxh3::xxh3_64;

/// Larger parts are no faster, and would hold up the small letters between them.
const PART_BYTES: usize = 1 << 20;
const MAX_PARTS: u64 = codec::MAX_BYTES / PART_BYTES as u64;
/// A letter that has gained no part for this long has lost its sender.
const PATIENCE: Duration = Duration::from_secs(120);

/// Cuts `bytes` into parts. Each ends with four words: the letter's id, its own index, the count, and a checksum.
pub(crate) fn cut(id: u64, bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let count = bytes.len().div_ceil(PART_BYTES) as u64;
    bytes.chunks(PART_BYTES).zip(0u64..).map(move |(body, index)| {
        let mut part = Vec::with_capacity(body.len() + 32);
        part.extend_from_slice(body);
        part.extend([id, index, count].map(u64::to_le_bytes).as_flattened());
        part.extend(xxh3_64(&part).to_le_bytes());
        part
    })
}

fn pop_word(bytes: &mut Vec<u8>) -> Option<u64> {
    let word = u64::from_le_bytes(*bytes.last_chunk()?);
    bytes.truncate(bytes.len() - 8);
    Some(word)
}

/// A message whose checksum or numbering is wrong.
#[derive(Debug, PartialEq)]
pub(crate) struct Damaged;

struct Partial {
    parts: BTreeMap<u64, Vec<u8>>,
    grown_at: Instant,
}

/// Takes parts in any order, also doubled or mixed with those of other letters.
#[derive(Default)]
pub(crate) struct Assembler(HashMap<(u64, u64), Partial>);

impl Assembler {
    /// Returns the letter that `part` completes, if it does.
    pub(crate) fn add(&mut self, mut part: Vec<u8>, now: Instant) -> Result<Option<Vec<u8>>, Damaged> {
        self.0.retain(|_, partial| now - partial.grown_at < PATIENCE);
        pop_word(&mut part).filter(|&checksum| checksum == xxh3_64(&part)).ok_or(Damaged)?;
        let [Some(count), Some(index), Some(id)] = [(); 3].map(|()| pop_word(&mut part)) else { return Err(Damaged) };
        if index >= count || count > MAX_PARTS {
            return Err(Damaged);
        }
        if count == 1 {
            return Ok(Some(part));
        }
        let partial = self.0.entry((id, count)).or_insert(Partial { parts: BTreeMap::new(), grown_at: now });
        partial.grown_at = now;
        partial.parts.insert(index, part);
        if (partial.parts.len() as u64) < count {
            return Ok(None);
        }
        Ok(self.0.remove(&(id, count)).map(|whole| whole.parts.into_values().collect::<Vec<_>>().concat()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn letter(length: usize) -> Vec<u8> {
        let pattern: Vec<u8> = (0..=250).collect();
        let mut bytes = pattern.repeat(length / pattern.len() + 1);
        bytes.truncate(length);
        bytes
    }

    #[test]
    fn letters_survive_being_mixed_reversed_and_doubled() {
        let letters = [letter(3 * PART_BYTES + 1), letter(2 * PART_BYTES)];
        let [mut one, mut other] = [0, 1].map(|id| cut(id as u64, &letters[id]).collect::<Vec<_>>());
        let doubled = one[3].clone();
        let arrivals = [one.remove(3), other.remove(1), doubled, one.remove(0), one.remove(1), other.remove(0)];
        let mut assembler = Assembler::default();
        let add = |part| assembler.add(part, Instant::now()).unwrap();
        let whole: Vec<_> = arrivals.into_iter().chain(one).filter_map(add).collect();
        assert!(whole.iter().eq(letters.iter().rev()));
        assert!(assembler.0.is_empty());
    }

    #[test]
    fn the_parts_of_a_dead_sender_are_forgotten() {
        let (mut assembler, start) = (Assembler::default(), Instant::now());
        assert_eq!(assembler.add(cut(1, &letter(PART_BYTES + 1)).last().unwrap(), start), Ok(None));
        assert_eq!(assembler.add(cut(2, &[7]).last().unwrap(), start + PATIENCE), Ok(Some(vec![7])));
        assert!(assembler.0.is_empty());
    }

    proptest! {
        #[test]
        fn any_flipped_bit_or_lost_tail_is_noticed(length in 1..300usize, at: Index, bit in 0..8u8, truncate: bool) {
            let mut part = cut(1, &letter(length)).next().unwrap();
            let at = at.index(part.len());
            if truncate { part.truncate(at) } else { part[at] ^= 1 << bit }
            prop_assert_eq!(Assembler::default().add(part, Instant::now()), Err(Damaged));
        }
    }
}
