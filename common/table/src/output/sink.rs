//! Bytes on their way to a pipe, or to a file that takes its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rarebag_store::{Draft, Location};

const BUFFER_BYTES: usize = 1 << 16;

pub(super) enum Sink {
    Stream(BufWriter<Box<dyn Write + Send>>),
    /// Leaves nothing if it is dropped.
    Draft(BufWriter<Draft>),
}

impl Sink {
    /// `None` is standard output.
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let stream: Box<dyn Write + Send> = match path {
            None => Box::new(io::stdout()),
            Some(path) if is_stream(path) => Box::new(File::create(path)?),
            Some(path) => {
                return Ok(Self::Draft(BufWriter::with_capacity(BUFFER_BYTES, Draft::new(&Location::parse(path)?)?)));
            }
        };
        Ok(Self::Stream(BufWriter::with_capacity(BUFFER_BYTES, stream)))
    }

    pub fn commit(self) -> io::Result<()> {
        match self {
            Self::Stream(mut stream) => stream.flush(),
            Self::Draft(draft) => draft.into_inner()?.commit(),
        }
    }

    fn out(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(stream) => stream,
            Self::Draft(draft) => draft,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out().flush()
    }
}

/// A pipe or device, which is written to and never replaced.
pub(super) fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
