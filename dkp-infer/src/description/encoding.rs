//! Targets between the user's units and the likelihood's.

use crate::rows::terms::{BOUND_COLUMNS, censoring, totals};
use dkp_core::engine::{mean_and_deviation, weighted_mean_and_deviation};
use dkp_core::wording::{Phrase, short_name};
use dkp_core::{
    BatchSource, Error, Likelihood, Model, Result, Schema, SortByNumber, TargetKind, TargetScaling, Var, limits,
    message,
};
use ndarray::{Array1, ArrayView2, ArrayViewMut2};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Encoding {
    pub kind: TargetKind,
    /// For each column that the likelihood sees: user's value = offset + scale × model's value.
    pub offsets: Vec<f64>,
    pub scales: Vec<f64>,
    /// For ordered classes, the likelihood's column for each of the schema's classes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<usize>,
    /// The mean of the training rows' offsets, which is taken from each so that the latent function stays near zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_row_offset: Option<f64>,
}

impl Encoding {
    /// Scales the targets on these rows, and checks that the likelihood suits them.
    pub fn fit(model: &Model, data: &dyn BatchSource) -> Result<Self> {
        let (likelihood, scaling) = (model.likelihood(), model.target_scaling());
        let mut encoding = Self::identity(likelihood.targets(), Self::columns(likelihood, data.schema())?);
        encoding.check(data, data.schema())?;
        if let Some((levels, classes)) = likelihood.ordered_levels().zip(data.schema().classes()) {
            encoding.ranks = ranks(classes, levels)?;
        }
        let targets = data.targets();
        let offsets = data.row_offsets();
        if let Some(offsets) = offsets {
            let of_scored = |row: usize| targets.row(row).iter().any(|y| !y.is_nan()).then(|| offsets[row]);
            let centred = moments(data, of_scored).filter(|_| scaling == TargetScaling::Standardised);
            encoding.mean_row_offset = Some(centred.map_or(0.0, |(mean, ..)| mean));
        }

        for (col, name) in data.schema().targets().iter().enumerate() {
            let unfit = |fault: &str| Error::Data(format!("column `{name}`: {fault}, so it cannot be a target"));
            let target = |row: usize| Some(targets[[row, col]]).filter(|y| !y.is_nan());
            match encoding.kind {
                _ if scaling == TargetScaling::AsGiven => {}
                TargetKind::Real => {
                    let residual = |row| Some(target(row)? - offsets.map_or(0.0, |all| encoding.centred(all[row])));
                    let (mean, sd, rows) = moments(data, residual).ok_or_else(|| unfit("every value is missing"))?;
                    let (offset, spread) =
                        if scaling == TargetScaling::Uncentred { (0.0, mean.hypot(sd)) } else { (mean, sd) };
                    encoding.offsets[col] = offset;
                    encoding.scales[col] = if spread > 0.0 { spread } else { scale_of_constant(mean, rows) };
                }
                TargetKind::Positive | TargetKind::NonNegative => {
                    let logarithm = |row| target(row).filter(|&y| y > 0.0).map(f64::ln);
                    let (mean, ..) = moments(data, logarithm).ok_or_else(|| unfit("no value is above zero"))?;
                    encoding.scales[col] = mean.exp();
                }
                _ => {}
            }
        }
        Ok(encoding)
    }

    pub fn identity(kind: TargetKind, columns: usize) -> Self {
        Self { kind, offsets: vec![0.0; columns], scales: vec![1.0; columns], ranks: Vec::new(), mean_row_offset: None }
    }

    /// The number of columns that the likelihood sees, if it suits the targets.
    pub fn columns(likelihood: &dyn Likelihood, schema: &Schema) -> Result<usize> {
        let name = short_name(likelihood.typetag_name());
        let refuse = |need: String| Err(Error::Data(format!("the `{name}` likelihood needs {need}")));
        match (likelihood.targets(), schema.classes().map(<[String]>::len)) {
            (TargetKind::Binary, Some(2)) => Ok(1),
            (TargetKind::Binary, Some(count)) => {
                refuse(format!("two classes, but the target has {count}; use `categorical`"))
            }
            (TargetKind::Class, Some(count @ 2..=limits::WIDTH)) => Ok(count),
            (TargetKind::Class, Some(count)) => {
                refuse(format!("2 to {} classes, but the target has {count}", limits::WIDTH))
            }
            (TargetKind::Binary | TargetKind::Class, None) => {
                refuse("classes, but the target is numeric; give it as labels".into())
            }
            (_, Some(_)) => refuse("numbers, but the target is a class; use `bernoulli` or `categorical`".into()),
            (_, None) => Ok(schema.targets().len()),
        }
    }

    /// Whether what a file says of the ranks and the offset suits its schema.
    pub fn suits(&self, schema: &Schema) -> bool {
        let mut ranks = self.ranks.clone();
        ranks.sort_unstable();
        let is_order = ranks.is_empty() || ranks.into_iter().eq(0..schema.classes().map_or(0, <[String]>::len));
        is_order && self.mean_row_offset.is_some() == schema.row_columns().offset_name().is_some()
    }

    /// Checks that every target is missing, or one that the likelihood can have produced.
    pub fn check(&self, data: &dyn BatchSource, schema: &Schema) -> Result<()> {
        let targets = data.targets();
        if targets.ncols() != schema.targets().len() {
            return Err(Error::Data(format!(
                "there are {} target column(s), not {}",
                targets.ncols(),
                schema.targets().len()
            )));
        }
        for ((row, col), &y) in targets.indexed_iter().filter(|(_, y)| !y.is_nan()) {
            let fault = match censoring(data, row) {
                Some((lower, upper)) => self.fault_in_bounds(y, lower, upper, schema),
                None => self.unmet_need(y, schema).map(|need| format!("{y} is not {need}")),
            };
            if let Some(fault) = fault {
                return Err(Error::Data(format!("row {}, column `{}`: {fault}", row + 1, schema.targets()[col])));
            }
        }
        Ok(())
    }

    /// What is wrong with a censored target, for which `y` stands in.
    fn fault_in_bounds(&self, y: f64, lower: f64, upper: f64, schema: &Schema) -> Option<String> {
        let is_possible = match self.kind {
            TargetKind::Count => upper.floor() >= lower.ceil().max(0.0),
            TargetKind::NonNegative => upper >= 0.0,
            _ => true,
        };
        if !is_possible {
            return Some("no value that the likelihood can give lies within its bounds; correct them".into());
        }
        // A count may have a bound such as 2.5, and a proportion may reach up to one.
        let nearest = match self.kind {
            TargetKind::Count => y.round(),
            TargetKind::Proportion if y == 1.0 && lower > 0.0 && lower < 1.0 => lower,
            _ => y,
        };
        self.unmet_need(nearest, schema).map(|need| format!("the bound {y} is not {need}"))
    }

    /// What a target must be, with the remedy, if `y` is not that.
    fn unmet_need(&self, y: f64, schema: &Schema) -> Option<&'static str> {
        let is_count = y >= 0.0 && y.fract() == 0.0;
        if let Some(classes) = schema.classes() {
            return (!is_count || y >= classes.len() as f64).then_some("the index of a class");
        }
        Some(match self.kind {
            TargetKind::Count if !is_count => {
                "a count (a whole number from 0 up); correct it, or for amounts use the `gamma` or `hurdle` likelihood"
            }
            _ if !y.is_finite() => "a finite number",
            TargetKind::Positive if y == 0.0 => {
                "above zero; use the `hurdle` likelihood for true zeros, or censor a value that was too small to measure"
            }
            TargetKind::Positive if y < 0.0 => "above zero; correct it, or use the `gaussian` likelihood",
            TargetKind::NonNegative if y < 0.0 => "zero or above; correct it, or use the `gaussian` likelihood",
            TargetKind::Proportion if y == 0.0 || y == 1.0 => {
                "strictly between 0 and 1; move it inside by half of the smallest step that you can measure, so that k \
                 out of n becomes (k + 0.5) / (n + 1)"
            }
            TargetKind::Proportion if !(0.0..1.0).contains(&y) => {
                "strictly between 0 and 1; correct it, or divide percentages by 100"
            }
            _ => return None,
        })
    }

    /// The offset and the scale of a target.
    pub fn target_units(&self, target: usize) -> (f64, f64) {
        self.offsets.get(target).copied().zip(self.scales.get(target).copied()).unwrap_or((0.0, 1.0))
    }

    /// The offset and the scale of a latent function. Only that of a real target has any: the target's own, less each
    /// row's offset.
    pub fn units(&self, function: usize) -> (f64, f64) {
        if self.kind != TargetKind::Real || function >= self.scales.len() {
            return (0.0, 1.0);
        }
        (self.offsets[function] - self.mean_row_offset.unwrap_or(0.0), self.scales[function])
    }

    /// A row's offset, relative to the training rows'.
    pub fn centred(&self, row_offset: f64) -> f64 {
        row_offset - self.mean_row_offset.unwrap_or(0.0)
    }

    /// A value that every likelihood of this kind can take, for the places that have no target.
    pub fn filler(&self) -> f64 {
        match self.kind {
            TargetKind::Positive => 1.0,
            TargetKind::Proportion => 0.5,
            _ => 0.0,
        }
    }

    /// Writes the targets of `rows` as the likelihood sees them, one a row of `into`. The [`filler`](Self::filler) stands
    /// for a missing one, and fills any further rows.
    pub fn encode(&self, targets: ArrayView2<'_, f64>, rows: &[usize], mut into: ArrayViewMut2<'_, f64>) {
        let filled = rows.len().min(into.nrows());
        into.slice_mut(ndarray::s![filled.., ..]).fill(self.filler());
        for (col, column) in into.columns_mut().into_iter().enumerate() {
            let (offset, scale) = self.target_units(col);
            let class = self.ranks.iter().position(|&rank| rank == col).unwrap_or(col);
            for (value, &row) in column.into_iter().zip(rows) {
                *value = match self.kind {
                    TargetKind::Class => f64::from(targets[[row, 0]] == class as f64),
                    _ if targets[[row, col]].is_nan() => self.filler(),
                    _ => (targets[[row, col]] - offset) / scale,
                };
            }
        }
    }

    /// Bounds as the likelihood sees them: lower < y ≤ upper, then whether each is finite. With none, both flags are zero.
    pub fn encode_bounds(&self, bounds: Option<(f64, f64)>) -> [f64; BOUND_COLUMNS] {
        let (mut lower, mut upper) = bounds.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        if self.kind == TargetKind::Count {
            lower = lower.ceil() - 1.0;
            upper = upper.floor();
        }
        let has_lower = match self.kind {
            TargetKind::Real => lower.is_finite(),
            TargetKind::Count => lower >= 0.0,
            _ => lower > 0.0,
        };
        let has_upper = upper < if self.kind == TargetKind::Proportion { 1.0 } else { f64::INFINITY };
        let (offset, scale) = self.target_units(0);
        let encode = |is_finite: bool, bound: f64| if is_finite { (bound - offset) / scale } else { self.filler() };
        [encode(has_lower, lower), encode(has_upper, upper), has_lower.into(), has_upper.into()]
    }

    /// What a column of centred offsets adds to each of `width` latent functions: they move the first one of each target.
    pub fn latent_offsets(&self, offsets: Var, width: usize) -> Var {
        let per_unit = |function| if function < self.scales.len() { 1.0 / self.units(function).1 } else { 0.0 };
        offsets * Var::from_fn((1, width), |_, function| per_unit(function))
    }

    /// Turns the encoded targets of a row with this offset into those of a row with the mean offset, for starts.
    pub fn without_offset(&self, encoded: f64, target: usize, row_offset: f64) -> f64 {
        match self.kind {
            TargetKind::Real => encoded - self.centred(row_offset) / self.scales[target],
            TargetKind::Count | TargetKind::Positive | TargetKind::NonNegative => {
                encoded * (-self.centred(row_offset)).clamp(-30.0, 30.0).exp()
            }
            _ => encoded,
        }
    }
}

/// The mean, the deviation and the number of the values that some rows have, under the rows' weights.
fn moments(data: &dyn BatchSource, value: impl Fn(usize) -> Option<f64>) -> Option<(f64, f64, usize)> {
    let weights = totals(data);
    let counted = (0..data.rows()).filter(|&row| weights.as_ref().is_none_or(|weights| weights[row] > 0.0));
    let (rows, values): (Vec<usize>, Vec<f64>) = counted.filter_map(|row| Some((row, value(row)?))).unzip();
    if rows.is_empty() {
        return None;
    }
    let values = Array1::from(values);
    let (mean, deviation) = match weights {
        Some(weights) => weighted_mean_and_deviation(values.view(), weights.select(ndarray::Axis(0), &rows).view()),
        None => mean_and_deviation(values.view()),
    };
    Some((mean, deviation, rows.len()))
}

/// The place of each class among the levels, or if none are named, among the classes as numbers.
fn ranks(classes: &[String], levels: &[String]) -> Result<Vec<usize>> {
    let mut levels = levels.to_vec();
    if levels.is_empty() {
        let number = |class: &String| class.parse::<f64>().unwrap_or(f64::NAN);
        if let Some(word) = classes.iter().find(|class| number(class).is_nan()) {
            let remedy = Phrase::GiveLevels;
            return Err(Error::data(message!("the order of classes such as `{word}` is not known; {remedy}")));
        }
        levels = classes.to_vec();
        levels.sort_by_number(|level| number(level));
    }
    let rank = |class: &String| {
        let missing = || Error::data(message!("the class `{class}` is not among the levels; {}", Phrase::GiveLevels));
        levels.iter().position(|level| level == class).ok_or_else(missing)
    };
    let ranks: Vec<usize> = classes.iter().map(rank).collect::<Result<_>>()?;
    match (0..levels.len()).find(|rank| !ranks.contains(rank)) {
        Some(spare) => Err(Error::Data(format!(
            "the level `{}` is repeated, or is not a class of the data; leave it out, or give it to `Columns::levels` too",
            levels[spare]
        ))),
        None => Ok(ranks),
    }
}

/// A constant target has no spread to take a scale from, so it takes its own size. One or two rows say nothing of the
/// spread, but more are evidence that there is none, and then the model's own error should be invisible.
fn scale_of_constant(value: f64, rows: usize) -> f64 {
    let size = if value == 0.0 { 1.0 } else { value.abs() };
    if rows > 2 { 1e-6 * size } else { size }
}
