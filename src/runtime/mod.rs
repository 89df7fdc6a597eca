//! Memory, threads and interrupts. Knows no mathematics.

mod cgroup;
pub mod interrupt;
pub mod memory;
pub mod parallel;
pub mod record;
pub mod state;
