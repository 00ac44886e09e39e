//! Checks a model of a series on its latest rows, beside a forecast that merely repeats the past.

use super::columns::{Column, cells, distinct};
use super::design::Design;
use super::members::trial_engine;
use crate::effort::Stage;
use crate::trials::Trials;
use crate::tuning::forecast::{FEWEST_TIMES, LEAST_COVERAGE, MOST_LATEST, MOST_ROWS, NAIVE_LEAD, SHARE_OF_TIMES};
use dkp_core::wording::rounded;
use dkp_core::{BatchSource, Result, SortByNumber};
use dkp_infer::{Fold, Forecast, SelfCheck, percent};

/// The seasons that the naive forecast may repeat beside the model's own cycles, in days: the last value alone, a day, a week and a year.
const SEASONS: [f64; 4] = [0.0, 1.0, 7.0, 365.25];

/// How the shallow model of `design` forecasts the latest rows by the `date` from those before them, if it has one target that is a number.
pub(super) fn forecast(date: &Column, design: &Design, trials: &mut Trials<'_>) -> Result<Option<Forecast>> {
    let (data, rows) = trials.sample();
    let times = cells(data, std::slice::from_ref(date), &Vec::from_iter(0..data.rows())).remove(0);
    let mut rows = Vec::from_iter(rows.iter().copied().filter(|&row| times[row].is_finite()));
    let steps = distinct(&Vec::from_iter(rows.iter().map(|&row| times[row])));
    if data.schema().classes().is_some() || data.targets().ncols() > 1 || steps.len() < FEWEST_TIMES {
        return Ok(None);
    }
    rows.sort_by_number(|&row| times[row]);
    let latest = steps[steps.len() - (SHARE_OF_TIMES * steps.len() as f64) as usize]
        .max(times[rows[rows.len().saturating_sub(MOST_LATEST)]]);
    let (before, after) = rows.split_at(rows.partition_point(|&row| times[row] < latest));
    // In a panel, the row of an earlier date may be of another series.
    let is_one_series = steps.len() == rows.len() && data.target_bounds().is_none();
    let seasons =
        design.cycles.iter().filter(|cycle| cycle.column == date.name).map(|cycle| cycle.period).chain(SEASONS);
    let naive = seasons
        .filter(|_| is_one_series)
        .filter_map(|season| Some((season, naive_error(data, &times, before, after, season)?)));
    let naive = naive.min_by(|a, b| a.1.total_cmp(&b.1));

    let fold = Fold { training: before[before.len().saturating_sub(MOST_ROWS)..].to_vec(), held_out: after.to_vec() };
    let model = Design { depth: 1, ..design.clone() }.model()?;
    let engine = trial_engine(&model, Stage::Shallow, fold.training.len(), trials);
    let Some(metrics) = trials.score_on("a forecast", &model, engine, &fold)? else { return Ok(None) };
    let (rows, column) = (metrics.rows, date.name.clone());
    Ok(metrics.rmse.zip(metrics.coverage).map(|(rmse, coverage)| Forecast { column, rows, rmse, coverage, naive }))
}

/// The RMSE on the rows `after` of the latest target `before` them that is nearest to a whole number of seasons earlier.
fn naive_error(data: &dyn BatchSource, times: &[f64], before: &[usize], after: &[usize], season: f64) -> Option<f64> {
    let (first, last) = (times[*before.first()?], times[*before.last()?]);
    let error = |&row: &usize| {
        let wanted =
            if season > 0.0 { times[row] - season * ((times[row] - last) / season - 1e-6).ceil() } else { last };
        let next = before.partition_point(|&other| times[other] < wanted);
        let around = before[next.saturating_sub(1)..before.len().min(next + 1)].iter();
        let nearest = around.min_by(|&&a, &&b| (times[a] - wanted).abs().total_cmp(&(times[b] - wanted).abs()))?;
        Some((data.targets()[[row, 0]] - data.targets()[[*nearest, 0]]).powi(2))
    };
    (season <= last - first).then_some((after.iter().map(error).sum::<Option<f64>>()? / after.len() as f64).sqrt())
}

/// Adds a forecast to a check.
pub(super) fn report(forecast: Forecast, check: &mut SelfCheck) {
    let Forecast { column, rows, rmse, coverage, naive } = &forecast;
    let beside = naive.map(|(season, rmse)| match season {
        0.0 => format!(" (repeating the last value: {})", rounded(rmse)),
        days => format!(" (repeating the last {} day(s): {})", rounded(days), rounded(rmse)),
    });
    check.say(format!(
        "Forecasting the latest {rows} rows by {column} from those before them, its RMSE is {}{}, and its 95% intervals cover {}.",
        rounded(*rmse),
        beside.unwrap_or_default(),
        percent(*coverage)
    ));
    if naive.is_some_and(|(_, naive)| naive < NAIVE_LEAD * rmse) {
        check.doubt(
            "Repeating the past forecast the latest rows better than the model did, so treat its forecasts with care."
                .into(),
        );
    } else if *coverage < LEAST_COVERAGE {
        check.doubt(
            "Its forecasts of the latest rows were too sure, so expect larger errors than its intervals say.".into(),
        );
    }
    check.forecast = Some(forecast);
}
