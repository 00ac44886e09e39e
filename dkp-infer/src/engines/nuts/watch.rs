//! The quantities by which chains are compared.
//!
//! A layer's noise is known only up to a rotation, so it is left out. What it means is not: the Gram matrices and the
//! output functions.

use super::log_joint::LogJoint;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request, Session};
use dkp_core::engine::Mode;
use dkp_core::{BatchSource, Result, Var};
use dkp_tensor::{NoiseKey, Options};
use ndarray::s;

/// The training rows at which the functions are watched, and those between which each hidden Gram matrix is. They are the
/// first inducing points, and so lie far apart.
const FUNCTION_ROWS: usize = 40;
const GRAM_ROWS: usize = 4;

pub(super) struct Watch {
    pub names: Vec<String>,
    session: Session,
    functions: Var,
    grams: Vec<Var>,
}

impl Watch {
    pub fn new(density: &LogJoint, data: &dyn BatchSource) -> Result<Self> {
        let description = &density.description;
        let numbers: Vec<usize> = density.rows.iter().take(FUNCTION_ROWS).map(|&row| data.row_number(row)).collect();
        let recorder = Recorder::new(description, Request::new(Mode::Marginal, Rows::together(numbers.len())));

        let parameters = density.unknowns.iter().filter(|unknown| !unknown.is_noise);
        let mut names: Vec<String> = parameters.map(|unknown| unknown.name.clone()).collect();
        let functions = recorder.latent.mean();
        for number in &numbers {
            names.extend((1..=functions.cols()).map(|function| format!("f{function}[row {number}]")));
        }
        let (mut grams, size) = (Vec::new(), numbers.len().min(GRAM_ROWS));
        for (path, gram) in recorder.cx.trace().grams() {
            if path != "input" && !path.ends_with("kernel") && gram.size() >= size {
                grams.push(gram.ii().block(0..size, 0..size));
                names.extend(pairs(size).map(|(a, b)| format!("{path}.gram[rows {},{}]", numbers[a], numbers[b])));
            }
        }

        let plan = recorder.finish(&[&[functions][..], &grams].concat())?;
        let mut session = plan.allocate(&Options::new().threads(1))?;
        session.set_rows(density.inputs.slice(s![..numbers.len(), ..]), None)?;
        Ok(Self { names, session, functions, grams })
    }

    /// The value of each quantity at `position`. Real targets' functions are in their units.
    pub fn values(&mut self, density: &mut LogJoint, position: &[f64]) -> Result<Vec<f64>> {
        self.session.set_parameters(density.move_to(position)?)?;
        self.session.runner.run(NoiseKey::new(0, 0))?;

        let parameters = density.unknowns.iter().zip(position).filter(|(unknown, _)| !unknown.is_noise);
        let mut values: Vec<f64> = parameters.map(|(unknown, &raw)| unknown.value(raw)).collect();
        for ((_, function), f) in self.session.runner.array(self.functions, 0, 0)?.indexed_iter() {
            let (offset, scale) = density.description.encoding.units(function);
            values.push(offset + scale * f);
        }
        for &gram in &self.grams {
            let gram = self.session.runner.array(gram, 0, 0)?;
            values.extend(pairs(gram.nrows()).map(|at| gram[at]));
        }
        Ok(values)
    }
}

/// The places in a lower triangle.
fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(|row| (0..=row).map(move |col| (row, col)))
}
