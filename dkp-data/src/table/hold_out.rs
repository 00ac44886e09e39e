//! Reads the columns that say how rows may be held out: each row's group, and its place in time.

use super::Table;
use super::collect::{Collector, Role};
use super::rows::Record;
use crate::row_terms::RowTerms;
use dkp_core::{Result, RowColumns};
use ndarray::Array1;

#[derive(Default)]
pub(super) struct HoldOutReader {
    group: Option<Collector>,
    order: Option<Collector>,
}

impl std::fmt::Debug for HoldOutReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HoldOutReader").finish_non_exhaustive()
    }
}

impl HoldOutReader {
    pub fn new(table: &Table, names: &RowColumns) -> Result<Self> {
        let collector = |name: &Option<String>, role| -> Result<_> {
            name.as_deref().map(|name| Ok(Collector::new(table, table.find(name)?, role))).transpose()
        };
        Ok(Self { group: collector(&names.group, Role::Groups)?, order: collector(&names.order_by, Role::Order)? })
    }

    /// A row that has no target is never held out, so its cells may be missing.
    pub fn read(&mut self, table: &Table, record: &Record, has_target: bool) -> Result<()> {
        for collector in self.group.iter_mut().chain(&mut self.order) {
            collector.read(table, record)?;
            if let Some(value) = collector.values.last_mut().filter(|value| value.is_nan()) {
                if has_target {
                    return Err(table.cell_error(
                        record,
                        collector.column,
                        "the value is missing; fill it in or remove the row",
                    ));
                }
                *value = 0.0;
            }
        }
        match self.order.as_ref().filter(|order| order.holds_words()) {
            Some(order) => Err(table.cell_error(record, order.column, "words have no order; use numbers or dates")),
            None => Ok(()),
        }
    }

    pub fn add_to(self, terms: RowTerms) -> RowTerms {
        let group_labels = self.group.as_ref().and_then(Collector::words).map(Into::into);
        let [groups, order] = [self.group, self.order].map(|collector| Some(Array1::from(collector?.values)));
        RowTerms { groups, group_labels, order, ..terms }
    }
}
