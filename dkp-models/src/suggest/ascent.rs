//! Climbs the worth of an experiment within a space, from several starts at once.

use super::appraiser::ranked;
use super::space::allowed::Generator;
use super::space::definition::{Setting, Space};
use super::space::domain::Numbers;
use dkp_core::Result;
use dkp_core::ndarray::Array1;
use rand::seq::IteratorRandom;

/// The slope is the difference over this share of each range. The draws' noise is fixed, so the worth is smooth.
const NUDGE: f64 = 1e-4;
/// The first, the longest and the shortest step, as shares of the ranges.
const FIRST_STEP: f64 = 0.05;
const LONGEST_STEP: f64 = 0.3;
const SHORTEST_STEP: f64 = 5e-4;
/// A climb moves at most this many inputs.
const MOST_MOVED: usize = 24;
/// After the climbs, this many of the best settings have their steps and choices changed, this many times over.
const POLISHED: usize = 2;
const POLISHINGS: usize = 2;
const MOST_NEIGHBOURS: usize = 64;
/// The best setting may have been run already, so these many are also tried within this share of the ranges from it.
const NEARBY: (usize, f64) = (8, 0.03);

/// Gives the log worth of each of some settings.
pub(super) type Worths<'a> = &'a dyn Fn(&[Setting]) -> Result<Vec<f64>>;

/// Projected gradient ascent, with the step lengths of Barzilai and Borwein (1988). A step that loses is taken back.
struct Climb<'a> {
    /// The places and the ranges of the inputs that it moves.
    moved: Vec<(usize, &'a Numbers)>,
    /// The best setting so far, with its worth and its slopes.
    best: Option<(Setting, f64, Array1<f64>)>,
    /// The setting to try next; `None` once it has ended.
    trial: Option<Setting>,
    /// What the slopes are multiplied by.
    rate: f64,
}

/// Settings that can be run, with their worths: the ends of climbs of up to this many `steps` from `starts`, and their neighbours.
pub(super) fn summits(
    space: &Space,
    starts: Vec<Setting>,
    steps: usize,
    worths: Worths<'_>,
    generator: &mut Generator,
) -> Result<Vec<(Setting, f64)>> {
    let mut climbs = Vec::from_iter(starts.into_iter().map(|start| Climb::new(space, start, generator)));
    for _ in 0..steps {
        let probes = Vec::from_iter(climbs.iter().flat_map(Climb::probes));
        if probes.is_empty() {
            break;
        }
        let mut found = worths(&probes)?.into_iter();
        climbs.iter_mut().for_each(|climb| climb.advance(space, &mut found));
    }

    let ends = climbs.into_iter().filter_map(|climb| space.settled(&climb.best.map(|best| best.0).or(climb.trial)?));
    let (mut settings, mut all, mut polished) = (Vec::from_iter(ends), Vec::new(), Vec::new());
    for polishing in 0..=POLISHINGS {
        if settings.len() > all.len() {
            all.extend(worths(&settings[all.len()..])?);
        }
        for leader in ranked(&all).into_iter().take(POLISHED).filter(|_| polishing < POLISHINGS) {
            if !polished.contains(&leader) {
                polished.push(leader);
                let mut others =
                    space.neighbours(&settings[leader], generator).into_iter().sample(generator, MOST_NEIGHBOURS);
                others.extend(
                    (0..NEARBY.0)
                        .filter(|_| polishing == 0)
                        .filter_map(|_| space.near(&settings[leader], NEARBY.1, generator)),
                );
                settings.extend(others);
            }
        }
    }
    Ok(settings.into_iter().zip(all).collect())
}

impl<'a> Climb<'a> {
    fn new(space: &'a Space, start: Setting, generator: &mut Generator) -> Self {
        let movable = space.inputs.iter().enumerate().filter_map(|(at, input)| Some((at, input.movable()?)));
        Self { moved: movable.sample(generator, MOST_MOVED), best: None, trial: Some(start), rate: 0.0 }
    }

    fn places(&self, setting: &Setting) -> Array1<f64> {
        self.moved.iter().map(|&(at, numbers)| numbers.place(setting[at])).collect()
    }

    /// A nudge goes towards the middle of its range, so that it stays inside.
    fn nudges(&self, setting: &Setting) -> Array1<f64> {
        self.places(setting).mapv(|place| if place < 0.5 { NUDGE } else { -NUDGE })
    }

    /// The trial, and then the same with each input nudged.
    fn probes(&self) -> Vec<Setting> {
        let Some(trial) = &self.trial else { return Vec::new() };
        let nudged = |(&(at, numbers), nudge): (&(usize, &Numbers), f64)| {
            let mut probe = trial.clone();
            probe[at] = numbers.at_place(numbers.place(trial[at]) + nudge);
            probe
        };
        [trial.clone()].into_iter().chain(self.moved.iter().zip(self.nudges(trial)).map(nudged)).collect()
    }

    /// Takes the worths of its probes, and chooses the next trial.
    fn advance(&mut self, space: &Space, worths: &mut impl Iterator<Item = f64>) {
        let Some(trial) = self.trial.take() else { return };
        let Some(worth) = worths.next() else { return };
        let slopes = (Array1::from_iter(worths.take(self.moved.len())) - worth) / self.nudges(&trial);
        match &self.best {
            None => self.rate = f64::NAN,
            Some((_, before, _)) if worth <= *before => self.rate *= 0.3,
            Some((earlier, _, earlier_slopes)) => {
                let step = self.places(&trial) - self.places(earlier);
                let curvature = step.dot(&(earlier_slopes - &slopes));
                self.rate = if curvature > 0.0 { step.dot(&step) / curvature } else { 3.0 * self.rate };
            }
        }
        if self.best.as_ref().is_none_or(|(_, before, _)| worth > *before) {
            self.best = Some((trial, worth, slopes));
        }
        let Some((best, _, slopes)) = &self.best else { return };

        // An input that presses on its bound takes no part in the length of the step.
        let places = self.places(best);
        let is_blocked =
            |(&place, &slope): (&f64, &f64)| (place <= 0.0 && slope < 0.0) || (place >= 1.0 && slope > 0.0);
        let steepness = places
            .iter()
            .zip(slopes)
            .filter(|&own| !is_blocked(own))
            .map(|(_, slope)| slope * slope)
            .sum::<f64>()
            .sqrt();
        if !steepness.is_normal() {
            return;
        }
        self.rate = if self.rate.is_nan() { FIRST_STEP / steepness } else { self.rate.min(LONGEST_STEP / steepness) };
        let mut wanted = best.clone();
        for ((&(at, numbers), place), slope) in self.moved.iter().zip(&places).zip(slopes) {
            wanted[at] = numbers.at_place((place + self.rate * slope).clamp(-1.0, 2.0));
        }
        self.trial = space.nearest(&wanted).filter(|next| space.distance(next, best) > SHORTEST_STEP);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dkp_core::ndarray::array;
    use rand::SeedableRng;

    #[test]
    fn a_climb_ends_at_the_best_setting_that_the_constraints_and_the_choices_allow() {
        let text = "[inputs]\na = { from = 0, to = 1 }\nb = { from = 0, to = 1 }\nc = ['x', 'y']\n\
                    [[constraints]]\nsum = { a = 1, b = 1 }\nat_most = 1";
        let (space, mut generator) = (Space::from_toml(text).unwrap(), Generator::seed_from_u64(0));
        // By Lagrange, a = 0.8 − λ and b = 0.7 − λ / 4, with λ = 0.4.
        let worth = |setting: &Setting| setting[2] - (setting[0] - 0.8).powi(2) - 4.0 * (setting[1] - 0.7).powi(2);
        let worths = |settings: &[Setting]| Ok(settings.iter().map(worth).collect());
        let found = summits(&space, vec![array![0.1, 0.1, 0.0]], 20, &worths, &mut generator).unwrap();
        let (best, _) = found.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        assert!((&best - array![0.4, 0.6, 1.0]).abs().sum() < 0.01, "{best}");
    }
}
