//! The run of a read-out that conditions on rows. Each step also moves its rows' sites, and the last work is to fit all of those
//! until they no longer move.

use super::neighbourhoods::{Neighbourhoods, options};
use super::run::AscentRun;
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::run::inference::{Run, Step};
use crate::run::memory::Memory;
use crate::run::problem::Problem;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request};
use crate::session::regions::Regions;
use crate::step::program::Estimate;
use crate::step::setup::Setup;
use dkp_core::engine::{BlockFit, Mode};
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Error, Parameters, Result};
use dkp_tensor::NoiseKey;

/// The rounds in one pass: for a table that is one region, and for each of several, which overlap.
const ROUNDS_ALONE: usize = 4;
const ROUNDS_OVERLAPPING: usize = 2;
const MOST_PASSES: usize = 30;
/// Limits on the [change](BlockFit::change) in a pass's last round. Sites have settled once the marginals move by a
/// twentieth of a standard deviation, and are of no use if after all passes they still move by a whole one.
const SETTLED: f64 = 0.05 * 0.05;
const ADRIFT: f64 = 1.0;

pub(super) struct SitesRun {
    ascent: AscentRun,
    neighbourhoods: Neighbourhoods,
    has_stepped: bool,
}

impl SitesRun {
    pub fn new(ascent: AscentRun, problem: &Problem<'_>) -> Result<Self> {
        let memory = problem.start.memory();
        let neighbourhoods = Neighbourhoods::restore(&ascent.setup, memory.map(|memory| &memory.matrices))?;
        Ok(Self { ascent, neighbourhoods, has_stepped: memory.is_some_and(|memory| memory.fitted.summary.steps > 0) })
    }

    fn settle(&mut self) -> Result<()> {
        let parameters = self.ascent.copy_parameters()?;
        settle_sites(&mut self.ascent.setup, &parameters, self.has_stepped)
    }
}

impl Run for SitesRun {
    fn description(&self) -> &Description {
        self.ascent.description()
    }

    fn parameters(&self) -> &Parameters {
        self.ascent.parameters()
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.ascent.parameters_mut()
    }

    fn step(&mut self, data: &dyn BatchSource, step: Step) -> Result<Estimate> {
        // Unless the curvature is steady, the first gradient could overflow with unsettled sites, or be so large that the optimiser
        // takes no notice of any later one.
        if !self.has_stepped && !self.description().model.likelihood().has_steady_curvature() {
            match self.settle() {
                // Training may yet bring the parameters to where they do settle.
                Ok(()) | Err(Error::Numerical(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.has_stepped = true;
        let random = self.ascent.batches.rows(step.index).to_vec();
        let neighbours =
            self.neighbourhoods.rows(&self.ascent.setup, step.index, &random, || self.ascent.copy_parameters())?;
        let rows = neighbours.unwrap_or(&random);
        let estimate = self.ascent.step_on(data, step, Some(rows))?;
        if let Some((sites, kept)) = self.ascent.next_sites()?.zip(self.ascent.setup.description.kept.as_mut()) {
            kept.set_sites(rows, &sites, |_| true);
            kept.are_settled = false;
        }
        Ok(estimate)
    }

    fn fitted(&self) -> Result<Fitted> {
        self.ascent.fitted()
    }

    fn conclude(&mut self, _: &dyn BatchSource) -> Result<()> {
        self.settle()
    }

    fn needs_concluding(&self) -> bool {
        self.description().kept.as_ref().is_some_and(|kept| !kept.sites.is_empty() && !kept.are_settled)
    }

    fn memory(&self) -> Result<Memory> {
        let mut memory = self.ascent.memory()?;
        self.neighbourhoods.save(&mut memory.matrices);
        Ok(memory)
    }

    fn inner(&self) -> Option<&dyn Run> {
        Some(&self.ascent)
    }
}

/// Fits each row's sites among the rows that its predictions will condition on, which are more than a batch has.
fn settle_sites(setup: &mut Setup, parameters: &Parameters, has_stepped: bool) -> Result<()> {
    let options = options(setup);
    let description = &mut setup.description;
    let Some(kept) = description.kept.as_mut().filter(|kept| !kept.sites.is_empty()) else { return Ok(()) };
    kept.are_settled = false;
    let regions = Regions::new(description, parameters, &options)?;
    let request = Request {
        block_rows: description.rows_at_once(),
        is_at_centre: true,
        ..Request::new(Mode::Train, Rows::together(1))
    };
    let recorder = Recorder::new(description, request);
    let rounds = if regions.members.len() == 1 { ROUNDS_ALONE } else { ROUNDS_OVERLAPPING };
    let fit = description.model.block_fit(rounds - 1, &recorder.cx);
    let BlockFit { sites: Some(sites), change, .. } = fit else { return Ok(()) };
    sites.require_finite("likelihood: a row's site");
    let mut session = recorder.finish(&[sites, change])?.open(&options, parameters)?;

    // Under a steady curvature training leaves the sites close, and the step that follows the last change all but ends it.
    let is_close = description.model.likelihood().has_steady_curvature() && has_stepped;
    let enough = if is_close { ADRIFT } else { SETTLED };
    for (region, members) in regions.members.iter().enumerate() {
        session.set_block(description, members)?;
        let mut passes = 0;
        let (settled, last_change) = loop {
            session.runner.run(NoiseKey::new(description.seed, region as u64))?;
            passes += 1;
            let (next, change) = (session.runner.array(sites, 0, 0)?, session.runner.array(change, 0, 0)?[[0, 0]]);
            if change < enough || passes == MOST_PASSES {
                break (next, change);
            }
            session.set_sites(next.view())?;
        };
        if last_change >= ADRIFT || last_change.is_nan() {
            return Err(adrift(description));
        }
        // A row's own region has the last word.
        let is_open = |row: usize| regions.homes[row] >= region;
        description.kept.iter_mut().for_each(|kept| kept.set_sites(members, &settled, is_open));
    }
    description.kept.iter_mut().for_each(|kept| kept.are_settled = true);
    Ok(())
}

fn adrift(description: &Description) -> Error {
    let name = short_name(description.model.likelihood().typetag_name());
    Error::Numerical(format!(
        "likelihood: the rows' sites do not converge under `{name}`; check it with `check_likelihood`, or choose a preset \
         such as `dwp`, which needs no sites"
    ))
}
