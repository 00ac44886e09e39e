//! `dkp fit`

use crate::data;
use crate::flags::{Choice, ColumnFlags, DataFlags, ModelFlags, RunFlags, span};
use crate::output::{check_distinct, note, warn};
use crate::training::{Checkpoints, train, was_interrupted};
use dkp_models::Result;
use dkp_models::prelude::*;
use std::path::PathBuf;
use std::time::Duration;

const IMAGES: &str = "Images and graphs";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp fit train.csv --target strength -o model.dkp
  dkp fit trial.xlsx --target yield --ignore plot,notes --time 2m -o model.dkp
  dkp fit more-rows.csv --from model.dkp -o refitted.dkp
  dkp fit photos/ --crop 2 --flip --epochs 30 -o model.dkp
  dkp fit nodes.csv --target label --edges edges.csv --id id --split-column split -o model.dkp")]
pub struct Args {
    #[command(flatten)]
    columns: ColumnFlags,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Start from this model, with its columns and its spec: a quick refit after rows were added
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["ColumnFlags", "ModelFlags"])]
    from: Option<PathBuf>,
    /// Go on from MODEL.checkpoint, if there is one, to the result that an unbroken run would have had
    #[arg(long)]
    resume: bool,
    /// How often to save MODEL.checkpoint; with images, it is also saved after each epoch
    #[arg(long, value_name = "SPAN", value_parser = span, default_value = "30s")]
    checkpoint_every: Duration,
    #[command(flatten)]
    data: DataFlags,
    /// Train on random crops, by moving each image up to this many pixels
    #[arg(long, value_name = "PIXELS", default_value_t = 0, help_heading = IMAGES)]
    crop: usize,
    /// Train on images that are flipped left to right half of the time
    #[arg(long, help_heading = IMAGES)]
    flip: bool,
    /// Only centre and scale the images, with no ZCA whitening
    #[arg(long, help_heading = IMAGES)]
    no_whitening: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let choice = self.model.choose()?;
        check_distinct(&self.output, &self.data.files(self.model.spec.as_ref()))?;
        // Find a path that cannot be written now, and not after the fit.
        drop(AtomicFile::create(&self.output)?);

        let earlier = self.from.as_ref().map(Fitted::load).transpose()?;
        let (data, summary) = self.read(&choice, earlier.as_ref())?;
        let (data, defaults) = (&*data, Defaults::new(&*data));
        let (model, engine) = match &earlier {
            Some(earlier) => (earlier.model().clone(), defaults.warm_engine()),
            None => {
                let model = choice.suited(&defaults)?;
                let engine = choice.engine(&model, Some(&defaults))?;
                (model, engine)
            }
        };
        let (engine, mut checkpoints) =
            (self.run.configure(engine), Checkpoints::beside(&self.output, "", self.checkpoint_every));
        checkpoints.by_epoch = self.data.are_images();
        let mut trainer = match &earlier {
            _ if self.resume && checkpoints.path.exists() => checkpoints.resume(&engine, &model, data)?,
            Some(earlier) => engine.warm_trainer(earlier, data)?,
            None => engine.trainer(&model, data)?,
        };
        summary.iter().for_each(note);
        choice.warn_of_unused(&defaults);
        note(format_args!(
            "The fit takes about {:.0} MB of memory, beside the data.",
            (trainer.bytes() as f64 / 1e6).ceil()
        ));

        let result = train(&mut trainer, "fit", self.run.profile, Some(&checkpoints));
        let (fitted, seconds, is_finished) = (trainer.fitted(), trainer.elapsed().as_secs_f64(), trainer.is_finished());
        drop(trainer);
        self.save(&fitted, result, seconds)?;
        if was_interrupted() && !is_finished {
            note("The fit was interrupted. To go on with it, give the same command with --resume.");
        } else {
            checkpoints.remove();
        }
        Ok(())
    }

    /// The data, and some lines on how they were read.
    fn read(&self, choice: &Choice, earlier: Option<&Fitted>) -> Result<(Box<dyn BatchSource>, Vec<String>)> {
        if self.data.are_images() {
            let images = data::labelled(&self.data)?.cropped(self.crop);
            let images = if self.flip { images.flipped() } else { images };
            let images = match earlier {
                Some(earlier) => images.like(earlier.schema())?,
                None if self.no_whitening => images,
                None => images.whitened(),
            };
            let (count, schema) = (images.rows(), images.schema());
            let size = if let Layout::Image { height, width } = schema.layout() { [width, height] } else { [1, 1] };
            let (channels, classes) =
                (schema.inputs().len() / size[0] / size[1], schema.classes().unwrap_or_default().len());
            let line = format!(
                "Read {count} image(s) of {}×{}, with {channels} channel(s), in {classes} classes.",
                size[0], size[1]
            );
            return Ok((Box::new(images), vec![line]));
        }
        if self.crop > 0 || self.flip || self.no_whitening {
            warn("--crop, --flip and --no-whitening have no effect on a table");
        }
        if let Some(earlier) = earlier {
            let data = data::like(&self.data, earlier.schema(), "train")?;
            let line = format!("Read {} row(s); the model was fitted to {}.", data.rows(), earlier.signature().rows());
            return Ok((data, vec![line]));
        }
        let (table, lines) = data::training_table(&self.data, &self.columns, choice.wants_classes())?;
        Ok((Box::new(table), lines))
    }

    /// Saves the model, even of a run that failed, if it took a good step.
    fn save(&self, fitted: &Fitted, result: Result<()>, seconds: f64) -> Result<()> {
        let (summary, path) = (fitted.summary(), self.output.display());
        if result.is_ok() || summary.objective.is_some() {
            fitted.save(&self.output)?;
        }
        result.map_err(|error| match summary.objective {
            Some(_) => Error::Numerical(format!("{error} (the last good state is saved in {path})")),
            None => error,
        })?;
        if summary.rolled_back > 0 {
            warn(format_args!("{} step(s) were not finite, and were rolled back", summary.rolled_back));
        }
        let objective =
            summary.objective.map(|objective| format!(", objective {objective:.3} a row")).unwrap_or_default();
        note(format_args!("Took {} step(s) in {seconds:.1} s{objective}. Saved {path}.", summary.steps));
        Ok(())
    }
}
