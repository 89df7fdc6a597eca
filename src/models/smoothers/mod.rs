//! Causal forecasts of many series, from any origin: a bank of exponential smoothers, averaged by how
//! well each has predicted the series so far. They are what a booster starts from.

mod bank;
mod filter;
mod jumps;
mod outlook;
mod past;

pub use bank::Bank;
pub use outlook::{Asked, Extrapolation, Panel};
