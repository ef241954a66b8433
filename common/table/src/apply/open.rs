//! A schema whose levels and classes grow with a stream.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::columns::FeatureReader;
use super::{Kept, Opened};
use crate::chunk::{Chunks, Want};
use crate::error::{Error, Result};
use crate::label::ValueType;
use crate::learn::first_rows::Outline;
use crate::scan::Places;
use crate::source::Request;
use crate::value::number::NumberFormat;
use crate::value::text::{fold, is_missing, loosen, trim};
use crate::{Batch, FeatureKind, Input, Label, Roles, Schema, limits};

/// About this many cells are read at a time.
const CELLS: usize = 1 << 20;

/// How a stream's rows are read. Levels and classes are numbered as they first appear, so no number ever changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenSchema {
    /// Its own levels and classes stay empty.
    schema: Schema,
    id: Option<String>,
    /// One for each feature.
    levels: Vec<Vocabulary>,
    classes: Vocabulary,
}

/// Consecutive rows of a stream.
#[derive(Clone, Debug, Default)]
pub struct Arrivals {
    /// Each feature's values. In a column of text, 0 is a blank cell and levels count from 1.
    pub columns: Vec<Vec<f32>>,
    /// Each row's class, if it has a label.
    pub labels: Vec<Option<u16>>,
    /// A hash of each row's id, if it has one. Empty without a column of ids.
    pub ids: Vec<Option<u64>>,
    /// The columns that were asked for, as they are written.
    pub kept: Kept,
}

/// An ordinary schema with all that an [`OpenSchema`] has seen.
pub struct ClosedSchema {
    /// Its levels and classes are sorted.
    pub schema: Schema,
    /// For each feature, the value that each of its levels has in [`Arrivals`].
    pub levels: Vec<Vec<usize>>,
    /// The number that each of its classes has in [`Arrivals`].
    pub classes: Vec<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Vocabulary {
    words: Vec<String>,
    /// Filled at the first use.
    #[serde(skip)]
    numbers: HashMap<String, usize>,
}

impl Vocabulary {
    /// Gives `cell` each row's word's number, if it is not blank. Once there are `most` words, that is any new one's.
    fn number<T: Copy>(
        &mut self,
        cells: Chunks,
        (identity, most): (fn(&str) -> String, usize),
        cell: impl Fn(Option<usize>) -> T,
    ) -> Vec<T> {
        if self.numbers.is_empty() {
            self.numbers = self.words.iter().map(|word| identity(word)).zip(0..).collect();
        }
        let mut number = |word: &str| {
            let (key, next) = (identity(word), self.words.len());
            self.numbers.get(&key).copied().unwrap_or_else(|| {
                if next < most {
                    self.words.push(word.to_owned());
                    self.numbers.insert(key, next);
                }
                next
            })
        };
        let mut values = Vec::new();
        for block in cells.into_words().0 {
            let size = block.dictionary.len();
            let mut meanings = vec![None; size + 1];
            values.extend(block.codes.iter().map(|&code| (code as usize).min(size)).map(|code| {
                *meanings[code].get_or_insert_with(|| {
                    cell(Some(trim(block.word(code))).filter(|word| !is_missing(word)).map(&mut number))
                })
            }));
        }
        values
    }
}

impl OpenSchema {
    /// The most levels that a column of text remembers. Later ones all count as unseen.
    pub const MAX_LEVELS: usize = 1 << 16;

    /// Works out the columns from the first `rows` rows, and gives notes for the data's owner to check.
    pub fn learn(input: &Input, roles: &Roles, id: Option<&str>, rows: usize) -> Result<(Self, Vec<String>)> {
        let Outline { schema, id, notes } = input.outline(roles, id, rows)?;
        let levels = vec![Vocabulary::default(); schema.features.len()];
        Ok((Self { schema, id, levels, classes: Vocabulary::default() }, notes))
    }

    /// For each feature, whether it holds levels.
    pub fn text_features(&self) -> Vec<bool> {
        self.schema.features.iter().map(|feature| feature.kind != FeatureKind::Number).collect()
    }

    /// The classes so far, by their numbers.
    pub fn classes(&self) -> &[String] {
        &self.classes.words
    }

    /// The label, with the classes of [`Self::classes`].
    pub fn label(&self) -> Label {
        self.label_of(self.classes.words.clone())
    }

    fn label_of(&self, classes: Vec<String>) -> Label {
        let stored = Label { classes, ..self.schema.label.clone() };
        let is_typed = stored.classes.is_empty() || stored.value_type != ValueType::Text && stored.check().is_ok();
        if is_typed { stored } else { Label::new(&stored.column, stored.classes) }
    }

    /// What reads rows for [`Self::number`]. It holds only what never changes.
    pub fn reader(&self) -> PartReader {
        PartReader { schema: self.schema.clone(), id: self.id.clone() }
    }

    /// Numbers the levels and classes of the next rows.
    pub fn number(&mut self, Part { batches, words, ids, kept, places }: Part) -> Result<Arrivals> {
        let (mut words, is_text) = (words.into_iter(), self.text_features());
        let mut next = || words.next().expect("the reader asked for the label and each column of text");
        let labels = self.classes.number(next(), (loosen, limits::CLASSES), |class| class.map(|class| class as u16));
        if let Some(row) = labels.iter().position(|&class| class == Some(limits::CLASSES as u16)) {
            let problem = format!("it has more classes than the limit of {}; is it the label?", limits::CLASSES);
            return Err(Error::value(places.of(row), &self.schema.label.column, problem));
        }
        let column = |(feature, levels): (usize, &mut Vocabulary)| match is_text[feature] {
            true => levels.number(next(), (|word| fold(word).into(), Self::MAX_LEVELS), |level| {
                level.map_or(0.0, |level| level as f32 + 1.0)
            }),
            false => batches.iter().map(|batch| batch.column(feature)).collect::<Vec<_>>().concat(),
        };
        Ok(Arrivals { columns: self.levels.iter_mut().enumerate().map(column).collect(), labels, ids, kept })
    }

    /// The schema of a model that knows the first `classes` classes.
    pub fn close(&self, classes: usize) -> ClosedSchema {
        let (mut schema, names) = (self.schema.clone(), &self.classes.words[..classes]);
        let sorted = |words: &[String], identity: fn(&str) -> String| {
            let mut order: Vec<usize> = (0..words.len()).collect();
            order.sort_by_cached_key(|&number| identity(&words[number]));
            order
        };
        let (mut classes, value) = (sorted(names, loosen), |class: usize| NumberFormat::default().value(&names[class]));
        if classes.iter().all(|&class| !value(class).is_nan()) {
            classes.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
        }
        schema.label = self.label_of(classes.iter().map(|&class| names[class].clone()).collect());
        let levels = schema.features.iter_mut().zip(&self.levels).map(|(feature, Vocabulary { words, .. })| {
            let order = sorted(words, |word| fold(word).into());
            if let FeatureKind::Levels(levels) = &mut feature.kind {
                *levels = order.iter().map(|&level| words[level].clone()).collect();
            }
            order.into_iter().map(|level| level + 1).collect()
        });
        let levels = levels.collect();
        ClosedSchema { schema, levels, classes }
    }
}

/// Reads a stream's inputs.
pub struct PartReader {
    schema: Schema,
    id: Option<String>,
}

/// Consecutive rows whose words are not yet numbered.
pub struct Part {
    batches: Vec<Batch>,
    /// The label, then each column of text.
    words: Vec<Chunks>,
    ids: Vec<Option<u64>>,
    kept: Kept,
    places: Places,
}

impl PartReader {
    /// Hands `take` the rows in order, with the columns in `keep`. Gives notes on what was odd about them.
    pub fn read<E: From<Error>>(
        &self,
        input: &Input,
        keep: &[String],
        mut take: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<Vec<String>, E> {
        let opened = input.open_for(&self.schema)?;
        let is_number: Vec<bool> = self.schema.features.iter().map(|f| f.kind == FeatureKind::Number).collect();
        let mut reader = FeatureReader::new(&opened, &self.schema, Some(&is_number), &input.options)?;
        let (numbers, own, kept) = (reader.requests(), self.own_requests(&opened)?, opened.kept_requests(keep)?);
        let requests = [&numbers[..], &own, &kept].concat();
        for wave in opened.scanner.waves(&requests, CELLS) {
            let (mut wave, places) = wave?;
            let kept = opened.kept(&mut wave, keep, &kept)?;
            let mut words = wave.columns.split_off(numbers.len());
            let ids =
                self.id.as_ref().map(|id| ids(words.remove(0)).map_err(|cause| Error::value(places.file(), id, cause)));
            let batches = reader.table(wave, &places)?.map_batches(Batch::clone);
            take(Part { batches, words, ids: ids.transpose()?.unwrap_or_default(), kept, places })?;
        }
        Ok(reader.findings().lines())
    }

    /// The id, the label, and the columns of text.
    fn own_requests(&self, Opened { scanner, matching }: &Opened) -> Result<Vec<Request>> {
        let request = |name: &String, want: Want| {
            let column = matching.find(&scanner.header, name);
            Ok((column.ok_or_else(|| scanner.header.lacks(&scanner.name, name, "the stream began with it"))?, want))
        };
        let text = self.schema.features.iter().filter(|feature| feature.kind != FeatureKind::Number);
        let words = [&self.schema.label.column].into_iter().chain(text.map(|feature| &feature.name));
        self.id.iter().map(|id| request(id, Want::Text)).chain(words.map(|name| request(name, Want::Words))).collect()
    }
}

fn ids(cells: Chunks) -> Result<Vec<Option<u64>>, arrow_schema::ArrowError> {
    let cells = cells.into_array()?;
    let hash = |cell: Option<&str>| cell.map(trim).filter(|id| !id.is_empty()).map(|id| xxh3_64(id.as_bytes()));
    Ok(cells.as_string::<i64>().iter().map(hash).collect())
}
