//! Totals and notes at the end of a table, and the rows of data that look like them.

use dkp_models::prelude::*;
use dkp_test_support::read;

fn rows_and_warnings(text: &str) -> (usize, String) {
    let data = read(text, "y").unwrap();
    (data.rows(), data.warnings().join("\n"))
}

#[test]
fn a_row_of_sums_is_left_out_under_any_label_or_none() {
    let table = "site;x;y\nnorth;1,25;10\nsouth;2,5;12\nnorth;0,5;11\nsouth;3;9\n";
    for footer in [";7,25;42", "Gesamt;7,25;42", ";;42", ";7,25;10,5", ";7,25;42\nSource: our lab;;"] {
        let (rows, warnings) = rows_and_warnings(&format!("{table}{footer}\n"));
        assert!(rows == 4 && warnings.contains("from 6 on are taken as totals"), "{footer}: {warnings}");
    }
    // The sum is that of digits which the file does not show, and lies far below the rows that are read ahead.
    let long = "0.33,1\n0.67,2\n".repeat(1_000);
    assert_eq!(rows_and_warnings(&format!("x,y\n{long}1000.02,3000\n")).0, 2_000);

    let (rows, warnings) = rows_and_warnings(&format!("{table};7,25;42\nnorth;1;8\n"));
    assert!(rows == 6 && warnings.contains("line 6 holds the sums"), "{warnings}");
}

#[test]
fn a_last_row_that_is_a_sum_or_a_mean_by_design_is_data() {
    let doubling = String::from_iter((0..12).map(|power| format!("{},a\n", 1 << power)));
    for text in [
        "x,y\n1,5\n2,4\n3,7\n6,8\n",
        "x,z,y\n10,,a\n20,,b\n30,,a\n60,,b\n",
        "x,y\n1,a\n2,b\n3,a\n6,b\n",
        "x,z,y\n-1,-1,1\n-1,1,2\n1,-1,4\n1,1,5\n0,0,3\n",
        "x,y\n0,0\n0,1\n1,0\n0,0\n1,1\n",
        &format!("x,y\n1,b\n{doubling}"),
    ] {
        assert_eq!(rows_and_warnings(text).0, text.lines().count() - 1, "{text}");
    }
}

#[test]
fn a_last_row_with_only_its_first_cell_is_data_if_that_is_like_the_others() {
    for [first, second] in [["New York", "Los Angeles"], ["3.5 mm", "12.25 mm"], ["March 2024", "April 2024"]] {
        assert_eq!(rows_and_warnings(&format!("a,y\n{first},1\n{second},2\n{first},\n")).0, 3);
        assert_eq!(rows_and_warnings(&format!("a,y\n{first},1\n{second},2\nChecked on 3 May,\n")).0, 2);
    }
}
