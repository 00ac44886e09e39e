//! Sampling as a way of taking steps, so that it is watched and stopped like any fit.

use super::chain::Tuning;
use super::chains::Drawn;
use super::watch::Watch;
use super::workers::Workers;
use super::{Chains, Convergence, FIRST_CHECK, LogJoint, Sampling, WARM_UP};
use crate::Description;
use crate::train::method::{Estimate, Memory, Method, Step};
use crate::train::objective_program::ObjectiveProgram;
use crate::train::setup::Setup;
use dkp_core::{BatchSource, Error, Parameters, Result};
use std::cell::OnceCell;

pub(in crate::train) struct NutsMethod {
    /// The chains' densities until the first step, when the workers take them.
    waiting: Vec<LogJoint>,
    workers: Option<Workers>,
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

impl NutsMethod {
    /// Returns the bytes that it needs too.
    pub fn new(setup: &Setup, sampling: Sampling, data: &dyn BatchSource) -> Result<(Self, usize)> {
        let settings = &setup.settings;
        let density = LogJoint::of(setup, data)?;
        if density.dimension() == 0 {
            return Err(Error::Model("the model has no unknown to sample; use another engine".into()));
        }
        let limit = settings.steps.into_iter().chain(settings.epochs).min();
        let warm_up = limit.map_or(WARM_UP, |steps| WARM_UP.min(steps / 2));
        let watch = Watch::new(&density, data)?;
        let bytes = density.bytes() * (sampling.chains + 1);
        let method = Self {
            waiting: (0..sampling.chains).map(|_| LogJoint::of(setup, data)).collect::<Result<_>>()?,
            workers: None,
            tuning: Tuning { warm_up, acceptance: sampling.acceptance, seed: settings.seed },
            is_open_ended: limit.is_none(),
            has_mixed: false,
            chains: Chains::new(watch.names.clone(), sampling.chains),
            positions: vec![vec![density.start(settings.seed)?.into()]],
            spacing: 1,
            most_positions: settings.prediction_draws,
            parameters: OnceCell::new(),
            density,
            watch,
        };
        Ok((method, bytes))
    }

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

impl Method for NutsMethod {
    fn parameters(&self) -> &Parameters {
        self.parameters
            .get_or_init(|| self.copy_parameters().expect("a chain's positions are finite, and of its length"))
    }

    fn copy_parameters(&self) -> Result<Parameters> {
        self.parameters.get().map_or_else(|| self.density.parameters_of(&self.kept()), |known| Ok(known.clone()))
    }

    /// The chains take no notice of a change, which lasts until the next step.
    fn parameters_mut(&mut self) -> &mut Parameters {
        self.parameters();
        self.parameters.get_mut().expect("they have just been made")
    }

    fn prepare(&mut self, setup: &Setup, _: &dyn BatchSource) -> Result<()> {
        if !self.waiting.is_empty() {
            let threads = setup.settings.hardware().thread_count();
            self.workers = Some(Workers::start(std::mem::take(&mut self.waiting), self.tuning, threads)?);
        }
        Ok(())
    }

    fn step(&mut self, setup: &Setup, _: &dyn BatchSource, step: &Step<'_>) -> Result<Estimate> {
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
        let per_row = total / (transitions.len() as f64 * setup.description.signature.total_weight());
        self.remember(transitions.into_iter().map(|transition| transition.position).collect());

        let drawn = self.chains.length();
        if self.is_open_ended && drawn.is_multiple_of(FIRST_CHECK) && (drawn / FIRST_CHECK).is_power_of_two() {
            self.has_mixed = Convergence::of(&self.chains).have_chains_mixed();
        }
        Ok(Estimate { fit: per_row, objective: per_row })
    }

    fn conclude(&mut self, description: &mut Description) {
        self.workers = None;
        description.draws = self.kept().len();
        description.summary.convergence = Some(Convergence::of(&self.chains));
    }

    fn chains(&self) -> Option<&Chains> {
        Some(&self.chains)
    }

    fn roll_back(&mut self) -> Result<()> {
        Ok(())
    }

    fn program(&self) -> Option<&ObjectiveProgram> {
        None
    }

    fn has_converged(&self) -> bool {
        self.has_mixed
    }

    fn memory(&self) -> Memory {
        Memory::default()
    }
}
