//! A model as an ONNX graph, with its text levels, missing values, calibration and threshold inside.

mod graph;
mod members;
mod proto;

use prost::Message;
use rarebag_model::{Combine, Head, Model, Objective};
use rarebag_table::Label;

use crate::{
    graph::{Graph, ML},
    members::Features,
    proto::{Attribute, Element, Entry, OperatorSet, Tensor},
};

/// Why a model cannot be exported.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// A runtime would round a kernel's long sums in its own way.
    #[error(
        "cannot export kernel SVM members, since ONNX would not give their scores to within 1e-6; train with another \
         --learner, or score with `rarebag serve`"
    )]
    Kernel,
    /// The model reads kernel Fisher features.
    #[error("cannot export Fisher features, whose kernels the ONNX form leaves out; train without --features")]
    Fisher,
    /// The model scores bags.
    #[error("cannot export a model of bags, since the ONNX form scores each row alone; score with `rarebag predict`")]
    Bags,
    /// The model reads a date.
    #[error(
        "cannot export the date column {0:?}, since ONNX reads no dates; train with --ignore on it, or with its parts \
         as number columns"
    )]
    Date(String),
    /// A column's name cannot be an input's.
    #[error("cannot export the column {0:?}, since no ONNX input can have that name here; rename it and train again")]
    Name(String),
    /// There is no column to tell the number of rows.
    #[error("cannot export a model with no number or text column")]
    NoInput,
    /// Protocol buffers hold at most 2 GiB.
    #[error("cannot export a model of over 2 GiB, which is ONNX's limit; train with fewer --members")]
    TooLarge,
}

const PROBABILITY: &str = "probability";
const PREDICTION: &str = "prediction";

/// The bytes of an ONNX file that scores as `model` does.
pub fn export(model: &Model) -> Result<Vec<u8>, ExportError> {
    if model.schema.bagging.is_some() {
        return Err(ExportError::Bags);
    }
    if !model.fisher.is_empty() {
        return Err(ExportError::Fisher);
    }
    let used = model.used_features();
    for column in model.schema.source_columns() {
        if column.kind == "date" && used[column.features].contains(&true) {
            return Err(ExportError::Date(column.name.into()));
        }
        if ["", PROBABILITY, PREDICTION].contains(&column.name) {
            return Err(ExportError::Name(column.name.into()));
        }
    }
    let mut graph = Graph::new(&model.schema.feature_columns());
    let mut features = Features::new(&mut graph, &model.schema);
    let scores =
        model.heads.iter().map(|head| score(&mut graph, &mut features, head)).collect::<Result<Vec<_>, _>>()?;
    let metadata_props = link(&mut graph, model, &scores);
    let operators = |(domain, version): (&str, i64)| OperatorSet { domain: domain.into(), version };
    let opset_import = [("", 21), (ML, 5)].map(operators).into();
    let producer_name = "rarebag".into();
    let file = proto::Model { ir_version: 10, producer_name, graph: graph.proto, opset_import, metadata_props };
    if file.encoded_len() > i32::MAX as usize { Err(ExportError::TooLarge) } else { Ok(file.encode_to_vec()) }
}

/// A head's calibrated score.
fn score(graph: &mut Graph, features: &mut Features, head: &Head) -> Result<String, ExportError> {
    let mut sum = graph.double(0.0);
    for member in &head.members {
        let output = features.output(graph, member)?;
        let term = match head.combine {
            Combine::LogOdds => output,
            Combine::Probability => graph.sigmoid(&output),
            Combine::Vote => {
                let says_rare = graph.with("Greater", &output, 0.0);
                graph.cast(&says_rare, Element::Double)
            }
        };
        let weighted = graph.with("Mul", &term, member.weight);
        sum = graph.apply("Add", &[&sum, &weighted]);
    }
    if let Some(margin) = head.combine.margin() {
        let one = graph.double(1.0);
        let against = graph.apply("Sub", &[&one, &sum]);
        let against = graph.with("Max", &against, 0.0);
        let [share, against] = [&sum, &against].map(|share| graph.with("Add", share, margin));
        let odds = graph.apply("Div", &[&share, &against]);
        sum = graph.apply("Log", &[&odds]);
    }
    let scaled = graph.with("Mul", &sum, head.calibration.slope);
    Ok(graph.with("Add", &scaled, head.calibration.intercept))
}

/// Adds the outputs, and returns what a reader needs to know of them.
fn link(graph: &mut Graph, model: &Model, scores: &[String]) -> Vec<Entry> {
    let label = &model.schema.label;
    let entry = |key: &str, value: String| Entry { key: key.into(), value };
    match &model.objective {
        Objective::TwoClasses { rare, choice, .. } => {
            let probability = graph.sigmoid(&scores[0]);
            graph.output(PROBABILITY, &probability, Element::Double, 1);
            let alert = graph.with("GreaterOrEqual", &probability, choice.threshold);
            let alert = graph.cast(&alert, Element::Int64);
            predict_class(graph, label, &[1 - rare, *rare], &alert);
            let rare = label.classes[usize::from(*rare)].clone();
            vec![entry("rare", rare), entry("threshold", choice.threshold.to_string())]
        }
        Objective::Classes => {
            let log_odds = graph.concat(scores);
            let log_odds = graph.with("Max", &log_odds, -700.0);
            let (each, across) = (graph.sigmoid(&log_odds), graph.constant(Tensor::ints([1])));
            let total = graph.apply("ReduceSum", &[&each, &across]);
            let probability = graph.apply("Div", &[&each, &total]);
            graph.output(PROBABILITY, &probability, Element::Double, scores.len());
            let best = graph.node("", "ArgMax", &[&probability], vec![Attribute::int("axis", 1)]);
            predict_class(graph, label, &(0..scores.len() as u16).collect::<Vec<_>>(), &best);
            vec![entry("classes", serde_json::json!(label.classes).to_string())]
        }
        Objective::Regression { .. } | Objective::Anomaly { .. } => {
            graph.output(PREDICTION, &scores[0], Element::Double, 1);
            Vec::new()
        }
    }
}

/// Outputs the class at each of `indices` in `classes`: as integers if all are, and otherwise as text.
fn predict_class(graph: &mut Graph, label: &Label, classes: &[u16], indices: &str) {
    let (table, element) = match classes.iter().map(|&class| label.json(class).as_i64()).collect::<Option<Vec<_>>>() {
        Some(integers) => (Tensor::ints(integers), Element::Int64),
        None => {
            let names = classes.iter().map(|&class| label.classes[usize::from(class)].clone());
            (Tensor::texts(names.collect()), Element::Text)
        }
    };
    let prediction = graph.look_up(table, indices);
    graph.output(PREDICTION, &prediction, element, 1);
}
