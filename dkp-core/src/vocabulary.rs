//! The tokens that a model of sequences knows.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// What text is cut into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TokenKind {
    /// Each character, as for DNA, proteins and SMILES. Case counts.
    Characters,
    /// Each word in lower case and each mark of punctuation, by Unicode's rules.
    Words,
}

impl FromStr for TokenKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = |_| Error::Setting(format!("there are no tokens `{text}`; use characters or words"));
        serde_json::from_value(text.into()).map_err(unknown)
    }
}

/// The tokens of a column of sequences. Number 0 is padding, 1 is any token that is not known, and the known ones follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    kind: TokenKind,
    longest: usize,
    tokens: Vec<String>,
}

impl Vocabulary {
    /// The number of every token that is not known. An empty sequence is read as one such token.
    pub const UNKNOWN: u32 = 1;
    /// The number of the first known token.
    pub const FIRST: u32 = 2;

    /// The vocabulary of these `tokens`, for sequences of at most `longest` of them.
    pub fn new(kind: TokenKind, longest: usize, tokens: Vec<String>) -> Self {
        Self { kind, longest, tokens }
    }

    /// What text is cut into.
    pub fn kind(&self) -> TokenKind {
        self.kind
    }

    /// The most tokens in a sequence that the model takes.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// The known tokens, in the order of their numbers.
    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }

    /// The known token with this number.
    pub fn token(&self, number: u32) -> Option<&str> {
        self.tokens.get(number.checked_sub(Self::FIRST)? as usize).map(String::as_str)
    }

    /// The layout of a batch of such sequences.
    pub fn layout(&self) -> crate::Layout {
        crate::Layout::Sequences { length: self.longest, vocabulary: self.tokens.len() + Self::FIRST as usize }
    }
}
