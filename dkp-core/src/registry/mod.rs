//! The names under which components are registered, and a reader of tables whose faults are data.

mod cause;
mod reader;

pub use cause::Cause;
pub use reader::{Fault, read};

use serde::de::DeserializeOwned;

/// The name of every component of a trait that the program has, with the plug-ins among them.
///
/// ```
/// let kernels: &[&str] = dkp_core::registry::names::<Box<dyn dkp_core::Kernel>>();
/// ```
pub fn names<T: DeserializeOwned>() -> &'static [&'static str] {
    // A registry shows its names only to a reader that has asked for another.
    match read::<T>(&serde_json::json!({ reader::TYPE: "" })) {
        Err(Fault { cause: Cause::UnknownType { known, .. }, .. }) => known,
        _ => &[],
    }
}
