//! What a default fit says of itself.

use super::Search;
use super::held_out::{LEVEL, mean};
use super::trials::{Findings, Trial};
use super::wild::WildCell;
use crate::front_end::{percent, rounded};
use crate::prelude::*;

/// The wild cells that are recorded, and those that a sentence names.
const MOST_RECORDED: usize = 100;
const MOST_NAMED: usize = 3;
/// Scores on fewer rows than this are only a hint.
const FEW_ROWS: usize = 30;
/// The inputs say almost nothing if the model leaves this share of the squared error or the log loss of a constant.
const NOTHING: f64 = 0.95;
/// The concordance that goes with that share, for Gaussian targets.
const NO_ORDER: f64 = 0.57;
/// A linear model is worth a mention if its error is under this share of the chosen one's.
const LINEAR_LEAD: f64 = 0.95;
/// Coverage is in doubt if it is below this, and two standard errors below what it should be.
const LOW_COVERAGE: f64 = 0.91;

/// The check of a model that keeps `kept_rows` of the rows of `data`.
pub(super) fn self_check(search: &Search, findings: &Findings, kept_rows: usize, data: &dyn BatchSource) -> SelfCheck {
    let (design, schema, wild) = (&findings.design, data.schema(), &search.wild);
    let metrics = |trial: &Option<Trial>| trial.as_ref()?.tally.metrics(Some(schema)).ok();
    let (own, linear) = (metrics(&findings.best), metrics(&findings.linear));

    let mut check = own.as_ref().map_or_else(SelfCheck::default, |own| SelfCheck::of(own, linear.as_ref(), data));
    (check.likelihood, check.depth) = (design.likelihood.name.clone(), design.depth);
    let (lower, upper) = design.likelihood.component.range();
    [check.lower, check.upper] = [lower, upper].map(|bound| Some(bound).filter(|bound| bound.is_finite()));
    check.gain_from_depth = findings.depths.as_ref().and_then(|depths| {
        let [shallow, deep] = depths.each_ref().map(|scores| mean(scores, |row| row.loss));
        Some((shallow? - deep?) / shallow?.abs()).filter(|gain| gain.is_finite())
    });
    check.cycles = design.cycles.iter().map(|cycle| (cycle.column.clone(), cycle.period)).collect();
    let recorded = |cell: &WildCell| (data.row_number(cell.row), cell.column.clone(), cell.value);
    check.wild_cells = wild.iter().take(MOST_RECORDED).map(recorded).collect();
    check.copies = search.copies.as_ref().map_or(0, |copies| copies.total);

    check.doubts = match &own {
        Some(own) => doubts(own, linear.as_ref(), schema),
        None => vec!["It could not check itself on held-out rows, so treat its predictions with care.".into()],
    };
    check.doubts.extend(wild_sentences(wild, data));
    if kept_rows < design.rows {
        let counted = design.rows;
        check.doubts.push(format!("It has room for only {kept_rows} of the {counted} rows, which it took at random."));
    }
    if !design.ordered_columns.is_empty() && own.is_some() && data.row_order().is_none() {
        let axis = &design.ordered_columns[0];
        let doubt = format!("The held-out rows lie among the others, so expect larger errors past the end of {axis}.");
        check.doubts.push(doubt);
    }

    let mut sentences = own.as_ref().map(|own| score_sentences(own, linear.as_ref())).unwrap_or_default();
    sentences.extend(rule_sentence(&check, data));
    sentences.extend(check.rare_class.iter().map(ClassScores::sentence));
    sentences.push(choice_sentence(&check));
    sentences.extend(bound_sentence(&check, search, findings));
    sentences.extend(check.cycles.iter().map(|(column, period)| cycle_sentence(column, *period, schema)));
    sentences.extend(search.copies.iter().map(|copies| copies.sentence()));
    check.sentences = [sentences, check.doubts.clone()].concat();
    check
}

fn score_sentences(own: &Metrics, linear: Option<&Metrics>) -> Vec<String> {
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

fn bound_sentence(check: &SelfCheck, search: &Search, findings: &Findings) -> Option<String> {
    // The name of any other likelihood already says what its values can be.
    if !findings.design.likelihood.has_local_scale {
        return None;
    }
    let (least, greatest) = search.candidates.iter().find(|it| it.name == check.likelihood)?.component.range();
    let clause = |side: usize| {
        let bound = [check.lower, check.upper][side]?;
        let reason = match search.options.preset_likelihood() {
            Some(_) => "as was asked",
            None => search.ends[side].reason([least, greatest][side] == bound),
        };
        Some(format!("{} {bound}, {reason}", ["below", "above"][side]))
    };
    let clauses = Vec::from_iter((0..2).filter_map(clause));
    (!clauses.is_empty()).then(|| format!("It predicts nothing {}.", clauses.join(", and nothing ")))
}

fn cycle_sentence(column: &str, period: f64, schema: &Schema) -> String {
    let is_date = schema.fields().iter().any(|field| field.name() == column && *field.kind() == FieldKind::Date);
    format!(
        "It follows a cycle in {column}, with a period of about {}{}.",
        rounded(period),
        if is_date { " days" } else { "" }
    )
}

fn doubts(own: &Metrics, linear: Option<&Metrics>, schema: &Schema) -> Vec<String> {
    let of_one = |r2: Option<f64>| r2.is_some_and(|r2| 1.0 - r2 > NOTHING);
    let are_unexplained = |name: &&String| match target(own, name) {
        Some(scores) => of_one(scores.r2),
        None if own.accuracy.is_some() => entropy(own) > 0.0 && -own.test_ll > NOTHING * entropy(own),
        None if own.censored.is_some() => own.concordance.is_some_and(|share| share < NO_ORDER),
        None => schema.targets().len() == 1 && of_one(own.r2),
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
