//! `POST /predict`

use std::{sync::Arc, time::Instant};

use axum::{
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use rarebag_table::Error as TableError;
use serde_json::{Map, Value, value::RawValue};

use super::{Limits, Refusal, Server};
use crate::Error;

pub const MAX_ROWS: usize = 100_000;
/// Rows times reasons: each reason is three more fields in the answer.
const MAX_REASONS: usize = 500_000;
/// Rows parsed and scored at a time.
const RUN: usize = 512;
/// A body up to this size is scored at once; handing it to another thread would cost more than it saves.
const SMALL_BODY: usize = 16 << 10;

pub(super) async fn handle(State(server): State<Arc<Server>>, request: Request) -> Response {
    let start = Instant::now();
    let response = match answer(&server, request).await {
        Ok(rows) => ([(CONTENT_TYPE, "application/json")], rows).into_response(),
        Err(refusal) => refusal.into_response(),
    };
    server.metrics.count_request(response.status().as_u16(), start.elapsed());
    response
}

async fn answer(server: &Arc<Server>, request: Request) -> Result<Vec<u8>, Refusal> {
    let explain = request.uri().query().map_or(Ok(0), explain_of);
    let (body, explain) = (read(request.into_body(), server.limits).await?, explain?);
    if body.len() <= SMALL_BODY && explain == 0 {
        return score(server, &body, explain);
    }
    let server = server.clone();
    let scored = tokio::task::spawn_blocking(move || score(&server, &body, explain)).await;
    scored.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

fn explain_of(query: &str) -> Result<usize, Refusal> {
    let count = if query.is_empty() { Some(0) } else { query.strip_prefix("explain=").and_then(|n| n.parse().ok()) };
    count.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "the only parameter is a count, as in ?explain=3"))
}

async fn read(body: Body, Limits { max_body, timeout }: Limits) -> Result<axum::body::Bytes, Refusal> {
    let too_large = || {
        let advice = format!("the body is over {max_body} bytes; send fewer rows, or raise --max-body");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, advice)
    };
    if body.size_hint().lower() > max_body as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(timeout, Limited::new(body, max_body).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not arrive in {timeout:?}"))),
    }
}

fn score(server: &Server, body: &[u8], explain: usize) -> Result<Vec<u8>, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let rows: Vec<&RawValue> = serde_json::from_slice(body).map_err(|error| {
        Refusal::new(StatusCode::BAD_REQUEST, format!("the body must be a JSON array of row objects: {error}"))
    })?;
    let model = &server.served().model;
    let most = MAX_ROWS.min(MAX_REASONS / explain.clamp(1, model.used.len().max(1)));
    if rows.len() > most {
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("send at most {most} rows at a time")));
    }
    let (mut answer, mut unseen) = (b"[".to_vec(), 0);
    for (first, run) in (0..).step_by(RUN).zip(rows.chunks(RUN)) {
        let parsed = (first..).zip(run).map(|(index, row)| {
            serde_json::from_str(row.get()).map_err(|error| bad_row(index, None, format!("not a row object: {error}")))
        });
        let parsed: Vec<Map<String, Value>> = parsed.collect::<Result<_, _>>()?;
        let (predictions, cells) = model.score_rows(&parsed, explain).map_err(|error| refuse(first, error))?;
        unseen += cells;
        for row in predictions.json_rows() {
            answer.extend((answer.len() > 1).then_some(b','));
            serde_json::to_writer(&mut answer, &row).expect("a vector takes any bytes");
        }
    }
    answer.push(b']');
    server.metrics.count_rows(rows.len(), unseen);
    Ok(answer)
}

fn refuse(first: usize, error: Error) -> Refusal {
    let Error::Row { index, cause } = error else { return Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, error) };
    let field = match &cause {
        TableError::MissingColumn { column, .. } | TableError::Value { column, .. } => Some(column.clone()),
        _ => None,
    };
    bad_row(first + index, field, cause)
}

fn bad_row(index: usize, field: Option<String>, cause: impl std::fmt::Display) -> Refusal {
    let error = format!("at index {index}: {cause}");
    Refusal { status: StatusCode::UNPROCESSABLE_ENTITY, error, index: Some(index), field }
}
