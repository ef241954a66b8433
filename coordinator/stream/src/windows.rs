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

use crate::member::Exercise;
use crate::memory::{HORIZON, Memory, Window};
use crate::rows::Rows;
use crate::{StreamSettings, knob};

/// The lengths of window.
pub const TIERS: usize = 4;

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

fn per_tier(name: &str, defaults: [f64; TIERS], tier: usize) -> f64 {
    knob(&format!("{name}{tier}"), defaults[tier])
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
        let unit = settings.chunk.max(1000);
        let (seed, most) = (keyed(settings.seed, number), unit * knob("Q3", 4.0) as usize);
        self.memory.push(chunk, classes, most, seed);
        let mut plans = Vec::new();
        for &class in heads {
            let fewest = knob("FEWEST", 16.0) as usize;
            let is_enough = |[others, own]: [usize; 2]| own.min(others) >= fewest && own + others >= settings.chunk;
            let (shortest, mut planned) = (self.memory.reach(class, is_enough), 0);
            for tier in 0..TIERS {
                let length = (shortest * per_tier("W", [1.0, 4.0, 16.0, 64.0], tier) as usize)
                    .min(HORIZON)
                    .min(self.memory.len());
                let period = per_tier("P", [1.0, 2.0, 8.0, 32.0], tier) as u64;
                if number % period != period / 2 || length <= planned {
                    continue;
                }
                let window = self.memory.window(class, length);
                if window.counts.contains(&0) {
                    continue;
                }
                let quota = per_tier("Q", [1.0, 2.0, 4.0, 4.0], tier) as f32 * unit as f32;
                let mut wanted = window.counts.map(|count| quota.min(count as f32));
                if let Some(ratios) = &settings.ratios {
                    let ratio = ratios[(self.plans % ratios.len() as u64) as usize].abundant_per_rare() as f32;
                    wanted[0] = (wanted[1] * ratio).max(fewest as f32).min(most.min(window.counts[0]) as f32);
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
        let trees = per_tier("T", [16.0, 24.0, 40.0, 48.0], self.tier) * work;
        let settings = TreeSettings {
            loss: Loss::Logistic,
            growth: Growth::Boosting { learning_rate: (knob("LR", 6.0) / trees).min(0.7) as f32, patience: u32::MAX },
            trees: trees as u32,
            depth: per_tier("D", [4.0, 4.0, 5.0, 6.0], self.tier) as u32,
            leaves: per_tier("L", [8.0, 12.0, 16.0, 24.0], self.tier) as u32,
            column_share: (knob("COLS", 8.0) as f32 / rows.columns.len() as f32)
                .clamp(knob("COL", 0.25) as f32, knob("COLMAX", 1.0) as f32),
            row_share: knob("ROWS", 0.4) as f32,
            shrinkage: knob("L2", 2.0) as f32,
        };
        let shift = ln(f64::from(self.chances[0] / self.chances[1]));
        Exercise { rows, class: self.class, weights: None, settings, shift, seed: self.seed }
    }
}
