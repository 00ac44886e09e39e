//! The checks of a mean function.

use super::probe::Bench;
use super::rows::{self, BATCH};
use super::{Property, Violation, ensure, ensure_finite, reloaded};
use crate::{Context, MeanFunction, Mode};

/// Checks a mean function of two inputs, for one target and for several, at and near its parameters' starts.
pub fn check_mean(mean: &(dyn MeanFunction + 'static)) -> Result<(), Violation> {
    let loaded = reloaded(mean)?;
    for width in [1, 4] {
        let eval = |mean: &dyn MeanFunction, items: &[usize], cx: &Context| {
            vec![mean.eval(rows::inputs(items, 2), width, cx).broadcast((items.len(), width))]
        };
        // A mean usually starts at zero, which would hide any fault.
        let bench = Bench { targets: width, moved: true, ..Bench::new(Mode::Train) };
        let values = bench.values(&|cx| eval(mean, &BATCH, cx))?;
        ensure_finite(&values, "the mean at an ordinary point")?;
        rows::check_independence(bench, &|items, cx| eval(mean, items, cx))?;
        bench.check_gradients(&|cx| eval(mean, &BATCH, cx), true, Property::Gradients)?;
        let same = bench.values(&|cx| eval(&*loaded, &BATCH, cx)) == Ok(values);
        ensure(same, Property::Serde, "the loaded mean function gives other values")?;
    }
    Ok(())
}
