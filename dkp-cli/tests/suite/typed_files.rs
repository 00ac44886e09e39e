//! Parquet and Arrow, whose columns keep their own types.

use crate::desk::{Desk, fixture};
use crate::real_files::{QUICK, dataset};
use crate::saved_cells::{day, first_column};
use arrow_array::RecordBatch;
use dkp_models::FieldKind;
use dkp_models::prelude::*;
use dkp_test_support::assert_error;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use std::fs::File;

fn inputs(name: &str) -> Vec<String> {
    dataset(name, "y").schema().inputs().to_vec()
}

#[test]
fn text_and_categories_are_what_their_file_says() {
    assert_eq!(inputs("digit-category.parquet"), ["x", "site=10", "site=20", "site=30"]);
    assert_eq!(inputs("mixed-category.parquet"), ["x", "grade=1", "grade=2", "grade=3", "grade=3+"]);
    assert_eq!(inputs("namibia.parquet"), ["x", "country=BW", "country=NA", "country=ZA"]);
}

#[test]
fn the_index_of_a_frame_is_an_input_only_if_it_is_named() {
    assert_eq!(inputs("concat-index.parquet"), ["x"]);
    let columns = Columns::targets(["y"]).features(["__index_level_0__"]);
    let data = Table::open(fixture("concat-index.parquet")).unwrap().dataset(&columns).unwrap();
    assert_eq!(data.x()[[7, 0]], 7.0);
}

#[test]
fn a_timestamp_of_96_bits_may_lie_in_any_year() {
    let days = first_column("int96-9999.parquet", &FieldKind::Date);
    assert_eq!([days[0], days[23]], [day(2020, 1, 1), day(9999, 12, 31)]);
}

#[test]
fn categories_of_single_precision_are_those_of_a_text_file() {
    let names = ["f32cat.parquet", "f32cat.csv"];
    let desk = Desk::with(&names);
    for fitted in names {
        desk.ok(&format!("fit {fitted} --target y --categorical dose {QUICK}"));
        assert_eq!(desk.json("inspect model.dkp --json")["inputs"][1], "dose=0.1");
        assert_eq!(desk.ok("predict model.dkp f32cat.csv"), desk.ok("predict model.dkp f32cat.parquet"));
    }
}

#[test]
fn brotli_and_wide_numbers_are_read() {
    assert_eq!(first_column("codec-brotli.parquet", &FieldKind::Number)[..2], [2.55, 1.08]);
    let decimals = dataset("decimal256.parquet", "y");
    assert_eq!(decimals.x().column(1), decimals.x().column(0));

    let polars = dataset("polars128.parquet", "y");
    let names = ["x", "c=b", "c is missing", "e=v", "i", "i is missing", "t", "d", "s=q"];
    assert_eq!(polars.schema().inputs(), names);
    assert_eq!(polars.x().row(2), array![0.16, 0.5, 1.0, 0.0, 3.0, 0.0, 2.0 / 24.0, 0.16, 0.0]);
}

#[test]
fn a_damaged_file_is_refused_with_its_whole_cause() {
    let bytes = std::fs::read(fixture("ids.parquet")).unwrap();
    assert_error(dkp_test_support::table(&bytes[..bytes.len() - 1]), &["Invalid Parquet file. Corrupt footer)"]);
}

#[test]
fn a_folder_of_parquet_files_is_one_table() {
    let data = dataset("partitioned.parquet", "y");
    assert_eq!((data.rows(), data.schema().inputs()), (24, &["x", "g=b"].map(String::from)[..]));
    assert_eq!([data.x().row(0), data.x().row(12)], [array![2.55, 0.0], array![1.08, 1.0]]);

    let desk = Desk::with(&["ids.parquet", "f32cat.parquet"]);
    desk.ok(&format!("fit ids.parquet --target y {QUICK}"));
    for folder in ["run=10/site=NA", "run=9/site=a%2Fb", "run=9/site=__HIVE_DEFAULT_PARTITION__"] {
        desk.write(&format!("parts/{folder}/000000_0"), desk.read("ids.parquet"));
    }
    desk.write("parts/_SUCCESS", Vec::new());
    let text = desk.ok("predict model.dkp parts --keep run,site");
    let keys = text.lines().skip(1).step_by(24).map(|line| line.splitn(5, ',').last().unwrap());
    assert_eq!(Vec::from_iter(keys), ["9,", "9,a/b", "10,NA"]);

    desk.write("parts/run=11/site=c/other.parquet", desk.read("f32cat.parquet"));
    desk.fails("predict model.dkp parts", "has the column `dose`");
    desk.write("parts/_delta_log/0.json", Vec::new());
    desk.fails("predict model.dkp parts", "which of its files are current");
}

#[test]
fn a_kept_column_keeps_its_type() {
    let stored = |desk: &Desk, name: &str| -> RecordBatch {
        let file = File::open(desk.path(name)).unwrap();
        ParquetRecordBatchReader::try_new(file, 1_000).unwrap().next().unwrap().unwrap()
    };
    for (name, kept) in [("ids.parquet", "id"), ("typed.parquet", "count,city,when,sealed"), ("f32cat.parquet", "dose")]
    {
        let desk = Desk::with(&[name]);
        desk.ok(&format!("fit {name} --target y {QUICK}"));
        desk.ok(&format!("predict model.dkp {name} --keep {kept} -o out.parquet"));
        let (before, after) = (stored(&desk, name), stored(&desk, "out.parquet"));
        for column in kept.split(',') {
            assert_eq!(after.column_by_name(column).unwrap(), before.column_by_name(column).unwrap(), "{column}");
        }
        for command in ["sample", "suggest --explore"] {
            desk.ok(&format!("{command} model.dkp {name} --keep {kept} -o out.parquet"));
            let [before, after] = [name, "out.parquet"].map(|name| stored(&desk, name).schema());
            for column in kept.split(',') {
                let [before, after] = [&before, &after].map(|all| all.field_with_name(column).unwrap().data_type());
                assert_eq!(after, before, "{command}: {column}");
            }
        }
    }
}
