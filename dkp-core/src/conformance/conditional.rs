//! The checks of how a prior extends its inducing block to the data rows.

use super::gram::{blocks, check_blocks};
use super::pair::{at_random, features, kernel};
use super::probe::{Bench, first_gap};
use super::{Checked, Property, ensure};
use crate::{ApproxPosterior, Conditional, Context, Gram, LayerPrior, Mode, Var, hidden};

const DRAWS: usize = 6_000;

/// Given a draw of the posterior, the result must be a Gram matrix, and a row that equals an inducing point must follow it.
pub(super) fn check_given_posterior(prior: &dyn LayerPrior, posterior: &dyn ApproxPosterior) -> Checked {
    let extended = |kernel: &Conditional, cx: &Context| {
        let draw = hidden::draw(prior, posterior, kernel.kernel().ii(), kernel.factor(), cx);
        cx.scope("prior", |cx| prior.extend(kernel, &draw, cx))
    };
    let probe = Bench::new(Mode::Train).probe(&|cx| {
        let inducing = features("inducing", 0..3, cx);
        blocks(&extended(&Conditional::new(&Gram::from_features(inducing, inducing, cx), cx), cx))
    })?;
    let found = at_random(probe).run(0)?;
    let mut pairs = found[1].iter().zip(&found[0]).chain(found[2].iter().zip(found[0].diag()));
    // The root of a residual that is zero but for rounding is as large as 1e-8, and a heavy tail can multiply that.
    if let Some((own, followed)) = pairs.find(|&(own, followed)| (own - followed).abs() > 1e-4 * (1.0 + followed.abs()))
    {
        let detail =
            format_args!("a row that equals an inducing point gets {own:.4} where that point has {followed:.4}");
        return ensure(false, Property::Conditional, detail);
    }
    for mode in [Mode::Train, Mode::Joint] {
        check_blocks(&at_random(Bench::new(mode).probe(&|cx| blocks(&extended(&kernel(cx), cx)))?).run(0)?)?;
    }
    Ok(())
}

/// Under the prior, rows must be distributed as they would be if they were inducing points too.
pub(super) fn check_against_larger_prior(prior: &dyn LayerPrior) -> Checked {
    let draw =
        |kernel: &Conditional, cx: &Context| prior.draw(&prior.centre(kernel.kernel().ii(), kernel.factor(), cx), cx);
    let extended = |cx: &Context| {
        let kernel = kernel(cx);
        cx.scope("prior", |cx| prior.extend(&kernel, &draw(&kernel, cx), cx))
    };
    let at_once = |cx: &Context| {
        let all = features("all", 0..5, cx);
        let kernel = Conditional::new(&Gram::from_features(all, all, cx), cx);
        let factor = cx.scope("prior", |cx| draw(&kernel, cx)).factor();
        Gram::from_features(factor.block(0..3, 0..factor.cols()), factor.block(3..5, 0..factor.cols()), cx)
    };
    let gap = |mode, entries: fn(&Gram) -> Vec<Var>| -> Checked<_> {
        let sample = |make: &dyn Fn(&Context) -> Gram| {
            Bench::new(mode).probe(&|cx| statistics(entries(&make(cx))))?.sample_if_random(DRAWS)
        };
        Ok(first_gap(&sample(&extended)?, &sample(&at_once)?))
    };

    // A prior that cannot take five points, or that changes with their number, has nothing to be compared with.
    if !matches!(gap(Mode::Train, |gram| vec![gram.ii()]), Ok(None)) {
        return Ok(());
    }
    let of_one_row = |gram: &Gram| vec![gram.ii(), gram.ti().block(0..1, 0..3), gram.tt().block(0..1, 0..1)];
    match gap(Mode::Train, of_one_row)?.or(gap(Mode::Joint, blocks)?) {
        Some(gap) => {
            let detail =
                format_args!("a moment of the rows differs, by {gap}, from the prior's over all the points at once");
            ensure(false, Property::Conditional, detail)
        }
        None => Ok(()),
    }
}

/// Each entry, bounded so that heavy tails do no harm, and the product of each pair.
fn statistics(blocks: Vec<Var>) -> Vec<Var> {
    let rows = blocks.into_iter().map(|block| block.reshape((1, block.shape().size())));
    let Some(entries) = rows.reduce(Var::beside) else { return Vec::new() };
    let bounded = (entries * 0.5).tanh();
    vec![bounded, bounded.t().dot(bounded)]
}
