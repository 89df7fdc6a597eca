//! A tracker as named arrays. Each series is a run of vectors, and each vector starts with its length.

use std::sync::Arc;

use super::cycle::Cycle;
use super::series::{Held, Series};
use super::{Issued, Tracker};
use crate::error::Result;
use crate::runtime::state::{State, damaged};
use crate::systems::System;

impl Tracker {
    pub fn state(&self) -> State {
        let mut numbers = Vec::new();
        let mut write = |vector: &[f64]| {
            numbers.push(vector.len() as f64);
            numbers.extend_from_slice(vector);
        };
        let listed = |held: &Held| [&[held.due, held.label], &held.ticket[..]].concat();
        for series in &self.series {
            write(bytemuck::cast_slice(&[series.summary]));
            for cycle in &series.cycles {
                write(&cycle.recent);
                write(&cycle.products);
                write(&cycle.weights);
            }
            write(&series.offsets);
            write(&series.shape_quantiles);
            write(&series.held.iter().flat_map(listed).collect::<Vec<_>>());
            write(&Vec::from(series.receipts.clone()));
        }
        self.issued.state().with("series", numbers)
    }

    pub fn restore(state: &State) -> Result<Self> {
        let issued = Issued::restore(state)?;
        let (mut rest, mut series) = (state.numbers("series")?, Vec::new());
        while !rest.is_empty() {
            series.push(Arc::new(
                read_series(&mut rest, &issued).ok_or_else(|| damaged("series"))?,
            ));
        }
        Ok(Self { issued, series })
    }
}

fn read<'a>(rest: &mut &'a [f64]) -> Option<&'a [f64]> {
    let len = *rest.split_off_first()? as usize;
    rest.split_off(..len)
}

fn read_cycle(rest: &mut &[f64]) -> Option<Cycle> {
    let cycle = Cycle {
        recent: read(rest)?.to_vec(),
        products: read(rest)?.to_vec(),
        weights: read(rest)?.to_vec(),
    };
    (cycle.weights.len() <= cycle.recent.len()).then_some(cycle)
}

fn read_series(rest: &mut &[f64], issued: &Issued) -> Option<Series> {
    let held = |numbers: &[f64]| Held {
        due: numbers[0],
        label: numbers[1],
        ticket: numbers[2..].to_vec(),
    };
    let series = Series {
        summary: *bytemuck::try_cast_slice(read(rest)?).ok()?.first()?,
        cycles: [read_cycle(rest)?, read_cycle(rest)?],
        offsets: read(rest)?.to_vec(),
        shape_quantiles: read(rest)?.to_vec(),
        held: read(rest)?
            .chunks_exact(2 + issued.width())
            .map(held)
            .collect(),
        receipts: read(rest)?.to_vec().into(),
    };
    let lengths = [series.offsets.len(), series.shape_quantiles.len()];
    (lengths == [issued.settings.levels.len(); 2]).then_some(series)
}
