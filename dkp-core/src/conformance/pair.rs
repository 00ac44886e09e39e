//! The checks of a prior with its posterior.

use super::conditional;
use super::gram::blocks;
use super::normalisation::{self, coordinates};
use super::probe::{Bench, Probe, ensure_same, estimate, scatter};
use super::{Checked, Property, Violation, ensure, reloaded};
use crate::engine::Mode;
use crate::{ApproxPosterior, Conditional, Constraint, Context, Draw, Gram, LayerPrior, Support, Var, hidden};
use std::ops::Range;

const BENCH: Bench<'_> = Bench::new(Mode::Train);
const MOMENT_DRAWS: usize = 20_000;

/// Checks a prior and a posterior together, with three inducing points, two data rows and two input columns.
///
/// The prior is checked at its parameters' starts, and the posterior's density at random values of its own.
pub fn check_pair(
    prior: &(dyn LayerPrior + 'static),
    posterior: &(dyn ApproxPosterior + 'static),
) -> Result<(), Violation> {
    let values = BENCH.values(&|cx| layer(prior, posterior, cx))?;
    ensure(
        values.iter().flatten().all(|x| x.is_finite()),
        Property::Finiteness,
        "a draw or its score is NaN or infinite",
    )?;

    let centre = |cx: &Context| {
        let kernel = kernel(cx);
        cx.scope("prior", |cx| prior.centre(kernel.kernel().ii(), kernel.factor(), cx))
    };
    let of_posterior = |cx: &Context| {
        let centre = centre(cx);
        cx.scope("posterior", |cx| posterior.draw(&centre, cx))
    };
    let support = std::cell::Cell::new(Support::Point);
    let shortcuts = at_random(BENCH.probe(&|cx| {
        support.set(centre(cx).support());
        shortcuts(&of_posterior(cx))
    })?)
    .run(0)?;
    for (name, pair) in ["log-determinant", "inverse"].into_iter().zip(shortcuts.chunks(2)) {
        let detail = |given, direct| format!("the draw's {name} gives {given} where its factor gives {direct}");
        ensure_same(&pair[0], &pair[1], Property::Consistency, detail)?;
    }

    if support.get() != Support::Point {
        let mut of_prior = BENCH.probe(&|cx| {
            let centre = centre(cx);
            let draw = cx.scope("prior", |cx| prior.draw(&centre, cx));
            coordinates(draw.factor(), cx.scope("prior", |cx| prior.score(&centre, &draw, cx)))
        })?;
        normalisation::check(&mut of_prior, "prior")?;
        let probe = BENCH.probe(&|cx| {
            let draw = of_posterior(cx);
            coordinates(draw.factor(), draw.log_density().unwrap_or(Var::scalar(0.0)))
        })?;
        normalisation::check(&mut at_random(probe), "posterior")?;
    }
    for mode in [Mode::Train, Mode::Joint] {
        check_moments(prior, Bench { mode, ..BENCH })?;
    }
    conditional::check_given_posterior(prior, posterior)?;
    conditional::check_against_larger_prior(prior)?;
    BENCH.check_gradients(&|cx| layer(prior, posterior, cx), true, Property::Gradients)?;

    let (prior, posterior) = (reloaded(prior)?, reloaded(posterior)?);
    ensure(
        BENCH.values(&|cx| layer(&*prior, &*posterior, cx)) == Ok(values),
        Property::Serde,
        "the loaded pair gives other values",
    )
}

/// The features of some of five points. They are parameters, so that gradients with respect to a kernel matrix are checked.
pub(super) fn features(name: &str, points: Range<usize>, cx: &Context) -> Var {
    let entry = |i: usize, j| 0.5 * scatter(points.start + i, j) + f64::from(points.start + i == j);
    cx.parameter(name, Constraint::Real, Var::from_fn((points.len(), 6), entry))
}

/// The kernel matrix of three inducing points and two rows.
pub(super) fn kernel(cx: &Context) -> Conditional {
    Conditional::new(&Gram::from_features(features("inducing", 0..3, cx), features("rows", 3..5, cx), cx), cx)
}

/// The layer's Gram matrix and its penalty.
fn layer(prior: &dyn LayerPrior, posterior: &dyn ApproxPosterior, cx: &Context) -> Vec<Var> {
    let kernel = kernel(cx);
    let draw = hidden::draw(prior, posterior, kernel.kernel().ii(), kernel.factor(), cx);
    let mut outputs = blocks(&cx.scope("prior", |cx| prior.extend(&kernel, &draw, cx)));
    outputs.extend(cx.trace.borrow().penalties.iter().map(|&(_, penalty)| penalty));
    outputs
}

/// log|G| and G⁻¹ G by the draw's shortcuts, each followed by what it should be.
fn shortcuts(draw: &Draw) -> Vec<Var> {
    let factor = draw.factor();
    if factor.rows() != factor.cols() {
        return Vec::new();
    }
    let whitened = draw.inverse_root().dot(factor);
    vec![draw.log_det(), Draw::new(factor).log_det(), whitened.t().dot(whitened), Var::identity(factor.rows())]
}

/// Moves the posterior's raw parameters to random values near zero. There every term of its density matters, and a
/// posterior that starts narrow is wide enough to integrate.
pub(super) fn at_random(mut probe: Probe) -> Probe {
    let parameters = &mut probe.parameters;
    let own = parameters.entries.iter().filter(|entry| entry.path.starts_with("posterior."));
    own.flat_map(|entry| entry.range.clone()).for_each(|index| parameters.raw[index] = 0.2 + 0.4 * scatter(index, 9));
    probe
}

fn check_moments(prior: &dyn LayerPrior, bench: Bench<'_>) -> Checked {
    let mut probe = bench.probe(&|cx| {
        let kernel = kernel(cx);
        let gram = cx.scope("prior", |cx| {
            prior.extend(&kernel, &prior.draw(&prior.centre(kernel.kernel().ii(), kernel.factor(), cx), cx), cx)
        });
        cx.require(gram.joint().is_some() == cx.is_joint(), "`extend` dropped the joint block; see Gram::with_joint");
        blocks(&gram.zip(kernel.kernel(), |drawn, mean| drawn - mean))
    })?;
    let names = [("G_ii", 9), ("G_ti", 6), ("G_tt", usize::MAX)]
        .into_iter()
        .flat_map(|(name, count)| std::iter::repeat_n(name, count));
    probe.sample(MOMENT_DRAWS)?.columns().into_iter().zip(names).try_for_each(|(gaps, name)| {
        let (gap, error) = estimate(gaps);
        let detail = format_args!("under the prior, an entry of E[{name}] is {gap:.4} ± {error:.4} away from K");
        ensure(gap.abs() <= 5.0 * error + 1e-9, Property::Moments, detail)
    })
}
