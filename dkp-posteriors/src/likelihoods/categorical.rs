//! Any number of classes.

use super::ln_mean_sigmoid;
use dkp_core::{Context, Latent, Likelihood, Outcome, TargetKind, Var};

dkp_core::settings! {
    /// P(y = k) = exp fₖ / Σⱼ exp fⱼ, with a latent function for each class.
    pub struct Categorical {}
}

/// The antithetic pairs of f in each draw of a prediction.
const PAIRS: usize = 4;

/// ln E\[softmax\] for the class whose function is `own`, as −ln Σⱼ oⱼ, where oⱼ is the odds of class j against it if there
/// were only those two. That is exact for two classes, and for any number whose functions are known.
fn log_chance(all: &Latent, own: &Latent) -> Var {
    let (gaps, variances) = (all.mean() - own.mean(), all.variance() + own.variance());
    -(ln_mean_sigmoid(gaps, variances) - ln_mean_sigmoid(-gaps, variances)).row_ln_sum_exp()
}

#[typetag::serde(name = "categorical")]
impl Likelihood for Categorical {
    fn log_density(&self, f: Var, y: Var, _cx: &Context) -> Var {
        (f * y).row_sums() - f.row_ln_sum_exp()
    }

    fn outcome(&self, f: Var, _cx: &Context) -> Outcome {
        Outcome::classes((f - f.row_ln_sum_exp()).exp())
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Class
    }

    fn start(&self, y: Var) -> Var {
        (y - 1.0 / y.cols() as f64) * 3.0
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        if !cx.conditions_on_rows() {
            return latent.samples(PAIRS, cx).into_iter().map(|(weight, f)| (weight, self.outcome(f, cx))).collect();
        }
        let of_class = |class: usize| log_chance(latent, &latent.columns(class..class + 1));
        let scores = (1..latent.mean().cols()).fold(of_class(0), |earlier, class| earlier.beside(of_class(class)));
        vec![(1.0, self.outcome(scores, cx))]
    }

    fn log_predictive(&self, latent: &Latent, y: Var, _cx: &Context) -> Option<Var> {
        let chosen = Latent::new((latent.mean() * y).row_sums(), (latent.variance() * y).row_sums());
        Some(log_chance(latent, &chosen))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
