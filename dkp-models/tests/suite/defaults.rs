//! The presets for a table, on the default's features.

use dkp_models::prelude::*;
use dkp_test_support::{normal, signal};

fn fit(train: &Dataset, preset: impl Fn(&Defaults) -> Preset) -> Fitted {
    let defaults = Defaults::new(train);
    defaults.engine().steps(800).threads(1).fit(&preset(&defaults).inducing(24).build().unwrap(), train).unwrap()
}

#[test]
fn the_preset_beats_a_plain_gp_where_an_input_acts_on_a_log_scale_and_the_noise_varies() {
    let [train, test] = [(250, 1), (600, 2)].map(|(rows, seed)| {
        let z = normal(rows, 2, seed);
        let noise =
            normal(rows, 1, seed + 10) * z.column(1).mapv(|z| 0.1 * z.exp()).into_shape_with_order((rows, 1)).unwrap();
        Dataset::new(
            Array2::from_shape_fn(z.dim(), |at| if at.1 == 0 { z[at].exp() } else { z[at] }),
            signal(&z) + noise,
        )
        .unwrap()
    });
    let default = fit(&train, |defaults| defaults.preset(Family::Dwp)).evaluate(&test, 0.95).unwrap();
    let plain = fit(&train, |defaults| defaults.plain(Family::Gp)).evaluate(&test, 0.95).unwrap();
    assert!(
        default.test_ll > plain.test_ll + 0.4 && (0.91..0.985).contains(&default.coverage.unwrap()),
        "{default:?} against {plain:?}"
    );
}

#[test]
fn one_outlier_neither_moves_the_fit_nor_ruins_the_score() {
    let x = normal(120, 2, 3);
    let mut y = signal(&x) + normal(120, 1, 4) * 0.05;
    y[[0, 0]] += 1.5;
    let fitted = fit(&Dataset::new(x.clone(), y.clone()).unwrap(), |defaults| defaults.preset(Family::Gp));
    let prediction = fitted.predict(&x).unwrap();
    assert!(
        (prediction.mean()[[0, 0]] - signal(&x)[[0, 0]]).abs() < 0.15 && prediction.log_density(&y).unwrap()[0] > -20.0
    );
}

#[test]
fn a_noisy_target_is_less_sure_of_its_function_than_a_clean_one_beside_it() {
    let x = normal(80, 2, 5);
    let truth = signal(&x).broadcast((80, 2)).unwrap().to_owned();
    let y = &truth + normal(80, 2, 6) * array![[0.02, 0.8]];
    let fitted = fit(&Dataset::new(x.clone(), y).unwrap(), |defaults| defaults.preset(Family::Gp));
    let latent = fitted.predict_latent(&x).unwrap();
    let (mean, sd) = (latent.mean(), latent.sd());
    let covered = (0..80).filter(|&row| (mean[[row, 1]] - truth[[row, 1]]).abs() < 2.0 * sd[[row, 1]]).count();
    assert!(covered >= 68 && sd.column(1).sum() > 3.0 * sd.column(0).sum(), "{covered} of 80");
}
