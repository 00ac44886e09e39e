//! Compares a device's results with the processor's, on programs that are well conditioned.

mod ops;
mod step;

use crate::{Axes, Axis, Device, Error, NoiseKey, Options, Precision, Program, Result, Runner, Shape, Var};
use ndarray::{Array2, ArrayView2};
use std::sync::{Mutex, PoisonError};

/// How closely a device's result agrees with the CPU's.
#[derive(Clone, Debug)]
pub struct Agreement {
    /// What was compared.
    pub name: String,
    /// The largest difference, as a share of the CPU's largest entry. It is infinite if any entry is not finite.
    pub error: f64,
    /// The most that rounding explains.
    pub tolerance: f64,
}

impl Agreement {
    /// Whether the error is within the tolerance.
    pub fn holds(&self) -> bool {
        self.error <= self.tolerance
    }
}

/// The [`Agreement::error`] of two matrices of one shape.
pub fn relative_error(found: ArrayView2<'_, f64>, expected: ArrayView2<'_, f64>) -> f64 {
    let size = |entry: f64| if entry.is_nan() { f64::INFINITY } else { entry.abs() };
    let difference = found.iter().zip(expected).map(|(found, expected)| size(found - expected)).fold(0.0, f64::max);
    let scale = expected.iter().map(|entry| entry.abs()).fold(f64::MIN_POSITIVE, f64::max);
    size(difference / scale)
}

/// Every op with its gradient, and then a small training step.
pub fn of_every_op(options: &Options) -> Result<Vec<Agreement>> {
    let mut agreements = ops::trial()?.compare(options)?;
    agreements.extend(step::trial()?.compare(options)?);
    Ok(agreements)
}

/// Refuses a device that disagrees on the small training step. One that agrees is not asked again in that precision.
pub(crate) fn require_of_first_step(options: &Options) -> Result<()> {
    static TRUSTED: Mutex<Vec<(Device, Precision)>> = Mutex::new(Vec::new());
    let mut trusted = TRUSTED.lock().unwrap_or_else(PoisonError::into_inner);
    let Options { device, precision, .. } = *options;
    if trusted.contains(&(device, precision)) {
        return Ok(());
    }
    let name = device.open()?;
    let fault = match step::trial()?.compare(&Options::new().device(device).precision(precision)) {
        Ok(agreements) => agreements.into_iter().find(|agreement| !agreement.holds()).map(|agreement| {
            format!("its error is {:.1e}, where rounding explains {:.0e}", agreement.error, agreement.tolerance)
        }),
        Err(error @ (Error::NotFinite { .. } | Error::NotPositiveDefinite { .. })) => Some(error.to_string()),
        Err(error) => return Err(error),
    };
    if let Some(fault) = fault {
        return Err(Error::Device(format!(
            "the {name} disagrees with the CPU on a small test step in {precision} ({fault}), so it is not used; \
             `dkp check` shows which ops differ"
        )));
    }
    trusted.push((device, precision));
    Ok(())
}

/// A program, with the inputs and states that are set before it runs and the results that are compared after.
struct Trial {
    program: Program,
    leaves: Vec<Matrix>,
    results: Vec<(&'static str, Vec<Matrix>)>,
}

/// A `Var` with what is known of it only while it is being recorded.
#[derive(Clone, Copy)]
struct Matrix {
    var: Var,
    shape: Shape,
    axes: Axes,
}

impl Matrix {
    fn of(var: Var) -> Self {
        Self { var, shape: var.shape(), axes: var.axes() }
    }
}

impl Trial {
    fn compare(&self, options: &Options) -> Result<Vec<Agreement>> {
        let tolerance = match options.precision {
            Precision::F64 => 1e-9,
            Precision::F32 | Precision::Mixed => 2e-4,
            Precision::Tf32 => 1e-2,
        };
        let (tested, processor) = (self.run(options)?, self.run(&Options::new())?);
        let extent = |result: &Matrix, axis: Axis| self.program.extents.instances(result.axes.intersect(axis.into()));
        let mut agreements = Vec::new();
        for (name, results) in &self.results {
            let mut error = 0.0_f64;
            for result in results {
                for draw in 0..extent(result, Axis::Draw) {
                    for chunk in 0..extent(result, Axis::Chunk) {
                        let [found, expected] =
                            [&tested, &processor].map(|runner| runner.array(result.var, draw, chunk));
                        error = error.max(relative_error(found?.view(), expected?.view()));
                    }
                }
            }
            agreements.push(Agreement { name: (*name).into(), error, tolerance });
        }
        Ok(agreements)
    }

    fn run(&self, options: &Options) -> Result<Runner> {
        let mut runner = Runner::unchecked(self.program.clone(), options)?;
        for (index, leaf) in self.leaves.iter().enumerate() {
            for chunk in 0..self.program.extents.instances(leaf.axes) {
                runner.set(leaf.var, chunk, scattered(leaf.shape, index + chunk * self.leaves.len()).view())?;
            }
        }
        runner.run(NoiseKey::new(1, 2))?;
        Ok(runner)
    }
}

/// Entries between −1 and 1 that follow no pattern, and that single precision holds exactly.
fn scattered(shape: Shape, seed: usize) -> Array2<f64> {
    let mut noise = crate::noise::NoiseStream::new(NoiseKey::new(seed as u64, 0), 0, 0, 0, false);
    Array2::from_shape_simple_fn((shape.rows, shape.cols), || f64::from(noise.normal().tanh() as f32))
}

/// Σ w ∘ x over all draws and chunks, with positive weights that differ from entry to entry.
fn weighted_total(x: Var) -> Var {
    let weights = Var::constant((scattered(x.shape(), 0) + 2.0).view());
    (x * weights).sum().total(Axis::Chunk).total(Axis::Draw)
}

/// The sparse matrix with three entries in each row.
fn three_in_each_row(rows: usize, cols: usize) -> crate::Sparse {
    let row = |row: usize| (1..=3).map(move |entry| ((row * 7 + entry * entry) % cols, 0.2 * entry as f64));
    crate::Sparse::from_rows(cols, (0..rows).map(row)).expect("each column is in range")
}
