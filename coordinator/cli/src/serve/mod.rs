//! Scores rows over HTTP.

mod connections;
mod metrics;
mod openapi;
mod predict;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, SystemTime},
};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use rarebag_store::{File, FileRef, Location, is_url};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use self::metrics::Metrics;
use crate::{Model, Result};

/// How often the model file is checked for a change.
const WATCH_PERIOD: Duration = Duration::from_millis(250);
const STORE_WATCH_PERIOD: Duration = Duration::from_secs(5);

/// What one client may ask of the server.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_body: usize,
    pub timeout: Duration,
}

pub(crate) struct Server {
    path: PathBuf,
    load: Box<dyn Fn() -> Result<Model> + Send + Sync>,
    /// Taken before the first load, so that a change during it is seen.
    first_stamp: Option<Stamp>,
    /// A request keeps the model that it began with.
    current: RwLock<Arc<Served>>,
    limits: Limits,
    metrics: Metrics,
}

struct Served {
    model: Model,
    /// The model file's checksum, by which callers tell models apart.
    checksum: String,
}

impl Served {
    /// Compiles the model, so that no request has to.
    fn new(model: Model) -> Arc<Self> {
        model.reader();
        model.scorer().predict_row(&vec![f32::NAN; model.used.len()]);
        let checksum = model.to_bytes().last_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
        Arc::new(Self { model, checksum: format!("{checksum:08x}") })
    }
}

/// Changes whenever a file is written or replaced.
#[derive(Clone, PartialEq)]
enum Stamp {
    File(u64, u64, SystemTime),
    Object(FileRef),
}

fn stamp(path: &Path) -> Option<Stamp> {
    if is_url(path) {
        return File::open(&Location::parse(path).ok()?).ok()?.reference().map(Stamp::Object);
    }
    let metadata = path.metadata().ok()?;
    Some(Stamp::File(std::os::unix::fs::MetadataExt::ino(&metadata), metadata.len(), metadata.modified().ok()?))
}

impl Server {
    /// Loads the model. `load` is called again whenever `path` changes.
    pub fn new(
        path: PathBuf,
        load: impl Fn() -> Result<Model> + Send + Sync + 'static,
        limits: Limits,
    ) -> Result<Self> {
        let first_stamp = stamp(&path);
        let current = RwLock::new(Served::new(load()?));
        Ok(Self { path, load: Box::new(load), first_stamp, current, limits, metrics: Metrics::new() })
    }

    /// Serves until `stop`, then finishes the requests that have begun.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let (timeout, server) = (self.limits.timeout, Arc::new(self));
        let unknown = "the paths are POST /predict, and GET /health, /metrics and /openapi.json";
        let routes = Router::new()
            .route("/predict", post(predict::handle))
            .route("/health", get(health))
            .route("/metrics", get(metrics))
            .route("/openapi.json", get(openapi))
            .fallback(async move || Refusal::new(StatusCode::NOT_FOUND, unknown))
            .method_not_allowed_fallback(async move || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, unknown))
            .with_state(server.clone());
        tokio::select! {
            () = connections::serve(listener, routes, timeout, stop) => (),
            () = server.watch() => (),
        }
    }

    fn served(&self) -> Arc<Served> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn watch(self: Arc<Self>) {
        let mut seen = self.first_stamp.clone();
        loop {
            tokio::time::sleep(if is_url(&self.path) { STORE_WATCH_PERIOD } else { WATCH_PERIOD }).await;
            // A thread of its own, since the runtime would not shut down while one of its own waits for a store.
            let (path, (sender, now)) = (self.path.clone(), tokio::sync::oneshot::channel());
            std::thread::spawn(move || sender.send(stamp(&path)).is_ok());
            let now = now.await.ok().flatten();
            if std::mem::replace(&mut seen, now.clone()) != now {
                let server = self.clone();
                let loaded = tokio::task::spawn_blocking(move || server.reload()).await;
                self.metrics.count_reload(loaded.unwrap_or(false));
            }
        }
    }

    fn reload(&self) -> bool {
        let loaded = (self.load)().map(Served::new).map(|served| {
            tracing::info!("serving the new model {}", served.checksum);
            std::mem::replace(&mut *self.current.write().unwrap_or_else(PoisonError::into_inner), served)
        });
        loaded.inspect_err(|error| tracing::warn!("still serving the earlier model: {error}")).is_ok()
    }
}

async fn health(State(server): State<Arc<Server>>) -> Json<Value> {
    let served = server.served();
    let threshold = served.model.threshold().map(|choice| choice.threshold);
    Json(json!({ "status": "ok", "model": served.checksum, "threshold": threshold }))
}

async fn metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], server.metrics.text())
}

async fn openapi(State(server): State<Arc<Server>>) -> Json<Value> {
    Json(openapi::describe(&server.served().model))
}

/// Why a request has no predictions.
#[derive(serde::Serialize)]
struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    /// The place in the request's array, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Refusal {
    fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string(), index: None, field: None }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
