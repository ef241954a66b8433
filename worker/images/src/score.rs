//! How good generated images are: the Parzen score (Goodfellow and others, 2014), and the classes that they cover.

use std::f64::consts::{LN_10, TAU};

use rarebag_neural::exp_below_zero;
use rarebag_numeric::math::{exp, ln};
use serde::Serialize;

use crate::distances::{nearest, scan};
use crate::images::Images;

/// The widths tried are this many, evenly spaced in logarithm from 0.1 to 1.
const SIGMAS: usize = 10;
/// Each round costs as much as scoring five sets of samples.
const K_MEANS_ROUNDS: usize = 3;

/// Real images that the GAN has not seen.
pub struct HeldOut {
    /// These choose the window's width.
    pub validation: Images,
    /// These are scored.
    pub test: Images,
}

/// The mean log-likelihood of test images, under Gaussian windows around some samples.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Parzen {
    /// In nats, with values from 0 to 1.
    pub log_likelihood: f64,
    /// The standard error of that mean.
    pub standard_error: f64,
    /// The windows' deviation.
    pub sigma: f64,
    /// How many windows there are.
    pub samples: usize,
}

impl Parzen {
    /// Scores `samples`.
    pub fn of(samples: &Images, held_out: &HeldOut) -> Self {
        let sigmas: [f64; SIGMAS] = std::array::from_fn(|at| exp(LN_10 * (at as f64 / (SIGMAS - 1) as f64 - 1.0)));
        let tried = log_likelihoods(&held_out.validation, samples, sigmas);
        let total = |at: &usize| tried.iter().map(|image| image[*at]).sum::<f64>();
        let sigma = sigmas[(0..SIGMAS).max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(0)];
        let scores = log_likelihoods(&held_out.test, samples, [sigma]).into_flattened();
        let count = scores.len() as f64;
        let mean = scores.iter().sum::<f64>() / count;
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        Self { log_likelihood: mean, standard_error: squares.sqrt() / count, sigma, samples: samples.count() }
    }
}

pub(crate) fn log_likelihoods<const N: usize>(images: &Images, samples: &Images, sigmas: [f64; N]) -> Vec<[f64; N]> {
    let sums = scan(images, samples, [f64::NEG_INFINITY; N], |states, block| {
        for (at, sigma) in sigmas.into_iter().enumerate() {
            let (factor, mut sums) = ((-0.5 / (sigma * sigma)) as f32, block.least.map(|_| 0.0));
            for row in block.rows {
                let mut terms = *row;
                terms.iter_mut().zip(&block.least).for_each(|(term, least)| *term = (*term - least) * factor);
                exp_below_zero(&mut terms);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            for ((state, least), sum) in states.iter_mut().zip(block.least).zip(sums) {
                let added = f64::from(least * factor) + ln(f64::from(sum));
                state[at] = state[at].max(added) + ln(1.0 + exp(-(state[at] - added).abs()));
            }
        }
    });
    let divisors =
        sigmas.map(|sigma| ln(samples.count() as f64) + images.shape.values() as f64 * ln(sigma * TAU.sqrt()));
    sums.into_iter().map(|sums| std::array::from_fn(|at| sums[at] - divisors[at])).collect()
}

/// `count` centres of `images`, from evenly spaced ones by Lloyd's algorithm. They are blurs, yet score well.
pub fn k_means(images: &Images, count: usize) -> Images {
    let (mut centres, length) = (images.spaced(count), images.shape.values());
    for _ in 0..K_MEANS_ROUNDS {
        let mut members = vec![Vec::new(); centres.count()];
        for (image, (centre, _)) in nearest(images, &centres).into_iter().enumerate() {
            members[centre].push(images.get(image));
        }
        for (centre, members) in centres.pixels.chunks_mut(length).zip(members).filter(|(_, found)| !found.is_empty()) {
            for (at, value) in centre.iter_mut().enumerate() {
                let sum: usize = members.iter().map(|image| usize::from(image[at])).sum();
                *value = ((sum + members.len() / 2) / members.len()) as u8;
            }
        }
    }
    centres
}

/// A class's share of the samples, and of the training images.
#[derive(Clone, Debug, Serialize)]
pub struct Share {
    /// The class.
    pub class: String,
    /// The share of samples whose nearest training image has this class.
    pub generated: f64,
    /// Its share of the training images.
    pub real: f64,
    /// For a conditional GAN: of the samples that were to have this class, the share that do.
    pub as_asked: Option<f64>,
}

/// What the nearest training image says of each sample.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    /// Empty without labels.
    pub classes: Vec<Share>,
    /// How often the nearest training image has a test image's own class, if both have labels.
    pub classifier_accuracy: Option<f64>,
    /// The median distance from a sample to its nearest training image.
    pub generated_distance: f64,
    /// The same for test images. Samples that lie much nearer than this are copies.
    pub test_distance: f64,
}

impl Coverage {
    /// Compares `samples` and `test` with `training`.
    pub fn of(samples: &Images, training: &Images, test: &Images) -> Self {
        let (of_samples, of_test) = (nearest(samples, training), nearest(test, training));
        let median = |found: &[(usize, f32)]| {
            let mut squares: Vec<f32> = found.iter().map(|&(_, square)| square.max(0.0)).collect();
            f64::from(*squares.select_nth_unstable_by(found.len() / 2, f32::total_cmp).1).sqrt()
        };
        // Of the images whose own class is wanted, the share whose neighbour has it too.
        let agreement = |images: &Images, found: &[(usize, f32)], is_wanted: &dyn Fn(&str) -> bool| {
            let pairs = (0..found.len()).filter_map(|at| images.class(at).zip(training.class(found[at].0)));
            let agreed: Vec<bool> = pairs.filter(|(own, _)| is_wanted(own)).map(|(own, near)| own == near).collect();
            (!agreed.is_empty()).then(|| agreed.iter().filter(|&&same| same).count() as f64 / agreed.len() as f64)
        };
        let share = |class: crate::Class| Share {
            generated: of_samples.iter().filter(|found| training.class(found.0) == Some(&class.name)).count() as f64
                / samples.count() as f64,
            real: class.images as f64 / training.count() as f64,
            as_asked: agreement(samples, &of_samples, &|own| own == class.name),
            class: class.name,
        };
        Self {
            classes: training.by_class().0.into_iter().map(share).collect(),
            classifier_accuracy: agreement(test, &of_test, &|_| true),
            generated_distance: median(&of_samples),
            test_distance: median(&of_test),
        }
    }
}
