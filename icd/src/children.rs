//! The handles that an object has given out, which are destroyed with it.

use std::hash::Hash;

use ash::prelude::VkResult;
use rustc_hash::FxHashSet;

use crate::handle::Handle;
use crate::host_memory::Allocator;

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
        let mut slots = out.iter_mut().enumerate();
        let result =
            slots.try_for_each(|(index, slot)| self.add(make(index)?).map(|handle| *slot = handle));
        if result.is_err() {
            out.iter_mut().for_each(|slot| self.remove(std::mem::take(slot)));
        }
        result
    }

    /// Destroys `handle`, if it is one of these.
    pub fn remove(&mut self, handle: H) {
        if self.handles.remove(&handle) {
            // SAFETY: it was in the set, so it is live.
            unsafe { handle.destroy() };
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

    pub fn clear(&mut self) {
        // SAFETY: they were in the set, so they are live.
        self.handles.drain().for_each(|handle| unsafe { handle.destroy() });
    }
}

impl<H: Handle> Drop for Children<H> {
    fn drop(&mut self) {
        self.clear();
    }
}
