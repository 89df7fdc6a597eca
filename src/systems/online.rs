//! The online protocol, for any system: predict, see the label, learn.

use std::slice;
use std::time::{Duration, Instant};

use super::System;
use crate::distribution::{Answerer, Plan, Query, Question, Side, StepCdf};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::record::{Record, record};

pub struct Stream<'a> {
    pub objects: Rows<'a>,
    pub labels: &'a [f64],
    pub taus: &'a [f64],
    /// The confidence levels of the intervals to record; there may be none.
    pub confidences: &'a [f64],
    pub side: Side,
    /// The levels of the quantiles to record.
    pub quantiles: &'a [f64],
    pub crps: bool,
    /// The lowest and highest possible label.
    pub limits: Option<Rows<'a>>,
}

const SHORT_STEP: Duration = Duration::from_micros(10);

record! {
    /// What one step predicted. The intervals' lower ends follow, their upper ends, and the quantiles.
    pub struct Step {
        pub pit: f64,
        pub monotone: f64,
        pub crps: f64,
    }
}

/// Takes steps, at least one, until the stream or the time runs out.
pub fn run(
    system: &mut dyn System,
    stream: &Stream<'_>,
    time: Duration,
    records: &mut [f64],
) -> Result<()> {
    let (started, mut next_reading) = (Instant::now(), 0);
    let records = records.chunks_exact_mut(stream.width());
    for (step, record) in records.enumerate() {
        let object = stream.objects.slice(step..step + 1);
        let label = &stream.labels[step..=step];
        predict(system, stream, step, record)?;
        system.learn(object, label)?;
        if step == next_reading {
            let elapsed = started.elapsed();
            if elapsed > time {
                break;
            }
            // Reading the clock would be a good part of a short step.
            next_reading += if elapsed < SHORT_STEP * step as u32 {
                16
            } else {
                1
            };
        }
    }
    Ok(())
}

fn predict(
    system: &dyn System,
    stream: &Stream<'_>,
    step: usize,
    record: &mut [f64],
) -> Result<()> {
    let plan = Plan {
        rows: 1,
        values: 1,
        dense: stream.crps,
        sorted: true,
        functional: stream.crps,
    };
    let mut answerer = Answerer::new(system);
    let object = stream.objects.slice(step..step + 1);
    system.reader(plan)?.read(object, &mut |_, row| {
        stream.record(step, row, system.seen() > 0, &mut answerer, record)
    })
}

impl Stream<'_> {
    /// Of a step's record.
    pub fn width(&self) -> usize {
        Step::WIDTH + 2 * self.confidences.len() + self.quantiles.len()
    }

    /// Writes a step's record. A row has a CRPS only if it `has_labels` to go by.
    #[inline]
    pub fn record(
        &self,
        step: usize,
        row: &mut dyn StepCdf,
        has_labels: bool,
        answerer: &mut Answerer<'_>,
        record: &mut [f64],
    ) -> Result<()> {
        let query = |question, values, taus: Option<_>| Query {
            question,
            values: Some(Rows::single(values)),
            taus: taus.map(Rows::single),
            limits: self.limits,
        };
        let label = &self.labels[step..=step];
        let pit = query(Question::Cdf, label, Some(&self.taus[step..=step]));
        let interval = query(Question::Interval(self.side), self.confidences, None);
        let crps = query(Question::Crps, label, None);
        let monotone = row.falling().is_empty();
        let (fields, rest) = Step::split(record);
        let (ends, quantiles) = rest.split_at_mut(2 * self.confidences.len());
        if monotone && !quantiles.is_empty() {
            let asked = query(Question::Quantile, self.quantiles, None);
            answerer.answer(&asked, step, row, quantiles)?;
        } else {
            quantiles.fill(f64::NAN);
        }
        (fields.monotone, fields.crps) = (f64::from(monotone), f64::NAN);
        if self.crps && monotone && has_labels {
            answerer.answer(&crps, step, row, slice::from_mut(&mut fields.crps))?;
        }
        answerer.answer(&pit, step, row, slice::from_mut(&mut fields.pit))?;
        answerer.answer(&interval, step, row, ends)
    }
}
