//! The demo's table: a robot arm in a plane.
//!
//! The target depends on the angles only through the two coordinates of the tip, which a hidden layer can learn.

use dkp_models::Result;
use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

pub const JOINTS: usize = 6;
/// Lengths are in centimetres, and angles in radians.
pub const NOISE: f64 = 1.0;
const LINK: f64 = 20.0;
const POINT: (f64, f64) = (70.0, 20.0);
const WIDEST_ANGLE: f64 = 1.0;

/// Random angles of the joints, and the measured distance from the tip to a fixed point.
pub fn simulate(rows: usize, seed: u64) -> Result<Dataset> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    let angles = Array2::from_shape_simple_fn((rows, JOINTS), || generator.random_range(-WIDEST_ANGLE..WIDEST_ANGLE));
    let distances = Array2::from_shape_fn((rows, 1), |(row, _)| {
        let (mut heading, mut x, mut y) = (0.0, 0.0, 0.0);
        for angle in angles.row(row) {
            heading += angle;
            x += LINK * f64::cos(heading);
            y += LINK * f64::sin(heading);
        }
        (x - POINT.0).hypot(y - POINT.1) + NOISE * generator.sample::<f64, _>(StandardNormal)
    });
    Dataset::new(angles, distances)
}
