//! A file's bytes: kept if they come from a pipe, unpacked if compressed, decoded if text.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub(crate) use rarebag_store::Cursor;
use rarebag_store::{Allowed, File, FileRef, Location};

use super::Hints;
use crate::error::{Error, Result, quote};
use crate::{ReadOptions, limits};

/// How much of a text is looked at to tell its format.
const START_BYTES: u64 = 1 << 16;
/// How much of a file tells a compressed or binary format.
const MARK_BYTES: u64 = 8;

pub(crate) type Reader = Box<dyn Read + Send>;

/// A file that can be read again and again. A reading fails if it has changed since it was opened.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub name: String,
    /// Before unpacking.
    pub size: u64,
    file: File,
    /// Its first bytes as they are stored.
    mark: Arc<OnceLock<Vec<u8>>>,
}

/// What messages call a user's path.
pub(crate) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { rarebag_store::shown(path) }
}

impl Stored {
    pub fn new(name: String, file: File) -> Self {
        Self { name, size: file.size(), file, mark: Arc::default() }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = match path == Path::new("-") {
            true => File::piped(&mut io::stdin().lock()),
            false => Location::parse(path).and_then(|location| File::open(&location)),
        };
        Ok(Self::new(name_of(path), file.map_err(Error::read(name_of(path)))?))
    }

    /// All that `reader` gives.
    pub fn spooled(name: &str, reader: &mut dyn Read) -> io::Result<Self> {
        File::spooled(reader).map(|file| Self::new(name.to_owned(), file))
    }

    /// What another process needs to open this, unless it came from a pipe.
    pub fn reference(&self) -> Option<FileRef> {
        self.file.reference()
    }

    /// Opens what another process has opened.
    pub fn reopen(reference: &FileRef, allowed: &Allowed) -> Result<Self> {
        let name = reference.location.to_string();
        File::reopen(reference, allowed).map_err(Error::read(&name)).map(|file| Self::new(name, file))
    }

    /// Fails if the file has changed since it was opened.
    pub fn check(&self) -> Result<()> {
        self.file.check().map_err(Error::read(&self.name))
    }

    /// A decoder takes a failed reading for damage. This gives the true cause, if the file has changed.
    pub fn explain(&self, error: Error) -> Error {
        if matches!(error, Error::Table { .. }) { self.check().err().unwrap_or(error) } else { error }
    }

    fn stored_mark(&self) -> Result<&[u8]> {
        if let Some(mark) = self.mark.get() {
            return Ok(mark);
        }
        let mark = self.read(self.cursor()?.until(MARK_BYTES).take(MARK_BYTES))?;
        Ok(self.mark.get_or_init(|| mark))
    }

    fn packing(&self) -> Result<Option<Packing>> {
        match self.stored_mark()? {
            [0x1f, 0x8b, ..] => Ok(Some(Packing::Gzip)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Ok(Some(Packing::Zstd)),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', b'X', ..] => {
                Err(Error::read(&self.name)(io::Error::other("only gzip and zstd are unpacked; unpack it first")))
            }
            _ => Ok(None),
        }
    }

    /// Whether it is compressed as a whole, so that it can only be read from its start.
    pub fn is_packed(&self) -> Result<bool> {
        Ok(self.packing()?.is_some())
    }

    /// The content from its start.
    pub fn reader(&self) -> Result<Reader> {
        let inner: Reader = match (self.packing()?, self.cursor()?) {
            (None, cursor) => return Ok(Box::new(cursor)),
            (Some(Packing::Gzip), cursor) => Box::new(flate2::read::MultiGzDecoder::new(cursor)),
            (Some(Packing::Zstd), cursor) => Box::new(zstd::Decoder::new(cursor).map_err(Error::read(&self.name))?),
        };
        Ok(Box::new(Bounded { inner, read: 0, size: self.size }))
    }

    /// The content as a file of its own, for a format that is not read from front to back.
    pub fn plain(&self) -> Result<Self> {
        match self.is_packed()? {
            true => Self::spooled(&self.name, &mut self.reader()?).map_err(Error::read(&self.name)),
            false => Ok(self.clone()),
        }
    }

    /// The bytes as they are stored.
    pub fn cursor(&self) -> Result<Cursor> {
        self.file.cursor().map_err(Error::read(&self.name))
    }

    /// As [`Self::cursor`], with `ranges` fetched beforehand if the file is in an object store.
    pub fn holding(&self, ranges: impl IntoIterator<Item = std::ops::Range<u64>>) -> Result<Cursor> {
        self.cursor()?.holding(ranges).map_err(Error::read(&self.name))
    }

    /// The content's first few bytes, which tell a binary format.
    pub fn mark(&self) -> Result<Vec<u8>> {
        if self.is_packed()? { self.read(self.reader()?.take(MARK_BYTES)) } else { Ok(self.stored_mark()?.to_vec()) }
    }

    fn start(&self) -> Result<Vec<u8>> {
        self.read(self.reader()?.take(START_BYTES))
    }

    pub fn read(&self, mut reader: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(Error::read(&self.name))?;
        Ok(bytes)
    }

    pub fn text(&self, options: &ReadOptions, hints: &Hints) -> Result<Text> {
        // A file that is plainly UTF-8 does not inherit the training file's encoding.
        let is_utf8 = |start: Vec<u8>| {
            !start.is_ascii() && std::str::from_utf8(&start).err().is_none_or(|cut| cut.error_len().is_none())
        };
        let label = match (&options.encoding, &hints.encoding) {
            (None, Some(_)) if is_utf8(self.start()?) => None,
            (given, inherited) => given.as_ref().or(inherited.as_ref()),
        };
        let encoding = label.map(|label| {
            let advice = "--encoding takes a name such as windows-1252, latin1, shift_jis or utf-16le";
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| Error::Options(format!("{advice}, not {}", quote(label))))
        });
        let encoding = encoding.transpose()?.filter(|&encoding| encoding != encoding_rs::UTF_8);
        let mut text = Text { stored: self.clone(), encoding, start: String::new() };
        text.start = String::from_utf8_lossy(&self.read(text.reader()?.take(START_BYTES))?).into_owned();
        if text.start.bytes().take(64).filter(|&byte| byte == 0).count() >= 24 {
            let problem =
                "it is neither text nor a known format; if it is UTF-16, pass --encoding utf-16le or utf-16be";
            return Err(Error::table(&self.name, problem));
        }
        Ok(text)
    }
}

enum Packing {
    Gzip,
    Zstd,
}

/// A text file.
pub(crate) struct Text {
    pub stored: Stored,
    encoding: Option<&'static Encoding>,
    /// Its beginning, which may end within a line.
    pub start: String,
}

impl Text {
    /// The text in UTF-8, which is not yet checked.
    pub fn reader(&self) -> Result<Reader> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        Ok(Box::new(decoder.build(self.stored.reader()?)))
    }

    /// An error at a line, counted from 1.
    pub fn fault(&self, line: usize, problem: impl std::fmt::Display) -> Error {
        Error::table(format_args!("{}, line {line}", self.stored.name), problem)
    }
}

pub(crate) const NOT_UTF8: &str = "the text is not UTF-8; name its encoding, for example --encoding windows-1252";

/// Fails once a file of `size` bytes has unpacked to too many.
struct Bounded {
    inner: Reader,
    read: u64,
    size: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.read += count as u64;
        limits::check_unpacked(self.read, self.size).map(|()| count).map_err(io::Error::other)
    }
}
