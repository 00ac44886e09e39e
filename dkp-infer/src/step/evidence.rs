//! The log evidence, by importance sampling from the approximate posterior.

use super::draft::{Draft, Purpose};
use super::evaluation::{EVALUATION_DRAWS, EVALUATION_STEP};
use super::loader::Selection;
use super::setup::Setup;
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::objectives::importance_weighted::ImportanceWeighted;
use crate::rows::digest::digest;
use crate::rows::terms::{self, censoring};
use crate::settings::ascent::Ascent;
use crate::settings::run::RunSettings;
use dkp_core::{BatchSource, Error, Result};
use dkp_tensor::NoiseKey;

const MOST_DRAWS: usize = 10_000_000;

/// An estimate of log p(Y), in the targets' own units, given the parameters that are point estimates.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evidence {
    /// The importance-weighted bound, log (1/k) Σⱼ wⱼ. Its mean rises with k, towards the log evidence if every row is an
    /// inducing point, and otherwise towards the most that the inducing points allow.
    pub estimate: f64,
    /// sd(w) / (√k mean(w)). It is too small where there are few `effective_draws`.
    pub standard_error: f64,
    /// (Σ w)² / Σ w²: how many of the draws count. With under about ten, the estimate is only a lower bound.
    pub effective_draws: f64,
    /// The mean of log w, which estimates the ELBO.
    pub elbo: f64,
}

impl Evidence {
    fn from_log_weights(log_weights: &[f64]) -> Self {
        let count = log_weights.len() as f64;
        let largest = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let power_sum = |power: f64| log_weights.iter().map(|log| ((log - largest) * power).exp()).sum::<f64>();
        let effective_draws = power_sum(1.0).powi(2) / power_sum(2.0);
        Self {
            estimate: largest + (power_sum(1.0) / count).ln(),
            standard_error: ((count / effective_draws - 1.0).max(0.0) / (count - 1.0)).sqrt(),
            effective_draws,
            elbo: log_weights.iter().sum::<f64>() / count,
        }
    }
}

impl Fitted {
    /// The log evidence of the rows that the model was trained on, from at least two draws with the noise of `seed`.
    ///
    /// A parameter with a prior and a point estimate adds its log prior density. Make it
    /// [variational](dkp_core::ParameterSpec::variational) to integrate over it. A model whose Gram matrices are point
    /// estimates, such as a DKM, has no evidence and is refused.
    pub fn log_evidence(&self, data: &dyn BatchSource, draws: usize, seed: u64) -> Result<Evidence> {
        if !(2..=MOST_DRAWS).contains(&draws) {
            return Err(Error::Setting(format!("the evidence needs 2 to {MOST_DRAWS} draws, not {draws}")));
        }
        if self.parts.len() > 1 {
            return Err(Error::Model("a mixture has no one evidence; take that of each of its `members`".into()));
        }
        let (description, options) = (self.description(), &self.leader().options);
        if let Some(path) = description.model.trace(&description.signature)?.point_estimate() {
            return Err(Error::Model(format!(
                "{path}: its Gram matrix is a point estimate, so the model has no evidence; compare it with others on \
                 held-out rows, or give it a `wishart` prior and the `wishart-dkm` posterior"
            )));
        }
        let (own, given) = (&description.schema, data.schema());
        if (own.inputs(), own.targets(), own.side()) != (given.inputs(), given.targets(), given.side())
            || !self.leader().was_trained_on(data, digest(data))?
        {
            return Err(Error::Data(
                "the evidence is that of the training rows; give those, or score others with `evaluate`".into(),
            ));
        }
        description.encoding.check(data, own)?;
        let objective = Some(ImportanceWeighted::new().draws(1).into());
        // The evidence is that of the rows as they are given, even if the fit counted some copies once.
        let signature = description.signature.clone().with_total_weight(terms::total_weight(data));
        let as_given = Description { signature, ..description.clone() };
        let setup = Setup::new(RunSettings::default(), Ascent::on_all_rows(objective), as_given, data)?;

        let planned = Draft::new(&setup, None, EVALUATION_DRAWS, Purpose::Value)?.finish(&setup)?;
        planned.plan.check_memory(options, 0)?;
        let mut program = planned.allocate(&setup, options)?;
        program.session.set_parameters(self.parameters())?;
        program
            .load(description, Selection { data, rows: &Vec::from_iter(0..data.rows()), noise: None }, |_, _| Ok(()))?;

        let log_weight = program.terms.value_in_draw.expect("this objective weighs its draws");
        let (per_run, units) = (program.session.runner.program().draws(), log_jacobian(description, data));
        let mut log_weights = Vec::with_capacity(draws);
        for draw in 0..draws {
            if draw.is_multiple_of(per_run) {
                program.run(1.0, NoiseKey::new(seed, EVALUATION_STEP - draw as u64))?;
            }
            log_weights.push(program.session.runner.array(log_weight, draw % per_run, 0)?[[0, 0]] + units);
        }
        Ok(Evidence::from_log_weights(&log_weights))
    }
}

/// What scaling the targets takes from their log density. A censored target or an exact zero has a probability, and no units.
fn log_jacobian(description: &Description, data: &dyn BatchSource) -> f64 {
    let is_atom = |y: f64| y == 0.0 && description.encoding.kind == dkp_core::TargetKind::NonNegative;
    let weights = terms::totals(data);
    let of_cell = |((row, col), &y): ((usize, usize), &f64)| {
        let has_density = !y.is_nan() && !is_atom(y) && censoring(data, row).is_none();
        let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
        has_density.then(|| -weight * description.encoding.scales[col].ln())
    };
    data.targets().indexed_iter().filter_map(of_cell).sum()
}
