//! Times one chain on a table of raw numbers, for `tests/benchmarks/samplers.py`.
//!
//! Usage: `time_chain CHAIN CELLS CLASSES`, where the files hold little-endian `f32` cells by row and `u16` classes.
//! Prints the best seconds, which include building the resampled matrix, and the rows that were copied.

use std::{env, error::Error, fs, hint::black_box, time::Instant};

use ndarray::ArrayView2;
use rarebag_samplers::{Chain, Data};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, chain, cells, classes] = &Vec::from_iter(env::args())[..] else {
        return Err("expected three arguments".into());
    };
    let cells: Vec<f32> = fs::read(cells)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let classes: Vec<u16> = fs::read(classes)?.as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes)).collect();
    let (chain, text) = (chain.parse::<Chain>()?, vec![false; cells.len() / classes.len()]);
    let cells = ArrayView2::from_shape((classes.len(), text.len()), &cells)?;
    let data = Data { cells, text: &text, classes: &classes, weights: None };
    let (began, mut seconds) = (Instant::now(), f64::INFINITY);
    for run in 1.. {
        let start = Instant::now();
        let resampled = chain.resample(data, 0)?;
        black_box((resampled.cells(&data), resampled.classes(&data)));
        seconds = seconds.min(start.elapsed().as_secs_f64());
        if run == 5 || began.elapsed().as_secs_f64() > 0.3 {
            println!("{}", serde_json::json!({ "seconds": seconds, "copied": resampled.copied() }));
            break;
        }
    }
    Ok(())
}
