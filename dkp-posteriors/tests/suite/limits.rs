//! Models that must equal something known in closed form.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, distance, normal, pairwise, regression, signal, solve};
use std::f64::consts::TAU;
use std::ops::ControlFlow;

fn finish(trainer: &mut Trainer<'_>) {
    trainer.run(|_| ControlFlow::Continue(())).unwrap();
}

/// With every row inducing, the sparse bound is tight at its optimum, and so is the exact read-out at once.
#[test]
fn depth_one_with_every_row_inducing_is_the_exact_gp() {
    let (x, test) = (normal(12, 2, 1) * 1.5, normal(5, 2, 2));
    let y = signal(&x);
    let y = (&y - y.mean().unwrap()) / y.std(1.0);
    let data = Dataset::new(x.clone(), y.clone()).unwrap().unstandardised();

    // The input layer divides squared distances by the number of columns.
    let kernel = |a: &Array2<f64>, b: &Array2<f64>| pairwise(a, b, |a, b| 1.3 * (-0.25 * distance(a, b).powi(2)).exp());
    let covariance = kernel(&x, &x) + Array2::<f64>::eye(12) * 0.1;
    let ((weights, log_det), cross) = (solve(&covariance, &y), kernel(&test, &x));
    let evidence = -0.5 * ((&y * &weights).sum() + log_det + 12.0 * TAU.ln());
    let variance =
        1.4 - (&cross * &solve(&covariance, &cross.t().to_owned()).0.t()).sum_axis(Axis(1)).insert_axis(Axis(1));

    let readouts: [Box<dyn Readout>; 4] = [
        Exact::new().into(),
        GlobalInducing::new().into(),
        SparseGaussian::new().into(),
        SparseGaussian::new().whitened(false).into(),
    ];
    for readout in readouts {
        let builder =
            Model::builder().input(Ard::new().every_row()).output(SquaredExponential::new().variance(1.3), readout);
        let model = builder.likelihood(Gaussian::new().variance(0.1)).jitter(1e-10).build().unwrap();
        let mut trainer = Dkm::new().full_rank().steps(5_000).trainer(&model, &data).unwrap();
        ["input", "output.kernel", "likelihood"]
            .into_iter()
            .for_each(|path| trainer.parameters_mut().freeze(path).unwrap());
        finish(&mut trainer);
        assert!((12.0 * trainer.objective(1).unwrap().total() - evidence).abs() < 1e-5, "{model:?}");
        let prediction = trainer.fitted().predict(&test).unwrap();
        assert_close(&prediction.mean(), &cross.dot(&weights), 1e-3);
        assert_close(&prediction.variance(), &variance, 1e-3);
    }
}

/// With linear kernels, ν equal to the number of outputs and no noise, Gₗ = G₀ (G₀⁻¹ G_out)^(l / (L + 1)). So each
/// layer multiplies by one matrix: G₀⁻¹ G₁ = G₁⁻¹ G₂ = G₂⁻¹ G_out.
#[test]
fn the_linear_dkm_reaches_its_closed_form() {
    const OUTPUTS: usize = 6;
    let x = normal(3, 5, 3);
    // Centring would make Y Yᵀ singular, so the targets come from a read-out that holds them as they are.
    let y = normal(3, OUTPUTS, 4);
    let model = Model::builder()
        .input(Ard::new().every_row())
        .repeat(2, Hidden::new(Linear::new(), KlPenalty::new(OUTPUTS as f64), GaussianDkm::new().whitened(false)))
        .output(Linear::new(), Exact::new())
        .likelihood(Gaussian::new().variance(1e-10))
        .jitter(1e-12)
        .build()
        .unwrap();
    let data = Dataset::new(x.clone(), y.clone()).unwrap().unstandardised();
    let mut trainer = Dkm::new().full_rank().trainer(&model, &data).unwrap();
    let parameters = trainer.parameters_mut();
    parameters.set("input.inducing", x.view()).unwrap();
    parameters.set("output.readout.targets", y.view()).unwrap();
    ["input", "layers.*.kernel", "output", "likelihood"].into_iter().for_each(|path| parameters.freeze(path).unwrap());
    finish(&mut trainer);

    let grams = trainer.fitted().sampler().draws(1).grams(&x).unwrap();
    let [g0, g1, g2] =
        ["input", "layers.0", "layers.1"].map(|path| grams.iter().find(|gram| gram.path == path).unwrap().mean());
    assert_close(&g0, &(x.dot(&x.t()) / 5.0), 1e-12);
    let step = solve(&g0, &g1).0;
    assert_close(&g0.dot(&step).dot(&step), &g2, 1e-4);
    assert_close(&g2.dot(&step), &(y.dot(&y.t()) / OUTPUTS as f64), 1e-4);
}

#[test]
fn the_dkm_becomes_the_nngp_as_its_strength_grows() {
    let (data, test) = (regression(15, 5), normal(6, 2, 6));
    let predict = |preset: Preset| {
        let model = preset.depth(3).kernel(Matern::new().smoothness(1.5)).full_rank().build().unwrap();
        let mut trainer = Dkm::new().full_rank().trainer(&model, &data).unwrap();
        ["input", "layers.*.kernel", "output", "likelihood"]
            .into_iter()
            .for_each(|path| trainer.parameters_mut().freeze(path).unwrap());
        finish(&mut trainer);
        trainer.fitted().predict(&test).unwrap().mean()
    };
    let limit = predict(Preset::new(Family::Nngp));
    let gaps = [10.0, 100.0, 1e3, 1e4]
        .map(|strength| (predict(Preset::new(Family::Dkm).strength(strength)) - &limit).mapv(f64::abs).sum());
    // The gap is of order 1/ν.
    assert!(gaps[0] > 0.01 && gaps.windows(2).all(|pair| pair[1] < 0.3 * pair[0]) && gaps[3] < 2e-3, "{gaps:?}");
}

#[test]
fn a_wishart_about_a_dkms_gram_matrix_has_its_mean_and_its_penalty() {
    let data = dkp_test_support::regression(20, 0);
    let model = |layer: Hidden| {
        let layers = Model::builder().input(Ard::new().inducing(5)).layer(layer);
        layers.output(Linear::new(), SparseGaussian::new()).likelihood(Gaussian::new()).build().unwrap()
    };
    for width in [2, 9] {
        let machine = model(Hidden::new(Matern::new(), KlPenalty::new(width as f64), GaussianDkm::new()));
        let mut machine = Dkm::new().learning_rate(0.05).steps(60).trainer(&machine, &data).unwrap();
        machine.run(|_| std::ops::ControlFlow::Continue(())).unwrap();
        let finite = model(Hidden::new(Matern::new(), Wishart::new(width), WishartDkm::new()));
        let mut finite = Vi::new().trainer(&finite, &data).unwrap();
        finite.parameters_mut().borrow_from(machine.parameters());

        let penalty = machine.objective(1).unwrap().divergences[0].1;
        let estimates = (0..40).map(|seed| finite.objective_with_seed(200, seed).unwrap().divergences[0].1);
        assert!(penalty > 0.005, "{penalty}");
        dkp_test_support::assert_mean(Array1::from_iter(estimates).view(), penalty, "the KL");
        let entries = |fitted: Fitted, draws: usize| {
            let grams = fitted.sampler().draws(draws).grams(data.x()).unwrap();
            let hidden = grams.iter().find(|layer| layer.path == "layers.0").unwrap();
            Array1::from_iter(hidden.draws.outer_iter().map(|gram| gram[[3, 7]]))
        };
        dkp_test_support::assert_mean(entries(finite.fitted(), 4_000).view(), entries(machine.fitted(), 1)[0], "G");
    }
}
