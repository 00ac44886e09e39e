//! A model that is an equal mixture of several fits, which are trained one after another.
//!
//! The first half of them never see some held-out rows, on which their mixture is then calibrated. The rest train on every row.

use super::batches::shuffled;
use super::checkpoint::{Matrices, misfit};
use super::setup::Setup;
use crate::{ClassScores, Description, Fitted, Metrics, SelfCheck, Subset, percent};
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Model, Parameters, Result};
use ndarray::{Array2, aview1};
use serde::{Deserialize, Serialize};

/// The name under which a checkpoint holds the members that are finished.
pub(super) const FINISHED: &str = "members";
/// One row in this many is held out, up to a limit. Fewer than the least would say too little.
const ROWS_A_HELD_OUT: usize = 7;
const MOST_HELD_OUT: usize = 1_000;
const LEAST_HELD_OUT: usize = 5;
const SEARCH_STEPS: usize = 10;
const LEVEL: f64 = 0.95;

/// The settings of a mixture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mixing {
    pub count: usize,
    /// The rows to hold out, if they are not to be random ones.
    pub held_out: Option<Vec<usize>>,
}

pub(super) struct Members {
    count: usize,
    /// In order.
    held_out: Vec<usize>,
    /// The raw parameters of each member that is finished.
    finished: Array2<f64>,
    /// The rows of a step, less those held out.
    shown: Vec<usize>,
    /// The model whose members these go on from, in a warm start.
    pub earlier: Option<Parameters>,
}

impl Members {
    /// `saved` are the matrices of a checkpoint.
    pub fn new(mixing: &Mixing, setup: &Setup, data: &dyn BatchSource, saved: Option<&Matrices>) -> Result<Self> {
        let mut held_out = mixing.held_out.clone().unwrap_or_else(|| {
            let rows = data.rows_with_targets();
            let mut order = vec![0; rows.len()];
            shuffled(&mut order, setup.settings.seed, u64::MAX - 1);
            order.iter().take(MOST_HELD_OUT.min(rows.len() / ROWS_A_HELD_OUT)).map(|&place| rows[place]).collect()
        });
        held_out.retain(|&row| row < data.rows() && setup.weights.as_ref().is_none_or(|weights| weights[row] > 0.0));
        held_out.sort_unstable();
        if held_out.len() < LEAST_HELD_OUT {
            held_out.clear();
        }
        let size = setup.description.model.trace(&setup.description.signature)?.parameter_count();
        let finished = saved.and_then(|saved| saved.get(FINISHED)).cloned().unwrap_or_else(|| Array2::zeros((0, size)));
        if finished.ncols() != size || finished.nrows() >= mixing.count {
            return Err(misfit(FINISHED));
        }
        Ok(Self { count: mixing.count, held_out, finished, shown: Vec::new(), earlier: None })
    }

    /// The member that is being trained.
    pub fn current(&self) -> usize {
        self.finished.nrows()
    }

    /// The share of its training that is done, when `done` of the whole run is. From one on, it is finished.
    pub fn own_share(&self, done: f64) -> f64 {
        // A step that ends a member must not fall short by rounding.
        (done * self.count as f64 - self.current() as f64 + 1e-12).max(0.0)
    }

    pub fn is_last(&self) -> bool {
        self.current() + 1 == self.count
    }

    /// Those of a step's rows that the current member may see.
    pub fn shown<'a>(&'a mut self, rows: &'a [usize]) -> &'a [usize] {
        if self.current() >= self.count.div_ceil(2) {
            return rows;
        }
        self.shown.clear();
        self.shown.extend(rows.iter().filter(|row| self.held_out.binary_search(row).is_err()));
        if self.shown.is_empty() { rows } else { &self.shown }
    }

    pub fn finish(&mut self, parameters: &Parameters) {
        self.finished.push_row(aview1(parameters.raw())).expect("every member has the same parameters");
    }

    pub fn save(&self, matrices: &mut Matrices) {
        if self.current() > 0 {
            matrices.insert(FINISHED.to_owned(), self.finished.clone());
        }
    }

    /// The mixture of the finished members, and of the `current` one if it `is_done` or there is no other.
    pub fn mixture(&self, setup: &Setup, mut current: Parameters, is_done: bool) -> Result<Fitted> {
        if let Some(earlier) = self.earlier.as_ref().filter(|_| setup.description.summary.steps == 0) {
            return Ok(Fitted::new(setup.description.clone(), earlier.clone(), setup.settings.hardware()));
        }
        let mut all = self.finished.clone();
        if is_done || self.current() == 0 {
            all.push_row(aview1(current.raw())).expect("every member has the same parameters");
        }
        current.set_all_draws(all.view())?;
        let description = &setup.description;
        let each =
            if description.model.random_layer()?.is_some() { (description.draws / all.nrows()).max(1) } else { 1 };
        let description = Description { draws: each * all.nrows(), ..description.clone() };
        Ok(Fitted::new(description, current, setup.settings.hardware()))
    }

    /// If the `current` member is the last that has not seen the held-out rows: calibrates the mixture on those, and says
    /// how it does there.
    pub fn calibrate(
        &self,
        setup: &Setup,
        current: &mut Parameters,
        data: &dyn BatchSource,
    ) -> Result<Option<SelfCheck>> {
        if self.current() + 1 != self.count.div_ceil(2) || self.held_out.is_empty() {
            return Ok(None);
        }
        let (mut mixture, rows) =
            (self.mixture(setup, current.clone(), true)?, Subset::new(data, self.held_out.clone()));
        let mut score = |amount: f64| {
            mixture.parameters_mut().fill(Model::CALIBRATION, amount)?;
            mixture.evaluate(&rows, LEVEL)
        };
        let (amount, metrics) = best(setup.description.model.calibrations().into_inner(), &mut score)?;
        current.fill(Model::CALIBRATION, amount)?;
        Ok(Some(self.check(&metrics, setup, data)))
    }

    fn check(&self, metrics: &Metrics, setup: &Setup, data: &dyn BatchSource) -> SelfCheck {
        let mut check = SelfCheck::of(metrics, None, data);
        let rounded = |rmse: f64| format!("{rmse:.*}", (2.0 - rmse.log10().floor()).clamp(0.0, 12.0) as usize);
        let mut scores =
            Vec::from_iter(check.accuracy.map(|share| format!("get {} of the classes right", percent(share))));
        if metrics.censored.is_some() {
            scores.push(format!("have a log loss of {:.3}", -metrics.test_ll));
            scores.extend(check.concordance.map(|share| format!("a concordance of {share:.2}")));
        } else if !check.targets.is_empty() {
            let each = Vec::from_iter(check.targets.iter().map(|it| format!("{} for {}", rounded(it.rmse), it.name)));
            scores.push(format!("have an RMSE of {}", each.join(", ")));
        } else {
            scores.extend(check.rmse.map(|rmse| format!("have an RMSE of {}", rounded(rmse))));
        }
        scores.extend(check.coverage.map(|share| format!("95% intervals that cover {}", percent(share))));
        let (rows, unseeing, count) = (self.held_out.len(), self.count.div_ceil(2), self.count);
        check.sentences.push(format!(
            "The model is a mixture of {count} fit(s), calibrated on {rows} rows that {unseeing} of them never saw. There, those {}.",
            scores.join(", and ")
        ));
        check.sentences.extend(metrics.base_rate_sentence());
        check.sentences.extend(check.rare_class.iter().map(ClassScores::sentence));
        check.likelihood = short_name(setup.description.model.likelihood().typetag_name()).to_owned();
        check
    }
}

/// The amount with the best log-likelihood, by golden sections.
fn best((mut low, mut high): (f64, f64), score: &mut dyn FnMut(f64) -> Result<Metrics>) -> Result<(f64, Metrics)> {
    let share = (3.0 - 5_f64.sqrt()) / 2.0;
    let start = low + share * (high - low);
    let mut best = (start, score(start)?);
    for _ in 0..SEARCH_STEPS {
        let amount = low + high - best.0;
        let mut other = (amount, score(amount)?);
        if other.1.test_ll > best.1.test_ll {
            std::mem::swap(&mut best, &mut other);
        }
        if other.0 < best.0 { low = other.0 } else { high = other.0 }
    }
    Ok(best)
}
