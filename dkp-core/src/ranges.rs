//! The values that the training rows span.

use crate::{BatchSource, Field};
use ndarray::{Array2, s};
use serde::{Deserialize, Serialize};

/// The most input values that are held at a time.
const BLOCK_VALUES: usize = 1 << 20;
/// A value is outside a range once it lies this share of the range's length beyond an end.
const MARGIN: f64 = 0.25;

/// The least and the greatest training value of a column, in its own units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValueRange {
    /// The least.
    pub low: f64,
    /// The greatest.
    pub high: f64,
    /// Whether every value was a whole number.
    pub is_whole: bool,
}

impl ValueRange {
    /// Whether `value` lies so far beyond the range that a prediction there is an extrapolation.
    pub fn excludes(self, value: f64) -> bool {
        let margin = MARGIN * (self.high - self.low) + 1e-9 * self.low.abs();
        value < self.low - margin || value > self.high + margin
    }

    /// The least range that holds any earlier one and this value, unless that is not finite.
    pub fn with(range: Option<Self>, value: f64) -> Option<Self> {
        if !value.is_finite() {
            return range;
        }
        let Self { low, high, is_whole } = range.unwrap_or(Self { low: value, high: value, is_whole: true });
        Some(Self { low: low.min(value), high: high.max(value), is_whole: is_whole && value.fract() == 0.0 })
    }
}

/// The ranges of a table's columns. One that holds no numbers or dates has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ranges {
    inputs: Vec<Option<ValueRange>>,
    targets: Vec<Option<ValueRange>>,
    /// The column and the index of each category that the table has, but no row that was trained on, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    untrained: Vec<(usize, usize)>,
}

impl Ranges {
    /// Those of all the rows of a table. Images have none.
    pub fn of(data: &dyn BatchSource) -> Self {
        let schema = data.schema();
        if schema.layout().positions().is_some() {
            return Self::default();
        }
        let (columns, width) = (schema.columns(), schema.inputs().len());
        let mut inputs = vec![None; columns.len()];
        // A code that no row had equals no row's, so it needs no note.
        let levels = |field: &Field| if field.is_coded() { 0 } else { field.levels() };
        let mut are_trained = Vec::from_iter(columns.iter().map(|(field, _)| vec![false; levels(field)]));
        let mut is_counted = vec![false; data.rows()];
        data.counted_rows().into_iter().for_each(|row| is_counted[row] = true);
        for rows in Vec::from_iter(0..data.rows()).chunks((BLOCK_VALUES / width.max(1)).max(1)) {
            let mut block = Array2::zeros((rows.len(), width));
            data.inputs(rows, block.view_mut());
            for ((field, places), range) in columns.iter().zip(&mut inputs).filter(|(it, _)| it.0.is_numeric()) {
                let cells = block.slice(s![.., places.clone()]);
                *range = cells.rows().into_iter().map(|cell| field.decode(cell)).fold(*range, ValueRange::with);
            }
            for ((field, places), levels) in columns.iter().zip(&mut are_trained).filter(|it| it.1.contains(&false)) {
                for place in (0..rows.len()).filter(|&place| is_counted[rows[place]]) {
                    let level = Some(field.decode(block.slice(s![place, places.clone()]))).filter(|it| *it >= 0.0);
                    level.and_then(|level| levels.get_mut(level as usize)).into_iter().for_each(|seen| *seen = true);
                }
            }
        }
        let untrained = are_trained.iter().enumerate().flat_map(|(column, levels)| {
            (0..levels.len()).filter(|&level| !levels[level]).map(move |level| (column, level))
        });
        let of_target = |column: ndarray::ArrayView1<'_, f64>| column.iter().copied().fold(None, ValueRange::with);
        let targets = data.targets().columns().into_iter().map(of_target).collect();
        Self { inputs, targets, untrained: untrained.collect() }
    }

    /// Those of these rows and of `more` of the same columns together.
    #[must_use]
    pub fn including(&self, more: &Self) -> Self {
        let joined = |own: &[Option<ValueRange>], more: &[Option<ValueRange>]| {
            let join = |(own, more): (&Option<ValueRange>, &Option<ValueRange>)| match own.zip(*more) {
                Some((own, more)) => Some(ValueRange {
                    low: own.low.min(more.low),
                    high: own.high.max(more.high),
                    is_whole: own.is_whole && more.is_whole,
                }),
                None => own.or(*more),
            };
            own.iter().zip(more).map(join).collect()
        };
        let untrained =
            self.untrained.iter().copied().filter(|&(column, level)| more.is_untrained(column, level)).collect();
        Self { inputs: joined(&self.inputs, &more.inputs), targets: joined(&self.targets, &more.targets), untrained }
    }

    /// That of the column with this place among the [`columns`](crate::Schema::columns).
    pub fn input(&self, column: usize) -> Option<ValueRange> {
        *self.inputs.get(column)?
    }

    /// Whether a category of this column was only in rows that were not trained on, such as those of a test split.
    pub fn is_untrained(&self, column: usize, level: usize) -> bool {
        self.untrained.binary_search(&(column, level)).is_ok()
    }

    /// Whether any category was.
    pub fn has_untrained(&self) -> bool {
        !self.untrained.is_empty()
    }

    /// That of the target with this place.
    pub fn target(&self, target: usize) -> Option<ValueRange> {
        *self.targets.get(target)?
    }

    /// Whether none is known, as for a model that an older release saved.
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }
}
