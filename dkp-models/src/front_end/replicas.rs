//! Posterior predictive checks.

use dkp_core::engine::mean_and_deviation;
use dkp_core::ndarray::{ArrayView2, aview1};
use dkp_infer::Prediction;

/// Under the model, a true figure lies outside the range of this many made-up ones once in twenty times.
const REPLICAS: usize = 39;
const FEWEST_ROWS: usize = 10;
const QUANTILES: usize = 25;

/// A figure of the true targets, and its range among the made-up ones.
#[derive(Clone, Copy, Debug)]
pub struct Replicated {
    /// The true figure.
    pub observed: f64,
    /// The least of the made-up ones.
    pub lowest: f64,
    /// The greatest of them.
    pub highest: f64,
}

impl Replicated {
    /// Whether the true figure lies outside that range.
    pub fn is_outside(&self) -> bool {
        !(self.lowest..=self.highest).contains(&self.observed)
    }
}

/// How one numeric target compares with draws from its predictions, in which each row is drawn by itself.
#[derive(Clone, Debug)]
pub struct PredictiveCheck {
    /// The target's place.
    pub target: usize,
    /// Some shares of the rows, with the value below which each lies.
    pub quantiles: Vec<(f64, Replicated)>,
    /// Other figures, by their names.
    pub statistics: Vec<(&'static str, Replicated)>,
}

impl PredictiveCheck {
    /// One for each target that is a number and has enough true values `y`.
    pub fn of(prediction: &Prediction, y: ArrayView2<'_, f64>) -> Vec<Self> {
        if prediction.probabilities().is_some() {
            return Vec::new();
        }
        let draws = prediction.draws(REPLICAS, 0);
        let of_target = |target: usize| {
            let rows = Vec::from_iter((0..y.nrows()).filter(|&row| !y[[row, target]].is_nan()));
            let sorted = |all: ArrayView2<'_, f64>| {
                let mut values = Vec::from_iter(rows.iter().map(|&row| all[[row, target]]));
                values.sort_by(f64::total_cmp);
                values
            };
            (rows.len() >= FEWEST_ROWS)
                .then(|| Self::new(target, &sorted(y), &Vec::from_iter(draws.outer_iter().map(sorted))))
        };
        (0..y.ncols()).filter_map(of_target).collect()
    }

    /// Each list of values is in order.
    fn new(target: usize, observed: &[f64], replicas: &[Vec<f64>]) -> Self {
        let compared = |figure: &dyn Fn(&[f64]) -> f64| {
            let figures = || replicas.iter().map(|values| figure(values));
            let (lowest, highest) =
                (figures().fold(f64::INFINITY, f64::min), figures().fold(f64::NEG_INFINITY, f64::max));
            Replicated { observed: figure(observed), lowest, highest }
        };
        let quantile = |share: f64| (share, compared(&|values| values[(share * values.len() as f64) as usize]));
        let mut statistics = vec![
            ("mean", compared(&|values| mean_and_deviation(aview1(values)).0)),
            ("standard deviation", compared(&|values| mean_and_deviation(aview1(values)).1)),
            ("least", compared(&|values| values[0])),
            ("greatest", compared(&|values| values[values.len() - 1])),
        ];
        let zeros =
            compared(&|values| values.iter().filter(|&&value| value == 0.0).count() as f64 / values.len() as f64);
        statistics.extend((zeros.observed.max(zeros.highest) > 0.0).then_some(("share of zeros", zeros)));
        Self {
            target,
            quantiles: (0..QUANTILES).map(|step| quantile((step as f64 + 0.5) / QUANTILES as f64)).collect(),
            statistics,
        }
    }
}
