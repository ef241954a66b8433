//! The page on a stream.

use rarebag_stream::{Period, StreamSummary, Tally};

use super::Page;
use super::chart::Chart;
use crate::Model;
use crate::stream::summary::losses;
use crate::summary::text::{Grid, amount, percent};

type Way = fn(&Period) -> Tally;
type Measure = fn(&Tally) -> Option<f64>;

const WAYS: [(&str, Way); 3] = [
    ("This stream", |period| period.model),
    ("Repeating the last label", |period| period.last_label),
    ("Never retraining", |period| period.frozen),
];

impl Model {
    /// An HTML page on the stream that gave this model: its predictions over time, beside two baselines.
    pub fn report_on_stream(&self, summary: &StreamSummary) -> String {
        let StreamSummary { counts, metrics, overall, timeline, rare, .. } = summary;
        let mut page = Page::of_model(&self.inspect(), metrics, overall.model.rows as f64, "streamed");
        let scores = WAYS.map(|(_, tally)| tally(overall).accuracy().map(percent));
        page.verdict = match &scores {
            [Some(own), Some(last), frozen] => {
                let frozen =
                    frozen.as_ref().map(|frozen| format!(", and never retraining {frozen}")).unwrap_or_default();
                format!("{own} of the predictions were right. Repeating the last label gives {last}{frozen}.")
            }
            _ => "No row has been predicted and labelled yet.".to_owned(),
        };
        let drifts = amount(overall.drifts as f64);
        page.details.push(format!("Each row was predicted before it was learnt. Drifts noticed: {drifts}."));
        page.warnings = losses(counts, 0);

        let mut measures: Vec<(&str, &str, Measure)> = vec![("accuracy", "Accuracy", Tally::accuracy)];
        measures.extend(rare.as_ref().map(|_| ("f1", "F1", Tally::f1 as Measure)));
        let drifted: Vec<f64> =
            timeline.iter().filter(|period| period.drifts > 0).map(|period| period.end as f64).collect();
        for &(id, name, measure) in &measures {
            let line = |(_, tally): (_, Way)| {
                timeline.iter().filter_map(|period| Some((period.end as f64, measure(&tally(period))?))).collect()
            };
            page.charts.push(Chart::over_time(id, name, &WAYS.map(line), &drifted));
        }
        page.legend = WAYS.iter().map(|(name, _)| name.to_string()).enumerate().collect();
        let row = |&(name, tally): &(&str, Way)| {
            let cell = |(.., measure): &(_, _, Measure)| measure(&tally(overall)).map(|value| format!("{value:.4}"));
            [name.to_owned()]
                .into_iter()
                .chain(measures.iter().map(|measure| cell(measure).unwrap_or_default()))
                .collect()
        };
        let header: Vec<&str> = ["way"].into_iter().chain(measures.iter().map(|&(id, ..)| id)).collect();
        page.overview = Some(("Beside the baselines", Grid::new(&header, WAYS.iter().map(row))));
        page.to_string()
    }
}
