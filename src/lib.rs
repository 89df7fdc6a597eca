//! The core of cps_rs. Imports run one way: `python` → `systems` → `models` →
//! `distribution` → `numeric` → `runtime`. `tables` stands alone.

pub mod distribution;
pub mod error;
pub mod models;
pub mod numeric;
#[cfg(feature = "python")]
mod python;
pub mod runtime;
pub mod systems;
pub mod tables;
