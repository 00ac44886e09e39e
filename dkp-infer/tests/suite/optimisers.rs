//! Adam, learning rates by path, and optimisers from outside the library.

use dkp_models::Muon;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, regression, small};
use serde::{Deserialize, Serialize};
use std::panic::{RefUnwindSafe, UnwindSafe};

fn take_steps(trainer: &mut Trainer<'_>, count: usize) {
    for _ in 0..count {
        trainer.step().unwrap();
    }
}

/// The path of each raw value.
fn paths_of_raw_values(parameters: &Parameters) -> Vec<String> {
    let repeated = |path: &str| vec![path.to_owned(); parameters.get(path).unwrap().len()];
    parameters.paths().flat_map(repeated).collect()
}

/// Algorithm 1 of Kingma and Ba, written out on the host and fed the trainer's own gradients.
#[test]
fn adam_follows_the_textbook_with_rates_by_path_and_freezing_on_the_way() {
    let (first, second) = (0.8_f64, 0.95_f64);
    let data = regression(120, 1);
    let engine = Vi::new()
        .steps(12)
        .batch(50)
        .samples(2)
        .betas(first, second)
        .schedule(Schedule::DropsAt(vec![0.5]))
        .learning_rate(0.02)
        .learning_rate_for("layers", 0.1)
        .learning_rate_for("layers.*.kernel", 0.003);
    let starting_rate = |path: &str| match path {
        _ if path.starts_with("layers.0.kernel") => 0.003,
        _ if path.starts_with("layers") => 0.1,
        _ => 0.02,
    };
    let mut trainer = engine.trainer(&small(Family::Dwp).depth(2).build().unwrap(), &data).unwrap();
    let paths = paths_of_raw_values(trainer.parameters());
    let mut expected = trainer.parameters().raw().to_vec();
    let mut means = vec![0.0; expected.len()];
    let mut mean_squares = means.clone();

    for count in 1..=12 {
        match count {
            4 => trainer.parameters_mut().freeze("input").unwrap(),
            8 => trainer.parameters_mut().unfreeze("input").unwrap(),
            _ => {}
        }
        trainer.step().unwrap();
        for (index, gradient) in trainer.gradient().unwrap().into_iter().enumerate() {
            let path = &paths[index];
            if !(path.starts_with("input") && (4..8).contains(&count)) {
                means[index] = first * means[index] + (1.0 - first) * gradient;
                mean_squares[index] = second * mean_squares[index] + (1.0 - second) * gradient * gradient;
                let mean = means[index] / (1.0 - first.powi(count));
                let mean_square = mean_squares[index] / (1.0 - second.powi(count));
                let rate = starting_rate(path) * if count > 6 { 0.1 } else { 1.0 };
                expected[index] += rate * mean / (mean_square.sqrt() + 1e-8);
            }
            let found = trainer.parameters().raw()[index];
            assert!(
                (found - expected[index]).abs() < 1e-12,
                "{path} in step {count}: {found}, not {}",
                expected[index]
            );
        }
    }
}

/// For the gradient G = U Σ Vᵀ, the first step is a multiple of U S Vᵀ, with every entry of the diagonal S near one. So Gᵀ times it is
/// symmetric, and its two singular values are near each other however far apart those of G are.
#[test]
fn muon_steps_along_the_orthogonal_part_of_a_gradient_and_leaves_the_rest_to_adam() {
    let (data, model, path) = (regression(40, 1), small(Family::Gp).build().unwrap(), "input.inducing");
    let muon = Muon::new().matrices(["inducing"]).scale(2.0);
    let stepped = |engine: Vi| {
        let mut trainer = engine.learning_rate(0.01).trainer(&model, &data).unwrap();
        let start = trainer.parameters().clone();
        trainer.step().unwrap();
        (start, trainer.gradient().unwrap(), trainer.parameters().clone())
    };
    let ((start, gradient, end), (.., of_adam)) = (stepped(Vi::new().optimiser(muon.clone())), stepped(Vi::new()));
    for other in end.paths().filter(|&other| other != path) {
        assert_eq!(end.get(other).unwrap(), of_adam.get(other).unwrap(), "{other}");
    }

    let step = (end.get(path).unwrap() - start.get(path).unwrap()) / (0.01 * 2.0 * 12_f64.sqrt());
    let own = paths_of_raw_values(&start).into_iter().zip(gradient).filter(|(own, _)| own == path);
    let own = Vec::from_iter(own.map(|(_, value)| value));
    let gradient = Array2::from_shape_fn((12, 2), |(row, col)| own[12 * col + row]);
    let (square, overlap) = (step.t().dot(&step), gradient.t().dot(&step));
    let (middle, half_gap) =
        (square.diag().sum() / 2.0, ((square[[0, 0]] - square[[1, 1]]) / 2.0).hypot(square[[0, 1]]));
    assert!((middle - half_gap).sqrt() > 0.65 && (middle + half_gap).sqrt() < 1.25, "{square}");
    assert!((overlap[[0, 1]] - overlap[[1, 0]]).abs() < 1e-9 && overlap.diag().iter().all(|&it| it > 0.0), "{overlap}");

    conformance::check_optimiser(&muon.matrices(["value"])).unwrap();
    assert_error(Vi::new().optimiser(Muon::new().momentum(1.0)).trainer(&model, &data), &["`momentum`"]);
}

#[test]
fn rates_and_optimisers_that_cannot_work_are_refused() {
    let data = regression(20, 2);
    let model = small(Family::Gp).build().unwrap();
    let start = |engine: Vi| engine.trainer(&model, &data);
    assert_error(
        start(Vi::new().learning_rate_for("likelihood.varience", 0.1)),
        &["learning rates", "no parameter `likelihood.varience`", "the nearest is `likelihood.variance`"],
    );
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_error(start(Vi::new().learning_rate_for("input", rate)), &["`input`", "positive and finite"]);
    }
    assert_error(start(Vi::new().betas(0.9, 1.0)), &["betas"]);
    assert_error(start(Vi::new().optimiser(Collapsing {})), &["optimiser", "its update is 1×1"]);
    assert_error(Lbfgs::new().learning_rate_for("input", 0.1).fit(&model, &data), &["lbfgs", "`learning_rates`"]);
    assert_error(Dkm::new().full_rank().optimiser(Collapsing {}).fit(&model, &data), &["lbfgs", "`optimiser`"]);
}

/// Gives every parameter a new value of the wrong shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Collapsing {}

#[typetag::serde(name = "collapsing")]
impl Optimiser for Collapsing {
    fn update(&self, value: Var, _: Var, _: &OptimiserStep<'_>) -> Var {
        value.sum()
    }
}

/// Moves every entry by the rate times 1 + 2 + … + t, which it keeps in a 1×1 state.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Counting {
    /// It is not saved, so a loaded optimiser names its state as a later version of a plug-in might.
    #[serde(skip)]
    has_old_name: bool,
}

#[typetag::serde(name = "counting")]
impl Optimiser for Counting {
    fn update(&self, value: Var, _: Var, step: &OptimiserStep<'_>) -> Var {
        let sum = step.state(if self.has_old_name { "total" } else { "sum" }, (1, 1));
        let new_sum = sum + step.count();
        sum.replace_with(new_sum);
        value + new_sum * step.learning_rate()
    }
}

#[test]
fn an_optimiser_gets_the_count_and_keeps_state_of_any_shape() {
    let data = regression(20, 3);
    let engine = Vi::new().optimiser(Counting { has_old_name: false }).learning_rate(0.001);
    let mut trainer = engine.trainer(&small(Family::Gp).build().unwrap(), &data).unwrap();
    let start = trainer.parameters().clone();
    take_steps(&mut trainer, 4);
    for (now, then) in trainer.parameters().raw().iter().zip(start.raw()) {
        assert!((now - then - 0.001 * (1.0 + 3.0 + 6.0 + 10.0)).abs() < 1e-14);
    }
}

#[test]
fn saved_state_that_the_optimiser_does_not_declare_is_refused() {
    let data = regression(20, 3);
    let engine = Vi::new().optimiser(Counting { has_old_name: true });
    let trainer = engine.trainer(&small(Family::Gp).build().unwrap(), &data).unwrap();
    let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
    assert_error(Vi::new().resume(&checkpoint, &data), &["/total`", "does not fit"]);
}

#[test]
fn a_checkpoint_keeps_rates_by_path_and_the_state_of_frozen_parameters() {
    let data = regression(40, 4);
    let model = small(Family::Dwp).build().unwrap();
    for precision in [Precision::F64, Precision::F32] {
        let plain = Vi::new().samples(2).precision(precision);
        let engine = plain.clone().learning_rate_for("output", 0.2);
        let run = |stop: Option<usize>| {
            let mut trainer = engine.trainer(&model, &data).unwrap();
            for step in 0..9 {
                match step {
                    3 => trainer.parameters_mut().freeze("layers").unwrap(),
                    6 => trainer.parameters_mut().unfreeze("layers").unwrap(),
                    _ => {}
                }
                if stop == Some(step) {
                    let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
                    assert!(*checkpoint.engine() == engine.erased() && *checkpoint.engine() != plain.erased());
                    trainer = Vi::new().resume(&checkpoint, &data).unwrap();
                }
                trainer.step().unwrap();
            }
            trainer.fitted().to_bytes().unwrap()
        };
        let unbroken = run(None);
        for stop in [3, 5, 6] {
            assert!(run(Some(stop)) == unbroken, "stopped before step {stop} in {precision}");
        }
    }
}

#[test]
fn frozen_and_fixed_parameters_keep_their_exact_values_in_single_precision() {
    let data = regression(15, 5);
    let model = Preset::new(Family::Gp).full_rank().build().unwrap();
    let mut trainer = Dkm::new().precision(Precision::F32).trainer(&model, &data).unwrap();
    take_steps(&mut trainer, 2);
    trainer.parameters_mut().fill("likelihood.variance", 0.123_456_789_012).unwrap();
    trainer.parameters_mut().freeze("likelihood").unwrap();
    let before = trainer.parameters().clone();
    take_steps(&mut trainer, 3);

    let after = trainer.fitted();
    for path in before.paths() {
        let is_unchanged = after.parameters().get(path).unwrap() == before.get(path).unwrap();
        assert_eq!(is_unchanged, before.is_frozen(path).unwrap(), "{path}");
    }
    let fixed = after.parameters().get("input.inducing").unwrap();
    assert!(fixed.iter().any(|&x| f64::from(x as f32) != x));
}

#[test]
fn the_host_lets_go_of_the_parameters_during_a_run() {
    let data = regression(60, 6);
    let model = Preset::new(Family::Dkm).inducing(50).build().unwrap();
    let mut trainer = Dkm::new().threads(1).trainer(&model, &data).unwrap();
    take_steps(&mut trainer, 1);
    let bytes = size_of_val(trainer.fitted().parameters().raw()) as i64;

    let reading = allocation_counter::measure(|| assert!(trainer.parameters().paths().count() > 0));
    assert!(reading.bytes_current >= bytes);
    let stepping = allocation_counter::measure(|| take_steps(&mut trainer, 1));
    assert_eq!(stepping.bytes_current, -reading.bytes_current);
}

/// The compiler checks this one.
const _: fn() = || {
    fn is_plain_data<T: Clone + Send + Sync + UnwindSafe + RefUnwindSafe>() {}
    is_plain_data::<Vi>();
    is_plain_data::<Dkm>();
};
