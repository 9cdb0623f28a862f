//! The hash that stands for a value in caches.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// Long enough that values with equal digests can be taken to be equal. It is the same in every
/// process of one build.
pub fn digest(parts: impl Hash) -> u128 {
    let mut bytes = Bytes(Vec::new());
    parts.hash(&mut bytes);
    xxh3_128(&bytes.0)
}

/// A function's IR arrives a few bytes at a time. Gathering them and hashing once is faster than
/// feeding each piece to a streaming hash.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_64(&self.0)
    }
}
