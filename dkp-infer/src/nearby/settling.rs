//! Fits the sites of the kept rows until they no longer move.

use super::map;
use super::tree::{self, Tree};
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use crate::session::centred::{Centred, no_solver};
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request};
use dkp_core::engine::{BlockFit, Mode};
use dkp_core::wording::short_name;
use dkp_core::{Error, Result};
use dkp_tensor::{NoiseKey, Options};
use ndarray::{Array2, Axis, s};
use std::sync::Arc;

/// The rounds in one pass: for a table that is one block, and for each of several, which overlap.
const ROUNDS_ALONE: usize = 4;
const ROUNDS_OVERLAPPING: usize = 2;
/// A row is in this many blocks on average, unless that would make more places than this in all of them.
const OVERLAP: f64 = 3.0;
const MOST_PLACES: f64 = 300_000.0;
/// The rows outside its group that are sought around each row.
const SOUGHT: usize = 4;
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

/// Fits the sites of `kept` all together, or in a large table in overlapping blocks of neighbours. Training may have brought them near.
pub(crate) fn settle_sites(model: Centred<'_>, kept: &mut KeptRows, are_trained: bool) -> Result<()> {
    let description = &model.description.keeping(kept.clone());
    let at_once = description.model.conditioning().ok_or_else(no_solver)?.rows_at_once(kept.count());
    let blocks = blocks(model, kept, at_once)?;
    let (block_rows, rounds) = (at_once, if blocks.len() == 1 { ROUNDS_ALONE } else { ROUNDS_OVERLAPPING });
    let request = Request { block_rows, is_at_centre: true, ..Request::new(Mode::Train, Rows::together(1)) };
    let recorder = Recorder::new(description, request);
    let BlockFit { sites: Some(sites), change, .. } = description.model.block_fit(rounds - 1, &recorder.cx) else {
        return Ok(());
    };
    sites.require_finite("likelihood: a row's site");
    let mut session = model.open(recorder, &[sites, change])?;

    // Under a steady curvature training leaves the sites close, and the step that follows the last change all but ends it.
    let is_close = description.model.likelihood().has_steady_curvature() && are_trained;
    let enough = if is_close { ADRIFT } else { SETTLED };
    let mut is_done = vec![false; kept.count()];
    for (group, Block { rows, own }) in blocks.iter().enumerate() {
        session.set_block_from(kept, rows)?;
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
        // A row's own group has the last word, and until then any block improves its start.
        let open = Vec::from_iter((0..rows.len()).filter(|&place| !is_done[rows[place]]));
        kept.set_sites(&Vec::from_iter(open.iter().map(|&place| rows[place])), &settled.select(Axis(0), &open));
        rows[..*own].iter().for_each(|&row| is_done[row] = true);
    }
    kept.are_settled = true;
    Ok(())
}

/// Rows whose sites are fitted together.
struct Block {
    rows: Vec<usize>,
    /// How many of the first are its own group. The others surround those, or else are from anywhere.
    own: usize,
}

/// Blocks of `size` rows, in whose groups each of the `kept` rows is once.
fn blocks(model: Centred<'_>, kept: &KeptRows, size: usize) -> Result<Vec<Block>> {
    let (total, mut rows) = (kept.count(), Vec::from_iter(0..kept.count()));
    if size >= total {
        return Ok(vec![Block { rows, own: total }]);
    }
    let overlap = (MOST_PLACES / total as f64).clamp(1.0, OVERLAP);
    let count = (overlap * (total - size) as f64 / size as f64).ceil() as usize;
    let places = map::sketch(model, kept.inputs())?;
    let (tree, mut last_block) = (Tree::new(places.view()), vec![usize::MAX; total]);
    let surrounded = |(block, mut rows): (usize, Vec<usize>)| {
        let own = rows.len();
        rows.iter().for_each(|&row| last_block[row] = block);
        let around =
            |&row: &usize| tree.nearest(places.view(), places.row(row), SOUGHT, |other| last_block[other] != block);
        let mut near = Vec::from_iter(rows.iter().take(size - own).flat_map(around));
        near.sort_by(|a, b| a.1.total_cmp(&b.1));
        let others = near.into_iter().map(|(row, _)| row).chain(0..total);
        rows.extend(others.filter(|&row| std::mem::replace(&mut last_block[row], block) != block).take(size - own));
        Block { rows, own }
    };
    let groups = tree::groups(places.view(), &mut rows, total.div_ceil(count).min(size));
    Ok(groups.into_iter().enumerate().map(surrounded).collect())
}

fn adrift(description: &Description) -> Error {
    let name = short_name(description.model.likelihood().typetag_name());
    Error::Numerical(format!(
        "likelihood: the rows' sites do not converge under `{name}`; check it with `check_likelihood`, or choose a preset \
         such as `dwp`, which needs no sites"
    ))
}
