//! What the default says of its own choices.

use super::design::Design;
use super::survey::Survey;
use crate::screening::wild;
use dkp_core::wording::rounded;
use dkp_core::{BatchSource, FieldKind, Schema};
use dkp_infer::SelfCheck;

/// Adds the chosen `design` to a check that has its scores. The user may have named the likelihoods.
pub(super) fn add_findings(
    check: &mut SelfCheck,
    survey: &Survey,
    design: &Design,
    are_named: bool,
    data: &dyn BatchSource,
) {
    (check.likelihood, check.depth) = (design.likelihood.name.clone(), design.depth);
    check.cycles = design.cycles.iter().map(|cycle| (cycle.column.clone(), cycle.period)).collect();
    let mut sentences = vec![choice_sentence(check)];
    sentences.extend(bound_sentence(check, survey, design, are_named));
    sentences.extend(check.cycles.iter().map(|(column, period)| cycle_sentence(column, *period, data.schema())));
    sentences.into_iter().for_each(|sentence| check.say(sentence));

    wild::report(&survey.wild_inputs, data, check);
    if let Some(axis) = design.ordered_columns.first().filter(|_| check.held_out_rows > 0 && data.row_order().is_none())
    {
        check.doubt(format!("The held-out rows lie among the others, so expect larger errors past the end of {axis}."));
    }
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

fn bound_sentence(check: &SelfCheck, survey: &Survey, design: &Design, are_named: bool) -> Option<String> {
    // The name of any other likelihood already says what its values can be.
    if !design.likelihood.has_local_scale {
        return None;
    }
    let (least, greatest) = survey.candidates.iter().find(|it| it.name == check.likelihood)?.component.range();
    let clause = |side: usize| {
        let bound = [check.lower, check.upper][side]?;
        let reason =
            if are_named { "as was asked" } else { survey.ends[side].reason([least, greatest][side] == bound) };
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
