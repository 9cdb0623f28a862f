//! Decodes compressed images again after their blocks were written through an uncompressed view.
//!
//! Only the views that a command can write count: its attachments, and its sets' storage images.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cranepipe_draw::Rendering;
use cranepipe_memory::{BufferedSet, DescriptorSet, ImageView};
use cranepipe_transfer::refresh_decoded;

use crate::{CommandList, Engine, ShaderInputs};

/// A set that may hold such views.
#[derive(Clone, Copy)]
enum Set<'a> {
    Plain(&'a DescriptorSet),
    Buffered(&'a BufferedSet),
}

/// The address that shaders know a set by, and the signature of its layout.
type SetKey = (u64, u64);

impl Set<'_> {
    fn key(self) -> SetKey {
        match self {
            Self::Plain(set) => (set.slot().address, set.layout().signature()),
            Self::Buffered(set) => (set.slot().address, set.layout().signature()),
        }
    }

    fn block_views(self) -> Vec<Arc<ImageView>> {
        match self {
            Self::Plain(set) => set.block_views(),
            Self::Buffered(set) => set.block_views(),
        }
    }
}

pub(crate) struct BlockWrites<'a> {
    engine: &'a Engine,
    /// The submission's sets that may hold such views.
    sets: BTreeMap<SetKey, Set<'a>>,
    /// Those of them that shaders have run with since the last refresh.
    used: BTreeMap<SetKey, Set<'a>>,
}

impl<'a> BlockWrites<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self { engine, sets: BTreeMap::new(), used: BTreeMap::new() }
    }

    fn are_possible(&self) -> bool {
        self.engine.has_block_views.load(Ordering::Relaxed)
    }

    /// Called before any of the list's commands runs.
    pub(crate) fn enter(&mut self, list: &'a CommandList) {
        if self.are_possible() {
            let plain = list.descriptor_sets.iter().filter(|set| set.has_block_views());
            self.sets.extend(plain.map(|set| Set::Plain(set)).map(|set| (set.key(), set)));
            let buffered = list.buffered_sets.iter().filter(|set| set.may_have_block_views());
            self.sets.extend(buffered.map(Set::Buffered).map(|set| (set.key(), set)));
        }
    }

    /// Takes note of a dispatch or a draw.
    #[inline]
    pub(crate) fn note(&mut self, list: &CommandList, inputs: ShaderInputs) {
        if !self.sets.is_empty() {
            for slot in &list.descriptors[inputs.descriptors as usize].sets {
                self.used.extend(self.sets.range((slot.address, 0)..=(slot.address, u64::MAX)));
            }
        }
    }

    /// Decodes what the noted commands may have written.
    pub(crate) fn refresh(&mut self) {
        if self.used.is_empty() {
            return;
        }
        let sets = std::mem::take(&mut self.used).into_values();
        let mut views: Vec<_> = sets.flat_map(Set::block_views).collect();
        views.sort_unstable_by_key(Arc::as_ptr);
        views.dedup_by_key(|view| Arc::as_ptr(view));
        for view in views {
            refresh_decoded(&self.engine.pool, &view, None);
        }
    }

    /// A render pass's own dependencies may stand in for a barrier after it, so this does not wait
    /// for one.
    pub(crate) fn refresh_after(&mut self, rendering: &Rendering) {
        if !self.are_possible() {
            return;
        }
        self.refresh();
        for attachment in rendering.colors.iter().flatten() {
            let resolved = attachment.resolve.as_ref();
            for view in [Some(&attachment.view), resolved].into_iter().flatten() {
                if view.can_write_blocks() {
                    refresh_decoded(&self.engine.pool, view, Some(rendering.area));
                }
            }
        }
    }
}
