//! Plots draws from the deep Wishart prior at several widths and depths: the last hidden Gram matrix of one draw, and
//! four functions. Narrow layers stray far from their kernel, and wide ones hardly at all.
//!
//! The one argument is the SVG file to write, by default `prior_samples.svg`.

use dkp_models::prelude::*;
use plotters::coord::Shift;
use plotters::prelude::*;

const POINTS: usize = 48;
const WIDTHS: [usize; 3] = [1, 5, 100];
const DEPTHS: [usize; 3] = [2, 3, 5];

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn main() -> Outcome {
    let path = std::env::args().nth(1).unwrap_or("prior_samples.svg".into());
    let page = SVGBackend::new(&path, (1200, 660)).into_drawing_area();
    page.fill(&WHITE)?;
    let x = Array2::from_shape_fn((POINTS, 1), |(row, _)| 8.0 * row as f64 / (POINTS - 1) as f64 - 4.0);
    let settings = DEPTHS.into_iter().flat_map(|depth| WIDTHS.map(|width| (depth, width)));
    for (panel, (depth, width)) in page.split_evenly((DEPTHS.len(), WIDTHS.len())).iter().zip(settings) {
        let model = Preset::new(Family::Dwp).depth(depth).width(width).inducing(1).build()?;
        let sampler = Sampler::prior(&model, 1)?.draws(4);
        let (left, right) = panel
            .margin(6, 6, 8, 8)
            .titled(&format!("depth {depth}, width {width}"), ("sans-serif", 18))?
            .split_horizontally(184);
        let grams = sampler.grams(&x)?;
        let last = grams.iter().find(|layer| layer.path == format!("layers.{}", depth - 2)).ok_or("no hidden layer")?;
        heat_map(&left, &last.draws)?;
        curves(&right, &x, &sampler.functions(&x)?)?;
    }
    page.present()?;
    println!("Wrote {path}.");
    Ok(())
}

/// The first draw, red above zero and blue below.
fn heat_map(area: &Area<'_>, grams: &Array3<f64>) -> Outcome {
    let largest = (0..POINTS).map(|i| grams[[0, i, i]]).fold(0.0, f64::max);
    let cell = |index: usize| {
        let (i, j) = (index / POINTS, index % POINTS);
        let pale = (255.0 * (1.0 - grams[[0, i, j]].abs() / largest)) as u8;
        let colour = if grams[[0, i, j]] > 0.0 { RGBColor(255, pale, pale) } else { RGBColor(pale, pale, 255) };
        Rectangle::new([(j, POINTS - i), (j + 1, POINTS - i - 1)], colour.filled())
    };
    ChartBuilder::on(area).build_cartesian_2d(0..POINTS, 0..POINTS)?.draw_series((0..POINTS * POINTS).map(cell))?;
    Ok(())
}

fn curves(area: &Area<'_>, x: &Array2<f64>, functions: &Array3<f64>) -> Outcome {
    let mut chart = ChartBuilder::on(area).margin_left(8).build_cartesian_2d(-4.0..4.0, -3.5..3.5)?;
    for (draw, function) in functions.outer_iter().enumerate() {
        chart.draw_series(LineSeries::new(
            x.iter().copied().zip(function.iter().copied()),
            Palette99::pick(draw).stroke_width(2),
        ))?;
    }
    Ok(())
}
