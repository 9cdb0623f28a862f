//! How a command came out, which decides the exit status.

/// How a command that was able to run came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    AsExpected,
    Unexpected,
}
