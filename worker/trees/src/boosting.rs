//! Gradient boosting, with early stopping on the judging rows.
//!
//! Trees grow two at a time, from the same gradients and different draws. Small steps barely notice, and two threads
//! then share a member with one meeting for each pair of trees.

use rand::RngExt;
use rarebag_numeric::{
    hash::{self, Rng},
    math::logit,
};
use rarebag_tree::{Fitted, Lesson, Loss, Program, Rows, Tree, TreeSettings};
use rayon::prelude::*;

use crate::{
    gradients::{Draw, Drawn},
    grower::{self, Rules},
    layout::Layout,
    outputs::Slab,
    sample::Sample,
};

/// The judging rows are scored after every so many trees.
const TREES_PER_CHECK: usize = 8;
/// Two trees whose learning rates add up to more than this would overshoot together.
const LARGEST_JOINT_RATE: f32 = 0.6;
/// The most log-odds that one leaf asks for. A Newton step overshoots where probabilities are tiny.
const LARGEST_STEP: f64 = 4.0;
/// Progress counts once it is this share of the loss; for classes, of the loss before any tree, since nearly
/// separable ones would never stop.
const TOLERANCE: f64 = 7e-4;
/// A split of classes that gains less than this costs scoring time and changes no ranking.
const LOWEST_BAR: f32 = 0.25;
/// This share of all hessians adds to the shrinkage, so that large, noisy chunks get steadier trees.
const SHRINKAGE_SHARE: f32 = 0.002;
/// A residual under this share of the targets' spread is never drawn for certain, even if the draw then falls short.
const LEAST_CERTAIN: f32 = 0.03;

/// The weighted mean of `value` over the targets, with `prior` rows at one half.
pub fn mean_of(rows: &Rows, prior: f64, value: impl Fn(f64) -> f64) -> f64 {
    let add = |(sum, total), (&target, &weight): (&f32, &f32)| {
        (sum + value(target.into()) * f64::from(weight), total + f64::from(weight))
    };
    let (sum, total) = rows.targets.iter().zip(&rows.weights).fold((prior / 2.0, prior), add);
    sum / f64::max(total, f64::MIN_POSITIVE)
}

pub fn fit(lesson: &Lesson, learning_rate: f32, patience: u32, seed: u64) -> (Fitted, Vec<f32>) {
    let Lesson { settings, fit, judge } = lesson;
    let layout = Layout::new(&fit.bins, &mut hash::rng(seed));
    let (base, spread) = match settings.loss {
        Loss::Logistic => (logit(mean_of(fit, 0.5, |target| target)), 1.0),
        Loss::Squared => {
            let mean = mean_of(fit, 0.0, |target| target);
            (mean, mean_of(fit, 0.0, |target| (target - mean).abs()).max(1e-12) as f32)
        }
    };
    let (mut slabs, mut judging) = (Slab::cut(fit, base as f32), Slab::cut(judge, base as f32));
    let together = if learning_rate * 2.0 <= LARGEST_JOINT_RATE { 2 } else { 1 };
    let booster = |index| Booster::new(lesson, &layout, learning_rate, spread, hash::keyed(seed, index));
    let mut boosters: Vec<Booster> = (0..together).map(booster).collect();
    let first_loss = add_and_judge(&mut judging, lesson, &[]);
    let (mut trees, mut programs) = (Vec::new(), Vec::new());
    let (mut best_loss, mut best_count, mut judged_count) = (f64::INFINITY, 0, 0);
    while trees.len() < settings.trees as usize && trees.len() < best_count + patience as usize {
        let (before, count) = (trees.len(), boosters.len().min(settings.trees as usize - trees.len()));
        let grown: Vec<_> = boosters[..count].par_iter_mut().map(|booster| booster.grow(&slabs)).collect();
        for (program, tree) in grown {
            programs.push((program, tree.step));
            trees.push(tree);
        }
        slabs.par_iter_mut().for_each(|slab| slab.add(&fit.bins, &programs[before..]));
        if trees.len() % TREES_PER_CHECK == 0 {
            let loss = add_and_judge(&mut judging, lesson, &programs[judged_count..]);
            judged_count = trees.len();
            let tolerance = TOLERANCE * if settings.loss == Loss::Logistic { first_loss } else { loss };
            if loss < best_loss - tolerance || judging.is_empty() {
                (best_loss, best_count) = (loss, trees.len());
            }
        }
    }
    add_and_judge(&mut judging, lesson, &programs[judged_count..]);
    (Fitted { base: base as f32, trees }, Slab::join(&judging, judge.targets.len()))
}

/// Grows one tree after another, and learns from each how densely to draw and how high to set the bar.
struct Booster<'a> {
    settings: TreeSettings,
    layout: &'a Layout<'a>,
    learning_rate: f64,
    rng: Rng,
    draw: Draw,
    least_certain: f32,
    /// The least gain of a split; zero until a tree has split.
    bar: f32,
    drawn: Vec<Drawn>,
    sample: Sample,
}

impl<'a> Booster<'a> {
    fn new(lesson: &Lesson, layout: &'a Layout<'a>, learning_rate: f32, spread: f32, seed: u64) -> Self {
        let settings = lesson.settings;
        let floor = if settings.loss == Loss::Squared { spread / 4.0 } else { 0.0 };
        Self {
            settings,
            layout,
            learning_rate: learning_rate.into(),
            rng: hash::rng(seed),
            draw: Draw { loss: settings.loss, seed: 0, certain: spread, floor },
            least_certain: spread * LEAST_CERTAIN,
            bar: 0.0,
            drawn: Vec::new(),
            sample: Sample::default(),
        }
    }

    fn draw_rows(&mut self, slabs: &[Slab]) {
        let wanted = f64::from(self.settings.row_share) * self.layout.bins.rows() as f64;
        // The first tree has no earlier draw to set the chances by, so it tries a few.
        for _ in 0..if self.drawn.is_empty() { 4 } else { 1 } {
            self.drawn.resize_with(slabs.len(), Drawn::default);
            self.draw.seed = self.rng.random();
            slabs.par_iter().zip(&mut self.drawn).for_each(|(slab, drawn)| self.draw.run(slab, drawn));
            let excess = self.drawn.iter().map(|drawn| drawn.expected).sum::<f64>() / wanted;
            self.draw.certain = (self.draw.certain * excess.clamp(0.125, 8.0) as f32).max(self.least_certain);
        }
    }

    fn grow(&mut self, slabs: &[Slab]) -> (Program, Tree<u8>) {
        self.draw_rows(slabs);
        let Self { settings, layout, sample, rng, drawn, bar, .. } = self;
        sample.pick_columns(layout, settings.column_share, rng);
        sample.pack(layout, drawn);
        let (leaves, logistic) = (settings.leaves.max(2) as usize, settings.loss == Loss::Logistic);
        let hessians = drawn.iter().map(|drawn| drawn.totals.1).sum::<f64>() as f32;
        let rules = Rules {
            // Until there is a bar, depth has to bound the work.
            depth: if *bar > 0.0 { settings.depth } else { settings.depth.min(leaves.ilog2() + 1) },
            shrinkage: settings.shrinkage + SHRINKAGE_SHARE * hessians,
            least_hessian: 0.01,
            least_gain: *bar,
            column_share: 1.0,
            refine: false,
        };
        let grown = grower::grow(layout, sample, rules, rng.random());
        let (count, draft) = (grown.leaves(), grown.pruned(leaves));
        *bar = match *bar {
            0.0 => draft.least_gain().unwrap_or(0.0) / sample.scale.gain(),
            bar => next_bar(bar, count, leaves).max(if logistic { LOWEST_BAR } else { 0.0 }),
        };
        let newton_step = |sums, _| {
            let (gradient, hessian) = sample.scale.real(sums);
            let step = gradient / (hessian + f64::from(rules.shrinkage / 2.0) + 1e-9);
            if logistic { step.clamp(-LARGEST_STEP, LARGEST_STEP) } else { step }
        };
        let tree = draft.finish(0.0, newton_step, |step| step * self.learning_rate);
        (Program::new(&tree), tree)
    }
}

/// Adds trees to the judging rows' outputs, and returns the loss.
pub fn add_and_judge(judging: &mut [Slab], lesson: &Lesson, trees: &[(Program, f32)]) -> f64 {
    let judge = |slab: &mut Slab| {
        slab.add(&lesson.judge.bins, trees);
        slab.loss(lesson.settings.loss)
    };
    judging.par_iter_mut().map(judge).collect::<Vec<_>>().iter().sum()
}

/// The least gain at which the next tree should come to about `leaves` leaves, given that the last came to `grown`.
/// It moves gently: just under the gains that noise gives, a tree grows without end.
fn next_bar(bar: f32, grown: usize, leaves: usize) -> f32 {
    let change = (grown as f32 / leaves as f32).sqrt().sqrt();
    bar * if change > 1.0 { change.sqrt() } else { change }
}
