//! Reading tables.

use crate::support::assert_error;
use dkp_models::prelude::*;
use std::io::Cursor;

fn open(text: impl Into<Vec<u8>>) -> dkp_models::Result<Table> {
    Table::from_reader(Cursor::new(text.into()), "t.csv", None)
}

fn read(text: impl Into<Vec<u8>>, target: &str) -> dkp_models::Result<Dataset> {
    open(text)?.dataset(&Columns::targets([target]))
}

#[test]
fn every_form_gives_the_same_numbers() {
    for text in [
        "a,b,y\n1,2.5,3\n-4,5e-1,6\n",
        "a;b;y\r\n1;2.5;3\r\n-4;.5;6",
        "a\tb\ty\r1\t2.5\t3\r-4\t0.5\t+6\r",
        "a|b|y\n1|2.5|3\n-4|0.5|6\n",
        "\u{feff}\"a\",\"b, c\nd\",\"y\"\n\"1\",2.5,3\n\n,,\n-4, 0.5 ,6\n\n",
        "# a note\n  1   2.5 3\n -4\t0.5\t6 \n",
        "1 \t2.5 \t3\t\n-4 0.5\t6\n",
        "a,b,y,\n1,2.5,3,\n-4,0.5,6,\n",
        "1,2.5,3\n-4,0.5,6\n",
    ] {
        let data = read(text, "3").unwrap();
        assert_eq!(
            (data.x(), data.y()),
            (array![[1.0, 2.5], [-4.0, 0.5]].view(), array![[3.0], [6.0]].view()),
            "{text:?}"
        );
    }
}

#[test]
fn faults_are_named_with_their_place() {
    let with_line = |line: &str| read(format!("a,b,y\n1,2,3\n\n4,5,6\n{line}\n7,8,9\n"), "y");
    assert_error(with_line("1,two,3"), &["t.csv, line 5, column `b`", "`two` is not a number"]);
    assert_error(with_line("1,2,oops"), &["line 5, column `y`", "`oops`"]);
    assert_error(with_line("1,,3"), &["line 5, column `b`", "missing"]);
    assert_error(with_line("NaN,2,3"), &["column `a`", "missing"]);
    assert_error(with_line("1e999,2,3"), &["column `a`", "finite"]);
    assert_error(with_line("1,2"), &["line 5", "2 cell(s)"]);
    assert_error(with_line("1,2,3,4"), &["line 5", "4 cell(s)"]);
    assert_error(with_line("1,\"2,3"), &["line 5", "never closed"]);
    assert_error(read("a;y\n1;2,5\n3;4,5\n", "y"), &["`2,5`", "decimal point"]);
    assert_error(read("a,y\n1,2\n", "z"), &["no column `z`", "`a`, `y`"]);
    assert_error(read("1,2\n3,4\n", "y"), &["no header", "1 to 2"]);
    assert_error(read("1,2x,3\n3,4,5\n6,7,8\n", "3"), &["line 1", "--header"]);
    assert_error(read("a,a,y\n1,2,3\n", "y"), &["two columns are named `a`"]);
    assert_error(read("Results\na,y\n1,2\n", "y"), &["line 2", "titles"]);
    assert_error(read("ab,AB,y\n1,2,3\n", "Ab"), &["no column `Ab`"]);
    assert_error(read("a,y\n", "y"), &["no rows"]);
    assert_error(read(" \n", "y"), &["empty"]);
    assert_error(read(&b"a\0,\0y\0\n\0"[..], "y"), &["UTF-8"]);
    assert_error(read(vec![b'1'; 17 << 20], "y"), &["16 MB"]);
}

#[test]
fn a_text_target_is_a_class() {
    let data = read("a,kind\n1,oak\n2,ash\n3,oak\n", "kind").unwrap();
    assert_eq!(
        (data.schema().classes().unwrap(), data.y()),
        (&["ash".to_owned(), "oak".to_owned()][..], array![[1.0], [0.0], [1.0]].view())
    );
    assert_eq!(open("kind,a\noak,5\n").unwrap().dataset_like(data.schema()).unwrap().y(), array![[1.0]]);
    assert_error(open("kind,a\nelm,5\n").unwrap().dataset_like(data.schema()), &["line 2", "`elm`"]);

    let sloppy = read("a,kind\n1,oak\n2,OAK.\n3,e\u{301}lan\n4,élan\n5,ash\n", "kind").unwrap();
    assert_eq!(sloppy.similar_classes(), [("OAK.", "oak"), ("e\u{301}lan", "élan")]);

    let numbered = open("1,10\n2,9.0\n3,9\n").unwrap().dataset(&Columns::targets(["2"]).classes(true)).unwrap();
    assert_eq!(numbered.schema().classes().unwrap(), ["9", "10"]);
}

#[test]
fn prediction_matches_columns_by_name_or_by_an_exact_count() {
    let inputs = |schema: &Schema, text: &str| Ok::<_, Error>(open(text)?.inputs(schema)?.all()?.inputs);
    let (named, unnamed) = (read("a,y,b\n1,2,3\n", "y").unwrap(), read("1,2,3\n", "1").unwrap());
    for (data, text) in [
        (&named, "note,b,a\nhi,2,1\n"),
        (&named, "B,A\n2,1\n"),
        (&named, "1,2\n"),
        (&unnamed, "9,1,2\n"),
        (&unnamed, "1,2\n"),
    ] {
        assert_eq!(inputs(data.schema(), text).unwrap(), array![[1.0, 2.0]], "{text:?}");
    }
    assert_error(inputs(named.schema(), "a,c\n1,2\n"), &["no column `b`"]);
    assert_error(inputs(named.schema(), "1,2,3\n"), &["no column `a`"]);
}
