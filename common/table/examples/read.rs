//! Reads a table as `train` and `predict` do, and prints the summary and the seconds taken.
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
    let input = Input::files(&[file.into()], ReadOptions::default())?;
    let learned = input.learn(&Roles { label, ..Roles::default() })?;
    let learning = start.elapsed();
    input.stream(&learned.dataset.schema, None, &[], |_, _| Ok::<_, Error>(()))?;
    println!("{}\n{} {}", learned.summary, learning.as_secs_f64(), (start.elapsed() - learning).as_secs_f64());
    Ok(())
}
