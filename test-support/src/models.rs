//! Small models, and quick fits of them.

use dkp_models::prelude::*;

pub const FAMILIES: [Family; 6] = [Family::Gp, Family::Nngp, Family::Dgp, Family::Dwp, Family::Diwp, Family::Dkm];

pub fn small(family: Family) -> Preset {
    Preset::new(family).inducing(12)
}

pub fn tiny() -> Preset {
    Preset::new(Family::ConvDkm).depth(8).stages([4, 5, 6])
}

pub fn mixed_stack() -> Model {
    Model::builder()
        .input(Ard::new().inducing(8).metric(InverseWishart::new(), InverseWishartPosterior::new()))
        .layer(Residual::new(Hidden::new(Matern::new(), Wishart::new(3), AbGw::new())))
        .layer(Hidden::new(
            SquaredExponential::new(),
            InverseWishart::new().concentration(20.0),
            InverseWishartPosterior::new(),
        ))
        .layer(InputSkip::new())
        .layer(Hidden::new(ArcCosine::new().plus(Constant::new()), KlPenalty::new(2.0), GaussianDkm::new()))
        .output(SquaredExponential::new(), SparseGaussian::new())
        .likelihood(Gaussian::new())
        .build()
        .unwrap()
}

pub fn built_in_kernels() -> [Box<dyn Kernel>; 16] {
    [
        Identity::new().into(),
        SquaredExponential::new().into(),
        Matern::new().smoothness(0.5).into(),
        Matern::new().smoothness(1.5).into(),
        Matern::new().into(),
        RationalQuadratic::new().into(),
        ArcCosine::new().into(),
        ArcCosine::new().order(0).into(),
        Erf::new().into(),
        NormalisedGaussian::new().into(),
        NormalisedPolynomial::new().into(),
        Linear::new().into(),
        Polynomial::new().into(),
        Constant::new().into(),
        WhiteNoise::new().into(),
        Matern::new().times(Linear::new()).plus(WhiteNoise::new()).scaled(2.0).into(),
    ]
}

pub fn quick_fit(preset: Preset, data: &Dataset, steps: usize) -> Fitted {
    Vi::new().steps(steps).samples(3).learning_rate(0.03).threads(1).fit(&preset.build().unwrap(), data).unwrap()
}
