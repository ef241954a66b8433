//! Scores rows one at a time, and prints their values and the mean time as JSON: `single_rows MODEL ROWS.json`

use std::{hint::black_box, time::Instant};

use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, rows] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("name a model, and a file with a JSON array of rows".into());
    };
    let model = rarebag::Model::load(model)?;
    let rows: Vec<Map<String, Value>> = serde_json::from_slice(&std::fs::read(rows)?)?;
    let score = |row| Ok(model.predict_row(row)?.values().row(0).to_vec());
    let values = rows.iter().map(score).collect::<rarebag::Result<Vec<_>>>()?;

    let start = Instant::now();
    for row in &rows {
        black_box(model.predict_row(row)?);
    }
    let microseconds = start.elapsed().as_secs_f64() * 1e6 / rows.len() as f64;
    println!("{}", json!({ "microseconds": microseconds, "values": values }));
    Ok(())
}
