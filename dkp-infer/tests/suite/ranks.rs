//! Fits that several ranks share. Here the ranks are threads.

use dkp_models::prelude::*;
use dkp_models::{FitEvent, Result};
use std::ops::ControlFlow;
use std::time::Duration;

fn scatter(index: usize) -> f64 {
    (index as f64).powi(2).sin()
}

fn table(rows: usize) -> Dataset {
    let x = Array2::from_shape_fn((rows, 2), |(row, col)| scatter(2 * row + col));
    let y = Array2::from_shape_fn((rows, 1), |(row, _)| (3.0 * x[[row, 0]]).sin() + 0.1 * scatter(7 * row + 5_000));
    Dataset::new(x, y).unwrap()
}

/// In double precision, since the number of ranks changes the rounding.
fn small(family: Family) -> FitOptions {
    FitOptions::default().model(family).inducing(8).steps(50).threads(1).precision(Precision::F64)
}

/// What each of `count` ranks gets from `work`.
fn on_ranks<T: Send>(count: usize, work: impl Fn(Ranks) -> Result<T> + Sync) -> Vec<Result<T>> {
    std::thread::scope(|scope| {
        let start = |ranks: Ranks| scope.spawn(|| ranks.clone().conclude(work(ranks)));
        Vec::from_iter(Ranks::local(count).into_iter().map(start))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

fn assert_alike(first: &Fitted, second: &Fitted, what: &str) {
    let pairs = first.parameters().raw().iter().zip(second.parameters().raw());
    let gap = pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(gap < 1e-6, "{what}: the parameters differ by {gap}");
}

#[test]
fn any_number_of_ranks_takes_the_steps_of_one_process() {
    let texts = (0..120).map(|row| {
        (0..20 + row % 30).map(|at| ["A", "C", "G"][(scatter(50 * row + at) + 1.5) as usize]).collect::<String>()
    });
    let cases = [
        ("draws and chunks", small(Family::Dwp).batch(700).samples(3), table(900)),
        ("chunks alone", small(Family::Dkm).members(2), table(200)),
        (
            "joint draws",
            small(Family::Dwp).plain(true).samples(2).objective(ImportanceWeighted::new().draws(2)),
            table(12),
        ),
        ("sequences", small(Family::TransformerDkm).steps(10), table(120).with_sequences(texts, None).unwrap()),
    ];
    for (name, options, data) in cases {
        let alone = options.fit(&data).unwrap();
        for count in [1, 2, 3, 5] {
            for fitted in on_ranks(count, |ranks| options.clone().ranks(ranks).fit(&data)) {
                assert_alike(&fitted.unwrap(), &alone, &format!("{name}, on {count}"));
            }
        }
    }
}

#[test]
fn a_stop_on_one_rank_leaves_a_checkpoint_for_any_number() {
    let (data, folder) = (table(200), tempfile::tempdir().unwrap());
    let options = small(Family::Dwp).samples(4).checkpoint(folder.path().join("run")).resume(true);
    let stopped_after = on_ranks(2, |ranks| {
        let mut fit = options.clone().ranks(ranks.clone()).start(&data)?;
        fit.run(|event| match event {
            FitEvent::Step(progress) if progress.step == 20 && !ranks.is_first() => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        })?;
        Ok(fit.trainer().fitted().summary().steps)
    });
    assert!(stopped_after.into_iter().all(|steps| steps.unwrap() == 20));
    assert_eq!(Checkpoint::load(folder.path().join("run")).unwrap().fitted().summary().steps, 20);

    let unbroken = small(Family::Dwp).samples(4).fit(&data).unwrap();
    for fitted in on_ranks(3, |ranks| options.clone().ranks(ranks).fit(&data)) {
        assert_alike(&fitted.unwrap(), &unbroken, "resumed");
    }
}

#[test]
fn ranks_keep_together_under_a_time_limit_and_through_failed_steps() {
    let data = table(200);
    let timed = small(Family::Dwp).steps(1_000_000).time(Duration::from_millis(100));
    let fits =
        Vec::from_iter(on_ranks(2, |ranks| timed.clone().ranks(ranks).fit(&data)).into_iter().map(Result::unwrap));
    assert_eq!(fits[0].parameters().raw(), fits[1].parameters().raw());

    let failures = on_ranks(2, |ranks| {
        let mut fit = small(Family::Dwp).learning_rate(1e6).ranks(ranks).start(&data)?;
        let trainer = fit.trainer_mut();
        Ok(Vec::from_iter((0..10).map(|_| matches!(trainer.step(), Err(Error::Numerical(_))))))
    });
    let failures = Vec::from_iter(failures.into_iter().map(Result::unwrap));
    assert!(failures[0] == failures[1] && failures[0].contains(&true), "{failures:?}");
}

#[test]
fn a_fault_on_one_rank_ends_all_with_its_message() {
    let assert_ends = |words: &str, work: &(dyn Fn(FitOptions, bool) -> Result<Fitted> + Sync)| {
        for result in on_ranks(3, |ranks| work(small(Family::Dwp).ranks(ranks.clone()), ranks.rank() == 1)) {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    };
    let differs = "rank 1: it differs from rank 0 in its";
    assert_ends(&format!("{differs} options"), &|options, is_odd| options.seed(is_odd.into()).fit(&table(60)));
    assert_ends(&format!("{differs} data"), &|options, is_odd| options.fit(&table(60 + usize::from(is_odd))));
    assert_ends("rank 1: cannot read", &|options, is_odd| {
        if is_odd { Fitted::load("nowhere.dkp") } else { options.fit(&table(60)) }
    });
    assert_ends("rank 1: it gave up", &|options, is_odd| {
        let data = table(60);
        let mut fit = options.start(&data)?;
        for _ in 0..if is_odd { 3 } else { 6 } {
            fit.trainer_mut().step()?;
        }
        Err(Error::Numerical("it gave up".into()))
    });
    assert_ends("cannot be shared", &|options, _| options.model(Family::Gp).plain(true).fit(&table(60)));
    assert_ends("cannot be shared", &|options, _| options.engine(dkp_models::EngineName::Nuts).fit(&table(10)));
}
