//! What `resample` says of the rows that it adds: why so many, and whether they are any good.

use std::fmt;

use arrow_array::RecordBatch;
use rarebag_coordinator::{
    Balance, Chain, Likeness, Resampled, Rows, Sides, TRIAL_FOLDS, TrainError, compare::mean_metrics, try_out,
};
use rarebag_table::{FeatureKind, Label};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Dataset, Dispatcher, Metric, Metrics, Result,
    comparison::judge,
    summary::text::{Grid, interval, number, percent, plain},
};

/// New rows this much nearer to real ones than those are to each other are called near copies.
const TOO_NEAR: f64 = 0.5;
const MOST_COLUMNS_SHOWN: usize = 8;

/// The diagnostics of entropy balancing.
#[derive(Clone, Debug, Serialize)]
pub struct Balancing {
    /// The classes, in the order of the lists.
    pub classes: Vec<Value>,
    /// The figures.
    #[serde(flatten)]
    pub balance: Balance,
}

/// New rows beside real ones.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// Each class that gained rows.
    pub classes: Vec<ClassCheck>,
    /// On held-out real rows, the metrics of a model trained on real rows, and of one trained on new rows alone.
    pub scores: Option<Sides<Metrics>>,
    /// Why there are no scores, if there are none.
    pub unscored: Option<String>,
}

/// One class's new rows beside its real ones.
#[derive(Clone, Debug, Serialize)]
pub struct ClassCheck {
    /// The class.
    pub class: Value,
    /// The share of its new rows that equal no row of the input.
    pub new_share: f64,
    /// The median distance to the nearest other real row of the class, in standard deviations.
    pub median_distance: Sides<Option<f64>>,
    /// The distance that a twentieth of the rows are within.
    pub near_distance: Sides<Option<f64>>,
    /// The columns, the least alike first.
    pub columns: Vec<ColumnCheck>,
    #[serde(skip)]
    pub(crate) distances: Sides<Vec<f32>>,
}

/// One column's new cells beside its real ones.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnCheck {
    /// Its name.
    pub column: String,
    /// From 0 to 1: the Kolmogorov-Smirnov distance, or for text the total variation distance.
    pub gap: f64,
    /// The share of cells that are missing.
    pub missing: Sides<f64>,
    /// The quartiles, of a column of numbers.
    pub quartiles: Sides<Option<[f64; 3]>>,
    /// The commonest levels with their shares, of a column of text.
    pub levels: Vec<(String, Sides<f64>)>,
    #[serde(skip)]
    pub(crate) cells: Sides<Vec<f32>>,
}

impl Balancing {
    pub(crate) fn new(balance: Balance, label: &Label) -> Self {
        Self { classes: balance.classes.iter().map(|&class| label.json(class)).collect(), balance }
    }

    pub(crate) fn line(&self) -> String {
        let Balance { mutual_information, separability, imbalance, target, .. } = self.balance;
        let [information, imbalance, target] = [mutual_information, imbalance, target].map(number);
        format!(
            "Entropy balancing: separability {separability:.2} (mutual information {information}), imbalance \
             {imbalance}, target {target}."
        )
    }

    pub(crate) fn grid(&self) -> Grid {
        let Balance { quotas, class_entropies, divergences, .. } = &self.balance;
        let row = |(at, class): (usize, &Value)| {
            let others = divergences[at].iter().zip(&self.classes).filter(|(_, other)| *other != class);
            let nearest = others.min_by(|a, b| a.0.total_cmp(b.0));
            let nearest = nearest.into_iter().flat_map(|(&divergence, other)| [plain(other), number(divergence)]);
            [plain(class), quotas[at].to_string(), number(class_entropies[at])].into_iter().chain(nearest).collect()
        };
        Grid::new(&["class", "quota", "entropy", "most like", "divergence"], self.classes.iter().enumerate().map(row))
    }
}

impl Check {
    /// `written` is the table that `resampled` became.
    pub(crate) fn new(
        data: &Dataset,
        (chain, seed): (&Chain, u64),
        (mut resampled, written): (Resampled, &RecordBatch),
        dispatcher: &mut Dispatcher,
    ) -> Result<Self> {
        let rows = Rows::of(data)?;
        as_written(&mut resampled, data, &rows, written);
        let classes = Vec::from_iter(resampled.likeness(rows.data()).into_iter().map(|one| ClassCheck::new(one, data)));
        let trial = match classes.is_empty() {
            true => Err(TrainError::Data("no row was added".into())),
            false => try_out(data, chain, seed, dispatcher, |model, test| judge(model, test).metrics),
        };
        let (scores, unscored) = match trial {
            Ok(folds) => {
                let (real, made) = folds.into_iter().map(|fold| (fold.real, fold.made)).unzip::<_, _, Vec<_>, Vec<_>>();
                // The threshold and the probabilities follow the classes' sizes, which differ between the two.
                let ranks = |(metric, _): &(Metric, _)| matches!(metric, Metric::AveragePrecision | Metric::RocAuc);
                (Some(Sides { real, made }.map(|folds| mean_metrics(folds).into_iter().filter(ranks).collect())), None)
            }
            Err(TrainError::Data(cause)) => (None, Some(cause)),
            Err(other) => return Err(other.into()),
        };
        Ok(Self { classes, scores, unscored })
    }

    /// What the scores come to.
    pub(crate) fn verdict(&self) -> String {
        let precision = |metrics: &Metrics| metrics.get(&Metric::AveragePrecision).map(|found| found.value);
        match self.scores.as_ref().map(|scores| scores.map(precision)) {
            Some(Sides { real: Some(real), made: Some(made) }) => format!(
                "Trained on new rows alone, a model has an average precision of {made:.3}, against {real:.3} on real ones."
            ),
            _ => format!("No model was tried: {}.", self.unscored.as_deref().unwrap_or("no fold had every class")),
        }
    }

    /// A sentence for each class whose new rows give real ones away.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let warn = |ClassCheck { class, new_share, median_distance, .. }: &ClassCheck| match *median_distance {
            _ if *new_share < 0.95 => {
                Some(format!("{} of the new rows of {class} are copies.", percent(1.0 - new_share)))
            }
            Sides { real: Some(real), made: Some(made) } if made < TOO_NEAR * real => Some(format!(
                "The new rows of {class} are near copies: they lie at {} of the distance between real rows.",
                percent(made / real)
            )),
            _ => None,
        };
        self.classes.iter().filter_map(warn).collect()
    }

    pub(crate) fn score_grid(&self) -> Option<Grid> {
        let Sides { real, made } = self.scores.as_ref()?;
        let row = |(metric, &real)| {
            let [real, made] = [real, *made.get(metric)?].map(|score| interval(score, |x| format!("{x:.3}")));
            Some(vec![Metric::to_string(metric), real, made])
        };
        Some(Grid::new(
            &[&format!("mean of {TRIAL_FOLDS} folds"), "real rows", "new rows"],
            real.iter().filter_map(row),
        ))
    }

    pub(crate) fn distance_grid(&self) -> Grid {
        let row = |check: &ClassCheck| {
            let distances = [check.median_distance, check.near_distance].map(|sides| pair(&sides, number));
            [plain(&check.class), percent(check.new_share)].into_iter().chain(distances).collect()
        };
        let header = ["class", "not copies", "median distance, real / new", "nearest 5%, real / new"];
        Grid::new(&header, self.classes.iter().map(row))
    }

    /// The least alike first.
    pub(crate) fn columns(&self) -> Vec<(&ClassCheck, &ColumnCheck)> {
        let mut all = Vec::from_iter(self.classes.iter().flat_map(|of| of.columns.iter().map(move |one| (of, one))));
        all.sort_by(|a, b| b.1.gap.total_cmp(&a.1.gap));
        all
    }

    pub(crate) fn column_grid(&self) -> Grid {
        let row = |(class, check): (&ClassCheck, &ColumnCheck)| {
            let usual = match check.levels.first() {
                Some((level, shares)) => format!("{level}: {}", pair(&shares.map(|&share| Some(share)), percent)),
                None => pair(&check.quartiles.map(|quartiles| quartiles.map(|[_, median, _]| median)), number),
            };
            let missing = pair(&check.missing.map(|&share| Some(share)), percent);
            vec![check.column.clone(), plain(&class.class), format!("{:.3}", check.gap), usual, missing]
        };
        let header = ["column", "class", "gap", "median or mode, real / new", "missing, real / new"];
        Grid::new(&header, self.columns().into_iter().map(row))
    }
}

fn pair(sides: &Sides<Option<f64>>, show: fn(f64) -> String) -> String {
    let Sides { real, made } = sides.map(|side| side.map_or("-".into(), show));
    format!("{real} / {made}")
}

/// Gives new rows their parents' dates and rounds their counts, as the writer did.
fn as_written(resampled: &mut Resampled, data: &Dataset, rows: &Rows, written: &RecordBatch) {
    let (parents, real) = (resampled.parents().to_vec(), rows.data().cells);
    for column in data.schema.source_columns() {
        let is_float = written.column_by_name(column.name).is_some_and(|cells| cells.data_type().is_floating());
        for feature in column.features {
            let (mut made, real) = (resampled.made.column_mut(feature), real.column(feature));
            if column.kind == "date" {
                made.iter_mut().zip(&parents).for_each(|(cell, &parent)| *cell = real[parent]);
            } else if !is_float && real.iter().all(|cell| cell.is_nan() || cell.fract() == 0.0) {
                made.mapv_inplace(f32::round);
            }
        }
    }
}

/// Of values that ascend.
pub(crate) fn quantile(values: &[f32], share: f64) -> Option<f64> {
    values.get((values.len() as f64 * share) as usize).or(values.last()).map(|&value| value.into())
}

impl ClassCheck {
    fn new(Likeness { class, new_share, columns, distances }: Likeness, data: &Dataset) -> Self {
        let check =
            |(cells, feature): (_, &rarebag_table::Feature)| ColumnCheck::new(cells, &feature.name, &feature.kind);
        let mut columns: Vec<ColumnCheck> = columns.into_iter().zip(&data.schema.features).map(check).collect();
        columns.sort_by(|a, b| b.gap.total_cmp(&a.gap));
        let [median_distance, near_distance] = [0.5, 0.05].map(|share| distances.map(|side| quantile(side, share)));
        Self { class: data.schema.label.json(class), new_share, median_distance, near_distance, columns, distances }
    }
}

impl ColumnCheck {
    fn new(cells: Sides<Vec<f32>>, name: &str, kind: &FeatureKind) -> Self {
        let share = |test: &dyn Fn(f32) -> bool| {
            cells.map(|cells| cells.iter().filter(|&&cell| test(cell)).count() as f64 / cells.len() as f64)
        };
        let (present, is_text) = (cells.present(), *kind != FeatureKind::Number);
        let mut levels = Vec::new();
        if let FeatureKind::Levels(names) = kind {
            let mut runs: Vec<&[f32]> = present.real.chunk_by(|a, b| a == b).collect();
            runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
            let named = |run: &&[f32]| Some((names.get(run[0] as usize)?.clone(), share(&|cell| cell == run[0])));
            levels.extend(runs.iter().take(5).filter_map(named));
        }
        let quartiles = |side: &Vec<f32>| Some([quantile(side, 0.25)?, quantile(side, 0.5)?, quantile(side, 0.75)?]);
        Self {
            column: name.to_owned(),
            gap: cells.gap(is_text),
            missing: share(&f32::is_nan),
            quartiles: present.map(|side| quartiles(side).filter(|_| !is_text)),
            levels,
            cells,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.verdict())?;
        self.score_grid().iter().try_for_each(|grid| write!(f, "{grid}"))?;
        if self.classes.is_empty() {
            return Ok(());
        }
        write!(f, "\nDistances to the nearest real row\n{}", self.distance_grid())?;
        self.warnings().iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        write!(f, "\nColumns, the least alike first\n{}", self.column_grid().cut(MOST_COLUMNS_SHOWN))
    }
}
