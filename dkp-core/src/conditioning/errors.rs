//! The leave-one-out errors of some training rows, from which a read-out can see how large a summary's errors are from place to place.

use super::{Block, Neighbourhood, Observations, Solution};
use crate::{Context, Gram, Latent, Model, Var};

/// What is predicted of one function at some training rows, each without its own observation. Each part has a column for each of
/// them, and either one row, or a row for each data row if those have training rows of their own.
#[derive(Clone, Copy, Debug)]
pub struct LeftOut {
    /// The mean.
    pub mean: Var,
    /// The variance, with the noise of a row of weight one.
    pub variance: Var,
    /// The size of the error, in those standard deviations.
    pub absolute_error: Var,
    /// How much the row counts. It is zero for one with no observation.
    pub count: Var,
}

impl LeftOut {
    /// From the `observations` of one function, and what is `predicted` for their rows.
    pub fn new(observations: &Observations, predicted: &Latent) -> Self {
        let Observations { roots, whitened, .. } = *observations;
        let variance = predicted.variance() + observations.noise_variance();
        let error = whitened / roots.select(roots, 1.0) - predicted.mean();
        let [mean, variance, absolute_error, count] =
            [predicted.mean(), variance, error.abs() / variance.sqrt(), observations.totals()].map(Var::t);
        Self { mean, variance, absolute_error, count }
    }
}

/// The errors at some training rows, and how far the data rows are from those.
#[derive(Clone, Debug)]
pub struct ErrorSample {
    /// Those of each function.
    pub left_out: Vec<LeftOut>,
    /// The [squared distances](Gram::squared_distances) in each of the solver's [nodes](super::Solver::nodes).
    pub distances: Vec<Var>,
}

impl ErrorSample {
    /// The matrices that one is made of.
    pub(super) fn parts(functions: usize, nodes: usize) -> usize {
        4 * functions + nodes
    }

    pub(super) fn side_by_side(&self, rows: usize) -> Var {
        let of_functions = self.left_out.iter().flat_map(|it| [it.mean, it.variance, it.absolute_error, it.count]);
        let parts = of_functions.chain(self.distances.iter().copied()).map(|part| part.broadcast((rows, part.cols())));
        parts.reduce(Var::beside).unwrap_or_else(|| Var::invalid("there is no function"))
    }

    /// The sample that was put [`side_by_side`](Self::side_by_side). A row of zeros has no training rows.
    fn from_table(table: Var, functions: usize, nodes: usize) -> Self {
        let width = table.cols() / Self::parts(functions, nodes);
        let part = |place: usize| table.columns(place * width..(place + 1) * width);
        let of_function = |function: usize| {
            let [mean, variance, absolute_error, count] = [0, 1, 2, 3].map(|place| part(4 * function + place));
            LeftOut { mean, variance: count.select(variance, 1.0), absolute_error, count }
        };
        let distances = (0..nodes).map(|node| part(4 * functions + node)).collect();
        Self { left_out: (0..functions).map(of_function).collect(), distances }
    }
}

impl Context {
    /// Gives some of a large table's rows, and what is predicted for each from all other rows.
    pub fn with_sampled_rows(self, sampled_rows: Option<(Block, Latent)>) -> Self {
        Self { sampled_rows, ..self }
    }

    /// Beside the summary of a table whose rows are at hand, and if the solver reads any [nodes](super::Solver::nodes): the errors at a
    /// random sample of the rows, and those at each data row's neighbours. The first comes with that sample's observations.
    pub fn error_samples(&self) -> Option<(Observations, [ErrorSample; 2])> {
        self.error_samples.borrow().clone()
    }
}

impl Model {
    /// Whether its read-out makes use of an [`ErrorSample`].
    pub fn reads_errors(&self) -> bool {
        !self.output.other_nodes().is_empty()
    }

    /// Makes the [`Context::error_samples`]. For that the nodes are recorded once more, with the sampled rows as the block.
    pub(crate) fn record_error_samples(&self, batch: Var, cx: &Context) {
        cx.error_samples.take();
        let Some(((rows, predicted), corrections)) = cx.sampled_rows.zip(cx.corrections.get()) else { return };
        let Some(summary) = cx.row_summary() else { return };
        let block = cx.block.replace(Some(rows));
        cx.layers.set(0);
        self.last_gram(batch, cx);
        cx.block.set(block);

        let (observations, functions) = (self.observations_of(rows, cx), summary.functions());
        let of_function = |it: usize| LeftOut::new(&observations.of_function(it), &predicted.columns(it..it + 1));
        let sampled =
            ErrorSample { left_out: (0..functions).map(of_function).collect(), distances: self.node_distances(cx) };
        let of_neighbours = corrections
            .table
            .columns(self.correction_columns(functions, summary.roots.rows(), 0)..corrections.table.cols());
        let near = ErrorSample::from_table(of_neighbours, functions, self.output.other_nodes().len());
        cx.error_samples.replace(Some((observations, [sampled, near])));
    }

    /// The errors at the block's rows, each given the summary and the others, if the read-out makes use of any.
    pub(super) fn errors_of_neighbours(
        &self,
        observations: &Observations,
        solutions: &[Solution],
        near: Neighbourhood,
        cx: &Context,
    ) -> Option<ErrorSample> {
        let of_function = |(function, solution): (usize, &Solution)| {
            let predicted = solution.left_out_around(near.means.columns(function..function + 1));
            let errors = LeftOut::new(&observations.of_function(function), &predicted);
            LeftOut { count: errors.count * near.tapers.t(), ..errors }
        };
        let left_out = self.reads_errors().then(|| solutions.iter().enumerate().map(of_function).collect())?;
        Some(ErrorSample { left_out, distances: self.node_distances(cx) })
    }

    fn node_distances(&self, cx: &Context) -> Vec<Var> {
        self.output
            .other_nodes()
            .iter()
            .filter_map(|name| cx.node_gram(name))
            .map(|gram| Gram::squared_distances(&gram))
            .collect()
    }
}
