//! The checks of a prior over parameters.

use super::probe::{Bench, Probe};
use super::{Checked, Property, Violation, ensure, ensure_finite, reloaded};
use crate::{Constraint, Context, Mode, ParameterPrior, Shape, Var};

const BENCH: Bench<'_> = Bench::new(Mode::Train);
const DRAWS: usize = 20_000;
/// The draws are cut into this many slices of equal size, of which the two outermost are left out.
const SLICES: usize = 20;
/// The midpoints at which the density is taken in a slice.
const STEPS: usize = 50;

/// Checks a prior over a single number: its density must be normalised, and be that of its draws.
pub fn check_parameter_prior(prior: &(dyn ParameterPrior + 'static)) -> Result<(), Violation> {
    let support = prior.support();
    let draw = |shape: Shape, cx: &Context| cx.scope("prior", |cx| prior.draw(shape, cx));
    let wanted = Shape::from((3, 3));
    let found = Shape::from(BENCH.values(&|cx| vec![draw(wanted, cx)])?[0].dim());
    ensure(found == wanted, Property::Recording, format_args!("asked for a {wanted} draw, it gives a {found} one"))?;

    let draws = BENCH.probe(&|cx| vec![draw(Shape::SCALAR, cx)])?.sample(DRAWS)?;
    let mut raw: Vec<f64> = draws.iter().map(|&value| support.raw((0, 0), value)).collect();
    // A draw may round to the edge of the support, but not lie beyond it.
    let detail = format_args!("a draw is not {}", support.description());
    ensure(!raw.iter().any(|raw| raw.is_nan()), Property::Normalisation, detail)?;
    raw.sort_by(f64::total_cmp);

    let median = raw[DRAWS / 2];
    let density = |prior: &dyn ParameterPrior, cx: &Context| {
        let raw = cx.parameter("value", Constraint::Real, Var::scalar(median));
        let log_density = cx.scope("prior", |cx| prior.log_density(support.constrain(raw), cx));
        vec![log_density.sum() + support.log_jacobian(raw)]
    };
    let at_median = BENCH.values(&|cx| density(prior, cx))?;
    ensure_finite(&at_median, "the log density at the median")?;
    check_masses(&mut BENCH.probe(&|cx| density(prior, cx))?, &raw)?;
    BENCH.check_gradients(&|cx| density(prior, cx), true, Property::Gradients)?;

    let loaded = reloaded(prior)?;
    ensure(
        BENCH.values(&|cx| density(&*loaded, cx)) == Ok(at_median),
        Property::Serde,
        "the loaded prior gives other values",
    )
}

/// From the first cut of the `sorted` draws to each other one, the density must integrate to their share of the draws.
///
/// `probe` gives the log density at its first parameter.
fn check_masses(probe: &mut Probe, sorted: &[f64]) -> Checked {
    let cut = |slice: usize| sorted[slice * DRAWS / SLICES];
    let mut mass = 0.0;
    for slice in 1..SLICES - 1 {
        let width = (cut(slice + 1) - cut(slice)) / STEPS as f64;
        for step in 0..STEPS {
            probe.parameters.raw[0] = cut(slice) + (step as f64 + 0.5) * width;
            mass += probe.run(0)?[0][[0, 0]].exp() * width;
        }
        let share = slice as f64 / SLICES as f64;
        let error = (share * (1.0 - share) / DRAWS as f64).sqrt();
        let detail = format_args!("a range that holds {share:.3} of its draws has a mass of {mass:.3}");
        ensure((mass - share).abs() <= 5.0 * error, Property::Normalisation, detail)?;
    }
    Ok(())
}
