//! From labelled rows to a rebalanced table.

use std::fmt;

use arrow_array::RecordBatch;
use rarebag_coordinator::{Chain, Intake, Method, Settings, job_key};
use rarebag_table::{Learned, NewRows, Roles, Summary, Table, Target};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Balancing, Check, Data, Dispatcher, Error, JobName, Result,
    summary::text::{Grid, amount, plain},
};

/// Rebalances a table's classes. Resample training rows only: a score on resampled rows means nothing.
///
/// ```
/// use rarebag::{Data, Resampler};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hypothyroid.csv");
/// let (table, _) = Resampler::new("label", "smote/ratio=1:2".parse()?).resample(&Data::file(path)?)?;
/// assert_eq!(table.num_rows(), 3012 + 1506);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Resampler {
    /// What the columns are for. Only features count in distances; a new row takes its other cells from its parent.
    pub roles: Roles,
    /// The samplers.
    pub chain: Chain,
    /// Decides every draw.
    pub seed: u64,
    /// Whether to compare the new rows with real ones. That runs the chain again on three folds.
    pub check: bool,
}

/// What `rarebag resample` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Resampling {
    /// What was learnt of the table.
    pub data: Summary,
    /// The samplers, as they are written.
    pub method: String,
    /// The rows of the result.
    pub rows: usize,
    /// What became of each class.
    pub classes: Vec<ClassCounts>,
    /// Why, if entropy balancing set the sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balance: Option<Balancing>,
    /// The new rows beside real ones, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

/// What became of one class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassCounts {
    /// The class.
    pub class: Value,
    /// Its rows in the input.
    pub before: usize,
    /// Its rows in the result.
    pub after: usize,
    /// Those of them that are not copies of input rows.
    pub new: usize,
}

impl Resampler {
    /// For the column `label`.
    pub fn new(label: &str, chain: Chain) -> Self {
        Self { roles: Roles { label: label.to_owned(), ..Roles::default() }, chain, seed: 0, check: false }
    }

    /// A table with the input's columns and types: the rows that are kept, in order, and then those that are added.
    pub fn resample(&self, data: &Data) -> Result<(RecordBatch, Resampling)> {
        self.run(data, true, |_| (), |_| Ok(Dispatcher::local()))
    }

    /// Without `has_types`, cells that were read as text stay as they were written.
    pub(crate) fn run<E: From<Error>>(
        &self,
        data: &Data,
        has_types: bool,
        starting: impl Fn(&str),
        dispatcher: impl FnOnce(JobName) -> Result<Dispatcher, E>,
    ) -> Result<(RecordBatch, Resampling), E> {
        if self.roles.bag.is_some() {
            let reason =
                "cannot be resampled, since a sampler would break bags up; `train --bag` cuts chunks of whole bags";
            return Err(
                Error::from(rarebag_coordinator::TrainError::Flag { flag: "--bag", reason: reason.into() }).into()
            );
        }
        let settings = Settings { method: Method::Resample(self.chain.clone()), ..Settings::default() };
        let learned = Intake::new(&data.0, &self.roles, &settings).and_then(Intake::read_all).map_err(Error::from)?;
        let key = || Some(job_key(&learned.dataset, &("resample", &self.chain, self.seed, self.check)));
        let mut dispatcher = dispatcher(JobName::of_training(&key))?;
        Ok(self.rebalance(data, &learned, has_types, starting, &mut dispatcher)?)
    }

    fn rebalance(
        &self,
        data: &Data,
        learned: &Learned,
        has_types: bool,
        starting: impl Fn(&str),
        dispatcher: &mut Dispatcher,
    ) -> Result<(RecordBatch, Resampling)> {
        let Learned { dataset, summary, .. } = learned;
        let resampled = rarebag_coordinator::resample(dataset, &self.chain, self.seed, &starting, dispatcher)?;
        let Target::Classes { names, codes } = &dataset.target else { unreachable!("only classes are resampled") };
        starting("writing");
        let (made, parents) = (&resampled.made, resampled.parents());
        let values =
            Table::from_columns(made.nrows(), made.columns().into_iter().map(|column| column.to_vec()).collect());
        let target = Target::Classes { names: names.clone(), codes: parents.iter().map(|&row| codes[row]).collect() };
        let new = NewRows { values: &values, target: &target, parents };
        let table = data.0.resampled(learned, resampled.copied(), &new, has_types)?;
        let counts = |class: u16| {
            let among = |rows: &[usize]| rows.iter().filter(|&&row| codes[row] == class).count();
            let before = codes.iter().filter(|&&code| code == class).count();
            ClassCounts {
                class: dataset.schema.label.json(class),
                before,
                after: among(&resampled.rows),
                new: among(parents),
            }
        };
        let (rows, classes) = (table.num_rows(), (0..names.len() as u16).map(counts).collect());
        let balance = resampled.balance.clone().map(|balance| Balancing::new(balance, &dataset.schema.label));
        let check = self.check.then(|| {
            starting("checking");
            Check::new(dataset, (&self.chain, self.seed), (resampled, &table), dispatcher)
        });
        let (method, check) = (self.chain.to_string(), check.transpose()?);
        Ok((table, Resampling { data: summary.clone(), method, rows, classes, balance, check }))
    }
}

impl Resampling {
    pub(crate) fn grid(&self) -> Grid {
        let row = |ClassCounts { class, before, after, new }: &ClassCounts| {
            [plain(class)].into_iter().chain([before, after, new].map(|&rows| amount(rows as f64))).collect()
        };
        Grid::new(&["class", "before", "after", "new"], self.classes.iter().map(row))
    }
}

impl fmt::Display for Resampling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nResampled by {}\n{}", self.data.to_string().trim_end(), self.method, self.grid())?;
        self.balance.iter().try_for_each(|balance| write!(f, "\n{}\n{}", balance.line(), balance.grid()))?;
        self.check.iter().try_for_each(|check| write!(f, "\n{check}"))
    }
}
