//! Refuses work that would not fit, because a failed allocation aborts the process.

use super::{cgroup, interrupt};
use crate::error::{Error, Result};

/// Smaller requests are not worth a system call.
const PROBE_FROM: f64 = 1e6;
/// Smaller requests are not worth reading the machine's statistics.
const MEASURE_FROM: f64 = 2e8;

/// Whether `floats` more numbers of eight bytes can be allocated and filled.
pub fn has_room(floats: f64) -> bool {
    let bytes = 8.0 * floats;
    bytes < PROBE_FROM || (is_free(bytes) && can_reserve(bytes))
}

/// Refuses `work` unless there is room for it.
pub fn require(floats: f64, work: &str, alternative: &str) -> Result<()> {
    if has_room(floats) {
        return Ok(());
    }
    let gigabytes = 8.0 * floats / 1e9;
    Err(Error::Memory(format!(
        "{work} needs {gigabytes:.3} GB, more memory than is available; {alternative}"
    )))
}

/// Overcommitting systems grant reservations that they cannot fill.
fn is_free(bytes: f64) -> bool {
    if bytes < MEASURE_FROM {
        return true;
    }
    let Ok(mut system) = sysinfo::System::new() else {
        return true;
    };
    system.refresh_memory();
    bytes <= (system.available_memory()).min(cgroup::room().unwrap_or(u64::MAX)) as f64
}

fn can_reserve(bytes: f64) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(&probe);
    granted
}

/// An empty vector whose room is backed by huge pages where the system offers them, which makes
/// both the first touch and random access several times cheaper.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let vector = Vec::<T>::with_capacity(capacity);
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = vector.as_ptr().addr();
        let skipped = start.next_multiple_of(HUGE_PAGE) - start;
        let length = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the range lies within the vector's allocation, and advice changes no data.
            unsafe {
                let first_page = vector.as_ptr().cast::<u8>().add(skipped);
                libc::madvise(first_page.cast_mut().cast(), length, libc::MADV_HUGEPAGE);
            }
        }
    }
    vector
}

/// Touching this many new bytes takes a small part of a second.
const BYTES_PER_POLL: usize = 32 << 20;

/// A copy that polls for interrupts as it goes.
pub fn copied(values: &[f64]) -> Result<Vec<f64>> {
    let mut vector = with_capacity(values.len());
    for piece in values.chunks(BYTES_PER_POLL / size_of::<f64>()) {
        if !vector.is_empty() {
            interrupt::check()?;
        }
        vector.extend_from_slice(piece);
    }
    Ok(vector)
}

pub fn filled<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut vector = with_capacity(len);
    vector.resize(len, value);
    vector
}

/// Starts to bring a slice, or the first few lines of a long one, into the cache.
#[inline(always)]
pub fn prefetch<T>(_values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let start = _values.as_ptr().cast::<i8>();
        let skipped = start.addr() % 64;
        for offset in (0..(skipped + size_of_val(_values)).min(4096)).step_by(64) {
            // SAFETY: a prefetch never faults, and every x86-64 processor has it.
            unsafe {
                _mm_prefetch::<_MM_HINT_T0>(start.wrapping_sub(skipped).wrapping_add(offset))
            };
        }
    }
}
