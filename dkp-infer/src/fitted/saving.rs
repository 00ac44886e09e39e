//! A fitted model as text and tensors, which is what a model file holds.
//!
//! The text is the heaviest member's description, with its `weight` and `posterior`, the `summary`, any `experiments`, the other `members`, and
//! any `specialists`, which are models in the same form.

use super::mixture::{Fitted, Part};
use super::summary::Summary;
use crate::description::described::Description;
use crate::posterior::contract::{Posterior, Tensors, mismatch};
use crate::predict::member::Member;
use crate::predict::predictor::Predictors;
use dkp_core::{Error, Result};
use ndarray::ArrayView2;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::HashSet;

/// Turns a file's text into values. A program gives its own, so that errors say where the fault is in its own way.
pub trait Decoder {
    /// The `T` that `value` is the serde form of.
    fn decode<T: DeserializeOwned>(&self, value: &Value) -> Result<T>;
}

pub(crate) fn encoded(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|cause| Error::Format(format!("the model cannot be written: {cause}")))
}

/// Removes a key from a table, and gives its value, or null.
pub(crate) fn taken(table: &mut Value, key: &str) -> Value {
    table.as_object_mut().and_then(|table| table.shift_remove(key)).unwrap_or_default()
}

/// A model file has its own uses for names that start like these.
const RESERVED: [&str; 4] = ["members/", "specialists/", "optimiser/", "__metadata__"];

/// What the names of a member's tensors start with.
fn prefix(member: usize) -> String {
    if member == 0 { String::new() } else { format!("members/{member}/") }
}

impl Fitted {
    /// All but the tensors.
    pub fn text(&self) -> Result<Value> {
        let of_part = |Part { weight, member, .. }: &Part| {
            let mut names = HashSet::new();
            let is_taken =
                |name: &String| RESERVED.iter().any(|start| name.starts_with(start)) || !names.insert(name.clone());
            if let Some(name) = member.posterior.tensors().into_iter().map(|(name, _)| name).find(is_taken) {
                return Err(Error::Model(format!("a posterior's tensor `{name}` has a name that is taken; rename it")));
            }
            let mut text = encoded(&member.description)?;
            (text["weight"], text["posterior"]) = (encoded(weight)?, encoded(&member.posterior)?);
            Ok(text)
        };
        let mut text = of_part(&self.parts[0])?;
        text["summary"] = encoded(&self.summary)?;
        if !self.experiments().is_empty() {
            text["experiments"] = encoded(&self.experiments())?;
        }
        text["members"] = self.parts[1..].iter().map(of_part).collect::<Result<_>>()?;
        if !self.specialists.is_empty() {
            let of_specialist = |(share, fitted): (f64, &Self)| encoded(&(share, fitted.text()?));
            text["specialists"] = self.specialists().map(of_specialist).collect::<Result<_>>()?;
        }
        Ok(text)
    }

    /// The tensors of every member's posterior, by name.
    pub fn tensors(&self) -> impl Iterator<Item = (String, ArrayView2<'_, f64>)> {
        let of_targets = self.specialists().enumerate().flat_map(|(index, (_, fitted))| {
            fitted.own_tensors().map(move |(name, tensor)| (format!("specialists/{index}/{name}"), tensor))
        });
        self.own_tensors().chain(of_targets)
    }

    fn own_tensors(&self) -> impl Iterator<Item = (String, ArrayView2<'_, f64>)> {
        self.parts.iter().enumerate().flat_map(|(index, part)| {
            part.member.posterior.tensors().into_iter().map(move |(name, tensor)| (prefix(index) + &name, tensor))
        })
    }

    pub(crate) fn from_parts(mut text: Value, mut tensors: Tensors, decoder: &impl Decoder) -> Result<Self> {
        let mut summary: Summary = decoder.decode(&taken(&mut text, "summary"))?;
        summary.experiments = decoder.decode::<Option<_>>(&taken(&mut text, "experiments"))?.unwrap_or_default();
        let specialists: Option<Vec<(f64, Value)>> = decoder.decode(&taken(&mut text, "specialists"))?;
        let of_specialist = |(index, (share, text)): (usize, (f64, Value))| {
            Ok((share, Self::from_parts(text, tensors.split_off(&format!("specialists/{index}/")), decoder)?))
        };
        let specialists =
            specialists.into_iter().flatten().enumerate().map(of_specialist).collect::<Result<Vec<_>>>()?;
        let others: Vec<Value> = decoder.decode(&taken(&mut text, "members"))?;
        let of_others = Vec::from_iter((1..=others.len()).map(|index| tensors.split_off(&prefix(index))));
        let part = |(mut text, mut tensors): (Value, Tensors)| {
            let weight: f64 = decoder.decode(&taken(&mut text, "weight"))?;
            let mut posterior: Box<dyn Posterior> = decoder.decode(&taken(&mut text, "posterior"))?;
            let description: Description = decoder.decode(&text)?;
            if !(description.is_consistent()? && weight > 0.0 && weight <= 1.0) {
                return Err(mismatch());
            }
            posterior.restore(&description, &mut tensors)?;
            if !tensors.0.is_empty() {
                return Err(mismatch());
            }
            Ok(Part { weight, member: Member::new(description, posterior)?, predictors: Predictors::default() })
        };
        let parts = [(text, tensors)].into_iter().chain(others.into_iter().zip(of_others)).map(part);
        let fitted = Self { parts: parts.collect::<Result<_>>()?, specialists: Vec::new(), summary }.checked()?;
        specialists.into_iter().try_fold(fitted, |all, (share, own)| all.with_specialist(share, own))
    }
}
