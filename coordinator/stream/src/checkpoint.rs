//! A stream's whole state as bytes: a mark with the release, the state, and a checksum.

use rarebag_protocol::codec;
use rarebag_table::Roles;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Result, StreamError};
use crate::replay::{Position, Replay};
use crate::stream::State;
use crate::{Stream, StreamSettings};

const MAGIC: &str = "RAREBAG STREAM ";
const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), "\n");

/// What a resumed stream must share with the one that was stopped, by the names of the flags.
fn identity(roles: &Roles, settings: &StreamSettings) -> Value {
    let Roles { label, ignore, categorical, numeric, include, .. } = roles;
    let StreamSettings { chunk, members, biased, effort, ratios, rare, threshold: _, id, buffer, delay, seed } =
        settings;
    json!({
        "label": label, "ignore": ignore, "categorical": categorical, "numeric": numeric, "include": include,
        "sampling": biased.map(|b| b.sampling), "rate": biased.map(|b| b.rate), "reweigh": biased.map(|b| b.reweigh),
        "chunk": chunk, "members": members, "effort": effort, "ratios": ratios, "rare": rare,
        "id": id, "buffer": buffer, "delay": delay, "seed": seed,
    })
}

impl Stream {
    /// The bytes from which [`Stream::resume`] goes on as if nothing had happened. It hands `note` back.
    pub fn checkpoint(&self, note: &Value) -> Vec<u8> {
        let header = json!([identity(&self.roles, &self.settings), self.schema, note]).to_string();
        let body = codec::encode(&(header, self.replay.position(), &self.state));
        [MAGIC.as_bytes(), RELEASE.as_bytes(), &body, &xxh3_64(&body).to_le_bytes()].concat()
    }

    /// Goes on from a checkpoint. Of the settings, only the threshold may have changed.
    ///
    /// If `may_restart` and the next input starts with the same record as the one that was being read, the records
    /// that were taken from it are passed over.
    pub fn resume(bytes: &[u8], roles: Roles, settings: StreamSettings, may_restart: bool) -> Result<(Self, Value)> {
        let refuse = |problem: &str| StreamError::Checkpoint(problem.to_owned());
        let rest =
            bytes.strip_prefix(MAGIC.as_bytes()).ok_or_else(|| refuse("it is not a checkpoint; name another file"))?;
        let rest = rest.strip_prefix(RELEASE.as_bytes());
        let rest =
            rest.ok_or_else(|| refuse("another release wrote it; use that release, or delete it to start afresh"))?;
        let damaged = || refuse("it is damaged; restore it, or delete it to start afresh");
        let is_whole = |&(body, sum): &(&[u8], &[u8; 8])| xxh3_64(body).to_le_bytes() == *sum;
        let (body, _) = rest.split_last_chunk().filter(is_whole).ok_or_else(damaged)?;
        let (header, position, mut state): (String, Position, State) = codec::decode(body).map_err(|_| damaged())?;
        let (then, schema, note): (Value, _, Value) = serde_json::from_str(&header).map_err(|_| damaged())?;
        let now = identity(&roles, &settings);
        if let Some((flag, value)) = then.as_object().into_iter().flatten().find(|&(flag, value)| now[flag] != *value) {
            let had = if value.is_null() { format!("no --{flag}") } else { format!("--{flag} {value}") };
            return Err(refuse(&format!("it was made with {had}; pass the same, or delete it to start afresh")));
        }
        state.intake.restore();
        state.follower.ensemble.choose_threshold(settings.threshold);
        let replay = if may_restart { Replay::after(position) } else { Replay::default() };
        Ok((Self::from_parts(settings, roles, schema, state, replay), note))
    }
}
