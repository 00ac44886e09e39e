//! Simulation-based calibration of NUTS on a deep Wishart process (Talts et al., 2018).
//!
//! Where the truth is drawn from the prior and the data from the truth, its rank among posterior draws is uniform. The
//! simulation shares no code with the library. `DKP_SIMULATIONS=2000` makes a longer one.

use dkp_models::engine::mean_and_deviation;
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{ChiSquared, ContinuousCDF};
use dkp_test_support::*;

const ROWS: usize = 6;
const WIDTH: usize = 2;
/// The posterior draws, a tenth of a chain's, so that ranks run from 0 to 19.
const DRAWS: usize = 19;
const BINS: usize = 5;
/// The medians of the log-normal priors on the hidden layer's lengthscale and on the noise variance, and their spread.
const MEDIANS: [f64; 2] = [1.0, 0.05];
const SPREAD: f64 = 0.5;
const NAMES: [&str; 5] = ["lengthscale", "noise", "G[0,0]", "G[1,4]", "log-likelihood"];

fn output_covariance(gram: &Array2<f64>, noise: f64) -> Array2<f64> {
    let entry = |(i, j): (usize, usize)| (gram[[i, j]] - 0.5 * (gram[[i, i]] + gram[[j, j]])).exp();
    Array2::from_shape_fn(gram.dim(), entry) + Array2::<f64>::eye(ROWS) * noise
}

/// The likelihood is among them, since a sampler that ignored the data would pass on the others.
fn quantities(lengthscale: f64, noise: f64, gram: &Array2<f64>, y: &Array2<f64>) -> [f64; 5] {
    [lengthscale, noise, gram[[0, 0]], gram[[1, 4]], normal_log_density(y, &output_covariance(gram, noise))]
}

/// The simulated model, in the units of a target that has had `centre` taken from it and been divided by `scale`.
fn model(centre: f64, scale: f64) -> Model {
    let (fixed, prior) =
        (ParameterSpec::new().fixed(), |median| ParameterSpec::new().prior(LogNormalPrior::new(median, SPREAD)));
    let specs = [
        ("input.lengthscales", fixed.clone()),
        ("layers.0.kernel.variance", fixed.clone()),
        ("layers.0.kernel.lengthscale", prior(MEDIANS[0])),
        ("output.kernel.lengthscale", fixed.clone()),
        ("output.kernel.variance", fixed.clone().value(scale.powi(-2))),
        ("output.mean.level", fixed.value(-centre / scale)),
        ("likelihood.variance", prior(MEDIANS[1] / (scale * scale))),
    ];
    let model = Preset::new(Family::Dwp).width(WIDTH).build().unwrap().with_mean(ConstantMean::new()).unwrap();
    specs.into_iter().fold(model, |model, (path, spec)| model.with_parameter(path, spec).unwrap())
}

fn ranks(simulation: u64) -> [usize; 5] {
    let noise_for = |part: u64, columns| normal(ROWS, columns, 3 * simulation + part);
    let [lengthscale, noise] = [0, 1].map(|which| MEDIANS[which] * (SPREAD * noise_for(0, 1)[[which, 0]]).exp());
    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| 0.7 * row as f64);
    let features = cholesky(&bell(&(&x / lengthscale), &(&x / lengthscale))).dot(&noise_for(1, WIDTH));
    let gram = features.dot(&features.t()) / WIDTH as f64;
    let y = cholesky(&output_covariance(&gram, noise)).dot(&noise_for(2, 1));

    let (centre, scale) = mean_and_deviation(y.column(0));
    let data = Dataset::new(x.clone(), y.clone()).unwrap().unstandardised();
    let nuts =
        Nuts::new().chains(1).steps(20 * DRAWS).prediction_draws(DRAWS).acceptance(0.9).seed(simulation).threads(1);
    let fitted = nuts.fit(&model(centre, scale), &data).unwrap();
    let [lengthscales, noises] =
        ["layers.0.kernel.lengthscale", "likelihood.variance"].map(|path| fitted.parameters().draws(path).unwrap());
    let grams = fitted.sampler().grams(&x).unwrap().into_iter().find(|layer| layer.path == "layers.0").unwrap().draws;

    let (truth, mut ranks) = (quantities(lengthscale, noise, &gram, &y), [0; 5]);
    for draw in 0..DRAWS {
        let gram = grams.index_axis(Axis(0), draw).to_owned();
        let drawn = quantities(lengthscales[[draw, 0, 0]], noises[[draw, 0, 0]] * scale * scale, &gram, &y);
        (0..5).for_each(|which| ranks[which] += usize::from(drawn[which] < truth[which]));
    }
    ranks
}

#[test]
fn the_truth_has_a_uniform_rank_among_the_draws() {
    let simulations: u64 = std::env::var("DKP_SIMULATIONS").map_or(40, |count| count.parse().unwrap());
    let mut counts = [[0.0; BINS]; 5];
    for simulation in 0..simulations {
        for (of_quantity, rank) in counts.iter_mut().zip(ranks(simulation)) {
            of_quantity[rank * BINS / (DRAWS + 1)] += 1.0;
        }
    }
    let expected = simulations as f64 / BINS as f64;
    for (name, counts) in NAMES.into_iter().zip(counts) {
        let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
        let chance = ChiSquared::new((BINS - 1) as f64).unwrap().sf(statistic);
        println!("{name}: {counts:?}, p = {chance:.3}");
        assert!(chance > 0.001, "{name}: {counts:?}");
    }
}
