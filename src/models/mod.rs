//! What is learned from rows. Nothing here knows of ranks.

pub mod booster;
pub mod claims;
pub mod kernel;
pub mod label_map;
pub mod mixture;
pub mod smoothers;
pub mod trees;
