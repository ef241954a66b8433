//! The server's counters, for Prometheus.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub struct Metrics {
    registry: Registry,
    requests: Family<[(&'static str, u16); 1], Counter>,
    seconds: Histogram,
    rows: Counter,
    unseen: Counter,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, rows, unseen, reloads) = Default::default();
        let (registry, seconds) =
            (Registry::with_prefix("rarebag"), Histogram::new(exponential_buckets(2.5e-5, 4.0, 10)));
        let mut metrics = Self { registry, requests, seconds, rows, unseen, reloads };
        let registry = &mut metrics.registry;
        registry.register("requests", "Requests to /predict, by status", metrics.requests.clone());
        registry.register("request_seconds", "The time from a request's head to its answer", metrics.seconds.clone());
        registry.register("rows", "Rows scored", metrics.rows.clone());
        registry.register("unseen_cells", "Cells with a level that training did not see", metrics.unseen.clone());
        registry.register("model_reloads", "Changes of the model file, by result", metrics.reloads.clone());
        metrics
    }

    pub fn count_request(&self, status: u16, took: Duration) {
        self.requests.get_or_create(&[("status", status)]).inc();
        self.seconds.observe(took.as_secs_f64());
    }

    pub fn count_rows(&self, rows: usize, unseen: usize) {
        self.rows.inc_by(rows as u64);
        self.unseen.inc_by(unseen as u64);
    }

    pub fn count_reload(&self, loaded: bool) {
        self.reloads.get_or_create(&[("result", if loaded { "loaded" } else { "refused" })]).inc();
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
