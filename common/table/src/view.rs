//! A schema as other scorers see it: columns by name, and levels by spelling.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::Schema;
use crate::levels::LevelIndex;
use crate::schema::{Naming, Reading};
use crate::value::text::{MISSING, loosen};

/// A column that gives features.
#[derive(Clone, Debug)]
pub struct SourceColumn<'a> {
    /// Its name.
    pub name: &'a str,
    /// `number`, `text` or `date`.
    pub kind: &'static str,
    /// The numbers of its features.
    pub features: Range<usize>,
}

impl Schema {
    /// Every column of the training table, in order, and whether the table itself named them.
    pub fn header(&self) -> (&[String], bool) {
        (&self.origin.header, self.origin.naming == Naming::Header)
    }

    /// The columns that give features, in the features' order.
    pub fn source_columns(&self) -> impl Iterator<Item = SourceColumn<'_>> {
        self.spans().map(|(column, features)| {
            let kind = match column.reading {
                Reading::Number(_) => "number",
                Reading::Levels => "text",
                Reading::Date { .. } => "date",
            };
            SourceColumn { name: &column.name, kind, features }
        })
    }

    /// The usual spellings of a text feature's levels and of a missing cell, each with its feature value, for a scorer
    /// that can match text only exactly.
    pub fn spellings(&self, feature: usize) -> Vec<(String, f32)> {
        let levels = self.levels(feature);
        let mut texts = BTreeSet::new();
        for word in levels.iter().map(String::as_str).chain(MISSING).chain(["NaN", "NaT", "true", "false"]) {
            let (lower, loose) = (word.to_lowercase(), loosen(word));
            let first = lower.chars().next().map_or(0, char::len_utf8);
            let capitalised = lower[..first].to_uppercase() + &lower[first..];
            let decimal = loose.parse::<i64>().ok().map(|whole| format!("{whole}.0"));
            for text in [word.to_owned(), word.to_uppercase(), lower, capitalised, loose].into_iter().chain(decimal) {
                texts.extend([format!(" {text}"), format!("{text} "), text]);
            }
        }
        let index = LevelIndex::new(levels);
        let valued = texts.into_iter().map(|text| (index.value(&text), text));
        valued.filter(|(value, _)| *value != index.unseen()).map(|(value, text)| (text, value)).collect()
    }
}
