//! Builds the function that runs part of one row of a dispatch.

use std::mem::offset_of;

use cranepipe_ir::{
    Binding, Builder, BuiltIn, Function, Int, MOST_LANES, Memory, Op, ShaderOp, Sharing, Type,
    Value, Values,
};

use cranepipe_shader::{Shader, StageInterface, Variant};

/// Workgroup memory is cleared a word for each lane at a time, so its size is rounded up to this.
pub const CLEAR_STEP: u32 = 4 * MOST_LANES;

// The function's parameters.
const BINDINGS: u8 = 0;
const SPAN: u8 = 1;
const WORKGROUP_MEMORY: u8 = 2;
const TALLY_COPY: u8 = 3;

/// The work of one call: part of one row of the dispatch.
#[repr(C)]
pub struct Span {
    pub workgroup_count: [u32; 3],
    /// The first of the span, in the [`Traversal`]'s units.
    pub start: [u32; 3],
    /// Along x.
    pub length: u32,
}

/// How invocations are assigned to lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    /// One workgroup after another, in order of local index.
    Workgroups,
    /// Along the rows of the whole grid of invocations, across workgroups. Global ids are then
    /// consecutive in x and uniform in y and z, whatever the workgroup's shape and however small it is.
    Invocations,
}

impl Traversal {
    pub fn of(shader: &Shader) -> Self {
        let [x, y, z] = shader.ir.workgroup_size;
        let cooperates = shader.ir.observes_subgroup
            || shader.uses(|op| matches!(op, Op::Barrier | Op::Shader(ShaderOp::WorkgroupMemory)));
        // A tall, narrow workgroup suggests a grid whose rows are too short to fill the lanes.
        if cooperates || (x < 4 && y * z > 4) { Self::Workgroups } else { Self::Invocations }
    }
}

struct ComputeStage<'b> {
    builder: &'b Builder,
    span: Memory<'b>,
    size: [u32; 3],
    subgroup_size: u32,
    workgroup: [Int<'b>; 3],
    local: [Int<'b>; 3],
    global: [Int<'b>; 3],
    local_index: Int<'b>,
    private_copy: Option<(Binding, Value)>,
}

impl StageInterface for ComputeStage<'_> {
    fn private_copy(&mut self, binding: Binding) -> Option<Value> {
        self.private_copy.filter(|copy| copy.0 == binding).map(|copy| copy.1)
    }

    fn expand(&mut self, op: ShaderOp, _: &[Value], types: &[Type]) -> Values {
        let builder = self.builder;
        let value = match op {
            ShaderOp::WorkgroupMemory => builder.parameter(WORKGROUP_MEMORY),
            ShaderOp::BuiltIn(BuiltIn::NumWorkgroups, axis @ 0..3) => {
                self.span.load_u32(offset_of!(Span, workgroup_count) + 4 * usize::from(axis))
            }
            ShaderOp::BuiltIn(BuiltIn::WorkgroupId, axis @ 0..3) => self.workgroup[axis as usize],
            ShaderOp::BuiltIn(BuiltIn::LocalInvocationId, axis @ 0..3) => self.local[axis as usize],
            ShaderOp::BuiltIn(BuiltIn::GlobalInvocationId, axis @ 0..3) => {
                self.global[axis as usize]
            }
            ShaderOp::BuiltIn(BuiltIn::LocalInvocationIndex, _) => self.local_index,
            ShaderOp::BuiltIn(BuiltIn::SubgroupId, _) => self.local_index / self.subgroup_size,
            ShaderOp::BuiltIn(BuiltIn::NumSubgroups, _) => {
                builder.u32(self.size.iter().product::<u32>().div_ceil(self.subgroup_size))
            }
            _ => return types.iter().map(|&ty| builder.constant(ty, 0)).collect(),
        };
        Values::from_slice(&[value.1])
    }
}

pub fn build(
    shader: &Shader,
    traversal: Traversal,
    lanes: u32,
    variant: Option<&Variant>,
    tally: Option<Binding>,
) -> Function {
    let owner = Builder::new(&format!("compute {}", shader.ir.function.name));
    let builder = &owner;
    let size = shader.ir.workgroup_size;
    let span = Memory::trusted(builder.parameter(SPAN), Sharing::Constant);
    let start = [0, 1, 2].map(|axis| span.load_u32(offset_of!(Span, start) + 4 * axis));
    let length = span.load_u32(offset_of!(Span, length));
    let lane = builder.lane_index();
    let private_copy = tally.map(|binding| (binding, builder.parameter(TALLY_COPY).1));
    let run = |workgroup, local, global, local_index| {
        let mut stage = ComputeStage {
            builder,
            span,
            size,
            subgroup_size: shader.ir.subgroup_size,
            workgroup,
            local,
            global,
            local_index,
            private_copy,
        };
        shader.inline(builder.parameter(BINDINGS), variant, &mut stage);
    };
    match traversal {
        Traversal::Invocations => {
            // Batches start at multiples of the lane count, so the first and last may overhang the span.
            let end = (start[0] + length + (lanes - 1)) / lanes;
            builder.for_range(start[0] / lanes, end, 1, |batch| {
                let global = [batch * lanes + lane, start[1], start[2]];
                builder.if_then((global[0] - start[0]).lt(length), || {
                    let local = [0, 1, 2].map(|axis| global[axis] % size[axis]);
                    let workgroup = [0, 1, 2].map(|axis| global[axis] / size[axis]);
                    let local_index = (local[2] * size[1] + local[1]) * size[0] + local[0];
                    run(workgroup, local, global, local_index);
                });
            });
        }
        Traversal::Workgroups => builder.for_range(start[0], start[0] + length, 1, |x| {
            clear_workgroup_memory(lane, lanes, shader.ir.workgroup_memory_bytes);
            let invocations: u32 = size.iter().product();
            let index =
                Int(builder, builder.begin_batches(invocations.div_ceil(lanes))) * lanes + lane;
            let exists = index.lt(invocations) | invocations.is_multiple_of(lanes);
            builder.if_then(exists, || {
                let workgroup = [x, start[1], start[2]];
                let local = local_id(index, size);
                let global = [0, 1, 2].map(|axis| workgroup[axis] * size[axis] + local[axis]);
                run(workgroup, local, global, index);
            });
            builder.end(&[]);
        }),
    }
    owner.finish()
}

fn local_id(index: Int<'_>, size: [u32; 3]) -> [Int<'_>; 3] {
    let zero = index.0.u32(0);
    match size {
        [_, 1, 1] => [index, zero, zero],
        [x, _, 1] => [index % x, index / x, zero],
        [x, y, _] => [index % x, index / x % y, index / (x * y)],
    }
}

/// Zeros make a read of uninitialised memory the same on any worker.
fn clear_workgroup_memory(lane: Int<'_>, lanes: u32, bytes: u32) {
    let builder = lane.0;
    if bytes > 0 {
        let memory = Memory::trusted(builder.parameter(WORKGROUP_MEMORY), Sharing::Worker);
        builder.for_range(builder.u32(0), bytes, lanes * 4, |offset| {
            memory.store(offset + lane * 4, &[builder.u32(0).1]);
        });
    }
}
