//! Where the broker is, and who we are to it.

use std::fmt;
use std::time::Duration;

use lapin::tcp::OwnedTLSConfig;
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{Connection, ConnectionProperties, DefaultConnectionBuilder};
use rarebag_store::Location;

use crate::Error;
use crate::locker::Locker;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Either side drops a connection after two or three of these pass in silence.
const HEARTBEAT_SECONDS: u16 = 10;

/// What a URL does not say, or should not.
#[derive(Clone, Default)]
pub struct Credentials {
    /// Replaces the URL's user.
    pub user: Option<String>,
    /// Replaces the URL's password.
    pub password: Option<String>,
    /// PEM certificates to trust beside the system's.
    pub ca: Option<String>,
}

/// The nodes of one RabbitMQ cluster. It is displayed without credentials.
#[derive(Clone)]
pub struct Broker {
    nodes: Vec<AMQPUri>,
    ca: Option<String>,
    payload_store: Option<Location>,
}

impl Broker {
    /// Reads one `amqp://` or `amqps://` URL, or one for each node with commas between them.
    ///
    /// # Errors
    /// A URL is malformed, or there is a CA but no TLS.
    pub fn new(urls: &str, credentials: Credentials) -> Result<Self, Error> {
        // A password may hold a comma, so only a comma before a scheme starts another URL.
        let urls = urls.trim().replace(",amqp://", "\namqp://").replace(",amqps://", "\namqps://");
        let nodes = urls.split('\n').map(|url| node(url, &credentials)).collect::<Result<_, _>>()?;
        Ok(Self { nodes, ca: credentials.ca, payload_store: None })
    }

    /// Has large tasks and outcomes wait in `folder`, between a job and those workers that are given the same.
    pub fn with_payload_store(self, folder: Location) -> Self {
        Self { payload_store: Some(folder), ..self }
    }

    pub(crate) fn locker(&self, job: u64) -> Option<Locker> {
        self.payload_store.as_ref().map(|folder| Locker::new(folder, job))
    }

    /// Fails if there is a payload store that cannot be written to.
    pub(crate) fn check_payload_store(&self) -> Result<(), Error> {
        let Some(folder) = &self.payload_store else { return Ok(()) };
        Locker::new(folder, 0).check().map_err(|cause| Error::PayloadStore(format!("{folder}: {cause}")))
    }

    pub(crate) fn nodes(&self) -> usize {
        self.nodes.len()
    }

    /// Connects to one node. The name shows in the broker's own tools.
    pub(crate) async fn connect(&self, node: usize, name: String) -> Result<Connection, Error> {
        let uri = &self.nodes[node];
        let builder = DefaultConnectionBuilder::new()?
            .with_uri(uri.clone())
            .with_tls_config(OwnedTLSConfig { identity: None, cert_chain: self.ca.clone() })
            .with_properties(ConnectionProperties::default().with_connection_name(name.into()));
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, builder.connect()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {CONNECT_TIMEOUT:?}"),
        };
        Err(Error::Connect { broker: address(uri), advice: advice(&cause), cause })
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.nodes.iter().map(address).collect::<Vec<_>>().join(","))
    }
}

fn node(url: &str, credentials: &Credentials) -> Result<AMQPUri, Error> {
    // Otherwise the start of `user:12/34@host` would pass for a host and a port, and be shown as such.
    let past_host = url.split_once("://").and_then(|(_, rest)| rest.split_once(['/', '?', '#']));
    if past_host.is_some_and(|(_, rest)| rest.contains('@')) {
        return Err(Error::Url("there is an @ after the host".into()));
    }
    let mut uri: AMQPUri = url.parse().map_err(Error::Url)?;
    if credentials.ca.is_some() && uri.scheme == AMQPScheme::AMQP {
        return Err(Error::NotEncrypted);
    }
    // By the letter a closing slash names the empty virtual host, but people mean the default one.
    if uri.vhost.is_empty() {
        uri.vhost.push('/');
    }
    if let Some(user) = &credentials.user {
        uri.authority.userinfo.username.clone_from(user);
    }
    if let Some(password) = &credentials.password {
        uri.authority.userinfo.password.clone_from(password);
    }
    uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
    Ok(uri)
}

fn address(uri: &AMQPUri) -> String {
    let (host, port) = (&uri.authority.host, uri.authority.port);
    let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    let vhost = if uri.vhost == "/" { String::new() } else { format!("/{}", uri.vhost) };
    format!("{}://{host}:{port}{vhost}", uri.scheme)
}

fn advice(cause: &str) -> &'static str {
    if cause.contains("ACCESS_REFUSED") {
        "check the user and the password"
    } else if cause.contains("NOT_ALLOWED") {
        "check the virtual host, and that the user may use it"
    } else if cause.contains("certificate") {
        "give the broker's CA with --broker-ca, and use the host name that its certificate has"
    } else {
        "check the URL, and that RabbitMQ is running there"
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn nodes_are_split_at_commas_outside_passwords() {
        let broker = Broker::new("amqp://u:a,b@one/,amqps://u:c@[::1]:7/jobs", Credentials::default()).unwrap();
        assert_eq!(broker.to_string(), "amqp://one:5672,amqps://[::1]:7/jobs");
        assert_eq!(broker.nodes[0].authority.userinfo.password, "a,b");
    }

    proptest! {
        #[test]
        fn no_password_is_shown_however_badly_it_is_escaped(before in "[0-9a-z/?#@%:, ]{0,4}", after in "[0-9/?#@%:, ]{0,4}") {
            let url = format!("amqp://user:{before}s3cret{after}@host");
            let shown = Broker::new(&url, Credentials::default()).map_or_else(|e| e.to_string(), |b| b.to_string());
            prop_assert!(!shown.contains("s3cret"), "{shown}");
        }
    }
}
