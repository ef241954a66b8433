//! The settings, and the layers that follow from them.

use std::ops::RangeInclusive;

use rarebag_neural::{Activation, Grid, Plan, Window, Wiring};
use serde::{Deserialize, Serialize};

use crate::images::Shape;

/// Dimensions of the generator's noise.
pub(crate) const NOISE: usize = 100;
/// Units of the hidden dense layer for each channel of the first convolution.
const UNITS_PER_CHANNEL: usize = 16;
/// An image is halved twice, and then until no side is longer than this.
const COARSEST_SIDE: usize = 8;

/// All that decides a run, apart from the images and the number of steps.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Settings {
    /// Channels of the first convolution. Each later one doubles them.
    pub width: usize,
    /// Whether both networks are told the class.
    pub conditional: bool,
    /// Whether hidden layers are normalised over the batch.
    pub batch_norm: bool,
    /// Whether the discriminator halves an image by max pooling, and not by the convolution's stride.
    pub pooling: bool,
    /// Whether the generator ends in a sigmoid, and not tanh.
    pub sigmoid: bool,
    /// Whether the discriminator sees images through noise while it is winning.
    pub input_noise: bool,
    /// Real images in a step, and as many generated ones.
    pub batch: usize,
    /// Adam's learning rate.
    pub rate: f32,
    /// Decides every draw.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            width: Self::NARROW,
            conditional: false,
            batch_norm: true,
            pooling: false,
            sigmoid: false,
            input_noise: true,
            batch: 128,
            rate: Self::rate_for(Self::NARROW),
            seed: 0,
        }
    }
}

impl Settings {
    /// The width that suits a CPU.
    pub const NARROW: usize = 16;
    /// The published network's width.
    pub const FULL: usize = 64;
    /// The widths allowed.
    pub const WIDTHS: RangeInclusive<usize> = 1..=64;
    /// The batch sizes allowed.
    pub const BATCHES: RangeInclusive<usize> = 2..=512;

    /// The published learning rate at the full width. A narrower layer needs longer steps to change as much.
    pub fn rate_for(width: usize) -> f32 {
        (2e-4 * (Self::FULL as f32 / width as f32)).min(2e-3)
    }

    /// Whether `rate` can be a learning rate.
    pub fn is_rate(rate: f32) -> bool {
        rate > 0.0 && rate <= 1.0
    }

    pub(crate) fn is_valid(&self) -> bool {
        Self::WIDTHS.contains(&self.width) && Self::BATCHES.contains(&self.batch) && Self::is_rate(self.rate)
    }

    /// What the networks use for black. White is one.
    pub(crate) fn black(&self) -> f32 {
        if self.sigmoid { 0.0 } else { -1.0 }
    }

    /// The convolutions from the image inward, and the features that the last one gives.
    fn windows(&self, shape: Shape) -> (Vec<Window>, usize) {
        let (mut windows, mut fine): (_, Grid) = (Vec::new(), shape.grid());
        while windows.len() < 2 || fine.height.max(fine.width) > COARSEST_SIDE {
            let window = Window { fine, channels: self.width << windows.len(), stride: 2 };
            fine = window.coarse();
            windows.push(window);
        }
        (windows, fine.features())
    }

    fn hidden(&self, wiring: Wiring, activation: Activation) -> Plan {
        Plan { wiring, normalised: self.batch_norm, activation, pooled: false }
    }

    pub(crate) fn generator(&self, shape: Shape, classes: usize) -> Vec<Plan> {
        let ((windows, features), units) = (self.windows(shape), self.width * UNITS_PER_CHANNEL);
        let dense =
            [(NOISE + classes, units), (units, features)].map(|(inputs, outputs)| Wiring::Dense { inputs, outputs });
        let wirings = dense.into_iter().chain(windows[1..].iter().rev().copied().map(Wiring::Transposed));
        let activation = if self.sigmoid { Activation::Sigmoid } else { Activation::Tanh };
        let last = Plan { wiring: Wiring::Transposed(windows[0]), normalised: false, activation, pooled: false };
        wirings.map(|wiring| self.hidden(wiring, Activation::Relu)).chain([last]).collect()
    }

    /// It gives a logit that all classes share, and then each class's addition to it.
    pub(crate) fn discriminator(&self, shape: Shape, classes: usize) -> Vec<Plan> {
        let ((windows, features), units) = (self.windows(shape), self.width * UNITS_PER_CHANNEL);
        let halving = |(depth, window): (usize, Window)| Plan {
            wiring: Wiring::Convolution(if self.pooling { Window { stride: 1, ..window } } else { window }),
            normalised: self.batch_norm && depth > 0,
            activation: Activation::Leaky,
            pooled: self.pooling,
        };
        let hidden = self.hidden(Wiring::Dense { inputs: features, outputs: units }, Activation::Leaky);
        let wiring = Wiring::Dense { inputs: units, outputs: 1 + classes };
        let last = Plan { wiring, normalised: false, activation: Activation::Linear, pooled: false };
        windows.into_iter().enumerate().map(halving).chain([hidden, last]).collect()
    }
}
