//! How good the predictions of classes are.

use super::chart::{Chart, Mark};
use super::page::{Page, escaped};
use super::{Subject, spread};
use dkp_models::Result;
use dkp_models::front_end::{SortByNumber, Truth, percent};
use std::collections::HashMap;
use std::fmt::Write;

const BINS: usize = 10;
const SHOWN_CLASSES: usize = 30;
const BLOCK_ROWS: usize = 2_048;
const CURVE_POINTS: usize = 400;
const THRESHOLDS: [f64; 7] = [0.9, 0.7, 0.5, 0.3, 0.1, 0.03, 0.01];

pub(super) fn add(page: &mut Page, subject: &Subject<'_>) -> Result<()> {
    let classes = subject.fitted.schema().classes().unwrap_or_default();
    let mut totals = vec![0; classes.len()];
    subject.data.targets().iter().filter(|truth| !truth.is_nan()).for_each(|&truth| totals[truth as usize] += 1);
    let mut by_count = Vec::from_iter(0..classes.len());
    by_count.sort_by_number(|&class| -(totals[class] as f64));
    let rarest = by_count.iter().copied().rfind(|&class| totals[class] > 0).unwrap_or(0);

    let (mut counts, mut bins, mut of_rarest) = (HashMap::new(), [(0.0, 0.0, 0.0); BINS], Vec::new());
    // A graph's nodes are predicted all together.
    let is_graph = subject.data.adjacency().is_some();
    let rows = if is_graph { subject.rows.clone() } else { subject.data.rows_with_targets() };
    for block in rows.chunks(if is_graph { usize::MAX } else { BLOCK_ROWS }) {
        let prediction = if rows.len() == subject.rows.len() && rows.len() == block.len() {
            subject.prediction.clone()
        } else {
            subject.fitted.predict_rows(subject.data, block)?
        };
        let (labels, probabilities) = (prediction.labels().unwrap_or_default(), prediction.mean());
        let truths = Truth::new(subject.data, block).exact;
        for (row, (&label, &truth)) in labels.iter().zip(&truths).enumerate().filter(|(_, (_, truth))| !truth.is_nan())
        {
            *counts.entry((truth as usize, label)).or_insert(0) += 1;
            let confidence = probabilities[[row, label]];
            let bin = &mut bins[((confidence * BINS as f64) as usize).min(BINS - 1)];
            *bin = (bin.0 + 1.0, bin.1 + confidence, bin.2 + f64::from(label as f64 == truth));
            of_rarest.push((probabilities[[row, rarest]], truth as usize == rarest));
        }
    }
    page.section("Predictions", &format!("From all {} rows.", of_rarest.len()));
    by_count.truncate(SHOWN_CLASSES);
    by_count.sort_unstable();
    page.figure(
        &confusion(classes, &by_count, &counts),
        "The confusion matrix: true classes down, predicted ones across.",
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
    precision_and_recall(page, &classes[rarest], of_rarest)
}

/// From each row's probability of a class, and whether it has that class.
fn precision_and_recall(page: &mut Page, name: &str, mut rows: Vec<(f64, bool)>) -> Result<()> {
    rows.sort_by_number(|row| -row.0);
    let total = rows.iter().filter(|(_, has_it)| *has_it).count() as f64;
    // For each threshold: itself, the recall and the precision.
    let (mut curve, mut labelled, mut found) = (Vec::new(), 0.0, 0.0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        labelled += tied.len() as f64;
        found += tied.iter().filter(|(_, has_it)| *has_it).count() as f64;
        curve.push([tied[0].0, found / total, found / labelled]);
    }
    let share = total / labelled;
    page.section(
        &format!("Finding {name}"),
        &format!("This is the rarest class, with {} of the rows. A lower threshold for its probability finds more of them (recall), but more of the rows that it labels are false alarms (precision).", percent(share)),
    );
    let points = spread(&Vec::from_iter(0..curve.len()), CURVE_POINTS).into_iter().chain([curve.len() - 1]);
    let chart = Chart::new("recall", "precision")
        .showing([0.0, 1.0])
        .with(Mark::Guide([(0.0, share), (1.0, share)]))
        .with(Mark::Line(points.map(|at| (curve[at][1], curve[at][2])).collect()));
    page.figure(&chart.svg()?, "Precision against recall. The grey line is what guessing gets.");
    let line = |threshold: &f64| {
        let [_, recall, precision] = curve.iter().rfind(|[own, ..]| own >= threshold)?;
        Some(vec![threshold.to_string(), percent(*recall), percent(*precision)])
    };
    let headings = ["threshold", "recall", "precision"].map(str::to_owned).to_vec();
    page.table(
        [headings].into_iter().chain(THRESHOLDS.iter().filter_map(line)),
        "What each threshold would give on these rows.",
    );
    Ok(())
}

/// The classes that are not `shown` share a last row and column.
fn confusion(classes: &[String], shown: &[usize], counts: &HashMap<(usize, usize), usize>) -> String {
    let mut names = Vec::from_iter(shown.iter().map(|&class| classes[class].clone()));
    names.extend((shown.len() < classes.len()).then(|| format!("{} others", classes.len() - shown.len())));
    let place = |class: &usize| shown.binary_search(class).unwrap_or(shown.len());
    let mut rows = vec![vec![0; names.len()]; names.len()];
    counts.iter().for_each(|((truth, label), count)| rows[place(truth)][place(label)] += count);

    let heading = |name: &String| format!("<th>{}</th>", escaped(name));
    let mut table = format!("<table><tr><th></th>{}</tr>", names.iter().map(heading).collect::<String>());
    for (name, row) in names.iter().zip(rows) {
        let total = row.iter().sum::<usize>().max(1) as f64;
        let cell = |count: &usize| {
            format!("<td style=\"background:rgba(42,111,176,{:.2})\">{count}</td>", 0.6 * *count as f64 / total)
        };
        let _ = write!(table, "<tr>{}{}</tr>", heading(name), row.iter().map(cell).collect::<String>());
    }
    table + "</table>"
}
