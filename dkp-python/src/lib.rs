//! `dkp._native`, which moves columns, options and results between Python and the library. `python/dkp/_native.pyi` has its types.

#![cfg(feature = "python")]

mod boundary;
mod campaign;
mod embed;
mod fit;
mod model;
mod ranking;

use pyo3::prelude::*;

/// Runs a command line, and gives its exit code.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> PyResult<u8> {
    boundary::released(py, || Ok(dkp_cli::status(arguments)))
}

/// The TOML of a spec in JSON, which is checked.
#[pyfunction]
fn spec_as_toml(py: Python<'_>, json: &str) -> PyResult<String> {
    use dkp_models::prelude::{Model, Spec};
    boundary::released(py, || Model::from_json(json)?.to_toml())
}

/// The JSON of a spec file.
#[pyfunction]
fn load_spec(py: Python<'_>, path: std::path::PathBuf) -> PyResult<String> {
    use dkp_models::prelude::{Model, Spec};
    boundary::released(py, || Model::load_spec(path)?.to_json())
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<model::Model>()?;
    module.add_class::<campaign::Space>()?;
    module.add_class::<ranking::Densities>()?;
    module.add_function(wrap_pyfunction!(ranking::rank, module)?)?;
    module.add_function(wrap_pyfunction!(embed::embed, module)?)?;
    module.add_function(wrap_pyfunction!(fit::fit, module)?)?;
    module.add_function(wrap_pyfunction!(spec_as_toml, module)?)?;
    module.add_function(wrap_pyfunction!(load_spec, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
