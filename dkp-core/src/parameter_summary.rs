//! Each parameter with its interval.

use crate::engine::{Declared, Role, Trace};
use crate::{Error, Parameters, Result};
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

/// A larger parameter that has no units is a matrix of the posterior's own, which means nothing entry by entry.
const MOST_ENTRIES: usize = 64;

/// One entry of a parameter.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ParameterSummary {
    /// The parameter's path, with the entry's name or index unless it is a scalar, as in `trend.lengthscales[age]`.
    pub name: String,
    /// The median of its posterior, or its point estimate.
    pub estimate: f64,
    /// The central interval of its posterior. A point estimate has none.
    pub interval: Option<(f64, f64)>,
    /// Whether those are in the user's units, and not in the model's.
    pub has_own_units: bool,
}

impl Trace {
    /// The entries of the learned parameters that are scalars or short rows, or that have units, with intervals that hold `level`.
    pub fn summaries(&self, parameters: &Parameters, level: f64) -> Result<Vec<ParameterSummary>> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::Setting(format!("a level lies strictly between 0 and 1, such as 0.95, not {level}")));
        }
        let mut summaries = Vec::new();
        for declared in &self.parameters {
            let units = declared.names.iter().find_map(|name| self.units.get(name));
            let units = units.filter(|units| declared.shape == (1, units.0.len()).into());
            let is_small = (declared.shape.rows == 1 || declared.has_prior) && declared.shape.size() <= MOST_ENTRIES;
            let is_chosen = declared.role == Role::Learned && !declared.names.is_empty() && !declared.is_noise;
            if !(is_chosen && (is_small || units.is_some())) {
                continue;
            }
            for (at, value) in parameters.get(&declared.path)?.indexed_iter() {
                let (label, factor) = units.map_or(("", None), |units| (&*units.0[at.1].0, units.0[at.1].1));
                let scale = factor.unwrap_or(1.0);
                summaries.push(ParameterSummary {
                    name: entry_name(declared, at, label),
                    estimate: value * scale,
                    interval: interval(declared, at, parameters, level)?
                        .map(|(lower, upper)| (lower * scale, upper * scale)),
                    has_own_units: factor.is_some(),
                });
            }
        }
        Ok(summaries)
    }
}

fn entry_name(Declared { path, shape, .. }: &Declared, (row, column): (usize, usize), label: &str) -> String {
    match (shape.rows, shape.cols) {
        _ if !label.is_empty() => format!("{path}[{label}]"),
        (1, 1) => path.clone(),
        (1, _) => format!("{path}[{column}]"),
        _ => format!("{path}[{row},{column}]"),
    }
}

/// From a sampler's draws, or from a variational posterior.
fn interval(
    declared: &Declared,
    at: (usize, usize),
    parameters: &Parameters,
    level: f64,
) -> Result<Option<(f64, f64)>> {
    let (entry, tail) = (parameters.entry(&declared.path)?, 0.5 * (1.0 - level));
    let value = |raw: f64| declared.constraint.value(at, raw);
    if let Some(draws) = &entry.draws {
        let mut draws = draws.column(at.0 + at.1 * declared.shape.rows).to_vec();
        draws.sort_by(f64::total_cmp);
        let beyond = (tail * draws.len() as f64) as usize;
        return Ok(Some((value(draws[beyond]), value(draws[draws.len() - 1 - beyond]))));
    }
    if !declared.is_variational {
        return Ok(None);
    }
    let deviation = parameters.get(&format!("{}.deviation", declared.path))?[at];
    let (centre, reach) = (parameters.view(entry)[at], -Normal::standard().inverse_cdf(tail) * deviation);
    Ok(Some((value(centre - reach), value(centre + reach))))
}
