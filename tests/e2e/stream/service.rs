//! A stream that is left running: pipes, checkpoints and signals.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use rarebag_tests::cluster::{Process, eventually};
use rarebag_tests::{Csv, Folder};

use super::{FLAGS, drifting, folder_with, late_records};

/// A stream that reads a named pipe, and the pipe's other end.
fn start(folder: &Folder, flags: &str) -> (Process, File) {
    let _ = std::fs::remove_file(folder.path("pipe"));
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let process = Process::start(&mut folder.command(&format!("stream pipe {FLAGS} {flags}")));
    (process, File::options().write(true).open(folder.path("pipe")).unwrap())
}

fn await_lines(folder: &Folder, name: &str, count: usize) {
    let lines = || std::fs::read(folder.path(name)).unwrap_or_default().iter().filter(|&&byte| byte == b'\n').count();
    eventually(&format!("{name} has {count} lines"), || lines() >= count);
}

#[test]
fn each_row_of_a_slow_pipe_is_answered_before_the_next_and_as_in_a_file() {
    let table =
        drifting(450).with("shop", |row, cells| if row % 7 == 0 { "a,\n\"b\"".into() } else { cells[3].clone() });
    let folder = folder_with(&table);
    folder.run(&format!("stream rows.csv {FLAGS} --predictions file.csv --out file.rbag --threads 1")).ok();
    let (process, mut pipe) = start(&folder, "--predictions pipe.csv --out pipe.rbag");
    let text = |rows: usize| Csv { header: table.header.clone(), rows: table.rows[..rows].to_vec() }.to_string();
    let mut sent = 0;
    for rows in [1, 2, 3, 150, 199, 200, 201, 202, 399, 400, 401, 449] {
        // Half of the next row comes too.
        let end = text(rows).len().midpoint(text(rows + 1).len());
        pipe.write_all(&text(450).as_bytes()[std::mem::replace(&mut sent, end)..end]).unwrap();
        await_lines(&folder, "pipe.csv", rows + 1);
    }
    pipe.write_all(&text(450).as_bytes()[sent..]).unwrap();
    drop(pipe);
    process.finish().ok();
    assert!(folder.read("pipe.csv") == folder.read("file.csv") && folder.read("pipe.rbag") == folder.read("file.rbag"));
}

#[test]
fn a_killed_stream_ends_as_an_undisturbed_one() {
    let (folder, records) = (Folder::new(), late_records(&drifting(3000), 70));
    let text = |count: usize| records[..count].iter().map(|record| format!("{record}\n")).collect::<String>();
    folder.write("all.jsonl", text(records.len()));
    for method in ["--id id", "--id id --sampling variance"] {
        folder.run(&format!("stream all.jsonl {FLAGS} {method} --predictions calm.csv --out calm.rbag")).ok();
        let flags = format!("{method} --predictions p.csv --checkpoint state");
        // The first run saves all that it takes. The second saves nothing, so its predictions are made again.
        for (count, interval) in [(1501, 0), (4003, 999)] {
            let (process, mut pipe) = start(&folder, &format!("{flags} --interval {interval}"));
            pipe.write_all(text(count).as_bytes()).unwrap();
            await_lines(&folder, "p.csv", count / 2);
            eventually("there is a checkpoint", || folder.path("state").exists());
            folder.run(&format!("stream all.jsonl {FLAGS} {flags}")).fails(1, &["another stream"]);
            drop(process);
        }
        let summary = folder.run(&format!("stream all.jsonl {FLAGS} {flags} --json")).json();
        assert_eq!([&summary["rows"], &summary["labelled"], &summary["repeats"]], [3000, 3000, 0]);
        assert!(
            folder.read("p.csv") == folder.read("calm.csv") && folder.read("model.rbag") == folder.read("calm.rbag")
        );
        for name in ["state", "p.csv"] {
            std::fs::remove_file(folder.path(name)).unwrap();
        }
    }
}

#[test]
fn a_signal_saves_the_stream_and_the_next_file_continues_it() {
    let table = drifting(2000);
    let folder = folder_with(&table);
    let part = |rows: std::ops::Range<usize>| Csv { header: table.header.clone(), rows: table.rows[rows].to_vec() };
    folder.run(&format!("stream rows.csv {FLAGS} --predictions calm.csv --out calm.rbag")).ok();
    let flags = "--predictions p.csv --checkpoint state";
    let (process, mut pipe) = start(&folder, flags);
    pipe.write_all(part(0..777).to_string().as_bytes()).unwrap();
    await_lines(&folder, "p.csv", 778);
    process.signal("TERM");
    process.finish().ok();
    folder.write_csv("rest.csv", &part(777..2000));
    for _ in 0..2 {
        folder.run(&format!("stream rest.csv {FLAGS} {flags}")).ok();
        assert!(
            folder.read("p.csv") == folder.read("calm.csv") && folder.read("model.rbag") == folder.read("calm.rbag")
        );
    }
}

#[test]
fn a_checkpoint_is_not_resumed_with_other_rows_or_settings() {
    let table = drifting(600);
    let folder = folder_with(&table);
    let run = |flags: &str| folder.run(&format!("stream rows.csv {FLAGS} --checkpoint state {flags}"));
    run("").ok();
    let saved = folder.read("state");
    run("--seed 1").fails(1, &["--seed 0"]);
    folder.write_csv(
        "rows.csv",
        &table.clone().with("x", |row, cells| if row == 300 { "7".into() } else { cells[1].clone() }),
    );
    run("").fails(1, &["not those that were taken"]);
    folder.write_csv("rows.csv", &Csv { header: table.header.clone(), rows: table.rows[..100].to_vec() });
    run("").fails(1, &["not those that were taken"]);
    assert!(folder.read("state") == saved);
    folder.write("state", &saved[..saved.len() - 9]);
    run("").fails(1, &["damaged"]);
}

#[test]
fn a_bad_line_in_a_pipe_is_named() {
    let folder = Folder::new();
    let (process, mut pipe) = start(&folder, "");
    pipe.write_all((drifting(300).to_string() + "r300,0.5\nr301,0.5,0.5,shop,ok\n").as_bytes()).unwrap();
    process.finish().fails(1, &["line 302", "2 cells"]);
}
