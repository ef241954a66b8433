//! Reads a table as `train` does, and prints the summary and the seconds taken.
//!
//! `cargo run --release -p rarebag-table --example read -- FILE LABEL`

use std::time::Instant;

use rarebag_table::{Error, Input, ReadOptions, Roles};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Error> {
    let mut words = std::env::args().skip(1);
    let (file, label) = (words.next().expect("a file"), words.next().expect("a label"));
    let start = Instant::now();
    let learned = Input::files(&[file.into()], ReadOptions::default())?.learn(&Roles { label, ..Roles::default() })?;
    println!("{}\n{}", learned.summary, start.elapsed().as_secs_f64());
    Ok(())
}
