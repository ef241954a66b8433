//! All heads, and the decisions that they make.

use rarebag_coordinator::{TrainError, rare_class};
use rarebag_metrics::{Threshold, most_probable};
use rarebag_model::Combine;
use rarebag_table::Label;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::head::{Head, Scores};
use crate::rows::Rows;

/// Fewer recent rare rows than this say nothing about a threshold.
const FEWEST_TELLING_ROWS: f32 = 3.0;

/// Until so many rows have a third class, they count as abundant: a mistyped label must not end the threshold's rule.
const FEWEST_OTHER_ROWS: usize = 5;

/// Which classes the chunks have shown.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Classes {
    /// All of them, and those that are predicted.
    pub seen: usize,
    pub count: usize,
    /// The rows of classes past the first two.
    other_rows: usize,
    /// Settled when the second class comes.
    pub rare: Option<u16>,
}

impl Classes {
    /// Allows for a chunk. `names` are those of all classes that have been read.
    pub fn see(&mut self, chunk: &Rows, names: &[String], asked: Option<&str>) -> Result<(), TrainError> {
        let before = self.count;
        self.seen = chunk.classes.iter().map(|&class| usize::from(class) + 1).fold(self.seen, usize::max);
        self.other_rows += chunk.classes.iter().filter(|&&class| class >= 2).count();
        self.count = if self.other_rows < FEWEST_OTHER_ROWS { self.seen.min(2) } else { self.seen };
        if before == 2 && self.count > 2 {
            tracing::warn!("{:?} is a third class: from here on, the most probable class is predicted", names[2]);
        }
        if self.count != 2 || before == 2 {
            return Ok(());
        }
        let names = &names[..2];
        self.rare = Some(match asked {
            Some(asked) => Label::new("", names.to_vec()).class_of(asked).ok_or_else(|| TrainError::Flag {
                flag: "--rare",
                reason: format!("{asked:?} is not a class; the stream has {:?} and {:?}", names[0], names[1]),
            })?,
            None => {
                // Shares may drift, so a class that says yes is the one to find however common it is at first.
                let is_yes =
                    |name: &String| ["1", "1.0", "true", "yes"].iter().any(|yes| name.eq_ignore_ascii_case(yes));
                let count = |class: u16| chunk.classes.iter().filter(|&&own| own == class).count();
                let counts = [if before == 1 { usize::MAX } else { count(0) }, count(1)];
                rare_class(names, &if names.iter().any(is_yes) { [0, 0] } else { counts })
            }
        });
        Ok(())
    }

    /// The classes that need a head.
    pub fn heads(&self) -> Vec<u16> {
        if self.count > 2 { (0..self.count as u16).collect() } else { self.rare.into_iter().collect() }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ensemble {
    pub classes: Classes,
    /// As [`Classes::heads`] lists them.
    pub heads: Vec<Head>,
    pub threshold: f64,
}

/// A row's predicted class, and the probability of the rare class or, among several, of the predicted one.
pub type Decision = (u16, f32);

impl Ensemble {
    pub fn has_members(&self) -> bool {
        self.heads.iter().any(|head| !head.seats.is_empty())
    }

    pub fn score(&self, rows: &Rows) -> Vec<Scores> {
        let together = (1 << 13) / rows.len().max(1);
        self.heads.par_iter().with_min_len(together).map(|head| head.score(rows)).collect()
    }

    /// Decides each of `rows` rows, unless there is no member yet.
    pub fn decide(&self, scores: &[Scores], rows: usize) -> Vec<Option<Decision>> {
        match &self.heads[..] {
            _ if !self.has_members() => vec![None; rows],
            &[Head { class, .. }] => {
                let decide = |&share: &f32| Some((class ^ u16::from(f64::from(share) < self.threshold), share));
                scores[0].probabilities.iter().map(decide).collect()
            }
            _ => {
                let decide = |row: usize| {
                    let shares = scores.iter().map(|head| f64::from(head.probabilities[row]));
                    let best = most_probable(shares.clone());
                    Some((best as u16, scores[best].probabilities[row] / shares.sum::<f64>() as f32))
                };
                (0..rows).map(decide).collect()
            }
        }
    }

    /// Adds a head for each class that needs one.
    pub fn grow(&mut self, classes: Classes, combine: Combine) {
        self.classes = classes;
        for (at, class) in classes.heads().into_iter().enumerate() {
            if self.heads.get(at).is_none_or(|head| head.class != class) {
                self.heads.insert(at, Head::new(class, combine));
            }
        }
    }

    /// Chooses the threshold from the recent scores. Until they tell, it is one half.
    pub fn choose_threshold(&mut self, rule: Threshold) {
        self.threshold = match (rule, &self.heads[..]) {
            (Threshold::Fixed(threshold), _) => threshold,
            (_, [head]) if head.recent.telling_rows() >= FEWEST_TELLING_ROWS => {
                head.recent.ranking(head.calibration).curve().choose(rule).threshold
            }
            _ => 0.5,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_label_adds_no_class_and_a_run_of_them_does() {
        let (mut classes, names) = (Classes::default(), ["ok", "fraud", "fruad"].map(String::from));
        let mut see = |labels: &[u16]| {
            classes.see(&Rows { columns: Vec::new(), classes: labels.to_vec() }, &names, None).unwrap();
            classes.heads()
        };
        assert!(see(&[0, 0]).is_empty());
        assert_eq!(see(&[1, 1, 1, 2]), [1]);
        assert_eq!(see(&[2, 2, 2, 2]), [0, 1, 2]);
    }
}
