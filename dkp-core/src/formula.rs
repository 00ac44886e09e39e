//! An element-wise function that is written down, so that a component from another language needs none of its code to run.

use crate::{Constraint, Context, Var};
use serde::{Deserialize, Serialize};

const MOST_STEPS: usize = 10_000;

/// Steps that each make one matrix from earlier ones, and the places of those that are its results.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Formula {
    steps: Vec<Step>,
    results: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Step {
    /// One of the component's own arguments, by name.
    Input(String),
    Constant(f64),
    /// Learned scalars, each with its name and its start.
    Positive(String, f64),
    Real(String, f64),
    Share(String, f64),
    /// A method of [`Var`], with the places of its operands.
    Call(String, Vec<usize>),
    Power(usize, i32),
}

impl Formula {
    /// Records the formula, which must have `N` results. `input` gives the argument of each name.
    pub fn record<const N: usize>(&self, input: impl Fn(&str) -> Option<Var>, cx: &Context) -> [Var; N] {
        let mut values: Vec<Var> = Vec::new();
        cx.require(self.steps.len() <= MOST_STEPS, format_args!("a formula has at most {MOST_STEPS} steps"));
        for step in self.steps.iter().take(MOST_STEPS) {
            let learned = |name: &str, constraint, start: f64| cx.parameter(name, constraint, Var::scalar(start));
            let value = match step {
                Step::Input(name) => {
                    input(name).unwrap_or_else(|| Var::invalid(format!("this formula has no input `{name}`")))
                }
                &Step::Constant(value) => Var::scalar(value),
                Step::Positive(name, start) => learned(name, Constraint::Positive, *start),
                Step::Real(name, start) => learned(name, Constraint::Real, *start),
                Step::Share(name, start) => learned(name, Constraint::Share, *start),
                Step::Call(name, places) => {
                    call(name, &Vec::from_iter(places.iter().map(|&place| earlier(&values, place))))
                }
                &Step::Power(place, exponent) => earlier(&values, place).powi(exponent),
            };
            values.push(value);
        }
        cx.require(
            self.results.len() == N,
            format_args!("this formula needs {N} result(s), not {}", self.results.len()),
        );
        std::array::from_fn(|result| earlier(&values, self.results.get(result).copied().unwrap_or(usize::MAX)))
    }
}

fn earlier(values: &[Var], place: usize) -> Var {
    values.get(place).copied().unwrap_or_else(|| Var::invalid(format!("a formula uses step {place} before it is made")))
}

fn call(name: &str, operands: &[Var]) -> Var {
    macro_rules! functions {
        ($x:ident: $($method:ident)*) => {
            match name {
                $(stringify!($method) => $x.$method(),)*
                "neg" => -$x,
                _ => Var::invalid(format!("a formula has no function `{name}` of one matrix")),
            }
        };
    }
    match (name, operands) {
        ("add", &[a, b]) => a + b,
        ("sub", &[a, b]) => a - b,
        ("mul", &[a, b]) => a * b,
        ("div", &[a, b]) => a / b,
        ("max", &[a, b]) => a.max(b),
        ("min", &[a, b]) => a.min(b),
        ("powf", &[a, b]) => a.powf(b),
        ("less_than", &[a, b]) => a.less_than(b),
        ("select", &[test, yes, no]) => test.select(yes, no),
        ("with_slope", &[x, value, slope]) => x.with_slope(value, slope),
        (_, &[x]) => {
            functions!(x: square sqrt abs exp exp_m1 ln ln_1p sin cos asin acos tanh sigmoid softplus erf erfc ln_gamma normal_ln_cdf)
        }
        _ => Var::invalid(format!("a formula has no function `{name}` of {} matrices", operands.len())),
    }
}
