//! A job on a cluster of three nodes outlives any one of them.

use rarebag_tests::Payments;
use rarebag_tests::cluster::{Rabbit, Scene};

#[test]
fn each_node_in_turn_is_killed_during_a_job() {
    let table = Payments { rows: 20_000, ..Payments::default() }.two_classes();
    let scene = Scene::new(&table, "--method ratio-bagging --members 60");
    let mut rabbit = Rabbit::start(3, 1, "");
    let vhost = rabbit.vhost();
    for node in 0..3 {
        let workers = [(); 3].map(|()| scene.worker(&vhost.url));
        workers.iter().for_each(|worker| worker.wait_for("taking tasks"));
        let mut train = scene.train(&format!("--broker {}", vhost.url));
        workers[0].wait_for("task finished");
        // The workers pause, so that the job cannot end before the node does.
        workers.iter().for_each(|worker| worker.signal("STOP"));
        rabbit.crash(node);
        assert!(!train.has_ended());
        workers.iter().for_each(|worker| worker.signal("CONT"));
        let start = std::time::Instant::now();
        let logs = scene.finish(train).stderr + &workers.each_ref().map(|worker| worker.printed()).concat();
        let moved = logs.matches("reconnected").count();
        println!("node {node} killed: {moved} of 4 processes moved; the same model {:.1?} later", start.elapsed());
        rabbit.revive(node);
    }
}
