//! When a trainer asks its data for a batch, and trainers that own their data.

use dkp_models::ndarray::{ArrayView2, ArrayViewMut2};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, regression, small};
use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;

/// A data set whose inputs can be rescaled during a run, and which counts the rows that it is asked for.
struct Watched {
    data: Dataset,
    scale: Cell<f64>,
    rows_read: Cell<usize>,
    is_constant: bool,
    has_failed: Cell<bool>,
}

impl Watched {
    fn new(rows: usize, is_constant: bool) -> Self {
        let data = regression(rows, 1).unstandardised();
        Self { data, scale: Cell::new(1.0), rows_read: Cell::new(0), is_constant, has_failed: Cell::new(false) }
    }
}

impl BatchSource for Watched {
    fn schema(&self) -> &Schema {
        self.data.schema()
    }

    fn inputs(&self, rows: &[usize], mut into: ArrayViewMut2<'_, f64>) {
        self.rows_read.set(self.rows_read.get() + rows.len());
        self.data.inputs(rows, into.view_mut());
        into *= self.scale.get();
    }

    fn check_reads(&self) -> Result<(), Error> {
        if self.has_failed.get() { Err(Error::Data("the disk has failed".into())) } else { Ok(()) }
    }

    fn is_constant(&self) -> bool {
        self.is_constant
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        self.data.targets()
    }
}

fn engines() -> [Engine; 2] {
    [Dkm::new().full_batch().erased(), Lbfgs::new().erased()]
}

#[test]
fn a_full_batch_is_read_in_every_step_unless_it_is_constant() {
    let model = small(Family::Gp).build().unwrap();
    for engine in engines() {
        let [constant, changing] = [(true, 100), (false, 500)].map(|(is_constant, rows_read)| {
            let source = Watched::new(100, is_constant);
            let mut trainer = engine.clone().steps(5).trainer(&model, &source).unwrap();
            source.rows_read.set(0);
            trainer.run(|_| ControlFlow::Continue(())).unwrap();
            assert_eq!(source.rows_read.get(), rows_read, "{engine:?}");
            trainer.fitted()
        });
        assert!(constant.parameters() == changing.parameters());
    }
    assert!(regression(5, 1).is_constant());
}

#[test]
fn a_step_sees_what_its_source_holds_now() {
    let model = small(Family::Gp).build().unwrap();
    for engine in engines() {
        let source = Watched::new(100, false);
        let mut trainer = engine.trainer(&model, &source).unwrap();
        trainer.step().unwrap();
        let on_old_rows = trainer.objective(1).unwrap().total();
        source.scale.set(-2.0);
        let on_new_rows = trainer.objective(1).unwrap().total();
        assert!((on_new_rows - on_old_rows).abs() > 0.1);
        assert!((trainer.step().unwrap().objective - on_new_rows).abs() < 1e-10);
    }
}

#[test]
fn no_step_is_taken_on_a_batch_that_could_not_be_read() {
    let model = small(Family::Gp).build().unwrap();
    for engine in engines() {
        let source = Watched::new(100, false);
        let mut trainer = engine.trainer(&model, &source).unwrap();
        trainer.step().unwrap();
        // A failed step goes back to where the last good one began, since only that point is known to be sound.
        let last_good = trainer.fitted();
        trainer.step().unwrap();
        source.has_failed.set(true);
        assert_error(trainer.step(), &["the disk has failed"]);
        assert!(trainer.parameters() == last_good.parameters(), "{engine:?}");
    }
}

#[test]
fn lbfgs_forgets_the_curvature_of_other_data() {
    let source = Watched::new(30, false);
    let engine = Dkm::new().full_rank();
    let model = small(Family::Gp).inducing(4).build().unwrap();
    let mut seasoned = engine.trainer(&model, &source).unwrap();
    for _ in 0..5 {
        seasoned.step().unwrap();
    }

    source.scale.set(1.1);
    let mut fresh = engine.trainer(&model, &source).unwrap();
    *fresh.parameters_mut() = seasoned.parameters().clone();
    for _ in 0..3 {
        assert_eq!(seasoned.step().unwrap().objective, fresh.step().unwrap().objective);
    }
}

#[test]
fn a_trainer_that_owns_its_data_runs_on_another_thread() {
    let model = small(Family::Dwp).build().unwrap();
    let engine = Vi::new().steps(10).samples(2);
    let data = Arc::new(regression(30, 2));
    let finish_elsewhere = |mut trainer: Trainer<'static, OwnedData>| {
        let thread = std::thread::spawn(move || trainer.run(|_| ControlFlow::Continue(())).map(|()| trainer.fitted()));
        thread.join().unwrap().unwrap()
    };
    let expected = engine.fit(&model, &*data).unwrap();

    let mut trainer = engine.trainer_owning(&model, Arc::new(regression(30, 2))).unwrap();
    trainer.step().unwrap();
    let resumed = engine.resume_owning(&trainer.checkpoint(), data.clone()).unwrap();
    assert!(finish_elsewhere(trainer).parameters() == expected.parameters());
    assert!(finish_elsewhere(resumed).parameters() == expected.parameters());

    let mut borrowing = engine.warm_trainer(&expected, &*data).unwrap();
    borrowing.run(|_| ControlFlow::Continue(())).unwrap();
    let refitted = finish_elsewhere(engine.warm_trainer_owning(&expected, data.clone()).unwrap());
    assert_close(
        &refitted.predict(data.x()).unwrap().mean(),
        &borrowing.fitted().predict(data.x()).unwrap().mean(),
        0.0,
    );

    // A borrow ends with the trainer's last use, although the trainer is still in scope.
    drop(data);
}
