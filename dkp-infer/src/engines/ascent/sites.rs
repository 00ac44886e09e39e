//! The run of a read-out that conditions on rows. Each step also moves its rows' sites, and the last work is to fit all of those
//! until they no longer move, and to outline a large table.

use super::neighbourhoods::{Neighbourhoods, options};
use super::run::AscentRun;
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use crate::fitted::mixture::Fitted;
use crate::nearby::outlining::outline;
use crate::nearby::settling::settle_sites;
use crate::run::inference::{Run, Step};
use crate::run::memory::Memory;
use crate::run::problem::Problem;
use crate::session::centred::Centred;
use crate::step::program::Estimate;
use dkp_core::{BatchSource, Error, Parameters, Result};
use std::sync::Arc;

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
        let (parameters, setup) = (&self.ascent.copy_parameters()?, &mut self.ascent.setup);
        let Some(kept) = setup.description.kept.as_ref().filter(|kept| !kept.sites.is_empty()) else { return Ok(()) };
        let (mut kept, options) = (KeptRows { are_settled: false, ..kept.clone() }, &options(setup));
        let result =
            settle_sites(Centred { description: &setup.description, parameters, options }, &mut kept, self.has_stepped);
        setup.description.kept = Some(kept);
        result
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
            kept.set_sites(rows, &sites);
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

    fn prepare_predictions(&mut self, data: &dyn BatchSource) -> Result<()> {
        let (parameters, setup) = (&self.ascent.copy_parameters()?, &mut self.ascent.setup);
        let has_outline = setup.description.kept.as_ref().is_some_and(|kept| kept.outline_under(parameters).is_some());
        if has_outline || !setup.description.has_large_table() {
            return Ok(());
        }
        let model = Centred { description: &setup.description, parameters, options: &options(setup) };
        let outline = Arc::new(outline(model, Some(data), setup.settings.ranks.as_ref())?);
        setup.description.kept.iter_mut().for_each(|kept| kept.outline = Some(outline.clone()));
        Ok(())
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
