//! Works out what a training table holds.

mod column;
pub(crate) mod first_rows;
mod giveaway;
mod ids;
mod label;
mod roles;
mod spelled;

use rayon::prelude::*;

use self::column::{Found, Values};
use self::roles::{Assigned, Use};
use crate::bags::BagColumn;
use crate::cells::order_clues;
use crate::chunk::{Chunks, Want};
use crate::error::{Error, Result, quote, quote_some};
use crate::scan::{Places, Scanner};
use crate::schema::{Column, Origin};
use crate::source::{Hints, Request, Wave};
use crate::summary::passed_over;
use crate::targets::Rows;
use crate::value::date::{OrderClues, Stamp};
use crate::{
    Dataset, Input, Objective, ReadOptions, Roles, Schema, Skip, SkippedColumn, Summary, Table, Target, drift,
};

/// A training table, and what was understood of it.
#[derive(Clone, Debug)]
pub struct Learned {
    /// The rows to learn from.
    pub dataset: Dataset,
    /// For the table's owner to check.
    pub summary: Summary,
    /// Which of the input's rows are in the dataset, unless all are.
    pub kept_rows: Option<Vec<bool>>,
    pub(crate) hints: Hints,
}

impl Input {
    /// Reads the table for training.
    pub fn learn(&self, roles: &Roles) -> Result<Learned> {
        let hints = roles::hints(roles);
        let mut scanner = self.open(&hints)?;
        let Assigned { targets, uses, mut skipped, tasks } = roles::assign(&scanner, roles)?;
        let requests: Vec<_> =
            uses.iter().map(|used| (used.column, column::want(&scanner, used, &self.options))).collect();
        let Rows { wave, places, label, extras, bags, unlabelled, weightless } =
            targets.read(&scanner, &self.options, &requests)?;
        let Wave { rows: blocks, columns, passed_over: passed } = wave;
        let rows: usize = blocks.iter().sum();
        if rows == 0 {
            let problem = if unlabelled + weightless == 0 {
                "it has no rows"
            } else {
                "every row has a blank label or a weight of zero"
            };
            return Err(Error::table(&scanner.name, problem));
        }
        scanner.clues = columns.iter().map(|column| column.parsed().clues).chain([scanner.clues]).sum();
        let context = scanner.context(targets.label, &self.options, &places);
        let (label, target, classes) = label::learn(label, roles.objective, context, &scanner.name)?;
        let found = understand(&scanner, &self.options, &places, &uses, requests, columns)?;

        let header = &scanner.header;
        let name = |column: Option<usize>| column.map(|column| header.columns[column].name.clone());
        let mut schema = Schema {
            label,
            weight: name(targets.weight),
            group: name(targets.group),
            time: name(targets.time),
            origin: Origin::new(header, &self.options),
            ..Schema::from_features(Vec::new())
        };
        let mut notes: Vec<String> = header.notes.iter().cloned().chain(passed_over(passed)).collect();
        let (mut columns, mut features) = (Vec::new(), Vec::new());
        for (used, Found { values, note }) in uses.iter().zip(found) {
            let name = header.columns[used.column].name.clone();
            notes.extend(note);
            match values {
                Err(reason) => skipped.push(SkippedColumn { name, reason }),
                Ok(Values { reading, features: own }) => {
                    let column = Column { name, reading };
                    columns.push(column::describe(&column, &own));
                    for (feature, blocks) in own {
                        schema.features.push(feature);
                        features.push(Some(blocks));
                    }
                    schema.columns.push(column);
                }
            }
        }
        if features.is_empty() {
            return self.learn_from_serials(roles, &skipped, &scanner.name);
        }
        if targets.group.is_none() {
            notes.extend(columns.iter().find_map(|column| ids::grouping_advice(&column.name)));
        }
        let table = Table::from_blocks(&blocks, features);
        let giveaways;
        (schema.profiles, giveaways) =
            rayon::join(|| drift::profiles(&table), || giveaway::find(&schema, &table, &target));
        let mut summary = Summary {
            rows,
            bags: None,
            unlabelled_rows: unlabelled,
            weightless_rows: weightless,
            label: schema.label.column.clone(),
            objective: if matches!(target, Target::Values(_)) { Objective::Regress } else { Objective::Classify },
            classes,
            columns,
            skipped,
            giveaways,
            notes,
        };
        let mut dataset = extras.dataset(schema, table, target);
        if let Some((column, words)) = targets.bag.zip(bags) {
            // A column with one task is constant, and gives no feature.
            let tasks =
                name(tasks).and_then(|name| dataset.schema.feature_columns().iter().position(|&own| own == name));
            let context = scanner.context(column, &self.options, &places);
            dataset = BagColumn { words, context }.collapse(dataset, tasks)?;
            summary.bags = Some(dataset.table.rows());
            if let Target::Classes { codes, .. } = &dataset.target {
                summary.classes.iter_mut().for_each(|class| class.rows = 0);
                codes.iter().for_each(|&code| summary.classes[usize::from(code)].rows += 1);
            }
        }
        Ok(Learned { dataset, summary, kept_rows: places.kept, hints })
    }

    /// Where every column was left out, one that merely counts upwards must have been meant as the feature.
    fn learn_from_serials(&self, roles: &Roles, skipped: &[SkippedColumn], file: &str) -> Result<Learned> {
        let is_serial = |column: &&SkippedColumn| column.reason == Skip::RowNumber && !ids::is_id_name(&column.name);
        let serials: Vec<_> = skipped.iter().filter(is_serial).map(|column| column.name.clone()).collect();
        if serials.is_empty() {
            let reason = |column: &SkippedColumn| format!("; {} is left out ({})", quote(&column.name), column.reason);
            let reasons: String = skipped.iter().take(12).map(reason).collect();
            return Err(Error::table(file, format!("it has no column to learn from{reasons}")));
        }
        let note =
            format!("{} may only number the rows, but there is nothing else to learn from", quote_some(&serials));
        let mut learned = self.learn(&Roles { include: [&roles.include[..], &serials].concat(), ..roles.clone() })?;
        learned.summary.notes.push(note);
        Ok(learned)
    }
}

/// Turns each column into features. A column that was not what its first cells promised is read once more.
fn understand(
    scanner: &Scanner,
    options: &ReadOptions,
    places: &Places,
    uses: &[Use],
    mut requests: Vec<Request>,
    mut columns: Vec<Chunks>,
) -> Result<Vec<Found>> {
    let context = |used: &Use| scanner.context(used.column, options, places);
    let second_want = |at: usize| Some((at, column::second_want(&columns[at], &requests[at].1, context(&uses[at]))?));
    let again: Vec<(usize, Want)> = (0..uses.len()).into_par_iter().filter_map(second_want).collect();
    if !again.is_empty() {
        let lengths = columns[0].lengths();
        again.iter().for_each(|(at, want)| (columns[*at], requests[*at].1) = (Chunks::default(), want.clone()));
        let (mut wave, _) = scanner.all(&again.iter().map(|(at, _)| requests[*at].clone()).collect::<Vec<_>>())?;
        if let Some(keep) = places.kept.as_ref().filter(|keep| keep.len() == wave.rows.iter().sum::<usize>()) {
            wave.retain(keep);
        }
        if wave.rows != lengths {
            return Err(Error::table(&scanner.name, "it changed while it was being read"));
        }
        again.iter().zip(wave.columns).for_each(|((at, _), column)| columns[*at] = column);
    }
    // One column that shows the order of day and month speaks for those that do not.
    let order_of = |column: &Chunks| {
        column
            .first_words()
            .any(|word| Stamp::parse(word).is_some())
            .then(|| order_clues(&column.clone().into_words().tally()))
    };
    let order = columns.par_iter().filter_map(order_of).sum::<OrderClues>().order();
    let each = |((cells, (_, want)), used): ((Chunks, Request), &Use)| {
        column::understand(cells, want, used, context(used), order)
    };
    let found: Vec<_> = columns.into_par_iter().zip(requests).zip(uses).with_max_len(1).map(each).collect();
    found.into_iter().collect()
}
