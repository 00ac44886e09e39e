//! The columns that say something of each row, but are neither inputs nor targets.

use serde::{Deserialize, Serialize};

/// The names of the columns that weigh, offset, censor, group or order the rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RowColumns {
    /// How much each row counts beside the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<String>,
    /// How many equal rows each one stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<String>,
    /// What is added to the latent function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
    /// What the mean is proportional to. Its logarithm is added to the offset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<String>,
    /// Yes where the true target is at most the one recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_censored: Option<String>,
    /// Yes where the true target is at least the one recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right_censored: Option<String>,
    /// Where it has a value, the true target lies between the one recorded and this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub censored_up_to: Option<String>,
    /// What rows that are held out together have in common.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The time, by which the latest rows are held out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_by: Option<String>,
    /// Which of several graphs a node is in, if each graph has one target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
    /// What the edges of those graphs call each node, if there are edges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

impl RowColumns {
    /// Whether no column is named.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The name of the offset, or else of the exposure, if rows have either.
    pub fn offset_name(&self) -> Option<&str> {
        self.offset.as_deref().or(self.exposure.as_deref())
    }
}
