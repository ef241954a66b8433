//! Workers that score a table's parts for `predict`.

use rarebag_tests::cluster::{Process, S3, Vhost, eventually};
use rarebag_tests::{Csv, Folder, Payments, Run};

use super::RABBIT;

const READ_HERE: &str = "so they were read here";

fn worker(folder: &Folder, vhost: &Vhost, flags: &str) -> Process {
    Process::start(&mut folder.command(&format!("worker --broker {} {flags}", vhost.url)))
}

/// Asserts that `predict` gives the same rows and findings on the cluster, and returns that run.
#[track_caller]
fn same_output(folder: &Folder, vhost: &Vhost, words: &str) -> Run {
    let local = folder.run(&format!("predict model.rbag {words} --out local.csv --json")).ok();
    let run = folder.run(&format!("predict model.rbag {words} --out cluster.csv --json --broker {}", vhost.url)).ok();
    assert!(folder.read("local.csv") == folder.read("cluster.csv"), "{words}");
    assert_eq!(local.stdout, run.stdout, "{words}");
    run
}

#[test]
fn workers_give_the_same_rows_and_findings() {
    let (table, vhost) = (Payments::default().three_classes(), RABBIT.vhost());
    let folder = Folder::trained(&table, "--effort quick --members 2");
    let odd = table.with("id", |row, _| format!("r{row}")).with("amount", |_, cells| format!("1{}", cells[0]));
    let odd = odd.with("channel", |row, cells| if row % 100 == 0 { "drone".into() } else { cells[3].clone() });
    for (index, part) in odd.parts(400).enumerate() {
        std::fs::create_dir_all(folder.path(&format!("rows/day={index}"))).unwrap();
        folder.write_csv(&format!("rows/day={index}/part.csv"), &part);
    }
    folder.write(
        "rows/long.parquet",
        Csv { rows: odd.rows.iter().cycle().take(30_000).cloned().collect(), ..odd.clone() }.parquet(3000),
    );
    folder.write_csv("rows/empty.csv", &Csv { rows: Vec::new(), ..odd });
    let allowed = worker(&folder, &vhost, "--allow rows");
    for words in
        ["rows/day=* --keep id,day --explain 2", "rows/long.parquet --keep id,hour --memory 50M", "rows/empty.csv"]
    {
        let run = same_output(&folder, &vhost, words);
        assert!(!run.stderr.contains(READ_HERE), "{}", run.stderr);
        assert_eq!(run.stderr.contains("unseen") && run.stderr.contains("moved far"), words != "rows/empty.csv");
    }
    eventually("every part was a task", || allowed.printed().matches("task finished").count() >= 8);
    let run = same_output(&folder, &vhost, "data.csv");
    assert!(run.stderr.contains(READ_HERE) && run.stderr.contains("--allow"), "{}", run.stderr);

    let bad = String::from_utf8(folder.read("rows/day=2/part.csv")).unwrap() + "lots,30,1,web,ok,r\n";
    folder.write("rows/day=2/part.csv", bad);
    let run = folder.run(&format!("predict model.rbag rows/day=* --out bad.csv --broker {}", vhost.url));
    run.fails(1, &["rows/day=2/part.csv, data row 401", "amount", "lots"]);
    assert!(!folder.path("bad.csv").exists());
}

#[test]
fn an_earlier_file_still_decides_the_order_of_day_and_month() {
    let (table, vhost) = (Payments::default().two_classes(), RABBIT.vhost());
    let date = |row: usize, cells: &[String]| {
        format!(
            "{:02}/{:02}/2024",
            if cells[4] == "fraud" && !row.is_multiple_of(4) { 1 } else { 1 + row % 12 },
            1 + row % 28
        )
    };
    let table = table.with("day", date);
    let folder = Folder::trained(&table, "--effort quick");
    let rows = Csv { rows: table.rows[..50].to_vec(), ..table };
    folder.write_csv("a.csv", &rows.clone().with("day", |_, _| "25/01/2024".into()));
    folder.write_csv("b.csv", &rows.with("day", |_, _| "01/07/2024".into()));
    let _worker = worker(&folder, &vhost, "--allow .");
    assert!(same_output(&folder, &vhost, "a.csv b.csv").stderr.contains("did not score 1 of the table's 2 parts"));
    assert!(!same_output(&folder, &vhost, "b.csv").stderr.contains(READ_HERE));
}

#[test]
fn a_table_in_a_store_is_scored_through_it_and_no_payload_stays() {
    let (table, vhost, s3) = (Payments::default().two_classes(), RABBIT.vhost(), S3::start());
    let (folder, bucket) = (Folder::trained(&table, "--effort quick"), s3.bucket());
    // Notes that do not compress make outcomes of over 1 MiB.
    let noise = |row: usize, _: &[String]| {
        (0..200u64).map(|part| format!("{:x}", rarebag_numeric::hash::keyed(part, row as u64))).collect()
    };
    for (index, part) in table.with("note", noise).parts(750).enumerate() {
        folder.write_csv(&format!("part{index}.csv"), &part);
        s3.upload(&format!("{bucket}/rows/{index}.csv"), part.to_string().as_bytes());
    }
    let start = |words: String| {
        let words = format!("{words} --broker {} --payload-store {bucket}/payloads -v", vhost.url);
        Process::start(s3.configure(&mut folder.command(&words)))
    };
    let worker = start(format!("worker --allow {bucket}/rows"));
    let run = start(format!("predict model.rbag {bucket}/rows --keep note --out {bucket}/scores.csv")).finish().ok();
    let local = folder.run("predict model.rbag part*.csv --keep note").ok().stdout;
    assert!(s3.download(&format!("{bucket}/scores.csv")).unwrap() == local.as_bytes());
    assert!(!run.stderr.contains("WARN") && worker.printed().matches("left a payload").count() == 2, "{}", run.stderr);
    assert_eq!(s3.list(&bucket), ["rows/0.csv", "rows/1.csv", "scores.csv"]);
}
