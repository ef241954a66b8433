//! Errors and messages, as a Python programmer expects them.

use std::io;

use pyo3::{
    exceptions::{PyConnectionError, PyRuntimeError, PyValueError},
    prelude::*,
};
use rarebag::{Error, command::Flags};
use rarebag_coordinator::{DispatchError, TrainError};
use rarebag_table::Error as TableError;

/// The built-in exception that fits, with the error's own message.
pub fn raise(error: impl Into<anyhow::Error>) -> PyErr {
    let error = match error.into().downcast::<PyErr>() {
        Ok(raised) => return raised,
        Err(error) => error,
    };
    let message = reword(&format!("{error:#}"));
    match error.downcast_ref() {
        Some(
            Error::ModelUnreadable { cause, .. }
            | Error::Table(TableError::Read { cause, .. } | TableError::Write { cause, .. }),
        ) => io::Error::new(cause.kind(), message).into(),
        Some(Error::Train(TrainError::Dispatch(DispatchError::Transport(_)))) => PyConnectionError::new_err(message),
        Some(Error::Train(TrainError::Dispatch(_) | TrainError::Misfit)) => PyRuntimeError::new_err(message),
        _ if error.is::<rarebag_amqp::Error>() => PyConnectionError::new_err(message),
        _ => match error.downcast_ref::<io::Error>() {
            Some(cause) => io::Error::new(cause.kind(), message).into(),
            None => PyValueError::new_err(message),
        },
    }
}

/// Calls flags by their names as parameters: `--weigh-by` is `weigh_by`.
pub fn reword(message: &str) -> String {
    let mut pieces = message.split("--");
    let mut reworded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (flag, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(piece.len()));
        reworded += &match flag {
            "seed" => "`random_state`".to_owned(),
            "label" => "`y`".to_owned(),
            _ if Flags::names().any(|name| name == flag) || ["folds", "methods", "rank-by"].contains(&flag) => {
                format!("`{}`", flag.replace('-', "_"))
            }
            _ => format!("--{flag}"),
        };
        reworded += rest;
    }
    reworded
}
