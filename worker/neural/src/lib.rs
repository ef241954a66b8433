//! The layers, losses and optimiser that both GANs share.
//!
//! candle holds the tensors and differentiates the graph. Its CPU kernels are several times slower than PyTorch's, so
//! each layer is one operation of ours. A tensor is `[features, batch]`, with a column for each example: vectors then
//! run along the batch, so a layer of one channel is as efficient as a wide one, and no weights are rearranged.
//!
//! No result depends on the number of threads or on the vector instructions.
//!
//! ```
//! use rarebag_neural::{Activation, Adam, Mode, Network, loss_as_fake, loss_as_real, normal};
//!
//! let mut rng = rarebag_numeric::hash::rng(0);
//! let mut judge = Network::dense(&[2, 16, 1], Activation::Leaky, &mut rng);
//! let mut adam = Adam::new(&judge, 0.01, 0.5);
//! let (real, fake) = ((normal(2, 64, 1.0, &mut rng) + 6.0)?, normal(2, 64, 1.0, &mut rng));
//! for _ in 0..100 {
//!     let on_real = loss_as_real(&judge.forward(&real, Mode::Learn)?)?;
//!     (on_real + loss_as_fake(&judge.forward(&fake, Mode::Learn)?)?)?.backward()?;
//!     adam.step(&mut judge);
//! }
//! assert!(loss_as_real(&judge.forward(&fake, Mode::Infer)?)?.to_scalar::<f32>()? > 3.0);
//! # Ok::<(), rarebag_neural::Error>(())
//! ```

mod adam;
pub mod check;
mod finish;
mod layer;
mod loss;
mod network;
mod pool;
pub mod product;
mod tensors;
#[cfg(test)]
mod tests;
mod wiring;

pub use adam::Adam;
pub use candle_core::{Error, Result, Tensor};
pub use finish::Activation;
pub use layer::{Mode, Plan};
pub use loss::{exp_below_zero, loss_as_fake, loss_as_real, softmax_blocks};
pub use network::Network;
pub use tensors::{gumbel, normal, one_hot, tensor, values};
pub use wiring::{Grid, Window, Wiring};
