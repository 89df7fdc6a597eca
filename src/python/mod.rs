//! The extension module `cps_rs._core`: arrays in, arrays out, errors mapped.

mod adaptive;
mod arrays;
mod booster;
mod calibrator;
mod callback;
mod drift;
mod errors;
mod fitted;
mod kernel;
mod least_squares;
mod mixture;
mod question;
mod records;
mod ridge;
mod smoothers;
mod systems;
mod tables;
mod trees;
mod universal;

use pyo3::prelude::*;

use crate::numeric::simd;
use crate::runtime::{interrupt, memory};

/// Raises `MemoryError` unless `floats` more numbers fit in memory.
#[pyfunction]
fn require_memory(floats: f64, work: &str, alternative: &str) -> PyResult<()> {
    Ok(memory::require(floats, work, alternative)?)
}

/// The SIMD back ends of this processor, best first.
#[pyfunction]
fn simd_back_ends() -> Vec<&'static str> {
    simd::back_ends().map(|(name, _)| name).collect()
}

/// For tests: makes the process use the back end at this position.
#[pyfunction]
fn choose_simd_back_end(position: usize) {
    simd::choose(position);
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::adaptive::Tracker;
    #[pymodule_export]
    use super::arrays::{first_outside, scramble};
    #[pymodule_export]
    use super::booster::{Booster, Histogrammed, shape_at, trend_at};
    #[pymodule_export]
    use super::calibrator::{
        calibrated, dempster_hill, estimating_calibrator, far_rows, fill_knots, middles,
        new_calibrator, ranks_only, resembling,
    };
    #[pymodule_export]
    use super::drift::Martingale;
    #[pymodule_export]
    use super::fitted::{FittedSystem, answer_atoms};
    #[pymodule_export]
    use super::kernel::{Kernel, kernel_machine, require_kernel_memory, warp};
    #[pymodule_export]
    use super::least_squares::{coefficients, least_squares};
    #[pymodule_export]
    use super::mixture::{crps_products, mix, spread_ties, unwarp};
    #[pymodule_export]
    use super::question::Question;
    #[pymodule_export]
    use super::records::record_fields;
    #[pymodule_export]
    use super::ridge::{fit_kernel_ridge, predict_kernel_ridge};
    #[pymodule_export]
    use super::smoothers::Smoothers;
    #[pymodule_export]
    use super::systems::{confined, restore, warm_up};
    #[pymodule_export]
    use super::tables::{FeatureLayout, columns_outside, read_cells};
    #[pymodule_export]
    use super::trees::{Binned, Boosted, Forest};
    #[pymodule_export]
    use super::universal::{universal, universal_cells, universal_codes, universal_depth};
    #[pymodule_export]
    use super::{choose_simd_back_end, require_memory, simd_back_ends};

    use pyo3::prelude::*;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::interrupt::install(|| Ok(Python::attach(|py| py.check_signals())?));
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
