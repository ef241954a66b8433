//! Small symmetric problems, in a fixed order of operations so that every CPU gives the same bits.

use fearless_simd::dispatch;
use ndarray::{Array2, s};
use rarebag_numeric::simd;

/// The rows whose products are added in one pass over a sum.
pub const RUN: usize = 8;
const MOST_SWEEPS: usize = 50;

/// Adds each row's outer product with itself to the lower triangle of `sum`.
pub fn add_outer_products(sum: &mut Array2<f64>, rows: [&[f64]; RUN]) {
    let size = sum.ncols();
    let sum = sum.as_slice_mut().expect("the layout is standard");
    dispatch!(simd::level(), _ => for (index, cells) in sum.chunks_exact_mut(size).enumerate() {
        let (factors, rows) = (rows.map(|row| row[index]), rows.map(|row| &row[..=index]));
        for (column, cell) in cells[..=index].iter_mut().enumerate() {
            *cell += (0..RUN).fold(0.0, |total, run| total + factors[run] * rows[run][column]);
        }
    });
}

/// `U` with `U'U` equal to a positive definite matrix.
pub struct Cholesky(Array2<f64>);

impl Cholesky {
    pub fn new(mut matrix: Array2<f64>) -> Self {
        for pivot in 0..matrix.nrows() {
            let root = matrix[[pivot, pivot]].max(f64::MIN_POSITIVE).sqrt();
            matrix.row_mut(pivot).mapv_inplace(|cell| cell / root);
            let above = matrix.row(pivot).to_owned();
            for row in pivot + 1..matrix.nrows() {
                matrix.slice_mut(s![row, row..]).scaled_add(-above[row], &above.slice(s![row..]));
            }
        }
        Self(matrix)
    }

    /// The `x` that the matrix turns into `values`.
    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        let (upper, size) = (&self.0, values.len());
        for row in 0..size {
            values[row] /= upper[[row, row]];
            (row + 1..size).for_each(|later| values[later] -= upper[[row, later]] * values[row]);
        }
        for row in (0..size).rev() {
            let known: f64 = (row + 1..size).map(|later| upper[[row, later]] * values[later]).sum();
            values[row] = (values[row] - known) / upper[[row, row]];
        }
        values
    }
}

/// A symmetric matrix's eigenvalues with their unit vectors, the largest first, by Jacobi's rotations.
pub fn eigenpairs(mut matrix: Array2<f64>) -> Vec<(f64, Vec<f64>)> {
    let size = matrix.nrows();
    let (mut vectors, negligible) = (Array2::eye(size), 1e-15 * matrix.diag().iter().map(|x| x.abs()).sum::<f64>());
    for _ in 0..MOST_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            if matrix[[p, q]].abs() <= negligible {
                continue;
            }
            is_diagonal = false;
            let slope = (matrix[[q, q]] - matrix[[p, p]]) / (2.0 * matrix[[p, q]]);
            let tangent = slope.signum() / (slope.abs() + (slope * slope + 1.0).sqrt());
            let cosine = (tangent * tangent + 1.0).sqrt().recip();
            let turn = |matrix: &mut Array2<f64>, first: [usize; 2], second: [usize; 2]| {
                let (a, b) = (matrix[first], matrix[second]);
                (matrix[first], matrix[second]) = (cosine * (a - tangent * b), cosine * (tangent * a + b));
            };
            (0..size).for_each(|at| turn(&mut matrix, [p, at], [q, at]));
            (0..size).for_each(|at| turn(&mut matrix, [at, p], [at, q]));
            (0..size).for_each(|at| turn(&mut vectors, [p, at], [q, at]));
        }
        if is_diagonal {
            break;
        }
    }
    let mut pairs: Vec<_> = (0..size).map(|index| (matrix[[index, index]], vectors.row(index).to_vec())).collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}
