//! A model that is ready to use.

use std::{
    io::{self, Read},
    path::Path,
    sync::{Arc, OnceLock},
};

use rarebag_coordinator::Cancel;
use rarebag_explain::Explainer;
use rarebag_metrics::{Choice, Threshold};
use rarebag_model::{FileError, MAX_FILE_BYTES, Objective, Scorer};
use rarebag_store::{File, Location};
use rarebag_table::{Output, RowReader, Schema};
use serde_json::{Map, Value};

use crate::{Data, Error, Predictions, Result, reasons::Reasoner, summary::text::plain};

pub(crate) type Stored = Arc<rarebag_model::Model>;

/// A trained model. Share one between threads by reference; it is compiled for scoring at its first use.
pub struct Model {
    pub(crate) stored: Stored,
    pub(crate) used: Vec<bool>,
    scorer: OnceLock<Scorer<Stored>>,
    reader: OnceLock<RowReader>,
    explainer: OnceLock<Explainer>,
}

/// What to add to the predictions.
#[derive(Clone, Debug, Default)]
pub struct PredictOptions {
    /// Input columns to copy.
    pub keep: Vec<String>,
    /// How many of each row's strongest columns to name.
    pub explain: usize,
    /// Lets another thread stop the scoring.
    pub cancel: Cancel,
}

impl From<rarebag_model::Model> for Model {
    fn from(model: rarebag_model::Model) -> Self {
        let (scorer, reader, explainer) = Default::default();
        Self { used: model.used_features(), stored: Arc::new(model), scorer, reader, explainer }
    }
}

impl Model {
    /// Reads a model file, which may be in an object store.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let is_model = |start: &[u8]| !matches!(rarebag_model::Model::from_bytes(start), Err(FileError::NotAModel));
        let bytes = read(path, is_model).map_err(|cause| Error::ModelUnreadable { path: path.into(), cause })?;
        let model = decode(&bytes);
        model.map_err(|cause| Error::ModelFile { path: path.into(), cause })
    }

    /// Writes a model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(Output::file(Some(path.as_ref()), &[])?.write_bytes(&self.to_bytes())?)
    }

    /// Reads a model file's bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(decode(bytes)?)
    }

    /// The model file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.stored.to_bytes()
    }

    /// The bytes of an ONNX file that scores as this model does.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        Ok(rarebag_onnx::export(&self.stored)?)
    }

    /// The columns and the label.
    pub fn schema(&self) -> &Schema {
        &self.stored.schema
    }

    /// The rare class's index among the label's classes, if there are two.
    pub fn rare_class(&self) -> Option<usize> {
        if let Objective::TwoClasses { rare, .. } = self.stored.objective { Some(rare.into()) } else { None }
    }

    /// The threshold of a model of two classes, and what to expect of it.
    pub fn threshold(&self) -> Option<Choice> {
        if let Objective::TwoClasses { choice, .. } = self.stored.objective { Some(choice) } else { None }
    }

    /// Chooses another threshold from the held-out scores that the model stores. Check [`Choice::met`].
    pub fn set_threshold(&mut self, rule: Threshold) -> Result<Choice> {
        let mut stored = (*self.stored).clone();
        let (choice, curve) = match &mut stored.objective {
            Objective::TwoClasses { choice, curve, .. } => (choice, curve),
            Objective::Classes => return Err(Error::NoThreshold("the most probable of several classes")),
            Objective::Regression { .. } => return Err(Error::NoThreshold("a number")),
            Objective::Anomaly { .. } => return Err(Error::NoThreshold("anomalies, from one class")),
        };
        let chosen = curve.choose(rule);
        *choice = chosen;
        stored.held_out.metrics.extend(curve.decision_metrics(chosen.threshold));
        if let Some(setting) = stored.settings.get_mut("threshold") {
            *setting = rule.to_string().into();
        }
        *self = stored.into();
        Ok(chosen)
    }

    /// Scores every row. Columns are matched by name.
    pub fn predict(&self, data: &Data) -> Result<Predictions> {
        self.predict_with(data, &PredictOptions::default())
    }

    /// As [`Model::predict`], with kept columns and reasons.
    pub fn predict_with(&self, data: &Data, options: &PredictOptions) -> Result<Predictions> {
        let mut parts = Vec::new();
        let findings = self.predict_each(data, options, |part| {
            parts.push(part);
            Ok(())
        })?;
        Predictions::join(parts, findings)
    }

    /// Scores one row, given as a JSON object of column names and cells, on this thread.
    pub fn predict_row(&self, row: &Map<String, Value>) -> Result<Predictions> {
        self.refuse_bags("scoring JSON rows")?;
        let mut features = vec![f32::NAN; self.used.len()];
        self.reader().read(row, &mut features)?;
        Ok(Predictions::new(self, self.scorer().predict_row(&features), Vec::new()))
    }

    /// As [`Model::predict_row`] for several rows, with `explain` reasons for each.
    pub fn predict_rows(&self, rows: &[Map<String, Value>], explain: usize) -> Result<Predictions> {
        Ok(self.score_rows(rows, explain)?.0)
    }

    /// Also counts the cells whose level training did not see.
    pub(crate) fn score_rows(&self, rows: &[Map<String, Value>], explain: usize) -> Result<(Predictions, usize)> {
        self.refuse_bags("scoring JSON rows")?;
        let (count, mut unseen) = (rows.len(), 0);
        let (mut features, mut cells) = (vec![f32::NAN; self.used.len()], vec![0.0; self.used.len() * count]);
        for (index, row) in rows.iter().enumerate() {
            unseen += self.reader().read(row, &mut features).map_err(|cause| Error::Row { index, cause })?;
            cells[index..].iter_mut().step_by(count).zip(&features).for_each(|(cell, value)| *cell = *value);
        }
        let column = |feature: usize| &cells[feature * count..][..count];
        let mut predictions = Predictions::new(self, self.scorer().predict_rows(count, column), Vec::new());
        if explain > 0 {
            let explainer = self.explainer()?;
            let text = |column: usize, row: usize| {
                let cell = RowReader::cell(&rows[row], &explainer.columns()[column]);
                cell.filter(|cell| !cell.is_null()).map(plain)
            };
            let reasoner = Reasoner::new(&predictions, explainer, explain);
            let reasons = reasoner.explain(0..count, |feature, row| column(feature)[row], text);
            predictions.explain(reasons, explain.min(explainer.columns().len()));
        }
        Ok((predictions, unseen))
    }

    pub(crate) fn scorer(&self) -> &Scorer<Stored> {
        // Not `get_or_init`: a pool thread that helps with other jobs while it compiles could wait on itself.
        self.scorer.get().unwrap_or_else(|| {
            let scorer = Scorer::new(self.stored.clone());
            self.scorer.get_or_init(|| scorer)
        })
    }

    pub(crate) fn reader(&self) -> &RowReader {
        self.reader.get_or_init(|| RowReader::new(self.schema(), Some(&self.used)))
    }

    pub(crate) fn explainer(&self) -> Result<&Explainer> {
        if !self.stored.fisher.is_empty() {
            return Err(Error::Fisher);
        }
        Ok(self.explainer.get_or_init(|| Explainer::new(&self.stored)))
    }
}

fn decode(bytes: &[u8]) -> Result<Model, FileError> {
    let model = rarebag_model::Model::from_bytes(bytes)?;
    let classes = match model.objective {
        Objective::Regression { .. } => 0,
        Objective::Anomaly { .. } => 1,
        Objective::TwoClasses { .. } => 2,
        Objective::Classes => model.heads.len(),
    };
    let agrees = model.schema.label.classes.len() == classes;
    agrees.then(|| model.into()).ok_or_else(|| FileError::Damaged("its label does not fit what it predicts".into()))
}

/// Reads no further than the start of a file of another kind, such as a table given in its place.
pub(crate) fn read(path: &Path, has_magic: fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
    let (mut file, size): (Box<dyn Read>, _) = match Location::parse(path)? {
        // It may be a pipe, or a device without end.
        Location::Local(path) => (Box::new(std::fs::File::open(&path)?), path.metadata()?.len()),
        object => File::open(&object).and_then(|file| Ok((Box::new(file.cursor()?) as _, file.size())))?,
    };
    let mut bytes = Vec::new();
    (&mut file).take(16).read_to_end(&mut bytes)?;
    if has_magic(&bytes) {
        if size > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("it is over the limit of {} GiB", MAX_FILE_BYTES >> 30)));
        }
        bytes.reserve(size as usize);
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
