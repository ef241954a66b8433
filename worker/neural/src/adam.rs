//! Adam (Kingma and Ba, 2015), in one pass over the weights.

use fearless_simd::dispatch;
use rarebag_numeric::{
    math::{exp, ln},
    simd::level,
};
use rayon::prelude::*;

use crate::finish::BLOCK;
use crate::network::Network;

const BETA2: f32 = 0.999;
const EPSILON: f32 = 1e-8;

/// The optimiser of one network.
#[derive(Clone)]
pub struct Adam {
    /// The learning rate.
    pub rate: f32,
    /// How much of the gradient's running mean each step keeps.
    pub beta1: f32,
    /// Steps taken.
    pub steps: u64,
    /// The running mean of each weight's gradient.
    pub means: Vec<f32>,
    /// The running mean of its square.
    pub squares: Vec<f32>,
}

impl Adam {
    /// An optimiser that has taken no step.
    pub fn new(network: &Network, rate: f32, beta1: f32) -> Self {
        Self { rate, beta1, steps: 0, means: vec![0.0; network.parameters()], squares: vec![0.0; network.parameters()] }
    }

    /// Moves the weights against the gradient that `backward` left in the network, and clears it.
    pub fn step(&mut self, network: &mut Network) {
        self.steps += 1;
        let filled = |beta: f32| 1.0 - exp(ln(beta.into()) * self.steps as f64);
        let (beta1, root) = (self.beta1, filled(BETA2).sqrt());
        let (rate, epsilon) = ((f64::from(self.rate) * root / filled(beta1)) as f32, EPSILON * root as f32);
        let mut start = 0;
        for layer in &mut network.layers {
            let (means, squares) = (&mut self.means[start..], &mut self.squares[start..]);
            layer.update(|weights, gradient| {
                let [weights, gradient, means, squares] =
                    [weights, gradient, means, squares].map(|values| values.par_chunks_mut(BLOCK));
                (weights, gradient, means, squares).into_par_iter().for_each(|(weights, gradient, means, squares)| {
                    let all = weights.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares));
                    dispatch!(level(), _ => {
                        // Copies, which the compiler can see that no store changes.
                        let (rate, beta1, epsilon) = (rate, beta1, epsilon);
                        for ((weight, gradient), (mean, square)) in all {
                            let gradient = std::mem::take(gradient);
                            *mean = beta1 * *mean + (1.0 - beta1) * gradient;
                            *square = BETA2 * *square + (1.0 - BETA2) * gradient * gradient;
                            *weight -= rate * *mean / (square.sqrt() + epsilon);
                        }
                    });
                });
            });
            start += layer.plan.parameters();
        }
    }
}
