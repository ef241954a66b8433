//! A stream between two queues of a real broker.

use std::collections::BTreeMap;
use std::time::Duration;

use rarebag_amqp::{Inlet, Outlet, QueueName};
use rarebag_tests::Folder;
use rarebag_tests::cluster::{Process, Rabbit, broker, eventually};
use serde_json::Value;

use super::{FLAGS, drifting, late_records};

/// Takes messages until `is_enough`, and acknowledges them.
fn collect(queue: QueueName, found: &mut Vec<Vec<u8>>, is_enough: impl Fn(&[Vec<u8>]) -> bool) {
    let mut inlet = Inlet::open(queue).unwrap();
    eventually("the messages have come", || {
        found.extend(inlet.receive(Duration::from_millis(50)).unwrap_or_default());
        is_enough(found)
    });
    inlet.acknowledge();
}

/// Predictions by id. One that is sent again must be the same.
fn by_id<'a>(messages: impl IntoIterator<Item = &'a [u8]>) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for message in messages {
        let row: Value = serde_json::from_slice(message).unwrap();
        assert_eq!(*found.entry(row["id"].to_string()).or_insert(row.clone()), row);
    }
    found
}

#[test]
fn killing_the_process_or_the_broker_changes_no_model_and_no_prediction() {
    let (folder, mut rabbit) = (Folder::new(), Rabbit::start(1, 1, ""));
    let vhost = rabbit.vhost();
    let refused = format!("stream - {FLAGS} --predictions {}?queue=rarebag.scores", vhost.url);
    folder.run(&refused).fails(1, &["amq.default"]);
    let permit = |rabbit: &Rabbit| rabbit.control(0, &format!("set_permissions -p {} tester .* .* .*", vhost.name));
    permit(&rabbit);
    let (url, records) = (&vhost.url, late_records(&drifting(2400), 70));
    folder.write("all.jsonl", records.join("\n"));
    folder.run(&format!("stream all.jsonl {FLAGS} --id id --predictions calm.jsonl --out calm.rbag")).ok();

    let queue = |name| QueueName::new(broker(url), name).unwrap();
    let send = |records: &[String]| {
        Outlet::open(queue("rows"))
            .unwrap()
            .send(&records.iter().map(|record| record.clone().into()).collect::<Vec<_>>());
    };
    let start = |flags: &str| {
        let words =
            format!("stream {url}?queue=rows {FLAGS} --id id --checkpoint state --predictions {url}?queue=scores");
        Process::start(&mut folder.command(&format!("{words} {flags}")))
    };
    let mut answers = Vec::new();
    let mut await_rows =
        |rows| collect(queue("scores"), &mut answers, |all| by_id(all.iter().map(Vec::as_slice)).len() >= rows);

    // Killed while it saves all the time.
    let process = start("--interval 0");
    send(&records[..5]);
    await_rows(5);
    send(&records[5..1500]);
    await_rows(600);
    drop(process);
    // Killed with nothing saved. Then the broker is, while the next process holds all those messages.
    let process = start("--interval 999");
    let bad = ["not JSON", "[1]", r#"{"id": "bad", "x": "many", "y": 1, "shop": null}"#].map(String::from);
    send(&[&records[1500..2000], &bad, &records[2000..2500]].concat());
    await_rows(1250);
    drop(process);
    let _worker = Process::start(&mut folder.command(&format!("worker --broker {url} --threads 1")));
    let process = start(&format!("--interval 999 --json --broker {url}"));
    // Without ids, this one can tell what comes again only by the broker's mark.
    let nameless =
        format!("stream {url}?queue=plain {FLAGS} --checkpoint other --interval 999 --out other.rbag --json");
    let nameless = Process::start(&mut folder.command(&format!("{nameless} --predictions other.csv")));
    let send_nameless = |rows: &[Value], in_all: usize| {
        Outlet::open(queue("plain")).unwrap().send(&Vec::from_iter(rows.iter().map(|row| row.to_string().into())));
        let lines = || std::fs::read_to_string(folder.path("other.csv")).unwrap_or_default().lines().count();
        eventually("the rows are answered", || lines() > in_all);
    };
    let twins = drifting(300).select(&["x", "y", "label"]).json_rows();
    send_nameless(&twins, 300);
    send(&records[2500..3500]);
    await_rows(1750);
    rabbit.crash(0);
    process.wait_for("lost queue");
    rabbit.revive(0);
    permit(&rabbit);
    send(&records[3500..]);
    // A last row, which gets no label, shows when all before it are in.
    send(&[r#"{"id": "last", "x": 0, "y": 0, "shop": null}"#.to_owned()]);
    await_rows(2401);
    process.signal("TERM");
    let summary = process.finish().json();
    send_nameless(&twins[..100], 400);
    nameless.signal("TERM");
    assert_eq!(nameless.finish().json()["rows"], 400);

    assert_eq!([&summary["rows"], &summary["labelled"], &summary["unmatched_labels"]], [2401, 2400, 0]);
    assert!(summary["repeats"].as_u64().unwrap() > 0);
    assert!(folder.read("model.rbag") == folder.read("calm.rbag"));
    let (calm, mut answers) = (folder.read("calm.jsonl"), by_id(answers.iter().map(Vec::as_slice)));
    answers.remove("\"last\"");
    assert!(answers == by_id(calm.trim_ascii().split(|&byte| byte == b'\n')));
    collect(queue("rows.rejected"), &mut Vec::new(), |found| bad.iter().all(|bad| found.contains(&bad.clone().into())));
    assert!(Inlet::open(queue("rows")).unwrap().receive(Duration::from_millis(300)).unwrap().is_empty());
}
