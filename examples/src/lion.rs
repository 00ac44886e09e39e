use dkp_models::prelude::*;

/// Lion (Chen and others, 2023): θ ← θ + η sign(β₁ m + (1 − β₁) g), and then m ← β₂ m + (1 − β₂) g.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Lion {
    /// β₁ and β₂, usually 0.9 and 0.99.
    pub betas: (f64, f64),
}

#[typetag::serde(name = "lion")]
impl Optimiser for Lion {
    fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var {
        let momentum = step.state("momentum", value.shape());
        let blend = |decay: f64| momentum + (gradient - momentum) * (1.0 - decay);
        momentum.replace_with(blend(self.betas.1));

        let direction = blend(self.betas.0);
        let sign = direction.select(1.0, 0.0) - direction.less_than(0.0);
        value + sign * step.learning_rate()
    }

    fn validate(&self) -> Result<(), Error> {
        if [self.betas.0, self.betas.1].iter().all(|beta| (0.0..1.0).contains(beta)) {
            return Ok(());
        }
        Err(Error::Setting("Lion's betas must be from 0 to below 1".into()))
    }
}
