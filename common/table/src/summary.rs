//! What was understood of a table, for its owner to check.

use std::fmt;

use serde::Serialize;

use crate::Objective;
use crate::error::{counted, quote, quote_some};

/// What was understood of a training table.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The rows that are used.
    pub rows: usize,
    /// The bags that they make, if labels belong to bags. The classes then count those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bags: Option<usize>,
    /// How many of the rows were drawn and held, if the table was too long to be held whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled_rows: Option<usize>,
    /// The rows left out for having no label.
    pub unlabelled_rows: usize,
    /// The rows left out for having a weight of zero.
    pub weightless_rows: usize,
    /// The label's column.
    pub label: String,
    /// What the label was taken for.
    pub objective: Objective,
    /// Empty for regression.
    pub classes: Vec<ClassCount>,
    /// The columns that give features.
    pub columns: Vec<UsedColumn>,
    /// The other columns, apart from the label.
    pub skipped: Vec<SkippedColumn>,
    /// Columns that predict the label almost perfectly on their own.
    pub giveaways: Vec<String>,
    /// Anything else that the owner should know.
    pub notes: Vec<String>,
}

/// The size of a class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassCount {
    /// The class as the user wrote it.
    pub class: String,
    /// How many rows have it.
    pub rows: usize,
}

/// A column that gives features.
#[derive(Clone, Debug, Serialize)]
pub struct UsedColumn {
    /// Its name.
    pub name: String,
    /// `number`, `text` or `date`.
    pub kind: &'static str,
    /// How many levels a text column has.
    pub levels: Option<usize>,
}

/// A column that gives no feature.
#[derive(Clone, Debug, Serialize)]
pub struct SkippedColumn {
    /// Its name.
    pub name: String,
    /// Why not.
    pub reason: Skip,
}

/// Why a column gives no feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// It numbers the rows.
    RowNumber,
    /// Nearly every row has a code of its own.
    Id,
    /// Every row has the same value.
    Constant,
    /// No row has a value.
    Empty,
    /// Its cells are lists or records.
    Nested,
    /// The user said so.
    Ignored,
    /// It holds the weights.
    Weight,
    /// It holds the groups.
    Group,
    /// It orders the rows.
    Time,
    /// It names the bags.
    Bag,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RowNumber => "a row number; --include uses it",
            Self::Id => "an id, nearly unique; --include uses it",
            Self::Constant => "constant",
            Self::Empty => "empty",
            Self::Nested => "lists or records",
            Self::Ignored => "--ignore",
            Self::Weight => "--weight",
            Self::Group => "--group",
            Self::Time => "--time",
            Self::Bag => "--bag",
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows      {}", self.rows)?;
        self.bags.iter().try_for_each(|&bags| write!(f, " in {}", counted(bags, "bag")))?;
        self.sampled_rows.iter().try_for_each(|rows| write!(f, ", scanned for a weighted sample of {rows}"))?;
        for (count, why) in [(self.unlabelled_rows, "with a blank label"), (self.weightless_rows, "of weight 0")] {
            if count > 0 {
                write!(f, "; skipped {} {why}", counted(count, "row"))?;
            }
        }
        write!(f, "\nLabel     {}, ", quote(&self.label))?;
        if self.objective == Objective::Regress {
            write!(f, "a number to regress")?;
        } else {
            let share = |class: &ClassCount| {
                format!(
                    "{} {} ({:.2}%)",
                    quote(&class.class),
                    class.rows,
                    100.0 * class.rows as f64 / self.bags.unwrap_or(self.rows) as f64
                )
            };
            let shown: Vec<_> = self.classes.iter().take(20).map(share).collect();
            let more = if self.classes.len() > shown.len() { ", ..." } else { "" };
            write!(f, "to classify: {}{more}", shown.join(", "))?;
        }
        for (title, kind) in [("Numbers", "number"), ("Text", "text"), ("Dates", "date")] {
            let names: Vec<_> = self.columns.iter().filter(|c| c.kind == kind).map(|c| &c.name).collect();
            if !names.is_empty() {
                write!(f, "\n{title:<10}{}", quote_some(&names))?;
            }
        }
        let mut skipped: Vec<_> = self.skipped.iter().collect();
        skipped.sort_by_key(|column| column.reason);
        for alike in skipped.chunk_by(|a, b| a.reason == b.reason) {
            let names: Vec<_> = alike.iter().map(|column| &column.name).collect();
            write!(f, "\nLeft out  {} ({})", quote_some(&names), alike[0].reason)?;
        }
        if !self.giveaways.is_empty() {
            let advice = "if that is not known at the time of prediction, it is a leak: leave it out with --ignore";
            write!(f, "\nWarning   {} alone gives the label away; {advice}", quote_some(&self.giveaways))?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\nNote      {note}"))
    }
}

/// Says that lines were passed over, if any were.
pub(crate) fn passed_over(lines: usize) -> Option<String> {
    (lines > 0).then(|| {
        format!("skipped {} with no row: empty cells, a repeated header, totals or a remark", counted(lines, "line"))
    })
}

/// Says that cells which are no `kind` were read as missing.
pub(crate) fn strays(column: &str, kind: &str, cells: usize, first: &str, place: &str) -> String {
    let (column, cells, first) = (quote(column), counted(cells, "cell"), quote(first));
    format!("column {column} has {cells} with no {kind}{READ_AS_MISSING}{first} in {place}")
}

/// Whether [`strays`] wrote a note.
pub(crate) fn is_about_strays(note: &str) -> bool {
    note.contains(READ_AS_MISSING)
}

const READ_AS_MISSING: &str = ", read as missing; the first is ";

/// How a table to be scored differs from the training table.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    /// Text columns with levels that training did not see.
    pub unseen: Vec<UnseenLevels>,
    /// Features whose values are far from those in training.
    pub moved: Vec<String>,
    /// Anything else that the owner should know.
    pub notes: Vec<String>,
}

/// The cells of one column whose level training did not see.
#[derive(Clone, Debug, Serialize)]
pub struct UnseenLevels {
    /// The column's name.
    pub column: String,
    /// How many cells.
    pub cells: usize,
}

impl Findings {
    /// One sentence for each finding.
    pub fn lines(&self) -> Vec<String> {
        let unseen = self.unseen.iter().map(|UnseenLevels { column, cells }| {
            format!("column {} has {} with a level unseen in training", quote(column), counted(*cells, "cell"))
        });
        let moved = (!self.moved.is_empty()).then(|| {
            format!("values have moved far from training in {}; check units and sources", quote_some(&self.moved))
        });
        unseen.chain(moved).chain(self.notes.iter().cloned()).collect()
    }
}
