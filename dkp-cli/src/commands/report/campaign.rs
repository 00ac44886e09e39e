//! How a campaign of experiments has gone.

use super::chart::{Chart, Mark, bounds, key};
use super::page::Page;
use crate::cells::written;
use crate::output::rounded;
use dkp_models::front_end::SortByNumber;
use dkp_models::prelude::*;
use dkp_models::{CampaignProgress, Goal, Result, Round};

const LISTED_RUNS: usize = 20;
/// The places of the colours of the runs within the limits, of the others, and of the next round.
const WITHIN: usize = 0;
const OUTSIDE: usize = 1;
const NEXT: usize = 2;

/// A page of a campaign alone, with its next round if there is one.
pub fn campaign_page(campaign: &Campaign, round: Option<&Round>) -> Result<String> {
    let mut page = Page::new("Campaign");
    add(&mut page, campaign, round)?;
    if let Some(round) = round {
        page.section("The next round", "The suggested experiments, with their predicted results if there are any yet.");
        let predictions = round.predictions();
        let names = round
            .fields
            .iter()
            .map(|field| field.name().to_owned())
            .chain(predictions.iter().map(|(name, _)| name.clone()));
        let line = |row: usize| {
            let inputs = round.fields.iter().zip(round.cells.row(row)).map(|(field, &cell)| written(field, cell));
            inputs.chain(predictions.iter().map(|(_, all)| rounded(all[row]))).collect()
        };
        page.table([names.collect()].into_iter().chain((0..round.cells.nrows()).map(line)), "");
    }
    Ok(page.finish())
}

pub(super) fn add(page: &mut Page, campaign: &Campaign, round: Option<&Round>) -> Result<()> {
    let (progress, goals) = (campaign.progress(), campaign.space().goals());
    let CampaignProgress { runs, front, pending, failed, .. } = &progress;
    let (has_limits, within) =
        (goals.iter().any(Goal::has_limits), runs.iter().filter(|run| run.is_acceptable).count());
    let of_limits = if has_limits { format!(", of which {within} meet the limits") } else { String::new() };
    page.section("Progress", &format!("{} run(s) have results{of_limits}. {pending} are pending, and {failed} have failed. The figures show measured results, so noise flatters the best of them.", runs.len()));
    if runs.is_empty() {
        return Ok(());
    }
    if has_limits {
        page.key(&key(["within the limits", "outside them"].into_iter()));
    }
    let objectives = Vec::from_iter((0..goals.len()).filter(|&goal| goals[goal].is_objective()));
    let best = runs.iter().map(|run| run.number as f64).zip(progress.best_so_far.iter().copied());
    let best = Mark::Line(staircase(best.filter(|(_, best)| !best.is_nan())));
    for (place, goal) in goals.iter().enumerate() {
        let (first, last) = bounds(runs.iter().map(|run| run.number as f64));
        let limits =
            goal.at_least.into_iter().chain(goal.at_most).map(|limit| Mark::Guide([(first, limit), (last, limit)]));
        let chart = limits.fold(Chart::new("run", &goal.name), Chart::with);
        let chart = with_runs(chart, &progress, |number, results| (number as f64, results[place]));
        match objectives == [place] {
            true => page.figure(&chart.with(best.clone()).svg()?, "The line is the best so far."),
            false => page.figure(&chart.svg()?, if goal.has_limits() { "A grey line is a limit." } else { "" }),
        }
    }
    if objectives.is_empty() || front.is_empty() {
        return Ok(());
    }

    if objectives.len() > 1 {
        page.figure(
            &Chart::new("run", "share of the hypervolume").showing([0.0]).with(best).svg()?,
            "How much of today's front had been won by each run.",
        );
        page.section(
            "The Pareto front",
            "Blue rings mark the runs that no other beats in every goal. Choosing among them is a trade.",
        );
    } else {
        page.section("The best run", "");
    }
    let next = round.filter(|round| round.mean.ncols() == goals.len());
    for (count, &up) in objectives.iter().enumerate() {
        for &across in &objectives[..count] {
            let chart = with_runs(Chart::new(&goals[across].name, &goals[up].name), &progress, |_, results| {
                (results[across], results[up])
            });
            let chart = chart.with(Mark::Rings(
                front.iter().map(|&run| (runs[run].results[across], runs[run].results[up])).collect(),
            ));
            let expected = next.iter().flat_map(|round| round.mean.outer_iter()).map(|mean| (mean[across], mean[up]));
            let caption = if next.is_some() { "Green rings are the next round, as it is predicted." } else { "" };
            page.figure(&chart.in_colour(NEXT, Mark::Rings(expected.collect())).svg()?, caption);
        }
    }
    let (mut listed, fields) = (Vec::from_iter(front.iter().map(|&run| &runs[run])), campaign.space().fields());
    listed.sort_by_number(|run| run.results[objectives[0]]);
    let names = goals.iter().map(|goal| &*goal.name).chain(fields.iter().map(|field| field.name()));
    let lines = listed.iter().step_by(listed.len().div_ceil(LISTED_RUNS)).map(|run| {
        let inputs = fields.iter().zip(&run.cells).map(|(field, &cell)| written(field, cell));
        [run.number.to_string()].into_iter().chain(run.results.iter().copied().map(rounded)).chain(inputs).collect()
    });
    let caption = if listed.len() > LISTED_RUNS {
        format!("An even sample of the {} runs on the front.", listed.len())
    } else {
        String::new()
    };
    page.table([["run"].into_iter().chain(names).map(str::to_owned).collect()].into_iter().chain(lines), &caption);
    Ok(())
}

/// Adds a dot for each run, at the point that its number and its results give.
fn with_runs(chart: Chart, progress: &CampaignProgress, point: impl Fn(usize, &[f64]) -> (f64, f64)) -> Chart {
    let dots = |is_acceptable: bool| {
        let own = progress
            .runs
            .iter()
            .filter(|run| run.is_acceptable == is_acceptable)
            .map(|run| point(run.number, &run.results));
        Mark::Dots(own.filter(|(x, y)| x.is_finite() && y.is_finite()).collect())
    };
    chart.in_colour(OUTSIDE, dots(false)).in_colour(WITHIN, dots(true))
}

/// The line that stays level until each next point.
fn staircase(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let mut line: Vec<(f64, f64)> = Vec::new();
    for (x, y) in points {
        line.extend(line.last().map(|&(_, before)| (x, before)));
        line.push((x, y));
    }
    line
}
