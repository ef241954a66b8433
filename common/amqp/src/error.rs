//! Why the broker cannot be used.

/// Why the broker cannot be used. No message holds a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL is malformed. It is not shown, since nobody can tell which part is the password.
    #[error(
        "the broker's URL is not valid: {0}. Write amqp://USER:PASSWORD@HOST:PORT/VHOST, \
         with any of / ? # @ % in the password percent-encoded"
    )]
    Url(String),
    /// A CA was given for a connection without TLS.
    #[error("a CA was given, but the broker's URL starts with amqp://, which is not encrypted; use amqps://")]
    NotEncrypted,
    /// No connection could be opened.
    #[error("cannot connect to the broker at {broker}: {cause}; {advice}")]
    Connect {
        /// Its address.
        broker: String,
        /// What happened.
        cause: String,
        /// What to check.
        advice: &'static str,
    },
    /// The broker turned down a request, or the connection broke.
    #[error("the broker failed a request: {0}")]
    Request(String),
    /// The broker is silent.
    #[error("the broker does not answer")]
    Timeout,
    /// The folder for large payloads is of no use.
    #[error("--payload-store: cannot write to {0}")]
    PayloadStore(String),
    /// The system has no threads to spare.
    #[error("cannot start threads: {0}")]
    Threads(String),
}

impl From<lapin::Error> for Error {
    fn from(error: lapin::Error) -> Self {
        Self::Request(error.to_string())
    }
}
