//! The library's errors. Each names the cause, the place and, where there is one, the remedy.

use crate::wording::{Message, Part};
use std::path::{Path, PathBuf};

/// The result of anything in the library that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong. Its `Display` is one line, fit to show to a user, and its [`kind`](Self::kind) tells its sort.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model cannot work as composed. Found before any arithmetic.
    #[error("{0}")]
    Model(String),
    /// The data are malformed, or don't suit the model.
    #[error("{0}")]
    Data(String),
    /// A training or prediction setting is out of range.
    #[error("{0}")]
    Setting(String),
    /// The arithmetic broke down.
    #[error("{0}")]
    Numerical(String),
    /// A spec or model file is not what it should be.
    #[error("{0}")]
    Format(String),
    /// A fault in the model, the data, a setting or a file's form, whose message names a setting as the remedy.
    ///
    /// [`Error::model`], [`Error::data`] and [`Error::setting`] make it. A numerical failure is never one.
    #[error("{message}")]
    #[non_exhaustive]
    Remediable {
        /// Which of those it is.
        kind: ErrorKind,
        /// What it says.
        message: Message,
    },
    /// A file could not be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// "read" or "write".
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        #[source]
        cause: std::io::Error,
    },
}

/// The sort of an [`Error`], for a front end to turn into an exception or an exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The model cannot work as composed.
    Model,
    /// The data are malformed, or don't suit the model.
    Data,
    /// A setting is out of range, or contradicts another.
    Setting,
    /// The arithmetic broke down.
    Numerical,
    /// A spec or model file is not what it should be.
    Format,
    /// A file could not be read or written.
    Io,
}

impl Error {
    /// Which sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Model(_) => ErrorKind::Model,
            Self::Data(_) => ErrorKind::Data,
            Self::Setting(_) => ErrorKind::Setting,
            Self::Numerical(_) => ErrorKind::Numerical,
            Self::Format(_) => ErrorKind::Format,
            Self::Remediable { kind, .. } => *kind,
            Self::Io { .. } => ErrorKind::Io,
        }
    }

    /// A fault in the model, whose [message](crate::message) may name a setting.
    pub fn model(message: impl Into<Message>) -> Self {
        Self::saying(ErrorKind::Model, message.into())
    }

    /// A fault in the data, whose [message](crate::message) may name a setting.
    pub fn data(message: impl Into<Message>) -> Self {
        Self::saying(ErrorKind::Data, message.into())
    }

    /// A fault in a setting, whose [message](crate::message) may name one.
    pub fn setting(message: impl Into<Message>) -> Self {
        Self::saying(ErrorKind::Setting, message.into())
    }

    /// An error of the same kind, whose message `wrap` makes from this one's. One about a file stays as it is.
    #[must_use]
    pub fn wrapped(self, wrap: impl FnOnce(Message) -> Message) -> Self {
        match self.kind() {
            ErrorKind::Io => self,
            kind => Self::saying(kind, wrap(Message::of(self))),
        }
    }

    fn saying(kind: ErrorKind, message: Message) -> Self {
        let is_plain = message.parts().iter().all(|part| matches!(part, Part::Text(_)));
        match kind {
            ErrorKind::Numerical => Self::Numerical(message.to_string()),
            ErrorKind::Model if is_plain => Self::Model(message.to_string()),
            ErrorKind::Data if is_plain => Self::Data(message.to_string()),
            ErrorKind::Setting if is_plain => Self::Setting(message.to_string()),
            ErrorKind::Format if is_plain => Self::Format(message.to_string()),
            _ => Self::Remediable { kind, message },
        }
    }

    /// A failure to read `path`.
    pub fn reading(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { action: "read", path: path.to_owned(), cause }
    }

    /// A failure to write `path`.
    pub fn writing(path: &Path, cause: std::io::Error) -> Self {
        Self::Io { action: "write", path: path.to_owned(), cause }
    }
}

impl From<dkp_tensor::Error> for Error {
    fn from(error: dkp_tensor::Error) -> Self {
        let message = error.to_string();
        match error {
            dkp_tensor::Error::Invalid { .. } => Self::Model(message),
            dkp_tensor::Error::NotPositiveDefinite { .. } | dkp_tensor::Error::NotFinite { .. } => {
                Self::Numerical(message)
            }
            _ => Self::Setting(message),
        }
    }
}
