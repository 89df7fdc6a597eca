//! The core of cps_rs. Imports run one way: `python` → `systems` → `trees` →
//! `distribution` → `numeric` → `runtime`.

pub mod distribution;
pub mod drift;
pub mod error;
pub mod numeric;
#[cfg(feature = "python")]
mod python;
pub mod runtime;
pub mod systems;
pub mod trees;
