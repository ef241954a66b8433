//! Where and in what order tasks run never changes a model.

use rarebag_coordinator::{Dispatcher, Settings, train};
use rarebag_protocol::{Event, Transport, TransportError, Wave};
use rarebag_table::{Input, ReadOptions, Roles};
use rarebag_tests::cluster::{Process, Scene};
use rarebag_tests::{Folder, Payments};

use super::RABBIT;
use crate::bags;

#[test]
fn two_threads_one_worker_and_three_workers_give_the_bytes_of_one_thread() {
    let (scene, vhost) = (Scene::new(&Payments::default().two_classes(), "--effort quick"), RABBIT.vhost());
    scene.finish(scene.train("--threads 2"));

    let train = scene.train(&format!("--broker {}", vhost.url));
    train.wait_for("waiting for a worker");
    let _first = scene.worker(&vhost.url);
    scene.finish(train);

    let others = [(); 2].map(|()| scene.worker(&vhost.url));
    others.iter().for_each(|worker| worker.wait_for("taking tasks"));
    scene.finish(scene.train(&format!("--broker {}", vhost.url)));
}

#[test]
fn five_rare_rows_train_on_eight_workers() {
    let table = Payments { rows: 300, rare_share: 0.0, ..Payments::default() }.two_classes();
    let table = table.select(&["amount", "hour"]).with("label", |row, _| u8::from(row % 60 == 0).to_string());
    let (scene, vhost) = (Scene::new(&table, "--effort quick"), RABBIT.vhost());
    let workers = [(); 8].map(|()| scene.worker(&vhost.url));
    workers.iter().for_each(|worker| worker.wait_for("taking tasks"));
    scene.finish(scene.train(&format!("--broker {}", vhost.url)));
}

#[test]
fn bags_give_the_same_bytes_on_a_worker() {
    let (scene, vhost) = (Scene::new(&bags::accounts(60, 3, 1), bags::FLAGS), RABBIT.vhost());
    let worker = scene.worker(&vhost.url);
    worker.wait_for("taking tasks");
    scene.finish(scene.train(&format!("--broker {}", vhost.url)));
}

/// Reports each wave's outcomes last first, and each twice.
struct Backwards;

impl Transport for Backwards {
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError> {
        for task in (0..wave.count()).rev() {
            let finished = Event::Finished(task, rarebag_worker::execute(&wave.make(task))?);
            wave.report(finished.clone());
            wave.report(finished);
        }
        Ok(())
    }
}

#[test]
fn outcomes_reversed_and_doubled_give_the_same_bytes() {
    let folder = Folder::new();
    folder.write_csv("data.csv", &Payments::default().two_classes());
    let input = Input::files(&[folder.path("data.csv")], ReadOptions::default()).unwrap();
    let dataset = input.learn(&Roles { label: "label".into(), ..Roles::default() }).unwrap().dataset;
    let bytes = |mut dispatcher| train(&dataset, &Settings::default(), &mut dispatcher).unwrap().to_bytes();
    assert!(bytes(Dispatcher::new(Box::new(Backwards))) == bytes(Dispatcher::local()));
}

#[test]
fn every_kind_of_method_compares_on_workers_as_on_threads() {
    let (folder, vhost) = (Folder::new(), RABBIT.vhost());
    folder.write_csv("data.csv", &Payments { rows: 300, rare_share: 0.1, ..Payments::default() }.two_classes());
    let _worker = Process::start(&mut folder.command(&format!("worker --broker {}", vhost.url)));
    let methods = "cost-sensitive,one-class,easy-ensemble,balanced-forest,under-bagging,smote-bagging,rusboost,\
                   balance-cascade,self-paced,smote-enn,gan/steps=5";
    let metrics = |more: &str| {
        let words = format!("compare data.csv --label label --json --folds 2 --members 2 --methods {methods} {more}");
        let comparison = folder.run(words.trim_end()).json();
        Vec::from_iter(comparison["methods"].as_array().unwrap().iter().map(|method| method["metrics"].clone()))
    };
    assert_eq!(metrics(&format!("--broker {}", vhost.url)), metrics(""));
}

#[test]
fn a_gan_and_fisher_features_give_the_same_bytes_on_a_worker_with_other_vectors() {
    let (folder, vhost) = (Folder::new(), RABBIT.vhost());
    folder.write_csv("data.csv", &Payments { rows: 300, rare_share: 0.1, ..Payments::default() }.two_classes());
    let mut worker = folder.command(&format!("worker --broker {}", vhost.url));
    let _worker = Process::start(worker.env("RAREBAG_SIMD", "portable"));
    for (command, out) in [("train --features both", "model.rbag"), ("resample", "more.csv")] {
        let [here, there] = ["--threads 1".to_owned(), format!("--broker {}", vhost.url)].map(|flags| {
            folder.run(&format!("{command} data.csv --label label --method gan/steps=10 --out {out} {flags}")).ok();
            folder.read(out)
        });
        assert!(here == there, "{command}");
    }
}
