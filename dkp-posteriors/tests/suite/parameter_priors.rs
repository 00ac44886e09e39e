//! The families of priors over parameters, against the densities of `statrs`.

use dkp_models::conformance::evaluate;
use dkp_models::engine::Mode;
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{Beta, Continuous, Gamma, InverseGamma, LogNormal, Normal, StudentsT};
use dkp_test_support::*;

type Density = Box<dyn Fn(f64) -> f64>;

fn families() -> Vec<(Box<dyn ParameterPrior>, Density)> {
    fn times(multiple: f64, distribution: impl Continuous<f64, f64> + 'static) -> Density {
        Box::new(move |x| multiple * distribution.pdf(x))
    }
    vec![
        (NormalPrior::new(0.4, 1.7).into(), times(1.0, Normal::new(0.4, 1.7).unwrap())),
        (StudentTPrior::new(3.5, -0.3, 0.6).into(), times(1.0, StudentsT::new(-0.3, 0.6, 3.5).unwrap())),
        (LogNormalPrior::new(2.0, 0.7).into(), times(1.0, LogNormal::new(2f64.ln(), 0.7).unwrap())),
        (GammaPrior::new(2.5, 3.0).into(), times(1.0, Gamma::new(2.5, 3.0).unwrap())),
        (InverseGammaPrior::new(2.5, 3.0).into(), times(1.0, InverseGamma::new(2.5, 3.0).unwrap())),
        (HalfNormalPrior::new(0.8).into(), times(2.0, Normal::new(0.0, 0.8).unwrap())),
        (HalfStudentTPrior::new(1.0, 2.0).into(), times(2.0, StudentsT::new(0.0, 2.0, 1.0).unwrap())),
        (BetaPrior::new(2.0, 5.0).into(), times(1.0, Beta::new(2.0, 5.0).unwrap())),
    ]
}

#[test]
fn each_family_has_the_textbook_density() {
    let values = array![[0.01, 0.3], [0.6, 0.95]];
    for (prior, density) in families() {
        let found = evaluate(Mode::Train, 1, |cx| vec![prior.log_density(Var::constant(values.view()), cx)]).unwrap();
        assert_close(found[0].outer_iter().next().unwrap(), &values.mapv(|x| density(x).ln()), 1e-10);
    }
}

#[test]
fn each_family_conforms() {
    for (prior, _) in families() {
        assert_eq!(conformance::check_parameter_prior(&*prior), Ok(()), "{prior:?}");
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    let with = |path, prior: Box<dyn ParameterPrior>| {
        small(Family::Gp).build().unwrap().with_parameter(path, ParameterSpec::new().prior(prior))
    };
    let variance = "likelihood.variance";
    assert_error(with(variance, LogNormalPrior::new(-1.0, 1.0).into()), &["likelihood.variance.prior", "`median`"]);
    assert_error(with(variance, GammaPrior::new(1.0, 0.0).into()), &["`rate` must be positive"]);
    assert_error(with(variance, HalfStudentTPrior::new(f64::NAN, 1.0).into()), &["`dof` must be positive"]);
    assert_error(with("input.inducing", NormalPrior::new(f64::INFINITY, 1.0).into()), &["`mean` must be finite"]);
}
