//! Small charts, as SVG.

use super::page::escaped;
use crate::cells::date;
use crate::output::printable;
use dkp_models::Result;
use dkp_models::prelude::Error;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;

const SIZE: (u32, u32) = (380, 290);
/// These stay apart for those who cannot tell red from green.
const INKS: [RGBColor; 4] =
    [RGBColor(0x2a, 0x6f, 0xb0), RGBColor(0xd5, 0x5e, 0x00), RGBColor(0x00, 0x8a, 0x63), RGBColor(0xb0, 0x5a, 0x9c)];
const FAINT: RGBColor = RGBColor(0x8a, 0x96, 0xa3);
/// The letters that fit along each axis.
const LONGEST_TITLES: [usize; 2] = [40, 32];
const TICKS: usize = 6;
const FEW_DOTS: usize = 60;
/// About the width of a tick's letter, and the room that an axis's title takes, in pixels.
const LETTER: usize = 7;
const TITLE_ROOM: usize = 30;

#[derive(Clone)]
pub enum Mark {
    Line(Vec<(f64, f64)>),
    Dots(Vec<(f64, f64)>),
    /// Where a perfect model would lie.
    Guide([(f64, f64); 2]),
    /// An x with a lower and an upper y, joined to its neighbours.
    Band(Vec<[f64; 3]>),
    /// The same, each standing alone.
    Bars(Vec<[f64; 3]>),
    /// The same, but thick.
    Boxes(Vec<[f64; 3]>),
    /// Dots that stand out.
    Rings(Vec<(f64, f64)>),
}

impl Mark {
    pub fn points(&self) -> Vec<(f64, f64)> {
        match self {
            Self::Line(points) | Self::Dots(points) | Self::Rings(points) => points.clone(),
            Self::Guide(ends) => ends.to_vec(),
            Self::Band(spans) | Self::Bars(spans) | Self::Boxes(spans) => spans
                .iter()
                .map(|&[x, low, _]| (x, low))
                .chain(spans.iter().rev().map(|&[x, _, high]| (x, high)))
                .collect(),
        }
    }
}

pub struct Chart {
    titles: [String; 2],
    /// Each with the place of its colour.
    marks: Vec<(usize, Mark)>,
    ticks: Ticks,
    /// Values that the y axis must reach, whatever the marks.
    shown: Vec<f64>,
    /// Whether each axis has a log scale.
    is_logarithmic: [bool; 2],
}

/// What the x axis holds.
enum Ticks {
    Numbers,
    Dates,
    /// They stand at 0, 1, 2, ….
    Words(Vec<String>),
}

/// The markup of a key that gives these names the colours in turn.
pub fn key<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let entry = |(name, RGBColor(red, green, blue))| {
        format!("<b style=\"color:rgb({red},{green},{blue})\">● {}</b> ", escaped(name))
    };
    names.zip(INKS).map(entry).collect()
}

/// The text, cut to this many letters if it has more.
pub fn shortened(text: &str, longest: usize) -> String {
    match printable(text) {
        text if text.chars().count() > longest => text.chars().take(longest - 1).chain(['…']).collect(),
        text => text,
    }
}

impl Chart {
    pub fn new(x: &str, y: &str) -> Self {
        Self {
            titles: [shortened(x, LONGEST_TITLES[0]), shortened(y, LONGEST_TITLES[1])],
            marks: Vec::new(),
            ticks: Ticks::Numbers,
            shown: Vec::new(),
            is_logarithmic: [false; 2],
        }
    }

    pub fn with(self, mark: Mark) -> Self {
        self.in_colour(0, mark)
    }

    pub fn in_colour(mut self, colour: usize, mark: Mark) -> Self {
        self.marks.push((colour % INKS.len(), mark));
        self
    }

    /// Makes the y axis reach these values.
    pub fn showing(mut self, values: impl IntoIterator<Item = f64>) -> Self {
        self.shown.extend(values);
        self
    }

    pub fn over_dates(self, are_dates: bool) -> Self {
        if are_dates { Self { ticks: Ticks::Dates, ..self } } else { self }
    }

    /// Names the places 0, 1, 2, … of the x axis, if there are any words.
    pub fn over_words(self, words: Vec<String>) -> Self {
        if words.is_empty() { self } else { Self { ticks: Ticks::Words(words), ..self } }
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
        let (mut xs, mut ys): (Vec<f64>, Vec<f64>) = self.marks.iter().flat_map(|(_, mark)| mark.points()).unzip();
        ys.extend(&self.shown);
        if let Ticks::Words(words) = &self.ticks {
            xs.extend([-0.4, words.len() as f64 - 0.6]);
        }
        let (across, up) = (Scale::new(&xs, self.is_logarithmic[0]), Scale::new(&ys, self.is_logarithmic[1]));
        let (width, height) = (across.extent(&xs), up.extent(&ys));
        let place = |(x, y): (f64, f64)| (across.place(x), up.place(y));
        let x_label = |&place: &f64| across.label(place, &|&x| self.x_tick(x, width.end - width.start));
        let y_label = |&place: &f64| up.label(place, &tick);

        // The longest tick says how much room the y axis needs, and how many fit along the x axis.
        let longest = |range: &Range<f64>, label: &dyn Fn(&f64) -> String| {
            let places = RangedCoordf64::from(range.clone()).key_points(TICKS);
            LETTER * places.iter().map(|place| label(place).chars().count()).max().unwrap_or(0)
        };
        let (left, x_tick) = (TITLE_ROOM + longest(&height, &y_label), longest(&width, &x_label));
        let x_ticks = match &self.ticks {
            Ticks::Words(words) => words.len() + 1,
            _ => ((SIZE.0 as usize).saturating_sub(left + x_tick / 2) / (x_tick + 3 * LETTER)).clamp(2, TICKS),
        };
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .margin_right((x_tick / 2).max(12) as u32)
            .x_label_area_size(44)
            .y_label_area_size(left as u32)
            .build_cartesian_2d(width.clone(), height.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(FAINT.mix(0.15))
            .axis_style(FAINT)
            .label_style(("sans-serif", 14))
            .axis_desc_style(("sans-serif", 16))
            .x_labels(x_ticks)
            .y_labels(TICKS)
            .x_label_formatter(&x_label)
            .y_label_formatter(&y_label)
            .x_desc(&self.titles[0])
            .y_desc(&self.titles[1])
            .draw()?;
        for (colour, mark) in &self.marks {
            let ink = INKS[*colour];
            let points = Vec::from_iter(mark.points().into_iter().map(place));
            // The more there are, the fainter each must be.
            let opacity = (8.0 / (points.len() as f64).sqrt()).min(1.0);
            let radius = if points.len() <= FEW_DOTS { 3 } else { 2 };
            let bars = |spans: &[[f64; 3]], style: ShapeStyle| {
                Vec::from_iter(
                    spans.iter().map(|&[x, low, high]| PathElement::new([(x, low), (x, high)].map(place), style)),
                )
            };
            match mark {
                Mark::Line(_) => chart.draw_series([PathElement::new(points, ink.stroke_width(2))]),
                Mark::Guide(_) => chart.draw_series([PathElement::new(points, FAINT)]),
                Mark::Band(_) => chart.draw_series([Polygon::new(points, ink.mix(0.18))]),
                Mark::Dots(_) => chart
                    .draw_series(points.into_iter().map(|point| Circle::new(point, radius, ink.mix(opacity).filled()))),
                Mark::Rings(_) => {
                    chart.draw_series(points.into_iter().map(|point| Circle::new(point, 5, ink.stroke_width(2))))
                }
                Mark::Bars(spans) => chart.draw_series(bars(spans, ink.mix(0.5 * opacity).stroke_width(1))),
                Mark::Boxes(spans) => chart.draw_series(bars(spans, ink.mix(0.35).stroke_width(9))),
            }?;
        }
        Ok(area.present()?)
    }

    /// What a tick says, on an x axis of this `length`.
    fn x_tick(&self, x: f64, length: f64) -> String {
        match &self.ticks {
            Ticks::Numbers => tick(&x),
            // Over a few days the ticks need their times too.
            Ticks::Dates if length < 4.0 => date(x).chars().take("2000-01-01 00:00".len()).collect(),
            Ticks::Dates => date(x.floor()),
            Ticks::Words(words) => {
                let is_whole = (x - x.round()).abs() < 1e-6;
                words.get(x.round() as usize).filter(|_| is_whole).cloned().unwrap_or_default()
            }
        }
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
