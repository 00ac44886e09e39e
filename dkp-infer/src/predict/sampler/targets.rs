//! Joint draws of the targets: a draw of the functions, and then the likelihood's noise in each row.

use super::{Sampler, Wanted, check_entries};
use crate::RowData;
use crate::predict::outcomes::Quantity;
use crate::predict::predictor::distributions;
use crate::session::Request;
use dkp_core::{Result, Var};
use ndarray::{Array2, Array3, Array4, AsArray, Axis, Ix2, s};
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

impl Sampler {
    /// Draws of y in the user's units, indexed by draw, row and target. A class is given as its index.
    ///
    /// `given` has the rows' offsets, if the model takes any, and may have their error bars.
    pub fn targets<'a>(&self, x: impl AsArray<'a, f64, Ix2>, given: RowData<'_>) -> Result<Array3<f64>> {
        let (x, description) = (x.into(), &self.description);
        let prepared = self.prepare(x)?;
        given.check(description, x.nrows(), true)?;
        let (draws, targets) = (description.draws, description.schema.targets().len().max(1));
        check_entries(draws * x.nrows() * targets)?;
        let mut values = Array3::zeros((draws, x.nrows(), targets));
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(description.seed);
        for (part, rows) in self.parts(x, &prepared)? {
            let request = Request {
                with_side: given.side.is_some(),
                with_offsets: true,
                ..self.request(&part, Wanted::Functions, draws)
            };
            let mut family = None;
            let mut program = self.record_with(&part, Wanted::Functions, request, 1, |recorder| {
                let f = recorder.offset_latent(description).mean();
                let outcome = recorder.cx.scope("likelihood", |cx| description.model.likelihood().outcome(f, cx));
                family = outcome.family().cloned();
                let columns = |parameter: &Var| if family.is_some() { targets } else { parameter.cols() };
                let full = |parameter: &Var| (String::new(), parameter.broadcast((rows.len(), columns(parameter))));
                outcome.parameters().iter().map(full).collect()
            })?;
            let side = given.side.map(|all| all.select(Axis(0), &rows));
            program.session.set_rows(part.x.view(), side.as_ref().map(|side| side.view()))?;
            if let Some(offsets) = given.offsets {
                let centred = offsets.select(Axis(0), &rows).mapv(|offset| description.encoding.centred(offset));
                program.session.set_offsets(0, centred.view())?;
            }

            for draw in 0..draws {
                let outputs = program.draw(self, draw)?;
                let shape = (rows.len(), outputs.first().map_or(0, Array2::ncols), 1, outputs.len());
                let parameters = Array4::from_shape_fn(shape, |(row, column, _, index)| outputs[index][[row, column]]);
                let outcomes = distributions(description, Quantity::Target, family.clone(), vec![1.0], parameters, 1);
                let shares = Array2::<f64>::from_shape_simple_fn((rows.len(), targets), || generator.sample(Open01));
                for (&row, drawn) in rows.iter().zip(outcomes.at_shares(|at| shares[at]).rows()) {
                    values.slice_mut(s![draw, row, ..]).assign(&drawn);
                }
            }
        }
        Ok(values)
    }
}
