//! Carbon dioxide at Mauna Loa as a trend, a season and the rest, with a plot of each. The last five years are held out.
//!
//! The one argument is the SVG file to write, by default `mauna_loa.svg`.

use dkp_models::prelude::*;
use plotters::coord::Shift;
use plotters::prelude::*;

const HELD_OUT_MONTHS: usize = 60;
const DAYS_A_YEAR: f64 = 365.25;

type Fallible = Result<(), Box<dyn std::error::Error>>;

fn model() -> Result<Model, Error> {
    // Lengthscales are in standard deviations of the date, of about eleven years, and variances are shares of the target's.
    let smooth =
        |lengthscale, variance| Fixed::new(SquaredExponential::new().lengthscale(lengthscale).variance(variance));
    let fixed = ParameterSpec::new().fixed();
    Model::builder()
        .every_row()
        .node("time", nodes::Ard::new(["date"]))
        .node("phase", nodes::Periodic::new(["date"], DAYS_A_YEAR))
        .layer_from("trend", "time", smooth(4.0, 4.0))
        .layer_from("cycle", "phase", smooth(1.0, 0.02))
        .layer_from("drift", "time", smooth(8.0, 1.0))
        .node_from("season", ["cycle", "drift"], nodes::Product::new())
        .layer_from("rest", "time", Fixed::new(RationalQuadratic::new().lengthscale(0.1).variance(0.002)))
        .node_from("all", ["trend", "season", "rest"], nodes::Sum::new())
        .output_from("all", Linear::new(), Exact::new())
        .likelihood(Gaussian::new().variance(0.001))
        .parameter("time.lengthscales", fixed.clone())
        .parameter("drift.kernel.variance", fixed.clone())
        .parameter("output.kernel.variance", fixed)
        .build()
}

fn main() -> Fallible {
    let table = Format::new().read(&include_bytes!("../data/mauna-loa.csv")[..], "mauna-loa.csv")?;
    let all = table.dataset(&Columns::targets(["co2"]))?;
    let split = all.rows() - HELD_OUT_MONTHS;
    let train = all.select(&Vec::from_iter(0..split))?;
    let test = all.select(&Vec::from_iter(split..all.rows()))?;

    let fitted = Dkm::new().full_rank().steps(100).fit(&model()?, &train)?;
    let scores = fitted.evaluate(&test, 0.95)?;
    let (rmse, coverage) = (scores.rmse.unwrap_or(f64::NAN), scores.coverage.unwrap_or(f64::NAN));
    println!("five years ahead: RMSE {rmse:.2} ppm, with {:.0}% covered", 100.0 * coverage);

    let path = std::env::args().nth(1).unwrap_or("mauna_loa.svg".into());
    let page = SVGBackend::new(&path, (900, 660)).into_drawing_area();
    page.fill(&WHITE)?;
    let years = Vec::from_iter(all.x().iter().map(|days| 1970.0 + days / DAYS_A_YEAR));
    for (panel, name) in page.split_evenly((3, 1)).iter().zip(["trend", "season", "rest"]) {
        plot(panel, name, &years, &fitted.predict_component(name, all.x())?)?;
    }
    page.present()?;
    println!("Wrote {path}.");
    Ok(())
}

/// A component's mean, inside its 95% band.
fn plot(panel: &DrawingArea<SVGBackend<'_>, Shift>, name: &str, years: &[f64], component: &Prediction) -> Fallible {
    let band = component.interval(0.95)?;
    let curve = |values: &Array2<f64>| Vec::from_iter(years.iter().copied().zip(values.iter().copied()));
    let lowest = band.lower.fold(f64::INFINITY, |lowest, &value| lowest.min(value));
    let highest = band.upper.fold(f64::NEG_INFINITY, |highest, &value| highest.max(value));

    let mut chart = ChartBuilder::on(panel)
        .caption(format!("{name} (ppm)"), ("sans-serif", 18))
        .margin(8)
        .x_label_area_size(20)
        .y_label_area_size(40)
        .build_cartesian_2d(years[0]..years[years.len() - 1], lowest..highest)?;
    chart.configure_mesh().disable_mesh().x_label_formatter(&|year| format!("{year:.0}")).y_labels(5).draw()?;
    let outline = Vec::from_iter(curve(&band.lower).into_iter().chain(curve(&band.upper).into_iter().rev()));
    chart.draw_series([Polygon::new(outline, BLUE.mix(0.15))])?;
    chart.draw_series(LineSeries::new(curve(&component.mean()), BLUE))?;
    Ok(())
}
