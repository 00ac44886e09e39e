//! How well predictions order targets that may be censored.

use dkp_core::SortByNumber;

/// Predictions, each with the range in which its target is known to lie.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranges(Vec<Row>);

#[derive(Clone, Copy, Debug)]
struct Row {
    predicted: f64,
    lower: f64,
    upper: f64,
    weight: f64,
}

impl Ranges {
    pub fn add(&mut self, predicted: f64, (lower, upper): (f64, f64), weight: f64) {
        // A censored value lies strictly inside its bounds, so one that outlived a death on its last day is the later.
        let (lower, upper) = if lower < upper { (lower.next_up(), upper.next_down()) } else { (lower, upper) };
        self.0.push(Row { predicted, lower, upper, weight });
    }

    /// Of the pairs in which one range lies wholly below the other, the share whose predictions have the same order. A tie
    /// counts half, and a pair weighs as the product of its rows. It takes n log n steps.
    pub fn concordance(&self) -> Option<f64> {
        let sorted_by = |key: fn(&Row) -> f64| {
            let mut rows = self.0.clone();
            rows.sort_by_number(key);
            rows
        };
        let by_prediction = sorted_by(|row| row.predicted);
        let below = |predicted: f64| by_prediction.partition_point(|row| row.predicted < predicted);
        let mut waiting = sorted_by(|row| row.upper).into_iter().peekable();
        let (mut earlier, mut ordered, mut pairs) = (PrefixSums(vec![0.0; self.0.len() + 1]), 0.0, 0.0);
        for row in sorted_by(|row| row.lower) {
            while let Some(other) = waiting.next_if(|other| other.upper < row.lower) {
                earlier.add(below(other.predicted), other.weight);
            }
            let place = below(row.predicted);
            ordered += row.weight * 0.5 * (earlier.before(place) + earlier.before(place + 1));
            pairs += row.weight * earlier.before(self.0.len());
        }
        (pairs > 0.0).then(|| ordered / pairs)
    }
}

/// Sums over the places before any one, while values are being added (a Fenwick tree).
struct PrefixSums(Vec<f64>);

impl PrefixSums {
    fn add(&mut self, place: usize, value: f64) {
        let mut node = place + 1;
        while let Some(sum) = self.0.get_mut(node) {
            *sum += value;
            node += 1 << node.trailing_zeros();
        }
    }

    fn before(&self, place: usize) -> f64 {
        let nodes = std::iter::successors(Some(place), |&node| Some(node & node.checked_sub(1)?));
        nodes.map(|node| self.0[node]).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_share_of_all_pairs_that_can_be_compared() {
        let rows = Vec::from_iter((0..60).map(|row: usize| {
            let value = (row * 7 % 13) as f64;
            let range = [(value, value), (value, f64::INFINITY), (f64::NEG_INFINITY, value), (value, value + 2.0)];
            ((row * 5 % 11) as f64 + value, range[row % 4], (row % 3) as f64)
        }));
        let (mut ranges, mut ordered, mut pairs) = (Ranges::default(), 0.0, 0.0);
        for &(low, first, weight) in &rows {
            ranges.add(low, first, weight);
            for &(high, second, other_weight) in &rows {
                let is_censored = first.0 < first.1 || second.0 < second.1;
                if first.1 < second.0 || (first.1 == second.0 && is_censored) {
                    ordered += weight * other_weight * (f64::from(low < high) + 0.5 * f64::from(low == high));
                    pairs += weight * other_weight;
                }
            }
        }
        assert!((ranges.concordance().unwrap() - ordered / pairs).abs() < 1e-12);
    }
}
