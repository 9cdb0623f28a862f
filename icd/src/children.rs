//! The handles that a pool has given out, which are destroyed with it.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use crate::handle::Handle;

/// Every handle in the set is live, because only the set destroys them.
#[derive(Default)]
pub struct Children<H: Handle>(FxHashSet<H>);

impl<H: Handle + Eq + Hash> Children<H> {
    pub fn add(&mut self, object: H::Object) -> H {
        let handle = H::new(object);
        self.0.insert(handle);
        handle
    }

    /// Destroys `handle`, if it is one of these.
    pub fn remove(&mut self, handle: H) {
        if self.0.remove(&handle) {
            // SAFETY: it was in the set, so it is live.
            unsafe { handle.destroy() };
        }
    }
}

impl<H: Handle> Children<H> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn objects(&mut self) -> impl Iterator<Item = &mut H::Object> {
        // SAFETY: the handles are live and distinct, and are synchronised along with their pool.
        self.0.iter().map(|handle| unsafe { handle.get_mut() })
    }

    pub fn clear(&mut self) {
        // SAFETY: they were in the set, so they are live.
        self.0.drain().for_each(|handle| unsafe { handle.destroy() });
    }
}

impl<H: Handle> Drop for Children<H> {
    fn drop(&mut self) {
        self.clear();
    }
}
