//! Tables with more rows than a prediction conditions on at once: a summary of all, and the nearest.

use dkp_infer::{Decoder, FORMAT_VERSION, Tensors};
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, distance, normal, pairwise, solve, table};
use std::ops::Range;

const NOISE: f64 = 0.01;

/// A GP with every parameter fixed, whose kernel on two inputs is exp(−d² / (4 × 0.2²)).
fn rippled_gp(readout: Sites, likelihood: impl Into<Box<dyn Likelihood>>) -> Model {
    let fixed = || ParameterSpec::new().fixed();
    let builder = Model::builder().node("x", nodes::Ard::default().lengthscale(0.2)).parameter("x.*", fixed());
    let builder = builder.output_from("x", SquaredExponential::new(), readout).parameter("output.kernel.*", fixed());
    builder.likelihood(likelihood).build().unwrap()
}

fn summarised(most_rows: usize) -> Sites {
    Sites::new().most_rows(most_rows).neighbours(most_rows).nearest(24).summary_points(40)
}

fn ripples(x: &Array2<f64>) -> Array2<f64> {
    x.map_axis(Axis(1), |row| 2.0 * (4.0 * row[0]).sin() * (3.0 * row[1]).cos()).insert_axis(Axis(1))
}

/// The target has a mean of zero and a deviation of one, so a model's units are the data's.
fn rippled(rows: usize, seed: u64) -> Dataset {
    let x = normal(rows, 2, seed);
    let y = ripples(&x) + normal(rows, 1, seed + 1_000) * NOISE.sqrt();
    Dataset::new(x, (&y - y.mean().unwrap()) / y.std(1.0)).unwrap().unstandardised()
}

fn untrained(readout: Sites, data: &Dataset) -> Fitted {
    Vi::new().steps(0).fit(&rippled_gp(readout, Gaussian::new().variance(NOISE)), data).unwrap()
}

fn rmse(found: &Array2<f64>, expected: &Array2<f64>) -> f64 {
    (found - expected).pow2().mean().unwrap().sqrt()
}

#[test]
fn with_every_row_as_a_neighbour_it_is_the_closed_form() {
    let (data, new) = (rippled(60, 1), normal(6, 2, 2));
    let fitted = untrained(summarised(20).nearest(60), &data);
    let z = fitted.without_rows().unwrap().unwrap().description().kept_rows().unwrap().inputs().to_owned();

    // Everything is in the kernel's own basis here, where the read-out whitens it.
    let kernel = |a: &Array2<f64>, b: &Array2<f64>| pairwise(a, b, |a, b| (-distance(a, b).powi(2) / 0.16).exp());
    let spanned = |a: &Array2<f64>, b: &Array2<f64>| kernel(a, &z).dot(&solve(&kernel(&z, &z), &kernel(&z, b)).0);
    let residual = |a: &Array2<f64>, b: &Array2<f64>| kernel(a, b) - spanned(a, b);
    let (x, y) = (data.x().to_owned(), data.y().to_owned());
    let noisy = residual(&x, &x) + Array2::<f64>::eye(60) * NOISE;
    let weighted = kernel(&z, &x) / noisy.diag();
    let precision = kernel(&z, &z) + weighted.dot(&kernel(&x, &z));
    let weights = solve(&noisy, &residual(&x, &new)).0;
    let left = kernel(&z, &new) - kernel(&z, &x).dot(&weights);
    let mean = weights.t().dot(&y) + left.t().dot(&solve(&precision, &weighted.dot(&y)).0);
    let covariance =
        residual(&new, &new) - weights.t().dot(&residual(&x, &new)) + left.t().dot(&solve(&precision, &left).0);

    let prediction = fitted.predict_latent(&new).unwrap();
    assert_close(&prediction.mean(), &mean, 1e-3);
    assert_close(&prediction.variance(), covariance.diag().insert_axis(Axis(1)), 1e-4);
}

#[test]
fn it_is_near_the_exact_posterior_where_the_summary_alone_is_not() {
    let (data, new) = (rippled(900, 1), normal(300, 2, 2) * 0.8);
    let [exact, large] = [Sites::new(), summarised(300)].map(|readout| untrained(readout, &data));
    let alone = large.without_rows().unwrap().unwrap();
    let [exact, large, alone] = [exact, large, alone].map(|fitted| fitted.predict_latent(&new).unwrap());
    let [error, of_alone] = [&large, &alone].map(|it| rmse(&it.mean(), &exact.mean()));
    // What a prediction leaves out moves its mean by as much as it adds to its variance.
    let added = large.variance() - exact.variance();
    assert!(error < 0.2 * of_alone && error.powi(2) < 2.0 * added.mean().unwrap(), "{error} against {of_alone}");
    assert!(added.iter().all(|&added| added > -1e-4));
}

#[test]
fn a_row_depends_on_neither_its_company_nor_the_threads_nor_a_file() {
    let (fitted, new) = (untrained(summarised(100), &rippled(500, 1)), normal(200, 2, 2));
    let together = fitted.clone().with_threads(1).predict(&new).unwrap().mean();
    assert_eq!(fitted.clone().with_threads(3).predict(&new).unwrap().mean(), together);
    assert_eq!(Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap().predict(&new).unwrap().mean(), together);
    assert_close(&fitted.predict(new.slice(s![17..18, ..])).unwrap().mean(), together.slice(s![17..18, ..]), 1e-9);

    // Its outline holds only for the parameters that it was made under.
    let mut changed = fitted.clone();
    changed.parameters_mut().fill("likelihood.variance", 1.0).unwrap();
    let afresh = Vi::new().steps(0).fit(&rippled_gp(summarised(100), Gaussian::new().variance(1.0)), &rippled(500, 1));
    let reloaded = Fitted::from_bytes(&changed.to_bytes().unwrap()).unwrap();
    for fitted in [changed, reloaded] {
        assert_close(
            &fitted.predict(&new).unwrap().mean(),
            &afresh.as_ref().unwrap().predict(&new).unwrap().mean(),
            1e-9,
        );
    }
}

/// The second table has 40 rows at each of its places, which is more than a row has neighbours.
#[test]
fn along_a_line_the_largest_step_shrinks_with_the_spacing() {
    let repeated = rippled(60, 1).select(&Vec::from_iter((0..2_400).map(|row| row % 60))).unwrap();
    let noisy = &repeated.y() + normal(2_400, 1, 3) * 0.1;
    for data in [rippled(900, 1), Dataset::new(repeated.x().to_owned(), noisy).unwrap()] {
        let fitted = untrained(summarised(100), &data);
        let (mut ends, mut largest) = ([-2.0, 2.0], Vec::new());
        for _ in 0..4 {
            let along = Array1::linspace(ends[0], ends[1], 300);
            let line = Array2::from_shape_fn((300, 2), |(row, input)| along[row] * [1.0, 0.4][input]);
            let prediction = fitted.predict_latent(&line).unwrap();
            let both = prediction.mean() + prediction.sd();
            let step = |row: &usize| (both[[row + 1, 0]] - both[[*row, 0]]).abs();
            let at = (0..299).max_by(|a, b| step(a).total_cmp(&step(b))).unwrap();
            largest.push(step(&at));
            ends = [along[at], along[at + 1]];
        }
        assert!(largest[3] < 0.01 * largest[2] && largest[3] < 1e-6, "{largest:?}");
    }
}

#[test]
fn rows_that_only_stream_are_in_the_summary_too() {
    let (data, new) = (rippled(6_000, 1), normal(20, 2, 2));
    let [all, some] = [summarised(100), summarised(100).most_values(12_000)].map(|readout| untrained(readout, &data));
    assert_eq!([&all, &some].map(|fitted| fitted.description().kept_rows().unwrap().count()), [6_000, 1_000]);
    let [all, some] = [all, some].map(|fitted| fitted.without_rows().unwrap().unwrap().predict(&new).unwrap());
    assert_close(&some.mean(), &all.mean(), 1e-8);
    assert_close(&some.sd(), &all.sd(), 1e-8);
}

#[test]
fn classes_and_counts_are_near_their_exact_posteriors() {
    let (x, new) = (normal(900, 2, 1), normal(200, 2, 2) * 0.8);
    let f = ripples(&x) + normal(900, 1, 3);
    let label = |&f: &f64| ["low", "middle", "high"][usize::from(f > -0.5) + usize::from(f > 0.5)];
    let cases: [(Dataset, Box<dyn Likelihood>); 2] = [
        (Dataset::with_labels(x.clone(), f.iter().map(label)).unwrap(), Categorical::new().into()),
        (Dataset::new(x, f.mapv(|f| (0.5 * f + 1.0).exp().round())).unwrap(), Poisson::new().into()),
    ];
    for (data, likelihood) in cases {
        let [exact, large, streamed] =
            [Sites::new(), summarised(300), summarised(300).most_values(7_200)].map(|readout| {
                let fitted = Vi::new().steps(0).fit(&rippled_gp(readout, likelihood.clone()), &data).unwrap();
                fitted.predict_latent(&new).unwrap()
            });
        let usual_sd = exact.variance().mean().unwrap().sqrt();
        assert!(
            rmse(&large.mean(), &exact.mean()) < 0.5 * usual_sd && rmse(&large.sd(), &exact.sd()) < 0.15 * usual_sd
        );
        assert!(rmse(&streamed.mean(), &exact.mean()) < usual_sd);
    }
}

/// The default model, with a hidden layer and a local scale, under a read-out that takes this table as large.
fn deep_default(data: &Dataset) -> Fitted {
    let mut spec = serde_json::to_value(FitOptions::new().depth(2).model_for(data).unwrap()).unwrap();
    for (key, value) in [("most_rows", 150), ("neighbours", 150), ("nearest", 16), ("summary_points", 30)] {
        spec["output"]["readout"][key] = value.into();
    }
    let model: Model = serde_json::from_value(spec).unwrap();
    let fitted = Vi::new().steps(60).batch(150).samples(1).warm_up(0.0).learning_rate(0.15).fit(&model, data).unwrap();
    assert!(fitted.description().has_large_table());
    fitted
}

#[test]
fn the_default_covers_uneven_noise_and_answers_every_query() {
    let uneven = |rows: usize, seed: u64| {
        let x = normal(rows, 3, seed);
        let deviations = x.slice(s![.., 2..]).mapv(|at| if at > 0.0 { 0.5 } else { 0.05 });
        Dataset::new(x.clone(), ripples(&(x * 0.5)) + normal(rows, 1, seed + 1_000) * deviations).unwrap()
    };
    let (fitted, test) = (deep_default(&uneven(1_500, 1)), uneven(800, 2));
    let side = |is_noisy: bool| Vec::from_iter((0..800).filter(|&row| (test.x()[[row, 2]] > 0.0) == is_noisy));
    let [quiet, noisy] = [false, true].map(|is_noisy| test.select(&side(is_noisy)).unwrap());
    let [quiet_sd, noisy_sd] = [&quiet, &noisy].map(|rows| fitted.predict(rows.x()).unwrap().sd().mean().unwrap());
    assert!(noisy_sd > 1.5 * quiet_sd, "{noisy_sd} against {quiet_sd}");
    assert!(fitted.evaluate(&noisy, 0.95).unwrap().coverage.unwrap() > 0.88);

    // One row is beyond the training range.
    let mut x = test.x().slice(s![..5, ..]).to_owned();
    x[[0, 0]] = 6.0;
    let first = |all: Array2<f64>| all.slice_move(s![.., ..1]);
    let (latent, gradients) = (fitted.predict_latent(&x).unwrap(), fitted.input_gradients(&x).unwrap());
    let moved = fitted.predict_latent(&(&x + &array![1e-6, 0.0, 0.0])).unwrap();
    assert_close(gradients.mean.slice(s![.., .., 0]), &first((moved.mean() - latent.mean()) / 1e-6), 1e-2);
    assert_close(gradients.variance.slice(s![.., .., 0]), &first((moved.variance() - latent.variance()) / 1e-6), 1e-2);

    let (x, latent) = (x.slice(s![1.., ..]), fitted.predict_latent(x.slice(s![1.., ..])).unwrap());
    let component = |name: &str| fitted.predict_component(name, x).unwrap().mean();
    let terms = component("curved") + component("slopes") + component("line") + component("level");
    assert_close(&terms, &component("signal"), 1e-8);
    assert!((first(latent.mean()) - &terms).std(0.0) < 1e-8);

    let moments = fitted.sampler().moments(x).unwrap();
    assert_close(&first(moments.mean), &first(latent.mean()), 1e-8);
    assert_close(moments.covariance.slice(s![0, .., ..]).diag().insert_axis(Axis(1)), &first(latent.variance()), 1e-8);
    assert!(fitted.predict(&array![[f64::NAN, 0.0, 0.0]]).unwrap().sd()[[0, 0]] > quiet_sd);
}

/// The steps between neighbouring points show whether groups fit together, and the mean of all shows what they share.
#[test]
fn draws_on_a_grid_of_many_groups_have_the_moments_of_one() {
    let at = |place: usize| place as f64 / 40.0 - 1.0;
    let grid = Array2::from_shape_fn((6_400, 2), |(row, input)| at([row / 80, row % 80][input]));
    for (readout, rows) in [(Sites::new(), 40), (summarised(100), 300)] {
        let fitted = untrained(readout, &rippled(rows, 1)).with_draws(1).unwrap();
        let draws = fitted.sampler().draws(300).functions(&grid).unwrap().remove_axis(Axis(2));
        let latent = fitted.predict_latent(&grid).unwrap();
        let errors = &draws - &latent.mean().t();
        let spreads = errors.pow2().mean_axis(Axis(0)).unwrap().sqrt() / latent.sd().column(0);
        // Chance alone puts one ratio in 4,000 outside the first range. Groups that have other neighbours agree only roughly.
        let outside = |range: Range<f64>| spreads.iter().filter(|&&ratio| !range.contains(&ratio)).count();
        assert!(
            outside(0.85..1.15) < 128 && outside(0.5..2.0) == 0,
            "{} and {}",
            outside(0.85..1.15),
            outside(0.5..2.0)
        );
        assert!((spreads.mean().unwrap() - 1.0).abs() < 0.05);

        let line = s![3_200..3_280, ..];
        let covariance = fitted.sampler().moments(grid.slice(line)).unwrap().covariance.remove_axis(Axis(0));
        let log_ratios = Array1::from_shape_fn(79, |row| {
            let expected = covariance[[row, row]] + covariance[[row + 1, row + 1]] - 2.0 * covariance[[row, row + 1]];
            ((&errors.column(3_200 + row) - &errors.column(3_201 + row)).pow2().mean().unwrap() / expected).ln()
        });
        // Across a seam, a step's variance would be tens of times too large.
        assert!(
            log_ratios.mean().unwrap().abs() < 0.4 && log_ratios.iter().all(|it| it.abs() < 1.4),
            "{log_ratios:.2}"
        );
        let of_mean = errors.slice(s![.., 3_200..3_280]).mean_axis(Axis(1)).unwrap().pow2().mean().unwrap();
        assert!((of_mean / covariance.mean().unwrap() - 1.0).abs() < 0.3);
        assert_eq!(fitted.sampler().draws(2).targets(&grid, RowData::new()).unwrap().dim(), (2, 6_400, 1));
    }
}

#[test]
fn with_no_summary_a_large_table_is_refused() {
    let model = rippled_gp(summarised(20).summary_points(0), Gaussian::new());
    assert_error(Vi::new().steps(1).fit(&model, &rippled(30, 1)), &["at most 20 rows, not 30", "`summary_points`"]);
}

#[test]
fn two_ranks_give_the_model_of_one_process() {
    let (data, new, model) = (rippled(9_000, 1), normal(20, 2, 2), rippled_gp(summarised(100), Gaussian::new()));
    let engine = || Vi::new().steps(3).batch(50).samples(1).threads(1);
    let expected = engine().fit(&model, &data).unwrap().predict(&new).unwrap();
    std::thread::scope(|scope| {
        for ranks in Ranks::local(2) {
            scope.spawn(|| {
                let found = engine().ranks(ranks).fit(&model, &data).unwrap().predict(&new).unwrap();
                assert_close(&found.mean(), &expected.mean(), 1e-7);
                assert_close(&found.sd(), &expected.sd(), 1e-7);
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_gives_the_model_of_the_processor() {
    let (data, new, model) = (rippled(700, 1), normal(20, 2, 2), rippled_gp(summarised(100), Gaussian::new()));
    let [on_card, expected] = [Device::Cuda, Device::Cpu].map(|device| {
        Vi::new().steps(3).batch(50).samples(1).device(device).fit(&model, &data).unwrap().predict(&new).unwrap()
    });
    assert_close(&on_card.mean(), &expected.mean(), 1e-6);
    assert_close(&on_card.sd(), &expected.sd(), 1e-6);
}

struct Plainly;

impl Decoder for Plainly {
    fn decode<T: serde::de::DeserializeOwned>(&self, value: &serde_json::Value) -> dkp_models::Result<T> {
        Ok(serde_json::from_value(value.clone()).unwrap())
    }
}

/// The regions' values were printed by the version that wrote the file.
#[test]
fn a_model_that_was_saved_with_regions_comes_nearer_to_its_exact_posterior() {
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/regions-model-v2.dkp")).unwrap();
    let mut text = fitted.text().unwrap();
    text["model"]["output"]["readout"]["most_rows"] = 1_000.into();
    let tensors = Tensors(fitted.tensors().map(|(name, tensor)| (name, tensor.to_owned())).collect());
    let exact = Fitted::restore(FORMAT_VERSION, text, tensors, &Plainly).unwrap();
    assert!(fitted.description().has_large_table() && !exact.description().has_large_table());

    let data = table(include_str!("../fixtures/mixed.csv")).unwrap().dataset_like(fitted.schema(), &[]).unwrap();
    let x = data.select(&[3, 20]).unwrap().x().to_owned();
    let [found, exact] = [fitted, exact].map(|it| it.predict(&x).unwrap().probabilities().unwrap().to_owned());
    let by_regions = array![[0.7247314771, 0.2111562479, 0.0641122751], [0.0760755382, 0.0896614448, 0.8342630170]];
    assert!(rmse(&found, &exact) < 0.5 * rmse(&by_regions, &exact), "{found} for {exact}");
}
