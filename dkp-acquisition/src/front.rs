//! Pareto fronts, and the volume that they leave to be won. More is better in every objective.

/// The points between two corners.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

/// The places of the points that no other is at least as good as in every objective and better in one.
pub fn front(points: &[Option<Vec<f64>>]) -> Vec<usize> {
    let covers = |a: &[f64], b: &[f64]| a != b && a.iter().zip(b).all(|(a, b)| a >= b);
    let mut front: Vec<(usize, &[f64])> = Vec::new();
    for (place, point) in points.iter().enumerate().filter_map(|(place, point)| Some((place, point.as_deref()?))) {
        if !front.iter().any(|(_, other)| covers(other, point)) {
            front.retain(|(_, other)| !covers(point, other));
            front.push((place, point));
        }
    }
    front.into_iter().map(|(place, _)| place).collect()
}

/// Cells that do not overlap, and that hold all that is above `reference` and better than each of the `points` in some objective.
pub(crate) fn open_cells(points: &[Option<Vec<f64>>], reference: &[f64]) -> Vec<Cell> {
    let mut cells = vec![Cell { low: reference.to_vec(), high: vec![f64::INFINITY; reference.len()] }];
    let mut points = Vec::from_iter(front(points).into_iter().filter_map(|place| points[place].as_deref()));
    // In this order, a point cuts the fewest cells.
    points.sort_by(|a, b| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
    for point in points {
        let is_cut = |cell: &mut Cell| cell.low.iter().zip(point).all(|(low, own)| low < own);
        for mut rest in Vec::from_iter(cells.extract_if(.., is_cut)) {
            for (objective, &own) in point.iter().enumerate() {
                if own < rest.high[objective] {
                    let mut beyond = rest.clone();
                    (beyond.low[objective], rest.high[objective]) = (own, own);
                    cells.push(beyond);
                }
            }
        }
    }
    cells
}

/// The volume that `point` would win of the open `cells`. `positive` is max(·, 0), or a smooth form of it.
pub(crate) fn gain(cells: &[Cell], point: &[f64], positive: impl Fn(f64) -> f64) -> f64 {
    let within = |Cell { low, high }: &Cell| {
        point.iter().zip(low).zip(high).map(|((own, low), high)| positive(own.min(*high) - low)).product::<f64>()
    };
    cells.iter().map(within).sum()
}

/// The volume above `reference` that the points are at least as good as.
pub fn hypervolume(points: &[Option<Vec<f64>>], reference: &[f64]) -> f64 {
    let front = Vec::from_iter(front(points).into_iter().map(|place| points[place].clone()));
    let won =
        |(count, point): (usize, &Vec<f64>)| gain(&open_cells(&front[..count], reference), point, |gap| gap.max(0.0));
    front.iter().flatten().enumerate().map(won).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    /// Points at whole numbers cover whole cubes of a grid, which can be counted.
    #[test]
    fn the_hypervolume_is_the_number_of_cubes_that_are_covered() {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(0);
        for objectives in (1..=4).cycle().take(40) {
            let mut point = || Some(Vec::from_iter((0..objectives).map(|_| f64::from(generator.random_range(-1..=6)))));
            let points = Vec::from_iter((0..12).map(|_| point()));
            let is_covered = |cube: &u32| {
                let corner = |objective: u32| f64::from(cube / 6_u32.pow(objective) % 6);
                points
                    .iter()
                    .flatten()
                    .any(|point| point.iter().zip(0..).all(|(&own, objective)| own > corner(objective)))
            };
            let cubes = (0..6_u32.pow(objectives)).filter(is_covered).count();
            assert_eq!(hypervolume(&points, &vec![0.0; objectives as usize]), cubes as f64);
        }
    }
}
