//! Programs that repeat over draws and chunks.

mod common;

use common::{assert_close, matrix};
use dkp_tensor::{Axes, Axis, Executor, NoiseKey, Options, Recording, Var};
use ndarray::Array2;

const CHUNKS: usize = 3;

/// An objective with work at all four levels, and its gradient.
fn objective(weights: &Array2<f64>, draws: usize, threads: usize) -> (f64, Array2<f64>) {
    let recording = Recording::new().repeated(draws, CHUNKS);
    let per_draw = if draws > 1 { Axes::DRAW } else { Axes::NONE };
    let (w, rows) = (Var::input(weights.dim(), Axes::NONE), Var::input((20, 12), Axes::CHUNK));
    let features = rows.dot(w).sin();
    let drawn = w.dot(Var::normal("weights", (12, 2), per_draw)).sin();
    let fit = (features.dot(drawn) + Var::normal("rows", (20, 2), per_draw | Axes::CHUNK) * w.mean()).square().sum();
    let total = (fit.total(Axis::Chunk) + drawn.square().sum()).total(Axis::Draw) + features.sum().total(Axis::Chunk);
    let gradient = total.gradients(&[w])[0];
    let program = recording.finish(&[total, gradient]).unwrap();
    let mut executor = Executor::new(program, &Options::new().threads(threads)).unwrap();
    executor.set(w, 0, weights.view()).unwrap();
    (0..CHUNKS).for_each(|chunk| executor.set(rows, chunk, matrix(20, 12, chunk).view()).unwrap());
    // A second run must not see anything left over from the first.
    executor.run(NoiseKey::new(9, 9)).unwrap();
    executor.run(NoiseKey::new(0, 0)).unwrap();
    (executor.scalar(total).unwrap(), executor.array(gradient, 0, 0).unwrap())
}

#[test]
fn gradients_pass_through_totals() {
    let weights = matrix(12, 12, 5) * 0.3;
    for draws in [1, 5] {
        let expected = Array2::from_shape_fn(weights.dim(), |index| {
            let at = |step: f64| {
                let mut moved = weights.clone();
                moved[index] += step;
                objective(&moved, draws, 1).0
            };
            (at(1e-5) - at(-1e-5)) / 2e-5
        });
        assert_close(&objective(&weights, draws, 2).1, &expected, 1e-7, "gradient");
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    for draws in [1, 5] {
        let [one, two, four] = [1, 2, 4].map(|threads| objective(&matrix(12, 12, 5), draws, threads));
        assert!(one == two && one == four);
    }
}

#[test]
fn rows_stream_past_kept_draws() {
    let recording = Recording::new().repeated(4, 2);
    let (scale, rows) = (Var::input((1, 1), Axes::NONE), Var::input((3, 1), Axes::CHUNK));
    let drawn = Var::normal("slope", (1, 1), Axes::DRAW) * scale;
    let output = rows * drawn;
    let mut executor = Executor::new(recording.finish_streaming(&[output, drawn]).unwrap(), &Options::new()).unwrap();
    for round in 1..4 {
        if round != 2 {
            executor.set(scale, 0, matrix(1, 1, round).view()).unwrap();
        }
        let before = executor.scalar(drawn).unwrap();
        executor.set(rows, 1, matrix(3, 1, round).view()).unwrap();
        executor.run_chunks(NoiseKey::new(0, 0), 2).unwrap();
        assert_eq!(executor.scalar(drawn).unwrap() == before, round == 2);
        for draw in 0..4 {
            let slope = executor.array(drawn, draw, 0).unwrap();
            assert_eq!(executor.array(output, draw, 1).unwrap(), matrix(3, 1, round) * slope);
        }
    }
    assert!(executor.set(rows, 2, matrix(3, 1, 0).view()).is_err());
    assert!(executor.set(rows, 0, matrix(2, 1, 0).view()).is_err());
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
        let mut executor = Executor::new(recording.finish(&means).unwrap(), &Options::new()).unwrap();
        executor.run(NoiseKey::new(3, 0)).unwrap();
        for (mean, (_, variance)) in means.into_iter().zip(statistics) {
            assert!(executor.scalar(mean).unwrap().abs() < 4.0 * (variance / COUNT).sqrt());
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

#[test]
fn a_backward_pass_takes_the_memory_that_the_forward_pass_is_done_with() {
    const LAYERS: usize = 20;
    let recording = Recording::new().repeated(1, 2);
    let weights: Vec<Var> = (0..LAYERS).map(|_| Var::input((120, 120), Axes::NONE)).collect();
    let product = weights.iter().fold(Var::identity(120), |product, &weight| product.dot(weight));
    let loss = Var::input((1, 120), Axes::CHUNK).dot(product).sum().total(Axis::Chunk);
    let program = recording.finish(&loss.gradients(&weights)).unwrap();
    // The weights, the partial products and the gradients would be three matrices a layer.
    assert!(Executor::bytes_needed(&program, &Options::new()) < (2 * LAYERS + 5) * 120 * 120 * 8);
}
