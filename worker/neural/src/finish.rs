//! What follows a layer's product: a shift, or batch normalisation, and then the activation.
//!
//! A row here is one feature over the batch. Row `r` belongs to channel `r % channels`.

use fearless_simd::{dispatch, f32x16, prelude::*};
use rarebag_numeric::{math::sigmoid_all, simd::level};
use rayon::prelude::*;

const LEAK: f32 = 0.2;
/// Added to a variance before its root is taken.
const EPSILON: f64 = 1e-5;
/// Values that one thread takes at a time.
pub(crate) const BLOCK: usize = 1 << 15;

/// The function that ends a layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// None.
    Linear,
    /// Zero below zero.
    Relu,
    /// A slope of 0.2 below zero.
    Leaky,
    /// Into -1 to 1.
    Tanh,
    /// Into 0 to 1.
    Sigmoid,
}

impl Activation {
    #[inline(always)]
    fn apply(self, values: &mut [f32]) {
        match self {
            Self::Linear => {}
            Self::Relu => values.iter_mut().for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x }),
            Self::Leaky => values.iter_mut().for_each(|x| *x = if *x < 0.0 { *x * LEAK } else { *x }),
            Self::Sigmoid => sigmoid_all(values),
            Self::Tanh => {
                values.iter_mut().for_each(|x| *x *= 2.0);
                sigmoid_all(values);
                values.iter_mut().for_each(|x| *x = *x * 2.0 - 1.0);
            }
        }
    }

    /// Writes the gradient by the activation's input, which its output is enough to give.
    #[inline(always)]
    fn undo(self, out: &mut [f32], slope: &[f32], output: &[f32]) {
        let all = out.iter_mut().zip(slope).zip(output);
        match self {
            Self::Linear => all.for_each(|((out, &slope), _)| *out = slope),
            Self::Relu => all.for_each(|((out, &slope), &y)| *out = if y > 0.0 { slope } else { 0.0 }),
            Self::Leaky => all.for_each(|((out, &slope), &y)| *out = if y > 0.0 { slope } else { slope * LEAK }),
            Self::Tanh => all.for_each(|((out, &slope), &y)| *out = slope * (1.0 - y * y)),
            Self::Sigmoid => all.for_each(|((out, &slope), &y)| *out = slope * y * (1.0 - y)),
        }
    }
}

/// A channel's mean and variance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Moments {
    fn reciprocal_deviation(self) -> f64 {
        1.0 / (self.variance + EPSILON).sqrt()
    }
}

/// What normalisation saw, which its gradient needs.
pub(crate) struct Seen {
    pub sums: Vec<f32>,
    pub moments: Vec<Moments>,
}

/// The end of one layer, for one batch.
pub(crate) struct Finish<'a> {
    pub activation: Activation,
    pub shifts: &'a [f32],
    /// Empty without normalisation.
    pub scales: &'a [f32],
    pub batch: usize,
}

impl Finish<'_> {
    /// Turns a product's sums into outputs. Normalisation uses the batch's moments unless it is given others.
    pub fn forward(&self, mut sums: Vec<f32>, moments: Option<&[Moments]>) -> (Vec<f32>, Option<Seen>) {
        let (batch, block) = (self.batch, self.block());
        if self.scales.is_empty() {
            sums.par_chunks_mut(block).enumerate().for_each(|(at, values)| {
                dispatch!(level(), _ => for (row, channel) in values.chunks_mut(batch).zip(self.channels(at)) {
                    let shift = self.shifts[channel];
                    row.iter_mut().for_each(|x| *x += shift);
                    self.activation.apply(row);
                });
            });
            return (sums, None);
        }
        let moments = moments.map_or_else(|| self.moments(&sums), <[_]>::to_vec);
        let line = |((moments, &scale), &shift): ((&Moments, &f32), &f32)| {
            let factor = f64::from(scale) * moments.reciprocal_deviation();
            (factor as f32, (f64::from(shift) - moments.mean * factor) as f32)
        };
        let lines: Vec<_> = moments.iter().zip(self.scales).zip(self.shifts).map(line).collect();
        let mut output = vec![0.0; sums.len()];
        output.par_chunks_mut(block).zip(sums.par_chunks(block)).enumerate().for_each(|(at, (out, sums))| {
            let rows = out.chunks_mut(batch).zip(sums.chunks(batch));
            dispatch!(level(), _ => for ((out, sums), channel) in rows.zip(self.channels(at)) {
                let (factor, offset) = lines[channel];
                out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum * factor + offset);
                self.activation.apply(out);
            });
        });
        (output, Some(Seen { sums, moments }))
    }

    /// The gradient by the product's sums, and by the shifts followed by the scales.
    pub fn backward(&self, slope: &[f32], output: &[f32], seen: Option<&Seen>) -> (Vec<f32>, Vec<f32>) {
        let (batch, block) = (self.batch, self.block());
        let (mut before, sums) = (vec![0.0; slope.len()], seen.map_or(output, |seen| &seen.sums));
        let blocks = (before.par_chunks_mut(block), slope.par_chunks(block), output.par_chunks(block));
        let totals = self.by_channel(blocks.into_par_iter().zip(sums.par_chunks(block)).map(|(rows, sums)| {
            dispatch!(level(), _ => self.activation.undo(rows.0, rows.1, rows.2));
            row_totals(rows.0, sums, batch)
        }));
        let mut gradient: Vec<f32> = totals.iter().map(|&(total, _)| total as f32).collect();
        let Some(Seen { sums, moments }) = seen else { return (before, gradient) };

        let count = (slope.len() / totals.len()) as f64;
        let mut planes = Vec::with_capacity(totals.len());
        for ((&(total, product), moments), &scale) in totals.iter().zip(moments).zip(self.scales) {
            let reciprocal = moments.reciprocal_deviation();
            let (by_scale, factor) = (reciprocal * (product - moments.mean * total), f64::from(scale) * reciprocal);
            let tilt = -factor * reciprocal * by_scale / count;
            planes.push([factor, tilt, -factor * total / count - tilt * moments.mean].map(|x| x as f32));
            gradient.push(by_scale as f32);
        }
        before.par_chunks_mut(block).zip(sums.par_chunks(block)).enumerate().for_each(|(at, (slopes, sums))| {
            let rows = slopes.chunks_mut(batch).zip(sums.chunks(batch));
            dispatch!(level(), _ => for ((slopes, sums), channel) in rows.zip(self.channels(at)) {
                let [factor, tilt, offset] = planes[channel];
                slopes.iter_mut().zip(sums).for_each(|(slope, sum)| *slope = *slope * factor + (sum * tilt + offset));
            });
        });
        (before, gradient)
    }

    fn moments(&self, sums: &[f32]) -> Vec<Moments> {
        let count = (sums.len() / self.shifts.len()) as f64;
        let totals = self.by_channel(sums.par_chunks(self.block()).map(|sums| row_totals(sums, sums, self.batch)));
        let moments = |(total, squares): (f64, f64)| {
            let mean = total / count;
            Moments { mean, variance: (squares / count - mean * mean).max(0.0) }
        };
        totals.into_iter().map(moments).collect()
    }

    /// Adds up the rows' totals in order, so that threads change nothing.
    fn by_channel(&self, blocks: impl IndexedParallelIterator<Item = Vec<(f32, f32)>>) -> Vec<(f64, f64)> {
        let mut totals = vec![(0.0, 0.0); self.shifts.len()];
        for (&(sum, product), channel) in blocks.collect::<Vec<_>>().iter().flatten().zip(self.channels(0)) {
            totals[channel] = (totals[channel].0 + f64::from(sum), totals[channel].1 + f64::from(product));
        }
        totals
    }

    fn block(&self) -> usize {
        BLOCK.next_multiple_of(self.batch)
    }

    /// The channel of each row, from a block's start on.
    #[inline(always)]
    fn channels(&self, block: usize) -> impl Iterator<Item = usize> {
        let channels = self.shifts.len();
        let first = block * self.block() / self.batch % channels;
        std::iter::successors(Some(first), move |channel| Some(if channel + 1 == channels { 0 } else { channel + 1 }))
    }
}

/// For each row, the sum of `values`, and of their products with `others`.
fn row_totals(values: &[f32], others: &[f32], batch: usize) -> Vec<(f32, f32)> {
    let mut totals = Vec::with_capacity(values.len() / batch);
    dispatch!(level(), simd => for (values, others) in values.chunks(batch).zip(others.chunks(batch)) {
        let ((values, last_values), (others, last_others)) = (values.as_chunks::<16>(), others.as_chunks::<16>());
        let (mut sum, mut product) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for (values, others) in values.iter().zip(others) {
            let values = f32x16::load_array_ref(simd, values);
            (sum, product) = (sum + values, product + values * f32x16::load_array_ref(simd, others));
        }
        let add = |(sum, product), (value, other): (&f32, &f32)| (sum + value, product + value * other);
        totals.push(last_values.iter().zip(last_others).fold((sum.reduce_sum(), product.reduce_sum()), add));
    });
    totals
}
