//! The peak of a function of one number.

use dkp_core::Result;

/// Where a function with one peak is greatest between two ends, after this many golden sections. It gives its value and anything
/// else that it found, and the latter is passed on from the best place.
pub fn golden_section<T>(
    (mut low, mut high): (f64, f64),
    sections: usize,
    function: impl Fn(f64) -> Result<(f64, T)>,
) -> Result<(f64, T)> {
    let start = low + (3.0 - 5_f64.sqrt()) / 2.0 * (high - low);
    let mut best = (start, function(start)?);
    for _ in 0..sections {
        let place = low + high - best.0;
        let mut other = (place, function(place)?);
        if other.1.0 > best.1.0 {
            std::mem::swap(&mut best, &mut other);
        }
        if other.0 < best.0 { low = other.0 } else { high = other.0 }
    }
    Ok((best.0, best.1.1))
}
