//! Fitting, predicting and failing, on plain tables.

use crate::desk::Desk;
use dkp_models::prelude::*;
use std::process::Stdio;

const QUICK: &str = "--steps 400 --samples 2 --learning-rate 0.03";

#[test]
fn every_preset_fits_saves_loads_and_predicts_and_its_spec_rebuilds_it() {
    let desk = Desk::new();
    for preset in ["gp", "nngp", "dgp", "dwp", "diwp", "dkm"] {
        for (data, likelihood) in [("numbers.csv", "heavy-tailed"), ("classes.csv", "categorical")] {
            desk.ok(&format!("fit {data} --target y --model {preset} --inducing 10 {QUICK} -o preset.dkp"));
            let (predictions, scores) = (
                desk.ok(&format!("predict preset.dkp {data}")),
                desk.json(&format!("evaluate preset.dkp {data} --json")),
            );
            assert_eq!(predictions.lines().count(), 61);
            if data == "numbers.csv" {
                assert!(
                    predictions.starts_with("mean,sd,lower,upper\n") && scores["rmse"].as_f64().unwrap() < 2.5,
                    "{preset}: {scores}"
                );
            } else {
                assert!(
                    predictions.starts_with("label,p_=1+1,\"p_low, very\",p_top\n") && predictions.contains("\n'=1+1,")
                );
                assert!(scores["accuracy"].as_f64().unwrap() > 0.85, "{preset}: {scores}");
            }

            desk.write("spec.toml", desk.ok(&format!("spec --model {preset} --inducing 10 --likelihood {likelihood}")));
            let plan = desk.ok("spec preset.dkp");
            assert!(plan.as_bytes().starts_with(&desk.read("spec.toml")), "{plan}");
            desk.write("plan.toml", plan);
            desk.ok(&format!("fit {data} --target 3 --spec plan.toml --threads 1 -o spec.dkp"));
            assert_eq!(desk.ok(&format!("predict spec.dkp {data}")), predictions, "{preset} on {data}");
        }
    }
}

#[test]
fn a_new_process_predicts_bit_for_bit() {
    let desk = Desk::new();
    let data = Table::open(desk.path("numbers.csv")).unwrap().dataset(&Columns::targets(["y"])).unwrap();
    let fitted =
        Vi::new().steps(20).fit(&Preset::new(Family::Dwp).depth(3).inducing(8).build().unwrap(), &data).unwrap();
    fitted.save(desk.path("model.dkp")).unwrap();
    let prediction = fitted.predict(data.x()).unwrap();
    let interval = prediction.interval(0.5).unwrap();
    let parts = [prediction.mean(), prediction.sd(), interval.lower, interval.upper];

    desk.ok("predict model.dkp numbers.csv --level 0.5 -o out.csv");
    let text = desk.text("out.csv");
    let found: Vec<f64> =
        text.lines().skip(1).flat_map(|line| line.split(',')).map(|cell| cell.parse().unwrap()).collect();
    assert_eq!(found, (0..60).flat_map(|row| parts.each_ref().map(|part| part[[row, 0]])).collect::<Vec<_>>());
}

#[test]
fn other_shapes_of_problem() {
    let desk = Desk::new();
    let header = |line: &str| desk.ok(line).lines().next().unwrap().to_owned();
    desk.ok("fit numbers.csv --target y --target b --inducing 5 --steps 5 -o two.dkp");
    assert_eq!(header("predict two.dkp numbers.csv"), "mean_y,sd_y,lower_y,upper_y,mean_b,sd_b,lower_b,upper_b");

    desk.ok("fit numbers.csv --target y --model dkm --full-rank --steps 60 -o full.dkp");
    assert!(desk.json("evaluate full.dkp numbers.csv --json")["rmse"].as_f64().unwrap() < 0.5);
    assert_eq!(header("sample full.dkp numbers.csv --draws 2"), "draw_1,draw_2");

    desk.write("binary.txt", "0.1 0\n0.2 0\n0.9 1\n1.0 1\n");
    desk.ok("fit binary.txt --target 2 --likelihood bernoulli --inducing 3 --steps 5 --precision f32 -o binary.dkp");
    assert_eq!(header("predict binary.dkp binary.txt"), "label,p_0,p_1");

    desk.ok("fit numbers.csv --target y --error-bars b --inducing 5 --steps 5 -o bars.dkp");
    let inspected = desk.json("inspect bars.dkp --json");
    assert!(
        inspected["inputs"] == serde_json::json!(["a"]) && inspected["error_bars"][0] == "b" && inspected["steps"] == 5
    );
    assert!(desk.ok("inspect bars.dkp").contains("likelihood.variance"));
}

#[test]
fn each_fault_gets_one_line_and_loses_nothing() {
    let desk = Desk::new();
    desk.ok("fit numbers.csv --target y --inducing 3 --steps 1 -o model.dkp");
    desk.write("bad.csv", "a,b,y\n1,2,3\n4,five,6\n7,8,9\n");
    desk.write("short.csv", "a,c\n1,2\n");
    desk.write("out.csv", "precious");
    let model = desk.read("model.dkp");
    for (line, words) in [
        ("fit absent.csv --target y -o model.dkp", "cannot read absent.csv"),
        ("fit numbers.csv --target z -o model.dkp", "no column `z`"),
        ("fit bad.csv --target y -o model.dkp", "bad.csv, line 3, column `b`: `five` is not a number"),
        (
            "fit numbers.csv --target y --model dwp --posterior inverse-wishart -o model.dkp",
            "hidden1: the `wishart` prior needs",
        ),
        ("fit numbers.csv --target y --model dpw -o model.dkp", "no preset `dpw`"),
        ("fit numbers.csv --target y --kernel rbf -o model.dkp", "`squared-exponential`"),
        ("fit numbers.csv --target y --depth 0 -o model.dkp", "at least 1"),
        ("fit numbers.csv --target y --inducing 0 -o model.dkp", "between 1 and 10000"),
        ("fit numbers.csv --target y --likelihood poisson -o model.dkp", "not a count"),
        ("fit classes.csv --target y --model gp --full-rank -o model.dkp", "needs Gaussian noise"),
        ("fit numbers.csv --target y -o absent/model.dkp", "cannot write absent/model.dkp"),
        ("fit numbers.csv --target y -o numbers.csv", "would be lost"),
        ("predict numbers.csv numbers.csv", "not a dkp model"),
        ("predict model.dkp short.csv", "no column `b`"),
        ("predict model.dkp bad.csv -o out.csv", "line 3"),
        ("benchmark uci absent", "data.txt"),
    ] {
        desk.fails(line, words);
    }
    assert!(desk.read("model.dkp") == model && desk.read("out.csv") == b"precious");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let desk = Desk::new();
    desk.ok("fit numbers.csv --target y --model gp --inducing 3 --steps 1 -o model.dkp");
    desk.write("long.csv", "1,2\n".repeat(20_000));
    let mut child =
        desk.command("predict model.dkp long.csv").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn the_uci_benchmark_scores_in_the_original_units() {
    let desk = Desk::new();
    let lines = |numbers: std::ops::Range<usize>| numbers.map(|number| format!("{number}\n")).collect::<String>();
    for (stem, numbers) in [("features", 0..1), ("target", 1..2), ("train_3", 0..30), ("test_3", 30..40)] {
        desk.write(&format!("index_{stem}.txt"), lines(numbers));
    }
    let [plain, scaled] = [1.0, 100.0].map(|scale| {
        let row = |row: i32| format!("{} {} 7\n", f64::from(row).sin(), scale * f64::from(row).sin().exp());
        desk.write("data.txt", (0..40).map(row).collect::<String>());
        desk.json("benchmark uci . --splits 3 --inducing 5 --steps 30 --json")
    });
    let gap = |key: &str, scale: f64| scaled[key].as_f64().unwrap() - scale * plain[key].as_f64().unwrap();
    assert!(plain["split"] == 3 && plain["ms_per_step"].as_f64().unwrap() > 0.0);
    assert!(
        gap("elbo", 1.0).abs() < 1e-6
            && gap("rmse", 100.0).abs() < 1e-4
            && (gap("test_ll", 1.0) + 100f64.ln()).abs() < 1e-6
    );
    desk.fails("benchmark uci . --splits 3-4", "index_train_4.txt");
}

#[test]
fn the_demo_runs_anywhere() {
    let desk = Desk::new();
    let table = desk.ok("demo --steps 3");
    assert!(
        table.contains("95% coverage")
            && table.contains("shallow")
            && table.contains("deep Wishart")
            && !table.contains("NaN")
    );
    assert_eq!(desk.ok("demo --print-data").lines().count(), 1_031);
}

#[test]
fn a_row_of_results_that_mixes_thread_counts_shows_a_rounded_mean() {
    let desk = Desk::new();
    let run = |set: &str, split: usize, threads: usize| {
        let run = serde_json::json!({
            "defaults": false, "set": set, "depth": 2, "model": "gw", "flags": "", "split": split, "threads": threads,
            "elbo": 0, "test_ll": 0, "rmse": 1, "coverage": 1, "ms_per_step": 1, "seconds": 10,
        });
        format!("{run}\n")
    };
    desk.write("results.jsonl", [run("a", 0, 1), run("a", 1, 1), run("a", 2, 2), run("b", 0, 2)].concat());
    let table = desk.ok("benchmark table . --show");
    assert!(table.contains("| 10 × 1.3 |\n") && table.ends_with("| 10 × 2 |\n"), "{table}");
}
