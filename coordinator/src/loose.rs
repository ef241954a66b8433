//! Binning and calibration for rows that belong to no job, as a stream's do.

use rarebag_model::{Calibration, Input, Trees};
use rarebag_numeric::hash::{below, keyed};
use rarebag_tree::{Binned, Fitted, Loss, Rows};

use crate::{
    calibrate::Regression,
    levels::{Evidence, PARTS},
    numbers::{self, NumberInput},
    pool::Legend,
};

/// What turns the columns and bins of [`bin`]'s rows back into features and values.
pub struct Inputs(Vec<(Input, Option<Vec<f32>>)>);

/// Bins rows of two classes, with edges from the rows at `sample`.
///
/// Where `is_text` holds, a feature's cells are whole numbers from 0, and each of its inputs has one rank for each
/// number up to the highest here, and then one for any higher.
pub fn bin(
    columns: &[Vec<f32>],
    is_text: &[bool],
    targets: Vec<f32>,
    weights: Vec<f32>,
    sample: &[u32],
) -> (Rows, Inputs) {
    let parts: Vec<u8> = (0..targets.len() as u64).map(|row| below(keyed(1, row), PARTS) as u8).collect();
    let evidence = Evidence::new(Loss::Logistic, &targets, &weights, &parts);
    let (mut inputs, mut cells) = (Vec::new(), Vec::new());
    for (feature, values) in columns.iter().enumerate() {
        if !is_text[feature] {
            for NumberInput { input, edges, bins } in numbers::bin(feature, values, sample) {
                inputs.push((input, Some(edges)));
                cells.push(bins);
            }
            continue;
        }
        // Levels that are absent here share slot 0, so the work follows the rows and not the vocabulary.
        let highest = values.iter().fold(0, |highest, &level| highest.max(level as usize));
        let (mut slots, mut count) = (vec![0u32; highest + 2], 0);
        let slot_of = |&level: &f32| {
            let slot = &mut slots[level as usize];
            if *slot == 0 {
                count += 1;
                *slot = count;
            }
            *slot
        };
        let local: Vec<u32> = values.iter().map(slot_of).collect();
        for ranked in evidence.rank(count as usize + 1, &local) {
            let ranks = slots.iter().map(|&slot| ranked.ranks[slot as usize]).collect();
            inputs.push((Input::Levels { feature: feature as u32, ranks }, None));
            cells.push(ranked.cells);
        }
    }
    let mut bins = Binned::new(targets.len(), cells.len());
    bins.columns_mut().zip(&cells).for_each(|(to, from)| to[..from.len()].copy_from_slice(from));
    (Rows { bins, targets, weights }, Inputs(inputs))
}

impl Inputs {
    /// The member as it is stored, or `None` if `fitted` does not belong to these inputs.
    pub fn translate(&self, fitted: &Fitted) -> Option<Trees> {
        Legend(self.0.iter().map(|(input, edges)| (input.clone(), edges.as_deref())).collect()).translate(fitted)
    }
}

/// The line from `scores` to the log-odds of `targets`. Its slope is pulled toward 1 with this `strength`.
pub fn calibrate(scores: Vec<f32>, targets: &[f32], weights: &[f32], strength: f64) -> Calibration {
    let regression = Regression { loss: Loss::Logistic, inputs: &[scores], targets, weights };
    let (slopes, intercept) = regression.fit(&[1.0], strength, 0.1);
    Calibration { slope: slopes[0], intercept }
}
