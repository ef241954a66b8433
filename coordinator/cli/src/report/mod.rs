//! Reports: single HTML pages that need no network.

mod chart;
mod comparison;
mod generation;
mod losses;
mod stream;

use askama::Template;
use rarebag_metrics::{Confusion, Curve, Estimate, Metric, Metrics, Point, Threshold};
use rarebag_model::Objective;
use serde_json::{Value, json};

use self::chart::Chart;
pub(crate) use self::losses::on_losses;
use crate::{
    Evaluation, Inspection, Model, Trained,
    summary::text::{self, Grid, amount, interval, number, percent},
};

const MOST_IMPORTANCES: usize = 15;
const MOST_MEMBERS: usize = 40;

/// Everything that a page shows. The template escapes all of it.
#[derive(Default, Template)]
#[template(path = "report.html")]
struct Page {
    title: String,
    /// What the figures count.
    unit: &'static str,
    verdict: String,
    details: Vec<String>,
    warnings: Vec<String>,
    /// The name of each colour in the charts.
    legend: Vec<(usize, String)>,
    charts: Vec<Chart>,
    slider: Option<Slider>,
    /// Shown across the page, above the charts.
    overview: Option<(&'static str, Grid)>,
    /// A metric, and each method's interval of it.
    ranges: (String, Vec<Range>),
    tables: Vec<(&'static str, Grid)>,
    /// Each column's name, share, and the length of its bar in percent.
    importances: Vec<(String, String, String)>,
    footer: String,
}

struct Range {
    name: String,
    value: String,
    /// In percent of the scale.
    places: Estimate,
}

struct Slider {
    /// JSON for the page's script; numbers only.
    data: String,
    last: usize,
    start: usize,
    rare: String,
    costs: (f64, f64),
}

impl Slider {
    /// The curve's points from the lowest threshold up, with the model's own among them.
    fn new(curve: &Curve, rare: &Value, rule: Threshold, threshold: f64, decided: &Confusion) -> Self {
        let mut own = curve.at(threshold);
        (own.caught, own.false_alarms) = (decided.caught, decided.false_alarms);
        let mut points: Vec<Point> =
            curve.points().iter().rev().filter(|p| p.threshold != threshold).copied().collect();
        let start = points.partition_point(|point| point.threshold < threshold);
        points.insert(start, own);
        let row = |point: &Point| {
            let crate::Expected { recall, precision, .. } = curve.expected(point);
            let ends = [recall.low, recall.high, precision.low, precision.high].map(|end| (end * 1e5).round() / 1e5);
            json!([point.threshold, point.caught, point.false_alarms, ends])
        };
        let data = json!([curve.rare, curve.abundant, points.iter().map(row).collect::<Value>()]).to_string();
        let costs = if let Threshold::Cost { false_alarm, miss } = rule { (false_alarm, miss) } else { (1.0, 10.0) };
        Self { data, last: points.len() - 1, start, rare: format!("{:?}", text::plain(rare)), costs }
    }
}

impl Trained {
    /// As [`Model::report`], with warnings about the training table.
    pub fn report(&self) -> String {
        let mut page = self.model.held_out_page();
        let leak = |column| format!("{column:?} alone gives the label away. If it is not known in time, it is a leak.");
        page.warnings.extend(self.data.giveaways.iter().map(leak));
        page.to_string()
    }
}

impl Model {
    /// An HTML page on how the model did on its held-out rows.
    pub fn report(&self) -> String {
        self.held_out_page().to_string()
    }

    fn held_out_page(&self) -> Page {
        let model = self.inspect();
        let mut page = Page::of_model(&model, &model.metrics, model.held_out_rows as f64, "held-out");
        if let (Objective::TwoClasses { choice, curve, .. }, Some(rare)) = (&self.stored.objective, &model.rare) {
            page.add_decisions(&model, rare, curve, &choice.expected.confusion);
            page.details.push(text::expectation(choice, model.unit()));
            page.warnings.extend(text::shortfall(choice, model.unit()));
        }
        page
    }

    /// An HTML page on one of this model's evaluations.
    pub fn report_on(&self, evaluation: &Evaluation) -> String {
        let model = self.inspect();
        let mut page = Page::of_model(&model, &evaluation.metrics, evaluation.rows as f64, "labelled");
        page.warnings = evaluation.findings.lines();
        if let (Some(rare), Some(curve), Some(decided)) = (&model.rare, &evaluation.curve, &evaluation.confusion) {
            page.add_decisions(&model, rare, curve, decided);
        }
        let rows = |class: &&crate::ClassResult| class.confusion.caught + class.confusion.missed;
        let present = evaluation.classes.iter().filter(|class| rows(class) > 0.0);
        if let Some(rarest) = present.min_by(|a, b| rows(a).total_cmp(&rows(b))) {
            let overall =
                std::mem::replace(&mut page.verdict, text::verdict(&rarest.class, &rarest.confusion, model.unit()));
            page.details.push(format!("That is the rarest class. {overall}"));
            page.overview = Some(("Classes", evaluation.class_grid()));
        }
        page.charts.extend((!evaluation.fit.is_empty()).then(|| Chart::of_fit(&evaluation.fit)));
        page.to_string()
    }
}

impl Page {
    fn of_model(model: &Inspection, metrics: &Metrics, rows: f64, kind: &str) -> Self {
        let largest = model.importances.first().map_or(0.0, |top| top.importance).max(f64::MIN_POSITIVE);
        let importances = model.importances.iter().take(MOST_IMPORTANCES).map(|entry| {
            (entry.column.clone(), percent(entry.importance), format!("{:.1}", 100.0 * entry.importance / largest))
        });
        Self {
            title: format!("Predicting {:?}, on {} {kind} {}", model.label, amount(rows), model.unit()),
            unit: model.unit(),
            verdict: overall_verdict(metrics),
            tables: vec![("Metrics", text::metric_grid(metrics)), ("Members", model.member_grid().cut(MOST_MEMBERS))],
            importances: importances.collect(),
            footer: format!("Settings: {}.", model.settings_line()),
            ..Self::default()
        }
    }

    fn add_decisions(&mut self, model: &Inspection, rare: &Value, curve: &Curve, decided: &Confusion) {
        let Some(choice) = model.decision else { return };
        self.verdict = text::verdict(rare, decided, model.unit());
        let threshold = number(choice.threshold);
        self.details.push(format!("An alert is a probability of {threshold} or more, by the rule {}.", choice.rule));
        self.charts = Chart::of_curves(&[(0, curve)]);
        self.slider = Some(Slider::new(curve, rare, choice.rule, choice.threshold, decided));
    }
}

/// The verdict where there is no single rare class.
fn overall_verdict(metrics: &Metrics) -> String {
    let of = |metric| metrics.get(&metric).copied();
    match (of(Metric::Recall), of(Metric::Precision), of(Metric::Mae), of(Metric::Rmse)) {
        (Some(recall), Some(precision), ..) => format!(
            "On average over the classes, {} of a class is caught, and {} of its predictions are right.",
            percent(recall.value),
            percent(precision.value),
        ),
        (.., Some(mae), Some(rmse)) => {
            let rare = of(Metric::RareRmse).map(|rare| format!(", and {} on rare targets", number(rare.value)));
            let (mae, rmse, rare) = (interval(mae, number), number(rmse.value), rare.unwrap_or_default());
            format!("Predictions are off by {mae} on average. RMSE is {rmse}{rare}.")
        }
        _ => "The model saw one class only, so nothing is measured.".to_owned(),
    }
}
