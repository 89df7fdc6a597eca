//! The crisp distribution of a total over an exposure. Such an object ends with its [`Risk`].

use std::sync::{Arc, OnceLock};

use super::Calibrator;
use super::base::Base;
use crate::error::Result;
use crate::models::claims::{Book, Risk};
use crate::models::label_map::Tally;
use crate::runtime::record::Record;
use crate::runtime::state::{State, damaged};

#[derive(Clone)]
pub struct Exposed {
    book: Book,
    /// Of the claims' relative sizes.
    tally: Tally,
    /// Worked out when first needed.
    sizes: OnceLock<Vec<[f64; 2]>>,
}

pub fn risk_of(object: &[f64]) -> Risk {
    *Risk::of(&object[object.len() - Risk::WIDTH..])
}

impl Exposed {
    pub fn add(&mut self, object: &[f64], label: f64, weight: f64) {
        self.book
            .add(&mut self.tally, risk_of(object), label, weight);
        self.sizes.take();
    }

    pub fn mean(&self, object: &[f64]) -> f64 {
        self.book.mean(risk_of(object))
    }

    pub fn atoms(&self, object: &[f64], out: &mut [Vec<f64>; 2]) {
        (self.book).atoms(
            risk_of(object),
            self.sizes.get_or_init(|| self.tally.log_atoms()),
            out,
        );
    }

    pub fn save(&self, state: State) -> State {
        (self.tally.save(state)).with("book", bytemuck::cast_slice::<_, f64>(&[self.book]))
    }

    pub fn restore(state: &State, tally: Option<Tally>) -> Result<Self> {
        let book = Some(state.numbers("book")?).filter(|numbers| numbers.len() == Book::WIDTH);
        let book = book
            .map(|numbers| *Book::of(numbers))
            .filter(|book| book.is_sound());
        let (book, tally) = book.zip(tally).ok_or_else(|| damaged("book"))?;
        Ok(Self {
            book,
            tally,
            sizes: OnceLock::new(),
        })
    }
}

impl Calibrator {
    /// With an empty `book`. `unranked` are the labels of the rows that fitted the base.
    pub fn exposed(base: Base, is_weighted: bool, unranked: &[f64], book: Book) -> Self {
        let exposed = Exposed {
            book,
            tally: Tally::of_sizes(),
            sizes: OnceLock::new(),
        };
        Self {
            exposed: Some(Arc::new(exposed)),
            ..Self::new(base, is_weighted, unranked)
        }
    }
}
