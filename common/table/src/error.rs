//! Why a table could not be read or written.

use std::fmt::Display;
use std::panic;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) const CHANGED: &str = "it changed while it was being read";

/// Why a table could not be read or written. Each message says where, and what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system, or a decompressor, failed to read an input.
    #[error("cannot read {file}: {cause}")]
    Read {
        /// The input.
        file: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// An output could not be written. An earlier file of that name is untouched.
    #[error("cannot write {file}: {cause}")]
    Write {
        /// The output.
        file: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// An input is not a usable table, or is past a limit.
    #[error("{place}: {problem}")]
    Table {
        /// The file, and the line where one is known.
        place: String,
        /// What is wrong.
        problem: String,
    },
    /// A column that a flag or the model names is absent.
    #[error("{file} has no column {column:?}; {advice}")]
    MissingColumn {
        /// The input.
        file: String,
        /// The name that was looked for.
        column: String,
        /// Who needs it, and what the input has instead.
        advice: String,
    },
    /// A cell or a whole column cannot be used.
    #[error("{place}, column {column:?}: {problem}")]
    Value {
        /// The file, and the row where one is known.
        place: String,
        /// The column's name.
        column: String,
        /// What is wrong.
        problem: String,
    },
    /// The options contradict each other or name something unknown.
    #[error("{0}")]
    Options(String),
    /// A pass over the table was not completed by the [`crate::Scouts`] that it was given to.
    #[error(transparent)]
    Scouts(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn table(place: impl Display, problem: impl Display) -> Self {
        Self::Table { place: place.to_string(), problem: problem.to_string() }
    }

    pub(crate) fn value(place: impl Display, column: &str, problem: impl Display) -> Self {
        Self::Value { place: place.to_string(), column: column.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn read(file: impl Display) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Read { file: file.to_string(), cause }
    }
}

/// Quotes a user's text for a message: short, and with control characters spelled out.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Quotes the first few of `names`.
pub(crate) fn quote_some(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 12;
    let shown = names.iter().take(SHOWN).map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

/// `1 row`, `2 rows`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Runs a library's decoder, which may panic on damaged bytes. That becomes an error, and is not printed.
pub(crate) fn guarded<T>(file: &str, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    // A count for the whole process, since a decoder's work moves between threads.
    static DECODERS: AtomicUsize = AtomicUsize::new(0);
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if DECODERS.load(Ordering::SeqCst) == 0 {
                report(panic);
            }
        }));
    });
    DECODERS.fetch_add(1, Ordering::SeqCst);
    let caught = panic::catch_unwind(panic::AssertUnwindSafe(decode));
    DECODERS.fetch_sub(1, Ordering::SeqCst);
    caught.unwrap_or_else(|_| Err(Error::table(file, "it is damaged; write or copy it again")))
}
