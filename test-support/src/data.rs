//! Small, repeatable data sets.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A repeatable matrix of standard normal entries.
pub fn normal(rows: usize, cols: usize, seed: u64) -> Array2<f64> {
    let found = conformance::evaluate(dkp_models::engine::Mode::Train, 1, |cx| {
        vec![cx.normal(&seed.to_string(), (rows, cols))]
    });
    found.unwrap().remove(0).index_axis_move(Axis(0), 0)
}

pub fn signal(x: &Array2<f64>) -> Array2<f64> {
    x.map_axis(Axis(1), |row| (1.5 * row[0]).sin() + 0.5 * row[row.len() - 1]).insert_axis(Axis(1))
}

/// Two inputs, and a smooth target with noise of deviation 0.1.
pub fn regression(rows: usize, seed: u64) -> Dataset {
    let x = normal(rows, 2, seed);
    let y = signal(&x) + normal(rows, 1, seed + 1000) * 0.1;
    Dataset::new(x, y).unwrap()
}

pub fn table(bytes: impl Into<Vec<u8>>) -> dkp_models::Result<Table> {
    Format::new().read(std::io::Cursor::new(bytes.into()), "t.csv")
}

pub fn read(bytes: impl Into<Vec<u8>>, target: &str) -> dkp_models::Result<Dataset> {
    table(bytes)?.dataset(&Columns::targets([target]))
}

/// Stripes that run across or down, at a random phase, under noise.
pub fn stripes(count: usize, seed: u64) -> Images {
    let noise = normal(count, 65, seed);
    let pixels = Array4::from_shape_fn((count, 1, 8, 8), |(image, _, y, x)| {
        let wave = (2.0 * [y, x][image % 2] as f64 + 3.0 * noise[[image, 64]]).sin();
        (128.0 + 50.0 * wave + 25.0 * noise[[image, y * 8 + x]]) as u8
    });
    Images::new(pixels, (0..count).map(|image| ["across", "down"][image % 2])).unwrap()
}

/// Nodes join only those of their own class, and their inputs alone say little.
pub fn communities(nodes: usize) -> (Dataset, Vec<(usize, usize)>) {
    let x = normal(nodes, 6, 1) + Array2::from_shape_fn((nodes, 6), |(node, col)| 0.6 * f64::from(col % 3 == node % 3));
    let edges =
        (0..nodes - 1).flat_map(|node| [1, 7, 19].map(|jump| (node, (node + 3 * jump) % (nodes - 1)))).collect();
    (Dataset::with_labels(x, (0..nodes).map(|node| node % 3)).unwrap(), edges)
}

pub fn graph(data: &Dataset, edges: &[(usize, usize)]) -> Dataset {
    data.clone().with_adjacency(Adjacency::new(data.rows(), edges.iter().copied()).unwrap()).unwrap()
}
