//! Tracks the descriptor sets and push constants of a bind point.

use std::sync::Arc;

use ash::vk::{self, ShaderStageFlags as Stages};
use bytemuck::Zeroable;
use cranepipe_abi::{Bindings, BufferSlot, MAX_BOUND_SETS, MAX_PUSH_CONSTANT_BYTES};
use cranepipe_exec::CommandList;
use cranepipe_memory::{DescriptorSet, OutOfMemory};
use smallvec::SmallVec;

use super::{CommandBuffer, append};
use crate::PipelineLayout;

pub(super) struct BoundResources {
    sets: [BoundSet; MAX_BOUND_SETS],
    /// The latest push descriptors, which the next push builds on.
    pushed: Option<Arc<DescriptorSet>>,
    push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    /// The entry of the list's table that is up to date, and the layout and observer that it is for.
    snapshot: Option<(u32, [u64; 2])>,
}

#[derive(Default)]
struct BoundSet {
    slot: BufferSlot,
    signature: u64,
    dynamic_offsets: SmallVec<[u32; 4]>,
}

impl Default for BoundResources {
    fn default() -> Self {
        let (sets, pushed, snapshot) = Default::default();
        Self { sets, pushed, push_constants: Zeroable::zeroed(), snapshot }
    }
}

impl BoundResources {
    /// The index of what a pipeline with `layout` finds bound now. `None` means out of memory.
    pub(super) fn snapshot(
        &mut self,
        layout: &PipelineLayout,
        observer: u64,
        list: &mut CommandList,
    ) -> Option<u32> {
        if let Some((index, key)) = self.snapshot
            && key == [layout.signature, observer]
        {
            return Some(index);
        }
        let mut bindings =
            Bindings { observer, push_constants: self.push_constants, ..Zeroable::zeroed() };
        let mut first_offset = 0;
        for ((wanted, bound), slot) in layout.sets.iter().zip(&self.sets).zip(&mut bindings.sets) {
            if wanted.signature() == bound.signature {
                *slot = bound.slot;
                overwrite(&mut bindings.dynamic_offsets, first_offset, &bound.dynamic_offsets);
            }
            first_offset += wanted.dynamic_count() as usize;
        }
        let index = append(&mut list.bindings, bindings)?;
        self.snapshot = Some((index, [layout.signature, observer]));
        Some(index)
    }

    fn bind(&mut self, number: u32, set: Option<&Arc<DescriptorSet>>, dynamic_offsets: &[u32]) {
        if let Some(bound) = self.sets.get_mut(number as usize) {
            *bound = set.map_or_else(BoundSet::default, |set| BoundSet {
                slot: set.slot(),
                signature: set.layout().signature(),
                dynamic_offsets: SmallVec::from_slice(dynamic_offsets),
            });
        }
        self.snapshot = None;
    }
}

/// Copies as much of `values` as fits from `first` on.
fn overwrite<T: Copy>(array: &mut [T], first: usize, values: &[T]) {
    let array = array.get_mut(first..).unwrap_or_default();
    let count = array.len().min(values.len());
    array[..count].copy_from_slice(&values[..count]);
}

impl CommandBuffer {
    fn resources(&mut self, stages: Stages) -> impl Iterator<Item = &mut BoundResources> {
        let compute = stages.contains(Stages::COMPUTE).then_some(&mut self.compute_resources);
        let graphics =
            stages.intersects(Stages::ALL_GRAPHICS).then_some(&mut self.graphics_resources);
        compute.into_iter().chain(graphics)
    }

    fn keep_alive(&mut self, set: &Arc<DescriptorSet>) {
        if append(&mut self.list.descriptor_sets, set.clone()).is_none() {
            self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
        }
    }

    pub fn bind_sets<'a>(
        &mut self,
        stages: Stages,
        first: u32,
        sets: impl Iterator<Item = Option<&'a Arc<DescriptorSet>>>,
        mut dynamic_offsets: &[u32],
    ) {
        for (number, set) in (first..u32::MAX).zip(sets) {
            let count = set.map_or(0, |set| set.layout().dynamic_count() as usize);
            let own;
            (own, dynamic_offsets) = dynamic_offsets.split_at(count.min(dynamic_offsets.len()));
            set.inspect(|set| self.keep_alive(set));
            self.resources(stages).for_each(|resources| resources.bind(number, set, own));
        }
    }

    /// Binds a set that has the descriptors pushed so far, and then what `write` adds.
    pub fn push_set(
        &mut self,
        stages: Stages,
        layout: &PipelineLayout,
        number: u32,
        write: impl Fn(&DescriptorSet),
    ) {
        let Some(layout) = layout.sets.get(number as usize) else { return };
        let push = |resources: &mut BoundResources| {
            let earlier = resources.pushed.take();
            let set = Arc::new(match earlier {
                Some(earlier) if earlier.layout().is_identical_to(layout) => earlier.duplicate()?,
                _ => DescriptorSet::new(layout.clone(), 0)?,
            });
            write(&set);
            resources.bind(number, Some(&set), &[]);
            Ok(resources.pushed.insert(set).clone())
        };
        match self.resources(stages).map(push).collect::<Result<SmallVec<[_; 2]>, OutOfMemory>>() {
            Ok(sets) => sets.iter().for_each(|set| self.keep_alive(set)),
            Err(OutOfMemory) => self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
        }
    }

    pub fn push_constants(&mut self, stages: Stages, offset: u32, bytes: &[u8]) {
        for resources in self.resources(stages) {
            overwrite(&mut resources.push_constants, offset as usize, bytes);
            resources.snapshot = None;
        }
    }
}
