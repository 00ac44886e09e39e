//! Why a table cannot be read.

use crate::wording::did_you_mean;
use serde::de;
use std::fmt;

/// Why a table cannot be read. It displays with the nearest known name.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// No component or variant has this name.
    UnknownType {
        /// The name that was given.
        name: String,
        /// The names that are registered.
        known: &'static [&'static str],
    },
    /// No setting has this name.
    UnknownField {
        /// The name that was given.
        name: String,
        /// The names of the settings.
        known: &'static [&'static str],
    },
    /// Anything else, in serde's words.
    Other(String),
}

impl Cause {
    /// What is wrong, with each known name as `spelling` gives it.
    pub fn describe(&self, spelling: fn(&str) -> &str) -> String {
        let (what, name, known) = match self {
            Self::UnknownType { name, known } => ("type", name, known),
            Self::UnknownField { name, known } => ("field", name, known),
            Self::Other(text) => return text.clone(),
        };
        let known = known.iter().map(|known| spelling(known));
        let expected = match &Vec::from_iter(known.clone().map(|known| format!("`{known}`")))[..] {
            [] => format!("there are no {what}s"),
            few @ ([_] | [_, _]) => format!("expected {}", few.join(" or ")),
            many => format!("expected one of {}", many.join(", ")),
        };
        format!("unknown {what} `{name}`{}, {expected}", did_you_mean(name, known))
    }

    /// The same cause, as an error of another reader.
    pub(crate) fn raised<E: de::Error>(self) -> E {
        match self {
            Self::UnknownType { name, known } => E::unknown_variant(&name, known),
            Self::UnknownField { name, known } => E::unknown_field(&name, known),
            Self::Other(text) => E::custom(text),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(|name| name))
    }
}

impl std::error::Error for Cause {}

impl de::Error for Cause {
    fn custom<T: fmt::Display>(text: T) -> Self {
        Self::Other(text.to_string())
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownType { name: name.to_owned(), known }
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownField { name: name.to_owned(), known }
    }
}
