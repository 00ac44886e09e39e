//! Specs as text.

use dkp_models::prelude::*;
use dkp_test_support::{assert_error, mixed_stack, seeded, write};
use proptest::prelude::*;

fn kernels() -> impl Strategy<Value = Box<dyn Kernel>> {
    let leaves = (0..10, 1e-9..1e9_f64).prop_map(|(kind, value)| -> Box<dyn Kernel> {
        match kind {
            0 => SquaredExponential::new().lengthscale(value).into(),
            1 => Matern::new().smoothness(1.5).variance(1.0 / value).into(),
            2 => RationalQuadratic::new().shape(value).into(),
            3 => ArcCosine::new().order(0).variance(value).into(),
            4 => Erf::new().variance(value).into(),
            5 => NormalisedGaussian::new().variance(value).into(),
            6 => Polynomial::new().degree(4).offset(value).into(),
            7 => Constant::new().variance(value).into(),
            8 => WhiteNoise::new().variance(value).into(),
            _ => Linear::new().variance(value).into(),
        }
    });
    leaves.prop_recursive(3, 6, 1, |inner| {
        (inner, any::<bool>()).prop_map(|(kernel, sum)| {
            if sum { Linear::new().plus(kernel).into() } else { Erf::new().times(kernel).scaled(0.1).into() }
        })
    })
}

fn layers() -> impl Strategy<Value = Box<dyn Layer>> {
    let leaves =
        (0..8, kernels(), 1..30_usize, 0.01..0.99).prop_map(|(kind, kernel, width, share)| -> Box<dyn Layer> {
            match kind {
                0 => Hidden::new(kernel, Wishart::new(width), Gw::new().share(share)).into(),
                1 => Hidden::new(kernel, Wishart::as_wide_as_input(), AGw::new().deviation(share)).into(),
                2 => Hidden::new(kernel, InverseWishart::new().concentration(share), AbGw::new()).into(),
                3 => Hidden::new(kernel, InverseWishart::new(), InverseWishartPosterior::new().pseudo_count(share))
                    .into(),
                4 => Hidden::new(kernel, KlPenalty::new(share), GaussianDkm::new().whitened(width > 15)).into(),
                5 => GpLayer::new(kernel).width(width).into(),
                6 => InputSkip::new().share(share).into(),
                _ => Fixed::new(kernel).into(),
            }
        });
    leaves.prop_recursive(2, 4, 2, |inner| {
        (inner.clone(), inner).prop_map(|(first, second)| Residual::new(first).then(second).into())
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn specs_round_trip(inducing in 1..20_usize, layers in prop::collection::vec(layers(), 0..4), kernel in kernels(), scale in 1e-3..1e3) {
        let builder = layers.into_iter().fold(Model::builder().input(Ard::new().inducing(inducing)), ModelBuilder::layer);
        let model = builder.output(kernel, SparseGaussian::new()).likelihood(StudentT::new().scale(scale)).build().unwrap();
        for loaded in [Model::from_toml(&model.to_toml().unwrap()), Model::from_json(&model.to_json().unwrap())] {
            // Debug output shows every field, whether or not serde does.
            prop_assert_eq!(format!("{:?}", loaded.unwrap()), format!("{model:?}"));
        }
    }
}

#[test]
fn the_frozen_spec_of_version_one_loads() {
    assert_eq!(Model::from_toml(include_str!("../fixtures/spec-v1.toml")).unwrap(), mixed_stack());
}

#[test]
fn the_frozen_spec_of_version_two_loads() {
    let lengthscales = ParameterSpec::new().prior(LogNormalPrior::new(1.0, 1.0)).variational();
    let expected = Model::builder()
        .inducing(100)
        .node("trend", nodes::Ard::new(["day"]))
        .node("phase", nodes::Periodic::new(["day"], 365.25))
        .layer_from("season", "phase", Fixed::new(SquaredExponential::new()))
        .node("weather", nodes::Ard::new(["temperature", "wind"]))
        .layer_from("learned", "weather", Hidden::new(Matern::new(), Wishart::new(4), AbGw::new()))
        .layer_from("effect", "learned", Fixed::new(SquaredExponential::new()))
        .node_from("all", ["trend", "season", "effect"], nodes::Sum::new())
        .output_from("all", Linear::new(), GlobalInducing::new())
        .likelihood(Gaussian::new())
        .parameter("weather.lengthscales", lengthscales);
    assert_eq!(Model::from_toml(include_str!("../fixtures/spec-v2.toml")).unwrap(), expected.build().unwrap());
}

#[test]
fn faults_in_a_spec_are_named() {
    let good = Preset::new(Family::Dwp).width(4).build().unwrap().to_toml().unwrap();
    let with = |old: &str, new: &str| Model::from_toml(&good.replacen(old, new, 1));
    assert_error(with("squared-exponential", "squared"), &["layers.0.kernel", "unknown type `squared`", "`matern`"]);
    assert_error(with("inducing =", "inducng ="), &["input", "`inducng`", "`inducing`"]);
    assert_error(with("lengthscale =", "lenghtscale ="), &["did you mean `lengthscale`?"]);
    assert_error(with("[likelihood]", "[Likelihod]"), &["did you mean `likelihood`?"]);
    assert_error(with("\"wishart\"", "\"wishard\""), &["did you mean `wishart`?"]);
    let nested = (0..60).fold(r#"{ type = "linear" }"#.to_owned(), |inner, _| {
        format!(r#"{{ type = "scaled", variance = 1, kernel = {inner} }}"#)
    });
    assert_error(Model::from_toml(&format!("output = {{ kernel = {nested} }}")), &["at most 48"]);
    assert_error(with("width = 4", "width = 0"), &["layers.0.prior", "between 1 and 10000"]);
    assert_error(with("width = 4", "width = -4"), &["layers.0.prior", "-4"]);
    assert_error(with("inducing = 100", "inducing = 99999999999"), &["input", "between 1 and 10000"]);
    assert_error(with("variance = 0.05", "variance = 0.0"), &["likelihood", "positive"]);
    assert_error(with("variance = 0.05", "variance = nan"), &["likelihood"]);
    assert_error(with("version = 4", "version = 99"), &["version 99", "upgrade"]);
    assert_error(with("[input]", "[input"), &["line 3"]);
    assert_error(Model::from_json(&"[".repeat(100_000)), &["JSON"]);
    assert_error(Model::from_toml(&format!("a = {}", "[".repeat(100_000))), &["TOML"]);
}

#[test]
fn a_spec_is_read_as_other_programs_save_it() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Preset::new(Family::Dwp).inducing(7).build().unwrap());
    let (toml, json) = (model.to_toml().unwrap(), model.to_json().unwrap());
    let utf16 =
        Vec::from_iter(format!("\u{feff}{}", toml.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [
        utf16,
        [b"# caf\xe9\n", toml.as_bytes()].concat(),
        json.replace(": 7,", ": 7.0,").replace(": 1,", ": 1.0,").into_bytes(),
    ] {
        assert_eq!(Model::load_spec(write(&folder, "spec", bytes)).unwrap(), model);
    }
    assert_error(Model::load_spec(write(&folder, "spec.json", format!("// a note\n{json}"))), &["JSON", "line 1"]);
}
