//! The ways in which text spells a date, a time, a number, a gap or a name.

use dkp_models::FieldKind;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, read, table};

/// A table whose column `a` has these cells.
fn column(cells: &[&str]) -> String {
    let rows = cells.iter().enumerate().map(|(row, cell)| format!("{cell}\t{}\n", row % 2));
    "a\ty\n".to_owned() + &String::from_iter(rows)
}

fn values(cells: &[&str]) -> Vec<f64> {
    let data = read(column(cells), "y").unwrap();
    assert!(matches!(data.schema().fields()[0].kind(), FieldKind::Number | FieldKind::Date), "{cells:?}");
    data.x().column(0).to_vec()
}

fn are_categories(cells: &[&str]) -> bool {
    matches!(read(column(cells), "y").unwrap().schema().fields()[0].kind(), FieldKind::Categories(_))
}

#[test]
fn a_date_may_have_a_zone_or_be_a_month_or_a_quarter() {
    for (iso, cells) in [
        ("2024-03-25 06:00", &["2024-03-25 06:00:00+00", "2024-03-25 03:00:00.000-03", "2024-03-25 11:30+05:30"][..]),
        ("2024-03-25 06:00", &["2024-03-25T06:00Z", "25/03/2024 06:00 UTC", "25 Mar 2024 07:00:00 GMT+0100"]),
        ("2024-03-25 06:00", &["25MAR2024:06:00:00", "2024-03-25 07:00:00 +0100 UTC"]),
        ("2018-04-01", &["Apr-2018", "April 2018", "Apr-18", "04/2018", "2018-Apr", "2018Q2", "Q2 2018"]),
        ("2018-04-01", &["2018-03-31 24:00"]),
    ] {
        // Beside a cell in UTC, the others are instants too.
        let instant = |cell: &str| values(&[cell, "2024-01-01T00:00Z"])[0];
        cells.iter().for_each(|cell| assert!((instant(cell) - instant(iso)).abs() < 1e-9, "{cell}"));
    }
    for cells in [["1/2000", "1/4000"], ["50:50", "70:30"], ["08:00-16:00", "09:00-12:00"], ["3 days", "1 day"]] {
        assert!(are_categories(&cells), "{cells:?}");
    }
    assert_eq!(table("day\n31 Jan 2024\n1 Feb 2024\n").unwrap().names(), ["day"]);
    assert_eq!(table("March 2018\nJan-2018,Feb-2018,y\n1,2,3\n").unwrap().names(), ["Jan-2018", "Feb-2018", "y"]);
}

#[test]
fn a_time_may_pass_midnight_and_be_the_target() {
    assert_eq!(values(&["18:00", "24:00", "36:00:00", "2 days 06:00:00", "90:00.0"]), [0.75, 1.0, 1.5, 2.25, 0.0625]);
    let laps = "a,y\n1,06:00:00\n2,30:00:00\n";
    let data = read(laps, "y").unwrap();
    assert_eq!(data.y(), array![[0.25], [1.25]]);
    assert!(data.warnings()[0].contains("predicted in days"));
    assert_eq!(table(laps).unwrap().dataset_like(data.schema(), &[]).unwrap().y(), data.y());
}

#[test]
fn years_of_two_digits_stay_together_and_a_guess_is_named() {
    for (first, last, is_named) in [(1946, 1992, true), (1921, 1995, true), (2024, 2045, true), (1985, 2024, false)] {
        // Sorted, and too long for the last years to be read ahead.
        let dates =
            |spelled: fn(i32) -> String| Vec::from_iter((first..=last).flat_map(|year| vec![spelled(year); 50]));
        let [short, full] = [dates(|year| format!("1/13/{:02}", year % 100)), dates(|year| format!("{year}-01-13"))]
            .map(|cells| column(&Vec::from_iter(cells.iter().map(String::as_str))));
        let (data, truth) = (read(short.clone(), "y").unwrap(), read(full, "y").unwrap());
        // A column that starts in the 2020s has not yet shown that it means the 1920s.
        let shift = if first == 1921 { data.x()[[0, 0]] - truth.x()[[0, 0]] } else { 0.0 };
        assert!(data.x().iter().zip(truth.x()).all(|(own, theirs)| (own - theirs - shift).abs() <= 1.0), "{first}");
        assert_eq!(data.warnings().concat().contains("years of two digits"), is_named, "{first}");
        assert_eq!(table(short).unwrap().dataset_like(data.schema(), &[]).unwrap().x(), data.x());
    }
}

#[test]
fn a_column_with_one_unit_is_numbers() {
    assert_eq!(values(&["37.8 mm", "4mm", "0", "-1e-1 mm", "NA"])[..4], [37.8, 4.0, 0.0, -0.1]);
    assert_eq!(values(&["1,5 µg/m³", "1.200 μg/m3"]), [1.5, 1200.0]);
    assert_eq!(values(&["20 °C", "21.5℃"]), [20.0, 21.5]);
    assert!(are_categories(&["10 mg", "20 mg", "placebo"]) && are_categories(&["1st", "2nd", "3rd"]));

    let mut lengths = Vec::from_iter((0..20).map(|row| format!("{row}.5 mm")));
    lengths[7] = "3.1 cm".into();
    let text = column(&Vec::from_iter(lengths.iter().map(String::as_str)));
    assert_error(read(text, "y"), &["line 9", "`3.1 cm` is not a number of `mm`"]);

    let censored = read("a,y\n1,<2 mg/L\n2,3.5 mg/L\n", "y").unwrap();
    assert_eq!((censored.y(), censored.target_bounds().is_some()), (array![[2.0], [3.5]].view(), true));
}

#[test]
fn only_an_accountants_dash_is_zero() {
    assert_eq!(values(&[" 1,250.50 ", " -   ", " (4.00)"]), [1250.5, 0.0, -4.0]);
    assert_eq!(values(&[" 1,50 € ", " -   € ", "$ -"]), [1.5, 0.0, 0.0]);
    assert_eq!(read("a,y\n\" 1,250.50 \",1\n -   ,\"2\"\n", "y").unwrap().x(), array![[1250.5], [0.0]]);
    for text in
        ["a,y\n1,1\n-,2\n", "b , a , y\n1 , 1 , 1\n2 , - , 2\n", "b,a,y\n1, 1.5,1\n2, -  ,2\n", "a |y\n 1 |1\n - |2\n"]
    {
        assert!(read(text, "y").unwrap().schema().inputs().contains(&"a is missing".to_owned()), "{text}");
    }
}

#[test]
fn other_columns_settle_a_decimal_mark_only_if_they_agree() {
    for (point, comma) in [("1.5", "2,5"), ("1.5", ""), ("", "2,5")] {
        let text = format!("a;b;c;y\n3.300;1.5;2,5;1\n4.400;{point};{comma};2\n");
        assert_error(read(text, "y"), &["line 2", "`3.300` may have a decimal mark or a thousands mark"]);
    }
}

#[test]
fn a_backslash_escapes_a_quotation_mark_only_where_it_must() {
    for (text, word) in [
        (r#""5\" pipe",1"#, r#"5" pipe"#),
        (r#""say \"a,b\"",1"#, r#"say "a,b""#),
        (r#""C:\data\",1"#, r"C:\data\"),
        (r#""a\""b",1"#, r#"a\"b"#),
    ] {
        let data = read(format!("a,y\n{text}\n"), "y").unwrap();
        assert_eq!(data.schema().fields()[0].kind(), &FieldKind::Categories(vec![word.into()]));
    }
}

#[test]
fn a_missing_first_cell_is_no_comment() {
    let data = read("a,y\n1,2\n3,4\n", "y").unwrap();
    assert_eq!(
        table("a\n1\n#NULL!\n#N/A\n3\n").unwrap().inputs(data.schema()).unwrap().all().unwrap().inputs.nrows(),
        4
    );
}

#[test]
fn the_index_of_joined_frames_is_no_input() {
    assert_eq!(read(",a,y\n0,5,1\n1,7,2\n0,6,3\n1,9,5\n", "y").unwrap().schema().inputs(), ["a"]);
}

#[test]
fn every_unseen_category_is_counted() {
    let data = read("a,y\noak,1\nash,2\n", "y").unwrap();
    let rows =
        String::from_iter((0..2_022).map(|row| format!("{}{},1\n", "tree ".repeat(row % 1_011 % 12), row % 1_011)));
    let warnings = table(format!("a,y\n{rows}")).unwrap().dataset_like(data.schema(), &[]).unwrap().warnings();
    assert!(warnings[0].contains("and 1006 more"), "{warnings:?}");
}
