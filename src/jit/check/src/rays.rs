//! Checks on the rays that shaders start, and on what their calls find in a shader binding table.

use cranepipe_ir::ray::call::{Table, fault};
use cranepipe_ir::ray::{flags, slot};
use cranepipe_ir::{Alu, Float, Int, Typed, Value};

use crate::checker::Checker;
use crate::site::Fault;

/// A ray may have at most one flag of each of these sets.
const EXCLUSIVE_FLAGS: [u32; 3] = [
    flags::OPAQUE | flags::NO_OPAQUE | flags::CULL_OPAQUE | flags::CULL_NO_OPAQUE,
    flags::CULL_BACK_FACING | flags::CULL_FRONT_FACING | flags::SKIP_TRIANGLES,
    flags::SKIP_TRIANGLES | flags::SKIP_BOXES,
];

/// Each comes with three words, given here in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RayFault {
    /// Its components.
    Origin,
    /// The same.
    Direction,
    /// The near and the far end.
    Interval,
    /// The flags.
    Flags,
    /// No words.
    Structure,
    /// The table and the index.
    StrayIndex,
    /// The same.
    UnknownHandle,
}

/// `args` are those of `ShaderOp::CheckRay`.
pub fn check_ray(checker: &mut Checker<'_>, args: &[Value]) {
    let builder = checker.builder;
    let float = |index: usize| Float(builder, args[index]);
    for (first, fault) in [(1, RayFault::Origin), (4, RayFault::Direction)] {
        let vector = [first, first + 1, first + 2].map(float);
        let [x, y, z] = vector.map(|component| component.abs().le(f32::MAX));
        checker.report(!(x & y & z), Fault::Ray(fault), &vector.map(Float::as_int));
    }
    let [near, far] = [7, 8].map(float);
    let is_ordered = near.ge(0.0) & near.le(far);
    checker.report(!is_ordered, Fault::Ray(RayFault::Interval), &[near.as_int(), far.as_int()]);

    let [flags, magic] = [0, 9].map(|index| Int(builder, args[index]));
    let [first, second, third] =
        EXCLUSIVE_FLAGS.map(|set| (flags & set).unary(Alu::PopCount).gt(1));
    checker.report(first | second | third, Fault::Ray(RayFault::Flags), &[flags]);
    checker.report(magic.ne(slot::MAGIC[1]), Fault::Ray(RayFault::Structure), &[]);
}

/// `args` are those of `ShaderOp::CheckCall`.
pub fn check_call(checker: &mut Checker<'_>, args: &[Value]) {
    let [found, table, index] = [0, 1, 2].map(|index| Int(checker.builder, args[index]));
    for (code, fault) in [
        (fault::STRAY_INDEX, RayFault::StrayIndex),
        (fault::UNKNOWN_HANDLE, RayFault::UnknownHandle),
    ] {
        checker.report(found.eq(code), Fault::Ray(fault), &[table, index]);
    }
}

impl RayFault {
    pub fn describe(self, words: [u32; 3]) -> String {
        let [x, y, z] = words.map(f32::from_bits);
        let [first, index, _] = words;
        let table = Table::ALL.get(first as usize).map_or("", |table| table.name());
        match self {
            Self::Origin => format!("ray whose origin ({x}, {y}, {z}) is not finite"),
            Self::Direction => format!("ray whose direction ({x}, {y}, {z}) is not finite"),
            Self::Interval => {
                format!("ray from {x} to {y}, where Vulkan requires 0 <= tMin <= tMax")
            }
            Self::Flags => {
                format!("ray with the flags {first:#x}, some of which exclude each other")
            }
            Self::Structure => {
                "ray into something that is not a built top-level acceleration structure".into()
            }
            Self::StrayIndex => {
                format!("index {index} into the table of {table} shaders, which is past its end")
            }
            Self::UnknownHandle => format!(
                "record {index} of the table of {table} shaders, which names no group of the pipeline"
            ),
        }
    }
}
