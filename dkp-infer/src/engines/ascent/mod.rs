//! Stochastic gradient ascent, with the optimiser's update recorded into the step's program.

mod neighbourhoods;
mod precision;
mod run;
mod shared_update;
mod sites;
mod step_program;

use crate::run::inference::Run;
use crate::run::problem::Problem;
use crate::settings::ascent::Ascent;
use dkp_core::Result;

impl Ascent {
    /// The run that climbs the problem's objective with these settings. It meets every [`Demand`](crate::Demand), so an inference of
    /// your own can start it, or wrap it.
    pub fn start(self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        let run = run::AscentRun::new(self, problem)?;
        Ok(if run.setup.description.kept.is_some() {
            Box::new(sites::SitesRun::new(run, problem)?)
        } else {
            Box::new(run)
        })
    }
}
