//! Files on disk and in object stores, behind one interface. Every call blocks.
//!
//! | Module | Answers |
//! |---|---|
//! | `location` | Where is a file? |
//! | `file`, `cursor` | How is one version of it read, here or in another process? |
//! | `allowed` | What may a worker read? |
//! | `draft`, `litter` | How does a new one appear whole, and an abandoned one vanish? |
//! | `remote` | How is an object store asked, and asked again? |

mod allowed;
mod cursor;
mod disk;
mod draft;
mod file;
mod litter;
mod location;
mod remote;

pub use allowed::Allowed;
pub use cursor::{Cursor, bytes_read};
pub use draft::Draft;
pub use file::{File, FileRef};
pub use litter::{Litter, before_littering, remove_litter};
pub use location::{Location, Url, is_url, shown};

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn changed() -> std::io::Error {
    std::io::Error::other("it changed while it was in use; try again when nothing is writing to it")
}
