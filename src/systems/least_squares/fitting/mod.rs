//! From training rows to a fit that queries can prune.
//!
//! `design` centres and scales the columns, and `basis` solves the least-squares problem. The rows,
//! as `whitened_rows`, are put by `sorting` into each `run`. `fit` holds all these and follows a
//! stream as a `change`, and `query_block` shows it a new object. A wide ridge is first narrowed
//! to its `row_span`.

mod basis;
pub mod change;
mod design;
pub mod fit;
pub mod query_block;
pub mod regression;
mod row_span;
pub mod run;
mod sorting;
pub mod whitened_rows;
