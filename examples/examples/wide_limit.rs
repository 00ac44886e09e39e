//! Shows the sampled posterior of a deep Wishart process closing on a deep kernel machine's optimum.
//!
//! The DKM with strength ν is the limit of a layer of width N ν that sees N copies of the target, and the spread about its
//! Gram matrix falls as 1/√N. The one argument is the SVG file to write, by default `wide_limit.svg`.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use plotters::prelude::*;

const ROWS: usize = 8;
const STRENGTH: usize = 2;
const COPIES: [usize; 4] = [1, 4, 16, 64];
const BLUE: RGBColor = RGBColor(0, 114, 178);

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| row as f64 - 3.5);
    let copied =
        |copies: usize| Dataset::new(x.clone(), Array2::from_shape_fn((ROWS, copies), |(row, _)| x[[row, 0]].signum()));
    let hidden_grams = |fitted: Fitted| -> Outcome<Array3<f64>> {
        Ok(fitted
            .sampler()
            .grams(&x)?
            .into_iter()
            .find(|layer| layer.path == "layers.0")
            .ok_or("no hidden layer")?
            .draws)
    };

    let machine = with_fixed_kernels(Preset::new(Family::Dkm).strength(STRENGTH as f64))?;
    let optimum = hidden_grams(Dkm::new().full_rank().fit(&machine, &copied(1)?)?)?.index_axis_move(Axis(0), 0);

    let path = std::env::args().nth(1).unwrap_or("wide_limit.svg".into());
    let page = SVGBackend::new(&path, (1080, 300)).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, copies) in page.split_evenly((1, COPIES.len())).iter().zip(COPIES) {
        let process = with_fixed_kernels(Preset::new(Family::Dwp).width(copies * STRENGTH))?;
        let grams = hidden_grams(Nuts::new().chains(2).steps(600).acceptance(0.8).fit(&process, &copied(copies)?)?)?;
        let distance = (&grams - &optimum).pow2().mean().ok_or("no draws")?.sqrt();
        println!(
            "N = {copies}: the draws of G are {distance:.3} from the DKM's, and √N times that is {:.2}",
            distance * (copies as f64).sqrt()
        );

        let mut chart = ChartBuilder::on(panel)
            .caption(format!("width {}: off by {distance:.2}", copies * STRENGTH), ("sans-serif", 18))
            .margin(8)
            .x_label_area_size(40)
            .y_label_area_size(44)
            .build_cartesian_2d(0.0..(ROWS - 1) as f64, -2.0..3.0)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_labels(4)
            .y_labels(6)
            .x_desc("row j")
            .y_desc("G[3, j]")
            .label_style(("sans-serif", 14))
            .draw()?;
        let curve = |gram: &Array2<f64>| Vec::from_iter((0..ROWS).map(|col| (col as f64, gram[[3, col]])));
        for gram in grams.outer_iter().step_by(14) {
            chart.draw_series(LineSeries::new(curve(&gram.to_owned()), BLUE.mix(0.35)))?;
        }
        chart.draw_series(LineSeries::new(curve(&optimum), BLACK.stroke_width(3)))?;
    }
    page.present()?;
    println!("Wrote {path}.");
    Ok(())
}

/// The model, with only its Gram matrix left to learn.
fn with_fixed_kernels(preset: Preset) -> Result<Model, Error> {
    let fix = |model: Model, path| model.with_parameter(path, ParameterSpec::new().fixed());
    let model = preset.lengthscale(0.5).full_rank().build()?;
    ["input.lengthscales", "layers.0.kernel.*", "output.kernel.*", "likelihood.variance"]
        .into_iter()
        .try_fold(model, fix)
}
