//! Numbers as a person would write them.

/// The value less the last digits, which arithmetic has spoiled.
pub(crate) fn tidy(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value) + 0.0
}
