//! Tables as people have them, from the file to the predictions.

use crate::desk::Desk;

fn trial(desk: &Desk) {
    let row = |row: i32| {
        let (site, dose) = (["<script>", "=1+1", "plain"][row as usize % 3], f64::from(row % 7) + 0.5);
        let shown = if row == 4 { String::new() } else { dose.to_string() };
        format!("s{row};{site};{shown};{}\r\n", dose + f64::from(10 * (row % 3))).replace('.', ",")
    };
    desk.write(
        "trial.csv",
        format!("Field trial;;;\r\nname;site;dose, mg;y\r\n{}s99;plain;1;\r\n", (0..42).map(row).collect::<String>()),
    );
}

#[test]
fn gaps_in_a_row_that_is_left_out_do_not_make_a_useless_input() {
    let desk = Desk::new();
    let rows = (0..12).map(|row| format!("{row},7,{}\n", row % 5)).chain([",7,\n".to_owned()]);
    desk.write_rows("rows.csv", "a,b,y", rows);
    let notes = desk.notes("fit rows.csv --target y --model gp --steps 2 --no-check -o model.dkp");
    assert!(notes.contains("will have no effect: `b`\n"), "{notes}");
}

#[test]
fn a_spreadsheet_export_is_read_explained_and_predicted() {
    let desk = Desk::new();
    trial(&desk);
    let notes = desk.notes("fit trial.csv --target y --model gp --inducing 12 --steps 400 -o model.dkp");
    for words in [
        "42 row(s), split at semicolons",
        "decimal commas",
        "categories: site (3)",
        "identifiers",
        "1 missing cell(s)",
        "1 row(s) have no target",
        "MB of memory",
    ] {
        assert!(notes.contains(words), "{words}: {notes}");
    }
    desk.write("new.csv", "\"dose, mg\",=cmd,site\n2.5,@home,=1+1\n2.5,-3,elsewhere\n");
    let line = "predict model.dkp new.csv --keep =cmd,site";
    let (text, notes) = (desk.ok(line), desk.notes(line));
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        [&rows[0][4..], &rows[1][4..], &rows[2][4..]],
        [["'=cmd", "site"], ["'@home", "'=1+1"], ["-3", "elsewhere"]]
    );
    assert!((rows[1][0].parse::<f64>().unwrap() - 12.5).abs() < 1.0 && notes.contains("`elsewhere`"), "{text}{notes}");

    assert_eq!(desk.shell(r#"cat new.csv | "$0" predict model.dkp - --keep =cmd,site > piped.csv"#).0, Some(0));
    assert_eq!(desk.text("piped.csv"), text);
}

#[test]
fn a_kept_column_never_shares_its_name_with_another() {
    let desk = Desk::new();
    desk.write("t.csv", "sd,data_sd,y\n1,4,2.5\n2,6,3.5\n3,5,1.5\n4,9,0.5\n");
    desk.ok("fit t.csv --target y --model gp --steps 0 -o model.dkp");
    let text = desk.ok("predict model.dkp t.csv --keep data_sd,sd,y");
    assert!(text.starts_with("mean,sd,lower,upper,data_sd,data_data_sd,y\n") && text.ends_with(",9,4,0.5\n"), "{text}");
}

#[test]
fn flags_choose_the_columns_and_settle_what_is_unclear() {
    let desk = Desk::new();
    let inputs = |line: &str| {
        desk.ok(&format!("fit t.csv --target y {line} --steps 0 -o model.dkp"));
        desk.json("inspect model.dkp --json")["inputs"].to_string()
    };
    desk.write("t.csv", "day;size;grade;y\n01/02/2024;1.234;1;5\n02/02/2024;2.345;2;6\n");
    desk.fails("fit t.csv --target y -o model.dkp", "--dates day-first");
    desk.fails("fit t.csv --target y --dates day-first -o model.dkp", "--decimal comma");
    assert_eq!(inputs("--dates day-first --decimal comma --delimiter semicolon"), r#"["day","size","grade"]"#);
    assert_eq!(inputs("--ignore day,size --categorical grade"), r#"["grade=2"]"#);
    assert_eq!(inputs("--features grade"), r#"["grade"]"#);
}

#[test]
fn a_design_loop_gets_gradients_a_covariance_and_a_warm_refit() {
    let desk = Desk::new();
    desk.ok("fit numbers.csv --target y --model dkm --inducing 8 --steps 200 -o model.dkp");
    desk.write("near.csv", "a,b\n0.1,0.2\n0.1001,0.2\n");
    let line = "predict model.dkp near.csv --latent --gradients";
    assert!(desk.ok(line).contains("upper_f2,d_mean/d_a,d_mean/d_b,d_variance/d_a,d_variance/d_b\n"));
    let marginal = desk.columns(line);
    assert!(((marginal["mean_f1"][1] - marginal["mean_f1"][0]) / 1e-4 / marginal["d_mean/d_a"][0] - 1.0).abs() < 1e-3);
    let line = "sample model.dkp near.csv --covariance";
    assert!(desk.ok(line).starts_with("f1_mean,f1_covariance_1,f1_covariance_2,f2_mean"));
    let joint = &desk.columns(line)["f1_covariance_1"];
    assert!((joint[0] / marginal["sd_f1"][0].powi(2) - 1.0).abs() < 1e-6 && joint[1] > 0.99 * joint[0]);

    desk.ok("fit numbers.csv --from model.dkp --steps 0 -o warm.dkp");
    assert_eq!(desk.ok("predict warm.dkp near.csv"), desk.ok("predict model.dkp near.csv"));
}

#[test]
fn the_results_table_runs_nothing_twice() {
    let desk = Desk::new();
    for (name, text) in [
        ("data", "1 2\n2 3\n3 5\n4 4\n"),
        ("index_features", "0"),
        ("index_target", "1"),
        ("index_train_0", "0\n1\n2"),
        ("index_test_0", "3"),
    ] {
        desk.write(&format!("yacht/{name}.txt"), text);
    }
    let line = "benchmark table . --sets yacht --depths 5 --posteriors dgp,gw --inducing 3 --steps 2";
    let table = desk.ok(line);
    assert!(table.lines().count() == 4 && table.contains("(1.46)") && table.contains("(1.59)"), "{table}");
    assert!(desk.notes(line).is_empty() && desk.ok("benchmark table . --show") == table);
}
