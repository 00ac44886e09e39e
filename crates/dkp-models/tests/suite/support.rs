//! Data and assertions that the tests share.

use dkp_models::engine::mean_and_deviation;
use dkp_models::ndarray::{ArrayView1, ArrayView2, AsArray, Axis, Ix2};
use dkp_models::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub const FAMILIES: [Family; 6] = [Family::Gp, Family::Nngp, Family::Dgp, Family::Dwp, Family::Diwp, Family::Dkm];

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A repeatable matrix of standard normal entries.
pub fn normal(rows: usize, cols: usize, seed: u64) -> Array2<f64> {
    let found = conformance::evaluate(dkp_models::engine::Mode::Train, 1, |cx| {
        vec![cx.normal(&seed.to_string(), (rows, cols))]
    });
    found.unwrap().remove(0).index_axis_move(Axis(0), 0)
}

pub fn signal(x: &Array2<f64>) -> Array2<f64> {
    x.map_axis(Axis(1), |row| (1.5 * row[0]).sin() + 0.5 * row[row.len() - 1]).insert_axis(Axis(1))
}

/// Two inputs, and a smooth target with noise of deviation 0.1.
pub fn regression(rows: usize, seed: u64) -> Dataset {
    let x = normal(rows, 2, seed);
    let y = signal(&x) + normal(rows, 1, seed + 1000) * 0.1;
    Dataset::new(x, y).unwrap()
}

pub fn table(bytes: impl Into<Vec<u8>>) -> dkp_models::Result<Table> {
    Format::new().read(std::io::Cursor::new(bytes.into()), "t.csv")
}

pub fn read(bytes: impl Into<Vec<u8>>, target: &str) -> dkp_models::Result<Dataset> {
    table(bytes)?.dataset(&Columns::targets([target]))
}

/// Checks the gradient of a deterministic model's objective, after a few steps, along a random direction in each parameter.
pub fn assert_gradient(model: &Model, data: &dyn BatchSource) {
    let mut trainer = Dkm::new().full_batch().trainer(model, data).unwrap();
    (0..5).try_for_each(|_| trainer.step().map(drop)).unwrap();
    let origin = trainer.parameters().clone();
    trainer.step().unwrap();
    let (gradient, direction) = (trainer.gradient().unwrap(), normal(origin.raw().len(), 1, 77));
    for path in origin.paths().filter(|path| !origin.is_frozen(path).unwrap()) {
        let range = origin.locate(path).unwrap().0;
        let mut at = |step: f64| {
            *trainer.parameters_mut() = origin.clone();
            range.clone().for_each(|index| trainer.parameters_mut().raw_mut()[index] += step * direction[[index, 0]]);
            trainer.objective(1).unwrap().total()
        };
        let (expected, slope) =
            ((at(1e-5) - at(-1e-5)) / 2e-5, range.map(|index| gradient[index] * direction[[index, 0]]).sum::<f64>());
        assert!((slope - expected).abs() < 1e-6 * (1.0 + expected.abs()), "{path}: {slope}, not {expected}");
    }
}

pub fn small(family: Family) -> Preset {
    Preset::new(family).inducing(12)
}

pub fn quick_fit(preset: Preset, data: &Dataset, steps: usize) -> Fitted {
    Vi::new().steps(steps).samples(3).learning_rate(0.03).threads(1).fit(&preset.build().unwrap(), data).unwrap()
}

#[track_caller]
pub fn assert_close<'a, 'b>(found: impl AsArray<'a, f64, Ix2>, expected: impl AsArray<'b, f64, Ix2>, tolerance: f64) {
    let (found, expected): (ArrayView2<f64>, ArrayView2<f64>) = (found.into(), expected.into());
    assert_eq!(found.dim(), expected.dim());
    for ((index, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "at {index:?}: {found}, not {expected}");
    }
}

/// Asserts that independent draws have this mean, to within 4.5 standard errors.
#[track_caller]
pub fn assert_mean(draws: ArrayView1<'_, f64>, expected: f64, what: &str) {
    let (mean, deviation) = mean_and_deviation(draws);
    let error = deviation / (draws.len() as f64).sqrt();
    assert!((mean - expected).abs() <= 4.5 * error + 1e-5, "{what}: {mean} ± {error}, not {expected}");
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: dkp_models::Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)) && !message.contains('\n'), "{message}");
}

/// Solves A X = B for a positive definite A by elimination, and gives log|A| too.
pub fn solve(a: &Array2<f64>, b: &Array2<f64>) -> (Array2<f64>, f64) {
    let (mut a, mut b, mut log_det) = (a.clone(), b.clone(), 0.0);
    for k in 0..a.nrows() {
        let (left, right) = (&a.row(k) / a[[k, k]], &b.row(k) / a[[k, k]]);
        log_det += a[[k, k]].ln();
        for i in 0..a.nrows() {
            let factor = a[[i, k]] - f64::from(i == k);
            a.row_mut(i).scaled_add(-factor, &left);
            b.row_mut(i).scaled_add(-factor, &right);
        }
    }
    (b, log_det)
}

/// `entry` applied to each pair of rows.
pub fn pairwise(
    a: &Array2<f64>,
    b: &Array2<f64>,
    entry: impl Fn(ArrayView1<'_, f64>, ArrayView1<'_, f64>) -> f64,
) -> Array2<f64> {
    Array2::from_shape_fn((a.nrows(), b.nrows()), |(i, j)| entry(a.row(i), b.row(j)))
}

pub fn distance(x: ArrayView1<'_, f64>, y: ArrayView1<'_, f64>) -> f64 {
    (&x - &y).mapv(|gap| gap * gap).sum().sqrt()
}
