//! The sentences and the scores at the top of a report.

use super::page::Page;
use crate::output::rounded;
use dkp_models::front_end::percent;
use dkp_models::{ClassScores, Metrics, Summary};

/// How the model does on these rows, and then what its fit said of itself.
pub(super) fn sentences(metrics: &Metrics, level: f64, summary: &Summary) -> Vec<String> {
    let mut here = Vec::from_iter(
        metrics.accuracy.map(|share| format!("On these rows, it gets {} of the classes right.", percent(share))),
    );
    if metrics.censored.is_some() {
        let pairs = |share| {
            format!("On these rows, it puts {} of the pairs in the right order; guessing gets 50%.", percent(share))
        };
        here.extend(metrics.concordance.map(pairs));
    }
    for target in &metrics.targets {
        here.extend(target.r2.map(|r2| explained(&format!("For {}", target.name), r2)));
        here.push(covered(target.coverage, level, metrics.rows));
    }
    if metrics.targets.is_empty() {
        here.extend(metrics.r2.filter(|_| metrics.censored.is_none()).map(|r2| explained("On these rows", r2)));
        here.extend(metrics.coverage.map(|coverage| covered(coverage, level, metrics.rows)));
    }
    here.extend(metrics.base_rate_sentence());
    here.extend(metrics.rarest_class().map(ClassScores::sentence));

    let of_fit = summary.check.iter().map(|check| format!("The fit's own check: {}", check.sentences.join(" ")));
    let of_sampler = summary.convergence.iter().map(|convergence| convergence.sentences().join(" "));
    let unfinished = summary.unfinished_warning().map(|warning| format!("Take care: {warning}."));
    unfinished
        .into_iter()
        .chain([here.join(" ")])
        .chain(of_fit)
        .chain(of_sampler)
        .filter(|text| !text.is_empty())
        .collect()
}

fn explained(opening: &str, r2: f64) -> String {
    match r2 > 0.0 {
        true => format!("{opening}, it explains {} of the variation.", percent(r2)),
        false => format!("{opening}, it does no better than their mean would."),
    }
}

fn covered(coverage: f64, level: f64, rows: usize) -> String {
    let noise = 2.0 * (level * (1.0 - level) / rows as f64).sqrt();
    let judgement = match coverage - level {
        gap if gap.abs() <= noise.max(0.02) => "which is about right",
        gap if gap < 0.0 => "so they are too narrow",
        _ => "so they are wider than they need be",
    };
    format!("Its {} intervals hold {} of them, {judgement}.", percent(level), percent(coverage))
}

pub(super) fn scores(page: &mut Page, metrics: &Metrics, level: f64) {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    // These errors leave out censored rows, and mix the units of several targets.
    let if_plain = |score: Option<f64>| score.filter(|_| metrics.censored.is_none() && metrics.targets.is_empty());
    let mut cards = vec![
        (metrics.accuracy.map(percent), "of the classes are right".to_owned()),
        (metrics.base_rate.map(percent), "have the commonest class".to_owned()),
        (metrics.concordance.map(percent), "of the pairs are in order (concordance)".to_owned()),
        (if_plain(metrics.rmse).map(rounded), "typical error (RMSE)".to_owned()),
    ];
    cards.extend(
        metrics.targets.iter().map(|it| (Some(rounded(it.rmse)), format!("typical error (RMSE) of {}", it.name))),
    );
    cards.extend([
        (metrics.coverage.map(percent), format!("lie inside their {} interval", percent(level).replace(".0%", "%"))),
        (Some(rounded(metrics.test_ll)), "log-likelihood a row; higher is better".to_owned()),
        (if_plain(metrics.crps).map(rounded), "CRPS; lower is better".to_owned()),
    ]);
    page.cards(cards.into_iter().filter_map(|(value, meaning)| Some((value?, meaning))));
}
