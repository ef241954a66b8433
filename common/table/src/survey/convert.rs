//! Turns the cells of every row into features, by the schema of a first sample, so that they can be graded.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::draw::Grader;
use crate::arrays;
use crate::chunk::{Chunk, Chunks, Parsed};
use crate::levels::LevelIndex;
use crate::schema::Reading;
use crate::value::date;
use crate::words::Words;

/// How one column becomes features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Conversion {
    pub reading: Reading,
    /// The first sample's levels, if the grader looks at them.
    pub graded_levels: Option<Vec<String>>,
}

pub(super) struct Converter<'a> {
    conversions: &'a [Conversion],
    /// For each feature.
    levels: Vec<Option<LevelIndex>>,
}

impl<'a> Converter<'a> {
    pub fn new(conversions: &'a [Conversion]) -> Self {
        let levels = conversions.iter().flat_map(|Conversion { reading, graded_levels }| {
            (0..reading.width()).map(|_| graded_levels.as_deref().map(LevelIndex::new))
        });
        Self { conversions, levels: levels.collect() }
    }

    /// Gives each feature a column of its own. Text stays words, since its levels are those of the rows drawn.
    pub fn convert(&self, columns: Vec<Chunks>) -> Vec<Chunks> {
        let convert = |(at, cells): (usize, Chunks)| match self.conversions.get(at).map(|known| &known.reading) {
            Some(Reading::Date { order, parts, .. }) => {
                let blocks: Vec<_> = cells.0.into_par_iter().map(|chunk| seconds(chunk, *order)).collect();
                let part_of = |part: &date::DatePart| {
                    let block = |(seconds, parsed): &(Vec<f64>, Parsed)| {
                        Chunk::Numbers(seconds.iter().map(|&seconds| part.of(seconds)).collect(), parsed.clone())
                    };
                    Chunks(blocks.par_iter().map(block).collect())
                };
                parts.iter().map(part_of).collect()
            }
            _ => vec![cells],
        };
        columns.into_iter().enumerate().flat_map(convert).collect()
    }

    /// Each row's chance, block by block.
    pub fn grade(&self, columns: &[Chunks], lengths: &[usize], grader: Grader) -> Vec<Vec<f32>> {
        let coded = |(levels, cells): (&Option<LevelIndex>, &Chunks)| {
            Some(levels.as_ref()?.values(cells.clone().into_raw_words()))
        };
        let coded: Vec<_> = self.levels.iter().zip(columns).map(coded).collect();
        let grade = |(block, &rows): (usize, &usize)| {
            let features = coded.iter().zip(columns).map(|(coded, cells)| match (coded, &cells.0[block]) {
                (Some(blocks), _) => &blocks[block][..],
                (None, Chunk::Numbers(values, _)) => values,
                _ => &[],
            });
            grader(rows, &Vec::from_iter(features))
        };
        lengths.par_iter().enumerate().map(grade).collect()
    }
}

impl Chunks {
    /// Words, also where a scan has read them raw.
    fn into_raw_words(self) -> Words {
        let spelled = |chunk| match chunk {
            Chunk::Raw(array) => Chunk::Words(arrays::encode(&array).expect("any number can be spelled").into()),
            other => other,
        };
        Self(self.0.into_iter().map(spelled).collect()).into_words()
    }
}

/// A cell that is no date counts as missing, and as a stray.
fn seconds(chunk: Chunk, order: Option<crate::DateOrder>) -> (Vec<f64>, Parsed) {
    if let Chunk::Exact(seconds) = chunk {
        return (seconds, Parsed::default());
    }
    let words = Chunks(vec![chunk]).into_raw_words();
    let seconds = words.clone().map(|word| date::seconds(word, order)).concat();
    let first_stray = seconds.iter().position(Option::is_none);
    let first_stray = first_stray.map(|row| (row, words.0[0].word(words.0[0].codes[row] as usize).into()));
    let parsed = Parsed { strays: seconds.iter().filter(|cell| cell.is_none()).count(), first_stray, ..<_>::default() };
    (seconds.into_iter().map(|cell| cell.unwrap_or(f64::NAN)).collect(), parsed)
}
