//! Gathers rows into bags, and gives each bag one row of a table.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use ndarray::Array2;
use rarebag_bags::{BagRows, MOST_TASKS, Measure, Statistic};
use rarebag_numeric::hash::keyed;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cells::Context;
use crate::error::{Error, Result, quote};
use crate::value::text::{is_missing, trim};
use crate::words::Words;
use crate::{Dataset, Feature, FeatureKind, Schema, Table, Target};

/// How a schema's rows make bags.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bagging {
    /// The column that names each row's bag, within its task.
    pub column: String,
    /// The feature that names its task, if there are several.
    pub tasks: Option<usize>,
    /// What sums a bag up.
    pub statistics: Vec<Statistic>,
}

/// The rows behind a dataset of bags.
#[derive(Clone, Debug)]
pub struct Bags {
    /// How the rows were read.
    pub schema: Schema,
    /// The rows. The cells of the task's feature are zero, so that a row looks the same in every task.
    pub rows: BagRows,
}

impl Bagging {
    /// One row for each bag, from its summary: the statistics, and then the task if there are several.
    pub fn columns(&self, summaries: &BagRows) -> Vec<Vec<f32>> {
        let tasks = self.tasks.map(|_| summaries.tasks.iter().map(|&task| task.into()).collect());
        summaries.columns().into_iter().chain(tasks).collect()
    }

    /// The feature of the rows that each of [`Self::columns`] tells of. A bag's size tells of none.
    pub fn sources(&self) -> Vec<Option<usize>> {
        let source = |statistic: &Statistic| (statistic.measure != Measure::Rows).then_some(statistic.column as usize);
        self.statistics.iter().map(source).chain(self.tasks.map(Some)).collect()
    }

    pub(crate) fn fits(&self, schema: &Schema) -> bool {
        let width = schema.features.len();
        !self.statistics.is_empty()
            && self.statistics.iter().all(|statistic| (statistic.column as usize) < width)
            && self.tasks.is_none_or(|at| at < width && (1..=MOST_TASKS).contains(&schema.levels(at).len()))
    }
}

impl Schema {
    /// The names of the tasks, if bags belong to several.
    pub fn tasks(&self) -> &[String] {
        self.bagging.as_ref().and_then(|bagging| bagging.tasks).map_or(&[], |feature| self.levels(feature))
    }

    /// Which features hold levels.
    pub fn text_features(&self) -> Vec<bool> {
        self.features.iter().map(|feature| feature.kind != FeatureKind::Number).collect()
    }

    /// The schema of [`Bagging::columns`], followed by `more` numbers.
    pub fn of_summaries(&self, bagging: &Bagging, more: usize) -> Self {
        let number = |index: usize| Feature { name: format!("summary {index}"), kind: FeatureKind::Number };
        let (count, tasks) = (bagging.statistics.len(), bagging.tasks.map(|feature| self.features[feature].clone()));
        let features = (0..count).map(number).chain(tasks).chain((count..count + more).map(number));
        Self { label: self.label.clone(), ..Self::from_features(features.collect()) }
    }
}

/// The column of bags.
pub(crate) struct BagColumn<'a> {
    pub words: Words,
    pub context: Context<'a>,
}

impl BagColumn<'_> {
    /// Ids may differ in case alone, so they are matched more strictly than levels are.
    fn ids(&self) -> Vec<u64> {
        self.words.clone().map(|word| xxh3_64(trim(word).as_bytes())).concat()
    }

    fn error(&self, row: usize, problem: &str) -> Error {
        let mut cells = self.words.0.iter().flat_map(|block| block.codes.iter().map(|&code| block.word(code as usize)));
        self.context.error(row, format_args!("the bag {} {problem}", quote(cells.nth(row).unwrap_or_default())))
    }

    /// Refuses to drop a part of a bag, which may be the part that earned its label.
    pub fn check_whole(&self, keep: &[bool]) -> Result<()> {
        let ids = self.ids();
        let kept: HashSet<u64> = ids.iter().zip(keep).filter(|(_, kept)| **kept).map(|(id, _)| *id).collect();
        let problem = "has a blank label or a weight of 0 in this row and not in others; give all its rows the same";
        (0..ids.len())
            .find(|&row| !keep[row] && kept.contains(&ids[row]))
            .map_or(Ok(()), |row| Err(self.error(row, problem)))
    }

    /// The bags in the order in which they first appear, and the table's number for each of their rows.
    ///
    /// A bag's rows are ordered by a hash of their cells. Its first few are then a fair sample, and no result
    /// depends on their order in the file.
    pub fn gather(&self, schema: &Schema, table: &Table, task_feature: Option<usize>) -> Result<(BagRows, Vec<usize>)> {
        if let Some((row, _)) = self.words.find(|word| is_missing(trim(word))) {
            return Err(self.context.error(row, "the bag is missing, and every row needs one"));
        }
        let known = task_feature.map_or(1, |feature| schema.levels(feature).len());
        let (mut numbers, mut tasks, mut places) = (HashMap::default(), Vec::new(), Vec::with_capacity(table.rows()));
        let width = table.width();
        let hashes = table.map_batches(|batch| {
            let mut hashes = vec![0; batch.rows().len()];
            for feature in (0..width).filter(|&feature| Some(feature) != task_feature) {
                hashes
                    .iter_mut()
                    .zip(batch.column(feature))
                    .for_each(|(hash, &x)| *hash = BagRows::hash_cell(*hash, x));
            }
            hashes
        });
        for ((row, id), hash) in self.ids().into_iter().enumerate().zip(hashes.into_iter().flatten()) {
            let task = task_feature.map_or(0.0, |feature| table.cell(row, feature));
            if task.is_nan() || task as usize >= known {
                return Err(self.error(row, "has a task that is missing, or that the model was not trained on"));
            }
            let bag = *numbers.entry(keyed(id, task as u64)).or_insert_with(|| {
                tasks.push(task as u16);
                tasks.len() - 1
            });
            places.push((bag, hash, row));
        }
        places.par_sort_unstable();
        let sizes = places.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len);
        let ends = sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size) + size));
        let starts = std::iter::once(0).chain(ends).collect();
        let sources: Vec<usize> = places.into_iter().map(|(_, _, row)| row).collect();
        let mut cells = vec![0.0; sources.len() * width];
        let batches = table.map_batches(crate::Batch::clone);
        cells.par_chunks_mut(width).zip(&sources).for_each(|(cells, &row)| {
            let batch = &batches[batches.partition_point(|batch| batch.rows().end <= row)];
            for (feature, cell) in cells.iter_mut().enumerate().filter(|(feature, _)| Some(*feature) != task_feature) {
                *cell = batch.column(feature)[row - batch.rows().start];
            }
        });
        let cells = Array2::from_shape_vec((sources.len(), width), cells).expect("the cells fill whole rows");
        Ok((BagRows { cells, starts, tasks }, sources))
    }

    /// Turns a dataset of rows into one of bags. Unless its schema says how to sum them up, that is learnt.
    pub fn collapse(&self, data: Dataset, task_feature: Option<usize>) -> Result<Dataset> {
        let Dataset { mut schema, table, target, weights, groups, times, .. } = data;
        if let Some(feature) = task_feature.filter(|&feature| schema.levels(feature).len() > MOST_TASKS) {
            let (name, count) = (quote(&schema.features[feature].name), schema.levels(feature).len());
            return Err(Error::Options(format!("--tasks takes up to {MOST_TASKS} tasks, and {name} has {count}")));
        }
        let (rows, sources) = self.gather(&schema, &table, task_feature)?;
        drop(table);
        let each: Vec<&[usize]> = (0..rows.count()).map(|bag| &sources[rows.span(bag)]).collect();
        let target = match target {
            Target::Classes { names, codes } => Target::Classes { names, codes: self.agreed(&each, &codes, "labels")? },
            Target::Values(values) => Target::Values(self.agreed(&each, &values, "labels")?),
        };
        let weights = weights.map(|weights| self.agreed(&each, &weights, "weights")).transpose()?;
        let groups = groups.map(|groups| self.agreed(&each, &groups, "groups")).transpose()?;
        // A bag that recurs in another task must not be judged by a model that has met it there.
        let groups = groups.or_else(|| task_feature.map(|_| (0..rows.count()).map(|bag| rows.content(bag)).collect()));
        let latest = |times: &[f64], bag: &[usize]| bag.iter().map(|&row| times[row]).fold(f64::MIN, f64::max);
        let times = times.map(|times| each.iter().map(|bag| latest(&times, bag)).collect());
        let bagging = schema.bagging.take().unwrap_or_else(|| Bagging {
            column: self.context.heading.name.clone(),
            tasks: task_feature,
            statistics: Statistic::choose(&rows, &schema.text_features()),
        });
        let table = Table::from_columns(rows.count(), bagging.columns(&rows.summarised(&bagging.statistics)));
        let summary_schema = schema.of_summaries(&bagging, 0);
        let bags = Some(Arc::new(Bags { schema: Schema { bagging: Some(bagging), ..schema }, rows }));
        Ok(Dataset { schema: summary_schema, table, target, weights, groups, times, chances: None, bags })
    }

    /// The value that each bag has in all of its rows.
    fn agreed<T: Copy + PartialEq>(&self, bags: &[&[usize]], values: &[T], what: &str) -> Result<Vec<T>> {
        let agreed = |rows: &&[usize]| {
            let first = rows.iter().copied().min().unwrap_or(0);
            let Some(&other) = rows.iter().filter(|&&row| values[row] != values[first]).min() else {
                return Ok(values[first]);
            };
            let earlier = self.context.places.of(first);
            Err(self.error(other, &format!("has different {what} here and in {earlier}; all its rows need the same")))
        };
        bags.iter().map(agreed).collect()
    }
}
