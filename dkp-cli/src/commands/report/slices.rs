//! The prediction as one input changes.

use super::Subject;
use super::chart::{Chart, Mark, bounds, key, shortened};
use super::inputs::Column;
use super::page::Page;

use dkp_models::front_end::{self, SortByNumber, percent};
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_models::{FieldKind, Result, Threshold};

const SLICED: usize = 6;
const SLICE_POINTS: usize = 60;
const SLICED_CATEGORIES: usize = 8;
const SHOWN_CLASSES: usize = 4;
const SHOWN_TARGETS: usize = 4;
/// The letters that fit along an axis.
const AXIS_LETTERS: usize = 42;
/// One value in this many is left out at each end of a column, so that an outlier does not set the axis.
const TRIMMED: usize = 100;

/// Some rows that differ only in one column, with their predictions.
struct Slice<'a> {
    column: &'a Column,
    /// Where each stands on the axis: categories at 0, 1, 2, …, and numbers at their own values.
    places: Vec<f64>,
    words: Vec<&'a str>,
    prediction: Prediction,
    /// For each target, each row's interval for its expected value.
    signals: Vec<Option<Vec<[f64; 2]>>>,
}

pub(super) fn add(page: &mut Page, subject: &Subject<'_>, ranked: &[Column]) -> Result<()> {
    let (usual, schema) = (typical_row(subject), subject.fitted.schema());
    let slices = ranked.iter().take(SLICED).map(|column| Slice::new(subject, column, &usual));
    let slices = slices.collect::<Result<Vec<_>>>()?;
    let bands = match schema.classes() {
        Some(_) => String::new(),
        None => format!(
            " The dark band is the uncertainty of the effect, which more data would narrow. The light one adds the noise, and should hold {} of new values.",
            percent(subject.level)
        ),
    };
    page.section("One input at a time", &format!("The prediction as one column changes and the others stay as they are in the most typical row. All panels have one scale.{bands} They show what the model has learned, not what causes what."));

    if let Some(classes) = schema.classes() {
        let shown = shown_classes(subject, classes.len());
        let title = match shown[..] {
            [sole] => format!("probability of {}", classes[sole]),
            _ => {
                page.key(&key(shown.iter().map(|&class| &*classes[class])));
                "probability".to_owned()
            }
        };
        let marks = |slice: &Slice<'_>| {
            Vec::from_iter(shown.iter().enumerate().map(|(colour, &class)| (colour, slice.mean(class))))
        };
        return panels(page, &slices, slices.iter().map(marks).collect(), |name| {
            Chart::new(name, &title).showing([0.0])
        });
    }
    for (target, title) in schema.targets().iter().enumerate().take(SHOWN_TARGETS) {
        let marks = |slice: &Slice<'_>| {
            let ends = slice.prediction.interval(subject.level)?;
            let noisy =
                ends.lower.column(target).into_iter().zip(ends.upper.column(target)).map(|(&low, &high)| [low, high]);
            let spans = [Some(noisy.collect()), slice.signals[target].clone()].into_iter().flatten().enumerate();
            Ok(Vec::from_iter(
                spans
                    .map(|(layer, ends)| slice.spans(&ends, layer > 0))
                    .chain([slice.mean(target)])
                    .map(|mark| (0, mark)),
            ))
        };
        let is_wide = subject.spans_decades(target);
        panels(page, &slices, slices.iter().map(marks).collect::<Result<_>>()?, |name| {
            Chart::new(name, title).logarithmic(false, is_wide)
        })?;
    }
    Ok(())
}

/// A chart of each slice's marks in their colours, all on one scale.
fn panels(
    page: &mut Page,
    slices: &[Slice<'_>],
    marks: Vec<Vec<(usize, Mark)>>,
    blank: impl Fn(&str) -> Chart,
) -> Result<()> {
    let (low, high) = bounds(marks.iter().flatten().flat_map(|(_, mark)| mark.points()).map(|(_, y)| y));
    for (Slice { column, words, .. }, marks) in slices.iter().zip(marks) {
        let chart = blank(column.field.name()).showing([low, high]).over_dates(*column.field.kind() == FieldKind::Date);
        let chart = chart.over_words(words.iter().map(|word| shortened(word, AXIS_LETTERS / words.len())).collect());
        page.figure(&marks.into_iter().fold(chart, |chart, (colour, mark)| chart.in_colour(colour, mark)).svg()?, "");
    }
    Ok(())
}

/// The rarer of two classes, or else the commonest few.
fn shown_classes(subject: &Subject<'_>, count: usize) -> Vec<usize> {
    if let Ok(threshold) = Threshold::new(subject.fitted, None, 0.5) {
        return vec![threshold.class];
    }
    let mut classes = Vec::from_iter(0..count);
    classes.sort_by_number(|&class| -(subject.y.iter().filter(|&&y| y == class as f64).count() as f64));
    classes.into_iter().take(SHOWN_CLASSES).collect()
}

impl<'a> Slice<'a> {
    fn new(subject: &Subject<'_>, column: &'a Column, usual: &Array1<f64>) -> Result<Self> {
        let (values, words): (Vec<f64>, Vec<&str>) = match column.field.kind() {
            FieldKind::Categories(words) => {
                let commonest = by_frequency(subject, column, words.len()).into_iter().take(SLICED_CATEGORIES);
                commonest.map(|index| (index as f64, &*words[index])).unzip()
            }
            FieldKind::Boolean | FieldKind::Word { .. } => (vec![0.0, 1.0], vec!["no", "yes"]),
            _ => {
                let own = subject.x.column(column.inputs.start).into_iter().chain([&usual[column.inputs.start]]);
                let mut own = Vec::from_iter(own.copied().filter(|value| value.is_finite()));
                own.sort_by(f64::total_cmp);
                let (trimmed, all) = (own.len() / TRIMMED, bounds(own.iter().copied()));
                let middle = bounds(own[trimmed..own.len() - trimmed].iter().copied());
                let (low, high) = if middle.0 < middle.1 { middle } else { all };
                (Array1::linspace(low, high, SLICE_POINTS).to_vec(), Vec::new())
            }
        };
        let mut x = Array2::from_shape_fn((values.len(), usual.len()), |(_, input)| usual[input]);
        for (mut row, &value) in x.slice_mut(s![.., column.inputs.clone()]).outer_iter_mut().zip(&values) {
            row.iter_mut().zip(column.field.encode(value)).for_each(|(to, input)| *to = input);
        }
        let mean_offset = subject.data.row_offsets().and_then(|offsets| offsets.mean());
        let offsets = mean_offset.map(|offset| Array1::from_elem(values.len(), offset));
        let given = front_end::row_data(offsets.as_ref().map(|offsets| offsets.view()), None, None);
        Ok(Self {
            column,
            places: if words.is_empty() { values } else { (0..words.len()).map(|place| place as f64).collect() },
            words,
            prediction: subject.fitted.predict_with(&x, given)?,
            signals: front_end::expected_intervals(subject.fitted, x.view(), subject.level),
        })
    }

    fn mean(&self, output: usize) -> Mark {
        let points = self.places.iter().copied().zip(self.prediction.mean().column(output).to_vec()).collect();
        if self.words.is_empty() { Mark::Line(points) } else { Mark::Dots(points) }
    }

    fn spans(&self, ends: &[[f64; 2]], is_inner: bool) -> Mark {
        let spans = self.places.iter().zip(ends).map(|(&place, &[low, high])| [place, low, high]).collect();
        match (self.words.is_empty(), is_inner) {
            (true, _) => Mark::Band(spans),
            (false, false) => Mark::Bars(spans),
            (false, true) => Mark::Boxes(spans),
        }
    }
}

/// The indices of a column's categories, the commonest first.
fn by_frequency(subject: &Subject<'_>, column: &Column, categories: usize) -> Vec<usize> {
    let (block, mut order) = (subject.x.slice(s![.., column.inputs.clone()]), Vec::from_iter(0..categories));
    let count = |&index: &usize| {
        block.outer_iter().filter(|row| row.iter().copied().eq(column.field.encode(index as f64))).count()
    };
    order.sort_by_number(|index| -(count(index) as f64));
    order
}

/// The row nearest the training mean. Each column's median would be no real row, and may lie far from all of them.
fn typical_row(subject: &Subject<'_>) -> Array1<f64> {
    let mut filled = subject.x.clone();
    subject.fitted.schema().fill_gaps(filled.view_mut());
    let mut scaled = filled.clone();
    subject.fitted.schema().transform().inspect(|transform| transform.apply(scaled.view_mut()));
    subject.fitted.schema().code_inputs().into_iter().for_each(|place| scaled.column_mut(place).fill(0.0));
    let distances = scaled.map_axis(Axis(1), |row| row.dot(&row));
    let nearest = (0..distances.len()).min_by(|&a, &b| distances[a].total_cmp(&distances[b]));
    filled.row(nearest.unwrap_or(0)).to_owned()
}
