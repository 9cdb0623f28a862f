//! Machine code that outlives the process: the contents of a pipeline cache.
//!
//! Code is filed under a digest of the function that it was compiled from, so a wrong entry is
//! never found. Each saved entry has a checksum that covers this build and this CPU too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cranepipe_host::sync::{Lazy, Mutex};
use cranepipe_host::{build_id, debug_settings};
use cranepipe_ir::Function;
use cranepipe_simd::Target;

use crate::code::Generated;
use crate::{digest, narrow};

/// Where Linux puts libraries and heaps. Code that holds such an address is of no use to another
/// process.
const HOST_ADDRESSES: Range<u64> = 0x5500_0000_0000..0x8000_0000_0000;

/// The archives that compiling looks in and adds to, once for each [`Archive::consulted`] under way.
static CONSULTED: Mutex<Vec<Archive>> = Mutex::new(Vec::new());

/// Clones share their contents.
#[derive(Clone, Default)]
pub struct Archive(Arc<Mutex<BTreeMap<u128, Arc<[u8]>>>>);

fn checksum(key: u128, contents: &[u8]) -> u128 {
    static CPU: Lazy<Option<Vec<String>>> = Lazy::new(|| {
        Some(narrow::host_isa(true).ok()?.isa_flags().iter().map(ToString::to_string).collect())
    });
    digest((build_id(), &*CPU, key, contents))
}

/// Splits `N` bytes off the front.
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl Archive {
    /// Reads what [`Archive::save`] wrote, up to the first entry that is damaged or is from another
    /// build or CPU.
    pub fn load(mut bytes: &[u8]) -> Self {
        let entries = std::iter::from_fn(|| {
            let [key, expected] = [take(&mut bytes)?, take(&mut bytes)?].map(u128::from_le_bytes);
            let length = u32::from_le_bytes(take(&mut bytes)?);
            let contents = bytes.split_off(..length as usize)?;
            (!build_id().is_empty() && checksum(key, contents) == expected)
                .then(|| (key, contents.into()))
        });
        Self(Arc::new(Mutex::new(entries.collect())))
    }

    /// Appends whole entries while `out` stays within `limit` bytes, and says whether all fitted.
    pub fn save(&self, out: &mut Vec<u8>, limit: usize) -> bool {
        self.0.lock().iter().all(|(&key, contents)| {
            let [key, checksum] = [key, checksum(key, contents)].map(u128::to_le_bytes);
            let entry =
                [&key[..], &checksum, &(contents.len() as u32).to_le_bytes(), contents].concat();
            let fits = out.len() + entry.len() <= limit;
            if fits {
                out.extend(entry);
            }
            fits
        })
    }

    pub fn merge(&self, other: &Self) {
        let entries = other.0.lock().clone();
        self.0.lock().extend(entries);
    }

    /// Files a key with no code, to record that what it stands for has been compiled.
    pub fn mark(&self, key: u128) {
        self.0.lock().entry(key).or_default();
    }

    pub fn is_marked(&self, key: u128) -> bool {
        self.0.lock().contains_key(&key)
    }

    /// While `task` runs, compiling on any thread takes code from this archive and adds to it.
    pub fn consulted<T>(&self, task: impl FnOnce() -> T) -> T {
        struct Withdraw<'a>(&'a Archive);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                let mut consulted = CONSULTED.lock();
                if let Some(index) =
                    consulted.iter().position(|each| Arc::ptr_eq(&each.0, &self.0.0))
                {
                    consulted.swap_remove(index);
                }
            }
        }
        CONSULTED.lock().push(self.clone());
        let _withdraw = Withdraw(self);
        task()
    }
}

/// Where a function's code is, or is to go, in the archives that are being consulted.
pub(crate) struct Filing {
    archives: Vec<Archive>,
    key: u128,
}

impl Filing {
    /// `None` if there is no archive, or the code would be of use to this process alone.
    pub(crate) fn of(function: &Function, target: Target) -> Option<Self> {
        let archives = CONSULTED.lock().clone();
        let mut constants = function.values.iter().filter_map(|value| value.constant);
        let debug = debug_settings();
        let wants_listings = debug.ir || debug.clif || debug.asm;
        let is_wanted = !archives.is_empty()
            && !wants_listings
            && !constants.any(|bits| HOST_ADDRESSES.contains(&bits));
        is_wanted.then(|| Self { archives, key: digest((function, target)) })
    }

    /// The code, and its scratch size.
    pub(crate) fn find(&self) -> Option<(Generated, usize)> {
        let contents =
            self.archives.iter().find_map(|archive| archive.0.lock().get(&self.key).cloned())?;
        let mut bytes = &*contents;
        let [entry, scratch_bytes] =
            [take(&mut bytes)?, take(&mut bytes)?].map(usize::from_le_bytes);
        Some((
            Generated { bytes: bytes.to_vec(), entry, relocations: Vec::new(), listing: None },
            scratch_bytes,
        ))
    }

    pub(crate) fn store(&self, code: &Generated, scratch_bytes: usize) {
        if code.relocations.is_empty() {
            let contents =
                [&code.entry.to_le_bytes()[..], &scratch_bytes.to_le_bytes(), &code.bytes].concat();
            let contents: Arc<[u8]> = contents.into();
            for archive in &self.archives {
                archive.0.lock().insert(self.key, contents.clone());
            }
        }
    }
}
