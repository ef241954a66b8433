//! The GAN's losses, and the softmax of categories. candle's `exp` would depend on the platform's maths library.

use std::ops::Range;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, bail};
use rarebag_numeric::math::{exp, ln, sigmoid, sigmoid_all};

use crate::tensors::{read, slice, tensor, values};

/// The mean of `softplus(-logit)`: low when the discriminator takes these examples for real.
pub fn loss_as_real(logits: &Tensor) -> Result<Tensor> {
    logits.contiguous()?.apply_op1(MeanSoftplus { sign: -1.0 })
}

/// The mean of `softplus(logit)`: low when the discriminator takes these examples for generated.
pub fn loss_as_fake(logits: &Tensor) -> Result<Tensor> {
    logits.contiguous()?.apply_op1(MeanSoftplus { sign: 1.0 })
}

/// Replaces each block of features with the softmax of its values over `temperature`. Other features pass through.
pub fn softmax_blocks(logits: &Tensor, blocks: &[Range<usize>], temperature: f32) -> Result<Tensor> {
    let features = logits.dims2()?.0;
    if blocks.iter().any(|block| block.end > features) {
        bail!("a block lies beyond the tensor's {features} features");
    }
    logits.contiguous()?.apply_op1(Softmax { blocks: blocks.to_vec(), temperature })
}

/// Replaces values of zero or less with their exponentials, which are the odds of their sigmoids.
pub fn exp_below_zero(values: &mut [f32]) {
    sigmoid_all(values);
    values.iter_mut().for_each(|share| *share /= 1.0 - *share);
}

struct MeanSoftplus {
    sign: f64,
}

impl CustomOp1 for MeanSoftplus {
    fn name(&self) -> &'static str {
        "mean-softplus"
    }

    fn cpu_fwd(&self, logits: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let logits = slice(logits, layout)?.iter().map(|&logit| self.sign * f64::from(logit));
        let (count, softplus) = (logits.len() as f64, |x: f64| x.max(0.0) + ln(1.0 + exp(-x.abs())));
        Ok((CpuStorage::F32(vec![(logits.map(softplus).sum::<f64>() / count) as f32]), ().into()))
    }

    fn bwd(&self, logits: &Tensor, _: &Tensor, slope: &Tensor) -> Result<Option<Tensor>> {
        let factor = self.sign * f64::from(slope.to_scalar::<f32>()?) / logits.elem_count() as f64;
        let by_logit = values(logits)?.into_iter().map(|x| (factor * sigmoid(self.sign * f64::from(x))) as f32);
        Ok(Some(Tensor::from_vec(by_logit.collect(), logits.shape(), logits.device())?))
    }
}

struct Softmax {
    blocks: Vec<Range<usize>>,
    temperature: f32,
}

/// Folds each column of some rows.
fn by_column(rows: &[f32], batch: usize, start: f32, fold: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    let mut totals = vec![start; batch];
    rows.chunks(batch).for_each(|row| totals.iter_mut().zip(row).for_each(|(total, &x)| *total = fold(*total, x)));
    totals
}

impl CustomOp1 for Softmax {
    fn name(&self) -> &'static str {
        "softmax-blocks"
    }

    fn cpu_fwd(&self, logits: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (mut output, batch) = (slice(logits, layout)?.to_vec(), layout.dim(1)?);
        for block in &self.blocks {
            let rows = &mut output[block.start * batch..block.end * batch];
            let most = by_column(rows, batch, f32::MIN, f32::max);
            for row in rows.chunks_mut(batch) {
                row.iter_mut().zip(&most).for_each(|(x, most)| *x = (*x - most) / self.temperature);
            }
            exp_below_zero(rows);
            let sums = by_column(rows, batch, 0.0, |sum, x| sum + x);
            rows.chunks_mut(batch).for_each(|row| row.iter_mut().zip(&sums).for_each(|(x, sum)| *x /= sum));
        }
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    fn bwd(&self, _: &Tensor, output: &Tensor, slope: &Tensor) -> Result<Option<Tensor>> {
        let (mut slope, batch) = (values(slope)?, output.dim(1)?);
        read(output, |output| {
            for block in &self.blocks {
                let span = block.start * batch..block.end * batch;
                let (slopes, shares) = (&mut slope[span.clone()], &output[span]);
                slopes.iter_mut().zip(shares).for_each(|(slope, share)| *slope *= share / self.temperature);
                let sums = by_column(slopes, batch, 0.0, |sum, x| sum + x);
                for (slopes, shares) in slopes.chunks_mut(batch).zip(shares.chunks(batch)) {
                    slopes.iter_mut().zip(shares).zip(&sums).for_each(|((slope, share), sum)| *slope -= share * sum);
                }
            }
        })?;
        Ok(Some(tensor(slope, batch)))
    }
}
