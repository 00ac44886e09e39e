//! The features that some made-up points give to any rows.

use super::centred::{Centred, no_solver};
use super::chunks::Rows;
use super::recorder::{Request, Session};
use dkp_core::{Result, Var};
use dkp_tensor::NoiseKey;
use ndarray::{Array1, Array2, ArrayView2, s};

/// u(x) = L⁻¹ k(Z, x), and the residual variance k(x, x) − |u(x)|², for the points Z that a model keeps.
#[derive(Debug)]
pub(crate) struct Features {
    session: Session,
    /// With a column for each row, so that a row's features lie together.
    features: Var,
    /// The residual variances, and then any means.
    others: Var,
    columns: [usize; 2],
}

/// Each part has a row for each of some rows.
pub(crate) struct Found {
    pub features: Array2<f64>,
    pub residuals: Array1<f64>,
    /// The mean of each function, if the points have their summary.
    pub means: Array2<f64>,
}

impl Features {
    /// With a `component`, the kernel between the rows and the points is only that term's.
    pub fn new(at_points: Centred<'_>, rows: Rows, component: Option<usize>) -> Result<Self> {
        let recorder = at_points.record(Request { component, with_adjustment: true, ..at_points.request(rows) });
        let (features, residuals) = recorder.cx.summary_features().ok_or_else(no_solver)?;
        let means = at_points.description.model.summary_means(&recorder.cx);
        let others = means.map_or(residuals, |means| residuals.beside(means));
        let (columns, features) = ([features.cols(), others.cols()], features.t());
        Ok(Self { session: at_points.open_on_all(recorder, &[features, others])?, features, others, columns })
    }

    /// Those of the preprocessed rows `x`, which may have the table of an adjustment.
    pub fn of(&mut self, x: ArrayView2<'_, f64>, adjustment: Option<ArrayView2<'_, f64>>) -> Result<Found> {
        let chunking = self.session.batch.rows;
        let padded = x.nrows().next_multiple_of(chunking.per_chunk);
        let [mut features, mut others] = self.columns.map(|columns| Array2::zeros((padded, columns)));
        for run in Vec::from_iter(chunking.chunks_of(x.nrows())).chunks(chunking.chunks) {
            for (chunk, rows) in run.iter().enumerate() {
                self.session.set_chunk(chunk, x.slice(s![rows.clone(), ..]), None)?;
                self.session.set_adjustment(chunk, adjustment.map(|table| table.slice_move(s![rows.clone(), ..])))?;
            }
            self.session.runner.run_chunks(NoiseKey::new(0, 0), run.len())?;
            for (chunk, rows) in run.iter().enumerate() {
                let whole = s![rows.start..rows.start + chunking.per_chunk, ..];
                self.session.runner.get(self.features, 0, chunk, features.slice_mut(whole).reversed_axes())?;
                self.session.runner.get(self.others, 0, chunk, others.slice_mut(whole))?;
            }
        }
        let given = s![..x.nrows(), ..];
        let (features, others) = (features.slice_move(given), others.slice_move(given));
        Ok(Found { features, residuals: others.column(0).to_owned(), means: others.slice_move(s![.., 1..]) })
    }
}
