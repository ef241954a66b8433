//! The last pass: every row becomes features by the schema of a first sample, and is drawn by what they show.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::draw::Grader;
use super::pass::Drawn;
use super::scan::Pick;
use super::{Census, Draw, Pass, Scouts, Survey};
use crate::chunk::{self, Chunk, Chunks, Parsed, Storage, Want};
use crate::error::{Error, Result};
use crate::learn::label;
use crate::levels::{LevelIndex, distinct};
use crate::schema::{Column, Reading};
use crate::spill::Spill;
use crate::table::Block;
use crate::targets::Rows;
use crate::value::{date, text::fold};
use crate::words::Words;
use crate::{Dataset, FeatureKind, Learned, Table, drift, summary};

/// How one column becomes features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Conversion {
    reading: Reading,
    /// The first sample's levels, if the grader looks at them.
    graded_levels: Option<Vec<String>>,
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
            Chunk::Raw(array) => Chunk::Words(chunk::encode(&array).expect("any number can be spelled").into()),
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

impl Survey<'_> {
    /// Draws the rows to train on, and reads them as the `first` sample was. `graded` marks the features that the
    /// scouts' grader looks at. With `spills`, features are kept on disk.
    pub fn draw(
        &self,
        (census, first): (&Census, Learned),
        (draw, graded): (&Draw, &[bool]),
        spills: bool,
        scouts: &mut dyn Scouts,
    ) -> Result<Learned> {
        let (scanner, targets, options) = (&self.scanner, self.terms.targets, &self.terms.input.options);
        let Learned { dataset: Dataset { mut schema, .. }, mut summary, hints, .. } = first;
        let (mut requests, mut conversions) = (Vec::new(), Vec::new());
        for (Column { name, reading }, features) in schema.spans() {
            let column = scanner.header.find(name).expect("the schema was learnt from this header");
            let want = match (reading, &scanner.header.columns[column]) {
                (Reading::Number(format), _) => Want::Numbers(format.clone()),
                (Reading::Date { .. }, heading) if heading.storage == Storage::Date => heading.quantities(),
                _ => Want::Words,
            };
            let is_graded = *reading == Reading::Levels && graded.get(features.start) == Some(&true);
            let graded_levels = is_graded.then(|| schema.levels(features.start).to_vec());
            requests.push((column, want));
            conversions.push(Conversion { reading: reading.clone(), graded_levels });
        }
        let spill = spills.then(Spill::new).transpose()?;
        let pick = Pick { lots: draw.lots(census), requests: targets.after(scanner, &requests), conversions };
        let Drawn { wave, places, chances, strays } =
            Pass::new(scanner, &self.terms, Some((pick, census)), spill.as_ref()).draw(scouts)?;
        let Rows { wave, places, label, extras, .. } = targets.interpret(scanner, options, (wave, places))?;
        let (context, target) = (scanner.context(targets.label, options, &places), Some(summary.objective));
        let (label, target, classes) = label::learn(label, target, context, &scanner.name)?;
        (schema.label, summary.classes) = (label, classes);

        let features = schema.features.par_iter_mut().zip(wave.columns).with_max_len(1);
        let features = features.map(|(feature, cells)| blocks(&mut feature.kind, cells, spill.as_ref()).map(Some));
        let table = Table::from_blocks(&wave.rows, features.collect::<Result<_, Error>>()?);
        schema.profiles = drift::profiles(&table, Some(&chances));
        summary.notes.retain(|note| !summary::is_about_strays(note));
        let starts = Vec::from_iter(schema.spans().map(|(_, features)| features.start));
        for ((column, used), feature) in schema.columns.iter_mut().zip(&mut summary.columns).zip(starts) {
            if let FeatureKind::Levels(levels) = &schema.features[feature].kind {
                used.levels = Some(levels.len());
            }
            let Some((cells, first, place)) = &strays[feature] else { continue };
            summary.notes.push(summary::strays(&column.name, used.kind, *cells, first, place));
            match &mut column.reading {
                Reading::Number(format) => format.allows_strays = true,
                Reading::Date { allows_strays, .. } => *allows_strays = true,
                Reading::Levels => {}
            }
        }
        let mut learned = Learned { dataset: extras.dataset(schema, table, target), summary, kept_rows: None, hints };
        census.complete(&mut learned, chances);
        Ok(learned)
    }
}

/// A feature's values. Text gets the levels that these cells have.
fn blocks(kind: &mut FeatureKind, cells: Chunks, spill: Option<&Spill>) -> Result<Vec<Block>> {
    let FeatureKind::Levels(levels) = kind else {
        return Ok(cells.0.into_iter().filter_map(Chunk::into_block).collect());
    };
    let words = cells.load().into_words();
    *levels = distinct(&words.tally(), fold);
    let mut blocks = Vec::from_iter(LevelIndex::new(levels).values(words).into_iter().map(Block::from));
    blocks.iter_mut().try_for_each(|block| block.stow(spill)).map(|()| blocks)
}
