//! Every way in which a call into the core can fail.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input. The message names the cause and the mend.
    #[error("{0}")]
    Invalid(String),
    /// One test row has no answer to the question asked.
    #[error("row {row} {reason}")]
    Row { row: usize, reason: &'static str },
    #[error("{0}")]
    Memory(String),
    /// Saved state that no system could have written.
    #[error("{0}")]
    Damaged(String),
    /// Raised by the host program: Ctrl-C, or a failure in a user's callback.
    #[error(transparent)]
    Host(Box<dyn std::error::Error + Send + Sync>),
}

pub type Result<T> = std::result::Result<T, Error>;
