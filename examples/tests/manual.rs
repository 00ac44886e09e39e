//! The manual's Rust is compiled as a part of this crate, so what it tells a reader to depend on must be enough here.

/// The names under `[dependencies]`.
fn dependencies(text: &str) -> Vec<&str> {
    let lines = text.lines().skip_while(|line| *line != "[dependencies]").skip(1);
    lines.take_while(|line| line.contains('=')).filter_map(|line| line.split(['.', ' ']).next()).collect()
}

#[test]
fn the_rust_tutorial_names_the_dependencies_of_this_crate() {
    let named = dependencies(include_str!("../../docs/tutorial-rust.md"));
    assert_eq!(named, dependencies(include_str!("../Cargo.toml")));
    assert!(named.contains(&"dkp-models"));
}
