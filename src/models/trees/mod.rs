//! Randomised trees on binned columns, for distributional forests.
//!
//! Each tree draws its random numbers from a seed and its own number, so results do not depend on
//! the number of threads. Nothing here knows of conformal prediction.

mod bins;
mod cuts;
mod forest;
mod grower;
mod nodes;
mod packed;
mod stripes;
mod sums;

pub use bins::{Binned, Bins, edges_of};
pub use forest::{Forest, Sampling};
pub use grower::Growth;
pub use nodes::{Node, Trees};
pub use packed::Packed;
pub use stripes::{STRIPE, Stripe};
pub use sums::Boosted;
