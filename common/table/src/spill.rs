//! Values that wait on disk, because memory is short.

use std::fs::File;
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;

use crate::error::{Error, Result};

/// A temporary file that has no name, so no one else can open it, and it goes however the process ends.
#[derive(Clone, Debug)]
pub(crate) struct Spill {
    file: Arc<File>,
    end: Arc<AtomicU64>,
}

/// Values in a [`Spill`].
#[derive(Clone, Debug)]
pub(crate) struct Stowed<T> {
    file: Arc<File>,
    at: u64,
    len: usize,
    values: PhantomData<T>,
}

fn unwritable(cause: std::io::Error) -> Error {
    let file = format!("a spill file in {} (TMPDIR names another folder)", std::env::temp_dir().display());
    Error::Write { file, cause }
}

impl Spill {
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(unwritable)?.into(), end: Arc::default() })
    }

    pub fn stow<T: Pod>(&self, values: &[T]) -> Result<Stowed<T>> {
        let at = self.end.fetch_add(size_of_val(values) as u64, Ordering::Relaxed);
        self.file.write_all_at(bytemuck::cast_slice(values), at).map_err(unwritable)?;
        Ok(Stowed { file: self.file.clone(), at, len: values.len(), values: PhantomData })
    }
}

impl Stowed<u32> {
    /// The numbers that these bits spell.
    pub fn cast(self) -> Stowed<f32> {
        Stowed { file: self.file, at: self.at, len: self.len, values: PhantomData }
    }
}

impl<T: Pod> Stowed<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { at: self.at + (range.start * size_of::<T>()) as u64, len: range.len(), ..self.clone() }
    }

    pub fn load(&self) -> Vec<T> {
        let mut values = bytemuck::zeroed_vec(self.len);
        let read = self.file.read_exact_at(bytemuck::cast_slice_mut(&mut values), self.at);
        read.expect("only a failing disk loses what this process wrote to its own file");
        values
    }
}
