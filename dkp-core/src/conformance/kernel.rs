//! The checks of a kernel.

use super::gram::is_semi_definite;
use super::probe::{Bench, ensure_same, scatter};
use super::{Checked, Property, Violation, ensure, reloaded};
use crate::engine::Mode;
use crate::{Constraint, Context, Gram, Kernel, Var};
use ndarray::{Array2, array, s};

const BENCH: Bench<'_> = Bench::new(Mode::Joint);

/// Checks that `kernel` is a covariance, at points of several sizes and dimensions.
pub fn check_kernel(kernel: &(dyn Kernel + 'static)) -> Result<(), Violation> {
    check_kernel_up_to(kernel, usize::MAX)
}

/// [`check_kernel`], for a kernel that is a covariance only in at most `most_dimensions` dimensions, as cos d is in one.
pub fn check_kernel_up_to(kernel: &(dyn Kernel + 'static), most_dimensions: usize) -> Result<(), Violation> {
    ensure(most_dimensions > 0, Property::Recording, "points have at least one dimension")?;
    let points = |count, dimensions: usize, size: f64, first| {
        Array2::from_shape_fn((count, dimensions.min(most_dimensions)), |(i, j)| size * scatter(first + i, j))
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
        for (block, mirrored) in [(ii, ii.t()), (ti, swapped[1].t())] {
            ensure_same(block, mirrored, Property::Symmetry, |a, b| format!("k(x, y) = {a}, but k(y, x) = {b}"))?;
        }
        let detail = |a, b| format!("k(x, x) = {a} alone, but {b} among other points");
        ensure_same(tt, joint.diag(), Property::Diagonal, detail)?;
        let dimensions = inducing.ncols();
        let remedy = if dimensions > 1 { "; if it is meant for fewer, use `check_kernel_up_to`" } else { "" };
        let detail =
            format_args!("24 points in {dimensions} dimensions, within ±{size}, give a negative eigenvalue{remedy}");
        ensure(is_semi_definite(ii, ti, joint), Property::PositiveSemiDefiniteness, detail)?;
    }

    let awkward = array![[0.5, -1.0], [0.5, -1.0], [0.5 + 1e-9, -1.0], [1.0, -2.0], [-0.5, 1.0], [0.0, 0.0]];
    let awkward = awkward.slice(s![.., ..most_dimensions.min(2)]).to_owned();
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
    super::gram::blocks(&gram)
}
