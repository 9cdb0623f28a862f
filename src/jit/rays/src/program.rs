//! A pipeline's shader groups, and the handles that name them in a shader binding table.

use std::fmt;
use std::sync::Arc;

use cranepipe_codegen::digest;
use cranepipe_ir::ray::flags;
use cranepipe_shader::{Shader, Stage};
use rustc_hash::FxHashMap;

use crate::{MAX_NESTING, RayStage};

pub const HANDLE_BYTES: usize = 32;
pub type Handle = [u8; HANDLE_BYTES];

/// Shaders with vast private data get less depth, rather than none at all.
const MOST_SCRATCH_FOR_DEPTH: usize = 256 << 20;
/// A ray generation shader, and an intersection and an any-hit shader below a closest-hit one.
const LEAST_NESTING: usize = 4;

#[derive(Clone, Default)]
pub struct Group(pub Vec<Arc<RayStage>>);

impl Group {
    /// It follows from the shaders alone. So it is the same in every pipeline that has the group, and in
    /// every run, and a stale or damaged one names nothing.
    fn name(&self) -> u128 {
        digest(self.0.iter().map(|stage| stage.shader.key).collect::<Vec<_>>())
    }

    pub fn handle(&self) -> Handle {
        let mut handle = Handle::default();
        handle[..size_of::<u128>()].copy_from_slice(&self.name().to_le_bytes());
        handle
    }

    #[inline]
    pub(crate) fn stage(&self, kind: Stage) -> Option<&RayStage> {
        self.0.iter().map(Arc::as_ref).find(|stage| stage.kind == kind)
    }
}

pub struct RayProgram {
    groups: Vec<Group>,
    by_name: FxHashMap<u128, usize>,
    /// Those that the pipeline adds to every ray's.
    pub(crate) ray_flags: u32,
    pub push_constant_bytes: u32,
    pub writes_memory: bool,
    /// For each worker. A called shader's comes after its caller's.
    pub scratch_bytes: usize,
}

impl RayProgram {
    pub fn new(groups: Vec<Group>, skips_triangles: bool, skips_boxes: bool) -> Self {
        let stages = || groups.iter().flat_map(|group| &group.0);
        let largest = stages().map(|stage| stage.scratch_bytes()).max().unwrap_or(0);
        Self {
            by_name: groups.iter().map(Group::name).zip(0..).collect(),
            ray_flags: (u32::from(skips_triangles) * flags::SKIP_TRIANGLES)
                | (u32::from(skips_boxes) * flags::SKIP_BOXES),
            push_constant_bytes: stages()
                .map(|it| it.shader.ir.push_constant_bytes)
                .max()
                .unwrap_or(0),
            writes_memory: stages().any(|stage| stage.shader.writes_memory),
            scratch_bytes: (largest * MAX_NESTING as usize)
                .min(MOST_SCRATCH_FOR_DEPTH)
                .max(largest * LEAST_NESTING),
            groups,
        }
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// `name` is the start of a handle.
    pub(crate) fn group(&self, name: u128) -> Option<&Group> {
        self.by_name.get(&name).map(|&index| &self.groups[index])
    }

    /// The shader that stands for the pipeline in messages.
    pub fn first_generator(&self) -> Option<&Shader> {
        self.groups.iter().find_map(|group| Some(&*group.stage(Stage::RayGeneration)?.shader))
    }
}

impl fmt::Display for RayProgram {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first_generator() {
            Some(shader) => write!(formatter, "{} and the shaders that it calls", shader.identity),
            None => formatter.write_str("ray-tracing shaders"),
        }
    }
}
