//! An engine from outside the library: Metropolis-adjusted Langevin dynamics on a model's log joint density.

use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const WARM_UP: usize = 2_000;
const STEPS: usize = 22_000;
const THINNING: usize = 50;
/// The share of proposals that it is best to accept.
const ACCEPTANCE: f64 = 0.574;

/// A position, with the log density and its gradient there.
struct Point {
    position: Array1<f64>,
    log_density: f64,
    gradient: Array1<f64>,
}

impl Point {
    fn at(position: Array1<f64>, joint: &mut LogJoint) -> Result<Self, Error> {
        let mut gradient = vec![0.0; joint.dimension()];
        let log_density = joint.evaluate(&position.to_vec(), &mut gradient)?;
        Ok(Self { position, log_density, gradient: gradient.into() })
    }

    /// The log density of being here, and of then proposing `other` from N(z + h ∇, 2h I).
    fn log_flow_to(&self, other: &Self, step: f64) -> f64 {
        self.log_density - (&other.position - &self.position - &self.gradient * step).pow2().sum() / (4.0 * step)
    }
}

fn langevin(model: &Model, data: &Dataset) -> Result<Fitted, Error> {
    let (mut joint, mut random) = (LogJoint::new(model, data)?, Xoshiro256PlusPlus::seed_from_u64(0));
    let mut here = Point::at(joint.start(0)?.into(), &mut joint)?;
    let (mut step, mut draws) = (0.01_f64, Vec::new());
    for index in 0..STEPS {
        let noise = Array1::<f64>::from_shape_simple_fn(joint.dimension(), || random.sample(StandardNormal));
        let proposal = &here.position + &here.gradient * step + noise * (2.0 * step).sqrt();
        let mut chance = 0.0;
        // A proposal at which the density is not finite is turned down.
        if let Ok(there) = Point::at(proposal, &mut joint) {
            chance = (there.log_flow_to(&here, step) - here.log_flow_to(&there, step)).exp().min(1.0);
            if random.random::<f64>() < chance {
                here = there;
            }
        }
        if index < WARM_UP {
            step *= (0.05 * (chance - ACCEPTANCE)).exp();
        } else if index % THINNING == 0 {
            draws.push(here.position.to_vec());
        }
    }
    joint.fitted(&draws)
}

fn main() -> Result<(), Error> {
    let x = Array2::from_shape_fn((20, 1), |(row, _)| row as f64 / 3.0);
    let data = Dataset::new(x.clone(), x.mapv(|x| x.sin() + 0.2 * (50.0 * x * x).sin()))?;
    let model = Preset::new(Family::Gp).build()?;

    let own = langevin(&model, &data)?.predict(&array![[7.0]])?;
    let nuts = Nuts::new().fit(&model, &data)?.predict(&array![[7.0]])?;
    for (name, y) in [("Langevin", &own), ("NUTS", &nuts)] {
        println!("{name}: y(7) = {:.2} ± {:.2}", y.mean()[[0, 0]], y.sd()[[0, 0]]);
    }
    assert!((own.mean() - nuts.mean()).abs().sum() < 0.2 * nuts.sd().sum());
    Ok(())
}
