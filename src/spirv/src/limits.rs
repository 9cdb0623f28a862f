//! The sizes past which a module is refused, so that translating it takes bounded time and memory.

use std::fmt;

/// One limit, with what it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub most: u32,
    unit: &'static str,
}

const fn limit(most: u32, unit: &'static str) -> Limit {
    Limit { most, unit }
}

pub const MODULE_WORDS: Limit = limit(1 << 24, "words in a module");
/// SPIR-V's own universal limit.
pub const IDS: Limit = limit((1 << 22) - 1, "ids in a module");
pub const NESTING: Limit = limit(512, "levels of nested control flow and calls");
pub const TYPE_NESTING: Limit = limit(255, "levels of nested types");
pub const UNDECLARED_JOINS: Limit = limit(512, "joins without a merge instruction in a function");
pub const VALUE_SCALARS: Limit = limit(1 << 20, "scalars in one value");
pub const TYPE_SCALARS: Limit = limit(1 << 24, "scalars in all the types of values");
pub const INLINED_OPERATIONS: Limit = limit(1 << 22, "scalar operations after inlining");
pub const INLINED_WORDS: Limit = limit(1 << 24, "words and components after inlining");
pub const PRIVATE_BYTES: Limit = limit(1 << 22, "bytes of arrays in an invocation");
pub const LARGE_VALUE_BYTES: Limit = limit(1 << 24, "bytes of large values after inlining");
pub const WORKGROUP_BYTES: Limit = limit(1 << 20, "bytes of workgroup memory");
pub const WORKGROUP_INVOCATIONS: Limit = limit(1024, "invocations in a workgroup");
pub const LOCATIONS: Limit = limit(cranepipe_ir::LOCATIONS as u32, "input or output locations");
pub const RECORD_LOCATIONS: Limit =
    limit(cranepipe_ir::RECORD_LOCATIONS as u32, "locations of arrayed or patch variables");
pub const PATCH_VERTICES: Limit = limit(32, "vertices in a patch");
pub const GEOMETRY_INVOCATIONS: Limit = limit(32, "invocations of a geometry shader");
pub const OUTPUT_VERTICES: Limit = limit(1024, "vertices from a geometry or mesh shader");
pub const OUTPUT_PRIMITIVES: Limit = limit(1024, "primitives from a mesh shader");
pub const PAYLOAD_BYTES: Limit = limit(1 << 16, "bytes of task payload");
pub const DISTANCES: Limit = limit(8, "clip or cull distances");

impl Limit {
    pub(crate) fn check(self, amount: usize) -> Result<(), Self> {
        if amount <= self.most as usize { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the limit of {} {}", self.most, self.unit)
    }
}
