//! Keeps descriptor updates away from running work.
//!
//! A shader reads a descriptor's words one by one, and may be specialised to what they held, so a
//! change under its feet could send it anywhere. An update to a set that running work may be reading
//! is therefore only noted. It reaches the set's memory when a submission next starts, or when none
//! is running, and the old descriptor keeps its resources alive until then.
//!
//! Submissions on different queues seldom overlap. When they do, and both name a set that has such
//! updates, the later one runs with a copy. So no set ever changes under a submission.

use std::collections::HashSet;
use std::sync::Arc;

use cranepipe_abi::Descriptors;
use cranepipe_host::sync::{Mutex, RwLock, RwLockReadGuard};
use smallvec::SmallVec;

use crate::descriptor_set::SetPreview;
use crate::{DescriptorSet, Directory, OutOfMemory, SetWriter};

/// The sets whose memory is out of date.
pub(crate) type PostponedSets = Mutex<Vec<Arc<DescriptorSet>>>;

/// A command list, as far as the gate needs to know it.
pub trait SetUser: Send + Sync {
    /// Adds the address of each `DescriptorSet` that it names. It may add those of other objects.
    fn add_sets(&self, addresses: &mut HashSet<usize>);
}

/// One for each device.
pub struct SetGate {
    /// Updates share this lock, so that no work starts or stops in the middle of one.
    readers: Arc<RwLock<Readers>>,
    postponed: PostponedSets,
    /// Its like for descriptor buffers, whose bytes cannot be held still.
    pub directory: Arc<Directory>,
}

impl Default for SetGate {
    fn default() -> Self {
        let readers = Arc::<RwLock<Readers>>::default();
        let directory = Arc::new(Directory::new(RunningWork(readers.clone())));
        Self { readers, postponed: PostponedSets::default(), directory }
    }
}

/// The submissions that are running on a device.
#[derive(Clone)]
pub(crate) struct RunningWork(Arc<RwLock<Readers>>);

impl RunningWork {
    /// Keeps `object` until those that are running now have ended.
    pub fn keep(&self, object: Arc<dyn Send + Sync>) {
        for reader in &mut self.0.write().running {
            reader.kept.push(object.clone());
        }
    }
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
    /// What was destroyed while it ran, and what it may have reached through a descriptor buffer.
    kept: Vec<Arc<dyn Send + Sync>>,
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
    pub fn start_reading(
        &self,
        users: &[Arc<impl SetUser + 'static>],
    ) -> Result<SetReader<'_>, OutOfMemory> {
        let users = users.iter().map(|user| user.clone() as Arc<dyn SetUser>).collect();
        let mut readers = self.readers.write();
        let identity = readers.next_identity;
        readers.next_identity += 1;
        let mut newcomer = Reader { identity, users, sets: None, kept: Vec::new() };
        let mut replaced = Vec::new();
        let mut previews = Vec::new();
        self.postponed.lock().retain(|set| {
            let is_being_read = readers.running.iter_mut().any(|reader| reader.names(set));
            if !is_being_read {
                set.publish(&mut replaced);
            } else if newcomer.names(set) {
                previews.push(set.preview());
            }
            is_being_read
        });
        let previews = previews.into_iter().collect::<Result<_, _>>()?;
        readers.running.push(newcomer);
        // Freeing what was replaced may take a while, and needs no lock.
        drop(readers);
        Ok(SetReader { gate: self, identity, previews })
    }
}

/// Held by a submission while it runs.
pub struct SetReader<'a> {
    gate: &'a SetGate,
    identity: u64,
    previews: Vec<SetPreview>,
}

impl SetReader<'_> {
    /// What this submission's shaders must be given in place of `descriptors`, if that differs.
    #[inline]
    pub fn redirect(&self, descriptors: &Descriptors) -> Option<Descriptors> {
        let mut redirected = None;
        for preview in &self.previews {
            for (number, slot) in descriptors.sets.iter().enumerate() {
                if slot.address == preview.original {
                    let copy = redirected.get_or_insert(*descriptors);
                    copy.sets[number].address = preview.memory.address();
                }
            }
        }
        redirected
    }
}

impl Drop for SetReader<'_> {
    fn drop(&mut self) {
        let mut readers = self.gate.readers.write();
        let position = readers.running.iter().position(|reader| reader.identity == self.identity);
        let _finished = position.map(|position| readers.running.swap_remove(position));
        let mut replaced = Vec::new();
        if readers.running.is_empty() {
            for set in self.gate.postponed.lock().drain(..) {
                set.publish(&mut replaced);
            }
        }
        // What the reader kept, and what was replaced, are freed without the lock.
        drop(readers);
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
