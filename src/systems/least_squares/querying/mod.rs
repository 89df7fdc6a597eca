//! From a fit to the distributions of test objects.
//!
//! `reader` presents each object as a `pruned_cdf`. That answers through `ranks` for probabilities,
//! `shortlist` and `selection` for quantiles, `shortcuts` for moments and scores, and
//! `dense` for all the breakpoints.

pub mod dense;
mod pruned_cdf;
mod ranks;
pub mod reader;
mod selection;
pub mod shortcuts;
mod shortlist;
mod test_object;
