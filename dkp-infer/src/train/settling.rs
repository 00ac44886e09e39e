//! Fits a read-out's sites until they no longer move, which is the last work of its run.

use super::blocks::options;
use super::setup::Setup;
use crate::Description;
use crate::kept::Regions;
use crate::session::{Recorder, Request, Rows};
use dkp_core::engine::{BlockFit, Mode};
use dkp_core::wording::short_name;
use dkp_core::{Error, Parameters, Result};
use dkp_tensor::NoiseKey;

/// The rounds in one pass: for a table that is one region, and for each of several, which overlap.
const ROUNDS_ALONE: usize = 4;
const ROUNDS_OVERLAPPING: usize = 2;
const MOST_PASSES: usize = 30;
/// Limits on the [change](BlockFit::change) in a pass's last round. Sites have settled once the marginals move by a
/// twentieth of a standard deviation, and are of no use if after all passes they still move by a whole one.
const SETTLED: f64 = 0.05 * 0.05;
const ADRIFT: f64 = 1.0;

impl Description {
    /// Whether the model has sites that are still to be settled.
    pub(super) fn has_unsettled_sites(&self) -> bool {
        self.kept.as_ref().is_some_and(|kept| !kept.sites.is_empty() && !kept.are_settled)
    }
}

/// Settles the sites before the first step, unless the curvature is steady. That step's gradient could otherwise overflow, or
/// be so large that the optimiser takes no notice of any later one.
pub(super) fn prepare_sites(setup: &mut Setup, parameters: impl FnOnce() -> Result<Parameters>) -> Result<()> {
    let Description { model, summary, kept, .. } = &setup.description;
    if summary.steps > 0 || kept.is_none() || model.likelihood().has_steady_curvature() {
        return Ok(());
    }
    match settle_sites(setup, &parameters()?) {
        // Training may yet bring the parameters to where they do settle.
        Err(Error::Numerical(_)) => Ok(()),
        other => other,
    }
}

/// Fits each row's sites among the rows that its predictions will condition on, which are more than a batch has.
pub(super) fn settle_sites(setup: &mut Setup, parameters: &Parameters) -> Result<()> {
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
    let (BlockFit { sites: Some(sites), change, .. }, Some(input)) = (fit, recorder.batch.block) else { return Ok(()) };
    sites.require_finite("likelihood: a row's site");
    let mut session = recorder.finish(&[sites, change])?.open(&options, parameters)?;

    // Under a steady curvature training leaves the sites close, and the step that follows the last change all but ends it.
    let is_close = description.model.likelihood().has_steady_curvature() && description.summary.steps > 0;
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
            input.set_sites(next.view(), &mut session.runner)?;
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
