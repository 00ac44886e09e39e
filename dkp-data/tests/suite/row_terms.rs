//! The cells and the columns that weigh, offset or censor a table's rows.

use dkp_models::prelude::*;
use dkp_test_support::{assert_error, read, table};

const INFINITY: f64 = f64::INFINITY;

/// The bounds of each censored row, without the hair by which a strict one is moved.
fn bounds(data: &Dataset) -> Vec<Option<[f64; 2]>> {
    let rounded = |bound: f64| (bound * 1e6).round() / 1e6;
    let all = data.target_bounds().unwrap();
    all.outer_iter().map(|row| (row[0] < row[1]).then(|| [rounded(row[0]), rounded(row[1])])).collect()
}

#[test]
fn a_target_cell_may_give_bounds() {
    let plain = "a;y\n1;1,5\n2;3\n3;4\n4;5\n5;6\n6;7\n";
    let text = format!("{plain}7;<2\n8;≤ 0,5\n9;>=9\n10;> 9\n11;2..4,5\n");
    let data = read(text.clone(), "y").unwrap();
    let expected = [[-INFINITY, 2.0], [-INFINITY, 0.5], [9.0, INFINITY], [9.0, INFINITY], [2.0, 4.5]].map(Some);
    assert_eq!(bounds(&data), [&[None; 6][..], &expected].concat());
    assert_eq!(data.y().column(0).to_vec()[6..], [2.0, 0.5, 9.0, 9.0, 4.5]);
    let strict = data.target_bounds().unwrap();
    assert!(strict[[6, 1]] < 2.0 && strict[[8, 0]] == 9.0 && strict[[9, 0]] > 9.0);

    // A model that was fitted with no censoring can be scored on such a table.
    let schema = read(plain, "y").unwrap().schema().clone();
    assert_eq!(bounds(&table(text).unwrap().dataset_like(&schema, &[]).unwrap()), bounds(&data));
    assert_error(read(format!("{plain}7;5..2\n"), "y"), &["line 8", "`y`", "swap"]);
    assert_error(read(format!("{plain}<7;5\n"), "y"), &["line 8", "`a`", "not a number"]);
}

#[test]
fn a_target_that_is_mostly_bounds_is_numeric_only_with_many_numbers() {
    let with_numbers = |count: usize| {
        let rows = (0..40).map(|row| if row < count { format!("{row},{row}.5\n") } else { format!("{row},>50\n") });
        read(format!("a,y\n{}", String::from_iter(rows)), "y").unwrap()
    };
    assert_eq!(with_numbers(2).schema().classes().unwrap(), ["0.5", "1.5", ">50"]);
    assert_eq!(bounds(&with_numbers(12)).iter().flatten().count(), 28);
}

#[test]
fn columns_weigh_offset_and_censor() {
    let columns =
        Columns::targets(["y"]).weights("w").exposure("years").right_censored("alive").censored_up_to("until");
    let read = |rows: &str| table(format!("a,w,years,alive,until,y\n{rows}"))?.dataset(&columns);
    let data = read("1,2,1,no,,3\n2,0.5,4,yes,,5\n3,1,1,0,8,6\n4,,,,,\n").unwrap();
    assert_eq!(data.schema().inputs(), ["a"]);
    assert_eq!(data.row_weights().unwrap().to_vec()[..3], [2.0, 0.5, 1.0]);
    assert_eq!(data.row_offsets().unwrap()[1], 4f64.ln());
    assert_eq!(bounds(&data), [None, Some([5.0, INFINITY]), Some([6.0, 8.0]), None]);
    assert_eq!(bounds(&data.select(&[2, 0]).unwrap()), [Some([6.0, 8.0]), None]);

    for (row, words) in [
        ("2,-1,1,no,,3", ["`w`", "negative"]),
        ("2,,1,no,,3", ["`w`", "missing"]),
        ("2,1,0,no,,3", ["`years`", "above zero"]),
        ("2,1,1,maybe,,3", ["`alive`", "neither yes nor no"]),
        ("2,1,1,yes,,", ["`alive`", "its bound"]),
        ("2,1,1,yes,4,3", ["`until`", "two ways"]),
        ("2,1,1,no,2,3", ["`until`", "swap"]),
    ] {
        assert_error(read(&format!("1,1,1,no,,3\n{row}\n")), &["line 3", words[0], words[1]]);
    }
}

#[test]
fn levels_keep_their_order_and_allow_no_other() {
    let columns = Columns::targets(["y"]).levels(["poor", "fair", "good"]);
    let data = table("a,y\n1,good\n2,poor\n").unwrap().dataset(&columns).unwrap();
    assert_eq!(data.schema().classes().unwrap(), ["poor", "fair", "good"]);
    assert_eq!(data.y(), array![[2.0], [0.0]]);
    assert_error(
        table("a,y\n1,good\n2,great\n").unwrap().dataset(&columns),
        &["line 3", "`great` is not among the levels"],
    );
}
