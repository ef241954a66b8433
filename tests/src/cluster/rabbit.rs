//! Private RabbitMQ nodes, which listen on the loopback address only and never outlive the tests.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Process, eventually};
use crate::Run;

/// The password of the user `tester`.
pub const PASSWORD: &str = "s3cret-word";

/// Runs a command until stdin closes, as it does even if the tests are killed. Then removes the folder, if one is named.
pub(super) const TETHER: &str =
    r#"set -m; "${@:2}" </dev/null & read -r; kill -KILL -- -$!; wait; [ -z "$1" ] || rm -rf "$1""#;

/// Erlang spins while it waits unless told not to. The short ticks make timeouts and expiry prompt.
const ERLANG_FLAGS: &str = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 2:2 \
    +sbwt none +sbwtdcpu none +sbwtdio none -rabbit channel_tick_interval 500 -rabbit quorum_tick_interval 2000";

/// A port that nothing listens on, below those that the system hands to outgoing connections.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| (std::process::id() as usize * 97).into());
    let candidates = std::iter::repeat_with(|| (12_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16);
    candidates.take(20_000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}

struct Node {
    name: String,
    port: u16,
    tls_port: u16,
    erlang_port: u16,
    server: Option<Tethered>,
}

pub(super) struct Tethered(pub Process);

impl Drop for Tethered {
    fn drop(&mut self) {
        self.0.release();
        eventually("a server has stopped", || self.0.has_ended());
    }
}

/// One node, or a cluster.
pub struct Rabbit {
    nodes: Vec<Node>,
    folder: PathBuf,
    epmd_port: u16,
    epmd: Option<Tethered>,
    vhosts: usize,
    vhosts_taken: AtomicUsize,
}

/// A virtual host that one test has to itself.
pub struct Vhost {
    /// Its name.
    pub name: String,
    /// Its URL at each node, with the password.
    pub url: String,
    /// The first node's port.
    pub port: u16,
}

impl Vhost {
    /// Its URL by way of another port.
    pub fn url_at(&self, port: u16) -> String {
        format!("amqp://tester:{PASSWORD}@127.0.0.1:{port}/{}", self.name)
    }
}

impl Rabbit {
    /// Starts `nodes` nodes with `vhosts` virtual hosts, and with `settings` added to their `rabbitmq.conf`.
    pub fn start(nodes: usize, vhosts: usize, settings: &str) -> Self {
        let node = |index| {
            let [port, tls_port, erlang_port] = [(); 3].map(|()| free_port());
            Node { name: format!("node{index}@localhost"), port, tls_port, erlang_port, server: None }
        };
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let nodes = (0..nodes).map(node).collect();
        let mut rabbit = Self { nodes, folder, epmd_port: free_port(), epmd: None, vhosts, vhosts_taken: 0.into() };
        let mut epmd = rabbit.command(0, "bash");
        rabbit.epmd =
            Some(Tethered(Process::start(epmd.args(["-c", TETHER, "tether"]).arg(&rabbit.folder).arg("epmd"))));
        rabbit.write_certificates();
        rabbit.write("plugins", "[].");
        rabbit.write("definitions.json", &definitions(vhosts).to_string());
        for index in 0..rabbit.nodes.len() {
            rabbit.write_settings(index, settings);
            rabbit.revive(index);
            if index > 0 {
                for words in ["stop_app", "reset", "join_cluster node0@localhost", "start_app"] {
                    rabbit.control(index, words);
                }
            }
        }
        rabbit
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.join(name), text).expect("a writable folder");
    }

    fn write_certificates(&self) {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for rest in [
            "-subj /CN=test-ca -keyout ca.key -out ca.pem",
            "-subj /CN=localhost -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let mut openssl = Command::new("openssl");
            openssl.current_dir(&self.folder).args(new.split_whitespace()).args(rest.split_whitespace());
            Run::from(openssl.output().expect("openssl is installed")).ok();
        }
    }

    fn write_settings(&self, index: usize, more: &str) {
        let (Node { port, tls_port, .. }, folder) = (&self.nodes[index], self.folder.display());
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\n\
             ssl_options.cacertfile = {folder}/ca.pem\nssl_options.certfile = {folder}/node.pem\n\
             ssl_options.keyfile = {folder}/node.key\nssl_options.verify = verify_none\n\
             load_definitions = {folder}/definitions.json\nmax_message_size = 16777216\n{more}\n"
        );
        self.write(&format!("node{index}.conf"), &settings);
    }

    /// A program of RabbitMQ's, with everything that it reads or writes kept private.
    fn command(&self, index: usize, program: &str) -> Command {
        let [chosen, path] = ["RABBITMQ_BIN", "PATH"].map(std::env::var);
        // Debian's own folder comes before the wrappers on its PATH, which would switch to the system's user and files.
        let path = format!("{}:{}", chosen.as_deref().unwrap_or("/usr/lib/rabbitmq/bin"), path.expect("a PATH"));
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("PATH", path).env("HOME", &self.folder).env("LC_ALL", "C.UTF-8");
        command.env("ERL_EPMD_PORT", self.epmd_port.to_string()).env("ERL_EPMD_ADDRESS", "127.0.0.1");
        command.env("RABBITMQ_NODENAME", &self.nodes[index].name);
        command.env("RABBITMQ_DIST_PORT", self.nodes[index].erlang_port.to_string());
        command.env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", ERLANG_FLAGS);
        let loopback = "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none";
        command.env("RABBITMQ_CTL_ERL_ARGS", loopback);
        for (name, file) in [
            ("CONFIG_FILE", &*format!("node{index}.conf")),
            ("PID_FILE", &format!("node{index}.pid")),
            ("ADVANCED_CONFIG_FILE", "absent.config"),
            ("CONF_ENV_FILE", "absent.conf"),
            ("ENABLED_PLUGINS_FILE", "plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "logs"),
        ] {
            command.env(format!("RABBITMQ_{name}"), self.folder.join(file));
        }
        command
    }

    /// Kills a node without warning.
    pub fn crash(&mut self, index: usize) {
        self.nodes[index].server = None;
    }

    /// Starts a node on whatever data it has, and waits until it is ready.
    pub fn revive(&mut self, index: usize) {
        let server = Process::start(self.command(index, "bash").args(["-c", TETHER, "tether", "", "rabbitmq-server"]));
        let server = &self.nodes[index].server.insert(Tethered(server)).0;
        eventually("RabbitMQ has started", || {
            let printed = server.printed();
            assert!(!printed.contains("BOOT FAILED") && !printed.contains("not found"), "is RabbitMQ installed?");
            printed.contains("completed with")
        });
    }

    /// Runs `rabbitmqctl` on a node with these words, split at spaces, and returns what it prints.
    pub fn control(&self, index: usize, words: &str) -> String {
        let output = self.command(index, "rabbitmqctl").arg("--silent").args(words.split_whitespace()).output();
        Run::from(output.expect("rabbitmqctl is installed")).ok().stdout
    }

    /// Each queue of a virtual host, with the number of messages in it.
    pub fn queues(&self, vhost: &Vhost) -> Vec<(String, usize)> {
        let listing = self.control(0, &format!("list_queues -p {} name messages", vhost.name));
        let rows = listing.lines().filter_map(|line| line.split_once('\t'));
        rows.map(|(name, messages)| (name.to_owned(), messages.parse().unwrap_or(0))).collect()
    }

    /// The first node's log.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("logs/node0@localhost.log")).expect("the node logs")
    }

    /// The first node's port for TLS, and the file of the CA that signed its certificate.
    pub fn tls(&self) -> (u16, PathBuf) {
        (self.nodes[0].tls_port, self.folder.join("ca.pem"))
    }

    /// A virtual host that has not been handed out before.
    pub fn vhost(&self) -> Vhost {
        let number = self.vhosts_taken.fetch_add(1, Ordering::Relaxed);
        assert!(number < self.vhosts, "start this broker with more virtual hosts");
        let mut vhost = Vhost { name: format!("v{number}"), url: String::new(), port: self.nodes[0].port };
        vhost.url = self.nodes.iter().map(|node| vhost.url_at(node.port)).collect::<Vec<_>>().join(",");
        vhost
    }
}

/// The user may touch nothing but what the manual says that rarebag needs.
fn definitions(vhosts: usize) -> Value {
    let names = || (0..vhosts).map(|number| format!("v{number}"));
    let ours = "^rarebag";
    let permission = |name| json!({"user": "tester", "vhost": name, "configure": ours, "write": ours, "read": ours});
    json!({
        "users": [{"name": "tester", "password": PASSWORD, "tags": ""}],
        "vhosts": names().map(|name| json!({"name": name})).collect::<Vec<_>>(),
        "permissions": names().map(permission).collect::<Vec<_>>(),
    })
}
