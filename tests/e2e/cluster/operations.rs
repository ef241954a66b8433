//! What an operator sees: `status`, endpoints, logs and version mismatches.

use std::io::{Read, Write};
use std::net::TcpStream;

use lapin::{BasicProperties, Connection};
use rarebag_amqp::RELEASE;
use rarebag_protocol::Executor;
use rarebag_tests::cluster::{Proxy, ThreadWorker, eventually, free_port};
use rarebag_tests::{Folder, repository};
use serde_json::{Value, json};

use super::{MEMBERS, RABBIT, caught_mid_task, scene};

fn status(url: &str) -> Value {
    Folder::new().run(&format!("status --json --broker {url}")).json()
}

fn get(port: u16, path: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn status_shows_workers_jobs_and_the_queue() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let _train = scene.train(&format!("--broker {}", vhost.url));
    let _worker = caught_mid_task(&vhost.url);
    eventually("status shows the job at its fourth task", || {
        let status = status(&vhost.url);
        let (worker, job) = (&status["workers"][0], &status["jobs"][0]);
        [&worker["busy"], &worker["finished"], &job["done"], &job["running"], &status["queue_depth"]] == [1, 3, 3, 1, 4]
    });
    eventually("the text says the same", || {
        let text = scene.folder.run(&format!("status --broker {}", vhost.url)).ok().stdout;
        ["1 of 1 slots busy, 3 finished", "3 done, 1 running, 4 queued"].iter().all(|words| text.contains(words))
    });
}

#[test]
fn a_task_that_panics_ends_its_job_with_the_cause_and_shows_in_status() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let broken = ThreadWorker::start(&vhost.url, 1, Executor::new(|_| panic!("a loose screw")));
    scene.train(&format!("--broker {}", vhost.url)).finish().fails(1, &["panicked: a loose screw (3 tries)"]);
    assert!(broken.worker.status().connected);
    // Looking must not use the record up.
    for _ in 0..2 {
        eventually("status has the failure", || {
            status(&vhost.url)["failed_tasks"][0]["cause"] == "it panicked: a loose screw (3 tries)"
        });
    }
}

#[test]
fn a_worker_serves_health_and_metrics_and_logs_json() {
    let (scene, vhost, port) = (scene(), RABBIT.vhost(), free_port());
    let network = Proxy::to(vhost.port);
    let worker = scene.worker(&format!("{} --listen 127.0.0.1:{port} --log-format json", vhost.url_at(network.port)));
    let train = scene.finish(scene.train(&format!("--broker {} --log-format json -v", vhost.url)));
    assert!(get(port, "/readyz").contains("200 OK"));
    let metrics = get(port, "/metrics");
    assert!(metrics.contains(&format!("\nrarebag_worker_tasks_finished_total {MEMBERS}\n")), "{metrics}");

    // The roll call is the traffic on which the connection breaks.
    drop(network);
    status(&vhost.url);
    eventually("the worker is not ready", || get(port, "/readyz").contains("503"));
    assert!(get(port, "/healthz").contains("200 OK"));
    worker.signal("TERM");

    let lines = |logs: &str, message: &str| -> Vec<Value> {
        let all = logs.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
        all.filter(|line| line["message"] == message).collect()
    };
    let ids = |line: &Value, job: &Value| (job.as_str().unwrap().to_owned(), line["task"].as_u64().unwrap());
    let sent: Vec<_> = lines(&train.stderr, "task sent").iter().map(|line| ids(line, &line["span"]["job"])).collect();
    let started = lines(&worker.finish().ok().stderr, "task started");
    assert_eq!(started.iter().map(|line| ids(line, &line["job"])).collect::<Vec<_>>(), sent);
    assert_eq!(sent.len(), MEMBERS);
}

/// Speaks as another release would, which also pins the format that all releases share.
fn announce(url: &str, roll: Value) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connection = Connection::connect(url, Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        let (body, json) = (roll.to_string(), BasicProperties::default().with_content_type("application/json".into()));
        let (exchange, key) = ("rarebag".into(), "rarebag.everyone".into());
        channel.basic_publish(exchange, key, Default::default(), body.as_bytes(), json).await.unwrap();
        channel.close(200, "".into()).await.unwrap();
        connection.close(200, "".into()).await.unwrap();
    });
}

#[test]
fn both_sides_name_a_version_mismatch() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {}", vhost.url));
    train.wait_for("running on");
    announce(&vhost.url, json!({"worker": {"name": "newer", "version": "9.9.9", "a_new_field": 1}}));
    train.wait_for(&format!(
        "version mismatch: worker newer runs rarebag 9.9.9, and this job needs workers of {RELEASE}"
    ));

    let worker = scene.worker(&vhost.url);
    worker.wait_for("taking tasks");
    announce(&vhost.url, json!({"job": {"id": "1", "version": "9.9.9"}}));
    worker.wait_for(&format!("version mismatch: a job waits for workers of rarebag 9.9.9, and this is {RELEASE}"));
    scene.finish(train);
}

#[test]
fn the_manifests_name_this_release() {
    for (file, words) in
        [("scaling", "queueName: rarebag.V.tasks"), ("kustomization", "newTag: V"), ("train", "rarebag:V")]
    {
        let text = std::fs::read_to_string(repository().join(format!("deploy/kubernetes/{file}.yaml"))).unwrap();
        assert!(text.contains(&words.replace('V', RELEASE)), "{file}");
    }
}
