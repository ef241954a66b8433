//! A table's columns, and finding one by its name.

use std::sync::OnceLock;

use arrow_schema::{DataType, Schema};
use foldhash::{HashMap, HashSet};

use crate::chunk::{Storage, Want};
use crate::error::{Error, quote, quote_some};
use crate::schema::Naming;
use crate::value::number::{Clues, NumberFormat};
use crate::value::text::{name_key, trim};

/// What is known of a column before it is read.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    pub name: String,
    pub storage: Storage,
    /// `None` where the format has no types, or the files differ.
    pub data_type: Option<DataType>,
    /// From the first cells, if they are text.
    pub clues: Clues,
    /// A quicker way to read a column of text, which its first cells suggest.
    pub shortcut: Option<Want>,
    /// Whether the header's cell was blank.
    pub is_unnamed: bool,
    /// The name in the file, if an earlier column has it too.
    pub repeats: Option<String>,
}

impl Heading {
    pub fn new(name: &str, storage: Storage) -> Self {
        let name = trim(name).to_owned();
        Self {
            is_unnamed: name.is_empty(),
            name,
            storage,
            data_type: None,
            clues: Clues::NONE,
            shortcut: None,
            repeats: None,
        }
    }

    /// How to ask for the cells as they are written.
    pub fn raw(&self) -> Want {
        if self.data_type.is_some() { Want::Raw } else { Want::Text }
    }

    /// How to ask for cells that are to be read as exact numbers or as dates.
    pub fn quantities(&self) -> Want {
        match self.storage {
            Storage::Number | Storage::Date => Want::Exact(NumberFormat::default()),
            _ => Want::Words,
        }
    }
}

/// A table's columns. Their names are distinct and not blank.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header {
    pub columns: Vec<Heading>,
    pub naming: Naming,
    /// The byte between cells, in a format that has one.
    pub separator: Option<u8>,
    /// What was assumed about the file, for its owner to check.
    pub notes: Vec<String>,
    names: OnceLock<Names>,
}

impl Header {
    pub fn new(mut columns: Vec<Heading>, naming: Naming) -> Self {
        let mut taken: HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
        let (mut seen, mut notes) = (HashMap::<String, usize>::default(), Vec::new());
        for (at, column) in columns.iter_mut().enumerate() {
            let copies = seen.entry(column.name.clone()).or_default();
            if column.is_unnamed || *copies > 0 {
                let mut name = if column.is_unnamed { place_name(at) } else { format!("{}.{copies}", column.name) };
                while !taken.insert(name.clone()) {
                    name.push('_');
                }
                let old = std::mem::replace(&mut column.name, name);
                column.repeats = Some(old).filter(|old| !old.is_empty());
            }
            *copies += 1;
        }
        let renamed: Vec<_> = columns.iter().filter(|column| column.repeats.is_some()).map(|c| &c.name).collect();
        if !renamed.is_empty() {
            notes.push(format!("columns that repeat an earlier name are called {}", quote_some(&renamed)));
        }
        Self { columns, naming, notes, ..Self::default() }
    }

    /// The columns of a format with types.
    pub fn typed(schema: &Schema) -> Self {
        let columns = schema.fields().iter().map(|field| Heading {
            data_type: Some(field.data_type().clone()),
            ..Heading::new(field.name(), Storage::of(field.data_type()))
        });
        Self::new(columns.collect(), Naming::Header)
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    /// The column of this name, allowing for letter case, spaces and underscores.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.get_or_init(|| Names::new(self.columns.iter().map(|column| column.name.as_str()))).find(name)
    }

    /// The column that a user means by a name, a position from 1, or `last`.
    pub fn resolve(&self, given: &str) -> Option<usize> {
        let position = if given == "last" { Some(self.columns.len()) } else { given.parse().ok() };
        self.find(given).or(position.filter(|at| (1..=self.columns.len()).contains(at)).map(|at| at - 1))
    }

    /// The error for a column that `who` needs.
    pub fn lacks(&self, file: &str, column: &str, who: &str) -> Error {
        let has = match self.naming {
            Naming::Position => format!(
                "its first row does not look like a header, so give a position from 1 to {} or `last`, or pass --header",
                self.columns.len()
            ),
            _ if self.columns.len() == 1 => {
                format!("its only column is {}, so check --separator and --skip-rows", quote(&self.columns[0].name))
            }
            _ => format!("it has {}", quote_some(&self.names())),
        };
        Error::MissingColumn { file: file.to_owned(), column: column.to_owned(), advice: format!("{who}, and {has}") }
    }

    pub fn push(&mut self, column: Heading) {
        self.columns.push(column);
        self.names.take();
    }

    /// Adds the columns that only `other` has.
    pub fn widen(&mut self, other: &Self) {
        let new: Vec<_> = other.columns.iter().filter(|column| self.find(&column.name).is_none()).cloned().collect();
        new.into_iter().for_each(|column| self.push(column));
    }

    /// Allows for another file, whose number for each column is in `own`.
    pub fn merge(&mut self, other: &Self, own: &[usize]) {
        for (column, &at) in self.columns.iter_mut().zip(own) {
            let Some(theirs) = other.columns.get(at) else { continue };
            column.storage = column.storage.merge(theirs.storage);
            column.clues = column.clues | theirs.clues;
            column.data_type.take_if(|ours| Some(&*ours) != theirs.data_type.as_ref());
        }
    }
}

/// The name of a column that has none.
pub(crate) fn place_name(at: usize) -> String {
    format!("column{}", at + 1)
}

/// Finds a name among several.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    exact: HashMap<String, usize>,
    /// `None` marks a key that fits several names.
    keys: HashMap<String, Option<usize>>,
}

impl Names {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let (mut exact, mut keys) = (HashMap::default(), HashMap::default());
        for (at, name) in names.enumerate() {
            exact.insert(name.to_owned(), at);
            keys.entry(name_key(name)).and_modify(|only| *only = None).or_insert(Some(at));
        }
        Self { exact, keys }
    }

    pub fn find_exactly(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.find_exactly(name).or_else(|| *self.keys.get(&name_key(name))?)
    }
}
