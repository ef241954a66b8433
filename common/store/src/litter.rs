//! What unfinished work has left outside the process, for a signal's handler to remove.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::lock;

type Removal = Box<dyn FnOnce() + Send>;

static REMOVALS: Mutex<BTreeMap<u64, Removal>> = Mutex::new(BTreeMap::new());
static WARNING: OnceLock<fn()> = OnceLock::new();

/// Has `prepare` called whenever a draft is about to be made that the process's death would leave behind. Most drafts
/// have no name, so a program need not catch signals until then.
pub fn before_littering(prepare: fn()) {
    let _ = WARNING.set(prepare);
}

/// Removes every unfinished draft, for a process that is about to exit. A thread that then makes or ends one waits for
/// that exit.
pub fn remove_litter() {
    let mut removals = lock(&REMOVALS);
    std::mem::take(&mut *removals).into_values().for_each(|remove| remove());
    std::mem::forget(removals);
}

/// Something that is removed when this is dropped, or by [`remove_litter`].
pub struct Litter(u64);

impl Litter {
    /// `make` gives the thing, and what removes it. No signal falls between making it and taking note of it.
    pub fn make<T, R>(make: impl FnOnce() -> io::Result<(T, R)>) -> io::Result<(T, Self)>
    where
        R: FnOnce() + Send + 'static,
    {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        WARNING.get().inspect(|prepare| prepare());
        let (mut removals, number) = (lock(&REMOVALS), NEXT.fetch_add(1, Ordering::Relaxed));
        let (made, remove) = make()?;
        removals.insert(number, Box::new(remove));
        Ok((made, Self(number)))
    }

    /// It has become the result, and stays.
    pub fn keep(self) {
        lock(&REMOVALS).remove(&self.0);
    }
}

impl Drop for Litter {
    fn drop(&mut self) {
        let mut removals = lock(&REMOVALS);
        removals.remove(&self.0).into_iter().for_each(|remove| remove());
    }
}
