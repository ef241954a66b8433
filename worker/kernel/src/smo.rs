//! An SVM's dual, by sequential minimal optimisation with second-order selection (Fan, Chen and Lin, 2005).
//!
//! Coefficients carry their row's sign, so one form covers every SVM: minimise `c'Kc / 2 - targets'c` within a box,
//! keeping the sum of `c` as it starts. The fitted function is `sum of c_i k(x_i, x) + bias`.

use std::{collections::VecDeque, rc::Rc};

use fearless_simd::{dispatch, f32x16, prelude::*};
use rarebag_machine::{LANES, Lanes};
use rarebag_numeric::simd;

use crate::newton::padded;

/// The largest violation of optimality that is left, as in LIBSVM.
const TOLERANCE: f32 = 1e-3;
const CACHE_BYTES: usize = 256 << 20;
/// Bounds the time on a problem that rounding keeps from settling.
const MOST_STEPS_PER_ROW: usize = 200;
/// Stands in for the curvature between two equal rows.
const LEAST_CURVATURE: f32 = 1e-6;

/// A kernel matrix, computed a row at a time.
pub trait Gram {
    /// `k(row, row)`.
    fn diagonal(&self, row: usize) -> f32;
    /// Writes `k(row, other)` for every other row. The padding may hold any finite value.
    fn row(&self, row: usize, out: &mut [Lanes]);
}

/// A dual problem. Each field has one entry for each row.
#[derive(Clone, Debug)]
pub struct Dual {
    /// The function's value on a row that lies on its margin.
    pub targets: Vec<f32>,
    /// The least and greatest coefficient.
    pub bounds: Vec<(f64, f64)>,
    /// Coefficients within the bounds, such as an earlier solution.
    pub start: Vec<f64>,
}

impl Dual {
    /// Two classes with the hinge loss and a cost for each row.
    pub fn classes(rare: &[bool], costs: &[f32]) -> Self {
        let bound = |(&rare, &cost): (&bool, &f32)| if rare { (0.0, cost.into()) } else { (f64::from(-cost), 0.0) };
        let targets = rare.iter().map(|&rare| if rare { 1.0 } else { -1.0 }).collect();
        Self { targets, bounds: rare.iter().zip(costs).map(bound).collect(), start: vec![0.0; rare.len()] }
    }

    /// One class, of whose weight a share `nu` may lie outside (Schoelkopf and others, 2001).
    pub fn one_class(weights: &[f32], nu: f32) -> Self {
        let mean = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / weights.len() as f64;
        let bounds: Vec<_> = weights.iter().map(|&weight| (0.0, f64::from(weight) / mean)).collect();
        let mut left = f64::from(nu) * weights.len() as f64;
        let fill = |&(_, most): &(f64, f64)| {
            let taken = most.min(left);
            left -= taken;
            taken
        };
        Self { targets: vec![0.0; weights.len()], start: bounds.iter().map(fill).collect(), bounds }
    }
}

/// The best coefficients.
#[derive(Clone, Debug)]
pub struct Solution {
    /// One for each row; zero unless the row is a support vector.
    pub coefficients: Vec<f64>,
    /// Added to the kernel sum.
    pub bias: f64,
}

/// Solves a dual. Memory is a fixed cache plus a few numbers for each row.
pub fn solve(gram: &impl Gram, dual: &Dual) -> Solution {
    dispatch!(simd::level(), simd => solve_with(simd, gram, dual))
}

#[inline(always)]
fn solve_with<S: Simd>(simd: S, gram: &impl Gram, dual: &Dual) -> Solution {
    let rows = dual.targets.len();
    let mut cache = Cache { rows: vec![None; rows], order: VecDeque::new() };
    let mut state = State::new(dual, (0..rows).map(|row| gram.diagonal(row)).collect());
    for (row, &coefficient) in dual.start.iter().enumerate() {
        state.set(row, coefficient);
        if coefficient != 0.0 {
            let kernel = cache.row(gram, row);
            let pairs = state.residuals.as_flattened_mut().iter_mut().zip(kernel.as_flattened());
            pairs.for_each(|(residual, k)| *residual -= coefficient as f32 * k);
        }
    }
    for _ in 0..MOST_STEPS_PER_ROW * rows.max(1000) {
        let Some(up) = state.most_wanting(simd) else { break };
        let up_kernel = cache.row(gram, up);
        let Some(down) = state.best_partner(simd, up, &up_kernel) else { break };
        let step = state.exchange(up, down, up_kernel.as_flattened()[down]);
        let down_kernel = cache.row(gram, down);
        for ((residual, up), down) in state.residuals.iter_mut().zip(&*up_kernel).zip(&*down_kernel) {
            let change = (f32x16::load_array_ref(simd, up) - f32x16::load_array_ref(simd, down)) * step;
            *residual = (f32x16::load_array_ref(simd, residual) - change).to_array();
        }
    }
    Solution { bias: state.bias(), coefficients: state.coefficients }
}

struct State<'a> {
    bounds: &'a [(f64, f64)],
    coefficients: Vec<f64>,
    diagonal: Vec<Lanes>,
    /// `targets - Kc`.
    residuals: Vec<Lanes>,
    /// Zero where the coefficient can rise, else infinite. Adding it is cheaper than masking.
    at_top: Vec<Lanes>,
    /// Zero where the coefficient can fall, else infinite.
    at_bottom: Vec<Lanes>,
}

impl<'a> State<'a> {
    fn new(dual: &'a Dual, diagonal: Vec<f32>) -> Self {
        let residuals = padded(&dual.targets);
        let stuck = vec![[f32::INFINITY; LANES]; residuals.len()];
        let (coefficients, diagonal) = (dual.start.clone(), padded(&diagonal));
        Self { bounds: &dual.bounds, coefficients, diagonal, residuals, at_top: stuck.clone(), at_bottom: stuck }
    }

    fn set(&mut self, row: usize, coefficient: f64) {
        let ((least, most), barrier) = (self.bounds[row], |free: bool| if free { 0.0 } else { f32::INFINITY });
        self.coefficients[row] = coefficient;
        self.at_top.as_flattened_mut()[row] = barrier(coefficient < most);
        self.at_bottom.as_flattened_mut()[row] = barrier(coefficient > least);
    }

    /// The row that gains most from a higher coefficient.
    #[inline(always)]
    fn most_wanting<S: Simd>(&self, simd: S) -> Option<usize> {
        let mut best = Best::new(simd, f32::NEG_INFINITY);
        for (residual, at_top) in self.residuals.iter().zip(&self.at_top) {
            best.offer(f32x16::load_array_ref(simd, residual) - f32x16::load_array_ref(simd, at_top));
        }
        best.row()
    }

    /// The row whose exchange with `up` lowers the objective most, unless the solution is good enough.
    #[inline(always)]
    fn best_partner<S: Simd>(&self, simd: S, up: usize, kernel: &[Lanes]) -> Option<usize> {
        let (residual, diagonal) = (self.residuals.as_flattened()[up], self.diagonal.as_flattened()[up]);
        let (mut best, mut widest) = (Best::new(simd, 0.0), f32x16::splat(simd, 0.0));
        for (((other, at_bottom), own), k) in self.residuals.iter().zip(&self.at_bottom).zip(&self.diagonal).zip(kernel)
        {
            let gap = -(f32x16::load_array_ref(simd, other) + f32x16::load_array_ref(simd, at_bottom)) + residual;
            let gap = gap.max(0.0);
            let curvature = f32x16::load_array_ref(simd, own) + diagonal - f32x16::load_array_ref(simd, k) * 2.0;
            best.offer(gap * gap / curvature.max(LEAST_CURVATURE));
            widest = widest.max(gap);
        }
        if widest.reduce_max() < TOLERANCE { None } else { best.row() }
    }

    /// Moves as much as is best from one coefficient to the other, and returns how much.
    fn exchange(&mut self, up: usize, down: usize, kernel: f32) -> f32 {
        let (residuals, diagonal) = (self.residuals.as_flattened(), self.diagonal.as_flattened());
        let ideal =
            (residuals[up] - residuals[down]) / (diagonal[up] + diagonal[down] - 2.0 * kernel).max(LEAST_CURVATURE);
        let (top, bottom) = (self.bounds[up].1, self.bounds[down].0);
        let (up_room, down_room) = (top - self.coefficients[up], self.coefficients[down] - bottom);
        let step = f64::from(ideal).min(up_room).min(down_room);
        self.set(up, if step == up_room { top } else { self.coefficients[up] + step });
        self.set(down, if step == down_room { bottom } else { self.coefficients[down] - step });
        step as f32
    }

    /// The mean residual of rows on their margin, or else the middle of the range that the others allow.
    fn bias(&self) -> f64 {
        let (mut sum, mut free, mut least, mut most) = (0.0, 0, None::<f64>, None::<f64>);
        let barriers = self.at_top.as_flattened().iter().zip(self.at_bottom.as_flattened());
        for (&residual, (&at_top, &at_bottom)) in self.residuals.as_flattened().iter().zip(barriers) {
            let residual = f64::from(residual);
            match (at_top == 0.0, at_bottom == 0.0) {
                (true, true) => (sum, free) = (sum + residual, free + 1),
                (true, false) => least = Some(least.map_or(residual, |least| least.max(residual))),
                (false, true) => most = Some(most.map_or(residual, |most| most.min(residual))),
                (false, false) => {}
            }
        }
        match (least, most) {
            _ if free > 0 => sum / f64::from(free),
            (Some(least), Some(most)) => (least + most) / 2.0,
            _ => least.or(most).unwrap_or(0.0),
        }
    }
}

/// A running maximum over vectors offered in order.
struct Best<S: Simd> {
    floor: f32,
    values: f32x16<S>,
    /// Vector numbers are exact in `f32` for any problem that could finish.
    places: f32x16<S>,
    next: f32x16<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn new(simd: S, floor: f32) -> Self {
        let zero = f32x16::splat(simd, 0.0);
        Self { floor, values: f32x16::splat(simd, floor), places: zero, next: zero }
    }

    #[inline(always)]
    fn offer(&mut self, values: f32x16<S>) {
        self.places = values.simd_gt(self.values).select(self.next, self.places);
        self.values = self.values.max(values);
        self.next += 1.0;
    }

    /// The first row with the highest value above the floor.
    #[inline(always)]
    fn row(&self) -> Option<usize> {
        let (highest, values, places) = (self.values.reduce_max(), self.values.to_array(), self.places.to_array());
        let lanes = (0..LANES).filter(|&lane| values[lane] == highest && highest > self.floor);
        lanes.map(|lane| places[lane] as usize * LANES + lane).min()
    }
}

/// Kernel rows, of which the oldest is dropped when there are too many.
struct Cache {
    rows: Vec<Option<Rc<Vec<Lanes>>>>,
    order: VecDeque<usize>,
}

impl Cache {
    fn row(&mut self, gram: &impl Gram, row: usize) -> Rc<Vec<Lanes>> {
        if let Some(kernel) = &self.rows[row] {
            return kernel.clone();
        }
        if self.order.len() * self.rows.len() * size_of::<f32>() > CACHE_BYTES
            && let Some(oldest) = self.order.pop_front()
        {
            self.rows[oldest] = None;
        }
        let mut kernel = vec![[0.0; LANES]; self.rows.len().div_ceil(LANES)];
        gram.row(row, &mut kernel);
        self.order.push_back(row);
        self.rows[row].insert(Rc::new(kernel)).clone()
    }
}
