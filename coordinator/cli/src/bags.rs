//! Scores bags, and tells how a model's tasks share their weights.

use std::fmt;

use arrow_array::UInt64Array;
use rarebag_bags::Sharing;
use rarebag_metrics::most_probable;
use rarebag_model::Detector;
use rarebag_table::BagFeatures;
use serde::Serialize;

use crate::{Data, Error, Model, PredictOptions, Predictions, Result, data::shared};

/// The output column with the number of each bag's most suspicious row, from 1.
const INSTANCE: &str = "instance";

/// What `rarebag inspect` adds for a model of bags.
#[derive(Clone, Debug, Serialize)]
pub struct BagSummary {
    /// The column that names the bags.
    pub column: String,
    /// The tasks, if there are several.
    pub tasks: Vec<String>,
    /// The members that are SVMs on bags, in their order.
    pub machines: Vec<BagMachineSummary>,
}

/// What was chosen for one SVM on bags.
#[derive(Clone, Debug, Serialize)]
pub struct BagMachineSummary {
    /// `mi-svm`, `set-svm` or `summary-svm`.
    pub learner: String,
    /// Its `C`.
    pub cost: f32,
    /// The tasks' tree, as `--task-tree` takes it.
    pub tree: String,
    /// How much they share.
    pub sharing: Sharing,
    /// With several tasks and a linear kernel, the node that holds each column's largest weight.
    pub columns: Vec<ColumnOwner>,
}

/// The node of the task tree that holds a column's largest weight.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnOwner {
    /// The column.
    pub column: String,
    /// `common`, `auxiliary` or `exclusive`.
    pub part: &'static str,
    /// The tasks under the node.
    pub tasks: Vec<String>,
}

impl Model {
    /// Refuses a model of bags, for a use that takes each row alone.
    pub(crate) fn refuse_bags(&self, what: &'static str) -> Result<()> {
        self.schema().bagging.as_ref().map_or(Ok(()), |_| Err(Error::Bags(what)))
    }

    /// One result for each bag. Kept cells come from its most suspicious row: the one that scores highest alone.
    pub(crate) fn predict_bags(&self, data: &Data, options: &PredictOptions) -> Result<Predictions> {
        if options.explain > 0 {
            self.refuse_bags("--explain")?;
        }
        let BagFeatures { bags, sources, kept, findings } = data.0.bags(self.schema(), &options.keep)?;
        let (values, heads) = (self.scorer().predict_bags(&bags), self.stored.heads.len());
        let mut alone = Vec::new();
        for run in self.scorer().predict_instances(&bags) {
            alone.extend(run);
            if options.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
        }
        let suspect = |(bag, values): (usize, &[f64])| {
            let head = most_probable(values.iter().copied());
            let score = |row: usize| alone[row * heads + head];
            let best = bags.span(bag).max_by(|&a, &b| score(a).total_cmp(&score(b)).then(sources[b].cmp(&sources[a])));
            best.map_or(0, |row| sources[row] as u64)
        };
        let suspects = UInt64Array::from_iter_values(values.chunks(heads).enumerate().map(suspect));
        let mut columns = Vec::new();
        for (name, cells) in kept {
            columns.push((name, arrow_select::take::take(&cells, &suspects, None)?));
        }
        let numbers: UInt64Array = suspects.unary(|row| row + 1);
        columns.push((INSTANCE.to_owned(), shared(numbers)));
        let mut predictions = Predictions::new(self, values, columns);
        predictions.findings = findings;
        Ok(predictions)
    }

    pub(crate) fn bag_summary(&self) -> Option<BagSummary> {
        let (schema, tasks) = (self.schema(), self.schema().tasks());
        let owner = |(feature, under): (usize, Vec<u16>)| ColumnOwner {
            column: schema.features[feature].name.clone(),
            part: match under.len() {
                1 => "exclusive",
                count if count == tasks.len() => "common",
                _ => "auxiliary",
            },
            tasks: under.iter().map(|&task| tasks[usize::from(task)].clone()).collect(),
        };
        let summarise = |(Detector { machine, reads_summary }, member): (&Detector, &rarebag_model::Member)| {
            let owners = if tasks.is_empty() || *reads_summary { Vec::new() } else { machine.owners() };
            BagMachineSummary {
                learner: member.learner.clone(),
                cost: machine.cost,
                tree: machine.tree.show(tasks),
                sharing: machine.sharing,
                columns: owners.into_iter().map(owner).collect(),
            }
        };
        let machines = self.stored.detectors.iter().zip(self.stored.members()).map(summarise).collect();
        Some(BagSummary { column: schema.bagging.as_ref()?.column.clone(), tasks: tasks.to_vec(), machines })
    }
}

impl fmt::Display for BagSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Bags      by {:?}; the counts below are of bags", self.column)?;
        for BagMachineSummary { learner, cost, tree, sharing, columns } in &self.machines {
            write!(f, "  {learner}: C {cost}")?;
            if !self.tasks.is_empty() {
                write!(f, "; tasks {tree}; common share {}, auxiliary {}", sharing.common, sharing.auxiliary)?;
            }
            writeln!(f)?;
            let mut columns: Vec<&ColumnOwner> = columns.iter().collect();
            columns.sort_by_key(|owner| (std::cmp::Reverse(owner.tasks.len()), &owner.tasks));
            for alike in columns.chunk_by(|a, b| a.tasks == b.tasks) {
                let names: Vec<&str> = alike.iter().map(|owner| owner.column.as_str()).collect();
                writeln!(f, "    {} to {}: {}", alike[0].part, alike[0].tasks.join(", "), names.join(", "))?;
            }
        }
        writeln!(f)
    }
}
