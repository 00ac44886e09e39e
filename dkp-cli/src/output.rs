//! Where results and messages go.

use crate::wording::with_flags;
use dkp_models::AtomicFile;
use dkp_models::Result;
use dkp_models::prelude::Error;
use dkp_models::wording::visible;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub use dkp_models::front_end::{abridged, rounded};

pub const STANDARD_OUTPUT: &str = "standard output";

static IS_SILENT: AtomicBool = AtomicBool::new(false);

/// From now on nothing is written, since another process speaks for this one.
pub fn fall_silent() {
    IS_SILENT.store(true, SeqCst);
}

pub fn is_silent() -> bool {
    IS_SILENT.load(SeqCst)
}

/// Writes a result to standard output, with a line end. Names from a user's file cannot steer the terminal.
pub fn print(text: impl Display) -> Result<()> {
    if is_silent() {
        return Ok(());
    }
    writeln!(io::stdout(), "{}", visible(&text.to_string()))
        .map_err(|cause| Error::writing(STANDARD_OUTPUT.as_ref(), cause))
}

/// Writes one line to standard error, with flags for the settings that it names. Names from a user's file cannot break
/// the line or steer the terminal.
pub fn note(message: impl Display) {
    if is_silent() {
        return;
    }
    drop(writeln!(io::stderr(), "{}", printable(&with_flags(message))));
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// [`visible`], and on one line.
pub fn printable(text: &str) -> String {
    visible(&text.replace(['\n', '\r', '\t'], " "))
}

/// Refuses an output that would replace one of the command's own inputs.
pub fn check_distinct(output: &Path, inputs: &[&Path]) -> Result<()> {
    let target = std::fs::canonicalize(output).ok().filter(|target| target.is_file());
    if target.is_some() && inputs.iter().any(|input| std::fs::canonicalize(input).ok() == target) {
        return Err(Error::Setting(format!(
            "{} is an input too, and would be lost; choose another name for -o",
            output.display()
        )));
    }
    Ok(())
}

/// The file that a flag names, unless that is absent or `-`, which both mean standard output.
pub fn file_named(output: Option<&Path>) -> Option<&Path> {
    output.filter(|path| *path != Path::new("-"))
}

/// The path that `-o` names, where `-` is standard output.
pub fn destination(output: &Path) -> &Path {
    file_named(Some(output)).unwrap_or(Path::new(AtomicFile::STANDARD_OUTPUT))
}
