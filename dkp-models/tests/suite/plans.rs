//! A fit's plan, written as a spec and fitted again.

use dkp_models::plan_of;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, regression, table};

#[test]
fn the_spec_of_a_fit_gives_the_same_model_and_check_again() {
    let data = regression(150, 0);
    let mut y = data.targets().mapv(f64::exp);
    y[[7, 0]] = 1e6;
    let data = Dataset::new(data.x().to_owned(), y).unwrap();
    let short = || FitOptions::new().steps(12).seed(3);
    for options in [short(), short().depth(2).members(2), short().model(Family::Dkm).inducing(8).members(2)] {
        let fitted = Fitted::from_bytes(&options.fit(&data).unwrap().to_bytes().unwrap()).unwrap();
        let plan = Plan::from_toml(&plan_of(&fitted).unwrap().unwrap().to_toml().unwrap()).unwrap();
        let again = FitOptions::new().plan(plan).fit(&data).unwrap();
        assert_eq!(again.predict(data.x()).unwrap().sd(), fitted.predict(data.x()).unwrap().sd());
        let [own, other] = [&fitted, &again].map(|model| model.summary().check.clone().unwrap());
        assert!((own.rmse.unwrap() / other.rmse.unwrap() - 1.0).abs() < 0.01 && own.depth == other.depth);
    }
}

#[test]
fn a_spec_with_no_plan_is_checked_on_rows_that_its_trial_never_saw() {
    // No model can predict these targets, but one that had seen them would seem to.
    let data = Dataset::new(regression(60, 0).x().to_owned(), dkp_test_support::normal(60, 1, 5)).unwrap();
    let model = Preset::new(Family::Gp).full_rank().kernel(Matern::new().smoothness(0.5)).build().unwrap();
    let exact = model.with_parameter("likelihood.variance", ParameterSpec::new().value(1e-4).fixed()).unwrap();
    let options = FitOptions::new().spec(exact).steps(5);
    let fitted = options.fit(&data).unwrap();
    let check = fitted.summary().check.clone().unwrap();
    assert!(
        fitted.evaluate(&data, 0.95).unwrap().rmse < Some(0.1) && check.rmse > Some(0.6) && check.linear_rmse.is_some()
    );
    let unchecked = options.no_check(true).fit(&data).unwrap();
    assert!(unchecked.summary().check.is_none() && unchecked.parameters() == fitted.parameters());
}

#[test]
fn the_frozen_plan_and_model_of_version_four_agree() {
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/default-model-v4.dkp")).unwrap();
    let plan = Plan::from_toml(include_str!("../fixtures/spec-v4.toml")).unwrap();
    assert_eq!(plan_of(&fitted).unwrap().unwrap(), plan);
    let row = table("site,wet,day,dose\nb,no,2024-01-20,2.5\n").unwrap().inputs(fitted.schema());
    assert_close(&fitted.predict(&row.unwrap().all().unwrap().inputs).unwrap().mean(), &array![[0.0135068156]], 1e-6);
}
