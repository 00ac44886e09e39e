//! Every built-in prior, posterior, read-out, mean function and likelihood passes the conformance kit.

use dkp_models::conformance::{check_likelihood, check_mean, check_pair, check_readout};
use dkp_models::prelude::*;

#[test]
fn built_in_pairs_conform() {
    let generalised = || -> [Box<dyn ApproxPosterior>; 4] {
        [Gw::new().into(), AGw::new().into(), AbGw::new().into(), WishartDkm::new().into()]
    };
    let full_rank = || generalised().into_iter().chain([InverseWishartPosterior::new().into()]).collect();
    let cases: [(Box<dyn LayerPrior>, Vec<_>); 8] = [
        (Wishart::new(1).into(), generalised().into()),
        (Wishart::as_wide_as_input().into(), generalised().into()),
        (Wishart::new(2).into(), vec![Gw::new().share(0.0).into(), AGw::new().share(0.0).near_identity(false).into()]),
        (Wishart::new(3).into(), full_rank()),
        (Wishart::new(7).into(), full_rank()),
        (InverseWishart::new().into(), full_rank()),
        (InverseWishart::new().concentration(10.0).into(), vec![InverseWishartPosterior::new().into()]),
        (KlPenalty::new(2.0).into(), vec![GaussianDkm::new().into(), GaussianDkm::new().whitened(false).into()]),
    ];
    for (prior, posteriors) in cases {
        posteriors.iter().for_each(|posterior| {
            assert_eq!(check_pair(&*prior, &**posterior), Ok(()), "{prior:?} with {posterior:?}")
        });
    }
}

#[test]
fn built_in_read_outs_and_means_conform() {
    let readouts: [Box<dyn Readout>; 10] = [
        Sites::new().into(),
        GlobalInducing::new().into(),
        SparseGaussian::new().into(),
        SparseGaussian::new().whitened(false).into(),
        Exact::new().into(),
        Correlated::new().into(),
        PerTarget::new(GlobalInducing::new()).into(),
        PerTarget::new(SparseGaussian::new()).most(1).into(),
        Modulated::new(GlobalInducing::new()).into(),
        TwoHeads::new(GlobalInducing::new(), Matern::new(), SparseGaussian::new()).into(),
    ];
    readouts.iter().for_each(|readout| assert_eq!(check_readout(&**readout), Ok(()), "{readout:?}"));
    // A point has no density, so its objective is no bound, and the kit says so.
    assert!(check_readout(&PointValues::new()).is_err_and(|violation| violation.to_string().contains("no bound")));
    assert_eq!(check_mean(&ConstantMean::new()), Ok(()));
    assert_eq!(check_mean(&LinearMean::new()), Ok(()));
}

#[test]
fn built_in_likelihoods_conform() {
    let likelihoods: [Box<dyn Likelihood>; 18] = [
        Warped::new().into(),
        Warped::new().log(0.5).into(),
        Indicator::new().into(),
        Gaussian::new().into(),
        Heteroscedastic::new().into(),
        HeavyTailed::new().into(),
        StudentT::new().into(),
        Bernoulli::new().into(),
        Categorical::new().into(),
        Poisson::new().into(),
        NegativeBinomial::new().into(),
        LogNormal::new().into(),
        Gamma::new().into(),
        Gamma::new().shape(0.5).into(),
        Hurdle::new().into(),
        Beta::new().into(),
        Ordinal::new().into(),
        Ordinal::new().levels(["poor", "fair", "good"]).into(),
    ];
    likelihoods.iter().for_each(|likelihood| assert_eq!(check_likelihood(&**likelihood), Ok(()), "{likelihood:?}"));
}
