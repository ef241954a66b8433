//! Workers that read a table's parts for the coordinator.

use std::process::Command;

use rarebag_tests::cluster::{Process, S3, SECRET_KEY, eventually};
use rarebag_tests::{Folder, Payments, Run};

use super::{LOST, RABBIT};

const TRAIN: &str = "--label label --effort quick --max-rows 6000 -v";
const READ_HERE: &str = "so they are read here";
const PARTS: usize = 12;

/// A folder with a table in `parts/`, and its model as `local.rbag`.
fn parts(rows: usize) -> Folder {
    let (folder, table) = (Folder::new(), Payments { rows, rare_share: 0.02, ..Payments::default() }.two_classes());
    std::fs::create_dir(folder.path("parts")).unwrap();
    for (index, part) in table.parts(rows / PARTS).enumerate() {
        folder.write(&format!("parts/{index:02}.parquet"), part.parquet(2000));
    }
    folder.write("whole.parquet", table.parquet(rows));
    folder.run(&format!("train whole.parquet {TRAIN} --out local.rbag")).ok();
    folder
}

#[track_caller]
fn same_model(folder: &Folder, run: Run) -> Run {
    let run = run.ok();
    assert!(folder.read("model.rbag") == folder.read("local.rbag"), "{}", run.stderr);
    run
}

#[test]
fn a_worker_reads_only_where_it_is_allowed_to() {
    let (folder, vhost) = (parts(12_000), RABBIT.vhost());
    std::fs::create_dir(folder.path("other")).unwrap();
    for (allow, scans) in [("", false), ("--allow other", false), ("--allow parts", true)] {
        let worker = Process::start(&mut folder.command(&format!("worker --broker {} {allow}", vhost.url)));
        let run = same_model(&folder, folder.run(&format!("train parts {TRAIN} --broker {}", vhost.url)));
        assert_eq!(run.stderr.contains(READ_HERE), !scans, "{allow}: {}", run.stderr);
        assert_eq!(worker.printed().matches("task finished").count() >= 3 * PARTS, scans, "{allow}");
    }
}

#[test]
fn a_scan_of_a_store_outlasts_a_killed_worker_and_a_restart_of_the_store() {
    let (folder, vhost, mut s3) = (parts(120_000), RABBIT.vhost(), S3::start());
    let table = format!("{}/table", s3.bucket());
    for name in (0..PARTS).map(|index| format!("{index:02}.parquet")) {
        s3.upload(&format!("{table}/{name}"), &folder.read(&format!("parts/{name}")));
    }
    let command = |s3: &S3, words: &str| -> Command {
        let mut command = folder.command(&format!("{words} --broker {}", vhost.url));
        s3.configure(&mut command);
        command
    };
    let worker = format!("worker --threads 1 --allow {table}");
    let doomed = Process::start(&mut command(&s3, &worker));
    let train = Process::start(&mut command(&s3, &format!("train {table} {TRAIN}")));
    // It is frozen in the second pass, and then finds the store gone.
    eventually("rows are being drawn", || doomed.printed().matches("task started").count() > PARTS + 1);
    doomed.signal("STOP");
    s3.crash();
    doomed.signal("CONT");
    let count = |words: &str| doomed.printed().matches(words).count();
    eventually("a task waits for the store", || count("task started") > count("task finished"));
    drop(doomed);
    let survivor = Process::start(&mut command(&s3, &worker));
    survivor.wait_for("task started");
    s3.revive();

    let run = same_model(&folder, train.finish());
    assert!(run.stderr.contains(LOST) && !run.stderr.contains(READ_HERE), "{}", run.stderr);
    assert!(!(run.stderr + &survivor.printed()).contains(SECRET_KEY));
}

#[test]
fn a_file_that_changes_between_passes_fails_the_job() {
    let (folder, vhost) = (parts(12_000), RABBIT.vhost());
    let train = Process::start(&mut folder.command(&format!("train parts {TRAIN} --broker {}", vhost.url)));
    train.wait_for("waiting for a worker");
    folder.write("parts/03.parquet", folder.read("parts/04.parquet"));
    let _worker = Process::start(&mut folder.command(&format!("worker --broker {} --allow parts", vhost.url)));
    train.finish().fails(1, &["03.parquet", "changed"]);
    assert!(!folder.path("model.rbag").exists());
}
