//! A plug-in kernel that needs its columns unscaled: the Tanimoto similarity of simulated molecular fingerprints.

use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const BITS: usize = 256;
const FRAGMENTS: usize = 40;
const TRAINING_ROWS: usize = 200;
const ROWS: usize = 400;

/// k = s² x·y / (x·x + y·y − x·y). For bits, that is the number set in both over the number set in either.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Tanimoto {}

#[typetag::serde(name = "tanimoto")]
impl Kernel for Tanimoto {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        // The small constant gives two empty fingerprints a similarity of one.
        let in_both = pair.xy() + 1e-6;
        let in_either = pair.xx() + pair.yy() - pair.xy() + 1e-6;
        cx.positive("variance", 1.0) * in_both / in_either
    }
}

/// Each molecule has a few fragments, each of which sets some bits and adds to its activity.
fn simulate() -> Result<Dataset, Error> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut sparse = |shape, chance| Array2::from_shape_simple_fn(shape, || f64::from(rng.random_bool(chance)));
    let bits_of_fragments = sparse((FRAGMENTS, BITS), 0.02);
    let fragments = sparse((ROWS, FRAGMENTS), 0.12);
    let fingerprints = fragments.dot(&bits_of_fragments).mapv(|count| count.min(1.0));

    let mut uniform = |rows| Array2::from_shape_simple_fn((rows, 1), || rng.random_range(-1.0..1.0));
    let activities = (fragments.dot(&uniform(FRAGMENTS)) * 0.5).mapv(f64::tanh) + uniform(ROWS) * 0.1;
    Dataset::new(fingerprints, activities)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let all = simulate()?;
    let train = all.select(&Vec::from_iter(0..TRAINING_ROWS))?;
    let test = all.select(&Vec::from_iter(TRAINING_ROWS..ROWS))?;

    let model = Model::builder()
        .every_row()
        .node("bits", nodes::Raw::default())
        .output_from("bits", Tanimoto {}, Exact::new())
        .likelihood(Gaussian::new())
        .build()?;
    let fitted = Dkm::new().full_rank().steps(30).fit(&model, &train)?;

    // The kernel saw true counts of bits, although the data set standardises its inputs.
    let pair = test.select(&[0, 1])?;
    let shared = pair.x().row(0).dot(&pair.x().row(1));
    let gram = fitted.sampler().draws(1).grams(pair.x())?.remove(0).mean();
    println!("two molecules share {shared} bits, and the node `bits` gives {:.3}", gram[[0, 1]]);

    let scores = fitted.evaluate(&test, 0.95)?;
    let (rmse, coverage) = (scores.rmse.unwrap_or(f64::NAN), scores.coverage.unwrap_or(f64::NAN));
    let spread = test.y().std(1.0);
    println!("held out: RMSE {rmse:.3} on a spread of {spread:.3}, with {:.0}% covered", 100.0 * coverage);
    if rmse < 0.5 * spread { Ok(()) } else { Err("the model explains too little".into()) }
}
