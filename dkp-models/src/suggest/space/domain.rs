//! The values that one input may take.

use crate::digits::tidy;
use dkp_core::{Field, FieldKind};

/// A continuous value is given to this many decimal digits of its range, which is finer than anyone can set it.
const DIGITS: f64 = 4.0;
/// A value that is within this share of a step of it counts as on it.
const ROUNDING: f64 = 1e-9;

/// One input of a space. Its values are numbers, or the indices of its choices.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub line: Option<usize>,
    pub domain: Domain,
}

#[derive(Clone, Debug)]
pub(crate) enum Domain {
    Numbers(Numbers),
    Choices(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Numbers {
    pub low: f64,
    pub high: f64,
    pub is_log: bool,
    pub grid: Grid,
}

/// Which numbers of a range can be set.
#[derive(Clone, Debug)]
pub(crate) enum Grid {
    Any,
    /// Those a whole number of these steps above the low end.
    Step(f64),
    /// In order.
    Listed(Vec<f64>),
}

impl Input {
    pub fn numbers(&self) -> Option<&Numbers> {
        if let Domain::Numbers(numbers) = &self.domain { Some(numbers) } else { None }
    }

    /// Its numbers, unless it has none or only one.
    pub fn movable(&self) -> Option<&Numbers> {
        self.numbers().filter(|numbers| numbers.low < numbers.high)
    }

    /// How many values it may take; infinity for a continuous range.
    pub fn count(&self) -> f64 {
        match &self.domain {
            Domain::Choices(choices) => choices.len() as f64,
            Domain::Numbers(Numbers { low, high, grid, .. }) => match grid {
                _ if low == high => 1.0,
                Grid::Any => f64::INFINITY,
                Grid::Step(step) => ((high - low) / step).round() + 1.0,
                Grid::Listed(values) => values.len() as f64,
            },
        }
    }

    /// The value at this share of its domain, on which each of a few values gets an equal part.
    pub fn at_share(&self, share: f64) -> f64 {
        let index = (share * self.count()).floor().min(self.count() - 1.0);
        match self.numbers() {
            None => index,
            Some(Numbers { grid: Grid::Listed(values), .. }) => values[index as usize],
            Some(Numbers { grid: Grid::Step(step), is_log: false, low, .. }) => low + step * index,
            Some(numbers) => numbers.at_place(share),
        }
    }

    /// How far apart two values are, where its whole range is one, and so are any two choices.
    pub fn distance(&self, a: f64, b: f64) -> f64 {
        match self.numbers() {
            _ if a == b => 0.0,
            Some(numbers) if numbers.low < numbers.high => (numbers.place(a) - numbers.place(b)).abs(),
            _ => 1.0,
        }
    }

    /// The column that holds it in a table.
    pub fn field(&self) -> Field {
        match &self.domain {
            Domain::Numbers(numbers) => Field::fit(self.name.clone(), FieldKind::Number, &[numbers.low]),
            Domain::Choices(choices) => {
                let each = Vec::from_iter((0..choices.len()).map(|index| index as f64));
                Field::fit(self.name.clone(), FieldKind::Categories(choices.clone()), &each)
            }
        }
    }
}

impl Numbers {
    pub fn only(value: f64) -> Self {
        Self { low: value, high: value, is_log: false, grid: Grid::Any }
    }

    /// The range whose high end is the last step that does not pass `high`.
    pub fn stepped(low: f64, high: f64, step: f64) -> Self {
        let high = tidy(low + step * ((high - low) / step + ROUNDING).floor());
        Self { low, high, is_log: false, grid: Grid::Step(step) }
    }

    pub fn is_continuous(&self) -> bool {
        matches!(self.grid, Grid::Any)
    }

    /// Where a value lies on its scale, from 0 at the low end to 1 at the high one.
    pub fn place(&self, value: f64) -> f64 {
        if self.is_log {
            (value / self.low).ln() / (self.high / self.low).ln()
        } else {
            (value - self.low) / (self.high - self.low)
        }
    }

    pub fn at_place(&self, place: f64) -> f64 {
        if self.is_log {
            self.low * (self.high / self.low).powf(place)
        } else {
            self.low + place * (self.high - self.low)
        }
    }

    /// The nearest values below and above `value` that can be set, with the nearer first. A continuous range has those of few digits.
    pub fn around(&self, value: f64) -> [f64; 2] {
        let on_steps = |origin: f64, step: f64| {
            let steps = (value - origin) / step;
            [(steps + ROUNDING).floor(), (steps - ROUNDING).ceil()].map(|steps| tidy(origin + step * steps))
        };
        let both = match &self.grid {
            _ if self.low == self.high => [self.low; 2],
            Grid::Any => {
                let size = if self.is_log { value.min(self.high - self.low) } else { self.high - self.low };
                on_steps(0.0, 10_f64.powf(size.log10().floor() - DIGITS))
            }
            Grid::Step(step) => on_steps(self.low, *step),
            Grid::Listed(values) => {
                let above = values.partition_point(|&listed| listed < value).min(values.len() - 1);
                [values[above.saturating_sub(1)], values[above]]
            }
        };
        let [below, above] = both.map(|near| if near.is_finite() { near } else { value }.clamp(self.low, self.high));
        if value - below <= above - value { [below, above] } else { [above, below] }
    }

    /// The values next to one that can be set; none in a continuous range.
    pub fn neighbours(&self, value: f64) -> Vec<f64> {
        let mut both = match &self.grid {
            Grid::Any => Vec::new(),
            Grid::Step(step) => vec![tidy(value - step), tidy(value + step)],
            Grid::Listed(values) => {
                let (below, above) = (values.iter().rfind(|&&it| it < value), values.iter().find(|&&it| it > value));
                below.into_iter().chain(above).copied().collect()
            }
        };
        both.retain(|other| (self.low..=self.high).contains(other));
        both
    }
}
