//! Small charts, as SVG.

use crate::output::printable;
use dkp_models::Result;
use dkp_models::prelude::Error;
use plotters::prelude::*;
use std::ops::Range;

const SIZE: (u32, u32) = (380, 290);
const INK: RGBColor = RGBColor(0x2a, 0x6f, 0xb0);
const FAINT: RGBColor = RGBColor(0x8a, 0x96, 0xa3);
const LONGEST_TITLE: usize = 40;

pub enum Mark {
    Line(Vec<(f64, f64)>),
    Dots(Vec<(f64, f64)>),
    /// Where a perfect model would lie.
    Guide([(f64, f64); 2]),
    /// An x with a lower and an upper y, joined to its neighbours.
    Band(Vec<[f64; 3]>),
    /// The same, each standing alone.
    Bars(Vec<[f64; 3]>),
}

impl Mark {
    fn points(&self) -> Vec<(f64, f64)> {
        match self {
            Self::Line(points) | Self::Dots(points) => points.clone(),
            Self::Guide(ends) => ends.to_vec(),
            Self::Band(spans) | Self::Bars(spans) => spans
                .iter()
                .map(|&[x, low, _]| (x, low))
                .chain(spans.iter().rev().map(|&[x, _, high]| (x, high)))
                .collect(),
        }
    }
}

pub struct Chart<'a> {
    titles: [String; 2],
    marks: Vec<Mark>,
    /// The number of ticks on the x axis, and what each says.
    ticks: (usize, &'a dyn Fn(&f64) -> String),
    /// Whether each axis has a log scale.
    is_logarithmic: [bool; 2],
}

impl<'a> Chart<'a> {
    pub fn new(x: &str, y: &str) -> Self {
        Self {
            titles: [x, y].map(|title| printable(title).chars().take(LONGEST_TITLE).collect()),
            marks: Vec::new(),
            ticks: (6, &tick),
            is_logarithmic: [false; 2],
        }
    }

    pub fn with(mut self, mark: Mark) -> Self {
        self.marks.push(mark);
        self
    }

    pub fn ticks(self, count: usize, label: &'a dyn Fn(&f64) -> String) -> Self {
        Self { ticks: (count, label), ..self }
    }

    pub fn logarithmic(self, x: bool, y: bool) -> Self {
        Self { is_logarithmic: [x, y], ..self }
    }

    /// The plotting library escapes the text.
    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg).map_err(|cause| Error::Numerical(format!("a chart cannot be drawn: {cause}")))?;
        Ok(svg)
    }

    fn draw(&self, svg: &mut String) -> std::result::Result<(), Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let (xs, ys): (Vec<f64>, Vec<f64>) = self.marks.iter().flat_map(Mark::points).unzip();
        let (across, up) = (Scale::new(&xs, self.is_logarithmic[0]), Scale::new(&ys, self.is_logarithmic[1]));
        let place = |(x, y): (f64, f64)| (across.place(x), up.place(y));
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .margin_right(24)
            .x_label_area_size(40)
            .y_label_area_size(58)
            .build_cartesian_2d(across.extent(&xs), up.extent(&ys))?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(FAINT.mix(0.15))
            .axis_style(FAINT)
            .label_style(("sans-serif", 14))
            .axis_desc_style(("sans-serif", 16))
            .x_labels(self.ticks.0)
            .y_labels(6)
            .x_label_formatter(&|&place| across.label(place, self.ticks.1))
            .y_label_formatter(&|&place| up.label(place, &tick))
            .x_desc(&self.titles[0])
            .y_desc(&self.titles[1])
            .draw()?;
        for mark in &self.marks {
            let points = Vec::from_iter(mark.points().into_iter().map(place));
            // The more there are, the fainter each must be.
            let opacity = (8.0 / (points.len() as f64).sqrt()).min(1.0);
            match mark {
                Mark::Line(_) => chart.draw_series([PathElement::new(points, INK.stroke_width(2))]),
                Mark::Guide(_) => chart.draw_series([PathElement::new(points, FAINT)]),
                Mark::Band(_) => chart.draw_series([Polygon::new(points, INK.mix(0.18))]),
                Mark::Dots(_) => {
                    chart.draw_series(points.into_iter().map(|point| Circle::new(point, 2, INK.mix(opacity).filled())))
                }
                Mark::Bars(spans) => {
                    chart.draw_series(spans.iter().map(|&[x, low, high]| {
                        PathElement::new([(x, low), (x, high)].map(place), INK.mix(0.5 * opacity))
                    }))
                }
            }?;
        }
        Ok(area.present()?)
    }
}

/// The smallest and the largest of the finite values.
pub fn bounds(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0))
}

/// Where values stand on an axis.
#[derive(Clone, Copy)]
enum Scale {
    Linear,
    /// Values below the least positive one stand at that.
    Logarithmic {
        least: f64,
    },
}

impl Scale {
    fn new(values: &[f64], is_logarithmic: bool) -> Self {
        let (least, _) = bounds(values.iter().copied().filter(|&value| value > 0.0));
        if is_logarithmic && least > 0.0 { Self::Logarithmic { least } } else { Self::Linear }
    }

    fn place(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Logarithmic { least } => value.max(least).log10(),
        }
    }

    fn label(self, place: f64, written: &dyn Fn(&f64) -> String) -> String {
        match self {
            Self::Linear => written(&place),
            Self::Logarithmic { .. } => written(&format!("{:.1e}", 10_f64.powf(place)).parse().unwrap_or(f64::NAN)),
        }
    }

    fn extent(self, values: &[f64]) -> Range<f64> {
        let (low, high) = bounds(values.iter().map(|&value| self.place(value).clamp(-1e300, 1e300)));
        let margin = (0.04 * (high - low)).max(1e-9 * low.abs().max(high.abs())).max(1e-300);
        low - margin..high + margin
    }
}

fn tick(value: &f64) -> String {
    let tidy: f64 = format!("{value:.9e}").parse().unwrap_or(*value);
    if tidy == 0.0 || (1e-3..1e6).contains(&tidy.abs()) { (tidy + 0.0).to_string() } else { format!("{tidy:e}") }
}
