//! Rations the mappings that the system allows a process.
//!
//! At the system's own limit the application's `malloc` would fail, so the driver stops short of it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::os::sharing::{MAPPING_LIMIT_NAME, mapping_limit};
use crate::sync::Lazy;

/// The child of a `fork` inherits the mappings, and so this count.
static TAKEN: AtomicUsize = AtomicUsize::new(0);
static LIMIT: Lazy<usize> = Lazy::new(|| mapping_limit() / 4 * 3);

/// The right to some mappings, which is given back when this is dropped.
#[derive(Debug, Default)]
pub struct MappingQuota(usize);

impl MappingQuota {
    pub fn of(count: usize) -> io::Result<Self> {
        let mut quota = Self::default();
        quota.resize(count).map(|()| quota)
    }

    pub fn count(&self) -> usize {
        self.0
    }

    pub fn resize(&mut self, count: usize) -> io::Result<()> {
        let limit = *LIMIT;
        let change = |taken: usize| Some(taken - self.0 + count).filter(|&taken| taken <= limit);
        TAKEN.fetch_update(Ordering::Relaxed, Ordering::Relaxed, change).map_err(|_| {
            io::Error::other(format!(
                "it needs more than {limit} mappings, which is three quarters of {MAPPING_LIMIT_NAME}"
            ))
        })?;
        self.0 = count;
        Ok(())
    }
}

impl Drop for MappingQuota {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.0, Ordering::Relaxed);
    }
}
