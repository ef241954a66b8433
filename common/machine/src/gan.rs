//! What a conditional GAN is trained on, and what is kept of it.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// One class's encoded rows. Each has some numbers, and then some choices among a few slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GanClass {
    /// The least and the greatest value of each row's numbers. Training draws between them, which spreads ties out.
    pub spans: Array2<[f32; 2]>,
    /// The slot that each row takes in each choice.
    pub slots: Array2<u8>,
}

/// All that is needed to train one conditional GAN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GanLesson {
    /// The turns that each network gets.
    pub steps: usize,
    /// The units in each of a network's two hidden layers.
    pub hidden: usize,
    /// The slots in each choice.
    pub choices: Vec<u8>,
    /// The classes that it is conditioned on.
    pub classes: Vec<GanClass>,
}

/// A trained generator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generator {
    /// A moving average of its weights over the last steps.
    pub weights: Vec<f32>,
}

impl GanLesson {
    /// The most steps.
    pub const MOST_STEPS: usize = 1_000_000;
    /// The most units in a layer.
    pub const MOST_HIDDEN: usize = 2048;

    /// The numbers in a row.
    pub fn numbers(&self) -> usize {
        self.classes.first().map_or(0, |class| class.spans.ncols())
    }

    /// Whether the parts agree in size and the numbers are usable. Check any lesson that comes from outside.
    pub fn is_valid(&self) -> bool {
        let fits = |GanClass { spans, slots }: &GanClass| {
            spans.nrows() > 0
                && [spans.dim(), slots.dim()] == [self.numbers(), self.choices.len()].map(|size| (spans.nrows(), size))
                && spans.iter().flatten().all(|end| end.is_finite())
                && slots.iter().zip(self.choices.iter().cycle()).all(|(slot, size)| slot < size)
        };
        (1..=Self::MOST_STEPS).contains(&self.steps)
            && (1..=Self::MOST_HIDDEN).contains(&self.hidden)
            && (!self.classes.is_empty() && self.numbers() + self.choices.len() > 0)
            && self.classes.iter().all(fits)
    }
}
