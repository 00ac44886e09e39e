//! The commands that question a fitted model, and those for whole graphs, columns of images and tables with no target.

use crate::desk::Desk;

#[test]
fn a_model_with_groups_is_summarised_ranked_and_given_more_rows() {
    let desk = Desk::new();
    let row = |row: u32| {
        let (site, x) = (row / 6, f64::from(row * row).sin());
        format!("s{site},{x},{}\n", x + 3.0 * f64::from(site * site).cos() + 0.1 * f64::from(row * 37).sin())
    };
    desk.write_rows("first.csv", "site,x,y", (0..60).map(row));
    desk.write_rows("later.csv", "site,x,y", (60..66).map(row));
    desk.ok("fit first.csv --target y --group site --depth 1 --likelihood gaussian -o groups.dkp");
    desk.ok("fit first.csv --target y --ignore site --depth 1 --likelihood gaussian -o pooled.dkp");

    let effects = desk.columns("effects groups.dkp first.csv");
    assert!((effects["mean"][0] - effects["mean"][2] - 3.0 * (1.0 - 4_f64.cos())).abs() < 0.3, "{effects:?}");
    assert!(desk.ok("parameters groups.dkp").contains("groups.variance[intercept]"));

    let ranking =
        desk.json("rank first.csv --models pooled.dkp,groups.dkp --leave-one-out --pointwise rows.csv --json");
    assert!(
        ranking[0]["name"] == "groups.dkp" && ranking[1]["behind_best"]["mean"].as_f64().unwrap() > 1.0,
        "{ranking}"
    );
    assert_eq!(desk.text("rows.csv").lines().count(), 61);
    assert!(desk.ok("rank first.csv --models groups.dkp --folds 2").contains("behind the best"));
    let (code, message) = desk.shell("\"$0\" rank first.csv --models pooled.dkp,groups.dkp --folds 2");
    assert!(code == Some(1) && message.contains("different ways"), "{message}");
    assert!(!desk.ok("predict groups.dkp later.csv --gradients").contains("d_site"));

    desk.ok("condition groups.dkp later.csv -o more.dkp");
    let sd = |model: &str| desk.columns(&format!("predict {model} later.csv"))["sd"][0];
    assert!(sd("more.dkp") < 0.2 * sd("groups.dkp"));
    desk.fails("condition groups.dkp first.csv -o twice.dkp", "only the new ones");

    let prior = desk.columns("sample groups.dkp later.csv --prior --with-noise --draws 3");
    assert!(prior["draw_3"].len() == 6 && prior["draw_3"].iter().all(|draw| draw.is_finite()));
    assert!(desk.ok("suggest groups.dkp --maximise").starts_with("x,mean,sd\n"));
    desk.ok("report groups.dkp first.csv");
    assert!(desk.text("report.html").contains("Would the model make up such values of y?"));
}

#[test]
fn whole_graphs_have_one_line_each_and_a_graph_with_no_rows_is_named() {
    let desk = Desk::new();
    let atoms = |graph: u32| {
        (0..3 + graph % 4).map(move |atom| {
            format!("m{graph},{atom},{},{}\n", ["C", "N"][(atom * graph % 3).min(1) as usize], graph % 4)
        })
    };
    desk.write_rows("atoms.csv", "molecule,atom,element,size", (0..24).flat_map(atoms));
    let bonds =
        || (0..24).flat_map(|graph| (1..3 + graph % 4).map(move |atom| format!("m{graph},{},{atom}\n", atom - 1)));
    desk.write_rows("bonds.csv", "molecule,from,to", bonds());
    desk.write_rows("stray.csv", "molecule,from,to", bonds().chain(["m99,0,1\n".into()]));
    let data = "atoms.csv --id atom --graph-id molecule --edges";
    let notes =
        desk.notes(&format!("fit {data} bonds.csv --target size --inducing 6 --depth 2 --steps 300 -o model.dkp"));
    assert!(notes.contains("graphs: 24"), "{notes}");
    let lines = desk.ok(&format!("predict model.dkp {data} bonds.csv"));
    assert!(lines.lines().count() == 25 && lines.ends_with(",m23\n"), "{lines}");
    assert!(desk.json(&format!("evaluate model.dkp {data} bonds.csv --json"))["rmse"].as_f64().unwrap() < 0.3);
    desk.ok(&format!("report model.dkp {data} bonds.csv"));
    desk.fails(&format!("predict model.dkp {data} stray.csv"), "the graph `m99` has no rows");
    desk.fails("predict model.dkp atoms.csv --id atom --edges bonds.csv", "--graph-id");
    desk.fails("predict model.dkp atoms.csv --graph-id molecule", "--edges");
}

#[test]
fn a_column_of_images_is_read_from_the_folder_of_its_table() {
    let desk = Desk::new();
    for row in 0..12 {
        let picture =
            dkp_test_support::picture(8 + row, image::ImageFormat::Png, |x, _| [(20 * row) as u8, x as u8, 0]);
        desk.write(&format!("survey/photos/{row}.png"), picture);
    }
    desk.write_rows(
        "survey/plots.csv",
        "photo,age,y",
        (0..12).map(|row| format!("photos/{row}.png,{},{row}\n", row % 5)),
    );
    let notes =
        desk.notes("fit survey/plots.csv --target y --image photo --inducing 2 --steps 3 --no-check -o model.dkp");
    assert!(notes.contains("images: photo (as 8×8)"), "{notes}");
    assert_eq!(desk.columns("predict model.dkp survey/plots.csv")["mean"].len(), 12);
    desk.ok("report model.dkp survey/plots.csv");
    desk.write("survey/new.csv", "photo,age\nphotos/3.png,1\nphotos/lost.png,2\n");
    desk.fails("predict model.dkp survey/new.csv", "line 3, column `photo`");
    desk.fails("predict model.dkp survey/new.csv", "lost.png");
}

#[test]
fn embed_keeps_known_cells_and_fills_the_gaps() {
    let desk = Desk::new();
    let row = |row: u32| {
        format!("n{row},{row},{},{}\n", if row == 7 { String::new() } else { (2 * row).to_string() }, 50 - row)
    };
    desk.write_rows("table.csv", "name,a,b,c", (0..30).map(row));
    let found = desk.columns("embed table.csv --fill --dimensions 1 --steps 400 --keep name");
    assert!(found["b"][8] == 16.0 && found["b_lower"][7] < 14.0 && 14.0 < found["b_upper"][7], "{found:?}");
    assert!((found["b"][7] - 14.0).abs() < 3.0 && found.contains_key("z1_sd") && !found.contains_key("a_lower"));
}
