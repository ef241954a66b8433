//! Weighs the detectors and the trees into one head, on bags that none of them was fitted on.

use rarebag_machine::{Encoder, Function, Input, Machine};
use rarebag_metrics::{Ranking, Sample};
use rarebag_model::{Calibration, Combine, Detector, Head, Member, Predictor};

use super::{chunks::Judging, detectors::Found};
use crate::{
    Ratio, TrainError,
    goal::Goal,
    merge::{Fit, LEAST_SLOPE, SLOPE_STRENGTH, regress},
};

/// A margin of 1 is worth about these log-odds, until held-out bags say otherwise.
const USUAL_SLOPE: f64 = 2.0;
const USUAL_SLOPE_STRENGTH: f64 = 0.5;
/// The pull toward equal shares, which few bags cannot improve on.
const SHARE_STRENGTH: f64 = 30.0;

pub fn blend(
    goal: &Goal,
    trees: Option<Fit>,
    found: Vec<Found>,
    judging: Judging,
) -> Result<(Fit, Vec<Detector>), TrainError> {
    let Judging { bags: held_out, by_trees, .. } = judging;
    if held_out.rows.is_empty() {
        return Err(goal.job.cannot_hold_out());
    }
    let rare: Vec<bool> = held_out.iter().map(|(bag, _)| goal.is_rare(bag)).collect();
    let (mut groups, mut inputs, mut detectors) = (Vec::<Vec<Member>>::new(), Vec::<Vec<f32>>::new(), Vec::new());
    for Found { kind, detector, counts, ratio, judged } in found {
        let input = std::slice::from_ref(&judged);
        let (slopes, intercept) = regress(goal, &held_out, input, &[USUAL_SLOPE], USUAL_SLOPE_STRENGTH, LEAST_SLOPE);
        let line = Calibration { slope: slopes[0], intercept };
        let outputs: Vec<f64> = judged.iter().map(|&score| line.apply(score.into())).collect();
        let ranking = Ranking::new(&outputs, &rare, Sample { weights: Some(&held_out.weights), units: None });
        groups.push(vec![Member {
            learner: kind.to_string(),
            ratio: ratio.unwrap_or(Ratio::of_counts(counts.0, counts.1)).to_string(),
            rare_rows: counts.0 as u64,
            abundant_rows: counts.1 as u64,
            score: ranking.average_precision().map_or(0.0, |precision| precision.value),
            weight: 1.0,
            predictor: reader(goal.job.data.table.width() + detectors.len(), line),
        }]);
        inputs.push(outputs.into_iter().map(|output| output as f32).collect());
        detectors.push(detector);
    }
    // The trees come with a calibration, which is folded into their weights and the new intercept.
    let mut offsets = vec![0.0; groups.len()];
    if let Some(Fit { head: Head { mut members, calibration, .. }, .. }) = trees {
        members.iter_mut().for_each(|member| member.weight *= calibration.slope);
        groups.push(members);
        inputs.push(by_trees);
        offsets.push(calibration.intercept);
    }
    let equal = vec![1.0 / inputs.len() as f64; inputs.len()];
    let (shares, _) = regress(goal, &held_out, &inputs, &equal, SHARE_STRENGTH, 1e-3);
    let mix = |bag: usize| inputs.iter().zip(&shares).map(|(input, share)| f64::from(input[bag]) * share).sum::<f64>();
    let mixed = [(0..rare.len()).map(|bag| mix(bag) as f32).collect::<Vec<_>>()];
    let (slopes, intercept) = regress(goal, &held_out, &mixed, &[1.0], SLOPE_STRENGTH, LEAST_SLOPE);
    let line = Calibration { slope: slopes[0], intercept };
    let scores = mixed[0].iter().map(|&output| line.apply(output.into())).collect();

    let shared = |(group, share): (Vec<Member>, &f64)| {
        let share = *share;
        group.into_iter().map(move |member| Member { weight: member.weight * share, ..member })
    };
    let mut members: Vec<Member> = groups.into_iter().zip(&shares).flat_map(shared).collect();
    let total: f64 = members.iter().map(|member| member.weight).sum();
    members.iter_mut().for_each(|member| member.weight /= total);
    let offset = offsets.iter().zip(&shares).map(|(offset, share)| offset * share).sum();
    let calibration = Calibration { slope: line.slope * total, intercept: line.apply(offset) };
    Ok((Fit { head: Head { members, combine: Combine::LogOdds, calibration }, held_out, scores }, detectors))
}

/// The member that turns a detector's score, which is this feature of a bag, into log-odds.
fn reader(feature: usize, line: Calibration) -> Predictor {
    let encoder = Encoder { inputs: vec![Input::Scaled { column: feature as u32, centre: 0.0, scale: 1.0 }] };
    let function = Function::Linear { weights: vec![line.slope as f32] };
    Predictor::Machine(Machine { encoder, function, bias: line.intercept as f32 })
}
