//! The report, the comparison, the help and the tutorial.

use crate::desk::Desk;

#[test]
fn a_report_has_every_figure_needs_no_other_file_and_keeps_text_as_text() {
    let desk = Desk::new();
    let common = [
        "Input relevance",
        "One input at a time",
        "its kernel, and its Gram matrix",
        "The training curve",
        "&lt;script&gt;",
    ];
    for (data, own) in [
        ("numbers.csv", &["Predicted against observed", "Calibration", "Residuals"][..]),
        ("classes.csv", &["confusion matrix", "reliability diagram", "<th>=1+1</th>"]),
    ] {
        let text = desk.text(data);
        desk.write("t.csv", text.replace("a,b,y", "<script>,b,<script>y").replace("top", "</td><script>"));
        desk.ok("fit t.csv --target 3 --inducing 6 --steps 30 -o model.dkp");
        desk.ok("report model.dkp t.csv -o page.html");
        let page = desk.text("page.html");
        common.iter().chain(own).for_each(|words| assert!(page.contains(words), "{words}"));
        // A picture's encoding can spell anything.
        let text = String::from_iter(page.split('"').filter(|part| !part.starts_with("data:")));
        assert!(!text.contains("<script") && !text.contains("NaN") && !text.contains("href"));
        assert_eq!(page.matches("src=").count(), page.matches("src=\"data:").count());
    }
    desk.write("one.csv", "a,y\n1,5\n");
    desk.ok("fit one.csv --target y --steps 0 -o model.dkp");
    desk.ok("report model.dkp one.csv");
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_a_comparison_says_when_a_line_is_enough_and_when_it_is_not() {
    let desk = Desk::new();
    let rows = (0..48).map(|row| (f64::from(row * row).sin(), f64::from(row * row * row).sin()));
    desk.write_rows("line.csv", "a,y", rows.map(|(a, noise)| format!("{a},{}\n", 3.0 * a + 0.5 * noise)));
    let line = desk.ok("compare line.csv --target y --folds 3 --inducing 6 --steps 400");
    assert!(
        line.contains("±") && (line.contains("wins: the linear model") || line.contains("Use the linear model")),
        "{line}"
    );
    let curve = desk.json("compare numbers.csv --target y --models dkm --folds 3 --inducing 10 --steps 400 --json");
    let behind = &curve["models"][0]["behind_best"];
    assert!(
        curve["models"][2]["model"] == "dkm" && behind["mean"].as_f64() > behind["se"].as_f64().map(|se| 3.0 * se),
        "{curve}"
    );
    assert!(desk.ok("compare classes.csv --target y --folds 2 --inducing 5 --steps 5").contains("accuracy"));
}

#[test]
fn a_default_fit_ends_with_its_check_in_sentences_and_as_json() {
    let desk = Desk::new();
    let line = |row: i32| format!("{},{}\n", f64::from(row * row).sin(), if row == 4 { 9_999 } else { row * row % 7 });
    desk.write_rows("counts.csv", "a,y", (0..60).map(line));
    let fit = "fit counts.csv --target y --steps 20 -o model.dkp";
    let (notes, json) = (desk.notes(fit), desk.json(&format!("{fit} --json")));
    let check = &json["check"];
    assert!(json["finished"] == true && check["held_out_rows"] == 59 && check["linear_rmse"].as_f64() > Some(0.0));
    assert!(check["sentences"].as_array().unwrap().iter().all(|it| notes.contains(it.as_str().unwrap())), "{notes}");
    assert!(
        notes.contains("These inputs say almost nothing about y.") && notes.contains("y = 9999 in row 5"),
        "{notes}"
    );

    // Whichever likelihood was chosen, the signal keeps its name, and a target that it could not give is still scored.
    assert!(desk.ok("predict model.dkp counts.csv --latent").starts_with("mean_f1,"));
    assert!(desk.ok("sample model.dkp counts.csv --draws 1").starts_with("f1_draw_1"));
    desk.write("odd.csv", "a,y\n0.1,2.5\n0.2,-1\n");
    assert!(desk.json("evaluate model.dkp odd.csv --json")["rmse"].as_f64() > Some(0.0));
    assert!(desk.notes("fit counts.csv --from model.dkp --steps 2 -o again.dkp").contains("y = 9999 in row 5"));
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let desk = Desk::new();
    for command in ["", "fit", "predict", "evaluate", "report", "compare", "sample", "spec", "inspect", "completions"] {
        assert!(desk.ok(&format!("{command} --help")).contains("Examples:"), "{command}");
    }
    ["bash", "zsh", "fish"]
        .into_iter()
        .for_each(|shell| assert!(desk.ok(&format!("completions {shell}")).contains("split-column")));
}

#[test]
fn a_fit_that_needed_extra_jitter_says_so() {
    let desk = Desk::new();
    // On two columns, a linear kernel between twenty points has rank two.
    let spec = r#"
        jitter = 0.0
        input = { type = "ard", inducing = 20 }
        output = { kernel = { type = "linear" }, readout = { type = "sparse-gaussian" } }
        likelihood = { type = "gaussian" }
    "#;
    desk.write("singular.toml", spec);
    let words = "3 factorisation(s) in 3 step(s) needed extra jitter, at most 1e-10 of the mean diagonal";
    let notes = desk.notes("fit numbers.csv --target y --spec singular.toml --steps 3 -o model.dkp");
    assert!(notes.contains(words), "{notes}");
    assert!(desk.ok("inspect model.dkp").contains(words));
    assert_eq!(desk.json("inspect model.dkp --json")["extra_jitter"]["steps"], 3);

    assert!(!desk.notes("fit numbers.csv --target y --inducing 5 --steps 3 -o model.dkp").contains("jitter"));
}
