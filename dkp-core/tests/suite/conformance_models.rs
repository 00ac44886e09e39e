//! Broken parts of a model fail the conformance kit for the right reason, and pass once mended.

use crate::conformance::{Broken, assert_fails, broken};
use dkp_models::conformance::*;
use dkp_models::prelude::*;

/// The same values, with twice the gradient.
fn steeper(values: Var) -> Var {
    values.with_slope(values, 2.0)
}

#[typetag::serde(name = "broken")]
impl Input for Broken {
    fn forward(&self, batch: Var, cx: &Context) -> Gram {
        let inducing = cx.parameter("inducing", Constraint::Real, cx.start_inputs(3));
        match &*self.fault {
            "centred" => Gram::from_features(inducing, batch - batch.column_sums() / batch.rows() as f64, cx),
            "shifted" => Gram::from_features(inducing, batch, cx).map(|block| block - 1.0),
            "gradient" => Gram::from_features(steeper(inducing), batch, cx),
            _ => Gram::from_features(inducing, batch + self.forgotten, cx),
        }
    }
}

#[typetag::serde(name = "broken")]
impl Layer for Broken {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let marginal = Gram::new(gram.ii(), gram.ti(), gram.tt());
        match &*self.fault {
            "no joint" => marginal,
            "stale joint" => marginal.map(|block| block * 2.0).with_joint(gram.joint()),
            "batch norm" => gram.map(|block| block / gram.tt().mean()),
            "asymmetric" => Gram::new(gram.ii().lower(), gram.ti(), gram.tt()).with_joint(gram.joint()),
            "short rows" => Gram::new(gram.ii(), gram.ti(), gram.tt() * 0.01).with_joint(gram.joint()),
            "two minds" if cx.is_joint() => gram.map(|block| block * 2.0),
            "own noise" => gram.add_to_rows(cx.normal("noise", (gram.rows(), 1)).square(), None),
            "gradient" => gram.map(steeper),
            _ => gram.map(|block| block + self.forgotten),
        }
    }
}

#[typetag::serde(name = "broken")]
impl ModelNode for Broken {
    fn columns(&self) -> Option<&[String]> {
        Some(&[])
    }

    fn sources(&self) -> std::ops::RangeInclusive<usize> {
        1..=1
    }

    fn forward(&self, from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let features = |values: Var| match &*self.fault {
            "centred" => values - values.column_sums() / values.rows() as f64,
            "gradient" => steeper(values),
            _ => values + self.forgotten,
        };
        let sign = if self.fault == "difference" { -1.0 } else { 1.0 };
        columns.gram(features, cx).zip(&from[0], |own, source| own + source * sign)
    }
}

/// A mean-field read-out with a level.
#[typetag::serde(name = "broken")]
impl Readout for Broken {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        if self.fault == "evidence" {
            let exact = Exact::new().forward(kernel, task, cx);
            return exact.with_log_evidence(exact.log_evidence().unwrap() + 1.0);
        }
        let size = task.gram().size();
        let mean = cx.parameter("mean", Constraint::Real, Var::full((size, task.width()), 0.0));
        let deviation = cx.parameter("deviation", Constraint::Positive, Var::full((size, 1), 1.0));
        let divergence = 0.5 * (mean.square() + deviation.square() - 1.0 - 2.0 * deviation.ln()).sum();
        match &*self.fault {
            "no KL" => {}
            "KL of the mean" => cx.penalise(0.5 * mean.square().sum()),
            "gradient" => cx.penalise(steeper(divergence)),
            _ => cx.penalise(divergence + self.forgotten),
        }
        let latent = kernel.latent(mean, deviation.on_diagonal((size, size)), cx);
        match &*self.fault {
            "wide" => Latent::new(latent.mean(), latent.variance() + 1.0),
            "negative" => Latent::new(latent.mean(), -latent.variance()),
            "centred" => latent.rescaled(Var::scalar(1.0), -latent.mean().mean()),
            _ => latent.rescaled(Var::scalar(1.0), cx.real("level", 0.0)),
        }
    }
}

#[typetag::serde(name = "broken")]
impl MeanFunction for Broken {
    fn eval(&self, inputs: Var, width: usize, cx: &Context) -> Var {
        let line = LinearMean::new().eval(inputs, width, cx);
        match &*self.fault {
            "shape" => inputs,
            "centred" => line - line.mean(),
            "gradient" => steeper(line),
            "nan" => (inputs.row_sums() - 5.0).ln(),
            _ => line + self.forgotten,
        }
    }
}

#[typetag::serde(name = "broken")]
impl ParameterPrior for Broken {
    fn support(&self) -> Constraint {
        Constraint::Positive
    }

    fn log_density(&self, value: Var, cx: &Context) -> Var {
        let right = LogNormalPrior::new(1.0, 0.5).log_density(value, cx);
        match &*self.fault {
            "constant" => right + 0.05,
            "jacobian" => right + value.ln(),
            "gradient" => steeper(right),
            _ => right + self.forgotten * 1e-9,
        }
    }

    fn draw(&self, shape: Shape, cx: &Context) -> Var {
        match &*self.fault {
            "support" => cx.normal("normal", shape),
            "shape" => cx.normal("normal", (1, 1)).exp(),
            _ => LogNormalPrior::new(1.0, 0.5).draw(shape, cx),
        }
    }
}

#[track_caller]
pub fn assert_caught(check: impl Fn(&Broken) -> Result<(), Violation>, faults: &[(&str, Property, &str)]) {
    assert_eq!(check(&broken("none")), Ok(()));
    assert_fails(check(&broken("serde")), Property::Serde, "loaded");
    for &(fault, property, words) in faults {
        let result = check(&broken(fault));
        assert!(result.is_err(), "`{fault}` passes");
        assert_fails(result, property, words);
    }
}

const GRADIENT: (&str, Property, &str) = ("gradient", Property::Gradients, "finite differences");
const CENTRED: (&str, Property, &str) = ("centred", Property::Independence, "in another");

#[test]
fn broken_inputs_are_caught() {
    let shifted = ("shifted", Property::PositiveSemiDefiniteness, "negative eigenvalue");
    assert_caught(|input| check_input(input), &[CENTRED, shifted, GRADIENT]);
}

#[test]
fn broken_layers_are_caught() {
    let faults = [
        ("no joint", Property::Recording, "joint block"),
        ("stale joint", Property::Diagonal, "joint block"),
        ("batch norm", Property::Independence, "in another"),
        ("own noise", Property::Independence, "in another"),
        ("asymmetric", Property::Symmetry, "G_ii"),
        ("short rows", Property::PositiveSemiDefiniteness, "one row"),
        ("two minds", Property::Consistency, "drawn jointly"),
        GRADIENT,
    ];
    assert_caught(|layer| check_layer(layer), &faults);
    let images = Layout::Image { height: 2, width: 2 };
    assert_fails(check_layer_on(&broken("batch norm"), images), Property::Independence, "in another");
}

#[test]
fn broken_nodes_are_caught() {
    let difference = ("difference", Property::PositiveSemiDefiniteness, "negative eigenvalue");
    assert_caught(|node| check_node(node), &[CENTRED, difference, GRADIENT]);
}

#[test]
fn broken_read_outs_are_caught() {
    let faults = [
        ("no KL", Property::Consistency, "no bound"),
        ("KL of the mean", Property::Consistency, "no bound"),
        ("evidence", Property::Consistency, "log evidence"),
        ("wide", Property::Consistency, "joint draws"),
        ("negative", Property::PositiveSemiDefiniteness, "variance"),
        CENTRED,
        GRADIENT,
    ];
    assert_caught(|readout| check_readout(readout), &faults);
}

#[test]
fn broken_means_are_caught() {
    let faults = [("shape", Property::Recording, "3×2"), ("nan", Property::Finiteness, "NaN"), CENTRED, GRADIENT];
    assert_caught(|mean| check_mean(mean), &faults);
}

#[test]
fn broken_priors_over_parameters_are_caught() {
    let faults = [
        ("constant", Property::Normalisation, "has a mass of"),
        ("jacobian", Property::Normalisation, "has a mass of"),
        ("support", Property::Normalisation, "not positive"),
        ("shape", Property::Recording, "1×1"),
        GRADIENT,
    ];
    assert_caught(|prior| check_parameter_prior(prior), &faults);
}
