//! Two read-outs on one representation.

use dkp_core::{Conditional, Context, Kernel, Latent, Readout, Task, limits};
use serde::{Deserialize, Serialize};

/// The first function of each target comes from the `main` read-out and the output kernel. Any others, such as the log
/// variance of the noise, come from the `second`, with a kernel of its own on the same Gram matrix.
///
/// The noise is smoother than the signal and far less certain, so the two share neither a kernel nor a precision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TwoHeads {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inducing: Option<usize>,
    main: Box<dyn Readout>,
    kernel: Box<dyn Kernel>,
    second: Box<dyn Readout>,
}

type Method = fn(&(dyn Readout + 'static), &Conditional, &Task, &Context) -> Latent;

impl TwoHeads {
    /// Two heads, of which the second has this `kernel`.
    pub fn new(
        main: impl Into<Box<dyn Readout>>,
        kernel: impl Into<Box<dyn Kernel>>,
        second: impl Into<Box<dyn Readout>>,
    ) -> Self {
        Self { inducing: None, main: main.into(), kernel: kernel.into(), second: second.into() }
    }

    /// Gives the second head at most this many of the inducing points, which makes it cheap.
    #[must_use]
    pub fn inducing(self, inducing: usize) -> Self {
        Self { inducing: Some(inducing), ..self }
    }

    fn both(&self, method: Method, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let (size, width) = (task.gram().size(), task.width());
        let split = cx.signature().targets().min(width);
        let main = cx.scope("main", |cx| method(&*self.main, kernel, &task.part(0..split, size), cx));
        if split == width {
            return main;
        }
        let inducing = self.inducing.filter(|_| !cx.is_sampled()).unwrap_or(size);
        let task = task.part(split..width, cx.size("inducing", inducing, limits::INDUCING).min(size));
        let kernel = Conditional::new(&task.gram().apply(&*self.kernel, cx), cx);
        let second = cx.scope("second", |cx| method(&*self.second, &kernel, &task, cx));
        main.beside(&second)
    }
}

#[typetag::serde(name = "two-heads")]
impl Readout for TwoHeads {
    fn rescales(&self) -> bool {
        self.main.rescales()
    }

    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        self.both(Readout::forward, kernel, task, cx)
    }

    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        self.both(Readout::prior, kernel, task, cx)
    }
}
