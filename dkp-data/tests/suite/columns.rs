//! The kinds of column, in training and in prediction.

use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, read, table};

const MIXED: &str = "\
site,wet,day,dose,y
north,yes,1970-01-02,1,10
south,No,1970-01-03,NA,20
east,TRUE,1970-01-04 12:00,5,
north,no,1970-01-11,3,40
";

fn inputs(schema: &Schema, text: &str) -> dkp_models::Result<(Array2<f64>, Vec<dkp_models::Message>)> {
    let mut blocks = table(text)?.inputs(schema)?;
    Ok((blocks.all()?.inputs, blocks.warnings()))
}

#[test]
fn categories_booleans_dates_and_gaps_become_inputs() {
    let data = read(MIXED, "y").unwrap();
    assert_eq!(
        data.schema().inputs(),
        ["site=east", "site=north", "site=south", "wet", "day", "dose", "dose is missing"]
    );
    let expected = array![
        [0., 1., 0., 1., 1., 1., 0.],
        [0., 0., 1., 0., 2., 3., 1.],
        [1., 0., 0., 1., 3.5, 5., 0.],
        [0., 1., 0., 0., 10., 3., 0.]
    ];
    assert_eq!(data.x(), expected);
    assert!(data.y()[[2, 0]].is_nan() && data.warnings()[0].contains("1 missing cell(s)"));
    assert_eq!(inputs(data.schema(), MIXED).unwrap(), (expected, Vec::new()));
}

#[test]
fn an_unseen_category_and_a_new_gap_are_marked_with_a_warning() {
    let data = read(MIXED, "y").unwrap();
    let (x, warnings) =
        inputs(data.schema(), "dose,extra,DAY,wet,site\n2,hi,1970-01-05,1,west\n2,hi,1970-01-05,,South\n").unwrap();
    let marked = x.mapv(|input| if input.is_nan() { -1.0 } else { input });
    assert_close(&marked, &array![[0.25, 0.5, 0.25, 1.0, 4.0, 2.0, 0.0], [0.0, 0.0, 1.0, -1.0, 4.0, 2.0, 0.0]], 1e-15);
    assert!(warnings.len() == 2 && warnings[0].contains("`west`") && warnings[1].contains("`wet`"), "{warnings:?}");
    assert_error(inputs(data.schema(), "site,wet,day,dose\nnorth,maybe,1970-01-05,1\n"), &["line 2", "`maybe`"]);
}

#[test]
fn dates_are_read_in_many_spellings_and_never_guessed() {
    let day = |cell: &str| read(format!("day;y\n{cell};1\n"), "y").map(|data| data.x()[[0, 0]]);
    for cell in [
        "2024-01-31",
        "2024/1/31",
        "31.01.2024",
        "31/01/24",
        "1/31/2024",
        "31-Jan-24",
        "31 January 2024",
        "Jan 31, 2024",
        "2024-01-31T00:00:00+01:00",
    ] {
        assert_eq!(day(cell).unwrap(), 19_753.0, "{cell}");
    }
    assert_eq!(
        (day("1/31/2024 6:00 PM").unwrap(), day("06:00").unwrap(), day("1970-02").unwrap()),
        (19_753.75, 0.25, 31.0)
    );
    assert_error(day("01/02/2024"), &["line 2", "`Format::day_first`"]);
    assert_eq!(read("day,y\n01/02/1970,1\n13/02/1970,2\n", "y").unwrap().x(), array![[31.0], [43.0]]);
    assert_error(read("day,y\n2024-01-31,1\n2024-02-01,1\n2024-02-30,2\n", "y"), &["line 4", "not a date"]);
    let settled = Format::new().day_first(false).read(&b"day,y\n01/02/1970,1\n"[..], "t").unwrap();
    assert_eq!(settled.dataset(&Columns::targets(["y"])).unwrap().x(), array![[1.0]]);
}

#[test]
fn identifiers_and_empty_columns_are_left_out_unless_asked_for() {
    for rows in [12, 1_500] {
        let text: String = (0..rows).map(|row| format!("{row},s{row},{row},,{},{row}\n", row % 3)).collect();
        let text = format!("sample_id,name,day,blank,grade,y\n{text}");
        let data = read(text.clone(), "y").unwrap();
        assert_eq!(data.schema().inputs(), ["day", "grade"]);
        assert!(data.warnings()[0].ends_with("`sample_id`, `name`") && data.warnings()[1].ends_with("empty: `blank`"));
        let chosen = table(text)
            .unwrap()
            .dataset(&Columns::targets(["y"]).features(["grade", "sample_id"]).categorical(["grade"]))
            .unwrap();
        assert_eq!(chosen.schema().inputs(), ["grade=0", "grade=1", "grade=2", "sample_id"]);
    }
}

#[test]
fn a_stray_word_never_turns_numbers_into_categories() {
    for stray in [0, 5, 1_200] {
        let text: String = (0..1_500)
            .map(|row| if row == stray { "oops,1\n".to_owned() } else { format!("{},1\n", row % 7) })
            .collect();
        assert_error(read(format!("a,y\n{text}"), "y"), &[&format!("line {}, column `a`", stray + 2), "`oops`"]);
    }
    // A column that is empty for longer than the preview is still read by what it holds.
    let late = read(format!("a,b,y\n{}1,oak,1\n1,ash,1\n", "1,,1\n".repeat(1_100)), "y").unwrap();
    assert_eq!(late.schema().inputs(), ["a", "b=oak", "b is missing"]);
}

#[test]
fn a_text_target_is_a_class() {
    let data = read("a,kind\n1,oak\n2,ash\n3,oak\n", "kind").unwrap();
    assert_eq!(
        (data.schema().classes().unwrap(), data.y()),
        (&["ash".to_owned(), "oak".to_owned()][..], array![[1.0], [0.0], [1.0]].view())
    );
    let like = |text: &str| table(text)?.dataset_like(data.schema(), &[]);
    assert_eq!(like("kind,a\noak,5\n").unwrap().y(), array![[1.0]]);
    assert_error(like("kind,a\nelm,5\n"), &["line 2", "`elm`"]);

    let sloppy = read("a,kind\n1,oak\n2,OAK.\n3,e\u{301}lan\n4,élan\n5,ash\n", "kind").unwrap();
    assert!(sloppy.schema().classes().unwrap().len() == 4 && sloppy.warnings()[0].contains("`OAK.`, `oak`"));

    let numbered = table("1,10\n2,9.0\n3,9\n").unwrap().dataset(&Columns::targets(["2"]).classes(true)).unwrap();
    assert_eq!(numbered.schema().classes().unwrap(), ["9", "10"]);
}

#[test]
fn prediction_matches_columns_by_name_or_by_an_exact_count() {
    let (named, unnamed) = (read("a,y,b\n1,2,3\n", "y").unwrap(), read("1,2,3\n", "1").unwrap());
    for (data, text) in [
        (&named, "note,b,a\nhi,2,1\n"),
        (&named, "B,A\n2,1\n"),
        (&named, "1,2\n"),
        (&unnamed, "9,1,2\n"),
        (&unnamed, "1,2\n"),
    ] {
        assert_eq!(inputs(data.schema(), text).unwrap().0, array![[1.0, 2.0]], "{text:?}");
    }
    assert_error(inputs(named.schema(), "a,c\n1,2\n"), &["no column `b`"]);
    assert_error(inputs(named.schema(), "1,2,3\n"), &["no column `a`"]);
}
