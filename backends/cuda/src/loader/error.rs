//! Why the loader failed.

/// This is a whole message for the user. No caller treats one cause differently from another.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);
