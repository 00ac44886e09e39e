//! Element-wise ops of two or three operands, with broadcasting.

use super::low_rank;
use crate::band::Band;
use crate::graph::Op;
use crate::{Shape, Var, special};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Less,
    /// dx/dα of a Gamma(α, 1) draw x at a fixed quantile, from (α, x).
    GammaSlope,
}

impl Binary {
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Max if a < b || b.is_nan() => b,
            Self::Min if b < a || b.is_nan() => b,
            Self::Max | Self::Min => a,
            Self::Less => f64::from(a < b),
            Self::GammaSlope => special::gamma_slope(a, b),
        }
    }

    pub fn adjoint(self, node: Var, adjoint: Var, position: usize) -> Var {
        let (a, b) = (node.operand(0), node.operand(1));
        let choose = |b_won: Var| if position == 0 { b_won.select(0.0, adjoint) } else { b_won.select(adjoint, 0.0) };
        match (self, position) {
            (Self::Add, _) | (Self::Sub, 0) => adjoint,
            (Self::Sub, _) => -adjoint,
            (Self::Mul, 0) => adjoint * b,
            (Self::Mul, _) if b.is_scalar() => low_rank::inner_product(adjoint, a).unwrap_or_else(|| adjoint * a),
            (Self::Mul, _) => adjoint * a,
            (Self::Div, 0) => adjoint / b,
            (Self::Div, _) => -(adjoint / b * node),
            (Self::Max, _) => choose(a.less_than(b)),
            (Self::Min, _) => choose(b.less_than(a)),
            (Self::Less | Self::GammaSlope, _) => Var::invalid("a Gamma draw has no second derivative"),
        }
    }
}

impl Var {
    /// The larger of each pair of entries; NaN if either is.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Max, other.into())
    }

    /// The smaller of each pair of entries; NaN if either is.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Min, other.into())
    }

    /// Limits each entry to `low..=high`, with no gradient where a limit bites.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.max(low).min(high)
    }

    /// One where this is less than `other`, and zero elsewhere.
    pub fn less_than(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Less, other.into())
    }

    /// `if_positive` where this is above zero, and `otherwise` elsewhere: the stand-in for a branch on values.
    pub fn select(self, if_positive: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        let operands = [self, if_positive.into(), otherwise.into()];
        if let Some(condition) = self.constant_value() {
            return Self::lazily("select", operands, |[_, a, b], _| if condition > 0.0 { a } else { b });
        }
        Self::lazily("select", operands, |operands, shape| Self::record(Op::Select, &operands, shape, Band::FULL))
    }

    /// Repeats a scalar, a row or a column to fill `shape`.
    pub fn broadcast(self, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        if self.shape() == shape {
            self
        } else if self.shape().broadcast(shape) == Some(shape) {
            Self::record(Op::Broadcast, &[self.unbroadcast()], shape, Band::FULL)
        } else {
            Self::invalid(format!("a {} matrix cannot be stretched to {shape}", self.shape()))
        }
    }

    pub(crate) fn unbroadcast(self) -> Self {
        if self.op() == Op::Broadcast { self.operand(0) } else { self }
    }

    /// Splits `x * s`, for a matrix x and a scalar s.
    pub(crate) fn scaled_parts(self) -> Option<(Self, Self)> {
        let scaled = self.op() == Op::Binary(Binary::Mul) && !self.is_scalar() && self.operand(1).is_scalar();
        scaled.then(|| (self.operand(0), self.operand(1)))
    }

    /// Applies an element-wise op to the operands as they were before broadcasting, then broadcasts the result.
    pub(crate) fn lazily<const N: usize>(
        name: &str,
        operands: [Self; N],
        apply: impl FnOnce([Self; N], Shape) -> Self,
    ) -> Self {
        let joint = |vars: &[Self; N]| vars.iter().try_fold(Shape::SCALAR, |shape, var| shape.broadcast(var.shape()));
        let compact = operands.map(Self::unbroadcast);
        match (joint(&operands), joint(&compact)) {
            (Some(full), Some(small)) => apply(compact, small).broadcast(full),
            _ => {
                let shapes = operands.map(|operand| operand.shape().to_string()).join(" and ");
                Self::invalid(format!("{name} works entry by entry, so the shapes {shapes} must match or be 1 long"))
            }
        }
    }

    pub(crate) fn binary(self, binary: Binary, other: Self) -> Self {
        Self::lazily(&format!("{binary:?}").to_lowercase(), [self, other], |[a, b], shape| {
            // One order for commuting operands, the larger first, so that equal expressions are recognised.
            let rank = |var: Self| (var.shape().size(), var.constant_value().is_none(), var.id);
            let swap = matches!(binary, Binary::Add | Binary::Mul) && rank(a) < rank(b);
            let (a, b) = if swap { (b, a) } else { (a, b) };
            simplified(binary, a, b, shape).unwrap_or_else(|| {
                let band = |var: Self| if var.shape() == shape { var.band() } else { Band::FULL };
                let band = match binary {
                    Binary::Add | Binary::Sub => band(a).hull(band(b)),
                    Binary::Mul => band(a).intersect(band(b)),
                    _ => Band::FULL,
                };
                if band.is_empty() { Self::scalar(0.0) } else { Self::record(Op::Binary(binary), &[a, b], shape, band) }
            })
        })
    }
}

fn simplified(binary: Binary, a: Var, b: Var, shape: Shape) -> Option<Var> {
    match (binary, a.constant_value(), b.constant_value()) {
        (_, Some(a), Some(b)) => Some(Var::scalar(binary.apply(a, b))),
        (Binary::Add | Binary::Sub, _, Some(0.0)) | (Binary::Mul | Binary::Div, _, Some(1.0)) => Some(a),
        (Binary::Mul, _, Some(0.0)) => Some(b),
        (Binary::Sub, Some(0.0), _) => Some(-b),
        (Binary::Div, ..) if b.shape() != shape => Some(a * (1.0 / b)),
        (Binary::Mul, ..) if a == b => Some(a.square()),
        // Factors of rows merge, and so do those of columns, which saves a pass and a stored matrix.
        (Binary::Mul, ..) if is_stretched_alike(a, b) => Some(a.operand(0) * (a.operand(1) * b)),
        // Scalars move outwards, where they merge, and where a sum makes them free.
        (Binary::Mul, ..) => [(a, b), (b, a)].into_iter().find_map(|(scaled, other)| {
            let (matrix, scale) = scaled.scaled_parts()?;
            if other.is_scalar() {
                return Some(matrix * (scale * other));
            }
            let as_often = matrix.axes() | other.axes() == scaled.axes();
            (matrix.shape() == shape && other.shape() == shape && as_often).then(|| matrix * other * scale)
        }),
        _ => None,
    }
}

/// Whether `product` is a matrix times a row, a column or a scalar that `factor` would not widen to a whole matrix.
fn is_stretched_alike(product: Var, factor: Var) -> bool {
    let shape = product.shape();
    product.op() == Op::Binary(Binary::Mul)
        && product.operand(0).shape() == shape
        && shape.rows > 1
        && shape.cols > 1
        && product.operand(1).shape().broadcast(factor.shape()).is_some_and(|joint| joint.size() < shape.size())
        && product.axes() | factor.axes() == product.axes()
}

macro_rules! operator {
    ($name:ident, $method:ident, $assign:ident, $assign_method:ident) => {
        impl<T: Into<Var>> std::ops::$name<T> for Var {
            type Output = Var;

            fn $method(self, other: T) -> Var {
                self.binary(Binary::$name, other.into())
            }
        }

        impl std::ops::$name<Var> for f64 {
            type Output = Var;

            fn $method(self, other: Var) -> Var {
                Var::scalar(self).binary(Binary::$name, other)
            }
        }

        impl<T: Into<Var>> std::ops::$assign<T> for Var {
            fn $assign_method(&mut self, other: T) {
                *self = self.binary(Binary::$name, other.into());
            }
        }
    };
}

operator!(Add, add, AddAssign, add_assign);
operator!(Sub, sub, SubAssign, sub_assign);
operator!(Mul, mul, MulAssign, mul_assign);
operator!(Div, div, DivAssign, div_assign);

impl std::ops::Neg for Var {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

impl std::iter::Sum for Var {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::scalar(0.0), |sum, term| sum + term)
    }
}
