//! The engines.

use dkp_models::InstructionSet;
use dkp_models::prelude::*;
use dkp_test_support::{FAMILIES, assert_close, assert_error, mixed_stack, regression, small};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::time::Duration;

#[test]
fn every_family_learns_a_smooth_function_with_honest_intervals() {
    let (train, test) = (regression(150, 1), regression(300, 2));
    for model in FAMILIES.map(|family| small(family).inducing(20).build().unwrap()).into_iter().chain([mixed_stack()]) {
        let fitted = Vi::new().steps(1_200).samples(3).learning_rate(0.03).threads(1).fit(&model, &train).unwrap();
        let metrics = fitted.evaluate(&test, 0.9).unwrap();
        // The target's deviation is 0.87, and the best line leaves 0.52. The log-likelihood bounds how wide intervals can be.
        assert!(
            metrics.rmse.unwrap() < 0.35 && metrics.coverage.unwrap() > 0.8 && metrics.test_ll > 0.0,
            "{metrics:?} for {model:?}"
        );
    }
}

#[test]
fn a_seed_gives_the_same_bits_at_any_thread_count() {
    let data = regression(700, 3);
    for model in [small(Family::Dwp).depth(3).build().unwrap(), small(Family::Dkm).build().unwrap(), mixed_stack()] {
        for engine in [Vi::new(), Vi::new().batch(100).precision(Precision::F32)] {
            let fit = |threads, seed| engine.clone().steps(15).threads(threads).seed(seed).fit(&model, &data).unwrap();
            let (one, two, five) = (fit(1, 7), fit(2, 7), fit(5, 7));
            assert!(one.parameters() == two.parameters() && one.parameters() == five.parameters());
            assert_eq!(one.predict(data.x()).unwrap().sd(), two.predict(data.x()).unwrap().sd());
            assert_ne!(one.parameters(), fit(1, 8).parameters());
        }
    }
}

#[test]
fn narrower_instruction_sets_and_single_precision_agree_with_the_widest() {
    let data = regression(400, 4);
    for model in FAMILIES.map(|family| small(family).depth(3).build().unwrap()) {
        let model = Model::from_json(&model.to_json().unwrap().replacen('{', r#"{"jitter": 1e-4,"#, 1)).unwrap();
        let first_step = |instructions, precision| {
            let mut trainer =
                Vi::new().warm_up(0.0).instructions(instructions).precision(precision).trainer(&model, &data).unwrap();
            (trainer.step().unwrap().objective, Array1::from(trainer.gradient().unwrap()))
        };
        let (objective, gradient) = first_step(InstructionSet::Widest, Precision::F64);
        for instructions in [InstructionSet::Widest, InstructionSet::Avx2, InstructionSet::Scalar] {
            for (precision, tolerance) in [(Precision::F64, 1e-9), (Precision::F32, 1e-2)] {
                let (other, other_gradient) = first_step(instructions, precision);
                let gap = &other_gradient - &gradient;
                assert!(
                    (other / objective - 1.0).abs() < tolerance,
                    "{instructions:?} in {precision}: {other}, not {objective}"
                );
                assert!(
                    gap.dot(&gap).sqrt() < tolerance * gradient.dot(&gradient).sqrt(),
                    "{instructions:?} in {precision}: {model:?}"
                );
            }
        }
    }
}

#[test]
fn minibatches_and_chunks_add_up_to_the_whole_objective() {
    let (data, model) = (regression(701, 5), small(Family::Dkm).depth(3).build().unwrap());
    let whole = Dkm::new().full_batch().trainer(&model, &data).unwrap().objective(1).unwrap();
    assert_eq!(
        whole.divergences.iter().map(|(path, _)| &**path).collect::<Vec<_>>(),
        ["layers.0", "layers.1", "output.readout"]
    );
    for batch in [1, 50, 333] {
        assert!(
            (Dkm::new().batch(batch).trainer(&model, &data).unwrap().objective(1).unwrap().total() - whole.total())
                .abs()
                < 1e-10
        );
    }
    // A pass of single rows sees each once, so with nothing learned its steps average to the whole.
    let mut trainer = Dkm::new().batch(1).epochs(1).trainer(&model, &data).unwrap();
    trainer.parameters_mut().freeze("*").unwrap();
    let mut total = 0.0;
    while !trainer.is_finished() {
        total += trainer.step().unwrap().objective;
    }
    assert!((total / 701.0 - whole.total()).abs() < 1e-10);
}

#[test]
fn the_gradient_of_a_whole_model_matches_finite_differences() {
    let (data, model) =
        (regression(200, 6), small(Family::Dkm).inducing(5).depth(3).likelihood(StudentT::new()).build().unwrap());
    let mut trainer = Dkm::new().trainer(&model, &data).unwrap();
    (0..20).try_for_each(|_| trainer.step().map(drop)).unwrap();
    let origin = trainer.parameters().clone();
    trainer.step().unwrap();
    for (index, slope) in trainer.gradient().unwrap().into_iter().enumerate() {
        let mut at = |step: f64| {
            *trainer.parameters_mut() = origin.clone();
            trainer.parameters_mut().raw_mut()[index] += step;
            trainer.objective(1).unwrap().total()
        };
        assert!(((at(1e-5) - at(-1e-5)) / 2e-5 - slope).abs() < 1e-6, "entry {index}");
    }
}

#[test]
fn parameters_are_read_set_and_frozen_by_path() {
    let (data, model) = (regression(40, 7), small(Family::Dwp).depth(3).build().unwrap());
    let mut trainer = Vi::new().trainer(&model, &data).unwrap();
    let parameters = trainer.parameters_mut();
    parameters.fill("layers.1.kernel.lengthscale", 2.5).unwrap();
    parameters.set("input.lengthscales", array![[0.5, 4.0]].view()).unwrap();
    parameters.freeze("layers.*.kernel").unwrap();
    assert_close(&parameters.get("input.lengthscales").unwrap(), &array![[0.5, 4.0]], 1e-15);
    assert_error(parameters.fill("likelihood.variance", -1.0), &["likelihood.variance", "positive"]);
    assert_error(parameters.set("input.lengthscales", array![[1.0]].view()), &["1×2, not 1×1"]);
    assert_error(parameters.get("likelihood.varience"), &["the nearest is `likelihood.variance`"]);
    assert_error(parameters.freeze("layers.7"), &["no parameter `layers.7`"]);

    let before = trainer.parameters().clone();
    (0..5).try_for_each(|_| trainer.step().map(drop)).unwrap();
    for path in before.paths() {
        let unchanged = trainer.parameters().get(path).unwrap() == before.get(path).unwrap();
        assert_eq!(unchanged, path.starts_with("layers") && path.contains("kernel"), "{path}");
    }
}

#[test]
fn runs_end_at_their_first_limit_or_when_the_observer_says() {
    let (data, model) = (regression(50, 8), small(Family::Gp).build().unwrap());
    let steps = |engine: Vi| engine.fit(&model, &data).unwrap().summary().steps;
    assert_eq!(steps(Vi::new().batch(12).epochs(3)), 12);
    assert_eq!(steps(Vi::new().batch(12).epochs(3).steps(7).time(Duration::from_secs(1000))), 7);
    assert_eq!(steps(Vi::new().time(Duration::from_nanos(1))), 1);
    assert_eq!(steps(Vi::new().steps(0)), 0);
    let mut trainer = Vi::new().trainer(&model, &data).unwrap();
    trainer
        .run(|progress| if progress.step == 9 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        .unwrap();
    assert_eq!(trainer.fitted().summary().steps, 9);
    assert_eq!([0.0, 0.39, 0.4].map(|done| Schedule::DropsAt(vec![0.4, 0.8]).factor(done)), [1.0, 1.0, 0.1]);
    assert_error(Vi::new().batch(0).fit(&model, &data), &["batch"]);
    assert_error(Vi::new().samples(0).fit(&model, &data), &["draws"]);
    assert_error(Vi::new().learning_rate(f64::NAN).fit(&model, &data), &["learning rate"]);
}

/// Rewards a larger `height`, and is NaN above one.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Cliff {}

#[typetag::serde(name = "cliff")]
impl Layer for Cliff {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let height = cx.real("height", 0.0);
        cx.penalise(height.less_than(1.0).select(-height, f64::NAN));
        *gram
    }
}

#[test]
fn a_step_that_is_not_finite_is_rolled_back() {
    let builder =
        Model::builder().input(Ard::new().inducing(5)).layer(Cliff {}).output(Linear::new(), GlobalInducing::new());
    let (model, data) = (builder.likelihood(Gaussian::new()).build().unwrap(), regression(20, 9));
    let mut trainer = Dkm::new().learning_rate(0.3).trainer(&model, &data).unwrap();
    assert_error((0..10).try_for_each(|_| trainer.step().map(drop)), &["layers.0", "NaN"]);
    assert!((trainer.parameters().get("layers.0.height").unwrap()[[0, 0]] - 0.9).abs() < 1e-3);

    let fitted = Dkm::new().learning_rate(0.3).steps(61).fit(&model, &data).unwrap();
    assert!(fitted.summary().rolled_back > 1 && fitted.predict(data.x()).is_ok());
}

#[test]
fn models_that_cannot_work_are_refused_with_their_layer_and_a_remedy() {
    let with = |layer: Hidden| {
        let builder = Model::builder().input(Ard::new()).layer(Fixed::new(Linear::new())).layer(layer);
        builder.output(Linear::new(), GlobalInducing::new()).likelihood(Gaussian::new()).build()
    };
    let pair = |prior: Box<dyn LayerPrior>, posterior: Box<dyn ApproxPosterior>| {
        with(Hidden::new(Linear::new(), prior, posterior))
    };
    assert_error(
        pair(Wishart::new(4).into(), InverseWishartPosterior::new().into()),
        &["layers.1", "rank 4", "rank 100", "`ab-gw`"],
    );
    assert_error(pair(Wishart::new(4).into(), GaussianDkm::new().into()), &["layers.1", "point estimate", "`gw`"]);
    assert_error(pair(KlPenalty::new(1.0).into(), AbGw::new().into()), &["layers.1", "`gaussian-dkm`"]);
    assert_error(pair(Wishart::new(0).into(), Gw::new().into()), &["layers.1.prior", "`width`"]);
    assert_error(
        with(Hidden::new(Matern::new().lengthscale(-1.0), Wishart::new(4), Gw::new())),
        &["layers.1.kernel", "positive"],
    );
    assert_error(Model::builder().input(Ard::new()).build(), &["no output"]);
    assert_error(Preset::new(Family::Dwp).depth(usize::MAX).build(), &["at most 1000 layers"]);
    assert_error(
        Preset::new(Family::Gp).full_rank().likelihood(StudentT::new()).build(),
        &["output.readout", "Gaussian noise"],
    );
    assert_error(
        Model::builder().input(Ard::new()).output(Linear::new(), Exact::new()).likelihood(Gaussian::new()).build(),
        &["every_row"],
    );
    assert_error(
        Dkm::new().fit(&small(Family::Dwp).build().unwrap(), &regression(9, 0)),
        &["layers.0", "use the vi engine"],
    );
}

#[test]
fn a_warmed_up_step_allocates_no_matrix() {
    let data = regression(2_000, 10);
    for family in FAMILIES {
        let model = Preset::new(family).depth(3).build().unwrap();
        let mut trainer = Vi::new().batch(500).samples(2).threads(1).trainer(&model, &data).unwrap();
        trainer.step().unwrap();
        let allocated = allocation_counter::measure(|| (0..5).try_for_each(|_| trainer.step().map(drop)).unwrap());
        assert_eq!(allocated.count_total, 0, "{family}");
    }
}
