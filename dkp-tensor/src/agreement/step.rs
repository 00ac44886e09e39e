//! A small training step that goes through every kind of kernel: a sparse GP on convolved images, with random inducing
//! points, a sparse mixing of its rows, and one step up its gradient.

use super::{Matrix, Trial, three_in_each_row, weighted_total};
use crate::{Axes, Recording, Result, Var, Window};

const DRAWS: usize = 2;
/// More than one tile of a factorisation.
const INDUCING: usize = 70;
const FEATURES: usize = 18;
const IMAGES: usize = 3;
const SIDE: usize = 4;

pub(super) fn trial() -> Result<Trial> {
    let recording = Recording::new().repeated(DRAWS, 1).noise_by_entry(true);
    let images = Var::state("images", (IMAGES * SIDE * SIDE, 2));
    let tap = Var::state("tap", (2, FEATURES));
    let points = Var::state("points", (INDUCING, FEATURES));
    let states = [images, tap, points];

    let window = Window::new((SIDE, SIDE), (2, 2), 1, 0).expect("the filter fits");
    let features = images.convolve(window, &[tap; 4]);
    let features = three_in_each_row(features.rows(), features.rows()).dot(features);
    let spread = Var::scalar(3.0).gamma("spread", Axes::DRAW) * 0.1;
    let drawn = points + Var::normal("points", points.shape(), Axes::DRAW) * spread;
    let kernel = |left: Var| (left.dot(drawn.t()) / FEATURES as f64).exp();
    let factor = (kernel(drawn) + Var::identity(INDUCING)).cholesky();
    let objective = weighted_total(factor.solve_lower_rows(kernel(features)).square().row_sums());

    let gradients = objective.gradients(&states);
    for (state, &gradient) in states.into_iter().zip(&gradients) {
        state.replace_with(state + gradient);
    }
    let outputs = [&[objective], &gradients[..]].concat();
    let leaves = states.map(Matrix::of).to_vec();
    let results = outputs.iter().map(|&output| Matrix::of(output)).chain(leaves.iter().copied()).collect();
    Ok(Trial { program: recording.finish(&outputs)?, leaves, results: vec![("a training step", results)] })
}
