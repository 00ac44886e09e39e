//! One view of the discrete distributions of [`statrs`], which don't all implement the same traits.

use statrs::distribution::{Discrete, DiscreteCDF};
use statrs::statistics::{DiscreteDistribution, Distribution};

/// A discrete distribution of [`statrs`]. `Form` says which of that crate's traits it has, and is always inferred.
pub trait CountDistribution<Form> {
    /// The mean and the variance, where they exist.
    fn count_moments(&self) -> (Option<f64>, Option<f64>);
    /// P(Y ≤ count).
    fn count_cdf(&self, count: u64) -> f64;
    /// ln P(Y = count).
    fn count_ln_pmf(&self, count: u64) -> f64;
}

macro_rules! form {
    ($(#[$doc:meta])* $form:ident: $count:ty, $moments:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $form {}

        impl<D: Discrete<$count, f64> + DiscreteCDF<$count, f64> + $moments<f64>> CountDistribution<$form> for D {
            fn count_moments(&self) -> (Option<f64>, Option<f64>) {
                (self.mean(), self.variance())
            }

            fn count_cdf(&self, count: u64) -> f64 {
                self.cdf(<$count>::try_from(count).unwrap_or(<$count>::MAX))
            }

            fn count_ln_pmf(&self, count: u64) -> f64 {
                self.ln_pmf(<$count>::try_from(count).unwrap_or(<$count>::MAX))
            }
        }
    };
}

form! {
    /// The form of most, such as the Poisson distribution.
    Unsigned: u64, Distribution
}

form! {
    /// That of the discrete uniform distribution.
    Signed: i64, Distribution
}

form! {
    /// That of the negative binomial distribution.
    DiscreteMoments: u64, DiscreteDistribution
}
