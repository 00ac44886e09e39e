//! The forms in which tables are saved.

use dkp_models::FieldKind;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, gzipped, npy, ods, read, table, xlsx};

#[track_caller]
fn assert_same_numbers(bytes: impl Into<Vec<u8>>) {
    let bytes = bytes.into();
    let data =
        read(bytes.clone(), "3").unwrap_or_else(|error| panic!("{error}: {:?}", String::from_utf8_lossy(&bytes)));
    let expected = (array![[1.0, 2.5], [-4.0, 0.5]], array![[3.0], [6.0]]);
    assert_eq!((data.x(), data.y()), (expected.0.view(), expected.1.view()), "{:?}", String::from_utf8_lossy(&bytes));
}

#[test]
fn every_form_of_text_gives_the_same_numbers() {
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
        "a;b;y\n1;2,5;3\n−4;0,5;6\n",
        "a, b, y\n1, \"2,5\", 3\n(4), \"0,5\", 6\n",
        "a b y\n1 2,5 3\n-4 0,5 6\n",
        "\"a a\" b y\n1 2.5 3\n-4 0.5 6\n",
        "```csv\na,b,y\n1,2.5,3\n-4,0.5,6\n```\n",
        "a,b,y\n１,２．５,3\n－４,0.5,6\n",
        "a,b,y\nmm,-,kg\n1,2.5,3\n-4,0.5,6\n",
        "Inputs,,Result\na,b,y\n1,2.5,3\n-4,0.5,6\n",
        "sep=;\na;b;y\n1;2.5;3\n-4;0.5;6\n",
        "Trial 7; first results\nExported:,2024-01-31\n\na,b,y\n1,2.5,3\n-4,0.5,6\n",
        "Trial 7,,\n,,\na,b,y\n1,2.5,3\n-4,0.5,6\nTotal,3,9\nSource: our lab,,\n",
        "a,b,y\n1,2.5,3\n# it's 5\" wide, or so, we think\n#todo\na,b,y\n-4,0.5,6\n",
        "a,b,y\n$1,250%,3 €\n-$4.00,50 %,£6\n",
    ] {
        assert_same_numbers(text);
    }
}

#[test]
fn every_encoding_and_container_gives_the_same_numbers() {
    let text = "é,b,y\n1,2.5,3\n-4,0.5,6\n";
    let utf16 =
        |mark: &str, order: fn(u16) -> [u8; 2]| Vec::from_iter((mark.to_owned() + text).encode_utf16().flat_map(order));
    let windows = Vec::from_iter(text.chars().map(|c| c as u8));
    let workbook = xlsx(&[("Blank", ""), ("Cover", "Exported today"), ("Data", &format!("A title\n{text}"))]);
    for bytes in [
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
        utf16("", u16::to_le_bytes),
        windows,
        workbook,
    ] {
        assert_eq!(table(bytes.clone()).unwrap().names(), ["é", "b", "y"]);
        assert_same_numbers(gzipped(&bytes));
        assert_same_numbers(bytes);
    }
    assert_same_numbers(npy(
        "<f8",
        "False",
        "(2, 3)",
        [1.0, 2.5, 3.0, -4.0, 0.5, 6.0].into_iter().flat_map(f64::to_le_bytes),
    ));
    assert_same_numbers(npy(
        ">f4",
        "True",
        "(2, 3)",
        [1.0, -4.0, 2.5, 0.5, 3.0, 6.0].into_iter().flat_map(f32::to_be_bytes),
    ));
    assert_eq!(
        read(npy("<i2", "False", "(1, 2)", [-300, 7].into_iter().flat_map(i16::to_le_bytes)), "2").unwrap().x(),
        array![[-300.0]]
    );
}

#[test]
fn a_workbooks_sheet_is_chosen_by_name_and_its_dates_are_dates() {
    let workbook = || std::io::Cursor::new(xlsx(&[("First", "a,y\n1,2"), ("Second", "day,y\n@25570,2\n@25571.5,3")]));
    assert!(Format::new().read(workbook(), "w").unwrap().form().contains("`First` of 2"));
    let data = Format::new().sheet("Second").read(workbook(), "w").unwrap().dataset(&Columns::targets(["y"])).unwrap();
    assert_eq!((data.x(), data.schema().fields()[0].kind()), (array![[1.0], [2.5]].view(), &FieldKind::Date));
    assert_error(Format::new().sheet("Third").read(workbook(), "w"), &["no sheet `Third`", "`First`, `Second`"]);
}

#[test]
fn a_merged_cell_of_an_ods_sheet_fills_its_range() {
    let cell = |value: u32, counts: &str| {
        format!(r#"<table:table-cell office:value-type="float" office:value="{value}" {counts}/>"#)
    };
    let row = |counts: &str, cells: &[&str]| format!("<table:table-row {counts}>{}</table:table-row>", cells.concat());
    let (one, covered) = (|value| cell(value, ""), "<table:covered-table-cell/>");
    let (tall, wide) = (r#"table:number-rows-spanned="3""#, r#"table:number-columns-spanned="2""#);
    let rows = [
        row(r#"table:number-rows-repeated="2""#, &["<table:table-cell/>"]),
        row("", &[&cell(1, r#"table:number-columns-repeated="2""#), &cell(2, tall), &one(3)]),
        row(r#"table:number-rows-repeated="2""#, &[&cell(4, wide), covered, covered, &one(5)]),
        row("", &[&one(6), &one(7), &one(8), &one(9)]),
    ];
    let other = row(r#"table:number-rows-repeated="9""#, &[&cell(0, wide)]);
    let workbook = std::io::Cursor::new(ods(&[("Other", &other), ("R&amp;D", &rows.concat())]));
    let data = Format::new().sheet("R&D").read(workbook, "w").unwrap().dataset(&Columns::targets(["4"])).unwrap();
    assert_eq!(data.x(), array![[1., 1., 2.], [4., 4., 2.], [4., 4., 2.], [6., 7., 8.]]);
}

#[test]
fn headers_are_found_where_programs_put_them() {
    for (text, names) in [
        ("# a b y\n1 2 3\n", &["a", "b", "y"][..]),
        ("# a,b,y\n1,2,3\n", &["a", "b", "y"]),
        ("#,b,y\n1,2,3\n", &["#", "b", "y"]),
        (",b,y\n0,2,3\n", &["1", "b", "y"]),
        ("\"a\" \"y\"\n\"1\" 2 3\n\"2\" 4 5\n", &["1", "a", "y"]),
        ("oak,,\nash,2,3\nelm,4,5\n", &["1", "2", "3"]),
    ] {
        assert_eq!(table(text).unwrap().names(), names, "{text:?}");
    }
    let skipped = Format::new().skip(1).read(&b"x,z,w\na,b,y\n1,2,3\n"[..], "t").unwrap();
    assert_eq!(skipped.names(), ["a", "b", "y"]);
}

#[test]
fn thousands_marks_are_read_by_the_column_and_never_guessed() {
    let first = |text: &str| read(text, "y").unwrap().x().column(0).to_vec();
    assert_eq!(first("a;y\n1.234;1\n1.234.567,5;2\n"), [1234.0, 1_234_567.5]);
    assert_eq!(first("a,y\n\"1,234\",1\n\"12,34,567.5\",2\n"), [1234.0, 1_234_567.5]);
    assert_eq!(first("a;y\n1 234,5;1\n1'000;2\n"), [1234.5, 1000.0]);
    assert_eq!(first("a;y\n1.234;1,5\n"), [1234.0]);
    assert_eq!(first("a\ty\n1.234\t1\n"), [1.234]);
    assert_error(read("a;y\n1.234;1\n", "y"), &["line 2", "`1.234`", "`Format::decimal_comma`"]);
    assert_error(read("a\ty\n1,234\t1\n", "y"), &["line 2", "`1,234`", "`Format::decimal_comma`"]);
    assert_error(read("a;y\n1,5;1\n2,5;1\n3.5;1\n", "y"), &["line 4", "another decimal mark"]);
    let settled = Format::new().decimal_comma(false).read(&b"a\ty\n1,234\t1\n"[..], "t").unwrap();
    assert_eq!(settled.dataset(&Columns::targets(["y"])).unwrap().x(), array![[1234.0]]);
}

#[test]
fn faults_are_named_with_their_place() {
    let with_line = |line: &str| read(format!("a,b,y\n1,2,3\n\n4,5,6\n{line}\n7,8,9\n"), "y");
    assert_error(with_line("1,two,3"), &["t.csv, line 5, column `b`", "`two` is not a number"]);
    assert_error(with_line("1,2,oops"), &["line 5, column `y`", "`oops`"]);
    assert_error(with_line("1e999,2,3"), &["column `a`", "finite"]);
    assert_error(with_line("1,2"), &["line 5", "2 cell(s)"]);
    assert_error(with_line("1,2,3,4"), &["line 5", "4 cell(s)"]);
    assert_error(with_line("1,\"2,3"), &["line 5", "never closed"]);
    assert_error(with_line("Total,2,3"), &["line 5", "`Total`"]);
    assert_error(read("a,y\n1,2\n", "z"), &["no column `z`", "`a`, `y`"]);
    assert_error(read("1,2\n3,4\n", "y"), &["no header", "1 to 2"]);
    assert_error(read("1,2x,3\n3,4,5\n6,7,8\n", "3"), &["line 1", "`Format::header`"]);
    assert_error(read("0,1,2\n3.5,4,5\n", "3"), &["line 1", "`Format::header`"]);
    assert_error(read("a,a,y\n1,2,3\n", "y"), &["two columns are named `a`"]);
    assert_error(read("ab,AB,y\n1,2,3\n", "Ab"), &["no column `Ab`"]);
    assert_error(read("a,y\n1,\n2,\n", "y"), &["`y` has no value"]);
    assert_error(read("a,y\n", "y"), &["no rows"]);
    assert_error(read(" \n", "y"), &["empty"]);
    assert_error(read(&b"\0\0\0a,y\n"[..], "y"), &["not text"]);
    assert_error(read(&b"\xd0\xcf\x11\xe0\xa1\xb1"[..], "y"), &["save it as xlsx"]);
    assert_error(read(npy("|O", "False", "(1, 2)", []), "y"), &["plain numbers"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_error(read(vec![b'1'; 17 << 20], "y"), &["16 MB"]);
    assert_error(read(format!("a,y\n{},1\n", "x".repeat(2 << 20)), "y"), &["line 2", "1 MB"]);
    assert_error(read("1,".repeat(100_001), "y"), &["100000 columns"]);
    let many: String = (0..31_000).map(|row| format!("w{},1\n", row / 3)).collect();
    assert_error(read(format!("a,y\n{many}"), "y"), &["column `a`", "more than 10000 categories"]);
}

#[test]
fn a_comment_that_looks_like_a_row_is_left_out_with_a_warning() {
    let warnings = |text: String| read(text, "y").unwrap().warnings();
    // Both near the top, where the table's frame is worked out, and far below it.
    for before in [2, 3_000] {
        let rows: String = (0..before).map(|row| format!("{row},{},3\n", row % 2)).collect();
        let found = warnings(format!("a,b,y\n{rows}# 12,4,5\n# 13,4,5\n7,8,9\n"));
        assert!(found.len() == 1 && found[0].contains(&format!("line {}", before + 2)), "{found:?}");
        assert!(warnings(format!("a,b,y\n{rows}# checked, twice, today\n7,8,9\n")).is_empty());
    }
}
