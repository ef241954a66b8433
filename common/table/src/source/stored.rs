//! A file's bytes: kept if they come from a pipe, unpacked if compressed, decoded if text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Hints;
use crate::error::{Error, Result, quote};
use crate::{ReadOptions, limits};

/// How much of a file is looked at to tell its format.
const START_BYTES: u64 = 1 << 16;

pub(crate) type Reader = Box<dyn Read + Send>;

/// A file that can be read again and again.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub name: String,
    /// Before unpacking.
    pub size: u64,
    home: Home,
}

#[derive(Clone, Debug)]
enum Home {
    /// Opened for each reading, so that a folder may hold more files than a process can keep open.
    Path(PathBuf),
    /// A pipe's content, in a temporary file that has no name.
    Spool(Arc<File>),
}

impl Stored {
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let open = || {
            let piped = |pipe: &mut dyn Read| spool(pipe).map(|(file, size)| (Home::Spool(file), size));
            if is_stdin {
                return piped(&mut io::stdin().lock());
            }
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_file() { Ok((Home::Path(path.to_owned()), metadata.len())) } else { piped(&mut file) }
        };
        let (home, size) = open().map_err(Error::read(&name))?;
        Ok(Self { name, size, home })
    }

    /// All that `reader` gives.
    pub fn spooled(name: &str, reader: &mut dyn Read) -> io::Result<Self> {
        spool(reader).map(|(file, size)| Self { name: name.to_owned(), size, home: Home::Spool(file) })
    }

    fn file(&self) -> io::Result<Arc<File>> {
        match &self.home {
            Home::Path(path) => File::open(path).map(Arc::new),
            Home::Spool(file) => Ok(file.clone()),
        }
    }

    /// A reader of the unpacked content, or `None` if the file is not compressed.
    fn unpacked(&self, file: &Arc<File>) -> io::Result<Option<Reader>> {
        let mut mark = Vec::new();
        Cursor::new(file, 0).take(4).read_to_end(&mut mark)?;
        let inner: Reader = match mark.as_slice() {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(Cursor::new(file, 0))),
            [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(Cursor::new(file, 0))?),
            [b'B', b'Z', b'h', b'1'..=b'9'] | [0xfd, b'7', b'z', b'X'] => {
                return Err(io::Error::other("only gzip and zstd are unpacked; unpack it first"));
            }
            _ => return Ok(None),
        };
        Ok(Some(Box::new(Bounded { inner, read: 0, size: self.size })))
    }

    /// The content from its start.
    pub fn reader(&self) -> Result<Reader> {
        let open = || {
            let file = self.file()?;
            Ok(self.unpacked(&file)?.unwrap_or_else(|| Box::new(Cursor::new(&file, 0))))
        };
        open().map_err(Error::read(&self.name))
    }

    /// The content as a file of its own, for a format that is not read from front to back.
    pub fn plain(&self) -> Result<Self> {
        let unpack = || self.unpacked(&self.file()?)?.map(|mut reader| spool(&mut reader)).transpose();
        Ok(match unpack().map_err(Error::read(&self.name))? {
            Some((file, size)) => Self { name: self.name.clone(), size, home: Home::Spool(file) },
            None => self.clone(),
        })
    }

    /// The bytes as they are stored.
    pub fn cursor(&self) -> Result<Cursor> {
        Ok(Cursor::new(&self.file().map_err(Error::read(&self.name))?, 0))
    }

    /// The content's first bytes.
    pub fn start(&self) -> Result<Vec<u8>> {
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

fn spool(reader: &mut dyn Read) -> io::Result<(Arc<File>, u64)> {
    let mut file = tempfile::tempfile()?;
    let size = io::copy(&mut io::BufReader::with_capacity(1 << 20, reader), &mut file)?;
    Ok((Arc::new(file), size))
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

    pub fn whole(&self) -> Result<String> {
        String::from_utf8(self.stored.read(self.reader()?)?).map_err(|failure| {
            let valid = &failure.as_bytes()[..failure.utf8_error().valid_up_to()];
            self.fault(memchr::memchr_iter(b'\n', valid).count() + 1, NOT_UTF8)
        })
    }

    /// An error at a line, counted from 1.
    pub fn fault(&self, line: usize, problem: impl std::fmt::Display) -> Error {
        Error::table(format_args!("{}, line {line}", self.stored.name), problem)
    }
}

pub(crate) const NOT_UTF8: &str = "the text is not UTF-8; name its encoding, for example --encoding windows-1252";

/// A position in a file that several threads read.
#[derive(Clone, Debug)]
pub(crate) struct Cursor {
    file: Arc<File>,
    at: u64,
}

impl Cursor {
    fn new(file: &Arc<File>, at: u64) -> Self {
        Self { file: file.clone(), at }
    }

    pub fn moved_to(&self, at: u64) -> Self {
        Self::new(&self.file, at)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.at)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.at)?;
        self.at += count as u64;
        Ok(count)
    }
}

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
