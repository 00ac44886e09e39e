//! Joint draws from one member: of the functions, and of every layer's Gram matrix.

use super::joint_program::{Joint, Wanted};
use super::row_data::RowData;
use crate::session::recorder::Recorder;
use dkp_core::{Latent, Result, Shape, Var};
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

/// Draws of one Gram or kernel matrix between the rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerGrams {
    /// Where it stands: `input`, `layers.0.kernel`, `layers.0`, …, `output.kernel`; or in a graph, a node's name.
    pub path: String,
    /// Indexed by draw, row and row.
    pub draws: Array3<f64>,
}

/// The joint distribution of the latent functions at some rows, to its second moments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JointMoments {
    /// Indexed by row and function.
    pub mean: Array2<f64>,
    /// Indexed by function, row and row.
    pub covariance: Array3<f64>,
}

impl JointMoments {
    /// Gives `other` this share s, in each pair of a function of its own and one of these.
    ///
    /// The covariance becomes (1 − s) C₁ + s C₂ + s (1 − s) d dᵀ, for d = m₂ − m₁.
    pub(crate) fn mix_in(&mut self, share: f64, other: &Self, functions: impl Iterator<Item = (usize, usize)>) {
        for (own, function) in functions {
            let apart = &other.mean.slice(s![.., own..=own]) - &self.mean.slice(s![.., function..=function]);
            let mut covariance = self.covariance.index_axis_mut(Axis(0), function);
            covariance *= 1.0 - share;
            covariance.scaled_add(share, &other.covariance.index_axis(Axis(0), own));
            covariance.scaled_add(share * (1.0 - share), &apart.dot(&apart.t()));
            self.mean.column_mut(function).scaled_add(share, &apart.column(0));
        }
    }
}

impl LayerGrams {
    /// The mean over the draws.
    pub fn mean(&self) -> Array2<f64> {
        self.draws.sum_axis(Axis(0)) / self.draws.dim().0 as f64
    }
}

impl Joint<'_> {
    /// The latent functions, indexed by draw, row and function. For real targets, the first are in the targets' units.
    pub fn functions(&self, x: ArrayView2<'_, f64>) -> Result<Array3<f64>> {
        let description = &self.description;
        let program = self.program(x, Wanted::Functions, None, |recorder| {
            vec![recorder.signal(description, &recorder.latent).mean()]
        })?;
        let mut draws = Array3::zeros((description.draws, x.nrows(), description.latent_width()));
        program.for_each(description.draws, RowData::new(), |draw, rows, values| {
            for (&row, values) in rows.iter().zip(values[0].rows()) {
                draws.slice_mut(s![draw, row, ..]).assign(&values);
            }
        })?;
        for (index, mut function) in draws.axis_iter_mut(Axis(2)).enumerate() {
            let (offset, scale) = description.encoding.units(index);
            function.mapv_inplace(|f| offset + scale * f);
        }
        Ok(draws)
    }

    pub fn grams(&self, x: ArrayView2<'_, f64>) -> Result<Vec<LayerGrams>> {
        let (count, mut paths) = (self.description.draws, Vec::new());
        let program = self.program(x, Wanted::Grams, None, |recorder| {
            let (trace, grams);
            trace = recorder.cx.trace();
            (paths, grams) =
                trace.grams().iter().filter_map(|(path, gram)| Some((path.clone(), gram.joint()?))).unzip();
            grams
        })?;
        let empty = |(path, shape): (String, &Shape)| LayerGrams {
            path,
            draws: Array3::zeros((count, shape.rows, shape.cols)),
        };
        let mut results = Vec::from_iter(paths.into_iter().zip(&program.shapes).map(empty));
        program.for_each(count, RowData::new(), |draw, _, values| {
            for (result, values) in results.iter_mut().zip(values) {
                result.draws.index_axis_mut(Axis(0), draw).assign(&values);
            }
        })?;
        Ok(results)
    }

    pub fn moments(&self, x: ArrayView2<'_, f64>) -> Result<JointMoments> {
        let (mut moments, _) =
            self.moments_with(x, |recorder| (recorder.signal(&self.description, &recorder.latent), Vec::new()))?;
        for (function, mut covariance) in moments.covariance.outer_iter_mut().enumerate() {
            let (offset, scale) = self.description.encoding.units(function);
            covariance *= scale * scale;
            moments.mean.column_mut(function).mapv_inplace(|f| offset + scale * f);
        }
        Ok(moments)
    }

    /// The moments over all draws of the functions that `choose` picks, and the means of the values that it gives beside them.
    pub(super) fn moments_with(
        &self,
        x: ArrayView2<'_, f64>,
        choose: impl FnOnce(&Recorder) -> (Latent, Vec<Var>),
    ) -> Result<(JointMoments, Vec<Array2<f64>>)> {
        let program = self.program(x, Wanted::Moments, None, |recorder| {
            let (latent, others) = choose(recorder);
            let dropped =
                || Var::invalid("the read-out keeps no covariance; combine latents with `rescaled` and `beside`");
            let covariances =
                (0..latent.mean().cols()).map(|function| latent.covariance(function).unwrap_or_else(dropped));
            [latent.mean()].into_iter().chain(covariances).chain(others).collect()
        })?;
        let draws = if program.is_random() { self.description.draws } else { 1 };
        let Shape { rows, cols: width } = program.shapes[0];
        let (mut means, mut covariance) = (Array3::zeros((width, draws, rows)), Array3::zeros((width, rows, rows)));
        let mut others = Vec::from_iter(program.shapes[1 + width..].iter().map(|it| Array2::zeros((it.rows, it.cols))));
        program.for_each(draws, RowData::new(), |draw, _, values| {
            means.slice_mut(s![.., draw, ..]).assign(&values[0].t());
            covariance.outer_iter_mut().zip(&values[1..]).for_each(|(mut sum, term)| sum += term);
            others
                .iter_mut()
                .zip(&values[1 + width..])
                .for_each(|(mean, term)| mean.scaled_add(1.0 / draws as f64, term));
        })?;
        let mean = means.sum_axis(Axis(1)).reversed_axes() / draws as f64;
        for (function, mut sum) in covariance.outer_iter_mut().enumerate() {
            let centred = &means.index_axis(Axis(0), function) - &mean.column(function);
            sum += &centred.t().dot(&centred);
            sum /= draws as f64;
        }
        Ok((JointMoments { mean, covariance }, others))
    }
}
