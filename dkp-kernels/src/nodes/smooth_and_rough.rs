//! Features that let a kernel follow both gentle slopes and sharp steps.

use super::trend::REACH;
use dkp_core::{ChosenColumns, Context, Gram, InputColumn, ModelNode, NormalPrior, Sparse, Var};
use serde::{Deserialize, Serialize};

/// An input knows its quantiles no more finely.
const MOST_BINS: usize = 80;
/// The smooth feature levels off at this many spreads from the median.
const CLIP: f64 = 4.0;
const MOST_SHARPNESS: u32 = 64;
/// The prior variances of the terms of a log weight.
const SHARED_VARIANCE: f64 = 9.0;
const COLUMN_VARIANCE: f64 = 0.4;
const PART_VARIANCE: f64 = 0.2;
const OWN_VARIANCE: f64 = 0.1;
/// At the start, the columns together count for about a quarter of one standardised column.
const LN_START_WEIGHT: f64 = -0.7;

/// G = F W² Fᵀ, for centred features F of the columns and a learned weight for each.
///
/// - The *smooth* part of a number is z / (1 + |z / 4|ᵖ)^(1/p), where z is its distance from the median in robust standard
///   deviations. That of a category is one or zero, and all the categories of a column of codes share one weight.
/// - The *rough* part of a number is a ramp from zero to one across each of its quantile bins. Squared distance on the
///   ramps is close to absolute distance on ranks.
///
/// A feature's log weight is the sum of the parameters `shared` (one for all smooth features and one for all rough ones),
/// `column`, `part` and `own`. By default they have zero-mean normal priors of variance 9, 0.4, 0.2 and 0.1. Every feature is
/// bounded, so the function is flat outside the data, unless it is told to [`extrapolate`](Self::extrapolate).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SmoothAndRough {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
    bins: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skip_ties: bool,
    sharpness: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    extrapolate: bool,
}

/// All columns.
impl Default for SmoothAndRough {
    fn default() -> Self {
        Self { columns: Vec::new(), bins: 16, skip_ties: false, sharpness: 2, extrapolate: false }
    }
}

impl SmoothAndRough {
    /// These columns, with 16 bins each.
    pub fn new(columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { columns: super::names(columns), ..Self::default() }
    }

    /// Sets the number of bins, up to 80. With none there is only the smooth part.
    #[must_use]
    pub fn bins(self, bins: usize) -> Self {
        Self { bins, ..self }
    }

    /// Sets whether a value that many rows share counts only once when the bins are cut. A column that is mostly zeros then
    /// has its bins among its other values.
    #[must_use]
    pub fn skip_ties(self, skip_ties: bool) -> Self {
        Self { skip_ties, ..self }
    }

    /// Sets the power p of the smooth part, which is a power of two from 2 to 64. With a larger one, it stays straight for longer.
    #[must_use]
    pub fn sharpness(self, sharpness: u32) -> Self {
        Self { sharpness, ..self }
    }

    /// Sets whether each feature goes on beyond the training range, at the slope that it has over the outer half of the way
    /// from the median to that end. A function that is linear in the features then carries its trends on.
    #[must_use]
    pub fn extrapolate(self, extrapolate: bool) -> Self {
        Self { extrapolate, ..self }
    }

    /// The weighted features of the data's rows, with no continuation beyond the training range.
    pub(super) fn of_rows(&self, columns: &ChosenColumns, cx: &Context) -> Features {
        let ramps = self.checked_ramps(columns, cx);
        let (weights, column_of) = weights(columns.inputs(), &ramps, columns.codes().len(), cx);
        let first_code = columns.inputs().len() + ramps.len();
        let values = || self.bounded(columns.values(), &ramps, columns) * weights.columns(0..first_code);
        let code_weights = (first_code..weights.cols()).map(|code| weights.columns(code..code + 1)).collect();
        Features { of_inputs: (first_code > 0).then(values), code_weights, column_of }
    }

    /// The ramps of all inputs, once the settings have been checked.
    fn checked_ramps(&self, columns: &ChosenColumns, cx: &Context) -> Vec<Ramp> {
        let (bins, power) = (self.bins, self.sharpness);
        cx.require(bins <= MOST_BINS, format_args!("`bins` must be at most {MOST_BINS}, not {bins}"));
        let is_allowed = power.is_power_of_two() && (2..=MOST_SHARPNESS).contains(&power);
        cx.require(is_allowed, format_args!("`sharpness` must be 2, 4, 8, 16, 32 or 64, not {power}"));
        let inputs = columns.inputs().iter().enumerate();
        inputs.flat_map(|(input, column)| ramps(column, input, &self.edges(column))).collect()
    }

    fn bounded(&self, values: Var, ramps: &[Ramp], columns: &ChosenColumns) -> Var {
        let smooth = smooth_features(values, columns, self.sharpness.clamp(2, MOST_SHARPNESS));
        if ramps.is_empty() { smooth } else { smooth.beside(rough_features(values, ramps)) }
    }

    /// The ends of a column's bins.
    fn edges(&self, column: &InputColumn) -> Vec<f64> {
        let bins = self.bins.min(MOST_BINS);
        if column.is_two_valued() || bins == 0 {
            return Vec::new();
        }
        let distinct = column.distinct_values();
        let edge = |edge: usize| match distinct.get(edge * distinct.len().saturating_sub(1) / bins) {
            Some(&value) if self.skip_ties => value,
            _ => column.quantile(edge as f64 / bins as f64),
        };
        let mut edges = Vec::from_iter((0..=bins).map(edge));
        edges.dedup();
        edges
    }
}

#[typetag::serde(name = "dkp.smooth-and-rough")]
impl ModelNode for SmoothAndRough {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let (inputs, ramps) = (columns.inputs(), self.checked_ramps(columns, cx));
        let (all_weights, _) = weights(inputs, &ramps, columns.codes().len(), cx);
        let first_code = inputs.len() + ramps.len();
        let weights = || all_weights.columns(0..first_code);
        let bounded = |values: Var| self.bounded(values, &ramps, columns);
        let owners = Vec::from_iter((0..inputs.len()).chain(ramps.iter().map(|ramp| ramp.input)));
        let features = |values: Var, goes_on: bool| match self.extrapolate && goes_on {
            true => carried_on(values, &bounded, &owners, columns) * weights(),
            false => bounded(values) * weights(),
        };
        // Only a refit has training rows beyond the quantiles. Otherwise training never pays for the continuation, and learned
        // inducing rows are not drawn out along it.
        let is_outgrown = inputs.iter().any(|input| input.range() != (input.quantile(0.0), input.quantile(1.0)));
        let rows_go_on = is_outgrown || !cx.is_training();
        let of_inputs =
            || columns.gram_of_each(|values| features(values, is_outgrown), |values| features(values, rows_go_on), cx);
        columns.with_codes(of_inputs, || all_weights.columns(first_code..all_weights.cols()), cx)
    }

    fn takes_codes(&self) -> bool {
        true
    }

    /// One wild cell can make a standardised unit far wider than all the other rows.
    fn inducing_step(&self, column: &InputColumn) -> f64 {
        if column.is_two_valued() { 1.0 } else { column.spread() }
    }
}

/// The features of the data's rows.
pub(super) struct Features {
    /// Those of the inputs that are no codes, if there are any.
    pub of_inputs: Option<Var>,
    /// The weight of each column of codes.
    pub code_weights: Vec<Var>,
    /// The number of the table's column that each feature comes from, and then each column of codes.
    pub column_of: Vec<usize>,
}

/// One quantile bin of one input.
struct Ramp {
    input: usize,
    low: f64,
    high: f64,
    /// Its mean over the training rows.
    mean: f64,
    /// It makes an input's ramps together count about as much as its smooth feature.
    size: f64,
}

fn ramps(column: &InputColumn, input: usize, edges: &[f64]) -> Vec<Ramp> {
    let (size, typical) = (2.0 / (edges.len() as f64).sqrt(), typical_values(column));
    let ramp = |ends: &[f64]| {
        let (low, high) = (ends[0], ends[1]);
        let mean = mean_over(&typical, |value| ((value - low) / (high - low)).clamp(0.0, 1.0));
        Ramp { input, low, high, mean, size }
    };
    edges.windows(2).map(ramp).collect()
}

/// Values that stand for the training rows in a mean, by the midpoint rule on their quantiles.
fn typical_values(column: &InputColumn) -> Vec<f64> {
    (0..MOST_BINS).map(|bin| column.quantile((bin as f64 + 0.5) / MOST_BINS as f64)).collect()
}

fn mean_over(values: &[f64], feature: impl Fn(f64) -> f64) -> f64 {
    values.iter().map(|&value| feature(value)).sum::<f64>() / values.len() as f64
}

fn smooth_features(values: Var, columns: &ChosenColumns, power: u32) -> Var {
    // Further out it is level to within rounding, and the power could overflow.
    let reach = CLIP * 1e16_f64.powf(1.0 / f64::from(power));
    // Squares and roots cost far less than a general power.
    let doublings = || 0..power.ilog2();
    // A two-valued input is centred already, and only its gap is set to one.
    let centre = |input: &InputColumn| if input.is_two_valued() { 0.0 } else { input.quantile(0.5) };
    let inverse_unit = |input: &InputColumn| {
        let unit = if input.is_two_valued() { input.quantile(1.0) - input.quantile(0.0) } else { input.spread() };
        if unit > 0.0 { 1.0 / unit } else { 0.0 }
    };
    let mean = |input: &InputColumn| {
        let (centre, inverse_unit) = (centre(input), inverse_unit(input));
        let clipped = |value: f64| {
            let z = ((value - centre) * inverse_unit).clamp(-reach, reach);
            z / doublings().fold(doublings().fold(z / CLIP, |x, _| x * x) + 1.0, |x, _| x.sqrt())
        };
        if input.is_two_valued() { 0.0 } else { mean_over(&typical_values(input), clipped) }
    };
    let z = ((values - columns.row_of(centre)) * columns.row_of(inverse_unit)).clamp(-reach, reach);
    z / doublings().fold(doublings().fold(z / CLIP, |x, _| x.square()) + 1.0, |x, _| x.sqrt()) - columns.row_of(mean)
}

fn rough_features(values: Var, ramps: &[Ramp]) -> Var {
    let row_of = |entry: fn(&Ramp) -> f64| Var::from_fn((1, ramps.len()), |_, ramp| entry(&ramps[ramp]));
    let repeated = repeat_columns(values, &Vec::from_iter(ramps.iter().map(|ramp| ramp.input)));
    let climbed = (repeated - row_of(|ramp| ramp.low)) / row_of(|ramp| ramp.high - ramp.low);
    (climbed.clamp(0.0, 1.0) - row_of(|ramp| ramp.mean)) * row_of(|ramp| ramp.size)
}

/// The `bounded` features of `values` within the training range, and beyond it their straight continuation, which levels off
/// far away as a [trend](super::Trend) does. Each feature is of the input that `owners` gives.
fn carried_on(values: Var, bounded: &dyn Fn(Var) -> Var, owners: &[usize], columns: &ChosenColumns) -> Var {
    let is_open = columns.row_of(|input| input.is_continuous().into());
    let reach = columns.row_of(|input| if input.spread() > 0.0 { REACH * input.spread() } else { 1.0 });
    let (mut inside, mut beyond) = (values, Var::scalar(0.0));
    for (end, direction) in [(0.0, -1.0), (1.0, 1.0)] {
        let edge = columns.row_of(|input| input.quantile(end));
        let span = columns.row_of(|input| {
            let outer_half = 0.5 * (input.quantile(end) - input.quantile(0.5)).abs();
            [outer_half, input.spread()].into_iter().find(|&span| span > 0.0).unwrap_or(1.0)
        });
        let slopes = (bounded(edge) - bounded(edge - span * direction)) / repeat_columns(span, owners);
        let excess = (values - edge) * is_open * direction;
        inside = excess.select(edge, inside);
        beyond += repeat_columns(excess.select((excess / reach).tanh() * reach, 0.0), owners) * slopes;
    }
    bounded(inside) + beyond
}

/// A row with the weight of each smooth feature, then of each ramp, and then of each of so many columns of `codes`; and the number of the
/// table's column that each belongs to.
fn weights(inputs: &[InputColumn], ramps: &[Ramp], codes: usize, cx: &Context) -> (Var, Vec<usize>) {
    // The inputs of one column of the table lie together.
    let fields = Vec::from_iter(inputs.chunk_by(|left, right| left.field() == right.field()));
    let field_of_input = Vec::from_iter(fields.iter().enumerate().flat_map(|(field, all)| vec![field; all.len()]));

    let mut field_of = field_of_input.clone();
    field_of.extend(ramps.iter().map(|ramp| field_of_input[ramp.input]));
    let (field_count, of_ramps) = (fields.len() + codes, inputs.len()..field_of.len());
    field_of.extend(fields.len()..field_count);
    let count = field_of.len();
    let kind_of = Vec::from_iter((0..count).map(|feature| usize::from(of_ramps.contains(&feature))));
    let part_of = Vec::from_iter(field_of.iter().zip(&kind_of).map(|(field, kind)| 2 * field + kind));

    let term = |name: &str, length: usize, variance: f64| {
        cx.parameter_with_prior(name, Var::full((1, length), 0.0), &NormalPrior::new(0.0, variance.sqrt()))
    };
    let shared = repeat_columns(term("shared", 2, SHARED_VARIANCE), &kind_of);
    let column = repeat_columns(term("column", field_count, COLUMN_VARIANCE), &field_of);
    let part = repeat_columns(term("part", 2 * field_count, PART_VARIANCE), &part_of);
    let own = term("own", count, OWN_VARIANCE);
    let start = LN_START_WEIGHT - 0.5 * (field_count as f64).ln();
    ((shared + column + part + own + start).exp(), field_of)
}

/// The columns of `matrix` that `sources` names, each as often as it does.
pub(super) fn repeat_columns(matrix: Var, sources: &[usize]) -> Var {
    match Sparse::from_rows(matrix.cols(), sources.iter().map(|&source| [(source, 1.0)])) {
        Some(choice) => choice.dot(matrix.t()).t(),
        None => Var::invalid("a feature has no column"),
    }
}
