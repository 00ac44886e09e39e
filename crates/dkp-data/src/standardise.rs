//! Centring and scaling of input columns.

use dkp_core::Transform;
use dkp_core::engine::{Reversible, mean_and_deviation, weighted_mean_and_deviation};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2};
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

    /// [`fit`](Self::fit), with each row repeated as often as its weight says.
    pub(crate) fn weighted(rows: ArrayView2<'_, f64>, weights: ArrayView1<'_, f64>) -> Self {
        Self {
            columns: rows.columns().into_iter().map(|column| weighted_mean_and_deviation(column, weights)).collect(),
        }
    }
}

#[typetag::serde(name = "standardise")]
impl Transform for Standardise {
    fn columns(&self) -> usize {
        self.columns.len()
    }

    fn apply(&self, mut rows: ArrayViewMut2<'_, f64>) {
        for (mut column, &(mean, deviation)) in rows.columns_mut().into_iter().zip(&self.columns) {
            column.mapv_inplace(|x| if deviation > 0.0 { (x - mean) / deviation } else { 0.0 });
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
