//! The worth of experiments, given the runs so far and the batch's earlier choices. Experiments are rows of a model's inputs here.

use super::own_model::Risk;
use super::space::allowed::Generator;
use super::surrogate::Surrogate;
use dkp_acquisition::{Acquisition, Draws, Goal, Noise, Situation, Worth, front, merits};
use dkp_core::ndarray::{Array1, Array2, Array3, ArrayView2, Axis, s};
use dkp_core::{Result, SortByNumber};

/// The draws, for up to two objectives and for more. The work of a draw grows as a power of their number.
const DRAWS: [usize; 2] = [256, 64];
/// The most finished runs that a candidate is compared with.
const MOST_CONTENDERS: usize = 48;
/// With several objectives, results count from their limits, or else from this share of their range below the worst of the front.
const MARGIN_OF_FRONT: f64 = 0.25;
/// But that is no further than this below the worst of all runs, or the ends of the front would draw every run.
const MARGIN_OF_RUNS: f64 = 0.1;

/// What stays the same through a round.
pub(super) struct Beliefs<'a> {
    pub surrogate: &'a Surrogate,
    pub risk: Option<&'a Risk>,
    pub goals: &'a [Goal],
    pub acquisition: &'a dyn Acquisition,
    /// The most candidates that are drawn together.
    pub block_rows: usize,
}

pub(super) struct Appraiser<'a> {
    beliefs: Beliefs<'a>,
    noise: Noise,
    /// The finished runs that may be among the best, the pending ones, and the batch so far.
    runs: Array2<f64>,
    /// The places of the first of those among all finished runs, from the likeliest to be among the best.
    pub contenders: Vec<usize>,
    reference: Vec<f64>,
    spreads: Vec<f64>,
}

/// Gives the log worth of each of some candidates.
pub(super) type Appraisal<'a> = &'a dyn Fn(ArrayView2<'_, f64>) -> Result<Vec<f64>>;

impl<'a> Appraiser<'a> {
    /// That for a batch of `count`. `examples` are some candidates, which show how widely the outcomes vary.
    pub fn new(
        beliefs: Beliefs<'a>,
        [done, pending, examples]: [ArrayView2<'_, f64>; 3],
        count: usize,
        generator: &mut Generator,
    ) -> Result<Self> {
        let goals = beliefs.goals;
        let objectives = Vec::from_iter(goals.iter().enumerate().filter(|(_, goal)| goal.is_objective()));
        let draws = DRAWS[usize::from(objectives.len() > 2)];
        let noise = Noise::new(goals.len(), done.nrows() + pending.nrows() + count, draws, generator);

        let both = stacked(done, examples);
        let joint = Draws::new(beliefs.surrogate.beliefs(both.view())?, done.nrows(), &noise);
        let contenders = if objectives.is_empty() { Vec::new() } else { contenders(goals, &joint.of_settled()) };
        let mean = |row: usize| joint.of(row).0.sum_axis(Axis(0)) / draws as f64;
        let means = Vec::from_iter((0..both.nrows()).map(mean));
        let points = Vec::from_iter(means[..done.nrows()].iter().map(|own| merits(goals, own.iter().copied())));
        let best = Vec::from_iter(front(&points).into_iter().filter_map(|run| points[run].as_ref()));

        let (mut reference, mut spreads) = (Vec::new(), Vec::new());
        for (objective, &(place, goal)) in objectives.iter().enumerate() {
            let all = Array1::from_iter(means.iter().map(|own| goal.merit(own[place])));
            let spread = Some(all.std(0.0)).filter(|spread| spread.is_normal()).unwrap_or(1.0);
            let (worst, greatest) =
                (all.fold(f64::INFINITY, |a, &b| a.min(b)), all.fold(f64::NEG_INFINITY, |a, &b| a.max(b)));
            let of_front = best.iter().map(|point| point[objective]).reduce(f64::min);
            let [least_run, greatest_run] =
                [f64::min, f64::max].map(|end| all.iter().copied().take(done.nrows()).fold(f64::NAN, end));
            let range = (greatest_run - least_run).max(spread);
            let below_front =
                of_front.map(|own| (own - MARGIN_OF_FRONT * range).max(least_run - MARGIN_OF_RUNS * range));
            reference.push(match goal.least_merit().or(below_front) {
                Some(least) if objectives.len() > 1 => least,
                // With no run to improve on, the model's own best guess stands in.
                None if done.is_empty() && objectives.len() == 1 && !goals.iter().any(Goal::has_limits) => greatest,
                _ => worst - spread,
            });
            spreads.push(spread);
        }
        let runs = stacked(done.select(Axis(0), &contenders).view(), pending);
        Ok(Self { beliefs, noise, runs, contenders, reference, spreads })
    }

    /// Takes an experiment into the batch.
    pub fn take(&mut self, x: ArrayView2<'_, f64>) {
        self.runs = stacked(self.runs.view(), x);
    }

    /// What `search` finds, with the worth of candidates as things stand.
    pub fn search<T>(&self, search: impl FnOnce(Appraisal<'_>) -> Result<T>) -> Result<T> {
        let outcomes = match self.runs.nrows() {
            0 => Draws::new(Vec::new(), 0, &self.noise).of_settled(),
            _ => self.draws_with(self.runs.slice(s![..0, ..]))?.of_settled(),
        };
        let worth = self.worth(&outcomes);
        search(&|x| {
            let mut worths = self.penalties(x)?.to_vec();
            for (block, worths) in
                x.axis_chunks_iter(Axis(0), self.beliefs.block_rows).zip(worths.chunks_mut(self.beliefs.block_rows))
            {
                let draws = self.draws_with(block)?;
                worths.iter_mut().zip(self.runs.nrows()..).for_each(|(own, row)| *own += draws.worth_of(row, &worth));
            }
            Ok(worths)
        })
    }

    /// The places of up to `count` of the candidates `x`, each the best given those before it. They are all drawn together.
    pub fn choose(&self, x: ArrayView2<'_, f64>, count: usize) -> Result<Vec<usize>> {
        let (mut draws, penalties, first) = (self.draws_with(x)?, self.penalties(x)?, self.runs.nrows());
        let (mut open, mut chosen) = (Vec::from_iter(0..x.nrows()), Vec::new());
        while chosen.len() < count && !open.is_empty() {
            let outcomes = draws.of_settled();
            let worth = self.worth(&outcomes);
            let worths =
                Vec::from_iter(open.iter().map(|&place| penalties[place] + draws.worth_of(first + place, &worth)));
            let next = open.remove(ranked(&worths)[0]);
            draws.settle(first + next);
            chosen.push(next);
        }
        Ok(chosen)
    }

    /// The draws of the runs, which are settled, and then of `x`.
    fn draws_with(&self, x: ArrayView2<'_, f64>) -> Result<Draws<'_>> {
        Ok(Draws::new(
            self.beliefs.surrogate.beliefs(stacked(self.runs.view(), x).view())?,
            self.runs.nrows(),
            &self.noise,
        ))
    }

    fn worth<'b>(&'b self, outcomes: &'b Array3<f64>) -> Worth<'b> {
        let (goals, reference, spreads) = (self.beliefs.goals, &self.reference, &self.spreads);
        self.beliefs.acquisition.given(Situation::new(goals, outcomes.view(), reference, spreads))
    }

    fn penalties(&self, x: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        self.beliefs.risk.map_or_else(|| Ok(Array1::zeros(x.nrows())), |risk| risk.penalties(x))
    }
}

/// The places of some worths, from the greatest.
pub(super) fn ranked(worths: &[f64]) -> Vec<usize> {
    let mut places = Vec::from_iter(0..worths.len());
    places.sort_by_number(|&place| -worths[place]);
    places
}

/// The runs that are on the front in some draw, from the one that is most often.
fn contenders(goals: &[Goal], outcomes: &Array3<f64>) -> Vec<usize> {
    let mut counts = vec![0.0; outcomes.dim().1];
    for draw in outcomes.outer_iter() {
        let points = Vec::from_iter(draw.outer_iter().map(|run| merits(goals, run.iter().copied())));
        front(&points).into_iter().for_each(|run| counts[run] += 1.0);
    }
    ranked(&counts).into_iter().filter(|&run| counts[run] > 0.0).take(MOST_CONTENDERS).collect()
}

fn stacked(above: ArrayView2<'_, f64>, below: ArrayView2<'_, f64>) -> Array2<f64> {
    let value = |(row, column): (usize, usize)| match row.checked_sub(above.nrows()) {
        None => above[[row, column]],
        Some(row) => below[[row, column]],
    };
    Array2::from_shape_fn((above.nrows() + below.nrows(), below.ncols()), value)
}
