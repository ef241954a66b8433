//! Several files as one table.

use crate::ReadOptions;
use crate::cells::Context;
use crate::error::{Error, Result, quote};
use crate::schema::Naming;
use crate::source::header::Header;
use crate::source::{ABSENT, Request, Section, Source, WHOLE, Wave};
use crate::value::number::Clues;

/// Reads the columns of an opened input.
pub(crate) struct Scanner {
    /// Each file, with its own number for each of the header's columns.
    pub sources: Vec<(Source, Vec<usize>)>,
    pub header: Header,
    /// What messages call the input.
    pub name: String,
    /// What the table's cells have shown of its decimal mark.
    pub clues: Clues,
}

/// Which file each row came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places {
    /// Runs of rows: the file, the run's first row in it, and its length.
    runs: Vec<(String, usize, usize)>,
    /// Which rows are still there, if some were dropped.
    pub kept: Option<Vec<bool>>,
    /// Each row's number among those of the runs, if only some were drawn.
    pub drawn: Option<Vec<u64>>,
}

impl Places {
    pub fn of_runs(runs: Vec<(String, usize, usize)>) -> Self {
        Self { runs, ..Self::default() }
    }

    /// Where a row is, for a message.
    pub fn of(&self, row: usize) -> String {
        let kept_rows = self.kept.iter().flatten().enumerate().filter(|(_, kept)| **kept);
        let mut row = kept_rows.map(|(row, _)| row).nth(row).unwrap_or(row);
        row = self.drawn.as_ref().and_then(|drawn| drawn.get(row)).map_or(row, |&row| row as usize);
        for (file, first_row, rows) in &self.runs {
            if row < *rows {
                return format!("{file}, data row {}", first_row + row + 1);
            }
            row -= rows;
        }
        self.file().to_owned()
    }

    /// The file of the last rows.
    pub fn file(&self) -> &str {
        self.runs.last().map_or("", |(file, ..)| file)
    }
}

impl Scanner {
    /// Matches the files' columns by name.
    pub fn new(sources: Vec<Source>) -> Result<Self> {
        let (first, mut header) = (sources[0].name.clone(), sources[0].header.clone());
        let name = if sources.len() == 1 { first.clone() } else { format!("{first} and {} more", sources.len() - 1) };
        if header.columns.is_empty() {
            return Err(Error::table(first, "it is empty"));
        }
        if header.naming == Naming::Index {
            sources[1..].iter().for_each(|source| header.widen(&source.header));
        }
        let mut matched = Vec::with_capacity(sources.len());
        for source in sources {
            let differs = |column: &str, has: &str, lacks: &str| {
                Error::table(lacks, format!("it has no column {}, which {has} has; files must match", quote(column)))
            };
            let mut own = Vec::with_capacity(header.columns.len());
            for column in &header.columns {
                let absent = (source.header.naming == Naming::Index).then_some(ABSENT);
                let found = source.header.find(&column.name).or(absent);
                own.push(found.ok_or_else(|| differs(&column.name, &first, &source.name))?);
            }
            if let Some(extra) = source.header.columns.iter().find(|column| header.find(&column.name).is_none()) {
                return Err(differs(&extra.name, &source.name, &first));
            }
            if !matched.is_empty() {
                header.merge(&source.header, &own);
            }
            matched.push((source, own));
        }
        Ok(Self { sources: matched, clues: header.columns.iter().map(|column| column.clues).sum(), header, name })
    }

    /// Reads the requested columns, about `cells` cells at a time.
    pub fn waves<'a>(&'a self, requests: &'a [Request], cells: usize) -> impl Iterator<Item = Result<(Wave, Places)>> {
        (0..self.sources.len()).flat_map(move |file| self.waves_of(file, WHOLE, requests, cells))
    }

    /// As [`Self::waves`], for a section of one file.
    pub fn waves_of(
        &self,
        file: usize,
        section: Section,
        requests: &[Request],
        cells: usize,
    ) -> impl Iterator<Item = Result<(Wave, Places)>> + use<'_> {
        let (source, own) = &self.sources[file];
        let own_request = |(column, want): &Request| (own.get(*column).copied().unwrap_or(ABSENT), want.clone());
        let mut next_row = source.rows_before(&section);
        source.waves(section, requests.iter().map(own_request).collect(), cells).map(move |wave| {
            let wave = wave?;
            let run = (source.name.clone(), next_row, wave.rows.iter().sum());
            next_row += run.2;
            Ok((wave, Places::of_runs(vec![run])))
        })
    }

    pub fn context<'a>(&'a self, column: usize, options: &'a ReadOptions, places: &'a Places) -> Context<'a> {
        let heading = self.header.columns.get(column).unwrap_or(&self.header.columns[0]);
        Context { heading, options, places, clues: self.clues, separator: self.header.separator }
    }

    /// Reads the requested columns whole.
    pub fn all(&self, requests: &[Request]) -> Result<(Wave, Places)> {
        let mut all = Wave::empty(requests.len());
        let mut places = Places::default();
        for wave in self.waves(requests, usize::MAX) {
            let (wave, place) = wave?;
            all.rows.extend(wave.rows);
            all.passed_over += wave.passed_over;
            all.columns.iter_mut().zip(wave.columns).for_each(|(column, more)| column.0.extend(more.0));
            places.runs.extend(place.runs);
        }
        Ok((all, places))
    }
}
