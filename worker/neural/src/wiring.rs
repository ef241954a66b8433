//! The linear part of a layer: which inputs reach which outputs.
//!
//! An image's features run by row, column and channel. So one row of a window covers consecutive features and
//! consecutive weights, and all three passes of a convolution are sums of plain products, with no padding computed.

use std::ops::Range;

use rayon::prelude::*;

use crate::product::{Left, add_product, transpose};

const SIDE: usize = 5;
const PADDING: usize = 2;
/// Fewer multiplications than this are not worth another thread.
const LEAST_WORK: usize = 1 << 21;
/// A convolution's weight gradient is summed in this many bands of the image, whatever the threads.
const BANDS: usize = 8;

/// The shape of an image, or of a layer's view of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Rows of pixels.
    pub height: usize,
    /// Pixels in a row.
    pub width: usize,
    /// Values in a pixel.
    pub channels: usize,
}

impl Grid {
    /// Values in all.
    pub fn features(self) -> usize {
        self.height * self.width * self.channels
    }

    /// With each side divided by `factor`, rounding up.
    pub fn shrunk(self, factor: usize, channels: usize) -> Self {
        Self { height: self.height.div_ceil(factor), width: self.width.div_ceil(factor), channels }
    }
}

/// A 5x5 window that slides over a fine grid, padded by two, and gives a coarse one.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// A convolution's input, and a transposed convolution's output.
    pub fine: Grid,
    /// The coarse grid's channels.
    pub channels: usize,
    /// Pixels from one place of the window to the next.
    pub stride: usize,
}

/// How a layer's outputs depend on its inputs.
#[derive(Clone, Copy, Debug)]
pub enum Wiring {
    /// Each input reaches each output. The weights run by input, then output.
    Dense {
        /// Features in.
        inputs: usize,
        /// Features out.
        outputs: usize,
    },
    /// From fine to coarse. The weights run by window row, window column, fine channel and coarse channel.
    Convolution(Window),
    /// From coarse to fine, with the same order of weights.
    Transposed(Window),
}

impl Wiring {
    /// Features in.
    pub fn inputs(self) -> usize {
        match self {
            Self::Dense { inputs, .. } => inputs,
            Self::Convolution(window) => window.fine.features(),
            Self::Transposed(window) => window.coarse().features(),
        }
    }

    pub(crate) fn outputs(self) -> Grid {
        match self {
            Self::Dense { outputs, .. } => Grid { height: 1, width: 1, channels: outputs },
            Self::Convolution(window) => window.coarse(),
            Self::Transposed(window) => window.fine,
        }
    }

    pub(crate) fn weights(self) -> usize {
        match self {
            Self::Dense { inputs, outputs } => inputs * outputs,
            Self::Convolution(window) | Self::Transposed(window) => SIDE * window.weights_in_row(),
        }
    }

    pub(crate) fn forward(self, weights: &[f32], input: &[f32], batch: usize) -> Vec<f32> {
        match self {
            Self::Dense { outputs, .. } => {
                product(outputs, |row| Left::Columns(&weights[row..], outputs), input, batch)
            }
            Self::Convolution(window) => window.gather(weights, input, batch),
            Self::Transposed(window) => window.spread(weights, input, batch),
        }
    }

    /// The gradient by the input, from the gradient by the output.
    pub(crate) fn backward(self, weights: &[f32], slope: &[f32], batch: usize) -> Vec<f32> {
        match self {
            Self::Dense { inputs, outputs } => {
                product(inputs, |row| Left::Rows(&weights[row * outputs..], outputs), slope, batch)
            }
            Self::Convolution(window) => window.spread(weights, slope, batch),
            Self::Transposed(window) => window.gather(weights, slope, batch),
        }
    }

    /// Adds the gradient by the weights to `gradient`.
    pub(crate) fn add_gradient(self, gradient: &mut [f32], input: &[f32], slope: &[f32], batch: usize) {
        match self {
            Self::Dense { outputs, .. } => {
                let mut by_example = vec![0.0; slope.len()];
                transpose(&mut by_example, slope, batch);
                add_in_parts(gradient, |row| Left::Rows(&input[row * batch..], batch), &by_example, outputs);
            }
            Self::Convolution(window) => window.add_gradient(gradient, input, slope, batch),
            Self::Transposed(window) => window.add_gradient(gradient, slope, input, batch),
        }
    }
}

fn product<'a>(rows: usize, left: impl Fn(usize) -> Left<'a> + Sync, right: &[f32], width: usize) -> Vec<f32> {
    let mut out = vec![0.0; rows * width];
    add_in_parts(&mut out, left, right, width);
    out
}

/// A product whose rows are shared among threads. `left` gives the left matrix from a row on.
fn add_in_parts<'a>(out: &mut [f32], left: impl Fn(usize) -> Left<'a> + Sync, right: &[f32], width: usize) {
    let rows = out.len() / width;
    if rows * right.len() < 2 * LEAST_WORK {
        return add_product(out, left(0), right, width);
    }
    let part = rows.div_ceil(rayon::current_num_threads()).min(192).next_multiple_of(16);
    out.par_chunks_mut(part * width).enumerate().for_each(|(at, out)| add_product(out, left(at * part), right, width));
}

/// One row of the window at one place, cut to the image.
struct Strip {
    /// Its values in a row of the fine grid, for the whole batch.
    fine: Range<usize>,
    /// Its weights in a row of the window.
    weights: Range<usize>,
}

impl Window {
    /// The grid of the window's places.
    pub fn coarse(self) -> Grid {
        self.fine.shrunk(self.stride, self.channels)
    }

    fn weights_in_row(self) -> usize {
        SIDE * self.fine.channels * self.channels
    }

    fn fine_row(self, coarse_row: usize, window_row: usize) -> Option<usize> {
        (coarse_row * self.stride + window_row).checked_sub(PADDING).filter(|&row| row < self.fine.height)
    }

    fn strip(self, coarse_column: usize, batch: usize) -> Strip {
        let (centre, channels) = (coarse_column * self.stride, self.fine.channels);
        let (first, end) = (centre.saturating_sub(PADDING), (centre + PADDING + 1).min(self.fine.width));
        let weight = |column: usize| (column + PADDING - centre) * channels * self.channels;
        Strip { fine: first * channels * batch..end * channels * batch, weights: weight(first)..weight(end) }
    }

    /// Values in a row of the fine grid, in a row of the coarse one, and in a coarse pixel.
    fn lengths(self, batch: usize) -> (usize, usize, usize) {
        let pixel = self.channels * batch;
        (self.fine.width * self.fine.channels * batch, self.coarse().width * pixel, pixel)
    }

    fn gather(self, weights: &[f32], fine: &[f32], batch: usize) -> Vec<f32> {
        let ((fine_row, _, pixel), width) = (self.lengths(batch), self.coarse().width);
        let mut coarse = vec![0.0; self.coarse().features() * batch];
        let least = LEAST_WORK.div_ceil(weights.len() * batch);
        coarse.par_chunks_mut(pixel).enumerate().with_min_len(least).for_each(|(place, out)| {
            let strip = self.strip(place % width, batch);
            for (window_row, weights) in weights.chunks(self.weights_in_row()).enumerate() {
                let Some(row) = self.fine_row(place / width, window_row) else { continue };
                let weights = Left::Columns(&weights[strip.weights.clone()], self.channels);
                add_product(out, weights, &fine[row * fine_row..][strip.fine.clone()], batch);
            }
        });
        coarse
    }

    fn spread(self, weights: &[f32], coarse: &[f32], batch: usize) -> Vec<f32> {
        let (fine_row, coarse_row, pixel) = self.lengths(batch);
        let mut fine = vec![0.0; self.fine.features() * batch];
        fine.par_chunks_mut(fine_row).enumerate().with_max_len(1).for_each(|(row, out)| {
            for (from, pixels) in coarse.chunks(coarse_row).enumerate() {
                let window_row = (row + PADDING).checked_sub(from * self.stride);
                let Some(weights) = window_row.and_then(|at| weights.chunks(self.weights_in_row()).nth(at)) else {
                    continue;
                };
                for (column, pixel) in pixels.chunks(pixel).enumerate() {
                    let strip = self.strip(column, batch);
                    add_product(&mut out[strip.fine], Left::Rows(&weights[strip.weights], self.channels), pixel, batch);
                }
            }
        });
        fine
    }

    fn add_gradient(self, gradient: &mut [f32], fine: &[f32], coarse: &[f32], batch: usize) {
        let ((fine_row, _, pixel), grid) = (self.lengths(batch), self.coarse());
        let band = (grid.height * grid.width).div_ceil(BANDS);
        let band_sum = |(at, pixels): (usize, &[f32])| {
            let (mut sum, mut by_example) = (vec![0.0; gradient.len()], vec![0.0; pixel]);
            for (place, pixel) in (at * band..).zip(pixels.chunks(pixel)) {
                transpose(&mut by_example, pixel, batch);
                let strip = self.strip(place % grid.width, batch);
                for (window_row, sum) in sum.chunks_mut(self.weights_in_row()).enumerate() {
                    let Some(row) = self.fine_row(place / grid.width, window_row) else { continue };
                    let fine = Left::Rows(&fine[row * fine_row..][strip.fine.clone()], batch);
                    add_product(&mut sum[strip.weights.clone()], fine, &by_example, self.channels);
                }
            }
            sum
        };
        let sums: Vec<Vec<f32>> = coarse.par_chunks(band * pixel).enumerate().map(band_sum).collect();
        for sum in sums {
            gradient.iter_mut().zip(sum).for_each(|(total, part)| *total += part);
        }
    }
}
