//! Scores on held-out rows.

use serde::{Deserialize, Serialize};

/// Scores in the user's units, each a mean over the rows under their weights. Those that don't apply are `None`.
///
/// With several targets, `rmse`, `crps` and `coverage` pool them all, and [`targets`](Self::targets) has each one's own.
///
/// A censored row counts in `test_ll`, `coverage` and `concordance`. The other scores need its true value, so they describe only
/// the rows that were not censored, which are seldom typical.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The number of rows scored.
    pub rows: usize,
    /// The mean log predictive density of a row; higher is better.
    pub test_ll: f64,
    /// The root mean squared error of the predictive mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The continuous ranked probability score; lower is better.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crps: Option<f64>,
    /// The share of targets inside their central interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The share of rows whose likeliest class is the right one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// How many of the rows are censored, if any are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub censored: Option<usize>,
    /// If any row is censored: of the pairs of rows whose order is known, the share that the predictive means put in that
    /// order (Harrell's C). Guessing gives one half.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concordance: Option<f64>,
    /// R², the share of the targets' variance that the predictive mean explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r2: Option<f64>,
    /// Spearman's correlation between the predictive mean and the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spearman: Option<f64>,
    /// For two classes, the area under the ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// For two classes, the mean precision at the probability of each row of the rarer class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average_precision: Option<f64>,
    /// The share of the commonest class, which is the accuracy of always guessing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_rate: Option<f64>,
    /// How each class fares, in the model's order. A target that is predicted to be 0 or 1 has those two classes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<ClassScores>,
    /// The scores of each target, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetScores>,
}

impl Metrics {
    /// What always guessing the commonest class would score, if there are classes.
    pub fn base_rate_sentence(&self) -> Option<String> {
        let commonest = self.classes.iter().max_by(|a, b| a.share.total_cmp(&b.share))?;
        Some(format!("Always guessing `{}` would get {} right.", commonest.name, percent(commonest.share)))
    }

    /// The class with the least share, of those that some row has.
    pub fn rarest_class(&self) -> Option<&ClassScores> {
        self.classes.iter().filter(|class| class.rows > 0).min_by(|a, b| a.share.total_cmp(&b.share))
    }
}

/// How one class fares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ClassScores {
    /// Its name.
    pub name: String,
    /// The rows that have it.
    pub rows: usize,
    /// Their share of all rows.
    pub share: f64,
    /// The share of those rows in which it is the likeliest class.
    pub recall: Option<f64>,
    /// Of the rows in which it is the likeliest class, the share that have it.
    pub precision: Option<f64>,
    /// Its mean probability in the rows that have it. With no information, that is its share.
    pub probability: Option<f64>,
}

impl ClassScores {
    /// How it fares, as the rarest class.
    pub fn sentence(&self) -> String {
        let Self { name, rows, .. } = self;
        let Some((recall, probability)) = self.recall.zip(self.probability) else {
            return format!("The rarest class, `{name}`, is in none of those rows, so how it fares is not known.");
        };
        let [share, recall, probability] = [self.share, recall, probability].map(percent);
        let picked = match self.precision.map(percent) {
            Some(precision) => format!("It is picked in {recall} of them, and {precision} of its picks are right"),
            None => "It is never the likeliest class, so use its probability".to_owned(),
        };
        format!(
            "The rarest class, `{name}`, has {rows} of those rows ({share}), where its mean probability is {probability}. {picked}."
        )
    }
}

/// The scores of one of several targets, as [`Metrics`] defines them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TargetScores {
    /// Its name.
    pub name: String,
    /// The root mean squared error.
    pub rmse: f64,
    /// The continuous ranked probability score.
    pub crps: f64,
    /// The share inside their central interval.
    pub coverage: f64,
    /// The share of its variance that is explained, if it varies.
    pub r2: Option<f64>,
    /// Spearman's correlation, if both it and its predictions vary.
    pub spearman: Option<f64>,
}

/// A share in percent, with a decimal where rounding would hide much of it or of the rest.
pub fn percent(share: f64) -> String {
    let is_near_an_end = (1e-9..0.02).contains(&share.min(1.0 - share));
    format!("{:.*}%", usize::from(is_near_an_end), 100.0 * share)
}
