//! How good the predictions of numbers are.

use super::Subject;
use super::chart::{Chart, Mark, bounds};
use super::page::Page;
use dkp_models::Result;

const LEVELS: [f64; 11] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let Subject { prediction, y, .. } = subject;
    let (mean, interval) = (prediction.mean(), prediction.interval(subject.level)?);
    let intervals = LEVELS.iter().map(|&level| prediction.interval(level)).collect::<Result<Vec<_>>>()?;
    for (target, name) in subject.fitted.schema().targets().iter().enumerate() {
        let cells: Vec<(usize, usize)> =
            (0..y.nrows()).map(|row| (row, target)).filter(|&at| !y[at].is_nan()).collect();
        if cells.is_empty() {
            continue;
        }
        page.section(&format!("Predictions of {name}"), "Grey lines show where a perfect model would lie.");

        let (low, high) = bounds(cells.iter().map(|&at| y[at]));
        let is_wide = subject.spans_decades(target);
        let observed = Chart::new("observed", "predicted")
            .logarithmic(is_wide, is_wide)
            .with(Mark::Guide([(low, low), (high, high)]))
            .with(Mark::Bars(cells.iter().map(|&at| [y[at], interval.lower[at], interval.upper[at]]).collect()))
            .with(Mark::Dots(cells.iter().map(|&at| (y[at], mean[at])).collect()));
        page.figure(&observed.svg()?, "Predicted against observed. Nearly every interval should cross the line.");

        let covered = |(&level, interval): (&f64, &dkp_models::Interval)| {
            let inside = cells.iter().filter(|&&at| (interval.lower[at]..=interval.upper[at]).contains(&y[at])).count();
            (level, inside as f64 / cells.len() as f64)
        };
        let curve: Vec<_> = LEVELS.iter().zip(&intervals).map(covered).collect();
        let calibration =
            Chart::new("level of the interval", "share of rows inside it").with(Mark::Guide([(0.0, 0.0), (1.0, 1.0)]));
        page.figure(
            &calibration.with(Mark::Line(curve.clone())).with(Mark::Dots(curve)).svg()?,
            "Calibration. Below the line the model is too sure, and above it too cautious.",
        );

        let (low, high) = bounds(cells.iter().map(|&at| mean[at]));
        let (title, perfect) = if is_wide { ("observed / predicted", 1.0) } else { ("observed − predicted", 0.0) };
        let residual = |at| if is_wide { y[at] / mean[at] } else { y[at] - mean[at] };
        let residuals = Chart::new("predicted", title)
            .logarithmic(is_wide, is_wide)
            .with(Mark::Guide([(low, perfect), (high, perfect)]))
            .with(Mark::Dots(cells.iter().map(|&at| (mean[at], residual(at))).collect()));
        page.figure(&residuals.svg()?, "Residuals. A trend is something that the model has missed.");
    }
    Ok(())
}
