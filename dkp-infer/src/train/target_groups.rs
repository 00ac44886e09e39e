//! Which targets may share the precision of a read-out: those that are known in the same rows.

use crate::{Description, Fitted};
use dkp_core::engine::Signature;
use dkp_core::{BatchSource, Model, Result, Task};
use std::borrow::Cow;
use std::collections::HashMap;

/// A target is patchy if it is missing in more than this share of the rows that have any.
const PATCHY: f64 = 0.1;

/// `signature`, with its patchy targets in `data`, and each of its groups split wherever two are not known in the same rows.
pub(super) fn grouped(signature: Signature, model: &Model, data: &dyn BatchSource) -> Signature {
    let targets = data.targets();
    // Classes are one target, and a read-out that conditions on rows shares nothing.
    if targets.ncols() != signature.targets() || model.conditioning().is_some() {
        return signature;
    }
    let mut firsts = HashMap::new();
    let group = |target: usize| {
        let gaps = targets.column(target).mapv(f64::is_nan);
        *firsts.entry((signature.group_of(target), gaps)).or_insert(target)
    };
    let groups = (0..targets.ncols()).map(group).collect();
    let enough = (1.0 - PATCHY) * data.rows_with_targets().len() as f64;
    let is_patchy = |&target: &usize| (targets.column(target).iter().filter(|y| !y.is_nan()).count() as f64) < enough;
    signature.with_target_groups(groups).with_patchy_targets((0..targets.ncols()).filter(is_patchy).collect())
}

impl Fitted {
    /// A model that predicts the same, and whose targets are [`grouped`] for `data`. Each new group starts with the
    /// parameters of the one that it has left.
    pub(super) fn regrouped(&self, data: &dyn BatchSource) -> Result<Cow<'_, Self>> {
        let old = self.signature();
        let signature = grouped(old.clone(), self.model(), data);
        if signature == *old || old.sampled().is_some() {
            return Ok(Cow::Borrowed(self));
        }
        let part = |group: usize| Task::group_scope(group).map_or(".".into(), |scope| format!(".{scope}."));
        let new_groups = Vec::from_iter((1..old.targets()).filter(|&group| old.group_of(group) != group));
        let source = |path: &str| match new_groups.iter().find(|&&group| path.contains(&part(group))) {
            Some(&group) => path.replace(&part(group), &part(old.group_of(group))),
            None => path.to_owned(),
        };
        let mut parameters = self.model().trace(&signature)?.zeroed_parameters();
        parameters.copy_from(&self.parameters, source)?;
        let description = Description { signature, ..self.description.clone() };
        Ok(Cow::Owned(Self::new(description, parameters, self.options.clone())))
    }
}
