//! The statistics behind standardisation.

use ndarray::ArrayView1;

/// The mean and the sample standard deviation, which is exactly zero if all values are equal.
///
/// Both are taken relative to the middle of the range and in units of its half-width, so that a large offset costs no
/// precision and large values don't overflow.
pub fn mean_and_deviation(values: ArrayView1<'_, f64>) -> (f64, f64) {
    let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (low.min(x), high.max(x)));
    let (middle, radius, count) = (0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low, values.len() as f64);
    if radius <= 0.0 {
        return (values.first().copied().unwrap_or(0.0), 0.0);
    }
    let mean = values.iter().map(|x| (x - middle) / radius).sum::<f64>() / count;
    let squares: f64 = values.iter().map(|x| ((x - middle) / radius - mean).powi(2)).sum();
    (middle + radius * mean, radius * (squares / (count - 1.0)).sqrt())
}

/// [`mean_and_deviation`], with each value repeated as often as its weight says. Some weight must be above zero.
pub fn weighted_mean_and_deviation(values: ArrayView1<'_, f64>, weights: ArrayView1<'_, f64>) -> (f64, f64) {
    let counted = || values.iter().copied().zip(weights.iter().copied()).filter(|&(_, weight)| weight > 0.0);
    let (centre, spread) = mean_and_deviation(ndarray::Array1::from_iter(counted().map(|(value, _)| value)).view());
    if spread == 0.0 {
        return (centre, 0.0);
    }
    let total = weights.sum();
    let mean = counted().map(|(x, weight)| weight * (x - centre) / spread).sum::<f64>() / total;
    let squares: f64 = counted().map(|(x, weight)| weight * ((x - centre) / spread - mean).powi(2)).sum();
    // The mean uses up one row, which is less than a weight of one if the weights are small.
    let one_row = (total / counted().count() as f64).min(1.0);
    (centre + spread * mean, spread * (squares / (total - one_row)).sqrt())
}
