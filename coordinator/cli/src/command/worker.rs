//! `rarebag worker`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Context;
use axum::http::{StatusCode, header};
use axum::{Router, extract::State, response::IntoResponse, routing::get};
use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge, info::Info};
use prometheus_client::registry::Registry;
use rarebag_amqp::{Worker, WorkerStatus};
use rarebag_protocol::Executor;
use rarebag_store::Allowed;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::console::Console;
use crate::broker::{ConnectionArgs, location, runtime};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rarebag worker --broker amqp://localhost --allow s3://lake/payments --listen 127.0.0.1:9100"
)]
pub(crate) struct Args {
    /// Tasks to run at once, up to one per thread; fewer need less memory [default: one per thread]
    #[arg(long, value_name = "N", env = "RAREBAG_SLOTS")]
    slots: Option<NonZeroUsize>,
    /// Serve /healthz, /readyz and /metrics here, as in 127.0.0.1:9100
    #[arg(long, value_name = "ADDRESS", env = "RAREBAG_WORKER_LISTEN")]
    listen: Option<SocketAddr>,
    /// A folder or object-store URL under which jobs may have this worker scan tables; repeat it for several
    #[arg(long, value_name = "LOCATION", env = "RAREBAG_ALLOW", value_delimiter = ',')]
    allow: Vec<OsString>,
    /// What `status` calls this worker [default: the host's name]
    #[arg(long, env = "RAREBAG_WORKER_NAME")]
    name: Option<String>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> anyhow::Result<()> {
        let broker = self.connection.required()?;
        let name = self.name.unwrap_or_else(|| hostname::get().unwrap_or_default().to_string_lossy().into_owned());
        let threads = rayon::current_num_threads();
        let slots = self.slots.map_or(threads, NonZeroUsize::get);
        let places = self.allow.iter().filter(|place| !place.is_empty());
        let places = places.map(|place| location("--allow", place.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let allowed = Allowed::new(&places).context("--allow")?;
        let executor = Executor::new(move |task| crate::scoring_job::execute(task, &allowed));
        let worker = Arc::new(Worker::new(name, threads, slots, executor)?);
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        runtime()?.block_on(async {
            let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
            tokio::spawn(drain_on_signal(worker.clone(), signals));
            if let Some(address) = self.listen {
                let listener = TcpListener::bind(address)
                    .await
                    .with_context(|| format!("--listen: cannot listen on {address}"))?;
                tracing::info!("health and metrics at http://{}", listener.local_addr()?);
                tokio::spawn(axum::serve(listener, endpoints(worker.clone())).into_future());
            }
            anyhow::Ok(worker.serve(&broker).await?)
        })?;
        let status = worker.status();
        tracing::info!(finished = status.finished, failed = status.failed, "stopped");
        if console.json { console.print(format_args!("{}\n", serde_json::to_string_pretty(&status)?)) } else { Ok(()) }
    }
}

async fn drain_on_signal(worker: Arc<Worker>, [mut terminate, mut interrupt]: [Signal; 2]) {
    let mut next = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    next().await;
    tracing::info!("draining: finishing the tasks in hand; a second signal stops at once");
    worker.drain();
    next().await;
    crate::interrupt::exit_interrupted();
}

fn endpoints(worker: Arc<Worker>) -> Router {
    let routes = Router::new().route("/healthz", get(async || "alive\n"));
    routes.route("/readyz", get(readiness)).route("/metrics", get(metrics)).with_state(worker)
}

async fn readiness(State(worker): State<Arc<Worker>>) -> impl IntoResponse {
    match worker.status() {
        WorkerStatus { draining: true, .. } => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        WorkerStatus { connected: false, .. } => (StatusCode::SERVICE_UNAVAILABLE, "no broker\n"),
        _ => (StatusCode::OK, "ready\n"),
    }
}

async fn metrics(State(worker): State<Arc<Worker>>) -> impl IntoResponse {
    let status = worker.status();
    let mut registry = Registry::with_prefix("rarebag_worker");
    registry.register("build", "The release of rarebag", Info::new([("version", status.version)]));
    for (name, help, value) in [
        ("slots", "Tasks that may run at once", status.slots),
        ("busy_slots", "Tasks in hand", status.busy),
        ("connected", "Whether the broker is in reach", status.connected.into()),
        ("draining", "Whether the worker is about to stop", status.draining.into()),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    registry.register("tasks_finished", "Tasks completed", ConstCounter::new(status.finished));
    registry.register("tasks_failed", "Tasks that were refused or panicked", ConstCounter::new(status.failed));
    registry.register("busy_seconds", "Time spent on tasks", ConstCounter::new(status.busy_seconds));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
