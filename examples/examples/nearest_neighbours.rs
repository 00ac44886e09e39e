//! A plug-in read-out that predicts each row by a small GP on its nearest training rows.

use dkp_models::engine::{Conditioning, Explanation, Observations, Solver, top_k};
use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const NOISE: f64 = 0.1;

/// p(f(x) | the `count` training rows nearest to x), trained on each row's density given its own neighbours.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Nearest {
    count: usize,
}

impl Nearest {
    /// f at the data rows of `kernel`. Each takes its neighbours from the training rows for which `is_allowed` is positive.
    fn predict(&self, kernel: &Gram, seen: &Observations, is_allowed: Var, cx: &Context) -> Latent {
        cx.require(seen.roots.cols() == 1, "`nearest` takes one latent function");
        let (count, rows, size) = (cx.size("count", self.count, 64), kernel.rows(), kernel.size());
        let closeness = 2.0 * kernel.ti() - kernel.ii().diagonal().t();
        let near = top_k((is_allowed * seen.roots.t()).select(closeness, f64::NEG_INFINITY), count);

        // Each of these has a row for each data row, and a column for each of its neighbours.
        let roots = entries(seen.roots, near);
        let mut surprises = entries(seen.whitened, near);
        let own_place = Var::from_fn((rows, 1), |row, _| row as f64);
        let mut with_f = roots * entries(kernel.ti(), own_place + near * rows as f64);
        let covariances = |one: usize| {
            let between = entries(kernel.ii(), near + column(near, one) * size as f64);
            roots * column(roots, one) * between + Var::from_fn((1, count), |_, other| f64::from(other == one))
        };
        let mut among = Vec::from_iter((0..count).map(covariances));

        // Conditioning on one observation after another solves every row's small system at once.
        let (mut mean, mut variance) = (Var::scalar(0.0), kernel.tt());
        for one in 0..count {
            let (gain, own) = (among[one] / column(among[one], one), column(among[one], one));
            mean += column(with_f, one) * column(surprises, one) / own;
            variance -= column(with_f, one).square() / own;
            surprises -= gain * column(surprises, one);
            with_f -= gain * column(with_f, one);
            among.iter_mut().skip(one + 1).for_each(|later| *later -= gain * column(*later, one));
        }
        Latent::new(mean, variance.max(1e-12))
    }
}

fn column(matrix: Var, place: usize) -> Var {
    matrix.columns(place..place + 1)
}

/// The entries of `matrix` at `places`, which count down one column after another.
fn entries(matrix: Var, places: Var) -> Var {
    let flat = |all: Var| all.reshape((all.rows() * all.cols(), 1));
    flat(matrix).gather(flat(places)).reshape(places.shape())
}

#[typetag::serde(name = "nearest")]
impl Readout for Nearest {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        match task.observations() {
            Some(seen) => self.predict(kernel.kernel(), &seen, Var::scalar(1.0), cx),
            None => Latent::new(Var::invalid("`nearest` must be the output's own read-out"), Var::scalar(0.0)),
        }
    }

    fn solver(&self) -> Option<&dyn Solver> {
        Some(self)
    }
}

impl Solver for Nearest {
    /// Every batch is one patch of the table, so its rows' neighbours are their true ones.
    fn conditioning(&self) -> Conditioning {
        Conditioning { nearby: 1.0, ..Conditioning::default() }
    }

    fn explain(&self, kernel: &Gram, seen: &Observations, _task: &Task, cx: &Context) -> Explanation {
        let at_training_rows = Gram::new(kernel.ii(), kernel.ii(), kernel.ii().diagonal());
        let left_out = self.predict(&at_training_rows, seen, 1.0 - Var::identity(kernel.size()), cx);
        let error = seen.whitened - seen.roots * left_out.mean();
        let spread = 1.0 + seen.roots.square() * left_out.variance();
        Explanation::new(-0.5 * (error.square() / spread + spread.ln()).sum(), &left_out, seen)
    }
}

/// Ripples in two inputs. The third is irrelevant, which the kernel must learn for its neighbours to be near.
fn simulate(rows: usize, seed: u64) -> Result<Dataset, Error> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let x = Array2::<f64>::from_shape_simple_fn((rows, 3), || rng.random_range(-1.0..1.0));
    let y = Array2::from_shape_fn((rows, 1), |(row, _)| {
        (8.0 * x[[row, 0]]).sin() * (6.0 * x[[row, 1]]).cos() + NOISE * rng.sample::<f64, _>(StandardNormal)
    });
    Dataset::new(x, y)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (train, test) = (simulate(3_000, 0)?, simulate(1_000, 1)?);
    let model = Model::builder()
        .node("x", nodes::Ard::default())
        .output_from("x", SquaredExponential::new(), Nearest { count: 16 })
        .likelihood(Gaussian::new())
        .build()?;
    let fitted = Vi::new().steps(200).batch(256).learning_rate(0.1).fit(&model, &train)?;

    let scores = fitted.evaluate(&test, 0.95)?;
    let (rmse, coverage) = (scores.rmse.unwrap_or(f64::NAN), scores.coverage.unwrap_or(f64::NAN));
    println!("held out: RMSE {rmse:.3} under noise of {NOISE}, with {:.1}% covered", 100.0 * coverage);
    assert!(rmse < 1.15 * NOISE && (0.92..0.98).contains(&coverage));

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("nearest.dkp");
    fitted.save(&path)?;
    assert_eq!(Fitted::load(&path)?.predict(test.x())?.interval(0.95)?, fitted.predict(test.x())?.interval(0.95)?);
    println!("the loaded model, with its training rows, predicts the same");
    Ok(())
}
