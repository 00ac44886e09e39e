//! Chooses one round's experiments with a model.

use super::appraiser::{Appraiser, Beliefs, ranked};
use super::ascent::summits;
use super::coding::Coding;
use super::runs::Run;
use super::space::allowed::Generator;
use super::space::definition::{Setting, Space};
use dkp_core::ndarray::{Array1, Array2, ArrayView2, Axis};
use dkp_core::{Message, Result, SortByNumber, Status, message};
use std::collections::HashSet;

/// The settings that are tried from all over the space, and those near the best runs, within these shares of the ranges.
const FAR_SETTINGS: usize = 384;
const NEAR_SETTINGS: usize = 128;
const REACHES: [f64; 3] = [0.3, 0.1, 0.03];
const LEADING_RUNS: usize = 8;
/// Climbs start from this many of the best of each kind.
const STARTS: [usize; 2] = [3, 2];
/// The candidates that show how widely the outcomes vary.
const EXAMPLES: usize = 64;
/// A batch of candidates is chosen among this many of the best, and as many of the others.
const SHORTLIST: usize = 500;
/// The most pending runs whose outcomes are drawn, which are the latest. The others are only never repeated.
const MOST_PENDING: usize = 100;
/// A run is lucky if the model gives a result as good less than this chance.
const LUCK: f64 = 0.001;
/// It is followed up within about this share of the ranges.
const FOLLOW_UP_REACH: f64 = 0.01;
/// A model finds no noise if its predictions at the runs have less than this share of the results' deviation.
const NOISE_FREE: f64 = 0.1;

/// How hard the search tries. Each look at a model takes time that grows with the rows that it conditions on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// How many of a batch's first choices are found by climbing. The others are chosen among the settings tried so far.
    climbed: usize,
    steps: usize,
    pub block_rows: usize,
}

impl Effort {
    /// Up to this many rows, a look is quick.
    pub const FEW_ROWS: usize = 300;

    pub fn for_rows(rows: usize) -> Self {
        match rows {
            0..=Self::FEW_ROWS => Self { climbed: 8, steps: 16, block_rows: 128 },
            _ => Self { climbed: 1, steps: 8, block_rows: 512 },
        }
    }
}

pub(super) struct Chooser<'a> {
    pub space: &'a Space,
    pub coding: &'a dyn Coding,
    pub runs: Vec<&'a Run>,
    pub beliefs: &'a dyn Fn() -> Beliefs<'a>,
    pub effort: Effort,
    /// About how far apart runs are kept whose results will come together, as a share of the ranges.
    pub spacing: Option<f64>,
    pub generator: Generator,
    pub notes: Vec<Message>,
}

impl<'a> Chooser<'a> {
    /// Up to `count` different settings.
    pub fn in_space(&mut self, count: usize) -> Result<Vec<Setting>> {
        let Self { space, coding, spacing, .. } = *self;
        let mut barred = self.barred(self.has_repeats_that_differ());
        let is_open =
            |barred: &[Setting], setting: &Setting| !barred.iter().any(|other| space.are_same(setting, other));
        let mut pool = space.sample(FAR_SETTINGS.max(2 * count), |it| is_open(&barred, it), &mut self.generator);
        if pool.is_empty() && self.falls_back_on_repeats()? {
            barred = self.barred(true);
            pool = space.sample(FAR_SETTINGS.max(2 * count), |it| is_open(&barred, it), &mut self.generator);
        }
        if pool.is_empty() {
            return Ok(pool);
        }
        let (far, done, pending) = (pool.len(), self.settings(Status::Done), self.settings(Status::Pending));
        let mut appraiser = self.appraiser(coding.inputs(&pool[..far.min(EXAMPLES)]).view(), count)?;
        let leaders = appraiser.contenders.iter().take(LEADING_RUNS).map(|&run| &done[run]);
        for (leader, turn) in leaders.cycle().zip(0..NEAR_SETTINGS) {
            let reach = REACHES[turn * REACHES.len() / NEAR_SETTINGS];
            pool.extend(space.near(leader, reach, &mut self.generator));
        }

        let mut chosen = Vec::from_iter(self.follow_up(|it| is_open(&barred, it))?);
        appraiser.take(coding.inputs(&chosen).view());
        barred.extend(chosen.clone());
        let mut seen = Vec::new();
        while chosen.len() < count.min(self.effort.climbed) {
            let mut found = appraiser.search(|appraise| {
                let in_flight = [&pending[..], &chosen].concat();
                let worths = |settings: &[Setting]| {
                    let each = appraise(coding.inputs(settings).view())?.into_iter().zip(settings);
                    Ok(each
                        .map(|(worth, setting)| {
                            worth + spacing.map_or(0.0, |spacing| room(space, setting, &in_flight, spacing))
                        })
                        .collect::<Vec<f64>>())
                };
                let of_pool = worths(&pool)?;
                let best = |is_near: bool| {
                    ranked(&of_pool)
                        .into_iter()
                        .filter(move |&at| (at >= far) == is_near)
                        .take(STARTS[usize::from(is_near)])
                };
                let starts = best(false).chain(best(true)).map(|at| pool[at].clone()).collect();
                let climbed = summits(space, starts, self.effort.steps, &worths, &mut self.generator)?;
                seen.extend(climbed.iter().map(|(setting, _)| setting.clone()));
                Ok(Vec::from_iter(climbed.into_iter().chain(pool.iter().cloned().zip(of_pool))))
            })?;
            found.sort_by_number(|(_, worth)| -worth);
            let Some((next, _)) = found.into_iter().find(|(setting, _)| is_open(&barred, setting)) else {
                return Ok(chosen);
            };
            appraiser.take(coding.inputs(std::slice::from_ref(&next)).view());
            barred.push(next.clone());
            chosen.push(next);
        }
        if chosen.len() < count {
            let first = barred.len();
            for setting in seen.into_iter().take(SHORTLIST).chain(pool) {
                barred.extend(is_open(&barred, &setting).then_some(setting));
            }
            let rest = &barred[first..];
            if !rest.is_empty() {
                chosen.extend(
                    appraiser
                        .choose(coding.inputs(rest).view(), count - chosen.len())?
                        .into_iter()
                        .map(|at| rest[at].clone()),
                );
            }
        }
        Ok(chosen)
    }

    /// The places of up to `count` different ones of the candidates `x`, of which `settings` has those that the space can describe.
    pub fn among(
        &mut self,
        x: ArrayView2<'_, f64>,
        settings: &[Setting],
        allowed: Vec<usize>,
        count: usize,
    ) -> Result<Vec<usize>> {
        let (space, mut seen, mut allowed) = (self.space, HashSet::new(), allowed);
        allowed.retain(|&row| seen.insert(x.row(row).map(|value| (value + 0.0).to_bits())));
        let open = |barred: Vec<Setting>| {
            let is_barred =
                |row: usize| settings.get(row).is_some_and(|own| barred.iter().any(|other| space.are_same(own, other)));
            Vec::from_iter(allowed.iter().copied().filter(|&row| !is_barred(row)))
        };
        let mut rows = open(self.barred(self.has_repeats_that_differ()));
        if rows.is_empty() {
            // One table may hold both the results and the candidates, whose targets are then empty.
            self.runs.retain(|run| run.status != Status::Pending);
            rows = open(self.barred(false));
            self.notes.extend((!rows.is_empty()).then(|| {
                "every candidate that is left has an empty result in the table, so none is taken as pending".into()
            }));
        }
        if rows.is_empty() {
            rows = open(self.barred(true));
            self.notes.extend(
                (!rows.is_empty()).then(|| "every candidate has been run already, so these are repeats".into()),
            );
        }
        if rows.is_empty() {
            return Ok(rows);
        }
        let examples = Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(EXAMPLES)));
        let appraiser = self.appraiser(x.select(Axis(0), &examples).view(), count)?;
        if rows.len() > 2 * SHORTLIST {
            let order = ranked(&appraiser.search(|appraise| appraise(x.select(Axis(0), &rows).view()))?);
            let (best, others) = order.split_at(SHORTLIST);
            rows = best
                .iter()
                .chain(others.iter().step_by(others.len().div_ceil(SHORTLIST)))
                .map(|&at| rows[at])
                .collect();
        }
        Ok(appraiser.choose(x.select(Axis(0), &rows).view(), count)?.into_iter().map(|at| rows[at]).collect())
    }

    fn appraiser(&mut self, examples: ArrayView2<'_, f64>, count: usize) -> Result<Appraiser<'a>> {
        let inputs = |status| match &self.settings(status)[..] {
            [] => Array2::zeros((0, examples.ncols())),
            settings => self.coding.inputs(settings),
        };
        let (done, pending) = (inputs(Status::Done), inputs(Status::Pending));
        Appraiser::new((self.beliefs)(), [done.view(), pending.view(), examples.view()], count, &mut self.generator)
    }

    /// The runs of one status that lie in the space. A better one outside it is nothing that a suggestion could match.
    fn inside(&self, status: Status) -> Vec<&'a Run> {
        self.runs.iter().copied().filter(|run| run.status == status && self.space.contains(&run.setting)).collect()
    }

    fn settings(&self, status: Status) -> Vec<Setting> {
        let (runs, most) = (self.inside(status), if status == Status::Pending { MOST_PENDING } else { usize::MAX });
        runs[runs.len().saturating_sub(most)..].iter().map(|run| run.setting.clone()).collect()
    }

    /// The settings that are not to be suggested.
    fn barred(&self, allows_repeats: bool) -> Vec<Setting> {
        self.runs
            .iter()
            .filter(|run| run.status != Status::Done || !allows_repeats)
            .map(|run| run.setting.clone())
            .collect()
    }

    /// Whether the table itself shows noise, so that a repeat would tell something.
    fn has_repeats_that_differ(&self) -> bool {
        let done = self.inside(Status::Done);
        let differ = |a: &Run, b: &Run| {
            a.setting == b.setting && a.results.iter().zip(&b.results).any(|(a, b)| (a - b).abs() > 0.0)
        };
        done.iter().enumerate().any(|(place, a)| done[..place].iter().any(|b| differ(a, b)))
    }

    /// Whether runs are to be repeated, now that nothing else is left. They are if the model finds noise in them.
    fn falls_back_on_repeats(&mut self) -> Result<bool> {
        let done = self.inside(Status::Done);
        if done.is_empty() {
            return Ok(false);
        }
        let forecasts =
            (self.beliefs)().surrogate.forecasts(self.coding.inputs(&self.settings(Status::Done)).view())?;
        let is_noisy = forecasts.iter().enumerate().any(|(goal, forecast)| {
            let results = self.runs.iter().map(|run| run.results[goal]).filter(|result| !result.is_nan());
            let [_, deviations] = forecast.moments();
            deviations.mean().is_some_and(|noise| noise > NOISE_FREE * Array1::from_iter(results).std(0.0))
        });
        self.notes.extend(is_noisy.then(|| "every setting has been run already, so these are repeats".into()));
        Ok(is_noisy)
    }

    /// The setting that would follow up a lucky run, if there is one.
    pub fn check_of_luck(&mut self) -> Result<Option<Setting>> {
        let (space, barred) = (self.space, self.barred(self.has_repeats_that_differ()));
        self.follow_up(|setting| !barred.iter().any(|other| space.are_same(setting, other)))
    }

    /// A setting next to a run that is the best in some objective, and far better than the model believes, unless one has been run there.
    fn follow_up(&mut self, is_open: impl Fn(&Setting) -> bool) -> Result<Option<Setting>> {
        let (beliefs, space) = ((self.beliefs)(), self.space);
        for (place, goal) in beliefs.goals.iter().enumerate().filter(|(_, goal)| goal.is_objective()) {
            let merit = |run: &&Run| goal.merit(run.results[place]);
            let measured = self.inside(Status::Done).into_iter().filter(|run| !merit(run).is_nan());
            let Some(best) = measured.max_by(|a, b| merit(a).total_cmp(&merit(b))) else { continue };
            let forecast =
                &beliefs.surrogate.forecasts(self.coding.inputs(std::slice::from_ref(&best.setting)).view())?[place];
            if (forecast.quantile(LUCK)?[0]..=forecast.quantile(1.0 - LUCK)?[0]).contains(&best.results[place]) {
                continue;
            }
            let nearby =
                (0..NEAR_SETTINGS).filter_map(|_| space.near(&best.setting, FOLLOW_UP_REACH, &mut self.generator));
            let nearest = nearby
                .chain(space.settled(&best.setting))
                .filter(&is_open)
                .map(|it| (space.distance(&it, &best.setting), it));
            let Some((distance, next)) = nearest.min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
            let is_beside =
                |run: &&Run| space.distance(&run.setting, &best.setting) <= distance.max(FOLLOW_UP_REACH) * 1.01;
            let beside = Vec::from_iter(self.runs.iter().copied().filter(is_beside).map(|run| run.number));
            // One earlier neighbour is no check, but the table may have been sorted since.
            if beside.len() <= 2 && beside.iter().all(|&number| number <= best.number) {
                self.notes.push(message!(
                    "run {} gave a `{}` of {}, which is far better than the model can explain, so one suggestion checks it",
                    best.number, goal.name, best.results[place]
                ));
                return Ok(Some(next));
            }
        }
        Ok(None)
    }
}

/// What is added to a setting's log worth: 2 Σ ln(1 − exp(−d² / s²)), over its distances d from the `others`, for the spacing s.
fn room(space: &Space, setting: &Setting, others: &[Setting], spacing: f64) -> f64 {
    let square = |other: &Setting| space.distances(setting, other).map(|distance| distance * distance).sum::<f64>();
    others.iter().map(|other| 2.0 * (1e-12 - (-square(other) / spacing.powi(2)).exp_m1()).ln()).sum()
}
