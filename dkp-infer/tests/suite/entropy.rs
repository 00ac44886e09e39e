//! The entropy of the rows with no label, which helps a classifier that has few.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, normal, regression, small};

#[test]
fn the_entropy_weight_adds_the_gradient_of_the_unlabelled_rows_mean_entropy() {
    // Enough rows for two chunks, the second of them not full.
    let (x, is_labelled) = (normal(101, 2, 1), |row: usize| row % 4 == 1);
    let unlabelled = x.select(Axis(0), &Vec::from_iter((0..101).filter(|&row| !is_labelled(row))));
    for classes in [2, 3] {
        let data =
            Dataset::with_labels(x.clone(), (0..101).map(|row| row % classes)).unwrap().with_targets_of(is_labelled);
        let model = Defaults::new(&data).plain(Family::Dkm).inducing(6).build().unwrap();
        let [plain, weighted] = [0.0, 0.7].map(|weight| {
            let mut trainer = Dkm::new().entropy_weight(weight).trainer(&model, &data).unwrap();
            (trainer.step().unwrap().objective, Array1::from(trainer.gradient().unwrap()))
        });
        assert!((plain.0 - weighted.0).abs() < 1e-12);

        let start = Dkm::new().steps(0).fit(&model, &data).unwrap();
        let direction = normal(plain.1.len(), 1, 2).remove_axis(Axis(1));
        let entropy = |step: f64| {
            let mut moved = start.clone();
            moved.parameters_mut().raw_mut().iter_mut().zip(&direction).for_each(|(value, by)| *value += step * by);
            let means = moved.predict_latent(&unlabelled).unwrap().mean();
            let of_rows = means.map_axis(Axis(1), |f| {
                let odds: Array1<f64> = f.iter().map(|f| f.exp()).chain((classes == 2).then_some(1.0)).collect();
                -(&odds / odds.sum()).mapv(|p| p * p.ln()).sum()
            });
            of_rows.mean().unwrap()
        };
        let (found, expected) =
            ((weighted.1 - plain.1).dot(&direction), -0.7 * (entropy(1e-5) - entropy(-1e-5)) / 2e-5);
        assert!(expected.abs() > 1e-3 && (found - expected).abs() < 1e-6, "{classes} classes: {found}, not {expected}");
    }
}

#[test]
fn an_entropy_weight_needs_classes_and_a_sign() {
    let fit = |weight| Dkm::new().entropy_weight(weight).fit(&small(Family::Gp).build().unwrap(), &regression(9, 0));
    assert_error(fit(1.0), &["classes"]);
    assert_error(fit(f64::NAN), &["at least 0"]);
}
