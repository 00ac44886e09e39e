//! What each op means. Every other executor must agree with this file, up to rounding.
//!
//! The band of a [`Op::Mask`] and the `keep` of a product are part of the op. A node's own `band` is only a claim that
//! recording makes about its zeros, so nothing here reads it, and every entry is computed. It follows that such a zero
//! times infinity is NaN here, where an executor that skips it may give zero; no program may rely on either.

use super::{Instance, Reference, convolution, factor, sequences};
use crate::band::Band;
use crate::graph::{Id, Op};
use crate::noise::NoiseStream;
use crate::ops::{Binary, Direction};
use crate::{Axis, Error, Jitter, NoiseKey, Result, Sparse};
use ndarray::{Array2, s};

type Matrix = Array2<f64>;

impl Reference {
    /// The value of a node whose operands have theirs, and the jitter that it needed.
    pub(super) fn evaluate(&self, id: Id, instance: Instance, key: NoiseKey) -> Result<(Matrix, Jitter)> {
        let program = &self.program;
        let node = &program.nodes[id];
        let shape = (node.shape.rows, node.shape.cols);
        let x: Vec<Matrix> = node.operands.iter().map(|&operand| self.value(operand, instance)).collect();
        let noise = |name| {
            let [draw, chunk] = program.noise_origin(id);
            NoiseStream::new(key, name, draw + instance.draw, chunk + instance.chunk, program.noise_by_entry)
        };
        let mut jitter = Jitter::default();

        let value = match node.op {
            Op::Input(_) | Op::State(_) => self.value(id, instance),
            Op::Constant(bits) => Matrix::from_elem(shape, f64::from_bits(bits)),
            Op::Table(index) => program.tables[index].clone(),
            Op::Next(_) | Op::Detach | Op::Slope | Op::Guard | Op::Solve(_) => x[0].clone(),

            Op::Unary(function) => x[0].mapv(|entry| function.apply(entry)),
            Op::Binary(binary) => {
                Matrix::from_shape_fn(shape, |at| binary.apply(stretched(&x[0], at), stretched(&x[1], at)))
            }
            Op::Select => Matrix::from_shape_fn(shape, |at| {
                let chosen = if stretched(&x[0], at) > 0.0 { &x[1] } else { &x[2] };
                stretched(chosen, at)
            }),
            Op::Broadcast => Matrix::from_shape_fn(shape, |at| stretched(&x[0], at)),
            Op::Mask(band) => masked(&x[0], band, shape),

            Op::Sum => sum_to(&x[0], shape),
            Op::RowMax => Matrix::from_shape_fn(shape, |(row, _)| {
                x[0].row(row).fold(f64::NEG_INFINITY, |largest, &entry| Binary::Max.apply(largest, entry))
            }),
            Op::FiniteCheck => {
                let is_finite = x[0].iter().all(|entry| entry.is_finite());
                Matrix::from_elem(shape, if is_finite { 0.0 } else { f64::NAN })
            }
            Op::Total(axis) => {
                let mut total = Matrix::zeros(shape);
                for index in 0..program.extents.of(axis) {
                    let term = match axis {
                        Axis::Draw => Instance { draw: index, ..instance },
                        Axis::Chunk => Instance { chunk: index, ..instance },
                    };
                    total += &self.value(node.operands[0], term);
                }
                total
            }

            Op::Transpose => Matrix::from_shape_fn(shape, |(row, col)| x[0][[col, row]]),
            Op::Diagonal => Matrix::from_shape_fn(shape, |(row, _)| x[0][[row, row]]),
            Op::Mirror => Matrix::from_shape_fn(shape, |(row, col)| x[0][[row.max(col), row.min(col)]]),
            Op::Slice(top, left) => Matrix::from_shape_fn(shape, |(row, col)| x[0][[top + row, left + col]]),
            Op::Pad(top, left) => {
                let mut padded = Matrix::zeros(shape);
                padded.slice_mut(s![top..top + x[0].nrows(), left..left + x[0].ncols()]).assign(&x[0]);
                padded
            }
            Op::Reshape => Matrix::from_shape_fn(shape, |(row, col)| {
                let position = col * node.shape.rows + row;
                x[0][[position % x[0].nrows(), position / x[0].nrows()]]
            }),

            Op::Product(product) => {
                let left = if product.transpose_left { x[0].t() } else { x[0].view() };
                let right = if product.transpose_right { x[1].t() } else { x[1].view() };
                masked(&left.dot(&right), product.keep, shape)
            }
            Op::Sparse(index) => sparse_product(&x[0], &program.sparse[index], shape),
            Op::Gather => sequences::selection(&x[1], x[0].nrows()).dot(&x[0]),
            Op::Scatter => sequences::selection(&x[1], shape.0).t().dot(&x[0]),
            Op::Attend => sequences::attend(&x),
            Op::AttendAdjoint => sequences::attend_adjoint(&x),
            Op::Convolve(window, Direction::Forward) => convolution::forward(window, &x[0], &x[1..]),
            Op::Convolve(window, Direction::Transposed) => convolution::transposed(window, &x[0], &x[1..]),
            Op::Correlate(window, tap) => convolution::correlate(window, tap, &x[0], &x[1]),

            Op::Cholesky => {
                let (factor, share) =
                    factor::cholesky_with_jitter(&x[0]).ok_or_else(|| Error::NotPositiveDefinite {
                        place: program.place(id).into(),
                        size: node.shape.rows,
                        finite: masked(&x[0], Band::LOWER, shape).iter().all(|entry| entry.is_finite()),
                    })?;
                jitter = Jitter::of_one(share);
                factor
            }
            Op::InverseLower => factor::inverse_lower(&x[0]),

            Op::Normal(name) => {
                let mut stream = noise(name);
                down_each_column(shape, |_| stream.normal())
            }
            Op::Gamma(name) => {
                let mut stream = noise(name);
                let is_double = self.precision.is_double();
                down_each_column(shape, |at| stream.gamma(x[0][at], program.exact_gradients, is_double))
            }
        };
        Ok((value, jitter))
    }
}

/// An entry of a matrix in which a length of one stands for any length.
fn stretched(matrix: &Matrix, (row, col): (usize, usize)) -> f64 {
    let row = if matrix.nrows() == 1 { 0 } else { row };
    let col = if matrix.ncols() == 1 { 0 } else { col };
    matrix[[row, col]]
}

/// The matrix stretched to `shape`, with zeros outside the band.
fn masked(matrix: &Matrix, band: Band, shape: (usize, usize)) -> Matrix {
    Matrix::from_shape_fn(shape, |(row, col)| {
        let side_of_diagonal = row.cmp(&col) as i8;
        if (band.low..=band.high).contains(&side_of_diagonal) { stretched(matrix, (row, col)) } else { 0.0 }
    })
}

/// Sums along each direction in which `shape` has length one.
fn sum_to(matrix: &Matrix, shape: (usize, usize)) -> Matrix {
    let mut sums = Matrix::zeros(shape);
    for ((row, col), entry) in matrix.indexed_iter() {
        let row = if shape.0 == 1 { 0 } else { row };
        let col = if shape.1 == 1 { 0 } else { col };
        sums[[row, col]] += entry;
    }
    sums
}

/// X Sᵀ. Entries that share a place add up.
fn sparse_product(dense: &Matrix, sparse: &Sparse, shape: (usize, usize)) -> Matrix {
    let mut product = Matrix::zeros(shape);
    for (row, entries) in sparse.rows().enumerate() {
        for &(col, value) in entries {
            product.column_mut(row).scaled_add(value, &dense.column(col));
        }
    }
    product
}

/// Calls `entry` in the order in which noise fills a matrix.
fn down_each_column(shape: (usize, usize), mut entry: impl FnMut((usize, usize)) -> f64) -> Matrix {
    let mut matrix = Matrix::zeros(shape);
    for col in 0..shape.1 {
        for row in 0..shape.0 {
            matrix[[row, col]] = entry((row, col));
        }
    }
    matrix
}
