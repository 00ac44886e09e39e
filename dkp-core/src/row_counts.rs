//! How much each row counts in a fit.

use crate::BatchSource;
use ndarray::{Array1, ArrayView1};

/// Each row's relative weight w and its repeats m. Its term of the log-likelihood counts w m times.
///
/// The weights are scaled so that Σ m w = Σ m w². The rows then count for Kish's effective sample size, (Σ m w)² / Σ m w², so
/// equal weights are all one, and rows whose weights fall to zero leave the others as they would be without them.
#[derive(Clone, Debug, PartialEq)]
pub struct RowCounts {
    weights: Array1<f64>,
    repeats: Array1<f64>,
}

impl RowCounts {
    /// Those of a source, if it has weights or repeats. Only the rows with a target set the scale.
    pub fn of(data: &dyn BatchSource) -> Option<Self> {
        Self::new(data.row_weights(), data.row_repeats(), &data.rows_with_targets())
    }

    /// Those of rows with these weights and repeats, if there are either. Only the `counted` rows set the scale.
    pub fn new(
        weights: Option<ArrayView1<'_, f64>>,
        repeats: Option<ArrayView1<'_, f64>>,
        counted: &[usize],
    ) -> Option<Self> {
        let rows = weights.map(|all| all.len()).or(repeats.map(|all| all.len()))?;
        let or_ones = |column: Option<ArrayView1<'_, f64>>| column.map_or(Array1::ones(rows), |all| all.to_owned());
        let (mut weights, repeats) = (or_ones(weights), or_ones(repeats));
        let largest = counted.iter().filter(|&&row| repeats[row] > 0.0).map(|&row| weights[row]).fold(0.0, f64::max);
        if largest > 0.0 {
            // Seven digits are plenty, and dropping the rest gives the same bits whatever units the weights came in.
            weights.mapv_inplace(|weight| f64::from((weight / largest).min(1.0) as f32));
            let moment = |power| counted.iter().map(|&row| repeats[row] * weights[row].powi(power)).sum::<f64>();
            let scale = moment(1) / moment(2);
            weights *= scale;
        }
        Some(Self { weights, repeats })
    }

    /// w, for each row.
    pub fn weights(&self) -> ArrayView1<'_, f64> {
        self.weights.view()
    }

    /// m, for each row.
    pub fn repeats(&self) -> ArrayView1<'_, f64> {
        self.repeats.view()
    }

    /// w m, for each row.
    pub fn totals(&self) -> Array1<f64> {
        &self.weights * &self.repeats
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    fn totals(weights: Array1<f64>) -> Array1<f64> {
        RowCounts::new(Some(weights.view()), None, &Vec::from_iter(0..weights.len())).unwrap().totals()
    }

    #[test]
    fn weights_count_for_their_effective_sample_size_in_any_units() {
        let weights = array![1.0, 2.0, 4.0, 0.0];
        assert!((totals(weights.clone()).sum() - 49.0 / 21.0).abs() < 1e-12);
        assert_eq!(totals(&weights * 1e-200), totals(&weights * 0.37e200));
        assert_eq!(totals(array![0.3, 0.0, 0.3]), array![1.0, 0.0, 1.0]);
    }
}
