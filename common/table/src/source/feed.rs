//! Text that is read while it is still being written, piece by piece.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use arrow_array::{ArrayRef, LargeStringArray};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::header::{Header, Heading};
use super::stored::{NOT_UTF8, Stored};
use super::{Body, Hints, Source, binary_format, csv, json, memory};
use crate::chunk::Storage;
use crate::error::{Error, Result};
use crate::schema::Naming;
use crate::{Format, Input, ReadOptions, limits};

const READ_BYTES: usize = 1 << 16;
/// The reads that may wait, and that make one piece at most.
const READS: usize = 64;

/// CSV or JSON lines from a pipe or a file. Any other format is read to its end first.
pub struct Feed {
    name: String,
    options: ReadOptions,
    hints: Hints,
    first_rows: usize,
    reads: Receiver<io::Result<Came>>,
    has_ended: bool,
    /// What has come and is in no piece yet.
    text: Vec<u8>,
    lines_before: usize,
    stage: Stage,
}

enum Came {
    Text(Vec<u8>),
    Whole(Stored),
}

enum Stage {
    /// So many bytes have been shown as a [`Fed::Beginning`].
    Beginning(usize),
    Csv(Header, Arc<csv::Csv>),
    Json,
}

/// What a [`Feed`] has for now.
pub enum Fed {
    /// All rows so far, while they are too few to show what the columns hold. They will come again.
    Beginning(Input),
    /// The next rows.
    Rows(Input),
    /// No whole row has come.
    Idle,
    /// Nothing more will come.
    End,
}

impl Feed {
    /// Starts to read `path`, where `-` is standard input. The first [`Fed::Rows`] are `first_rows` lines, however the
    /// text arrives. `label` helps to tell a header from data.
    pub fn open(path: &Path, options: ReadOptions, label: &str, first_rows: usize) -> Self {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        let (sender, reads) = mpsc::sync_channel(READS);
        let reader = Reader { path: path.to_owned(), name: name.clone(), options: options.clone(), sender };
        std::thread::spawn(move || reader.run().or_else(|cause| reader.sender.send(Err(cause)).map_err(drop)));
        let hints = Hints { names: vec![label.to_owned()], ..Hints::default() };
        let (text, stage) = (Vec::new(), Stage::Beginning(0));
        Self { name, options, hints, first_rows, reads, has_ended: false, text, lines_before: 0, stage }
    }

    /// Whatever has come, or comes within `wait`.
    pub fn next(&mut self, mut wait: Duration) -> Result<Fed> {
        if let Some(fed) = self.cut()? {
            return Ok(fed);
        }
        for _ in 0..READS {
            match self.reads.recv_timeout(std::mem::take(&mut wait)) {
                Ok(read) => match read.map_err(Error::read(&self.name))? {
                    Came::Text(text) => self.text.extend(text),
                    Came::Whole(stored) => return Ok(Fed::Rows(Input::stored(stored, self.options.clone()))),
                },
                Err(cause) => {
                    self.has_ended = cause == RecvTimeoutError::Disconnected;
                    break;
                }
            }
        }
        Ok(self.cut()?.unwrap_or(Fed::Idle))
    }

    /// Reads no more. The whole rows that have been read still come.
    pub fn close(&mut self) {
        if !self.has_ended {
            for read in self.reads.try_iter().take(READS) {
                if let Ok(Came::Text(text)) = read {
                    self.text.extend(text);
                }
            }
            let whole = match &self.stage {
                Stage::Csv(_, csv) => csv::whole_records(Some(csv), &self.text, None),
                _ => memchr::memrchr(b'\n', &self.text).map_or(0, |at| at + 1),
            };
            self.text.truncate(whole);
            self.has_ended = true;
        }
    }

    fn cut(&mut self) -> Result<Option<Fed>> {
        if self.text.trim_ascii().is_empty() {
            return Ok(self.has_ended.then_some(Fed::End));
        }
        let line_end = |end: Option<usize>| end.map_or(0, |at| at + 1);
        let end = match &self.stage {
            Stage::Beginning(shown) => return self.cut_beginning(*shown),
            _ if self.has_ended => self.text.len(),
            Stage::Csv(_, csv) => csv::whole_records(Some(csv), &self.text, None),
            Stage::Json => line_end(memchr::memrchr(b'\n', &self.text)),
        };
        if end == 0 {
            return self.check_length().map(|()| None);
        }
        let (name, lines_before) = (format!("{} after line {}", self.name, self.lines_before), self.lines_before);
        let bytes = self.take(end);
        let piece = match &self.stage {
            Stage::Csv(header, csv) => {
                let piece = csv::Piece { csv: csv.clone(), bytes: bytes.into(), lines_before, is_last: self.has_ended };
                Piece { name, text: Text::Csv(header.clone(), piece) }
            }
            _ => Piece { name, text: Text::Json(bytes) },
        };
        Ok(Some(Fed::Rows(Input::piece(piece, self.options.clone()))))
    }

    fn cut_beginning(&mut self, shown: usize) -> Result<Option<Fed>> {
        let is_json = self.options.format.map_or(self.text.trim_ascii().starts_with(b"{"), |f| f == Format::JsonLines);
        let lines = self.first_rows + if is_json { 0 } else { 1 + self.options.skip_rows.unwrap_or(0) };
        let whole = |end: usize| match is_json {
            true => end,
            false => csv::whole_records(None, &self.text[..end], self.options.separator),
        };
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', &self.text).take(lines).map(|at| at + 1).collect();
        let is_complete = ends.len() == lines || self.has_ended;
        let end = if self.has_ended && ends.len() < lines {
            self.text.len()
        } else {
            whole(ends.last().map_or(0, |&end| end))
        };
        if end == 0 && is_complete {
            return Err(Error::table(&self.name, "a quote in its first line is never closed"));
        }
        if end == shown && !is_complete {
            return self.check_length().map(|()| None);
        }
        let bytes = if is_complete { self.take(end) } else { self.text[..end].to_vec() };
        let input = if is_json {
            self.stage = Stage::Json;
            Input::json(&self.name, bytes, self.options.clone())
        } else {
            let stored = Stored::spooled(&self.name, &mut &bytes[..]).map_err(Error::read(&self.name))?;
            // The text is decoded already.
            let options = ReadOptions {
                encoding: self.options.encoding.as_ref().map(|_| "utf-8".into()),
                ..self.options.clone()
            };
            if is_complete {
                let Source { header, body: Body::Csv(csv), .. } = Source::open(&stored, &options, &self.hints)? else {
                    return Err(Error::table(
                        &self.name,
                        "only CSV and JSON lines are read as they come; pass --format",
                    ));
                };
                self.stage = Stage::Csv(header, csv.into());
            }
            Input::stored(stored, options)
        };
        if !is_complete {
            self.stage = Stage::Beginning(end);
        }
        Ok(Some(if is_complete { Fed::Rows(input) } else { Fed::Beginning(input) }))
    }

    fn take(&mut self, length: usize) -> Vec<u8> {
        let rest = self.text.split_off(length);
        self.lines_before += memchr::memchr_iter(b'\n', &self.text).count();
        std::mem::replace(&mut self.text, rest)
    }

    fn check_length(&self) -> Result<()> {
        let shown = if let Stage::Beginning(shown) = self.stage { shown } else { 0 };
        if self.text.len() - shown <= limits::ROW_BYTES {
            return Ok(());
        }
        let problem = format!("a row is longer than the limit of {} MiB; check its quotes", limits::ROW_BYTES >> 20);
        Err(Error::table(format_args!("{} after line {}", self.name, self.lines_before), problem))
    }
}

/// The thread that waits for bytes, so that nobody else has to.
struct Reader {
    path: PathBuf,
    name: String,
    options: ReadOptions,
    sender: SyncSender<io::Result<Came>>,
}

impl Reader {
    fn run(&self) -> io::Result<()> {
        let is_stdin = self.path == Path::new("-");
        let mut raw: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(&self.path)?) };
        let mut start = Vec::new();
        raw.by_ref().take(8).read_to_end(&mut start)?;
        let is_packed = matches!(start[..], [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..]);
        let is_lines = self.options.format.map_or_else(
            || binary_format(&start, "").is_none() && !matches!(start.trim_ascii(), [b'[', b'{' | b'\r' | b'\n', ..]),
            |format| matches!(format, Format::Csv | Format::JsonLines),
        );
        let mut raw = start.chain(raw);
        let send = |came| self.sender.send(Ok(came)).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
        if is_packed || !is_lines {
            return send(Came::Whole(Stored::spooled(&self.name, &mut raw)?));
        }
        let encoding = self.options.encoding.as_ref().map(|label| {
            let unknown = || io::Error::other(format!("--encoding {label:?} is unknown; try windows-1252 or utf-16le"));
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)
        });
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding.transpose()?).bom_override(true).utf8_passthru(true).strip_bom(true);
        let (mut text, mut buffer) = (decoder.build(raw), vec![0; READ_BYTES]);
        loop {
            match text.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(count) => send(Came::Text(buffer[..count].to_vec()))?,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
    }
}

/// Some of a stream's rows.
pub(crate) struct Piece {
    name: String,
    text: Text,
}

enum Text {
    Csv(Header, csv::Piece),
    Json(Vec<u8>),
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Input {
    /// Some of a stream's JSON objects, called `name` in messages. A key that none of them has is a blank column.
    pub fn json(name: &str, objects: Vec<u8>, options: ReadOptions) -> Self {
        Self::piece(Piece { name: name.to_owned(), text: Text::Json(objects) }, options)
    }
}

impl Piece {
    pub fn open(&self, hints: &Hints) -> Result<Source> {
        let name = self.name.clone();
        let objects = match &self.text {
            Text::Csv(header, piece) => {
                return Ok(Source::new(&name, header.clone(), Body::Piece(piece.clone())));
            }
            Text::Json(objects) => std::str::from_utf8(objects).map_err(|_| Error::table(&name, NOT_UTF8))?,
        };
        let (header, rows, mut arrays) = json::parse(objects, &name)?;
        let absent = hints.names.iter().filter(|name| header.find(name).is_none());
        let blanks: Vec<Heading> = absent.map(|name| Heading::new(name, Storage::Text)).collect();
        arrays.resize(arrays.len() + blanks.len(), Arc::new(LargeStringArray::new_null(rows)) as ArrayRef);
        memory::from_arrays(&name, Header::new([header.columns, blanks].concat(), Naming::Header), rows, arrays)
    }
}

impl crate::scan::Scanner {
    /// The first `rows` rows, held in memory.
    pub fn head(&self, rows: usize) -> Result<Self> {
        let columns = &self.header.columns;
        let requests: Vec<_> = columns.iter().map(Heading::raw).enumerate().collect();
        let (mut cells, mut count) = (super::Wave::empty(requests.len()).columns, 0);
        for wave in self.waves(&requests, rows * requests.len()) {
            let (wave, _) = wave?;
            count += wave.rows.iter().sum::<usize>();
            cells.iter_mut().zip(wave.columns).for_each(|(cells, more)| cells.0.extend(more.0));
            if count >= rows {
                break;
            }
        }
        let array = |cells: crate::chunk::Chunks| cells.into_array().map(|array| array.slice(0, count.min(rows)));
        let arrays = cells.into_iter().map(array).collect::<Result<_, _>>();
        let arrays = arrays.map_err(|cause| Error::table(&self.name, cause))?;
        Self::new(vec![memory::from_arrays(&self.name, self.header.clone(), count.min(rows), arrays)?])
    }
}
