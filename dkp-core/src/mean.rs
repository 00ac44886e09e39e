//! The mean of the latent functions under their prior.

use crate::{Context, Latent, Shape, Task, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;
use std::panic::AssertUnwindSafe;

const PATH: &str = "output.mean";

/// m in f = m(x) + g(x), where g is the read-out's zero-mean function. Far from the data, predictions return to m.
///
/// ```
/// use dkp_core::{Constraint, Context, MeanFunction, Var};
///
/// /// m = a |x|²
/// #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
/// struct Bowl {}
///
/// #[typetag::serde(name = "bowl")]
/// impl MeanFunction for Bowl {
///     fn eval(&self, inputs: Var, width: usize, cx: &Context) -> Var {
///         inputs.square().row_sums() * cx.parameter("curvature", Constraint::Real, Var::full((1, width), 0.0))
///     }
/// }
///
/// dkp_core::conformance::check_mean(&Bowl {})?;
/// # Ok::<(), dkp_core::conformance::Violation>(())
/// ```
#[typetag::serde(tag = "type")]
pub trait MeanFunction: Debug + DynClone + Send + Sync {
    /// m at each of the R rows of preprocessed `inputs`, for `width` functions: anything that stretches to R×`width`.
    ///
    /// There is a function for each target, in the units that the likelihood sees. Any further ones have mean zero.
    fn eval(&self, inputs: Var, width: usize, cx: &Context) -> Var;
}

crate::boxed_component!(MeanFunction);

/// The mean function of the read-out that is being recorded.
#[derive(Debug)]
pub(crate) struct Mean {
    /// It holds only settings, so a panic cannot leave it half changed.
    function: AssertUnwindSafe<Box<dyn MeanFunction>>,
    width: usize,
}

impl Mean {
    /// m at `inputs`, then zeros, in `columns` columns.
    fn at(&self, inputs: Var, columns: usize, cx: &Context) -> Var {
        cx.at(PATH, |cx| {
            let shape = Shape::from((inputs.rows(), self.width));
            self.function.eval(inputs, self.width, cx).broadcast(shape).pad((shape.rows, columns), 0, 0)
        })
    }
}

impl Context {
    /// m + g at the rows of `batch`, where `read_out` records g for a task from which m has been taken.
    pub(crate) fn around_mean(
        &self,
        function: &(dyn MeanFunction + 'static),
        batch: Var,
        task: &Task,
        read_out: impl FnOnce(&Task) -> Latent,
    ) -> Latent {
        let function = AssertUnwindSafe(dyn_clone::clone_box(function));
        let mean = Mean { function, width: task.width().min(self.signature.targets()) };
        let at_rows = self.with_distinct_penalties(|cx| mean.at(batch, task.width(), cx));
        let at_starts = self.without_penalties(|cx| mean.at(cx.start_inputs(task.start.rows()), task.width(), cx));

        self.mean.replace(Some(mean));
        let latent = read_out(&Task { start: task.start - at_starts, ..*task });
        self.mean.take();
        latent.with_mean_added(at_rows)
    }

    /// m at `inputs`, then zeros, in `columns` columns.
    pub(crate) fn mean_at(&self, function: &(dyn MeanFunction + 'static), inputs: Var, columns: usize) -> Var {
        let function = AssertUnwindSafe(dyn_clone::clone_box(function));
        let mean = Mean { function, width: columns.min(self.signature.targets()) };
        self.without_penalties(|cx| mean.at(inputs, columns, cx))
    }

    /// The targets of all training rows, less the mean function there, if there is one.
    pub(crate) fn less_mean(&self, targets: Var) -> Var {
        let Some(mean) = &*self.mean.borrow() else { return targets };
        let inputs = self.at(PATH, |cx| cx.fixed("training_inputs", cx.start_inputs(targets.rows())));
        targets - self.without_penalties(|cx| mean.at(inputs, targets.cols(), cx))
    }
}
