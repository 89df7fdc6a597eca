//! What a series' past says of one later step: a forecast, its unit of error, and features.

use super::bank::Bank;
use super::jumps::Spliced;
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::numeric::simd;
use crate::runtime::parallel;
use crate::runtime::record::{Record, record};

record! {
    pub struct Asked {
        pub series: f64,
        /// The place in its series of the last label that may be used.
        pub origin: f64,
        pub horizon: f64,
    }
}

record! {
    pub struct Extrapolation {
        pub forecast: f64,
        /// About the size of its error. It is 0 while the series has not varied.
        pub unit: f64,
        /// The share of an error that stays in the level.
        pub quickness: f64,
        pub features: [f64; 20],
    }
}

/// Series one after another, each with a label at its first step, and NaN in its gaps.
pub struct Panel<'a> {
    pub labels: &'a [f64],
    /// Where each starts, and where the last ends.
    pub starts: &'a [usize],
    /// For each, about the size of its labels.
    pub sizes: &'a [f64],
    /// In those sizes, what is added before a logarithm is taken; or NaN to take none.
    pub shifts: &'a [f64],
}

impl Bank {
    /// Writes an [`Extrapolation`] for each row of `asked`, whose series and origins are in order.
    pub fn extrapolate(&self, panel: &Panel<'_>, asked: Rows<'_>, out: &mut [f64]) -> Result<()> {
        let asked: Vec<&Asked> = asked.iter().map(Asked::of).collect();
        let mut outs = bytemuck::cast_slice_mut(out).iter_mut();
        let tasks = (asked.chunk_by(|one, next| one.series == next.series))
            .map(|rows| (rows, outs.by_ref().take(rows.len()).collect::<Vec<_>>()));
        parallel::for_each(
            tasks,
            || (),
            |(), (rows, outs)| {
                let refusal = || Error::Invalid("the origins are out of order or of range".into());
                let done = simd::arch().dispatch(
                    #[inline(always)]
                    || self.run(panel, rows, outs),
                );
                done.ok_or_else(refusal)
            },
        )
    }

    #[inline(always)]
    fn run(
        &self,
        panel: &Panel<'_>,
        asked: &[&Asked],
        outs: Vec<&mut Extrapolation>,
    ) -> Option<()> {
        let series = asked[0].series as usize;
        let [start, end] = *panel.starts.get(series..)?.first_chunk()?;
        let (labels, size) = (panel.labels.get(start..end)?, *panel.sizes.get(series)?);
        let mut spliced = Spliced::new(self, labels.first()? / size, *panel.shifts.get(series)?);
        let mut outs = outs.into_iter();
        for rows in asked.chunk_by(|one, next| one.origin == next.origin) {
            for label in labels.get(spliced.past.labels.len()..=rows[0].origin as usize)? {
                spliced.push((label / size).clamp(-1e100, 1e100));
            }
            let averages = spliced.past.averages();
            for (row, found) in rows.iter().zip(&mut outs) {
                *found = spliced.extrapolate(&averages, row.horizon);
                (found.forecast, found.unit) = (size * found.forecast, size * found.unit);
            }
        }
        Some(())
    }
}
