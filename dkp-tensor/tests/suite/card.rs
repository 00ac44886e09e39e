//! What only a GPU's executor has to get right. The random programs test the rest.

use crate::common::{assert_close, evaluate, matrix, positive_definite};
use dkp_tensor::agreement::of_every_op;
use dkp_tensor::{Axes, Device, Error, NoiseKey, Options, Precision, Recording, Runner, Var, labelled};
use ndarray::{Array2, array};
use std::process::Command;

fn card() -> Options {
    Options::new().device(Device::Cuda)
}

#[test]
fn the_processor_passes_the_check_of_a_card() {
    for precision in [Precision::F64, Precision::F32] {
        for agreement in of_every_op(&Options::new().reference().precision(precision)).unwrap() {
            assert!(agreement.holds(), "{precision}: {agreement:?}");
        }
    }
}

#[test]
fn noise_by_entry_is_standard_normal_and_uncorrelated() {
    const SIDE: usize = 400;
    let recording = Recording::new().repeated(2, 1).noise_by_entry(true);
    let noise = Var::normal("noise", (SIDE, SIDE), Axes::DRAW);
    let mut runner = Runner::new(recording.finish(&[noise]).unwrap(), &Options::new()).unwrap();
    runner.run(NoiseKey::new(0, 0)).unwrap();
    let [x, other] = [0, 1].map(|draw| runner.array(noise, draw, 0).unwrap());
    let next = Array2::from_shape_fn(x.dim(), |(row, col)| x[[(row + 1) % SIDE, col]]);

    // Each term's mean and variance. Four standard errors are allowed.
    let terms = [
        (x.clone(), 0.0, 1.0),
        (x.powi(2), 1.0, 2.0),
        (x.powi(4), 3.0, 96.0),
        (&x * &next, 0.0, 1.0),
        (&x * &other, 0.0, 1.0),
    ];
    for (index, (term, mean, variance)) in terms.into_iter().enumerate() {
        let error = term.mean().unwrap() - mean;
        assert!(error.abs() < 4.0 * f64::sqrt(variance) / SIDE as f64, "term {index} is out by {error}");
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn every_op_agrees_on_a_card() {
    for precision in [Precision::F64, Precision::F32, Precision::Tf32] {
        for agreement in of_every_op(&card().precision(precision)).unwrap() {
            assert!(agreement.holds(), "{precision}: {agreement:?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_draws_the_processors_streams_far_into_their_tails() {
    let draw = |options: &Options| {
        let recording = Recording::new();
        let shapes = Var::from_fn((20_000, 4), |_, col| [0.3, 1.0, 2.5, 900.0][col]);
        let outputs = [Var::normal("normal", (300, 300), Axes::NONE), shapes.gamma("gamma", Axes::NONE)];
        let mut runner = Runner::new(recording.finish(&outputs).unwrap(), options).unwrap();
        runner.run(NoiseKey::new(3, 4)).unwrap();
        outputs.map(|output| runner.array(output, 0, 0).unwrap())
    };
    let ([normal, gamma], [expected_normal, expected_gamma]) = (draw(&card()), draw(&Options::new()));
    assert!(
        normal.iter().any(|x| *x > 3.7) && normal.iter().any(|x| *x < -3.7) && gamma.column(1).iter().any(|x| *x > 7.7)
    );
    assert_close(&normal, &expected_normal, 1e-12, "normal draws");
    assert_close(&(gamma / expected_gamma), &Array2::ones((20_000, 4)), 1e-11, "gamma draws");

    let by_quantile = |options: &Options| {
        evaluate(options, &[array![[0.3, 1.0, 2.5, 900.0]]], |shapes| vec![shapes[0].gamma("gamma", Axes::NONE).ln()])
            .unwrap()
    };
    assert_close(&by_quantile(&card())[0], &by_quantile(&Options::new())[0], 1e-10, "gamma draws by quantile");
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_retries_and_blames_factorisations_as_the_reference_does() {
    for size in [1, 5, 64, 200] {
        let outcome = |options: &Options, corner: f64| {
            let recording = Recording::new();
            let (input, state) = (Var::input((size, size), Axes::NONE), Var::state("count", (1, 1)));
            let first = labelled("first", || input.cholesky());
            let second = labelled("second", || (first.dot(first.t()) + Var::identity(size)).cholesky());
            state.replace_with(state + 1.0);
            let mut runner = Runner::new(recording.finish(&[second]).unwrap(), options).unwrap();
            // The last row stands alone, so that its pivot is exactly `corner`.
            let mut values = positive_definite(size, 1);
            values.row_mut(size - 1).fill(0.0);
            values[[size - 1, size - 1]] = corner;
            runner.set(input, 0, values.view()).unwrap();
            (runner.run(NoiseKey::new(0, 0)).map(|()| runner.jitter()), runner.scalar(state).unwrap())
        };
        for corner in [1.0, 0.0, -3e-7, -5e-3, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(outcome(&card(), corner), outcome(&Options::new().reference(), corner), "{size}, {corner}");
        }
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn tf32_on_a_card_rounds_no_product_that_is_factorised_or_solves() {
    let inputs = [matrix(128, 256, 1), matrix(256, 128, 2)];
    let build = |vars: &[Var]| {
        let factor = (vars[0].dot(vars[0].t()) / 256.0 + Var::identity(128)).cholesky();
        vec![factor, factor.solve_lower(vars[0]), vars[0].dot(vars[1])]
    };
    let [single, rough] = [Precision::F32, Precision::Tf32]
        .map(|precision| evaluate(&card().precision(precision), &inputs, build).unwrap());
    assert_eq!(single[..2], rough[..2]);
    assert_close(&rough[2], &single[2], 2e-3, "a rough product");
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_refuses_more_memory_than_it_has_and_reuses_what_it_can() {
    // Each value takes 0.8 GB a chunk, and four are needed at once.
    let program = |chunks: usize| {
        let recording = Recording::new().repeated(1, chunks);
        let input = Var::input((10_000, 10_000), Axes::CHUNK);
        let result = (0..20).fold(input, |power, _| power.dot(input));
        recording.finish(&[result]).unwrap()
    };
    assert!((3_200_000_000..4_000_000_000).contains(&Runner::bytes_needed(&program(1), &card())));
    let refusal = Runner::new(program(1_000), &card()).unwrap_err();
    assert!(matches!(&refusal, Error::Device(message) if message.contains("needs about 3200.")), "{refusal}");
    assert!(matches!(Runner::new(program(1 << 40), &card()), Err(Error::OutOfMemory { .. })));
}

/// Runs some of the random programs again for each barrier in the kernels, with the stand-in ignoring that one.
#[test]
#[ignore = "needs the stand-in"]
fn the_stand_in_card_misses_no_barrier() {
    let passes_without = |barrier: &str| {
        ["reverse", "forward"].into_iter().all(|order| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args(["--ignored", "small_programs_on_a_card"]).env("DKP_SEEDS", "0..8");
            command
                .env("STAND_IN_ORDER", order)
                .env("STAND_IN_WITHOUT_BARRIER", barrier)
                .output()
                .unwrap()
                .status
                .success()
        })
    };
    assert!(passes_without("no barrier"));

    let mut barriers = Vec::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/kernels")).unwrap() {
        let (name, source) =
            file.map(|file| (file.file_name(), std::fs::read_to_string(file.path()).unwrap())).unwrap();
        let lines = source.lines().zip(1..).filter(|(line, _)| line.trim() == "__syncthreads();");
        barriers.extend(lines.map(|(_, number)| format!("{}:{number}", name.display())));
    }
    assert!(barriers.len() >= 9);
    barriers.retain(|barrier| passes_without(barrier));
    assert!(barriers.is_empty(), "nothing fails without {barriers:?}");
}
