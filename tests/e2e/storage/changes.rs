//! Files on disk that change, and commands that end early.

use std::io::{Read, Write};
use std::process::Stdio;

use rarebag_tests::Run;
use rarebag_tests::cluster::{Process, eventually};

use super::{padded, repeated, trained};

#[test]
fn a_file_that_changes_fails_the_job() {
    let (folder, table) = trained();
    folder.write("long.csv", repeated(&padded(table), 30 << 20));
    let mut command = folder.command("predict model.rbag long.csv --keep note --threads 1 --memory 100M");
    // A full pipe holds the command in mid-table.
    let mut reading = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    reading.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    std::fs::File::options().write(true).open(folder.path("long.csv")).unwrap().write_all(b"A").unwrap();
    Run::from(reading.wait_with_output().unwrap()).fails(1, &["long.csv", "changed while"]);
}

#[test]
fn a_signal_leaves_no_draft_and_no_spill() {
    let (folder, table) = trained();
    folder.write("long.csv", repeated(&table, 8 << 20));
    let names =
        || std::fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    let before = names();
    for signal in ["INT", "TERM"] {
        let mut command = folder.command("predict model.rbag long.csv --explain 4 --out scores.csv");
        let writing = Process::start(command.env("TMPDIR", folder.path("")));
        let has_input = || {
            let open = std::fs::read_dir(format!("/proc/{}/fd", writing.id())).unwrap().flatten();
            open.filter_map(|file| file.path().read_link().ok()).any(|file| file.ends_with("long.csv"))
        };
        eventually("it reads", has_input);
        writing.signal(signal);
        // A background job inherits deafness to Ctrl-C.
        writing.signal("TERM");
        assert_ne!(writing.finish().code, Some(0));
        assert_eq!(names(), before);
    }
}
