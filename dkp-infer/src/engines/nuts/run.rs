//! Sampling as a way of taking steps, so that it is watched and stopped like any fit.

use super::chain::Tuning;
use super::chains::{Chains, Drawn};
use super::log_joint::LogJoint;
use super::watch::Watch;
use super::workers::Workers;
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::run::demands::Demand;
use crate::run::engine::Engine;
use crate::run::inference::{Inference, Run, Step};
use crate::run::problem::Problem;
use crate::run::run_loop::RunLoop;
use crate::step::program::Estimate;
use dkp_core::{BatchSource, Error, Parameters, Result};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::cell::OnceCell;

const MOST_CHAINS: usize = 64;
/// The transitions in which a chain tunes itself, unless the run is short.
const WARM_UP: usize = 1_000;
/// With no limit of steps, the chains are checked after this many draws, and then after each doubling.
const FIRST_CHECK: usize = 1_000;
const MOST_DRAWS: usize = 8_000;
const PREDICTION_DRAWS: usize = 400;

/// The No-U-Turn Sampler (Hoffman and Gelman, 2014) on a model's [`LogJoint`] density, through the `nuts-rs` crate.
///
/// It samples the hidden layers and every parameter. The model's approximate posteriors and its number of inducing points
/// play no part. By default, four chains tune themselves for 1,000 steps, and then draw until they agree, from 1,000 to 8,000 times.
///
/// A step moves every chain once. With a limit of steps, the first half of them, up to 1,000, only tune the chains.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0, 4.0], &[0.0, 0.8, 0.9, 0.1, -0.8])?;
/// let fitted = Nuts::new().fit(&Preset::new(Family::Gp).build()?, &data)?;
/// assert!(fitted.summary().convergence.as_ref().is_some_and(|chains| chains.has_converged()));
/// let lengthscales = fitted.parameters().draws("input.lengthscales")?;
/// # Ok::<(), Error>(())
/// ```
pub type Nuts = Engine<NoUTurn>;

/// The inference of [`Nuts`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoUTurn {
    chains: usize,
    acceptance: f64,
}

impl Default for NoUTurn {
    fn default() -> Self {
        Self { chains: 4, acceptance: 0.95 }
    }
}

impl Nuts {
    /// Sets the number of chains, which run in parallel.
    pub fn chains(mut self, chains: usize) -> Self {
        self.inference.chains = chains;
        self
    }

    /// Sets the acceptance rate that the step size is tuned to. The default is 0.95, and more gives fewer divergences.
    pub fn acceptance(mut self, rate: f64) -> Self {
        self.inference.acceptance = rate;
        self
    }
}

impl RunLoop {
    /// The draws so far, if the engine is [`Nuts`].
    pub fn chains(&self) -> Option<&Chains> {
        (self.inference_run() as &dyn Any).downcast_ref::<NutsRun>().map(|run| &run.chains)
    }
}

#[typetag::serde(name = "dkp.nuts")]
impl Inference for NoUTurn {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        let (&Self { chains, acceptance }, settings) = (self, problem.settings);
        if !(1..=MOST_CHAINS).contains(&chains) {
            return Err(Error::Setting(format!("NUTS runs 1 to {MOST_CHAINS} chains, not {chains}")));
        }
        if !(acceptance > 0.0 && acceptance < 1.0) {
            return Err(Error::Setting(format!("the acceptance rate lies between 0 and 1, not at {acceptance}")));
        }
        let density = LogJoint::of(problem)?;
        if density.dimension() == 0 {
            return Err(Error::Model("the model has no unknown to sample; use another engine".into()));
        }
        let warm_up = WARM_UP.min(settings.step_limit(1, self.default_steps()) / 2);
        let watch = Watch::new(&density, problem.data)?;
        Ok(Box::new(NutsRun {
            waiting: (0..chains).map(|_| LogJoint::of(problem)).collect::<Result<_>>()?,
            workers: None,
            threads: settings.hardware().thread_count(),
            tuning: Tuning { warm_up, acceptance, seed: settings.seed },
            is_open_ended: settings.steps.or(settings.epochs).is_none(),
            has_mixed: false,
            chains: Chains::new(watch.names.clone(), chains),
            positions: vec![vec![density.start(settings.seed)?.into()]],
            spacing: 1,
            most_positions: settings.prediction_draws.unwrap_or(PREDICTION_DRAWS),
            parameters: OnceCell::new(),
            density,
            watch,
        }))
    }

    fn default_steps(&self) -> usize {
        WARM_UP + MOST_DRAWS
    }

    fn refusal(&self, demand: Demand) -> Option<&'static str> {
        Some(match demand {
            Demand::Images | Demand::Graph | Demand::Sequences => "it samples only the models of tables",
            Demand::KeptRows => "it makes every row an inducing point",
            Demand::Card => "its chains run on the CPU",
            Demand::SinglePrecision => "its trajectories need double precision",
            Demand::Ranks => "it takes all rows at once",
            Demand::WarmStart | Demand::Resume => "its chains must tune themselves from the start",
        })
    }
}

struct NutsRun {
    /// The chains' densities until the first step, when the workers take them.
    waiting: Vec<LogJoint>,
    workers: Option<Workers>,
    threads: usize,
    tuning: Tuning,
    /// Whether the run ends once the chains have mixed.
    is_open_ended: bool,
    has_mixed: bool,

    density: LogJoint,
    watch: Watch,
    chains: Chains,
    /// Every chain's position at every `spacing`-th draw. Before the first draw, it is where they stand.
    positions: Vec<Vec<Box<[f64]>>>,
    spacing: usize,
    most_positions: usize,
    parameters: OnceCell<Parameters>,
}

impl NutsRun {
    /// The positions that the model keeps, spread evenly along the chains.
    fn kept(&self) -> Vec<&[f64]> {
        let of_chain = |chain: usize| self.positions.iter().map(move |all| &*all[chain]);
        let all: Vec<&[f64]> = (0..self.positions[0].len()).flat_map(of_chain).collect();
        let count = all.len().min(self.most_positions);
        (0..count).map(|index| all[index * all.len() / count]).collect()
    }

    /// Notes where the chains stand, and keeps the number of such notes bounded.
    fn remember(&mut self, positions: Vec<Box<[f64]>>) {
        let drawn = self.chains.length();
        if drawn <= 1 {
            self.positions.clear();
        }
        if drawn.saturating_sub(1).is_multiple_of(self.spacing) {
            self.positions.push(positions);
        }
        if self.positions.len() == 2 * self.most_positions {
            self.positions = std::mem::take(&mut self.positions).into_iter().step_by(2).collect();
            self.spacing *= 2;
        }
        self.parameters.take();
    }
}

impl Run for NutsRun {
    fn description(&self) -> &Description {
        &self.density.description
    }

    fn parameters(&self) -> &Parameters {
        let drawn = || self.density.fitted(&self.kept()).expect("a chain's positions are finite, and of its length");
        self.parameters.get_or_init(|| drawn().parameters().clone())
    }

    /// The chains take no notice of a change, which lasts until the next step.
    fn parameters_mut(&mut self) -> &mut Parameters {
        self.parameters();
        self.parameters.get_mut().expect("they have just been made")
    }

    fn step(&mut self, _: &dyn BatchSource, step: Step) -> Result<Estimate> {
        if !self.waiting.is_empty() {
            self.workers = Some(Workers::start(std::mem::take(&mut self.waiting), self.tuning, self.threads)?);
        }
        let ended = || Error::Setting("the chains have ended; to draw more, start a longer run".into());
        let transitions = self.workers.as_ref().ok_or_else(ended)?.next()?;
        let (mut total, mut gradient) = (0.0, vec![0.0; self.density.dimension()]);
        for (transition, chain) in transitions.iter().zip(&mut self.chains.draws) {
            let log_density = self.density.evaluate(&transition.position, &mut gradient)?;
            total += log_density;
            if step.index >= self.tuning.warm_up {
                let values = self.watch.values(&mut self.density, &transition.position)?;
                chain.push(Drawn::new(transition, values, log_density));
            }
        }
        let per_row = total / (transitions.len() as f64 * self.description().signature.total_weight());
        self.remember(transitions.into_iter().map(|transition| transition.position).collect());

        let drawn = self.chains.length();
        if self.is_open_ended && drawn.is_multiple_of(FIRST_CHECK) && (drawn / FIRST_CHECK).is_power_of_two() {
            self.has_mixed = self.chains.convergence().have_chains_mixed();
        }
        Ok(Estimate { fit: per_row, objective: per_row })
    }

    fn fitted(&self) -> Result<Fitted> {
        let mut fitted = Fitted::with_parameters(self.description().clone(), self.parameters().clone())?;
        fitted.summary.convergence =
            (self.waiting.is_empty() && self.workers.is_none()).then(|| self.chains.convergence());
        Ok(fitted)
    }

    fn has_converged(&self) -> bool {
        self.has_mixed
    }

    fn conclude(&mut self, _: &dyn BatchSource) -> Result<()> {
        self.workers = None;
        self.waiting.clear();
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.density.bytes() * (self.chains.draws.len() + 1)
    }
}
