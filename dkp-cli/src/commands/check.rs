//! `dkp check`

use crate::output::{print, printable};
use dkp_models::Result;
use dkp_models::front_end::DeviceCheck;
use dkp_models::prelude::*;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp check --device cuda
  dkp check --device cuda --precision tf32")]
pub struct Args {
    /// The hardware to test; cuda is the first NVIDIA GPU
    #[arg(long, value_name = "cpu|cuda", default_value_t = Device::Cuda)]
    device: Device,
    /// The precisions to test, with commas between them
    #[arg(long, value_name = "f64|f32|tf32", value_delimiter = ',', default_value = "f64,f32,tf32")]
    precision: Vec<Precision>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let name = printable(&self.device.open()?);
        print(format_args!("Comparing the {name} with the CPU. An error is a share of the largest value."))?;
        print(format_args!("{:<6}{:>9}{:>11}", "", "error", "tolerance"))?;
        let (mut compared, mut failed) = (0, 0);
        for &precision in &self.precision {
            let check = DeviceCheck::new(self.device, precision);
            for agreement in check.ops()?.into_iter().map(Ok).chain(check.presets()) {
                let agreement = agreement?;
                let verdict = if agreement.holds() { "ok" } else { "FAILED" };
                let (precision, error, tolerance) = (precision.to_string(), agreement.error, agreement.tolerance);
                print(format_args!("{precision:<6}{error:>9.1e}{tolerance:>11.0e}  {verdict:<8}{}", agreement.name))?;
                compared += 1;
                failed += usize::from(!agreement.holds());
            }
        }
        if failed > 0 {
            return Err(Error::Numerical(format!(
                "{failed} of {compared} comparisons failed, so do not trust the {name}; try another driver, or use the CPU"
            )));
        }
        print(format_args!("All {compared} comparisons agree."))
    }
}
