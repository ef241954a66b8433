//! Figures and tables for people to read.

use std::fmt;

use rarebag_metrics::{Choice, Confusion, Estimate, Metrics};
use serde_json::Value;

/// About four significant digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-4..1e9).contains(&size) => format!("{value:.2e}"),
        size => format!("{value:.*}", (3.0 - size.log10().floor()).clamp(0.0, 6.0) as usize),
    }
}

/// A count or a sum of weights.
pub fn amount(value: f64) -> String {
    if value < 10.0 && (value - value.round()).abs() > 0.005 {
        return format!("{value:.2}");
    }
    let digits = format!("{value:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A share, with two significant digits or more.
pub fn percent(share: f64) -> String {
    let decimals = if share > 0.0 { (-share.log10().floor() - 1.0).clamp(1.0, 5.0) } else { 0.0 };
    format!("{:.*}%", decimals as usize, share * 100.0)
}

/// A value, and its interval in brackets.
pub fn interval(estimate: Estimate, show: fn(f64) -> String) -> String {
    format!("{} ({} to {})", show(estimate.value), show(estimate.low), show(estimate.high))
}

/// A JSON value, without quotes if it is text.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What a summary's figures count.
pub fn unit(has_bags: bool) -> &'static str {
    if has_bags { "bags" } else { "rows" }
}

/// How many rare rows are caught for how many false alarms.
pub fn verdict(rare: &Value, confusion: &Confusion, unit: &str) -> String {
    let Confusion { caught, missed, false_alarms, .. } = *confusion;
    let [caught, rare_rows, false_alarms] = [caught, caught + missed, false_alarms].map(amount);
    let alarms = if false_alarms == "1" { "alarm" } else { "alarms" };
    format!("Catches {caught} of {rare_rows} rare {unit} ({:?}) for {false_alarms} false {alarms}.", plain(rare))
}

/// What to expect of a threshold on fresh rows.
pub fn expectation(choice: &Choice, unit: &str) -> String {
    let [recall, precision, alerts] = [choice.expected.recall, choice.expected.precision, choice.expected.alerts]
        .map(|estimate| interval(estimate, percent));
    format!("Expect recall {recall}, precision {precision}, alerts on {alerts} of {unit}.")
}

/// Says so if a threshold's target is out of reach.
pub fn shortfall(choice: &Choice, unit: &str) -> Option<String> {
    let nearest = number(choice.threshold);
    (!choice.met)
        .then(|| format!("No threshold meets {} on the held-out {unit}; {nearest} comes nearest.", choice.rule))
}

/// A table whose first column holds names, and whose others hold figures.
pub struct Grid {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self { header: header.iter().map(ToString::to_string).collect(), rows: rows.into_iter().collect() }
    }

    /// The first `most` rows, and a count of the rest.
    pub fn cut(mut self, most: usize) -> Self {
        if self.rows.len() > most + 1 {
            let more = self.rows.split_off(most).len();
            self.rows.push(vec![format!("and {more} more")]);
        }
        self
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name must not move the terminal's cursor.
        let safe = |row: &Vec<String>| row.iter().map(|cell| cell.replace(char::is_control, "\u{fffd}")).collect();
        let rows: Vec<Vec<String>> = [&self.header].into_iter().chain(&self.rows).map(safe).collect();
        let width =
            |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
        let widths: Vec<usize> = (0..self.header.len()).map(|column| width(column).unwrap_or(0).min(60)).collect();
        for row in &rows {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                let width = if row.len() == 1 { 0 } else { width };
                if column == 0 { write!(f, "  {cell:<width$}")? } else { write!(f, "  {cell:>width$}")? }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// Each metric with its interval.
pub fn metric_grid(metrics: &Metrics) -> Grid {
    let rows = metrics.iter().map(|(metric, estimate)| {
        let show = |value| if metric.is_loss() { number(value) } else { format!("{value:.4}") };
        vec![metric.to_string(), show(estimate.value), format!("{} to {}", show(estimate.low), show(estimate.high))]
    });
    Grid::new(&["metric", "value", "95% interval"], rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_significant_digits() {
        assert_eq!([0.0, 0.031_234, -1234.56, 2e-7].map(number), ["0", "0.03123", "-1235", "2.00e-7"]);
        assert_eq!([0.0, 0.25, 999.6, 1_234_567.0].map(amount), ["0", "0.25", "1,000", "1,234,567"]);
        assert_eq!([0.0, 0.000_12, 0.005, 0.9, 1.0].map(percent), ["0%", "0.012%", "0.50%", "90.0%", "100.0%"]);
    }
}
