//! A table, a `train` command, and the model that the command gives on threads.

use super::Process;
use crate::{Csv, Folder, Run};

/// One training job, to be run in different ways.
pub struct Scene {
    /// Holds `data.csv`.
    pub folder: Folder,
    flags: String,
    local: Vec<u8>,
}

impl Scene {
    /// Trains on `table` with `flags`, on one thread.
    pub fn new(table: &Csv, flags: &str) -> Self {
        let folder = Folder::new();
        folder.write_csv("data.csv", table);
        folder.run(&format!("train data.csv --label label --out local.rbag --threads 1 {flags}")).ok();
        Self { local: folder.read("local.rbag"), folder, flags: flags.into() }
    }

    /// Starts the same command with more flags.
    pub fn train(&self, more: &str) -> Process {
        let words = format!("train data.csv --label label --out model.rbag {} {more}", self.flags);
        Process::start(&mut self.folder.command(&words))
    }

    /// Starts a worker with one thread.
    pub fn worker(&self, url: &str) -> Process {
        Process::start(&mut self.folder.command(&format!("worker --threads 1 --broker {url}")))
    }

    /// Waits for a run, and asserts that its model has the bytes of the local one.
    #[track_caller]
    pub fn finish(&self, train: Process) -> Run {
        let run = train.finish().ok();
        assert!(self.folder.read("model.rbag") == self.local, "the model differs from the local one: {}", run.stderr);
        std::fs::remove_file(self.folder.path("model.rbag")).expect("a writable folder");
        run
    }
}
