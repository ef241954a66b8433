//! How many rows of each class a sample of a long table holds.

use rarebag_table::{Census, Dataset, Draw, Target};

use super::Wants;
use crate::{Effort, Method, Settings, job::typical_weight, recipe};

/// For each rare row that a sample may hold, it may hold this many others.
const OTHERS_PER_RARE_ROW: f64 = 2.4;
/// What members of uniform chunks draw between them by default, for each rare row.
const UNIFORM_PER_RARE_ROW: f64 = 25.0;
/// Abundant rows beyond those of the chunks, so that even a few rare rows are judged against many.
const JUDGING_ROWS: f64 = 20_000.0;
/// However light a row is, it has this share of the mean chance.
const LEAST_SHARE: f64 = 0.1;
/// A row that weighs over this many times the mean of its class is drawn more often.
const HEAVY: f64 = 2.0;
/// The first sample, which shows what columns hold, is this share of the second. A column of codes that are nearly
/// all different in it would have too few rows for each code in the second.
const FIRST_SHARE: f64 = 0.25;
/// But it has this many rows of each class.
const FIRST_ROWS: f64 = 4096.0;
/// A sample that would be more than this share of its table is not worth the passes.
const LARGEST_SHARE: f64 = 0.75;

pub(super) struct Quota {
    /// Each class's rows, or all rows if the label is a number.
    counts: Vec<f64>,
    /// How many of them are drawn uniformly.
    uniform: Vec<f64>,
    /// The class whose rows are also drawn by a pilot's grades, and how many that draws.
    pub focused: Option<(usize, f64)>,
}

/// The most rare rows that are kept. More would hardly change members of the size that an effort allows.
fn most_rare_rows(effort: Effort) -> f64 {
    match effort {
        Effort::Quick => 250_000.0,
        Effort::Standard => 1_000_000.0,
        Effort::Thorough => 8_000_000.0,
    }
}

impl Quota {
    /// `None` if it would hold most of the table.
    pub fn new(wants: Wants, census: &Census) -> Option<Self> {
        let (rows, Settings { effort, max_rows, .. }) = (census.rows() as f64, wants.settings);
        let allowed = max_rows.map_or(f64::INFINITY, |rows| rows as f64 / (1.0 + OTHERS_PER_RARE_ROW));
        let most_rare = most_rare_rows(*effort).min(allowed);
        let counts = Vec::from_iter(census.classes().iter().map(|class| class.rows as f64));
        let quota = match counts[..] {
            [] | [_] => Self { counts: vec![rows], uniform: vec![most_rare * OTHERS_PER_RARE_ROW], focused: None },
            [first, second] => Self::of_two_classes(wants, [first, second], most_rare),
            _ => {
                let each = level(&counts, most_rare * OTHERS_PER_RARE_ROW);
                Self { uniform: vec![each; counts.len()], counts, focused: None }
            }
        };
        (max_rows.is_some() || quota.rows() < rows * LARGEST_SHARE).then_some(quota)
    }

    fn of_two_classes(wants: Wants, counts: [f64; 2], most_rare: f64) -> Self {
        let abundant = usize::from(counts[1] > counts[0]);
        let (rare, most) = (counts[1 - abundant].min(most_rare), most_rare * OTHERS_PER_RARE_ROW);
        let ratios = wants.settings.ratios.iter().flatten().map(|ratio| ratio.abundant_per_rare());
        let asked = recipe::SAMPLE_CHUNKS * rare * ratios.fold(0.0, f64::max);
        let wanted = |rows: f64| (rows + JUDGING_ROWS).min(most).max(asked).min(counts[abundant]);
        let thinned = (counts[0] + counts[1]) * rare / counts[1 - abundant];
        let focused = wanted(recipe::SAMPLE_CHUNKS * recipe::abundant_per_chunk(rare, thinned, wants.settings.effort));
        let is_uniform = |method: &Method| method.can_sample() && *method != Method::Focused;
        let mut uniform = vec![rare; 2];
        uniform[abundant] = match wants.methods.iter().any(is_uniform) {
            true => wanted(rare * UNIFORM_PER_RARE_ROW + 4.0 * JUDGING_ROWS),
            false => focused * LEAST_SHARE,
        };
        let focused = wants.methods.contains(&Method::Focused).then_some((abundant, focused));
        Self { counts: counts.into(), uniform, focused }
    }

    /// About how many rows of a class are drawn.
    fn of_class(&self, class: usize) -> f64 {
        let focused = self.focused.filter(|focused| focused.0 == class).map_or(0.0, |focused| focused.1);
        // The two draws overlap in all but the rows that the pilot favours.
        (self.uniform[class] + focused / 2.0).max(focused).min(self.counts[class])
    }

    /// About how many rows are drawn.
    pub fn rows(&self) -> f64 {
        (0..self.counts.len()).map(|class| self.of_class(class)).sum()
    }

    /// About how many rows of the smallest class are drawn.
    pub fn fewest(&self) -> f64 {
        (0..self.counts.len()).map(|class| self.of_class(class)).fold(f64::INFINITY, f64::min)
    }

    fn floors(&self, rows: impl Fn(usize) -> f64) -> Vec<f32> {
        self.counts.iter().zip(0..).map(|(count, class)| (rows(class) / count).min(1.0) as f32).collect()
    }

    pub fn first_draw(&self, seed: u64) -> Draw {
        let floors = self.floors(|class| (self.of_class(class) * FIRST_SHARE).max(FIRST_ROWS));
        Draw { seed, floors, graded: None, unit_weights: Vec::new() }
    }

    /// The weights in the `first` sample say which rows are heavy.
    pub fn draw(&self, seed: u64, first: &Dataset) -> Draw {
        let (floors, graded) = (self.floors(|class| self.uniform[class]), self.focused.map(|focused| focused.0));
        let class_of = |row: usize| match &first.target {
            Target::Classes { codes, .. } if floors.len() > 1 => usize::from(codes[row]),
            _ => 0,
        };
        let mut sums = vec![(0.0, 0.0); floors.len()];
        for (row, &weight) in first.weights.iter().flatten().enumerate() {
            let (total, rows) = &mut sums[class_of(row)];
            (*total, *rows) = (*total + f64::from(weight), *rows + 1.0);
        }
        // The pilot's chances are for a job's typical row. A class that is heavy throughout must not outgrow its quota.
        let unit_weights = typical_weight(first).into_iter().flat_map(|typical| {
            let unit =
                move |(class, &(total, rows))| if graded == Some(class) { typical } else { HEAVY * total / rows };
            sums.iter().enumerate().map(unit).map(|unit| unit as f32)
        });
        Draw { seed, unit_weights: unit_weights.collect(), floors, graded }
    }
}

/// The most rows for each class that keep all classes together within `total`.
fn level(counts: &[f64], mut total: f64) -> f64 {
    let mut sorted = counts.to_vec();
    sorted.sort_by(f64::total_cmp);
    for (at, &count) in sorted.iter().enumerate() {
        let share = total / (sorted.len() - at) as f64;
        if count > share {
            return share;
        }
        total -= count;
    }
    f64::INFINITY
}

#[cfg(test)]
mod tests {
    #[test]
    fn small_classes_are_kept_whole_and_large_ones_share_the_rest() {
        assert_eq!(super::level(&[900.0, 10.0, 500.0], 110.0), 50.0);
        assert_eq!(super::level(&[9.0, 1.0], 10.0), f64::INFINITY);
    }
}
