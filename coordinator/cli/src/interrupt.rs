//! Ctrl-C and SIGTERM, in a command that has something to take back. Until it has, they end it as they would any other.

use std::sync::{Mutex, Once, PoisonError};
use std::time::Duration;

use rarebag_amqp::Withdrawal;
use tokio::signal::unix::{SignalKind, signal};

use crate::broker::runtime;

/// What a shell reports of a process that Ctrl-C ended, and of one that SIGTERM did.
const INTERRUPTED: i32 = 130;
const TERMINATED: i32 = 143;
/// A broker or a store that is away is not waited for any longer.
const TIDYING: Duration = Duration::from_secs(20);
/// The same after a second signal: enough to remove a draft from a disk.
const HURRIED_TIDYING: Duration = Duration::from_millis(500);

/// Each with whether a later run could resume it.
static JOBS: Mutex<Vec<(Withdrawal, bool)>> = Mutex::new(Vec::new());

/// Ctrl-C gives the job up. Any other end leaves it to be resumed.
pub(crate) fn withdraw_on_interrupt(job: Withdrawal) -> anyhow::Result<()> {
    watch(job, true);
    Ok(())
}

/// For a job that is never resumed.
pub(crate) fn withdraw_on_any_signal(job: Withdrawal) {
    watch(job, false);
}

fn watch(job: Withdrawal, is_resumable: bool) {
    JOBS.lock().unwrap_or_else(PoisonError::into_inner).push((job, is_resumable));
    catch_signals();
}

/// Ends the process as Ctrl-C does, without its unfinished outputs.
pub(crate) fn exit_interrupted() -> ! {
    rarebag_store::remove_litter();
    std::process::exit(INTERRUPTED)
}

/// From now on, a signal tidies up before it ends the process. A second one cuts that short.
pub(crate) fn catch_signals() {
    static CAUGHT: Once = Once::new();
    CAUGHT.call_once(|| listen().unwrap_or_else(|cause| tracing::warn!("Ctrl-C will not tidy up: {cause:#}")));
}

fn listen() -> anyhow::Result<()> {
    let runtime = runtime()?;
    let stream = |kind| runtime.block_on(async { signal(kind) });
    let (mut interrupt, mut terminate) = (stream(SignalKind::interrupt())?, stream(SignalKind::terminate())?);
    std::thread::spawn(move || {
        let mut next =
            async || tokio::select! { _ = interrupt.recv() => INTERRUPTED, _ = terminate.recv() => TERMINATED };
        let status = runtime.block_on(next());
        let tidied = runtime.spawn_blocking(move || {
            let mut jobs = JOBS.lock().unwrap_or_else(PoisonError::into_inner);
            jobs.retain(|&(_, is_resumable)| status == INTERRUPTED || !is_resumable);
            if !jobs.is_empty() {
                tracing::warn!("interrupted: cancelling the job");
                jobs.iter().for_each(|(job, _)| job.withdraw());
            }
            rarebag_store::remove_litter();
        });
        runtime.block_on(async {
            let insisted = async {
                next().await;
                tokio::time::sleep(HURRIED_TIDYING).await;
            };
            tokio::select! { _ = tidied => {}, () = insisted => {}, () = tokio::time::sleep(TIDYING) => {} }
        });
        std::process::exit(status);
    });
    Ok(())
}
