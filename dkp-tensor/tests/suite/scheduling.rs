//! What the processor's executor says of a program's memory and parallelism.

use crate::common::{executors, matrix, positive_definite};
use dkp_tensor::{Axes, Error, NoiseKey, Options, Parallelism, Recording, Runner, Var};

/// Sixteen small factorisations, each of which is one tile, either side by side or each on the result of the last.
fn parallelism_of_factorisations(are_in_series: bool, options: &Options) -> Parallelism {
    let recording = Recording::new();
    let inputs: Vec<Var> = (0..16).map(|_| Var::input((200, 200), Axes::NONE)).collect();
    let mut factors: Vec<Var> = Vec::new();
    for &input in &inputs {
        let earlier = factors.last().filter(|_| are_in_series);
        let shift = earlier.map_or(Var::scalar(0.0), |factor| factor.block(0..1, 0..1));
        factors.push((input + shift).cholesky());
    }
    let mut runner = Runner::new(recording.finish(&factors).unwrap(), options).unwrap();
    for (seed, &input) in inputs.iter().enumerate() {
        runner.set(input, 0, positive_definite(200, seed).view()).unwrap();
    }
    runner.run(NoiseKey::new(0, 0)).unwrap();
    runner.parallelism()
}

#[test]
fn the_critical_path_is_part_of_the_work_and_is_measured_only_on_request() {
    let profiled = Options::new().threads(1).profile(true);
    let apart = parallelism_of_factorisations(false, &profiled);
    assert!(0.0 < apart.critical_path && apart.critical_path < apart.work, "{apart:?}");
    let in_series = parallelism_of_factorisations(true, &profiled);
    assert!(0.0 < in_series.critical_path && in_series.critical_path <= in_series.work * (1.0 + 1e-9), "{in_series:?}");
    assert_eq!(parallelism_of_factorisations(false, &Options::new()), Parallelism::default());
}

#[test]
fn a_program_whose_size_overflows_is_refused() {
    let repeated = |repeats: usize| {
        let recording = Recording::new().repeated(repeats, repeats);
        let noise = Var::normal("noise", (100, 100), Axes::DRAW | Axes::CHUNK);
        recording.finish(&[noise])
    };
    assert!(repeated(1 << 40).unwrap_err().to_string().contains("more than can be counted"));

    let program = repeated(1 << 30).unwrap();
    assert_eq!(Runner::bytes_needed(&program, &Options::new()), usize::MAX);
    for options in executors() {
        assert!(matches!(Runner::new(program.clone(), &options), Err(Error::OutOfMemory { .. })));
    }
}

#[test]
fn every_thread_count_up_to_sixteen_gives_the_same_bits_within_one_draw() {
    let gradient_on = |threads: usize| {
        let recording = Recording::new();
        let points = Var::input((450, 20), Axes::NONE);
        let covariance = (points.dot(points.t()) * 0.1).exp() + Var::identity(450);
        let factor = covariance.cholesky();
        let loss = factor.solve_lower(points).square().sum() + factor.ln_det_triangular();
        let gradient = loss.gradients(&[points])[0];
        let mut runner = Runner::new(recording.finish(&[gradient]).unwrap(), &Options::new().threads(threads)).unwrap();
        runner.set(points, 0, matrix(450, 20, 0).view()).unwrap();
        runner.run(NoiseKey::new(0, 0)).unwrap();
        runner.array(gradient, 0, 0).unwrap().mapv(f64::to_bits)
    };
    let on_one = gradient_on(1);
    for threads in 2..=16 {
        assert!(gradient_on(threads) == on_one, "{threads} threads");
    }
}
