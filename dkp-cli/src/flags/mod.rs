//! The flags that several commands share.

mod files;
mod format;
mod model;
mod run;

pub use files::{ColumnFlags, DataFlags, FittedFlags, HardwareFlags, ReadingFlags, load_model};
pub use format::FormatFlags;
pub use model::ModelFlags;
pub use run::RunFlags;

use dkp_models::{FitOptions, Result, front_end};
use std::time::Duration;

/// The options that the flags stand for. An impossible model is refused here, before any data are read.
pub fn options(model: &ModelFlags, run: &RunFlags) -> Result<FitOptions> {
    let options = model.apply(run.options()?)?;
    front_end::check(&options)?;
    Ok(options)
}

/// Parses a share of the probability, so that a wrong one is refused before any work.
pub fn level(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|level| 0.0 < *level && *level < 1.0).ok_or("give a number between 0 and 1, such as 0.9")
}

/// Parses a span of time such as `90`, `20m` or `1h30m`.
pub fn span(text: &str) -> std::result::Result<Duration, &'static str> {
    let total: Option<f64> = text.split_inclusive(['h', 'm', 's']).map(seconds).sum();
    let span = total.and_then(|total| Duration::try_from_secs_f64(total).ok());
    span.filter(|span| !span.is_zero()).ok_or("give seconds, or a span such as 90s, 20m or 1h30m")
}

/// The seconds in a number that has at most one unit.
fn seconds(part: &str) -> Option<f64> {
    let unit = match part.chars().last()? {
        'h' => 3600.0,
        'm' => 60.0,
        _ => 1.0,
    };
    let number: f64 = part.trim_end_matches(['h', 'm', 's']).parse().ok()?;
    (number >= 0.0).then_some(number * unit)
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
