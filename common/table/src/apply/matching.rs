//! Which of a file's columns is which of the model's: by name, or by position where either side has no names.

use crate::Schema;
use crate::error::{Error, Result, counted};
use crate::scan::Scanner;
use crate::schema::Naming;
use crate::source::ABSENT;
use crate::source::header::{Header, Names};

pub(super) struct Matching {
    /// The model's name for each of the file's columns, where they go by position.
    renamed: Option<(Vec<String>, Names)>,
    pub note: Option<String>,
}

impl Matching {
    pub fn new(scanner: &Scanner, schema: &Schema) -> Result<Self> {
        let (header, origin, label) = (&scanner.header, &schema.origin, &schema.label.column);
        let others = || origin.header.iter().filter(|name| *name != label).cloned();
        let are_indices = others().all(|name| name.parse::<usize>().is_ok());
        let has_names = || schema.columns.iter().any(|column| header.find(&column.name).is_some());
        let (names, note): (Vec<String>, _) = match header.naming {
            Naming::Header if origin.naming == Naming::Header || has_names() => {
                return Ok(Self { renamed: None, note: None });
            }
            Naming::Index if are_indices => {
                (std::iter::once(label.clone()).chain(header.names().into_iter().skip(1)).collect(), None)
            }
            Naming::Index => {
                let from = usize::from(header.find("0").is_none());
                let note = format!("sparse indices are taken to count the model's columns from {from}");
                (std::iter::once(label.clone()).chain(others()).collect(), Some(note))
            }
            _ => {
                let note = "the columns are taken to be in the order of the training file".to_owned();
                (
                    by_position(header, schema, others().collect()).unwrap_or_default(),
                    (header.naming != origin.naming).then_some(note),
                )
            }
        };
        if names.len() < header.columns.len() {
            let (has, had) = (counted(header.columns.len(), "column"), origin.header.len());
            let problem =
                format!("it has {has} that cannot be matched by name, and the training file had {had} with the label");
            return Err(Error::table(&scanner.name, format!("{problem}; check --header and --separator")));
        }
        let index = Names::new(names.iter().map(String::as_str));
        Ok(Self { renamed: Some((names, index)), note })
    }

    /// The file's column for one of the model's.
    pub fn find(&self, header: &Header, name: &str) -> Option<usize> {
        let Some((_, index)) = &self.renamed else { return header.find(name) };
        let found = index.find(name).filter(|&at| at < header.columns.len());
        found.or((header.naming == Naming::Index).then_some(ABSENT))
    }

    /// Whether a sparse file could hold a column of this name.
    pub fn is_sparse_column(&self, name: &str) -> bool {
        name.parse::<usize>().is_ok() || self.renamed.as_ref().is_some_and(|(_, index)| index.find(name).is_some())
    }

    /// What to call one of the file's columns.
    pub fn name(&self, header: &Header, column: usize) -> String {
        let renamed = self.renamed.as_ref().filter(|_| header.naming == Naming::Position);
        renamed.map_or(&header.columns[column].name, |(names, _)| &names[column]).clone()
    }
}

/// The training file's columns, with or without the label, if the file has as many.
fn by_position(header: &Header, schema: &Schema, mut others: Vec<String>) -> Option<Vec<String>> {
    let (width, label) = (header.columns.len(), &schema.label.column);
    match header.find(label).filter(|_| header.naming == Naming::Header) {
        Some(at) if width == others.len() + 1 => others.insert(at, label.clone()),
        None if width == schema.origin.header.len() => others.clone_from(&schema.origin.header),
        _ => {}
    }
    (others.len() == width).then_some(others)
}
