//! Wishart, inverse Wishart and DKM layers in one model, with skip connections, trained in a loop of our own.

use dkp_examples::step_data;
use dkp_models::prelude::*;

fn main() -> dkp_models::Result<()> {
    let model = Model::builder()
        .input(Ard::new().inducing(20))
        .layer(Residual::new(Hidden::new(Matern::new(), Wishart::new(4), AbGw::new())))
        .layer(Hidden::new(
            SquaredExponential::new(),
            InverseWishart::new().concentration(20.0),
            InverseWishartPosterior::new(),
        ))
        .layer(InputSkip::new())
        .layer(Hidden::new(ArcCosine::new().plus(Constant::new()), KlPenalty::new(1.0), GaussianDkm::new()))
        .output(SquaredExponential::new(), GlobalInducing::new())
        .likelihood(Gaussian::new())
        .build()?;
    println!("{}", model.to_toml()?);

    let data = step_data(200, 2)?;
    let mut trainer = Vi::new().steps(1_500).samples(4).trainer(&model, &data)?;
    // Hold the noise small at first, so that the layers have to explain the step.
    trainer.parameters_mut().fill("likelihood.variance", 0.01)?;
    trainer.parameters_mut().freeze("likelihood")?;
    while !trainer.is_finished() {
        if trainer.step()?.step == 500 {
            trainer.parameters_mut().unfreeze("likelihood")?;
        }
    }

    let objective = trainer.objective(100)?;
    println!("ELBO {:.3} a row: a fit of {:.3}, less", objective.total(), objective.fit);
    for (path, divergence) in &objective.divergences {
        println!("  {divergence:.3} for {path}");
    }
    for layer in trainer.fitted().sampler().grams(&array![[-0.1, 0.0], [0.1, 0.0]])? {
        let gram = layer.mean();
        println!(
            "{:<26} correlation across the step {:.3}",
            layer.path,
            gram[[0, 1]] / (gram[[0, 0]] * gram[[1, 1]]).sqrt()
        );
    }
    Ok(())
}
