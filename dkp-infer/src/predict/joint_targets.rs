//! Joint draws of the targets: a draw of the functions, and then the likelihood's noise in each row.

use super::joint::{Joint, Wanted, check_entries};
use super::outcomes::Quantity;
use super::predictor::distributions;
use super::row_data::RowData;
use crate::session::recorder::Request;
use dkp_core::{Result, Var};
use ndarray::{Array2, Array3, Array4, ArrayView2, Axis, s};
use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

impl Joint<'_> {
    pub fn targets(&self, x: ArrayView2<'_, f64>, given: RowData<'_>) -> Result<Array3<f64>> {
        let description = &self.description;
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
