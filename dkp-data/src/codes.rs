//! Categories of many levels as one input each.

use crate::Dataset;
use crate::appended::Appended;
use dkp_core::{BatchSource, Field, FieldKind};

/// A column with more categories than this costs less as codes than with an input for each.
const MOST_INPUTS: usize = 64;

impl Dataset {
    /// The same table with each column of more than 64 categories as [codes](Field::as_codes), so that neither time nor memory
    /// grows with their number. The default model takes those; a preset needs an input for each category.
    #[must_use]
    pub fn with_codes(self) -> Self {
        self.with_codes_in(|_| true)
    }

    /// The same table with its [groups](Self::with_groups) as a last input, which [only a node that names it](Field::as_group) reads. A
    /// table with under three groups, or with their column among its inputs already, stays as it is.
    #[must_use]
    pub fn with_group_input(self) -> Self {
        let schema = self.schema();
        let is_open =
            |name: &&String| schema.is_plain_table() && schema.columns().iter().all(|(field, _)| field.name() != *name);
        let name = schema.row_columns().group.as_ref().filter(is_open);
        let labels = self.terms.group_labels.as_ref().filter(|labels| labels.len() > 2);
        let Some(((name, labels), codes)) = name.zip(labels).zip(self.row_groups()) else { return self };
        let codes = codes.to_vec();
        let field = Field::fit(name.clone(), FieldKind::Categories(labels.to_vec()), &codes).as_group();
        self.with_last_column(field, Appended::Codes(codes))
    }

    /// [`with_codes`](Self::with_codes), for only the columns whose names are allowed.
    #[must_use]
    pub fn with_codes_in(self, is_allowed: impl Fn(&str) -> bool) -> Self {
        self.coding(|field| field.levels() > MOST_INPUTS && is_allowed(field.name()))
    }

    /// The same table with codes for each column of more than two categories that is chosen.
    #[must_use]
    pub fn coding(self, is_chosen: impl Fn(&Field) -> bool) -> Self {
        let (schema, wants_codes) = (self.schema(), |field: &Field| field.levels() > 2 && is_chosen(field));
        if !schema.is_plain_table() || !schema.fields().iter().any(|it| wants_codes(it) && !it.is_coded()) {
            return self;
        }
        let coded = |field: &Field| if wants_codes(field) { field.as_codes() } else { field.clone() };
        let fields = Vec::from_iter(schema.fields().iter().map(coded));
        let (x, schema) = (self.x.under(schema, &fields), schema.clone().with_fields(fields));
        self.with_inputs(x, schema)
    }
}
