//! Trains with a plug-in optimiser beside Adam, and takes its run up again from a checkpoint.

use dkp_examples::{Lion, step_data};
use dkp_models::prelude::*;
use std::ops::ControlFlow;

const STEPS: usize = 1_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let data = step_data(200, 1)?;
    let model = Preset::new(Family::Dkm).inducing(20).build()?;
    let adam = Dkm::new().steps(STEPS).schedule(Schedule::Cosine);
    let lion = adam.clone().optimiser(Lion { betas: (0.9, 0.99) }).learning_rate(0.003);
    let lion = lion.learning_rate_for("likelihood", 0.01);

    let by_adam = adam.fit(&model, &data)?;
    let by_lion = lion.fit(&model, &data)?;
    for (name, fitted) in [("Adam", &by_adam), ("Lion", &by_lion)] {
        let objective = fitted.summary().objective.ok_or("the run took no step")?;
        println!("{name} reaches an objective of {objective:.3} a row");
    }

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("lion.checkpoint");
    let mut trainer = lion.trainer(&model, &data)?;
    for _ in 0..STEPS / 2 {
        trainer.step()?;
    }
    trainer.checkpoint().save(&path)?;

    // The checkpoint names its optimiser, so the engine that resumes need not.
    let mut resumed = Dkm::new().resume(&Checkpoint::load(&path)?, &data)?;
    resumed.run(|_| ControlFlow::Continue(()))?;
    if resumed.parameters() != by_lion.parameters() {
        return Err("the resumed run differs from the unbroken one".into());
    }
    println!("Stopped half way and resumed, Lion ends on the same bits");
    Ok(())
}
