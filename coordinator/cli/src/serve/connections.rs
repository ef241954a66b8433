//! Accepts connections, and lets no client hold one for ever.

use std::{
    io::{self, IoSlice},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time::{Sleep, sleep},
};

/// Further clients wait in the system's queue. It is under the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 1000;
/// The most bytes in a request's head.
const MAX_HEAD: usize = 64 << 10;

pub async fn serve(listener: TcpListener, routes: Router, timeout: Duration, stop: impl Future<Output = ()>) {
    let (places, stopping) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), watch::Sender::new(()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(MAX_HEAD);
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let stream = match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream))
            {
                Ok(stream) => TokioIo::new(Impatient { stream, timeout, deadline: None }),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let connection = http.serve_connection(stream, TowerToHyperService::new(routes.clone()));
            let mut stopping = stopping.subscribe();
            tokio::spawn(async move {
                let mut connection = pin!(connection);
                let ended = tokio::select! {
                    ended = connection.as_mut() => ended,
                    _ = stopping.changed() => {
                        connection.as_mut().graceful_shutdown();
                        connection.await
                    }
                };
                ended.unwrap_or_else(|error| tracing::debug!("a connection ended: {error}"));
                drop(place);
            });
        }
    };
    tokio::select! {
        () = accept => (),
        () = stop => (),
    }
    drop(listener);
    stopping.send_replace(());
    stopping.closed().await;
}

/// A stream whose writes fail once an answer has been held up for `timeout`.
struct Impatient {
    stream: TcpStream,
    timeout: Duration,
    /// Set when a write first has to wait, and cleared when all is flushed.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        let Self { stream, timeout, deadline } = self.get_mut();
        let written = Pin::new(stream).poll_write_vectored(context, parts);
        if written.is_ready() {
            return written;
        }
        ready!(deadline.get_or_insert_with(|| Box::pin(sleep(*timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.deadline = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
