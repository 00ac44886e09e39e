//! Convolutions, sparse products and reshaping, against plain loops and finite differences.

use crate::common::{check_gradient, check_value, lower, matrix};
use dkp_tensor::{Axes, Axis, Error, NoiseKey, Options, Recording, Runner, Sparse, Var, Window};
use ndarray::{Array2, s};

struct Case {
    images: usize,
    size: (usize, usize),
    side: usize,
    stride: usize,
    padding: usize,
    channels: (usize, usize),
}

impl Case {
    fn window(&self) -> Window {
        Window::new(self.size, (self.side, self.side), self.stride, self.padding).unwrap()
    }

    /// The images, then the taps.
    fn inputs(&self) -> Vec<Array2<f64>> {
        let taps = (0..self.side * self.side).map(|tap| matrix(self.channels.0, self.channels.1, tap + 1));
        [matrix(self.images * self.size.0 * self.size.1, self.channels.0, 0)].into_iter().chain(taps).collect()
    }

    fn by_loops(&self) -> Array2<f64> {
        let (inputs, (height, width), n) = (self.inputs(), self.window().output(), self.images);
        let mut result = Array2::zeros((n * height * width, self.channels.1));
        for (to, tap) in (0..height * width).flat_map(|to| (0..self.side * self.side).map(move |tap| (to, tap))) {
            let y = (to / width * self.stride + tap / self.side).wrapping_sub(self.padding);
            let x = (to % width * self.stride + tap % self.side).wrapping_sub(self.padding);
            if y < self.size.0 && x < self.size.1 {
                let from = (y * self.size.1 + x) * n;
                let term = inputs[0].slice(s![from..from + n, ..]).dot(&inputs[tap + 1]);
                result.slice_mut(s![to * n..(to + 1) * n, ..]).scaled_add(1.0, &term);
            }
        }
        result
    }
}

#[test]
fn convolutions_match_loops_in_whole_vectors_and_out_of_them() {
    for images in [1, 3, 16, 32] {
        for (size, side, stride, padding, channels) in [
            ((5, 7), 3, 1, 1, (19, 11)),
            ((6, 5), 3, 2, 1, (3, 1)),
            ((4, 4), 1, 2, 0, (1, 9)),
            ((3, 3), 3, 1, 0, (2, 2)),
            ((2, 2), 5, 3, 2, (4, 5)),
        ] {
            let case = Case { images, size, side, stride, padding, channels };
            check_value("a convolution", &case.inputs(), &case.by_loops(), |vars| {
                vars[0].convolve(case.window(), &vars[1..])
            });
        }
    }
}

#[test]
fn convolution_gradients_match_finite_differences() {
    for (images, size, side, stride, channels) in
        [(16, (3, 2), 3, 1, (2, 3)), (2, (4, 5), 3, 2, (3, 2)), (16, (1, 3), 1, 2, (7, 18))]
    {
        let case = Case { images, size, side, stride, padding: side / 2, channels };
        check_gradient("a convolution", &case.inputs(), |vars| vars[0].convolve(case.window(), &vars[1..]));
    }
}

#[test]
fn sparse_products_match_dense_ones() {
    let dense = matrix(7, 5, 1).mapv(|x| if x > 0.2 { x } else { 0.0 });
    let rows = dense.rows().into_iter().map(|row| row.to_vec().into_iter().enumerate().filter(|entry| entry.1 != 0.0));
    let sparse = Sparse::from_rows(5, rows).unwrap();
    for cols in [1, 4, 6, 19] {
        let right = [matrix(5, cols, 2)];
        check_value("a sparse product", &right, &dense.dot(&right[0]), |vars| sparse.dot(vars[0]));
        check_gradient("a sparse product", &right, |vars| sparse.dot(vars[0]));
    }
    assert!(Sparse::from_rows(5, [[(5, 1.0)]]).is_none());
}

#[test]
fn reshaping_runs_down_the_columns() {
    let values = [matrix(4, 9, 3)];
    for (rows, cols) in [(6, 6), (1, 36), (36, 1), (18, 2)] {
        let expected =
            Array2::from_shape_fn((rows, cols), |(i, j)| values[0][[(j * rows + i) % 4, (j * rows + i) / 4]]);
        check_value("reshaping", &values, &expected, |vars| vars[0].reshape((rows, cols)));
        check_gradient("reshaping", &values, |vars| vars[0].reshape((rows, cols)));
    }
}

#[test]
fn long_dot_products_fill_their_triangle() {
    for (rows, cols) in [(301, 23), (37, 3), (500, 8)] {
        let inputs = [matrix(rows, cols, 1), matrix(rows, cols, 2)];
        let whole = inputs[0].t().dot(&inputs[1]);
        check_value("Aᵀ B", &inputs, &whole, |vars| vars[0].t().dot(vars[1]));
        check_value("its lower triangle", &inputs, &lower(&whole), |vars| vars[0].t().dot(vars[1]).lower());
        check_value("its upper one", &inputs, &lower(&whole.t().to_owned()).reversed_axes(), |vars| {
            vars[0].t().dot(vars[1]).upper()
        });
    }
}

#[test]
fn large_totals_take_no_memory_for_each_chunk_and_never_hang() {
    const CHUNKS: usize = 200;
    let run = |threads, failing: Option<usize>| {
        let recording = Recording::new().repeated(1, CHUNKS);
        let (scale, weights) = (Var::input((1, 1), Axes::CHUNK), Var::constant(matrix(512, 512, 1).view()));
        let total = (weights * scale.cholesky()).exp().total(Axis::Chunk);
        let mut runner = Runner::new(recording.finish(&[total])?, &Options::new().threads(threads))?;
        for chunk in 0..CHUNKS {
            runner.set(
                scale,
                chunk,
                ndarray::aview2(&[[if failing == Some(chunk) { -1.0 } else { 1.0 / (1 + chunk) as f64 }]]),
            )?;
        }
        assert!(runner.bytes() < 20 << 20);
        (0..2).try_for_each(|step| runner.run(NoiseKey::new(0, step)))?;
        runner.array(total, 0, 0)
    };
    let (one, weight) = (run(1, None).unwrap(), matrix(512, 512, 1)[[5, 9]]);
    assert!(
        (one[[5, 9]] - (1..=CHUNKS).map(|chunk| (weight / (chunk as f64).sqrt()).exp()).sum::<f64>()).abs() < 1e-10
    );
    assert!(one == run(3, None).unwrap());
    assert!(matches!(run(3, Some(7)), Err(Error::NotPositiveDefinite { .. })));
}
