//! What a fit found out about itself.

use serde::{Deserialize, Serialize};

/// How a default fit did on rows that it held out, what it chose, and what a user should be wary of.
///
/// The scores are those of a fit without the held-out rows. The final model has been trained on them too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SelfCheck {
    /// The rows that were held out and scored; zero if the table is too small to spare any.
    pub held_out_rows: usize,
    /// The root mean squared error, for numbers.
    pub rmse: Option<f64>,
    /// That of Bayesian linear regression.
    pub linear_rmse: Option<f64>,
    /// The share of targets inside their 95% intervals.
    pub coverage: Option<f64>,
    /// The share of rows whose likeliest class is the right one.
    pub accuracy: Option<f64>,
    /// That of Bayesian logistic regression.
    pub linear_accuracy: Option<f64>,
    /// Minus the mean log probability of the right class.
    pub log_loss: Option<f64>,
    /// That of Bayesian logistic regression.
    pub linear_log_loss: Option<f64>,
    /// The likelihood that was chosen, in a word or two.
    pub likelihood: String,
    /// The layers, counting the output.
    pub depth: usize,
    /// The share by which hidden layers lowered the held-out CRPS or log loss, if both depths were tried.
    pub gain_from_depth: Option<f64>,
    /// The cycles that the model has: each one's column, and its period in that column's units.
    pub cycles: Vec<(String, f64)>,
    /// The cells that lie far from all others in their column: each one's row number, column and value. Those of a target
    /// were left out of the fit.
    pub wild_cells: Vec<(usize, String, f64)>,
    /// The reasons for doubt, a sentence each.
    pub doubts: Vec<String>,
    /// All of this in plain sentences, ending with the doubts.
    pub sentences: Vec<String>,
}
