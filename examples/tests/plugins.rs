//! Plug-ins are checked, trained, saved and named on the command line as built-ins are.

use dkp_examples::{Bell, Laplace, TiltedWishart, step_data};
use dkp_models::prelude::*;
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
fn the_command_line_takes_plug_ins_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let [data, spec, model] =
        ["data.csv", "spec.toml", "model.dkp"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&data, "x,y\n0,1\n1,2\n2,0\n").unwrap();
    let flags = ["--kernel", "bell", "--posterior", "tilted-wishart", "--likelihood", "laplace", "--inducing", "3"];
    assert_eq!(dkp_cli::run(["dkp", "spec", "-o", &spec].into_iter().chain(flags)), ExitCode::SUCCESS);
    assert_eq!(
        dkp_cli::run(["dkp", "fit", &data, "--target", "y", "--spec", &spec, "--steps", "5", "-o", &model]),
        ExitCode::SUCCESS
    );
    let expected = Preset::new(Family::Dwp)
        .adaptive()
        .cautious()
        .inducing(3)
        .kernel(Bell {})
        .posterior(TiltedWishart {})
        .likelihood(Laplace {});
    assert_eq!(*Fitted::load(&model).unwrap().model(), expected.build().unwrap());
}
