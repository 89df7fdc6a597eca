//! Lets the host program stop long work.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::error::Result;

/// Polling takes the host's lock, so it is rationed.
const PERIOD: Duration = Duration::from_millis(50);

static POLL: OnceLock<fn() -> Result<()>> = OnceLock::new();

thread_local! {
    static LAST_POLL: Cell<Instant> = Cell::new(Instant::now());
}

pub fn install(poll: fn() -> Result<()>) {
    POLL.get_or_init(|| poll);
}

/// Fails if the host wants the call to stop. Costs a clock reading; call it between blocks of work.
pub fn check() -> Result<()> {
    let on_worker = rayon::current_thread_index().is_some();
    match POLL.get() {
        Some(poll) if !on_worker && LAST_POLL.get().elapsed() > PERIOD => {
            LAST_POLL.set(Instant::now());
            poll()
        }
        _ => Ok(()),
    }
}
