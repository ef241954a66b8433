//! Squared distances between all pairs of two sets of images, with values from 0 to 1.
//!
//! In hundreds of dimensions an index rules out almost nothing, so this is a matrix product.

use fearless_simd::dispatch;
use rarebag_neural::product::{Left, add_product, transpose};
use rarebag_numeric::simd::level;
use rayon::prelude::*;

use crate::images::Images;

/// Queries that a thread takes at a time.
const QUERIES: usize = 192;
/// References that are measured at a time.
const REFERENCES: usize = 384;

/// Distances with a row for each of some references, and a column for each of some queries.
pub(crate) struct Block<'a> {
    pub first_reference: usize,
    pub rows: &'a [[f32; QUERIES]],
    /// The least of each column.
    pub least: [f32; QUERIES],
}

/// Gives each query a state, and shows the states of a block's columns every block in turn.
pub(crate) fn scan<T: Clone + Send + Sync>(
    queries: &Images,
    references: &Images,
    start: T,
    visit: impl Fn(&mut [T], &Block) + Sync,
) -> Vec<T> {
    let length = queries.shape.values();
    let norm = |image: &[u8]| image.iter().map(|&value| u32::from(value).pow(2)).sum::<u32>() as f32 / (255.0 * 255.0);
    let norms: Vec<f32> = references.pixels.par_chunks(length).map(norm).collect();
    let mut states = vec![start; queries.count()];
    states.par_chunks_mut(QUERIES).zip(queries.pixels.par_chunks(QUERIES * length)).for_each(|(states, queries)| {
        let mut own_norms = [0.0; QUERIES];
        own_norms.iter_mut().zip(queries.chunks(length)).for_each(|(own, query)| *own = norm(query));
        let (mut values, mut columns) = (vec![0.0; QUERIES * length], vec![0.0; QUERIES * length]);
        widen(&mut values, queries, -2.0 / 255.0);
        transpose(&mut columns, &values, length);
        values.resize(REFERENCES * length, 0.0);
        for (part, (references, norms)) in
            references.pixels.chunks(values.len()).zip(norms.chunks(REFERENCES)).enumerate()
        {
            widen(&mut values, references, 1.0 / 255.0);
            let mut rows: Vec<_> = norms.iter().map(|norm| own_norms.map(|own| own + norm)).collect();
            add_product(rows.as_flattened_mut(), Left::Rows(&values, length), &columns, QUERIES);
            let mut least = [f32::MAX; QUERIES];
            for row in &rows {
                least.iter_mut().zip(row).for_each(|(least, &x)| *least = if x < *least { x } else { *least });
            }
            visit(states, &Block { first_reference: part * REFERENCES, rows: &rows, least });
        }
    });
    states
}

fn widen(out: &mut [f32], bytes: &[u8], factor: f32) {
    dispatch!(level(), _ => out.iter_mut().zip(bytes).for_each(move |(out, &byte)| *out = f32::from(byte) * factor));
}

/// Each query's nearest reference, and the squared distance to it.
pub(crate) fn nearest(queries: &Images, references: &Images) -> Vec<(usize, f32)> {
    scan(queries, references, (0, f32::MAX), |states, block| {
        for (column, (state, &least)) in states.iter_mut().zip(&block.least).enumerate() {
            if least < state.1 {
                let row = block.rows.iter().position(|row| row[column] == least).unwrap_or(0);
                *state = (block.first_reference + row, least);
            }
        }
    })
}
