//! Runs a fragment of a model on its own, and the numerical helpers that the checks share.

use super::{Checked, Property, Violation, ensure};
use crate::engine::{Mode, Signature, StartRows, Trace, mean_and_deviation};
use crate::{Adjacency, Context, Parameters, Var};
use dkp_tensor::{NoiseKey, Options, Recording, Runner};
use ndarray::{Array2, Array3, ArrayView1, Axis};

/// What a fragment records: the matrices to look at.
pub(super) type Fragment<'a> = &'a dyn Fn(&Context) -> Vec<Var>;

/// A repeatable number that is uniform on (−1, 1).
pub(super) fn scatter(i: usize, j: usize) -> f64 {
    let mixed = ((i as u64) << 32 | (j as u64 + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11) as f64 / (1u64 << 52) as f64 - 1.0
}

/// Computes the matrices that `fragment` records, for tests of your own. Each result is indexed by draw, row and column.
///
/// Parameters are at their starts, there is no jitter, and the data have two inputs and one target. To give a
/// component's parameter another value, declare it first.
///
/// ```
/// use dkp_core::{conformance::evaluate, engine::Mode};
///
/// let found = evaluate(Mode::Train, 1, |cx| vec![cx.positive("scale", 3.0).square()])?;
/// assert!((found[0][[0, 0, 0]] - 9.0).abs() < 1e-12);
/// # Ok::<(), dkp_core::conformance::Violation>(())
/// ```
pub fn evaluate(
    mode: Mode,
    draws: usize,
    fragment: impl Fn(&Context) -> Vec<Var>,
) -> Result<Vec<Array3<f64>>, Violation> {
    let mut probe = Bench::new(mode).probe(&fragment)?;
    let mut results: Vec<_> =
        probe.run(0)?.iter().map(|first| Array3::zeros((draws, first.nrows(), first.ncols()))).collect();
    for draw in 0..draws {
        results.iter_mut().zip(probe.run(draw)?).for_each(|(all, one)| all.index_axis_mut(Axis(0), draw).assign(&one));
    }
    Ok(results)
}

/// Where a fragment is recorded.
#[derive(Clone, Copy)]
pub(super) struct Bench<'a> {
    pub mode: Mode,
    pub targets: usize,
    /// The target of every row from which parameters take their starts.
    pub start_target: f64,
    /// Replaces that of two inputs, `targets` targets and four rows.
    pub signature: Option<&'a Signature>,
    pub adjacency: Option<&'a Adjacency>,
    /// The side data, which are the same in every row, and the number of rows.
    pub side: Option<(&'a [f64], usize)>,
    /// Whether the learned parameters are moved off their starts.
    pub moved: bool,
}

impl Bench<'_> {
    pub const fn new(mode: Mode) -> Self {
        Self { mode, targets: 1, start_target: 1.0, signature: None, adjacency: None, side: None, moved: false }
    }

    pub fn probe(self, fragment: Fragment<'_>) -> Checked<Probe> {
        self.record(fragment, false)
    }

    pub fn values(self, fragment: Fragment<'_>) -> Checked<Vec<Array2<f64>>> {
        self.probe(fragment)?.run(0)
    }

    /// The first gap between the fragment's means when rows are drawn jointly and when each is drawn alone.
    pub fn joint_gap(self, fragment: Fragment<'_>, draws: usize) -> Checked<Option<String>> {
        let sample = |mode| Self { mode, ..self }.probe(fragment)?.sample_if_random(draws);
        Ok(first_gap(&sample(Mode::Joint)?, &sample(Mode::Marginal)?))
    }

    /// The gradient of a random weighting of the fragment's matrices must be finite; and, if `compare`, equal to central
    /// differences along a random direction in each parameter.
    pub fn check_gradients(self, fragment: Fragment<'_>, compare: bool, property: Property) -> Checked {
        let mut probe = self.record(fragment, true)?;
        if compare {
            // Starts are often special points, such as the identity, at which a wrong term vanishes.
            probe.parameters.raw.iter_mut().enumerate().for_each(|(index, raw)| *raw += 0.1 * scatter(index, 7));
        }
        let (found, origin) = (probe.run(0)?, probe.parameters.clone());
        for (entry, gradient) in origin.entries.iter().zip(&found[1..]) {
            let slope: f64 =
                gradient.t().iter().zip(entry.range.clone()).map(|(slope, index)| slope * scatter(index, 8)).sum();
            let path = &entry.path;
            ensure(
                slope.is_finite() && found[0][[0, 0]].is_finite(),
                property,
                format_args!("the gradient for `{path}` is {slope}"),
            )?;
            if !compare {
                continue;
            }
            let mut at = |step: f64| {
                entry
                    .range
                    .clone()
                    .for_each(|index| probe.parameters.raw[index] = origin.raw[index] + step * scatter(index, 8));
                probe.run(0).map(|values| values[0][[0, 0]])
            };
            let (expected, value) = ((at(1e-5)? - at(-1e-5)?) / 2e-5, at(0.0)?);
            let agrees = (slope - expected).abs() <= 1e-5 * (1.0 + expected.abs()) + 1e-8 * value.abs();
            ensure(
                agrees,
                property,
                format_args!("along `{path}` it is {slope}, but finite differences give {expected}"),
            )?;
        }
        Ok(())
    }

    fn context(self) -> Context {
        let signature = self.signature.cloned().unwrap_or_else(|| Signature::new(2, self.targets, 4));
        let side = self.side.map(|(values, rows)| Var::from_fn((rows, values.len()), |_, col| values[col]));
        Context::new(signature.with_jitter(0.0), self.mode).with_adjacency(self.adjacency).with_side(side)
    }

    /// With `differentiate`, the outputs are a random weighting of the fragment's, and then its gradients.
    fn record(self, fragment: Fragment<'_>, differentiate: bool) -> Checked<Probe> {
        let cx = || self.context();
        let rows = StartRows::new(Array2::zeros((0, 2)), Array2::from_elem((4, self.targets), self.start_target));
        let mut parameters = Parameters::start(cx, rows, 0, |cx| drop(fragment(cx)))?;
        if self.moved {
            parameters.for_each_learned(|range, raw| {
                range.zip(raw).for_each(|(index, raw)| *raw += 0.4 * scatter(index, 6));
            });
        }
        let recording = if differentiate { Recording::new().exact_gradients() } else { Recording::new() };
        let cx = cx();
        let mut outputs = fragment(&cx);
        let trace = cx.into_trace();
        if differentiate {
            let total: Var = outputs.iter().map(|&output| (output * Var::from_fn(output.shape(), scatter)).sum()).sum();
            outputs = [vec![total], total.gradients(&trace.raw_values())].concat();
        }
        let runner = Runner::new(recording.finish(&outputs)?, &Options::new().threads(1))?;
        Ok(Probe { runner, trace, outputs, parameters })
    }
}

pub(super) struct Probe {
    runner: Runner,
    trace: Trace,
    outputs: Vec<Var>,
    pub parameters: Parameters,
}

impl Probe {
    /// The outputs, with the noise of `draw`.
    pub fn run(&mut self, draw: usize) -> Checked<Vec<Array2<f64>>> {
        self.trace.feed(&self.parameters, &mut self.runner)?;
        self.runner.run(NoiseKey::new(0, draw as u64))?;
        self.outputs.iter().map(|&output| Ok(self.runner.array(output, 0, 0)?)).collect()
    }

    /// A row for each draw, with the entries of all outputs in it.
    pub fn sample(&mut self, draws: usize) -> Checked<Array2<f64>> {
        let mut rows = Array2::zeros((draws, self.run(0)?.iter().map(|output| output.len()).sum()));
        for (draw, mut row) in rows.rows_mut().into_iter().enumerate() {
            row.iter_mut().zip(self.run(draw)?.iter().flatten()).for_each(|(to, &value)| *to = value);
        }
        Ok(rows)
    }

    /// A [`sample`](Self::sample), of only two draws if they would all be the same.
    pub fn sample_if_random(&mut self, draws: usize) -> Checked<Array2<f64>> {
        self.sample(if self.runner.program().is_random() { draws } else { 2 })
    }
}

/// The mean of independent draws, and its standard error.
pub(super) fn estimate(draws: ArrayView1<'_, f64>) -> (f64, f64) {
    let (mean, deviation) =
        if draws.iter().all(|x| x.is_finite()) { mean_and_deviation(draws) } else { (f64::NAN, f64::NAN) };
    (mean, deviation / (draws.len() as f64).sqrt())
}

/// The first gap between the means of two samples' columns that chance and rounding don't explain, with its standard error.
pub(super) fn first_gap(first: &Array2<f64>, second: &Array2<f64>) -> Option<String> {
    first.columns().into_iter().zip(second.columns()).find_map(|(first, second)| {
        let ((first, first_error), (second, second_error)) = (estimate(first), estimate(second));
        let (gap, error) = ((first - second).abs(), first_error.hypot(second_error));
        let is_explained = gap <= 5.0 * error + 1e-6 * (1.0 + first.abs());
        (!is_explained).then(|| format!("{gap:.4} ± {error:.4}"))
    })
}

/// L⁻¹ B
pub(super) fn solve_lower(factor: &Array2<f64>, right: &Array2<f64>) -> Array2<f64> {
    let mut solution = Array2::zeros(right.dim());
    for i in 0..right.nrows() {
        let row = (&right.row(i) - factor.row(i).dot(&solution)) / factor[[i, i]];
        solution.row_mut(i).assign(&row);
    }
    solution
}

/// A violation of `property` if two matrices differ by more than rounding. `detail` gets the first two entries that do.
pub(super) fn ensure_same<'a>(
    a: impl IntoIterator<Item = &'a f64>,
    b: impl IntoIterator<Item = &'a f64>,
    property: Property,
    detail: impl Fn(f64, f64) -> String,
) -> Checked {
    let close = |a: f64, b: f64| (a - b).abs() <= 1e-6 * (1.0 + a.abs());
    let gap = a.into_iter().zip(b).find(|&(&a, &b)| !close(a, b));
    gap.map_or(Ok(()), |(&a, &b)| Err(Violation { property, detail: detail(a, b) }))
}

/// The Cholesky factor, with no jitter; `None` if the matrix is not positive definite.
pub(super) fn cholesky(matrix: &Array2<f64>) -> Option<Array2<f64>> {
    let mut factor = Array2::<f64>::zeros(matrix.dim());
    for (i, j) in (0..matrix.nrows()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let rest = matrix[[i, j]] - factor.row(i).dot(&factor.row(j));
        factor[[i, j]] = if i > j { rest / factor[[j, j]] } else { (rest > 0.0).then(|| rest.sqrt())? };
    }
    Some(factor)
}
