//! Arithmetic that gives the same bits on every CPU.

pub mod bins;
pub mod hash;
pub mod math;
pub mod simd;
pub mod spacing;
