//! Bytes on their way to a pipe, or to a file that takes its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

pub(super) struct Sink {
    out: BufWriter<Box<dyn Write + Send>>,
    /// Removed if the sink is dropped.
    draft: Option<Draft>,
}

struct Draft {
    file: File,
    path: TempPath,
    target: PathBuf,
}

impl Sink {
    /// `None` is standard output.
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let (out, draft): (Box<dyn Write + Send>, _) = match path {
            None => (Box::new(io::stdout()), None),
            Some(path) if is_stream(path) => (Box::new(File::create(path)?), None),
            Some(path) => {
                let draft = Draft::beside(resolve(path))?;
                (Box::new(draft.file.try_clone()?), Some(draft))
            }
        };
        Ok(Self { out: BufWriter::with_capacity(1 << 16, out), draft })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.out.flush()?;
        let Some(Draft { file, path, target }) = self.draft else { return Ok(()) };
        if target.exists() {
            // The new file must be on disk before it takes the old one's place.
            file.sync_data()?;
        }
        path.persist(target).map_err(|failure| failure.error)
    }
}

impl Draft {
    fn beside(target: PathBuf) -> io::Result<Self> {
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Opened here, so that it gets an ordinary file's permissions and an error does not name it.
        let made = tempfile::Builder::new().prefix(".rarebag-").make_in(folder, |path| File::create_new(path))?;
        let (file, path) = made.into_parts();
        if let Ok(earlier) = fs::metadata(&target) {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Self { file, path, target })
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A pipe or device, which is written to and never replaced.
pub(super) fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Follows links, so that the file behind one is replaced and the link stays.
pub(super) fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
