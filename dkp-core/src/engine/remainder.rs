//! What the host keeps of the parameters while a program holds the learned ones as its states.

use super::{Trace, trace};
use crate::parameters::Entry;
use crate::{Parameters, Result, Var};
use dkp_tensor::Runner;
use std::collections::HashMap;

/// [`Parameters`] without the values that are states of a program. Frozen and fixed ones keep their exact values,
/// whatever the program's precision.
#[derive(Clone, Debug, Default)]
pub struct Remainder(Vec<(Entry, Home)>);

/// Where a parameter's raw value is.
#[derive(Clone, Debug)]
enum Home {
    Host(Vec<f64>),
    State(Var),
}

impl Remainder {
    /// All of `parameters` that is not a state of the program that `trace` belongs to.
    pub fn new(parameters: &Parameters, trace: &Trace) -> Self {
        let states: HashMap<&str, Var> = trace.learned().map(|learned| (learned.path, learned.raw)).collect();
        let home = |entry: &Entry| match states.get(entry.path.as_str()) {
            Some(&state) => Home::State(state),
            None => Home::Host(parameters.raw[entry.range.clone()].to_vec()),
        };
        Self(parameters.entries.iter().map(|entry| (entry.clone(), home(entry))).collect())
    }

    /// The whole parameters, with the states as they stand in `runner`.
    pub fn complete(&self, runner: &Runner) -> Result<Parameters> {
        let mut raw = vec![0.0; self.0.iter().map(|(entry, _)| entry.range.len()).sum()];
        for (entry, home) in &self.0 {
            let values = &mut raw[entry.range.clone()];
            match home {
                Home::Host(kept) => values.copy_from_slice(kept),
                Home::State(state) => trace::read(runner, *state, entry.shape, values)?,
            }
        }
        let entries = self.0.iter().map(|(entry, _)| entry.clone()).collect();
        Ok(Parameters { entries, raw })
    }
}
