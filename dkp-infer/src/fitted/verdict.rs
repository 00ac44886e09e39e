//! Held-out scores in plain sentences, and the doubts that they raise.

use crate::predict::metrics::{Metrics, TargetScores, percent};
use dkp_core::BatchSource;
use dkp_core::wording::rounded;
use ndarray::Array1;

/// The share of the targets that a checked interval should cover.
pub(super) const LEVEL: f64 = 0.95;
/// Scores on fewer rows than this are only a hint.
const FEW_ROWS: usize = 30;
/// The inputs say almost nothing if the model leaves this share of the squared error or the log loss of a constant.
const NOTHING: f64 = 0.95;
/// A forecast follows its series if it leaves under this share of the whole series' variance.
const FOLLOWED: f64 = 0.5;
/// The concordance that goes with that share, for Gaussian targets.
const NO_ORDER: f64 = 0.57;
/// A linear model is worth a mention if its error is under this share of the chosen one's.
const LINEAR_LEAD: f64 = 0.95;
/// Coverage is in doubt if it is below this, and two standard errors below what it should be.
const LOW_COVERAGE: f64 = 0.91;

pub(super) fn score_sentences(own: &Metrics, linear: Option<&Metrics>) -> Vec<String> {
    // A score, and then the linear model's in brackets.
    let both = |score: &dyn Fn(&Metrics) -> Option<String>| {
        let beside = linear.and_then(score).map(|linear| format!(" (a linear model: {linear})"));
        Some(score(own)? + &beside.unwrap_or_default())
    };
    let (rows, coverage) = (own.rows, percent(own.coverage.unwrap_or(0.0)));
    let log_loss = both(&|metrics| Some(rounded(-metrics.test_ll))).unwrap_or_default();
    let mut sentences = Vec::new();
    if let Some(accuracy) = both(&|metrics| metrics.accuracy.map(percent)) {
        sentences.push(format!("On {rows} held-out rows, it gets {accuracy} right, with a log loss of {log_loss}."));
    } else if let Some(censored) = own.censored {
        let order = both(&|metrics| metrics.concordance.map(|share| format!("{share:.2}")));
        let order = order.map(|order| format!(" its concordance is {order},")).unwrap_or_default();
        sentences.push(format!(
            "On {rows} held-out rows, of which {censored} are censored,{order} its log loss is {log_loss}, and its 95% intervals cover {coverage}."
        ));
    } else if !own.targets.is_empty() {
        sentences.push(format!("It was checked on {rows} held-out rows."));
        for TargetScores { name, coverage, .. } in &own.targets {
            let rmse = both(&|metrics| target(metrics, name).map(|scores| rounded(scores.rmse))).unwrap_or_default();
            sentences
                .push(format!("For {name}, its RMSE is {rmse}, and its 95% intervals cover {}.", percent(*coverage)));
        }
    } else if let Some(rmse) = both(&|metrics| metrics.rmse.map(rounded)) {
        sentences.push(format!("On {rows} held-out rows, its RMSE is {rmse}, and its 95% intervals cover {coverage}."));
    }
    sentences.extend(own.base_rate_sentence());
    sentences
}

fn target<'a>(metrics: &'a Metrics, name: &str) -> Option<&'a TargetScores> {
    metrics.targets.iter().find(|target| target.name == name)
}

pub(super) fn rule_sentence(data: &dyn BatchSource) -> Option<String> {
    let rule = match (data.row_groups(), data.row_order()) {
        (Some(_), Some(_)) => "are the latest whole groups",
        (Some(_), None) => "are whole groups",
        (None, Some(_)) => "come after all that it was trained on",
        (None, None) => return None,
    };
    Some(format!("Those rows {rule}."))
}

pub(super) fn doubts(own: &Metrics, linear: Option<&Metrics>, data: &dyn BatchSource) -> Vec<String> {
    let schema = data.schema();
    // The latest rows of a series vary little among themselves, though a model had to follow its trend to get there.
    let follows_series = |name: &String, rmse: f64| {
        let column = schema.targets().iter().position(|target| target == name).unwrap_or(0);
        let known = Array1::from_iter(data.targets().column(column).iter().copied().filter(|y| !y.is_nan()));
        data.row_order().is_some() && rmse.powi(2) < FOLLOWED * known.var(0.0)
    };
    let of_one = |name: &String, r2: Option<f64>, rmse: f64| {
        r2.is_some_and(|r2| 1.0 - r2 > NOTHING) && !follows_series(name, rmse)
    };
    let are_unexplained = |name: &&String| match target(own, name) {
        Some(scores) => of_one(name, scores.r2, scores.rmse),
        None if own.accuracy.is_some() => entropy(own) > 0.0 && -own.test_ll > NOTHING * entropy(own),
        None if own.censored.is_some() => own.concordance.is_some_and(|share| share < NO_ORDER),
        None => schema.targets().len() == 1 && of_one(name, own.r2, own.rmse.unwrap_or(f64::INFINITY)),
    };
    let unexplained = schema.targets().iter().filter(are_unexplained);
    let mut doubts = Vec::from_iter(unexplained.map(|name| format!("These inputs say almost nothing about {name}.")));
    doubts.extend(linear.and_then(|linear| linear_doubt(own, linear)));

    let least = (LEVEL - 2.0 * (LEVEL * (1.0 - LEVEL) / own.rows as f64).sqrt()).min(LOW_COVERAGE);
    for TargetScores { name, .. } in own.targets.iter().filter(|target| target.coverage < least) {
        doubts.push(format!("The intervals of {name} cover too few rows, so take them as too narrow."));
    }
    if own.targets.is_empty() && own.coverage.is_some_and(|coverage| coverage < least) {
        doubts.push("The intervals cover too few rows, so take them as too narrow.".into());
    }
    if own.rows < FEW_ROWS {
        doubts.push("With so few rows, these scores are only a hint.".into());
    }
    doubts
}

fn linear_doubt(own: &Metrics, linear: &Metrics) -> Option<String> {
    if !own.targets.is_empty() {
        let is_worse =
            |own: &&TargetScores| target(linear, &own.name).is_some_and(|it| it.rmse < LINEAR_LEAD * own.rmse);
        let names = Vec::from_iter(own.targets.iter().filter(is_worse).map(|target| target.name.as_str()));
        return (!names.is_empty())
            .then(|| format!("A linear model did better on those rows for {}.", names.join(", ")));
    }
    let is_better = match own.rmse.zip(linear.rmse) {
        // Errors that are smaller by some share raise a log density by its logarithm.
        _ if own.censored.is_some() => own.test_ll < linear.test_ll + LINEAR_LEAD.ln(),
        Some((own, linear)) => linear < LINEAR_LEAD * own,
        None => -linear.test_ll < LINEAR_LEAD * -own.test_ll,
    };
    is_better.then(|| "A linear model did better on those rows.".into())
}

/// The log loss of knowing only how common each class is.
fn entropy(metrics: &Metrics) -> f64 {
    let shares = metrics.classes.iter().map(|class| class.share);
    shares.filter(|&share| share > 0.0).map(|share| -share * share.ln()).sum()
}
