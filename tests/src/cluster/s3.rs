//! A private S3 server, SeaweedFS, which listens on the loopback address only and never outlives the tests.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::rabbit::{TETHER, Tethered};
use super::{Process, eventually, free_port};

/// The secret of the server's one user.
pub const SECRET_KEY: &str = "s3cret-key-of-the-store";
const ACCESS_KEY: &str = "tester-key-id";
const PROBE: &str = "s3://probe/ready";
const PORTS: [&str; 4] = ["s3", "master", "volume", "filer"];

/// The server. Objects are named by URL, and are put and fetched by curl, which shares no code with the product.
pub struct S3 {
    server: Option<Tethered>,
    /// For each of [`PORTS`], HTTP and gRPC.
    ports: [[u16; 2]; 4],
    folder: PathBuf,
    buckets: AtomicUsize,
    /// Removes the folder.
    _janitor: Tethered,
}

impl S3 {
    /// Starts the program that `WEED` names, or else `weed`.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let user = json!({
            "name": "tester",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        std::fs::write(folder.join("s3.json"), json!({"identities": [user]}).to_string()).expect("a writable folder");
        let janitor = Process::start(Command::new("bash").args(["-c", TETHER, "tether"]).arg(&folder).arg("true"));
        let ports = PORTS.map(|_| [free_port(), free_port()]);
        let mut s3 = Self { server: None, ports, folder, buckets: 0.into(), _janitor: Tethered(janitor) };
        s3.revive();
        s3
    }

    /// Kills the server without warning.
    pub fn crash(&mut self) {
        self.server = None;
        // It has no flag for where these go.
        for (name, [_, grpc]) in PORTS.iter().zip(self.ports) {
            let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{name}-grpc-{grpc}.sock"));
        }
    }

    /// Starts the server on whatever data it has, and waits until it serves objects.
    pub fn revive(&mut self) {
        let mut weed = Command::new("bash");
        weed.current_dir(&self.folder).env("HOME", &self.folder).env("TMPDIR", &self.folder);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            weed.env_remove(name);
        }
        weed.env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1");
        weed.args(["-c", TETHER, "tether", ""]).arg(std::env::var_os("WEED").unwrap_or("weed".into()));
        let flags = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.raftHashicorp \
            -master.electionTimeout=100ms -master.heartbeatInterval=50ms -master.volumeSizeLimitMB=4096 -volume.max=200 \
            -volume.minFreeSpace=0 -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock \
            -s3.port.iceberg=0";
        weed.args(flags.split_whitespace());
        for (name, [http, grpc]) in PORTS.iter().zip(self.ports) {
            weed.args([format!("-{name}.port={http}"), format!("-{name}.port.grpc={grpc}")]);
        }
        self.server = Some(Tethered(Process::start(&mut weed)));
        eventually("SeaweedFS serves objects", || {
            let printed = self.server.as_ref().map(|server| server.0.printed()).unwrap_or_default();
            assert!(!printed.contains("weed: command not found"), "install SeaweedFS, or name its weed in WEED");
            let put = || self.request(PROBE, &["--request", "PUT", "--data", "ready"]);
            self.download(PROBE).or_else(put).is_some()
        });
    }

    /// Where it listens.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[0][0])
    }

    /// Gives a command this server's address and credentials, and no others.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env("AWS_ENDPOINT_URL", self.endpoint()).env("NO_PROXY", "127.0.0.1");
        command.env("AWS_ACCESS_KEY_ID", ACCESS_KEY).env("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    }

    /// The URL of a new, empty bucket.
    pub fn bucket(&self) -> String {
        let url = format!("s3://bucket{}", self.buckets.fetch_add(1, Ordering::Relaxed));
        self.request(&url, &["--request", "PUT"]).expect("a new bucket");
        url
    }

    /// Writes an object.
    pub fn upload(&self, url: &str, bytes: &[u8]) {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).expect("a writable folder");
        file.write_all(bytes).expect("a writable file");
        self.request(url, &["--upload-file", &file.path().to_string_lossy()]).expect("the object is taken");
    }

    /// An object's bytes, if it exists.
    pub fn download(&self, url: &str) -> Option<Vec<u8>> {
        self.request(url, &[])
    }

    /// The keys of a bucket's first thousand objects, and of its unfinished uploads.
    pub fn list(&self, bucket: &str) -> Vec<String> {
        let keys = |query: &str| {
            let listing = self.request(bucket, &["--get", "--data", query]).expect("a listing");
            let listing = String::from_utf8(listing).expect("a listing is text");
            listing
                .split("<Key>")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('<')?.0.to_owned()))
                .collect::<Vec<_>>()
        };
        [keys("list-type=2"), keys("uploads=")].concat()
    }

    fn request(&self, url: &str, flags: &[&str]) -> Option<Vec<u8>> {
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let path: String = url.trim_start_matches("s3://").bytes().map(escape).collect();
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        curl.args([
            "--user",
            &format!("{ACCESS_KEY}:{SECRET_KEY}"),
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]);
        let output = curl.args(flags).arg(format!("{}/{path}", self.endpoint())).output().expect("curl is installed");
        output.status.success().then_some(output.stdout)
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.crash();
    }
}
