//! A message as a value: text, with the settings that it names kept apart.

use super::phrase::Phrase;
use serde::{Deserialize, Serialize, Serializer};
use std::borrow::Borrow;
use std::cell::Cell;
use std::fmt::{self, Write};
use std::ops::Deref;

/// Makes a [`Message`](crate::Message) as `format!` makes a string, and keeps each setting that it names as data.
///
/// Name an option of a fit with [`option`](crate::wording::option), and any other setting with a
/// [`Phrase`](crate::wording::Phrase). An argument may be another message or an [`Error`](crate::Error), or pass through
/// `format_args!` or `impl Display`: its settings are kept too. Only a `String` loses them, so `format!` and `to_string`
/// leave the library's words for every front end.
///
/// | To make | Write |
/// |---|---|
/// | An error that names no setting | `Error::Setting(format!(..))` |
/// | An error that names one | `Error::setting(message!(..))`, `Error::data` or `Error::model` |
/// | An error of the same kind that says more | `error.wrapped(\|cause\| message!("{path}: {cause}"))` |
/// | A warning | `message!(..)`, or `"plain text".into()` |
///
/// ```
/// use dkp_core::wording::{Phrase, option};
/// use dkp_core::{Error, message};
///
/// let error = Error::setting(message!("the run is too short; raise {}", option("steps")));
/// let shown = message!("fit.toml: {error}");
/// assert_eq!(shown, "fit.toml: the run is too short; raise the option `steps`");
/// assert_eq!(shown.in_terms(Phrase::words, str::to_uppercase), "fit.toml: the run is too short; raise STEPS");
/// ```
#[macro_export]
macro_rules! message {
    ($($arguments:tt)*) => {
        $crate::Message::of(::std::format_args!($($arguments)*))
    };
}

/// What an error or a warning says. It reads and compares as a `str` in the library's words, and a front end shows it
/// [in its own](Self::in_terms). [`message!`] makes one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Message {
    text: String,
    parts: Vec<Part>,
}

/// A stretch of a [`Message`]. It displays in the library's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Part {
    /// Words that are the same in every front end.
    Text(String),
    /// Words that name a setting.
    Phrase(Phrase),
    /// The name of one of the options of a fit.
    Option(String),
}

/// How a message names one of the options of a fit.
pub fn option(name: &str) -> Part {
    Part::Option(name.to_owned())
}

thread_local! {
    /// The part whose words are being written. `Display` passes on only text, so this is how a message learns what it means.
    static BEING_WRITTEN: Cell<Option<Part>> = const { Cell::new(None) };
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::Text(text) => return f.write_str(text),
            Self::Phrase(phrase) => phrase.words(),
            Self::Option(name) => &format!("the option `{name}`"),
        };
        BEING_WRITTEN.set(Some(self.clone()));
        let written = f.write_str(words);
        BEING_WRITTEN.set(None);
        written
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Part::Phrase(*self).fmt(f)
    }
}

impl Write for Message {
    fn write_str(&mut self, words: &str) -> fmt::Result {
        self.text += words;
        match (BEING_WRITTEN.take(), self.parts.last_mut()) {
            (Some(setting), _) => self.parts.push(setting),
            (None, Some(Part::Text(text))) => *text += words,
            (None, _) => self.parts.extend((!words.is_empty()).then(|| Part::Text(words.to_owned()))),
        }
        Ok(())
    }
}

impl Message {
    /// What `shown` displays, with the settings that it names.
    pub fn of(shown: impl fmt::Display) -> Self {
        Self::joined([shown], "")
    }

    /// What each of `pieces` displays, with `separator` between them.
    pub fn joined(pieces: impl IntoIterator<Item = impl fmt::Display>, separator: &str) -> Self {
        let mut message = Self::default();
        for (place, piece) in pieces.into_iter().enumerate() {
            // Only the piece's own `Display` can fail, and then the message is cut short.
            let _ = write!(message, "{}{piece}", if place == 0 { "" } else { separator });
        }
        message
    }

    /// Its text and its settings, in order.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The message with a front end's `words` for each phrase, and its `spelling` of each option's name.
    pub fn in_terms(&self, words: impl Fn(Phrase) -> &'static str, spelling: impl Fn(&str) -> String) -> String {
        let said = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Phrase(phrase) => words(*phrase).to_owned(),
            Part::Option(name) => spelling(name),
        };
        self.parts.iter().map(said).collect()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts.iter().try_for_each(|part| part.fmt(f))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Message {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq<&str> for Message {
    fn eq(&self, text: &&str) -> bool {
        self.text == *text
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::of(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::of(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, ErrorKind};

    fn shouted(message: &Message) -> String {
        message.in_terms(|_| "PHRASE", str::to_uppercase)
    }

    #[test]
    fn settings_are_reworded_and_text_that_looks_like_one_is_not() {
        let column = format!("{} or {}", option("a"), Phrase::GiveEdges);
        let message = message!("{column}: {}, or {}", Phrase::GiveEdges, option("steps"));
        assert_eq!(shouted(&message), format!("{column}: PHRASE, or STEPS"));
        assert_eq!(message.to_string(), format!("{column}: {}, or the option `steps`", Phrase::GiveEdges.words()));
    }

    #[test]
    fn a_wrapped_error_keeps_its_kind_and_its_settings() {
        let error = Error::data(message!("raise {}", option("steps"))).wrapped(|cause| message!("a.csv: {cause}"));
        assert_eq!(error.kind(), ErrorKind::Data);
        assert_eq!(shouted(&message!("error: {error}")), "error: a.csv: raise STEPS");
        assert!(matches!(Error::data("plain"), Error::Data(text) if text == "plain"));
    }
}
