//! Whatever happens to a worker or to messages, the job ends with the local model.

use std::sync::{Arc, Barrier};

use rarebag_protocol::Executor;
use rarebag_tests::cluster::{Proxy, ThreadWorker, eventually};

use super::{LOST, MEMBERS, RABBIT, caught_mid_task, scene, stand_in};

#[test]
fn a_killed_worker_is_missed_without_waiting_for_the_timeout() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {} --worker-timeout 3600", vhost.url));
    caught_mid_task(&vhost.url).signal("KILL");
    train.wait_for(LOST);
    let _heir = scene.worker(&vhost.url);
    scene.finish(train);
}

#[test]
fn a_frozen_worker_is_replaced_and_its_late_outcome_does_no_harm() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {} --worker-timeout 3", vhost.url));
    let mut frozen = caught_mid_task(&vhost.url);
    frozen.signal("STOP");
    train.wait_for(LOST);
    let mut heir = stand_in(&vhost.url, 1, 0);
    heir.wait_for("holding");
    // Both now have the same task, and both will answer it.
    frozen.signal("CONT");
    frozen.release();
    heir.release();
    scene.finish(train);
}

#[test]
fn a_worker_that_is_cut_off_is_replaced() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let network = Proxy::to(vhost.port);
    let train = scene.train(&format!("--broker {} --worker-timeout 3", vhost.url));
    let mut stranded = caught_mid_task(&vhost.url_at(network.port));
    network.cut(true);
    stranded.release();
    train.wait_for(LOST);
    let _heir = scene.worker(&vhost.url);
    scene.finish(train);
}

#[test]
fn a_stragglers_task_goes_to_an_idle_worker() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {} --worker-timeout 3600", vhost.url));
    let _straggler = caught_mid_task(&vhost.url);
    let _idle = scene.worker(&vhost.url);
    scene.finish(train);
}

#[test]
fn messages_may_be_doubled_late_or_damaged() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let network = Proxy::to(vhost.port);
    network.mangle(25);
    let url = vhost.url_at(network.port);
    let _workers = [(); 2].map(|()| scene.worker(&url));
    eventually("many messages have been mangled", || {
        scene.finish(scene.train(&format!("--broker {url}")));
        network.mangled() >= 20
    });
}

#[test]
fn a_draining_worker_finishes_its_task_and_takes_no_other() {
    let (scene, vhost) = (scene(), RABBIT.vhost());
    let train = scene.train(&format!("--broker {} --worker-timeout 3600", vhost.url));
    let meeting = Arc::new(Barrier::new(2));
    let midway = meeting.clone();
    let pausing = Executor::new(move |task| {
        midway.wait();
        midway.wait();
        rarebag_worker::execute(task)
    });
    let leaving = ThreadWorker::start(&vhost.url, 1, pausing);
    meeting.wait();
    leaving.worker.drain();
    meeting.wait();
    drop(leaving);

    let heir = scene.worker(&vhost.url);
    scene.finish(train);
    heir.signal("TERM");
    assert_eq!(heir.finish().ok().stderr.matches("task finished").count(), MEMBERS - 1);
}
