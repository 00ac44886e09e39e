//! A likelihood that its spec spells out.

use dkp_core::engine::Formula;
use dkp_core::statrs::distribution::{Beta, Gamma, Laplace, LogNormal, NegativeBinomial, Poisson, StudentsT};
use dkp_core::{Context, Likelihood, Outcome, TargetKind, Var};
use serde::{Deserialize, Serialize};

/// log p(y | f) is a formula in `f` and `y`, and the parameters of y's family are one in `f`. The Python package writes these.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FormulaLikelihood {
    log_density: Formula,
    family: Family,
    parameters: Formula,
}

/// Each takes its parameters in the order of `statrs`, but for `Normal`, which takes a variance.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Normal,
    Laplace,
    StudentT,
    LogNormal,
    Gamma,
    Beta,
    Poisson,
    NegativeBinomial,
    Bernoulli,
}

impl FormulaLikelihood {
    fn parameters<const N: usize>(&self, f: Var, cx: &Context) -> [Var; N] {
        self.parameters.record(|name| (name == "f").then_some(f), cx)
    }
}

#[typetag::serde(name = "dkp.formula")]
impl Likelihood for FormulaLikelihood {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let input =
            |name: &str| [("f", f), ("y", y)].into_iter().find_map(|(own, value)| (own == name).then_some(value));
        let [value] = self.log_density.record(input, cx);
        value.broadcast(y.shape())
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        match self.family {
            Family::Normal => {
                let [mean, variance] = self.parameters(f, cx);
                Outcome::normal(mean, variance)
            }
            Family::Laplace => Outcome::continuous(self.parameters(f, cx), |[at, scale]| Laplace::new(at, scale).ok()),
            Family::StudentT => {
                Outcome::continuous(self.parameters(f, cx), |[at, scale, dof]| StudentsT::new(at, scale, dof).ok())
            }
            Family::LogNormal => {
                Outcome::continuous(self.parameters(f, cx), |[at, scale]| LogNormal::new(at, scale).ok())
            }
            Family::Gamma => Outcome::continuous(self.parameters(f, cx), |[shape, rate]| Gamma::new(shape, rate).ok()),
            Family::Beta => Outcome::continuous(self.parameters(f, cx), |[a, b]| Beta::new(a, b).ok()),
            Family::Poisson => {
                Outcome::counts(self.parameters(f, cx), |[rate]| Poisson::new(rate.max(f64::MIN_POSITIVE)).ok())
            }
            Family::NegativeBinomial => {
                Outcome::discrete(self.parameters(f, cx), |[r, p]| NegativeBinomial::new(r, p).ok())
            }
            Family::Bernoulli => {
                let [chance] = self.parameters(f, cx).map(|chance| chance.broadcast(f.shape()));
                Outcome::classes((1.0 - chance).beside(chance))
            }
        }
    }

    fn targets(&self) -> TargetKind {
        match self.family {
            Family::Normal | Family::Laplace | Family::StudentT => TargetKind::Real,
            Family::LogNormal | Family::Gamma => TargetKind::Positive,
            Family::Beta => TargetKind::Proportion,
            Family::Poisson | Family::NegativeBinomial => TargetKind::Count,
            Family::Bernoulli => TargetKind::Binary,
        }
    }

    fn start(&self, y: Var) -> Var {
        // The link is not known, so only a real target can stand for its own function.
        if self.targets() == TargetKind::Real { y } else { y * 0.0 }
    }
}
