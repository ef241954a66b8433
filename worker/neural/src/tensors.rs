//! Between slices and tensors, and seeded noise. candle's own generator cannot be seeded on a CPU.

use std::cell::Cell;

use candle_core::{CpuStorage, Device, InplaceOp1, Layout, Result, Storage, Tensor, bail};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use rarebag_numeric::{hash::Rng, math::ln};

/// A tensor of `batch` columns. `values` holds each feature's `batch` values in turn.
pub fn tensor(values: Vec<f32>, batch: usize) -> Tensor {
    let features = values.len() / batch;
    assert_eq!(features * batch, values.len(), "a whole number of features");
    Tensor::from_vec(values, (features, batch), &Device::Cpu).expect("the shape fits")
}

/// A tensor's values, in the order that [`tensor`] takes.
pub fn values(tensor: &Tensor) -> Result<Vec<f32>> {
    read(tensor, <[f32]>::to_vec)
}

/// A column for each label, with a one in that label's row.
pub fn one_hot(labels: &[u32], classes: usize) -> Tensor {
    let mut values = vec![0.0; classes * labels.len()];
    labels.iter().enumerate().for_each(|(example, &label)| values[label as usize * labels.len() + example] = 1.0);
    tensor(values, labels.len())
}

/// Normal noise around zero.
pub fn normal(features: usize, batch: usize, deviation: f32, rng: &mut Rng) -> Tensor {
    tensor(normal_values(features * batch, deviation, rng), batch)
}

/// Standard Gumbel noise. Added to logits, it makes the largest a draw from their softmax.
pub fn gumbel(features: usize, batch: usize, rng: &mut Rng) -> Tensor {
    tensor((0..features * batch).map(|_| -ln(rng.sample::<f64, _>(Exp1).max(1e-30)) as f32).collect(), batch)
}

pub(crate) fn normal_values(count: usize, deviation: f32, rng: &mut Rng) -> Vec<f32> {
    (0..count).map(|_| deviation * rng.sample::<f32, _>(StandardNormal)).collect()
}

/// The values of an operation's argument, which the caller has made contiguous.
pub(crate) fn slice<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the tensor is not contiguous") };
    Ok(&storage.as_slice()?[start..end])
}

/// Lends a tensor's values, without a copy if they are contiguous.
pub(crate) fn read<T>(tensor: &Tensor, look: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("the tensor is not on the CPU") };
    Ok(look(slice(storage, layout)?))
}

/// Changes the values of a tensor that owns its whole storage.
pub(crate) fn edit(tensor: &Tensor, change: impl FnOnce(&mut [f32])) -> Result<()> {
    tensor.inplace_op1(&Edit(Cell::new(Some(change))))
}

struct Edit<F>(Cell<Option<F>>);

impl<F: FnOnce(&mut [f32])> InplaceOp1 for Edit<F> {
    fn name(&self) -> &'static str {
        "edit"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some(change)) = (storage, self.0.take()) else { bail!("the tensor is not f32") };
        change(values);
        Ok(())
    }
}
