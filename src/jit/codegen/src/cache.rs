//! A bounded cache in which each value is made once, however many threads ask for it.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use cranepipe_host::sync::{Mutex, PerProcess};
use rustc_hash::FxHashMap;

type Slot<V> = Arc<OnceLock<V>>;

/// A cache for a `static`: its contents are never dropped, and the child of a `fork` starts with none.
/// Values are cloned out, so `V` typically holds an `Arc`.
///
/// It keeps the `capacity` most recently used entries, and at most as many again.
pub struct Cache<K, V> {
    capacity: usize,
    generations: PerProcess<Mutex<Generations<K, V>>>,
}

/// Using an entry makes it young. When the young fill up they become the old, and the old are dropped.
struct Generations<K, V> {
    young: FxHashMap<K, Slot<V>>,
    old: FxHashMap<K, Slot<V>>,
}

impl<K: Hash + Eq, V> Generations<K, V> {
    fn find(&mut self, key: &K, capacity: usize) -> Option<Slot<V>> {
        if let Some(slot) = self.young.get(key) {
            return Some(slot.clone());
        }
        let (key, slot) = self.old.remove_entry(key)?;
        Some(self.insert(key, slot, capacity))
    }

    fn insert(&mut self, key: K, slot: Slot<V>, capacity: usize) -> Slot<V> {
        if self.young.len() >= capacity {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, slot.clone());
        slot
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub const fn new(capacity: usize) -> Self {
        let empty =
            || Mutex::new(Generations { young: FxHashMap::default(), old: FxHashMap::default() });
        Self { capacity, generations: PerProcess::new(empty) }
    }

    /// The value, if it is ready. This never waits for another thread to make it.
    pub fn get(&self, key: &K) -> Option<V> {
        self.generations.lock().find(key, self.capacity)?.get().cloned()
    }

    /// Makes the value if nobody has. Only threads that ask for the same key wait meanwhile.
    pub fn get_or_insert_with(&self, key: K, make: impl FnOnce() -> V) -> V {
        let mut generations = self.generations.lock();
        let found = generations.find(&key, self.capacity);
        let slot = found.unwrap_or_else(|| generations.insert(key, Slot::default(), self.capacity));
        drop(generations);
        slot.get_or_init(make).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn racing_threads_make_each_value_once() {
        let cache = Cache::new(100);
        let made = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for key in 0..100 {
                        let make = || {
                            made.fetch_add(1, Ordering::Relaxed);
                            key * 2
                        };
                        assert_eq!(cache.get_or_insert_with(key, make), key * 2);
                    }
                });
            }
        });
        assert_eq!(made.into_inner(), 100);
    }

    #[test]
    fn an_entry_in_use_outlives_the_idle_ones() {
        let cache = Cache::new(4);
        for key in 0..100 {
            cache.get_or_insert_with(key, || key);
            assert_eq!(cache.get(&0), Some(0));
        }
        assert_eq!(cache.get(&1), None);
    }
}
