//! The settings that a space allows: drawing them, rounding to them, and moving among them.

use super::definition::{Setting, Space};
use super::domain::{Domain, Input};
use crate::digits::tidy;
use dkp_core::SortByNumber;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IteratorRandom;
use std::collections::HashSet;

pub(crate) type Generator = Xoshiro256PlusPlus;

/// Two values of a continuous input are the same if they differ by less than this share of its range.
const SAME_WITHIN: f64 = 1e-3;
/// A run counts as inside a space if it misses no bound or constraint by more than this share, as one that was weighed out may.
const NEARLY: f64 = 0.01;
/// A suggestion misses no constraint by more than this share.
const EXACTLY: f64 = 1e-8;
/// Drawing stops once this many draws in a row have found nothing new.
const PATIENCE: usize = 2_000;
/// The settings whose mean stands for the middle of a space.
const CENTRE_DRAWS: usize = 64;
const MOST_OTHER_CHOICES: usize = 12;

impl Space {
    /// How far apart two settings are in each input. A gap is far from everything.
    pub(crate) fn distances(&self, a: &Setting, b: &Setting) -> impl Iterator<Item = f64> {
        let each = self.inputs.iter().zip(a).zip(b).map(|((input, &a), &b)| input.distance(a, b));
        each.map(|distance| if distance.is_nan() { 1.0 } else { distance })
    }

    /// The largest of those.
    pub(crate) fn distance(&self, a: &Setting, b: &Setting) -> f64 {
        self.distances(a, b).fold(0.0, f64::max)
    }

    /// Whether running one would repeat the other.
    pub(crate) fn are_same(&self, a: &Setting, b: &Setting) -> bool {
        let is_same = |((input, &a), &b): ((&Input, &f64), &f64)| {
            let within = if input.count().is_finite() { (0.1 / input.count()).min(SAME_WITHIN) } else { SAME_WITHIN };
            input.distance(a, b) < within
        };
        self.inputs.iter().zip(a).zip(b).all(is_same)
    }

    /// Whether a run is within the bounds and the constraints, or very nearly. It need not be on the steps.
    pub(crate) fn contains(&self, setting: &Setting) -> bool {
        self.contains_in(self.inputs.len(), setting)
    }

    /// The same for a candidate, which only the inputs that were declared can rule out, and not the training ranges.
    pub(crate) fn admits(&self, setting: &Setting) -> bool {
        self.contains_in(self.declared, setting)
    }

    fn contains_in(&self, inputs: usize, setting: &Setting) -> bool {
        let is_within = |(input, &value): (&Input, &f64)| match (input.movable(), input.numbers()) {
            (Some(numbers), _) => (-NEARLY..=1.0 + NEARLY).contains(&numbers.place(value)),
            (None, Some(only)) => (value - only.low).abs() <= NEARLY * only.low.abs(),
            (None, None) => value < input.count(),
        };
        self.inputs[..inputs].iter().zip(setting).all(is_within) && self.meets(setting, NEARLY)
    }

    fn meets(&self, setting: &Setting, tolerance: f64) -> bool {
        let spans = &self.bounds.high - &self.bounds.low;
        self.constraints.iter().all(|constraint| constraint.miss(setting, &spans) <= tolerance)
    }

    /// The nearest setting within the bounds and the constraints, which need not be on the steps.
    pub(crate) fn nearest(&self, wanted: &Setting) -> Option<Setting> {
        self.region.nearest(wanted, &self.bounds)
    }

    /// A setting near `wanted` that can be run, if one is found. Each input in turn is rounded and held, and the others make up for it.
    pub(crate) fn settled(&self, wanted: &Setting) -> Option<Setting> {
        let (mut setting, mut bounds) = (self.nearest(wanted)?, self.bounds.clone());
        let mut movable =
            Vec::from_iter(self.inputs.iter().enumerate().filter_map(|(at, it)| Some((at, it.movable()?))));
        movable.sort_by_number(|(_, numbers)| f64::from(numbers.is_continuous()));
        for (at, numbers) in movable {
            if self.constraints.iter().all(|constraint| constraint.factors[at] == 0.0) {
                setting[at] = numbers.around(setting[at])[0];
                continue;
            }
            let rounded = numbers.around(setting[at]).into_iter().find_map(|value| {
                (bounds.low[at], bounds.high[at]) = (value, value);
                self.region.nearest(&setting, &bounds)
            });
            match rounded {
                Some(rounded) => setting = rounded,
                // An equality leaves its last input no freedom.
                None if numbers.is_continuous() => {
                    (bounds.low[at], bounds.high[at]) = (tidy(setting[at]), tidy(setting[at]))
                }
                None => return None,
            }
            setting[at] = bounds.low[at];
        }
        self.meets(&setting, EXACTLY).then_some(setting)
    }

    /// A setting from anywhere within the bounds, which may miss the constraints.
    pub(super) fn anywhere(&self, generator: &mut Generator) -> Setting {
        self.inputs.iter().map(|input| input.at_share(generator.random())).collect()
    }

    /// Up to `count` different settings that can be run and that `is_wanted` takes, from all over the space.
    pub(crate) fn sample(
        &self,
        count: usize,
        is_wanted: impl Fn(&Setting) -> bool,
        generator: &mut Generator,
    ) -> Vec<Setting> {
        let inside = Vec::from_iter((0..CENTRE_DRAWS).filter_map(|_| self.nearest(&self.anywhere(generator))));
        let Some(first) = inside.first() else { return Vec::new() };
        let centre = inside[1..].iter().fold(first.clone(), |sum, setting| sum + setting) / inside.len() as f64;
        let is_tied = |at: &usize| self.constraints.iter().any(|constraint| constraint.factors[*at] != 0.0);
        let tied = Vec::from_iter((0..self.inputs.len()).filter(is_tied));

        let (mut found, mut seen, mut idle) = (Vec::new(), HashSet::new(), 0);
        while found.len() < count && idle < PATIENCE {
            idle += 1;
            let wanted = self.anywhere(generator);
            let Some(mut setting) = self.nearest(&wanted) else { continue };
            // Projections pile up on the region's faces, so each is drawn in by a share that would fill a cone evenly.
            if setting != wanted {
                let share = generator.random::<f64>().powf(1.0 / tied.len().max(1) as f64);
                tied.iter().for_each(|&at| setting[at] = centre[at] + share * (setting[at] - centre[at]));
            }
            if let Some(setting) = self.settled(&setting)
                && seen.insert(setting.mapv(f64::to_bits))
                && is_wanted(&setting)
            {
                found.push(setting);
                idle = 0;
            }
        }
        found
    }

    /// A setting that can be run, within about `reach` of each range from `setting`. With that chance, a choice changes.
    pub(crate) fn near(&self, setting: &Setting, reach: f64, generator: &mut Generator) -> Option<Setting> {
        let moved = |(input, &value): (&Input, &f64)| match (input.movable(), &input.domain) {
            (Some(numbers), _) => {
                let reach = reach.max(0.75 / (input.count() - 1.0));
                numbers.at_place(numbers.place(value) + reach * generator.random_range(-1.0..1.0))
            }
            (None, Domain::Choices(_)) if generator.random_bool(reach) => input.at_share(generator.random()),
            (None, _) => value,
        };
        let wanted = self.inputs.iter().zip(setting).map(moved).collect();
        self.settled(&wanted)
    }

    /// The settings that can be run which differ from this one by one step or in one choice.
    pub(crate) fn neighbours(&self, setting: &Setting, generator: &mut Generator) -> Vec<Setting> {
        let mut found = Vec::new();
        for (at, input) in self.inputs.iter().enumerate() {
            let others = match &input.domain {
                Domain::Numbers(numbers) => numbers.neighbours(setting[at]),
                Domain::Choices(choices) => {
                    let all = (0..choices.len()).map(|choice| choice as f64);
                    all.filter(|&choice| choice != setting[at]).sample(generator, MOST_OTHER_CHOICES)
                }
            };
            for value in others {
                let mut other = setting.clone();
                other[at] = value;
                found.extend(self.settled(&other));
            }
        }
        found
    }
}
