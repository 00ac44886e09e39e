//! One model with its posterior, ready to predict.

use crate::description::described::Description;
use crate::posterior::contract::{Posterior, mismatch};
use crate::session::centred::Centred;
use dkp_core::engine::Ranges;
use dkp_core::{BatchSource, Parameters, Result};
use dkp_tensor::Options;

/// Preprocessed values that differ by less than this are the same, rounded on another CPU.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub description: Description,
    pub posterior: Box<dyn Posterior>,
    /// The device and the threads that predict.
    pub options: Options,
}

impl Member {
    /// Completes the description with what the posterior holds.
    pub fn new(mut description: Description, posterior: Box<dyn Posterior>) -> Result<Self> {
        description.signature = description
            .signature
            .with_draws(posterior.parameters().raw_draws().next().is_some())
            .with_input_scales(&description.schema);
        description.kept = posterior.kept_rows().cloned();
        if description.kept.is_some() != description.model.conditioning().is_some() {
            return Err(mismatch());
        }
        Ok(Self { description, posterior, options: Options::new() })
    }

    pub fn parameters(&self) -> &Parameters {
        self.posterior.parameters()
    }

    /// The model at the centre of its posterior.
    pub fn centred(&self) -> Centred<'_> {
        Centred { description: &self.description, parameters: self.parameters(), options: &self.options }
    }

    /// Whether `data`, which have the model's columns and this `digest`, hold the rows that it was trained on.
    pub fn was_trained_on(&self, data: &dyn BatchSource, digest: Option<u32>) -> Result<bool> {
        let description = &self.description;
        if description.rows_digest.is_some() {
            return Ok(description.rows_digest == digest);
        }
        // Without a digest there are still the columns' ranges, and any rows that the model stores among its parameters.
        let ranges = description.schema.ranges();
        if data.rows_with_targets().len() != description.signature.rows()
            || !ranges.is_empty() && *ranges != Ranges::of(data)
        {
            return Ok(false);
        }
        if !description.model.trace(&description.signature)?.stores_targets() {
            return Ok(true);
        }
        let mut on_these_rows = description.starts(data)?;
        on_these_rows.carry_over(self.parameters())?;
        Ok(on_these_rows.raw().iter().zip(self.parameters().raw()).all(|(new, old)| (new - old).abs() < ROUNDING))
    }
}
