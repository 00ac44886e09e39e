//! What the factorisations share. They work in panels one cache line wide, and a product does most of the work.

use super::product::{Multiply, Operand, Update};
use crate::band::Band;
use crate::cpu::grid::Block;
use crate::cpu::matrix::Matrix;
use crate::cpu::simd::{Isa, Lanes, Vectorised};

pub(super) const PANEL: usize = 8;

/// The coefficients of a substitution through one panel.
pub(super) type Weights = [[f64; PANEL]; PANEL];

/// `result` −= `left` `right`, for a `left` that is not transposed.
pub(super) unsafe fn subtract_product(isa: Isa, left: Operand<f64>, right: Operand<f64>, result: Matrix<f64>) {
    let block = Block::whole(result.shape());
    let scratch = std::ptr::null_mut();
    // SAFETY: the module's contract; scratch is needed only for a transposed `left`.
    unsafe {
        Multiply { left, right, result, band: Band::FULL, update: Update::Subtract, scratch }.execute(isa, &block)
    }
}

/// Replaces each row x of `panel`, which is `PANEL` wide, by the y with yⱼ = (xⱼ + Σₖ yₖ wₖⱼ) wⱼⱼ. The sum runs over
/// k < j if `FORWARD`, and otherwise over k > j.
pub(super) unsafe fn substitute<const FORWARD: bool>(isa: Isa, weights: &Weights, panel: Matrix<f64>) {
    isa.run(Substitute::<FORWARD> { weights, panel });
}

/// Only [`substitute`] builds one, under its contract.
struct Substitute<'a, const FORWARD: bool> {
    weights: &'a Weights,
    panel: Matrix<f64>,
}

impl<const FORWARD: bool> Vectorised<f64> for Substitute<'_, FORWARD> {
    type Output = ();

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant indices are what keeps the row in registers")]
    fn run<L: Lanes<Scalar = f64>>(self, lanes: L) {
        let Self { weights, panel } = self;
        let at = |index: usize| if FORWARD { index } else { PANEL - 1 - index };
        for row in (0..panel.rows).step_by(L::WIDTH) {
            let mut solved = [lanes.constant(0.0); PANEL];
            for j in 0..PANEL {
                let entry = panel.entry(row, at(j));
                // SAFETY: the panel's columns are padded to whole vectors.
                let mut sum = unsafe { lanes.load(entry) };
                for k in 0..j {
                    sum = lanes.mul_add(solved[k], lanes.splat(weights[at(k)][at(j)]), sum);
                }
                solved[j] = lanes.mul(sum, lanes.splat(weights[at(j)][at(j)]));
                // SAFETY: as above.
                unsafe { lanes.store(entry, solved[j]) };
            }
        }
    }
}
