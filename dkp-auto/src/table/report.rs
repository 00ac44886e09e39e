//! What the default says of its own choices.

use super::design::Design;
use super::search::Findings;
use super::survey::Survey;
use crate::screening::wild;
use dkp_core::wording::rounded;
use dkp_core::{BatchSource, FieldKind, Schema, SortByNumber};
use dkp_infer::{SelfCheck, percent};

/// Adds the `findings` to a check that has its scores, with those of any of several targets. The user may have named the likelihoods.
pub(super) fn add_findings(
    check: &mut SelfCheck,
    findings: &Findings,
    of_targets: &[(usize, Findings)],
    are_named: bool,
    data: &dyn BatchSource,
) {
    let Findings { survey, design, .. } = findings;
    let all = if of_targets.is_empty() { vec![findings] } else { of_targets.iter().map(|(_, own)| own).collect() };
    let shares = |own: &&Findings| {
        Vec::from_iter(
            own.members.iter().map(|(name, weight, depth)| (name.clone(), weight / all.len() as f64, *depth)),
        )
    };
    check.members = all.iter().flat_map(shares).collect();
    (check.likelihood, check.depth) =
        (design.likelihood.name.clone(), check.members.iter().map(|it| it.2).max().unwrap_or(design.depth));
    let [before, after] = [0, 1].map(|side| all.iter().filter_map(|own| Some(own.losses?[side])).sum::<f64>());
    check.gain_from_depth = Some((before - after) / before.abs()).filter(|gain| gain.is_finite());
    check.cycles = design.cycles.iter().map(|cycle| (cycle.column.clone(), cycle.period)).collect();

    let mut sentences = Vec::new();
    if of_targets.is_empty() {
        sentences.push(format!("It takes the target as {}.", check.likelihood));
        sentences.extend(mixture(&findings.members).map(|mixture| format!("It is {mixture}.")));
    }
    for (target, own) in of_targets {
        let (name, likelihood) = (&data.schema().targets()[*target], &own.design.likelihood.name);
        let members =
            Vec::from_iter(own.members.iter().map(|(own, weight, depth)| {
                (own.trim_end_matches(&format!(" for {name}")).to_owned(), *weight, *depth)
            }));
        sentences.extend(mixture(&members).map(|mixture| format!("It takes {name} as {likelihood}, under {mixture}.")));
    }
    sentences.extend(depth_sentence(check));
    sentences.extend(bound_sentence(check, survey, design, are_named));
    sentences.extend(check.cycles.iter().map(|(column, period)| cycle_sentence(column, *period, data.schema())));
    sentences.into_iter().for_each(|sentence| check.say(sentence));

    wild::report(&survey.wild_inputs, data, check);
    let is_untried = check.held_out_rows > 0 && data.row_order().is_none() && check.forecast.is_none();
    if let Some(axis) = design.ordered_columns.first().filter(|_| is_untried) {
        check.doubt(format!("The held-out rows lie among the others, so expect larger errors past the end of {axis}."));
    }
}

fn mixture(members: &[(String, f64, usize)]) -> Option<String> {
    let mut members = members.to_vec();
    members.sort_by_number(|member| -member.1);
    let shares = Vec::from_iter(members.iter().map(|(name, weight, _)| format!("{name} ({})", percent(*weight))));
    Some(match shares.split_last()? {
        (_, []) => members[0].0.clone(),
        (last, others) => format!("a mixture of {} and {last}", others.join(", ")),
    })
}

fn depth_sentence(check: &SelfCheck) -> Option<String> {
    let (gain, deep) = (check.gain_from_depth?, check.members.iter().filter(|(_, _, depth)| *depth > 1));
    let Some(weight) = deep.map(|(_, weight, _)| *weight).reduce(|sum, weight| sum + weight) else {
        return Some("Members with hidden layers got no weight, since they did not clearly help.".into());
    };
    let (direction, size) = (if gain > 0.0 { "lower" } else { "raise" }, format!("{:.1}", 100.0 * gain.abs()));
    let effect = match &size[..] {
        "0.0" => "do not change the held-out loss".to_owned(),
        _ => format!("{direction} the held-out loss by {size}%"),
    };
    Some(format!("Members with hidden layers got {} of the weight, and {effect}.", percent(weight)))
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
