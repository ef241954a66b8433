//! `rarebag serve`

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;

use super::{console::Console, flags::ModelFlags};
use crate::serve::{Limits, Server};

/// Score rows over HTTP, and take up a new model file without dropping a request
#[derive(clap::Args)]
#[command(after_help = "Example:
  rarebag serve model.rbag &
  curl -d '[{\"amount\": 120.5, \"channel\": \"web\"}]' http://127.0.0.1:8080/predict")]
pub(super) struct Serve {
    #[command(flatten)]
    model: ModelFlags,
    /// The address and port to listen on; port 0 picks a free one. Callers are not authenticated
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// The largest request body
    #[arg(long, value_name = "BYTES", default_value_t = 4 << 20)]
    max_body: usize,
    /// How long a client may take to send a request's head or its body, or to take an answer
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost", "127.0.0.1", 1).parse().map_err(|_| "write an IP address and a port, as in 0.0.0.0:8080")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("write a number from 0.01 to 86400")
}

impl Serve {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let Self { model, listen, max_body, timeout } = self;
        let path = model.path.clone();
        let load = move || model.load().and_then(|model| model.refuse_bags("`serve`").map(|()| model));
        let server = Server::new(path, load, Limits { max_body, timeout })?;
        let threads = rayon::current_num_threads();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        // One more, so that a reload never waits for large requests.
        runtime.worker_threads(threads).max_blocking_threads(threads + 1).enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::bind(listen).await;
            let listener = listener.with_context(|| format!("cannot listen on {listen}; choose another --listen"))?;
            let stop = stop_signal()?;
            let url = format!("http://{}", listener.local_addr()?);
            tracing::info!("listening on {url}");
            console.json_only(&serde_json::json!({ "url": url }))?;
            server.run(listener, stop).await;
            Ok(())
        })
    }
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => (),
            _ = terminate.recv() => (),
        }
    })
}
