//! The checks of a read-out.

use super::probe::{Bench, cholesky, estimate, solve_lower};
use super::rows::{self, BATCH};
use super::{Checked, Property, Violation, ensure, ensure_finite, reloaded};
use crate::{Conditional, Context, Gram, Latent, Mode, Readout, Task, Var};
use ndarray::{Array1, Array2};
use std::cell::Cell;
use std::f64::consts::TAU;

const NOISE: f64 = 0.1;
const DRAWS: usize = 4_000;
const KL_DRAWS: usize = 200;

/// Checks a read-out with four inducing points, which are all the training rows, and Gaussian noise.
///
/// Its parameters are moved off their starts, where a posterior often equals its prior.
pub fn check_readout(readout: &(dyn Readout + 'static)) -> Result<(), Violation> {
    let loaded = reloaded(readout)?;
    for targets in [1, 2] {
        let bench = Bench { targets, moved: true, ..Bench::new(Mode::Train) };
        let values = bench.values(&|cx| terms(readout, cx))?;
        ensure_finite(&values, "a mean, a variance or the KL")?;
        ensure(
            values[1].iter().all(|&variance| variance >= 0.0),
            Property::PositiveSemiDefiniteness,
            "a variance is negative",
        )?;

        rows::check_independence(bench, &|items, cx| {
            let latent = at_items(readout, items, cx);
            vec![latent.mean(), latent.variance()]
        })?;
        check_draws(readout, bench)?;
        bench.check_gradients(&|cx| terms(readout, cx), true, Property::Gradients)?;
        let same = bench.values(&|cx| terms(&*loaded, cx)) == Ok(values);
        ensure(same, Property::Serde, "the loaded read-out gives other values")?;
    }
    check_objective(readout)
}

/// The read-out's task at `rows`, or else at the inducing points, under a squared exponential kernel.
fn problem(rows: Option<Var>, cx: &Context) -> (Conditional, Task) {
    let inducing = cx.training_inputs("inducing");
    let gram = Gram::from_features(inducing, rows.unwrap_or(inducing), cx);
    let own = gram.ii().diagonal();
    let bell = |block: Var, left: Var, right: Var| (2.0 * block - left - right.t()).exp();
    let kernel = Gram::new(bell(gram.ii(), own, own), bell(gram.ti(), gram.tt(), own), Var::scalar(1.0))
        .with_joint(gram.joint().map(|block| bell(block, gram.tt(), gram.tt())));

    let start = cx.start_targets(gram.size());
    let noise_variance = Some(Var::full((1, start.cols()), NOISE));
    let task =
        Task { gram, start, noise_variance, separate_functions: start.cols(), first_function: 0, observations: None };
    (Conditional::new(&kernel, cx), task)
}

fn at_items(readout: &dyn Readout, items: &[usize], cx: &Context) -> Latent {
    let (kernel, task) = problem(Some(rows::inputs(items, 2)), cx);
    let latent = cx.scope("readout", |cx| readout.forward(&kernel, &task, cx));
    let (found, rows, width) = (latent.mean().shape(), items.len(), task.width());
    cx.require(found == (rows, width).into(), format_args!("its mean is {found}, not {rows}×{width}"));
    latent
}

/// All that training takes from the read-out.
fn terms(readout: &dyn Readout, cx: &Context) -> Vec<Var> {
    let latent = at_items(readout, &BATCH, cx);
    cx.require(!latent.has_lost_evidence(), "it changes exact functions, and gives them no new log evidence");
    [latent.mean(), latent.variance(), cx.total_penalty()].into_iter().chain(latent.log_evidence()).collect()
}

/// Joint draws must have the moments that marginal prediction gives.
fn check_draws(readout: &dyn Readout, bench: Bench<'_>) -> Checked {
    let left_over =
        Bench { mode: Mode::Joint, ..bench }.values(&|cx| vec![at_items(readout, &BATCH, cx).variance()])?;
    let detail =
        "its joint draws have a variance left over; build its result with `Conditional::latent` and `rescaled`";
    ensure(left_over[0].iter().all(|&variance| variance == 0.0), Property::Consistency, detail)?;

    let moments = |cx: &Context| {
        let latent = at_items(readout, &BATCH, cx);
        vec![latent.mean(), latent.mean().square() + latent.variance()]
    };
    let Some(gap) = bench.joint_gap(&moments, DRAWS)? else { return Ok(()) };
    ensure(false, Property::Consistency, format_args!("its joint draws and its marginals differ in a moment, by {gap}"))
}

/// An exact log evidence must be that of the prior. Otherwise the penalty must be at least KL(q(u) ‖ p(u)).
fn check_objective(readout: &dyn Readout) -> Checked {
    let is_exact = Cell::new(false);
    let mut probe = Bench { moved: true, ..Bench::new(Mode::Covariance) }.probe(&|cx| {
        let (kernel, task) = problem(None, cx);
        let posterior = cx.scope("readout", |cx| readout.forward(&kernel, &task, cx));
        let term = posterior.log_evidence().unwrap_or(cx.total_penalty());
        let prior = cx.scope("readout", |cx| readout.prior(&kernel, &task, cx));
        is_exact.set(posterior.log_evidence().is_some());
        let covariance = |latent: &Latent| {
            let dropped = || Var::invalid("it keeps no covariance; build it with `latent`, `rescaled` and `beside`");
            latent.covariance(0).unwrap_or_else(dropped)
        };
        let centre = if is_exact.get() { cx.training_targets("targets") } else { posterior.mean() };
        vec![term, centre - prior.mean(), covariance(&prior), covariance(&posterior)]
    })?;

    let mut excesses = Array1::zeros(KL_DRAWS);
    for (draw, excess) in excesses.iter_mut().enumerate() {
        let found = probe.run(draw)?;
        let (term, shift, prior, posterior) = (found[0][[0, 0]], &found[1], &found[2], &found[3]);
        if is_exact.get() {
            let expected = log_evidence(shift, prior).unwrap_or(f64::NAN);
            let detail = format_args!("its log evidence is {term}, but its prior gives {expected}");
            return ensure((term - expected).abs() <= 1e-6 * (1.0 + expected.abs()), Property::Consistency, detail);
        }
        *excess = term - least_divergence(shift, prior, posterior).unwrap_or(f64::INFINITY);
    }
    let (excess, error) = estimate(excesses.view());
    let detail =
        format_args!("its penalty is {:.4} less than the KL of its posterior, so the objective is no bound", -excess);
    ensure(excess >= -5.0 * error - 1e-6, Property::Consistency, detail)
}

/// log N(`residual`; 0, `prior` + σ² I)
fn log_evidence(residual: &Array2<f64>, prior: &Array2<f64>) -> Option<f64> {
    let factor = cholesky(&(prior + Array2::<f64>::eye(prior.nrows()) * NOISE))?;
    let squares = solve_lower(&factor, residual).pow2().sum();
    Some(-0.5 * (squares + prior.nrows() as f64 * TAU.ln()) - factor.diag().ln().sum())
}

/// KL(N(`shift` − c, `posterior`) ‖ N(0, `prior`)) at the best constant c, since a read-out may learn a level for free.
fn least_divergence(shift: &Array2<f64>, prior: &Array2<f64>, posterior: &Array2<f64>) -> Option<f64> {
    let factor = cholesky(prior)?;
    let root = solve_lower(&factor, &cholesky(posterior)?);
    let level = solve_lower(&factor, &Array2::ones(shift.dim()));
    let shift = solve_lower(&factor, shift);
    let squares = shift.pow2().sum() - (&shift * &level).sum().powi(2) / level.pow2().sum();
    Some(0.5 * (root.pow2().sum() + squares - prior.nrows() as f64) - root.diag().ln().sum())
}
