//! Keeps descriptor updates away from running work.
//!
//! A shader reads a descriptor's words one by one, and may be specialised to what they held, so a
//! change under its feet could send it anywhere. An update to a set that running work may be reading
//! is therefore only noted. It reaches the set's memory when a submission next starts, or when none
//! is running, and the old descriptor keeps its resources alive until then.

use std::sync::Arc;

use cranepipe_host::sync::{Mutex, RwLock, RwLockReadGuard};

use crate::{Descriptor, DescriptorSet, SetWriter};

/// The sets whose memory is out of date.
pub(crate) type PostponedSets = Mutex<Vec<Arc<DescriptorSet>>>;

/// One for each device.
#[derive(Default)]
pub struct SetGate {
    /// Updates share this lock, so that no work starts or stops in the middle of one.
    readers: RwLock<Readers>,
    postponed: PostponedSets,
}

#[derive(Default)]
struct Readers {
    running: Vec<Reader>,
    next_identity: u64,
}

struct Reader {
    identity: u64,
    /// The descriptors that gave way while it ran, because another queue started work.
    replaced: Vec<Descriptor>,
}

impl SetGate {
    pub fn start_updating(&self) -> SetUpdates<'_> {
        SetUpdates { readers: self.readers.read(), postponed: &self.postponed }
    }

    /// Shaders may run while the result lives, and see every update made so far.
    pub fn start_reading(&self) -> SetReader<'_> {
        let mut readers = self.readers.write();
        let replaced = self.publish();
        for reader in &mut readers.running {
            reader.replaced.extend_from_slice(&replaced);
        }
        let identity = readers.next_identity;
        readers.next_identity += 1;
        readers.running.push(Reader { identity, replaced: Vec::new() });
        // Freeing what was replaced may take a while, and needs no lock.
        drop(readers);
        SetReader { gate: self, identity }
    }

    /// Brings every set up to date, and gives the descriptors that were replaced.
    fn publish(&self) -> Vec<Descriptor> {
        let mut replaced = Vec::new();
        let sets = std::mem::take(&mut *self.postponed.lock());
        for set in sets {
            set.publish(&mut replaced);
        }
        replaced
    }
}

/// Held by a submission while it runs.
pub struct SetReader<'a> {
    gate: &'a SetGate,
    identity: u64,
}

impl Drop for SetReader<'_> {
    fn drop(&mut self) {
        let mut readers = self.gate.readers.write();
        readers.running.retain(|reader| reader.identity != self.identity);
        if readers.running.is_empty() {
            let _replaced = self.gate.publish();
            drop(readers);
        }
    }
}

/// Held by the application while it updates sets.
pub struct SetUpdates<'a> {
    readers: RwLockReadGuard<'a, Readers>,
    postponed: &'a PostponedSets,
}

impl SetUpdates<'_> {
    pub fn writer<'a>(&'a self, set: &'a Arc<DescriptorSet>) -> SetWriter<'a> {
        // Each command list that names a set holds a reference to it, and so does `postponed`.
        let may_be_read = !self.readers.running.is_empty() && Arc::strong_count(set) > 1;
        if may_be_read {
            SetWriter::postponing(set, self.postponed)
        } else {
            SetWriter::immediate(set)
        }
    }
}
