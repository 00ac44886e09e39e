//! Numbers and lists for people to read.

/// A number to four significant digits.
pub fn rounded(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 {
        return "0".into();
    }
    if !(1e-4..1e6).contains(&size) {
        return format!("{value:.3e}");
    }
    let decimals = (3 - size.log10().floor() as i32).max(0) as usize;
    format!("{value:.decimals$}")
}

/// The first `most` names, and a count of the rest.
pub fn abridged(names: &[String], most: usize) -> String {
    if names.len() <= most {
        return names.join(", ");
    }
    let (shown, rest) = names.split_at(most);
    format!("{} and {} more", shown.join(", "), rest.len())
}
