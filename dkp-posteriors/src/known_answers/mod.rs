//! The densities against worked values, which were checked with SciPy and with numerical Jacobians.

use crate::posteriors::generalised_wishart::Bartlett;
use crate::{InverseWishart, KlPenalty, Wishart};
use dkp_core::conformance::evaluate;
use dkp_core::engine::Mode;
use dkp_core::{Conditional, Context, Draw, Gram, LayerPrior, Var};
use serde_json::Value;

/// Asserts that, for every case of `group`, each pair that `record` gives is equal.
fn check(group: &str, record: impl Fn(&dyn Fn(&str) -> Var, &Value, &Context) -> Vec<(Var, Var)>) {
    let all: Value = serde_json::from_str(include_str!("cases.json")).unwrap();
    let cases = all[group].as_array().unwrap();
    assert!(!cases.is_empty());
    for (index, case) in cases.iter().enumerate() {
        let field = |path: &str| matrix(case.pointer(&format!("/{path}")).unwrap());
        let gaps =
            evaluate(Mode::Train, 1, |cx| record(&field, case, cx).into_iter().map(|(a, b)| a - b).collect()).unwrap();
        assert!(gaps.iter().flatten().all(|gap| gap.abs() < 1e-9), "{group} {index}: {gaps:?}");
    }
}

/// A number, a list as a column, or a list of rows.
fn matrix(value: &Value) -> Var {
    let length = |value: &Value| value.as_array().map_or(1, Vec::len);
    let entry = |i, j| [&value[i][j], &value[i], value].into_iter().find_map(Value::as_f64).unwrap();
    Var::from_fn((length(value), length(&value[0])), entry)
}

/// log |G_m|^((m − P − 1)/2), which the worked values include.
fn base_measure(factor: Var) -> Var {
    let (size, rank) = (factor.rows(), factor.cols());
    log_abs_det(factor.block(0..rank, 0..rank)) * (rank as f64 - size as f64 - 1.0)
}

fn log_abs_det(square: Var) -> Var {
    square.dot(square.t()).cholesky().ln_det_triangular()
}

fn score(prior: &dyn LayerPrior, kernel: Var, factor: Var, cx: &Context) -> Var {
    prior.score(&prior.centre(kernel, kernel.cholesky(), cx), &Draw::new(factor), cx)
}

#[test]
fn wishart() {
    check("wishart", |field, case, cx| {
        let prior = Wishart::new(case["dof"].as_u64().unwrap() as usize);
        let found = score(&prior, field("scale") * field("dof"), field("factor"), cx);
        vec![(found + base_measure(field("factor")), field("log_density"))]
    });
}

#[test]
fn generalised_wishart() {
    check("generalised_wishart", |field, _, _| {
        let [a, t, b, alpha, beta, mu, sigma] = ["a", "t", "b", "alpha", "beta", "mu", "sigma"].map(field);
        let found = Bartlett { alpha, beta, mu, sigma }.log_density(
            t.diagonal().square(),
            t,
            log_abs_det(a),
            b.diagonal().ln(),
        );
        vec![(found + base_measure(a.dot(t).dot(b)), field("log_density"))]
    });
}

#[test]
fn inverse_wishart() {
    check("inverse_wishart", |field, case, cx| {
        let (delta, factor) =
            (case["dof"].as_f64().unwrap() - field("gram").rows() as f64 - 1.0, field("gram").cholesky());
        let found = score(&InverseWishart::new().concentration(delta), field("scale") / delta, factor, cx);
        vec![(found + base_measure(factor), field("log_density"))]
    });
}

#[test]
fn gaussian_kl() {
    check("gaussian_kl", |field, _, cx| {
        vec![(score(&KlPenalty::new(3.0), field("kernel"), field("gram").cholesky(), cx), field("kl") * -3.0)]
    });
}

#[test]
fn dkm_extension() {
    check("dkm_extension", |field, _, cx| {
        let kernel = Conditional::new(&Gram::new(field("kernel/ii"), field("kernel/ti"), field("kernel/tt")), cx);
        let gram = KlPenalty::new(1.0).extend(&kernel, &Draw::new(field("gram_ii").cholesky()), cx);
        vec![(gram.ii(), field("result/ii")), (gram.ti(), field("result/ti")), (gram.tt(), field("result/tt"))]
    });
}
