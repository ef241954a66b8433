//! `rarebag._native`: carries tables, flags and results between Python and the `rarebag` crate.

mod array;
mod c_stream;
mod error;
mod levels;
mod matrix;
mod model;
mod objects;
mod pool;
mod resample;
mod table;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::{ffi::OsString, path::PathBuf};

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        levels::levels,
        model::{Model, Summary},
        resample::{check_sampler, resample},
        table::Table,
        training::{compare, flag_names, method_names, train},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Writes a file or an object, whole or not at all.
    #[pyfunction]
    fn write_file(py: Python, path: PathBuf, bytes: Vec<u8>) -> PyResult<()> {
        let write = move || rarebag_table::Output::file(Some(&path), &[])?.write_bytes(&bytes);
        crate::pool::run(py, 1, move |_| Ok(write().map_err(rarebag::Error::from)?))
    }

    /// Runs a command line, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| rarebag::command::run(words))
    }
}
