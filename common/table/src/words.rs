//! Text columns, kept as dictionaries so that each distinct word is looked at once.

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{Array, LargeStringArray};
use foldhash::HashMap;
use rayon::prelude::*;

/// The code of a null.
pub(crate) const NULL: u32 = u32::MAX;

/// One block of a text column.
#[derive(Clone, Debug)]
pub(crate) struct Coded {
    /// Indices into `dictionary`. Anything past its end is a null.
    pub codes: Vec<u32>,
    /// Shared between blocks where the file shares it. Words may repeat, or be unused.
    pub dictionary: LargeStringArray,
}

impl Coded {
    pub fn encode<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Self {
        let (mut known, mut dictionary) = (HashMap::default(), LargeStringBuilder::with_capacity(0, 0));
        known.reserve(cells.size_hint().0.min(1 << 12));
        let mut code = |cell: &'a str| {
            let next = known.len() as u32;
            *known.entry(cell).or_insert_with(|| {
                dictionary.append_value(cell);
                next
            })
        };
        let codes = cells.map(|cell| cell.map_or(NULL, &mut code)).collect();
        Self { codes, dictionary: dictionary.finish() }
    }

    fn shares_dictionary(&self, other: &Self) -> bool {
        self.dictionary.offsets().ptr_eq(other.dictionary.offsets())
    }

    /// A null reads as empty text.
    pub fn word(&self, code: usize) -> &str {
        if code < self.dictionary.len() && self.dictionary.is_valid(code) { self.dictionary.value(code) } else { "" }
    }
}

/// Makes a dictionary of integers, spelling each once.
#[derive(Default)]
pub(crate) struct IntegerCoder {
    known: HashMap<i64, u32>,
    words: Vec<String>,
}

impl IntegerCoder {
    #[inline]
    pub fn code(&mut self, value: i64) -> u32 {
        *self.known.entry(value).or_insert_with(|| {
            self.words.push(value.to_string());
            self.words.len() as u32 - 1
        })
    }

    pub fn finish(self) -> LargeStringArray {
        self.words.into()
    }
}

/// Words, each with how many cells have it.
pub(crate) type Tally<'a> = [(&'a str, usize)];

/// A whole text column.
#[derive(Clone, Debug)]
pub(crate) struct Words(pub Vec<Coded>);

impl Words {
    /// The words in use, and how often. A word appears once for each dictionary that holds it.
    pub fn tally(&self) -> Vec<(&str, usize)> {
        let runs = self.0.par_chunk_by(Coded::shares_dictionary).flat_map_iter(|run| {
            // Four counters a word, so that a run of equal codes does not wait on one.
            let size = run[0].dictionary.len();
            let mut counts = vec![[0_usize; 4]; size + 1];
            for block in run {
                let (fours, rest) = block.codes.as_chunks::<4>();
                for four in fours {
                    (0..4).for_each(|lane| counts[(four[lane] as usize).min(size)][lane] += 1);
                }
                rest.iter().for_each(|&code| counts[(code as usize).min(size)][0] += 1);
            }
            let words = counts.into_iter().enumerate().map(|(code, lanes)| (run[0].word(code), lanes.iter().sum()));
            words.filter(|&(_, count)| count > 0)
        });
        runs.collect()
    }

    /// Replaces each cell by its word's meaning, block by block. A 32-bit meaning reuses the codes' memory.
    pub fn map<T: Copy + Send + Sync>(mut self, meaning: impl Fn(&str) -> T + Sync) -> Vec<Vec<T>> {
        let runs = self.0.par_chunk_by_mut(Coded::shares_dictionary).flat_map(|run| {
            let size = run[0].dictionary.len();
            let meanings: Vec<T> = (0..=size).map(|code| meaning(run[0].word(code))).collect();
            run.par_iter_mut().map(move |block| {
                let meanings = &meanings[..=size];
                std::mem::take(&mut block.codes).into_iter().map(|code| meanings[(code as usize).min(size)]).collect()
            })
        });
        runs.collect()
    }

    /// Keeps the rows that are marked.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut marks = keep.iter();
        self.0.iter_mut().for_each(|block| block.codes.retain(|_| marks.next() == Some(&true)));
    }

    /// Marks each row whose word passes `test`.
    pub fn marks(&self, test: impl Fn(&str) -> bool + Sync) -> Vec<bool> {
        self.clone().map(test).concat()
    }

    /// The first row whose word passes `test`.
    pub fn find(&self, test: impl Fn(&str) -> bool) -> Option<(usize, &str)> {
        let cells = self.0.iter().flat_map(|block| block.codes.iter().map(|&code| block.word(code as usize)));
        cells.enumerate().find(|(_, word)| test(word))
    }
}
