//! A model without its training rows, and the two files in which it is saved.

use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_models::rows_path;
use dkp_test_support::{
    assert_close, assert_error, distance, normal, pairwise, quick_fit, regression, signal, small, solve, table,
};
use std::fs;

/// A GP with every parameter fixed, whose kernel on two inputs is 1.5 exp(−d² / 4), and whose noise has a variance of 0.2.
fn fixed_gp(readout: Sites, data: &Dataset) -> Fitted {
    let fixed = || ParameterSpec::new().fixed();
    let builder = Model::builder().node("x", nodes::Ard::default()).parameter("x.lengthscales", fixed());
    let builder = builder.output_from("x", SquaredExponential::new().variance(1.5), readout);
    let model = builder.parameter("output.kernel.*", fixed()).likelihood(Gaussian::new().variance(0.2));
    Vi::new().steps(0).fit(&model.build().unwrap(), data).unwrap()
}

fn quick_default(data: &Dataset) -> Fitted {
    FitOptions::new().steps(30).fit(data).unwrap()
}

fn means(fitted: &Fitted) -> Array2<f64> {
    fitted.predict(&normal(5, fitted.schema().inputs().len(), 9)).unwrap().mean()
}

fn points(fitted: &Fitted) -> Array2<f64> {
    fitted.description().kept_rows().unwrap().inputs().to_owned()
}

/// The rows fill several runs of the pass, and end inside a chunk.
#[test]
fn a_summary_predicts_as_the_closed_form_does_at_any_number_of_threads() {
    let (x, y) = (normal(4_500, 2, 1), normal(4_500, 1, 2));
    let y = (&y - y.mean().unwrap()) / y.std(1.0);
    let whole = fixed_gp(Sites::new().summary_points(7), &Dataset::new(x.clone(), y.clone()).unwrap().unstandardised());
    let alone = whole.clone().with_threads(1).without_rows().unwrap().unwrap();
    assert_eq!(alone.to_bytes().unwrap(), whole.with_threads(3).without_rows().unwrap().unwrap().to_bytes().unwrap());

    // Equation 8 of Snelson and Ghahramani (2006), in the kernel's own basis.
    let kernel = |a: &Array2<f64>, b: &Array2<f64>| pairwise(a, b, |a, b| 1.5 * (-distance(a, b).powi(2) / 4.0).exp());
    let (z, new) = (points(&alone), normal(5, 2, 3));
    let (among_points, to_rows, to_new) = (kernel(&z, &z), kernel(&z, &x), kernel(&z, &new));
    let form = |matrix: &Array2<f64>, sides: &Array2<f64>| (sides * &solve(matrix, sides).0).sum_axis(Axis(0));
    let weighted = &to_rows / &(1.7 - form(&among_points, &to_rows));
    let precision = &among_points + &weighted.dot(&to_rows.t());
    let variance = 1.7 - form(&among_points, &to_new) + form(&precision, &to_new);

    let prediction = alone.predict(&new).unwrap();
    assert_close(&prediction.mean(), &to_new.t().dot(&solve(&precision, &weighted.dot(&y)).0), 1e-6);
    assert_close(&prediction.variance(), &variance.insert_axis(Axis(1)), 1e-6);
}

#[test]
fn alone_the_default_is_honest_and_answers_every_query() {
    let (data, test) = (regression(400, 0), regression(600, 1));
    let whole = quick_default(&data);
    let alone = whole.without_rows().unwrap().unwrap();
    assert!(whole.holds_rows() && !alone.holds_rows() && whole.missing_rows_warning().is_none());
    let [with, without] = [&whole, &alone].map(|fitted| fitted.evaluate(&test, 0.95).unwrap());
    assert!(without.coverage.unwrap() > 0.91 && without.test_ll > with.test_ll - 0.2, "{with:?}, {without:?}");

    let x = test.x().slice(s![..4, ..]).to_owned();
    let (latent, moments) = (alone.predict_latent(&x).unwrap(), alone.sampler().draws(400).moments(&x).unwrap());
    assert_close(moments.mean.slice(s![.., ..1]), latent.mean().slice(s![.., ..1]), 0.05);
    assert_eq!(alone.sampler().draws(3).functions(&x).unwrap().dim().1, 4);
    assert!(alone.sampler().draws(2).grams(&x).is_ok() && alone.predict_component("curved", &x).is_ok());
    let mut moved = x.clone();
    moved.column_mut(0).mapv_inplace(|value| value + 1e-6);
    let slopes = (alone.predict_latent(&moved).unwrap().mean() - latent.mean()) / 1e-6;
    assert_close(alone.input_gradients(&x).unwrap().mean.slice(s![.., .., 0]), slopes.slice(s![.., ..1]), 1e-3);
    assert!(FitOptions::new().steps(2).start_from(&alone, &data).unwrap().finish().unwrap().holds_rows());
}

#[test]
fn a_summary_serves_classes_counts_weights_and_several_targets() {
    let x = normal(300, 2, 4);
    let f = signal(&x);
    let class = |f: &f64| ["low", "middle", "high"][usize::from(*f > -0.4) + usize::from(*f > 0.4)];
    let mut pair = dkp_models::ndarray::concatenate![Axis(1), f, &f * -3.0] + normal(300, 2, 5) * 0.3;
    pair.slice_mut(s![..;2, 1]).fill(f64::NAN);
    let counts = Dataset::new(x.clone(), f.mapv(|f| (3.0 * f.exp()).round())).unwrap();
    let weighted = regression(300, 6).with_weights(Array1::linspace(0.5, 2.0, 300)).unwrap();
    let cases: [(Dataset, Box<dyn Likelihood>); 4] = [
        (Dataset::with_labels(x.clone(), f.iter().map(class)).unwrap(), Categorical::new().into()),
        (counts, Poisson::new().into()),
        (Dataset::new(x, pair).unwrap(), Gaussian::new().into()),
        (weighted, Gaussian::new().into()),
    ];
    for (data, likelihood) in cases {
        // Some fifty points all but span a smooth kernel on two inputs.
        let builder = Model::builder().node("x", nodes::Ard::default()).parameter("x.*", ParameterSpec::new().fixed());
        let model = builder.output_from("x", SquaredExponential::new(), Sites::new()).likelihood(likelihood);
        let whole = Vi::new().steps(20).fit(&model.build().unwrap(), &data).unwrap();
        let alone = Fitted::from_bytes(&whole.without_rows().unwrap().unwrap().to_bytes().unwrap()).unwrap();
        let x = data.x().slice(s![..20, ..]).mapv(|value| 0.5 * value);
        let [expected, found] = [whole, alone].map(|fitted| fitted.predict_latent(&x).unwrap());
        let errors = (found.mean() - expected.mean()).abs() / expected.sd();
        assert!(errors.iter().all(|&error| error < 0.2), "{errors}");
        assert_close(&(found.sd() / expected.sd()), &Array2::ones(errors.dim()), 0.1);
    }
}

#[test]
#[ignore = "needs a GPU, or the stand-in"]
fn a_card_makes_the_summary_that_the_processor_does() {
    let whole = fixed_gp(Sites::new().summary_points(9), &regression(600, 0));
    let on_card = whole.clone().with_device(Device::Cuda).unwrap();
    let [found, expected] = [on_card, whole].map(|fitted| means(&fitted.without_rows().unwrap().unwrap()));
    assert_close(&found, &expected, 1e-8);
}

#[test]
fn the_model_file_holds_no_row_and_the_pair_holds_the_fit() {
    let (folder, data) = (tempfile::tempdir().unwrap(), regression(120, 0));
    let (path, whole) = (folder.path().join("model.dkp"), quick_default(&data));
    whole.save(&path).unwrap();
    assert_eq!(Fitted::load(&path).unwrap().to_bytes().unwrap(), whole.to_bytes().unwrap());
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&fs::metadata(rows_path(&path)).unwrap().permissions()) & 0o77,
        0
    );

    fs::remove_file(rows_path(&path)).unwrap();
    let alone = Fitted::load(&path).unwrap();
    assert!(alone.missing_rows_warning().unwrap().contains(".rows"));
    let kept = points(&whole);
    assert!(alone.tensors().all(|(_, tensor)| tensor.iter().all(|value| !kept.iter().any(|known| known == value))));

    whole.save(&path).unwrap();
    whole.save_with_rows(&path).unwrap();
    assert!(!rows_path(&path).exists() && fs::read(&path).unwrap() == whole.to_bytes().unwrap());
}

#[test]
fn a_save_that_is_cut_short_anywhere_leaves_a_whole_model() {
    let folder = tempfile::tempdir().unwrap();
    let fits = [0, 1, 2].map(|seed| fixed_gp(Sites::new(), &regression(30, seed)));
    let [old, new] = [0, 1].map(|index| {
        let path = folder.path().join(format!("{index}.dkp"));
        fits[index].save(&path).unwrap();
        [fs::read(&path).unwrap(), fs::read(rows_path(&path)).unwrap()]
    });
    let [model, rows, waiting] = ["m", "m.rows", "m.rows.new"].map(|name| folder.path().join(name));
    for (in_place, expected) in [(&old, &fits[0]), (&new, &fits[1])] {
        for (path, bytes) in [(&model, &in_place[0]), (&rows, &old[1]), (&waiting, &new[1])] {
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(means(&Fitted::load(&model).unwrap()), means(expected));
        fits[2].save(&model).unwrap();
        assert!(!waiting.exists() && means(&Fitted::load(&model).unwrap()) == means(&fits[2]));
    }

    // Another fit's rows are not taken, and its own are not taken if they are damaged.
    fs::write(&model, &old[0]).unwrap();
    assert!(Fitted::load(&model).unwrap().missing_rows_warning().is_some());
    fs::write(&rows, &old[1][..old[1].len() - 8]).unwrap();
    assert_error(Fitted::load(&model), &["m.rows", "damaged"]);

    fs::write(&rows, "somebody's notes").unwrap();
    assert_error(fits[0].save(&model), &["m.rows", "move it"]);
    assert_eq!(fs::read(&rows).unwrap(), b"somebody's notes");
}

#[test]
fn a_model_whose_inducing_points_are_rows_needs_its_rows() {
    let (folder, data) = (tempfile::tempdir().unwrap(), regression(60, 0));
    let (path, elsewhere) = (folder.path().join("model.dkp"), folder.path().join("copy.dkp"));
    let fit = |model: Model| Vi::new().steps(2).fit(&model, &data).unwrap();
    let fixed = small(Family::Gp).build().unwrap().with_parameter("input.inducing", ParameterSpec::new().fixed());
    let raw = Model::builder().node("x", nodes::Raw::default()).inducing(5).output_from(
        "x",
        Matern::new(),
        GlobalInducing::new(),
    );
    for fitted in [
        fit(small(Family::Gp).full_rank().build().unwrap()),
        fit(fixed.unwrap()),
        fit(raw.likelihood(Gaussian::new()).build().unwrap()),
        quick_fit(small(Family::Gp), &data, 0),
        quick_fit(small(Family::Gp).inducing(16), &data, 2),
        fixed_gp(Sites::new(), &regression(3, 0)),
        fixed_gp(Sites::new().summary_points(0), &data),
    ] {
        fitted.save(&path).unwrap();
        assert_eq!(means(&Fitted::load(&path).unwrap()), means(&fitted));
        assert!(fs::copy(&path, &elsewhere).unwrap() < 200);
        assert_error(Fitted::load(&elsewhere), &["without its training rows", ".rows"]);
    }
    quick_fit(small(Family::Gp).inducing(15), &data, 2).save(&path).unwrap();
    assert!(!rows_path(&path).exists());
}

#[test]
fn rare_labels_are_hashed_and_still_known() {
    let row = |row: usize| {
        let (town, ward) = match row {
            0 => ("Tinyville", "17"),
            1..=3 => ("Smallton", "18"),
            _ => (["Alpha", "Beta"][row % 2], ["1", "2", "3"][row % 3]),
        };
        format!("{town},{ward},{},{}\n", ["yes sir", "Rarely"][usize::from(row == 5)], (row as f64).sin())
    };
    let text = format!("town,ward,reply,y\n{}", String::from_iter((0..40).map(row)));
    let data = table(text.clone()).unwrap().dataset(&Columns::targets(["y"]).categorical(["ward"])).unwrap();
    let whole = FitOptions::new().model(Family::Gp).inducing(6).steps(5).no_check(true).fit(&data).unwrap();
    let bytes = whole.without_rows().unwrap().unwrap().to_bytes().unwrap();
    let shows = |word: &str| String::from_utf8_lossy(&bytes).contains(word);
    assert!(shows("Alpha") && !["Tinyville", "Smallton", "Rarely", "ward=17"].into_iter().any(shows));

    let alone = Fitted::from_bytes(&bytes).unwrap();
    assert!(!alone.holds_rows() && alone.missing_rows_warning().is_none());
    let respelled = text.replace(",17,", ",17.0,").replace(",2,", ",2.0,");
    let rows = table(respelled).unwrap().dataset_like(alone.schema(), &[]).unwrap();
    assert_eq!(alone.predict(rows.x()).unwrap().mean(), whole.predict(data.x()).unwrap().mean());
    // Saved models hold these hashes. This is the published XXH64 of no bytes.
    assert_eq!(dkp_models::engine::hashed_label(""), "hashed:ef46db3751d8e999");
}

/// The expected values were printed by the build that wrote the file.
#[test]
fn the_frozen_summary_of_version_four_predicts_as_it_did() {
    let fitted = Fitted::from_bytes(include_bytes!("../fixtures/summary-model-v4.dkp")).unwrap();
    let row = table("site,wet,day,dose\nb,no,2024-01-20,2.5\n").unwrap().inputs(fitted.schema());
    let prediction = fitted.predict(&row.unwrap().all().unwrap().inputs).unwrap();
    assert_close(&prediction.mean(), &array![[0.5504566836]], 1e-6);
    assert_close(&prediction.sd(), &array![[0.9568930486]], 1e-6);
}

#[test]
fn a_rare_category_gives_away_neither_its_row_nor_its_label_among_gaps() {
    let row = |row: usize| {
        let (a, b) = ((row as f64).sin(), (row as f64).sin() + (3.0 * row as f64).cos());
        let note = match row {
            0 => "Unique",
            1..=9 => "usual",
            10..=19 => "other",
            _ => "",
        };
        format!("{a},{b},{note},{}\n", a + b)
    };
    let text = format!("a,b,note,y\n{}", String::from_iter((0..200).map(row)));
    let data = table(text).unwrap().dataset(&Columns::targets(["y"])).unwrap();
    let whole = FitOptions::new().model(Family::Gp).inducing(6).steps(5).no_check(true).fit(&data).unwrap();
    let alone = whole.without_rows().unwrap().unwrap();
    // Each input's correlation with `a`, which is the first.
    let with_a = |fitted: &Fitted| {
        let members = fitted.text().unwrap()["relations"]["members"].clone();
        Vec::from_iter((1..5).map(|member| members[member]["correlations"][0].as_f64().unwrap()))
    };
    assert!(with_a(&whole).iter().all(|&correlation| correlation != 0.0));
    assert_eq!(with_a(&alone), [with_a(&whole)[0], 0.0, 0.0, 0.0]);
    let text = alone.text().unwrap().to_string();
    assert!(text.contains("usual") && !text.contains("Unique") && !alone.holds_rows());
}
