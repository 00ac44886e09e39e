//! The objective over all training rows, outside any step.

use super::draft::{Draft, Purpose};
use super::loader::Selection;
use super::setup::Setup;
use dkp_core::{BatchSource, Parameters, Result};
use dkp_tensor::NoiseKey;

/// The most draws in one run of [`evaluate`].
pub(crate) const EVALUATION_DRAWS: usize = 10;
/// The noise of [`evaluate`] is counted down from here, far from that of any training step.
pub(crate) const EVALUATION_STEP: u64 = u64::MAX - 1;

/// The objective per training row, in standardised units, and its parts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Objective {
    /// The mean expected log-likelihood of a row.
    pub fit: f64,
    /// Each KL term divided by the number of training rows, with the path of its layer.
    pub divergences: Vec<(String, f64)>,
}

impl Objective {
    /// The fit minus all KL terms: the ELBO, or the DKM objective.
    pub fn total(&self) -> f64 {
        self.fit - self.divergences.iter().map(|(_, divergence)| divergence).sum::<f64>()
    }
}

/// The objective over all training rows, from at least `draws` draws.
pub(crate) fn evaluate(
    setup: &Setup,
    data: &dyn BatchSource,
    parameters: &Parameters,
    draws: usize,
    seed: u64,
) -> Result<Objective> {
    let draws_per_run = draws.min(EVALUATION_DRAWS);
    let planned = Draft::new(setup, data.adjacency(), draws_per_run, Purpose::Value)?.finish(setup)?;
    let runs_per_batch = if planned.plan.program.is_random() { draws.div_ceil(draws_per_run) } else { 1 };
    let options = setup.settings.options();
    planned.plan.check_memory(&options, 0)?;
    let mut program = planned.allocate(setup, &options)?;
    program.session.set_parameters(parameters)?;

    let zeros = program.terms.divergences.iter().map(|(path, _)| (path.clone(), 0.0));
    let mut total = Objective { fit: 0.0, divergences: zeros.collect() };
    let all_rows: Vec<usize> = (0..setup.rows).collect();
    let mut step = EVALUATION_STEP;
    let batches = match &setup.packing {
        Some(packing) => packing.pass(0),
        None => all_rows.chunks(setup.batch_rows).map(<[usize]>::to_vec).collect(),
    };
    for rows in &batches {
        program.load(&setup.description, Selection { data, rows, noise: None }, |_, _| Ok(()))?;
        let share = rows.len() as f64 / (all_rows.len() * runs_per_batch) as f64;
        // A block's evidence is scaled as if it were full, where a batch's weights allow for its length.
        let is_block = setup.description.kept.is_some();
        let fit_share = if is_block { share * setup.batch_rows as f64 / rows.len() as f64 } else { share };
        for _ in 0..runs_per_batch {
            total.fit += fit_share * program.run(1.0, NoiseKey::new(seed, step))?.fit;
            for ((_, sum), (_, term)) in total.divergences.iter_mut().zip(&program.terms.divergences) {
                *sum += share * program.session.runner.scalar(*term)?;
            }
            step -= 1;
        }
    }
    Ok(total)
}
