//! Fits the sites of the kept rows until they no longer move.

use super::{map, tree};
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use crate::session::centred::{Centred, no_solver};
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request};
use dkp_core::engine::{BlockFit, Mode};
use dkp_core::wording::short_name;
use dkp_core::{Error, Result};
use dkp_tensor::{NoiseKey, Options};
use ndarray::{Array2, s};
use std::sync::Arc;

/// The rounds in one pass.
const ROUNDS: usize = 4;
const MOST_PASSES: usize = 30;
/// Limits on the [change](BlockFit::change) in a pass's last round. Sites have settled once the marginals move by a
/// twentieth of a standard deviation, and are of no use if after all passes they still move by a whole one.
const SETTLED: f64 = 0.05 * 0.05;
const ADRIFT: f64 = 1.0;

/// The sites from which the kept rows begin, if there are any and the likelihood needs them.
pub(crate) fn first_sites(description: &Description) -> Result<Option<Array2<f64>>> {
    const BLOCK_ROWS: usize = 4_096;
    let Some(kept) = &description.kept else { return Ok(None) };
    let block_rows = kept.count().min(BLOCK_ROWS);
    let recorder = Recorder::new(description, Request { block_rows, ..Request::new(Mode::Train, Rows::together(1)) });
    let Some(output) = description.model.first_sites(&recorder.cx) else { return Ok(None) };
    let mut sites = Array2::zeros((kept.count(), output.cols()));
    let mut session = recorder.finish(&[output])?.allocate(&Options::new().threads(1))?;
    for rows in Rows::together(block_rows).runs(kept.count()) {
        session.set_block(description, &Vec::from_iter(rows.clone()))?;
        session.runner.run(NoiseKey::new(0, 0))?;
        sites.slice_mut(s![rows.clone(), ..]).assign(&session.runner.array(output, 0, 0)?.slice(s![..rows.len(), ..]));
    }
    Ok(Some(sites))
}

/// Some further `rows` of the model's table, with any sites that they need.
pub(crate) fn with_settled_sites(model: Centred<'_>, rows: KeptRows) -> Result<KeptRows> {
    let Some(sites) = first_sites(&model.description.keeping(rows.clone()))? else { return Ok(rows) };
    let mut rows = KeptRows { sites: Arc::new(sites), ..rows };
    settle_sites(model, &mut rows, false)?;
    Ok(rows)
}

/// Fits the sites of `kept` all together, or in a large table in groups of neighbours. Training may have brought them near.
pub(crate) fn settle_sites(model: Centred<'_>, kept: &mut KeptRows, are_trained: bool) -> Result<()> {
    let description = &model.description.keeping(kept.clone());
    let at_once = description.model.conditioning().ok_or_else(no_solver)?.rows_at_once(kept.count());
    let mut rows = Vec::from_iter(0..kept.count());
    let groups = match at_once < kept.count() {
        true => tree::groups(map::sketch(model, kept.inputs())?.view(), &mut rows, at_once),
        false => vec![rows],
    };
    let block_rows = groups.iter().map(Vec::len).max().unwrap_or(1);
    let request = Request { block_rows, is_at_centre: true, ..Request::new(Mode::Train, Rows::together(1)) };
    let recorder = Recorder::new(description, request);
    let BlockFit { sites: Some(sites), change, .. } = description.model.block_fit(ROUNDS - 1, &recorder.cx) else {
        return Ok(());
    };
    sites.require_finite("likelihood: a row's site");
    let mut session = model.open(recorder, &[sites, change])?;

    // Under a steady curvature training leaves the sites close, and the step that follows the last change all but ends it.
    let is_close = description.model.likelihood().has_steady_curvature() && are_trained;
    let enough = if is_close { ADRIFT } else { SETTLED };
    for (group, members) in groups.iter().enumerate() {
        session.set_block(description, members)?;
        let mut passes = 0;
        let (settled, last_change) = loop {
            session.runner.run(NoiseKey::new(description.seed, group as u64))?;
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
        kept.set_sites(members, &settled);
    }
    kept.are_settled = true;
    Ok(())
}

fn adrift(description: &Description) -> Error {
    let name = short_name(description.model.likelihood().typetag_name());
    Error::Numerical(format!(
        "likelihood: the rows' sites do not converge under `{name}`; check it with `check_likelihood`, or choose a preset \
         such as `dwp`, which needs no sites"
    ))
}
