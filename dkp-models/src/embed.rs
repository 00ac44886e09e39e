//! A few latent inputs for each row of a table that has no target.

use dkp_core::ndarray::{Array2, ArrayView1, ArrayView2, AsArray, Axis, Ix2, indices};
use dkp_core::{Error, Hidden, Model, Result, SortByNumber};
use dkp_data::Dataset;
use dkp_infer::{Fitted, Prediction, Schedule, Subset, Vi};
use dkp_kernels::{Combine, Constant, Linear, SquaredExponential, nodes};
use dkp_posteriors::{Gaussian, GlobalInducing, Wishart};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The share of the known cells that the first run does not see, so that its intervals can be checked on them.
const HELD_OUT: f64 = 0.1;
const FEWEST_HELD_OUT: usize = 20;
/// The second run takes in all cells, in this share of the steps.
const SECOND_RUN: usize = 5;
const LEVEL: f64 = 0.95;
const BATCH: usize = 256;
const MOST_COLUMNS: usize = 256;

/// Finds latent inputs that explain all the columns of a table together: the GP-LVM at depth 1, and its deep Wishart form above that.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let mut table = Array2::from_shape_fn((40, 3), |(row, column)| (0.05 * row as f64 * (column + 1) as f64).sin());
/// table[[20, 1]] = f64::NAN;
/// let embedding = Embed::new().dimensions(1).steps(400).fit(&table)?;
/// assert_eq!(embedding.means.dim(), (40, 1));
/// assert!((embedding.filled.mean()[[20, 1]] - 2.0_f64.sin()).abs() < 0.2);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Embed {
    dimensions: usize,
    depth: usize,
    inducing: usize,
    steps: usize,
    seed: u64,
    threads: usize,
}

/// What [`Embed`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Embedding {
    /// The mean of each row's latent inputs, from the one that matters most.
    pub means: Array2<f64>,
    /// Their standard deviations. The prior's is one.
    pub deviations: Array2<f64>,
    /// The distribution of every cell. That of a known one has seen it.
    pub filled: Prediction,
    /// The share of some cells that lay in their 95% intervals while they were held out, before the intervals were widened to hold them.
    pub first_coverage: Option<f64>,
    /// The model, whose one input is a row's number from zero.
    pub fitted: Fitted,
}

impl Default for Embed {
    fn default() -> Self {
        Self { dimensions: 5, depth: 1, inducing: 48, steps: 3_000, seed: 0, threads: 0 }
    }
}

impl Embed {
    /// At most five latent inputs, and no hidden layer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the most latent inputs, which are never more than the columns. One that is not needed stays at its prior.
    pub fn dimensions(self, dimensions: usize) -> Self {
        Self { dimensions, ..self }
    }

    /// Sets the number of layers, the output's included.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Sets the most inducing points.
    pub fn inducing(self, inducing: usize) -> Self {
        Self { inducing, ..self }
    }

    /// Sets the steps of the first of its two runs.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the number of threads; zero means one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The model for a table of this many rows and columns. Its one input, `x1`, numbers the rows.
    pub fn model(&self, (rows, columns): (usize, usize)) -> Result<Model> {
        dkp_auto::table::check_depth(self.depth)?;
        let dimensions = self.dimensions.min(columns);
        let mut builder = Model::builder()
            .inducing(self.inducing.min(rows))
            .node("latent", nodes::LatentInputs::new("x1", dimensions));
        let mut last = "latent".to_owned();
        for layer in 1..self.depth.min(dkp_core::limits::NODES) {
            let (hidden, sum) = (format!("hidden{layer}"), format!("metric{layer}"));
            let (kernel, posterior) = (dkp_auto::table::wishart_kernel(), dkp_auto::table::wishart_posterior());
            builder = builder.layer_from(&hidden, &last, Hidden::new(kernel, Wishart::new(dimensions), posterior));
            builder = builder.node_from(&sum, [&last, &hidden], nodes::Sum::new());
            last = sum;
        }
        let kernel = SquaredExponential::new().plus(Linear::new()).plus(Constant::new());
        builder.output_from(&last, kernel, GlobalInducing::new()).likelihood(Gaussian::new().variance(0.1)).build()
    }

    /// Fits a table of numbers, in which NaN marks a missing cell.
    pub fn fit<'a>(&self, table: impl AsArray<'a, f64, Ix2>) -> Result<Embedding> {
        let table = table.into();
        if table.nrows() < 3 || !(2..=MOST_COLUMNS).contains(&table.ncols()) {
            let (rows, columns) = table.dim();
            return Err(Error::Data(format!(
                "an embedding needs 3 rows or more, and 2 to {MOST_COLUMNS} columns; not {rows} and {columns}"
            )));
        }
        let numbers = Array2::from_shape_fn((table.nrows(), 1), |(row, _)| row as f64);
        let (data, held_out) = (Dataset::new(numbers.clone(), table.to_owned())?, self.held_out(table));
        let engine = Vi::new()
            .batch(BATCH.min(table.nrows()))
            .samples(2)
            .seed(self.seed)
            .threads(self.threads)
            .schedule(Schedule::Cosine);
        let first = engine
            .clone()
            .steps(self.steps)
            .learning_rate(0.03)
            .fit(&self.model(table.dim())?, &Subset::all(&data).hiding(&held_out))?;

        let mut hidden = Array2::from_elem(table.dim(), f64::NAN);
        held_out.iter().for_each(|&cell| hidden[cell] = table[cell]);
        let prediction = first.predict(&numbers)?;
        let coverage = |power: f64| {
            prediction.clone().sharpened(power).score(&hidden, LEVEL).ok().and_then(|scores| scores.coverage)
        };
        let first_coverage = coverage(1.0).filter(|_| held_out.len() >= FEWEST_HELD_OUT);
        let is_enough = |power: &f64| first_coverage.is_none() || coverage(*power).is_some_and(|share| share >= LEVEL);
        let power = (0..40).map(|step| 0.9_f64.powi(step)).find(is_enough).unwrap_or(0.9_f64.powi(40));

        let mut second =
            engine.steps(self.steps.div_ceil(SECOND_RUN)).learning_rate(0.01).warm_trainer(&first, &data)?;
        second.run(|_| std::ops::ControlFlow::Continue(()))?;
        let fitted = second.try_fitted()?.sharpened(power)?;
        let [means, deviations] = ranked_inputs(&fitted)?;
        Ok(Embedding { means, deviations, filled: fitted.predict(&numbers)?, first_coverage, fitted })
    }

    /// Random known cells, but never the last of a row, nor the last two of a column.
    fn held_out(&self, table: ArrayView2<'_, f64>) -> Vec<(usize, usize)> {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut left = table.mapv(|cell| !cell.is_nan());
        let mut held_out = Vec::new();
        let count = |cells: ArrayView1<'_, bool>| cells.iter().filter(|&&is_left| is_left).take(3).count();
        for (row, column) in indices(table.dim()) {
            if left[[row, column]]
                && generator.random_bool(HELD_OUT)
                && count(left.row(row)) > 1
                && count(left.column(column)) > 2
            {
                left[[row, column]] = false;
                held_out.push((row, column));
            }
        }
        held_out
    }
}

/// The means and the deviations of the latent inputs, from the one whose means vary most.
fn ranked_inputs(fitted: &Fitted) -> Result<[Array2<f64>; 2]> {
    let [means, deviations] = [fitted.parameters().get("latent.means")?, fitted.parameters().get("latent.deviations")?];
    let (spreads, mut order) = (means.var_axis(Axis(0), 0.0), Vec::from_iter(0..means.ncols()));
    order.sort_by_number(|&axis| -spreads[axis]);
    Ok([means, deviations].map(|all| all.select(Axis(1), &order)))
}
