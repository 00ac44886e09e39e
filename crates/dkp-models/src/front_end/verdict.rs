//! What held-out scores say about which model to use.

use super::rounded;
use dkp_core::engine::weighted_mean_and_deviation;
use dkp_core::ndarray::Array1;
use serde::Serialize;
use std::fmt;

pub(super) const LINEAR: &str = "linear";
pub(super) const SHALLOW: &str = "gp";
/// A difference of fewer standard errors is called noise.
const SIGNIFICANT: f64 = 2.0;

/// A mean over the rows, with its standard error.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    mean: f64,
    se: f64,
}

impl Estimate {
    fn of(values: &Array1<f64>, weights: &Array1<f64>) -> Self {
        let (mean, deviation) = weighted_mean_and_deviation(values.view(), weights.view());
        let effective_rows = weights.sum().powi(2) / weights.dot(weights);
        Self { mean, se: deviation / effective_rows.sqrt() }
    }

    /// The square root, with its error to first order.
    fn root(self) -> Self {
        let root = self.mean.sqrt();
        let se = if root > 0.0 { 0.5 * self.se / root } else { 0.0 };
        Self { mean: root, se }
    }

    fn is_noise(self) -> bool {
        self.mean <= SIGNIFICANT * self.se
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} ± {}", rounded(self.mean), rounded(self.se)))
    }
}

/// A model's scores for each row, from the fold in which it was held out.
#[derive(Debug)]
pub(super) struct Trial {
    name: String,
    pub log_densities: Array1<f64>,
    /// The mean squared error over the row's targets, or whether its class was right.
    pub point_scores: Array1<f64>,
    pub weights: Array1<f64>,
    /// The weights, but zero for a censored row, which has no point score.
    pub point_weights: Array1<f64>,
    pub seconds: f64,
}

impl Trial {
    pub fn new(name: &str, rows: usize) -> Self {
        let zeros = Array1::zeros(rows);
        Self {
            name: name.to_owned(),
            log_densities: zeros.clone(),
            point_scores: zeros,
            weights: Array1::ones(rows),
            point_weights: Array1::ones(rows),
            seconds: 0.0,
        }
    }

    /// Row by row, which cancels how hard each row is.
    fn lead_over(&self, other: &Self) -> Estimate {
        Estimate::of(&(&self.log_densities - &other.log_densities), &self.weights)
    }

    fn title(&self) -> String {
        match self.name.as_str() {
            LINEAR => "the linear model".to_owned(),
            SHALLOW => "the shallow GP".to_owned(),
            other => format!("`{other}`"),
        }
    }
}

/// One model's line in a comparison.
#[derive(Debug)]
pub struct Standing<'a> {
    /// The model's name.
    pub name: &'a str,
    /// The held-out log-likelihood of a row.
    pub test_ll: Estimate,
    /// How far that is behind the best model's.
    pub behind_best: Estimate,
    /// The score that [`Comparison::point_score_name`] names.
    pub point_score: Estimate,
    /// The time spent in training, over all folds.
    pub seconds: f64,
}

/// The held-out scores of several models.
#[derive(Debug)]
pub struct Comparison {
    /// From the simplest. The first two are the linear model and the shallow GP.
    trials: Vec<Trial>,
    has_classes: bool,
}

impl Comparison {
    pub(super) fn new(trials: Vec<Trial>, has_classes: bool) -> Self {
        Self { trials, has_classes }
    }

    /// `accuracy` or `rmse`.
    pub fn point_score_name(&self) -> &'static str {
        if self.has_classes { "accuracy" } else { "rmse" }
    }

    /// Each model's scores, from the simplest model.
    pub fn standings(&self) -> impl Iterator<Item = Standing<'_>> {
        let winner = best(&self.trials);
        self.trials.iter().map(|trial| {
            let point_score = Estimate::of(&trial.point_scores, &trial.point_weights);
            Standing {
                name: &trial.name,
                test_ll: Estimate::of(&trial.log_densities, &trial.weights),
                behind_best: winner.lead_over(trial),
                point_score: if self.has_classes { point_score } else { point_score.root() },
                seconds: trial.seconds,
            }
        })
    }

    /// The name of the model with the highest log-likelihood.
    pub fn best(&self) -> &str {
        &best(&self.trials).name
    }

    /// Which model to use, in a sentence or two: the simplest that is within noise of the best.
    pub fn verdict(&self) -> String {
        let winner = best(&self.trials);
        let baselines = &self.trials[..2];
        let leader = winner.title();
        let Some(simple) = baselines.iter().find(|baseline| winner.lead_over(baseline).is_noise()) else {
            let rival = best(baselines);
            let lead = winner.lead_over(rival);
            let rival = rival.title();
            return format!("The deep model wins: {leader} leads {rival} by {lead} a row, which is more than noise.");
        };
        if simple.name == winner.name {
            return format!("The simple model wins: {leader} scores best, and nothing deep is needed here.");
        }
        let lead = winner.lead_over(simple);
        let simple = simple.title();
        format!("The difference is noise: {leader} leads {simple} by only {lead} a row. Use {simple}.")
    }
}

/// Of equals, the first.
fn best(trials: &[Trial]) -> &Trial {
    let mut best = &trials[0];
    for trial in trials {
        if trial.lead_over(best).mean > 0.0 {
            best = trial;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(means: [f64; 3]) -> String {
        let mut trials = Vec::new();
        for (index, name) in [LINEAR, SHALLOW, "dwp"].into_iter().enumerate() {
            let log_densities = Array1::from_shape_fn(100, |row| means[index] + ((row * (index + 1)) as f64).sin());
            trials.push(Trial { log_densities, ..Trial::new(name, 100) });
        }
        Comparison::new(trials, false).verdict()
    }

    #[test]
    fn the_verdict_prefers_the_simplest_model_within_noise() {
        assert!(verdict([1.0, 0.0, 0.0]).starts_with("The simple model wins: the linear model"));
        assert!(verdict([0.0, 1.0, 0.9]).starts_with("The simple model wins: the shallow GP"));
        assert!(verdict([0.0, 1.0, 1.1]).starts_with("The difference is noise"));
        assert!(verdict([0.0, 1.0, 1.1]).ends_with("Use the shallow GP."));
        assert!(verdict([0.0, 1.0, 1.5]).starts_with("The deep model wins: `dwp` leads the shallow GP"));
    }
}
