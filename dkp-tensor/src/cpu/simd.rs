//! One interface to vectors of `f64` and `f32`, over whichever instructions `pulp` finds at run time.

use super::check;
use crate::{InstructionSet, Options};
use bytemuck::Pod;
use pulp::{Arch, Simd};
use std::marker::PhantomData;

/// A floating-point type that programs run in.
pub(crate) trait Real: Pod + Send + Sync + PartialOrd + std::ops::AddAssign {
    type Lanes<S: Simd, const CHECKED: bool>: Lanes<Scalar = Self>;
    /// Entries in a 64-byte cache line, which is also the widest vector.
    const LINE: usize = 64 / size_of::<Self>();
    const IS_DOUBLE: bool = size_of::<Self>() == 8;
    /// 0, 1, 2, …
    const RAMP: [Self; 16];

    fn lanes<S: Simd, const CHECKED: bool>(simd: S) -> Self::Lanes<S, CHECKED>;
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
}

/// The operations on one kind of vector.
pub(crate) trait Lanes: Copy {
    type Scalar: Real;
    type Vector: Pod;
    type Mask: Copy;
    const WIDTH: usize = size_of::<Self::Vector>() / size_of::<Self::Scalar>();
    const REGISTERS: usize;
    /// Whether loads and stores are reported to [checked mode](check).
    const CHECKED: bool;

    fn splat(self, value: Self::Scalar) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    fn abs(self, a: Self::Vector) -> Self::Vector;
    fn less(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn equal(self, a: Self::Vector, b: Self::Vector) -> Self::Mask;
    fn select(self, mask: Self::Mask, yes: Self::Vector, no: Self::Vector) -> Self::Vector;
    fn sum(self, a: Self::Vector) -> Self::Scalar;
    /// Shifts each lane's bits left by the length of the mantissa.
    fn into_exponent(self, a: Self::Vector) -> Self::Vector;

    #[inline(always)]
    fn constant(self, value: f64) -> Self::Vector {
        self.splat(Self::Scalar::narrow(value))
    }

    /// # Safety
    /// `WIDTH` entries from `from` must be readable.
    #[inline(always)]
    unsafe fn load(self, from: *const Self::Scalar) -> Self::Vector {
        if Self::CHECKED {
            check::always_report(from, Self::WIDTH, false);
        }
        // SAFETY: the caller's contract, and any bits are a valid vector.
        unsafe { from.cast::<Self::Vector>().read_unaligned() }
    }

    /// One entry, in every lane.
    ///
    /// # Safety
    /// The entry must be readable.
    #[inline(always)]
    unsafe fn load_splat(self, from: *const Self::Scalar) -> Self::Vector {
        if Self::CHECKED {
            check::always_report(from, 1, false);
        }
        // SAFETY: the caller's contract.
        self.splat(unsafe { *from })
    }

    /// # Safety
    /// `WIDTH` entries from `to` must be writable.
    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Scalar, value: Self::Vector) {
        if Self::CHECKED {
            check::always_report(to, Self::WIDTH, true);
        }
        // SAFETY: the caller's contract.
        unsafe { to.cast::<Self::Vector>().write_unaligned(value) }
    }

    /// Zeroes `count` entries, rounded up to whole vectors.
    ///
    /// # Safety
    /// They must be writable.
    #[inline(always)]
    unsafe fn fill_zeros(self, to: *mut Self::Scalar, count: usize) {
        // Hiding that it is zero keeps the loop from becoming a call to `memset`, which is slower for a few vectors.
        let zero = self.constant(std::hint::black_box(0.0));
        let mut offset = 0;
        while offset < count {
            // SAFETY: the caller's contract.
            unsafe { self.store(to.add(offset), zero) };
            offset += Self::WIDTH;
        }
    }

    /// Each lane's own index.
    #[inline(always)]
    fn ramp(self) -> Self::Vector {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&Self::Scalar::RAMP[..Self::WIDTH]))
    }
}

macro_rules! lanes {
    ($name:ident, $scalar:ty, $bits:ty, $vector:ident, $mask:ident, $splat:ident, $sum:ident, $select:ident,
     $mul_add:ident; $($unary:ident = $pulp_unary:ident),*; $($binary:ident = $pulp_binary:ident -> $out:ident),*) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name<S, const CHECKED: bool>(S);

        impl Real for $scalar {
            type Lanes<S: Simd, const CHECKED: bool> = $name<S, CHECKED>;
            const RAMP: [Self; 16] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

            #[inline(always)]
            fn lanes<S: Simd, const CHECKED: bool>(simd: S) -> $name<S, CHECKED> {
                $name(simd)
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
        }

        impl<S: Simd, const CHECKED: bool> Lanes for $name<S, CHECKED> {
            type Scalar = $scalar;
            type Vector = S::$vector;
            type Mask = S::$mask;
            const REGISTERS: usize = S::REGISTER_COUNT;
            const CHECKED: bool = CHECKED;

            $(#[inline(always)]
            fn $unary(self, a: Self::Vector) -> Self::Vector {
                self.0.$pulp_unary(a)
            })*

            $(#[inline(always)]
            fn $binary(self, a: Self::Vector, b: Self::Vector) -> Self::$out {
                self.0.$pulp_binary(a, b)
            })*

            #[inline(always)]
            fn splat(self, value: $scalar) -> Self::Vector {
                self.0.$splat(value)
            }

            #[inline(always)]
            fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                self.0.$mul_add(a, b, c)
            }

            #[inline(always)]
            fn select(self, mask: Self::Mask, yes: Self::Vector, no: Self::Vector) -> Self::Vector {
                self.0.$select(mask, yes, no)
            }

            #[inline(always)]
            fn sum(self, a: Self::Vector) -> $scalar {
                self.0.$sum(a)
            }

            #[inline(always)]
            fn into_exponent(self, mut a: Self::Vector) -> Self::Vector {
                for lane in bytemuck::cast_slice_mut::<_, $bits>(std::slice::from_mut(&mut a)) {
                    *lane <<= <$scalar>::MANTISSA_DIGITS - 1;
                }
                a
            }
        }
    };
}

lanes!(Doubles, f64, u64, f64s, m64s, splat_f64s, reduce_sum_f64s, select_f64s, mul_add_e_f64s;
    sqrt = sqrt_f64s, abs = abs_f64s;
    add = add_f64s -> Vector, sub = sub_f64s -> Vector, mul = mul_f64s -> Vector, div = div_f64s -> Vector,
    less = less_than_f64s -> Mask, equal = equal_f64s -> Mask);
lanes!(Singles, f32, u32, f32s, m32s, splat_f32s, reduce_sum_f32s, select_f32s, mul_add_e_f32s;
    sqrt = sqrt_f32s, abs = abs_f32s;
    add = add_f32s -> Vector, sub = sub_f32s -> Vector, mul = mul_f32s -> Vector, div = div_f32s -> Vector,
    less = less_than_f32s -> Mask, equal = equal_f32s -> Mask);

/// Work that is compiled once for each instruction set. Implementations must be `#[inline(always)]`, down to the
/// vector operations, or they lose the instruction set.
pub(crate) trait Vectorised<T: Real> {
    type Output;

    fn run<L: Lanes<Scalar = T>>(self, lanes: L) -> Self::Output;
}

/// The instruction set in use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Isa {
    arch: Arch,
    #[cfg_attr(not(feature = "checked"), expect(dead_code))]
    checked: bool,
}

impl Isa {
    pub fn detect(options: &Options) -> Self {
        let arch = match options.instructions {
            InstructionSet::Widest => Arch::new(),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::Scalar,
        };
        Self { arch, checked: options.checked }
    }

    /// One number at a time.
    pub fn scalar(self) -> Self {
        Self { arch: Arch::Scalar, ..self }
    }

    pub fn is_vectorised(self) -> bool {
        !matches!(self.arch, Arch::Scalar)
    }

    pub fn run<T: Real, W: Vectorised<T>>(self, work: W) -> W::Output {
        #[cfg(feature = "checked")]
        if self.checked {
            return self.arch.dispatch(Adapter::<T, W, true>(work, PhantomData));
        }
        self.arch.dispatch(Adapter::<T, W, false>(work, PhantomData))
    }
}

struct Adapter<T, W, const CHECKED: bool>(W, PhantomData<T>);

impl<T: Real, W: Vectorised<T>, const CHECKED: bool> pulp::WithSimd for Adapter<T, W, CHECKED> {
    type Output = W::Output;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> W::Output {
        self.0.run(T::lanes::<S, CHECKED>(simd))
    }
}

/// Starts to fetch a line that is needed soon. Any address is allowed.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    let _ = address;
}
