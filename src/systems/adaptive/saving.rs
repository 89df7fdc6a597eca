//! A tracker as named arrays. Each is a run of vectors, and each vector starts with its length.
//!
//! `series` has the main tracks and the labels that wait. `additions` has the rest of each series,
//! and may be absent.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use imbl::Vector;

use super::cycle::Cycle;
use super::series::{Held, Series};
use super::track::Track;
use super::{CONSULTED, Issued, Tracker};
use crate::error::Result;
use crate::runtime::state::{State, damaged};
use crate::systems::System;

/// The fields at the front of a ticket that came with `additions`.
const ADDED_FIELDS: usize = 4;

impl Tracker {
    pub fn state(&self) -> State {
        let (mut numbers, mut additions) = (Vec::new(), Vec::new());
        let listed = |held: &Held| [&[held.due, held.label], &held.ticket[..]].concat();
        for series in &self.series {
            write_track(&mut numbers, &series.main);
            let held: Vec<_> = series.held.iter().flat_map(listed).collect();
            write(&mut numbers, &held);
            write(&mut numbers, &Vec::from(series.receipts.clone()));
            write(&mut additions, &[series.floor]);
            write(
                &mut additions,
                series.main.former.as_deref().copied().as_slice(),
            );
            let mut idle = Vec::new();
            if let Some(track) = &series.idle {
                write_track(&mut idle, track);
                write(&mut idle, track.former.as_deref().copied().as_slice());
            }
            write(&mut additions, &idle);
        }
        (self.issued.state())
            .with("series", numbers)
            .with("additions", additions)
            .with_count("consulted", self.consulted)
    }

    pub fn restore(state: &State) -> Result<Self> {
        let issued = Issued::restore(state)?;
        let (mut rest, mut series) = (state.numbers("series")?, Vector::new());
        let has_additions = state.arrays.contains_key("additions");
        let mut additions = (has_additions.then(|| state.numbers("additions"))).transpose()?;
        while !rest.is_empty() {
            let read = read_series(&mut rest, additions.as_mut(), &issued);
            series.push_back(Arc::new(read.ok_or_else(|| damaged("series"))?));
        }
        let consulted = match has_additions {
            true => state.count("consulted", usize::MAX)?,
            false => series.len(),
        };
        Ok(Self {
            issued,
            series,
            consulted: consulted.max(CONSULTED),
        })
    }
}

fn write<Numbers: Pod>(out: &mut Vec<f64>, records: &[Numbers]) {
    let vector: &[f64] = cast_slice(records);
    out.push(vector.len() as f64);
    out.extend_from_slice(vector);
}

fn write_track(out: &mut Vec<f64>, track: &Track) {
    write(out, &[track.summary]);
    for cycle in &track.cycles {
        write(out, &cycle.recent);
        write(out, &cycle.products);
        write(out, &cycle.weights);
    }
    write(out, &track.offsets);
    write(out, &track.shape_quantiles);
}

fn read<'a>(rest: &mut &'a [f64]) -> Option<&'a [f64]> {
    let len = *rest.split_off_first()? as usize;
    rest.split_off(..len)
}

/// Fields that the vector does not reach are 0.
fn record<Numbers: Pod>(vector: &[f64]) -> Option<Numbers> {
    let mut record = [Numbers::zeroed()];
    (cast_slice_mut(&mut record).get_mut(..vector.len())?).copy_from_slice(vector);
    Some(record[0])
}

fn read_former(rest: &mut &[f64], track: &mut Track) -> Option<()> {
    if let vector @ [_, ..] = read(rest)? {
        track.former = Some(Box::new(record(vector)?));
    }
    Some(())
}

fn read_cycle(rest: &mut &[f64]) -> Option<Cycle> {
    let cycle = Cycle {
        recent: read(rest)?.to_vec(),
        products: read(rest)?.to_vec(),
        weights: read(rest)?.to_vec(),
    };
    (cycle.weights.len() <= cycle.recent.len()).then_some(cycle)
}

fn read_track(rest: &mut &[f64], issued: &Issued) -> Option<Track> {
    let track = Track {
        summary: record(read(rest)?)?,
        cycles: [read_cycle(rest)?, read_cycle(rest)?],
        offsets: read(rest)?.to_vec(),
        shape_quantiles: read(rest)?.to_vec(),
        former: None,
    };
    let lengths = [track.offsets.len(), track.shape_quantiles.len()];
    (lengths == [issued.settings.levels.len(); 2]).then_some(track)
}

fn read_series(
    rest: &mut &[f64],
    additions: Option<&mut &[f64]>,
    issued: &Issued,
) -> Option<Series> {
    let missing = &[0.0; ADDED_FIELDS][..ADDED_FIELDS * usize::from(additions.is_none())];
    let held = |numbers: &[f64]| Held {
        due: numbers[0],
        label: numbers[1],
        ticket: [missing, &numbers[2..]].concat(),
    };
    let mut series = Series {
        main: read_track(rest, issued)?,
        idle: None,
        floor: record(&[])?,
        held: (read(rest)?.chunks_exact(2 + issued.width() - missing.len()))
            .map(held)
            .collect(),
        receipts: read(rest)?.to_vec().into(),
    };
    if let Some(additions) = additions {
        series.floor = record(read(additions)?)?;
        read_former(additions, &mut series.main)?;
        if let mut idle @ [_, ..] = read(additions)? {
            let mut track = read_track(&mut idle, issued)?;
            read_former(&mut idle, &mut track)?;
            series.idle = Some(Box::new(track));
        }
    }
    Some(series)
}
