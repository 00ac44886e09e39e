//! A model as two files: `MODEL`, which holds no training row, and `MODEL.rows`, which holds the whole model.
//!
//! The first names the second by its checksum. No system replaces two files at once, so the new rows wait in `MODEL.rows.new`
//! until `MODEL` has been replaced. Wherever a save is cut short, one of the two names then has the rows that `MODEL` asks for.

use super::read::{Contents, read_file};
use super::write::Writer;
use crate::spec::in_file;
use dkp_core::wording::option;
use dkp_core::{Error, Result, message};
use dkp_data::AtomicFile;
use dkp_infer::Fitted;
use std::fs;
use std::path::{Path, PathBuf};

/// The files of the model at some path.
pub(super) struct Pair<'a> {
    model: &'a Path,
    rows: PathBuf,
    waiting: PathBuf,
}

/// `MODEL.rows`, for the model at `path`. If that is a link, it is beside the file that the link leads to.
pub fn rows_path(path: impl AsRef<Path>) -> PathBuf {
    with_ending(&AtomicFile::behind_links(path), "rows")
}

/// `PATH.ENDING`
pub(crate) fn with_ending(path: &Path, ending: impl std::fmt::Display) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{ending}"));
    name.into()
}

impl<'a> Pair<'a> {
    pub fn at(model: &'a Path) -> Self {
        let rows = rows_path(model);
        Self { model, waiting: with_ending(&rows, "new"), rows }
    }

    /// The whole model if its own rows can be read, and otherwise what `MODEL` alone holds.
    pub fn load(&self) -> Result<Fitted> {
        let bytes = read_file(self.model)?;
        let contents = Contents::read(&bytes).map_err(|error| in_file(self.model, error))?;
        let is_own = |path: &&PathBuf| contents.envelope().rows.is_some_and(|wanted| checksum_of(path) == Some(wanted));
        if let Some(path) = [&self.rows, &self.waiting].into_iter().find(is_own) {
            return Contents::read(&read_file(path)?)
                .and_then(|whole| whole.fitted())
                .map_err(|error| in_file(path, error));
        }
        contents.fitted().map_err(|error| in_file(self.model, error))
    }

    /// Refuses a `MODEL.rows` that is something else, which saving would replace.
    fn check(&self) -> Result<()> {
        if AtomicFile::is_stream(self.model) || !self.rows.exists() || checksum_of(&self.rows).is_some() {
            return Ok(());
        }
        let rows = self.rows.display();
        Err(Error::Setting(format!(
            "the model's rows would replace {rows}, which dkp did not write; move it, or name another model"
        )))
    }

    /// Writes `MODEL` with no training row, and `MODEL.rows` if that leaves anything out. A stream gets only the first.
    pub fn save(&self, fitted: &Fitted) -> Result<()> {
        if !fitted.holds_rows() {
            return self.save_as_one(fitted);
        }
        if AtomicFile::is_stream(self.model) {
            let alone = fitted.without_rows()?.ok_or_else(needs_rows)?;
            let checksum = Writer::of_model(fitted).checksum()?;
            return Writer::without_rows(Some(&alone), checksum).save(self.model, AtomicFile::create).map(drop);
        }
        self.check()?;
        AtomicFile::check(self.model)?;
        // An interrupted fit must be saved quickly, and a summary that fails must not lose the model. Both then need their rows.
        let is_hurried = fitted.summary().is_unfinished && fitted.description().kept_rows().is_some();
        let alone = if is_hurried { None } else { fitted.without_rows().ok().flatten() };

        self.settle()?;
        let checksum = Writer::of_model(fitted).save(&self.waiting, AtomicFile::create_private)?;
        let saved = Writer::without_rows(alone.as_ref(), checksum).save(self.model, AtomicFile::create);
        saved.and(self.settle())
    }

    /// Writes the whole model as `MODEL`, and removes the rows of the model that it replaces.
    pub fn save_as_one(&self, fitted: &Fitted) -> Result<()> {
        self.settle()?;
        let has_own_rows = self.wanted().is_some_and(|wanted| checksum_of(&self.rows) == Some(wanted));
        Writer::of_model(fitted).save(self.model, AtomicFile::create)?;
        if has_own_rows {
            fs::remove_file(&self.rows).map_err(|cause| Error::writing(&self.rows, cause))
        } else {
            Ok(())
        }
    }

    /// Puts rows that are waiting in their place if `MODEL` asks for them, and otherwise removes them.
    fn settle(&self) -> Result<()> {
        let Some(checksum) = checksum_of(&self.waiting) else { return Ok(()) };
        let is_wanted = self.wanted() == Some(checksum);
        let settled = if is_wanted { fs::rename(&self.waiting, &self.rows) } else { fs::remove_file(&self.waiting) };
        settled.map_err(|cause| Error::writing(&self.rows, cause))
    }

    /// The checksum of the rows that the file at `MODEL` asks for.
    fn wanted(&self) -> Option<u32> {
        Contents::envelope_of(self.model)?.rows
    }
}

/// What a model file says that its checksum is; `None` for anything else.
fn checksum_of(path: &Path) -> Option<u32> {
    Some(Contents::envelope_of(path)?.checksum)
}

/// Refuses a path at which [`Pair::save`] could not put a model and its rows.
pub(crate) fn check_destination(path: &Path, needs_its_rows: bool) -> Result<()> {
    if needs_its_rows && AtomicFile::is_stream(path) { Err(needs_rows()) } else { Pair::at(path).check() }
}

fn needs_rows() -> Error {
    Error::setting(message!(
        "this model cannot predict without its training rows, which need a file of their own; name a file for it, or send them too with {}",
        option("with_rows")
    ))
}
