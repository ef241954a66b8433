//! The flags that name a broker, and a job's run on it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use rarebag_amqp::{Broker, Credentials, Job, QueueName, Series, Withdrawal};
use rarebag_coordinator::Dispatcher;
use rarebag_store::Location;
use tokio::runtime::Runtime;

use crate::JobName;
use crate::command::Usage;
use crate::interrupt::withdraw_on_interrupt;

const HEADING: &str = "Cluster";

/// How to reach a broker.
#[derive(Args, Clone)]
pub(crate) struct AddressArgs {
    /// RabbitMQ, as amqp://USER:PASSWORD@HOST:PORT/VHOST or amqps://..; for several nodes, URLs with commas between
    #[arg(long, value_name = "URL", env = "RAREBAG_BROKER", hide_env_values = true, help_heading = HEADING)]
    broker: Option<String>,
    /// The user, in place of the URL's
    #[arg(long, value_name = "NAME", env = "RAREBAG_BROKER_USER", help_heading = HEADING)]
    broker_user: Option<String>,
    /// A file that holds the password, in place of the URL's or RAREBAG_BROKER_PASSWORD
    #[arg(long, value_name = "FILE", env = "RAREBAG_BROKER_PASSWORD_FILE", help_heading = HEADING)]
    broker_password_file: Option<PathBuf>,
    /// The PEM certificate of a private CA to trust
    #[arg(long, value_name = "FILE", env = "RAREBAG_BROKER_CA", help_heading = HEADING)]
    broker_ca: Option<PathBuf>,
}

impl AddressArgs {
    /// The broker, if one is named.
    fn broker(&self) -> anyhow::Result<Option<Broker>> {
        let Some(url) = self.broker.as_deref().filter(|url| !url.is_empty()) else { return Ok(None) };
        self.at(url, "--broker").map(Some)
    }

    /// The broker at `url`, which `flag` gave.
    fn at(&self, url: &str, flag: &str) -> anyhow::Result<Broker> {
        let password = match &self.broker_password_file {
            Some(path) => Some(read(path, "--broker-password-file")?),
            None => std::env::var("RAREBAG_BROKER_PASSWORD").ok(),
        };
        let ca = self.broker_ca.as_deref().map(|path| read(path, "--broker-ca")).transpose()?;
        let broker = Broker::new(url, Credentials { user: self.broker_user.clone(), password, ca });
        Ok(broker.map_err(|error| Usage(format!("{flag}: {error}")))?)
    }

    /// The broker, for a command that cannot do without.
    pub fn required(&self) -> anyhow::Result<Broker> {
        Ok(self.broker()?.ok_or_else(|| Usage("name the broker with --broker URL, or in RAREBAG_BROKER".into()))?)
    }
}

/// How tasks and outcomes travel.
#[derive(Args, Clone)]
pub(crate) struct ConnectionArgs {
    #[command(flatten)]
    address: AddressArgs,
    /// A folder or object-store URL in which tasks and outcomes of over 1 MiB wait, to spare the broker; jobs and
    /// workers that name the same one use it
    #[arg(long, value_name = "LOCATION", env = "RAREBAG_PAYLOAD_STORE", hide_env_values = true, help_heading = HEADING)]
    payload_store: Option<OsString>,
}

impl ConnectionArgs {
    fn payload_store(&self) -> anyhow::Result<Option<Location>> {
        let given = self.payload_store.as_ref().filter(|place| !place.is_empty());
        given.map(|place| Ok(location("--payload-store", place.as_ref())?.absolute()?)).transpose()
    }

    /// The broker, if one is named.
    fn broker(&self) -> anyhow::Result<Option<Broker>> {
        let is_named = self.address.broker()?.is_some();
        if !is_named && self.payload_store()?.is_some() {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| tracing::warn!("--payload-store has no use without --broker"));
        }
        is_named.then(|| self.required()).transpose()
    }

    /// The broker, for a command that cannot do without.
    pub fn required(&self) -> anyhow::Result<Broker> {
        Ok(self.payload_store()?.into_iter().fold(self.address.required()?, Broker::with_payload_store))
    }
}

/// A flag's folder or URL. The flags' own parser would quote a bad one, with any secret in it.
pub(crate) fn location(flag: &str, place: &Path) -> Result<Location, Usage> {
    Location::parse(place).map_err(|cause| Usage(format!("{flag} {}: {cause}", rarebag_store::shown(place))))
}

/// A file's text, without the byte-order mark and the line end that editors add.
fn read(path: &Path, flag: &str) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(path).with_context(|| format!("{flag}: cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

/// A word of the command line, without the user and password of any URL in it.
pub(crate) fn hide_login(word: OsString) -> OsString {
    let split = word.to_str().and_then(|word| word.split_once("://"));
    let hidden = split.and_then(|(scheme, rest)| Some(format!("{scheme}://***@{}", rest.rsplit_once('@')?.1)));
    hidden.map_or(word, OsString::from)
}

/// Where a job's tasks run.
#[derive(Args, Clone)]
pub(crate) struct BrokerArgs {
    #[command(flatten)]
    connection: ConnectionArgs,
    /// Give a task to another worker once its own has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value = "15", help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u16).range(3..))]
    worker_timeout: u16,
}

impl BrokerArgs {
    /// Whether the command line names a broker, other than the one that the environment offers to every command.
    pub fn is_given(&self) -> bool {
        self.connection.address.broker != std::env::var("RAREBAG_BROKER").ok()
    }

    /// Runs tasks on the broker's workers, or else on this process's threads.
    pub fn dispatcher(&self, job: JobName) -> anyhow::Result<Dispatcher> {
        self.dispatcher_with(job, withdraw_on_interrupt)
    }

    /// As [`Self::dispatcher`], where `started` decides what may withdraw the job.
    pub fn dispatcher_with(
        &self,
        job: JobName,
        started: fn(Withdrawal) -> anyhow::Result<()>,
    ) -> anyhow::Result<Dispatcher> {
        let named = self.connection.broker()?.and_then(|broker| Some((broker, job.key()?)));
        let Some((broker, key)) = named else { return Ok(Dispatcher::local()) };
        let job = Job::start(&broker, key)?;
        started(job.withdrawal())?;
        Ok(Dispatcher::new(Box::new(job)).with_worker_timeout(Duration::from_secs(self.worker_timeout.into())))
    }

    /// As [`Self::dispatcher`], for work that is never resumed, and may have no end. `started` is given a way to end
    /// each of its jobs.
    pub fn endless_dispatcher(&self, started: fn(Withdrawal)) -> anyhow::Result<Dispatcher> {
        let Some(broker) = self.connection.broker()? else { return Ok(Dispatcher::local()) };
        let series = Box::new(Series::start(broker, started)?);
        Ok(Dispatcher::new(series).with_worker_timeout(Duration::from_secs(self.worker_timeout.into())))
    }

    /// The queue that `place` names, if it is a broker's URL that ends in `queue=NAME`.
    pub fn queue(&self, place: &Path) -> anyhow::Result<Option<QueueName>> {
        let is_url = |text: &&str| text.starts_with("amqp://") || text.starts_with("amqps://");
        let Some(url) = place.to_str().filter(is_url) else { return Ok(None) };
        let split = url.rsplit_once("?queue=").or_else(|| url.rsplit_once("&queue="));
        let split = split.filter(|(_, name)| !name.contains(['&', '@']));
        let (url, name) = split.ok_or_else(|| Usage("a queue's URL must end in ?queue=NAME".into()))?;
        let queue = QueueName::new(self.connection.address.at(url, "the queue")?, name);
        Ok(Some(queue.map_err(|error| Usage(error.to_string()))?))
    }
}

/// A runtime for talking, which computes nothing.
pub(crate) fn runtime() -> anyhow::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the network runtime")
}
