//! Reads files through the public interface.

mod damage;
mod formats;
mod learning;
mod output;
mod parquet_pages;
mod piecewise;
mod samples;
mod scoring;

use std::path::PathBuf;

use rarebag_table::{Error, Input, Learned, ReadOptions, Roles, Table, Target};
use tempfile::TempDir;

/// A file in a folder of its own.
struct Saved {
    folder: TempDir,
    path: PathBuf,
}

impl Saved {
    fn new(bytes: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        std::fs::write(&path, bytes).unwrap();
        Self { folder, path }
    }

    fn with(&self, options: ReadOptions) -> Input {
        Input::files(std::slice::from_ref(&self.path), options).unwrap()
    }

    fn input(&self) -> Input {
        self.with(ReadOptions::default())
    }
}

fn label(name: &str) -> Roles {
    Roles { label: name.to_owned(), ..Roles::default() }
}

fn try_learn(bytes: impl AsRef<[u8]>) -> Result<Learned, Error> {
    Saved::new(bytes).input().learn(&label("label"))
}

#[track_caller]
fn learn(bytes: impl AsRef<[u8]>) -> Learned {
    try_learn(bytes).unwrap_or_else(|error| panic!("{error}"))
}

/// Each feature's values, with `None` for a missing one.
fn cells(table: &Table) -> Vec<Vec<Option<f32>>> {
    let rows: Vec<usize> = (0..table.rows()).collect();
    table.gather(&rows, |_, values| values.into_iter().map(|value| Some(value).filter(|v| !v.is_nan())).collect())
}

fn codes(target: &Target) -> &[u16] {
    let Target::Classes { codes, .. } = target else { panic!("the label was regressed") };
    codes
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, words: &[&str]) {
    let message = result.err().unwrap_or_else(|| panic!("no error with {words:?}")).to_string();
    assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} in: {message}");
}
