//! Processes that run beside a test.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::Run;

/// Only a test that has failed waits this long, so it can allow for a very busy machine.
const DEADLINE: Duration = Duration::from_secs(180);

fn poll(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < DEADLINE {
        if condition() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    false
}

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(poll(condition), "gave up waiting until {what}");
}

/// A running process. It is killed when dropped, and a failing test shows what it printed.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts a command, with its stdin held open.
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let [out, err] = [&stdout, &stderr].map(|file| file.reopen().expect("the file exists"));
        let child = command.stdin(Stdio::piped()).stdout(out).stderr(err).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), stdout, stderr }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far.
    pub fn printed(&self) -> String {
        text(&self.stdout) + &text(&self.stderr)
    }

    /// Waits until it has printed `words`.
    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        eventually(&format!("{words:?} is printed"), || self.printed().contains(words));
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).status();
        assert!(sent.expect("a shell").success());
    }

    /// Closes its stdin.
    pub fn release(&mut self) {
        self.child.stdin.take();
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_some()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        eventually("the process ends", || self.has_ended());
        let code = self.child.wait().expect("it is our child").code();
        Run { code, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).expect("the file exists")).into_owned()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- process {} printed:\n{}", self.id(), self.printed());
        }
    }
}
