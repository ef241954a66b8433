//! Two hundred jobs, four at a time, under random faults.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rarebag_tests::Payments;
use rarebag_tests::cluster::{Process, Proxy, Rabbit, Scene, eventually};

const JOBS: usize = 200;

fn resident_megabytes(process: &Process) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Runs a job to its end, as a user would: again, if its coordinator was killed or found the broker down.
fn run_job(number: usize, url: &str) -> u64 {
    let table = Payments { rows: 4000, seed: number as u64, ..Payments::default() }.two_classes();
    let scene = Scene::new(&table, ["--method ratio-bagging --members 10", "--effort quick"][number % 2]);
    let flags = format!("--broker {url} --worker-timeout 3 --json -v");
    let mut kill = number.is_multiple_of(10);
    loop {
        let mut train = scene.train(&flags);
        let sent = |train: &Process| train.printed().matches("task sent").count();
        eventually("the job has ended, or is to be killed", || train.has_ended() || (kill && sent(&train) >= 5));
        if train.printed().lines().any(|line| line.starts_with("error:") && line.contains("the broker")) {
            sleep(Duration::from_millis(500));
        } else if !std::mem::take(&mut kill) {
            return scene.finish(train).json()["reused_members"].as_u64().unwrap();
        }
    }
}

#[test]
fn every_model_is_right_the_queues_empty_and_memory_flat() {
    let mut rabbit = Rabbit::start(1, 1, "");
    let vhost = rabbit.vhost();
    let [workers_network, jobs_network] = [(); 2].map(|()| Proxy::to(vhost.port));
    [&workers_network, &jobs_network].iter().for_each(|network| network.mangle(1));
    let (workers_url, jobs_url) = (vhost.url_at(workers_network.port), vhost.url_at(jobs_network.port));
    let scene = Scene::new(&Payments::default().two_classes(), "--effort quick");
    let hire = || Some(scene.worker(&workers_url)).inspect(|worker| worker.wait_for("taking tasks")).unwrap();
    let (veteran, mut others) = (hire(), [hire(), hire()]);
    let [next, done, reused] = [(); 3].map(|()| AtomicUsize::new(0));
    let (mut faults, mut memory) = (BTreeMap::<_, usize>::new(), BTreeMap::new());
    scope(|scope| {
        let run_jobs = || {
            while let number @ ..JOBS = next.fetch_add(1, SeqCst) {
                reused.fetch_add(run_job(number, &jobs_url) as usize, SeqCst);
                done.fetch_add(1, SeqCst);
            }
        };
        let users = [(); 4].map(|()| scope.spawn(run_jobs));
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let pause = |rng: &mut Xoshiro256PlusPlus, millis| sleep(Duration::from_millis(rng.random_range(0..millis)));
        while !users.iter().all(|user| user.is_finished()) {
            let victim = &mut others[rng.random_range(0..2)];
            let network = [&workers_network, &jobs_network][rng.random_range(0..2)];
            let fault = match rng.random_range(0..16) {
                0..5 => {
                    victim.signal("KILL");
                    *victim = hire();
                    "worker killed"
                }
                5..8 => {
                    victim.signal("STOP");
                    pause(&mut rng, 5000);
                    victim.signal("CONT");
                    "worker frozen"
                }
                8..10 => {
                    network.cut(true);
                    pause(&mut rng, 5000);
                    network.cut(false);
                    "network cut"
                }
                10..14 => {
                    network.reset();
                    "connections reset"
                }
                14 => {
                    rabbit.control(0, "set_vm_memory_high_watermark 0");
                    pause(&mut rng, 3000);
                    rabbit.control(0, "set_vm_memory_high_watermark 0.6");
                    "memory alarm"
                }
                _ => {
                    rabbit.crash(0);
                    rabbit.revive(0);
                    "broker killed"
                }
            };
            *faults.entry(fault).or_default() += 1;
            pause(&mut rng, 1500);
            memory.insert(done.load(SeqCst).div_ceil(JOBS / 4) * (JOBS / 4), resident_megabytes(&veteran));
        }
    });
    let (mangled, reused) = (workers_network.mangled() + jobs_network.mangled(), reused.into_inner());
    println!("{done:?} right models under {faults:?}, {mangled} mangled messages; {reused} members were reused");
    println!("MB resident in a worker that lived throughout, by jobs done: {memory:.1?}");
    assert!(memory[&JOBS] < 1.25 * memory[&(JOBS / 4)]);
    println!("queues at the end: {:?}", rabbit.queues(&vhost));
    eventually("the queues are empty", || {
        rabbit.queues(&vhost).iter().all(|(name, messages)| *messages == 0 && !name.contains(".job."))
    });
}
