//! Works out what a training table holds.

mod column;
pub(crate) mod first_rows;
mod giveaway;
mod ids;
pub(crate) mod label;
pub(crate) mod roles;
mod spelled;

use rayon::prelude::*;

use self::column::{Found, Values};
use self::roles::{Assigned, Use};
use crate::bags::BagColumn;
use crate::cells::{Context, order_clues};
use crate::chunk::{Chunks, Want};
use crate::error::{CHANGED, Error, Result, quote, quote_some};
use crate::scan::{Places, Scanner};
use crate::schema::{Column, Origin};
use crate::source::{Hints, Request, Wave};
use crate::spill::Spill;
use crate::summary::passed_over;
use crate::targets::Rows;
use crate::value::date::{OrderClues, Stamp};
use crate::value::number::Clues;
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

/// Reads columns of the rows to be learnt from, which are the same at every call.
pub(crate) type ReadRows<'a> = &'a mut dyn FnMut(&Scanner, &[Request]) -> Result<(Wave, Places)>;

/// An input whose columns are being understood.
pub(crate) struct Learning<'a> {
    pub scanner: &'a mut Scanner,
    pub options: &'a ReadOptions,
    pub read: ReadRows<'a>,
    /// Where features go, unless they stay in memory.
    pub spill: Option<&'a Spill>,
}

impl Input {
    /// Reads the whole table into memory, for training.
    pub fn learn(&self, roles: &Roles) -> Result<Learned> {
        self.survey(roles)?.read_whole()
    }
}

impl Learning<'_> {
    pub fn learn(&mut self, roles: &Roles) -> Result<Learned> {
        let Assigned { targets, uses, mut skipped, tasks } = roles::assign(self.scanner, roles)?;
        let requests: Vec<_> =
            uses.iter().map(|used| (used.column, column::want(self.scanner, used, self.options))).collect();
        let cells = (self.read)(self.scanner, &targets.after(self.scanner, &requests))?;
        let Rows { wave, places, label, extras, bags, unlabelled, weightless } =
            targets.interpret(self.scanner, self.options, cells)?;
        let Wave { rows: blocks, columns, passed_over: passed } = wave;
        let rows: usize = blocks.iter().sum();
        if rows == 0 {
            return Err(no_rows(&self.scanner.name, unlabelled + weightless));
        }
        let context = self.scanner.context(targets.label, self.options, &places);
        let context = Context { clues: clues_of(&columns) | context.clues, ..context };
        let (label, target, classes) = label::learn(label, roles.objective, context, &self.scanner.name)?;
        let found = self.understand(&places, &uses, requests, columns)?;

        let scanner = &*self.scanner;
        let header = &scanner.header;
        let name = |column: Option<usize>| column.map(|column| header.columns[column].name.clone());
        let mut schema = Schema {
            label,
            weight: name(targets.weight),
            group: name(targets.group),
            time: name(targets.time),
            origin: Origin::new(header, self.options),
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
            return self.learn_from_serials(roles, &skipped);
        }
        if targets.group.is_none() {
            notes.extend(columns.iter().find_map(|column| ids::grouping_advice(&column.name)));
        }
        let table = Table::from_blocks(&blocks, features);
        let giveaways;
        (schema.profiles, giveaways) =
            rayon::join(|| drift::profiles(&table, None), || giveaway::find(&schema, &table, &target));
        let mut summary = Summary {
            rows,
            bags: None,
            sampled_rows: None,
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
            let context = scanner.context(column, self.options, &places);
            dataset = BagColumn { words, context }.collapse(dataset, tasks)?;
            summary.bags = Some(dataset.table.rows());
            if let Target::Classes { codes, .. } = &dataset.target {
                summary.classes.iter_mut().for_each(|class| class.rows = 0);
                codes.iter().for_each(|&code| summary.classes[usize::from(code)].rows += 1);
            }
        }
        Ok(Learned { dataset, summary, kept_rows: places.kept, hints: roles::hints(roles) })
    }

    /// Where every column was left out, one that merely counts upwards must have been meant as the feature.
    fn learn_from_serials(&mut self, roles: &Roles, skipped: &[SkippedColumn]) -> Result<Learned> {
        let is_serial = |column: &&SkippedColumn| column.reason == Skip::RowNumber && !ids::is_id_name(&column.name);
        let serials: Vec<_> = skipped.iter().filter(is_serial).map(|column| column.name.clone()).collect();
        if serials.is_empty() {
            let reason = |column: &SkippedColumn| format!("; {} is left out ({})", quote(&column.name), column.reason);
            let reasons: String = skipped.iter().take(12).map(reason).collect();
            return Err(Error::table(&self.scanner.name, format!("it has no column to learn from{reasons}")));
        }
        let note =
            format!("{} may only number the rows, but there is nothing else to learn from", quote_some(&serials));
        let mut learned = self.learn(&Roles { include: [&roles.include[..], &serials].concat(), ..roles.clone() })?;
        learned.summary.notes.push(note);
        Ok(learned)
    }

    /// Turns each column into features. A column that was not what its first cells promised is read once more.
    fn understand(
        &mut self,
        places: &Places,
        uses: &[Use],
        mut requests: Vec<Request>,
        mut columns: Vec<Chunks>,
    ) -> Result<Vec<Found>> {
        self.scanner.clues = self.scanner.clues | clues_of(&columns);
        let (scanner, options, spill) = (&*self.scanner, self.options, self.spill);
        let context = |used: &Use| scanner.context(used.column, options, places);
        let second_want =
            |at: usize| Some((at, column::second_want(&columns[at].loaded(), &requests[at].1, context(&uses[at]))?));
        let again: Vec<(usize, Want)> = (0..uses.len()).into_par_iter().filter_map(second_want).collect();
        if !again.is_empty() {
            let lengths = columns[0].lengths();
            again.iter().for_each(|(at, want)| (columns[*at], requests[*at].1) = (Chunks::default(), want.clone()));
            let (mut wave, _) =
                (self.read)(scanner, &Vec::from_iter(again.iter().map(|(at, _)| requests[*at].clone())))?;
            if let Some(keep) = places.kept.as_ref().filter(|keep| keep.len() == wave.rows.iter().sum::<usize>()) {
                wave.retain(keep);
            }
            if wave.rows != lengths {
                return Err(Error::table(&scanner.name, CHANGED));
            }
            again.iter().zip(wave.columns).for_each(|((at, _), column)| columns[*at] = column);
        }
        // One column that shows the order of day and month speaks for those that do not.
        let order_of = |column: &Chunks| {
            let has_dates = column.first_words().any(|word| Stamp::parse(word).is_some());
            has_dates.then(|| order_clues(&column.clone().load().into_words().tally()))
        };
        let order = columns.par_iter().filter_map(order_of).sum::<OrderClues>().order();
        let each = |((cells, (_, want)), used): ((Chunks, Request), &Use)| {
            column::understand(cells.load(), want, used, context(used), order)?.stow(spill)
        };
        let found: Vec<_> = columns.into_par_iter().zip(requests).zip(uses).with_max_len(1).map(each).collect();
        found.into_iter().collect()
    }
}

fn clues_of(columns: &[Chunks]) -> Clues {
    columns.iter().map(|column| column.parsed().clues).sum()
}

/// The error for a table of which no row is left once `dropped` are.
pub(crate) fn no_rows(file: &str, dropped: usize) -> Error {
    Error::table(file, if dropped == 0 { "it has no rows" } else { "every row has a blank label or a weight of zero" })
}
