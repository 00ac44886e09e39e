//! A column's values, as a person would write them.

use dkp_models::{Field, FieldKind};

const SECONDS_A_DAY: f64 = 86_400.0;

/// The text of a value, as [`Field::encode`] takes it. It is empty for a missing one.
pub fn written(field: &Field, value: f64) -> String {
    match field.kind() {
        _ if value.is_nan() => String::new(),
        FieldKind::Categories(words) => words.get(value as usize).cloned().unwrap_or_default(),
        FieldKind::Boolean | FieldKind::Word { .. } => if value == 0.0 { "no" } else { "yes" }.to_owned(),
        FieldKind::Date => date(value),
        _ => value.to_string(),
    }
}

/// The date so many days from the start of 1970, with its time unless that is midnight.
pub fn date(days: f64) -> String {
    let Some(moment) = chrono::DateTime::from_timestamp((days * SECONDS_A_DAY).round() as i64, 0) else {
        return days.to_string();
    };
    moment.naive_utc().to_string().trim_end_matches(" 00:00:00").to_owned()
}
