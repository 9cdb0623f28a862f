//! Keeps descriptor updates away from running work.
//!
//! A shader reads a descriptor's words one by one, and may be specialised to what they held, so a
//! change under its feet could send it anywhere. An update to a set that running work may be reading
//! is therefore only noted. It reaches the set's memory when a submission next starts, or when none
//! is running, and the old descriptor keeps its resources alive until then.
//!
//! Submissions on different queues seldom overlap. When they do, a set changes under the earlier one
//! only if the later one names it too.

use std::collections::HashSet;
use std::sync::Arc;

use cranepipe_host::sync::{Mutex, RwLock, RwLockReadGuard};
use smallvec::SmallVec;

use crate::{Descriptor, DescriptorSet, SetWriter};

/// The sets whose memory is out of date.
pub(crate) type PostponedSets = Mutex<Vec<Arc<DescriptorSet>>>;

/// A command list, as far as the gate needs to know it.
pub trait SetUser: Send + Sync {
    /// Adds the address of each `DescriptorSet` that it names. It may add those of other objects.
    fn add_sets(&self, addresses: &mut HashSet<usize>);
}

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
    users: SmallVec<[Arc<dyn SetUser>; 2]>,
    /// The addresses of the users' sets, which are gathered only if readers overlap.
    sets: Option<HashSet<usize>>,
    /// The descriptors that gave way while it ran, because another queue needed their sets.
    replaced: Vec<Descriptor>,
}

impl Reader {
    fn names(&mut self, set: &Arc<DescriptorSet>) -> bool {
        let sets = self.sets.get_or_insert_with(|| {
            let mut addresses = HashSet::new();
            for user in &self.users {
                user.add_sets(&mut addresses);
            }
            addresses
        });
        sets.contains(&Arc::as_ptr(set).addr())
    }
}

impl SetGate {
    pub fn start_updating(&self) -> SetUpdates<'_> {
        SetUpdates { readers: self.readers.read(), postponed: &self.postponed }
    }

    /// The users' shaders may run while the result lives, and see every update made so far.
    pub fn start_reading(&self, users: &[Arc<impl SetUser + 'static>]) -> SetReader<'_> {
        let users = users.iter().map(|user| user.clone() as Arc<dyn SetUser>).collect();
        let mut readers = self.readers.write();
        let identity = readers.next_identity;
        readers.next_identity += 1;
        let mut newcomer = Reader { identity, users, sets: None, replaced: Vec::new() };
        let mut replaced = Vec::new();
        self.postponed.lock().retain(|set| {
            let is_being_read = readers.running.iter_mut().any(|reader| reader.names(set));
            if is_being_read && !newcomer.names(set) {
                return true;
            }
            let first = replaced.len();
            set.publish(&mut replaced);
            for reader in &mut readers.running {
                if reader.names(set) {
                    reader.replaced.extend_from_slice(&replaced[first..]);
                }
            }
            false
        });
        readers.running.push(newcomer);
        // Freeing what was replaced may take a while, and needs no lock.
        drop(readers);
        SetReader { gate: self, identity }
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
            let mut replaced = Vec::new();
            for set in self.gate.postponed.lock().drain(..) {
                set.publish(&mut replaced);
            }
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
