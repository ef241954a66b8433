//! From words to the levels that they spell.

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::value::text::{fold, is_missing, loosen, trim};
use crate::words::Words;

/// Merges the words that have one `identity`. Gives each level's commonest spelling, sorted by identity.
pub(crate) fn distinct<'a>(tally: &[(&'a str, usize)], identity: impl Fn(&'a str) -> Cow<'a, str>) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::default();
    for &(word, count) in tally {
        *counts.entry(trim(word)).or_default() += count;
    }
    let filled = counts.into_iter().filter(|(word, _)| !is_missing(word));
    let mut spellings: Vec<_> = filled.map(|(word, count)| (identity(word), std::cmp::Reverse(count), word)).collect();
    spellings.sort_unstable();
    spellings.dedup_by(|later, first| later.0 == first.0);
    spellings.into_iter().map(|(_, _, word)| word.to_owned()).collect()
}

/// Finds the level that a word spells.
#[derive(Debug)]
pub(crate) struct LevelIndex {
    folded: HashMap<String, u32>,
    /// Made when a word first misses. `None` marks a spelling that fits several levels.
    loose: OnceLock<HashMap<String, Option<u32>>>,
    unseen: f32,
}

impl LevelIndex {
    pub fn new(levels: &[String]) -> Self {
        let folded = levels.iter().zip(0..).map(|(level, code)| (fold(level).into_owned(), code)).collect();
        Self { folded, loose: OnceLock::new(), unseen: levels.len() as f32 }
    }

    pub fn find(&self, word: &str) -> Option<u32> {
        self.folded.get(&*fold(word)).copied().or_else(|| {
            let loose = self.loose.get_or_init(|| {
                let mut loose = HashMap::default();
                for (level, &code) in &self.folded {
                    loose.entry(loosen(level)).and_modify(|only| *only = None).or_insert(Some(code));
                }
                loose
            });
            *loose.get(&loosen(word))?
        })
    }

    /// The feature value of a word.
    pub fn value(&self, word: &str) -> f32 {
        if is_missing(trim(word)) { f32::NAN } else { self.find(word).map_or(self.unseen, |code| code as f32) }
    }

    /// The feature values of a column, block by block.
    pub fn values(&self, words: Words) -> Vec<Vec<f32>> {
        words.map(|word| self.value(word))
    }

    /// The feature value of a level that training did not see.
    pub fn unseen(&self) -> f32 {
        self.unseen
    }
}
