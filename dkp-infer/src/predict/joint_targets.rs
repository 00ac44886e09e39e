//! Joint draws of the targets: a draw of the functions, and then the likelihood's noise in each row.

use super::joint_program::{Joint, Wanted};
use super::outcomes::Quantity;
use super::predictor::distributions;
use super::row_data::RowData;

use dkp_core::{Result, Var};
use ndarray::{Array2, Array3, Array4, ArrayView2, s};
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

impl Joint<'_> {
    pub fn targets(&self, x: ArrayView2<'_, f64>, given: RowData<'_>) -> Result<Array3<f64>> {
        let description = &self.description;
        let (draws, targets) = (description.draws, description.schema.targets().len().max(1));
        let mut family = None;
        let program = self.program(x, Wanted::Functions, Some(given), |recorder| {
            let f = recorder.offset_latent(description).mean();
            let outcome = recorder.cx.scope("likelihood", |cx| description.model.likelihood().outcome(f, cx));
            family = outcome.family().cloned();
            let columns = |parameter: &Var| if family.is_some() { targets } else { parameter.cols() };
            outcome.parameters().iter().map(|parameter| parameter.broadcast((f.rows(), columns(parameter)))).collect()
        })?;

        let mut values = Array3::zeros((draws, x.nrows(), targets));
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(description.seed);
        program.for_each(draws, given, |draw, rows, outputs| {
            let shape = (rows.len(), outputs.first().map_or(0, Array2::ncols), 1, outputs.len());
            let parameters = Array4::from_shape_fn(shape, |(row, column, _, index)| outputs[index][[row, column]]);
            let outcomes = distributions(description, Quantity::Target, family.clone(), vec![1.0], parameters, 1);
            let shares = Array2::<f64>::from_shape_simple_fn((rows.len(), targets), || generator.sample(Open01));
            for (&row, drawn) in rows.iter().zip(outcomes.at_shares(|at| shares[at]).rows()) {
                values.slice_mut(s![draw, row, ..]).assign(&drawn);
            }
        })?;
        Ok(values)
    }
}
