//! A score with its standard error.

use dkp_core::ndarray::Array1;
use dkp_core::wording::rounded;
use serde::Serialize;
use std::fmt;

/// A difference of fewer standard errors is called noise.
const SIGNIFICANT: f64 = 2.0;

/// A mean over the rows, with its standard error.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Its standard error.
    pub se: f64,
}

impl Estimate {
    /// The error is that of a sum over `clusters` of rows, which are taken as independent of each other.
    pub(crate) fn of(values: &Array1<f64>, weights: &Array1<f64>, clusters: &[Vec<usize>]) -> Self {
        let total = weights.sum();
        let mean = values.dot(weights) / total;
        let excess = |rows: &Vec<usize>| rows.iter().map(|&row| weights[row] * (values[row] - mean)).sum::<f64>();
        let scored = || clusters.iter().filter(|rows| rows.iter().any(|&row| weights[row] > 0.0));
        let count = scored().count() as f64;
        let scatter: f64 = scored().map(|rows| excess(rows).powi(2)).sum();
        let se = if count > 1.0 { (scatter * count / (count - 1.0)).sqrt() / total } else { f64::INFINITY };
        Self { mean, se }
    }

    /// The square root, with its error to first order.
    pub(crate) fn root(self) -> Self {
        let root = self.mean.sqrt();
        let se = if root > 0.0 { 0.5 * self.se / root } else { 0.0 };
        Self { mean: root, se }
    }

    /// Whether it is at most two standard errors above zero.
    pub fn is_noise(self) -> bool {
        self.mean <= SIGNIFICANT * self.se
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} ± {}", rounded(self.mean), rounded(self.se)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_of_a_row_in_one_cluster_do_not_shrink_the_error() {
        let values = Array1::from_iter([1.0, 3.0, 8.0].into_iter().flat_map(|value| [value; 4]));
        let clusters = Vec::from_iter((0..3).map(|cluster| Vec::from_iter(4 * cluster..4 * cluster + 4)));
        let estimate = Estimate::of(&values, &Array1::ones(12), &clusters);
        assert!(estimate.mean == 4.0 && (estimate.se - (13.0_f64 / 3.0).sqrt()).abs() < 1e-12);
    }
}
