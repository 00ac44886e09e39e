//! What a fit found out about itself.

use super::verdict;
use crate::predict::metrics::{ClassScores, Metrics, TargetScores};
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Model};
use serde::{Deserialize, Serialize};

/// How a fit did on rows that it held out, what it chose, and what a user should be wary of.
///
/// The scores are those of a fit without the held-out rows. The final model has been trained on them too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SelfCheck {
    /// The rows that were held out and scored; zero if the table is too small to spare any.
    pub held_out_rows: usize,
    /// The root mean squared error, for numbers. It pools several targets, and leaves out censored rows.
    pub rmse: Option<f64>,
    /// That of Bayesian linear regression.
    pub linear_rmse: Option<f64>,
    /// The share of targets inside their 95% intervals.
    pub coverage: Option<f64>,
    /// The share of rows whose likeliest class is the right one.
    pub accuracy: Option<f64>,
    /// That of Bayesian logistic regression.
    pub linear_accuracy: Option<f64>,
    /// Minus the mean log-likelihood, for classes and for a censored target.
    pub log_loss: Option<f64>,
    /// That of the linear model.
    pub linear_log_loss: Option<f64>,
    /// For a censored target, the share of the pairs of rows that are put in the right order.
    pub concordance: Option<f64>,
    /// That of the linear model.
    pub linear_concordance: Option<f64>,
    /// The share of the commonest class.
    pub base_rate: Option<f64>,
    /// How the class that is rarest in the table fares.
    pub rare_class: Option<ClassScores>,
    /// The scores of each target, if there are several.
    pub targets: Vec<TargetScores>,
    /// The likelihood that was chosen, in a word or two.
    pub likelihood: String,
    /// The least value that is predicted, if there is one.
    pub lower: Option<f64>,
    /// The greatest.
    pub upper: Option<f64>,
    /// The layers of the deepest member, counting the output.
    pub depth: usize,
    /// The name, the weight and the depth of each member, if the default mixed any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<(String, f64, usize)>,
    /// The share by which the members with hidden layers lowered the held-out CRPS or log loss, if any were tried.
    pub gain_from_depth: Option<f64>,
    /// The cycles that the model has: each one's column, and its period in that column's units.
    pub cycles: Vec<(String, f64)>,
    /// How it forecast the latest rows, if they have dates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Forecast>,
    /// The cells that lie far from all others in their column: each one's row number, column and value. Those of a target
    /// were left out of the fit.
    pub wild_cells: Vec<(usize, String, f64)>,
    /// The rows that are exact copies of others, and so added no evidence.
    pub copies: usize,
    /// The reasons for doubt, a sentence each.
    pub doubts: Vec<String>,
    /// All of this in plain sentences, ending with the doubts.
    pub sentences: Vec<String>,
}

/// The scores on the latest rows of a model that saw only those before them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forecast {
    /// The column of dates.
    pub column: String,
    /// The rows that were forecast.
    pub rows: usize,
    /// The root mean squared error.
    pub rmse: f64,
    /// The share of the targets inside their 95% intervals.
    pub coverage: f64,
    /// The season in days and the RMSE of the best forecast that repeats the last season, if each row has a date of its own. A season of
    /// zero repeats the last value.
    pub naive: Option<(f64, f64)>,
}

impl SelfCheck {
    /// The share of the targets that the intervals are meant to cover.
    pub const LEVEL: f64 = verdict::LEVEL;

    /// The check of `model`, from its `own` scores on rows that were held out of `data` and those of any `linear` model.
    pub fn new(model: &Model, own: Option<&Metrics>, linear: Option<&Metrics>, data: &dyn BatchSource) -> Self {
        let mut check = own.map_or_else(Self::default, |own| Self::scores(own, linear, data));
        let (lower, upper) = model.likelihood().range();
        [check.lower, check.upper] = [lower, upper].map(|bound| Some(bound).filter(|bound| bound.is_finite()));
        (check.likelihood, check.depth) = (short_name(model.likelihood().typetag_name()).to_owned(), model.depth());
        let Some(own) = own else {
            check.doubt("It could not check itself on held-out rows, so treat its predictions with care.".into());
            return check;
        };
        check.sentences = verdict::score_sentences(own, linear);
        check
            .sentences
            .extend(verdict::rule_sentence(data).into_iter().chain(check.rare_class.iter().map(ClassScores::sentence)));
        verdict::doubts(own, linear, data).into_iter().for_each(|doubt| check.doubt(doubt));
        check
    }

    /// Adds a sentence, before the doubts.
    pub fn say(&mut self, sentence: String) {
        self.sentences.insert(self.sentences.len().saturating_sub(self.doubts.len()), sentence);
    }

    /// Adds a reason for doubt.
    pub fn doubt(&mut self, sentence: String) {
        self.sentences.push(sentence.clone());
        self.doubts.push(sentence);
    }

    fn scores(own: &Metrics, linear: Option<&Metrics>, data: &dyn BatchSource) -> Self {
        let log_loss =
            |metrics: &Metrics| (own.accuracy.is_some() || own.censored.is_some()).then_some(-metrics.test_ll);
        Self {
            held_out_rows: own.rows,
            rmse: own.rmse,
            linear_rmse: linear.and_then(|linear| linear.rmse),
            coverage: own.coverage,
            accuracy: own.accuracy,
            linear_accuracy: linear.and_then(|linear| linear.accuracy),
            log_loss: log_loss(own),
            linear_log_loss: linear.and_then(log_loss),
            concordance: own.concordance,
            linear_concordance: linear.and_then(|linear| linear.concordance),
            base_rate: own.base_rate,
            rare_class: rarest_class(data, own.classes.len()).map(|class| own.classes[class].clone()),
            targets: own.targets.clone(),
            ..Self::default()
        }
    }
}

/// The one of this many classes that the fewest rows have, of those that any has.
fn rarest_class(data: &dyn BatchSource, classes: usize) -> Option<usize> {
    let (mut counts, targets) = (vec![0.0; classes], data.targets());
    for row in data.counted_rows() {
        if let Some(count) = counts.get_mut(targets[[row, 0]] as usize) {
            *count += data.row_repeats().map_or(1.0, |repeats| repeats[row]);
        }
    }
    (0..classes).filter(|&class| counts[class] > 0.0).min_by(|&a, &b| counts[a].total_cmp(&counts[b]))
}
