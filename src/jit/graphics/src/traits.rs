//! What a shader's code says about how it may be run.

use cranepipe_ir::{
    Block, Bounds, BuiltIn, BuiltInOutput, Dimension, Node, Op, Position, ShaderOp,
};
use cranepipe_shader::Shader;

use crate::interface::Interface;

/// Roughly what an image operation and a maths function expand to, in instructions.
const IMAGE_COST: u32 = 80;
const MATH_COST: u32 = 12;
/// A guess at how many times a loop runs.
const LOOP_COST_FACTOR: u32 = 4;

/// What decides where a fragment shader's tests may go, and whether it may be skipped.
#[derive(Clone, Copy, Debug, Default)]
pub struct FragmentTraits {
    /// A bit for each location.
    pub colors_written: u32,
    /// It discards, or writes a sample mask.
    pub drops_samples: bool,
    pub writes_depth_or_stencil: bool,
    pub writes_memory: bool,
    pub forces_early_tests: bool,
    pub shades_each_sample: bool,
    pub reads_sample_mask: bool,
    /// Its sample mask shows what the early tests leave.
    pub sees_tested_coverage: bool,
    /// Its invocations for one pixel must not run at once.
    pub interlocks: bool,
    pub reads_centroid: bool,
    /// Its results may depend on which other pixels are covered.
    pub observes_helpers: bool,
    pub observes_subgroup: bool,
    pub reads_attachments: bool,
    /// Roughly the instructions that it runs.
    pub(crate) cost: u32,
}

impl FragmentTraits {
    pub(crate) fn of(shader: &Shader, interface: &Interface) -> Self {
        let mut traits = Self {
            writes_memory: shader.writes_memory,
            forces_early_tests: shader.ir.early_fragment_tests,
            sees_tested_coverage: shader.ir.post_depth_coverage && shader.ir.early_fragment_tests,
            interlocks: shader.ir.interlocks,
            shades_each_sample: shader.ir.sample_shading,
            observes_helpers: shader.ir.observes_subgroup,
            observes_subgroup: shader.ir.observes_subgroup,
            cost: cost_of(&shader.ir.function.body),
            ..Self::default()
        };
        for &op in &interface.0 {
            match op {
                ShaderOp::Output { slot, index: 0 } => {
                    traits.colors_written |= 1u32.unbounded_shl(slot.location.into());
                }
                ShaderOp::Demote | ShaderOp::BuiltInOutput(BuiltInOutput::SampleMask, _) => {
                    traits.drops_samples = true;
                }
                ShaderOp::BuiltInOutput(
                    BuiltInOutput::FragDepth | BuiltInOutput::FragStencilRef,
                    _,
                ) => {
                    traits.writes_depth_or_stencil = true;
                }
                ShaderOp::BuiltIn(BuiltIn::SampleMask, _) => traits.reads_sample_mask = true,
                ShaderOp::Input(.., Position::Centroid) => traits.reads_centroid = true,
                ShaderOp::IsHelper => traits.observes_helpers = true,
                ShaderOp::ImageAccess(image) => {
                    traits.reads_attachments |= image.dimension == Dimension::Subpass
                }
                _ => {}
            }
        }
        traits
    }
}

fn cost_of(block: &Block) -> u32 {
    let cost = |node: &Node| match node {
        Node::Instruction(instruction) => match instruction.op {
            Op::Shader(ShaderOp::ImageAccess(_)) => IMAGE_COST,
            Op::Math(_) => MATH_COST,
            _ => 1,
        },
        Node::Loop { body, .. } => cost_of(body).saturating_mul(LOOP_COST_FACTOR),
        _ => node.blocks().map(cost_of).fold(0, u32::saturating_add),
    };
    block.nodes.iter().map(cost).fold(0, u32::saturating_add)
}

/// Whether running the shader in lanes that stand for nothing could hang, fault or be seen.
pub(crate) fn needs_idle_lanes_off(shader: &Shader) -> bool {
    fn has_risk(block: &Block) -> bool {
        block.nodes.iter().any(|node| match node {
            Node::Instruction(instruction) => {
                match instruction.op {
                    Op::Load(access) => access.bounds == Bounds::ActiveLanes,
                    // An idle lane must not be reported or counted.
                    Op::CallHost { .. } => true,
                    op => op == Op::Shader(ShaderOp::Traverse),
                }
            }
            Node::Loop { bounded: false, .. } => true,
            _ => node.blocks().any(has_risk),
        })
    }
    shader.ir.observes_subgroup || has_risk(&shader.ir.function.body)
}
