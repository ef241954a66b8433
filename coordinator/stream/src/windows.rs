//! The default method's members: boosted trees on windows of several lengths.
//!
//! Short windows follow a change at once, and long ones are sharper while nothing changes. Each class has the same
//! quota of rows in every window, so a longer one adds rare rows and thins abundant ones: the ratios vary with it.
//! No plan depends on the ensemble, so members for many chunks can be fitted at a time.

use std::sync::Arc;

use rarebag_coordinator::Effort;
use rarebag_numeric::hash::keyed;
use rarebag_numeric::math::ln;
use rarebag_tree::{Growth, Loss, TreeSettings};
use serde::{Deserialize, Serialize};

use crate::StreamSettings;
use crate::member::Exercise;
use crate::memory::{Memory, Window};
use crate::rows::Rows;

/// One length of window, and the members that are fitted on it.
struct Tier {
    /// In shortest windows.
    length: usize,
    /// The chunks from one member to the next.
    period: u64,
    /// The most rows of each side, in chunks.
    quota: usize,
    trees: f32,
    depth: u32,
    leaves: u32,
}

pub const TIERS: usize = 4;
const SHAPES: [Tier; TIERS] = [
    Tier { length: 1, period: 1, quota: 1, trees: 16.0, depth: 5, leaves: 12 },
    Tier { length: 3, period: 2, quota: 2, trees: 24.0, depth: 5, leaves: 16 },
    Tier { length: 9, period: 8, quota: 4, trees: 32.0, depth: 6, leaves: 20 },
    Tier { length: 27, period: 32, quota: 4, trees: 48.0, depth: 6, leaves: 32 },
];
/// The shortest window has a chunk's rows, and reaches back until each side has this many.
const FEWEST_ROWS: usize = 16;
/// Quotas are counted in chunks of at least this many rows.
const SMALLEST_UNIT: usize = 1000;
/// A member's learning rate times its trees.
const TOTAL_RATE: f32 = 7.0;
/// Each tree sees this many columns, or a quarter of them if that is more.
const FEWEST_COLUMNS: f32 = 5.0;

/// One member to fit.
pub struct Plan {
    pub class: u16,
    pub tier: usize,
    /// The share of its window that the latest chunk is.
    pub freshness: f64,
    window: Window,
    chances: [f32; 2],
    effort: Effort,
    seed: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Windows {
    memory: Memory,
    plans: u64,
}

impl Windows {
    /// Remembers the stream's chunk with this `number`, and plans members for each of `heads`.
    pub fn plan(
        &mut self,
        chunk: Arc<Rows>,
        number: u64,
        (classes, heads): (usize, &[u16]),
        settings: &StreamSettings,
    ) -> Vec<Plan> {
        let unit = settings.chunk.max(SMALLEST_UNIT);
        let (seed, most) = (keyed(settings.seed, number), unit * SHAPES[TIERS - 1].quota);
        self.memory.push(chunk, classes, most, seed);
        let mut plans = Vec::new();
        for &class in heads {
            let is_enough =
                |[others, own]: [usize; 2]| own.min(others) >= FEWEST_ROWS && own + others >= settings.chunk;
            let (shortest, mut planned) = (self.memory.reach(class, is_enough), 0);
            for (tier, &Tier { length, period, quota, .. }) in SHAPES.iter().enumerate() {
                let length = (shortest * length).min(self.memory.len());
                // The longer tiers take turns, and none repeats a shorter one's window.
                if number % period != period / 2 || length <= planned {
                    continue;
                }
                let window = self.memory.window(class, length);
                if window.counts.contains(&0) {
                    continue;
                }
                let mut wanted = window.counts.map(|count| count.min(quota * unit) as f32);
                if let Some(ratios) = &settings.ratios {
                    let ratio = ratios[(self.plans % ratios.len() as u64) as usize].abundant_per_rare() as f32;
                    wanted[0] = (wanted[1] * ratio).max(FEWEST_ROWS as f32).min(most.min(window.counts[0]) as f32);
                }
                let chances = [0, 1].map(|side| wanted[side] / window.counts[side] as f32);
                let (freshness, seed) = (1.0 / window.len() as f64, keyed(seed, self.plans));
                plans.push(Plan { class, tier, freshness, window, chances, effort: settings.effort, seed });
                (planned, self.plans) = (length, self.plans + 1);
            }
        }
        plans
    }
}

impl Plan {
    pub fn exercise(&self) -> Exercise {
        let rows = self.window.sample(self.chances);
        let work = match self.effort {
            Effort::Quick => 0.5,
            Effort::Standard => 1.0,
            Effort::Thorough => 4.0,
        };
        let Tier { trees, depth, leaves, .. } = SHAPES[self.tier];
        let settings = TreeSettings {
            loss: Loss::Logistic,
            growth: Growth::Boosting { learning_rate: (TOTAL_RATE / (trees * work)).min(0.7), patience: u32::MAX },
            trees: (trees * work) as u32,
            depth,
            leaves,
            column_share: (FEWEST_COLUMNS / rows.columns.len() as f32).clamp(0.25, 1.0),
            row_share: 0.3,
            shrinkage: 2.0,
        };
        let shift = ln(f64::from(self.chances[0] / self.chances[1]));
        Exercise { rows, class: self.class, weights: None, settings, shift, seed: self.seed }
    }
}
