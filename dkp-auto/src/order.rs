//! Values in order.

/// The finite ones of `values`, from the least.
pub(crate) fn sorted_finite(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sorted = Vec::from_iter(values.into_iter().filter(|value| value.is_finite()));
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// The value nearest to this share of the way through `sorted`, or zero if there is none.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted.get((share * sorted.len().saturating_sub(1) as f64).round() as usize).copied().unwrap_or(0.0)
}
