//! Where to put the nodes of an integral over a standard score z.

/// The most halvings in a search, which reach a width of 10⁻¹².
const HALVINGS: usize = 40;
/// No peak is sought beyond this score.
const FARTHEST_PEAK: f64 = 1e4;

/// A place where an integrand changes fast, and the distance over which it does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Focus {
    pub centre: f64,
    /// At most one, which is the width of the Gaussian itself.
    width: f64,
}

impl Focus {
    /// The steepest part of a function, from its `values` at some increasing `scores`.
    pub fn on_step(scores: &[f64], values: &[f64], mut function: impl FnMut(f64) -> f64) -> Self {
        let rise = |gap: usize| (values[gap + 1] - values[gap]).abs();
        let gaps = 0..scores.len() - 1;
        let total: f64 = gaps.clone().map(rise).sum();
        let steepest = gaps.max_by(|&a, &b| rise(a).total_cmp(&rise(b))).unwrap_or(0);

        let (mut low, mut at_low) = (scores[steepest], values[steepest]);
        let (mut high, mut at_high) = (scores[steepest + 1], values[steepest + 1]);
        for _ in 0..HALVINGS {
            if (at_high - at_low).abs() <= 0.3 * total {
                break;
            }
            let middle = 0.5 * (low + high);
            let at_middle = function(middle);
            if (at_middle - at_low).abs() > (at_high - at_middle).abs() {
                (high, at_high) = (middle, at_middle);
            } else {
                (low, at_low) = (middle, at_middle);
            }
        }
        // A Gaussian step of width w has the slope 0.4 / w. This aims a little finer.
        let width = 0.3 * total * (high - low) / (at_high - at_low).abs();
        Self { centre: 0.5 * (low + high), width: width.min(1.0) }
    }

    /// The peak of a function whose logarithm is given, found by climbing from zero.
    pub fn on_peak(mut log_function: impl FnMut(f64) -> f64) -> Self {
        let mut centre = 0.0;
        let mut height = log_function(centre);
        let mut stride: f64 = 1.0;
        for _ in 0..4 * HALVINGS {
            let (below, above) = (log_function(centre - stride), log_function(centre + stride));
            if below.max(above) > height && centre.abs() < FARTHEST_PEAK {
                centre += if above > height { stride } else { -stride };
                height = if above > height { above } else { below };
                stride *= 2.0;
            } else if below.min(above) > height - 1.0 || !height.is_finite() {
                break;
            } else {
                stride *= 0.5;
            }
        }
        Self { centre, width: stride.min(1.0) }
    }

    /// Each node on one side of the centre, going outwards for ever, with the length of z that it stands for.
    ///
    /// They are the midpoint rule in u, with z = centre + asinh(width × sinh u). So they are `step` × width apart at the
    /// centre, and widen smoothly until they are `step` apart.
    pub fn nodes(self, direction: f64, step: f64) -> impl Iterator<Item = (f64, f64)> {
        let growth = step.exp();
        let exponentials = std::iter::successors(Some(growth.sqrt()), move |last| Some(last * growth));
        exponentials.take_while(|exp_u| *exp_u < 1e100).map(move |exp_u| {
            let sinh = 0.5 * self.width * (exp_u - 1.0 / exp_u);
            let cosh = 0.5 * self.width * (exp_u + 1.0 / exp_u);
            let root = (1.0 + sinh * sinh).sqrt();
            (self.centre + direction * (sinh + root).ln(), step * cosh / root)
        })
    }
}
