//! Columns of many categories, as codes.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, normal, read, table};

/// Shop k has the effect sin k. There are gaps if `is_gappy`.
fn shops(rows: usize, count: usize, is_gappy: bool) -> String {
    let noise = normal(rows, 2, 1);
    let row = |row: usize| {
        let (shop, x) = (row % count, noise[[row, 0]]);
        let name = if is_gappy && shop == 0 { String::new() } else { format!("s{shop}") };
        format!("{name},{x},{}\n", (shop as f64).sin() + 0.5 * x + 0.2 * noise[[row, 1]])
    };
    format!("shop,x,y\n{}", String::from_iter((0..rows).map(row)))
}

fn at(fitted: &Fitted, rows: &str) -> Prediction {
    let inputs = table(format!("shop,x\n{rows}")).unwrap().inputs(fitted.schema()).unwrap().all().unwrap().inputs;
    fitted.predict_latent(&inputs).unwrap()
}

/// f is an effect for each shop, whose prior variance is that of the target.
fn effects(readout: Sites) -> Model {
    let fixed = || ParameterSpec::new().fixed();
    let builder = Model::builder().node("shop", nodes::Ard::new(["shop"])).parameter("shop.*", fixed());
    let builder = builder.output_from("shop", Linear::new(), readout).parameter("output.kernel.*", fixed());
    builder.likelihood(Gaussian::new().variance(0.5)).build().unwrap()
}

/// Each shop has five rows, so its effect is their mean, shrunk by 5 / 5.5. A new one has the prior.
#[test]
fn an_effect_is_the_shrunken_mean_of_its_rows_in_a_small_table_and_a_large_one() {
    let data = read(shops(500, 100, true), "y").unwrap().with_codes();
    assert_eq!(data.schema().inputs(), ["shop", "x"]);
    let (mean, variance) = (data.y().mean().unwrap(), data.y().var(1.0));
    let of_shop = |shop: usize| data.y().select(Axis(0), &[0, 1, 2, 3, 4].map(|row| 100 * row + shop)).mean().unwrap();
    let shrunken = |shop: usize| mean + (of_shop(shop) - mean) * 5.0 / 5.5;
    for readout in [Sites::new(), Sites::new().most_rows(50).neighbours(50).summary_points(4)] {
        let fitted = Vi::new().steps(0).fit(&effects(readout), &data).unwrap();
        let prediction = at(&fitted, "s7,0\ns99,0\n,0\nnew,0\n");
        assert_close(&prediction.mean(), &array![[shrunken(7)], [shrunken(99)], [shrunken(0)], [mean]], 1e-4);
        assert_close(&(prediction.variance() / variance), &array![[0.5 / 5.5], [0.5 / 5.5], [0.5 / 5.5], [1.0]], 1e-4);
    }
}

#[test]
fn two_new_categories_are_drawn_apart_and_two_rows_of_a_known_one_together() {
    let data = read(shops(500, 100, false), "y").unwrap().with_codes();
    for readout in [Sites::new(), Sites::new().most_rows(50).neighbours(50).summary_points(4)] {
        let fitted = Vi::new().steps(0).fit(&effects(readout), &data).unwrap();
        let rows = table("shop,x\nnew,0\nother,0\ns7,0\ns7,1\n").unwrap().inputs(fitted.schema());
        let covariance = fitted.sampler().moments(&rows.unwrap().all().unwrap().inputs).unwrap().covariance;
        let [new, known] = [0, 2].map(|row| covariance[[0, row, row + 1]] / covariance[[0, row, row]]);
        assert!(new.abs() < 1e-3 && known > 0.999, "{new} and {known}");
    }
}

#[test]
fn the_default_learns_codes_and_a_refit_learns_more() {
    let options = FitOptions::new().depth(2).steps(40).no_check(true);
    let fitted = options.fit(&options.suited(read(shops(400, 80, false), "y").unwrap())).unwrap();
    let prediction = at(&fitted, "s2,0\ns5,0\ns85,0\n");
    let ([known, _, new], means) = ([0, 1, 2].map(|row| prediction.sd()[[row, 0]]), prediction.mean());
    assert!(
        (means[[0, 0]] - 2_f64.sin()).abs() < 0.3 && (means[[1, 0]] - 5_f64.sin()).abs() < 0.3 && new > 3.0 * known
    );
    let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
    assert_eq!(at(&loaded, "s2,0\ns5,0\ns85,0\n").mean(), means);

    let more = table(shops(450, 90, false)).unwrap().dataset_extending(fitted.schema(), &[]).unwrap();
    let refitted = FitOptions::new().steps(40).refit(&fitted, &more).unwrap();
    assert_eq!(refitted.schema().inputs(), ["shop", "x"]);
    assert!(at(&refitted, "s85,0\n").sd()[[0, 0]] < 0.5 * new);
}

#[test]
fn alone_a_model_holds_no_code_of_a_rare_category() {
    let options = FitOptions::new().depth(2).steps(20).no_check(true);
    let fitted = options.fit(&options.suited(read(shops(300, 100, false), "y").unwrap())).unwrap();
    let alone = fitted.without_rows().unwrap().unwrap();
    let points = alone.description().kept_rows().unwrap().inputs();
    assert!(
        points.column(0).iter().chain(alone.parameters().get("inducing").unwrap().column(0)).all(|&code| code == -1.0)
    );
    assert!(!alone.text().unwrap().to_string().contains("\"s7\""));
}

#[test]
fn only_a_model_that_takes_codes_gets_them() {
    let data = read(shops(300, 100, false), "y").unwrap();
    let inputs = |options: FitOptions| options.suited(data.clone()).schema().inputs().len();
    let correlated = Model::builder().node("shop", nodes::Categories::new(["shop"]));
    let correlated = correlated.output_from("shop", Linear::new(), Sites::new()).likelihood(Gaussian::new());
    let specs = [effects(Sites::new()), correlated.build().unwrap()].map(|spec| inputs(FitOptions::new().spec(spec)));
    assert_eq!((inputs(FitOptions::new()), inputs(FitOptions::new().model(Family::Gp)), specs), (2, 101, [2, 101]));
    assert_error(FitOptions::new().model(Family::Gp).fit(&data.with_codes()), &["`shop` comes as codes", "with_codes"]);
}

/// It has codes, a summary and a map. The expected values were printed by the build that wrote the file.
#[test]
fn the_frozen_large_model_of_version_four_predicts_as_it_did() {
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/large-model-v4.dkp")).unwrap();
    let inputs = table("shop,x\ns3,0.25\nnew,0.25\n").unwrap().inputs(fitted.schema()).unwrap().all().unwrap().inputs;
    let prediction = fitted.predict(&inputs).unwrap();
    assert_close(&prediction.mean(), &array![[1.2522997159], [1.2227333608]], 1e-6);
    assert_close(&prediction.sd(), &array![[0.2358826098], [0.7401806107]], 1e-6);
}
