//! Broken transforms, sources and optimisers fail the conformance kit for the right reason, and the built-in ones pass.

use crate::conformance::{Broken, assert_fails};
use crate::conformance_models::assert_caught;
use dkp_models::Standardise;
use dkp_models::conformance::*;
use dkp_models::ndarray::{ArrayView2, ArrayViewMut2};
use dkp_models::prelude::*;

fn table() -> Dataset {
    let x = Array2::from_shape_fn((40, 2), |(row, col)| 100.0 + ((row * row + col) as f64).sin());
    Dataset::new(x, Array2::from_shape_fn((40, 1), |(row, _)| row as f64)).unwrap()
}

#[typetag::serde(name = "broken")]
impl Transform for Broken {
    fn columns(&self) -> usize {
        2
    }

    fn apply(&self, mut rows: ArrayViewMut2<'_, f64>) {
        match &*self.fault {
            "centred" => rows -= rows.mean().unwrap(),
            "nan" => rows.mapv_inplace(|x| (-x).ln()),
            "layout" => rows.as_slice_mut().into_iter().flatten().for_each(|x| *x *= 3.0),
            _ => rows.mapv_inplace(|x| 3.0 * x + self.forgotten),
        }
    }

    fn pull_back(&self, _: ArrayView2<'_, f64>, mut gradients: ArrayViewMut2<'_, f64>) -> bool {
        gradients *= if self.fault == "gradient" { 1.0 / 3.0 } else { 3.0 };
        true
    }
}

#[test]
fn broken_transforms_are_caught() {
    let data = table();
    assert_eq!(check_transform(&Standardise::fit(data.x()), data.x()), Ok(()));
    let faults = [
        ("centred", Property::Independence, "alone"),
        ("nan", Property::Finiteness, "NaN"),
        ("layout", Property::Consistency, "memory"),
        ("gradient", Property::Gradients, "`pull_back`"),
    ];
    assert_caught(|transform| check_transform(transform, data.x()), &faults);
    assert_fails(check_transform(&Standardise::fit(data.x()), data.y()), Property::Recording, "2 column(s)");
}

/// A table with the named fault.
struct BrokenSource(Dataset, &'static str);

impl BatchSource for BrokenSource {
    fn schema(&self) -> &Schema {
        self.0.schema()
    }

    fn inputs(&self, rows: &[usize], into: ArrayViewMut2<'_, f64>) {
        match self.1 {
            "unwritten" => {}
            "first rows" => self.0.inputs(&Vec::from_iter(0..rows.len()), into),
            _ => self.0.inputs(rows, into),
        }
    }

    fn batch(&self, rows: &[usize], schema: &Schema, noise: Option<u64>, mut into: ArrayViewMut2<'_, f64>) {
        self.inputs(rows, into.view_mut());
        if self.1 != "untransformed" {
            schema.transform().unwrap().apply(into.view_mut());
        }
        into += noise.unwrap_or(0) as f64;
    }

    fn is_constant(&self) -> bool {
        self.1 == "not constant"
    }

    fn targets(&self) -> ArrayView2<'_, f64> {
        if self.1 == "targets" { self.0.x() } else { self.0.y() }
    }
}

#[test]
fn broken_sources_are_caught() {
    let pixels = Array4::from_shape_fn((6, 1, 4, 4), |(image, _, y, x)| (image * 40 + y * x) as u8);
    let sound: [&dyn BatchSource; 3] =
        [&table(), &Images::new(pixels, [0, 1, 0, 1, 0, 1]).unwrap(), &BrokenSource(table(), "none")];
    sound.into_iter().for_each(|source| assert_eq!(check_source(source), Ok(())));
    for (fault, property, words) in [
        ("unwritten", Property::Finiteness, "an input"),
        ("first rows", Property::Independence, "in another"),
        ("untransformed", Property::Consistency, "transform"),
        ("not constant", Property::Consistency, "`is_constant`"),
        ("targets", Property::Consistency, "`targets`"),
    ] {
        assert_fails(check_source(&BrokenSource(table(), fault)), property, words);
    }
}

#[typetag::serde(name = "broken")]
impl Optimiser for Broken {
    fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var {
        let rate = step.learning_rate();
        match &*self.fault {
            "descends" => value - gradient * rate,
            "own rate" => value + gradient * 0.01,
            "no epsilon" => value + gradient / gradient.abs() * rate,
            "shape" => (value + gradient * rate).mean(),
            _ => value + gradient * rate * (1.0 + self.forgotten),
        }
    }
}

#[test]
fn broken_optimisers_are_caught() {
    assert_eq!(check_optimiser(&Adam::new()), Ok(()));
    assert_fails(check_optimiser(&Adam::new().betas(1.0, 0.9)), Property::Recording, "betas");
    let faults = [
        ("descends", Property::Ascent, "along the gradient"),
        ("own rate", Property::Ascent, "learning rate of zero"),
        ("no epsilon", Property::Finiteness, "in step"),
        ("shape", Property::Recording, "its update is 1×1"),
    ];
    assert_caught(|optimiser| check_optimiser(optimiser), &faults);
}
