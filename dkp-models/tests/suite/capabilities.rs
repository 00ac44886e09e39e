//! Every cell of the manual's table of options, on small data of each kind.

use dkp_models::Result;
use dkp_models::front_end::Synthetic;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, communities, graph, regression, stripes};

/// The options and the data of each of the table's columns.
fn column(heading: &str) -> (FitOptions, Box<dyn BatchSource + Sync>) {
    let options = FitOptions::new().steps(4).threads(1);
    match heading {
        "The default for a table" => (options.depth(2).likelihood(Warped::new()), Box::new(regression(40, 0))),
        "`--model dwp`" => (options.model(Family::Dwp).depth(2).width(2), Box::new(regression(40, 0))),
        "Images" => (options.depth(8).inducing(2), Box::new(stripes(40, 0))),
        "A graph" => (options, Box::new(graph(&communities(42).0, &communities(42).1))),
        "Sequences" => (options.inducing(4), Box::new(Synthetic { rows: 42, columns: 9 }.sequences().unwrap())),
        other => panic!("no data for {other}"),
    }
}

fn fit(options: FitOptions, flag: &str, data: &(dyn BatchSource + Sync)) -> Result<Fitted> {
    let Some((name, value)) = flag.split_once(' ') else {
        return std::thread::scope(|scope| {
            let fit = |ranks: Ranks| scope.spawn(|| ranks.clone().conclude(options.clone().ranks(ranks).fit(data)));
            Vec::from_iter(Ranks::local(2).into_iter().map(fit)).remove(0).join().unwrap()
        });
    };
    let mut table = serde_json::to_value(options).unwrap();
    table[name] = serde_json::from_str(value).unwrap_or(value.into());
    serde_json::from_value::<FitOptions>(table).unwrap().fit(data)
}

/// The lines of a spec that `other` lacks.
fn changed_lines(model: &Model, other: &Model) -> Vec<String> {
    let other = other.to_toml().unwrap();
    model.to_toml().unwrap().lines().filter(|line| !other.lines().any(|own| own == *line)).map(String::from).collect()
}

/// Tries each row whose flag is wanted, and gives the number of cells.
fn walk(is_wanted: fn(&str) -> bool) -> usize {
    let manual = include_str!("../../../docs/inference.md");
    let lines =
        manual.lines().skip_while(|line| !line.starts_with("| Option |")).take_while(|line| line.starts_with('|'));
    let table = Vec::from_iter(lines.map(|line| Vec::from_iter(line.trim_matches('|').split('|').map(str::trim))));
    let mut cells = 0;
    for (place, heading) in table[0].iter().enumerate().skip(1) {
        let (options, data) = column(heading);
        let usual = options.fit(&*data).unwrap();
        for row in table[2..].iter().filter(|row| is_wanted(row[0])) {
            let flag = row[0].trim_matches(['`', '-']);
            println!("{heading}, {flag}");
            let result = fit(options.clone(), flag, &*data);
            cells += 1;
            if let Some(reason) = row[place].strip_prefix("no: ") {
                assert_error(result, &[reason]);
                continue;
            }
            let (fitted, name) = (result.unwrap(), flag.split(' ').next().unwrap());
            let is_plain = row[place] == "yes, in its plain form";
            assert!((is_plain || row[place] == "yes") && fitted.summary().check.as_ref().unwrap().held_out_rows > 0);
            assert_eq!(fitted.summary().is_default, usual.summary().is_default);
            // A slot changes only the lines that name its part, and any other option changes none.
            let model =
                if is_plain { options.clone().plain(true).model_for(&*data).unwrap() } else { usual.model().clone() };
            let changed = changed_lines(fitted.model(), &model);
            let is_slot = ["kernel", "inducing"].contains(&name);
            assert!(changed.iter().all(|line| line.contains(name)) && changed.is_empty() != is_slot, "{changed:?}");
        }
    }
    cells
}

#[test]
fn each_option_keeps_the_model_and_its_check_or_is_refused_as_the_manual_says() {
    assert_eq!(walk(|flag| !flag.contains("--device")), 45);
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_keeps_each_model_and_its_check() {
    assert_eq!(walk(|flag| flag.contains("--device")), 5);
}
