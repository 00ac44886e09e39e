//! Models of sequences, and models with members.

use dkp_models::TokenKind;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, assert_gradient, normal, regression, table};
use std::ops::ControlFlow;

/// DNA of 1 to 40 letters. The target is twice the share of G, plus the other input, plus noise of deviation 0.1.
fn dna(rows: usize, seed: u64) -> (Vec<String>, Dataset) {
    let noise = normal(rows, 43, seed);
    let letter = |z: &f64| ['A', 'C', 'T', 'G'][(z.abs() * 1e3) as usize % 4];
    let text = |row: usize| {
        String::from_iter(noise.slice(s![row, ..=(noise[[row, 40]].abs() * 1e3) as usize % 40]).iter().map(letter))
    };
    let texts = Vec::from_iter((0..rows).map(text));
    let share = |text: &String| text.matches('G').count() as f64 / text.len() as f64;
    let other = noise.slice(s![.., 41..42]).to_owned();
    let y = Array2::from_shape_fn((rows, 1), |(row, _)| {
        2.0 * share(&texts[row]) + 0.3 * other[[row, 0]] + 0.1 * noise[[row, 42]]
    });
    (texts.clone(), Dataset::new(other, y).unwrap().with_sequences(texts, None).unwrap())
}

fn small() -> FitOptions {
    FitOptions::new().inducing(8).depth(2).batch(32).members(2)
}

#[test]
fn a_transformer_learns_and_knows_its_error() {
    let fitted = small().steps(400).fit(&dna(500, 0).1).unwrap();
    let (texts, test) = dna(500, 1);
    let x = Dataset::sequence_inputs(fitted.schema(), &texts, test.x().slice(s![.., ..1])).unwrap();
    let prediction = fitted.predict(&x).unwrap();
    let errors = prediction.mean() - test.y();
    let covered = (&errors / &prediction.sd()).mapv(|score| f64::from(score.abs() < 1.96)).mean().unwrap();
    assert!(errors.pow2().mean().unwrap().sqrt() < 0.15 && (0.89..0.995).contains(&covered), "{covered}");
    assert_eq!(fitted.summary().check.as_ref().unwrap().held_out_rows, 71);

    let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.predict(&x).unwrap().sd(), prediction.sd());
    let few = x.slice(s![..6, ..]);
    let (joint, marginal) = (loaded.sampler().moments(few).unwrap(), loaded.predict_latent(few).unwrap());
    assert_close(&joint.mean, &marginal.mean(), 1e-9);
    assert_close(joint.covariance.index_axis(Axis(0), 0).diag().insert_axis(Axis(1)), &marginal.variance(), 1e-6);
}

/// Convolution, attention, Wishart layers over tokens and over sequences, and two poolings.
fn of_every_layer(posterior: impl Fn() -> Hidden) -> Model {
    let input = Tokens::new().inducing(5).embedding(3).from_end(true).places(4);
    let layers = Model::builder()
        .input(input)
        .layer(SequenceConvolution::new().inducing(6))
        .layer(Attention::new().heads(2).width(3));
    let pools = Residual::new(AttentionPool::new()).shortcut(LastToken::new());
    let layers =
        layers.layer(posterior()).layer(Normalise::new().each_item(true)).layer(pools).layer(OtherColumns::new());
    layers
        .layer(posterior())
        .output(SquaredExponential::new(), GlobalInducing::new())
        .likelihood(Gaussian::new())
        .build()
        .unwrap()
}

#[test]
fn a_prediction_depends_on_neither_its_batch_nor_its_padding() {
    let (mut texts, data) = dna(300, 0);
    let model = of_every_layer(|| Hidden::new(Matern::new(), Wishart::new(3), AbGw::new()));
    let fitted = Vi::new().steps(10).batch(32).samples(2).prediction_draws(3).fit(&model, &data).unwrap();
    texts[7] = "GATTACA".repeat(70);
    let x = Dataset::sequence_inputs(fitted.schema(), &texts, data.x().slice(s![.., ..1])).unwrap();
    let together = fitted.predict(&x).unwrap();
    for rows in [vec![0], vec![7], vec![299, 7, 3], Vec::from_iter((0..300).rev())] {
        let apart = fitted.predict(&x.select(Axis(0), &rows)).unwrap();
        assert_close(&apart.mean(), &together.mean().select(Axis(0), &rows), 1e-12);
        assert_close(&apart.sd(), &together.sd().select(Axis(0), &rows), 1e-12);
    }
    assert_eq!(fitted.with_threads(1).predict(&x).unwrap().mean(), together.mean());
}

#[test]
fn the_gradient_is_right_and_every_row_is_in_the_objective() {
    let model = of_every_layer(|| Hidden::new(Matern::new(), KlPenalty::new(1.0), GaussianDkm::new()));
    let data = dna(30, 0).1;
    assert_gradient(&model, &data);
    let objective =
        |batch: usize| Dkm::new().batch(batch).trainer(&model, &data).unwrap().objective(1).unwrap().total();
    assert!([1, 7].into_iter().all(|batch| (objective(batch) - objective(30)).abs() < 1e-9));
}

#[test]
fn one_long_sequence_does_not_pad_the_others() {
    let bytes = |longest: usize| {
        let texts = (0..2_000).map(|row| "AC".repeat(if row == 0 { longest / 2 } else { 8 }));
        let data = regression(2_000, 0).with_sequences_only(texts, None).unwrap();
        FitOptions::new().threads(1).start(&data).unwrap().trainer().bytes() as f64
    };
    assert!(bytes(500) < 1.3 * bytes(16));
}

#[test]
fn members_resume_and_refit() {
    let (data, folder) = (dna(60, 0).1, tempfile::tempdir().unwrap());
    let options = small().members(3).steps(12).checkpoint(folder.path().join("run"));
    let unbroken = options.fit(&data).unwrap();
    assert_eq!((unbroken.summary().steps, unbroken.members().len()), (12, 3));
    for stop in [2, 4, 9] {
        let mut steps = 0..stop - 1;
        let flow =
            |_: dkp_models::FitEvent<'_>| steps.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        options.start(&data).unwrap().run(flow).unwrap();
        Fitted::load(folder.path().join("run")).unwrap().predict(data.x()).unwrap();
        assert!(options.clone().resume(true).fit(&data).unwrap().parameters() == unbroken.parameters(), "{stop}");
    }
    let refitted = FitOptions::new().steps(3).learning_rate(1e-7).refit(&unbroken, &data).unwrap();
    assert_close(&refitted.predict(data.x()).unwrap().sd(), &unbroken.predict(data.x()).unwrap().sd(), 1e-3);
}

#[test]
fn text_becomes_tokens() {
    let read = |text: &str, columns: Columns| table(text).unwrap().dataset(&columns);
    let named = || Columns::targets(["y"]).sequence("text");
    let tokens = |data: &Dataset| data.schema().sequence().unwrap().1.tokens().join("|");
    let text = "text,y\nThe cat's hat.,1\n\"the cat’s, mat.\",2\n,3\n";
    let words = read(text, named()).unwrap();
    assert_eq!(tokens(&words), ".|cat's|the");
    assert_eq!(words.x().slice(s![.., ..5]), array![[4., 3., 1., 2., 0.], [4., 3., 1., 1., 2.], [1., 0., 0., 0., 0.]]);
    assert!(words.warnings()[0].contains("1 sequence(s) in `text` are empty"));
    assert!(tokens(&read(text, named().tokens(TokenKind::Characters)).unwrap()).starts_with("t| |a|"));

    let plain = read("text,y\nACGTT,1.5\nGGCA,2\n", named()).unwrap();
    for fasta in
        [">a y=1.5\nACGTT\n>b y=2\nGGCA", "\u{feff}; note\r\n>a y=1.5\r\nACG\r\ntt\r\n\r\n> b  y=2 z=0\r\nGG CA\r\n"]
    {
        let data = read(fasta, Columns::targets(["y"])).unwrap();
        assert_eq!((data.x(), data.y()), (plain.x(), plain.y()));
        assert_eq!(table(fasta).unwrap().inputs(plain.schema()).unwrap().all().unwrap().inputs, plain.x());
    }
    assert_eq!(
        read(">a yes\nAC\n>b no\nCA\n", Columns::targets(["description"])).unwrap().schema().classes().unwrap(),
        ["no", "yes"]
    );
    assert_eq!(table(">5mm,y\n1,2\n").unwrap().names(), [">5mm", "y"]);

    let mut new = table("text\nacgtt\nAXG\n").unwrap().inputs(plain.schema()).unwrap();
    assert_eq!(new.all().unwrap().inputs.row(0), plain.x().row(0));
    assert!(new.warnings()[0].ends_with("takes as unknown: `X`"), "{:?}", new.warnings());
    let long = |letters: usize| format!("text,y\nA,1\n{},2\n", "A".repeat(letters));
    assert_error(
        table(long(513)).unwrap().dataset_like(plain.schema(), &[]),
        &["line 3", "513 characters", "limit is 512"],
    );
    assert_error(read(&long(4_097), named()), &["line 3", "limit is 4096"]);
}

#[test]
fn sequences_and_other_models_refuse_each_other() {
    let data = dna(20, 0).1;
    assert_error(FitOptions::new().model(Family::Dwp).fit(&data), &["no node reads the sequences", "`branch`"]);
    assert_error(FitOptions::new().model(Family::TransformerDkm).fit(&regression(20, 0)), &["sequences"]);
    let fitted = small().steps(1).fit(&data).unwrap();
    assert_error(fitted.predict(&(&data.x() * 100.0)), &["row 1", "not a sequence"]);
    assert_error(fitted.evaluate(&regression(20, 0).with_sequences(["A"; 20], None).unwrap(), 0.9), &["vocabulary"]);
}

#[test]
fn a_dkm_is_a_mixture_of_fits_unless_it_is_the_papers() {
    let (train, test, options) =
        (regression(60, 0), regression(500, 1), FitOptions::new().model(Family::Dkm).inducing(20));
    let fitted = options.fit(&train).unwrap();
    let coverage = fitted.evaluate(&test, 0.95).unwrap().coverage.unwrap();
    assert!(fitted.members().len() == 4 && coverage > 0.88, "{coverage}");
    let members = |options: FitOptions| options.fit(&train).unwrap().members().len();
    assert_eq!([members(options.clone().steps(1_500)), members(options.plain(true).steps(1))], [2, 1]);
}
