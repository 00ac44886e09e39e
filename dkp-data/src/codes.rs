//! Categories of many levels as one input each.

use crate::Dataset;
use dkp_core::{BatchSource, Field, Layout};

/// A column with more categories than this costs less as codes than with an input for each.
const MOST_INPUTS: usize = 64;

impl Dataset {
    /// The same table with each column of more than 64 categories as [codes](Field::as_codes), so that neither time nor memory
    /// grows with their number. The default model takes those; a preset needs an input for each category.
    #[must_use]
    pub fn with_codes(self) -> Self {
        self.with_codes_in(|_| true)
    }

    /// [`with_codes`](Self::with_codes), for only the columns whose names are allowed.
    #[must_use]
    pub fn with_codes_in(self, is_allowed: impl Fn(&str) -> bool) -> Self {
        let (schema, wants_codes) =
            (self.schema(), |field: &Field| field.levels() > MOST_INPUTS && is_allowed(field.name()));
        if schema.layout() != Layout::Points || !schema.fields().iter().any(|it| wants_codes(it) && !it.is_coded()) {
            return self;
        }
        let coded = |field: &Field| if wants_codes(field) { field.as_codes() } else { field.clone() };
        let fields = Vec::from_iter(schema.fields().iter().map(coded));
        let (x, schema) = (self.x.under(schema, &fields), schema.clone().with_fields(fields));
        self.with_inputs(x, schema)
    }
}
