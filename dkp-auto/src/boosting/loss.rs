//! The log densities that trees are grown to raise.

/// Added to each curvature, so that a leaf with any row in it is told from an empty one.
const LEAST_CURVATURE: f64 = 1e-12;
/// Added to each squared error of a standardised target, so that rows with none leave its logarithm finite.
const LEAST_VARIANCE: f64 = 1e-8;
/// The most times its variance that a squared error counts as in a step, since Newton's is far too long for a stray one.
const LARGEST_RATIO: f64 = 25.0;

/// ln p of each row's target, given its `scores`: the values of some functions there.
pub(super) trait Loss: Send + Sync {
    /// The constant functions that best suit these rows, each with its weight.
    fn base(&self, rows: &mut dyn Iterator<Item = (usize, f64)>) -> Vec<f64>;

    /// ln p, up to a constant.
    fn log_density(&self, row: usize, scores: &[f64]) -> f64;

    /// For each function, the slope of ln p and minus its expected curvature.
    fn slopes(&self, row: usize, scores: &[f64], into: &mut [[f64; 2]]);
}

/// A softmax of a function for each class, or the logistic of the log odds of the second of two.
pub(super) struct Classes {
    pub labels: Vec<usize>,
    pub functions: usize,
}

impl Classes {
    /// ln Σ exp over the scores of all classes.
    fn log_total(&self, scores: &[f64]) -> f64 {
        let of_first = if self.functions == 1 { 0.0 } else { f64::NEG_INFINITY };
        let greatest = scores.iter().copied().fold(of_first, f64::max);
        greatest + scores.iter().chain([&of_first]).map(|score| (score - greatest).exp()).sum::<f64>().ln()
    }

    /// The function of a row's class, if that has one.
    fn function_of(&self, row: usize) -> Option<usize> {
        self.labels[row].checked_sub(usize::from(self.functions == 1))
    }
}

impl Loss for Classes {
    /// Each class has half a row added.
    fn base(&self, rows: &mut dyn Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut totals = vec![0.5; self.functions.max(2)];
        rows.for_each(|(row, weight)| totals[self.labels[row]] += weight);
        let reference =
            if self.functions == 1 { totals.remove(0) } else { totals.iter().sum::<f64>() / self.functions as f64 };
        totals.into_iter().map(|total| (total / reference).ln()).collect()
    }

    fn log_density(&self, row: usize, scores: &[f64]) -> f64 {
        self.function_of(row).map_or(0.0, |function| scores[function]) - self.log_total(scores)
    }

    fn slopes(&self, row: usize, scores: &[f64], into: &mut [[f64; 2]]) {
        let (log_total, own) = (self.log_total(scores), self.function_of(row));
        for (function, (score, into)) in scores.iter().zip(into).enumerate() {
            let chance = (score - log_total).exp();
            *into = [f64::from(own == Some(function)) - chance, chance * (1.0 - chance) + LEAST_CURVATURE];
        }
    }
}

/// These values, as Gaussians of variance one about a function.
pub(super) struct Mean(pub Vec<f64>);

impl Loss for Mean {
    fn base(&self, rows: &mut dyn Iterator<Item = (usize, f64)>) -> Vec<f64> {
        vec![weighted_mean(rows.map(|(row, weight)| (self.0[row], weight)))]
    }

    fn log_density(&self, row: usize, scores: &[f64]) -> f64 {
        -0.5 * (self.0[row] - scores[0]).powi(2)
    }

    fn slopes(&self, row: usize, scores: &[f64], into: &mut [[f64; 2]]) {
        into[0] = [self.0[row] - scores[0], 1.0];
    }
}

/// These errors, as Gaussians about zero whose log variance is a function.
pub(super) struct Spread(pub Vec<f64>);

impl Spread {
    fn square(&self, row: usize) -> f64 {
        self.0[row].powi(2) + LEAST_VARIANCE
    }
}

impl Loss for Spread {
    fn base(&self, rows: &mut dyn Iterator<Item = (usize, f64)>) -> Vec<f64> {
        vec![weighted_mean(rows.map(|(row, weight)| (self.square(row), weight))).ln()]
    }

    fn log_density(&self, row: usize, scores: &[f64]) -> f64 {
        -0.5 * (scores[0] + self.square(row) * (-scores[0]).exp())
    }

    fn slopes(&self, row: usize, scores: &[f64], into: &mut [[f64; 2]]) {
        into[0] = [0.5 * ((self.square(row) * (-scores[0]).exp()).min(LARGEST_RATIO) - 1.0), 0.5];
    }
}

pub(super) fn weighted_mean(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (sum, total) = values.fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + weight * value, total + weight));
    sum / total
}
