//! Compares a device with the processor: on every op, and on a small model of each preset.

use super::synthetic::Synthetic;
use crate::fit::options::FitOptions;
use crate::preset::Family;
use dkp_core::Result;
use dkp_core::ndarray::{Axis, aview1};
use dkp_core::{BatchSource, Device, Precision};
use dkp_infer::Fitted;
use dkp_tensor::Options;
use dkp_tensor::agreement::{Agreement, of_every_op, relative_error};

const TABLE: Synthetic = Synthetic { rows: 90, columns: 3 };
const IMAGES: Synthetic = Synthetic { rows: 10, columns: 2 };
const NODES: Synthetic = Synthetic { rows: 60, columns: 12 };
/// A run is long enough that its first steps have a rate and a warm-up like any other's.
const PLANNED_STEPS: usize = 40;
const LEVEL: f64 = 0.95;

/// What to compare.
#[derive(Clone, Debug)]
pub struct DeviceCheck {
    /// The device under test.
    pub device: Device,
    /// The precision of its training.
    pub precision: Precision,
    /// The executor that it must agree with.
    pub baseline: Options,
    /// The steps that each preset takes before its objective and gradient are compared.
    pub steps: usize,
}

impl DeviceCheck {
    /// One step of each preset, against the CPU.
    pub fn new(device: Device, precision: Precision) -> Self {
        Self { device, precision, baseline: Options::new(), steps: 1 }
    }

    /// The agreement of each op, with its gradient.
    pub fn ops(&self) -> Result<Vec<Agreement>> {
        Ok(of_every_op(&Options::new().device(self.device).precision(self.precision))?)
    }

    /// The agreement of each preset, and of a table's default.
    pub fn presets(&self) -> impl Iterator<Item = Result<Agreement>> {
        let preset = |family: Family| (family.to_string(), small(family));
        let others = [
            ("dkm with skr".into(), small(Family::Dkm).skr(true)),
            ("the default for a table".into(), FitOptions::new().depth(2)),
        ];
        Family::all().map(preset).into_iter().chain(others).map(|(name, options)| self.compare(name, options))
    }

    fn compare(&self, name: String, options: FitOptions) -> Result<Agreement> {
        let data: Box<dyn BatchSource> = match options.model {
            Some(Family::ConvDkm) => Box::new(IMAGES.images(8)?),
            Some(Family::GraphDkm) => Box::new(NODES.graph(3 * NODES.rows, NODES.rows / 2)?),
            Some(Family::TransformerDkm) => Box::new(Synthetic { rows: 24, columns: 9 }.sequences()?),
            _ => Box::new(TABLE.table()?),
        };
        let mut options = options.device(self.device).precision(self.precision).steps(PLANNED_STEPS).no_check(true);
        let (found, fitted) = self.train(&options, &*data)?;
        options.understudy = Some(self.baseline.clone());
        let (expected, _) = self.train(&options, &*data)?;

        let mut errors: Vec<f64> =
            found.iter().zip(&expected).map(|(found, expected)| error(found, expected)).collect();
        // Prediction is in double precision whatever the training's.
        if self.precision.is_double() {
            let fitted = fitted.with_draws(3)?;
            let on_device = fitted.evaluate(&*data, LEVEL)?.test_ll;
            errors.push(error(&[on_device], &[fitted.with_device(Device::Cpu)?.evaluate(&*data, LEVEL)?.test_ll]));
        }
        let tolerance = match self.precision {
            Precision::F64 => 1e-7,
            Precision::F32 | Precision::Mixed => 1e-2,
            _ => 5e-2,
        };
        Ok(Agreement { name, error: errors.into_iter().fold(0.0, f64::max), tolerance })
    }

    /// The objective of each step and the gradient of the last, with the model that they lead to.
    fn train(&self, options: &FitOptions, data: &dyn BatchSource) -> Result<([Vec<f64>; 2], Fitted)> {
        let mut fit = options.start(data)?;
        let trainer = fit.trainer_mut();
        let objectives = (0..self.steps).map(|_| Ok(trainer.step()?.objective)).collect::<Result<_>>()?;
        Ok(([objectives, trainer.gradient()?], trainer.try_fitted()?))
    }
}

fn small(family: Family) -> FitOptions {
    let options = FitOptions::new().model(family);
    match family {
        Family::ConvDkm => options.depth(8).stages([4, 6, 8]),
        _ => options.inducing(12),
    }
}

fn error(found: &[f64], expected: &[f64]) -> f64 {
    relative_error(aview1(found).insert_axis(Axis(1)), aview1(expected).insert_axis(Axis(1)))
}
