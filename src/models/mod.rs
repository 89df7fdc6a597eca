//! What is learned from rows. Nothing here knows of ranks.

pub mod kernel;
pub mod mixture;
pub mod trees;
