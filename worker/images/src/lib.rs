//! The convolutional GAN for images (DCGAN, Radford and others, 2015), and its Parzen score.
//!
//! Equal images and settings give equal checkpoints, whatever the threads and however often training was resumed.

mod checkpoint;
mod design;
mod distances;
mod gan;
mod haze;
mod images;
mod sampler;
mod score;
#[cfg(test)]
mod tests;

pub use checkpoint::CheckpointError;
pub use design::Settings;
pub use gan::{Gan, Losses, Source, TrainError, Trainer};
pub use images::{Class, Images, Shape};
pub use sampler::{Sampler, apportion};
pub use score::{Coverage, HeldOut, Parzen, Share, k_means};
