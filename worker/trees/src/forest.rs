//! Independent trees, averaged: a random forest, extremely randomised trees, or one tree alone.

use rand::RngExt;
use rarebag_numeric::{
    hash::{self, Rng, keyed},
    math::ln,
};
use rarebag_tree::{Fitted, Growth, Lesson, Loss, Program, Rows};
use rayon::prelude::*;

use crate::{
    boosting::{add_and_judge, mean_of},
    draft::Draft,
    extra::Extra,
    gradients::Drawn,
    grower::{self, Rules},
    layout::Layout,
    outputs::Slab,
    sample::Sample,
    sums::Scale,
};

/// The share of the rare rate that is added to both classes in a leaf.
const BLUR: f64 = 0.5;
/// The least fall in squared error for which a node is split, in variances of the target.
const LEAST_GAIN: f64 = 0.05;

pub fn fit(lesson: &Lesson, seed: u64) -> (Fitted, Vec<f32>) {
    let Lesson { settings, fit, judge } = lesson;
    let mean = mean_of(fit, if settings.loss == Loss::Logistic { 0.5 } else { 0.0 }, |target| target);
    // Pure leaves would otherwise drown the rest in a sum of log-odds.
    let blur = mean.min(1.0 - mean) * BLUR;
    let link = |value: f64| match settings.loss {
        Loss::Logistic => ln((value.max(0.0) + blur) / ((1.0 - value).max(0.0) + blur)),
        Loss::Squared => value,
    };
    let finish = |draft: Draft, scale: Scale| {
        let shrinkage = f64::from(settings.shrinkage) + 1e-9;
        let toward_parent = |sums, parent| {
            let (residuals, weight) = scale.real(sums);
            (residuals + weight * mean + shrinkage * parent) / (weight + shrinkage)
        };
        draft
            .pruned(settings.leaves as usize)
            .finish(mean, toward_parent, |value| (link(value) - link(mean)) / f64::from(settings.trees))
    };
    let rngs = (0..settings.trees).into_par_iter().map(|tree| hash::rng(keyed(seed, tree.into())));
    let least_gain = (mean_of(fit, 0.0, |target| (target - mean) * (target - mean)) * LEAST_GAIN) as f32;
    let trees: Vec<_> = if settings.growth == Growth::ExtraTrees {
        let all = draw(fit, mean, 1.0, &mut hash::rng(seed));
        let extra = Extra::new(lesson, &all, least_gain, &mut hash::rng(seed));
        rngs.map(|mut rng| finish(extra.grow(&mut rng), extra.scale)).collect()
    } else {
        let layout = Layout::new(&fit.bins, &mut hash::rng(seed));
        let (depth, column_share) = (settings.depth, settings.column_share);
        let rules = Rules { depth, column_share, least_gain, shrinkage: 0.0, least_hessian: 0.0, refine: true };
        let grow = |sample: &mut Sample, mut rng: Rng| {
            sample.pick_columns(&layout, 1.0, &mut rng);
            sample.pack(&layout, &[draw(fit, mean, settings.row_share, &mut rng)]);
            finish(grower::grow(&layout, sample, rules, rng.random()), sample.scale)
        };
        rngs.map_init(Sample::default, grow).collect()
    };
    let base = link(mean) as f32;
    let mut judging = Slab::cut(judge, base);
    let programs: Vec<_> = trees.iter().map(|tree| (Program::new(tree), tree.step)).collect();
    add_and_judge(&mut judging, lesson, &programs);
    (Fitted { base, trees }, Slab::join(&judging, judge.targets.len()))
}

/// A uniform draw. With residuals for gradients and weights for hessians, a split's gain is its fall in variance,
/// which for two classes is the Gini criterion.
fn draw(rows: &Rows, mean: f64, share: f32, rng: &mut Rng) -> Drawn {
    let mut drawn = Drawn::default();
    for (row, (&target, &weight)) in rows.targets.iter().zip(&rows.weights).enumerate() {
        if share >= 1.0 || rng.random::<f32>() < share {
            let gradient = (target - mean as f32) * weight;
            drawn.rows.push(row as u32);
            drawn.gradients.push(gradient);
            drawn.hessians.push(weight);
            drawn.totals = (drawn.totals.0 + f64::from(gradient.abs()), drawn.totals.1 + f64::from(weight));
        }
    }
    drawn.count = drawn.rows.len();
    drawn.gradients.extend([0.0; 16]);
    drawn.hessians.extend([0.0; 16]);
    drawn
}
