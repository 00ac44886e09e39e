//! A refit of no steps gives the same model on the same rows, and never ignores new ones.

use dkp_models::prelude::*;
use dkp_test_support::*;

fn counts(rows: usize, seed: u64) -> Dataset {
    let x = normal(rows, 2, seed);
    let rates = signal(&x).mapv(|f| (2.0 + f).exp());
    let y = (&rates + rates.sqrt() * normal(rows, 1, seed + 1)).mapv(|y| y.round().max(0.0));
    Dataset::new(x, y).unwrap()
}

fn without_steps(fitted: &Fitted, data: &Dataset) -> dkp_models::Result<Fitted> {
    FitOptions::new().steps(0).refit(&Fitted::from_bytes(&fitted.to_bytes()?)?, data)
}

#[test]
fn the_same_rows_give_the_same_model() {
    let (data, new) = (counts(60, 0), normal(10, 2, 5));
    let options = || FitOptions::new().steps(12).seed(3).threads(1);
    let cases = [
        options().likelihood(Poisson::new()),
        options().likelihood(Poisson::new()).model(Family::Dwp).inducing(8),
        options().model(Family::Dkm).inducing(8).members(3),
        options().model(Family::Dkm).full_rank(true),
    ];
    for options in cases {
        let fitted = options.fit(&data).unwrap();
        let [before, after] = [&fitted, &without_steps(&fitted, &data).unwrap()].map(|it| it.predict(&new).unwrap());
        assert_close(&after.mean(), &before.mean(), 1e-9);
        assert_close(&after.sd(), &before.sd(), 1e-9);
    }
}

/// The kernel is constant, so there is one f. With so many counts, its posterior is N(ln ȳ, 1 / Σy).
#[test]
fn sites_take_in_new_rows_without_a_step() {
    let of_counts = |y: Vec<f64>| Dataset::from_slices(&normal(y.len(), 1, 0).column(0).to_vec(), &y).unwrap();
    let builder = Model::builder().node("x", nodes::Ard::default());
    let builder = builder.output_from("x", Constant::new().variance(100.0), Sites::new()).likelihood(Poisson::new());
    let model = builder.parameter("likelihood.offset", ParameterSpec::new().fixed().value(0.0)).build().unwrap();
    let fitted = Vi::new().steps(5).samples(1).fit(&model, &of_counts(vec![10.0; 10])).unwrap();

    let refitted = without_steps(&fitted, &of_counts([[10.0; 10], [90.0; 10]].concat())).unwrap();
    let latent = refitted.predict_latent(&array![[0.0]]).unwrap();
    assert_close(&latent.mean(), &array![[50_f64.ln()]], 2e-3);
    assert_close(&latent.sd(), &array![[1_000_f64.sqrt().recip()]], 1e-3);
}

#[test]
fn a_learned_posterior_refuses_new_rows_without_a_step() {
    let data = regression(20, 0);
    let fitted = quick_fit(small(Family::Gp), &data, 5);
    let mut swapped = data.y().to_owned();
    swapped.swap([0, 0], [1, 0]);
    for other in [regression(25, 0), regression(20, 1), Dataset::new(data.x().to_owned(), swapped).unwrap()] {
        assert_error(without_steps(&fitted, &other), &["not the rows", "`steps`"]);
    }
    let reversed = data.select(&Vec::from_iter((0..20).rev())).unwrap();
    assert!(without_steps(&fitted, &reversed).unwrap().parameters() == fitted.parameters());
}
