//! Counts of rows, new categories, and the scores that suit each kind of target, from the command line.

use crate::desk::Desk;

fn noise(row: u32) -> f64 {
    f64::from(row * row).sin()
}

/// The first word of each line.
fn names(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.split(' ').next()).collect()
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_a_table_of_counts_is_fitted_and_compared_as_its_rows_would_be() {
    let desk = Desk::new();
    desk.write("counts.csv", "dose,n,y\n1,10,dead\n1,90,alive\n2,50,dead\n2,50,alive\n3,80,dead\n3,20,alive\n");
    let check = &desk.json("fit counts.csv --target y --repeats n --depth 1 -o m.dkp --json")["check"];
    assert_eq!((check["copies"].as_u64(), check["held_out_rows"].as_u64()), (Some(0), Some(120)));
    let chances = &desk.columns("predict m.dkp counts.csv")["p_dead"];
    assert!(
        [(0, 0.1), (2, 0.5), (4, 0.8)].iter().all(|&(row, share)| (chances[row] - share).abs() < 0.05),
        "{chances:?}"
    );
    assert!(desk.ok("evaluate m.dkp counts.csv").contains("`dead`, the rarest class"));

    // The shares themselves have a log loss of 0.506.
    let comparison = desk.json("compare counts.csv --target y --repeats n --folds 2 --inducing 3 --steps 200 --json");
    let scores =
        Vec::from_iter(comparison["models"].as_array().unwrap().iter().map(|it| it["test_ll"]["mean"].as_f64()));
    assert!(scores.iter().all(|score| score.unwrap() > -0.6), "{comparison}");

    desk.write("shares.csv", "dose,n,y\n1,0.5,dead\n2,1,alive\n");
    desk.fails("fit shares.csv --target y --repeats n -o m.dkp", "line 2, column `n`: 0.5 is not a whole number");
}

#[test]
fn a_refit_learns_a_new_category_and_a_new_gap() {
    let desk = Desk::new();
    let line = |row: u32| {
        let (site, x) = (row / 12, f64::from(row).cos());
        let cell = if row == 40 { String::new() } else { x.to_string() };
        format!("s{site},{cell},{}\n", [0.0, 1.0, -1.0, 5.0][site as usize] + 0.2 * x + 0.05 * noise(row))
    };
    for (name, rows) in [("old.csv", 0..36), ("all.csv", 0..48), ("new.csv", 36..38)] {
        desk.write_rows(name, "site,x,y", rows.map(line));
    }
    desk.ok("fit old.csv --target y --depth 1 -o old.dkp");
    assert!(desk.columns("predict old.dkp new.csv")["sd"][0] > 1.0);
    assert!(desk.ok("report old.dkp all.csv -o -").contains("Input relevance"));

    assert!(!desk.notes("fit all.csv --from old.dkp -o new.dkp").contains("warning"));
    let columns = desk.columns("predict new.dkp new.csv");
    assert!((columns["mean"][0] - 5.0).abs() < 0.3 && columns["sd"][0] < 0.3, "{columns:?}");
}

#[test]
fn censored_targets_and_several_targets_get_the_scores_that_suit_them() {
    let desk = Desk::new();
    let line = |row: u32| {
        let (x, y) = (f64::from(row).cos(), f64::from(row).cos() + 0.2 * noise(row));
        format!("{x},{},{},{}\n", y.min(0.3), u8::from(y > 0.3), 1_000.0 * y)
    };
    desk.write_rows("t.csv", "x,y,cut,z", (0..40).map(line));
    desk.ok("fit t.csv --target y --features x --right-censored cut --depth 1 --steps 20 -o m.dkp");
    assert_eq!(names(&desk.ok("evaluate m.dkp t.csv")), ["rows", "censored", "test_ll", "concordance", "coverage"]);
    assert!(desk.json("evaluate m.dkp t.csv --json")["concordance"].as_f64().unwrap() > 0.85);
    let page = desk.ok("report m.dkp t.csv -o -");
    assert!(page.contains("of the pairs in the right order") && !page.contains("RMSE"));

    desk.ok("fit t.csv --target y,z --features x --depth 1 --steps 20 -o m.dkp");
    assert_eq!(names(&desk.ok("evaluate m.dkp t.csv")).iter().filter(|&&name| name == "rmse").count(), 2);
    assert!(desk.ok("report m.dkp t.csv -o -").contains("typical error (RMSE) of z"));
}
