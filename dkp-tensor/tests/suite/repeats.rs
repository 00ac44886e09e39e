//! Programs that repeat over draws and chunks.

use crate::common::{assert_close, executors, matrix};
use dkp_tensor::{Axes, Axis, NoiseKey, Options, Recording, Runner, Var};
use ndarray::Array2;

const CHUNKS: usize = 3;

/// An objective with work at all four levels, and its gradient.
fn objective(weights: &Array2<f64>, draws: usize, options: &Options) -> (f64, Array2<f64>) {
    let recording = Recording::new().repeated(draws, CHUNKS);
    let per_draw = if draws > 1 { Axes::DRAW } else { Axes::NONE };
    let (w, rows) = (Var::input(weights.dim(), Axes::NONE), Var::input((20, 12), Axes::CHUNK));
    let features = rows.dot(w).sin();
    let drawn = w.dot(Var::normal("weights", (12, 2), per_draw)).sin();
    let fit = (features.dot(drawn) + Var::normal("rows", (20, 2), per_draw | Axes::CHUNK) * w.mean()).square().sum();
    let total = (fit.total(Axis::Chunk) + drawn.square().sum()).total(Axis::Draw) + features.sum().total(Axis::Chunk);
    let gradient = total.gradients(&[w])[0];
    let program = recording.finish(&[total, gradient]).unwrap();
    let mut runner = Runner::new(program, options).unwrap();
    runner.set(w, 0, weights.view()).unwrap();
    (0..CHUNKS).for_each(|chunk| runner.set(rows, chunk, matrix(20, 12, chunk).view()).unwrap());
    // A second run must not see anything left over from the first.
    runner.run(NoiseKey::new(9, 9)).unwrap();
    runner.run(NoiseKey::new(0, 0)).unwrap();
    (runner.scalar(total).unwrap(), runner.array(gradient, 0, 0).unwrap())
}

#[test]
fn gradients_pass_through_totals() {
    let weights = matrix(12, 12, 5) * 0.3;
    for draws in [1, 5] {
        let expected = Array2::from_shape_fn(weights.dim(), |index| {
            let at = |step: f64| {
                let mut moved = weights.clone();
                moved[index] += step;
                objective(&moved, draws, &Options::new().threads(1)).0
            };
            (at(1e-5) - at(-1e-5)) / 2e-5
        });
        for options in executors() {
            assert_close(&objective(&weights, draws, &options.threads(2)).1, &expected, 1e-7, "gradient");
        }
    }
}

#[test]
fn a_slope_may_vary_where_its_value_does_not() {
    for options in executors() {
        let recording = Recording::new().repeated(1, CHUNKS);
        let (x, slope) = (Var::input((2, 2), Axes::NONE), Var::input((2, 2), Axes::CHUNK));
        let gradient = x.with_slope(x.square(), slope).sum().total(Axis::Chunk).gradients(&[x])[0];
        let mut runner = Runner::new(recording.finish(&[gradient]).unwrap(), &options).unwrap();
        (0..CHUNKS).for_each(|chunk| runner.set(slope, chunk, matrix(2, 2, chunk).view()).unwrap());
        runner.run(NoiseKey::new(0, 0)).unwrap();
        let expected = matrix(2, 2, 0) + matrix(2, 2, 1) + matrix(2, 2, 2);
        assert_close(&runner.array(gradient, 0, 0).unwrap(), &expected, 1e-12, "gradient");
    }
}

#[test]
fn rows_stream_past_kept_draws() {
    executors().iter().for_each(check_streaming);
}

fn check_streaming(options: &Options) {
    let recording = Recording::new().repeated(4, 2);
    let (scale, rows) = (Var::input((1, 1), Axes::NONE), Var::input((3, 1), Axes::CHUNK));
    let drawn = Var::normal("slope", (1, 1), Axes::DRAW) * scale;
    let output = rows * drawn;
    let mut runner = Runner::new(recording.finish_streaming(&[output, drawn]).unwrap(), options).unwrap();
    for round in 1..4 {
        if round != 2 {
            runner.set(scale, 0, matrix(1, 1, round).view()).unwrap();
        }
        let before = runner.scalar(drawn).unwrap();
        runner.set(rows, 1, matrix(3, 1, round).view()).unwrap();
        runner.run_chunks(NoiseKey::new(0, 0), 2).unwrap();
        assert_eq!(runner.scalar(drawn).unwrap() == before, round == 2);
        for draw in 0..4 {
            let slope = runner.array(drawn, draw, 0).unwrap();
            assert_eq!(runner.array(output, draw, 1).unwrap(), matrix(3, 1, round) * slope);
        }
    }
    assert!(runner.set(rows, 2, matrix(3, 1, 0).view()).is_err());
    assert!(runner.set(rows, 0, matrix(2, 1, 0).view()).is_err());
}

#[test]
fn draws_have_their_moments() {
    const COUNT: f64 = 40_000.0;
    for shape in [0.3, 2.0, 50.0] {
        let recording = Recording::new().repeated(200, 1);
        let normal = Var::normal("normal", (200, 1), Axes::DRAW);
        let gamma = Var::full((200, 1), shape).gamma("gamma", Axes::DRAW) - shape;
        // Each statistic has mean zero; beside it is the variance of one term.
        let statistics = [
            (normal, 1.0),
            (normal.square() - 1.0, 2.0),
            (gamma, shape),
            (gamma.square() - shape, 2.0 * shape * shape + 6.0 * shape),
            (gamma * normal, shape),
        ];
        let means = statistics.map(|(term, _)| term.sum().total(Axis::Draw) / COUNT);
        let program = recording.finish(&means).unwrap();
        for options in executors() {
            let mut runner = Runner::new(program.clone(), &options).unwrap();
            runner.run(NoiseKey::new(3, 0)).unwrap();
            for (mean, (_, variance)) in means.into_iter().zip(statistics) {
                assert!(runner.scalar(mean).unwrap().abs() < 4.0 * (variance / COUNT).sqrt());
            }
        }
    }
}

#[test]
fn a_total_cannot_feed_its_own_axis() {
    let recording = Recording::new().repeated(3, 1);
    let noise = Var::normal("noise", (1, 1), Axes::DRAW);
    let centred = noise - noise.total(Axis::Draw);
    assert!(recording.finish(&[centred]).unwrap_err().to_string().contains("only at the end"));
}

/// Σ aᵢ bⱼ over draws i and chunks j, where each factor's adjoint varies only along the other's axis.
#[test]
fn a_factor_by_draw_times_a_factor_by_chunk_has_totals_and_a_gradient() {
    for axes in [[Axis::Draw, Axis::Chunk], [Axis::Chunk, Axis::Draw]] {
        let recording = Recording::new().repeated(4, CHUNKS);
        let weight = Var::input((1, 1), Axes::NONE);
        let by_draw = (weight + Var::normal("draws", (2, 1), Axes::DRAW)).exp();
        let by_chunk = (weight + Var::normal("chunks", (1, 1), Axes::CHUNK)).exp();
        let total = (by_draw * by_chunk).total(axes[0]).total(axes[1]).sum();
        let factored = by_draw.sum().total(Axis::Draw) * by_chunk.total(Axis::Chunk);
        let gradient = total.gradients(&[weight])[0];
        let program = recording.finish(&[total, factored, gradient]).unwrap();
        for options in executors() {
            let mut runner = Runner::new(program.clone(), &options).unwrap();
            runner.run(NoiseKey::new(0, 0)).unwrap();
            let [total, factored, gradient] = [total, factored, gradient].map(|var| runner.array(var, 0, 0).unwrap());
            assert_close(&total, &factored, 1e-12, "the total");
            assert_close(&gradient, &(factored * 2.0), 1e-12, "its gradient");
        }
    }
}

#[test]
fn a_backward_pass_takes_the_memory_that_the_forward_pass_is_done_with() {
    const LAYERS: usize = 20;
    let recording = Recording::new().repeated(1, 2);
    let weights: Vec<Var> = (0..LAYERS).map(|_| Var::input((120, 120), Axes::NONE)).collect();
    let product = weights.iter().fold(Var::identity(120), |product, &weight| product.dot(weight));
    let loss = Var::input((1, 120), Axes::CHUNK).dot(product).square().sum().total(Axis::Chunk);
    let program = recording.finish(&loss.gradients(&weights)).unwrap();
    // The weights, the partial products and the gradients would be three matrices a layer.
    for threads in [1, 2, 16] {
        let bytes = Runner::bytes_needed(&program, &Options::new().threads(threads));
        assert!(bytes < (2 * LAYERS + 5) * 120 * 120 * 8, "{bytes} bytes on {threads} threads");
    }
}
