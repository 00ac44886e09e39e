//! Which positions of some sequences matter.

use super::page::{Page, escaped};
use super::{Subject, spread};
use crate::output::rounded;
use dkp_models::Result;
use dkp_models::TokenKind;
use dkp_models::front_end::Influence;

const SHOWN: usize = 8;

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let schema = subject.fitted.schema();
    let Some((_, vocabulary)) = schema.sequence() else { return Ok(()) };
    page.section(
        "Which positions matter",
        "Each token is shaded by how the prediction changes when it is hidden: orange if it raises the prediction, and blue if it lowers it. \
         The darkest is the largest change in its sequence. A ? is a token that the model does not know.",
    );
    let gap = if vocabulary.kind() == TokenKind::Words { " " } else { "" };
    for row in spread(&subject.rows, SHOWN) {
        let Some(Influence { output, predicted, tokens }) = Influence::of(subject.fitted, subject.data, row)? else {
            continue;
        };
        let largest = tokens.iter().map(|(_, change)| change.abs()).fold(f64::MIN_POSITIVE, f64::max);
        let shaded = |(token, change): &(Option<String>, f64)| {
            let (colour, opacity) = (if *change > 0.0 { "230,140,0" } else { "70,150,230" }, change.abs() / largest);
            let text = escaped(token.as_deref().unwrap_or("?"));
            format!(
                "<span style=\"background:rgba({colour},{opacity:.2})\" title=\"{}\">{text}</span>",
                rounded(*change)
            )
        };
        let what = schema
            .classes()
            .map_or_else(|| schema.targets()[0].clone(), |all| format!("the probability of {}", all[output]));
        let number = subject.data.row_number(row);
        page.paragraph(&format!(
            "Row {number}: {what} is {}, and the largest change is {}.",
            rounded(predicted),
            rounded(largest)
        ));
        page.sequence(&Vec::from_iter(tokens.iter().map(shaded)).join(gap));
    }
    Ok(())
}
