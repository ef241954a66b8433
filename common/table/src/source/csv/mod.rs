//! Text with separated cells.

mod dialect;
mod piece;
mod records;

use std::io::{BufRead, BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use self::dialect::Dialect;
pub(super) use self::piece::{Piece, whole_records};
use self::records::Records;
use super::blocks::{self, Block, Blocks, Fault};
use super::layout::{self, Layout, is_blank};
use super::stored::{NOT_UTF8, Text};
use super::{Body, Hints, Request, Source, Wave, Waves};
use crate::chunk::Chunk;
use crate::error::{Error, Result, counted};
use crate::value::text::unescape;
use crate::{ReadOptions, limits};

/// How much text is looked at to find the header and guess what columns hold.
const SAMPLE_BYTES: usize = 1 << 17;
/// Few compressed tables unpack to more than this many times their size.
const LIKELY_PACKING: u64 = 20;

pub(super) struct Csv {
    text: Text,
    dialect: Dialect,
    /// Where the first row of data starts.
    offset: u64,
    layout: Layout,
}

pub(super) fn open(text: Text, options: &ReadOptions, hints: &Hints) -> Result<Source> {
    let name = text.stored.name.clone();
    let mut start = text.start.as_str();
    let mut separator = options.separator;
    // Excel's way to name the separator.
    if let [b's', b'e', b'p', b'=', named @ ..0x80, b'\r' | b'\n', ..] = start.as_bytes() {
        (separator, start) = (separator.or(Some(*named)), start[5..].trim_start_matches(['\r', '\n']));
    }
    let mut reader = BufReader::new(text.reader()?);
    let mut offset = (text.start.len() - start.len()) as u64;
    std::io::copy(&mut reader.by_ref().take(offset), &mut std::io::sink()).map_err(Error::read(&name))?;
    for _ in 0..options.skip_rows.unwrap_or(0) {
        match reader.skip_until(b'\n').map_err(Error::read(&name))? {
            0 => break,
            length => offset += length as u64,
        }
    }
    let size = if text.start.matches(['\r', '\n']).nth(100).is_some() { 1 << 14 } else { 1 << 20 };
    let start = String::from_utf8_lossy(&text.stored.read(reader.take(size))?).into_owned();
    let whole_lines = if (start.len() as u64) < size { None } else { start.rfind(['\r', '\n']) };
    let dialect = Dialect::sniff(&start[..whole_lines.unwrap_or(start.len())], separator, hints.separator);

    let mut csv = Csv { text, dialect, offset, layout: Layout::default() };
    let records = csv.sample()?;
    let filled: Vec<usize> = (0..records.len()).filter(|&at| !is_blank(records.record(at))).take(1000).collect();
    if let Some(&wide) = filled.iter().find(|&&at| records.cells_of(at).len() > limits::COLUMNS) {
        let problem = limits::check_shape(0, records.cells_of(wide).len(), 0).err().unwrap_or_default();
        return Err(Error::table(&name, problem));
    }
    let sample: Vec<Vec<&str>> = filled.iter().map(|&at| records.record(at).map(unescape).collect()).collect();
    let (layout, mut header) = layout::find(&name, &sample, options, hints)?;
    let first_record = layout.first_row.checked_sub(1).map_or(0, |above| filled[above] + 1);
    csv.offset += records.offset(first_record) as u64;
    csv.layout = layout;
    header.separator = Some(dialect.separator);
    Ok(Source::new(&name, header, Body::Csv(csv)))
}

impl Csv {
    fn blocks(&self, size: usize) -> Result<Blocks> {
        let dialect = self.dialect;
        Blocks::new(self.text.reader()?, move |bytes| dialect.last_record_end(bytes), self.offset, size)
            .map_err(Error::read(&self.text.stored.name))
    }

    /// The first records; a few dozen at least, unless they are huge.
    fn sample(&self) -> Result<Records> {
        let mut size = SAMPLE_BYTES;
        loop {
            let block = self.blocks(size)?.next().expect("every text has a last block").map_err(|f| self.error(f))?;
            let is_last = block.is_last;
            let records = self.split(block).map_err(|fault| self.error(fault))?;
            if is_last || records.len() >= 30 || size >= limits::ROW_BYTES / 2 {
                return Ok(records);
            }
            size *= 8;
        }
    }

    /// A guess from the first lines, on the high side.
    pub fn likely_rows(&self) -> u64 {
        let (start, stored) = (&self.text.start, &self.text.stored);
        let lines = start.matches('\n').count().max(start.matches('\r').count()) as u64 + 1;
        let size = stored.size * if stored.is_packed().unwrap_or(true) { LIKELY_PACKING } else { 1 };
        size / (start.len() as u64 / lines).max(1)
    }

    pub fn waves(&self, requests: Vec<Request>, cells: usize) -> Waves<'_> {
        let size = blocks::block_bytes(self.layout.width);
        let mut blocks = match self.blocks(size) {
            Ok(blocks) => blocks,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let count = (cells.saturating_mul(8) / size).max(2);
        Box::new(std::iter::from_fn(move || {
            let failed = AtomicBool::new(false);
            let wave = blocks.by_ref().take(count).take_while(|_| !failed.load(Ordering::Relaxed));
            let parse = |(number, block): (usize, Result<Block, Fault>)| {
                let parsed = block.and_then(|block| self.parse(block, &requests));
                failed.fetch_or(parsed.is_err(), Ordering::Relaxed);
                (number, parsed)
            };
            let mut parsed: Vec<_> = wave.enumerate().par_bridge().map(parse).collect();
            parsed.sort_unstable_by_key(|&(number, _)| number);
            let parsed: Result<Vec<_>, _> = parsed.into_iter().map(|(_, block)| block).collect();
            match parsed {
                Ok(parsed) if parsed.is_empty() => None,
                Ok(parsed) => {
                    let passed_over = parsed.iter().map(|(_, passed_over)| passed_over).sum();
                    let blocks = parsed.into_iter().map(|(block, _)| block).collect();
                    Some(Ok(Wave { passed_over, ..Wave::from_blocks(requests.len(), blocks) }))
                }
                Err(fault) => Some(Err(self.error(fault))),
            }
        }))
    }

    fn split(&self, Block { offset, bytes, .. }: Block) -> Result<Records, Fault> {
        let text = String::from_utf8(bytes)
            .map_err(|failure| Fault::At(offset + failure.utf8_error().valid_up_to() as u64, NOT_UTF8.to_owned()))?;
        let records = Records::split(text, self.dialect);
        match records.open_quote {
            Some(at) => Err(Fault::At(offset + at as u64, "a quote is opened and never closed".to_owned())),
            None => Ok(records),
        }
    }

    /// A block's rows and chunks, and how many lines it passed over.
    fn parse(&self, block: Block, requests: &[Request]) -> Result<((usize, Vec<Chunk>), usize), Fault> {
        let (offset, is_last) = (block.offset, block.is_last);
        let records = self.split(block)?;
        let is_row =
            |&at: &usize| records.cells_of(at).len() >= self.layout.least_width && !is_blank(records.record(at));
        let last_row = (0..records.len()).rfind(is_row);
        let total = last_row.filter(|&at| is_last && layout::is_total(records.record(at)));
        let (mut rows, mut passed_over) = (Vec::with_capacity(records.len()), 0);
        for at in 0..records.len() {
            let (cells, record) = (records.cells_of(at), records.record(at));
            let fault = |problem| Err(Fault::At(offset + records.offset(at) as u64, problem));
            let bytes = records.offset(at + 1) - records.offset(at);
            if bytes > limits::ROW_BYTES {
                return fault(blocks::long_row());
            }
            if bytes > limits::CELL_BYTES && record.clone().any(|cell| cell.len() > limits::CELL_BYTES) {
                return fault(format!("a cell is longer than the limit of {} MiB", limits::CELL_BYTES >> 20));
            }
            let fits = cells.len() >= self.layout.least_width && is_blank(record.clone().skip(self.layout.width));
            let is_footer = || is_last && last_row < Some(at) && layout::is_remark(record.clone());
            // In a table of one column, `""` is how a row with a missing cell is written.
            let is_lone_gap = self.layout.width == 1 && cells.len() == 1 && records.source(at).starts_with('"');
            if is_blank(record.clone()) && !is_lone_gap {
                passed_over += usize::from(cells.len() > 1 || self.layout.width == 1 && Some(at) < last_row);
            } else if total == Some(at)
                || self.layout.is_header(record.clone())
                || !fits && (is_footer() || records.cell(cells.start).starts_with('#'))
            {
                passed_over += 1;
            } else if fits {
                rows.push(cells);
            } else {
                let (has, wanted) = (counted(cells.len(), "cell"), counted(self.layout.width, "column"));
                return fault(format!(
                    "the row has {has}, but the table has {wanted}; check its quotes, or --separator"
                ));
            }
        }
        let chunk = |(column, want): &Request| {
            let cell = |row: &std::ops::Range<usize>| {
                if *column < row.len() { unescape(records.cell(row.start + column)) } else { "" }
            };
            Chunk::from_text(rows.iter().map(cell), want)
        };
        Ok(((rows.len(), requests.iter().map(chunk).collect()), passed_over))
    }

    /// Lines are counted only once something is wrong.
    fn error(&self, fault: Fault) -> Error {
        let (offset, problem) = match fault {
            Fault::Read(cause) => return Error::read(&self.text.stored.name)(cause),
            Fault::At(offset, problem) => (offset, problem),
        };
        let Ok(reader) = self.text.reader() else { return Error::table(&self.text.stored.name, problem) };
        let (mut before, mut feeds, mut returns) = (BufReader::with_capacity(1 << 16, reader.take(offset)), 0, 0);
        while let Some(bytes) = before.fill_buf().ok().filter(|bytes| !bytes.is_empty()) {
            feeds += memchr::memchr_iter(b'\n', bytes).count();
            returns += memchr::memchr_iter(b'\r', bytes).count();
            let length = bytes.len();
            before.consume(length);
        }
        self.text.fault(feeds.max(returns) + 1, problem)
    }
}
