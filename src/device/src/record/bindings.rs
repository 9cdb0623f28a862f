//! Tracks the descriptor sets and push constants of a bind point.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, ShaderStageFlags as Stages};
use bytemuck::Zeroable;
use cranepipe_abi::{BufferSlot, Descriptors, MAX_BOUND_SETS, MAX_PUSH_CONSTANT_BYTES};
use cranepipe_memory::{BufferedSet, DescriptorSet, OutOfMemory, SetWriter};
use cranepipe_queue::{CommandList, ShaderInputs};
use smallvec::SmallVec;

use super::{CommandBuffer, append};
use crate::PipelineLayout;
use crate::physical::RAY_STAGES;

pub(super) struct BoundResources {
    sets: [BoundSet; MAX_BOUND_SETS],
    /// Null until a set in a descriptor buffer is bound.
    table: BufferSlot,
    /// The latest push descriptors, which the next push builds on.
    pushed: Option<Arc<DescriptorSet>>,
    /// The entry of the list's table that is up to date, and the signature of the layout that it is for.
    descriptors_snapshot: Option<(u32, u64)>,
    push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    /// The bytes of the list's table that are up to date.
    push_constants_snapshot: Option<Range<usize>>,
}

#[derive(Default)]
struct BoundSet {
    slot: BufferSlot,
    signature: u64,
    dynamic_offsets: SmallVec<[u32; 4]>,
}

impl Default for BoundResources {
    fn default() -> Self {
        Self {
            sets: Default::default(),
            table: BufferSlot::default(),
            pushed: None,
            descriptors_snapshot: None,
            push_constants: Zeroable::zeroed(),
            push_constants_snapshot: None,
        }
    }
}

impl BoundResources {
    /// Where `list` has what a pipeline finds bound now, if it has `layout` and reads that many bytes
    /// of push constants. `None` means out of memory.
    pub(super) fn snapshot(
        &mut self,
        layout: &PipelineLayout,
        push_constant_bytes: u32,
        list: &mut CommandList,
    ) -> Option<ShaderInputs> {
        Some(ShaderInputs {
            descriptors: self.snapshot_descriptors(layout, &mut list.descriptors)?,
            push_constants: self
                .snapshot_push_constants(push_constant_bytes, &mut list.push_constants)?,
        })
    }

    fn snapshot_push_constants(&mut self, bytes: u32, table: &mut Vec<u8>) -> Option<u32> {
        let length = MAX_PUSH_CONSTANT_BYTES.min(bytes as usize).next_multiple_of(size_of::<u64>());
        let start = match &self.push_constants_snapshot {
            Some(snapshot) if snapshot.len() >= length => snapshot.start,
            _ => {
                let start = table.len();
                table.try_reserve(length).ok()?;
                table.extend_from_slice(&self.push_constants[..length]);
                self.push_constants_snapshot = Some(start..table.len());
                start
            }
        };
        start.try_into().ok()
    }

    fn snapshot_descriptors(
        &mut self,
        layout: &PipelineLayout,
        table: &mut Vec<Descriptors>,
    ) -> Option<u32> {
        if let Some((index, signature)) = self.descriptors_snapshot
            && signature == layout.signature
        {
            return Some(index);
        }
        let mut descriptors = Descriptors { table: self.table, ..Descriptors::zeroed() };
        let mut first_offset = 0;
        for ((wanted, bound), slot) in layout.sets.iter().zip(&self.sets).zip(&mut descriptors.sets)
        {
            if wanted.signature() == bound.signature {
                *slot = bound.slot;
                overwrite(&mut descriptors.dynamic_offsets, first_offset, &bound.dynamic_offsets);
            }
            first_offset += wanted.dynamic_count() as usize;
        }
        let index = append(table, descriptors)?;
        self.descriptors_snapshot = Some((index, layout.signature));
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
        self.descriptors_snapshot = None;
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
        // `ALL_GRAPHICS` is older than task and mesh shaders, and leaves them out.
        let drawing = Stages::ALL_GRAPHICS | Stages::TASK_EXT | Stages::MESH_EXT;
        let graphics = stages.intersects(drawing).then_some(&mut self.graphics_resources);
        let rays = stages
            .intersects(RAY_STAGES)
            .then(|| &mut **self.ray_resources.get_or_insert_default());
        compute.into_iter().chain(graphics).chain(rays)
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
            let (own, rest) = dynamic_offsets.split_at(count.min(dynamic_offsets.len()));
            dynamic_offsets = rest;
            if let Some(set) = set {
                self.keep_alive(set);
            }
            for resources in self.resources(stages) {
                resources.bind(number, set, own);
            }
        }
    }

    pub fn bind_descriptor_buffers(&mut self, addresses: impl Iterator<Item = u64>) {
        for (bound, address) in self.descriptor_buffers.iter_mut().zip(addresses) {
            *bound = address;
        }
    }

    /// Binds sets that lie in descriptor buffers, each at the index of a buffer and an offset in it.
    pub fn bind_buffered_sets(
        &mut self,
        stages: Stages,
        layout: &PipelineLayout,
        first: u32,
        places: impl Iterator<Item = (u32, u64)>,
    ) {
        let layouts = layout.sets.iter().enumerate().take(MAX_BOUND_SETS).skip(first as usize);
        for ((number, layout), (buffer, offset)) in layouts.zip(places) {
            let start = self.descriptor_buffers.get(buffer as usize);
            let address = start.and_then(|start| start.checked_add(offset)).unwrap_or(0);
            let Ok(set) = BufferedSet::new(layout, address) else {
                return self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
            };
            for resources in self.resources(stages) {
                resources.bind(number as u32, None, &[]);
                if let Some(set) = &set {
                    resources.sets[number].slot = set.slot();
                    resources.sets[number].signature = layout.signature();
                    resources.table = set.table();
                }
            }
            if set.is_some_and(|set| append(&mut self.list.buffered_sets, set).is_none()) {
                self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
            }
        }
    }

    pub fn bind_embedded_samplers(&mut self, stages: Stages, layout: &PipelineLayout, number: u32) {
        let set = layout.sets.get(number as usize).and_then(|layout| layout.embedded_samplers());
        self.bind_sets(stages, number, [set].into_iter(), &[]);
    }

    /// Binds a set that has the descriptors pushed so far, and then what `write` adds.
    pub fn push_set(
        &mut self,
        stages: Stages,
        layout: &PipelineLayout,
        number: u32,
        write: impl Fn(&SetWriter<'_>),
    ) {
        let Some(layout) = layout.sets.get(number as usize) else { return };
        let push = |resources: &mut BoundResources| {
            let earlier = resources.pushed.take();
            let mut set = match earlier {
                Some(earlier) if earlier.layout().is_identical_to(layout) => earlier.duplicate()?,
                _ => DescriptorSet::new(layout.clone(), 0)?,
            };
            write(&set.writer());
            let set = Arc::new(set);
            resources.bind(number, Some(&set), &[]);
            Ok(resources.pushed.insert(set).clone())
        };
        match self.resources(stages).map(push).collect::<Result<SmallVec<[_; 2]>, OutOfMemory>>() {
            Ok(sets) => {
                for set in &sets {
                    self.keep_alive(set);
                }
            }
            Err(OutOfMemory) => self.fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
        }
    }

    pub fn push_constants(&mut self, stages: Stages, offset: u32, bytes: &[u8]) {
        for resources in self.resources(stages) {
            overwrite(&mut resources.push_constants, offset as usize, bytes);
            resources.push_constants_snapshot = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn task_and_mesh_shaders_alone_reach_the_graphics_bind_point() {
        for stage in [Stages::TASK_EXT, Stages::MESH_EXT] {
            let mut commands = CommandBuffer::new(Arc::default());
            commands.push_constants(stage, 4, &[7; 4]);
            assert_eq!(commands.graphics_resources.push_constants[4..8], [7; 4]);
            assert_eq!(commands.compute_resources.push_constants[4..8], [0; 4]);
        }
    }
}
