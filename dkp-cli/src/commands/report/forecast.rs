//! The future of each series.

use super::Subject;
use super::chart::{Chart, Mark};
use super::page::Page;
use crate::cells::written;
use dkp_models::front_end::{self, percent};
use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_models::{Ahead, FieldKind, Result};

const SHOWN_SERIES: usize = 12;
/// The past that is drawn is this many times as long as the forecast, within these numbers of rows.
const PAST_A_FUTURE: usize = 5;
const PAST_ROWS: (usize, usize) = (60, 1_000);

pub(super) fn add(page: &mut Page, subject: &Subject<'_>, count: usize) -> Result<()> {
    let Subject { fitted, data, level, .. } = *subject;
    if fitted.schema().classes().is_some() {
        return Err(Error::Setting(
            "a forecast can be drawn only of numbers; `predict --ahead` gives one of classes".into(),
        ));
    }
    let ahead = Ahead::new(fitted, Some(front_end::inputs(data, &Vec::from_iter(0..data.rows())).view()), count)?;
    let (series, time) = (ahead.histories.len(), &ahead.fields[0]);
    let cut = if series > SHOWN_SERIES {
        format!(" Only the first {SHOWN_SERIES} of {series} series are shown.")
    } else {
        String::new()
    };
    let notes = String::from_iter(ahead.notes.iter().map(|note| format!(" Take care: {note}.")));
    page.section(
        "Forecast",
        &format!("The latest rows, and the next {count} with their {} intervals.{cut}{notes}", percent(level)),
    );

    for (place, history) in ahead.histories.iter().enumerate().take(SHOWN_SERIES) {
        let rows = s![place * count..(place + 1) * count, ..];
        let (cells, prediction) = (ahead.cells.slice(rows), fitted.predict(ahead.inputs.slice(rows))?);
        let (mean, ends) = (prediction.mean(), prediction.interval(level)?);
        let names = ahead
            .fields
            .iter()
            .zip(cells.row(0))
            .skip(1)
            .map(|(field, &cell)| format!("{}: {}", field.name(), written(field, cell)));
        let caption = Vec::from_iter(names).join(", ");
        let past = &history[history.len().saturating_sub((PAST_A_FUTURE * count).clamp(PAST_ROWS.0, PAST_ROWS.1))..];
        for (target, name) in fitted.schema().targets().iter().enumerate() {
            let measured =
                past.iter().map(|&(row, when)| (when, data.targets()[[row, target]])).filter(|(_, y)| !y.is_nan());
            let spans =
                (0..count).map(|row| [cells[[row, 0]], ends.lower[[row, target]], ends.upper[[row, target]]]).collect();
            let means = (0..count).map(|row| (cells[[row, 0]], mean[[row, target]])).collect();
            let marks =
                if count > 1 { [Mark::Band(spans), Mark::Line(means)] } else { [Mark::Bars(spans), Mark::Dots(means)] };
            let chart = Chart::new(time.name(), name)
                .over_dates(*time.kind() == FieldKind::Date)
                .with(Mark::Line(measured.collect()));
            page.figure(&marks.into_iter().fold(chart, |chart, mark| chart.in_colour(1, mark)).svg()?, &caption);
        }
    }
    Ok(())
}
