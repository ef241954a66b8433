//! The noise through which the discriminator sees every image.
//!
//! With few or simple images it soon tells real from generated without fail, and the generator then learns nothing.
//! Noise makes the two overlap, but hides detail. So there is only as much as keeps the contest even.

use crate::gan::Losses;

/// The discriminator's loss to hold. Guessing gives 1.39.
const AIM: f32 = 1.1;
/// The change in one step, for each unit that the loss is off.
const GAIN: f32 = 0.004;

/// The noise's deviation, where black to white is one. It follows from the losses so far, so it is not stored.
#[derive(Clone, Copy)]
pub(crate) struct Haze(pub f32);

impl Haze {
    /// A run starts here. More would hide so much that the generator could speckle its images unseen.
    pub const THICKEST: Self = Self(0.5);

    pub fn after(self, losses: &Losses) -> Self {
        Self((self.0 + GAIN * (AIM - losses.discriminator)).clamp(0.0, Self::THICKEST.0))
    }
}
