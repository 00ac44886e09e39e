//! Linear constraints between inputs, and the nearest setting that meets them.

use dkp_core::SortByNumber;
use dkp_core::ndarray::{Array1, Zip};

/// A constraint is met to within this share of how much its sum can vary.
const TOLERANCE: f64 = 1e-10;
const MOST_SWEEPS: usize = 1_000;
const BISECTIONS: usize = 100;

/// `least` ≤ Σ `factors` × inputs ≤ `most`. Either end may be infinite.
#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    /// One for each input.
    pub factors: Array1<f64>,
    pub least: f64,
    pub most: f64,
    pub line: Option<usize>,
}

/// The least and the greatest value of each input.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    pub low: Array1<f64>,
    pub high: Array1<f64>,
}

/// Some constraints, in a form in which projections on them converge quickly.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    /// Each is at right angles to the equalities before it, which come first.
    constraints: Vec<Constraint>,
    /// The length of each input's range, by which distances are measured.
    spans: Array1<f64>,
}

impl Constraint {
    /// By how much a setting misses it, as a share of how much its sum can vary over ranges of these `spans`.
    pub fn miss(&self, setting: &Array1<f64>, spans: &Array1<f64>) -> f64 {
        let sum = self.factors.dot(setting);
        let rounding = 1e-5 * self.factors.abs().dot(&setting.abs());
        (self.least - sum).max(sum - self.most).max(0.0)
            / (self.factors.abs().dot(spans) + rounding).max(f64::MIN_POSITIVE)
    }
}

impl Region {
    pub fn new(constraints: &[Constraint], spans: Array1<f64>) -> Self {
        let mut constraints = constraints.to_vec();
        constraints.sort_by_number(|constraint| f64::from(constraint.least != constraint.most));
        let product = |a: &Constraint, b: &Constraint| (&a.factors * &b.factors).dot(&spans.pow2());
        for later in 1..constraints.len() {
            for earlier in 0..later {
                let (equality, size) =
                    (constraints[earlier].clone(), product(&constraints[later], &constraints[later]));
                let (mut own, overlap) = (constraints[later].clone(), product(&constraints[later], &equality));
                if equality.least != equality.most || overlap == 0.0 {
                    continue;
                }
                let share = overlap / product(&equality, &equality);
                own.factors.scaled_add(-share, &equality.factors);
                (own.least, own.most) = (own.least - share * equality.least, own.most - share * equality.most);
                // One that only repeats the equality would be left with nothing but rounding errors.
                if product(&own, &own) > 1e-12 * size {
                    constraints[later] = own;
                }
            }
        }
        Self { constraints, spans }
    }

    /// The setting within `bounds` that meets the constraints and is nearest to `wanted`, if one is found.
    ///
    /// It is x = clamp(wanted − Σ λ a s²), for each constraint's factors a and the spans s. Each multiplier λ is set in turn to
    /// meet its own constraint, until all are met (Hildreth, 1957).
    pub fn nearest(&self, wanted: &Array1<f64>, bounds: &Bounds) -> Option<Array1<f64>> {
        let (mut free, mut multipliers) = (wanted.clone(), vec![0.0; self.constraints.len()]);
        let directions = Vec::from_iter(self.constraints.iter().map(|own| &own.factors * self.spans.pow2()));
        for _ in 0..MOST_SWEEPS {
            for ((constraint, direction), multiplier) in self.constraints.iter().zip(&directions).zip(&mut multipliers)
            {
                free.scaled_add(*multiplier, direction);
                *multiplier = multiplier_of(constraint, &free, direction, bounds);
                free.scaled_add(-*multiplier, direction);
                if constraint.miss(&clamped(&free, bounds), &self.spans) > TOLERANCE {
                    return None;
                }
            }
            let setting = clamped(&free, bounds);
            if self.constraints.iter().all(|constraint| constraint.miss(&setting, &self.spans) <= TOLERANCE) {
                return Some(setting);
            }
        }
        None
    }
}

fn clamped(values: &Array1<f64>, bounds: &Bounds) -> Array1<f64> {
    Zip::from(values).and(&bounds.low).and(&bounds.high).map_collect(|&value, &low, &high| value.clamp(low, high))
}

/// The λ nearest to zero with which clamp(`free` − λ `direction`) meets the constraint, or else comes closest to it.
fn multiplier_of(constraint: &Constraint, free: &Array1<f64>, direction: &Array1<f64>, bounds: &Bounds) -> f64 {
    let each = || Zip::from(&constraint.factors).and(free).and(direction).and(&bounds.low).and(&bounds.high);
    let sum_at = |multiplier: f64| {
        each().fold(0.0, |sum, factor, free, along, &low, &high| {
            sum + factor * (free - multiplier * along).clamp(low, high)
        })
    };
    let wanted = sum_at(0.0).clamp(constraint.least, constraint.most);
    if wanted == sum_at(0.0) {
        return 0.0;
    }
    // The sum falls as λ grows, until every input has come to a bound.
    let reach = each().fold(0.0_f64, |reach, _, free, &along, low, high| {
        if along == 0.0 { reach } else { reach.max((free - low).abs().max((free - high).abs()) / along.abs()) }
    });
    let (mut below, mut above) = if sum_at(0.0) > wanted { (0.0, reach) } else { (-reach, 0.0) };
    for _ in 0..BISECTIONS {
        let middle = 0.5 * (below + above);
        if middle == below || middle == above {
            break;
        }
        *if sum_at(middle) > wanted { &mut below } else { &mut above } = middle;
    }
    0.5 * (below + above)
}

#[cfg(test)]
mod tests {
    use super::*;
    use dkp_core::ndarray::array;

    fn nearest(constraints: &[([f64; 3], f64, f64)], wanted: [f64; 3]) -> Option<Array1<f64>> {
        let constraint = |&(factors, least, most): &([f64; 3], f64, f64)| Constraint {
            factors: factors.to_vec().into(),
            least,
            most,
            line: None,
        };
        let region = Region::new(&Vec::from_iter(constraints.iter().map(constraint)), Array1::ones(3));
        region.nearest(&wanted.to_vec().into(), &Bounds { low: Array1::zeros(3), high: Array1::ones(3) })
    }

    #[test]
    fn a_projection_on_the_simplex_takes_the_same_from_each_input_that_stays_positive() {
        let found = nearest(&[([1.0; 3], 1.0, 1.0)], [0.9, 0.5, 0.1]).unwrap();
        assert!((found - array![0.7, 0.3, 0.0]).abs().sum() < 1e-9);
    }

    #[test]
    fn equalities_that_are_nearly_or_wholly_alike_are_both_met() {
        let solids = [0.95, 0.9, 0.86];
        let all = [([1.0; 3], 1.0, 1.0), (solids, 0.91, 0.91), ([2.0; 3], 2.0, 2.0)];
        let found = nearest(&all, [0.1, 0.9, 0.6]).unwrap();
        assert!((found.sum() - 1.0).abs() < 1e-8 && (found.dot(&Array1::from(solids.to_vec())) - 0.91).abs() < 1e-8);
    }

    #[test]
    fn constraints_that_contradict_each_other_have_no_setting() {
        assert!(nearest(&[([1.0, 1.0, 0.0], 1.5, f64::INFINITY), ([1.0; 3], 1.0, 1.0)], [0.5; 3]).is_none());
    }
}
