//! Reads the instances that a build is given.

use bytemuck::{Pod, Zeroable};
use cranepipe_ir::ray::slot::{
    DESCRIPTOR_QUAD, INSTANCE_FLAGS_SHIFT, MARGIN, MASK_SHIFT, QUAD_BYTES,
};
use cranepipe_memory::{MemoryRange, SealedDescriptor};
use rustc_hash::FxHashMap;

use crate::bounds::Bounds;
use crate::geometry::Matrix;
use crate::header::{ADDRESS_BYTES, Header};
use crate::{Context, Error, Slot};

const LOW_FIELD: u32 = (1 << HIGH_FIELD_SHIFT) - 1;
const HIGH_FIELD_SHIFT: u32 = 24;
const KNOWN_FLAGS: u32 = 0xf;

/// `VkAccelerationStructureInstanceKHR`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    to_world: Matrix,
    custom_index_and_mask: u32,
    hit_offset_and_flags: u32,
    structure: u64,
}

/// What a top-level structure keeps of a bottom-level one.
#[derive(Clone, Copy)]
struct Bottom {
    descriptor: SealedDescriptor,
    bounds: Bounds,
}

pub struct Instances {
    instances: Vec<Instance>,
    bottoms: FxHashMap<u64, Bottom>,
}

impl Instances {
    pub fn read(
        context: Context<'_>,
        address: u64,
        are_pointers: bool,
        count: u32,
    ) -> Result<Self, Error> {
        let mut instances = crate::filled(Instance::zeroed(), count as usize)?;
        let mut bottoms = FxHashMap::default();
        let array = if count == 0 {
            MemoryRange::EMPTY
        } else {
            context.memory_at("instances", address)?
        };
        for (index, instance) in (0..).zip(&mut instances) {
            *instance = if are_pointers {
                let pointer = context.read(&array, index * ADDRESS_BYTES);
                context.read(&context.memory_at("an instance", pointer)?, 0)
            } else {
                context.read(&array, index * size_of::<Instance>() as u64)
            };
            if let std::collections::hash_map::Entry::Vacant(place) =
                bottoms.entry(instance.structure)
            {
                place.insert(Bottom::find(context, instance.structure)?);
            }
        }
        Ok(Self { instances, bottoms })
    }

    /// An instance that is inactive, or whose matrix has no inverse, has an empty box and an empty mask.
    pub fn leaf(&self, index: u32) -> (Slot, Bounds) {
        let placed = self.instances.get(index as usize).and_then(|instance| {
            let bounds = in_world(self.bottoms[&instance.structure].bounds, &instance.to_world)?;
            let [x, y, z]: [[u32; 4]; 3] = bytemuck::cast(invert(&instance.to_world)?);
            let Instance { custom_index_and_mask: first, hit_offset_and_flags: second, .. } =
                *instance;
            let flags = (second >> HIGH_FIELD_SHIFT & KNOWN_FLAGS) << INSTANCE_FLAGS_SHIFT;
            let word = flags | first >> HIGH_FIELD_SHIFT << MASK_SHIFT;
            Some(([[word, index, first & LOW_FIELD, second & LOW_FIELD], x, y, z], bounds))
        });
        placed.unwrap_or(([[0, index, 0, 0], [0; 4], [0; 4], [0; 4]], Bounds::EMPTY))
    }

    pub fn write_details(&self, to: &MemoryRange, header: Header) {
        for (index, instance) in (0..).zip(&self.instances) {
            to.write(header.details_offset(index), instance.to_world);
            link(
                to,
                header,
                index,
                instance.structure,
                self.bottoms[&instance.structure].descriptor,
            );
        }
    }
}

/// Makes an instance stand for the structure at `address`.
pub fn link(
    top: &MemoryRange,
    header: Header,
    instance: u32,
    address: u64,
    descriptor: SealedDescriptor,
) {
    top.write(
        header.details_offset(instance) + u64::from(DESCRIPTOR_QUAD * QUAD_BYTES),
        descriptor,
    );
    top.write(header.address_offset(instance), address);
}

impl Bottom {
    /// Where there is no such structure, rays miss.
    fn find(context: Context<'_>, address: u64) -> Result<Self, Error> {
        let memory = context.directory.memory_at(address).unwrap_or_default();
        let header = context.read::<Header>(&memory, 0).check(&memory);
        Ok(Self {
            descriptor: context.directory.describe_structure(address)?,
            bounds: header.ok().filter(|it| !it.is_top()).map_or(Bounds::EMPTY, |it| it.bounds),
        })
    }
}

fn in_world(bounds: Bounds, matrix: &Matrix) -> Option<Bounds> {
    if bounds.is_empty() {
        return None;
    }
    let mut corners = [[0.0; 4]; 2];
    for (axis, row) in matrix.iter().enumerate() {
        let (mut low, mut high, mut magnitude) = (row[3], row[3], row[3].abs());
        for (column, factor) in row[..3].iter().enumerate() {
            let [first, second] = [bounds.low[column] * factor, bounds.high[column] * factor];
            low += first.min(second);
            high += first.max(second);
            magnitude += first.abs().max(second.abs());
        }
        // A ray is rounded as it enters the instance, by a share of the terms that place it.
        (corners[0][axis], corners[1][axis]) =
            (low - magnitude * MARGIN, high + magnitude * MARGIN);
    }
    Bounds::around(corners)
}

fn invert(matrix: &Matrix) -> Option<Matrix> {
    let at = |row: usize, column: usize| f64::from(matrix[row % 3][column % 3]);
    let cofactor = |row: usize, column: usize| {
        at(row + 1, column + 1) * at(row + 2, column + 2)
            - at(row + 1, column + 2) * at(row + 2, column + 1)
    };
    let determinant: f64 = (0..3).map(|column| at(0, column) * cofactor(0, column)).sum();
    let inverse = [0, 1, 2].map(|row| {
        let [x, y, z] = [0, 1, 2].map(|column| cofactor(column, row) / determinant);
        let [across, up, along] = matrix.map(|row| f64::from(row[3]));
        // Adding zero turns a negative zero into the one that a program expects.
        [x, y, z, -(x * across + y * up + z * along)].map(|value| value as f32 + 0.0)
    });
    inverse.as_flattened().iter().all(|value| value.is_finite()).then_some(inverse)
}
