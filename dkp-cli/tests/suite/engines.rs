//! `--engine` and `--objective`.

use crate::desk::Desk;

#[test]
fn a_sampled_model_serves_every_command() {
    let desk = Desk::new();
    let rows = (0..10).map(|row| format!("{row},{}\n", f64::from(row * row).sin() + f64::from(row)));
    desk.write_rows("few.csv", "x,y", rows);
    let notes = desk.notes("fit few.csv --target y --model gp --engine nuts -o m.dkp");
    assert!(
        ["plain form", "has converged", "R̂", "diverged", "m.dkp.draws.json"].iter().all(|words| notes.contains(words)),
        "{notes}"
    );

    assert!(notes.contains("`arviz.from_dict({group: {name: numpy.array(draws)") && !notes.contains("from_json"));

    let draws: serde_json::Value = serde_json::from_slice(&desk.read("m.dkp.draws.json")).unwrap();
    let convergence = &desk.json("inspect m.dkp --json")["convergence"];
    for variable in [&draws["posterior"]["likelihood.variance"], &draws["sample_stats"]["diverging"]] {
        assert_eq!(variable[3].as_array().unwrap().len(), convergence["draws"]);
    }
    assert!(desk.json("evaluate m.dkp few.csv --json")["r2"].as_f64().unwrap() > 0.9);
    assert_eq!(desk.columns("predict m.dkp few.csv --quantiles 0.1 --novelty")["q_0.1"].len(), 10);
    desk.ok("sample m.dkp few.csv --with-noise");
    desk.ok("suggest m.dkp --maximise --count 2");
    desk.ok("report m.dkp few.csv -o report.html");
    assert!(desk.text("report.html").contains("has converged"));

    let short = desk.json("fit few.csv --target y --model dwp --engine nuts --steps 20 --chains 2 --json -o m.dkp");
    assert_eq!((&short["converged"], &short["convergence"]["chains"]), (&false.into(), &2.into()));
}

#[test]
fn engines_take_their_own_options() {
    let (desk, fit) = (Desk::new(), "fit numbers.csv --target y --model dwp --steps 3 -o m.dkp");
    desk.ok(&format!("{fit} --objective importance-weighted:draws=3"));
    desk.ok("fit numbers.csv --target y --model dkm --engine dkm --steps 3 -o m.dkp");
    desk.fails(&format!("{fit} --engine dkm"), "random");
    desk.fails(&format!("{fit} --engine nuts --resume"), "--resume");
    desk.fails(&format!("{fit} --engine nuts --precision f32"), "double precision");
    desk.fails(&format!("{fit} --engine nuts --width 50 --depth 3"), "at most 5000 unknowns");
    desk.fails(&format!("{fit} --chains 2"), "--chains");
}
