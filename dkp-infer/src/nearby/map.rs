//! A map of the rows, on which those that the output kernel finds alike are near.
//!
//! Its axes are the principal components of the rows' features at some points, so it serves any kernel and any hidden layers.
//! Each is divided by the root of its spread. The widest are the broad trends, which a summary has already, and the narrower ones
//! are more like what it leaves out.

use crate::session::centred::Centred;
use crate::session::chunks::Rows;
use crate::session::features::Features;
use dkp_core::Result;
use ndarray::{Array2, ArrayView2, Axis, s};

/// The rows from which the axes are found, and the rounds of orthogonal iteration that find them.
const SAMPLE_ROWS: usize = 1_024;
const ROUNDS: usize = 3;
/// An axis is dropped if those before it leave less than this share of its length.
const LEAST_LEFT: f64 = 1e-10;
/// An axis is stretched no further than one with this share of the first one's spread.
const LEAST_SPREAD: f64 = 1e-4;
/// The points and the axes of a sketch.
const SKETCH_POINTS: usize = 128;
const SKETCH_AXES: usize = 12;
const CHUNK_ROWS: usize = 128;
const CHUNKS: usize = 8;

/// At most `count` axes along which the features of the preprocessed rows `x` vary most, one a row.
pub(crate) fn axes(at_points: Centred<'_>, x: ArrayView2<'_, f64>, count: usize) -> Result<Array2<f64>> {
    let sample = features(at_points)?.of(evenly(x, SAMPLE_ROWS).view(), None)?.features;
    let centred = &sample - &(sample.sum_axis(Axis(0)) / sample.nrows() as f64);
    let mut axes = centred.slice(s![..count.min(centred.nrows()).min(centred.ncols()), ..]).to_owned();
    for _ in 0..ROUNDS {
        axes = orthonormal(axes.dot(&centred.t()).dot(&centred));
    }
    let spreads = axes.dot(&centred.t()).map_axis(Axis(1), |along| along.dot(&along).sqrt());
    let least = LEAST_SPREAD * spreads[0] + f64::MIN_POSITIVE;
    Ok(axes * spreads.mapv(|spread| 1.0 / (spread + least).sqrt()).insert_axis(Axis(1)))
}

/// The places of the preprocessed rows `x` on a rough map of their own, which is enough to group them.
pub(crate) fn sketch(model: Centred<'_>, x: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
    let description = model.description.at_points(evenly(x, SKETCH_POINTS).view())?;
    let at_points = model.with(&description);
    let (axes, mut features) = (axes(at_points, x, SKETCH_AXES)?, features(at_points)?);
    let (mut places, length) = (Array2::zeros((x.nrows(), axes.nrows())), CHUNKS * CHUNK_ROWS);
    for (rows, mut places) in x.axis_chunks_iter(Axis(0), length).zip(places.axis_chunks_iter_mut(Axis(0), length)) {
        places.assign(&features.of(rows, None)?.features.dot(&axes.t()));
    }
    Ok(places)
}

fn features(at_points: Centred<'_>) -> Result<Features> {
    Features::new(at_points, Rows::streamed(CHUNKS, CHUNK_ROWS), None)
}

/// At most `count` of the rows, from all over. The steps between them vary, so that they follow no line of a grid.
fn evenly(x: ArrayView2<'_, f64>, count: usize) -> Array2<f64> {
    let (count, step) = (count.min(x.nrows()), (x.nrows() / count).max(1));
    let row = |place: usize| place * x.nrows() / count + (step as f64 * (place as f64 * 2_f64.sqrt()).fract()) as usize;
    x.select(Axis(0), &Vec::from_iter((0..count).map(row)))
}

/// Gram–Schmidt on the rows. One that adds no direction becomes zero.
fn orthonormal(rows: Array2<f64>) -> Array2<f64> {
    let mut rows = rows.as_standard_layout().into_owned();
    for place in 0..rows.nrows() {
        let (earlier, mut rest) = rows.view_mut().split_at(Axis(0), place);
        let mut own = rest.row_mut(0);
        let length = own.dot(&own).sqrt();
        for other in earlier.rows() {
            let overlap = other.dot(&own);
            own.scaled_add(-overlap, &other);
        }
        let left = own.dot(&own).sqrt();
        own *= if left > LEAST_LEFT * length { 1.0 / left } else { 0.0 };
    }
    rows
}
