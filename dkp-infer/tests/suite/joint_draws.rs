//! Joint draws are of the whole model, on the columns that it names, or else they are refused.

use dkp_models::prelude::*;
use dkp_test_support::*;

/// f = w `column`, with w standard normal.
fn line_along(column: &str) -> Model {
    let builder = Model::builder().node("line", nodes::Raw::new([column]));
    builder.output_from("line", Linear::new(), GlobalInducing::new()).likelihood(Gaussian::new()).build().unwrap()
}

#[test]
fn a_prior_reads_the_columns_that_its_nodes_name() {
    let x = array![[1.0, 3.0], [2.0, -1.0]];
    let of_second = array![[9.0, -3.0], [-3.0, 1.0]];
    let covariance = |sampler: Sampler| sampler.moments(&x).unwrap().covariance.into_shape_with_order((2, 2)).unwrap();
    assert_close(&covariance(Sampler::prior(&line_along("x2"), 2).unwrap()), &of_second, 1e-5);
    let model = line_along("dose");
    assert_close(&covariance(Sampler::prior_with_columns(&model, ["age", "dose"]).unwrap()), &of_second, 1e-5);

    assert_error(Sampler::prior(&model, 2), &["`dose`", "`Sampler::prior_with_columns`"]);
    assert_error(Sampler::prior_with_columns(&model, ["age", "does"]), &["no input column `dose`"]);
    assert_error(Sampler::prior_with_columns(&model, ["dose", "dose"]), &["two columns"]);
    let alone = Sampler::prior(&model, 1).unwrap().moments(&array![[3.0]]).unwrap();
    assert!((alone.covariance[[0, 0, 0]] - 9.0).abs() < 1e-5);
}

#[test]
fn a_prior_draws_each_parameter_that_has_one() {
    // Given s², f is N(0, s²), so E f² = E s² and E f⁴ = 3 E s⁴. Under Gamma(2, ½) those are 4 and 72.
    let (path, spec) = ("output.kernel.variance", ParameterSpec::new().prior(GammaPrior::new(2.0, 0.5)));
    let prior =
        |spec| Sampler::prior(&small(Family::Gp).build().unwrap().with_parameter(path, spec).unwrap(), 1).unwrap();
    let assert_moments = |sampler: Sampler, second: f64, fourth: f64| {
        let draws = sampler.draws(10_000).functions(&array![[0.3]]).unwrap();
        assert_mean(draws.powi(2).flatten().view(), second, "E f²");
        assert_mean(draws.powi(4).flatten().view(), fourth, "E f⁴");
    };
    assert_moments(prior(spec.clone()), 4.0, 72.0);
    assert_moments(prior(spec.clone().fixed()), 1.0, 3.0);
    let mut held = prior(spec);
    held.parameters_mut().fill(path, 2.0).unwrap();
    assert_moments(held, 2.0, 12.0);
}

/// A read-out that gives only each row's mean and variance.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Marginals {}

#[typetag::serde(name = "marginals")]
impl Readout for Marginals {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let values = cx.parameter("values", Constraint::Real, task.start());
        Latent::new(kernel.interpolate(values), kernel.residual() + 0.1)
    }
}

#[test]
fn a_read_out_of_marginals_gives_no_joint_draws() {
    let builder = Model::builder().input(Ard::new().inducing(4)).output(Matern::new(), Marginals {});
    let (model, data) = (builder.likelihood(Gaussian::new()).build().unwrap(), regression(10, 0));
    let sampler = Vi::new().steps(2).fit(&model, &data).unwrap().sampler().draws(2);
    let remedy = ["output.readout", "`Conditional::latent`"];
    assert_error(sampler.functions(data.x()), &remedy);
    assert_error(sampler.targets(data.x(), RowData::new()), &remedy);
    assert!(conformance::check_readout(&Marginals {}).unwrap_err().detail.contains(remedy[1]));
    assert_eq!(sampler.grams(data.x()).unwrap().len(), 2);
}
