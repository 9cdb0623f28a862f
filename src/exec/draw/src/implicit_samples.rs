//! The samples of an attachment that has only one in memory, and is drawn with several.
//!
//! They live in the tile's planes. Vulkan would let them be lost whenever a pass is flushed, but when
//! that happens depends on the threads, so they are set aside until the pass ends.

use ash::vk;
use cranepipe_host::sync::Mutex;
use cranepipe_memory::Surface;
use cranepipe_transfer::Stores;
use rustc_hash::FxHashMap;

use crate::planes::{self, Place, Plane, words_of};

type OriginAndLayer = ([i32; 2], u32);

pub(crate) struct ImplicitSamples {
    mode: vk::ResolveModeFlags,
    set_aside: Mutex<FxHashMap<OriginAndLayer, Vec<Plane>>>,
}

impl ImplicitSamples {
    pub fn new(mode: vk::ResolveModeFlags) -> Self {
        Self { mode, set_aside: Mutex::default() }
    }

    /// Gives every sample its pixel's value, unless the tile's samples were set aside.
    pub fn load(&self, planes: &mut [Plane], surface: &Surface, place: Place) {
        if let Some(kept) = self.set_aside.lock().get(&(place.origin, place.layer)) {
            return planes.copy_from_slice(kept);
        }
        let (first, others) = planes.split_at_mut(words_of(surface.format()));
        planes::load(first, surface, place);
        for sample in others.chunks_exact_mut(first.len()) {
            sample.copy_from_slice(first);
        }
    }

    /// Leaves the planes resolved.
    pub fn store(&self, planes: &mut [Plane], surface: &Surface, place: Place, ends_pass: bool) {
        if !ends_pass {
            let kept = planes.to_vec();
            self.set_aside.lock().insert((place.origin, place.layer), kept);
        }
        planes::resolve(planes, surface.format(), self.mode);
        planes::store(planes, surface, place, Stores::Cached);
    }

    /// For a tile whose samples all agree with memory.
    pub fn forget(&self, place: Place) {
        self.set_aside.lock().remove(&(place.origin, place.layer));
    }
}
