//! Lists of a graph's edges.

use dkp_models::prelude::*;
use dkp_test_support::{assert_error, write};

#[test]
fn edge_lists_name_their_nodes() {
    let folder = tempfile::tempdir().unwrap();
    let edges = |ids: [&str; 3], text: &str| {
        Format::new().edges(write(&folder, "edges.csv", text), &ids.map(String::from)).map(|graph| graph.edges())
    };
    for text in ["from,to\na,b\nb,c\nc,b\n", "a b\nb c\nc c\n", "# a note\na;b\r\nc;b"] {
        assert_eq!(edges(["a", "b", "c"], text).unwrap(), 2, "{text:?}");
    }
    assert_eq!(edges(["1", "2", "3"], "1.0,3\n").unwrap(), 1);
    assert_error(edges(["a", "b", "c"], "a,b\nb,z\n"), &["edges.csv, line 2", "`z`"]);
    assert_error(edges(["1", "2", "3"], "8,9\n1,2\n"), &["line 1", "`8`"]);
    assert_error(edges(["a", "b", "a"], "a,b\n"), &["nodes 1 and 3", "`a`"]);
    assert_error(edges(["a", "b", "c"], "a,b,0.5\n"), &["two columns"]);
}
