//! The members that tell one class from the rest, and how the default method weighs them.
//!
//! A member's *debt* is its log loss beyond the best member's, summed over the latest chunks with older ones fading.
//! Weights fall exponentially with debt, so they are nearly equal while members differ by chance, and a real change
//! moves them within one chunk.

use std::sync::Arc;

use fearless_simd::{dispatch, f32x16, prelude::*};
use rarebag_model::{Calibration, Combine};
use rarebag_numeric::math::{exp, ln, ln_lanes, sigmoid_all, sigmoid_lanes};
use rarebag_numeric::simd::level;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::member::Member;
use crate::recent::Recent;
use crate::rows::Rows;
use crate::windows::{Plan, TIERS};

/// The log-odds of a class that has no member yet.
pub const UNLEARNT: f64 = -16.0;
/// The fall in a weight's logarithm for each unit of debt.
const SHARPNESS: f64 = 0.06;
/// No more debt than this is carried to the next chunk, so a member can recover when its concept returns.
const MOST_OLD_DEBT: f64 = 40.0;
/// So many rows of the scarcer side halve a debt; but one chunk does no more than that.
const HALF_LIFE: f64 = 40.0;
const FORM_FADE: f64 = 0.9;
/// The least probability that a member is charged for, since the others temper a confident mistake.
const DOUBT: f32 = 0.005;

#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    pub member: Arc<Member>,
    /// Its share of the head.
    pub weight: f64,
    /// Its debt; in the biased-sampling method, its squared error on the latest chunk.
    pub loss: f64,
    /// Its tier, while it is that tier's newest member.
    pub newest_of: Option<usize>,
}

/// How the newest member of one tier has fared, whichever member that was. An untried member starts from this.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Form {
    debt: f64,
    /// Fading sums of its loss, and of the loss of knowing only the class rates.
    loss: f64,
    guessing: f64,
    /// How far its loss on the latest chunk was above what those sums foretold.
    surprise: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub class: u16,
    pub combine: Combine,
    pub seats: Vec<Seat>,
    pub calibration: Calibration,
    pub recent: Recent,
    forms: [Form; TIERS],
}

/// A head's outputs on some rows.
pub struct Scores {
    /// Each member's log-odds.
    pub members: Vec<Vec<f32>>,
    /// Their merged log-odds, before calibration.
    pub merged: Vec<f32>,
    pub probabilities: Vec<f32>,
}

impl Head {
    pub fn new(class: u16, combine: Combine) -> Self {
        let (seats, recent, forms) = Default::default();
        Self { class, combine, seats, calibration: Calibration { slope: 1.0, intercept: 0.0 }, recent, forms }
    }

    pub fn score(&self, rows: &Rows) -> Scores {
        // Sharing out a small block costs more than scoring it.
        let together = (1 << 16) / rows.len().max(1);
        let members: Vec<_> =
            self.seats.par_iter().with_min_len(together).map(|seat| seat.member.score(rows)).collect();
        let mut merged = vec![if self.seats.is_empty() { UNLEARNT as f32 } else { 0.0 }; rows.len()];
        for (outputs, seat) in members.iter().zip(&self.seats) {
            let shares = (self.combine == Combine::Probability).then(|| probabilities(outputs));
            let terms = shares.as_ref().unwrap_or(outputs);
            merged.iter_mut().zip(terms).for_each(|(sum, term)| *sum += seat.weight as f32 * term);
        }
        if self.combine == Combine::Probability && !self.seats.is_empty() {
            merged.iter_mut().for_each(|sum| *sum = self.combine.finish(f64::from(*sum)) as f32);
        }
        let mut probabilities: Vec<f32> = merged.iter().map(|&sum| self.calibration.apply(sum.into()) as f32).collect();
        sigmoid_all(&mut probabilities);
        Scores { members, merged, probabilities }
    }

    /// Charges each member for a chunk, seats the members that were fitted since, and drops the worst of the others.
    pub fn update(&mut self, scores: &Scores, targets: &[f32], fitted: Vec<(Plan, Member)>, most: usize) {
        let (rows, own) = (targets.len() as f64, f64::from(targets.iter().sum::<f32>()));
        let rate = (own + 0.5) / (rows + 1.0);
        let guessing = -own * ln(rate) - (rows - own) * ln(1.0 - rate);
        let fade = fading(own.min(rows - own), HALF_LIFE).max(0.5);
        let losses: Vec<f64> = scores.members.iter().map(|outputs| log_loss(outputs, targets)).collect();
        let mean = self.seats.iter().zip(&losses).map(|(seat, loss)| seat.weight * loss).sum::<f64>();
        let charge = |debt: f64, loss: f64| debt.min(MOST_OLD_DEBT) * fade + loss - mean;
        let mut forms = self.forms.map(|form| Form { debt: charge(form.debt, mean), surprise: 0.0, ..form });
        for (seat, &loss) in self.seats.iter_mut().zip(&losses) {
            seat.loss = charge(seat.loss, loss);
            if let Some(tier) = seat.newest_of {
                let form = self.forms[tier];
                let foretold = guessing * (form.loss + 1.0) / (form.guessing + 1.0);
                forms[tier] = Form {
                    debt: charge(form.debt, loss),
                    loss: form.loss * FORM_FADE + loss,
                    guessing: form.guessing * FORM_FADE + guessing,
                    surprise: (loss - foretold).max(0.0),
                };
            }
        }
        let mut newcomers = Vec::new();
        for (Plan { tier, freshness, .. }, member) in fitted.into_iter().take(most) {
            self.seats.iter_mut().filter(|seat| seat.newest_of == Some(tier)).for_each(|seat| seat.newest_of = None);
            // It has seen what surprised its forerunner, which may or may not last.
            let loss = forms[tier].debt - forms[tier].surprise * freshness / 2.0;
            newcomers.push(Seat { member: member.into(), weight: 0.0, loss, newest_of: Some(tier) });
        }
        self.seats.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        self.seats.truncate(most - newcomers.len());
        self.seats.extend(newcomers);
        let least = self.seats.iter().map(|seat| seat.loss).reduce(f64::min).unwrap_or(0.0);
        self.forms = forms.map(|form| Form { debt: form.debt - least, ..form });
        self.seats.iter_mut().for_each(|seat| seat.loss -= least);
        self.weigh(|debt| exp(-SHARPNESS * debt));
    }

    /// Shares the weight out in proportion to each member's `merit`, given its loss.
    pub fn weigh(&mut self, merit: impl Fn(f64) -> f64) {
        let total: f64 = self.seats.iter().map(|seat| merit(seat.loss)).sum();
        self.seats.iter_mut().for_each(|seat| seat.weight = merit(seat.loss) / total);
    }
}

/// What is left of the past after so many rows of the scarcer side, where `half_life` of them halve it.
pub fn fading(telling_rows: f64, half_life: f64) -> f64 {
    exp(-std::f64::consts::LN_2 * telling_rows / half_life)
}

pub fn probabilities(log_odds: &[f32]) -> Vec<f32> {
    let mut values = log_odds.to_vec();
    sigmoid_all(&mut values);
    values
}

/// The summed log loss.
fn log_loss(log_odds: &[f32], targets: &[f32]) -> f64 {
    let mut margins: Vec<f32> =
        log_odds.iter().zip(targets).map(|(odds, target)| odds * (2.0 * target - 1.0)).collect();
    margins.resize(margins.len().next_multiple_of(16), f32::MAX);
    dispatch!(level(), simd => {
        let mut total = f32x16::splat(simd, 0.0);
        for lanes in margins.as_chunks().0 {
            total -= ln_lanes(sigmoid_lanes(simd, f32x16::load_array_ref(simd, lanes)) * (1.0 - DOUBT) + DOUBT);
        }
        total.to_array().into_iter().map(f64::from).sum()
    })
}
