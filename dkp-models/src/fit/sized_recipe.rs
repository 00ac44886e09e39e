//! The recipe for images on a GPU, under a limit on the time: the largest convolutional DKM that the time can train.

use super::options::FitOptions;
use super::preset_recipe::PresetRecipe;
use crate::defaults::Defaults;
use crate::preset::Family;
use dkp_auto::{Choice, Plan, Recipe, Screening, Trials};
use dkp_core::{BatchSource, Device, Result};
use std::time::Duration;

/// The inducing points in the first stage, from the smallest published size to the largest.
const SIZES: [usize; 6] = [16, 32, 64, 128, 256, 512];
/// All those sizes were published at this depth.
const DEPTH: usize = 20;
/// A size is taken only if the time allows it this many passes over the images. The smallest size takes about as many to do well.
const FEWEST_EPOCHS: f64 = 30.0;
/// Few images are passed over in so few steps that it needs this many of those too.
const FEWEST_STEPS: f64 = 4_000.0;

#[derive(Debug)]
pub(super) struct SizedRecipe {
    options: FitOptions,
    time: Duration,
}

impl SizedRecipe {
    /// `None` unless the options leave the size open, and only the time limits their run on a GPU.
    pub fn new(options: &FitOptions, data: &dyn BatchSource) -> Option<Self> {
        let is_preset = options.spec.is_none() && options.family(&Defaults::new(data)) == Family::ConvDkm;
        let is_open = [options.inducing, options.steps, options.epochs] == [None; 3] && options.stages.is_none();
        let is_on_card = options.device.is_some_and(Device::is_card);
        let time = options.time.filter(|_| is_preset && is_open && is_on_card)?;
        Some(Self { options: options.clone().depth(options.depth.unwrap_or(DEPTH)), time })
    }
}

impl Recipe for SizedRecipe {
    fn candidates(&self, data: &dyn BatchSource) -> Result<Vec<Plan>> {
        let of_size = |size| PresetRecipe(self.options.clone().inducing(size)).candidates(data);
        Ok(SIZES.into_iter().map(of_size).collect::<Result<Vec<_>>>()?.concat())
    }

    fn screening(&self) -> Screening {
        PresetRecipe(self.options.clone()).screening()
    }

    fn choose(&self, candidates: &[Plan], trials: &mut Trials<'_>) -> Result<Choice> {
        let stages = |size: usize| format!("{size}/{}/{} inducing points", 2 * size, 4 * size);
        let mut chosen = (SIZES[0], &candidates[0]);
        for (size, plan) in SIZES.into_iter().zip(candidates).skip(1) {
            // A size that the GPU has no room for has no pace.
            let Some(pace) = trials.pace(&stages(size), plan) else { break };
            let steps = self.time.div_duration_f64(pace.step);
            if steps < FEWEST_STEPS.max(FEWEST_EPOCHS * pace.steps_per_epoch as f64) {
                break;
            }
            chosen = (size, plan);
        }
        let remark = format!("For this time on this GPU, the model has {}.", stages(chosen.0));
        Ok(Choice::untried(chosen.1.clone()).with_remark(remark))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::run::FitEvent;
    use crate::front_end::Synthetic;
    use std::ops::ControlFlow;

    /// The points in the first stage once the trials have ended or reached the third size, and what the user was told.
    fn choice(options: FitOptions) -> (usize, Option<String>) {
        let data = Synthetic { rows: 4, columns: 1 }.images(4).unwrap();
        let mut options = options.depth(8);
        options.understudy = Some(Default::default());
        let (mut fit, mut remark) = (options.start(&data).unwrap(), None);
        fit.run(|event| match event {
            FitEvent::Trial(title, _) if title.starts_with("32/") => ControlFlow::Continue(()),
            FitEvent::Chosen(sentence) => {
                remark = Some(sentence.to_owned());
                ControlFlow::Break(())
            }
            _ => ControlFlow::Break(()),
        })
        .unwrap();
        (fit.trainer().parameters().get("input.taps.0").unwrap().ncols(), remark)
    }

    #[test]
    fn only_a_time_on_a_card_chooses_a_size_that_was_left_open() {
        let on_card = |time| FitOptions::new().device(Device::Cuda).time(time);
        let (instant, year) = (Duration::from_nanos(1), Duration::from_secs(365 * 86_400));
        let (size, remark) = choice(on_card(instant));
        assert!(size == 16 && remark.unwrap().contains("16/32/64 inducing points"));
        assert_eq!(choice(on_card(year)).0, 32);
        assert_eq!(choice(on_card(year).inducing(4)), (4, None));
        assert_eq!(choice(on_card(year).epochs(9)), (32, None));
        assert_eq!(choice(on_card(year).device(Device::Cpu)), (32, None));
    }
}
