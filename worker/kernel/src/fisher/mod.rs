//! Kernel Fisher features (Mika and others, 1999): the sums of RBF kernels along which classes lie furthest apart.
//!
//! With `k` a row's kernel values at the landmarks, `B` their scatter between classes and `W` that within, a feature's
//! coefficients solve `B a = lambda (W + ridge) a`. Scatters are kept fold by fold, so features for any set of folds
//! cost one more factorisation, and a row can be given features that never saw it.

mod algebra;

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array2, ArrayView2, Axis};
use rarebag_machine::{Encoder, Function, LANES, Machine, Tiles, rbf_lanes};
use rarebag_numeric::{hash::keyed, math::dot, simd};
use rayon::prelude::*;

use self::algebra::{Cholesky, RUN, add_outer_products, eigenpairs};

/// The ridge, as a share of the mean of `W`'s diagonal. With much less, new rows land far outside the training rows.
const RIDGE: f64 = 0.1;
const NEGLIGIBLE: f64 = 1e-9;
const MOST_FEATURES: usize = 16;

/// The rows that features are fitted on.
#[derive(Clone, Copy)]
pub struct FoldedRows<'a> {
    /// One row each.
    pub cells: ArrayView2<'a, f32>,
    /// Which columns hold levels.
    pub text: &'a [bool],
    /// Each row's class.
    pub classes: &'a [u16],
    /// Each row's weight, positive.
    pub weights: &'a [f32],
    /// Each row's fold, below 16.
    pub folds: &'a [u8],
}

/// What is needed to give the features of any set of folds.
pub struct Fisher {
    encoder: Encoder,
    gamma: f32,
    landmarks: Tiles,
    landmark_folds: Vec<u8>,
    scatters: Vec<Scatter>,
    /// For each feature, each class's mean on all rows. Every fold's features are made to have these, so they line up.
    centres: Vec<Vec<f64>>,
}

/// Features, each with a mean of 0 and a variance within classes of at most 1.
pub struct Projection {
    /// One for each feature, the most separating first. There is at least one.
    pub machines: Vec<Machine>,
    /// Each class that had rows, with its mean features.
    pub centres: Vec<(u16, Vec<f64>)>,
}

/// Weighted sums of one fold's kernel values.
struct Scatter {
    totals: Vec<f64>,
    /// A row for each class.
    sums: Array2<f64>,
    /// The lower triangle.
    products: Array2<f64>,
}

/// The problem that some folds pose, over their own landmarks.
struct Problem {
    landmarks: Vec<usize>,
    shares: Vec<f64>,
    mean: Vec<f64>,
    /// Each class's mean less the overall one, times the root of its share: `B` sums their outer products.
    offsets: Vec<Vec<f64>>,
    /// Each offset, divided by `W + ridge`.
    directions: Vec<Vec<f64>>,
}

impl Fisher {
    /// Stands for every fold.
    pub const ALL_FOLDS: u16 = u16::MAX;
    /// The time grows with the cube of the classes, so callers refuse more.
    pub const MOST_CLASSES: usize = 100;

    /// Sums up at least one row. Up to about `landmarks` of them, shared evenly among the classes, carry the kernels.
    pub fn fit(rows: FoldedRows, landmarks: usize, seed: u64) -> Self {
        let chosen: Vec<usize> = thin(rows.classes, landmarks, seed).iter().map(|&(row, _)| row as usize).collect();
        let encoder = Encoder::fit(rows.cells, rows.text);
        let landmarks = encoder.encode(rows.cells.select(Axis(0), &chosen).view());
        let mut fisher = Self {
            gamma: median_squared_distance(&landmarks).recip(),
            landmark_folds: chosen.iter().map(|&row| rows.folds[row]).collect(),
            scatters: Vec::new(),
            centres: Vec::new(),
            landmarks,
            encoder,
        };
        let (tiles, last) = (fisher.encoder.encode(rows.cells), rows.folds.iter().copied().max().unwrap_or(0));
        fisher.scatters = (0..=last).into_par_iter().map(|fold| fisher.scatter(&rows, &tiles, fold)).collect();
        let problem = fisher.problem(Self::ALL_FOLDS);
        let count =
            problem.shares.iter().filter(|&&share| share > 0.0).count().saturating_sub(1).clamp(1, MOST_FEATURES);
        let centres = |(value, vector): (f64, Vec<f64>)| {
            let centre =
                |(part, &share): (&f64, &f64)| if share > 0.0 { part * (value.max(0.0) / share).sqrt() } else { 0.0 };
            vector.iter().zip(&problem.shares).map(centre).collect()
        };
        fisher.centres = problem.eigenpairs().into_iter().take(count).map(centres).collect();
        fisher
    }

    /// The features that the rows of some folds give; `folds` has a bit for each.
    pub fn project(&self, folds: u16) -> Projection {
        let problem = self.problem(folds);
        let (pairs, Problem { landmarks, shares, mean, offsets, directions }) = (problem.eigenpairs(), problem);
        // The mix of the classes' directions that puts their means at these centres.
        let mix = |centres: &Vec<f64>| {
            let wanted: Vec<f64> = centres.iter().zip(&shares).map(|(centre, share)| centre * share.sqrt()).collect();
            let usable = pairs.iter().filter(|(value, _)| *value > NEGLIGIBLE * pairs[0].0.max(1.0));
            let parts: Vec<_> = usable.map(|(value, vector)| (dot(vector, &wanted) / value, vector)).collect();
            (0..shares.len()).map(|class| parts.iter().map(|(part, vector)| part * vector[class]).sum()).collect()
        };
        let blend = |mix: Vec<f64>| {
            let coefficient = |at: usize| mix.iter().zip(&directions).map(|(part, of)| part * of[at]).sum();
            (0..landmarks.len()).map(coefficient).collect()
        };
        let axes: Vec<Vec<f64>> = self.centres.iter().map(mix).map(blend).collect();
        let vectors: Vec<f32> = landmarks.iter().flat_map(|&landmark| self.landmarks.row(landmark)).collect();
        let machine = |axis: &Vec<f64>| {
            let coefficients = axis.iter().map(|&coefficient| coefficient as f32).collect();
            let function = Function::Rbf { gamma: self.gamma, vectors: vectors.clone(), coefficients };
            Machine { encoder: self.encoder.clone(), function, bias: -dot(axis, &mean) as f32 }
        };
        let centre = |class: usize| axes.iter().map(|axis| dot(axis, &offsets[class]) / shares[class].sqrt()).collect();
        let present = (0..shares.len()).filter(|&class| shares[class] > 0.0);
        Projection {
            machines: axes.iter().map(machine).collect(),
            centres: present.map(|class| (class as u16, centre(class))).collect(),
        }
    }

    fn scatter(&self, rows: &FoldedRows, tiles: &Tiles, fold: u8) -> Scatter {
        let (size, classes) = (self.landmarks.rows(), rows.classes.iter().max().map_or(0, |&c| usize::from(c) + 1));
        let (mut totals, mut sums) = (vec![0.0; classes], Array2::zeros((classes, size)));
        let mut products = Array2::zeros((size, size));
        let own: Vec<usize> = (0..rows.folds.len()).filter(|&row| rows.folds[row] == fold).collect();
        for run in own.chunks(RUN) {
            let mut scaled: [Vec<f64>; RUN] = std::array::from_fn(|_| vec![0.0; size]);
            for (&row, scaled) in run.iter().zip(&mut scaled) {
                let (class, weight) = (usize::from(rows.classes[row]), f64::from(rows.weights[row]));
                let values = self.kernel_values(&Vec::from_iter(tiles.row(row)));
                totals[class] += weight;
                for ((sum, scaled), value) in sums.row_mut(class).iter_mut().zip(scaled).zip(values) {
                    *sum += weight * f64::from(value);
                    *scaled = weight.sqrt() * f64::from(value);
                }
            }
            add_outer_products(&mut products, scaled.each_ref().map(Vec::as_slice));
        }
        Scatter { totals, sums, products }
    }

    fn kernel_values(&self, point: &[f32]) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.landmarks.rows() + LANES);
        dispatch!(simd::level(), simd => for tile in self.landmarks.cells().chunks_exact(point.len()) {
            values.extend(rbf_lanes::<_, 1>(simd, tile, point, self.gamma)[0].to_array());
        });
        values
    }

    fn problem(&self, folds: u16) -> Problem {
        let holds = |fold: usize| folds >> fold & 1 == 1;
        let landmarks = Vec::from_iter((0..self.landmarks.rows()).filter(|&at| holds(self.landmark_folds[at].into())));
        let (size, classes) = (landmarks.len(), self.scatters[0].totals.len());
        let scatters = Vec::from_iter((0..self.scatters.len()).filter(|&at| holds(at)).map(|at| &self.scatters[at]));
        let sum = |part: &dyn Fn(&Scatter) -> f64| scatters.iter().map(|&scatter| part(scatter)).sum::<f64>();
        let totals: Vec<f64> = (0..classes).map(|class| sum(&|scatter| scatter.totals[class])).collect();
        let whole = totals.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let shares: Vec<f64> = totals.iter().map(|total| total / whole).collect();
        // A row for each landmark: every class's mean, times the root of its share.
        let scaled_mean = |class: usize, landmark: usize| match totals[class] {
            0.0 => 0.0,
            total => sum(&|scatter| scatter.sums[[class, landmark]]) / total * shares[class].sqrt(),
        };
        let means: Vec<Vec<f64>> =
            landmarks.iter().map(|&at| (0..classes).map(|class| scaled_mean(class, at)).collect()).collect();
        let mut within = Array2::zeros((size, size));
        for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let product = scatters.iter().map(|scatter| scatter.products[[landmarks[a], landmarks[b]]]).sum::<f64>();
            within[[b, a]] = product / whole - dot(&means[a], &means[b]);
        }
        // The floor serves classes whose rows are all alike.
        let ridge = (RIDGE * within.diag().iter().sum::<f64>() / size.max(1) as f64).max(1e-8);
        within.diag_mut().mapv_inplace(|cell| cell + ridge);
        let (factor, roots) = (Cholesky::new(within), Vec::from_iter(shares.iter().map(|share| share.sqrt())));
        let mean: Vec<f64> = means.iter().map(|of_classes| dot(of_classes, &roots)).collect();
        let offset = |class: usize| (0..size).map(|at| means[at][class] - roots[class] * mean[at]).collect();
        let offsets: Vec<Vec<f64>> = (0..classes).map(offset).collect();
        let directions = offsets.iter().map(|offset| factor.solve(offset.clone())).collect();
        Problem { landmarks, shares, mean, offsets, directions }
    }
}

impl Problem {
    /// `B` has a rank below the number of classes, so the eigenproblem shrinks to that size.
    fn eigenpairs(&self) -> Vec<(f64, Vec<f64>)> {
        let cell = |(a, b): (usize, usize)| dot(&self.offsets[a.min(b)], &self.directions[a.max(b)]);
        eigenpairs(Array2::from_shape_fn([self.shares.len(); 2], cell))
    }
}

impl Projection {
    /// The class whose centre is nearest to each row.
    pub fn nearest_classes(&self, cells: ArrayView2<f32>) -> Vec<u16> {
        let features: Vec<Vec<f32>> = self.machines.iter().map(|machine| machine.score(cells)).collect();
        let nearest = |row: usize| {
            let distance = |centre: &[f64]| {
                let gaps = features.iter().zip(centre).map(|(feature, at)| f64::from(feature[row]) - at);
                gaps.map(|gap| gap * gap).sum::<f64>()
            };
            self.centres.iter().min_by(|a, b| distance(&a.1).total_cmp(&distance(&b.1))).map_or(0, |centre| centre.0)
        };
        (0..cells.nrows()).map(nearest).collect()
    }
}

/// Over the pairs of rows that differ; 1 if none do.
fn median_squared_distance(tiles: &Tiles) -> f32 {
    let rows: Vec<Vec<f32>> = (0..tiles.rows()).map(|row| tiles.row(row).collect()).collect();
    let distance = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
    let from = |first: usize| Vec::from_iter(rows[..first].iter().map(|other| distance(&rows[first], other)));
    let pairs = (0..rows.len()).into_par_iter().flat_map_iter(from);
    let mut distances: Vec<f32> = pairs.filter(|&distance| distance > 1e-12).collect();
    let middle = distances.len() / 2;
    if distances.is_empty() { 1.0 } else { *distances.select_nth_unstable_by(middle, f32::total_cmp).1 }
}

/// About `most` rows, ascending, each with the number of rows that it stands for. Large classes are sampled down to
/// one size, and smaller ones stay whole.
pub fn thin(classes: &[u16], most: usize, seed: u64) -> Vec<(u32, f32)> {
    let mut members = vec![Vec::new(); classes.iter().max().map_or(0, |&last| usize::from(last) + 1)];
    classes.iter().zip(0u32..).for_each(|(&class, row)| members[usize::from(class)].push(row));
    members.sort_by_key(Vec::len);
    let (mut kept, count) = (Vec::new(), members.len());
    for (index, mut rows) in members.into_iter().enumerate() {
        let (size, due) = (rows.len(), (most.saturating_sub(kept.len()) / (count - index)).max(1));
        if size > due {
            rows.select_nth_unstable_by_key(due, |&row| keyed(seed, row.into()));
            rows.truncate(due);
        }
        kept.extend(rows.iter().map(|&row| (row, size as f32 / rows.len() as f32)));
    }
    kept.sort_unstable_by_key(|&(row, _)| row);
    kept
}
