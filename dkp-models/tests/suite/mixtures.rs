//! A weighted mixture of fitted models, against what its members say.

use dkp_models::infer::{Description, Learned, Posterior, Tensors};
use dkp_models::ndarray::{ArrayView2, Axis};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, assert_mean, quick_fit, regression, small};
use std::ops::ControlFlow;

#[test]
fn a_mixture_predicts_draws_and_is_saved() {
    let (data, x) = (regression(40, 0), array![[0.3, -1.0], [2.5, 2.0]]);
    let first = quick_fit(small(Family::Gp), &data, 60);
    let second = quick_fit(
        small(Family::Dkm).likelihood(StudentT::new()),
        &Dataset::new(data.x().to_owned(), -&data.targets()).unwrap(),
        60,
    );
    let mixture = Fitted::mixture([(1.0, second.clone()), (3.0, first.clone())]).unwrap();
    let mixture = Fitted::from_bytes(&mixture.to_bytes().unwrap()).unwrap();
    assert!(mixture.model() == first.model() && mixture.members().map(|(weight, _)| weight).eq([0.75, 0.25]));

    let [a, b] = [&first, &second].map(|member| member.predict_latent(&x).unwrap());
    let mean = 0.75 * a.mean() + 0.25 * b.mean();
    let variance = 0.75 * a.variance() + 0.25 * b.variance() + 0.1875 * (a.mean() - b.mean()).pow2();
    assert_close(&mixture.predict_latent(&x).unwrap().variance(), &variance, 1e-12);
    let moments = mixture.sampler().moments(&x).unwrap();
    assert_close(&moments.mean, &mean, 0.03);

    // The members' means move apart in both rows together, which only draws that come whole from one member show.
    let draws =
        mixture.sampler().draws(4_000).functions(&x).unwrap().index_axis_move(Axis(2), 0) - moments.mean.column(0);
    assert_mean(draws.column(0), 0.0, "the mean");
    assert_mean((&draws.column(0) * &draws.column(1)).view(), moments.covariance[[0, 0, 1]], "the covariance");
    assert_eq!(mixture.sampler().draws(5).targets(&x, RowData::new()).unwrap().dim(), (5, 2, 1));
    assert!(
        mixture.sampler().draws(5).grams(&x).unwrap().iter().map(|layer| &*layer.path).eq(["input", "output.kernel"])
    );

    let at = |step: f64| mixture.predict_latent(&(&x + &array![step, 0.0])).unwrap().variance();
    let slopes = mixture.input_gradients(&x).unwrap().variance.index_axis_move(Axis(2), 0);
    assert_close(&slopes, &((at(1e-5) - at(-1e-5)) / 2e-5), 1e-6);

    let refitted = FitOptions::new().steps(10).refit(&mixture, &data).unwrap();
    assert!(refitted.members().map(|(weight, _)| weight).eq([0.75, 0.25]));
    let other = quick_fit(small(Family::Gp), &Dataset::from_slices(&[0.0, 1.0], &[0.0, 1.0]).unwrap(), 1);
    assert_error(Fitted::mixture([(1.0, first.clone()), (1.0, other)]), &["same columns"]);
    assert_error(Fitted::mixture([(0.0, first)]), &["weight above zero"]);
}

#[test]
fn an_ensemble_wraps_any_inference() {
    let (data, model) = (regression(36, 0), Preset::new(Family::Gp).full_rank().build().unwrap());
    for engine in [Lbfgs::new().steps(40).erased(), Nuts::new().chains(1).steps(80).erased()] {
        let fitted = engine.members(2).fit(&model, &data).unwrap();
        assert!(fitted.members().map(|(_, member)| member.signature().rows()).eq([36, 31]));
        assert!(fitted.evaluate(&regression(200, 1), 0.95).unwrap().rmse < Some(0.3));
    }
}

/// Each was stopped in its second member, of three. That of version 3 kept its members in another way.
#[test]
fn the_frozen_checkpoints_of_an_ensemble_go_on() {
    let table = || dkp_test_support::table(include_str!("../fixtures/mixed.csv")).unwrap();
    for bytes in [
        &include_bytes!("../fixtures/members-checkpoint-v3.dkp")[..],
        include_bytes!("../fixtures/members-checkpoint-v4.dkp"),
    ] {
        let checkpoint = Checkpoint::from_bytes(bytes).unwrap();
        let data = table().dataset_like(checkpoint.fitted().schema(), &[]).unwrap();
        let mut trainer = Vi::new().resume(&checkpoint, &data).unwrap();
        trainer.run(|_| ControlFlow::Continue(())).unwrap();
        let fitted = trainer.fitted();
        assert_eq!((fitted.members().len(), fitted.summary().steps), (3, 6_000));
        assert!(fitted.summary().check.is_some() && fitted.evaluate(&data, 0.95).unwrap().r2 > Some(0.8));
    }
}

/// Learned parameters, with a tensor of its own beside them.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Annotated {
    learned: Learned,
    #[serde(skip)]
    curvature: Array2<f64>,
}

#[typetag::serde(name = "annotated")]
impl Posterior for Annotated {
    fn parameters(&self) -> &Parameters {
        self.learned.parameters()
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        self.learned.parameters_mut()
    }

    fn tensors(&self) -> Vec<(String, ArrayView2<'_, f64>)> {
        [self.learned.tensors(), vec![("curvature".into(), self.curvature.view())]].concat()
    }

    fn restore(&mut self, description: &Description, tensors: &mut Tensors) -> dkp_models::Result<()> {
        self.curvature = tensors.take("curvature")?;
        self.learned.restore(description, tensors)
    }
}

#[test]
fn a_posterior_from_outside_saves_its_own_tensors() {
    let data = regression(20, 0);
    let plain = quick_fit(small(Family::Gp), &data, 5);
    let posterior =
        Annotated { learned: Learned { parameters: plain.parameters().clone() }, curvature: array![[1.0, 2.0]] };
    let loaded =
        Fitted::from_bytes(&Fitted::new(plain.description().clone(), posterior).unwrap().to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.posterior().tensors().pop().unwrap().1, array![[1.0, 2.0]]);
    assert_eq!(loaded.predict(data.x()).unwrap().sd(), plain.predict(data.x()).unwrap().sd());
}

#[test]
fn calibrated_members_know_the_range_of_the_rows_that_some_never_saw() {
    let x = Array2::from_shape_fn((70, 1), |(row, _)| row as f64);
    let data = Dataset::new(x.clone(), x.mapv(f64::sin)).unwrap().with_order(x.column(0).to_owned()).unwrap();
    let fitted = FitOptions::new().model(Family::Dkm).inducing(4).members(2).steps(4).fit(&data).unwrap();
    assert_eq!(Vec::from_iter(fitted.members().map(|(_, member)| member.signature().rows())), [70, 65]);
    assert_eq!(fitted.schema().ranges().input(0).unwrap().high, 69.0);
}

#[test]
fn a_target_is_not_mixed_with_its_logarithm() {
    let x = array![[0.0], [1.0], [2.0]];
    let (data, preset) = (Dataset::new(x.clone(), &x + 50.0).unwrap(), Preset::new(Family::Gp).inducing(3));
    let fit = |preset: Preset| (1.0, Vi::new().steps(2).fit(&preset.build().unwrap(), &data).unwrap());
    let both = Fitted::mixture([fit(preset.clone()), fit(preset.likelihood(Gamma::new()))]).unwrap();
    assert_error(both.predict_latent(&x), &["in meaning"]);
    assert_error(both.input_gradients(&x), &["in meaning"]);
    assert_error(both.sampler().functions(&x), &["in meaning"]);
    assert_error(both.sampler().moments(&x), &["in meaning"]);
    assert_eq!(both.sampler().draws(4).targets(&x, RowData::new()).unwrap().dim(), (4, 3, 1));
}
