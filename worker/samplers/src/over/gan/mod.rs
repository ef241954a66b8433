//! A conditional GAN (Mirza and Osindero, 2014) for tables.

mod codec;
mod networks;
mod numbers;

use std::collections::HashMap;

pub(crate) use codec::present;
use ndarray::{ArrayView2, Axis};
pub use networks::train_gan;
use rarebag_kernel::{Fisher, Projection};
use rarebag_machine::{GanLesson, Generator};
use rarebag_neural::Network;
use rarebag_numeric::hash::{keyed, rng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::{
    codec::{Codec, Ranks},
    networks::Layout,
};
use crate::{
    Between, SampleError,
    entropy::Survey,
    geometry::Index,
    job::{Change, Job, Target, content},
    sampler::Sample,
};

/// The rows that one thread generates at a time.
const BLOCK: usize = 1024;
/// So many rows are generated first, to measure how each column strays from the real one and undo that.
const MEASURED_ROWS: usize = 4096;
/// A rejected row is drawn again so many times, and then kept.
const MOST_RETRIES: usize = 10;

/// Adds rows from a generator that has learnt to pass its rows off as each class's. Unless told a size, it adds as
/// many as entropy balancing asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Gan {
    /// The turns that each network gets.
    pub steps: Between<1, { GanLesson::MOST_STEPS }>,
    /// The units in each of a network's two hidden layers.
    pub hidden: Between<1, { GanLesson::MOST_HIDDEN }>,
    /// Draws again where a row is nearest to another class's centre in Fisher space.
    pub filter: bool,
}

impl Default for Gan {
    fn default() -> Self {
        Self { steps: Between(2000), hidden: Between(64), filter: false }
    }
}

/// A GAN that waits to be trained, here or on a worker.
pub(crate) struct Pupil<'a, 'data> {
    pub lesson: GanLesson,
    job: &'a Job<'data>,
    classes: Vec<u16>,
    codec: Codec<'a, 'data>,
    filter: Option<Projection>,
}

/// With rows to add, a chain goes through a [`Pupil`] instead.
impl Sample for Gan {
    fn sample(&self, job: &Job, _: &[Target]) -> Change {
        Change::keeping(job.all())
    }
}

impl Gan {
    /// Nothing is trained if no row is wanted.
    pub(crate) fn prepare<'a, 'data>(
        &self,
        job: &'a Job<'data>,
        targets: &[Target],
    ) -> Result<Option<Pupil<'a, 'data>>, SampleError> {
        if targets.iter().all(|target| target.count == 0) {
            return Ok(None);
        }
        let classes: Vec<u16> = job.present().collect();
        let codec = Codec::new(job, &classes);
        let encoded = (0..classes.len()).map(|class| codec.encode(class)).collect();
        let lesson =
            GanLesson { steps: self.steps.0, hidden: self.hidden.0, choices: codec.choices(), classes: encoded };
        let survey = self.filter.then(|| Survey::new(job)).transpose()?;
        let filter = survey.map(|survey| survey.fisher.project(Fisher::ALL_FOLDS));
        Ok(Some(Pupil { lesson, job, classes, codec, filter }))
    }
}

impl Pupil<'_, '_> {
    /// Fills the targets. A new row's parent is the nearest real row of its class, and lends it its weight.
    pub fn sample(&self, generator: &Generator, targets: &[Target]) -> Result<Change, SampleError> {
        let (job, width, layout) = (self.job, self.job.width(), Layout::new(&self.lesson));
        let mut network = layout.generator(&mut rng(0));
        if generator.weights.len() != network.weights().len() || !generator.weights.iter().all(|x| x.is_finite()) {
            return Err(SampleError::Data("the GAN's training gave no usable generator; try another seed".into()));
        }
        network.set_weights(&generator.weights);
        let mut change = Change::keeping(job.all());
        for &Target { class, count } in targets.iter().filter(|target| target.count > 0) {
            let place = self.classes.partition_point(|&other| other < class);
            let (rows, mut copies) = (&self.codec.rows[place], HashMap::new());
            job.rows_of(class).iter().for_each(|&row| *copies.entry(content(job.row(row))).or_insert(0) += 1);
            let failed = |cause| SampleError::Data(format!("the GAN cannot generate rows: {cause}"));
            let rng = &mut rng(!job.seed_of(class));
            let offsets = layout.offsets(&network, place, MEASURED_ROWS, rng).map_err(failed)?;
            let sample = layout.generate(&network, (place, &offsets), MEASURED_ROWS, rng).map_err(failed)?;
            let ranks = self.codec.ranks(&sample);
            let drawing = Drawing { pupil: self, layout: &layout, network: &network, place, offsets, ranks, copies };
            let start = change.made.len();
            change.made.resize(start + count * width, 0.0);
            let made = &mut change.made[start..];
            let blocks = made.par_chunks_mut(BLOCK * width).enumerate();
            let filled = blocks.try_for_each(|(at, cells)| drawing.fill(cells, keyed(job.seed_of(class), at as u64)));
            filled.map_err(failed)?;
            let queries = job.space().place(count, |row| &made[row * width..][..width]);
            let nearest = Index::new(&job.points(rows)).nearest(&queries, 1);
            change.parents.extend((0..count).map(|row| rows[nearest.of(row)[0].id as usize]));
        }
        Ok(change)
    }
}

/// Draws the rows of one class.
struct Drawing<'a, 'data> {
    pupil: &'a Pupil<'a, 'data>,
    layout: &'a Layout<'a>,
    network: &'a Network,
    place: usize,
    offsets: Vec<f32>,
    ranks: Ranks,
    /// How many of the class's real rows have each content.
    copies: HashMap<u64, u32>,
}

impl Drawing<'_, '_> {
    fn fill(&self, cells: &mut [f32], seed: u64) -> rarebag_neural::Result<()> {
        let (Pupil { job, classes, codec, filter, .. }, rng) = (self.pupil, &mut rng(seed));
        let width = job.width();
        let mut wanted = Vec::from_iter(0..cells.len() / width);
        for attempt in 0..=MOST_RETRIES as u64 {
            let generated = self.layout.generate(self.network, (self.place, &self.offsets), wanted.len(), rng)?;
            for (&row, generated) in wanted.iter().zip(generated.chunks_exact(generated.len() / wanted.len())) {
                let seed = keyed(keyed(seed, attempt), row as u64);
                codec.decode(self.place, &self.ranks, generated, seed, &mut cells[row * width..][..width]);
            }
            let made = ArrayView2::from_shape((cells.len() / width, width), cells).expect("the cells fill whole rows");
            let nearest = filter.as_ref().map(|filter| filter.nearest_classes(made.select(Axis(0), &wanted).view()));
            let mut nearest = nearest.into_iter().flatten();
            // A row that several real ones share is a common case, and rejecting it would distort the class.
            let is_copy = |row: usize| self.copies.get(&content(&cells[row * width..][..width])) == Some(&1);
            wanted.retain(|&row| nearest.next().is_some_and(|class| class != classes[self.place]) || is_copy(row));
            if wanted.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
