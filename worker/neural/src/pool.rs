//! Keeps the largest value of each 2x2 pixels. An odd side's last pixel stands alone.

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor};
use rayon::prelude::*;

use crate::tensors::{read, slice, tensor};
use crate::wiring::Grid;

/// Holds the input's shape.
pub(crate) struct MaxPool(pub Grid);

impl MaxPool {
    /// Values in a pixel, in a row of the input, and in a row of the output.
    fn lengths(&self, batch: usize) -> (usize, usize, usize) {
        let pixel = self.0.channels * batch;
        (pixel, self.0.width * pixel, self.0.width.div_ceil(2) * pixel)
    }
}

impl CustomOp1 for MaxPool {
    fn name(&self) -> &'static str {
        "max-pool"
    }

    fn cpu_fwd(&self, input: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (features, batch) = (self.0.shrunk(2, self.0.channels).features(), layout.dim(1)?);
        let (pixel, input_row, output_row) = self.lengths(batch);
        let mut output = vec![f32::NEG_INFINITY; features * batch];
        output.par_chunks_mut(output_row).zip(slice(input, layout)?.par_chunks(2 * input_row)).for_each(
            |(out, rows)| {
                for (place, values) in rows.chunks(pixel).enumerate() {
                    let out = &mut out[place % self.0.width / 2 * pixel..];
                    out.iter_mut().zip(values).for_each(|(most, &x)| *most = if x > *most { x } else { *most });
                }
            },
        );
        Ok((CpuStorage::F32(output), (features, batch).into()))
    }

    fn bwd(&self, input: &Tensor, output: &Tensor, slope: &Tensor) -> Result<Option<Tensor>> {
        let batch = input.dim(1)?;
        let (pixel, input_row, output_row) = self.lengths(batch);
        let mut before = vec![0.0; input.elem_count()];
        let mut route = |input: &[f32], output: &[f32], slope: &[f32]| {
            let fine = before.par_chunks_mut(2 * input_row).zip(input.par_chunks(2 * input_row));
            let coarse = output.par_chunks(output_row).zip(slope.par_chunks(output_row));
            fine.zip(coarse).for_each(|((before, input), (output, slope))| {
                // Of equal values, the first takes the whole gradient.
                let mut left = slope.to_vec();
                for (place, (before, input)) in before.chunks_mut(pixel).zip(input.chunks(pixel)).enumerate() {
                    let start = place % self.0.width / 2 * pixel;
                    let pooled = output[start..].iter().zip(&mut left[start..]);
                    for ((before, x), (most, left)) in before.iter_mut().zip(input).zip(pooled) {
                        *before = if x == most { *left } else { 0.0 };
                        *left -= *before;
                    }
                }
            });
        };
        read(input, |input| read(output, |output| read(slope, |slope| route(input, output, slope))))???;
        Ok(Some(tensor(before, batch)))
    }
}
