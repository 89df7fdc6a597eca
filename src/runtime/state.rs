//! A system as named arrays of numbers: what a pickle holds.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use faer::{MatMut, MatRef};

use crate::error::{Error, Result};

#[derive(Debug, Default)]
pub struct State {
    pub kind: String,
    pub arrays: BTreeMap<String, Vec<f64>>,
    /// The one thing that numbers cannot hold. The host program saves it in its own way.
    pub callback: Option<Arc<dyn Callback>>,
}

/// A function of two points that the host program supplies.
pub trait Callback: Any + Debug + Send + Sync {
    /// Writes its value at each pair of a row of `left` and a row of `right`.
    fn fill(&self, left: MatRef<f64>, right: MatRef<f64>, out: MatMut<f64>) -> Result<()>;
}

impl State {
    pub fn new(kind: &str) -> Self {
        Self {
            kind: kind.into(),
            ..Self::default()
        }
    }

    pub fn with(mut self, name: &str, numbers: impl Into<Vec<f64>>) -> Self {
        self.arrays.insert(name.into(), numbers.into());
        self
    }

    pub fn with_count(self, name: &str, count: usize) -> Self {
        self.with(name, [count as f64])
    }

    /// An array of finite numbers.
    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        match self.arrays.get(name) {
            Some(numbers) if numbers.iter().all(|number| number.is_finite()) => Ok(numbers),
            _ => Err(damaged(name)),
        }
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        match self.numbers(name)? {
            &[number] => Ok(number),
            _ => Err(damaged(name)),
        }
    }

    /// A whole number from 0 to `most`.
    pub fn count(&self, name: &str, most: usize) -> Result<usize> {
        let number = self.number(name)?;
        let count = (number as usize).min(most);
        (count as f64 == number)
            .then_some(count)
            .ok_or_else(|| damaged(name))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.count(name, 1)? == 1)
    }
}

pub fn damaged(name: &str) -> Error {
    Error::Damaged(format!("`{name}` is missing or impossible"))
}
