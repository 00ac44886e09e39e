//! The inputs through which a program gets a block of the kept rows.

use crate::description::described::Description;
use crate::description::kept::KeptRows;
use dkp_core::engine::{Block, RowSummary};
use dkp_core::{Result, Shape, Var};
use dkp_tensor::{Axes, Runner};
use ndarray::{Array2, ArrayView2, ShapeBuilder, s};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockInput {
    table: Var,
    sites: Var,
    rows: usize,
    site_columns: usize,
    summary: Option<RowSummary>,
}

impl BlockInput {
    /// Adds the inputs for `rows` of the kept rows to the open recording, which vary along `axes`.
    pub fn record(description: &Description, kept: &KeptRows, rows: usize, axes: Axes) -> (Self, Block) {
        let layout = kept.layout.clone();
        let width = description.latent_width();
        let table = Var::input(Shape::from((rows, kept.table.ncols())), axes);
        let sites = Var::input(Shape::from((rows, 2 * width)), axes);
        // A summary says nothing of only some of its points.
        let summary = kept.summary.as_ref().filter(|_| rows == kept.count()).map(|summary| {
            let [roots, whitened] =
                [&summary.roots, &summary.whitened].map(|values| Var::input(values.dim(), Axes::NONE));
            RowSummary { roots, whitened }
        });
        let optional = |columns: &Range<usize>| (!columns.is_empty()).then(|| table.columns(columns.clone()));
        let flags = kept.table.slice(s![.., layout.bounds.clone()]);
        let block = Block {
            inputs: table.columns(layout.inputs),
            targets: table.columns(layout.targets),
            weights: table.columns(layout.weights),
            relative: optional(&layout.relative),
            is_uneven: kept.table.slice(s![.., layout.relative.clone()]).iter().any(|&weight| weight != 1.0),
            offsets: optional(&layout.offset).map(|offsets| description.encoding.latent_offsets(offsets, width)),
            side: optional(&layout.side),
            bounds: optional(&layout.bounds),
            has_intervals: !flags.is_empty() && flags.rows().into_iter().any(|row| row[2] > 0.0 && row[3] > 0.0),
            sites,
            summary,
        };
        (Self { table, sites, rows, site_columns: 2 * width, summary }, block)
    }

    /// Sets one chunk's block to these of the kept rows. If they are too few, the rest repeat the first with no weight.
    pub fn set(&self, kept: &KeptRows, rows: &[usize], chunk: usize, runner: &mut Runner) -> Result<()> {
        let weights = kept.layout.weights.clone();
        let mut table = Array2::zeros((self.rows, kept.table.ncols()).f());
        let mut sites = Array2::zeros((self.rows, self.site_columns).f());
        for (place, mut to) in table.rows_mut().into_iter().enumerate() {
            to.assign(&kept.table.row(rows.get(place).copied().unwrap_or(0)));
        }
        table.slice_mut(s![rows.len().min(self.rows).., weights]).fill(0.0);
        if !kept.sites.is_empty() {
            for (mut to, &row) in sites.rows_mut().into_iter().zip(rows) {
                to.assign(&kept.sites.row(row));
            }
        }
        if let Some((inputs, summary)) = self.summary.zip(kept.summary.as_ref()) {
            runner.set(inputs.roots, 0, summary.roots.view())?;
            runner.set(inputs.whitened, 0, summary.whitened.view())?;
        }
        runner.set(self.table, chunk, table.view())?;
        Ok(runner.set(self.sites, chunk, sites.view())?)
    }

    /// Replaces the sites of the block that has been set.
    pub fn set_sites(&self, sites: ArrayView2<'_, f64>, runner: &mut Runner) -> Result<()> {
        Ok(runner.set(self.sites, 0, sites)?)
    }
}
