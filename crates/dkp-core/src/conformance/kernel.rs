//! The checks of a kernel.

use super::probe::{Bench, cholesky, disagreement, scatter};
use super::{Checked, Property, Violation, ensure, reloaded};
use crate::engine::Mode;
use crate::{Constraint, Context, Gram, Kernel, Var};
use ndarray::{Array2, array};

const BENCH: Bench = Bench { mode: Mode::Joint, targets: 1 };

/// Checks that `kernel` is a covariance, at points of several sizes and dimensions.
pub fn check_kernel(kernel: &(dyn Kernel + 'static)) -> Result<(), Violation> {
    let points = |count, dimensions, size: f64, first| {
        Array2::from_shape_fn((count, dimensions), |(i, j)| size * scatter(first + i, j))
    };
    for (dimensions, size) in [(3, 1.0), (2, 0.3), (5, 2.0), (2, 4.0)] {
        let (inducing, rows) = (points(12, dimensions, size, 0), points(12, dimensions, size, 12));
        let found = BENCH.values(&|cx| blocks(kernel, &inducing, &rows, cx))?;
        ensure(
            found.iter().flatten().all(|x| x.is_finite()),
            Property::Finiteness,
            "a value at ordinary points is NaN or infinite",
        )?;
        let (ii, ti, tt, joint) = (&found[0], &found[1], &found[2], &found[3]);

        let swapped = BENCH.values(&|cx| blocks(kernel, &rows, &inducing, cx))?;
        if let Some((a, b)) = disagreement(ii, &ii.t().to_owned()).or(disagreement(ti, &swapped[1].t().to_owned())) {
            return ensure(false, Property::Symmetry, format_args!("k(x, y) = {a}, but k(y, x) = {b}"));
        }
        if let Some((a, b)) = disagreement(tt, &joint.diag().insert_axis(ndarray::Axis(1)).to_owned()) {
            return ensure(false, Property::Diagonal, format_args!("k(x, x) = {a} alone, but {b} among other points"));
        }
        let mut whole = Array2::from_shape_fn((24, 24), |index| match index {
            (..12, ..12) => ii[index],
            (i @ 12.., j @ ..12) | (j @ ..12, i @ 12..) => ti[[i - 12, j]],
            (i, j) => joint[[i - 12, j - 12]],
        });
        let slack = 1e-8 * whole.diag().fold(1e-8, |most: f64, x| most.max(x.abs()));
        whole.diag_mut().mapv_inplace(|x| x + slack);
        let detail = format_args!("24 points in {dimensions} dimensions, within ±{size}, give a negative eigenvalue");
        ensure(cholesky(&whole).is_some(), Property::PositiveSemiDefiniteness, detail)?;
    }

    let awkward = array![[0.5, -1.0], [0.5, -1.0], [0.5 + 1e-9, -1.0], [1.0, -2.0], [-0.5, 1.0], [0.0, 0.0]];
    BENCH.check_gradients(&|cx| blocks(kernel, &awkward, &awkward, cx), false, Property::DuplicatePoints)?;
    let (inducing, rows) = (points(4, 3, 1.0, 0), points(3, 3, 1.0, 4));
    BENCH.check_gradients(&|cx| blocks(kernel, &inducing, &rows, cx), true, Property::Gradients)?;

    let values = |kernel: &dyn Kernel| -> Checked<_> { BENCH.values(&|cx| blocks(kernel, &inducing, &rows, cx)) };
    ensure(values(&*reloaded(kernel)?) == values(kernel), Property::Serde, "the loaded kernel gives other values")
}

/// `ii`, `ti`, the diagonal of `tt`, and all of it. The points are parameters, so that their gradients are checked.
fn blocks(kernel: &dyn Kernel, inducing: &Array2<f64>, rows: &Array2<f64>, cx: &Context) -> Vec<Var> {
    let points = |name, values: &Array2<f64>| cx.parameter(name, Constraint::Real, Var::constant(values.view()));
    let gram = Gram::from_features(points("inducing", inducing), points("rows", rows), cx).apply(kernel, cx);
    [gram.ii(), gram.ti(), gram.tt()].into_iter().chain(gram.joint()).collect()
}
