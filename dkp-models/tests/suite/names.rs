//! Plug-ins in specs: their names, and their keys.

use dkp_models::prelude::*;
use dkp_models::{LoadedSpec, component};
use dkp_test_support::assert_error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// As lax as serde is by default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Lax {
    #[serde(alias = "breadth")]
    width: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shy: bool,
}

/// Stands for built-ins of a later release.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Later {}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Flattened {
    #[serde(flatten)]
    settings: Lax,
    #[serde(flatten)]
    inner: Inner,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Inner {
    #[serde(default)]
    kernels: Vec<Box<dyn Kernel>>,
}

macro_rules! linear_kernel {
    ($($kind:ident = $name:literal),*) => {$(
        #[typetag::serde(name = $name)]
        impl Kernel for $kind {
            fn eval(&self, pair: &Pair, _: &Context) -> Var {
                pair.xy()
            }
        }
    )*};
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Unrivalled {}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Twin {}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OtherTwin {}

linear_kernel!(Lax = "lax", Later = "dkp.lax", Unrivalled = "dkp.unrivalled", Flattened = "flattened");
linear_kernel!(Twin = "twin", OtherTwin = "twin");

fn spec(version: u64, kernel: &str) -> String {
    format!(
        r#"version = {version}
        input = {{ type = "ard", inducing = 4 }}
        output = {{ kernel = {{ {kernel} }}, readout = {{ type = "global-inducing" }} }}
        likelihood = {{ type = "gaussian" }}"#
    )
}

#[test]
fn a_misspelt_key_is_a_warning_in_version_one_and_an_error_in_version_two() {
    for name in ["lax", "flattened"] {
        let kernel = format!(r#"type = "sum", terms = [{{ widht = 2, type = "{name}" }}]"#);
        let fault = "output.kernel.terms.0: unknown field `widht` (did you mean `width`?)";
        let warnings = LoadedSpec::from_toml(&spec(1, &kernel)).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].starts_with(fault), "{warnings:?}");
        assert_error(Model::from_toml(&spec(2, &kernel)), &[fault]);
    }
}

#[test]
fn an_alias_or_a_default_is_no_misspelling() {
    Model::from_toml(&spec(2, r#"type = "lax", breadth = 2, shy = false"#)).unwrap();
}

#[test]
fn a_plug_in_keeps_its_name_when_a_built_in_gets_the_same() {
    let data = Dataset::from_slices(&[0.0, 1.0, 2.0], &[0.0, 1.0, 0.5]).unwrap();
    for (given, kind, written) in [
        ("lax", "Lax", "lax"),
        ("dkp.lax", "Later", "dkp.lax"),
        ("unrivalled", "Unrivalled", "unrivalled"),
        ("dkp.unrivalled", "Unrivalled", "unrivalled"),
    ] {
        assert!(format!("{:?}", component::<Box<dyn Kernel>>(given).unwrap()).starts_with(kind));
        let model = Model::from_toml(&spec(1, &format!(r#"type = "{given}""#))).unwrap();
        assert!(format!("{model:?}").contains(kind));

        let text = model.to_toml().unwrap();
        assert!(text.contains(&format!("\"{written}\"")), "{text}");
        assert_eq!(Model::from_toml(&text).unwrap(), model);
        let bytes = Vi::new().steps(1).fit(&model, &data).unwrap().to_bytes().unwrap();
        assert_eq!(Fitted::from_bytes(&bytes).unwrap().model(), &model);
    }
}

#[test]
fn short_names_are_found_inside_a_plug_in_that_buffers_its_settings() {
    let kernels = r#"[{ type = "unrivalled" }, { type = "lax" }, { type = "unrivalled" }]"#;
    let model = Model::from_toml(&spec(3, &format!(r#"kernels = {kernels}, type = "flattened""#))).unwrap();
    let shown = format!("{model:?}");
    assert!(shown.contains("[Unrivalled, Lax { width: 0.0, shy: false }, Unrivalled]"), "{shown}");
}

#[test]
fn a_component_inside_another_is_named_and_suggested_by_its_short_name() {
    let sum = |name: &str| format!(r#"type = "sum", terms = [{}]"#, format!(r#"{{ type = "{name}" }},"#).repeat(12));
    Model::from_toml(&spec(3, &sum("unrivalled"))).unwrap();
    let fault = "output.kernel.terms.0.type: unknown type `unrivaled` (did you mean `unrivalled`?)";
    assert_error(Model::from_toml(&spec(3, &sum("unrivaled"))), &[fault]);
}

#[test]
fn a_name_that_two_plug_ins_have_is_refused() {
    assert_error(Model::from_toml(&spec(3, r#"type = "twin""#)), &["output.kernel.type", "rename the plug-in"]);
}

/// The names without the prefix `dkp.` in a trait's registry.
fn short_names<T: DeserializeOwned>() -> String {
    let is_short = |name: &&str| !name.starts_with("dkp.") && !["lax", "flattened", "twin"].contains(name);
    Vec::from_iter(dkp_core::registry::names::<T>().iter().copied().filter(is_short)).join(" ")
}

/// A user's plug-in may have any other name, so these lists must never grow. Register a new built-in as `dkp.NAME`.
#[test]
fn no_built_in_takes_a_name_that_the_first_release_left_free() {
    assert_eq!(short_names::<Box<dyn Input>>(), "ard directions patches");
    assert_eq!(
        short_names::<Box<dyn Kernel>>(),
        "arc-cosine constant erf linear matern normalised-gaussian normalised-polynomial polynomial product \
         rational-quadratic scaled squared-exponential sum white-noise"
    );
    assert_eq!(
        short_names::<Box<dyn Layer>>(),
        "average-pool convolution dropout fixed flatten gp graph-convolution hidden input-skip normalise residual"
    );
    assert_eq!(short_names::<Box<dyn LayerPrior>>(), "inverse-wishart kl-penalty stochastic-penalty wishart");
    assert_eq!(short_names::<Box<dyn ApproxPosterior>>(), "a-gw ab-gw gaussian-dkm gw inverse-wishart");
    assert_eq!(short_names::<Box<dyn Readout>>(), "exact global-inducing modulated sparse-gaussian two-heads");
    assert_eq!(
        short_names::<Box<dyn Likelihood>>(),
        "bernoulli categorical gaussian heavy-tailed heteroscedastic poisson student-t"
    );
    assert_eq!(short_names::<Box<dyn Transform>>(), "standardise whiten");
    assert_eq!(short_names::<Box<dyn ModelNode>>(), "");
    assert_eq!(short_names::<Box<dyn ParameterPrior>>(), "");
    assert_eq!(short_names::<Box<dyn MeanFunction>>(), "");
}
