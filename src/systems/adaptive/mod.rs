//! Quantile tracking for series of forecasts: long-run calibration on any sequence.
//!
//! Within a call, series run apart from one another. They have no common clock, so this is what
//! keeps a label of one from reaching another before its time.

mod blend;
mod common;
mod cycle;
mod damping;
mod errors;
mod floor;
mod forecasts;
mod isotonic;
mod issued;
mod leads;
mod regime;
mod saving;
mod series;
mod shape;
mod ticket;
mod track;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::Vector;

use super::online::Stream;
use crate::distribution::{Answerer, Reader, Uninformative};
use crate::error::{Error, Result};
use crate::numeric::rows::Rows;
use crate::runtime::parallel;
use crate::runtime::record::Record;
use common::Common;
use issued::{Grid, TicketReader};
pub use issued::{Issued, KIND};
use series::{RECEIPTS, Series};
use ticket::HEADER;
pub use ticket::{Header, Request};

/// A backtest returns to its caller after this many rows, for progress and Ctrl-C.
const SLICE: usize = 1 << 18;
/// Or after this many for each series, if that is more: each return costs a copy of them all.
const ROWS_PER_SERIES: usize = 256;

/// A new series starts from at most this many others, so that its cost does not grow with them.
const CONSULTED: usize = 128;

pub struct Settings {
    levels: Vec<f64>,
    /// The step of the offsets, in scales.
    rate: f64,
    /// Whether the estimator gives a spread and quantiles, besides a forecast.
    has_quantiles: bool,
    /// The least and the greatest possible label. They are finite.
    bounds: [f64; 2],
    /// How much each level's frequency varies by chance, against the median's.
    chance: Vec<f64>,
    grid: Grid,
}

impl Settings {
    pub fn new(levels: Vec<f64>, rate: f64, has_quantiles: bool, bounds: [f64; 2]) -> Result<Self> {
        let is_inside = levels.iter().all(|&level| 0.0 < level && level < 1.0);
        let is_sorted = levels.is_sorted_by(|one, next| one < next);
        if levels.is_empty() || !(is_inside && is_sorted && rate > 0.0) {
            let reason = "levels must increase between 0 and 1, and the rate be positive";
            return Err(Error::Invalid(reason.into()));
        }
        let chance = levels
            .iter()
            .map(|level| 2.0 * (level * (1.0 - level)).sqrt())
            .collect();
        Ok(Self {
            chance,
            grid: Grid::new(&levels),
            levels,
            rate,
            has_quantiles,
            bounds: bounds.map(|bound| bound.clamp(f64::MIN, f64::MAX)),
        })
    }

    pub fn object_width(&self) -> usize {
        Request::WIDTH + usize::from(self.has_quantiles) * self.levels.len()
    }

    pub fn ticket_width(&self) -> usize {
        HEADER + (1 + usize::from(self.has_quantiles)) * self.levels.len()
    }
}

/// A clone shares every series until it changes it. A failed call may leave it in any state.
#[derive(Clone)]
pub struct Tracker {
    pub issued: Issued,
    series: Vector<Arc<Series>>,
    /// How many of them the next new series starts from.
    consulted: usize,
}

impl Tracker {
    pub fn new(settings: Settings) -> Self {
        let issued = Issued {
            settings: Arc::new(settings),
            seen: 0,
        };
        Self {
            issued,
            series: Vector::new(),
            consulted: CONSULTED,
        }
    }

    /// Series at even distances, which stand for all.
    fn sample(&self) -> impl Iterator<Item = &Series> {
        let step = self.series.len().div_ceil(self.consulted).max(1);
        (0..self.series.len())
            .step_by(step)
            .map(|code| &*self.series[code])
    }

    fn newcomer<'a>(&self, others: impl Iterator<Item = &'a Series>) -> Series {
        let summaries: Vec<_> = others.map(|own| &own.main.summary).collect();
        Series::new(&self.issued.settings, &Common::of(&summaries))
    }

    /// Adds series until there are `count`. They start from what the others have learned.
    pub fn grow(&mut self, count: usize) {
        if count > self.series.len() {
            let fresh = Arc::new(self.newcomer(self.sample()));
            (self.series).extend(std::iter::repeat_n(fresh, count - self.series.len()));
            self.consulted = CONSULTED;
        }
    }

    /// Lets each short series lean on what all have learned.
    pub fn share(&mut self) {
        if self.series.len() < 2 {
            return;
        }
        let summaries: Vec<_> = self.series.iter().map(|own| &own.main.summary).collect();
        let pool = Common::of(&summaries);
        for series in (self.series.iter_mut()).filter(|own| Common::helps(&own.main.summary)) {
            let track = &mut Arc::make_mut(series).main;
            pool.lend(&mut track.summary);
            track.refresh(&self.issued.settings);
        }
    }

    /// A series as live predictions see it, or the start of a new one.
    fn live(&self, code: usize) -> Cow<'_, Series> {
        let settings = &*self.issued.settings;
        if let Some(series) = self.series.get(code) {
            return series.live(settings);
        }
        let others: Vec<_> = self.sample().map(|own| own.live(settings)).collect();
        Cow::Owned(self.newcomer(others.iter().map(|own| &**own)))
    }

    /// Writes a ticket for each object, whose series may be new.
    pub fn issue(&self, objects: Rows<'_>, tickets: &mut [f64]) {
        let settings = &*self.issued.settings;
        let mut views = BTreeMap::new();
        let tickets = tickets.chunks_exact_mut(settings.ticket_width());
        for (object, ticket) in objects.iter().zip(tickets) {
            let code = (Request::of(object).series as usize).min(self.series.len());
            let (series, place) = views.entry(code).or_insert_with(|| (self.live(code), 0));
            series.issue(settings, object, *place, ticket);
            *place += usize::from(code < self.series.len());
        }
    }

    /// Learns live labels. A receipt tells a ticket from all others.
    pub fn update(
        &mut self,
        tickets: Rows<'_>,
        labels: &[f64],
        codes: &[usize],
        receipts: &[f64],
    ) -> Result<()> {
        for (row, (&code, receipt)) in codes.iter().zip(receipts).enumerate() {
            if self
                .series
                .get(code)
                .ok_or_else(unknown_series)?
                .receipts
                .contains(receipt)
            {
                return Err(Error::Invalid(format!(
                    "row {row} has already had its update, among the last {RECEIPTS} of its \
                     series; pass only the rows whose labels are new, as in update(dist[new], y[new])"
                )));
            }
        }
        for (row, ticket) in tickets.iter().enumerate() {
            let series = Arc::make_mut(&mut self.series[codes[row]]);
            series.update(&self.issued.settings, ticket, labels[row], receipts[row]);
        }
        self.issued.seen += labels.len();
        Ok(())
    }

    /// Runs the start of a backtest. `seen` tells how far it got.
    pub fn stream(&mut self, stream: &Stream<'_>, records: &mut [f64]) -> Result<()> {
        let records = records.chunks_exact_mut(stream.width());
        let mut tasks = BTreeMap::new();
        for (step, record) in records
            .take(SLICE.max(ROWS_PER_SERIES * self.series.len()))
            .enumerate()
        {
            let code = Request::of(stream.objects.row(step)).series as usize;
            if code >= self.series.len() {
                return Err(unknown_series());
            }
            let task = || (self.series[code].clone(), Vec::new());
            tasks
                .entry(code)
                .or_insert_with(task)
                .1
                .push((step, record));
            self.issued.seen += 1;
        }
        let (issued, settings) = (&self.issued, &*self.issued.settings);
        let scratch = || {
            let ticket = vec![0.0; settings.ticket_width()];
            (TicketReader::new(settings), Answerer::new(issued), ticket)
        };
        parallel::for_each(
            tasks.values_mut(),
            scratch,
            |(reader, answerer, ticket), (series, steps)| {
                let series = Arc::make_mut(series);
                for (step, record) in steps.drain(..) {
                    let object = stream.objects.row(step);
                    let request = Request::of(object);
                    if request.forecast.is_nan() {
                        stream.record(step, &mut Uninformative, false, answerer, record)?;
                        continue;
                    }
                    series.issue(settings, object, 0, ticket);
                    let has_labels = Header::of(ticket).is_informative();
                    reader.read(Rows::single(ticket), &mut |_, row| {
                        stream.record(step, row, has_labels, answerer, record)
                    })?;
                    series.hold(settings, ticket, stream.labels[step], request.delay);
                }
                Ok(())
            },
        )?;
        for (code, (series, _)) in tasks {
            self.series.set(code, series);
        }
        Ok(())
    }
}

fn unknown_series() -> Error {
    Error::Invalid("a row names a series that the tracker does not have".into())
}
