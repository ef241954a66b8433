//! The checkpoint's file.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use rarebag_table::Output;

/// A checkpoint's place, which no other process may use meanwhile.
pub(crate) struct Store {
    pub path: PathBuf,
    output: Output,
    _lock: File,
}

impl Store {
    pub fn open(path: &Path, inputs: &[PathBuf]) -> anyhow::Result<Self> {
        let (output, path) = (Output::file(Some(path), inputs)?, std::path::absolute(path)?);
        // The checkpoint itself is replaced each time, so it cannot carry the lock.
        let beside = path.with_added_extension("lock");
        let cannot = || format!("cannot lock {}", beside.display());
        let lock = File::options().create(true).append(true).open(&beside).with_context(cannot)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another stream is using {}; stop it first", path.display()),
            locked => locked.with_context(cannot)?,
        }
        Ok(Self { path, output, _lock: lock })
    }

    /// The latest checkpoint, if there is one.
    pub fn load(&self) -> anyhow::Result<Option<Vec<u8>>> {
        match std::fs::read(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).with_context(|| format!("cannot read {}", self.path.display())),
        }
    }

    /// Replaces the checkpoint in one step. Once this returns, the new one outlasts a loss of power.
    pub fn save(&self, bytes: &[u8]) -> anyhow::Result<()> {
        self.output.write_bytes(bytes)?;
        let sync = |path: &Path| File::open(path)?.sync_all();
        self.path
            .ancestors()
            .take(2)
            .try_for_each(sync)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
