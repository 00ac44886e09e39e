//! States, against sequences whose values are known.

use crate::common::{executors, paths};
use dkp_tensor::{Axes, Error, NoiseKey, Precision, Recording, Runner, Var};
use ndarray::aview2;

fn run(runner: &mut Runner) -> dkp_tensor::Result<()> {
    runner.run(NoiseKey::new(0, 0))
}

fn set(runner: &mut Runner, var: Var, value: f64) {
    runner.set(var, 0, aview2(&[[value]])).unwrap();
}

#[test]
fn all_states_are_replaced_at_once() {
    for (options, _) in paths() {
        let recording = Recording::new();
        let states = ["current", "previous", "oldest", "left", "right"].map(|name| Var::state(name, (1, 1)));
        let [current, previous, oldest, left, right] = states;
        current.replace_with(current + previous);
        previous.replace_with(current);
        oldest.replace_with(previous);
        left.replace_with(right);
        right.replace_with(left);
        let mut runner = Runner::new(recording.finish(&[]).unwrap(), &options).unwrap();
        set(&mut runner, current, 1.0);
        set(&mut runner, left, 7.0);
        for _ in 0..9 {
            run(&mut runner).unwrap();
        }
        // Three Fibonacci numbers, and an odd number of exchanges.
        assert_eq!(states.map(|state| runner.scalar(state).unwrap()), [55.0, 34.0, 21.0, 0.0, 7.0], "{options:?}");
    }
}

#[test]
fn a_run_that_is_not_finite_names_its_first_fault_and_changes_no_state() {
    for (options, _) in paths() {
        let recording = Recording::new();
        let (count, divisor) = (Var::state("count", (1, 1)), Var::input((1, 1), Axes::NONE));
        count.replace_with(count + 1.0);
        Var::state("quotient", (3, 2)).replace_with(1.0 / (divisor * (divisor - 1.0)));
        divisor.ln().require_finite("the logarithm");
        divisor.sqrt().require_finite("the root");
        let doubled = divisor * 2.0;
        let mut runner = Runner::new(recording.finish(&[doubled]).unwrap(), &options).unwrap();
        for (value, fault) in [(-1.0, "the logarithm"), (0.0, "the logarithm"), (1.0, "the new value of `quotient`")] {
            set(&mut runner, divisor, value);
            assert!(matches!(run(&mut runner), Err(Error::NotFinite { what, .. }) if what == fault), "{options:?}");
            assert_eq!(runner.scalar(count).unwrap(), 0.0);
            assert_eq!(runner.scalar(doubled).unwrap(), 2.0 * value);
        }
        set(&mut runner, divisor, 2.0);
        run(&mut runner).unwrap();
        assert_eq!(runner.scalar(count).unwrap(), 1.0);
    }
}

#[test]
fn a_state_has_the_precision_of_the_run() {
    for options in executors() {
        let recording = Recording::new();
        let state = Var::state("state", (1, 1));
        state.replace_with(state.square());
        let mut runner = Runner::new(recording.finish(&[]).unwrap(), &options.precision(Precision::F32)).unwrap();
        set(&mut runner, state, 1e30);
        assert!(matches!(run(&mut runner), Err(Error::NotFinite { .. })));
        assert_eq!(runner.scalar(state).unwrap(), f64::from(1e30_f32));
    }
}
