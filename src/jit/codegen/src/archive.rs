//! Machine code that outlives the process: the contents of a pipeline cache.
//!
//! Code is filed under a digest of the function that it was compiled from, so a wrong entry is
//! never found. Each saved entry has a checksum that covers this build and this CPU too.

use std::collections::BTreeMap;
use std::sync::Arc;

use cranepipe_host::build_id;
use cranepipe_host::sync::{Lazy, Mutex};

use crate::{digest, narrow};

#[derive(Default)]
pub struct Archive(Mutex<BTreeMap<u128, Arc<[u8]>>>);

/// One function's code, as an archive holds it.
#[derive(Clone)]
pub(crate) struct Record {
    pub key: u128,
    pub contents: Arc<[u8]>,
}

/// Splits `N` bytes off the front.
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl Record {
    fn checksum(&self) -> u128 {
        static CPU_FEATURES: Lazy<Option<Vec<String>>> = Lazy::new(|| {
            let flags = narrow::host_isa(true).ok()?.isa_flags();
            Some(flags.iter().map(ToString::to_string).collect())
        });
        digest((build_id(), &*CPU_FEATURES, self.key, &self.contents))
    }

    /// The key, the checksum, the length of the contents, and the contents.
    fn write(&self) -> Vec<u8> {
        let key = self.key.to_le_bytes();
        let checksum = self.checksum().to_le_bytes();
        let length = (self.contents.len() as u32).to_le_bytes();
        [&key[..], &checksum, &length, &self.contents].concat()
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let key = u128::from_le_bytes(take(bytes)?);
        let checksum = u128::from_le_bytes(take(bytes)?);
        let length = u32::from_le_bytes(take(bytes)?);
        let record = Self { key, contents: bytes.split_off(..length as usize)?.into() };
        (record.checksum() == checksum).then_some(record)
    }
}

impl Archive {
    /// Reads what [`Archive::save`] wrote, up to the first entry that is damaged or is from another
    /// build or CPU.
    pub fn load(mut bytes: &[u8]) -> Self {
        let archive = Self::default();
        // A build without an identity cannot tell its own code from another's.
        if !build_id().is_empty() {
            while let Some(record) = Record::read(&mut bytes) {
                archive.insert(record);
            }
        }
        archive
    }

    /// Appends whole entries while `out` stays within `limit` bytes, and says whether all fitted.
    pub fn save(&self, out: &mut Vec<u8>, limit: usize) -> bool {
        for (&key, contents) in self.0.lock().iter() {
            let entry = Record { key, contents: contents.clone() }.write();
            if out.len() + entry.len() > limit {
                return false;
            }
            out.extend(entry);
        }
        true
    }

    pub fn merge(&self, other: &Self) {
        let entries = other.0.lock().clone();
        self.0.lock().extend(entries);
    }

    pub(crate) fn find(&self, key: u128) -> Option<Record> {
        Some(Record { key, contents: self.0.lock().get(&key)?.clone() })
    }

    pub(crate) fn insert(&self, record: Record) {
        self.0.lock().insert(record.key, record.contents);
    }
}
