//! Parameters with priors, against closed forms; and fixed and tied ones.

use dkp_models::Objective;
use dkp_models::prelude::*;
use dkp_models::statrs::function::gamma::{digamma, ln_gamma};
use dkp_test_support::*;
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;
use std::ops::ControlFlow;

const LEVEL: &str = "output.readout.level";
const NOISE: &str = "likelihood.variance";

/// A read-out that is a single number, so that posteriors have closed forms. It knows nothing of priors.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Level {}

#[typetag::serde(name = "level")]
impl Readout for Level {
    fn forward(&self, _: &Conditional, task: &Task, cx: &Context) -> Latent {
        Latent::new(cx.real("level", 0.0).broadcast((task.gram().rows(), 1)), Var::scalar(0.0))
    }

    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        self.forward(kernel, task, cx)
    }
}

/// A linear kernel whose variance has a prior of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Opinionated {}

#[typetag::serde(name = "opinionated")]
impl Kernel for Opinionated {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        pair.xy() * cx.parameter_with_prior("variance", Var::scalar(2.0), &GammaPrior::new(1.0, 1.0))
    }
}

/// N(μ, 1), with μ a parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Hierarchical {}

#[typetag::serde(name = "hierarchical")]
impl ParameterPrior for Hierarchical {
    fn support(&self) -> Constraint {
        Constraint::Real
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        NormalPrior::new(0.0, 1.0).log_density(value - cx.real("mean", 0.0), cx)
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        cx.normal("normal", shape) + cx.real("mean", 0.0)
    }
}

fn spec() -> ParameterSpec {
    ParameterSpec::new()
}

fn level_model() -> ModelBuilder {
    Model::builder().input(Ard::new().inducing(2)).output(Linear::new(), Level {}).likelihood(Gaussian::new())
}

/// Five targets with mean 0 and sample deviation 1, which standardising leaves alone. Their squares add up to 4.
fn five_rows() -> Dataset {
    Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0, 4.0], &[-1.0, 1.0, 0.0, 1.0, -1.0]).unwrap()
}

fn scalar(parameters: &Parameters, path: &str) -> f64 {
    parameters.get(path).unwrap()[[0, 0]]
}

fn term(objective: &Objective, path: &str) -> Option<f64> {
    objective.divergences.iter().find(|(own, _)| own == path).map(|&(_, term)| term)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found}, not {expected}");
}

#[test]
fn a_point_estimate_is_the_posterior_mode() {
    let model = level_model()
        .parameter(LEVEL, spec().fixed().value(0.5))
        .parameter(NOISE, spec().prior(InverseGammaPrior::new(3.0, 2.0)))
        .build()
        .unwrap();
    let fitted = Dkm::new().full_rank().fit(&model, &five_rows()).unwrap();
    // The posterior is inverse gamma too, with the mode β / (α + 1).
    let squares = 4.0 + 5.0 * 0.25;
    assert_near(scalar(fitted.parameters(), NOISE), (2.0 + squares / 2.0) / (3.0 + 2.5 + 1.0), 1e-5);
    assert_eq!(scalar(fitted.parameters(), LEVEL), 0.5);
}

#[test]
fn a_prior_may_have_parameters_with_priors() {
    let model = level_model()
        .parameter(NOISE, spec().fixed().value(5.0))
        .parameter(LEVEL, spec().prior(Hierarchical {}))
        .parameter("output.readout.level.prior.mean", spec().prior(NormalPrior::new(3.0, 1.0)))
        .build()
        .unwrap();
    let fitted = Dkm::new().full_rank().fit(&model, &five_rows()).unwrap();
    // The least of θ² + (θ − μ)² + (μ − 3)².
    assert_near(scalar(fitted.parameters(), LEVEL), 1.0, 1e-4);
    assert_near(scalar(fitted.parameters(), "output.readout.level.prior.mean"), 2.0, 1e-4);
}

#[test]
fn a_variational_parameter_finds_the_conjugate_posterior() {
    let (prior_mean, prior_variance, noise) = (1.5, 0.25, 2.0);
    let model = level_model()
        .parameter(NOISE, spec().fixed().value(noise))
        .parameter(LEVEL, spec().prior(NormalPrior::new(prior_mean, 0.5)).variational())
        .build()
        .unwrap();
    let data = five_rows();
    let mut trainer = Vi::new().steps(2_000).prediction_draws(4_000).threads(1).trainer(&model, &data).unwrap();
    trainer.run(|_| ControlFlow::Continue(())).unwrap();

    let variance = 1.0 / (1.0 / prior_variance + 5.0 / noise);
    let mean = variance * prior_mean / prior_variance;
    assert_near(scalar(trainer.parameters(), LEVEL), mean, 1e-3);
    assert_near(scalar(trainer.parameters(), "output.readout.level.deviation"), variance.sqrt(), 1e-3);

    // With the true posterior, the ELBO is the evidence.
    let covariance = Array2::eye(5) * noise + prior_variance;
    let centred = &data.y() - prior_mean;
    let (solved, log_det) = solve(&covariance, &centred);
    let evidence = -0.5 * ((&centred * &solved).sum() + log_det + 5.0 * TAU.ln());
    assert_near(trainer.objective(100).unwrap().total() * 5.0, evidence, 1e-3);

    // The doubt reaches predictions and draws. The tolerances are four standard errors.
    let (fitted, x) = (trainer.fitted(), array![[1.0]]);
    let error = 4.0 * (2.0 / 4_000f64).sqrt();
    assert_near(fitted.predict(&x).unwrap().variance()[[0, 0]], noise + variance, error * variance);
    assert_near(fitted.sampler().functions(&x).unwrap().var(1.0), variance, error * variance);
    let from_prior = fitted.sampler().ignoring_posterior().functions(&x).unwrap();
    assert_mean(from_prior.flatten().view(), prior_mean, "the level under its prior");
    assert_near(from_prior.var(1.0), prior_variance, error * prior_variance);
}

/// The KL of a variational parameter with this median and deviation, from 10,000 draws.
fn divergence(model: Model, path: &str, prior: impl ParameterPrior + 'static, median: f64, deviation: f64) -> f64 {
    let model = model.with_parameter(path, spec().prior(prior).variational().value(median)).unwrap();
    let data = five_rows();
    let mut trainer = Vi::new().threads(1).trainer(&model, &data).unwrap();
    trainer.parameters_mut().fill(&format!("{path}.deviation"), deviation).unwrap();
    term(&trainer.objective(10_000).unwrap(), path).unwrap() * 5.0
}

#[test]
fn the_kl_has_the_jacobian_of_each_constraint() {
    let (median, deviation) = (0.3f64, 0.4f64);
    let entropy = deviation.ln() + 0.5 * (1.0 + TAU.ln());
    // One draw's estimate has a deviation below 1.2, so this is four standard errors.
    let tolerance = 0.048;
    let positive = || level_model().build().unwrap();

    let between_normals = -deviation.ln() + 0.5 * (deviation.powi(2) + (median / 2.0).ln().powi(2) - 1.0);
    let found = divergence(positive(), NOISE, LogNormalPrior::new(2.0, 1.0), median, deviation);
    assert_near(found, between_normals, tolerance);

    let mean = median * (0.5 * deviation * deviation).exp();
    let from_gamma = -entropy - (2.5 * (3.0 * median).ln() - ln_gamma(2.5) - 3.0 * mean);
    assert_near(divergence(positive(), NOISE, GammaPrior::new(2.5, 3.0), median, deviation), from_gamma, tolerance);

    // The logit of a Beta(2, 5) variable has the density 30 θ² (1 − θ)⁵, whose expected logarithm a fine grid gives.
    let logit = (median / (1.0 - median)).ln();
    let weighted = |step: i32| {
        let noise = f64::from(step) / 100.0;
        let share = 1.0 / (1.0 + (-logit - deviation * noise).exp());
        (30.0 * share.powi(2) * (1.0 - share).powi(5)).ln() * (-0.5 * noise * noise).exp() / TAU.sqrt() / 100.0
    };
    let from_beta = -entropy - (-800..=800).map(weighted).sum::<f64>();
    let share = level_model().layer(InputSkip::new()).build().unwrap();
    assert_near(divergence(share, "layers.0.share", BetaPrior::new(2.0, 5.0), median, deviation), from_beta, tolerance);
}

#[test]
fn a_variational_variance_is_near_its_conjugate_posterior() {
    let model = level_model()
        .parameter(LEVEL, spec().fixed())
        .parameter(NOISE, spec().prior(InverseGammaPrior::new(10.0, 6.0)).variational())
        .build()
        .unwrap();
    let fitted = Vi::new().steps(2_000).learning_rate(0.02).threads(1).fit(&model, &five_rows()).unwrap();
    // The best log-normal for an inverse gamma has σ² = 1 / α, and a mean logarithm within 1 / 12α² of the true one.
    let (shape, scale) = (12.5f64, 8f64);
    assert_near(scalar(fitted.parameters(), NOISE).ln(), scale.ln() - digamma(shape), 0.01);
    assert_near(scalar(fitted.parameters(), "likelihood.variance.deviation"), shape.sqrt().recip(), 0.01);
}

#[test]
fn a_default_prior_holds_until_the_model_says_otherwise() {
    let (data, path) = (five_rows(), "output.kernel.variance");
    let penalty = |spec| {
        let model = level_model().output(Opinionated {}, GlobalInducing::new()).parameter(path, spec).build().unwrap();
        let objective = Dkm::new().trainer(&model, &data).unwrap().objective(1).unwrap();
        assert!(objective.divergences.len() <= 2, "{objective:?}");
        term(&objective, path).map(|term| term * 5.0)
    };
    assert_near(penalty(spec()).unwrap(), 2.0, 1e-12);
    assert_near(penalty(spec().prior(GammaPrior::new(1.0, 3.0))).unwrap(), 6.0 - 3f64.ln(), 1e-12);
    assert_eq!(penalty(spec().fixed()), None);
    assert_eq!(penalty(spec().prior(GammaPrior::new(1.0, 3.0)).fixed()), None);
}

fn deep() -> Model {
    small(Family::Dkm).depth(3).build().unwrap()
}

#[test]
fn tied_parameters_are_one_and_gradients_are_right() {
    let (last, data) = ("output.kernel.lengthscale", regression(20, 0));
    let model = deep()
        .with_parameter("layers.*.kernel.lengthscale", spec().tied_to(last))
        .and_then(|model| model.with_parameter(last, spec().value(1.5).prior(LogNormalPrior::new(1.0, 0.5))))
        .and_then(|model| model.with_parameter("input.lengthscales", spec().fixed().values(&array![[0.5, 2.0]])))
        .unwrap();
    assert_gradient(&model, &data);

    let mut tied = Dkm::new().trainer(&model, &data).unwrap();
    assert_near(scalar(tied.parameters(), "layers.0.kernel.lengthscale"), 1.5, 1e-12);
    (0..20).for_each(|_| assert!(tied.step().is_ok()));
    assert_close(&tied.parameters().get("input.lengthscales").unwrap(), &array![[0.5, 2.0]], 1e-12);

    let mut free = Dkm::new().trainer(&deep(), &data).unwrap();
    let paths: Vec<String> = free.parameters().paths().map(str::to_owned).collect();
    assert_eq!(paths.len(), tied.parameters().paths().count() + 2);
    for path in paths {
        free.parameters_mut().set(&path, tied.parameters().get(&path).unwrap().view()).unwrap();
    }
    assert_near(free.objective(1).unwrap().fit, tied.objective(1).unwrap().fit, 1e-9);
}

#[test]
fn the_most_exact_path_counts() {
    let model = deep()
        .with_parameter("layers.1.kernel.variance", spec().value(3.0))
        .and_then(|model| model.with_parameter("layers.*.kernel.variance", spec().value(2.0)))
        .unwrap();
    let data = regression(20, 0);
    let trainer = Dkm::new().trainer(&model, &data).unwrap();
    assert_near(scalar(trainer.parameters(), "layers.0.kernel.variance"), 2.0, 1e-12);
    assert_near(scalar(trainer.parameters(), "layers.1.kernel.variance"), 3.0, 1e-12);
    assert_error(model.with_parameter("layers.0.kernel.*", spec()), &["both", "layers.0.kernel.variance"]);
}

#[test]
fn specs_that_cannot_work_are_refused() {
    let gamma = || spec().prior(GammaPrior::new(1.0, 1.0));
    let cases: [(_, _, &[&str]); 11] = [
        ("input.lengthscale", gamma(), &["no parameter `input.lengthscale`", "nearest is `input.lengthscales`"]),
        ("liklihood.variance", gamma(), &["nearest is `likelihood.variance`"]),
        ("layers.7.kernel.variance", gamma(), &["no parameter", ".kernel.variance`"]),
        (NOISE, spec().tied_to("output.kernel.varience"), &["nearest is `output.kernel.variance`"]),
        (NOISE, spec().tied_to("layers.*.kernel.variance"), &["cannot have a `*`"]),
        (NOISE, spec().tied_to("input.inducing"), &["cannot be tied to `input.inducing`"]),
        (NOISE, gamma().tied_to("output.kernel.variance"), &["no settings of its own"]),
        (NOISE, spec().prior(NormalPrior::new(0.0, 1.0)), &[NOISE, "positive", "`normal` prior"]),
        ("input.inducing", gamma(), &["input.inducing", "`gamma` prior"]),
        (NOISE, spec().variational(), &[NOISE, "needs a prior"]),
        (NOISE, spec().value(-1.0), &[NOISE, "`value` must be positive"]),
    ];
    for (path, spec, words) in cases {
        assert_error(deep().with_parameter(path, spec), words);
    }

    let tied = deep().with_parameter(NOISE, spec().tied_to("output.kernel.variance")).unwrap();
    assert_error(tied.with_parameter("output.kernel.variance", spec().tied_to(NOISE)), &["itself tied"]);
    let exact = small(Family::Gp).full_rank().build().unwrap();
    assert_error(exact.with_parameter("input.inducing", spec().fixed()), &["worked out by the model"]);

    // Shapes are known only once there are data.
    let fit = |path, spec| Dkm::new().steps(1).fit(&deep().with_parameter(path, spec).unwrap(), &regression(20, 0));
    assert_error(fit("input.lengthscales", spec().values(&array![[1.0, 2.0, 3.0]])), &["input.lengthscales", "1×2"]);
    assert_error(fit(NOISE, spec().tied_to("input.lengthscales")), &["cannot be tied", "1×2"]);
    assert_error(fit(NOISE, gamma().variational()), &[NOISE, "use the vi engine"]);
}

#[test]
fn every_kind_of_parameter_survives_files_checkpoints_and_warm_starts() {
    let variational = || spec().prior(LogNormalPrior::new(1.0, 1.0)).variational();
    let model = small(Family::Dwp)
        .build()
        .and_then(|model| model.with_parameter("input.lengthscales", variational()))
        .and_then(|model| model.with_parameter(NOISE, variational()))
        .and_then(|model| model.with_parameter("input.inducing", spec().fixed()))
        .and_then(|model| model.with_parameter("layers.0.kernel.variance", spec().tied_to("output.kernel.variance")))
        .unwrap();
    assert_eq!(Model::from_toml(&model.to_toml().unwrap()).unwrap(), model);

    let (data, engine) = (regression(30, 0), Vi::new().steps(20).samples(2).prediction_draws(8).threads(1));
    let mut trainer = engine.trainer(&model, &data).unwrap();
    (0..10).for_each(|_| assert!(trainer.step().is_ok()));
    let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
    let mut resumed = engine.resume(&checkpoint, &data).unwrap();
    resumed.run(|_| ControlFlow::Continue(())).unwrap();
    let fitted = engine.fit(&model, &data).unwrap();
    assert_eq!(resumed.parameters().raw(), fitted.parameters().raw());
    assert!((scalar(fitted.parameters(), "likelihood.variance.deviation") - 0.1).abs() > 1e-3);

    let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.predict(data.x()).unwrap().sd(), fitted.predict(data.x()).unwrap().sd());
    let more = regression(40, 1);
    assert_eq!(engine.warm_trainer(&loaded, &more).unwrap().parameters(), fitted.parameters());
}
