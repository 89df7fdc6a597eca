//! Work shared between the calling thread and a private pool.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::interrupt;
use crate::error::{Error, Result};

/// Work that ends sooner than this would lose more to waking a thread than it could gain.
const SERIAL_TIME: Duration = Duration::from_micros(100);

/// Runs `work` on each item, with one `scratch` per thread, and polls for interrupts in between.
/// Of several failures, the earliest item's is returned, whatever the number of threads.
pub fn for_each<Item: Send, Scratch>(
    items: impl Iterator<Item = Item> + Send,
    scratch: impl Fn() -> Scratch + Sync,
    work: impl Fn(&mut Scratch, Item) -> Result<()> + Sync,
) -> Result<()> {
    let mut items = items.enumerate().peekable();
    let mut own_scratch = scratch();
    let started = Instant::now();
    while let Some((_, item)) = items.next() {
        work(&mut own_scratch, item)?;
        if items.peek().is_none() {
            return Ok(());
        }
        interrupt::check()?;
        if started.elapsed() > SERIAL_TIME {
            break;
        }
    }

    let queue = Mutex::new((items, None::<(usize, Error)>));
    let lock = || {
        queue
            .lock()
            .expect("no thread panics while holding the queue")
    };
    let take = || match &mut *lock() {
        (items, None) => items.next(),
        _ => None,
    };
    let drain = |scratch: &mut Scratch| {
        while let Some((index, item)) = take() {
            if let Err(error) = work(scratch, item).and_then(|()| interrupt::check()) {
                let failure = &mut lock().1;
                if failure.as_ref().is_none_or(|(first, _)| index < *first) {
                    *failure = Some((index, error));
                }
            }
        }
    };
    match helpers() {
        Some(pool) => pool.in_place_scope(|scope| {
            for _ in 0..pool.current_num_threads() {
                scope.spawn(|_| drain(&mut scratch()));
            }
            drain(&mut own_scratch);
        }),
        None => drain(&mut own_scratch),
    }
    lock().1.take().map_or(Ok(()), |(_, error)| Err(error))
}

/// The results of `work(0..count)`, in order.
pub fn map<T: Send>(count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut results: Vec<Option<T>> = (0..count).map(|_| None).collect();
    for_each(
        results.iter_mut().enumerate(),
        || (),
        |(), (index, slot)| work(index).map(|result| *slot = Some(result)),
    )?;
    Ok(results.into_iter().flatten().collect())
}

/// The pool of this process. A forked child inherits the parent's pool without its threads.
fn helpers() -> Option<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, Option<&'static ThreadPool>)>> = Mutex::new(None);
    if rayon::current_thread_index().is_some() {
        return None;
    }
    // A lock that was held during a fork is never released, so never wait for it.
    let mut pool = POOL.try_lock().ok()?;
    let process = std::process::id();
    if pool.is_none_or(|(owner, _)| owner != process) {
        let builder = ThreadPoolBuilder::new().num_threads(thread_limit() - 1);
        let built = (thread_limit() > 1).then(|| builder.build().ok()).flatten();
        *pool = Some((process, built.map(|pool| &*Box::leak(Box::new(pool)))));
    }
    pool.and_then(|(_, pool)| pool)
}

/// How many threads would share long work that started now.
pub fn threads() -> usize {
    // The pool is never replaced within a process, so a worker can ask its own.
    match rayon::current_thread_index() {
        Some(_) => 1 + rayon::current_num_threads(),
        None => 1 + helpers().map_or(0, ThreadPool::current_num_threads),
    }
}

/// joblib and Dask limit their workers through `OMP_NUM_THREADS`. Where that is a list, as in "4,2",
/// the first number is for the outermost work.
fn thread_limit() -> usize {
    ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"]
        .iter()
        .find_map(|name| {
            std::env::var(name)
                .ok()?
                .split(',')
                .next()?
                .trim()
                .parse()
                .ok()
        })
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, std::num::NonZero::get)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_failure_wins() {
        let result = map(200, |index| {
            std::thread::sleep(Duration::from_micros(if index == 50 { 5000 } else { 50 }));
            match index {
                0..50 => Ok(index),
                row => Err(Error::Row { row, reason: "" }),
            }
        });
        assert!(matches!(result, Err(Error::Row { row: 50, .. })));
    }
}
