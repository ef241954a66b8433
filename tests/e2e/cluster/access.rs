//! Reaching a broker, and keeping its password.

use rarebag_tests::cluster::{PASSWORD, free_port};
use rarebag_tests::{Folder, Run};

use super::{RABBIT, scene};

#[track_caller]
fn assert_discreet(run: &Run) {
    assert!(!run.stdout.contains(PASSWORD) && !run.stderr.contains(PASSWORD), "{run:?}");
}

#[test]
fn an_unreachable_broker_is_named_and_leaves_an_earlier_model_alone() {
    let scene = scene();
    scene.folder.write("model.rbag", "earlier");
    let address = format!("127.0.0.1:{}", free_port());
    let flags = format!("-vv --broker amqp://tester:{PASSWORD}@{address}");
    let others = ["worker", "status"].map(|command| scene.folder.run(&format!("{command} {flags}")));
    for run in others.into_iter().chain([scene.train(&flags).finish()]) {
        assert_discreet(&run.fails(1, &["cannot connect", &address, "is running"]));
    }
    assert_eq!(scene.folder.read("model.rbag"), b"earlier");
}

#[test]
fn a_bad_command_line_does_not_show_the_password() {
    let folder = Folder::new();
    folder.run("worker").fails(2, &["--broker"]);
    for words in [
        "--broker http://me:PASSWORD@127.0.0.1",
        "--broker amqp://me:1/PASSWORD@127.0.0.1",
        "amqp://me:PASSWORD@127.0.0.1",
    ] {
        assert_discreet(&folder.run(&format!("status {}", words.replace("PASSWORD", PASSWORD))).fails(2, &[]));
    }
    let help =
        folder.command("worker --help").env("RAREBAG_BROKER", format!("amqp://me:{PASSWORD}@127.0.0.1")).output();
    assert_discreet(&Run::from(help.unwrap()).ok());
}

#[test]
fn credentials_may_come_from_the_environment_or_a_file() {
    let (folder, vhost) = (Folder::new(), RABBIT.vhost());
    let bare = format!("amqp://127.0.0.1:{}/{}", vhost.port, vhost.name);
    let mut status = folder.command("status -vv");
    status.env("RAREBAG_BROKER", &bare).env("RAREBAG_BROKER_USER", "tester").env("RAREBAG_BROKER_PASSWORD", PASSWORD);
    assert_discreet(&Run::from(status.output().unwrap()).ok());

    let from_file = format!("status -vv --broker {bare} --broker-user tester --broker-password-file password");
    folder.run(&from_file).fails(1, &["--broker-password-file", "password"]);
    folder.write("password", format!("{PASSWORD}\r\n"));
    assert_discreet(&folder.run(&from_file).ok());
    folder.write("password", format!("not-{PASSWORD}"));
    assert_discreet(&folder.run(&from_file).fails(1, &["check the user and the password"]));
    folder.run(&format!("status --broker {}-absent", vhost.url)).fails(1, &["virtual host"]);
}

#[test]
fn tls_works_with_a_private_ca_and_not_without() {
    let (scene, vhost, (port, ca)) = (scene(), RABBIT.vhost(), RABBIT.tls());
    let url = vhost.url_at(port).replace("amqp:", "amqps:");
    scene.folder.run(&format!("status --broker {url}")).fails(1, &["--broker-ca"]);
    scene.folder.run(&format!("status --broker {} --broker-ca {}", vhost.url, ca.display())).fails(2, &["amqps://"]);
    let trusted = format!("{url} --broker-ca {} -vv", ca.display());
    let worker = scene.worker(&trusted);
    assert_discreet(&scene.finish(scene.train(&format!("--broker {trusted}"))));
    worker.signal("TERM");
    assert_discreet(&worker.finish().ok());
}

#[test]
fn a_node_that_is_down_is_passed_over() {
    let vhost = RABBIT.vhost();
    let nodes = [vhost.url_at(free_port()), vhost.url_at(free_port()), vhost.url.clone()];
    Folder::new().run(&format!("status --broker {}", nodes.join(","))).ok();
}
