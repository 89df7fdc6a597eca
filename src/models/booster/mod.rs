//! Gradient-boosted trees on histograms, with a squared or a Tweedie loss.
//!
//! Each tree draws its random numbers from a seed and its own number, and sums in a fixed order, so
//! results do not depend on the number of threads.

mod columns;
mod effects;
mod fitting;
mod grower;
mod model;
mod residuals;
mod sample;
mod shape;
mod splits;
mod tree;
mod trend;

pub use columns::{Column, Histogrammed};
pub use effects::Effects;
pub use fitting::{Boosting, Targets};
pub use model::Booster;
pub use shape::Shape;
pub use tree::{Set, Split, Tree};
pub use trend::Trend;
