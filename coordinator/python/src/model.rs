//! A trained model.

use std::{fmt::Display, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use arrow_array::{cast::AsArray, types::UInt64Type};
use pyo3::{prelude::*, types::PyBytes};
use rarebag::{Cancel, Findings, PredictOptions, Predictions};
use rarebag_table::{Feature, FeatureKind};
use serde::Serialize;

use crate::{array::Array, error::reword, pool, table::Table};

/// About this many cells of a matrix are turned into columns at a time.
const RUN_CELLS: usize = 1 << 21;
/// Fewer rows are scored sooner than a second thread wakes.
const ROWS_FOR_THREADS: usize = 128;

/// A result as the command gives it: with `--json`, without, and with `--report`.
#[pyclass(frozen, get_all, module = "rarebag._native")]
pub struct Summary {
    json: String,
    text: String,
    html: String,
}

impl Summary {
    pub fn new(result: &(impl Serialize + Display), html: String) -> Result<Self> {
        Ok(Self { json: serde_json::to_string(result)?, text: reword(&result.to_string()), html })
    }
}

#[pyclass(frozen, module = "rarebag._native")]
pub struct Model(Arc<rarebag::Model>);

impl From<rarebag::Model> for Model {
    fn from(model: rarebag::Model) -> Self {
        Self(Arc::new(model))
    }
}

/// For each row and place, a reason's column, cell and contribution. Then each row's rest, baseline and score.
type Explained = (Vec<String>, Vec<Option<String>>, Array, Array);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, bytes: Vec<u8>) -> PyResult<Self> {
        pool::run(py, 1, move |_| Ok(rarebag::Model::from_bytes(&bytes)?.into()))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &self.with(py, 1, |model, _| Ok(model.to_bytes()))?),))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        pool::run(py, 1, move |_| Ok(rarebag::Model::load(path)?.into()))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.with(py, 1, move |model, _| Ok(model.save(path)?))
    }

    fn to_onnx(&self, py: Python) -> PyResult<Vec<u8>> {
        self.with(py, 1, |model, _| Ok(model.to_onnx()?))
    }

    #[getter]
    fn label(&self) -> &str {
        &self.0.schema().label.column
    }

    #[getter]
    fn class_count(&self) -> usize {
        self.0.schema().label.classes.len()
    }

    #[getter]
    fn rare_class(&self) -> Option<usize> {
        self.0.rare_class()
    }

    /// The columns that a table to be scored must have.
    #[getter]
    fn needs(&self) -> Vec<&str> {
        let schema = self.0.schema();
        let bags = schema.bagging.iter().map(|bagging| bagging.column.as_str());
        schema.source_columns().map(|column| column.name).chain(bags).collect()
    }

    /// The training table's columns without the label, weight, group and time, and whether it named them.
    #[getter]
    fn inputs(&self) -> (Vec<&String>, bool) {
        let (schema, needs) = (self.0.schema(), self.needs());
        let roles = self.roles().into_iter().flatten().chain([&schema.label.column]);
        let others: Vec<&String> = roles.filter(|role| !needs.contains(&role.as_str())).collect();
        let (header, is_named) = schema.header();
        (header.iter().filter(|name| !others.contains(name)).collect(), is_named)
    }

    /// The training table's columns of weights, groups, times, bags and tasks.
    #[getter]
    fn roles(&self) -> [Option<&String>; 5] {
        let schema = self.0.schema();
        let bags = schema.bagging.as_ref();
        let tasks = bags.and_then(|bags| bags.tasks).map(|feature| &schema.features[feature].name);
        [schema.weight.as_ref(), schema.group.as_ref(), schema.time.as_ref(), bags.map(|bags| &bags.column), tasks]
    }

    /// The text columns whose levels are all numbers.
    #[getter]
    fn coded(&self) -> Vec<&str> {
        let is_coded = |feature: &&Feature| match &feature.kind {
            FeatureKind::Levels(levels) => levels.iter().all(|level| level.parse::<f64>().is_ok()),
            FeatureKind::Number => false,
        };
        self.0.schema().features.iter().filter(is_coded).map(|feature| feature.name.as_str()).collect()
    }

    /// The class that each word spells.
    fn classes_of(&self, words: Vec<String>) -> Vec<Option<u16>> {
        words.iter().map(|word| self.0.schema().label.class_of(word)).collect()
    }

    /// What `inspect --json` prints.
    fn facts(&self, py: Python) -> PyResult<String> {
        self.with(py, 1, |model, _| Ok(serde_json::to_string(&model.inspect())?))
    }

    fn inspect(&self, py: Python) -> PyResult<Summary> {
        self.with(py, 1, |model, _| Summary::new(&model.inspect(), model.report()))
    }

    /// A copy that decides by another rule, and whether the held-out rows meet that.
    fn with_threshold(&self, py: Python, rule: String) -> PyResult<(Self, bool)> {
        self.with(py, 1, move |model, _| {
            let mut model = rarebag::Model::from_bytes(&model.to_bytes())?;
            let choice = model.set_threshold(rule.parse()?)?;
            Ok((model.into(), choice.met))
        })
    }

    /// Each row's values, or with `decide` its class or whether it is an anomaly. Then warnings.
    fn predict(&self, py: Python, table: &Table, decide: bool, jobs: isize) -> PyResult<(Array, Vec<String>)> {
        let (table, jobs) = (table.clone(), if table.rows < ROWS_FOR_THREADS { 1 } else { jobs });
        self.with(py, jobs, move |model, cancel| {
            let (mut values, mut decisions) = (Vec::<f64>::new(), Vec::<u16>::new());
            let warnings = score(model, &table, 0, cancel, |part| match (decide, model.rare_class()) {
                (true, _) => {
                    decisions.extend(part.classes().into_iter().flatten());
                    decisions.extend(part.anomalies().into_iter().flatten().map(u16::from));
                }
                (false, Some(0)) => values.extend(part.values().iter().flat_map(|&rare| [rare, 1.0 - rare])),
                (false, Some(_)) => values.extend(part.values().iter().flat_map(|&rare| [1.0 - rare, rare])),
                (false, None) => values.extend(part.values()),
            })?;
            Ok((if decide { decisions.into() } else { values.into() }, warnings))
        })
    }

    /// Each bag's most suspicious row, from 0.
    fn suspects(&self, py: Python, table: &Table, jobs: isize) -> PyResult<Array> {
        let table = table.clone();
        self.with(py, jobs, move |model, cancel| {
            ensure!(model.schema().bagging.is_some(), "this model was trained without --bag");
            let mut rows = Vec::new();
            score(model, &table, 0, cancel, |part| {
                let numbers =
                    part.kept.last().into_iter().flat_map(|(_, rows)| rows.as_primitive::<UInt64Type>().values());
                rows.extend(numbers.map(|&number| number as usize - 1));
            })?;
            Ok(Array::of_rows(rows))
        })
    }

    fn explain(&self, py: Python, table: &Table, count: usize, jobs: isize) -> PyResult<(Explained, Vec<String>)> {
        let table = table.clone();
        self.with(py, jobs, move |model, cancel| {
            let (mut columns, mut cells, mut parts, mut sums) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            let warnings = score(model, &table, count, cancel, |part| {
                for row in part.reasons {
                    sums.extend([row.rest, row.baseline, row.score]);
                    for reason in row.strongest {
                        columns.push(reason.column.to_string());
                        cells.push(reason.value);
                        parts.push(reason.contribution);
                    }
                }
            })?;
            Ok(((columns, cells, parts.into(), sums.into()), warnings))
        })
    }

    /// `roles` are the table's columns of labels, weights and groups; the last two default to the model's.
    fn evaluate(
        &self,
        py: Python,
        table: &Table,
        roles: (String, Option<String>, Option<String>),
        jobs: isize,
    ) -> PyResult<(Summary, Vec<String>)> {
        let (table, (label, weight, group)) = (table.clone(), roles);
        self.with(py, jobs, move |model, _| {
            let mut stored = rarebag_model::Model::from_bytes(&model.to_bytes())?;
            let schema = &mut stored.schema;
            (schema.label.column, schema.group) = (label, group.or(schema.group.take()));
            schema.weight = weight.or(schema.weight.take());
            let model = rarebag::Model::from(stored);
            let evaluation = model.evaluate(&table.data(0..table.rows)?)?;
            Ok((Summary::new(&evaluation, model.report_on(&evaluation))?, lines(&evaluation.findings)))
        })
    }
}

impl Model {
    fn with<T: Send + 'static>(
        &self,
        py: Python,
        jobs: isize,
        work: impl FnOnce(&rarebag::Model, Cancel) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let model = self.0.clone();
        pool::run(py, jobs, move |cancel| work(&model, cancel))
    }
}

/// Hands `take` the rows' predictions in order, and gives the warnings. A matrix is never held twice.
fn score(
    model: &rarebag::Model,
    table: &Table,
    explain: usize,
    cancel: Cancel,
    mut take: impl FnMut(Predictions) + Send,
) -> Result<Vec<String>> {
    let options = PredictOptions { explain, cancel, ..PredictOptions::default() };
    let can_cut = table.matrix.is_some() && model.schema().bagging.is_none();
    let runs = if can_cut { (table.rows * table.width() / RUN_CELLS).clamp(1, table.rows.max(1)) } else { 1 };
    let mut found: Option<Findings> = None;
    for run in 0..runs {
        let data = table.data(table.rows * run / runs..table.rows * (run + 1) / runs)?;
        let more = model.predict_each(&data, &options, |part| {
            take(part);
            Ok(())
        })?;
        let Some(found) = &mut found else {
            found = Some(more);
            continue;
        };
        // One run of a sorted table may lie far from training although the whole does not.
        found.moved.retain(|column| more.moved.contains(column));
        for unseen in more.unseen {
            match found.unseen.iter_mut().find(|known| known.column == unseen.column) {
                Some(known) => known.cells += unseen.cells,
                None => found.unseen.push(unseen),
            }
        }
    }
    let mut found = found.unwrap_or_default();
    // The rows that get explained are usually the alerts, which are meant to be unlike the rest.
    found.moved.retain(|_| explain == 0);
    Ok(lines(&found))
}

fn lines(findings: &Findings) -> Vec<String> {
    findings.lines().iter().map(|line| reword(line)).collect()
}
