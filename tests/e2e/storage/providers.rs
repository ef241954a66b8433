//! All three kinds of URL, against a stand-in that shows what is asked of it.

use rarebag_tests::{Folder, Payments, Run};

use super::mock::{Mock, SECRET};
use super::{padded, partitioned, repeated, run, trained, write_tree};

const SCHEMES: [&str; 3] = ["s3", "gs", "az"];

fn run_on(mock: &Mock, folder: &Folder, words: &str) -> Run {
    let run = run(mock.configure(&mut folder.command(words)));
    assert!(!run.stderr.contains(SECRET) && !run.stdout.contains(SECRET), "{}", run.stderr);
    run
}

#[test]
fn a_paged_listing_on_a_stumbling_store_gives_the_local_model() {
    let (folder, files) = (Folder::new(), partitioned(&Payments::default().two_classes()));
    write_tree(&folder, "rows", &files);
    folder.run("train rows --label label --effort quick").ok();
    std::thread::scope(|scope| {
        for scheme in SCHEMES {
            let (folder, files, mock) = (&folder, &files, Mock::start());
            scope.spawn(move || {
                mock.state()
                    .objects
                    .extend(files.iter().map(|(name, bytes)| (format!("b/rows/{name}"), bytes.clone())));
                // What some tools mark a folder with, and a folder whose name only starts alike.
                mock.state()
                    .objects
                    .extend([("b/rows/old.csv/".into(), vec![]), ("b/rows/old.csv/_SUCCESS".into(), vec![])]);
                mock.state().objects.insert("b/rows2/other.csv".into(), b"x".into());
                mock.state().stumbles = scheme == "s3";
                let words =
                    format!("train {scheme}://b/rows --label label --effort quick --out {scheme}://b/model.rbag -vv");
                run_on(&mock, folder, &words).ok();
                let state = mock.state();
                assert!(state.objects["b/model.rbag"] == folder.read("model.rbag") && state.pages >= 4, "{scheme}");
            });
        }
    });
}

#[test]
fn no_error_shows_a_credential() {
    let ((folder, _), mock) = (trained(), Mock::start());
    mock.state().refuses = true;
    for scheme in SCHEMES {
        run_on(&mock, &folder, &format!("predict model.rbag {scheme}://b/rows/ -vv"))
            .fails(1, &["b/rows", "403", "credentials"]);
        run_on(&mock, &folder, &format!("inspect {scheme}://b/model.rbag -vv")).fails(1, &["b/model.rbag", "403"]);
        run_on(&mock, &folder, &format!("predict model.rbag data.csv --out {scheme}://b/out.csv -vv"))
            .fails(1, &["403"]);
        for place in [format!("{scheme}://me:{SECRET}@b/x.csv"), format!("{scheme}://b/x.csv?sig={SECRET}")] {
            run_on(&mock, &folder, &format!("predict model.rbag {place}")).fails(1, &["b/x.csv", "no login"]);
            run_on(&mock, &folder, &format!("predict model.rbag data.csv --out {place}")).fails(1, &["no login"]);
            run_on(&mock, &folder, &format!("inspect {place}")).fails(1, &["no login"]);
        }
    }
    let mut misplaced = folder.command("inspect gs://b/model.rbag");
    mock.configure(&mut misplaced).env("GOOGLE_SERVICE_ACCOUNT", format!(r#"{{"private_key": "{SECRET}"}}"#));
    assert!(!run(&mut misplaced).fails(1, &["GOOGLE_APPLICATION_CREDENTIALS"]).stderr.contains(SECRET));
}

#[test]
fn only_the_wanted_columns_are_fetched_in_few_requests() {
    let ((folder, table), mock) = (trained(), Mock::start());
    let noise = |row: usize, _: &[String]| {
        (0..40).map(|part| format!("{:x}", crc32fast::hash(&(row * 40 + part).to_le_bytes()))).collect()
    };
    folder.write_csv("noted.csv", &table.with("note", noise));
    folder.run("predict model.rbag noted.csv --keep amount,note,age,hour,channel --out noted.parquet").ok();
    let size = folder.read("noted.parquet").len();
    mock.state().objects.insert("b/noted.parquet".into(), folder.read("noted.parquet"));
    let scores = run_on(&mock, &folder, "predict model.rbag s3://b/noted.parquet").csv();
    assert_eq!(scores, folder.run("predict model.rbag data.csv").csv());
    let ranges = std::mem::take(&mut mock.state().ranges);
    assert!(ranges.len() <= 4 && ranges.iter().sum::<usize>() < size / 5, "{ranges:?} of {size}");

    // So many threads leave each too little memory for a row group.
    let noted = run_on(&mock, &folder, "predict model.rbag s3://b/noted.parquet --keep note --memory 50M --threads 64");
    assert_eq!(noted.csv(), folder.run("predict model.rbag noted.csv --keep note").csv());
    assert!(mock.state().ranges.len() > 4);
}

#[test]
fn an_object_that_changes_fails_the_job_and_writes_nothing() {
    let ((folder, table), mock) = (trained(), Mock::start());
    mock.state().objects.insert("b/rows.csv".into(), repeated(&padded(table), 1));
    let predict = "predict model.rbag s3://b/rows.csv --out s3://b/scores.csv";
    run_on(&mock, &folder, predict).ok();
    let requests = std::mem::take(&mut mock.state().ranges).len();
    mock.state().objects.remove("b/scores.csv");
    for before in [1, requests - 1] {
        mock.state().ranges.clear();
        mock.state().changes_after = Some(before);
        run_on(&mock, &folder, predict).fails(1, &["s3://b/rows.csv", "changed while"]);
        assert_eq!(mock.state().objects.len(), 1);
    }
}
