//! Element-wise functions of one operand, and control over their gradients.

use crate::band::Band;
use crate::graph::Op;
use crate::recording::with_graph;
use crate::{Var, special};
use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Square,
    Sqrt,
    Abs,
    Exp,
    Ln,
    Ln1p,
    Sin,
    Cos,
    Acos,
    Erf,
    Erfc,
    ExpM1,
    NormalLnCdf,
    /// φ(x) / Φ(x), the derivative of ln Φ.
    NormalLnCdfSlope,
    LnGamma,
    Digamma,
    Trigamma,
}

impl Unary {
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Square => x * x,
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Ln1p => x.ln_1p(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Acos => x.acos(),
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            Self::ExpM1 => x.exp_m1(),
            Self::NormalLnCdf => special::normal_ln_cdf(x),
            Self::NormalLnCdfSlope => special::normal_ln_cdf_slope(x),
            Self::LnGamma => special::ln_gamma(x),
            Self::Digamma => special::digamma(x),
            Self::Trigamma => special::trigamma(x),
        }
    }

    /// The adjoint of x, where y = f(x).
    pub fn adjoint(self, x: Var, y: Var, adjoint: Var) -> Var {
        match self {
            Self::Square => adjoint * 2.0 * x,
            Self::Sqrt => adjoint / y * 0.5,
            Self::Abs => x.less_than(0.0).select(-adjoint, adjoint),
            Self::Exp => adjoint * y,
            Self::Ln => adjoint / x,
            Self::Ln1p => adjoint / (x + 1.0),
            Self::Sin => adjoint * x.cos(),
            Self::Cos => -(adjoint * x.sin()),
            Self::Acos => -(adjoint / (1.0 - x.square()).sqrt()),
            Self::Erf => adjoint * (-x.square()).exp() * FRAC_2_SQRT_PI,
            Self::Erfc => adjoint * (-x.square()).exp() * -FRAC_2_SQRT_PI,
            Self::ExpM1 => adjoint * x.exp(),
            Self::NormalLnCdf => adjoint * x.unary(Self::NormalLnCdfSlope),
            Self::NormalLnCdfSlope => -(adjoint * y * (x + y)),
            Self::LnGamma => adjoint * x.digamma(),
            Self::Digamma => adjoint * x.unary(Self::Trigamma),
            Self::Trigamma => Var::invalid("the digamma function has no second derivative here"),
        }
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident => $function:ident,)*) => {
        impl Var {
            $($(#[$doc])* pub fn $method(self) -> Self {
                self.unary(Unary::$function)
            })*
        }
    };
}

functions! {
    /// x².
    square => Square,
    /// √x, whose gradient is infinite at zero.
    sqrt => Sqrt,
    /// |x|.
    abs => Abs,
    /// eˣ.
    exp => Exp,
    /// The natural logarithm.
    ln => Ln,
    /// ln(1 + x), accurate for small x.
    ln_1p => Ln1p,
    /// sin x.
    sin => Sin,
    /// cos x.
    cos => Cos,
    /// arccos x, whose gradient is infinite at ±1.
    acos => Acos,
    /// The error function.
    erf => Erf,
    /// 1 − erf x, accurate for large x.
    erfc => Erfc,
    /// eˣ − 1, accurate for small x.
    exp_m1 => ExpM1,
    /// ln Φ(x), for the standard normal distribution function Φ. It and its gradient are accurate far into both tails.
    normal_ln_cdf => NormalLnCdf,
    /// ln Γ(x), for x > 0.
    ln_gamma => LnGamma,
    /// ψ(x) = d ln Γ(x) / dx, for x > 0.
    digamma => Digamma,
}

impl Var {
    /// arcsin x.
    pub fn asin(self) -> Self {
        FRAC_PI_2 - self.acos()
    }

    /// xⁿ, by repeated squaring.
    pub fn powi(self, exponent: i32) -> Self {
        let (mut result, mut power, mut rest) = (Self::full(self.shape(), 1.0), self, exponent.unsigned_abs());
        while rest > 0 {
            if rest % 2 == 1 {
                result *= power;
            }
            (power, rest) = (power.square(), rest / 2);
        }
        if exponent < 0 { 1.0 / result } else { result }
    }

    /// xᵖ, for x > 0.
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        (self.ln() * exponent.into()).exp()
    }

    /// 1 / (1 + e⁻ˣ).
    pub fn sigmoid(self) -> Self {
        let value = 1.0 / (1.0 + (-self).exp());
        self.with_slope(value, value * (1.0 - value))
    }

    /// tanh x.
    pub fn tanh(self) -> Self {
        (self * 2.0).sigmoid() * 2.0 - 1.0
    }

    /// ln(1 + eˣ), without overflow.
    pub fn softplus(self) -> Self {
        self.with_slope(self.max(0.0) + (-self.abs()).exp().ln_1p(), self.sigmoid())
    }

    /// `value`, differentiated as a function of this matrix whose element-wise derivative is `slope`.
    ///
    /// For functions whose derivative is finite, or cheap, although that of their parts is not.
    pub fn with_slope(self, value: Self, slope: impl Into<Self>) -> Self {
        let (value, slope) = (value.broadcast(self.shape()), slope.into());
        let axes = value.axes() | self.axes() | slope.axes();
        Self::record_varying(Op::Slope, &[value, self, slope], self.shape(), Band::FULL, axes)
    }

    /// Limits each entry to `low..=high` and leaves the gradient alone: for a bound that only rounding can break.
    pub fn guard(self, low: f64, high: f64) -> Self {
        let floored = if low > f64::NEG_INFINITY { self.max(low) } else { self };
        let bounded = if high < f64::INFINITY { floored.min(high) } else { floored };
        if self.constant_value().is_some() {
            bounded
        } else {
            Self::record(Op::Guard, &[bounded, self], self.shape(), Band::FULL)
        }
    }

    /// The same value, held constant under differentiation.
    pub fn detach(self) -> Self {
        if with_graph(|graph| graph.exact_gradients || graph.ignores_detach) == Some(true) {
            return self;
        }
        Self::record(Op::Detach, &[self], self.shape(), self.band())
    }

    fn unary(self, function: Unary) -> Self {
        Self::lazily("a function", [self], |[x], shape| match x.constant_value() {
            Some(value) => Self::scalar(function.apply(value)),
            // A transpose moves outwards, where a sum or a product makes it free.
            None if function == Unary::Square && x.op() == Op::Transpose => x.operand(0).square().t(),
            None => {
                let band = if function == Unary::Square { x.band() } else { Band::FULL };
                Self::record(Op::Unary(function), &[x], shape, band)
            }
        })
    }
}
