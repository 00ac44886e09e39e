//! What a default fit says of itself.

use super::Search;
use super::held_out::{CellScore, LEVEL, RowScore, mean};
use super::trials::Findings;
use super::wild::WildCell;
use crate::front_end::rounded;
use crate::prelude::*;

/// The wild cells that are recorded, and those that a sentence names.
const MOST_RECORDED: usize = 100;
const MOST_NAMED: usize = 3;
/// Scores on fewer rows than this are only a hint.
const FEW_ROWS: usize = 30;
/// The inputs say almost nothing if the model leaves this share of the squared error or the log loss of a constant.
const NOTHING: f64 = 0.95;
/// A linear model is worth a mention if its error is under this share of the chosen one's.
const LINEAR_LEAD: f64 = 0.95;
/// Coverage is in doubt if it is below this, and two standard errors below what it should be.
const LOW_COVERAGE: f64 = 0.91;

/// The check of a model that keeps `kept_rows` of the rows of `data`.
pub(super) fn self_check(search: &Search, findings: &Findings, kept_rows: usize, data: &dyn BatchSource) -> SelfCheck {
    let (design, schema, wild) = (&findings.design, data.schema(), &search.wild);
    let scores = findings.best.as_ref().map_or(&[][..], |trial| &trial.scores);
    let linear = findings.linear.as_ref().map_or(&[][..], |trial| &trial.scores);

    let mut check = SelfCheck::default();
    check.held_out_rows = scores.len();
    let share_right = |scores| over_cells(scores, |cell| f64::from(cell.is_right));
    if schema.classes().is_some() {
        (check.accuracy, check.linear_accuracy) = (share_right(scores), share_right(linear));
        [check.log_loss, check.linear_log_loss] = [scores, linear].map(|scores| mean(scores, |row| Some(row.log_loss)));
    } else {
        let rmse = |scores| over_cells(scores, |cell| (cell.truth - cell.guess).powi(2)).map(f64::sqrt);
        (check.rmse, check.linear_rmse, check.coverage) = (rmse(scores), rmse(linear), share_right(scores));
    }
    (check.likelihood, check.depth) = (design.likelihood.name.clone(), design.depth);
    check.gain_from_depth = findings.depths.as_ref().and_then(|depths| {
        let [shallow, deep] = depths.each_ref().map(|scores| mean(scores, |row| Some(row.loss)));
        Some((shallow? - deep?) / shallow?.abs()).filter(|gain| gain.is_finite())
    });
    check.cycles = design.cycles.iter().map(|cycle| (cycle.column.clone(), cycle.period)).collect();
    let recorded = |cell: &WildCell| (data.row_number(cell.row), cell.column.clone(), cell.value);
    check.wild_cells = wild.iter().take(MOST_RECORDED).map(recorded).collect();

    check.doubts = doubts(&check, scores, schema);
    check.doubts.extend(wild_sentences(wild, data));
    let counted = design.rows;
    if kept_rows < counted {
        check.doubts.push(format!("It has room for only {kept_rows} of the {counted} rows, which it took at random."));
    }
    if !design.ordered_columns.is_empty() && !scores.is_empty() && data.row_order().is_none() {
        let axis = &design.ordered_columns[0];
        let doubt = format!("The held-out rows lie among the others, so expect larger errors past the end of {axis}.");
        check.doubts.push(doubt);
    }
    let sentences =
        score_sentence(&check).into_iter().chain(rule_sentence(&check, data)).chain([choice_sentence(&check)]);
    let sentences =
        sentences.chain(check.cycles.iter().map(|(column, period)| cycle_sentence(column, *period, schema)));
    let sentences = sentences.chain(search.copies.iter().map(|copies| copies.sentence()));
    check.sentences = sentences.chain(check.doubts.iter().cloned()).collect();
    check
}

/// The mean of `value` over the rows, and within each over its known targets.
fn over_cells(scores: &[RowScore], value: impl Fn(&CellScore) -> f64) -> Option<f64> {
    mean(scores, |row| {
        let known = row.cells.iter().flatten().count();
        (known > 0).then(|| row.cells.iter().flatten().map(&value).sum::<f64>() / known as f64)
    })
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn score_sentence(check: &SelfCheck) -> Option<String> {
    let rows = check.held_out_rows;
    let beside = |linear: Option<String>| linear.map_or(String::new(), |linear| format!(" (a linear model: {linear})"));
    if let Some((accuracy, loss)) = check.accuracy.zip(check.log_loss) {
        let (linear_accuracy, linear_loss) =
            (beside(check.linear_accuracy.map(percent)), beside(check.linear_log_loss.map(rounded)));
        let (accuracy, loss) = (percent(accuracy), rounded(loss));
        return Some(format!(
            "On {rows} held-out rows, it gets {accuracy} right{linear_accuracy}, with a log loss of {loss}{linear_loss}."
        ));
    }
    let (rmse, linear, coverage) =
        (rounded(check.rmse?), beside(check.linear_rmse.map(rounded)), percent(check.coverage?));
    Some(format!("On {rows} held-out rows, its RMSE is {rmse}{linear}, and its 95% intervals cover {coverage}."))
}

fn rule_sentence(check: &SelfCheck, data: &dyn BatchSource) -> Option<String> {
    let rule = match (data.row_groups(), data.row_order()) {
        (Some(_), Some(_)) => "are the latest whole groups",
        (Some(_), None) => "are whole groups",
        (None, Some(_)) => "come after all that it was trained on",
        (None, None) => return None,
    };
    (check.held_out_rows > 0).then(|| format!("Those rows {rule}."))
}

fn choice_sentence(check: &SelfCheck) -> String {
    let reason = match check.gain_from_depth {
        Some(gain) if check.depth > 1 && gain > 0.0 => {
            format!(", which lowers the held-out loss by {:.1}%", 100.0 * gain)
        }
        Some(gain) if check.depth > 1 => format!(", which raises the held-out loss by {:.1}%", -100.0 * gain),
        Some(_) => ", since a hidden layer did not clearly help".to_owned(),
        None => String::new(),
    };
    format!("It takes the target as {}, and has depth {}{reason}.", check.likelihood, check.depth)
}

fn cycle_sentence(column: &str, period: f64, schema: &Schema) -> String {
    let is_date = schema.fields().iter().any(|field| field.name() == column && *field.kind() == FieldKind::Date);
    format!(
        "It follows a cycle in {column}, with a period of about {}{}.",
        rounded(period),
        if is_date { " days" } else { "" }
    )
}

fn doubts(check: &SelfCheck, scores: &[RowScore], schema: &Schema) -> Vec<String> {
    let mut doubts = Vec::new();
    let rows = check.held_out_rows;
    if rows == 0 {
        return vec!["It could not check itself on held-out rows, so treat its predictions with care.".into()];
    }
    for (target, name) in schema.targets().iter().enumerate() {
        let left = match check.log_loss {
            Some(loss) => Some(loss / entropy(scores, schema.classes().map_or(0, <[String]>::len))),
            None => unexplained_share(scores, target),
        };
        if left.is_some_and(|left| left.is_finite() && left > NOTHING) {
            doubts.push(format!("These inputs say almost nothing about {name}."));
        }
    }
    let errors = check.rmse.zip(check.linear_rmse).or(check.log_loss.zip(check.linear_log_loss));
    if errors.is_some_and(|(own, linear)| linear < LINEAR_LEAD * own) {
        doubts.push("A linear model did better on those rows.".into());
    }
    let least = (LEVEL - 2.0 * (LEVEL * (1.0 - LEVEL) / rows as f64).sqrt()).min(LOW_COVERAGE);
    if check.coverage.is_some_and(|coverage| coverage < least) {
        doubts.push("The intervals cover too few rows, so take them as too narrow.".into());
    }
    if rows < FEW_ROWS {
        doubts.push("With so few rows, these scores are only a hint.".into());
    }
    doubts
}

/// The mean squared error of one target, over its variance.
fn unexplained_share(scores: &[RowScore], target: usize) -> Option<f64> {
    let of = |value: &dyn Fn(CellScore) -> f64| mean(scores, |row| row.cells[target].map(value));
    let centre = of(&|cell| cell.truth)?;
    Some(of(&|cell| (cell.truth - cell.guess).powi(2))? / of(&|cell| (cell.truth - centre).powi(2))?)
}

/// The log loss of knowing only how common each class is.
fn entropy(scores: &[RowScore], classes: usize) -> f64 {
    let shares = (0..classes).filter_map(|class| over_cells(scores, |cell| f64::from(cell.truth == class as f64)));
    shares.filter(|&share| share > 0.0).map(|share| -share * share.ln()).sum()
}

/// A sentence for the wild targets and one for the wild inputs, if there are any.
pub(super) fn wild_sentences(wild: &[WildCell], data: &dyn BatchSource) -> Vec<String> {
    let (targets, inputs): (Vec<&WildCell>, Vec<&WildCell>) = wild.iter().partition(|cell| cell.target.is_some());
    let sentence = |(cells, fate): (Vec<&WildCell>, &str)| {
        let place = |cell: &&WildCell| format!("{} = {} in row {}", cell.column, cell.value, data.row_number(cell.row));
        let places = crate::front_end::abridged(&Vec::from_iter(cells.iter().map(place)), MOST_NAMED);
        (!cells.is_empty()).then(|| format!("Far from all other values in the column, and {fate}: {places}."))
    };
    [(targets, "left out of the fit"), (inputs, "worth checking")].into_iter().filter_map(sentence).collect()
}
