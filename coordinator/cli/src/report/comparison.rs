//! Methods side by side.

use rarebag_metrics::Metric;

use super::{Page, Range, chart::Chart, overall_verdict};
use crate::{
    Compared, Comparison,
    summary::text::{self, amount, number},
};

/// The colours in the style sheet. More curves than that could not be told apart anyway.
const MOST_CURVES: usize = 8;

impl Comparison {
    /// An HTML page with the methods side by side.
    pub fn report(&self) -> String {
        let mut ranked: Vec<&Compared> = self.methods.iter().chain(&self.baseline).collect();
        ranked.sort_by_key(|compared| compared.rank.unwrap_or(usize::MAX));
        let drawn = ranked.iter().take(MOST_CURVES).enumerate();
        let (curves, legend): (Vec<_>, Vec<_>) = drawn
            .filter_map(|(colour, each)| Some(((colour, each.curve.as_ref()?), (colour, each.method.to_string()))))
            .unzip();
        let (label, rows) = (&self.data.label, amount(self.data.bags.unwrap_or(self.data.rows) as f64));
        let unit = text::unit(self.data.bags.is_some());
        Page {
            title: format!("Predicting {label:?}, on {} folds of {rows} {unit}", self.folds),
            verdict: ranked.first().map(|best| verdict(best, unit)).unwrap_or_default(),
            details: vec![self.conclusion()],
            overview: Some(("Methods", self.grid())),
            ranges: (self.rank_by.to_string(), ranges(&ranked, self.rank_by)),
            charts: if curves.is_empty() { Vec::new() } else { Chart::of_curves(&curves) },
            legend,
            footer: "Figures are means over the folds, and curves pool them.".to_owned(),
            ..Page::default()
        }
        .to_string()
    }
}

fn verdict(best: &Compared, unit: &str) -> String {
    let value = |metric| best.metrics.get(&metric).map(|estimate| estimate.value);
    let outcome = match (&best.curve, value(Metric::Recall), value(Metric::Specificity)) {
        (Some(curve), Some(recall), Some(specificity)) => {
            let [caught, rare, false_alarms] = [recall * curve.rare, curve.rare, (1.0 - specificity) * curve.abundant]
                .map(|rows| amount(rows.round()));
            format!("It catches about {caught} of {rare} rare {unit}, for {false_alarms} false alarms.")
        }
        _ => overall_verdict(&best.metrics),
    };
    format!("{} ranks first. {outcome}", best.method)
}

/// Each method's interval, on a scale that just holds them all.
fn ranges(ranked: &[&Compared], metric: Metric) -> Vec<Range> {
    let found: Vec<_> = ranked.iter().filter_map(|each| Some((&each.method, *each.metrics.get(&metric)?))).collect();
    let (low, high) = found.iter().fold((f64::MAX, f64::MIN), |ends, (_, e)| (ends.0.min(e.low), ends.1.max(e.high)));
    let place = |value: f64| (1000.0 * (value - low) / (high - low).max(f64::MIN_POSITIVE)).round() / 10.0;
    let range = |(method, estimate): (&crate::Method, crate::Estimate)| Range {
        name: method.to_string(),
        value: number(estimate.value),
        places: estimate.map(place),
    };
    found.into_iter().map(range).collect()
}
