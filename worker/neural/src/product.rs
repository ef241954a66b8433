//! The matrix product under every layer. Each output sums its terms in order, so the tiling changes no bit.

use std::cell::RefCell;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rarebag_numeric::simd::level;

const LANES: usize = 16;
/// Six rows of four AVX-512 vectors, or of two AVX2 vectors, fill the registers.
const TILE_ROWS: usize = 6;
const TILE_VECTORS: usize = 4;
/// Terms summed in one pass, so that a panel of the right matrix stays in the first cache.
const DEPTH: usize = 128;
/// From this many rows, copying a panel into one piece pays.
const ROWS_WORTH_PACKING: usize = 48;

#[repr(align(64))]
struct Panel([f32; DEPTH * TILE_VECTORS * LANES]);

thread_local! {
    static PANEL: RefCell<Box<Panel>> = RefCell::new(Box::new(Panel([0.0; _])));
}

/// The left matrix of a product, and how far apart its rows, or its columns, start.
#[derive(Clone, Copy)]
pub enum Left<'a> {
    /// Stored row after row.
    Rows(&'a [f32], usize),
    /// Stored column after column.
    Columns(&'a [f32], usize),
}

impl Left<'_> {
    #[inline(always)]
    fn skip(self, rows: usize, columns: usize) -> Self {
        match self {
            Self::Rows(values, stride) => Self::Rows(&values[rows * stride + columns..], stride),
            Self::Columns(values, stride) => Self::Columns(&values[columns * stride + rows..], stride),
        }
    }
}

/// Adds `left * right` to `out`. Both `right` and `out` are rows of `width` values.
pub fn add_product(out: &mut [f32], left: Left, right: &[f32], width: usize) {
    add_product_on(level(), out, left, right, width);
}

pub(crate) fn add_product_on(level: Level, out: &mut [f32], left: Left, right: &[f32], width: usize) {
    let (rows, whole) = (out.len() / width, width / LANES * LANES);
    PANEL.with_borrow_mut(|panel| dispatch!(level, simd => whole_vectors(simd, out, left, right, width, panel)));
    if whole < width {
        let padded = |matrix: &[f32]| {
            let mut padded = vec![0.0; matrix.len() / width * LANES];
            for (to, row) in padded.chunks_mut(LANES).zip(matrix.chunks(width)) {
                to[..width - whole].copy_from_slice(&row[whole..]);
            }
            padded
        };
        let mut rest = padded(out);
        add_product_on(level, &mut rest, left, &padded(right), LANES);
        for row in 0..rows {
            out[row * width + whole..][..width - whole].copy_from_slice(&rest[row * LANES..][..width - whole]);
        }
    }
}

/// Some rows of a matrix, from some column on.
#[derive(Clone, Copy)]
struct Right<'a> {
    values: &'a [f32],
    stride: usize,
    depth: usize,
}

#[inline(always)]
fn whole_vectors<S: Simd>(simd: S, out: &mut [f32], left: Left, right: &[f32], width: usize, panel: &mut Panel) {
    let (rows, is_wide) = (out.len() / width, S::f32s::LEN >= LANES);
    for (pass, right) in right.chunks(DEPTH * width).enumerate() {
        let (left, depth) = (left.skip(0, pass * DEPTH), right.len() / width);
        let mut column = 0;
        while column + LANES <= width {
            let vectors = match (width - column) / LANES {
                TILE_VECTORS.. if is_wide => TILE_VECTORS,
                2.. if is_wide => 2,
                _ => 1,
            };
            let (out, span) = (&mut out[column..], vectors * LANES);
            let mut right = Right { values: &right[column..], stride: width, depth };
            if rows >= ROWS_WORTH_PACKING && span < width {
                for (to, row) in panel.0.chunks_exact_mut(span).zip(right.values.chunks(width)) {
                    for (to, from) in to.as_chunks_mut::<LANES>().0.iter_mut().zip(row.as_chunks().0) {
                        f32x16::load_array_ref(simd, from).store_array(to);
                    }
                }
                right = Right { values: &panel.0, stride: span, depth };
            }
            match vectors {
                TILE_VECTORS if is_wide => tiles::<S, TILE_VECTORS>(simd, out, width, rows, left, right),
                2 if is_wide => tiles::<S, 2>(simd, out, width, rows, left, right),
                _ => tiles::<S, 1>(simd, out, width, rows, left, right),
            }
            column += span;
        }
    }
}

#[inline(always)]
fn tiles<S: Simd, const VECTORS: usize>(simd: S, out: &mut [f32], width: usize, rows: usize, left: Left, right: Right) {
    let mut row = 0;
    while row < rows {
        let (out, left) = (&mut out[row * width..], left.skip(row, 0));
        // A tile of one or two rows waits on its own sums, so the last rows are shared out.
        row += match rows - row {
            1 => tile::<S, 1, VECTORS>(simd, out, width, left, right),
            2 => tile::<S, 2, VECTORS>(simd, out, width, left, right),
            3 => tile::<S, 3, VECTORS>(simd, out, width, left, right),
            4 | 7 | 8 => tile::<S, 4, VECTORS>(simd, out, width, left, right),
            5 => tile::<S, 5, VECTORS>(simd, out, width, left, right),
            _ => tile::<S, TILE_ROWS, VECTORS>(simd, out, width, left, right),
        };
    }
}

/// Returns the rows done.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "loops of fixed length unroll, and keep the sums in registers")]
fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    out: &mut [f32],
    width: usize,
    left: Left,
    right: Right,
) -> usize {
    let mut sums = [[f32x16::splat(simd, 0.0); VECTORS]; ROWS];
    for row in 0..ROWS {
        sums[row] = load(simd, &out[row * width..]);
    }
    match left {
        Left::Rows(values, stride) => {
            let mut rows = [&values[..right.depth]; ROWS];
            for row in 0..ROWS {
                rows[row] = &values[row * stride..][..right.depth];
            }
            for term in 0..right.depth {
                let vectors = load(simd, &right.values[term * right.stride..]);
                for row in 0..ROWS {
                    add_multiple(&mut sums[row], &vectors, rows[row][term]);
                }
            }
        }
        Left::Columns(values, stride) => {
            for term in 0..right.depth {
                let (vectors, factors) =
                    (load(simd, &right.values[term * right.stride..]), &values[term * stride..][..ROWS]);
                prefetch(simd, factors, 2 * LANES);
                for row in 0..ROWS {
                    add_multiple(&mut sums[row], &vectors, factors[row]);
                }
            }
        }
    }
    for row in 0..ROWS {
        let out = out[row * width..][..VECTORS * LANES].as_chunks_mut().0;
        for vector in 0..VECTORS {
            sums[row][vector].store_array(&mut out[vector]);
        }
    }
    ROWS
}

/// Asks for what a later tile needs. A wide matrix's rows are a page apart, which the CPU does not foresee.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch<S: Simd>(simd: S, values: &[f32], ahead: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn ask(sse2: Sse2, address: *const f32) {
                _mm_prefetch::<_MM_HINT_T1>(address.cast());
            }
        );
        ask(sse2, values.as_ptr().wrapping_add(ahead));
    }
}

#[inline(always)]
fn load<S: Simd, const VECTORS: usize>(simd: S, values: &[f32]) -> [f32x16<S>; VECTORS] {
    let mut vectors = [f32x16::splat(simd, 0.0); VECTORS];
    for (vector, lanes) in vectors.iter_mut().zip(values[..VECTORS * LANES].as_chunks().0) {
        *vector = f32x16::load_array_ref(simd, lanes);
    }
    vectors
}

#[inline(always)]
fn add_multiple<S: Simd, const VECTORS: usize>(sums: &mut [f32x16<S>; VECTORS], of: &[f32x16<S>; VECTORS], times: f32) {
    for (sum, vector) in sums.iter_mut().zip(of) {
        *sum = vector.mul_add_precise(times, *sum);
    }
}

/// Writes the transpose of `matrix`, whose rows hold `width` values, to `out`.
pub fn transpose(out: &mut [f32], matrix: &[f32], width: usize) {
    let rows = matrix.len() / width;
    let (whole_rows, whole_columns) = (rows / LANES * LANES, width / LANES * LANES);
    dispatch!(level(), simd => for row in (0..whole_rows).step_by(LANES) {
        for column in (0..whole_columns).step_by(LANES) {
            let mut block = [f32x16::splat(simd, 0.0); LANES];
            for (at, vector) in block.iter_mut().enumerate() {
                [*vector] = load(simd, &matrix[(row + at) * width + column..]);
            }
            // Four perfect shuffles transpose sixteen rows.
            for _ in 0..4 {
                let before = block;
                for at in 0..LANES / 2 {
                    (block[2 * at], block[2 * at + 1]) = before[at].interleave(before[at + LANES / 2]);
                }
            }
            for (at, vector) in block.iter().enumerate() {
                vector.store_slice(&mut out[(column + at) * rows + row..][..LANES]);
            }
        }
    });
    for row in 0..rows {
        for column in if row < whole_rows { whole_columns } else { 0 }..width {
            out[column * rows + row] = matrix[row * width + column];
        }
    }
}
