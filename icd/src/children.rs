//! The handles that an object has given out, which are destroyed with it.

use std::hash::Hash;

use ash::prelude::VkResult;
use rustc_hash::FxHashSet;

use crate::handle::Handle;
use crate::host_memory::Allocator;

/// A table with room for this many handles is not worth shrinking.
const SMALL_TABLE: usize = 256;
const MAX_WASTE_FACTOR: usize = 8;

/// Every handle in the set is live, because only the set destroys them.
pub struct Children<H: Handle> {
    handles: FxHashSet<H>,
    allocator: Allocator,
}

impl<H: Handle + Eq + Hash + Default> Children<H> {
    pub fn add(&mut self, object: H::Object) -> VkResult<H> {
        let handle = H::new(object, self.allocator)?;
        self.handles.insert(handle);
        Ok(handle)
    }

    /// Fills `out` with handles to what `make` gives for each index. If one fails, all are null.
    pub fn add_all(
        &mut self,
        out: &mut [H],
        make: impl Fn(usize) -> VkResult<H::Object>,
    ) -> VkResult<()> {
        out.fill(H::default());
        for index in 0..out.len() {
            match make(index).and_then(|object| self.add(object)) {
                Ok(handle) => out[index] = handle,
                Err(error) => {
                    for slot in &mut out[..index] {
                        self.remove(std::mem::take(slot));
                    }
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Destroys `handle`, if it is one of these.
    pub fn remove(&mut self, handle: H) {
        if self.handles.remove(&handle) {
            // SAFETY: it was in the set, so it is live.
            unsafe { handle.destroy() };
            self.shrink_for(self.handles.len());
        }
    }

    /// Destroys all the handles.
    pub fn reset(&mut self) {
        let count = self.handles.len();
        self.clear();
        self.shrink_for(count);
    }

    /// Going through a hash table takes as long as it once was large, so one that has far more room
    /// than `count` handles need gives it up.
    fn shrink_for(&mut self, count: usize) {
        let wanted = count.max(SMALL_TABLE);
        if self.handles.capacity() > MAX_WASTE_FACTOR * wanted {
            self.handles.shrink_to(wanted);
        }
    }
}

impl<H: Handle> Children<H> {
    pub fn new(allocator: Allocator) -> Self {
        Self { handles: FxHashSet::default(), allocator }
    }

    pub fn len(&self) -> usize {
        self.handles.len()
    }

    pub fn objects(&mut self) -> impl Iterator<Item = &mut H::Object> {
        // SAFETY: the handles are live and distinct, and are synchronised along with their pool.
        self.handles.iter().map(|handle| unsafe { handle.get_mut() })
    }

    fn clear(&mut self) {
        for handle in self.handles.drain() {
            // SAFETY: it was in the set, so it is live.
            unsafe { handle.destroy() };
        }
    }
}

impl<H: Handle> Drop for Children<H> {
    fn drop(&mut self) {
        self.clear();
    }
}
