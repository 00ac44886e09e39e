//! The kernels' source. Those that every program can use are in the files beside this one, and chains are generated.

use crate::{Precision, jitter, special};
use std::hash::{DefaultHasher, Hash, Hasher};

/// The threads in every block, and in a warp.
pub(super) const THREADS: usize = 256;
pub(super) const WARP: usize = 32;

macro_rules! files {
    ($($name:literal),*) => {
        concat!($("#line 1 \"", $name, "\"\n", include_str!($name)),*)
    };
}

/// Kernels that are compiled from the same files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Family {
    Chain,
    Convolution,
    Factor,
    Layout,
    Noise,
    Sequences,
    Sparse,
    States,
    Totals,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Kernel {
    pub family: Family,
    pub name: String,
    /// Empty if the family's files hold it.
    definition: String,
}

impl Family {
    /// A kernel that this family's files hold.
    pub fn kernel(self, name: &str) -> Kernel {
        Kernel { family: self, name: name.into(), definition: String::new() }
    }

    /// The source of a module with these kernels of the family.
    pub fn source(self, kernels: &[&Kernel], precision: Precision) -> String {
        let real = if precision.is_double() { "double" } else { "float" };
        let definitions: String = kernels.iter().map(|kernel| kernel.definition.as_str()).collect();
        format!("typedef {real} Real;\n{}{}{}{definitions}", self.tables(), files!("common.cuh"), self.files())
    }

    fn files(self) -> &'static str {
        match self {
            Self::Chain => files!("special.cuh", "chain.cuh"),
            Self::Convolution => files!("convolution.cu"),
            Self::Factor => files!("tile.cuh", "factor.cu"),
            Self::Layout => files!("layout.cu"),
            Self::Noise => files!("noise.cu"),
            Self::Sequences => files!("sequences.cu"),
            Self::Sparse => files!("sparse.cu"),
            Self::States => files!("states.cu"),
            Self::Totals => files!("totals.cu"),
        }
    }

    /// The numbers that the host works out, or shares with the other executors.
    fn tables(self) -> String {
        match self {
            Self::Chain => {
                let (orders, powers) = (special::ORDERS, special::POWERS);
                let sizes = format!("const int SLOPE_ORDERS = {orders}, SLOPE_POWERS = {powers};\n");
                sizes + &table("SLOPE_TAYLOR", special::SLOPE_TAYLOR.as_flattened())
            }
            Self::Factor => table("JITTER_SHARES", &jitter::SHARES),
            Self::Noise => {
                let normal = |x: f64| (-x * x / 2.0).exp();
                let normal = ziggurat(3.654_152_885_361_009, 4.928_673_233_99e-3, normal, |y| (-2.0 * y.ln()).sqrt());
                let exponential = ziggurat(7.697_117_470_131_05, 3.949_659_822_581_557e-3, |x| (-x).exp(), |y| -y.ln());
                table("NORMAL_EDGES", &normal) + &table("EXPONENTIAL_EDGES", &exponential)
            }
            _ => String::new(),
        }
    }
}

impl Kernel {
    /// The chain with these parameters and this body. It is named after them, so that equal chains are compiled once.
    pub fn chain(parameters_and_body: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        parameters_and_body.hash(&mut hasher);
        let name = format!("chain_{:016x}", hasher.finish());
        let definition = format!("extern \"C\" __global__ void __launch_bounds__(THREADS) {name}{parameters_and_body}");
        Self { family: Family::Chain, name, definition }
    }
}

fn table(name: &str, values: &[f64]) -> String {
    let values: Vec<String> = values.iter().map(|value| format!("{value:e}")).collect();
    format!("__device__ const double {name}[] = {{{}}};\n", values.join(", "))
}

/// The edges of 256 layers of equal `area` under a density f, of which the lowest holds the tail beyond `tail`:
/// xᵢ₊₁ = f⁻¹(f(xᵢ) + area / xᵢ).
fn ziggurat(tail: f64, area: f64, density: fn(f64) -> f64, inverse: fn(f64) -> f64) -> Vec<f64> {
    let inner = std::iter::successors(Some(tail), |&edge| Some(inverse(density(edge) + area / edge)));
    [area / density(tail)].into_iter().chain(inner.take(255)).chain([0.0]).collect()
}
