//! Centring and scaling of input columns.

use crate::inputs::Inputs;
use dkp_core::engine::{Reversible, mean_and_deviation};
use dkp_core::{Schema, Transform};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};

/// x ↦ (x − mean) / deviation, by column. A column that was constant becomes zero, and so has no effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Standardise {
    /// The mean and the deviation of each column.
    columns: Vec<(f64, f64)>,
}

impl Standardise {
    /// Takes each column's mean and sample standard deviation from `rows`.
    pub fn fit(rows: ArrayView2<'_, f64>) -> Self {
        Self { columns: rows.columns().into_iter().map(mean_and_deviation).collect() }
    }

    /// [`fit`](Self::fit), with each row repeated as often as its weight says, if it has one. The codes of
    /// `schema` stay as they are.
    pub(crate) fn of_inputs(inputs: &Inputs, schema: &Schema, weights: Option<ArrayView1<'_, f64>>) -> Self {
        let mut columns = inputs.moments(weights);
        schema.code_inputs().into_iter().for_each(|place| columns[place] = (0.0, 1.0));
        Self { columns }
    }
}

#[typetag::serde(name = "standardise")]
impl Transform for Standardise {
    fn columns(&self) -> usize {
        self.columns.len()
    }

    fn apply(&self, mut rows: ArrayViewMut2<'_, f64>) {
        let standardised =
            |x: f64, &(mean, deviation): &(f64, f64)| if deviation > 0.0 { (x - mean) / deviation } else { 0.0 };
        // Memory is walked in its own order, which a wide table needs.
        if rows.stride_of(Axis(1)) == 1 {
            for mut row in rows.rows_mut() {
                row.iter_mut().zip(&self.columns).for_each(|(x, moments)| *x = standardised(*x, moments));
            }
        } else {
            for (mut column, moments) in rows.columns_mut().into_iter().zip(&self.columns) {
                column.mapv_inplace(|x| standardised(x, moments));
            }
        }
    }

    fn pull_back(&self, _rows: ArrayView2<'_, f64>, mut gradients: ArrayViewMut2<'_, f64>) -> bool {
        for (mut column, &(_, deviation)) in gradients.columns_mut().into_iter().zip(&self.columns) {
            column *= if deviation > 0.0 { 1.0 / deviation } else { 0.0 };
        }
        true
    }

    fn reversible(&self) -> Option<Reversible> {
        let scaling = |&(mean, deviation): &(f64, f64)| (mean, if deviation > 0.0 { deviation } else { 1.0 });
        let columns: Vec<_> = self.columns.iter().map(scaling).collect();
        Some((Box::new(Self { columns: columns.clone() }), columns))
    }
}
