//! What pandas says of its frame, in a Parquet or Arrow file.

use arrow_schema::Schema;
use serde_json::Value;

/// It says nothing if another program wrote the file.
#[derive(Debug, Default)]
pub(super) struct Pandas(Value);

impl Pandas {
    pub fn of(schema: &Schema) -> Self {
        Self(schema.metadata().get("pandas").and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
    }

    /// Whether the column is the frame's index, or a level of it.
    pub fn is_index(&self, name: &str) -> bool {
        self.0["index_columns"].as_array().is_some_and(|names| names.iter().any(|index| index == name))
    }

    /// Whether the column held text or categories.
    pub fn holds_words(&self, name: &str) -> bool {
        let column =
            self.0["columns"].as_array().and_then(|all| all.iter().find(|column| column["field_name"] == name));
        column
            .is_some_and(|column| matches!(column["pandas_type"].as_str(), Some("categorical" | "unicode" | "object")))
    }
}
