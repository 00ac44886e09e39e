//! What held-out scores say about which model to use.

use crate::estimate::Estimate;
use dkp_core::ndarray::Array1;

pub(super) const LINEAR: &str = "linear";
pub(super) const SHALLOW: &str = "gp";
/// What a fit would choose. It is one of the others in each fold, so it is no rival of theirs.
pub(super) const DEFAULT: &str = "default";

/// A model's scores for each row, from the fold in which it was held out.
#[derive(Debug)]
pub(super) struct Trial {
    name: String,
    pub log_densities: Array1<f64>,
    /// The mean squared error over the row's targets, or whether its class was right.
    pub point_scores: Array1<f64>,
    /// Zero for a row that was never held out.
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
            point_scores: zeros.clone(),
            weights: zeros.clone(),
            point_weights: zeros,
            seconds: 0.0,
        }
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
    /// Whether that gap is more than two standard errors.
    pub is_beyond_noise: bool,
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
    default: Option<Trial>,
    has_classes: bool,
    clusters: Vec<Vec<usize>>,
}

impl Comparison {
    pub(super) fn new(mut trials: Vec<Trial>, has_classes: bool, clusters: Vec<Vec<usize>>) -> Self {
        let default = trials.extract_if(.., |trial| trial.name == DEFAULT).next();
        Self { trials, default, has_classes, clusters }
    }

    /// `accuracy` or `rmse`.
    pub fn point_score_name(&self) -> &'static str {
        if self.has_classes { "accuracy" } else { "rmse" }
    }

    /// Each model's scores, from the simplest model.
    pub fn standings(&self) -> impl Iterator<Item = Standing<'_>> {
        let winner = self.best_of(&self.trials);
        self.trials.iter().chain(&self.default).map(|trial| {
            let point_score = Estimate::of(&trial.point_scores, &trial.point_weights, &self.clusters);
            let behind_best = self.lead(winner, trial);
            Standing {
                name: &trial.name,
                test_ll: Estimate::of(&trial.log_densities, &trial.weights, &self.clusters),
                behind_best,
                is_beyond_noise: !behind_best.is_noise(),
                point_score: if self.has_classes { point_score } else { point_score.root() },
                seconds: trial.seconds,
            }
        })
    }

    /// The name of the model with the highest log-likelihood.
    pub fn best(&self) -> &str {
        &self.best_of(&self.trials).name
    }

    /// Which model to use, in a few sentences: the simplest that is within noise of the best.
    pub fn verdict(&self) -> String {
        let Some(default) = &self.default else { return self.choice() };
        let gap = self.lead(self.best_of(&self.trials), default);
        let place = if gap.is_noise() {
            "is as good as the best, to within noise".into()
        } else {
            format!("is behind the best by {gap} a row")
        };
        format!("{} The model that a fit makes, `{DEFAULT}`, {place}.", self.choice())
    }

    fn choice(&self) -> String {
        let winner = self.best_of(&self.trials);
        let baselines = &self.trials[..2];
        let leader = winner.title();
        let Some(simple) = baselines.iter().find(|baseline| self.lead(winner, baseline).is_noise()) else {
            let rival = self.best_of(baselines);
            let lead = self.lead(winner, rival);
            let rival = rival.title();
            return format!("The deep model wins: {leader} leads {rival} by {lead} a row, which is more than noise.");
        };
        if simple.name == winner.name {
            return format!("The simple model wins: {leader} scores best, and nothing deep is needed here.");
        }
        let lead = self.lead(winner, simple);
        let simple = simple.title();
        format!("The difference is noise: {leader} leads {simple} by only {lead} a row. Use {simple}.")
    }

    /// Row by row, which cancels how hard each row is.
    fn lead(&self, trial: &Trial, other: &Trial) -> Estimate {
        Estimate::of(&(&trial.log_densities - &other.log_densities), &trial.weights, &self.clusters)
    }

    /// Of equals, the first.
    fn best_of<'a>(&self, trials: &'a [Trial]) -> &'a Trial {
        trials.iter().fold(&trials[0], |best, trial| if self.lead(trial, best).mean > 0.0 { trial } else { best })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(means: [f64; 3]) -> String {
        let mut trials = Vec::new();
        for (index, name) in [LINEAR, SHALLOW, "dwp"].into_iter().enumerate() {
            let log_densities = Array1::from_shape_fn(100, |row| means[index] + ((row * (index + 1)) as f64).sin());
            trials.push(Trial { log_densities, weights: Array1::ones(100), ..Trial::new(name, 100) });
        }
        Comparison::new(trials, false, (0..100).map(|row| vec![row]).collect()).verdict()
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
