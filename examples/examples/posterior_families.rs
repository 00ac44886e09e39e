//! Holds the three generalised Wishart posteriors against the sampled one, on a small deep Wishart process.
//!
//! Every row is an inducing point, the output is exact and the kernels are fixed, so the hidden layer's posterior is the
//! only approximation. The one argument is the SVG file to write, by default `posterior_families.svg`.

use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use plotters::prelude::*;

const ROWS: usize = 12;
const DRAWS: usize = 4_000;
const BINS: usize = 30;
/// A row and a column of G, with that entry's weight in a sum.
type Term = (usize, usize, f64);
/// Each panel's title, with the sum that it shows.
const PANELS: [(&str, &[Term]); 3] = [
    ("squared distance along the flat", &[(0, 0, 1.0), (5, 5, 1.0), (0, 5, -2.0)]),
    ("squared distance across the step", &[(5, 5, 1.0), (6, 6, 1.0), (5, 6, -2.0)]),
    ("inner product of the two ends", &[(0, 11, 1.0)]),
];

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| row as f64 - 5.5);
    let data = Dataset::new(x.clone(), x.mapv(|x| x.signum() + 0.1 * (7.0 * x * x * x).sin()))?;
    let hidden_grams = |fitted: &Fitted| -> Outcome<Array3<f64>> {
        let grams = fitted.sampler().draws(DRAWS).grams(&x)?;
        Ok(grams.into_iter().find(|layer| layer.path == "layers.0").ok_or("no hidden layer")?.draws)
    };

    let sampled = Nuts::new().steps(3_000).prediction_draws(DRAWS).fit(&model(Gw::new().into())?, &data)?;
    sampled.summary().convergence.iter().flat_map(Convergence::sentences).for_each(|line| println!("{line}"));
    let mut curves = vec![("sampled".to_owned(), hidden_grams(&sampled)?)];
    for (name, posterior) in
        [("Q_GW", Gw::new().into()), ("Q_A-GW", AGw::new().into()), ("Q_AB-GW", AbGw::new().into())]
    {
        let fitted = Vi::new().steps(10_000).fit(&model(posterior)?, &data)?;
        let Evidence { estimate, standard_error, elbo, .. } = fitted.log_evidence(&data, 100_000, 0)?;
        println!("{name}: ELBO {elbo:.2}, importance-weighted bound {estimate:.2} ± {standard_error:.2}");
        curves.push((format!("{name}, ELBO {elbo:.2}"), hidden_grams(&fitted)?));
    }
    draw(&std::env::args().nth(1).unwrap_or("posterior_families.svg".into()), &curves)
}

fn model(posterior: Box<dyn ApproxPosterior>) -> Result<Model, Error> {
    let preset = Preset::new(Family::Dwp).width(3).lengthscale(0.5).posterior(posterior).full_rank();
    let fix = |model: Model, path| model.with_parameter(path, ParameterSpec::new().fixed());
    ["input.lengthscales", "layers.0.kernel.*", "output.kernel.*", "likelihood.variance"]
        .into_iter()
        .try_fold(preset.build()?, fix)
}

fn draw(path: &str, curves: &[(String, Array3<f64>)]) -> Outcome {
    let page = SVGBackend::new(path, (1080, 320)).into_drawing_area();
    page.fill(&WHITE)?;
    for (index, (panel, (title, terms))) in page.split_evenly((1, 3)).iter().zip(PANELS).enumerate() {
        let values = |grams: &Array3<f64>| {
            terms.iter().fold(Array1::zeros(DRAWS), |sum, &(i, j, weight)| sum + &grams.slice(s![.., i, j]) * weight)
        };
        let mut exact: Vec<f64> = values(&curves[0].1).to_vec();
        exact.sort_by(f64::total_cmp);
        let range = exact[DRAWS / 500]..exact[DRAWS - DRAWS / 200];
        let densities: Vec<_> = curves.iter().map(|(_, grams)| histogram(&values(grams), range.clone())).collect();
        let top = densities.iter().flatten().map(|&(_, density)| density).fold(0.0, f64::max);

        let mut chart = ChartBuilder::on(panel)
            .caption(title, ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(24)
            .build_cartesian_2d(range, 0.0..1.05 * top)?;
        chart.configure_mesh().disable_mesh().x_labels(5).label_style(("sans-serif", 14)).draw()?;
        let colours = [BLACK, RGBColor(230, 159, 0), RGBColor(0, 114, 178), RGBColor(0, 158, 115)];
        for (((name, _), points), colour) in curves.iter().zip(densities).zip(colours) {
            let key = move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2));
            chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?.label(name).legend(key);
        }
        if index == 0 {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .label_font(("sans-serif", 15))
                .draw()?;
        }
    }
    page.present()?;
    println!("Wrote {path}.");
    Ok(())
}

/// The middle of each bin, with the density there.
fn histogram(values: &Array1<f64>, range: std::ops::Range<f64>) -> Vec<(f64, f64)> {
    let width = (range.end - range.start) / BINS as f64;
    let of_bin = |bin: usize| {
        let middle = range.start + (bin as f64 + 0.5) * width;
        (middle, values.mapv(|value| f64::from((value - middle).abs() < 0.5 * width)).sum() / (width * DRAWS as f64))
    };
    (0..BINS).map(of_bin).collect()
}
