//! Each row's prediction from all the other rows, in closed form.

use super::member::Member;
use super::other_rows::OwnRows;
use super::outcomes::{Outcomes, Quantity};
use super::prediction::Prediction;
use super::predictor::distributions;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request};
use dkp_core::engine::Mode;
use dkp_core::{BatchSource, Error, Result};
use dkp_tensor::NoiseKey;
use ndarray::{Array2, Array4, s};

impl Member {
    /// The distribution of each row's targets given the other rows of `data`, all of which must count.
    pub fn left_out(&self, data: &dyn BatchSource) -> Result<Prediction> {
        let count = data.rows();
        if let Some(most) = self.description.model.conditioning().map(|it| it.most_rows).filter(|&most| count > most) {
            return Err(Error::Data(format!(
                "this model leaves one out of at most {most} rows, not {count}; use folds"
            )));
        }
        let member = self.given(data, OwnRows::Replaced)?;
        let description = &member.description;
        let request = Request::predicting(description, Mode::Marginal, Rows::together(count));
        let mut recorder =
            Recorder::new(description, Request { with_side: data.side().is_some(), with_offsets: true, ..request });
        let left_out = description.model.left_out(recorder.batch.inputs, &recorder.cx);
        recorder.latent =
            left_out.ok_or_else(|| Error::Model("output.readout: it cannot leave a row out; use folds".into()))?;
        let outcomes = Outcomes::record(description, &recorder, Quantity::Target)?;

        let plan = recorder.finish(&Vec::from_iter(outcomes.outputs()))?;
        let mut session = plan.open(&member.options, member.parameters())?;
        let mut inputs = Array2::zeros((count, description.signature.inputs()));
        data.batch(&Vec::from_iter(0..count), &description.schema, None, inputs.view_mut());
        session.condition(description, None)?;
        session.set_chunk(0, inputs.view(), data.side())?;
        if let Some(offsets) = data.row_offsets() {
            session.set_offsets(0, offsets.mapv(|offset| description.encoding.centred(offset)).view())?;
        }
        session.runner.run(NoiseKey::new(description.seed, 0))?;

        let weights = Vec::from_iter(outcomes.components().map(|(_, weight, _)| weight));
        let mut parameters = Array4::zeros((count, outcomes.columns, weights.len(), outcomes.arity()));
        for (component, (draw, _, outputs)) in outcomes.components().enumerate() {
            for (position, &output) in outputs.iter().enumerate() {
                parameters.slice_mut(s![.., .., component, position]).assign(&session.runner.array(output, draw, 0)?);
            }
        }
        if !parameters.iter().all(|value| value.is_finite()) {
            return Err(Error::Numerical("a row's prediction from the others is not finite; use folds".into()));
        }
        let threads = member.options.thread_count();
        Ok(distributions(description, Quantity::Target, outcomes.family, weights, parameters, threads))
    }
}
