//! Lays out a chart. The template draws it as SVG.

use rarebag_metrics::Curve;

use crate::{
    Sides,
    generation::quantile,
    summary::text::{amount, number},
};

/// The plot's edges in the SVG's units, as the template and its script know them.
const LEFT: f64 = 56.0;
const TOP: f64 = 10.0;
const WIDTH: f64 = 250.0;
const HEIGHT: f64 = 220.0;

pub struct Chart {
    /// Lets the slider find the chart.
    pub id: &'static str,
    pub title: String,
    pub caption: &'static str,
    /// Across, then up.
    pub axes: [String; 2],
    /// Both axes run over this range.
    range: (f64, f64),
    /// If the axis across counts rows, how many it spans.
    rows: Option<f64>,
    /// If the axis across has a range of its own, of five steps as `range` then is.
    across: Option<(f64, f64)>,
    /// What a model without skill, or without error, would draw.
    pub guide: String,
    /// SVG paths, each with its colour's number.
    pub lines: Vec<(usize, String)>,
    pub dots: Vec<(usize, String, String)>,
}

pub struct Tick {
    pub x: String,
    pub y: String,
    pub label: String,
    pub across: String,
}

impl Chart {
    fn new(id: &'static str, title: &str, caption: &'static str, axes: [&str; 2]) -> Self {
        let (guide, lines, dots) = Default::default();
        let (title, axes) = (title.to_owned(), axes.map(str::to_owned));
        Self { id, title, caption, axes, range: (0.0, 1.0), rows: None, across: None, guide, lines, dots }
    }

    fn place(&self, (x, y): (f64, f64)) -> (String, String) {
        let share = |value: f64, (low, high): (f64, f64)| ((value - low) / (high - low)).clamp(0.0, 1.0);
        let (x, y) = (share(x, self.across.unwrap_or(self.range)), share(y, self.range));
        (format!("{:.1}", LEFT + WIDTH * x), format!("{:.1}", TOP + HEIGHT * (1.0 - y)))
    }

    fn path(&self, points: impl IntoIterator<Item = (f64, f64)>) -> String {
        let mut points: Vec<_> = points.into_iter().map(|point| self.place(point)).map(|(x, y)| x + " " + &y).collect();
        points.dedup();
        if points.is_empty() { String::new() } else { format!("M{}", points.join(" ")) }
    }

    fn line(&mut self, colour: usize, points: impl IntoIterator<Item = (f64, f64)>) {
        self.lines.push((colour, self.path(points)));
    }

    fn dot(&mut self, colour: usize, point: (f64, f64)) {
        let (x, y) = self.place(point);
        self.dots.push((colour, x, y));
    }

    /// Sets the range to round values that hold `values`, and draws the diagonal.
    fn span(mut self, values: impl Iterator<Item = f64> + Clone) -> Self {
        let (low, high) = (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
        let (low, high) = if high > low { (low, high) } else { (low - 0.5, low + 0.5) };
        let step = round_step(high - low);
        self.range = ((low / step).floor() * step, (high / step).ceil() * step);
        self.guide = self.path([(self.range.0, self.range.0), (self.range.1, self.range.1)]);
        self
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let step = round_step(self.range.1 - self.range.0);
        let first = (self.range.0 / step - 1e-9).ceil();
        let tick = |value: f64| {
            let (low, high) = self.across.unwrap_or(self.range);
            let beside = low + (high - low) * (value - self.range.0) / (self.range.1 - self.range.0);
            let (x, y) = self.place((beside, value));
            let across =
                self.rows.map(|rows| match (rows * (value - self.range.0) / (self.range.1 - self.range.0)).round() {
                    rows @ 1e6.. => format!("{}M", rows / 1e6),
                    rows @ 1e3.. => format!("{}k", rows / 1e3),
                    rows => rows.abs().to_string(),
                });
            Tick {
                x,
                y,
                across: across.unwrap_or_else(|| label(beside, round_step(high - low))),
                label: label(value, step),
            }
        };
        let values = (0..8).map(|index| (first + f64::from(index)) * step);
        values.filter(|&value| value <= self.range.1 + step * 1e-9).map(tick).collect()
    }

    /// The precision-recall, ROC and calibration charts, with one colour for each curve.
    pub fn of_curves(curves: &[(usize, &Curve)]) -> Vec<Self> {
        let caption = "Catching more of the rare class costs more false alarms. The dashed line is guessing.";
        let mut precision = Self::new("precision", "Precision and recall", caption, ["Recall", "Precision"]);
        let caption = "The same trade, counted against the other class. The dashed line is guessing.";
        let mut roc = Self::new("roc", "ROC", caption, ["False alarm rate", "Recall"]).span([0.0, 1.0].into_iter());
        let bins: Vec<_> = curves.iter().map(|(_, curve)| curve.calibration(8)).collect();
        let caption = "On the dashed line, probabilities can be taken at their word.";
        let shown = bins.iter().flatten().flat_map(|bin| [bin.predicted, bin.observed.high]);
        let mut calibration = Self::new("calibration", "Calibration", caption, ["Predicted", "Observed"])
            .span(shown.map(|share| share.min(1.0)).chain([0.0]));
        for (&(colour, curve), bins) in curves.iter().zip(&bins) {
            let cells = curve.points().iter().map(|point| curve.confusion(point));
            let alerted = cells.clone().filter(|cells| cells.alerts() > 0.0);
            let start = alerted.clone().take(1).map(|cells| (0.0, cells.precision()));
            precision.line(colour, start.chain(alerted.map(|cells| (cells.recall(), cells.precision()))));
            let rate = curve.rare / (curve.rare + curve.abundant);
            precision.guide = precision.path([(0.0, rate), (1.0, rate)]);
            roc.line(colour, cells.map(|cells| (1.0 - cells.specificity(), cells.recall())));
            for bin in bins {
                calibration.dot(colour, (bin.predicted, bin.observed.value));
                if curves.len() == 1 {
                    calibration.line(colour, [(bin.predicted, bin.observed.low), (bin.predicted, bin.observed.high)]);
                }
            }
            if curves.len() > 1 {
                calibration.line(colour, bins.iter().map(|bin| (bin.predicted, bin.observed.value)));
            }
        }
        vec![precision, roc, calibration]
    }

    /// Shares against labelled rows, with one colour for each line and a mark at each of `drifts`.
    pub fn over_time(id: &'static str, name: &'static str, lines: &[Vec<(f64, f64)>], drifts: &[f64]) -> Self {
        let mut chart = Self::new(id, name, "A mark along the bottom is a drift.", ["Labelled rows", name]);
        let (last, least) = lines.iter().flatten().fold((5.0, 1.0), |(x, y), point| (point.0.max(x), point.1.min(y)));
        let power = 10f64.powf(f64::log10(last / 5.0).floor());
        // Each of these ranges has five steps, as the rows do.
        let (low, rows) = (
            [0.95, 0.9, 0.75, 0.5].into_iter().find(|&low| low <= least).unwrap_or(0.0),
            5.0 * power * (last / 5.0 / power).ceil(),
        );
        (chart.range, chart.rows) = ((low, 1.0), Some(rows));
        let across = |row: f64| low + (1.0 - low) * row / rows;
        chart.guide = drifts
            .iter()
            .map(|&row| chart.path([(across(row), low), (across(row), low + (1.0 - low) / 20.0)]))
            .collect();
        for (colour, line) in lines.iter().enumerate().rev() {
            chart.line(colour, line.iter().map(|&(row, share)| (across(row), share)));
        }
        chart
    }

    /// Losses against steps, with one colour for each line.
    pub fn of_losses(lines: &[Vec<(f64, f64)>]) -> Self {
        let caption = "A discriminator that can only guess has a loss of 1.39, the dashed line. Near 0, it has won.";
        let mut chart = Self::new("losses", "Losses", caption, ["Steps", "Loss"]);
        let (last, most) = lines.iter().flatten().fold((5.0, 2.0), |(x, y), point| (point.0.max(x), point.1.max(y)));
        let (steps, high) = (5.0 * round_step(last), 5.0 * round_step(most));
        (chart.range, chart.rows) = ((0.0, high), Some(steps));
        chart.guide = chart.path([0.0, high].map(|across| (across, 4_f64.ln())));
        for (colour, line) in lines.iter().enumerate() {
            chart.line(colour, line.iter().map(|&(step, loss)| (high * step / steps, loss)));
        }
        chart
    }

    /// Mean actual against mean predicted values.
    pub fn of_fit(runs: &[(f64, f64)]) -> Self {
        let caption = "Each dot is the mean of rows with similar predictions. On the dashed line they are right.";
        let mut chart = Self::new("fit", "Predicted and actual", caption, ["Predicted", "Actual"])
            .span(runs.iter().flat_map(|run| [run.0, run.1]));
        runs.iter().for_each(|&run| chart.dot(0, run));
        chart
    }

    /// Real and new values, which ascend, as outlined histograms.
    pub fn of_histograms(title: String, caption: &'static str, name: String, values: &Sides<Vec<f32>>) -> Self {
        const BINS: usize = 20;
        let (low, high) = bulk(values);
        let edge = |bin: usize| low + (high - low) * bin as f64 / BINS as f64;
        let Sides { real, made } = values.map(|values| {
            let mut shares = [0.0; BINS];
            let bin = |value: f32| (((f64::from(value) - low) / (high - low) * BINS as f64) as usize).min(BINS - 1);
            values.iter().for_each(|&value| shares[bin(value)] += 1.0 / values.len() as f64);
            shares
        });
        let range = five_steps(0.0, real.into_iter().chain(made).fold(0.0, f64::max));
        let mut chart = Self { range, across: Some((low, high)), ..Self::new("", &title, caption, [&name, "Share"]) };
        for (colour, shares) in [real, made].into_iter().enumerate() {
            chart.line(colour, (0..BINS).flat_map(|bin| [(edge(bin), shares[bin]), (edge(bin + 1), shares[bin])]));
        }
        chart
    }

    /// Two columns of real and of new rows, across and up.
    pub fn of_scatter(title: String, names: [String; 2], [x, y]: [&Sides<Vec<f32>>; 2]) -> Self {
        const DOTS: usize = 250;
        let chart = Self::new("", &title, "New rows should cover the real ones.", [&names[0], &names[1]]);
        let mut chart = Self { range: bulk(&y.present()), across: Some(bulk(&x.present())), ..chart };
        for (colour, x, y) in [(1, &x.made, &y.made), (0, &x.real, &y.real)] {
            let points = x.iter().zip(y).step_by(x.len().div_ceil(DOTS).max(1)).filter(|(x, y)| !(*x + *y).is_nan());
            points.for_each(|(&x, &y)| chart.dot(colour, (x.into(), y.into())));
        }
        chart
    }
}

fn label(value: f64, step: f64) -> String {
    match step {
        _ if value.abs() < step * 1e-6 => "0".to_owned(),
        1e-4..1.0 => format!("{value:.*}", -step.log10().floor() as usize),
        1e3..1e9 => format!("{}{}k", if value < 0.0 { "-" } else { "" }, amount(value.abs() / 1e3)),
        1.0..1e3 => format!("{value:.0}"),
        _ => number(value),
    }
}

/// A range that holds all but the outermost of these values, which ascend.
fn bulk(values: &Sides<Vec<f32>>) -> (f64, f64) {
    let ends = |share| [&values.real, &values.made].into_iter().filter_map(move |side| quantile(side, share));
    five_steps(ends(0.01).reduce(f64::min).unwrap_or(0.0), ends(0.98).reduce(f64::max).unwrap_or(0.0))
}

/// A range of five round steps that holds this one.
fn five_steps(low: f64, high: f64) -> (f64, f64) {
    let mut step = round_step(if high > low { high - low } else { low.abs().max(1.0) });
    while ((low / step).floor() + 5.001) * step < high {
        step = round_step(step * 7.0);
    }
    ((low / step).floor() * step, ((low / step).floor() + 5.0) * step)
}

/// 1, 2 or 5 times a power of ten, of which up to five cover `width`.
fn round_step(width: f64) -> f64 {
    let power = 10f64.powf((width / 5.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| step * 5.001 >= width).unwrap_or(10.0 * power)
}
