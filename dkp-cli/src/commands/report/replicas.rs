//! Posterior predictive checks: the true targets beside tables that the model has made up for the same rows.

use super::Subject;
use super::chart::{Chart, Mark};
use super::page::{Page, escaped};
use crate::output::rounded;
use dkp_models::Result;
use dkp_models::front_end::PredictiveCheck;

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    // The rows that are not censored are no fair sample.
    if subject.data.target_bounds().is_some() {
        return Ok(());
    }
    for check in PredictiveCheck::of(&subject.prediction, subject.y.view()) {
        let name = &subject.fitted.schema().targets()[check.target];
        page.section(
            &format!("Would the model make up such values of {name}?"),
            "It has drawn a target for each of these rows, many times over. A true figure outside the range of the made-up ones shows what the model cannot imitate, though one in twenty is outside by chance.",
        );
        let band = check.quantiles.iter().map(|(share, found)| [*share, found.lowest, found.highest]).collect();
        let line = check.quantiles.iter().map(|(share, found)| (*share, found.observed)).collect();
        let is_wide = subject.spans_decades(check.target);
        let chart = Chart::new("share of the rows below", name)
            .logarithmic(false, is_wide)
            .with(Mark::Band(band))
            .with(Mark::Line(line));
        page.figure(&chart.svg()?, "The true values in order, and the band of the made-up ones.");
        let rows = check.statistics.iter().map(|(title, found)| {
            let [observed, lowest, highest] = [found.observed, found.lowest, found.highest].map(rounded);
            let remark = if found.is_outside() { "outside" } else { "" };
            format!(
                "<tr><th>{}</th><td>{observed}</td><td>{lowest} to {highest}</td><td>{remark}</td></tr>",
                escaped(title)
            )
        });
        page.figure(
            &format!("<table><tr><th></th><th>true</th><th>made up</th></tr>{}</table>", String::from_iter(rows)),
            "",
        );
    }
    Ok(())
}
