//! Builds the function that runs part of one row of a dispatch.

use std::mem::offset_of;

use cranepipe_ir::{
    Binding, Builder, Function, Memory, Op, ShaderOp, Sharing, Type, Value, Values,
};

use cranepipe_shader::{Shader, StageInterface, Variant, check};

use crate::{Invocation, run_workgroup};

// The function's parameters.
const BINDINGS: u8 = 0;
const SPAN: u8 = 1;
const WORKGROUP_MEMORY: u8 = 2;
/// What the worker was lent for a tally or for sums.
pub const OWN_COPY: u8 = 3;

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
    /// One workgroup after another, in order of local index or of quads.
    Workgroups,
    /// Along the rows of the whole grid of invocations, across workgroups. Global ids are then
    /// consecutive in x and uniform in y and z, whatever the workgroup's shape and however small it is.
    Invocations,
}

impl Traversal {
    pub fn of(shader: &Shader) -> Self {
        let [x, y, z] = shader.ir.workgroup_size;
        let cooperates = shader.ir.observes_subgroup
            || shader.ir.derivative_group.is_some()
            || shader
                .ir
                .uses(|op| matches!(op, Op::Barrier | Op::Shader(ShaderOp::WorkgroupMemory)));
        // A tall, narrow workgroup suggests a grid whose rows are too short to fill the lanes.
        let is_tall = x < 4 && y * z > 4;
        // The rays of a small patch of pixels stay together for longer than those of a row.
        let traces_patches = y > 1 && shader.ir.uses(|op| op == Op::Shader(ShaderOp::Traverse));
        if cooperates || is_tall || traces_patches || check::variation().is_some() {
            Self::Workgroups
        } else {
            Self::Invocations
        }
    }
}

struct ComputeStage<'b> {
    invocation: Invocation<'b>,
    private_copy: Option<(Binding, Value)>,
}

impl StageInterface for ComputeStage<'_> {
    fn private_copy(&mut self, binding: Binding) -> Option<Value> {
        self.private_copy.filter(|copy| copy.0 == binding).map(|copy| copy.1)
    }

    fn expand(&mut self, op: ShaderOp, _: &[Value], types: &[Type]) -> Values {
        let builder = self.invocation.memory.0;
        match self.invocation.built_in(op) {
            Some(value) => Values::from_slice(&[value.1]),
            None => types.iter().map(|&ty| builder.constant(ty, 0)).collect(),
        }
    }
}

pub fn build(
    shader: &Shader,
    traversal: Traversal,
    lanes: u32,
    variant: Option<&Variant>,
    tally: Option<Binding>,
) -> Function {
    let owner = Builder::new(&format!("{}_{lanes}_lanes", shader.identity.symbol()));
    let builder = &owner;
    let size = shader.ir.workgroup_size;
    let span = Memory::trusted(builder.parameter(SPAN), Sharing::Constant);
    let start = [0, 1, 2].map(|axis| span.load_u32(offset_of!(Span, start) + 4 * axis));
    let length = span.load_u32(offset_of!(Span, length));
    let lane = builder.lane_index();
    let private_copy = tally.map(|binding| (binding, builder.parameter(OWN_COPY).1));
    let grid = [0, 1, 2].map(|axis| span.load_u32(offset_of!(Span, workgroup_count) + 4 * axis));
    let memory = builder.parameter(WORKGROUP_MEMORY);
    let run = |invocation| {
        let mut stage = ComputeStage { invocation, private_copy };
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
                    run(Invocation {
                        shader,
                        memory,
                        grid,
                        workgroup,
                        local,
                        global,
                        local_index,
                        position: local_index,
                    });
                });
            });
        }
        Traversal::Workgroups => builder.for_range(start[0], start[0] + length, 1, |x| {
            run_workgroup(shader, lanes, memory, grid, [x, start[1], start[2]], run);
        }),
    }
    owner.finish()
}
