//! Reads the models and checkpoints of format versions 1 to 3.
//!
//! Those named no posterior, held an ensemble's members as draws of one model, and kept the settings of all engines in one table.

use super::ensemble::{MOST_HELD_OUT, Notes, ROWS_A_HELD_OUT};
use super::lbfgs::line_search::history_names;
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::fitted::saving::{Decoder, encoded, taken};
use crate::fitted::summary::Summary;
use crate::optimiser::rule::state_name;
use crate::posterior::built_in::{DRAWS, KEPT_TABLE};
use crate::posterior::contract::{Tensors, mismatch};
use crate::rows::batches::shuffled;
use crate::run::memory::{Matrices, Memory, last_good_name};
use crate::settings::run::RunSettings;
use dkp_core::{Model, Result};
use ndarray::{Array2, ShapeBuilder};
use serde_json::{Map, Value, json};
use std::time::Duration;

const RUN_KEYS: [&str; 8] =
    ["steps", "epochs", "time", "default_steps", "prediction_draws", "seed", "precision", "set_aside"];
const ASCENT_KEYS: [&str; 8] =
    ["batch", "learning_rate", "learning_rates", "schedule", "optimiser", "warm_up", "entropy_weight", "objective"];

pub(super) fn model(mut text: Value, tensors: Tensors, decoder: &impl Decoder) -> Result<Fitted> {
    let signature = text.get_mut("signature").filter(|signature| signature.is_object()).ok_or_else(mismatch)?;
    let has_members = !taken(signature, "members").is_null();
    signature["is_calibrated"] = has_members.into();
    let has = |prefix: &str| tensors.0.keys().any(|name| name.starts_with(prefix));
    let posterior = if has(KEPT_TABLE) {
        "dkp.conditioned"
    } else if has(DRAWS) {
        "dkp.draws"
    } else {
        "dkp.learned"
    };
    (text["weight"], text["posterior"], text["members"]) = (json!(1.0), json!({ "type": posterior }), json!([]));
    let fitted = Fitted::from_parts(text, tensors, decoder)?;
    let count = fitted.parameters().raw_draws().next().filter(|_| has_members).map(|(_, draws)| draws.nrows());
    let Some(count) = count else { return Ok(fitted) };
    let member = |index: usize| Ok((1.0, member_of(&fitted, count, fitted.parameters().in_draw(index))?));
    Ok(Fitted {
        summary: fitted.summary.clone(),
        ..Fitted::mixture((0..count).map(member).collect::<Result<Vec<_>>>()?)?
    })
}

fn member_of(whole: &Fitted, count: usize, parameters: dkp_core::Parameters) -> Result<Fitted> {
    let description = whole.description();
    Fitted::with_parameters(
        Description { draws: (description.draws / count).max(1), ..description.clone() },
        parameters,
    )
}

/// The present text of a checkpoint, whose `memory` is brought up to date too.
pub(super) fn checkpoint(version: u64, mut old: Value, memory: &mut Memory, decoder: &impl Decoder) -> Result<Value> {
    let mut settings = Some(taken(&mut old, "settings")).filter(Value::is_object).ok_or_else(mismatch)?;
    let is_lbfgs = settings["quasi_newton"] == true;
    if version == 1 {
        settings["optimiser"] = json!({ "type": "adam", "betas": settings["betas"] });
        // One counter served both optimisers.
        (old["learning_rate_scale"], old["updates"], old["stalls"]) =
            (old["caution"].clone(), old["count"].clone(), old["count"].clone());
        memory.matrices = named_matrices(memory, is_lbfgs).ok_or_else(mismatch)?;
    }
    let only = |keys: &[&str]| {
        Value::from(Map::from_iter(keys.iter().filter_map(|&key| Some((key.to_owned(), settings.get(key)?.clone())))))
    };
    let (mut inference, name) = match &settings["sampling"] {
        Value::Object(sampling) => (sampling.clone().into(), "dkp.nuts"),
        _ if is_lbfgs => (only(&["objective"]), "dkp.lbfgs"),
        _ => (only(&ASCENT_KEYS), if settings["point_estimates_only"] == true { "dkp.dkm" } else { "dkp.vi" }),
    };
    if inference.get("batch").is_some() {
        inference["samples"] = settings["draws"].clone();
    }
    inference["type"] = name.into();
    let mut state = json!({
        "engine": { "inference": inference, "run": only(&RUN_KEYS) },
        "elapsed": old["elapsed"], "caution": old["learning_rate_scale"], "failures": old["failures"],
    });
    let mut notes = json!({ "updates": old["updates"], "stalls": old["stalls"] });
    if !settings["members"].is_null() {
        notes = ensemble(&settings["members"], &state, notes, memory, decoder)?;
        state["engine"]["inference"] = json!({ "type": "dkp.ensemble", "members": settings["members"]["count"], "calibrated": true, "of": inference });
    }
    let frozen = vec![&old["frozen"]; memory.fitted.parts.len()];
    Ok(json!({ "loop": state, "data": [old["fingerprint"], old["inputs_checksum"]], "frozen": frozen, "notes": notes }))
}

/// The notes of an ensemble, whose loop was in this `state`. Its finished members were the rows of one matrix, and one count of
/// steps and one clock served them all.
fn ensemble(
    mixing: &Value,
    state: &Value,
    member_notes: Value,
    memory: &mut Memory,
    decoder: &impl Decoder,
) -> Result<Value> {
    let (whole, count) =
        (memory.fitted.clone(), decoder.decode::<usize>(&mixing["count"])?.clamp(1, dkp_core::limits::MEMBERS));
    let mut members = Vec::new();
    for raw in memory.matrices.remove("members").iter().flat_map(|all| all.rows()) {
        let mut parameters =
            Some(whole.parameters().clone()).filter(|own| own.raw().len() == raw.len()).ok_or_else(mismatch)?;
        parameters.raw_mut().iter_mut().zip(raw).for_each(|(own, &value)| *own = value);
        members.push((1.0, member_of(&whole, count, parameters)?));
    }
    let (current, rows) = (members.len(), whole.signature().rows());
    members.push((1.0, member_of(&whole, count, whole.parameters().clone())?));
    memory.fitted = Fitted { summary: whole.summary.clone(), ..Fitted::mixture(members)? };

    let mut run: RunSettings = decoder.decode(&state["engine"]["run"])?;
    let mut held_out = decoder.decode::<Option<Vec<usize>>>(&mixing["held_out"])?.unwrap_or_else(|| {
        let mut order = vec![0; rows];
        shuffled(&mut order, run.seed, u64::MAX - 1);
        order.into_iter().take(MOST_HELD_OUT.min(rows / ROWS_A_HELD_OUT)).collect()
    });
    held_out.sort_unstable();
    let is_unseeing = current < count.div_ceil(2);
    let findings =
        (!is_unseeing).then_some((whole.parameters().get(Model::CALIBRATION)?[[0, 0]], whole.summary.check.clone()));

    (run.turn, run.time) = (Some((current, count)), run.time.map(|time| time / count as u32));
    run.withheld = if is_unseeing { held_out.clone() } else { Vec::new() };
    let per_epoch = rows / decoder.decode::<usize>(&state["engine"]["inference"]["batch"])?.clamp(1, rows.max(1));
    let steps = whole.summary.steps.saturating_sub(run.step_limit(per_epoch, 0).saturating_mul(current));
    let elapsed = decoder
        .decode::<Duration>(&state["elapsed"])?
        .saturating_sub(run.time.unwrap_or_default().saturating_mul(current as u32));
    let mut own = state.clone();
    (own["engine"]["run"], own["elapsed"]) = (encoded(&run)?, encoded(&elapsed)?);
    Ok(json!({
        "ensemble": encoded(&Notes { weights: vec![1.0; count], held_out, findings, ..Notes::default() })?, "current": current,
        "loop": own, "summary": encoded(&Summary { steps, ..whole.summary })?, "member": member_notes,
    }))
}

/// Version 1 knew its vectors by number, and each was as long as the raw parameters. The last good values came first. After them
/// came Adam's mean and mean square, or else the pairs of a gradient and a point that L-BFGS remembers.
fn named_matrices(memory: &Memory, is_lbfgs: bool) -> Option<Matrices> {
    let (parameters, mut matrices) = (memory.fitted.parameters(), Matrices::new());
    let vectors = Vec::from_iter((0..).map_while(|index: usize| memory.matrices.get(&index.to_string())));
    if vectors.iter().any(|vector| vector.len() != parameters.raw().len())
        || vectors.len() % 2 == 0
        || !is_lbfgs && vectors.len() != 3
    {
        return None;
    }
    let names: [fn(&str) -> String; 3] =
        [last_good_name, |path| state_name(path, "mean"), |path| state_name(path, "mean-square")];
    for (vector, name) in vectors.iter().zip(names).take(if is_lbfgs { 1 } else { 3 }) {
        for (path, values) in parameters.learned_matrices() {
            let own = vector.as_slice_memory_order()?[parameters.locate(path).ok()?.0].to_vec();
            matrices.insert(name(path), Array2::from_shape_vec(values.dim().f(), own).ok()?);
        }
    }
    let history = (0..).flat_map(history_names).zip(&vectors[1..]).filter(|_| is_lbfgs);
    matrices.extend(history.map(|(name, &vector)| (name, vector.clone())));
    Some(matrices)
}
