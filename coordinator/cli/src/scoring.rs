//! Scores a table's rows as they are read.

use arrow_array::ArrayRef;
use rarebag_explain::Explainer;
use rarebag_table::{Findings, Kept, Table, Wanted};

use crate::{Data, Error, Model, PredictOptions, Predictions, Result, reasons::Reasoner};

/// A reason takes as much memory, on its way to the output, as this many cells.
const CELLS_PER_REASON: usize = 4;

/// A model, and what is asked of it for each row.
pub(crate) struct Run<'a> {
    pub model: &'a Model,
    pub options: &'a PredictOptions,
    explainer: Option<&'a Explainer>,
    /// The kept columns, then those whose cells reasons show.
    read: Vec<String>,
}

/// Takes rows as they are read.
pub(crate) type Feed<'a> = &'a mut dyn FnMut(Table, Kept) -> Result<()>;

impl<'a> Run<'a> {
    pub fn new(model: &'a Model, options: &'a PredictOptions) -> Result<Self> {
        let explainer = (options.explain > 0).then(|| model.explainer()).transpose()?;
        let read = [&options.keep[..], explainer.map_or(&[][..], Explainer::columns)].concat();
        Ok(Self { model, options, explainer, read })
    }

    fn reasons(&self) -> usize {
        self.options.explain.min(self.read.len() - self.options.keep.len())
    }

    pub fn wanted(&self) -> Wanted<'_> {
        let results = 1 + self.model.stored.heads.len() + CELLS_PER_REASON * self.reasons();
        Wanted { schema: self.model.schema(), used: Some(&self.model.used), keep: &self.read, results }
    }

    fn score(&self, table: &Table, mut kept: Kept) -> Result<Predictions> {
        let cells: Vec<ArrayRef> = kept.drain(self.options.keep.len()..).map(|(_, cells)| cells).collect();
        let mut part = Predictions::new(self.model, self.model.scorer().predict(table), kept);
        if let Some(explainer) = self.explainer {
            let reasons = Reasoner::new(&part, explainer, self.reasons()).explain_table(table, &cells, self.options);
            part.explain(reasons?, self.reasons());
        }
        if self.options.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(part) }
    }

    /// Scores the rows that `read` feeds. `take` gets each run of them while the next is scored.
    pub fn each<R>(
        &self,
        read: impl FnOnce(Feed) -> Result<R>,
        mut take: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<R> {
        let mut waiting = None;
        let result = read(&mut |table, kept| {
            let (taken, scored) =
                rayon::join(|| waiting.take().map(&mut take).transpose(), || self.score(&table, kept));
            waiting = Some(taken.and(scored)?);
            Ok(())
        })?;
        waiting.map(take).transpose()?;
        Ok(result)
    }
}

impl Model {
    /// As [`Model::predict_with`] in bounded memory: `take` gets runs of rows in order, at least one, while the next
    /// run is scored.
    pub fn predict_each(
        &self,
        data: &Data,
        options: &PredictOptions,
        mut take: impl FnMut(Predictions) -> Result<()> + Send,
    ) -> Result<Findings> {
        if self.schema().bagging.is_some() {
            let mut predictions = self.predict_bags(data, options)?;
            let findings = std::mem::take(&mut predictions.findings);
            return take(predictions).map(|()| findings);
        }
        let run = Run::new(self, options)?;
        run.each(|feed| data.0.scoring(run.wanted())?.stream(feed), take)
    }
}
