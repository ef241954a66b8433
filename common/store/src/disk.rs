//! An open file on this machine, which must stay as it was.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::changed;

/// Differs once a file has been written to, replaced or removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub size: u64,
    modified: (i64, i64),
    inode: u64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        Self { size: metadata.len(), modified, inode: metadata.ino() }
    }

    /// The part that another machine sees alike. Its mount may number inodes in its own way.
    pub fn version(&self) -> String {
        format!("{}.{:09}", self.modified.0, self.modified.1)
    }
}

#[derive(Debug)]
pub(crate) struct Disk {
    file: File,
    /// `None` for a file that only this process can reach.
    stamp: Option<(PathBuf, Stamp)>,
}

fn gone(cause: io::Error) -> io::Error {
    if cause.kind() == ErrorKind::NotFound { changed() } else { cause }
}

impl Disk {
    pub fn private(file: File) -> Self {
        Self { file, stamp: None }
    }

    /// Opens a file that had `stamp` before.
    pub fn open(path: &Path, stamp: Stamp) -> io::Result<Self> {
        let disk = Self { file: File::open(path).map_err(gone)?, stamp: Some((path.to_owned(), stamp)) };
        disk.check().map(|()| disk)
    }

    /// Goes by the name, since FUSE and NFS do not tell through an open file that it was removed.
    fn check(&self) -> io::Result<()> {
        let Some((path, stamp)) = &self.stamp else { return Ok(()) };
        if Stamp::of(&path.metadata().map_err(gone)?) == *stamp { Ok(()) } else { Err(changed()) }
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn read_at(&self, buffer: &mut [u8], at: u64) -> io::Result<usize> {
        let count = self.file.read_at(buffer, at)?;
        // Afterwards, since a writer sets the time before it touches the bytes.
        self.check()?;
        crate::cursor::count_read(if self.stamp.is_some() { count } else { 0 } as u64);
        Ok(count)
    }

    /// Where the system says that the open file is, whatever has happened to the links on the way to it.
    pub fn true_path(&self) -> Option<std::path::PathBuf> {
        std::fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.file))).ok()
    }
}
