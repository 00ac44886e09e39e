//! Which of the kept rows a prediction conditions on.
//!
//! A large table is split into regions of about equal size. Each is known by a few landmarks, which are kept rows, and any
//! row belongs to the region of its nearest landmark. A region conditions on its own training rows and on those nearest to
//! its border. So a row's prediction depends on no other new row.

use super::distances::{Distances, Nearest, closest};
use crate::description::described::Description;
use crate::description::kept::KeptRows;
use dkp_core::{Parameters, Result};
use dkp_tensor::Options;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

const LANDMARKS_A_REGION: usize = 8;
/// The range of their number, unless there are more regions than that.
const FEWEST_LANDMARKS: usize = 128;
const MOST_LANDMARKS: usize = 1_024;
const POWER_ITERATIONS: usize = 30;

#[derive(Clone, Debug)]
pub(crate) struct Regions {
    /// The region of each landmark. They are the first of the kept rows, and there are none if all is one region.
    of_landmarks: Vec<usize>,
    /// The kept rows that each region conditions on.
    pub members: Vec<Vec<usize>>,
    /// The region to which each kept row belongs.
    pub homes: Vec<usize>,
}

/// Some of the rows of a request, which all belong to one region.
pub(crate) struct Group {
    pub region: usize,
    pub rows: Vec<usize>,
}

impl Regions {
    pub fn new(description: &Description, parameters: &Parameters, options: &Options) -> Result<Self> {
        let (at_once, count) = (description.rows_at_once(), description.regions());
        let Some(kept) = description.kept.as_ref().filter(|_| count > 1) else {
            let homes = vec![0; description.kept.as_ref().map_or(0, KeptRows::count)];
            return Ok(Self { of_landmarks: Vec::new(), members: vec![Vec::from_iter(0..at_once)], homes });
        };
        let landmarks =
            (LANDMARKS_A_REGION * count).clamp(FEWEST_LANDMARKS, MOST_LANDMARKS).max(count).min(kept.count());
        let mut places = Vec::from_iter(0..landmarks);
        let mut distances = Distances::to(description, parameters, &places, options)?;
        let inputs = kept.inputs();

        let mut between = Array2::zeros((landmarks, landmarks));
        distances.for_each(inputs.slice(s![..landmarks, ..]), |row, to| {
            between.row_mut(row).assign(&to.mapv(|distance| distance as f64));
        })?;
        let mut of_landmarks = vec![0; landmarks];
        split(&between, &mut places, 0..count, &mut of_landmarks);

        let mut nearest = Vec::from_iter((0..count).map(|_| Nearest::new(at_once)));
        let mut homes = vec![0; kept.count()];
        let mut to_regions = vec![0; count];
        distances.for_each(inputs, |row, to| {
            to_regions.fill(u64::MAX);
            for (&region, &distance) in of_landmarks.iter().zip(to) {
                to_regions[region] = to_regions[region].min(distance);
            }
            homes[row] = of_landmarks[closest(to)];
            for (members, distance) in nearest.iter_mut().zip(&to_regions) {
                members.offer(distance - to_regions[homes[row]], row);
            }
        })?;
        Ok(Self { of_landmarks, members: nearest.into_iter().map(Nearest::rows).collect(), homes })
    }

    /// The preprocessed rows `x`, by region. With one region there is one group, even of no rows.
    pub fn groups(
        &self,
        description: &Description,
        parameters: &Parameters,
        x: ArrayView2<'_, f64>,
        options: &Options,
    ) -> Result<Vec<Group>> {
        if self.of_landmarks.is_empty() {
            return Ok(vec![Group { region: 0, rows: Vec::from_iter(0..x.nrows()) }]);
        }
        let mut groups = Vec::from_iter((0..self.members.len()).map(|region| Group { region, rows: Vec::new() }));
        let landmarks = Vec::from_iter(0..self.of_landmarks.len());
        Distances::to(description, parameters, &landmarks, options)?
            .for_each(x, |row, to| groups[self.of_landmarks[closest(to)]].rows.push(row))?;
        groups.retain(|group| !group.rows.is_empty());
        Ok(groups)
    }
}

/// Shares the `landmarks` evenly among the `regions`, by halving them along their principal axis again and again.
fn split(between: &Array2<f64>, landmarks: &mut [usize], regions: std::ops::Range<usize>, of_landmarks: &mut [usize]) {
    if regions.len() == 1 {
        landmarks.iter().for_each(|&landmark| of_landmarks[landmark] = regions.start);
        return;
    }
    let along = principal_coordinates(&between.select(Axis(0), landmarks).select(Axis(1), landmarks));
    let mut order = Vec::from_iter(along.into_iter().zip(landmarks.iter().copied()));
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (place, (_, landmark)) in landmarks.iter_mut().zip(order) {
        *place = landmark;
    }
    let middle = regions.start + regions.len() / 2;
    let (first, second) = landmarks.split_at_mut(landmarks.len() * (middle - regions.start) / regions.len());
    split(between, first, regions.start..middle, of_landmarks);
    split(between, second, middle..regions.end, of_landmarks);
}

/// The leading eigenvector of the centred Gram matrix that these squared distances imply.
///
/// Its sums are taken in a fixed order, so that every processor splits a saved model in the same way.
fn principal_coordinates(squared: &Array2<f64>) -> Array1<f64> {
    let normalised = |vector: Array1<f64>| {
        let mean = vector.iter().sum::<f64>() / vector.len() as f64;
        let largest = vector.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max((value - mean).abs()));
        vector.mapv_into(|value| (value - mean) / largest)
    };
    let mut vector = normalised(squared.row(0).to_owned());
    for _ in 0..POWER_ITERATIONS {
        let times_row = |row: ArrayView1<'_, f64>| -row.iter().zip(&vector).map(|(a, b)| a * b).sum::<f64>();
        vector = normalised(squared.rows().into_iter().map(times_row).collect());
    }
    vector
}
