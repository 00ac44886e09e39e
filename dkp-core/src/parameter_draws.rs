//! Raw values, as a model file holds them, and the draws of a sampled model.

use crate::engine::Role;
use crate::parameters::Entry;
use crate::{Error, Parameters, Result};
use ndarray::{Array2, Array3, ArrayView2, ShapeBuilder, aview_mut1, s};
use std::sync::Arc;

impl Parameters {
    /// A parameter's value in each of a sampler's draws, indexed by draw, row and column. Any other parameter has a single
    /// draw.
    pub fn draws(&self, path: &str) -> Result<Array3<f64>> {
        let entry = self.entry(path)?;
        let count = entry.draws.as_ref().map_or(1, |draws| draws.nrows());
        Ok(Array3::from_shape_fn((count, entry.shape.rows, entry.shape.cols), |(draw, row, col)| {
            entry.constraint.value((row, col), self.view_in_draw(entry, draw, count)[[row, col]])
        }))
    }

    /// The path and the raw value of each parameter.
    pub fn raw_matrices(&self) -> impl Iterator<Item = (&str, ArrayView2<'_, f64>)> {
        self.entries.iter().map(|entry| (entry.path.as_str(), self.view(entry)))
    }

    /// Sets a parameter's raw value, which must have its shape.
    pub fn set_raw(&mut self, path: &str, raw: ArrayView2<'_, f64>) -> Result<()> {
        let Entry { shape, range, .. } = self.entry(path)?.clone();
        if shape != raw.dim().into() {
            return Err(Error::Setting(format!("`{path}` is {shape}, not {}", crate::Shape::from(raw.dim()))));
        }
        self.raw[range].iter_mut().zip(raw.t()).for_each(|(own, &value)| *own = value);
        Ok(())
    }

    /// Gives a parameter these raw values, a row for each draw, and their medians as its own value.
    pub fn set_raw_draws(&mut self, path: &str, draws: ArrayView2<'_, f64>) -> Result<()> {
        let range = self.entry(path)?.range.clone();
        if draws.nrows() == 0 || draws.ncols() != range.len() || draws.iter().any(|raw| !raw.is_finite()) {
            let size = range.len();
            return Err(Error::Setting(format!("`{path}` needs at least one draw, each of {size} finite number(s)")));
        }
        for (raw, values) in self.raw[range].iter_mut().zip(draws.columns()) {
            *raw = *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        }
        self.entry_mut(path)?.draws = Some(Arc::new(draws.as_standard_layout().into_owned()));
        Ok(())
    }

    /// Gives each learned parameter its draws, from rows that are laid out like [`raw`](Self::raw).
    pub fn set_all_draws(&mut self, rows: ArrayView2<'_, f64>) -> Result<()> {
        let learned = self.entries.iter().filter(|entry| entry.role == Role::Learned);
        for (path, range) in Vec::from_iter(learned.map(|entry| (entry.path.clone(), entry.range.clone()))) {
            self.set_raw_draws(&path, rows.slice(s![.., range]))?;
        }
        Ok(())
    }

    /// The parameters in one of the draws that are held.
    pub fn in_draw(&self, draw: usize) -> Self {
        let mut one = self.clone();
        for entry in &mut one.entries {
            if let Some(draws) = entry.draws.take() {
                aview_mut1(&mut one.raw[entry.range.clone()]).assign(&draws.row(draw % draws.nrows()));
            }
        }
        one
    }

    /// The path and the raw draws of each parameter that has any.
    pub fn raw_draws(&self) -> impl Iterator<Item = (&str, &Array2<f64>)> {
        self.entries.iter().filter_map(|entry| Some((entry.path.as_str(), entry.draws.as_deref()?)))
    }

    /// The raw value in draw number `draw` of `total`. Those are spread evenly over the draws that are held.
    pub(crate) fn view_in_draw<'a>(&'a self, entry: &'a Entry, draw: usize, total: usize) -> ArrayView2<'a, f64> {
        let Some(draws) = &entry.draws else { return self.view(entry) };
        let values = draws.row(draw * draws.nrows() / total).to_slice().expect("draws are held row by row");
        ArrayView2::from_shape((entry.shape.rows, entry.shape.cols).f(), values)
            .expect("a draw fills its entry's shape")
    }
}
