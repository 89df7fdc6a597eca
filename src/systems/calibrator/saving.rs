//! The calibrator as arrays: its levels, and each bin's sorted scores.

use std::sync::Arc;

use super::base::{Base, OPEN, Score, Zone};
use super::bin::{Additions, Sizes};
use super::estimate::Estimate;
use super::exposure::Exposed;
use super::{Calibrator, KIND, bin_key};
use crate::error::Result;
use crate::models::label_map::{LabelMap, Tally};
use crate::runtime::state::{State, damaged};

/// A bin's record is its name, the number of scores in each zone, and its sizes.
const RECORD: usize = 4 + size_of::<Sizes>() / size_of::<f64>();

impl Calibrator {
    pub(super) fn save(&self) -> State {
        let (mut records, mut scores, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (&name, bin) in &self.bins {
            let mut counts = [0.0; 3];
            bin.for_each(|Score(zone, value)| {
                counts[zone as usize] += 1.0;
                scores.push(value);
            });
            records.push(f64::from_bits(name));
            records.extend(counts.iter().chain(bytemuck::cast_slice(&[bin.sizes])));
            weights.extend(
                bin.weights
                    .iter()
                    .flat_map(|all| &all.pairs)
                    .map(|pair| pair.1),
            );
        }
        let (floor, cap) = self.base.ends;
        let mut state = State::new(KIND);
        if let Some(map) = &self.base.map {
            state = map.save(state);
        }
        if let Some(exposed) = &self.exposed {
            state = exposed.save(state);
        }
        if let Some(estimate) = &self.estimate {
            state = estimate.tally.save(state);
        }
        state
            .with("levels", &*self.base.levels)
            .with(
                "floor",
                Vec::from_iter(Some(floor).filter(|end| end.is_finite())),
            )
            .with(
                "cap",
                Vec::from_iter(Some(cap).filter(|end| end.is_finite())),
            )
            .with_count("has_objects", self.has_objects.into())
            .with_count("is_weighted", self.is_weighted.into())
            .with_count("seen", self.seen)
            .with("label_sums", bytemuck::cast_slice::<_, f64>(&[self.labels]))
            .with("pools", records)
            .with("scores", scores)
            .with("weights", weights)
    }

    pub fn restore(state: &State) -> Result<Self> {
        let end = |name: &str, open: f64| {
            state
                .numbers(name)
                .map(|end| end.first().copied().unwrap_or(open))
        };
        let mut tally = Tally::restore(state)?;
        let has_book = state.arrays.contains_key("book");
        let exposed = has_book
            .then(|| Exposed::restore(state, tally.take()))
            .transpose()?;
        let base = Base {
            levels: state.numbers("levels")?.to_vec(),
            ends: (end("floor", OPEN.0)?, end("cap", OPEN.1)?),
            layout: tally.as_ref().map(|tally| tally.layout),
            map: LabelMap::restore(state)?,
        };
        let label_sums = bytemuck::cast_slice(state.numbers("label_sums")?);
        let mut system = Self {
            base: Arc::new(base.checked().map_err(|_| damaged("levels"))?),
            has_objects: state.flag("has_objects")?,
            is_weighted: state.flag("is_weighted")?,
            seen: state.count("seen", 1 << 53)?,
            labels: bytemuck::try_pod_read_unaligned(label_sums)
                .map_err(|_| damaged("label_sums"))?,
            exposed: exposed.map(Arc::new),
            estimate: tally.map(Estimate::new),
            ..Self::dempster_hill()
        };
        let (mut scores, mut weights) =
            (state.numbers("scores")?, state.numbers("weights")?.iter());
        let (records, rest) = state.numbers("pools")?.as_chunks::<RECORD>();
        for record in records {
            let mut added = Additions {
                sizes: bytemuck::pod_read_unaligned(bytemuck::cast_slice(&record[4..])),
                ..Additions::default()
            };
            for (zone, &count) in Zone::ALL.into_iter().zip(&record[1..]) {
                for &value in scores
                    .split_off(..count as usize)
                    .ok_or(damaged("scores"))?
                {
                    let weight = weights.next().copied().filter(|&weight| weight > 0.0);
                    if weight.is_some() != system.is_weighted {
                        return Err(damaged("weights"));
                    }
                    added.push(Score(zone, value), weight);
                }
            }
            let is_sound =
                record[4..].iter().all(|&size| size >= 0.0) && added.sizes.rounding < 1.0;
            if !is_sound || added.zones.iter().all(Vec::is_empty) {
                return Err(damaged("pools"));
            }
            system
                .bins
                .entry(bin_key(record[0]))
                .or_default()
                .extend(added);
        }
        let fits = match system.base.own().len() {
            1 => {
                system.base.levels.len() == 1
                    && system.base.map.is_none()
                    && !system.is_estimating()
            }
            _ => system.has_objects,
        };
        let is_used_up = rest.is_empty() && scores.is_empty();
        (fits && is_used_up)
            .then_some(system)
            .ok_or(damaged("pools"))
    }
}
