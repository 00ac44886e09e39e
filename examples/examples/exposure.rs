//! Counts of claims on simulated policies that ran for different times. The exposure lets the model learn a rate a year.

use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const POLICIES: usize = 1_500;

/// The claims a year, which are most frequent for the youngest drivers.
fn true_rate(age: f64) -> f64 {
    0.3 + 1.2 * (-(age - 18.0) / 10.0).exp()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let ages = Array1::from_shape_simple_fn(POLICIES, || rng.random_range(18.0..80.0));
    // Older drivers have been insured for longer, so their counts hide their lower rate.
    let years = ages.mapv(|age: f64| (age - 17.0) * rng.random_range(0.05..0.3));
    let mut claims = Vec::new();
    for (&age, &years) in ages.iter().zip(&years) {
        claims.push(rng.sample(rand_distr::Poisson::new(true_rate(age) * years)?));
    }

    let data = Dataset::from_slices(&ages.to_vec(), &claims)?.with_exposures(years)?;
    let model = Preset::new(Family::Gp).inducing(15).likelihood(Poisson::new()).build()?;
    let fitted = Vi::new().steps(1_000).learning_rate(0.03).fit(&model, &data)?;

    // The offset of an exposure is its logarithm.
    let at = array![[22.0], [30.0], [45.0], [70.0]];
    let ten_years = Array1::from_elem(at.nrows(), 10f64.ln());
    let prediction = fitted.predict_with(&at, RowData::new().offsets(&ten_years))?;
    let (mean, interval) = (prediction.mean(), prediction.interval(0.9)?);
    for (index, &age) in at.indexed_iter() {
        let (expected, truth) = (mean[index], 10.0 * true_rate(age));
        let (lower, upper) = (interval.lower[index], interval.upper[index]);
        println!(
            "at {age}, ten years bring {expected:.1} claims (truly {truth:.1}), and nine in ten bring {lower} to {upper}"
        );
        if (expected / truth - 1.0).abs() > 0.25 {
            return Err("the rate is off by more than a quarter".into());
        }
    }
    Ok(())
}
