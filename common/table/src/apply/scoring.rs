//! Rows to be scored, read span by span: here, or by another process that can reach their files.

use rarebag_store::{Allowed, FileRef};
use serde::{Deserialize, Serialize};

use super::columns::{FeatureReader, Tracks};
use super::{Kept, Opened};
use crate::chunk::Want;
use crate::error::{Error, Result};
use crate::scan::Places;
use crate::source::stored::Stored;
use crate::source::{Request, Section, WHOLE, Wave};
use crate::{Findings, Input, ReadOptions, Schema, Table};

/// What is read of each row.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// The model's.
    pub schema: &'a Schema,
    /// Marks the features that the model looks at. The others must be there, but are not read, and are NaN.
    pub used: Option<&'a [bool]>,
    /// Columns to pass on as they are written.
    pub keep: &'a [String],
    /// The cells that the caller will make of each row. The more there are, the fewer rows come at a time.
    pub results: usize,
}

/// An input that is opened to be scored.
pub struct Scoring<'a> {
    input: &'a Input,
    wanted: Wanted<'a>,
    opened: Opened,
}

/// A file, or some of its row groups.
#[derive(Clone, Debug)]
pub struct Span {
    file: usize,
    section: Section,
    /// Its number of rows, or for CSV a generous guess.
    pub rows: u64,
}

/// Reads spans, which must come in order.
pub struct SpanReader<'a> {
    scoring: &'a Scoring<'a>,
    features: FeatureReader<'a>,
    kept: Vec<Request>,
    /// The number of the input's first file, among those of the table that it is a part of.
    first_file: usize,
}

/// All that another process needs to read one span. It holds no credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    file: FileRef,
    name: String,
    number: usize,
    partitions: Vec<(String, String)>,
    options: ReadOptions,
    section: Section,
    /// What is read, which all of the table's files decide together.
    columns: Vec<(String, Want)>,
}

/// What reading a [`Share`] has shown of its rows, for the table's [`Findings`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impressions(Tracks);

impl Input {
    /// Opens the table for scoring.
    pub fn scoring<'a>(&'a self, wanted: Wanted<'a>) -> Result<Scoring<'a>> {
        Ok(Scoring { input: self, wanted, opened: self.open_for(wanted.schema)? })
    }
}

impl Scoring<'_> {
    /// Hands `take` all rows, in order and in runs that suit the memory's ceiling, and at least once.
    pub fn stream<E: From<Error>>(&self, mut take: impl FnMut(Table, Kept) -> Result<(), E>) -> Result<Findings, E> {
        let (mut reader, mut is_empty) = (self.reader()?, true);
        for file in 0..self.opened.scanner.sources.len() {
            reader.read(&Span { file, section: WHOLE, rows: 0 }, |table, kept| {
                is_empty = false;
                take(table, kept)
            })?;
        }
        if is_empty {
            let (table, kept) = reader.no_rows()?;
            take(table, kept)?;
        }
        Ok(reader.finish()?)
    }

    /// Cuts the table into spans of about so many `rows`, where its format allows.
    pub fn spans(&self, rows: usize) -> Vec<Span> {
        let sources = self.opened.scanner.sources.iter().enumerate();
        let spans = sources.flat_map(|(file, (source, _))| {
            source.sections(rows).into_iter().map(move |section| {
                let known = source.rows_before(&(section.end..section.end)) - source.rows_before(&section);
                Span { file, section, rows: if source.is_text() { source.likely_rows() } else { known as u64 } }
            })
        });
        spans.collect()
    }

    /// Fails if a column is absent.
    pub fn reader(&self) -> Result<SpanReader<'_>> {
        let Wanted { schema, used, keep, .. } = self.wanted;
        let features = FeatureReader::new(&self.opened, schema, used, &self.input.options)?;
        Ok(SpanReader { scoring: self, features, kept: self.opened.kept_requests(keep)?, first_file: 0 })
    }
}

impl SpanReader<'_> {
    fn requests(&self) -> Vec<Request> {
        [self.features.requests(), self.kept.clone()].concat()
    }

    fn convert(&mut self, mut wave: Wave, places: &Places) -> Result<(Table, Kept)> {
        let kept = self.scoring.opened.kept(&mut wave, self.scoring.wanted.keep, &self.kept)?;
        Ok((self.features.table(wave, places)?, kept))
    }

    /// The columns of a table that has no rows.
    pub fn no_rows(&mut self) -> Result<(Table, Kept)> {
        self.convert(Wave::empty(self.requests().len()), &Places::default())
    }

    /// Hands `take` a span's rows, in runs.
    pub fn read<E: From<Error>>(
        &mut self,
        Span { file, section, .. }: &Span,
        mut take: impl FnMut(Table, Kept) -> Result<(), E>,
    ) -> Result<(), E> {
        let (Scoring { input, wanted, opened }, requests) = (self.scoring, self.requests());
        let cells = input.streamed_cells(requests.len(), wanted.results);
        self.features.go_to(self.first_file + file, opened.scanner.sources[*file].0.rows_before(section));
        for wave in opened.scanner.waves_of(*file, section.clone(), &requests, cells) {
            let (wave, places) = wave?;
            let (table, kept) = self.convert(wave, &places)?;
            take(table, kept)?;
        }
        Ok(())
    }

    fn columns(&self) -> Vec<(String, Want)> {
        let header = &self.scoring.opened.scanner.header;
        let name = |column: usize| header.columns.get(column).map(|heading| heading.name.clone()).unwrap_or_default();
        self.requests().into_iter().map(|(column, want)| (name(column), want)).collect()
    }

    /// A span, for another process. `None` if its rows are in this one's memory, or came through a pipe.
    pub fn share(&self, span: &Span) -> Option<Share> {
        let (stored, partitions) = self.scoring.input.file(span.file)?;
        Some(Share {
            file: stored.reference()?,
            name: stored.name.clone(),
            number: span.file,
            partitions: partitions.clone(),
            options: self.scoring.input.options.clone(),
            section: span.section.clone(),
            columns: self.columns(),
        })
    }

    /// Goes on as if the next span had been read here. It is `false`, and nothing is changed, if earlier spans would
    /// have made a difference, as by showing the order of day and month. The span must then be read here.
    pub fn absorb(&mut self, Impressions(tracks): Impressions) -> bool {
        self.features.absorb(tracks)
    }

    /// How the rows differ from training. Fails if a file has changed meanwhile.
    pub fn finish(self) -> Result<Findings> {
        self.scoring.input.check().map(|()| self.features.findings())
    }
}

impl Share {
    /// As [`SpanReader::read`], if the file is `allowed` and unchanged.
    pub fn read<E: From<Error>>(
        &self,
        allowed: &Allowed,
        wanted: Wanted,
        take: impl FnMut(Table, Kept) -> Result<(), E>,
    ) -> Result<Impressions, E> {
        let mut stored = Stored::reopen(&self.file, allowed)?;
        stored.name.clone_from(&self.name);
        let input = Input::partitioned(stored, self.partitions.clone(), self.options.clone());
        let scoring = input.scoring(wanted)?;
        let mut reader = SpanReader { first_file: self.number, ..scoring.reader()? };
        if reader.columns() != self.columns {
            return Err(Error::table(&self.name, "its columns' names or types differ from the other files'").into());
        }
        reader.read(&Span { file: 0, section: self.section.clone(), rows: 0 }, take)?;
        Ok(Impressions(reader.features.into_tracks()))
    }
}
