//! The days of the week and of the month.

use chrono::{Datelike, NaiveDate};
use dkp_core::{ChosenColumns, Context, Gram, InputColumn, ModelNode, NormalPrior, Var};
use serde::{Deserialize, Serialize};

/// The calendar is known for 2 to this power days around the middle of the training rows, which is about 90 years.
const DIGITS: u32 = 15;
/// A time this share of a day before midnight counts as midnight, which it may be but for rounding.
const ROUNDING: f64 = 1e-4;
/// The prior deviations of the terms of a log weight, and where their sum starts.
const SHARED_DEVIATION: f64 = 2.0;
const OWN_DEVIATION: f64 = 1.5;
const LN_START_WEIGHT: f64 = -1.5;

/// Which days are alike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DayOf {
    /// Mondays, Tuesdays and so on.
    Week,
    /// Firsts, seconds and so on. The last day of a month is of a kind of its own.
    Month,
}

/// G = wₖ² for two dates on the same day k of the week or of the month, and zero for any others.
///
/// Each ln wₖ is the sum of the parameters `shared` and `own`, so a few days can stand out while the rest are alike. Its one column holds
/// days since 1970, as a column of dates does. Over 44 years from the middle of the training rows, G is zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calendar {
    columns: Vec<String>,
    day_of: DayOf,
}

impl Calendar {
    /// That of one column of dates.
    pub fn new(column: impl ToString, day_of: DayOf) -> Self {
        Self { columns: super::names([column]), day_of }
    }
}

impl DayOf {
    /// The number of kinds of day.
    pub fn kinds(self) -> usize {
        match self {
            Self::Week => 7,
            Self::Month => 31,
        }
    }

    /// The kind of the day that is this many days from the start of 1970, counted from zero.
    pub fn kind(self, days: f64) -> Option<usize> {
        let date = NaiveDate::from_epoch_days((days + ROUNDING).floor() as i32).filter(|_| days.is_finite())?;
        Some(match self {
            Self::Week => date.weekday().num_days_from_monday() as usize,
            Self::Month if date.succ_opt()?.day0() == 0 => 30,
            Self::Month => date.day0() as usize,
        })
    }
}

#[typetag::serde(name = "dkp.calendar")]
impl ModelNode for Calendar {
    fn columns(&self) -> Option<&[String]> {
        Some(&self.columns)
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let (columns, kinds) = (columns.without_missing_marks(), self.day_of.kinds());
        cx.require(columns.inputs().len() == 1, "it reads one column of dates; give each its own node");
        let centre = columns.inputs().first().and_then(|input| input.to_raw(0.0)).unwrap_or(0.0);
        let (middle, reach) = (centre.floor(), f64::from(1 << (DIGITS - 1)));
        // The first and the last day stand for all beyond them.
        let kind = |day: usize| {
            self.day_of.kind(middle - reach + day as f64).filter(|_| (1..(1 << DIGITS) - 1).contains(&day))
        };
        let kind_of_day = Var::from_fn((1 << DIGITS, 1), |day, _| kind(day).map_or(-1.0, |kind| kind as f64));

        let term = |name: &str, length: usize, deviation: f64| {
            cx.parameter_with_prior(name, Var::full((1, length), 0.0), &NormalPrior::new(0.0, deviation))
        };
        let weights = (term("shared", 1, SHARED_DEVIATION) + term("own", kinds, OWN_DEVIATION) + LN_START_WEIGHT).exp();
        let features = |values: Var| {
            let days = (values * columns.scales(cx)).columns(0..1) + (centre - middle + ROUNDING);
            let whole_days = (0..DIGITS).rev().fold(Var::scalar(-reach), |so_far, digit| {
                let further = so_far + f64::from(1 << digit);
                days.less_than(further).select(so_far, further)
            });
            Var::identity(kinds).gather(kind_of_day.gather(whole_days + reach)) * weights
        };
        columns.gram(features, cx)
    }

    fn is_periodic(&self) -> bool {
        true
    }

    fn inducing_step(&self, column: &InputColumn) -> f64 {
        1.0 / column.scale().unwrap_or(1.0)
    }
}
