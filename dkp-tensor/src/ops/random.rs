//! Random draws. The noise depends only on the run's [`NoiseKey`](crate::NoiseKey), the name given here, and the draw
//! and chunk where it varies along them.

use crate::band::Band;
use crate::graph::Op;
use crate::{Axes, Shape, Var};

impl Var {
    /// Independent standard normal entries, fresh along `axes`. Equal names give equal noise.
    pub fn normal(name: &str, shape: impl Into<Shape>, axes: Axes) -> Self {
        Self::record_varying(Op::Normal(stream(name)), &[], shape.into(), Band::FULL, axes)
    }

    /// Independent Gamma(α, 1) entries, with α this matrix, fresh along `axes` and wherever α varies.
    ///
    /// The gradient is that of a fixed quantile: ∂x/∂α = −(∂F/∂α) / f, for the distribution F and density f.
    pub fn gamma(self, name: &str, axes: Axes) -> Self {
        Self::record_varying(Op::Gamma(stream(name)), &[self], self.shape(), Band::FULL, axes | self.axes())
    }
}

/// FNV-1a. Saved models rely on this hash, so it cannot be the standard library's, which may change.
fn stream(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}
