//! How good the predictions of classes are.

use super::Subject;
use super::chart::{Chart, Mark};
use super::page::{Page, escaped};
use dkp_models::Result;
use std::collections::HashMap;
use std::fmt::Write;

const BINS: usize = 10;
const SHOWN_CLASSES: usize = 30;

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let (labels, probabilities) = (subject.prediction.labels().unwrap_or_default(), subject.prediction.mean());
    let (mut counts, mut bins) = (HashMap::new(), [(0.0, 0.0, 0.0); BINS]);
    for (row, (&label, &truth)) in labels.iter().zip(&subject.y).enumerate().filter(|(_, (_, truth))| !truth.is_nan()) {
        *counts.entry((truth as usize, label)).or_insert(0) += 1;
        let confidence = probabilities[[row, label]];
        let bin = &mut bins[((confidence * BINS as f64) as usize).min(BINS - 1)];
        *bin = (bin.0 + 1.0, bin.1 + confidence, bin.2 + f64::from(label as f64 == truth));
    }
    page.section("Predictions", &format!("From {} rows.", counts.values().sum::<usize>()));
    let classes = subject.fitted.schema().classes().unwrap_or_default();
    let cut = if classes.len() > SHOWN_CLASSES {
        format!(" Only the first {SHOWN_CLASSES} classes are shown.")
    } else {
        String::new()
    };
    page.figure(
        &confusion(&classes[..classes.len().min(SHOWN_CLASSES)], &counts),
        &format!("The confusion matrix: true classes down, predicted ones across.{cut}"),
    );

    let filled = || {
        bins.iter()
            .filter(|bin| bin.0 > 0.0)
            .map(|&(count, confidence, right)| (count, confidence / count, right / count))
    };
    let span = |(count, confidence, right): (f64, f64, f64)| {
        let error = 1.0 / count.sqrt();
        [confidence, (right - error).max(0.0), (right + error).min(1.0)]
    };
    let points: Vec<_> = filled().map(|(_, confidence, right)| (confidence, right)).collect();
    let chart = Chart::new("probability of the predicted class", "share that are right")
        .with(Mark::Guide([(0.0, 0.0), (1.0, 1.0)]))
        .with(Mark::Bars(filled().map(span).collect()))
        .with(Mark::Line(points.clone()))
        .with(Mark::Dots(points));
    page.figure(&chart.svg()?, "The reliability diagram. Below the line the model is too sure. Bars are ±1/√rows.");
    Ok(())
}

fn confusion(classes: &[String], counts: &HashMap<(usize, usize), usize>) -> String {
    let heading = |class: &String| format!("<th>{}</th>", escaped(class));
    let mut table = format!("<table><tr><th></th>{}</tr>", classes.iter().map(heading).collect::<String>());
    for (truth, class) in classes.iter().enumerate() {
        let row: Vec<usize> =
            (0..classes.len()).map(|label| counts.get(&(truth, label)).copied().unwrap_or(0)).collect();
        let total = row.iter().sum::<usize>().max(1) as f64;
        let cell = |count: &usize| {
            format!("<td style=\"background:rgba(42,111,176,{:.2})\">{count}</td>", 0.6 * *count as f64 / total)
        };
        let _ = write!(table, "<tr>{}{}</tr>", heading(class), row.iter().map(cell).collect::<String>());
    }
    table + "</table>"
}
