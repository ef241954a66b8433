//! The ensemble as an ordinary model.

use rarebag_coordinator::Ratio;
use rarebag_model::{Calibration, HeldOut, Input, Model, Objective, Predictor};
use rarebag_table::ClosedSchema;

use crate::Stream;
use crate::head::{Head, Seat, UNLEARNT};

impl Stream {
    /// The ensemble as it stands, once it has members. Its held-out figures are those of all predictions so far, and
    /// its threshold's are those of recent ones.
    pub fn model(&self) -> Option<Model> {
        let (ensemble, record) = (&self.state.follower.ensemble, &self.state.follower.record);
        if !ensemble.has_members() {
            return None;
        }
        let ClosedSchema { schema, levels, classes } = self.schema.close(ensemble.classes.count);
        let learner = if self.settings.biased.is_some() { "gain-ratio" } else { "boosting" };
        let (objective, heads) = match &ensemble.heads[..] {
            [head] => {
                let curve = head.recent.ranking_of_rows(head.calibration).curve();
                let mut choice = curve.choose(rarebag_metrics::Threshold::Fixed(ensemble.threshold));
                (choice.rule, choice.met) = (self.settings.threshold, curve.choose(self.settings.threshold).met);
                let rare = u16::from(classes[1] == usize::from(head.class));
                (Objective::TwoClasses { rare, choice, curve }, vec![store(head, learner, &levels)])
            }
            heads => {
                (Objective::Classes, classes.iter().map(|&class| store(&heads[class], learner, &levels)).collect())
            }
        };
        let mut settings = serde_json::to_value(&self.settings).expect("settings are plain data");
        settings["method"] = "stream".into();
        let held_out = HeldOut { rows: self.overall().model.rows, metrics: record.metrics(ensemble.classes) };
        Some(Model { schema, settings, objective, heads, held_out, detectors: Vec::new(), fisher: Vec::new() })
    }
}

/// `levels` are the stream's values of each feature's levels, in the model's order.
fn store(head: &Head, learner: &str, levels: &[Vec<usize>]) -> rarebag_model::Head {
    let member = |Seat { member, weight, loss, .. }: &Seat| {
        let mut trees = member.trees.clone();
        for input in &mut trees.inputs {
            if let Input::Levels { feature, ranks } = input {
                let values = levels[*feature as usize].iter().chain(&[usize::MAX, 0]);
                *ranks = values.map(|&value| ranks[value.min(ranks.len() - 1)]).collect();
            }
        }
        let [abundant, rare] = member.counts;
        rarebag_model::Member {
            learner: learner.to_owned(),
            ratio: Ratio::of_counts(rare, abundant).to_string(),
            rare_rows: rare as u64,
            abundant_rows: abundant as u64,
            score: 0.0 - loss,
            weight: *weight,
            predictor: Predictor::Trees(trees),
        }
    };
    let (combine, calibration) = match head.seats.is_empty() {
        true => (Default::default(), Calibration { slope: 1.0, intercept: UNLEARNT }),
        false => (head.combine, head.calibration),
    };
    rarebag_model::Head { members: head.seats.iter().map(member).collect(), combine, calibration }
}
