//! The default as a mixture: all that can be asked of one model can be asked of it.

use dkp_models::ndarray::{Axis, s};
use dkp_models::plan_of;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, assert_mean, normal, quick_fit, regression, small, table};
use std::time::Duration;

/// Two classes, by a rule that is sharp in one column and smooth in the others.
fn classes(rows: usize, seed: u64) -> Dataset {
    let (x, noise) = (normal(rows, 3, seed), normal(rows, 1, seed + 10));
    let is_high =
        |row: usize| 3.0 * f64::from(x[[row, 0]].abs() < 0.5) + x[[row, 1]] * x[[row, 2]] + 0.5 * noise[[row, 0]] > 1.0;
    Dataset::with_labels(x.clone(), (0..rows).map(is_high)).unwrap()
}

/// Two targets that follow different columns, the second on a log scale.
fn unlike_targets(rows: usize, seed: u64) -> Dataset {
    let (x, noise) = (normal(rows, 4, seed), normal(rows, 2, seed + 10) * 0.1);
    let y = Array2::from_shape_fn((rows, 2), |at| match at.1 {
        0 => (3.0 * x[[at.0, 0]]).sin() + noise[at],
        _ => (4.0 * (2.0 * x[[at.0, 1]]).cos() + noise[at]).exp(),
    });
    Dataset::new(x, y).unwrap()
}

fn quick() -> FitOptions {
    FitOptions::new().steps(40).threads(1)
}

#[test]
fn a_mixture_of_classes_is_explained_saved_replayed_and_refitted() {
    let (data, x) = (classes(320, 1), normal(6, 3, 7));
    let fitted = quick().fit(&data).unwrap();
    let check = fitted.summary().check.clone().unwrap();
    assert!(check.members.iter().any(|(name, ..)| name == "a forest"), "{:?}", check.members);
    assert!(check.sentences.iter().any(|sentence| sentence.starts_with("Members with hidden layers got")));
    assert!(fitted.model().conditioning().is_some(), "a process speaks for it, however light");
    assert!(
        fitted.members().map(|(weight, _)| weight).zip(&check.members).all(|(own, said)| (own - said.1).abs() < 1e-9)
    );

    let chances = fitted.predict(&x).unwrap().mean();
    let of_member = |sum, (weight, member): (f64, Fitted)| sum + weight * member.predict(&x).unwrap().mean();
    assert_close(&chances, &fitted.members().fold(Array2::zeros((6, 2)), of_member), 1e-12);
    let component = |name: &str| fitted.predict_component(name, &x).unwrap().mean();
    let terms = fitted.components().into_iter().filter(|&name| name != "signal");
    let latent = fitted.predict_latent(&x).unwrap().mean();
    assert_close(&terms.fold(Array2::zeros((6, 1)), |sum, name| sum + component(name)), &latent, 1e-6);
    assert_close(&component("signal"), &latent, 1e-6);
    assert_eq!(fitted.input_gradients(&x).unwrap().mean.dim(), (6, 1, 3));
    assert_eq!(fitted.sampler().draws(20).targets(&x, RowData::new()).unwrap().dim(), (20, 6, 1));

    let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
    let plan = Plan::from_toml(&plan_of(&loaded).unwrap().unwrap().to_toml().unwrap()).unwrap();
    for same in [loaded.clone(), FitOptions::new().threads(1).plan(plan).fit(&data).unwrap()] {
        assert_eq!(same.predict(&x).unwrap().mean(), chances);
    }
    assert!(loaded.without_rows().unwrap().is_some_and(|alone| !alone.holds_rows()));
    let refitted = quick().refit(&loaded, &classes(400, 2)).unwrap();
    assert_eq!(
        Vec::from_iter(refitted.members().map(|(_, it)| it.signature().rows())),
        vec![400; fitted.members().len()]
    );
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_each_of_several_targets_does_as_well_as_alone_and_answers_every_query() {
    let (data, test) = (unlike_targets(200, 1), unlike_targets(300, 2));
    let only =
        |data: &Dataset, target: usize| Dataset::new(data.x().to_owned(), data.y().select(Axis(1), &[target])).unwrap();
    let fitted = Fitted::from_bytes(&quick().depth(1).fit(&data).unwrap().to_bytes().unwrap()).unwrap();
    for (target, scores) in fitted.evaluate(&test, 0.95).unwrap().targets.iter().enumerate() {
        let alone = quick().depth(1).fit(&only(&data, target)).unwrap().evaluate(&only(&test, target), 0.95).unwrap();
        assert!(scores.crps < 1.05 * alone.crps.unwrap(), "{scores:?} against {alone:?}");
    }
    let sentences = fitted.summary().check.as_ref().unwrap().sentences.join(" ");
    assert!(sentences.contains("as real, under") && sentences.contains("on a log scale, under"), "{sentences}");

    let x = normal(2, 4, 5) * 0.6;
    let latent = |step: f64| fitted.predict_latent(&(&x + &array![0.0, step, 0.0, 0.0])).unwrap();
    let slopes = fitted.input_gradients(&x).unwrap().mean.index_axis_move(Axis(2), 1);
    assert_close(&slopes, &((latent(1e-6).mean() - latent(-1e-6).mean()) / 2e-6).slice_move(s![.., ..2]), 1e-4);
    let draws = fitted.sampler().draws(1_000).targets(&x, RowData::new()).unwrap();
    let (means, moments) = (fitted.predict(&x).unwrap().mean(), fitted.sampler().moments(&x).unwrap());
    for target in 0..2 {
        assert_mean(draws.slice(s![.., 0, target]), means[[0, target]], "the mean of a target's draws");
        assert!(
            (moments.mean[[0, target]] - latent(0.0).mean()[[0, target]]).abs() < 0.5 * latent(0.0).sd()[[0, target]]
        );
    }

    let again = FitOptions::new().threads(1).plan(plan_of(&fitted).unwrap().unwrap()).fit(&data).unwrap();
    assert_eq!(again.predict(&x).unwrap().sd(), fitted.predict(&x).unwrap().sd());
    assert!(
        fitted.without_rows().unwrap().is_some_and(|alone| !alone.holds_rows() && alone.specialists().count() == 2)
    );
    assert_eq!(quick().steps(3).refit(&fitted, &data).unwrap().specialists().count(), 2);
}

#[test]
fn sharpening_raises_the_odds_to_a_power() {
    let (data, x) = (classes(40, 1), normal(3, 3, 2));
    let fitted = quick_fit(small(Family::Gp).likelihood(Bernoulli::new()), &data, 60);
    let odds =
        |fitted: &Fitted| fitted.predict(&x).unwrap().mean().map_axis(Axis(1), |p| p[1] / p[0]).insert_axis(Axis(1));
    assert_close(&odds(&fitted.clone().sharpened(3.0).unwrap()), &odds(&fitted).powi(3), 1e-9);
    assert_error(fitted.sharpened(0.0), &["`sharpness` must be positive"]);
}

#[test]
fn sharpening_divides_a_variance_and_keeps_the_mean() {
    let (data, x) = (regression(30, 1), normal(3, 2, 2));
    let fitted = quick_fit(small(Family::Gp), &data, 20);
    let [plain, sharp] = [fitted.clone(), fitted.sharpened(4.0).unwrap()].map(|model| model.predict(&x).unwrap());
    assert_close(&sharp.mean(), &plain.mean(), 1e-12);
    assert_close(&(sharp.sd() * 2.0), &plain.sd(), 1e-12);
}

#[test]
fn a_plan_whose_companions_make_no_mixture_is_refused() {
    let plan = || Plan::new(small(Family::Gp).build().unwrap(), &Vi::new().steps(1));
    let fit = |plan: Plan| FitOptions::new().plan(plan).fit(&regression(20, 1));
    assert_error(fit(plan().mixed_with("other", 1.0, plan())), &["less than one"]);
    assert_error(fit(plan().mixed_with("twin", 0.2, plan()).mixed_with("twin", 0.2, plan())), &["named `twin`"]);
    let mut for_none = plan().mixed_with("other", 0.5, plan());
    for_none.procedure.companions[0].target = Some("z".into());
    assert_error(fit(for_none), &["`z`", "not one of several targets"]);
}

#[test]
fn spare_time_tries_further_members() {
    let mut titles = Vec::new();
    let (data, options) = (classes(30, 1), quick().steps(3).time(Duration::from_secs(100_000)));
    let note = |event: dkp_models::FitEvent<'_>| {
        if let dkp_models::FitEvent::Trial(title, _) = event {
            titles.push(title.to_owned());
        }
        std::ops::ControlFlow::Continue(())
    };
    options.start(&data).unwrap().run(note).unwrap();
    assert!(["a forest of 8 levels", "depth 2"].iter().all(|wanted| titles.iter().any(|title| title == wanted)));
}

/// The expected values were printed by the version that wrote the files.
#[test]
fn the_frozen_mixtures_predict_as_they_did() {
    for (bytes, expected) in [
        (&include_bytes!("../fixtures/companions-model-v4.dkp")[..], array![[0.76333482, 0.23666518]]),
        (include_bytes!("../fixtures/specialists-model-v4.dkp"), array![[0.36922875, 3.00180085]]),
    ] {
        let fitted = Fitted::from_bytes(bytes).unwrap();
        let row =
            table("day,note,dose\n2024-02-03T00:30+02:00,The lid was CRACKED,0.4\n").unwrap().inputs(fitted.schema());
        assert_close(&fitted.predict(&row.unwrap().all().unwrap().inputs).unwrap().mean(), &expected, 1e-6);
    }
}
