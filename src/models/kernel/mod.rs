//! Kernels, their evidence, and ridge regression with them.

pub mod cholesky;
mod comparison;
mod evidence;
pub mod function;
pub mod profile;
pub mod ridge;

pub use evidence::Evidence;
pub use function::{Kernel, Shape};
pub use profile::Profile;

pub const TOO_LARGE: &str = "the kernel has values too large for float64; rescale X or lower gamma";
