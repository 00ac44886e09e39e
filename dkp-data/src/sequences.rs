//! Text as the numbers of its tokens.

use crate::Dataset;
use crate::inputs::Inputs;
use crate::storage::{Storage, Stored};
use dkp_core::{BatchSource, Error, Field, FieldKind, Message, Result, Schema, TokenKind, Vocabulary, limits, message};
use ndarray::Array2;
use std::collections::{BTreeSet, HashMap};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// A rarer token is taken as unknown, which also teaches the model what to make of those.
const LEAST_COUNT: usize = 2;
const MOST_TOKENS: usize = 30_000;
/// A model takes sequences twice as long as its longest, and at least this long.
const LEAST_LIMIT: usize = 512;
/// The most unseen tokens that are remembered, to be named.
const REMEMBERED: usize = 100;

/// The numbers of one sequence's tokens. There is always at least one.
pub(crate) type Numbers = Stored<u32>;

/// Words if most of the texts have white space within them, and otherwise characters.
pub(crate) fn usual_kind<'a>(texts: impl Iterator<Item = &'a str>) -> TokenKind {
    let (mut spaced, mut all) = (0, 0);
    for text in texts.map(str::trim).filter(|text| !text.is_empty()) {
        spaced += usize::from(text.contains(char::is_whitespace));
        all += 1;
    }
    if 2 * spaced > all { TokenKind::Words } else { TokenKind::Characters }
}

/// Gives tokens their numbers.
#[derive(Debug)]
pub(crate) struct Tokeniser {
    kind: TokenKind,
    longest: usize,
    numbers: HashMap<String, u32>,
    /// Whether each new token gets a number of its own.
    is_learning: bool,
    /// Whether the known tokens are all in one case, so that case can say nothing.
    ignores_case: bool,
    /// The sequences so far that were empty, and those that had unseen tokens.
    empty: usize,
    with_unseen: usize,
    unseen: BTreeSet<String>,
}

impl Tokeniser {
    /// One that gathers a vocabulary.
    pub fn learning(kind: TokenKind) -> Self {
        Self { is_learning: true, ..Self::of(&Vocabulary::new(kind, limits::TOKENS, Vec::new())) }
    }

    pub fn of(vocabulary: &Vocabulary) -> Self {
        let has = |case: fn(char) -> bool| vocabulary.tokens().iter().any(|token| token.contains(case));
        Self {
            kind: vocabulary.kind(),
            longest: vocabulary.longest(),
            numbers: vocabulary.tokens().iter().cloned().zip(Vocabulary::FIRST..).collect(),
            is_learning: false,
            ignores_case: !(has(char::is_lowercase) && has(char::is_uppercase)),
            empty: 0,
            with_unseen: 0,
            unseen: BTreeSet::new(),
        }
    }

    /// The numbers of a text's tokens, or why it is refused.
    pub fn encode(&mut self, text: &str) -> std::result::Result<Vec<u32>, String> {
        let text: String = text.trim().nfc().collect();
        let (text, name) = match self.kind {
            TokenKind::Words => (text.to_lowercase().replace('’', "'"), "words"),
            _ => (text, "characters"),
        };
        let tokens: Vec<&str> = match self.kind {
            TokenKind::Words => text.split_word_bounds().filter(|word| !word.trim().is_empty()).collect(),
            _ => text.split_inclusive(|_| true).collect(),
        };
        if tokens.len() > self.longest {
            let (count, limit) = (tokens.len(), self.longest);
            return Err(format!(
                "the sequence has {count} {name}, and the limit is {limit}; shorten it, or leave it out"
            ));
        }
        if tokens.is_empty() {
            self.empty += 1;
            return Ok(vec![Vocabulary::UNKNOWN]);
        }
        let numbers: Vec<u32> = tokens.into_iter().map(|token| self.number(token)).collect();
        self.with_unseen += usize::from(numbers.contains(&Vocabulary::UNKNOWN));
        Ok(numbers)
    }

    fn number(&mut self, token: &str) -> u32 {
        if let Some(&number) = self.numbers.get(token) {
            return number;
        }
        if self.is_learning {
            let number = Vocabulary::FIRST + self.numbers.len() as u32;
            self.numbers.insert(token.to_owned(), number);
            return number;
        }
        let other_cases = [token.to_uppercase(), token.to_lowercase()];
        let known = other_cases.iter().filter(|_| self.ignores_case).find_map(|other| self.numbers.get(other));
        if known.is_none() && self.unseen.len() < REMEMBERED {
            self.unseen.insert(token.to_owned());
        }
        known.copied().unwrap_or(Vocabulary::UNKNOWN)
    }

    /// The field `name`, with every token that has been met in these sequences.
    pub fn field(&self, name: String, sequences: &[Numbers]) -> Field {
        let mut tokens = vec![String::new(); self.numbers.len()];
        for (token, number) in &self.numbers {
            tokens[(number - Vocabulary::FIRST) as usize].clone_from(token);
        }
        let longest = sequences.iter().map(Stored::len).max().unwrap_or(0);
        let limit = (2 * longest).clamp(LEAST_LIMIT, limits::TOKENS);
        Field::fit(name, FieldKind::Sequence(Vocabulary::new(self.kind, limit, tokens)), &[])
    }

    /// What a person should know of the sequences so far, which are those of the column `name`.
    pub fn warnings(&self, name: &str) -> Vec<Message> {
        let mut warnings = Vec::new();
        if self.empty > 0 {
            warnings
                .push(message!("{} sequence(s) in `{name}` are empty, and are read as one unknown token", self.empty));
        }
        if self.with_unseen > 0 {
            let (count, unseen) = (self.with_unseen, crate::table::listed(&Vec::from_iter(&self.unseen), 5));
            warnings.push(message!("{count} sequence(s) in `{name}` have tokens that the model does not know, and takes as unknown: {unseen}"));
        }
        warnings
    }
}

impl Dataset {
    /// Makes each row a sequence, with the inputs that it has now beside it. `kind` is by default words where most texts have spaces.
    ///
    /// ```
    /// use dkp_core::BatchSource;
    /// use dkp_data::Dataset;
    ///
    /// let data = Dataset::new(ndarray::array![[20.0], [37.0]], ndarray::array![[0.1], [0.9]])?;
    /// let data = data.with_sequences(["GATTACA", "TAG"], None)?;
    /// assert_eq!(data.schema().sequence().unwrap().1.tokens(), ["A", "T", "G"]);
    /// # Ok::<(), dkp_core::Error>(())
    /// ```
    pub fn with_sequences(
        self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        kind: Option<TokenKind>,
    ) -> Result<Self> {
        let texts = Vec::from_iter(texts);
        if texts.len() != self.rows() || !self.schema.is_plain_table() || self.schema.group().is_some() {
            return Err(Error::Data(format!(
                "a table of {} rows takes as many sequences, once; {} were given",
                self.rows(),
                texts.len()
            )));
        }
        let mut tokeniser = Tokeniser::learning(kind.unwrap_or_else(|| usual_kind(texts.iter().map(AsRef::as_ref))));
        let sequences = encode_all(&mut tokeniser, &texts)?;
        let field = tokeniser.field("sequence".into(), &sequences);
        let x = self.x.clone().with_sequences(sequences, field.width());
        let others = self.schema.columns().into_iter().map(|(field, _)| field);
        let schema = with_sequence_last(self.schema.clone(), others.chain([field]).collect());
        Ok(self.with_inputs(x, schema).trimming_vocabulary())
    }

    /// Sequences with no other input, and the targets of `self`, whose inputs are dropped; see [`with_sequences`](Self::with_sequences).
    pub fn with_sequences_only(
        self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        kind: Option<TokenKind>,
    ) -> Result<Self> {
        let x = Inputs::Whole(Array2::zeros((self.rows(), 0)));
        let schema = self.schema.clone().with_fields(Vec::new());
        self.with_inputs(x, schema).with_sequences(texts, kind)
    }

    /// The inputs with which a model of `schema` predicts these sequences. `others` has their other inputs, or no columns.
    pub fn sequence_inputs(
        schema: &Schema,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        others: ndarray::ArrayView2<'_, f64>,
    ) -> Result<Array2<f64>> {
        let (_, vocabulary) = schema.sequence().ok_or_else(|| Error::Data("the model takes no sequences".into()))?;
        let sequences = encode_all(&mut Tokeniser::of(vocabulary), &Vec::from_iter(texts))?;
        let needed = (sequences.len(), schema.inputs().len() - vocabulary.longest());
        if others.dim() != needed && (needed.1 > 0 || !others.is_empty()) {
            return Err(Error::Data(format!("the other inputs must be {needed:?}, not {:?}", others.dim())));
        }
        let others = Inputs::Whole(Array2::from_shape_fn(needed, |at| others[at]));
        Ok(others.with_sequences(sequences, vocabulary.longest()).written_out())
    }

    /// Keeps only the tokens that these rows have at least twice, the commonest first, and takes the rest as unknown.
    #[must_use]
    pub fn trimming_vocabulary(self) -> Self {
        let (Inputs::Sequences { others, sequences, length, .. }, Some((name, old))) =
            (&self.x, self.schema.sequence())
        else {
            return self;
        };
        let mut counts = vec![0; old.tokens().len() + Vocabulary::FIRST as usize];
        sequences.iter().flat_map(Stored::read).for_each(|number| counts[number as usize] += 1);
        let mut kept =
            Vec::from_iter((Vocabulary::FIRST..counts.len() as u32).filter(|&it| counts[it as usize] >= LEAST_COUNT));
        kept.sort_by_key(|&number| (std::cmp::Reverse(counts[number as usize]), old.token(number)));
        kept.truncate(MOST_TOKENS);

        let mut renumbered = vec![Vocabulary::UNKNOWN; counts.len()];
        kept.iter().zip(Vocabulary::FIRST..).for_each(|(&old, new)| renumbered[old as usize] = new);
        let renumber = |numbers: &Numbers| {
            self.storage.keep(&Vec::from_iter(numbers.read().into_iter().map(|number| renumbered[number as usize])))
        };
        let x = (**others).clone().with_sequences(sequences.iter().map(renumber).collect(), *length);

        let tokens = kept.iter().filter_map(|&number| old.token(number)).map(str::to_owned).collect();
        let mut fields = self.schema.fields().to_vec();
        fields.pop();
        fields.push(Field::fit(
            name.to_owned(),
            FieldKind::Sequence(Vocabulary::new(old.kind(), *length, tokens)),
            &[],
        ));
        let schema = with_sequence_last(self.schema.clone(), fields);
        self.with_inputs(x, schema)
    }
}

/// `schema` with these fields, and with the layout of the last if that holds sequences.
pub(crate) fn with_sequence_last(schema: Schema, fields: Vec<Field>) -> Schema {
    let schema = schema.with_fields(fields);
    let layout = schema.sequence().map_or(schema.layout(), |(_, vocabulary)| vocabulary.layout());
    schema.with_layout(layout)
}

fn encode_all(tokeniser: &mut Tokeniser, texts: &[impl AsRef<str>]) -> Result<Vec<Numbers>> {
    let located = |row: usize, fault: String| Error::Data(format!("row {}: {fault}", row + 1));
    let encode = |(row, text): (usize, &str)| {
        let numbers = tokeniser.encode(text).map_err(|fault| located(row, fault))?;
        Ok(Storage::default().keep(&numbers))
    };
    texts.iter().map(AsRef::as_ref).enumerate().map(encode).collect()
}
