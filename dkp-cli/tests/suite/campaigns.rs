//! Campaigns of experiments, from a space and a table of runs.

use crate::desk::Desk;
use std::collections::HashSet;

const SQUARE: &str = "[inputs]\na = { from = 0, to = 1 }\nb = { from = 0, to = 1 }\n[goals]\ny = \"minimise\"\n";
const ROUND: &str = "suggest --space space.toml --runs runs.csv";

fn cells(text: &str) -> Vec<Vec<&str>> {
    text.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

/// Runs a campaign in two inputs from its first design, and gives every run with its results as they were written.
fn campaign(
    desk: &Desk,
    goals: &str,
    [first, rounds]: [usize; 2],
    run: impl Fn(f64, f64) -> String,
) -> Vec<(f64, f64, String)> {
    desk.write("runs.csv", format!("a,b,{goals}\n"));
    let mut runs = Vec::new();
    for round in 0..=rounds {
        let next = desk.columns(&format!("{ROUND} --count {}", if round == 0 { first } else { 2 }));
        runs.extend(next["a"].iter().zip(&next["b"]).map(|(&a, &b)| (a, b, run(a, b))));
        desk.write_rows(
            "runs.csv",
            &format!("a,b,{goals}"),
            runs.iter().map(|(a, b, results)| format!("{a},{b},{results}\n")),
        );
    }
    runs
}

#[test]
fn a_first_design_meets_its_constraints_and_covers_each_input() {
    let desk = Desk::new();
    desk.write(
        "space.toml",
        "\u{feff}[inputs]\r\na = { from = 0, to = 1, step = 0.05 }\r\nb = { from = 0.1, to = 0.6, step = 0.05 }\r\nc = { from = 0, to = 1, step = 0.05 }\r\n\
         dose = { from = 0.001, to = 10, log = true }\r\nmetal = ['tin', 'zinc', '=iron']\r\nsize = [25, 5]\r\nwet = 0.4\r\n\
         [[constraints]]\r\nsum = { a = 1, b = 1, c = 1 }\r\nequals = 1\r\n[[constraints]]\r\nsum = { a = 1, b = -1.5 }\r\nat_most = 0\r\n",
    );
    let line = "suggest --space space.toml --count 12";
    let (text, columns) = (desk.ok(line), desk.columns(line));
    assert!(text.starts_with("a,b,c,dose,metal,size,wet\n"), "{text}");
    for row in cells(&text) {
        let [a, b, c] = [0, 1, 2].map(|column| (row[column].parse::<f64>().unwrap() * 20.0 * 1e9).round() / 1e9);
        assert!(
            a + b + c == 20.0 && a.fract() + b.fract() == 0.0 && a <= 1.5 * b && (2.0..=12.0).contains(&b),
            "{text}"
        );
    }
    let decades = HashSet::<i32>::from_iter(columns["dose"].iter().map(|dose| dose.log10().floor() as i32));
    assert!((-3..=0).all(|decade| decades.contains(&decade)) && columns["wet"] == [0.4; 12], "{text}");
    assert!(
        [",tin,", ",zinc,", ",'=iron,", ",5,", ",25,"].iter().all(|cell| text.matches(cell).count() >= 3),
        "{text}"
    );
}

#[test]
fn a_report_may_go_to_standard_output_but_not_where_the_suggestions_do() {
    let desk = Desk::new();
    desk.write("space.toml", SQUARE);
    let line = "suggest --space space.toml";
    desk.fails(&format!("{line} --report -"), "the same place");
    desk.fails(&format!("{line} --report next.csv -o ./next.csv"), "the same place");
    assert!(desk.ok(&format!("{line} --report - -o next.csv")).contains("</html>"));
    assert!(desk.text("next.csv").starts_with("a,b\n") && !desk.path("-").exists());
}

#[test]
fn a_campaign_finds_the_best_run_within_a_limit_and_reports_it() {
    let desk = Desk::new();
    desk.write("space.toml", format!("{SQUARE}z = {{ at_least = 1 }}\n"));
    // The least a² + b² with a + 2b ≥ 1 is 0.2.
    let runs = campaign(&desk, "y,z", [5, 5], |a, b| format!("{},{}", a * a + b * b, a + 2.0 * b));
    let best =
        runs.iter().filter(|(a, b, _)| a + 2.0 * b >= 1.0).map(|(a, b, _)| a * a + b * b).fold(f64::MAX, f64::min);
    assert!(best < 0.22, "{best}");

    let next = desk.columns(&format!("{ROUND} --report page.html"));
    assert!((next["mean_z"][0] - next["a"][0] - 2.0 * next["b"][0]).abs() < 0.05 && next["sd_y"][0] < 0.1);
    assert_eq!(next["p_limits"][0] > 0.5, next["mean_z"][0] > 1.0);
    assert!(desk.text("page.html").contains("15 run(s) have results"));
}

#[test]
fn two_goals_spread_over_their_front() {
    let desk = Desk::new();
    desk.write("space.toml", format!("{SQUARE}z = {{ near = 1 }}\n"));
    // The front is b = 0, with any a.
    let runs = campaign(&desk, "y,z", [5, 4], |a, b| format!("{},{}", a + b, a - b));
    let thirds =
        HashSet::<u8>::from_iter(runs[5..].iter().filter(|(_, b, _)| *b < 0.03).map(|(a, ..)| (2.99 * a) as u8));
    assert_eq!(thirds.len(), 3, "{runs:?}");
    desk.ok(&format!("{ROUND} --report page.html"));
    assert!(desk.text("page.html").contains("The Pareto front"));
}

#[test]
fn failures_teach_where_not_to_go() {
    let desk = Desk::new();
    desk.write("space.toml", SQUARE);
    let runs =
        campaign(
            &desk,
            "y",
            [8, 6],
            |a, b| if a > 0.7 { "Failed".into() } else { ((b - 0.4).powi(2) - a).to_string() },
        );
    let results = Vec::from_iter(runs[8..].iter().filter_map(|(.., y)| y.parse::<f64>().ok()));
    assert!(results.len() >= 7 && results.iter().any(|&y| y < -0.6), "{runs:?}");
    assert!(desk.ok(ROUND).starts_with("a,b,mean,sd,p_success\n"));
}

#[test]
fn a_grid_is_not_repeated_and_then_runs_out() {
    let desk = Desk::new();
    desk.write("space.toml", SQUARE.replace("to = 1", "to = 3, step = 1"));
    let runs = campaign(&desk, "y", [4, 6], |a, b| ((a - 1.0).powi(2) + b).to_string());
    assert_eq!(HashSet::<(u8, u8)>::from_iter(runs.iter().map(|&(a, b, _)| (a as u8, b as u8))).len(), 16);
    assert!(desk.notes(ROUND).contains("has been run") && desk.ok(ROUND).lines().count() == 1);
}

/// The default model, with a category that it never saw, a pending run, a failed one and a lucky one.
#[test]
fn a_fitted_model_knows_its_runs_and_keeps_them_with_its_rows() {
    let desk = Desk::new();
    let row = |row: u32| {
        let [a, noise] = [1, 2].map(|column| f64::from(2 * row + column).powi(2).sin());
        format!("{a:.4},{},{:.3}\n", ["tin", "zinc"][row as usize % 2], a + 0.3 * noise)
    };
    let odd = ["-0.5123,tin,40\n", "0.987654,zinc,\n", "2,tin,failed\n"].map(str::to_owned);
    desk.write_rows("runs.csv", "a,metal,y", (0..29).map(row).chain(odd));
    assert!(desk.notes("fit runs.csv --target y --depth 1 -o model.dkp").contains("1 run(s) are marked as failed"));
    let holds_pending = |name: &str| String::from_utf8_lossy(&desk.read(name)).contains("0.987654");
    assert!(
        holds_pending("model.dkp.rows")
            && !holds_pending("model.dkp")
            && !desk.ok("inspect model.dkp --json").contains("0.987654")
    );

    desk.write(
        "space.toml",
        "inputs = { a = { from = -1, to = 1 }, metal = ['tin', 'zinc', 'iron'] }\ngoals.y = 'maximise'",
    );
    let line = "suggest model.dkp --space space.toml --count 4 -o next.csv";
    let (notes, text) = (desk.notes(line), desk.text("next.csv"));
    assert!(notes.contains("no run has tried `iron`") && notes.contains("run 30 gave"), "{notes}");
    let rows = cells(&text);
    let a = |row: &[&str]| row[0].parse::<f64>().unwrap();
    assert!((a(&rows[0]) + 0.5123).abs() < 0.05 && rows[0][1] == "tin" && text.contains("iron"), "{text}");
    assert!(rows.iter().all(|row| row[1] != "zinc" || (a(row) - 0.987654).abs() > 0.05), "{text}");

    // With 32 runs in the table, a round of one is the turn of the campaign's own model.
    let notes = desk.notes("suggest model.dkp --space space.toml -o next.csv");
    let text = desk.text("next.csv");
    assert!(notes.matches("run 30 gave").count() == 1 && (a(&cells(&text)[0]) + 0.5123).abs() < 0.05, "{notes}{text}");

    desk.write("candidates.csv", "a,metal\n0.987654,zinc\n1.5,tin\n0,tin\n");
    assert_eq!(desk.columns("suggest model.dkp candidates.csv --space space.toml --count 3")["a"], [0.0]);
    assert_eq!(desk.columns("suggest model.dkp runs.csv --maximise")["a"], [0.987654]);
    desk.ok("report model.dkp runs.csv --space space.toml");
    assert!(desk.text("report.html").contains("1 are pending, and 1 have failed"));

    desk.write("space.toml", "[inputs]\na = 1\nmettle = ['tin']\n[goals]\ny = 'maximise'");
    desk.fails(
        "suggest model.dkp --space space.toml",
        "space.toml, line 3: the model has no input `mettle` (did you mean `metal`?)",
    );
    desk.write("space.toml", "[inputs]\na = 1\n\n[goals]\nyield = 'maximise'");
    desk.fails("suggest model.dkp --space space.toml", "line 5: the model does not predict `yield`");
    desk.fails("suggest --space space.toml --runs runs.csv", "line 5: runs.csv: there is no column `yield`");
    desk.fails("suggest model.dkp --space space.toml --minimise", "line 5: the space has goals of its own");
}

#[test]
fn a_preset_holds_no_row_of_a_table_with_a_pending_run() {
    let desk = Desk::new();
    let row = |row: u32| format!("{0:.4},{0:.2}\n", f64::from(row).sin());
    desk.write_rows("runs.csv", "a,y", (0..40).map(row).chain(["0.987654,\n".to_owned()]));
    desk.ok("fit runs.csv --target y --model gp --inducing 4 --steps 20 --with-rows -o model.dkp");
    let saved = String::from_utf8_lossy(&desk.read("model.dkp")).into_owned();
    assert!(!saved.contains("0.987654") && !saved.contains("experiments"));

    desk.write("space.toml", "inputs.a = { from = -1, to = 1 }\ngoals.y = 'maximise'");
    assert!(desk.notes("suggest model.dkp --space space.toml").contains("give them with --runs"));
    assert!(!desk.notes("suggest model.dkp --space space.toml --runs runs.csv").contains("--runs"));
}

#[test]
fn too_many_empty_targets_to_be_pending_get_a_warning() {
    let desk = Desk::new();
    let row = |row: u32| format!("{row},{}\n", if row < 30 { row.to_string() } else { String::new() });
    desk.write_rows("runs.csv", "a,y", (0..1_040).map(row));
    let notes = desk.notes("fit runs.csv --target y --model gp --inducing 4 --steps 1 --no-check -o model.dkp");
    assert!(notes.contains("over 1000 rows have no target"), "{notes}");
}

#[test]
fn among_words_failed_is_a_class() {
    let desk = Desk::new();
    desk.write_table("exams.csv", 20, 2, |f| if f > 0.0 { "passed" } else { "failed" }.into());
    desk.ok("fit exams.csv --target y --model gp --inducing 4 --steps 1 -o model.dkp");
    assert!(desk.ok("predict model.dkp exams.csv").starts_with("label,p_failed,p_passed\n"));
}

#[test]
fn a_space_that_makes_no_sense_is_refused_by_its_line() {
    let (desk, two) = (Desk::new(), "[inputs]\na = { from = 0, to = 1 }\nb = { from = 0, to = 1, step = 0.5 }\n");
    let constraint = |sum: &str, end: &str| format!("[[constraints]]\nsum = {{ {sum} }}\n{end}\n");
    for (text, words) in [
        (String::new(), "line 1: there are no inputs"),
        (format!("{two}c = []"), "line 4: `c`: a list has 1 to"),
        (format!("{two}c = {{ from = 2, to = 1 }}"), "line 4: `c`: `from` is above `to`"),
        (format!("{two}c = {{ from = 0, to = 1, log = true }}"), "line 4: `c`: a log scale"),
        (format!("{two}c = {{ from = 0, to = inf }}"), "line 4: `c`: give a number"),
        (format!("{two}c = {{ from = 0, to = 1, step = 0 }}"), "line 4: `c`: a `step`"),
        (format!("{two}c = {{ min = 0, max = 1 }}"), "line 4: `c`: unknown field `min`"),
        (format!("{two}c = {{ from = 0,5"), "line 4: "),
        (format!("{two}[goals]\ny = 'best'"), "line 5: `y`: a goal is"),
        (format!("{two}[goals]\ny = {{ at_least = 2, at_most = 1 }}"), "line 5: `y`: `at_least` is above"),
        (format!("{two}{}", constraint("a = 1, d = 1", "equals = 1")), "line 5: `d` is not among the inputs"),
        (format!("{two}{}", constraint("a = 1", "")), "line 5: a constraint has either"),
        (format!("{two}{}", constraint("b = 1", "equals = 0.3")), "line 5: the space is empty"),
        (
            format!(
                "{two}{}{}",
                constraint("a = 1, b = 1", "at_least = 1.5"),
                constraint("a = 1, b = 1", "at_most = 1")
            ),
            "line 8: the space is empty",
        ),
    ] {
        desk.write("space.toml", text);
        desk.fails("suggest --space space.toml", words);
    }
}

#[test]
fn the_manuals_campaign_runs() {
    let (desk, manual) = (Desk::new(), include_str!("../../../docs/campaigns.md"));
    let blocks = |kind: &'static str| manual.split(kind).skip(1).map(|rest| rest.split("```").next().unwrap());
    desk.write("space.toml", blocks("```toml\n").next().unwrap());
    let mut commands = blocks("```sh\n").map(|command| command.strip_prefix("dkp ").unwrap());
    desk.ok(commands.next().unwrap());
    let measured =
        |(run, line): (usize, &str)| format!("{line},{},{},{}\n", run * run % 7, 3 + run % 4, 100 + 30 * run);
    let design = desk.text("runs.csv");
    desk.write(
        "runs.csv",
        String::from_iter(design.lines().skip(1).enumerate().map(measured)).replacen(
            "",
            blocks("```text\n").next().unwrap(),
            1,
        ),
    );
    desk.ok(commands.next().unwrap());
    let next = desk.text("next.csv");
    assert!(
        next.lines().next().unwrap().ends_with("sd_viscosity,p_limits,p_success") && cells(&next).len() == 3,
        "{next}"
    );
    assert!(
        cells(&next)
            .iter()
            .all(|row| (row[..3].iter().map(|cell| cell.parse::<f64>().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9)
    );
}

/// The count's mean is exp 3a, so it reaches 8 at a = 0.69. A Poisson model's latent function is the logarithm of that.
#[test]
fn a_goal_is_in_the_targets_units_whatever_the_link() {
    let desk = Desk::new();
    let row = |row: u32| format!("{},{}\n", f64::from(row) / 59.0, (3.0 * f64::from(row) / 59.0).exp().round());
    desk.write_rows("runs.csv", "a,y", (0..60).map(row));
    desk.ok("fit runs.csv --target y --model gp --likelihood poisson --inducing 8 --steps 300 -o model.dkp");
    desk.write("space.toml", "inputs.a = { from = 0, to = 1 }\ngoals.y = { near = 8 }");
    let next = desk.columns("suggest model.dkp --space space.toml");
    assert!((next["a"][0] - 0.69).abs() < 0.08, "{next:?}");
}
