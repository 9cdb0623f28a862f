//! The two errors that are not a failure of the script.

use std::fmt;

/// The error that makes a script a Skip.
#[derive(Debug)]
pub struct Unsupported(String);

impl Unsupported {
    pub fn because(reason: impl Into<String>) -> anyhow::Error {
        Self(reason.into()).into()
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unsupported {}

/// The machine lacks a tool, a library or room for a file. This ends the whole run, as it is no
/// fault of the script or the driver.
#[derive(Debug)]
pub struct CannotRun(String);

impl CannotRun {
    pub fn because(cause: anyhow::Error) -> anyhow::Error {
        Self(format!("{cause:#}")).into()
    }
}

impl fmt::Display for CannotRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for CannotRun {}
