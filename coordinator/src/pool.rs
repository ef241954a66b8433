//! The rows that a wave's members need, binned once, and each member's lesson cut from them.

use rarebag_model::{Input, Trees};
use rarebag_numeric::hash::{below, keyed};
use rarebag_table::FeatureKind;
use rarebag_tree::{Binned, Fitted, Lesson, Rows, TreeSettings};
use rayon::prelude::*;

use crate::{
    chunk::Chunk,
    goal::Goal,
    levels::{Evidence, PARTS},
    numbers::{self, NumberInput},
};

/// The rows that bin edges are taken from. Up to a third are rare, so that their tails are resolved.
const EDGE_SAMPLE: usize = 3072;
/// The most entries in the table by which copies are found.
const RECENT_ROWS: usize = 1 << 19;

enum Column {
    Numbers(Vec<NumberInput>),
    Levels { feature: u32, slots: usize, cells: Vec<u32> },
}

/// Binned rows. Copies with one target share a place, and become one weighted row of a lesson.
pub struct Pool<'a> {
    goal: &'a Goal<'a>,
    /// For each wanted row of the table, its place here.
    places: Vec<u32>,
    targets: Vec<f32>,
    parts: Vec<u8>,
    columns: Vec<Column>,
}

/// What turns a lesson's columns and bins back into features and values.
pub struct Legend<'a>(pub Vec<(Input, Option<&'a [f32]>)>);

impl<'a> Pool<'a> {
    /// Bins the rows marked in `wanted`.
    pub fn new(goal: &'a Goal<'a>, wanted: &[bool]) -> Self {
        let job = goal.job;
        let (rows, places) = merge_copies(goal, wanted);
        let (rare, abundant): (Vec<u32>, Vec<u32>) =
            (0..rows.len() as u32).partition(|&i| goal.is_rare(rows[i as usize]));
        let mut sample = spaced(&rare, EDGE_SAMPLE / 3);
        sample.extend(spaced(&abundant, EDGE_SAMPLE - sample.len()));
        let columns = job.data.table.gather(&rows, |feature, values| match &job.data.schema.features[feature].kind {
            FeatureKind::Number => Column::Numbers(numbers::bin(feature, &values, &sample)),
            FeatureKind::Levels(levels) if levels.len() > goal.most_levels => Column::Numbers(Vec::new()),
            FeatureKind::Levels(levels) => {
                let slots = levels.len() + 2;
                let cells = values.into_iter().map(|cell| Input::level_slot(cell, slots) as u32).collect();
                Column::Levels { feature: feature as u32, slots, cells }
            }
        });
        let has_levels = columns.iter().any(|column| matches!(column, Column::Levels { .. }));
        let part = |&row: &usize| if has_levels { below(keyed(1, job.unit(row)), PARTS) as u8 } else { 0 };
        let targets = rows.iter().map(|&row| goal.target(row)).collect();
        Self { goal, places, targets, parts: rows.iter().map(part).collect(), columns }
    }

    /// The lesson of a member that is fitted on `fit` and judged on `judge`.
    pub fn lesson(&self, settings: TreeSettings, fit: &Chunk, judge: &Chunk) -> (Lesson, Legend<'_>) {
        let ((fit_places, fit_weights), (judge_places, judge_weights)) = (self.locate(fit), self.locate(judge));
        let (targets, parts) = (pick(&self.targets, &fit_places), pick(&self.parts, &fit_places));
        let evidence = Evidence::new(self.goal.loss(), &targets, &fit_weights, &parts);
        let inputs = self.columns.par_iter().flat_map_iter(|column| match column {
            Column::Numbers(inputs) => inputs
                .iter()
                .map(|NumberInput { input, edges, bins }| {
                    ((input.clone(), Some(&edges[..])), [Cells::Pooled(bins), Cells::Pooled(bins)])
                })
                .collect::<Vec<_>>(),
            &Column::Levels { feature, slots, ref cells } => {
                let ranked = evidence.rank(slots, &pick(cells, &fit_places)).into_iter().map(|ranked| {
                    let judged = judge_places.iter().map(|&at| ranked.ranks[cells[at as usize] as usize]).collect();
                    let input = Input::Levels { feature, ranks: ranked.ranks.into() };
                    ((input, None), [Cells::Ready(ranked.cells), Cells::Ready(judged)])
                });
                ranked.collect()
            }
        });
        let (legend, cells): (Vec<_>, Vec<_>) = inputs.unzip();
        let binned = |side: usize, places: &[u32]| {
            let mut bins = Binned::new(places.len(), cells.len());
            let columns: Vec<&mut [u8]> = bins.columns_mut().collect();
            let enough = (1 << 15) / places.len().max(1) + 1;
            columns.into_par_iter().zip(&cells).with_min_len(enough).for_each(|(to, from)| from[side].copy(places, to));
            bins
        };
        let fit = Rows { bins: binned(0, &fit_places), targets, weights: fit_weights };
        let judged_targets = pick(&self.targets, &judge_places);
        let judge = Rows { bins: binned(1, &judge_places), targets: judged_targets, weights: judge_weights };
        (Lesson { settings, fit, judge }, Legend(legend))
    }

    /// From a member's outputs on its lesson's judging rows to its output on each row of `judge`.
    pub fn spread(&self, judge: &Chunk, outputs: &[f32]) -> Vec<f32> {
        let mut by_place = vec![0.0; self.targets.len()];
        self.locate(judge).0.iter().zip(outputs).for_each(|(&place, &output)| by_place[place as usize] = output);
        judge.rows.iter().map(|&row| by_place[self.places[row as usize] as usize]).collect()
    }

    /// The places of a chunk's rows, ascending, and the weight at each.
    fn locate(&self, chunk: &Chunk) -> (Vec<u32>, Vec<f32>) {
        let mut totals = vec![0.0; self.targets.len()];
        chunk
            .iter()
            .for_each(|(row, weight)| totals[self.places[row] as usize] += f64::from(weight * self.goal.emphasis(row)));
        let places = positions(&totals, chunk.rows.len(), |&total| total > 0.0);
        let weights = places.iter().map(|&place| totals[place as usize] as f32).collect();
        (places, weights)
    }
}

impl Legend<'_> {
    /// The member as it is stored, or `None` if `fitted` does not belong to this lesson.
    pub fn translate(&self, fitted: &Fitted) -> Option<Trees> {
        if !fitted.base.is_finite() || !fitted.trees.iter().all(|tree| tree.is_valid(self.0.len())) {
            return None;
        }
        let threshold = |input: u32, bin: u8| match self.0[input as usize].1 {
            Some(edges) => (input, edges.get(usize::from(bin)).copied().unwrap_or(f32::MAX)),
            None => (input, bin.into()),
        };
        let trees: Vec<_> = fitted.trees.iter().map(|tree| tree.map_splits(threshold)).collect();
        let inputs: Vec<Input> = self.0.iter().map(|(input, _)| input.clone()).collect();
        Some(Trees::new(&inputs, fitted.base.into(), &trees))
    }
}

/// One column of one side of a lesson.
enum Cells<'a> {
    Pooled(&'a [u8]),
    Ready(Vec<u8>),
}

impl Cells<'_> {
    fn copy(&self, places: &[u32], to: &mut [u8]) {
        match self {
            Self::Pooled(bins) => to.iter_mut().zip(places).for_each(|(to, &place)| *to = bins[place as usize]),
            Self::Ready(cells) => to[..cells.len()].copy_from_slice(cells),
        }
    }
}

/// The first row at each place, and each wanted row's place. A copy that the table has forgotten gets a place of its
/// own, which costs only time.
fn merge_copies(goal: &Goal, wanted: &[bool]) -> (Vec<usize>, Vec<u32>) {
    let wanted_rows = positions(wanted, wanted.len(), |&wanted| wanted);
    let mut recent = vec![(0, 0); (wanted_rows.len() * 2).clamp(1, RECENT_ROWS)];
    let (mut rows, mut places) = (Vec::with_capacity(wanted_rows.len()), vec![0; wanted.len()]);
    let key = |row: usize| keyed(goal.job.contents[row], goal.target(row).to_bits().into());
    for row in wanted_rows.into_iter().map(|row| row as usize) {
        let (hash, size) = (key(row), recent.len());
        let (tag, place) = &mut recent[below(hash, size)];
        if *tag != hash as u32 || rows.get(*place as usize).is_none_or(|&first| key(first) != hash) {
            (*tag, *place) = (hash as u32, rows.len() as u32);
            rows.push(row);
        }
        places[row] = *place;
    }
    (rows, places)
}

/// Where `test` holds, which is at most `most` times.
fn positions<T>(items: &[T], most: usize, test: impl Fn(&T) -> bool) -> Vec<u32> {
    let (mut found, mut count) = (vec![0; most + 1], 0);
    for (position, item) in items.iter().enumerate() {
        found[count] = position as u32;
        count += usize::from(test(item));
    }
    found.truncate(count);
    found
}

fn pick<T: Copy>(items: &[T], places: &[u32]) -> Vec<T> {
    places.iter().map(|&place| items[place as usize]).collect()
}

/// At most `most` of `items`: one at random from each of that many equal runs.
fn spaced(items: &[u32], most: usize) -> Vec<u32> {
    let count = most.min(items.len());
    let start = |run: usize| run * items.len() / count;
    (0..count).map(|run| items[start(run) + below(keyed(2, run as u64), start(run + 1) - start(run))]).collect()
}
