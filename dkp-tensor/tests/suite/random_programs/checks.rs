//! What must hold for every case.

use super::case::{Case, Form, Loaded, Value};
use crate::common::{INSTRUCTION_SETS, assert_close};
use dkp_tensor::{Device, Error, InstructionSet, Jitter, Options, Precision};
use ndarray::Array2;

const THREAD_COUNTS: [usize; 4] = [2, 3, 8, 16];

/// How much of a case is run again in checked mode, which is slow.
#[derive(Clone, Copy, PartialEq)]
pub enum Watch {
    /// Each precision and instruction set, and the schedules for several thread counts.
    EveryPath,
    /// One of them, in the schedule for one thread count.
    OnePath,
}

/// The error allowed, as a share of a matrix's largest entry or of one.
fn tolerance(precision: Precision) -> f64 {
    if precision == Precision::F64 { 1e-11 } else { 1e-3 }
}

/// All that can be seen after one run.
struct Outcome {
    result: Result<(), Error>,
    jitter: Jitter,
    /// Each output and state, for each draw and chunk, with its name.
    matrices: Vec<(String, Array2<f64>)>,
}

fn outcomes(case: &Case, options: &Options) -> Vec<Outcome> {
    let mut loaded = case.load(options);
    let readable = [case.outputs.clone(), case.results_of("state")].concat();
    let mut outcomes = Vec::new();
    for (round, run) in case.runs.iter().enumerate() {
        for &leaf in &run.leaves {
            for (_, chunk) in case.instances(leaf) {
                loaded.set(leaf, chunk, &case.data(leaf, chunk, round));
            }
        }
        if let Some((leaf, place, entry)) = run.spoiled {
            let mut data = case.data(leaf, 0, round);
            data[place] = entry;
            loaded.set(leaf, 0, &data);
        }
        let result = match run.chunks {
            Some(chunks) => loaded.runner.run_chunks(run.key, chunks),
            None => loaded.runner.run(run.key),
        };
        match &result {
            Err(Error::NotFinite { .. }) if run.spoiled.is_some() => {}
            Ok(()) if run.spoiled.is_none() => {}
            _ => panic!("run {round} gave {result:?} with {options:?}"),
        }
        let mut matrices = Vec::new();
        for &value in &readable {
            for (draw, chunk) in case.instances(value) {
                if run.chunks.is_none_or(|chunks| chunk < chunks) {
                    let name = format!("{value} in run {round}, draw {draw}, chunk {chunk}");
                    matrices.push((name, loaded.get(value, draw, chunk)));
                }
            }
        }
        outcomes.push(Outcome { result, jitter: loaded.runner.jitter(), matrices });
    }
    outcomes
}

fn assert_agree(found: &[Outcome], expected: &[Outcome], tolerance: f64, how: &str) {
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.result, expected.result, "{how}");
        for ((name, found), (_, expected)) in found.matrices.iter().zip(&expected.matrices) {
            assert_close(found, expected, tolerance, &format!("{how}: {name}"));
        }
    }
}

fn assert_same_jitter(found: &[Outcome], expected: &[Outcome], how: &str) {
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.jitter, expected.jitter, "{how}");
    }
}

fn assert_same_bits(found: &[Outcome], expected: &[Outcome], how: &str) {
    assert_same_jitter(found, expected, how);
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.result, expected.result, "{how}");
        for ((name, found), (_, expected)) in found.matrices.iter().zip(&expected.matrices) {
            for ((place, found), expected) in found.indexed_iter().zip(expected) {
                assert!(found.to_bits() == expected.to_bits(), "{how}: {name} at {place:?}: {found}, not {expected}");
            }
        }
    }
}

/// The fast executor agrees with the reference on every path and with itself at every thread count, and it
/// passes checked mode.
pub fn check_values(case: &Case, watch: Watch) {
    let expected = outcomes(case, &Options::new().reference());
    let paths = [Precision::F64, Precision::F32].map(|precision| INSTRUCTION_SETS.map(|set| (precision, set))).concat();
    // Seeds take the paths in turn for the thread counts, which would take too long on all of them.
    let threaded_path = paths[case.seed as usize % paths.len()];
    for (precision, set) in paths {
        let options = Options::new().precision(precision).instructions(set);
        let how = format!("{precision} with {set:?} instructions");
        let on_one_thread = outcomes(case, &options.clone().threads(1));
        assert_agree(&on_one_thread, &expected, tolerance(precision), &how);
        assert_same_jitter(&on_one_thread, &expected, &how);
        if (precision, set) == threaded_path {
            for threads in THREAD_COUNTS {
                let found = outcomes(case, &options.clone().threads(threads));
                assert_same_bits(&found, &on_one_thread, &format!("{how} on {threads} threads, against one"));
            }
        }
        let checked_thread_counts = match (watch, (precision, set) == threaded_path) {
            (Watch::EveryPath, true) => vec![2, 3, 16],
            (Watch::EveryPath, false) => vec![1],
            (Watch::OnePath, true) if set != InstructionSet::Scalar => vec![[2, 16][case.seed as usize % 2]],
            (Watch::OnePath, _) => vec![],
        };
        for threads in checked_thread_counts {
            let found = outcomes(case, &options.clone().threads(threads).checked());
            assert_same_bits(&found, &on_one_thread, &format!("{how}, checked for {threads} threads"));
        }
    }
}

/// A GPU agrees with the reference, and with itself bit for bit. Seeds take the precisions in turn, since each has
/// kernels of its own to compile.
pub fn check_on_card(case: &Case) {
    let precision = [Precision::F64, Precision::F32][(case.seed / 4 % 2) as usize];
    let (options, how) = (Options::new().device(Device::Cuda).precision(precision), format!("{precision} on a GPU"));
    let (found, expected) = (outcomes(case, &options), outcomes(case, &Options::new().reference()));
    assert_agree(&found, &expected, tolerance(precision), &how);
    assert_same_jitter(&found, &expected, &how);
    // When it is timed, the launches run one after another.
    assert_same_bits(&outcomes(case, &options.profile(true)), &found, &format!("{how}, timed"));
}

/// Both executors run what recording has simplified, so that is checked against a recording which cannot simplify.
pub fn check_simplification(case: &Case) {
    let next_values = case.replacements.iter().map(|&(_, next)| next);
    let values: Vec<Value> = case.outputs.iter().copied().chain(next_values).collect();
    let [simplified, plain] = [Form::Usual, Form::Unsimplified].map(|form| {
        let mut loaded = case.load_part(form, &values);
        loaded.runner.run(case.runs[0].key).unwrap();
        loaded
    });
    for value in values {
        for (draw, chunk) in case.instances(value) {
            let what = format!("simplified, against not: {value} in draw {draw}, chunk {chunk}");
            let (found, expected) = (simplified.get(value, draw, chunk), plain.get(value, draw, chunk));
            assert_close(&found, &expected, tolerance(Precision::F64), &what);
        }
    }
}

/// Both executors run the same recorded adjoints, so these are checked against central differences of the objective.
/// The leaves are split into at most `directions` groups, and each group moves along a random direction.
pub fn check_gradients(case: &Case, directions: usize) {
    let Some(line) = case.gradients() else { return };
    let (objective, leaves, key) = (line.operands[0], &line.operands[1..], case.runs[0].key);
    let mut backward = case.load_part(Form::ExactGradients, &line.results);
    backward.runner.run(key).unwrap();
    let mut forward = case.load_part(Form::ExactGradients, &[objective]);

    let group_size = leaves.len().div_ceil(directions);
    for (group, gradients) in leaves.chunks(group_size).zip(line.results.chunks(group_size)) {
        let mut slope = 0.0;
        for (&leaf, &gradient) in group.iter().zip(gradients) {
            for (_, chunk) in case.instances(leaf) {
                slope += (backward.get(gradient, 0, chunk) * direction(case, leaf, chunk)).sum();
            }
        }
        let mut objective_at = |step: f64| {
            move_along(case, &mut forward, group, step);
            forward.runner.run(key).unwrap();
            forward.get(objective, 0, 0)[[0, 0]]
        };
        // The five-point rule, whose error falls as the fourth power of the step.
        const STEP: f64 = 1e-4;
        let near = objective_at(STEP) - objective_at(-STEP);
        let far = objective_at(2.0 * STEP) - objective_at(-2.0 * STEP);
        let expected = (8.0 * near - far) / (12.0 * STEP);
        move_along(case, &mut forward, group, 0.0);

        let names: Vec<String> = group.iter().map(Value::to_string).collect();
        assert!(
            (slope - expected).abs() <= 1e-7 * expected.abs().max(1.0),
            "the gradient for {} gives the slope {slope}, and finite differences {expected}",
            names.join(", ")
        );
    }
}

fn direction(case: &Case, leaf: Value, chunk: usize) -> Array2<f64> {
    case.data(leaf, chunk, case.runs.len())
}

fn move_along(case: &Case, loaded: &mut Loaded, leaves: &[Value], step: f64) {
    for &leaf in leaves {
        for (_, chunk) in case.instances(leaf) {
            loaded.set(leaf, chunk, &(case.data(leaf, chunk, 0) + direction(case, leaf, chunk) * step));
        }
    }
}
