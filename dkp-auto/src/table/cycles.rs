//! Finds the cycles along a column, from the periodogram of what a linear model leaves.

use super::columns::{Column, distinct};
use crate::order::{quantile, sorted_finite};
use crate::tuning::cycles::{
    BACKGROUND_RATIO, BACKGROUND_TURNS, FALSE_ALARMS, FEWEST_TURNS, HIGHEST_HARMONIC, MOST_PEAKS, MOST_TURNS,
    OVERSAMPLING, RESOLUTION,
};
use dkp_core::ndarray::aview1;
use dkp_kernels::nodes;
use std::f64::consts::{LN_2, TAU};

/// A day, a week, a month and a year, in days.
const CALENDAR: [f64; 4] = [1.0, 7.0, 30.436_875, 365.242_5];

/// A column that repeats, with the period in its own units.
#[derive(Clone, Debug)]
pub struct Cycle {
    /// Its name.
    pub column: String,
    /// Its period.
    pub period: f64,
}

impl Cycle {
    /// The calendar's periods are known, and any other is learned.
    pub(super) fn node(&self) -> nodes::Periodic {
        let node = nodes::Periodic::new([&self.column], self.period);
        if CALENDAR.contains(&self.period) { node } else { node.learn_period() }
    }
}

/// The cycles in `residuals` along a column with these cells, from the strongest.
pub(super) fn cycles(column: &Column, cells: &[f64], residuals: &[f64]) -> Vec<Cycle> {
    let Some(mut series) = Series::new(cells, residuals) else { return Vec::new() };
    let mut peaks: Vec<f64> = Vec::new();
    while peaks.len() < MOST_PEAKS
        && let Some(turns) = series.clearest_peak()
    {
        series.subtract_wave(turns);
        peaks.push(turns);
    }

    let repeats = |place: usize, other: usize| {
        let multiple = (peaks[place] / peaks[other]).round();
        let is_multiple = (peaks[place] - multiple * peaks[other]).abs() < RESOLUTION * multiple.max(4.0);
        is_multiple && ((2.0..=HIGHEST_HARMONIC).contains(&multiple) || (multiple == 1.0 && other < place))
    };
    let cycle = |place: usize| {
        let is_near = |period: &f64| column.is_date && (series.range / period - peaks[place]).abs() < RESOLUTION;
        let period = CALENDAR.into_iter().find(is_near).unwrap_or(series.range / peaks[place]);
        Cycle { column: column.name.clone(), period }
    };
    (0..peaks.len()).filter(|&place| !(0..peaks.len()).any(|other| repeats(place, other))).map(cycle).collect()
}

/// Residuals with a mean of zero, at places from zero to one.
struct Series {
    places: Vec<f64>,
    values: Vec<f64>,
    range: f64,
    most_turns: f64,
}

impl Series {
    fn new(cells: &[f64], residuals: &[f64]) -> Option<Self> {
        let pairs = cells.iter().zip(residuals).filter(|(cell, residual)| cell.is_finite() && residual.is_finite());
        let (cells, mut values): (Vec<f64>, Vec<f64>) = pairs.unzip();
        let steps = distinct(&cells);
        let (first, range) = (*steps.first()?, steps.last()? - steps.first()?);
        let gaps = sorted_finite(steps.windows(2).map(|pair| pair[1] - pair[0]));
        // On a grid, a faster wave would be the alias of a slower one.
        let most_turns = (0.5 * range / quantile(&gaps, 0.5)).min(MOST_TURNS).min(cells.len() as f64);
        // Rows that crowd into a small part of the range would take any bend for a fast cycle.
        let sorted = sorted_finite(cells.iter().copied());
        let is_spread = quantile(&sorted, 0.9) - quantile(&sorted, 0.1) > 0.5 * range;
        if !is_spread || most_turns < BACKGROUND_RATIO * FEWEST_TURNS {
            return None;
        }
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter_mut().for_each(|value| *value -= mean);
        Some(Self { places: cells.iter().map(|cell| (cell - first) / range).collect(), values, range, most_turns })
    }

    /// |Σ r exp(2πi k x)|² at each frequency k, from zero.
    fn powers(&self) -> Vec<f64> {
        let rotation = |place: &f64| (TAU * place / OVERSAMPLING as f64).sin_cos();
        let (sines, cosines): (Vec<f64>, Vec<f64>) = self.places.iter().map(rotation).unzip();
        let (mut real, mut imaginary) = (self.values.clone(), vec![0.0_f64; self.values.len()]);
        let next_power = |_| {
            let power = aview1(&real).sum().powi(2) + aview1(&imaginary).sum().powi(2);
            for ((real, imaginary), (sine, cosine)) in
                real.iter_mut().zip(&mut imaginary).zip(sines.iter().zip(&cosines))
            {
                (*real, *imaginary) = (*real * cosine - *imaginary * sine, *real * sine + *imaginary * cosine);
            }
            power
        };
        (0..(self.most_turns * OVERSAMPLING as f64) as usize).map(next_power).collect()
    }

    /// The frequency of the highest peak that its background cannot explain.
    ///
    /// The power of noise is exponential about the background, so the largest of n is seldom more than ln n times that.
    fn clearest_peak(&self) -> Option<f64> {
        let powers = self.powers();
        let threshold = (self.most_turns / FALSE_ALARMS).ln();
        let stands_out = |&at: &usize| {
            let reach = (BACKGROUND_TURNS * OVERSAMPLING as f64) as usize;
            let start = ((at as f64 / BACKGROUND_RATIO) as usize).max(at.saturating_sub(reach));
            let end = ((at as f64 * BACKGROUND_RATIO) as usize).min(at + reach).min(powers.len());
            let mut around = powers[start..end].to_vec();
            let (_, median, _) = around.select_nth_unstable_by((end - start) / 2, f64::total_cmp);
            powers[at] > threshold * *median / LN_2
        };
        let first = (FEWEST_TURNS * OVERSAMPLING as f64) as usize;
        let peaks = (first..powers.len() - 1).filter(|&at| powers[at] > powers[at - 1].max(powers[at + 1]));
        let at = peaks.filter(stands_out).max_by(|&a, &b| powers[a].total_cmp(&powers[b]))?;
        // The top of the parabola through the peak and its neighbours.
        let (before, top, after) = (powers[at - 1], powers[at], powers[at + 1]);
        Some((at as f64 + 0.5 * (after - before) / (2.0 * top - before - after)) / OVERSAMPLING as f64)
    }

    fn subtract_wave(&mut self, turns: f64) {
        for part in [f64::cos, f64::sin] {
            let wave = Vec::from_iter(self.places.iter().map(|place| part(TAU * turns * place)));
            let overlap = |with: &[f64]| wave.iter().zip(with).map(|(a, b)| a * b).sum::<f64>();
            let size = overlap(&self.values) / overlap(&wave).max(f64::MIN_POSITIVE);
            self.values.iter_mut().zip(&wave).for_each(|(value, wave)| *value -= size * wave);
        }
    }
}
