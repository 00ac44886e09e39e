//! Scores that compare rows with each other, and so need all of them at once.

use dkp_core::SortByNumber;
use dkp_core::engine::weighted_mean_and_deviation;
use ndarray::{Array1, aview1};

/// The predictions and the true values of one target.
#[derive(Clone, Debug, Default)]
pub(super) struct Pairs {
    predicted: Vec<f64>,
    observed: Vec<f64>,
    weights: Vec<f64>,
}

impl Pairs {
    pub fn add(&mut self, predicted: f64, observed: f64, weight: f64) {
        if weight > 0.0 {
            self.predicted.push(predicted);
            self.observed.push(observed);
            self.weights.push(weight);
        }
    }

    /// 1 − Σ (y − prediction)² / Σ (y − ȳ)²
    pub fn r2(&self) -> Option<f64> {
        let (centred, errors) = (self.centred(&self.observed)?, &aview1(&self.observed) - &aview1(&self.predicted));
        finite(1.0 - self.product(&errors, &errors) / self.product(&centred, &centred))
    }

    /// The correlation between the ranks.
    pub fn spearman(&self) -> Option<f64> {
        let (a, b) = (self.centred(&self.ranks(&self.predicted))?, self.centred(&self.ranks(&self.observed))?);
        finite(self.product(&a, &b) / (self.product(&a, &a) * self.product(&b, &b)).sqrt())
    }

    /// The chance that a row whose true value is one is predicted above one whose value is zero. A tie counts half.
    pub fn auc(&self) -> Option<f64> {
        self.centred(&self.observed)?;
        let is_one = Array1::from(self.observed.clone());
        let ones = self.product(&is_one, &is_one);
        let zeros = self.weights.iter().sum::<f64>() - ones;
        let rank_sum = self.product(&is_one, &self.ranks(&self.predicted).into());
        finite((rank_sum - 0.5 * ones * ones) / (ones * zeros))
    }

    /// The mean, over the rows of the rarer true value, of its share among the rows that are predicted at least as far its way.
    pub fn average_precision(&self) -> Option<f64> {
        self.centred(&self.observed)?;
        let (ones, total) = (aview1(&self.observed).dot(&aview1(&self.weights)), self.weights.iter().sum::<f64>());
        let (rare, direction) = if 2.0 * ones <= total { (1.0, -1.0) } else { (0.0, 1.0) };
        let mut order = Vec::from_iter(0..self.predicted.len());
        order.sort_by_number(|&row| direction * self.predicted[row]);
        let (mut picked, mut found, mut sum) = (0.0, 0.0, 0.0);
        for tied in order.chunk_by(|&a, &b| self.predicted[a] == self.predicted[b]) {
            let new: f64 = tied.iter().filter(|&&row| self.observed[row] == rare).map(|&row| self.weights[row]).sum();
            picked += tied.iter().map(|&row| self.weights[row]).sum::<f64>();
            found += new;
            sum += new * found / picked;
        }
        finite(sum / found)
    }

    fn product(&self, a: &Array1<f64>, b: &Array1<f64>) -> f64 {
        (a * b).dot(&aview1(&self.weights))
    }

    /// `None` if the values are all the same.
    fn centred(&self, values: &[f64]) -> Option<Array1<f64>> {
        let varies = values.windows(2).any(|pair| pair[0] != pair[1]);
        varies.then(|| &aview1(values) - weighted_mean_and_deviation(aview1(values), aview1(&self.weights)).0)
    }

    /// The weight of the rows below each, and half that of those that equal it.
    fn ranks(&self, values: &[f64]) -> Vec<f64> {
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by_number(|&row| values[row]);
        let (mut ranks, mut below) = (vec![0.0; values.len()], 0.0);
        for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
            let weight: f64 = tied.iter().map(|&row| self.weights[row]).sum();
            tied.iter().for_each(|&row| ranks[row] = below + 0.5 * weight);
            below += weight;
        }
        ranks
    }
}

fn finite(score: f64) -> Option<f64> {
    score.is_finite().then_some(score)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(rows: &[[f64; 3]]) -> Pairs {
        let mut pairs = Pairs::default();
        rows.iter().for_each(|row| pairs.add(row[0], row[1], row[2]));
        pairs
    }

    #[test]
    fn the_scores_are_those_worked_out_by_hand() {
        let numbers = pairs(&[[1.0, 1.0, 1.0], [3.0, 2.0, 1.0], [2.0, 3.0, 1.0], [5.0, 6.0, 1.0]]);
        assert!((numbers.r2().unwrap() - (1.0 - 3.0 / 14.0)).abs() < 1e-12);
        assert!((numbers.spearman().unwrap() - 0.8).abs() < 1e-12);
        let classes = pairs(&[[0.1, 0.0, 1.0], [0.4, 0.0, 1.0], [0.4, 1.0, 1.0], [0.8, 1.0, 1.0]]);
        assert_eq!(classes.auc(), Some(3.5 / 4.0));
        assert_eq!(classes.average_precision(), Some(0.5 * (1.0 + 2.0 / 3.0)));
        let constant = pairs(&[[0.1, 1.0, 1.0], [0.4, 1.0, 1.0]]);
        assert_eq!([constant.r2(), constant.spearman(), constant.auc()], [None; 3]);
    }

    #[test]
    fn a_weight_of_two_is_a_repeated_row() {
        let weighed = pairs(&[[0.3, 0.0, 2.0], [0.2, 1.0, 1.0], [0.9, 1.0, 1.0], [0.1, 0.0, 1.0]]);
        let repeated = pairs(&[[0.3, 0.0, 1.0], [0.3, 0.0, 1.0], [0.2, 1.0, 1.0], [0.9, 1.0, 1.0], [0.1, 0.0, 1.0]]);
        for score in [Pairs::r2, Pairs::spearman, Pairs::auc, Pairs::average_precision] {
            assert!((score(&weighed).unwrap() - score(&repeated).unwrap()).abs() < 1e-12);
        }
    }
}
