//! Runs the command as a user would.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

use serde_json::Value;

use crate::Csv;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in the workspace")
}

/// The command under test: `RAREBAG_BIN`, or else a fresh build.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("RAREBAG_BIN").map_or_else(build, PathBuf::from));
    &BINARY
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these variables, which describe this package and would cause needless rebuilds.
    let describes_package = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in std::env::vars().map(|(name, _)| name).filter(describes_package) {
        cargo.env_remove(name);
    }
    cargo.current_dir(repository()).args([
        "build",
        "--workspace",
        "--bins",
        "--message-format=json-render-diagnostics",
    ]);
    let built =
        Run::from(cargo.args((!cfg!(debug_assertions)).then_some("--release")).output().expect("cargo runs")).ok();
    let messages = built.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut ours = messages.filter(|message| message["target"]["name"] == "rarebag");
    ours.find_map(|message| message["executable"].as_str().map(PathBuf::from)).expect("cargo names the binary")
}

/// A scratch folder in which commands run. It is removed when dropped.
pub struct Folder(tempfile::TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self::new()
    }
}

impl Folder {
    /// An empty folder.
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    /// The full path of a file in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A folder with `table` as `data.csv`, and a model of its `label` as `model.rbag`.
    pub fn trained(table: &Csv, flags: &str) -> Self {
        let folder = Self::new();
        folder.write_csv("data.csv", table);
        folder.run(&format!("train data.csv --label label {flags}")).ok();
        folder
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).expect("a writable folder");
    }

    /// Writes a table as CSV.
    pub fn write_csv(&self, name: &str, table: &Csv) {
        self.write(name, table.to_string());
    }

    /// Reads a file.
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `rarebag` with these words, split at spaces, ready to run in the folder.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(binary());
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command.env_remove("RAREBAG_BROKER").env_remove("RAREBAG_LOG_FORMAT");
        command
    }

    /// Runs `rarebag` with these words, split at spaces.
    pub fn run(&self, words: &str) -> Run {
        self.command(words).output().expect("the command starts").into()
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    /// The exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Its results.
    pub stdout: String,
    /// Its logs and errors.
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    /// Asserts success.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts a failure with this status, whose message has each of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(words.iter().all(|word| self.stderr.contains(word)), "not all of {words:?} in: {}", self.stderr);
        self
    }

    /// Asserts success, and reads stdout as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).expect("stdout is one JSON document")
    }

    /// Asserts success, and reads stdout as CSV.
    #[track_caller]
    pub fn csv(self) -> Csv {
        Csv::parse(&self.ok().stdout)
    }
}
