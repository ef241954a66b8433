//! Compares gradients with finite differences.

use candle_core::{Result, Tensor};

use crate::network::Network;

/// Weights tried in each layer's weights, shifts and scales.
const TRIES: usize = 6;
/// A long step may cross a ReLU's corner and a short one drowns in rounding, so the closest of these counts.
const STEPS: [f32; 4] = [2e-2, 5e-3, 1e-3, 2e-4];

/// The largest gap between `backward`'s gradient and a central difference, as a share of the layer's largest gradient.
///
/// `loss` must run the network with [`crate::Mode::Learn`], and draw the same noise each time.
pub fn worst_gradient_error(network: &mut Network, loss: impl Fn(&Network) -> Result<Tensor>) -> Result<f64> {
    network.take_gradient();
    loss(network)?.backward()?;
    let (gradient, original) = (network.take_gradient(), network.weights());
    let (mut worst, mut start) = (0.0_f64, 0);
    for at in 0..network.layers.len() {
        let plan = network.layers[at].plan;
        let gradient = &gradient[start..][..plan.parameters()];
        let largest = gradient.iter().fold(f32::MIN_POSITIVE, |most, x| most.max(x.abs()));
        let (shifts, scales) = (plan.wiring.weights(), plan.wiring.weights() + plan.wiring.outputs().channels);
        let parts = [0..shifts, shifts..scales, scales..gradient.len()];
        for weight in parts.into_iter().flat_map(|part| part.clone().step_by((part.len() / TRIES) | 1)) {
            let mut loss_at = |offset: f32| {
                network.layers[at].edit(|weights| weights[weight] = original[start + weight] + offset);
                loss(network)?.to_scalar::<f32>()
            };
            let mut closest = f32::INFINITY;
            for step in STEPS {
                closest = closest.min(((loss_at(step)? - loss_at(-step)?) / (2.0 * step) - gradient[weight]).abs());
            }
            network.set_weights(&original);
            worst = worst.max(f64::from(closest / largest));
        }
        start += gradient.len();
    }
    Ok(worst)
}
