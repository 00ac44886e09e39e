//! The flags that several commands share.

mod files;
mod model;
mod run;

pub use files::{ColumnFlags, DataFlags, FittedFlags, column_names};
pub use model::{Choice, ModelFlags};
pub use run::RunFlags;

use std::time::Duration;

/// Calls a builder's setter if the flag was given.
pub fn set<Builder, T>(builder: Builder, value: Option<T>, setter: impl FnMut(Builder, T) -> Builder) -> Builder {
    value.into_iter().fold(builder, setter)
}

/// Parses a share of the probability, so that a wrong one is refused before any work.
pub fn level(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|level| 0.0 < *level && *level < 1.0).ok_or("give a number between 0 and 1, such as 0.9")
}

pub fn span(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = |part: &str| {
        let unit = [('h', 3600.0), ('m', 60.0), ('s', 1.0)].into_iter().find(|&(unit, _)| part.ends_with(unit));
        let number: f64 =
            part[..part.len() - usize::from(unit.is_some())].parse().ok().filter(|number| *number >= 0.0)?;
        Some(number * unit.map_or(1.0, |(_, seconds)| seconds))
    };
    let total: Option<f64> = text.split_inclusive(['h', 'm', 's']).map(seconds).sum();
    let span = total.and_then(|total| Duration::try_from_secs_f64(total).ok()).filter(|span| !span.is_zero());
    span.ok_or("give seconds, or a span such as 90s, 20m or 1h30m")
}

#[cfg(test)]
mod tests {
    #[test]
    fn spans() {
        for (text, seconds) in [("90", 90.0), ("1.5s", 1.5), ("20m", 1200.0), ("1h30m", 5400.0)] {
            assert_eq!(super::span(text).unwrap().as_secs_f64(), seconds);
        }
        for text in ["", "0", "-5", "m", "20 minutes", "5ms", "inf", "1e30h", "é"] {
            assert!(super::span(text).is_err(), "{text}");
        }
    }
}
