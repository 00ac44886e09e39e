//! What a model graph knows of each input, from its training rows.

use crate::{BatchSource, FieldKind, Layout, Schema};
use ndarray::{Array2, s};
use serde::{Deserialize, Serialize};

/// Quantiles are kept at multiples of one over this, which include the sixteenths and the twentieths.
const QUANTILE_STEPS: usize = 80;
/// The most values in memory at a time, and the most from which quantiles are taken.
const SAMPLE_VALUES: usize = 1 << 22;

/// One input. A table's column may be several: one for each category, and one that marks its missing cells.
///
/// Its values are *standardised*, as the model gets them: raw = offset + [`scale`](Self::scale) × standardised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputColumn {
    name: String,
    /// The table's column that it comes from, if that has another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    kind: Kind,
    /// The offset and the scale; `None` if the preprocessing is more than that.
    pub(super) units: Option<(f64, f64)>,
    /// Evenly spaced, from the least value to the greatest.
    quantiles: Vec<f64>,
    /// The same of the distinct values, if some rows share one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    distinct: Vec<f64>,
    /// The least and the greatest value of a refit's rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    refitted: Option<(f64, f64)>,
    /// The number of its categories, if it holds codes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    levels: Option<usize>,
    /// What its column holds, if that is sequences or images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    items: Option<Layout>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Continuous,
    TwoValued,
    MissingMark,
    Code,
    /// A token or a pixel.
    Item,
    /// There are no data: the model is being tried out, or drawn from its prior.
    Unknown,
}

impl InputColumn {
    /// Its name, such as `age` or `colour=red`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of the table's column that it comes from, such as `colour`.
    pub fn field(&self) -> &str {
        self.field.as_deref().unwrap_or(&self.name)
    }

    /// One standardised unit in the column's own units, if the preprocessing only shifts and scales.
    pub fn scale(&self) -> Option<f64> {
        self.units.map(|(_, scale)| scale)
    }

    /// A standardised value in the column's own units, if the preprocessing only shifts and scales.
    pub fn to_raw(&self, standardised: f64) -> Option<f64> {
        self.units.map(|(offset, scale)| offset + scale * standardised)
    }

    /// The standardised value below which lies this `share` of the training rows. It is interpolated between
    /// eightieths, or for a [two-valued](Self::is_two_valued) input between its two values.
    pub fn quantile(&self, share: f64) -> f64 {
        quantile(&self.quantiles, share)
    }

    /// The least and the greatest standardised value of the rows that were last trained on. After a refit, those can lie
    /// beyond the [quantiles](Self::quantile), which stay as they were.
    pub fn range(&self) -> (f64, f64) {
        self.refitted.unwrap_or((self.quantile(0.0), self.quantile(1.0)))
    }

    pub(crate) fn rename(&mut self, name: &str) {
        name.clone_into(&mut self.name);
    }

    /// Sets the [`range`](Self::range), from its ends in the column's own units.
    pub(crate) fn span(&mut self, low: f64, high: f64) {
        let range = self.units.map(|(offset, scale)| ((low - offset) / scale, (high - offset) / scale));
        self.refitted = range.filter(|&range| range != (self.quantile(0.0), self.quantile(1.0)));
    }

    /// At most 81 of its distinct standardised values, evenly spaced among them from the least to the greatest.
    pub fn distinct_values(&self) -> &[f64] {
        if self.distinct.is_empty() { &self.quantiles } else { &self.distinct }
    }

    /// A standard deviation that outliers don't sway, in standardised units; zero only if the input is constant.
    pub fn spread(&self) -> f64 {
        // The central 90% of a normal distribution is 3.3 standard deviations wide.
        let central = self.quantile(0.95) - self.quantile(0.05);
        let width = if central > 0.0 { central } else { self.quantile(1.0) - self.quantile(0.0) };
        width / 3.3
    }

    /// Whether it is known to be a number with more than two values.
    pub fn is_continuous(&self) -> bool {
        self.kind == Kind::Continuous
    }

    /// Whether it is known to say yes or no, as the input of one category does.
    pub fn is_two_valued(&self) -> bool {
        matches!(self.kind, Kind::TwoValued | Kind::MissingMark)
    }

    /// Whether it holds the [codes](crate::Field::as_codes) of categories.
    pub fn is_code(&self) -> bool {
        self.kind == Kind::Code
    }

    /// The number of its categories, if it holds codes.
    pub fn levels(&self) -> Option<usize> {
        self.levels
    }

    /// Whether there are no data behind it, as when a model is tried out.
    pub fn is_unknown(&self) -> bool {
        self.kind == Kind::Unknown
    }

    /// What its column holds, if that is sequences or images.
    pub(super) fn items(&self) -> Option<Layout> {
        self.items
    }

    /// Whether it is read by a node that names no column.
    pub(super) fn is_ordinary(&self) -> bool {
        self.items.is_none() && !self.is_group
    }

    pub(super) fn is_missing_mark(&self) -> bool {
        self.kind == Kind::MissingMark
    }

    pub(super) fn is_constant(&self) -> bool {
        self.spread() == 0.0
    }

    /// An input with no data behind it, taken to be spread evenly from zero to one.
    pub(crate) fn unknown(name: String) -> Self {
        let (quantiles, distinct) = (vec![0.0, 1.0], Vec::new());
        Self {
            name,
            field: None,
            kind: Kind::Unknown,
            units: Some((0.0, 1.0)),
            quantiles,
            distinct,
            refitted: None,
            levels: None,
            items: None,
            is_group: false,
        }
    }
}

/// The inputs of `data`, and the schema under which a model graph must take them.
///
/// That schema keeps what the data's own would erase: the new values of an input that was constant in training.
pub fn describe_columns(data: &dyn BatchSource) -> (Vec<InputColumn>, Schema) {
    let mut schema = data.schema().clone();
    let mut units = schema.transform().is_none().then(|| vec![(0.0, 1.0); schema.inputs().len()]);
    if let Some((transform, scaling)) = schema.transform().and_then(|transform| transform.reversible()) {
        schema = schema.with_transform(Some(transform));
        units = Some(scaling);
    }

    let mut columns = Vec::new();
    for (index, (name, sorted)) in schema.inputs().iter().zip(sorted_samples(data, &schema)).enumerate() {
        let (least, greatest) = (quantile(&sorted, 0.0), quantile(&sorted, 1.0));
        let is_two_valued = sorted.iter().all(|&value| value == least || value == greatest);
        let share = |step: usize| step as f64 / QUANTILE_STEPS as f64;
        columns.push(InputColumn {
            name: name.clone(),
            field: None,
            kind: if is_two_valued { Kind::TwoValued } else { Kind::Continuous },
            units: units.as_ref().and_then(|units| units.get(index).copied()),
            quantiles: (0..=QUANTILE_STEPS).map(|step| quantile(&sorted, share(step))).collect(),
            distinct: among_distinct(sorted),
            refitted: None,
            levels: None,
            items: None,
            is_group: false,
        });
    }
    note_fields(&mut columns, &schema);
    for column in columns.iter_mut().filter(|column| column.is_two_valued()) {
        column.quantiles = vec![column.quantile(0.0), column.quantile(1.0)];
        column.distinct.clear();
    }
    (columns, schema)
}

fn note_fields(columns: &mut [InputColumn], schema: &Schema) {
    let inputs = schema.fields().iter().flat_map(|field| (0..field.width()).map(move |position| (field, position)));
    for (column, (field, position)) in columns.iter_mut().zip(inputs) {
        column.field = (field.name() != column.name).then(|| field.name().to_owned());
        (column.items, column.is_group) = (field.items(), field.is_group());
        if column.items.is_some() {
            (column.kind, column.quantiles, column.distinct) = (Kind::Item, vec![0.0, 1.0], Vec::new());
        } else if field.is_coded() {
            (column.kind, column.quantiles, column.distinct) = (Kind::Code, vec![0.0, 1.0], Vec::new());
            column.levels = Some(field.levels());
        } else if field.has_indicator() && position + 1 == field.width() {
            column.kind = Kind::MissingMark;
        } else if matches!(field.kind(), FieldKind::Categories(_) | FieldKind::Boolean) {
            // The mean that fills a missing cell is no third value.
            column.kind = Kind::TwoValued;
        }
    }
}

/// Each input's values at evenly spaced rows, in order, with its least and greatest of all rows at the ends.
fn sorted_samples(data: &dyn BatchSource, schema: &Schema) -> Vec<Vec<f64>> {
    let width = schema.inputs().len();
    let block_rows = (SAMPLE_VALUES / width.max(1)).max(1);
    let stride = data.rows().div_ceil(block_rows).max(1);
    let mut samples = vec![Vec::new(); width];
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); width];
    for start in (0..data.rows()).step_by(block_rows) {
        let rows = Vec::from_iter(start..data.rows().min(start + block_rows));
        let mut block = Array2::zeros((rows.len(), width));
        data.batch(&rows, schema, None, block.view_mut());
        for ((values, sample), range) in block.columns().into_iter().zip(&mut samples).zip(&mut ranges) {
            *range = values.fold(*range, |(least, greatest), &value| (least.min(value), greatest.max(value)));
            sample.extend(values.slice(s![..;stride]));
        }
    }
    for (sample, (least, greatest)) in samples.iter_mut().zip(ranges) {
        sample.sort_by(f64::total_cmp);
        if stride > 1 {
            sample.insert(0, least);
            sample.push(greatest);
        }
    }
    samples
}

/// Evenly spaced ones of the distinct values in `sorted`; or none, if those are the quantiles.
fn among_distinct(mut sorted: Vec<f64>) -> Vec<f64> {
    let count = sorted.len();
    sorted.dedup();
    if sorted.len() == count && count > QUANTILE_STEPS {
        return Vec::new();
    }
    let place = |step: usize| step * sorted.len().saturating_sub(1) / QUANTILE_STEPS;
    let mut values = Vec::from_iter((0..=QUANTILE_STEPS).filter_map(|step| sorted.get(place(step)).copied()));
    values.dedup();
    values
}

/// Interpolates linearly between `sorted` values.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = share.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    match (sorted.get(place.floor() as usize), sorted.get(place.ceil() as usize)) {
        (Some(below), Some(above)) => below + (above - below) * place.fract(),
        _ => 0.0,
    }
}
