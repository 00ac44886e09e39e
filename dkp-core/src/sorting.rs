//! Sorting by a number.

/// Sorts by a number, in the order of [`f64::total_cmp`].
///
/// The standard library compiles a whole sort afresh for each closure that it is given. With this, all callers share one.
pub trait SortByNumber<T> {
    /// Puts the item with the least `number` first. Items with equal numbers keep their order.
    fn sort_by_number(&mut self, number: impl FnMut(&T) -> f64);
}

impl<T> SortByNumber<T> for [T] {
    fn sort_by_number(&mut self, number: impl FnMut(&T) -> f64) {
        let mut sources = order_of(&Vec::from_iter(self.iter().map(number)));
        // Each cycle of the permutation is followed once. A place that is filled becomes its own source.
        for start in 0..self.len() {
            let mut place = start;
            while sources[place] != start {
                let source = std::mem::replace(&mut sources[place], place);
                self.swap(place, source);
                place = source;
            }
            sources[place] = place;
        }
    }
}

/// The places of the `numbers`, from that of the least.
fn order_of(numbers: &[f64]) -> Vec<usize> {
    let mut pairs = Vec::from_iter(numbers.iter().copied().zip(0..));
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs.into_iter().map(|(_, place)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_stable_sort_on_every_short_list() {
        let values = [1.5, -0.0, 0.0, f64::NAN, f64::NEG_INFINITY];
        for length in 0..=5 {
            for code in 0..5_usize.pow(length) {
                let number = |&place: &u32| values[code / 5_usize.pow(place) % 5];
                let [mut ours, mut rising, mut reversed, mut falling] = [(); 4].map(|()| Vec::from_iter(0..length));
                ours.sort_by_number(number);
                rising.sort_by(|a, b| number(a).total_cmp(&number(b)));
                reversed.sort_by_number(|place| -number(place));
                falling.sort_by(|a, b| number(b).total_cmp(&number(a)));
                assert_eq!((ours, reversed), (rising, falling));
            }
        }
    }
}
