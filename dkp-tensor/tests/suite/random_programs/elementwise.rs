//! Random uses of the ops that work entry by entry.
//!
//! Operands are first brought well inside an op's domain, and away from its kinks, whatever their values are. Otherwise
//! rounding could send two correct executors down different branches.

use super::case::Value;
use super::generator::Generator;
use dkp_tensor::{Axes, Shape, Var};
use ndarray::Array2;

pub type Function = (&'static str, fn(Var) -> Var);
type Operator = (&'static str, fn(Var, Var) -> Var);

/// A draw with an exact gradient takes a long bisection.
const MAX_GAMMA_SIDE: usize = 17;

impl Generator {
    pub fn function(&mut self) -> Value {
        const ANYWHERE: [Function; 12] = [
            ("neg", |x| -x),
            ("square", Var::square),
            ("sin", Var::sin),
            ("cos", Var::cos),
            ("erf", Var::erf),
            ("sigmoid", Var::sigmoid),
            ("tanh", Var::tanh),
            ("softplus", Var::softplus),
            ("powi 3", |x| x.powi(3)),
            ("detach", Var::detach),
            ("with_slope of sin", |x| x.with_slope(x.sin(), x.cos())),
            ("guard to ±1000", |x| x.guard(-1e3, 1e3)),
        ];
        const OF_POSITIVE: [Function; 10] = [
            ("sqrt", Var::sqrt),
            ("ln", Var::ln),
            ("ln_1p", Var::ln_1p),
            ("ln_gamma", Var::ln_gamma),
            ("digamma", Var::digamma),
            ("erfc", Var::erfc),
            ("exp_m1", Var::exp_m1),
            ("normal_ln_cdf", |x| (x * 3.0 - 4.0).normal_ln_cdf()),
            ("powi -2", |x| x.powi(-2)),
            ("div of 1", |x| 1.0 / x),
        ];
        const OF_SMALL: [Function; 3] = [("exp", Var::exp), ("acos", Var::acos), ("asin", Var::asin)];
        let any = self.any();
        let (operand, (name, function)) = match self.below(6) {
            0..=2 => (any, self.one_of(&ANYWHERE)),
            3 | 4 => (self.positive(any), self.one_of(&OF_POSITIVE)),
            _ => (self.within(any, 0.875), self.one_of(&OF_SMALL)),
        };
        self.unary(name, operand, function)
    }

    pub fn arithmetic(&mut self) -> Value {
        let any = self.any();
        let whole = any.shape;
        // At times neither operand has the result's shape, as when a row meets a column.
        let first = if self.chance(0.2) { self.stretchable_to(whole) } else { any };
        let second = self.stretchable_to(whole);
        let (a, b) = self.in_either_order(first, second);
        match self.below(10) {
            0 | 1 => self.add(a, b),
            2 => self.op("sub", &[a, b], |x| x[0] - x[1]),
            3..=5 => self.mul(a, b),
            6 => {
                let divisor = self.positive(b);
                self.op("div", &[a, divisor], |x| x[0] / x[1])
            }
            7 => {
                let (base, exponent) = (self.positive(a), self.within(b, 1.5));
                self.op("powf", &[base, exponent], |x| x[0].powf(x[1]))
            }
            // Recording merges and moves the factors of a longer product.
            8 => {
                let (product, third) = (self.mul(a, b), self.stretchable_to(whole));
                self.mul(product, third)
            }
            _ => self.op("broadcast", &[second], move |x| x[0].broadcast(whole)),
        }
    }

    pub fn branch(&mut self) -> Value {
        const COMPARISONS: [Operator; 3] =
            [("max", |a, b| a.max(b)), ("min", |a, b| a.min(b)), ("less_than", |a, b| a.less_than(b))];
        let any = self.any();
        match self.below(7) {
            0 => {
                let signed = self.near(any, &[-1.0, 1.0]);
                self.unary("abs", signed, Var::abs)
            }
            1 => {
                let spread = self.near(any, &[-1.0, 0.0, 1.0]);
                self.unary("clamp to ±0.5", spread, |x| x.clamp(-0.5, 0.5))
            }
            2 | 3 => {
                let [condition, other] = [(); 2].map(|()| self.stretchable_to(any.shape));
                let condition = self.near(condition, &[-1.0, 1.0]);
                let (a, b) = self.in_either_order(any, other);
                self.op("select", &[condition, a, b], |x| x[0].select(x[1], x[2]))
            }
            _ => {
                let other = self.stretchable_to(any.shape);
                let (outer, inner) = (self.near(any, &[-1.0, 1.0]), self.within(other, 0.5));
                let (a, b) = self.in_either_order(outer, inner);
                let (name, comparison) = self.one_of(&COMPARISONS);
                self.op(name, &[a, b], move |x| comparison(x[0], x[1]))
            }
        }
    }

    pub fn noise(&mut self) -> Value {
        let any = self.any();
        if self.chance(0.5) {
            let noise = self.normal(any.shape);
            return self.mul(any, noise);
        }
        let corner = Shape { rows: any.shape.rows.min(MAX_GAMMA_SIDE), cols: any.shape.cols.min(3) };
        let corner = self.op("block at the corner", &[any], move |x| x[0].block(0..corner.rows, 0..corner.cols));
        // The sampler changes its method at 1, and the gradient at 16.
        let shapes = self.near(corner, &[0.625, 3.0, 20.0]);
        // The noise must not depend on whether recording finds that the shapes vary less than they seem to.
        let (name, axes): (String, Axes) = (self.new_name(), self.axes() | shapes.axes);
        self.op("gamma", &[shapes], move |x| x[0].gamma(&name, axes))
    }

    /// x² + ½.
    pub fn positive(&mut self, value: Value) -> Value {
        let square = self.unary("square", value, Var::square);
        self.shift(square, 0.5)
    }

    /// `limit` sin x.
    pub fn within(&mut self, value: Value, limit: f64) -> Value {
        let sine = self.unary("sin", value, Var::sin);
        self.scale(sine, limit)
    }

    /// Each entry is within a quarter of one of `levels`.
    fn near(&mut self, value: Value, levels: &[f64]) -> Value {
        let levels = Array2::from_shape_simple_fn((value.shape.rows, value.shape.cols), || self.one_of(levels));
        let (levels, offsets) = (self.table(levels), self.within(value, 0.25));
        self.add(levels, offsets)
    }

    fn in_either_order(&mut self, a: Value, b: Value) -> (Value, Value) {
        if self.chance(0.5) { (a, b) } else { (b, a) }
    }
}
