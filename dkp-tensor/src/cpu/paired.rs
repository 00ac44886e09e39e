//! Two vectors that act as one of twice the width.

use super::simd::Lanes;

/// Each operation is made on both halves. The two never wait for each other, and they share one splat of a number.
#[derive(Clone, Copy)]
pub(super) struct Paired<L>(pub L);

macro_rules! on_both_halves {
    ($($name:ident($($operand:ident: $kind:ident),+) -> $result:ident;)+) => {$(
        #[inline(always)]
        fn $name(self, $($operand: Self::$kind),+) -> Self::$result {
            [self.0.$name($($operand[0]),+), self.0.$name($($operand[1]),+)]
        }
    )+};
}

impl<L: Lanes> Lanes for Paired<L> {
    type Scalar = L::Scalar;
    type Vector = [L::Vector; 2];
    type Mask = [L::Mask; 2];
    const REGISTERS: usize = L::REGISTERS / 2;
    const CHECKED: bool = L::CHECKED;

    on_both_halves! {
        add(a: Vector, b: Vector) -> Vector;
        sub(a: Vector, b: Vector) -> Vector;
        mul(a: Vector, b: Vector) -> Vector;
        div(a: Vector, b: Vector) -> Vector;
        mul_add(a: Vector, b: Vector, c: Vector) -> Vector;
        sqrt(a: Vector) -> Vector;
        abs(a: Vector) -> Vector;
        less(a: Vector, b: Vector) -> Mask;
        equal(a: Vector, b: Vector) -> Mask;
        select(mask: Mask, yes: Vector, no: Vector) -> Vector;
        into_exponent(a: Vector) -> Vector;
    }

    #[inline(always)]
    fn splat(self, value: Self::Scalar) -> Self::Vector {
        [self.0.splat(value); 2]
    }

    #[inline(always)]
    fn sum(self, [first, second]: Self::Vector) -> Self::Scalar {
        self.0.sum(self.0.add(first, second))
    }
}
