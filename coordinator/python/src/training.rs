//! Training and comparing. Parameters arrive as the command's own flags, so both mean the same by them.

use anyhow::{Result, anyhow};
use pyo3::prelude::*;
use rarebag::{Comparer, Method, Trainer, command::Flags};
use rarebag_table::Skip;

use crate::{
    error::{raise, reword},
    model::{Model, Summary},
    pool,
    table::Table,
};

/// The flags that `train` and `compare` share.
#[pyfunction]
pub fn flag_names() -> Vec<String> {
    Flags::names().collect()
}

/// The methods that suit any table, and the samplers.
#[pyfunction]
pub fn method_names() -> Vec<&'static str> {
    rarebag::Method::names().collect()
}

/// With `use_all`, no column is taken for an id. Gives the model, what `train` prints, and warnings.
#[pyfunction]
pub fn train(
    py: Python,
    table: &Table,
    words: Vec<String>,
    use_all: bool,
    jobs: isize,
) -> PyResult<(Model, Vec<String>)> {
    let (table, flags) = (table.clone(), Flags::parse(words).map_err(raise)?);
    pool::run(py, jobs, move |cancel| {
        let trained = trainer(&flags, &table, use_all).fit_on(&table.data(0..table.rows)?, |job| {
            anyhow::Ok(flags.dispatcher(job)?.with_cancel(cancel.clone()))
        })?;
        let warnings = warnings(&trained.data);
        Ok((trained.model.into(), warnings))
    })
}

/// `choices` are the methods, the number of folds and the metric to rank by.
#[pyfunction]
pub fn compare(
    py: Python,
    table: &Table,
    words: Vec<String>,
    use_all: bool,
    choices: (Vec<String>, usize, Option<String>),
    jobs: isize,
) -> PyResult<(Summary, Vec<String>)> {
    let (table, flags, (names, folds, rank_by)) = (table.clone(), Flags::parse(words).map_err(raise)?, choices);
    pool::run(py, jobs, move |cancel| {
        let names = if names == ["all"] { Method::names().map(str::to_owned).collect() } else { names };
        let methods = names.iter().map(|name| name.parse().map_err(|cause| anyhow!("--methods: {cause}")));
        let rank_by =
            rank_by.map(|name| serde_json::from_value(name.into()).map_err(|cause| anyhow!("--rank-by: {cause}")));
        let (methods, rank_by) = (methods.collect::<Result<_>>()?, rank_by.transpose()?);
        let comparer = Comparer { methods, folds, rank_by, ..Comparer::new(trainer(&flags, &table, use_all)) };
        let comparison = comparer.compare_on(&table.data(0..table.rows)?, |job| {
            anyhow::Ok(flags.dispatcher(job)?.with_cancel(cancel.clone()))
        })?;
        Ok((Summary::new(&comparison, comparison.report())?, warnings(&comparison.data)))
    })
}

fn trainer(flags: &Flags, table: &Table, use_all: bool) -> Trainer {
    let mut trainer = flags.trainer();
    let roles = &mut trainer.roles;
    let is_free = |name: &&String| {
        [&roles.weight, &roles.group, &roles.time, &roles.bag].iter().all(|role| role.as_ref() != Some(name))
    };
    let features: Vec<String> = table.names.iter().filter(|_| use_all).filter(is_free).cloned().collect();
    roles.include.extend(features);
    trainer
}

/// What the command prints of a table that its owner would not expect.
fn warnings(data: &rarebag_table::Summary) -> Vec<String> {
    let mut data = data.clone();
    data.skipped.retain(|column| matches!(column.reason, Skip::RowNumber | Skip::Id | Skip::Nested));
    let blank = (data.unlabelled_rows > 0).then(|| format!("rows skipped for a blank label: {}", data.unlabelled_rows));
    let printed = data.to_string();
    let lines = printed.lines().filter_map(|line| match line.split_once("  ")? {
        ("Left out", columns) => Some(format!("left out {columns}")),
        ("Warning" | "Note", remark) => Some(remark.trim_start().to_owned()),
        _ => None,
    });
    blank.into_iter().chain(lines).map(|line| reword(&line)).collect()
}
