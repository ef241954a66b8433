//! Jobs that are killed, cancelled or abandoned.

use rarebag_tests::Payments;
use rarebag_tests::cluster::{Vhost, eventually};

use super::{RABBIT, caught_mid_task, scene};

/// Waits until only the shared queue of tickets is left, and is empty.
fn wait_until_tidy(vhost: &Vhost) {
    let tickets = (format!("rarebag.{}.tasks", rarebag_amqp::RELEASE), 0);
    eventually("the job has left nothing", || RABBIT.queues(vhost).iter().all(|queue| *queue == tickets));
}

#[test]
fn only_the_same_job_reuses_the_members_of_a_killed_one() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let broker = format!("--broker {}", vhost.url);
    let killed = scene.train(&format!("{broker} -v"));
    let caught = caught_mid_task(&vhost.url);
    killed.signal("KILL");
    drop((killed, caught));

    let worker = scene.worker(&vhost.url);
    let reused = |more| scene.train(&format!("{broker} --json {more}")).finish().json()["reused_members"].clone();
    assert_eq!(reused("--threshold 0.3"), 0);
    let mut table = Payments::default().two_classes();
    table.rows[700][2] = "1.234".into();
    scene.folder.write_csv("data.csv", &table);
    assert_eq!(reused(""), 0);

    scene.folder.write_csv("data.csv", &Payments::default().two_classes());
    let resumed = scene.finish(scene.train(&format!("{broker} --json --quiet --threads 1")));
    assert_eq!(resumed.json()["reused_members"], 3);
    drop(worker);
    wait_until_tidy(&vhost);
}

#[test]
fn ctrl_c_cancels_the_queued_tasks_and_leaves_nothing() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {}", vhost.url));
    let mut worker = caught_mid_task(&vhost.url);
    train.signal("INT");
    train.finish().fails(130, &["cancelling"]);
    worker.release();
    eventually("the tickets are used up", || RABBIT.queues(&vhost).iter().all(|&(_, messages)| messages == 0));
    assert_eq!(worker.printed().matches("holding").count(), 1);
    assert!(!scene.folder.path("model.rbag").exists());
    drop(worker);
    wait_until_tidy(&vhost);
}

#[test]
fn an_abandoned_job_expires() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {}", vhost.url));
    let worker = caught_mid_task(&vhost.url);
    drop((train, worker));
    let queues = RABBIT.control(0, &format!("list_queues -p {} name arguments", vhost.name));
    assert!(
        queues.lines().any(|queue| queue.contains(".job.") && queue.contains(r#""x-expires",86400000"#)),
        "{queues}"
    );
    // A policy shortens that day, as an operator's may.
    RABBIT.control(0, &format!(r#"set_policy -p {} soon \.job\. {{"expires":1000}}"#, vhost.name));
    wait_until_tidy(&vhost);
}
