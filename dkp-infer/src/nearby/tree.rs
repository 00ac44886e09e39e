//! A k-d tree over the places of some rows. Its width is known only at run time, and many of the rows may share one place.

use ndarray::{ArrayView1, ArrayView2};
use std::collections::{BinaryHeap, HashMap};
use std::hash::{DefaultHasher, Hasher};

const LEAF_ROWS: usize = 32;
const LANES: usize = 16;
/// Single precision moves no distance by more than this share of the places' size.
const ROUNDING: f64 = 1e-5;
/// Only the leading axes split and bound the rows, since a map has its widest first.
const BOUNDED_AXES: usize = 16;
/// The k-th row at one place has its squared distances multiplied by 1 + k times this. So the rows nearest to a new place are from
/// several others, and not all from one whose turn would end abruptly.
const STRETCH: f64 = 0.25;
/// Rows are at one place if they agree to this share of the map's width.
const RESOLUTION: f64 = 1e-4;
/// Added to each squared distance, so that the rows at the very place that is sought have an order too.
const LEAST_DISTANCE: f64 = 1e-30;

/// Node n has the children 2n + 1 and 2n + 2, which halve its run of `rows`.
#[derive(Debug)]
pub(crate) struct Tree {
    rows: Vec<usize>,
    axes: usize,
    /// For each node, the least and the greatest value along each bounded axis.
    bounds: Vec<[f64; 2]>,
    /// The places of `rows`, in their order and in single precision. Most rows are ruled out on those, at a fraction of the cost.
    rough: Vec<[f32; LANES]>,
    /// What each row's squared distances are multiplied by.
    stretches: Vec<f64>,
}

impl Tree {
    pub fn new(places: ArrayView2<'_, f64>) -> Self {
        let axes = places.ncols().min(BOUNDED_AXES);
        let nodes = 2 * places.nrows().div_ceil(LEAF_ROWS).next_power_of_two();
        let (mut rows, mut bounds) = (Vec::from_iter(0..places.nrows()), vec![[0.0; 2]; nodes * axes]);
        let mut waiting = vec![(0, &mut rows[..])];
        while let Some((node, rows)) = waiting.pop() {
            let own = bounds_of(places, rows);
            bounds[node * axes..][..axes].copy_from_slice(&own);
            if rows.len() > LEAF_ROWS {
                let (first, second) = split(places, &own, rows, rows.len() / 2);
                waiting.extend([(2 * node + 1, first), (2 * node + 2, second)]);
            }
        }
        let rough = rows.iter().flat_map(|&row| rough(places.row(row))).collect();
        let stretches = stretches(places, &bounds[..axes]);
        Self { rows, axes, bounds, rough, stretches }
    }

    /// The `count` allowed rows that are nearest to `to`, from the nearest, with their squared distances.
    pub fn nearest(
        &self,
        places: ArrayView2<'_, f64>,
        to: ArrayView1<'_, f64>,
        count: usize,
        is_allowed: impl Fn(usize) -> bool,
    ) -> Vec<(usize, f64)> {
        let (rough_to, size, exact_to) = (rough(to), to.dot(&to).sqrt(), to.to_vec());
        // The bits of numbers from zero up are in the order of those numbers.
        let (mut found, mut reach, mut rough_reach) =
            (BinaryHeap::with_capacity(count + 1), f64::INFINITY, f32::INFINITY);
        let mut waiting = vec![(0.0, 0, 0..self.rows.len())];
        while let Some((least, node, run)) = waiting.pop() {
            if least >= reach {
                continue;
            }
            if run.len() > LEAF_ROWS {
                let middle = run.start + run.len() / 2;
                let [one, other] = [(2 * node + 1, run.start..middle), (2 * node + 2, middle..run.end)]
                    .map(|(child, run)| (self.distance_to(child, &exact_to), child, run));
                waiting.extend(if one.0 < other.0 { [other, one] } else { [one, other] });
                continue;
            }
            let rough_places = self.rough[run.start * rough_to.len()..].chunks_exact(rough_to.len());
            for (&row, rough_place) in self.rows[run].iter().zip(rough_places) {
                if is_beyond(rough_place, &rough_to, rough_reach) || !is_allowed(row) {
                    continue;
                }
                let distance: f64 = places.row(row).iter().zip(&exact_to).map(|(from, to)| (from - to).powi(2)).sum();
                let distance = (distance + LEAST_DISTANCE) * self.stretches[row];
                found.push((distance.to_bits(), row));
                if found.len() > count {
                    found.pop();
                }
                if let Some(&(farthest, _)) = found.peek().filter(|_| found.len() == count) {
                    reach = f64::from_bits(farthest);
                    rough_reach = (reach.sqrt() * (1.0 + ROUNDING) + ROUNDING * size).powi(2) as f32;
                }
            }
        }
        found.into_sorted_vec().into_iter().map(|(distance, row)| (row, f64::from_bits(distance))).collect()
    }

    fn distance_to(&self, node: usize, to: &[f64]) -> f64 {
        let bounds = self.bounds[node * self.axes..][..self.axes].iter().zip(to);
        bounds.map(|(&[least, greatest], &at)| (least - at).max(at - greatest).max(0.0).powi(2)).sum()
    }
}

/// Splits `rows` into groups of neighbours, of at most `most` each and of about one size.
pub(crate) fn groups(places: ArrayView2<'_, f64>, rows: &mut [usize], most: usize) -> Vec<Vec<usize>> {
    let count = rows.len().div_ceil(most);
    if count <= 1 {
        rows.sort_unstable();
        return vec![rows.to_vec()];
    }
    let (first, second) = split(places, &bounds_of(places, rows), rows, rows.len() * (count / 2) / count);
    [groups(places, first, most), groups(places, second, most)].concat()
}

fn stretches(places: ArrayView2<'_, f64>, bounds: &[[f64; 2]]) -> Vec<f64> {
    let unit =
        RESOLUTION * bounds.iter().fold(f64::MIN_POSITIVE, |widest, [least, greatest]| widest.max(greatest - least));
    let mut earlier = HashMap::<u64, u32>::new();
    let stretch = |place: ArrayView1<'_, f64>| {
        let mut hasher = DefaultHasher::new();
        place.iter().take(bounds.len()).for_each(|at| hasher.write_i64((at / unit) as i64));
        let count = earlier.entry(hasher.finish()).or_default();
        *count += 1;
        1.0 + STRETCH * f64::from(*count - 1)
    };
    places.rows().into_iter().map(stretch).collect()
}

fn rough(place: ArrayView1<'_, f64>) -> Vec<[f32; LANES]> {
    let block = |start: usize| std::array::from_fn(|lane| place.get(start + lane).map_or(0.0, |&at| at as f32));
    (0..place.len()).step_by(LANES).map(block).collect()
}

/// Whether the squared distance between two places is more than `reach`. It stops adding as soon as that is clear.
fn is_beyond(from: &[[f32; LANES]], to: &[[f32; LANES]], reach: f32) -> bool {
    let mut sums = [0.0; LANES / 2];
    from.chunks(2).zip(to.chunks(2)).any(|(from, to)| {
        for (from, to) in from.iter().zip(to) {
            let square = |lane: usize| (from[lane] - to[lane]) * (from[lane] - to[lane]);
            sums = std::array::from_fn(|lane| sums[lane] + (square(lane) + square(lane + LANES / 2)));
        }
        let halves: [f32; 4] = std::array::from_fn(|lane| sums[lane] + sums[lane + 4]);
        (halves[0] + halves[2]) + (halves[1] + halves[3]) > reach
    })
}

fn bounds_of(places: ArrayView2<'_, f64>, rows: &[usize]) -> Vec<[f64; 2]> {
    let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; places.ncols().min(BOUNDED_AXES)];
    for &row in rows {
        for ([least, greatest], &at) in bounds.iter_mut().zip(places.row(row)) {
            (*least, *greatest) = (least.min(at), greatest.max(at));
        }
    }
    bounds
}

/// The `first` rows along the axis on which their `bounds` are widest, and the others.
fn split<'a>(
    places: ArrayView2<'_, f64>,
    bounds: &[[f64; 2]],
    rows: &'a mut [usize],
    first: usize,
) -> (&'a mut [usize], &'a mut [usize]) {
    let width = |axis: &usize| bounds[*axis][1] - bounds[*axis][0];
    let along = places.column((0..bounds.len()).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0));
    rows.select_nth_unstable_by(first, |&a, &b| along[a].total_cmp(&along[b]).then(a.cmp(&b)));
    rows.split_at_mut(first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Array2;

    fn scattered(rows: usize, axes: usize) -> Array2<f64> {
        // Every fifth row is at the first one's place.
        Array2::from_shape_fn((rows, axes), |(row, axis)| ((row * (row % 5).min(1) * axes + axis) as f64).powi(2).sin())
    }

    #[test]
    fn it_finds_what_a_look_at_every_row_does() {
        for (rows, axes) in [(1, 1), (35, 2), (97, 3), (1_000, 3), (400, 21)] {
            let places = scattered(rows, axes);
            let tree = Tree::new(places.view());
            for to in [places.row(0).to_owned(), places.row(rows / 2).mapv(|at| at + 0.01)] {
                let distance = |row: usize| {
                    let plain = (&places.row(row) - &to).pow2().sum();
                    (plain + LEAST_DISTANCE)
                        * if row.is_multiple_of(5) { 1.0 + STRETCH * (row / 5) as f64 } else { 1.0 }
                };
                let mut wanted = Vec::from_iter((0..rows).filter(|row| row % 3 != 1));
                wanted.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
                wanted.truncate(30);
                let found = tree.nearest(places.view(), to.view(), 30, |row| row % 3 != 1);
                assert_eq!(Vec::from_iter(found.into_iter().map(|(row, _)| row)), wanted);
            }
        }
    }

    #[test]
    fn groups_hold_every_row_once_and_are_of_one_size() {
        let all = groups(scattered(1_001, 3).view(), &mut Vec::from_iter(0..1_001), 100);
        assert!(all.len() == 11 && all.iter().all(|group| group.len() == 91));
        let mut rows = all.concat();
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..1_001));
    }
}
