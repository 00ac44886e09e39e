//! Columns that a program hands over, which keep their types.

use dkp_models::front_end::ColumnCells;
use dkp_models::prelude::*;

fn texts(cells: impl IntoIterator<Item = impl ToString>) -> ColumnCells {
    ColumnCells::Texts(cells.into_iter().map(|cell| cell.to_string()).collect())
}

/// The column `a`, beside the numbers `y`.
fn table(cells: ColumnCells, rows: u32) -> Table {
    let y = ColumnCells::Numbers((0..rows).map(f64::from).collect());
    Table::of_columns("t", vec![("a".into(), cells), ("y".into(), y)]).unwrap()
}

fn inputs(cells: &[&str]) -> Vec<String> {
    let data = table(texts(cells.repeat(2)), 2 * cells.len() as u32).dataset(&Columns::targets(["y"])).unwrap();
    data.schema().inputs().to_vec()
}

#[test]
fn labels_that_a_text_file_would_take_as_missing_are_classes() {
    let labels = || table(texts(["NA", "EU", "NA", "null"]), 4);
    let data = labels().dataset(&Columns::targets(["a"])).unwrap();
    assert_eq!(data.schema().classes().unwrap(), ["EU", "NA", "null"]);
    assert_eq!(labels().dataset_like(data.schema(), &[]).unwrap().y(), array![[1.0], [0.0], [1.0], [2.0]]);
    let ordered = labels().dataset(&Columns::targets(["a"]).levels(["null", "NA", "EU"])).unwrap();
    assert_eq!(ordered.y(), array![[1.0], [2.0], [1.0], [0.0]]);
}

#[test]
fn integers_of_64_bits_stay_distinct_as_groups_and_categories() {
    for start in [1_i128 << 60, -(1 << 62), (1 << 63) + 5, 1 << 100] {
        let integers = || (0..36).map(move |row| start + row / 3);
        for cells in [ColumnCells::Integers(integers().map(Some).collect()), texts(integers())] {
            let columns = Columns::targets(["y"]).features(["a"]).categorical(["a"]).group("a");
            let data = table(cells.clone(), 36).dataset(&columns).unwrap();
            assert_eq!(data.row_groups().unwrap(), Array1::from_iter((0..36).map(|row| f64::from(row / 3))));
            assert_eq!(data.schema().inputs().len(), 12);
            assert_eq!(table(cells, 36).dataset_like(data.schema(), &[]).unwrap().x(), data.x());
            let unseen = table(ColumnCells::Integers(vec![Some(start + 12)]), 1).dataset_like(data.schema(), &[]);
            assert!(unseen.unwrap().warnings()[0].contains(&(start + 12).to_string()));
        }
    }
    let numbers = table(ColumnCells::Integers(vec![Some(3), None, Some(5)]), 3).dataset(&Columns::targets(["y"]));
    assert_eq!(numbers.unwrap().x(), array![[3.0, 0.0], [4.0, 1.0], [5.0, 0.0]]);
}

#[test]
fn text_stays_text_unless_it_can_only_be_dates_or_measurements() {
    assert_eq!(inputs(&["1", "1.0", "01", ""]), ["a=01", "a=1", "a=1.0", "a is missing"]);
    assert_eq!(inputs(&["5 mg", "10 mg", "NA"]), ["a=10 mg", "a=5 mg", "a=NA"]);
    assert_eq!(inputs(&["2024-01-31", "2024-02-01"]), ["a"]);
    let codes = ["10", "11", "12", "13", "14", "15", "16", "17", "18", "19"];
    assert_eq!(inputs(&codes).len(), 10);
    assert_eq!(inputs(&[&codes[..], &["07", "NA"]].concat()).len(), 12);
    // As pandas leaves a column of numbers whose gaps have a mark that it does not know.
    assert_eq!(inputs(&[&codes[..], &["?"]].concat()), ["a", "a is missing"]);
}

#[test]
fn a_model_that_took_a_typed_column_as_a_text_file_would_still_reads_it() {
    let saved = |text: &str, columns: Columns| dkp_test_support::table(text).unwrap().dataset(&columns).unwrap();
    let y = || Columns::targets(["y"]);
    let wide = [1_i128 << 60, (1 << 61) + 1];
    for (data, cells) in [
        (saved("a,y\n10,0\nNA,1\n", y()), texts(["10", "NA"])),
        (saved("a,y\nZA,0\nNA,1\n", y()), texts(["ZA", "NA"])),
        (saved("a,y\n1,0\n2,1\n", y().categorical(["a"])), texts(["1.0", "2.0"])),
        (saved("a,y\n0.10000000149011612,0\n0.5,1\n", y().categorical(["a"])), ColumnCells::Singles(vec![0.1, 0.5])),
        (saved("a,y\n0.10000000149011612,0\n0.5,1\n", y().categorical(["a"])), ColumnCells::Numbers(vec![0.1, 0.5])),
        (
            saved(&format!("a,y\n{},0\n{},1\n", wide[0] as f64, wide[1] as f64), y().categorical(["a"])),
            ColumnCells::Integers(wide.map(Some).to_vec()),
        ),
    ] {
        let mut blocks = table(cells, 2).inputs(data.schema()).unwrap();
        assert_eq!(blocks.all().unwrap().inputs, data.x());
        assert_eq!(blocks.warnings(), [""; 0]);
    }
}
