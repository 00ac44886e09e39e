//! Explanations, thresholds, sets of classes and forecasts.

use crate::desk::Desk;

/// For y = 3a + (metal is tin) + bc, with independent columns about zero, Shapley's shares are 3a, ±1/2, and bc / 2 for each of b and c.
#[test]
fn shares_add_up_and_are_those_of_the_true_function() {
    let desk = Desk::new();
    let row = |row: u32| {
        let [a, b, c, metal] =
            [2.0, 3.0, 5.0, 7.0].map(|prime: f64| 2.0 * (f64::from(row) * prime.sqrt()).fract() - 1.0);
        let y = 3.0 * a + f64::from(metal > 0.0) + b * c;
        format!(
            "{a},{b},{c},{},{y}\n",
            if metal > 0.0 {
                "tin"
            } else if metal > -0.5 {
                "zinc"
            } else {
                "iron"
            }
        )
    };
    desk.write_rows("train.csv", "a,b,c,metal,y", (0..200).map(row));
    desk.ok("fit train.csv --target y --depth 1 -o model.dkp");
    desk.write("new.csv", "a,b,c,metal\n0.5,0.8,-0.9,tin\n-0.9,,0.1,lead\n");
    let found = desk.columns("predict model.dkp new.csv --explain");
    let parts = ["base", "by_a", "by_b", "by_c", "by_metal"];
    for (part, truth) in parts.into_iter().zip([0.5, 1.5, -0.36, -0.36, 0.5]) {
        assert!((found[part][0] - truth).abs() < 0.1, "{part}: {found:?}");
    }
    assert!(
        (0..2).all(|row| (parts.iter().map(|&part| found[part][row]).sum::<f64>() - found["mean"][row]).abs() < 1e-9)
    );

    desk.ok("report model.dkp train.csv");
    assert_eq!(desk.text("report.html").matches("from a base of").count(), 3);
    desk.fails("predict model.dkp new.csv --set 0.9", "for classes");
}

#[test]
fn a_threshold_a_set_and_an_explanation_are_of_the_rarer_class() {
    let desk = Desk::new();
    desk.write_table("cases.csv", 2_500, 2, |f| if f > 0.9 { "fraud" } else { "ok" }.into());
    desk.ok("fit cases.csv --target y --model gp --inducing 12 --steps 60 -o model.dkp");
    desk.write_table("new.csv", 40, 2, |_| "ok".into());
    let text = desk.ok("predict model.dkp new.csv --threshold 0.2 --explain --set 0.9");
    assert!(text.starts_with("label,p_fraud,p_ok,base,by_x0,by_x1,set\n") && text.contains('|'), "{text}");
    for row in text.lines().skip(1).map(|line| Vec::from_iter(line.split(','))) {
        let [fraud, _, base, first, second] = [1, 2, 3, 4, 5].map(|column| row[column].parse::<f64>().unwrap());
        assert!((row[0] == "fraud") == (fraud >= 0.2) && (base + first + second - fraud).abs() < 1e-9, "{row:?}");
        assert_eq!(row[6].contains('|'), 0.1 < fraud && fraud < 0.9, "{row:?}");
    }
    desk.fails("predict model.dkp new.csv --threshold froud=0.2", "did you mean `fraud`");

    desk.ok("report model.dkp cases.csv");
    let page = desk.text("report.html");
    let counts =
        page.split("<td style=").skip(1).map(|cell| cell.split(['>', '<']).nth(1).unwrap().parse::<usize>().unwrap());
    assert_eq!(counts.sum::<usize>(), 2_500);
    assert!(
        page.contains("Finding fraud") && page.contains("probability of fraud") && !page.contains("probability of ok")
    );
}

#[test]
fn each_series_of_a_panel_goes_on_from_its_own_last_month() {
    let desk = Desk::new();
    let series = |(shop, area, months): (&'static str, u32, u32)| {
        (0..months).map(move |month| {
            let weather = f64::from(month * area).powi(2).sin();
            format!(
                "{}-{:02}-01,{shop},{area},{weather},{}\n",
                2020 + month / 12,
                month % 12 + 1,
                f64::from(area + month) + 0.3 * weather
            )
        })
    };
    desk.write_rows(
        "sales.csv",
        "month,shop,area,weather,y",
        [("north", 10, 36), ("south", 50, 35)].into_iter().flat_map(series),
    );
    desk.ok("fit sales.csv --target y --depth 1 -o model.dkp");
    let text = desk.ok("predict model.dkp --ahead 2");
    let names = Vec::from_iter(text.lines().map(|line| line.splitn(5, ',').last().unwrap()));
    assert_eq!(names, ["month,shop", "2023-01-01,north", "2023-02-01,north", "2022-12-01,south", "2023-01-01,south"]);
    for line in ["predict model.dkp --ahead 2", "predict model.dkp sales.csv --ahead 2"] {
        let means = &desk.columns(line)["mean"];
        assert!(
            means.iter().zip([46.0, 47.0, 85.0, 86.0]).all(|(mean, truth)| (mean - truth).abs() < 1.0),
            "{means:?}"
        );
    }
    let notes = desk.notes("predict model.dkp --ahead 1");
    assert!(notes.contains("future values of `weather` are"), "{notes}");
    desk.ok("report model.dkp sales.csv --ahead 6");
    assert!(desk.text("report.html").contains("shop: south"));

    desk.ok("fit numbers.csv --target y --model gp --inducing 4 --steps 1 -o model.dkp");
    desk.fails("predict model.dkp --ahead 2", "give it the table");
    desk.fails("predict model.dkp numbers.csv --ahead 2", "--order-by");
}
