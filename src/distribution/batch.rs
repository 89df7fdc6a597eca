//! Runs a query over a batch of objects, on all threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Answerer, Predictor, Query};
use crate::error::Result;
use crate::numeric::rows::Rows;
use crate::runtime::parallel;

/// Chunks grow until one takes this long: enough to hide the queue, and little to wait for.
const CHUNK_TIME: Duration = Duration::from_micros(60);

/// Writes each object's answer to its equal share of `out`.
pub fn answer(
    predictor: &dyn Predictor,
    objects: Rows<'_>,
    query: &Query<'_>,
    out: &mut [f64],
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let share = out.len() / objects.len();
    let plan = query.plan(objects.len());
    let chunk_rows = AtomicUsize::new(predictor.block());
    let (mut start, mut rest) = (0, out);
    let chunks = std::iter::from_fn(|| {
        let rows = start
            ..objects
                .len()
                .min(start + chunk_rows.load(Ordering::Relaxed));
        start = rows.end;
        let out = rest.split_off_mut(..rows.len() * share)?;
        (!rows.is_empty()).then_some((rows, out))
    });
    parallel::for_each(
        chunks,
        || (None, Answerer::new(predictor)),
        |(reader, answerer), (rows, out)| {
            let reader = match reader {
                Some(reader) => reader,
                None => reader.insert(predictor.reader(plan)?),
            };
            let started = Instant::now();
            if let Some(labels) = query.single_labels().filter(|_| objects.len() > 1) {
                reader.announce(&mut rows.clone().map(|row| labels.broadcast(row)[0]));
            }
            reader.read(objects.slice(rows.clone()), &mut |at, row| {
                answerer.answer(query, rows.start + at, row, &mut out[at * share..][..share])
            })?;
            let elapsed = started.elapsed();
            if elapsed < CHUNK_TIME {
                chunk_rows.fetch_max(2 * rows.len(), Ordering::Relaxed);
            } else if elapsed > 100 * CHUNK_TIME {
                chunk_rows.store(predictor.block(), Ordering::Relaxed);
            }
            Ok(())
        },
    )
}
