//! Ranks, quantiles, intervals and scores, written once for every system.
//!
//! A system describes each test object as a [`StepCdf`]: a staircase with sorted breakpoints and,
//! between them, levels whose heights are given by [`Steps`]. All answers are derived from that.

mod batch;
mod crisp;
mod crisp_view;
mod functionals;
mod height;
mod interval;
mod limits;
mod quantiles;
mod query;
mod step_cdf;
mod steps;

pub use batch::answer;
pub use crisp::{Atoms, Functional, Summary};
pub use crisp_view::CrispView;
pub use functionals::answer_from_masses;
pub use interval::Side;
pub use limits::Limits;
pub use query::{Answerer, Query, Question};
pub use step_cdf::{Mark, Plan, Predictor, Reader, StepCdf, Uninformative, Visit};
pub use steps::{Even, Heights, Steps};
