//! The questions that Python can ask of a distribution.

use pyo3::prelude::*;

use crate::distribution::{self, Side};

macro_rules! questions {
    ($($name:ident),*; $($interval:ident => $side:ident),*) => {
        #[pyclass(frozen, eq, hash, from_py_object, module = "cps_rs._core")]
        #[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
        #[derive(Clone, Copy, Hash, PartialEq)]
        pub enum Question {
            $($name,)*
            $($interval,)*
        }

        impl From<Question> for distribution::Question {
            fn from(question: Question) -> Self {
                match question {
                    $(Question::$name => Self::$name,)*
                    $(Question::$interval => Self::Interval(Side::$side),)*
                }
            }
        }
    };
}

questions!(
    Cdf, Sf, CdfBounds, Quantile, Mean, Std, Crps, LowerMean, UpperMean, Sample, Breakpoints,
    Masses, Atoms, EvenAtoms, AtomCount, Informative, Monotone, Ranked, Leverage, Bin;
    Interval => Both, LowerBound => Lower, UpperBound => Upper
);

#[pymethods]
impl Question {
    /// A row's answer is this many sequences of equal length.
    #[getter]
    fn planes(&self) -> usize {
        distribution::Question::from(*self).planes()
    }
}
