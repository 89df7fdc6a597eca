"""Reading and checking what users pass: arrays, frames, settings and seeds."""
