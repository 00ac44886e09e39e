//! The checks of a likelihood.

use super::probe::{Bench, estimate, scatter};
use super::{Checked, Property, Violation, ensure, reloaded};
use crate::engine::{Family, Mode};
use crate::{Constraint, Context, Latent, Likelihood, Outcome, TargetKind, Var};
use ndarray::{Array1, Array2, Axis};
use std::cell::RefCell;
use std::sync::Arc;

const LATENT_VARIANCE: f64 = 0.05;
const DRAWS: usize = 20_000;
const MASS_TOLERANCE: f64 = 2e-3;
/// No target is ever found beyond a point where the log density has fallen below this, so a formula may overflow there.
const FAR_TAIL: f64 = -60.0;

/// Checks a likelihood at its parameters' starts, with one target, or three classes.
pub fn check_likelihood(likelihood: &(dyn Likelihood + 'static)) -> Result<(), Violation> {
    check_likelihood_with_side(likelihood, &[])
}

/// [`check_likelihood`], with `side` as the side data of every row.
pub fn check_likelihood_with_side(likelihood: &(dyn Likelihood + 'static), side: &[f64]) -> Result<(), Violation> {
    let (values, weights) = all_targets(likelihood.targets());
    let case = Case { likelihood, targets: values.ncols(), side };
    let log_densities = case.log_densities(&values)?;
    ensure(log_densities.iter().all(|x| *x < f64::INFINITY), Property::Finiteness, "a log density is NaN or infinite")?;
    let mass = log_densities.mapv(f64::exp).dot(&weights);
    ensure(
        (mass - 1.0).abs() < MASS_TOLERANCE,
        Property::Normalisation,
        format_args!("over all y, p(y | f) has a mass of {mass:.4}"),
    )?;

    let outcome = case.densities(
        values.nrows(),
        &|cx| vec![(1.0, likelihood.outcome(case.mean(values.nrows(), cx), cx))],
        &values,
    )?;
    let agrees = |row: usize| (outcome[row] - log_densities[row].exp()).abs() <= 1e-6 * outcome[row].max(1.0);
    if let Some(row) = (0..values.nrows()).find(|&row| !agrees(row)) {
        let (y, given, own) = (values.row(row), outcome[row], log_densities[row].exp());
        return ensure(
            false,
            Property::Consistency,
            format_args!("at y = {y}, `outcome` has density {given}, but `log_density` {own}"),
        );
    }

    case.check_tails(&values, &(log_densities.mapv(f64::exp) * &weights))?;

    let likeliest =
        (0..values.nrows()).fold(0, |best, row| if log_densities[row] > log_densities[best] { row } else { best });
    case.check_expectations(&values.select(Axis(0), &vec![likeliest; DRAWS]))?;
    let target = values.select(Axis(0), &[likeliest; 2]);
    let expected =
        |cx: &Context| vec![likelihood.expected_log_density(&case.latent(2, cx), Var::constant(target.view()), cx)];
    case.bench(2).check_gradients(&expected, true, Property::Gradients)?;

    let loaded = Case { likelihood: &*reloaded(likelihood)?, ..case }.log_densities(&values);
    ensure(loaded == Ok(log_densities), Property::Serde, "the loaded likelihood gives other values")
}

/// Takes the NaNs that follow a negligible density, in the order given, for no density at all.
fn clear_far_tail<'a>(log_densities: impl Iterator<Item = &'a mut f64>) {
    let mut is_far = false;
    for value in log_densities {
        if value.is_nan() && is_far {
            *value = f64::NEG_INFINITY;
        }
        is_far = *value < FAR_TAIL;
    }
}

/// Encoded targets that cover all that can happen, with the weight of each in an integral.
fn all_targets(kind: TargetKind) -> (Array2<f64>, Array1<f64>) {
    let column = |count, value: fn(f64) -> f64| Array2::from_shape_fn((count, 1), |(row, _)| value(row as f64));
    let values = match kind {
        TargetKind::Real => {
            // y = sinh t on an even grid of t: fine near zero, and out to ±10,000.
            let values = column(20_001, |row| (row / 1000.0 - 10.0).sinh());
            let weights = values.column(0).mapv(|y| y.hypot(1.0) / 1000.0);
            return (values, weights);
        }
        TargetKind::Positive | TargetKind::NonNegative => {
            // y = exp t on an even grid of t. A zero stands for itself, with its whole probability.
            let mut values = column(8_001, |row| (row / 200.0 - 25.0).exp());
            let mut weights = values.column(0).mapv(|y| y / 200.0);
            if kind == TargetKind::NonNegative {
                (values[[0, 0]], weights[0]) = (0.0, 1.0);
            }
            return (values, weights);
        }
        TargetKind::Proportion => {
            // y = 1 / (1 + exp(−t)) on an even grid of t.
            let values = column(8_001, |row| 1.0 / (1.0 + (20.0 - row / 200.0).exp()));
            let weights = values.column(0).mapv(|y| y * (1.0 - y) / 200.0);
            return (values, weights);
        }
        TargetKind::Count => column(2_000, |count| count),
        TargetKind::Binary => column(2, |class| class),
        TargetKind::Class => Array2::eye(3),
    };
    let weights = Array1::ones(values.nrows());
    (values, weights)
}

#[derive(Clone, Copy)]
struct Case<'a> {
    likelihood: &'a dyn Likelihood,
    targets: usize,
    side: &'a [f64],
}

impl Case<'_> {
    fn bench(&self, rows: usize) -> Bench<'_> {
        let side = (!self.side.is_empty()).then_some((self.side, rows));
        let start_target = if self.likelihood.targets() == TargetKind::Proportion { 0.5 } else { 1.0 };
        Bench { targets: self.targets, start_target, side, ..Bench::new(Mode::Train) }
    }

    /// One value of f, repeated in every row.
    fn mean(&self, rows: usize, cx: &Context) -> Var {
        let width = self.likelihood.latent_width(self.targets);
        cx.parameter("latent.mean", Constraint::Real, Var::from_fn((1, width), |_, j| 0.3 + 0.5 * scatter(1, j)))
            .broadcast((rows, width))
    }

    fn latent(&self, rows: usize, cx: &Context) -> Latent {
        Latent::new(self.mean(rows, cx), cx.positive("latent.variance", LATENT_VARIANCE))
    }

    fn log_densities(&self, y: &Array2<f64>) -> Checked<Array1<f64>> {
        let values = self.bench(y.nrows()).values(&|cx| {
            let log_density = self.likelihood.log_density(self.mean(y.nrows(), cx), Var::constant(y.view()), cx);
            vec![log_density.row_sums().broadcast((y.nrows(), 1))]
        })?;
        let mut log_densities = values[0].column(0).to_owned();
        clear_far_tail(log_densities.iter_mut());
        clear_far_tail(log_densities.iter_mut().rev());
        Ok(log_densities)
    }

    /// The density of each row of `y` under a mixture of outcomes.
    fn densities(
        &self,
        rows: usize,
        mixture: &dyn Fn(&Context) -> Vec<(f64, Outcome)>,
        y: &Array2<f64>,
    ) -> Checked<Array1<f64>> {
        type Component = (f64, Option<Arc<dyn Family>>, usize);
        let components: RefCell<Vec<Component>> = RefCell::default();
        let values = self.bench(y.nrows()).values(&|cx| {
            let outcomes = mixture(cx);
            components.replace(
                outcomes
                    .iter()
                    .map(|(weight, outcome)| (*weight, outcome.family.clone(), outcome.parameters.len()))
                    .collect(),
            );
            outcomes
                .iter()
                .flat_map(|(_, outcome)| &outcome.parameters)
                .map(|value| value.broadcast((rows, value.cols())))
                .collect()
        })?;
        let (mut densities, mut rest) = (Array1::zeros(rows), &values[..]);
        for (weight, family, arity) in components.into_inner() {
            let parameters = rest.split_off(..arity).unwrap_or_default();
            for (row, density) in densities.iter_mut().enumerate() {
                let class = || {
                    if y.ncols() == 1 {
                        y[[row, 0]] as usize
                    } else {
                        y.row(row).iter().take_while(|&&y| y == 0.0).count()
                    }
                };
                *density += weight
                    * match &family {
                        Some(family) => family
                            .log_density(&parameters.iter().map(|all| all[[row, 0]]).collect::<Vec<_>>(), y[[row, 0]])
                            .exp(),
                        None => parameters[0].get((row, class())).copied().unwrap_or(f64::NAN),
                    };
            }
        }
        Ok(densities)
    }

    /// Where the likelihood has tails, they must add up the `masses` of the targets `y`, which are in order.
    fn check_tails(&self, y: &Array2<f64>, masses: &Array1<f64>) -> Checked {
        let rows = y.nrows();
        let tails = self.bench(rows).values(&|cx| {
            let tails = self.likelihood.log_tails(self.mean(rows, cx), Var::constant(y.view()), cx);
            let sides = tails.into_iter().flat_map(|tails| [tails.below(), tails.above()]);
            sides.map(|side| side.exp().broadcast((rows, 1))).collect()
        })?;
        let [below, above] = &tails[..] else { return Ok(()) };

        let mut mass = 0.0;
        for row in 0..rows {
            mass += masses[row];
            let (below, above) = (below[[row, 0]], above[[row, 0]]);
            // A point of a grid stands for values on both sides of it, and a count or a zero only for itself.
            let kind = self.likelihood.targets();
            let is_atom = kind == TargetKind::Count || kind == TargetKind::NonNegative && row == 0;
            let slack = MASS_TOLERANCE + if is_atom { 0.0 } else { masses[row] };
            if masses[row] < FAR_TAIL.exp() && (below + above).is_nan() {
                continue;
            }
            let holds = (below - mass).abs() <= slack && (below + above - 1.0).abs() <= MASS_TOLERANCE;
            let detail = format_args!(
                "at y = {}, `log_tails` puts {below:.4} below and {above:.4} above, but the density puts {mass:.4} below",
                y[[row, 0]]
            );
            ensure(holds, Property::Consistency, detail)?;
        }
        Ok(())
    }

    /// Every row of `y` is the same, and has its own noise, so the rows are independent draws.
    fn check_expectations(&self, y: &Array2<f64>) -> Checked {
        let found = self.bench(y.nrows()).values(&|cx| {
            let (latent, y) = (self.latent(DRAWS, cx), Var::constant(y.view()));
            let drawn = latent.mean() + latent.variance().sqrt() * cx.normal("check", latent.mean().shape());
            [self.likelihood.log_density(drawn, y, cx), self.likelihood.expected_log_density(&latent, y, cx)]
                .map(Var::row_sums)
                .to_vec()
        })?;
        let predictive = self.densities(DRAWS, &|cx| self.likelihood.predictive(&self.latent(DRAWS, cx), cx), y)?;
        let sampled = found[0].column(0);
        let cases = [
            ("expected_log_density", found[1].column(0).to_owned(), sampled.to_owned()),
            ("predictive", predictive, sampled.mapv(f64::exp)),
        ];
        cases.into_iter().try_for_each(|(method, given, sampled)| {
            let ((given, own_error), (sampled, error)) = (estimate(given.view()), estimate(sampled.view()));
            // Quadrature over a kink, as in the Laplace density, is itself off by a few per cent.
            let is_bound = method == "expected_log_density" && self.likelihood.gives_lower_bound();
            let excess = if is_bound { given - sampled } else { (given - sampled).abs() };
            let holds = excess <= 5.0 * error.hypot(own_error) + 0.03 * sampled.abs().max(1.0);
            ensure(
                holds,
                Property::Consistency,
                format_args!("`{method}` gives {given:.4}, but sampling f gives {sampled:.4} ± {error:.4}"),
            )
        })
    }
}
