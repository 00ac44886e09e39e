//! Broken components fail the conformance kit for the right reason.

use dkp_models::conformance::{
    Property, Violation, check_kernel, check_kernel_up_to, check_likelihood, check_likelihood_with_side, check_pair,
};
use dkp_models::prelude::*;
use serde::{Deserialize, Serialize};

/// A component with the named fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Broken {
    pub fault: String,
    #[serde(skip)]
    pub forgotten: f64,
}

pub fn broken(fault: &str) -> Broken {
    Broken { fault: fault.into(), forgotten: f64::from(fault == "serde") }
}

#[typetag::serde(name = "broken")]
impl Kernel for Broken {
    fn eval(&self, pair: &Pair, _: &Context) -> Var {
        let smooth = (-pair.sq_dist()).exp();
        match &*self.fault {
            "asymmetric" => smooth * (1.0 + pair.xx()),
            "indefinite" => (-pair.sq_dist().square()).exp(),
            "diagonal" => smooth + f64::from(pair.xy() == pair.xx()),
            "duplicates" => (-pair.sq_dist().sqrt()).exp(),
            "gradient" => pair.sq_dist().with_slope(smooth, smooth),
            "wave" => pair.distance().cos(),
            "nan" => (pair.xy() - 100.0).ln(),
            "shape" => pair.xy().dot(Var::full((7, 7), 1.0)),
            _ => smooth + self.forgotten,
        }
    }
}

#[typetag::serde(name = "broken")]
impl ApproxPosterior for Broken {
    fn draw(&self, prior: &Centre, cx: &Context) -> Draw {
        let right = AbGw::new().draw(prior, cx);
        let log_density = right.log_density().unwrap();
        match &*self.fault {
            "constant" => right.with_log_density(log_density + 0.3),
            "jacobian" => Draw::new(right.factor() * 1.1).with_log_density(log_density),
            "log-det" => right.with_log_det(right.log_det() * 0.5),
            _ => right.with_inverse(right.factor()),
        }
    }
}

#[typetag::serde(name = "broken")]
impl LayerPrior for Broken {
    fn centre(&self, kernel: Var, factor: Var, cx: &Context) -> Centre {
        Wishart::new(2).centre(kernel, factor, cx)
    }

    fn score(&self, centre: &Centre, draw: &Draw, cx: &Context) -> Var {
        Wishart::new(2).score(centre, draw, cx) - 0.3 * f64::from(self.fault == "constant")
    }

    fn draw(&self, centre: &Centre, cx: &Context) -> Draw {
        Wishart::new(2).draw(centre, cx)
    }

    fn extend(&self, kernel: &Conditional, draw: &Draw, cx: &Context) -> Gram {
        let with_rows = |rows| Gram::from_features(draw.factor(), rows, cx);
        let followed = kernel.interpolate(draw.factor());
        let prior = kernel.kernel();
        // All but the last have the right mean.
        match &*self.fault {
            "ignores the draw" => Gram::new(with_rows(followed).ii(), prior.ti(), prior.tt()).with_joint(prior.joint()),
            "no scatter" => with_rows(followed).add_to_rows(kernel.residual(), kernel.joint_residual()),
            "one feature" => with_rows(followed + kernel.scatter("rows", 1, cx) / 2f64.sqrt()),
            _ => with_rows(followed),
        }
    }
}

#[typetag::serde(name = "broken")]
impl Likelihood for Broken {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        -0.5 * ((y - f) / cx.side().unwrap_or(Var::scalar(1.0))).square()
            - if self.fault == "constant" { 0.0 } else { 0.5 * std::f64::consts::TAU.ln() }
    }

    fn outcome(&self, f: Var, _: &Context) -> Outcome {
        Outcome::normal(f, Var::scalar(if self.fault == "outcome" { 2.0 } else { 1.0 }))
    }

    fn log_tails(&self, f: Var, y: Var, _: &Context) -> Option<LogTails> {
        (self.fault == "tails").then(|| LogTails::normal((y - f) * 1.1))
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        Likelihood::log_density(self, latent.mean(), y, cx) - latent.variance() * 5.0
    }
}

#[track_caller]
pub fn assert_fails(result: Result<(), Violation>, property: Property, words: &str) {
    let violation = result.unwrap_err();
    assert!(violation.property == property && violation.to_string().contains(words), "{violation}");
}

#[test]
fn broken_kernels_are_caught() {
    assert_eq!(check_kernel(&broken("none")), Ok(()));
    for (fault, property, words) in [
        ("asymmetric", Property::Symmetry, "not symmetric"),
        ("indefinite", Property::PositiveSemiDefiniteness, "not positive semi-definite"),
        ("diagonal", Property::Diagonal, "k(x, x)"),
        ("duplicates", Property::DuplicatePoints, "duplicate"),
        ("gradient", Property::Gradients, "finite differences"),
        ("nan", Property::Finiteness, "NaN"),
        ("shape", Property::Recording, "cannot multiply"),
        ("serde", Property::Serde, "loaded"),
    ] {
        assert_fails(check_kernel(&broken(fault)), property, words);
    }
}

#[test]
fn a_kernel_may_hold_in_one_dimension_only() {
    assert_fails(check_kernel(&broken("wave")), Property::PositiveSemiDefiniteness, "check_kernel_up_to");
    assert_eq!(check_kernel_up_to(&broken("wave"), 1), Ok(()));
    assert_fails(check_kernel_up_to(&broken("wave"), 2), Property::PositiveSemiDefiniteness, "in 2 dimensions");
    assert_fails(check_kernel_up_to(&broken("indefinite"), 1), Property::PositiveSemiDefiniteness, "in 1 dimension");
}

#[test]
fn wrong_conditionals_with_the_right_mean_are_caught() {
    assert_fails(
        check_pair(&broken("ignores the draw"), &Gw::new()),
        Property::Conditional,
        "equals an inducing point",
    );
    for fault in ["no scatter", "one feature"] {
        assert_fails(check_pair(&broken(fault), &Gw::new()), Property::Conditional, "all the points at once");
    }
}

#[test]
fn a_likelihood_is_checked_with_its_side_data() {
    assert_eq!(check_likelihood_with_side(&Gaussian::new(), &[0.7]), Ok(()));
    assert_fails(check_likelihood_with_side(&Gaussian::new(), &[0.7, 0.2]), Property::Recording, "2 error bars");
    assert_fails(check_likelihood_with_side(&broken("side"), &[2.0]), Property::Normalisation, "mass of 2.0000");
}

#[test]
fn broken_pairs_are_caught() {
    assert_fails(check_pair(&Wishart::new(2), &broken("constant")), Property::Normalisation, "posterior's density");
    assert_fails(check_pair(&Wishart::new(2), &broken("jacobian")), Property::Normalisation, "posterior's density");
    assert_fails(check_pair(&Wishart::new(5), &broken("log-det")), Property::Consistency, "log-determinant");
    assert_fails(check_pair(&InverseWishart::new(), &broken("inverse")), Property::Consistency, "inverse");
    assert_fails(check_pair(&broken("constant"), &Gw::new()), Property::Normalisation, "prior's density");
    assert_fails(check_pair(&broken("no residual"), &Gw::new()), Property::Moments, "E[G_tt]");
    assert_fails(check_pair(&Wishart::new(2), &GaussianDkm::new()), Property::Recording, "point estimate");
}

#[test]
fn broken_likelihoods_are_caught() {
    assert_fails(check_likelihood(&broken("constant")), Property::Normalisation, "mass of 2.5066");
    assert_fails(check_likelihood(&broken("outcome")), Property::Consistency, "`outcome`");
    assert_fails(check_likelihood(&broken("tails")), Property::Consistency, "`log_tails`");
    assert_fails(check_likelihood(&broken("expectation")), Property::Consistency, "`expected_log_density`");
}
