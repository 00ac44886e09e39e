//! Reads the data that the flags name, and says how they were read.

use crate::flags::{ColumnFlags, DataFlags};
use crate::output::{abridged, warn};
use dkp_models::Result;
use dkp_models::prelude::*;

/// A table to train on, and some lines on how it was read. `classes` says whether its target is a class, if the model has decided that.
pub fn training_table(
    flags: &DataFlags,
    columns: &ColumnFlags,
    classes: Option<bool>,
) -> Result<(Dataset, Vec<String>)> {
    let table = flags.table()?;
    let (form, columns) = (table.form(), classes.into_iter().fold(columns.columns(&table)?, Columns::classes));
    let data = structured(table.dataset(&columns.keep(structure(flags)))?, flags, "train")?;
    let lines = describe(&data, &form)
        .into_iter()
        .chain(data.warnings().into_iter().map(|warning| format!("warning: {warning}")))
        .collect();
    Ok((data, lines))
}

/// Data with the columns and classes of a fitted model. With a split column, only the rows in `split` keep their targets.
pub fn like(flags: &DataFlags, schema: &Schema, split: &str) -> Result<Box<dyn BatchSource>> {
    if flags.are_images() {
        return Ok(Box::new(labelled(flags)?.like(schema)?));
    }
    check_layout(flags, schema)?;
    let data = structured(flags.table()?.dataset_like(schema, &structure(flags))?, flags, split)?;
    data.notes().iter().for_each(warn);
    Ok(Box::new(data))
}

pub fn labelled(flags: &DataFlags) -> Result<Images> {
    let images = flags.images()?;
    if images.schema().classes().is_none_or(<[String]>::is_empty) {
        let path = flags.data.display();
        return Err(Error::Data(format!(
            "{path}: the images have no labels; give --labels FILE, or a folder for each class"
        )));
    }
    Ok(images)
}

/// Refuses a table for a model of images, and edges for any but a model of a graph.
pub fn check_layout(flags: &DataFlags, schema: &Schema) -> Result<()> {
    let fault = match (schema.layout(), flags.edges.is_some()) {
        (Layout::Image { .. }, _) => "the model takes images, which these data are not",
        (Layout::Graph, false) => "the model takes a graph; give its edges with --edges FILE --id COLUMN",
        (Layout::Points, true) => "the model was not fitted to a graph; leave out --edges",
        _ => return Ok(()),
    };
    Err(Error::Data(format!("{}: {fault}", flags.data.display())))
}

/// The inputs of some rows, in the user's units.
pub fn inputs(data: &dyn BatchSource, rows: &[usize]) -> Array2<f64> {
    let mut inputs = Array2::zeros((rows.len(), data.schema().inputs().len()));
    data.inputs(rows, inputs.view_mut());
    inputs
}

/// The predictions for some rows, with their side data and their edges.
pub fn predict(fitted: &Fitted, data: &dyn BatchSource, rows: &[usize], x: &Array2<f64>) -> Result<Prediction> {
    match (data.adjacency(), data.side()) {
        (Some(adjacency), _) => fitted.predict_nodes(x, adjacency),
        (_, Some(side)) => fitted.predict_with_side(x, &side.select(dkp_models::ndarray::Axis(0), rows)),
        _ => fitted.predict(x),
    }
}

/// The id column and then the split column, where they are given.
fn structure(flags: &DataFlags) -> Vec<&str> {
    flags.id.iter().chain(&flags.split_column).map(String::as_str).collect()
}

fn structured(mut data: Dataset, flags: &DataFlags, split: &str) -> Result<Dataset> {
    if let Some((column, marks)) = flags.split_column.as_ref().zip(data.kept().last()) {
        let shown: Vec<bool> = marks.iter().map(|mark| mark.eq_ignore_ascii_case(split)).collect();
        if !shown.contains(&true) {
            return Err(Error::Data(format!(
                "{}: no row has `{split}` in the column `{column}`",
                flags.data.display()
            )));
        }
        data = data.with_targets_of(|row| shown[row]);
    }
    if let Some(edges) = &flags.edges {
        let adjacency = Format::new().edges(edges, &data.kept()[0])?;
        return data.with_adjacency(adjacency);
    }
    // Outside a graph, a row with no target would only slow training down.
    match data.rows_with_targets() {
        rows if rows.is_empty() || rows.len() == data.rows() => Ok(data),
        rows => {
            if flags.split_column.is_none() {
                warn(format_args!("{} row(s) have no target, and are left out", data.rows() - rows.len()));
            }
            data.select(&rows)
        }
    }
}

fn describe(data: &Dataset, form: &str) -> Vec<String> {
    let schema = data.schema();
    let mut lines = vec![format!("Read {} row(s), {form}.", data.rows())];
    let title = |field: &Field| match field.kind() {
        FieldKind::Categories(words) => ("categories", format!("{} ({})", field.name(), words.len())),
        FieldKind::Boolean => ("yes or no", field.name().to_owned()),
        FieldKind::Date => ("dates", field.name().to_owned()),
        _ => ("numbers", field.name().to_owned()),
    };
    for kind in ["numbers", "categories", "yes or no", "dates"] {
        let names: Vec<String> =
            schema.fields().iter().map(title).filter(|title| title.0 == kind).map(|title| title.1).collect();
        lines.extend((!names.is_empty()).then(|| format!("  {kind}: {}", abridged(&names, 8))));
    }
    let classes = schema.classes().map(|classes| format!(", with {} classes", classes.len())).unwrap_or_default();
    lines.push(format!("  target: {}{classes}", schema.targets().join(", ")));
    let labelled = data.rows_with_targets().len();
    lines.extend(
        data.adjacency().map(|graph| format!("  graph: {} edges, and {labelled} nodes to train on", graph.edges())),
    );
    lines
}
