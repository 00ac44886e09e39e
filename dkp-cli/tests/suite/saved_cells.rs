//! Cells as spreadsheets, databases and statistical packages save them.

use crate::desk::Desk;
use crate::real_files::{QUICK, dataset};
use dkp_models::FieldKind;
use dkp_models::prelude::*;

/// The first column of a file whose target is `y`, which must be of this kind.
#[track_caller]
pub fn first_column(name: &str, kind: &FieldKind) -> Vec<f64> {
    let data = dataset(name, "y");
    assert_eq!(data.schema().fields()[0].kind(), kind);
    data.x().column(0).to_vec()
}

pub fn day(year: i32, month: u32, day: u32) -> f64 {
    chrono::NaiveDate::from_ymd_opt(year, month, day).unwrap().to_epoch_days().into()
}

#[test]
fn births_with_years_of_two_digits_lie_in_the_past() {
    let births = first_column("two-digit-years.csv", &FieldKind::Date);
    assert_eq!([births[0], births[23]], [day(1946, 1, 13), day(1992, 12, 21)]);

    let desk = Desk::with(&["two-digit-years.csv"]);
    assert!(desk.notes(&format!("fit two-digit-years.csv --target y {QUICK}")).contains("read as 1946 to 1992"));
    desk.write("short.csv", "born\n1/13/28\n");
    desk.write("full.csv", "born\n1928-01-13\n");
    assert_eq!(desk.ok("predict model.dkp short.csv"), desk.ok("predict model.dkp full.csv"));
}

#[test]
fn names_that_are_whole_numbers_are_matched_as_names() {
    let desk = Desk::with(&["spectra-train.csv", "spectra-new.csv"]);
    desk.ok(&format!("fit spectra-train.csv --header yes --target y {QUICK}"));
    desk.fails("predict model.dkp spectra-new.csv --header yes", "there is no column `400`");
    desk.write("words.csv", "a,b\n1.5,2.5\n");
    desk.fails("predict model.dkp words.csv", "there is no column `400`");
    desk.write("swapped.csv", "500,400\n2.5,1.5\n");
    desk.write("bare.csv", "1.5,2.5\n");
    assert_eq!(desk.ok("predict model.dkp swapped.csv"), desk.ok("predict model.dkp bare.csv"));
}

#[test]
fn an_accounting_zero_is_zero() {
    for (name, zeros) in [("accounting-dash.csv", 12), ("accounting-dollar.csv", 6)] {
        let data = dataset(name, "y");
        assert_eq!((data.rows_with_targets().len(), data.y().iter().filter(|&&y| y == 0.0).count()), (24, zeros));
    }
}

#[test]
fn timestamps_with_a_short_offset_and_months_are_dates() {
    assert_eq!(first_column("duckdb-timestamptz.csv", &FieldKind::Date)[2..4], [day(2024, 3, 25), day(2024, 3, 26)]);
    assert_eq!(first_column("month-year.csv", &FieldKind::Date)[1..3], [day(2018, 2, 1), day(2018, 3, 1)]);
}

#[test]
fn a_workbooks_midnight_and_durations_are_times() {
    let hours = first_column("midnight.xlsx", &FieldKind::Date).into_iter().map(|share| (24.0 * share).round());
    assert!(hours.eq((1..=24).map(f64::from)));
    let seconds = dataset("mmss.xlsx", "y").y().mapv(|share| (86_400.0 * share).round());
    assert!(seconds.into_iter().eq((60..84).map(f64::from)));

    let desk = Desk::with(&["mmss.xlsx"]);
    desk.ok(&format!("fit mmss.xlsx --target y {QUICK}"));
    assert!(desk.json("evaluate model.dkp mmss.xlsx --json")["rmse"].as_f64().unwrap() < 10.0 / 86_400.0);
}

#[test]
fn a_row_of_totals_with_no_label_is_left_out() {
    let data = dataset("autosum.xlsx", "y");
    assert_eq!(data.rows(), 24);
    assert_eq!(data.warnings(), ["the lines from 26 on are taken as totals or notes, and left out"]);
}

#[test]
fn a_unit_in_every_cell_leaves_a_number() {
    assert_eq!(first_column("units-in-cells.csv", &FieldKind::Number)[..2], [32.7, 35.1]);
    let desk = Desk::with(&["units-in-cells.csv"]);
    desk.ok(&format!("fit units-in-cells.csv --target y {QUICK}"));
    desk.write("with.csv", "length\n37.8 mm\n");
    desk.write("without.csv", "length\n37.8\n");
    assert_eq!(desk.ok("predict model.dkp with.csv"), desk.ok("predict model.dkp without.csv"));
    assert_eq!(desk.notes("predict model.dkp with.csv"), "");
    desk.write("other.csv", "length\n37.8 cm\n");
    desk.fails("predict model.dkp other.csv", "`37.8 cm` is not a number of `mm`");
}

#[test]
fn the_gaps_of_sas_and_spss_and_the_quotes_of_r_are_read() {
    for name in ["sas-dot.csv", "spss-null.xlsx"] {
        let data = dataset(name, "y");
        assert_eq!(data.schema().inputs(), ["x", "z", "z is missing"]);
        assert_eq!((data.rows(), data.x()[[4, 2]], data.x()[[5, 2]]), (24, 0.0, 1.0));
    }
    let data = dataset("r-write-table.txt", "y");
    assert_eq!(data.schema().fields()[1].kind(), &FieldKind::Categories(vec!["5\" pipe".into(), "a b".into()]));
    assert_eq!((data.rows(), data.y()[[1, 0]]), (24, 0.8867));
}
