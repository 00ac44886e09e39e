//! Why a few rows are predicted as they are.

use super::Subject;
use super::page::{Page, escaped};
use crate::cells::written;
use crate::output::rounded;
use dkp_models::front_end::SortByNumber;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_models::{FieldKind, Result, Threshold};

/// An explanation takes time that grows as the square of the columns.
const MOST_COLUMNS: usize = 100;
const SHOWN_COLUMNS: usize = 7;

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let (explainer, schema) = (Explainer::new(subject.fitted)?, subject.fitted.schema());
    let columns = explainer.columns();
    if columns.len() > MOST_COLUMNS {
        return Ok(());
    }
    let output = Threshold::new(subject.fitted, None, 0.5).map_or(0, |threshold| threshold.class);
    let title = schema
        .classes()
        .map_or_else(|| schema.targets()[0].clone(), |classes| format!("the probability of {}", classes[output]));
    let (means, mut order) = (subject.prediction.mean(), Vec::from_iter(0..subject.rows.len()));
    order.sort_by_number(|&row| means[[row, output]]);
    let mut picked = vec![order[0], order[order.len() / 2], order[order.len() - 1]];
    picked.dedup();
    let rows = Vec::from_iter(picked.iter().map(|&at| subject.rows[at]));
    let offsets = subject.data.row_offsets().map(|all| all.select(Axis(0), &rows));
    let found = explainer.of(&subject.x.select(Axis(0), &picked), offsets.as_ref().map(|all| all.view()))?;
    let shares = found.shares.index_axis(Axis(1), output);
    let widest = shares.fold(f64::MIN_POSITIVE, |widest, share| widest.max(share.abs()));

    page.section("Why these predictions", &format!("The rows with the lowest, the middle and the highest prediction of {title}. Each column's Shapley share is how far its value moves that from the prediction of a typical row."));
    let fields = schema.columns();
    for (place, (&at, shares)) in picked.iter().zip(shares.outer_iter()).enumerate() {
        let label = |name: &str| match fields.iter().find(|(field, _)| field.name() == name) {
            Some((field, inputs)) => match field.decode(subject.x.slice(s![at, inputs.clone()])) {
                cell if cell.is_nan() => format!("{name}: unknown"),
                cell if *field.kind() == FieldKind::Number && cell.fract() != 0.0 => {
                    format!("{name}: {}", rounded(cell))
                }
                cell => format!("{name}: {}", written(field, cell)),
            },
            None => name.to_owned(),
        };
        let mut ranked = Vec::from_iter(columns.iter().zip(shares).map(|(name, &share)| (label(name), share)));
        ranked.sort_by_number(|(_, share)| -share.abs());
        let others = ranked.split_off(ranked.len().min(SHOWN_COLUMNS));
        ranked.extend(
            (!others.is_empty())
                .then(|| (format!("{} more", others.len()), others.iter().map(|(_, share)| share).sum())),
        );
        let line = |(label, share): &(String, f64)| {
            let (width, class) =
                (50.0 * (share.abs() / widest).min(1.0), if *share < 0.0 { "bar down" } else { "bar" });
            let start = if *share < 0.0 { 50.0 - width } else { 50.0 };
            let bar = format!("<div class=\"{class}\" style=\"margin-left:{start:.0}%;width:{width:.0}%\"></div>");
            format!("<tr><th>{}</th><td>{}</td><td>{bar}</td></tr>", escaped(label), rounded(*share))
        };
        let (number, base, mean) =
            (subject.data.row_number(rows[place]), found.base[[place, output]], found.mean[[place, output]]);
        page.figure(
            &format!("<table class=\"shares\">{}</table>", String::from_iter(ranked.iter().map(line))),
            &format!("Row {number}: from a base of {} to {}.", rounded(base), rounded(mean)),
        );
    }
    Ok(())
}
