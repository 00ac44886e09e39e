//! Plug-ins are checked, trained, saved and named on the command line as built-ins are.

use dkp_examples::{Bell, Laplace, Lion, TiltedWishart, step_data};
use dkp_models::prelude::*;
use std::ops::ControlFlow;
use std::process::ExitCode;

#[test]
fn the_plug_ins_conform() {
    assert_eq!(conformance::check_kernel(&Bell {}), Ok(()));
    assert_eq!(conformance::check_likelihood(&Laplace {}), Ok(()));
    for width in [1, 2, 6] {
        assert_eq!(conformance::check_pair(&Wishart::new(width), &TiltedWishart {}), Ok(()));
    }
}

#[test]
fn a_plug_in_kernel_trains_as_the_built_in_with_its_formula() {
    let (data, preset) = (step_data(50, 2).unwrap(), Preset::new(Family::Dwp).inducing(6));
    let [plug_in, built_in] = [preset.clone().kernel(Bell {}), preset].map(|preset| {
        Vi::new().steps(30).fit(&preset.build().unwrap(), &data).unwrap().predict(data.x()).unwrap().mean()
    });
    assert!((plug_in - built_in).iter().all(|gap| gap.abs() < 1e-6));
}

#[test]
fn the_default_fit_has_honest_intervals_under_a_plug_in_likelihood() {
    let all = step_data(520, 2).unwrap();
    let [train, test] = [0..120, 120..520].map(|rows| all.select(&Vec::from_iter(rows)).unwrap());
    let scores =
        FitOptions::new().likelihood(Laplace {}).threads(1).fit(&train).unwrap().evaluate(&test, 0.95).unwrap();
    // The noise alone has an RMSE of 0.07, and each row on the wrong side of the step adds 0.01 to its square.
    assert!(scores.rmse < Some(0.25) && scores.coverage > Some(0.9), "{scores:?}");
}

#[test]
fn the_command_line_takes_plug_ins_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let [data, spec, model] =
        ["data.csv", "spec.toml", "model.dkp"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&data, "x,y\n0,1\n1,2\n2,0\n").unwrap();
    let flags = "--model dwp --kernel bell --posterior tilted-wishart --likelihood laplace --inducing 3".split(' ');
    assert_eq!(dkp_cli::run(["dkp", "spec", "-o", &spec].into_iter().chain(flags)), ExitCode::SUCCESS);
    assert_eq!(
        dkp_cli::run(["dkp", "fit", &data, "--target", "y", "--spec", &spec, "--steps", "5", "-o", &model]),
        ExitCode::SUCCESS
    );
    let expected = Defaults::for_shape(1_000, 8)
        .preset(Family::Dwp)
        .inducing(3)
        .kernel(Bell {})
        .posterior(TiltedWishart {})
        .likelihood(Laplace {});
    assert_eq!(*Fitted::load(&model).unwrap().model(), expected.build().unwrap());
}

#[test]
fn a_plug_in_optimiser_learns_and_resumes_exactly_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.checkpoint");
    let data = step_data(60, 2).unwrap();
    let model = Preset::new(Family::Dwp).inducing(6).build().unwrap();
    let lion = Vi::new().optimiser(Lion { betas: (0.9, 0.99) }).steps(60).batch(25).samples(2);

    for precision in [Precision::F64, Precision::F32] {
        let engine = lion.clone().precision(precision);
        let unbroken = engine.fit(&model, &data).unwrap();

        let mut trainer = engine.trainer(&model, &data).unwrap();
        let at_start = trainer.objective(50).unwrap().total();
        for _ in 0..23 {
            trainer.step().unwrap();
        }
        trainer.checkpoint().save(&path).unwrap();
        let mut resumed = Vi::new().resume(&Checkpoint::load(&path).unwrap(), &data).unwrap();
        resumed.run(|_| ControlFlow::Continue(())).unwrap();

        assert!(resumed.fitted().to_bytes().unwrap() == unbroken.to_bytes().unwrap(), "in {precision}");
        assert!(resumed.objective(50).unwrap().total() > at_start + 1.0, "in {precision}");
    }
}

#[test]
fn lion_first_moves_each_entry_by_the_rate_along_its_gradient() {
    let data = step_data(30, 2).unwrap();
    let engine = Dkm::new().optimiser(Lion { betas: (0.9, 0.99) }).learning_rate(0.05);
    let mut trainer = engine.trainer(&Preset::new(Family::Dkm).inducing(4).build().unwrap(), &data).unwrap();
    let start = trainer.parameters().raw().to_vec();
    trainer.step().unwrap();
    for (index, gradient) in trainer.gradient().unwrap().into_iter().enumerate() {
        let expected = if gradient == 0.0 { 0.0 } else { 0.05 * gradient.signum() };
        assert!((trainer.parameters().raw()[index] - start[index] - expected).abs() < 1e-14, "entry {index}");
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn the_plug_ins_train_on_a_card_as_written() {
    let data = step_data(30, 2).unwrap();
    let preset =
        Preset::new(Family::Dwp).inducing(6).kernel(Bell {}).posterior(TiltedWishart {}).likelihood(Laplace {});
    let model = preset.build().unwrap();
    let on_card = Vi::new().optimiser(Lion { betas: (0.9, 0.99) }).samples(2).device(Device::Cuda);
    let mut reference = on_card.clone();
    reference.settings.understudy = Some(dkp_models::tensor::Options::new().reference());
    let [found, expected] = [on_card, reference].map(|engine| {
        let mut trainer = engine.trainer(&model, &data).unwrap();
        [(); 5].map(|()| trainer.step().unwrap().objective)
    });
    assert!(
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6),
        "{found:?} {expected:?}"
    );
}
