//! Copies as long as the parameters, held in the precision of training, which halves the memory of a large `f32` run.

use dkp_core::Precision;

#[derive(Clone, Debug)]
pub(super) enum Values {
    Double(Vec<f64>),
    Single(Vec<f32>),
}

impl Values {
    pub fn zeros(count: usize, precision: Precision) -> Self {
        if precision == Precision::F32 { Self::Single(vec![0.0; count]) } else { Self::Double(vec![0.0; count]) }
    }

    pub fn set(&mut self, from: &[f64]) {
        match self {
            Self::Double(to) => from.clone_into(to),
            Self::Single(to) => to.iter_mut().zip(from).for_each(|(to, &from)| *to = from as f32),
        }
    }

    pub fn copy_to(&self, to: &mut [f64]) {
        match self {
            Self::Double(from) => to.iter_mut().zip(from).for_each(|(to, &from)| *to = from),
            Self::Single(from) => to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into()),
        }
    }

    pub fn to_vec(&self) -> Vec<f64> {
        match self {
            Self::Double(values) => values.clone(),
            Self::Single(values) => values.iter().map(|&value| value.into()).collect(),
        }
    }
}
