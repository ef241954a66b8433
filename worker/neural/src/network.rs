//! Layers, one after another.

use candle_core::{Result, Tensor};
use rarebag_numeric::hash::Rng;
use rayon::prelude::*;

use crate::finish::{Activation, BLOCK, Moments};
use crate::layer::{Layer, Mode, Plan};
use crate::tensors::normal_values;
use crate::wiring::Wiring;

/// A stack of layers with their weights. A clone has weights of its own.
#[derive(Clone)]
pub struct Network {
    pub(crate) layers: Vec<Layer>,
}

impl Network {
    /// Weights are normal with the layer's `deviation`, shifts are zero, and scales are one.
    pub fn new(plans: &[Plan], deviation: impl Fn(Wiring) -> f32, rng: &mut Rng) -> Self {
        let layer = |&plan: &Plan| {
            let mut parameters = normal_values(plan.wiring.weights(), deviation(plan.wiring), rng);
            parameters.extend(std::iter::repeat_n(0.0, plan.wiring.outputs().channels));
            parameters.resize(plan.parameters(), 1.0);
            Layer::new(plan, parameters)
        };
        Self { layers: plans.iter().map(layer).collect() }
    }

    /// Dense layers through these widths, from the input's to the output's. The last layer is linear.
    pub fn dense(widths: &[usize], hidden: Activation, rng: &mut Rng) -> Self {
        let plan = |at: usize| Plan {
            wiring: Wiring::Dense { inputs: widths[at - 1], outputs: widths[at] },
            normalised: false,
            activation: if at + 1 < widths.len() { hidden } else { Activation::Linear },
            pooled: false,
        };
        Self::new(&Vec::from_iter((1..widths.len()).map(plan)), |wiring| (wiring.inputs() as f32).sqrt().recip(), rng)
    }

    /// The outputs for a batch, with a column for each example.
    pub fn forward(&self, input: &Tensor, mode: Mode) -> Result<Tensor> {
        self.layers.iter().try_fold(input.clone(), |values, layer| layer.forward(&values, mode))
    }

    /// Fixes the moments that [`Mode::Infer`] normalises by, at their means over these batches.
    pub fn measure(&mut self, batches: &[Tensor]) -> Result<()> {
        let mut means = vec![Vec::new(); self.layers.len()];
        for batch in batches {
            let mut values = batch.detach();
            for (layer, means) in self.layers.iter().zip(&mut means) {
                let (output, moments) = layer.measure(&values)?;
                values = output;
                means.resize(moments.len(), Moments { mean: 0.0, variance: 0.0 });
                for (total, seen) in means.iter_mut().zip(moments) {
                    total.mean += seen.mean / batches.len() as f64;
                    total.variance += seen.variance / batches.len() as f64;
                }
            }
        }
        for (layer, means) in self.layers.iter_mut().zip(means) {
            layer.moments = (!means.is_empty()).then(|| means.into());
        }
        Ok(())
    }

    /// Moves each weight toward `leader`'s, keeping the share `decay` of its own: a moving average.
    pub fn follow(&mut self, leader: &Self, decay: f32) {
        let blend = |(own, other): (&mut [f32], &[f32])| {
            own.iter_mut().zip(other).for_each(|(own, other)| *own += (1.0 - decay) * (other - *own));
        };
        for (layer, leader) in self.layers.iter_mut().zip(&leader.layers) {
            leader
                .read(|other| layer.edit(|own| own.par_chunks_mut(BLOCK).zip(other.par_chunks(BLOCK)).for_each(blend)));
        }
    }

    /// How many weights, shifts and scales there are.
    pub fn parameters(&self) -> usize {
        self.layers.iter().map(|layer| layer.plan.parameters()).sum()
    }

    /// Each layer's weights, shifts and scales, in turn.
    pub fn weights(&self) -> Vec<f32> {
        let mut weights = Vec::with_capacity(self.parameters());
        self.layers.iter().for_each(|layer| layer.read(|values| weights.extend_from_slice(values)));
        weights
    }

    /// Replaces what [`Network::weights`] gives.
    pub fn set_weights(&mut self, mut weights: &[f32]) {
        assert_eq!(weights.len(), self.parameters(), "a weight for each parameter");
        for layer in &mut self.layers {
            layer.edit(|values| values.copy_from_slice(weights.split_off(..values.len()).expect("counted above")));
        }
    }

    /// The gradient since it was last cleared, in the order of [`Network::weights`]. This clears it.
    pub fn take_gradient(&mut self) -> Vec<f32> {
        let mut all = Vec::with_capacity(self.parameters());
        for layer in &mut self.layers {
            layer.update(|_, gradient| all.extend(gradient.iter_mut().map(std::mem::take)));
        }
        all
    }
}
