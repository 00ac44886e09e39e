//! What is added to the latent functions of rows that the training rows don't settle.
//!
//! Beyond the training range, let e be how far the model's trends have moved f since the edge. The prediction is a mixture of
//! three futures, f + u e. The trends go on, and u is zero; or they bend a little either way; or they stop, and u is about −1.

use super::chunks::Rows;
use crate::description::described::Description;
use crate::description::relations::normal_quantile;
use dkp_core::engine::Mode;
use dkp_core::{Context, Latent, Var};
use ndarray::{Array1, Array2, Axis, concatenate};

/// The share of the trends that don't stop which bend.
const BENDING: f64 = 0.16;
/// The deviation of u where they bend, and where they stop. The latter puts a full stop well inside a 95% interval.
const BEND_DEVIATION: f64 = 0.3;
const STOP_DEVIATION: f64 = 0.4;

/// u ~ N(`mean`, `deviation`²), with this chance.
#[derive(Clone, Copy)]
struct Future {
    chance: f64,
    mean: f64,
    deviation: f64,
}

/// The futures in which the trends don't simply go on.
fn futures(stopping: f64) -> [Future; 2] {
    [
        Future { chance: stopping, mean: -1.0, deviation: STOP_DEVIATION },
        Future { chance: BENDING * (1.0 - stopping), mean: 0.0, deviation: BEND_DEVIATION },
    ]
}

/// `latent` in each future, with its chance, where its `trends` are e.
pub(crate) fn in_each_future(stopping: f64, latent: &Latent, trends: Var) -> Vec<(f64, Latent)> {
    let going_on = Future { chance: (1.0 - stopping) * (1.0 - BENDING), mean: 0.0, deviation: 0.0 };
    let moved = |Future { chance, mean, deviation }| {
        (chance, latent.plus(trends * mean, (trends * deviation).square(), Var::scalar(0.0)))
    };
    futures(stopping).into_iter().chain([going_on]).map(moved).collect()
}

/// Each matrix has a row for each data row, and a column for each latent function.
#[derive(Clone, Debug)]
pub(crate) struct Adjustment {
    /// Whether the row is held at the edge of the training range, so that its trends stop.
    pub is_held: Array1<bool>,
    /// What is added to the means.
    pub shifts: Array2<f64>,
    /// What is added to the variances, independently in each row.
    pub variances: Array2<f64>,
    /// e.
    pub trends: Array2<f64>,
}

impl Adjustment {
    /// One that changes nothing.
    pub fn none(description: &Description, rows: usize) -> Self {
        let zeros = Array2::zeros((rows, description.latent_width()));
        Self { is_held: Array1::from_elem(rows, false), shifts: zeros.clone(), variances: zeros.clone(), trends: zeros }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let [shifts, variances, trends] =
            [&self.shifts, &self.variances, &self.trends].map(|all| all.select(Axis(0), rows));
        Self { is_held: self.is_held.select(Axis(0), rows), shifts, variances, trends }
    }

    /// For marginal predictions: these rows, and then a further row for each other future of each that has a trend. Each of
    /// those is listed with its row and its chance.
    pub fn with_futures(&self, description: &Description) -> (Self, Vec<(usize, f64)>) {
        let rows = self.is_held.len();
        let has_trend = |&row: &usize| self.trends.row(row).iter().any(|&trend| trend != 0.0);
        let futures = Vec::from_iter(description.model.stopping().into_iter().flat_map(futures));
        let further = (0..rows).filter(has_trend).flat_map(|row| futures.iter().map(move |future| (row, future)));
        let further = Vec::from_iter(further);

        let mut all = self.select(&Vec::from_iter((0..rows).chain(further.iter().map(|&(row, _)| row))));
        for (place, &(row, future)) in (rows..).zip(&further) {
            all.shifts.row_mut(place).scaled_add(future.mean, &self.trends.row(row));
            all.variances.row_mut(place).scaled_add(future.deviation.powi(2), &self.trends.row(row).pow2());
        }
        (all, further.into_iter().map(|(row, future)| (row, future.chance)).collect())
    }

    /// As an [`AdjustmentInput`] takes it.
    pub fn table(&self) -> Array2<f64> {
        let is_held = self.is_held.mapv(f64::from).insert_axis(Axis(1));
        let parts = [is_held.view(), self.shifts.view(), self.variances.view(), self.trends.view()];
        concatenate(Axis(1), &parts).expect("every part has a row for each data row")
    }
}

/// The input through which a program gets an [`Adjustment`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct AdjustmentInput {
    pub table: Var,
    pub columns: usize,
}

impl AdjustmentInput {
    /// Adds it to the open recording.
    pub fn record(description: &Description, rows: Rows) -> Self {
        let columns = 1 + 3 * description.latent_width();
        Self { table: rows.input(columns), columns }
    }

    pub fn is_held(self) -> Var {
        self.table.columns(0..1)
    }

    /// `latent`, adjusted. Rows that are drawn together share one future. They may bring `own_noise` for their unknown cells.
    pub fn apply(self, description: &Description, latent: &Latent, own_noise: Option<Var>, cx: &Context) -> Latent {
        let part = |place: usize| {
            let start = 1 + place * description.latent_width();
            self.table.columns(start..start + latent.mean().cols())
        };
        let (shifts, variances, trends) = (part(0), part(1), part(2));
        let futures = Vec::from_iter(description.model.stopping().into_iter().flat_map(futures));
        match cx.mode() {
            Mode::Joint => {
                let noise = |name: &str| cx.row_normal(name, (1, 1));
                let (choice, size) = (noise("future"), noise("future-size"));
                let (mut share, mut chance) = (Var::scalar(0.0), futures.iter().map(|it| it.chance).sum::<f64>());
                for future in &futures {
                    share = (normal_quantile(chance) - choice).select(future.mean + size * future.deviation, share);
                    chance -= future.chance;
                }
                let given = own_noise.map(|noise| noise.columns(0..variances.cols()));
                let own = variances.sqrt() * given.unwrap_or_else(|| cx.row_normal("unknown-cells", variances.shape()));
                latent.plus(shifts + own + trends * share, Var::scalar(0.0), Var::scalar(0.0))
            }
            Mode::Covariance => {
                let mean: f64 = futures.iter().map(|it| it.chance * it.mean).sum();
                let square: f64 = futures.iter().map(|it| it.chance * (it.mean.powi(2) + it.deviation.powi(2))).sum();
                latent.plus(shifts + trends * mean, variances, trends * (square - mean * mean).sqrt())
            }
            _ => latent.plus(shifts, variances, Var::scalar(0.0)),
        }
    }
}
