//! Files as other programs save them, each against its plain twin.

use crate::desk::{Desk, fixture};
use dkp_models::prelude::*;

pub const QUICK: &str = "--model gp --inducing 8 --steps 30 -o model.dkp";

pub fn dataset(name: &str, target: &str) -> Dataset {
    Table::open(fixture(name)).unwrap().dataset(&Columns::targets([target])).unwrap()
}

#[track_caller]
fn assert_close(data: &Dataset, plain: &Dataset, tolerance: f64) {
    for (own, theirs) in [(data.x(), plain.x()), (data.y(), plain.y())] {
        assert_eq!(own.dim(), theirs.dim());
        assert!(own.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= tolerance), "{own} is not {theirs}");
    }
}

#[test]
fn one_table_saved_by_pandas_scores_the_same_in_every_format() {
    let names = ["typed.csv", "typed.xlsx", "typed.ods", "typed.parquet", "typed.arrow"];
    let desk = Desk::with(&names);
    let scores = names.map(|name| {
        desk.ok(&format!("fit {name} --target y {QUICK}"));
        [name, "typed.csv"].map(|scored| desk.ok(&format!("evaluate model.dkp {scored}")))
    });
    assert!(scores.as_flattened().iter().all(|text| *text == scores[0][0]), "{scores:?}");
}

#[test]
fn containers_and_arrays_hold_the_plain_table() {
    let plain = dataset("plain.csv", "3");
    for name in ["plain.csv.zip", "plain.xls", "plain.npz", "key-order.npy"] {
        assert_close(&dataset(name, "3"), &plain, 1e-15);
    }
    assert_close(&dataset("half.npy", "3"), &plain, 2e-3);

    let desk = Desk::with(&["plain.csv"]);
    desk.write("padded.csv.gz", [dkp_test_support::gzipped(&desk.read("plain.csv")), vec![0; 512]].concat());
    desk.write("plain.bin", desk.read("plain.csv"));
    desk.ok(&format!("fit plain.csv --target y {QUICK}"));
    for name in ["padded.csv.gz", "plain.bin"] {
        assert_eq!(desk.ok(&format!("predict model.dkp {name}")), desk.ok("predict model.dkp plain.csv"));
    }
}

#[test]
fn a_workbook_keeps_its_times_old_dates_and_merged_cells() {
    assert_close(&dataset("times.xlsx", "y"), &dataset("times.csv", "y"), 1e-4);
    let laps = dataset("laps.xlsx", "y");
    let (first, second) = (laps.x()[[0, 0]], laps.x()[[1, 0]]);
    assert!((second / first - 9.02 / 9.0).abs() < 1e-9);
    // From 1 June 1850 to the start of 1970, and then a year.
    let dates = dataset("old-dates.xlsx", "y");
    assert_eq!([dates.x()[[0, 0]], dates.x()[[1, 0]]], [-43_678.0, -43_313.0]);
    assert!(!dataset("merged.xlsx", "y").schema().fields()[0].has_indicator());
    // The same workbook, as LibreOffice saves it.
    assert_close(&dataset("merged.ods", "y"), &dataset("merged.xlsx", "y"), 1e-12);

    let noted = dataset("side-note.xlsx", "price");
    assert_eq!(noted.schema().fields().len(), 5);
    assert!(noted.warnings()[0].contains("taken as notes"), "{:?}", noted.warnings());
}

#[test]
fn an_empty_row_keeps_its_place() {
    let desk = Desk::with(&["plain.csv", "empty-row.csv"]);
    desk.ok(&format!("fit plain.csv --target y {QUICK}"));
    let [with_gap, whole] = ["empty-row", "plain"].map(|name| desk.columns(&format!("predict model.dkp {name}.csv")));
    assert_eq!(with_gap["mean"].len(), 5);
    assert!((with_gap["mean"][4] - whole["mean"][4]).abs() < 1e-9);
}

#[test]
fn the_encoding_is_found_named_and_can_be_given() {
    let desk = Desk::with(&["cyrillic.csv", "cyrillic-utf8.csv"]);
    assert!(desk.notes(&format!("fit cyrillic.csv --target y {QUICK}")).contains("windows-1251"));
    let scores = desk.ok("evaluate model.dkp cyrillic.csv");
    assert_eq!(desk.ok("evaluate model.dkp cyrillic-utf8.csv"), scores);
    assert_ne!(desk.ok("evaluate model.dkp cyrillic.csv --encoding koi8-r"), scores);
    desk.fails("evaluate model.dkp cyrillic.csv --encoding runes", "runes");
}

#[test]
fn a_thousand_levels_are_a_category_in_any_order() {
    for level in [|row: usize| row % 1_200, |row| row / 5] {
        let text = (0..6_000).fold("x,postcode,y\n".to_owned(), |text, row| {
            text + &format!("{},P{},{}\n", row % 7, level(row), row % 11)
        });
        assert_eq!(dkp_test_support::read(text.into_bytes(), "y").unwrap().schema().inputs().len(), 1_201);
    }
}

#[test]
fn a_detection_limit_is_censoring() {
    let bounds = dataset("detection-limit.csv", "conc").target_bounds().unwrap().to_owned();
    assert!(bounds.outer_iter().any(|bounds| bounds[0] == f64::NEG_INFINITY && (bounds[1] - 2.0).abs() < 1e-6));
}

#[test]
fn pictures_keep_their_contrast_and_are_all_read() {
    for folder in ["transparent", "sixteen-bit"] {
        let images = Images::open(fixture(folder), None).unwrap();
        let pixels = dkp_models::front_end::inputs(&images, &[0, 2]);
        assert_ne!(pixels.row(0), pixels.row(1), "{folder}");
    }
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("large/a")).unwrap();
    for name in ["photos/a/1.jpg", "photos/a/2.jfif"] {
        desk.write(name, std::fs::read(fixture("trailer.jpg")).unwrap());
    }
    assert_eq!(Images::open(desk.path("photos"), None).unwrap().rows(), 2);
    image::GrayImage::new(1_024, 1_024).save(desk.path("large/a/1.png")).unwrap();
    assert_eq!(Images::open(desk.path("large"), None).unwrap().schema().inputs().len(), 1 << 20);
}

#[test]
fn a_change_of_units_and_an_extreme_cell_are_flagged() {
    let desk = Desk::new();
    desk.write_rows("shares.csv", "share,y", (0..30).map(|row| format!("{}%,{}.5\n", 3 * row, row % 4)));
    desk.ok("fit shares.csv --target y --inducing 6 --steps 5 -o shares.dkp");
    desk.write("new.csv", "share\n50\n");
    assert!(desk.notes("predict shares.dkp new.csv").contains("outside the range"));
    assert_eq!(desk.notes("predict shares.dkp shares.csv"), "");

    desk.ok("fit numbers.csv --target y --model gp --plain --kernel linear --inducing 6 --steps 5 -o model.dkp");
    desk.write("new.csv", "a,b\n1e160,0\n0.5,0\n1e160,0\n");
    assert!(desk.notes("predict model.dkp new.csv").contains("row(s) 1, 3 cannot be predicted"));
    let means = &desk.columns("predict model.dkp new.csv")["mean"];
    assert_eq!(Vec::from_iter(means.iter().map(|mean| mean.is_finite())), [false, true, false]);
}

#[test]
fn a_graph_takes_a_deep_wishart_process_and_its_error_bars() {
    let desk = Desk::new();
    let row =
        |row: usize| format!("n{row},{},{},{}\n", row % 5, (row % 5) as f64 + 0.1 * (row % 3) as f64, 1 + row % 2 * 9);
    desk.write_rows("nodes.csv", "id,a,y,error", (0..20).map(row));
    desk.write("edges.csv", "from,to\nn1,n2\nn2,n3\n");
    let graph = "nodes.csv --edges edges.csv --id id";
    desk.ok(&format!("fit {graph} --target y --model dwp --steps 5 -o model.dkp"));
    desk.ok(&format!("fit {graph} --target y --error-bars error --steps 5 -o model.dkp"));
    let deviations = &desk.columns(&format!("predict model.dkp {graph}"))["sd"];
    assert!(deviations[0] < 10.0 && deviations[1] > 10.0, "{deviations:?}");
}

#[test]
fn a_fit_that_diverges_fails_or_can_predict() {
    let desk = Desk::with(&["plain.csv"]);
    for (seed, model) in (0..6).zip(["", "--model dwp"].iter().cycle()) {
        let line = format!(
            "fit plain.csv --target y {model} --learning-rate 100 --steps 100 --inducing 10 --seed {seed} -o model.dkp"
        );
        let output = desk.command(&line).output().unwrap();
        if output.status.success() {
            assert!(desk.columns("predict model.dkp plain.csv")["mean"].iter().all(|mean| mean.is_finite()));
        } else {
            assert_eq!(output.status.code(), Some(1));
        }
    }
}

#[test]
fn the_stated_depth_is_allowed() {
    let desk = Desk::new();
    for model in ["--model dwp", "--model dkm", ""] {
        desk.ok(&format!("spec {model} --depth 1000"));
        desk.fails(&format!("spec {model} --depth 1001"), "at most 1000");
    }
}
