//! Fixed-point gradients and hessians.

use std::ops::{Add, AddAssign, Sub};

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use rarebag_numeric::simd::level;

const _: () = assert!(cfg!(target_endian = "little"), "the kernels read `Sums` as a hessian, then a gradient");

/// A gradient in the high half and a hessian in the low half, so that one add sums both. The hessian is never
/// negative and [`Scale`] keeps its total under 2^31, so nothing carries between the halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Sums(i64);

impl Sums {
    #[inline(always)]
    pub fn new(gradient: i32, hessian: i32) -> Self {
        Self((i64::from(gradient) << 32) | i64::from(hessian as u32))
    }

    #[inline(always)]
    pub fn gradient(self) -> i32 {
        (self.0 >> 32) as i32
    }

    #[inline(always)]
    pub fn hessian(self) -> i32 {
        self.0 as i32
    }
}

impl Add for Sums {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Sums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Sums {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl std::iter::Sum for Sums {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::default(), Add::add)
    }
}

/// Fixed-point units per unit of gradient and of hessian.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scale {
    pub gradient: f32,
    pub hessian: f32,
}

impl Scale {
    /// Fixed-point units of gain per real unit.
    pub fn gain(self) -> f32 {
        self.gradient / self.hessian * self.gradient
    }

    /// The scale at which these totals of absolute values come to 2^30.
    pub fn fitting(gradients: f64, hessians: f64) -> Self {
        let units = |total: f64| (f64::from(1 << 30) / total.max(1e-20)) as f32;
        Self { gradient: units(gradients), hessian: units(hessians) }
    }

    /// Quantises the first `count` rows; the slices have room to round that up to sixteen. Every row keeps a hessian
    /// of one unit at least, so that a side with no hessian is a side with no rows.
    pub fn quantise_all(self, gradients: &[f32], hessians: &[f32], count: usize, sums: &mut [Sums]) {
        let vectors = gradients.as_chunks().0.iter().zip(hessians.as_chunks().0);
        let cells = bytemuck::cast_slice_mut::<_, [i32; 32]>(&mut sums[..count.next_multiple_of(16)]);
        dispatch!(level(), simd => {
            for (cells, (gradients, hessians)) in cells.iter_mut().zip(vectors) {
                let gradients: i32x16<_> = (f32x16::load_array_ref(simd, gradients) * self.gradient).to_int();
                let hessians: i32x16<_> = (f32x16::load_array_ref(simd, hessians) * self.hessian).to_int();
                let (low, high) = (hessians + 1).interleave(gradients);
                low.store_slice(&mut cells[..16]);
                high.store_slice(&mut cells[16..]);
            }
        });
    }

    pub fn real(self, sums: Sums) -> (f64, f64) {
        (f64::from(sums.gradient()) / f64::from(self.gradient), f64::from(sums.hessian()) / f64::from(self.hessian))
    }
}
