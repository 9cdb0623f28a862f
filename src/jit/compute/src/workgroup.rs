//! Builds the code that runs one workgroup, for a compute, a task or a mesh shader.

use cranepipe_codegen::host_width;
use cranepipe_ir::{BuiltIn, DerivativeGroup, Int, MOST_LANES, Memory, ShaderOp, Sharing};
use cranepipe_shader::{Shader, check};

/// Workgroup memory is cleared a word for each lane at a time, so its size is rounded up to this.
const CLEAR_STEP: u32 = 4 * MOST_LANES;

/// The room that [`run_workgroup`] needs for the shader's workgroup memory, and its staging memory.
pub fn workgroup_memory_bytes(shader: &Shader) -> usize {
    (staging_start(shader) + shader.ir.staging_bytes) as usize
}

fn staging_start(shader: &Shader) -> u32 {
    shader.ir.workgroup_memory_bytes.next_multiple_of(CLEAR_STEP)
}

/// The lanes in a batch, for code that is quick to compile.
pub fn workgroup_lanes(shader: &Shader) -> u32 {
    if shader.ir.observes_subgroup {
        shader.ir.workgroup_subgroup_lanes()
    } else {
        host_width().lanes()
    }
}

/// Where each lane's invocation is in its grid of workgroups.
#[derive(Clone, Copy)]
pub struct Invocation<'b> {
    pub(crate) shader: &'b Shader,
    /// The address of the workgroup's memory.
    pub(crate) memory: Int<'b>,
    pub(crate) grid: [Int<'b>; 3],
    pub(crate) workgroup: [Int<'b>; 3],
    pub(crate) local: [Int<'b>; 3],
    pub(crate) global: [Int<'b>; 3],
    pub(crate) local_index: Int<'b>,
    /// Its place among the lanes of all the workgroup's batches.
    pub(crate) position: Int<'b>,
}

impl<'b> Invocation<'b> {
    /// `None` if the operation is not about workgroups.
    pub fn built_in(&self, op: ShaderOp) -> Option<Int<'b>> {
        let subgroup_size = self.shader.ir.subgroup_size;
        Some(match op {
            ShaderOp::WorkgroupMemory => self.memory,
            ShaderOp::Staging => self.memory + staging_start(self.shader),
            ShaderOp::BuiltIn(BuiltIn::NumWorkgroups, axis @ 0..3) => self.grid[axis as usize],
            ShaderOp::BuiltIn(BuiltIn::WorkgroupId, axis @ 0..3) => self.workgroup[axis as usize],
            ShaderOp::BuiltIn(BuiltIn::LocalInvocationId, axis @ 0..3) => self.local[axis as usize],
            ShaderOp::BuiltIn(BuiltIn::GlobalInvocationId, axis @ 0..3) => {
                self.global[axis as usize]
            }
            ShaderOp::BuiltIn(BuiltIn::LocalInvocationIndex, _) => self.local_index,
            ShaderOp::BuiltIn(BuiltIn::SubgroupId, _) => self.position / subgroup_size,
            ShaderOp::BuiltIn(BuiltIn::NumSubgroups, _) => {
                let invocations: u32 = self.shader.ir.workgroup_size.iter().product();
                self.memory.0.u32(invocations.div_ceil(subgroup_size))
            }
            _ => return None,
        })
    }
}

/// Builds `body` for all the invocations of the workgroup with this id, a batch of `lanes` at a time.
pub fn run_workgroup<'b>(
    shader: &'b Shader,
    lanes: u32,
    memory: Int<'b>,
    grid: [Int<'b>; 3],
    workgroup: [Int<'b>; 3],
    body: impl FnOnce(Invocation<'b>),
) {
    let builder = memory.0;
    let size = shader.ir.workgroup_size;
    let lane = builder.lane_index();
    fill_workgroup_memory(memory, lanes, shader);
    let invocations: u32 = size.iter().product();
    let position = Int(builder, builder.begin_batches(invocations.div_ceil(lanes))) * lanes + lane;
    let exists = position.lt(invocations) | invocations.is_multiple_of(lanes);
    builder.if_then(exists, || {
        let local_index = match shader.ir.derivative_group {
            Some(DerivativeGroup::Quads) => index_in_quads(position, size[0]),
            _ => position,
        };
        let local = local_id(local_index, size);
        let global = [0, 1, 2].map(|axis| workgroup[axis] * size[axis] + local[axis]);
        body(Invocation { shader, memory, grid, workgroup, local, global, local_index, position });
    });
    builder.end(&[]);
}

/// The local index at a position, where each four lanes are a square. The squares run along pairs of rows.
fn index_in_quads(position: Int<'_>, width: u32) -> Int<'_> {
    let quad = position / 4;
    let quads_in_a_row = width / 2;
    let x = quad % quads_in_a_row * 2 + position % 2;
    let row = quad / quads_in_a_row * 2 + position / 2 % 2;
    row * width + x
}

fn local_id(index: Int<'_>, size: [u32; 3]) -> [Int<'_>; 3] {
    let zero = index.0.u32(0);
    match size {
        [_, 1, 1] => [index, zero, zero],
        [x, _, 1] => [index % x, index / x, zero],
        [x, y, _] => [index % x, index / x % y, index / (x * y)],
    }
}

/// A fixed word makes a read of uninitialised memory the same on any worker.
fn fill_workgroup_memory(address: Int<'_>, lanes: u32, shader: &Shader) {
    let builder = address.0;
    let bytes = shader.ir.workgroup_memory_bytes;
    // Initialisers and the stamps of check mode rely on zeros.
    let may_vary = !shader.ir.initialises_workgroup_memory && !check::enabled();
    let word = check::variation().filter(|_| may_vary).map_or(0, |variation| variation.filling);
    if bytes > 0 {
        let memory = Memory::trusted(address, Sharing::Worker);
        builder.for_range(builder.u32(0), bytes, lanes * 4, |offset| {
            memory.store(offset + builder.lane_index() * 4, &[builder.u32(word).1]);
        });
    }
}
