//! What is wanted of each outcome.

/// Which values of an outcome are better.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Aim {
    /// The greater.
    Maximise,
    /// The less.
    Minimise,
    /// The nearer to this.
    Near(f64),
    /// None is better, and the aim is to learn about it.
    Explore,
}

/// An outcome, with its aim and its limits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Goal {
    /// The name of its column.
    pub name: String,
    /// `None` if it has only limits.
    pub aim: Option<Aim>,
    /// The least value that is acceptable.
    pub at_least: Option<f64>,
    /// The greatest.
    pub at_most: Option<f64>,
}

impl Goal {
    /// The goal with this aim and no limits.
    pub fn new(name: impl Into<String>, aim: Aim) -> Self {
        Self { name: name.into(), aim: Some(aim), at_least: None, at_most: None }
    }

    /// The goal with these limits and no aim.
    pub fn within(name: impl Into<String>, at_least: Option<f64>, at_most: Option<f64>) -> Self {
        Self { name: name.into(), aim: None, at_least, at_most }
    }

    /// Whether some values are better than others.
    pub fn is_objective(&self) -> bool {
        self.aim.is_some_and(|aim| aim != Aim::Explore)
    }

    /// Whether some values are not acceptable.
    pub fn has_limits(&self) -> bool {
        self.at_least.or(self.at_most).is_some()
    }

    /// How good a value is, so that more is better.
    pub fn merit(&self, value: f64) -> f64 {
        match self.aim {
            Some(Aim::Maximise) => value,
            Some(Aim::Minimise) => -value,
            Some(Aim::Near(wanted)) => -(value - wanted).abs(),
            Some(Aim::Explore) | None => 0.0,
        }
    }

    /// How far a value lies inside the limits. It is negative outside them, and infinite if there are none.
    pub fn margin(&self, value: f64) -> f64 {
        let above = self.at_least.map_or(f64::INFINITY, |least| value - least);
        above.min(self.at_most.map_or(f64::INFINITY, |most| most - value))
    }

    /// The merit of the worst value that is acceptable, if the limits set one.
    pub fn least_merit(&self) -> Option<f64> {
        let ends = [self.at_least.unwrap_or(f64::NEG_INFINITY), self.at_most.unwrap_or(f64::INFINITY)];
        Some(self.merit(ends[0]).min(self.merit(ends[1]))).filter(|merit| merit.is_finite())
    }

    /// Whether it names a value, which only a model in the outcome's own units can compare with.
    pub fn needs_units(&self) -> bool {
        self.has_limits() || matches!(self.aim, Some(Aim::Near(_)))
    }
}

/// The merits of a run's `results` for each objective among `goals`, or `None` if it misses a limit or lacks a result that is needed.
pub fn merits(goals: &[Goal], results: impl IntoIterator<Item = f64>) -> Option<Vec<f64>> {
    let mut merits = Vec::new();
    for (goal, value) in goals.iter().zip(results).filter(|(goal, _)| goal.is_objective() || goal.has_limits()) {
        if value.is_nan() || goal.margin(value) < 0.0 {
            return None;
        }
        merits.extend(goal.is_objective().then(|| goal.merit(value)));
    }
    Some(merits)
}
