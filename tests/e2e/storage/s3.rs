//! A real S3 server.

use std::io::Read;
use std::process::Stdio;

use rarebag_tests::cluster::{Process, S3, SECRET_KEY, eventually};
use rarebag_tests::{Folder, Run};

use super::{padded, partitioned, repeated, run, trained, write_tree};

#[test]
fn every_input_and_output_may_be_an_object() {
    let (s3, (folder, table)) = (S3::start(), trained());
    let (bucket, files) = (s3.bucket(), partitioned(&table));
    let on_s3 = |words: &str| run(s3.configure(&mut folder.command(&words.replace('@', &format!("{bucket}/")))));
    let object = |key: &str| s3.download(&format!("{bucket}/{key}")).unwrap();
    write_tree(&folder, "rows", &files);
    files.iter().for_each(|(name, bytes)| s3.upload(&format!("{bucket}/rows/{name}"), bytes));

    folder.run("train rows --label label --effort quick").ok();
    on_s3("train @rows/ --label label --effort quick --out @model.rbag --report @report.html").ok();
    assert!(object("model.rbag") == folder.read("model.rbag") && object("report.html").ends_with(b"</html>"));
    for rows in ["rows", "rows/*=web*", "r?ws/*/*1.csv"] {
        let local = folder.run(&format!("predict model.rbag {rows} --keep channel")).ok().stdout;
        on_s3(&format!("predict @model.rbag @{rows} --keep channel --out @scores.csv")).ok();
        assert!(object("scores.csv") == local.as_bytes(), "{rows}");
    }
    assert_eq!(on_s3("evaluate @model.rbag @rows --json").json(), folder.run("evaluate model.rbag rows --json").json());

    let before = s3.list(&bucket);
    on_s3("predict @model.rbag @scores.csv --out @scores.csv").fails(1, &["also an input"]);
    on_s3("predict @model.rbag @ --out @scores.csv").fails(1, &["also an input"]);
    on_s3("predict @model.rbag @s*.csv --out @scores.csv").fails(1, &["also an input"]);
    on_s3("predict @model.rbag @scores.csv --out @more.csv").fails(1, &["no column"]);
    on_s3("predict @model.rbag @absent.csv").fails(1, &["absent.csv", "no such object"]);
    on_s3("predict @model.rbag @rows/*.parquet").fails(1, &["no file matches"]);
    on_s3("predict @model.rbag s3://absent/rows").fails(1, &["no such bucket"]);
    let mut stranger = folder.command(&format!("train data.csv --label absent --out {bucket}/model.rbag"));
    run(s3.configure(&mut stranger).env("AWS_SECRET_ACCESS_KEY", "wrong")).fails(1, &["cannot write", "403"]);
    assert_eq!(s3.list(&bucket), before);
}

#[test]
fn large_objects_outlast_a_restart_and_an_interrupted_one_leaves_nothing() {
    let (mut s3, (folder, table)) = (S3::start(), trained());
    let (bucket, rows) = (s3.bucket(), repeated(&padded(table), 60 << 20));
    folder.write("long.csv", &rows);
    s3.upload(&format!("{bucket}/long.csv"), &rows);
    let local = folder.run("predict model.rbag long.csv --keep note").ok().stdout;
    let command = |s3: &S3, folder: &Folder, more: &str| {
        let mut command = folder
            .command(&format!("predict model.rbag {bucket}/long.csv --keep note --threads 1 --memory 100M {more}"));
        s3.configure(&mut command);
        command
    };

    // A full pipe holds the command in mid-table.
    let mut reading = command(&s3, &folder, "-vv").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut first = [0];
    reading.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    s3.crash();
    let reading = std::thread::spawn(move || Run::from(reading.wait_with_output().unwrap()));
    run(command(&s3, &folder, "").env("RAREBAG_STORE_TIMEOUT", "2"))
        .fails(1, &["cannot be reached", "waiting up to 2 s"]);
    s3.revive();
    let read = reading.join().unwrap().ok();
    assert!(read.stdout == local[1..] && !read.stderr.contains(SECRET_KEY));

    let out = format!("--out {bucket}/scores.csv");
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let writing = Process::start(&mut command(&s3, &folder, &out));
        // It runs in spurts, so that it cannot end unseen.
        eventually("an upload has begun", || {
            writing.signal("CONT");
            writing.signal("STOP");
            s3.list(&bucket).len() == 2
        });
        writing.signal(signal);
        writing.signal("CONT");
        assert_eq!((writing.finish().code, s3.list(&bucket)), (Some(code), vec!["long.csv".to_owned()]));
    }
    run(&mut command(&s3, &folder, &out)).ok();
    assert!(s3.download(&format!("{bucket}/scores.csv")).unwrap() == local.as_bytes());
}
