//! Ranks, quantiles, intervals and scores, written once for every system.
//!
//! A system describes each test object as a [`Row`]: a staircase with sorted breakpoints and, between
//! them, levels whose heights are given by [`Steps`]. Everything that users ask is derived from that.

mod batch;
mod crisp;
mod functionals;
mod height;
mod interval;
mod limits;
mod quantiles;
mod query;
mod row;
mod steps;

pub use batch::answer;
pub use crisp::{Atoms, Summary};
pub use functionals::answer_from_masses;
pub use interval::Side;
pub use query::{Answerer, Query, Question};
pub use row::{Pattern, Placed, Plan, Predictor, Reader, Row, Uninformative, Visit};
pub use steps::{Even, Heights, Steps};
