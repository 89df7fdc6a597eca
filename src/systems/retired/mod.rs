//! Systems that only an earlier release could fit. They are loaded, asked, and given more rows.

pub mod fenced;
