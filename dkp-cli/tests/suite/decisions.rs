//! What a scientist asks of a model, beyond a mean and an interval.

use crate::desk::Desk;

const FIT: &str = "fit numbers.csv --target y --model gp --inducing 20 --steps 200 -o model.dkp";

#[test]
fn quantiles_chances_and_novelty_follow_the_interval() {
    let desk = Desk::new();
    desk.ok(FIT);
    desk.write("new.csv", "a,b\n0.1,0.2\n30,30\n");
    let line = "predict model.dkp new.csv --level 0.8 --quantiles 0.1,0.9 --above -2,5 --novelty --keep a";
    assert!(desk.ok(line).starts_with("mean,sd,lower,upper,q_0.1,q_0.9,p_above_-2,p_above_5,novelty,a\n"));
    let columns = desk.columns(line);
    assert!((columns["q_0.9"][0] - columns["upper"][0]).abs() < 1e-8);
    assert!(columns["novelty"][0] < 0.2 && columns["novelty"][1] > 0.99);
    let limit = columns["q_0.9"][1];
    let chance = desk.columns(&format!("predict model.dkp new.csv --above {limit}"))[&format!("p_above_{limit}")][1];
    assert!((chance - 0.1).abs() < 1e-8);

    let scores = desk.json("evaluate model.dkp numbers.csv --json");
    assert!(scores["r2"].as_f64().unwrap() > 0.8 && scores["spearman"].as_f64().unwrap() > 0.8);
    assert!(desk.ok("inspect model.dkp").contains("lengthscale "));
    desk.ok("report model.dkp numbers.csv");
    let page = desk.text("report.html");
    assert!(page.find("it explains").unwrap() < page.find("<h2>").unwrap());
}

#[test]
fn classes_are_drawn_by_name_and_have_no_quantiles() {
    let desk = Desk::new();
    desk.ok("fit classes.csv --target y --inducing 6 --steps 5 -o model.dkp");
    let draws = desk.ok("sample model.dkp classes.csv --with-noise --draws 2 --keep a");
    assert!(draws.starts_with("draw_1,draw_2,a\n") && draws.contains("top"));
    desk.fails("predict model.dkp classes.csv --above 1", "probabilities");
    desk.fails("suggest model.dkp --explore", "a number");
}

#[test]
fn suggestions_respect_whole_numbers_dates_and_categories() {
    let desk = Desk::new();
    let row = |row: usize| {
        let (turns, metal) = (row * 7 % 9, ["tin", "zinc", "iron"][row % 3]);
        format!(
            "r{row},{turns},{metal},2024-03-{:02},{}.5\n",
            row * 5 % 28 + 1,
            turns + 10 * usize::from(metal == "zinc")
        )
    };
    desk.write_rows("runs.csv", "id,turns,metal,day,y", (0..30).map(row));
    desk.ok("fit runs.csv --target y --ignore id --model gp --steps 200 -o model.dkp");

    let text = desk.ok("suggest model.dkp --maximise --count 4");
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(','))));
    assert!(rows.len() == 5 && rows[0] == ["turns", "metal", "day", "mean", "sd"] && rows[1][1] == "zinc", "{text}");
    assert!(rows[1..].iter().all(|row| row[0].parse::<u8>().unwrap() < 9 && row[2].len() == 10), "{text}");

    let among = desk.ok("suggest model.dkp runs.csv --minimise --count 2 --keep id");
    assert!(among.starts_with("turns,metal,day,mean,sd,id\n0,tin,2024-03-"), "{among}");
    assert!(desk.notes("suggest model.dkp runs.csv --explore --count 40").contains("only 30"));
}

/// Each site has a level of its own, which its one input only names.
#[test]
fn holding_out_whole_groups_shows_what_a_new_group_costs() {
    let desk = Desk::new();
    let row = |row: u32| {
        let site = f64::from(row / 6);
        format!("S{site},{site},{}\n", 10.0 * (site * site * 1.7).sin() + 0.3 * f64::from(row * row).sin())
    };
    desk.write_rows("sites.csv", "site,place,y", (0..72).map(row));
    let error = |flags: &str| {
        let fit = desk.json(&format!("fit sites.csv --target y --depth 1 {flags} --json -o model.dkp"));
        fit["check"]["rmse"].as_f64().unwrap()
    };
    let (among, apart, ahead) =
        (error("--ignore site"), error("--group site"), error("--ignore site --order-by place"));
    assert!(among < 1.0 && apart > 4.0 && ahead > 4.0, "{among}, {apart}, {ahead}");
    desk.write("new.csv", "place\n3\n");
    desk.ok("predict model.dkp new.csv");

    let comparison = desk.json("compare sites.csv --target y --group site --folds 2 --steps 20 --json");
    let default = &comparison["models"][3];
    assert!(default["model"] == "default" && default["rmse"]["mean"].as_f64().unwrap() > 4.0, "{comparison}");
}

#[test]
fn a_target_with_few_whole_values_gets_a_hint() {
    let desk = Desk::new();
    desk.write_rows("grades.csv", "a,y", (0..30).map(|row| format!("{row},{}\n", row % 3)));
    let line = "fit grades.csv --target y --inducing 5 --steps 2 -o model.dkp";
    assert!(desk.notes(line).contains("--likelihood categorical"));
    assert!(!desk.notes(&format!("{line} --likelihood poisson")).contains("hint"));
}
