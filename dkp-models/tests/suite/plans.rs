//! A fit's plan, written as a spec and fitted again.

use dkp_models::auto::{Choice, Trials};
use dkp_models::prelude::*;
use dkp_models::{FitEvent, plan_of};
use dkp_test_support::{assert_close, normal, regression, table};
use std::ops::ControlFlow;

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
    let data = Dataset::new(regression(60, 0).x().to_owned(), normal(60, 1, 5)).unwrap();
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

#[test]
fn a_plan_holds_the_options_that_were_given_with_it_and_a_refit_keeps_its_screening() {
    let clean = regression(40, 0);
    let mut y = clean.targets().to_owned();
    y[[7, 0]] = 1e6;
    let data = Dataset::new(clean.x().to_owned(), y).unwrap();
    let again =
        |options: FitOptions, earlier: &Fitted| options.plan(plan_of(earlier).unwrap().unwrap()).fit(&data).unwrap();
    let first = FitOptions::new().depth(1).steps(8).fit(&data).unwrap();
    let reseeded = again(FitOptions::new().seed(9).steps(5), &first);
    assert!(again(FitOptions::new(), &reseeded).parameters() == reseeded.parameters());

    let refit = |earlier: &Fitted| FitOptions::new().steps(3).refit(earlier, &data).unwrap();
    assert!(refit(&refit(&reseeded)).evaluate(&clean, 0.95).unwrap().rmse < Some(1.0));
}

#[test]
fn a_fit_that_counts_copies_in_full_is_still_checked_apart_from_them() {
    let thrice = Vec::from_iter((0..75).map(|row| row % 25));
    let noise = Dataset::new(normal(25, 2, 1), normal(25, 1, 2)).unwrap().select(&thrice).unwrap();
    let exact = FitOptions::new().model(Family::Gp).full_rank(true).steps(40);
    for options in [exact.clone(), exact.members(2)] {
        assert!(options.fit(&noise).unwrap().summary().check.as_ref().unwrap().rmse > Some(0.3));
    }

    let pixels = Array4::from_shape_fn((60, 8, 8, 1), |(image, y, x, _)| (image % 20 * (y + x)) as u8);
    let images = Images::new(pixels, (0..60).map(|image| image % 2)).unwrap();
    let fit = FitOptions::new().depth(8).inducing(2).start(&images).unwrap();
    let withheld = &fit.trainer().engine().settings.withheld;
    assert_eq!(*withheld, [0, 20, 40].map(|copy| withheld[0] + copy));
}

#[test]
fn the_second_fit_takes_as_many_steps_as_the_first() {
    let plan = Plan::new(Preset::new(Family::Gp).inducing(3).build().unwrap(), &Vi::new().default_steps(5));
    let (data, mut longest) = (regression(30, 0), 0);
    let mut fit = FitOptions::new().plan(plan).steps(150).start(&data).unwrap();
    fit.run(|event| {
        if let FitEvent::Trial(_, progress) = event {
            longest = progress.step.max(longest);
        }
        ControlFlow::Continue(())
    })
    .unwrap();
    assert_eq!(longest, 150);
}

#[test]
fn a_forecast_that_follows_a_trend_is_not_said_to_know_nothing() {
    let times = Array2::from_shape_fn((60, 1), |(row, _)| row as f64);
    // The last six rows zigzag against the trend, so their own mean would fit them better.
    let y = times.mapv(|time| 0.1 * time + if time % 2.0 == 0.0 { 0.4 } else { -0.4 });
    let data = Dataset::new(times.clone(), y).unwrap().with_order(times.column(0).to_owned()).unwrap();
    let line = FitOptions::new().model(Family::Gp).full_rank(true).kernel(Linear::new());
    let check = line.fit(&data).unwrap().summary().check.clone().unwrap();
    assert!(!check.sentences.concat().contains("almost nothing"), "{check:?}");
}

/// Takes its last candidate, with no trial.
#[derive(Debug)]
struct Last(Vec<Plan>);

impl Recipe for Last {
    fn candidates(&self, _: &dyn BatchSource) -> Result<Vec<Plan>, Error> {
        Ok(self.0.clone())
    }

    fn choose(&self, candidates: &[Plan], _: &mut Trials<'_>) -> Result<Choice, Error> {
        Ok(Choice::untried(candidates[candidates.len() - 1].clone()))
    }
}

#[test]
fn a_plan_is_fitted_and_checked_alike_wherever_it_stands_among_the_candidates() {
    let (data, model) = (regression(60, 0), Preset::new(Family::Gp).inducing(8).build().unwrap());
    let plan = |steps| Plan::new(model.clone(), &Vi::new().steps(steps));
    for last in [plan(100), plan(2).rehearsed_by(&Vi::new().steps(100))] {
        let alone = FitOptions::new().plan(last.clone()).fit(&data).unwrap();
        let chosen = FitOptions::new().recipe(Last(vec![plan(1), last])).fit(&data).unwrap();
        let [own, other] = [&alone, &chosen].map(|fitted| fitted.summary().check.as_ref().unwrap().rmse);
        assert!(alone.parameters() == chosen.parameters() && own == other);
    }
}

#[test]
fn the_default_classifier_learns_from_several_draws_a_step() {
    let x = normal(60, 1, 0);
    let data = Dataset::with_labels(x.clone(), x.iter().map(|&x| x > 0.0)).unwrap();
    let fitted = FitOptions::new().depth(1).samples(3).steps(10).fit(&data).unwrap();
    assert!(fitted.evaluate(&data, 0.95).unwrap().accuracy > Some(0.9));
}
