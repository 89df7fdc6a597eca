//! The core of cps_rs. Imports run one way: `python` → `systems` → `distribution` → `numeric`.

pub mod distribution;
pub mod drift;
pub mod error;
pub mod numeric;
#[cfg(feature = "python")]
mod python;
pub mod systems;
