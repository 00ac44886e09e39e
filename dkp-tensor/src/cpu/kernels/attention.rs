//! Attention within runs of rows, and its adjoint.
//!
//! A vector holds one block of a run's queries. The block's weights are a vector for each key, so a softmax needs no sum across
//! a vector. The adjoint works the weights out again.

use super::math::exp_in_range;
use crate::cpu::check;
use crate::cpu::matrix::Matrix;
use crate::cpu::paired::Paired;
use crate::cpu::simd::{Isa, Lanes, Real, Vectorised};
use crate::ops::attention::{bias_place, runs};
use std::ops::Range;

/// The shortest run whose blocks are two vectors wide. A shorter one would leave too much of its last block empty.
const LONG_RUN: usize = 32;

/// The operands of either op, in their order.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Attention<T> {
    pub queries: Matrix<T>,
    pub keys: Matrix<T>,
    pub values: Matrix<T>,
    pub biases: Matrix<T>,
    pub runs: Matrix<T>,
    /// Only the adjoint op has this.
    pub adjoint: Option<Matrix<T>>,
    pub result: Matrix<T>,
}

impl<T: Real> Attention<T> {
    /// `scratch` grows with the longest run.
    ///
    /// # Safety
    /// The module's contract.
    pub unsafe fn execute(self, isa: Isa, scratch: &mut Vec<T>) {
        // SAFETY: the caller's contract.
        let numbers = unsafe { self.runs.column(0) };
        // A run writes all of its own rows, so only those of no run need zeros.
        let padding = numbers.iter().position(|number| !(T::narrow(0.0)..).contains(number)).unwrap_or(numbers.len());
        // SAFETY: the caller's contract.
        unsafe { self.result.block(padding..numbers.len(), 0..self.result.cols).fill(T::narrow(0.0)) };
        for rows in runs(numbers, T::narrow(0.0)) {
            isa.run(Run { op: self, rows, scratch });
        }
    }
}

struct Run<'a, T> {
    op: Attention<T>,
    rows: Range<usize>,
    scratch: &'a mut Vec<T>,
}

/// Numbers that multiply whole vectors: that of input i in output o stands at i `by_input` + o `by_output`.
#[derive(Clone, Copy)]
struct Factors<'a, T> {
    numbers: &'a [T],
    by_input: usize,
    by_output: usize,
}

impl<'a, T: Real> Factors<'a, T> {
    /// Some rows of a matrix, with its columns as the inputs and those rows as the outputs.
    ///
    /// # Safety
    /// The module's contract, for all of the matrix and for as long as this lives.
    #[inline(always)]
    unsafe fn of_rows(matrix: Matrix<T>, rows: &Range<usize>) -> Self {
        (0..matrix.cols).for_each(|col| check::reading(matrix.entry(rows.start, col), rows.len()));
        let length = (matrix.cols - 1) * matrix.stride + rows.len();
        // SAFETY: the caller's contract, and this ends within the last column.
        let numbers = unsafe { std::slice::from_raw_parts(matrix.entry(rows.start, 0), length) };
        Self { numbers, by_input: matrix.stride, by_output: 1 }
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { by_input: self.by_output, by_output: self.by_input, ..self }
    }
}

/// Adds Σᵢ inputs\[i\] factors(i, o) to each outputs\[o\].
#[inline(always)]
fn add_products<L: Lanes>(lanes: L, inputs: &[L::Vector], factors: Factors<'_, L::Scalar>, outputs: &mut [L::Vector]) {
    if L::REGISTERS >= 16 {
        add_products_in_groups::<L, 8>(lanes, inputs, factors, outputs);
    } else {
        add_products_in_groups::<L, 4>(lanes, inputs, factors, outputs);
    }
}

/// One pass over the inputs keeps `SUMS` outputs in registers.
#[inline(always)]
fn add_products_in_groups<L: Lanes, const SUMS: usize>(
    lanes: L,
    inputs: &[L::Vector],
    factors: Factors<'_, L::Scalar>,
    outputs: &mut [L::Vector],
) {
    if inputs.is_empty() || outputs.is_empty() {
        return;
    }
    assert!((inputs.len() - 1) * factors.by_input + (outputs.len() - 1) * factors.by_output < factors.numbers.len());
    let factor = |input: usize, output: usize| {
        // SAFETY: both indices are below the lengths that the assertion has checked.
        unsafe { *factors.numbers.get_unchecked(input * factors.by_input + output * factors.by_output) }
    };
    let (groups, rest) = outputs.as_chunks_mut::<SUMS>();
    for (group, outputs) in groups.iter_mut().enumerate() {
        let mut sums = *outputs;
        for (input, &vector) in inputs.iter().enumerate() {
            for (place, sum) in sums.iter_mut().enumerate() {
                *sum = lanes.mul_add(vector, lanes.splat(factor(input, group * SUMS + place)), *sum);
            }
        }
        *outputs = sums;
    }
    // The rest advance together too, since each sum alone would wait for its own last addition.
    for (input, &vector) in inputs.iter().enumerate() {
        for (place, sum) in rest.iter_mut().enumerate() {
            *sum = lanes.mul_add(vector, lanes.splat(factor(input, groups.len() * SUMS + place)), *sum);
        }
    }
}

/// Cuts aligned scratch memory into parts with these numbers of vectors, all zero.
#[inline(always)]
fn parts<L: Lanes, const N: usize>(scratch: &mut Vec<L::Scalar>, lengths: [usize; N]) -> [&mut [L::Vector]; N] {
    let entries = lengths.iter().sum::<usize>() * L::WIDTH;
    scratch.clear();
    scratch.resize(entries + L::Scalar::LINE, L::Scalar::narrow(0.0));
    let start = scratch.as_ptr().align_offset(size_of::<L::Vector>());
    let mut rest: &mut [L::Vector] = bytemuck::cast_slice_mut(&mut scratch[start..start + entries]);
    lengths.map(|length| rest.split_off_mut(..length).expect("the parts add up to the whole"))
}

#[inline(always)]
fn entries<L: Lanes>(vectors: &[L::Vector]) -> &[L::Scalar] {
    bytemuck::cast_slice(vectors)
}

#[inline(always)]
fn entries_mut<L: Lanes>(vectors: &mut [L::Vector]) -> &mut [L::Scalar] {
    bytemuck::cast_slice_mut(vectors)
}

/// A vector for each column of `matrix`, with these rows and then zeros.
///
/// # Safety
/// The module's contract.
#[inline(always)]
unsafe fn load<L: Lanes>(lanes: L, matrix: Matrix<L::Scalar>, rows: &Range<usize>, into: &mut [L::Vector]) {
    for (col, vector) in into.iter_mut().enumerate() {
        // SAFETY: the caller's contract.
        let from = unsafe { matrix.entries(rows.clone(), col) };
        if rows.len() == L::WIDTH {
            *vector = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&from[..L::WIDTH]));
        } else {
            *vector = lanes.constant(0.0);
            entries_mut::<L>(std::slice::from_mut(vector))[..rows.len()].copy_from_slice(from);
        }
    }
}

/// The reverse of [`load`], into the columns from `first` on.
///
/// # Safety
/// The module's contract.
#[inline(always)]
unsafe fn store<L: Lanes>(vectors: &[L::Vector], matrix: Matrix<L::Scalar>, rows: &Range<usize>, first: usize) {
    for (col, from) in entries::<L>(vectors).chunks_exact(L::WIDTH).enumerate() {
        // SAFETY: the caller's contract.
        let to = unsafe { matrix.entries_mut(rows.clone(), first + col) };
        if rows.len() == L::WIDTH {
            to[..L::WIDTH].copy_from_slice(from)
        } else {
            to.copy_from_slice(&from[..rows.len()])
        }
    }
}

#[inline(always)]
fn softmax<L: Lanes>(lanes: L, scores: &mut [L::Vector]) {
    let mut largest = scores[0];
    for &score in &*scores {
        largest = lanes.select(lanes.less(largest, score), score, largest);
    }
    // A smaller weight adds nothing, and its products would be subnormal numbers, which are slow.
    let least = lanes.constant(if L::Scalar::IS_DOUBLE { -200.0 } else { -25.0 });
    let mut total = lanes.constant(0.0);
    for score in &mut *scores {
        let gap = lanes.sub(*score, largest);
        *score = lanes.select(lanes.less(gap, least), lanes.constant(0.0), exp_in_range(lanes, gap));
        total = lanes.add(total, *score);
    }
    let scale = lanes.div(lanes.constant(1.0), total);
    for score in scores {
        *score = lanes.mul(*score, scale);
    }
}

/// For each key j and each column c of a block's `columns`, adds Σ over the block's queries i of `weights`\[j\]ᵢ `columns`\[c\]ᵢ to
/// `sums`. Those are held as a vector of columns for each key, and then the same for the next vector of columns.
#[inline(always)]
fn add_over_queries<L: Lanes>(
    lanes: L,
    (weights, columns): (&[L::Vector], &[L::Vector]),
    (queries, turned): (usize, &mut [L::Vector]),
    sums: &mut [L::Vector],
) {
    for (group, sums) in columns.chunks(L::WIDTH).zip(sums.chunks_exact_mut(weights.len())) {
        let to = entries_mut::<L>(turned);
        for (col, from) in entries::<L>(group).chunks_exact(L::WIDTH).enumerate() {
            from.iter().enumerate().for_each(|(query, &entry)| to[query * L::WIDTH + col] = entry);
        }
        let factors = Factors { numbers: entries::<L>(weights), by_input: 1, by_output: L::WIDTH };
        add_products(lanes, &turned[..queries], factors, sums);
    }
}

/// Writes the sums of [`add_over_queries`] to some columns of `matrix`.
///
/// # Safety
/// The module's contract.
#[inline(always)]
unsafe fn store_by_key<L: Lanes>(
    sums: &[L::Vector],
    matrix: Matrix<L::Scalar>,
    rows: &Range<usize>,
    cols: Range<usize>,
) {
    for (place, col) in cols.enumerate() {
        let from = &entries::<L>(&sums[place / L::WIDTH * rows.len()..])[place % L::WIDTH..];
        // SAFETY: the caller's contract.
        let to = unsafe { matrix.entries_mut(rows.clone(), col) };
        to.iter_mut().zip(from.chunks(L::WIDTH)).for_each(|(to, from)| *to = from[0]);
    }
}

/// Each query's share of the biases' adjoints, for the block that begins `first` rows into its run.
#[inline(always)]
fn share_of_biases<L: Lanes>(lanes: L, of_scores: &[L::Vector], first: usize, into: &mut [L::Vector]) {
    let (zero, reach) = (lanes.constant(0.0), into.len() / 2);
    into.fill(zero);
    if reach == 0 {
        return;
    }
    // Each key's place less each query's.
    let mut offsets = lanes.sub(lanes.constant(-(first as f64)), lanes.ramp());
    let (mut before, mut after) = (zero, zero);
    for &slope in of_scores {
        before = lanes.add(before, lanes.select(lanes.less(offsets, lanes.constant(0.5 - reach as f64)), slope, zero));
        after = lanes.add(after, lanes.select(lanes.less(lanes.constant(reach as f64 - 0.5), offsets), slope, zero));
        offsets = lanes.add(offsets, lanes.constant(1.0));
    }
    (into[0], into[2 * reach]) = (before, after);
    let (from, to) = (entries::<L>(of_scores), entries_mut::<L>(into));
    for lane in 0..L::WIDTH {
        let query = first + lane;
        for key in (query + 1).saturating_sub(reach)..of_scores.len().min(query + reach) {
            to[(key + reach - query) * L::WIDTH + lane] = from[key * L::WIDTH + lane];
        }
    }
}

impl<T: Real> Vectorised<T> for Run<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) {
        if const { 2 * L::WIDTH <= T::LINE } && self.rows.len() >= LONG_RUN {
            self.in_blocks(Paired(lanes));
        } else {
            self.in_blocks(lanes);
        }
    }
}

impl<T: Real> Run<'_, T> {
    #[inline(always)]
    fn in_blocks<L: Lanes<Scalar = T>>(self, lanes: L) {
        let Self { op, rows, scratch } = self;
        let (length, width, means, zero) = (rows.len(), op.queries.cols, op.values.cols - 1, lanes.constant(0.0));
        let by_key = |columns: usize| if op.adjoint.is_some() { columns.div_ceil(L::WIDTH) * length } else { 0 };
        let widest = op.biases.rows.max(width).max(means + 1);
        let table = (2 * length).div_ceil(L::WIDTH) + 1;
        let sizes = [table, width, length, widest, means + 1, length, L::WIDTH, by_key(width), by_key(means), length];
        let [table, queries, weights, results, adjoints, slopes, turned, of_keys, of_means, of_variances] =
            parts::<L, 10>(scratch, sizes);

        // SAFETY: only `execute` calls this, under its contract, and every range of rows lies within the run.
        unsafe {
            let (keys, values) = (Factors::of_rows(op.keys, &rows), Factors::of_rows(op.values, &rows));
            let (variances, biases) = (op.values.entries(rows.clone(), means), op.biases.column(0));
            // The biases of successive queries for one key then lie side by side.
            let table = entries_mut::<L>(table);
            for (place, bias) in table.iter_mut().enumerate() {
                *bias = biases[bias_place(place, length, biases.len())];
            }

            for first in (0..length).step_by(L::WIDTH) {
                let block = rows.start + first..rows.end.min(rows.start + first + L::WIDTH);
                load(lanes, op.queries, &block, queries);
                for (key, score) in weights.iter_mut().enumerate() {
                    *score =
                        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&table[first + length - key..][..L::WIDTH]));
                }
                add_products(lanes, queries, keys, weights);
                softmax(lanes, weights);

                results.fill(zero);
                let Some(adjoint) = op.adjoint else {
                    add_products(lanes, weights, values.transposed(), &mut results[..means]);
                    for (&weight, &variance) in weights.iter().zip(variances) {
                        results[means] =
                            lanes.mul_add(lanes.mul(weight, weight), lanes.splat(variance), results[means]);
                    }
                    store::<L>(&results[..=means], op.result, &block, 0);
                    continue;
                };

                // `slopes` holds the adjoints of the weights, and then those of the scores.
                load(lanes, adjoint, &block, adjoints);
                for key in 0..length {
                    let weighed = lanes.mul(weights[key], adjoints[means]);
                    slopes[key] = lanes.mul(lanes.add(weighed, weighed), lanes.splat(variances[key]));
                    of_variances[key] = lanes.mul_add(weighed, weights[key], of_variances[key]);
                }
                add_products(lanes, &adjoints[..means], values, slopes);
                let mut mean_slope = zero;
                for (&weight, &slope) in weights.iter().zip(&*slopes) {
                    mean_slope = lanes.mul_add(weight, slope, mean_slope);
                }
                for (&weight, slope) in weights.iter().zip(&mut *slopes) {
                    *slope = lanes.mul(weight, lanes.sub(*slope, mean_slope));
                }

                add_products(lanes, slopes, keys.transposed(), &mut results[..width]);
                store::<L>(&results[..width], op.result, &block, 0);
                add_over_queries(lanes, (slopes, queries), (block.len(), turned), of_keys);
                add_over_queries(lanes, (weights, &adjoints[..means]), (block.len(), turned), of_means);
                share_of_biases(lanes, slopes, first, &mut results[..biases.len()]);
                store::<L>(&results[..biases.len()], op.result, &block, 2 * width + means + 1);
            }

            if op.adjoint.is_some() {
                store_by_key::<L>(of_keys, op.result, &rows, width..2 * width);
                store_by_key::<L>(of_means, op.result, &rows, 2 * width..2 * width + means);
                for (to, &terms) in op.result.entries_mut(rows, 2 * width + means).iter_mut().zip(&*of_variances) {
                    *to = lanes.sum(terms);
                }
            }
        }
    }
}
