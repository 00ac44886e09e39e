//! What the chains drew after their warm-up.

use super::chain::Transition;
use super::diagnostics::Mixing;
use crate::fitted::convergence::Convergence;
use ndarray::Array2;
use serde_json::{Map, Value, json};

/// Every draw of the quantities that show whether chains agree: each parameter, the output functions at up to 40 training
/// rows, and each hidden Gram matrix between four of those.
///
/// Where the output functions are integrated out, their value in a draw is their mean given the rest.
#[derive(Clone, Debug)]
pub struct Chains {
    names: Vec<String>,
    /// By chain, and then in order.
    pub(super) draws: Vec<Vec<Drawn>>,
}

/// One draw, without its position.
#[derive(Clone, Debug)]
pub(super) struct Drawn {
    values: Vec<f64>,
    log_density: f64,
    pub has_diverged: bool,
    pub was_cut: bool,
    step_size: f64,
    leapfrogs: u64,
}

impl Drawn {
    pub fn new(transition: &Transition, values: Vec<f64>, log_density: f64) -> Self {
        let &Transition { has_diverged, step_size, leapfrogs, .. } = transition;
        Self { values, log_density, has_diverged, was_cut: transition.was_cut(), step_size, leapfrogs }
    }
}

impl Chains {
    pub(super) fn new(names: Vec<String>, chains: usize) -> Self {
        Self { names, draws: vec![Vec::new(); chains] }
    }

    /// The quantities, such as `likelihood.variance`, `f1[row 7]` and `layers.0.gram[rows 7,2]`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The draws of one quantity, indexed by chain and draw.
    pub fn get(&self, name: &str) -> Option<Array2<f64>> {
        self.names.iter().position(|known| known == name).map(|quantity| self.of_quantity(quantity))
    }

    /// The groups `posterior` and `sample_stats`, as JSON. Each maps its names to lists by chain and draw, which
    /// `arviz.from_dict` takes once they are arrays.
    pub fn to_json(&self) -> String {
        let by_chain = |value: &dyn Fn(&Drawn) -> Value| -> Value {
            self.draws.iter().map(|chain| chain.iter().map(value).collect::<Value>()).collect()
        };
        let of_quantity =
            |(index, name): (usize, &String)| (name.clone(), by_chain(&|drawn| drawn.values[index].into()));
        let posterior: Map<String, Value> = self.names.iter().enumerate().map(of_quantity).collect();
        let sample_stats = json!({
            "lp": by_chain(&|drawn| drawn.log_density.into()),
            "diverging": by_chain(&|drawn| drawn.has_diverged.into()),
            "reached_max_treedepth": by_chain(&|drawn| drawn.was_cut.into()),
            "step_size": by_chain(&|drawn| drawn.step_size.into()),
            "n_steps": by_chain(&|drawn| drawn.leapfrogs.into()),
        });
        json!({ "posterior": posterior, "sample_stats": sample_stats }).to_string()
    }

    /// How well they agree.
    pub(super) fn convergence(&self) -> Convergence {
        let names = self.names().iter().enumerate().filter(|_| self.length() >= Mixing::FEWEST_DRAWS);
        let mixing: Vec<_> = names.filter_map(|(at, name)| Some((name, Mixing::of(&self.of_quantity(at))?))).collect();
        let worst = mixing.iter().max_by(|a, b| a.1.r_hat.total_cmp(&b.1.r_hat));
        let all_draws = || self.draws.iter().flatten();
        Convergence {
            chains: self.draws.len(),
            draws: self.length(),
            r_hat: worst.map(|(_, mixing)| mixing.r_hat),
            worst: worst.map(|&(name, _)| name.clone()),
            ess_bulk: mixing.iter().map(|(_, mixing)| mixing.bulk_draws).reduce(f64::min),
            ess_tail: mixing.iter().map(|(_, mixing)| mixing.tail_draws).reduce(f64::min),
            divergences: all_draws().filter(|drawn| drawn.has_diverged).count(),
            cut_short: all_draws().filter(|drawn| drawn.was_cut).count(),
        }
    }

    /// The draws in each chain.
    pub(super) fn length(&self) -> usize {
        self.draws.iter().map(Vec::len).min().unwrap_or(0)
    }

    pub(super) fn of_quantity(&self, quantity: usize) -> Array2<f64> {
        Array2::from_shape_fn((self.draws.len(), self.length()), |(chain, draw)| {
            self.draws[chain][draw].values[quantity]
        })
    }
}
