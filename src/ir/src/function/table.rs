//! What a function refers to outside its own code.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// What an [`Op::Table`](crate::Op::Table) gives the address of. The address is filled in when the
/// code is installed, so that the same code can serve another process.
#[derive(Clone, Debug)]
pub enum TableContents {
    /// Constants, which the code must keep alive.
    Words(Arc<[u32]>),
    /// One of the driver's own functions or objects, which outlives all code. Passes cannot see into it.
    Host { address: u64 },
}

impl TableContents {
    pub fn address(&self) -> u64 {
        match self {
            Self::Words(words) => words.as_ptr().expose_provenance() as u64,
            Self::Host { address } => *address,
        }
    }
}

/// The words that are known while compiling.
impl Deref for TableContents {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        match self {
            Self::Words(words) => words,
            Self::Host { .. } => &[],
        }
    }
}

/// Covers what shapes the code, and so no address.
impl Hash for TableContents {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::mem::discriminant(self).hash(hasher);
        self.deref().hash(hasher);
    }
}
