//! What a vertex shader and a fragment shader need of each other and of the stages around them.

use std::sync::Arc;

use cranepipe_ir::{
    Block, Bounds, BuiltIn, BuiltInOutput, Dimension, Interpolation, Node, Op, Position, ShaderOp,
    Slot,
};
use cranepipe_shader::Shader;

/// Roughly what an image operation and a maths function expand to, in instructions.
const IMAGE_COST: u32 = 80;
const MATH_COST: u32 = 12;
/// A guess at how many times a loop runs.
const LOOP_COST_FACTOR: u32 = 4;

/// A word that the vertex stage hands to the fragment stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Varying {
    Slot(Slot, Interpolation),
    ClipDistance(u8),
    CullDistance(u8),
    Layer,
    Viewport,
}

impl Varying {
    /// The varying that an operation of a fragment shader reads.
    pub(crate) fn read_by(op: ShaderOp) -> Option<Self> {
        Some(match op {
            ShaderOp::Input(slot, interpolation, _) => Self::Slot(slot, interpolation),
            ShaderOp::BuiltIn(BuiltIn::ClipDistance, index) => Self::ClipDistance(index),
            ShaderOp::BuiltIn(BuiltIn::CullDistance, index) => Self::CullDistance(index),
            ShaderOp::BuiltIn(BuiltIn::Layer, _) => Self::Layer,
            ShaderOp::BuiltIn(BuiltIn::ViewportIndex, _) => Self::Viewport,
            _ => return None,
        })
    }

    pub fn interpolation(self) -> Interpolation {
        match self {
            Self::Slot(_, interpolation) => interpolation,
            Self::ClipDistance(_) | Self::CullDistance(_) => Interpolation::Perspective,
            Self::Layer | Self::Viewport => Interpolation::Flat,
        }
    }

    /// The operation of a vertex shader that writes it.
    pub(crate) fn output(self) -> ShaderOp {
        match self {
            Self::Slot(slot, _) => ShaderOp::Output { slot, index: 0 },
            Self::ClipDistance(index) => {
                ShaderOp::BuiltInOutput(BuiltInOutput::ClipDistance, index)
            }
            Self::CullDistance(index) => {
                ShaderOp::BuiltInOutput(BuiltInOutput::CullDistance, index)
            }
            Self::Layer => ShaderOp::BuiltInOutput(BuiltInOutput::Layer, 0),
            Self::Viewport => ShaderOp::BuiltInOutput(BuiltInOutput::ViewportIndex, 0),
        }
    }
}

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
    pub reads_centroid: bool,
    /// Its results may depend on which other pixels are covered.
    pub observes_helpers: bool,
    pub observes_subgroup: bool,
    pub reads_attachments: bool,
    /// Roughly the instructions that it runs.
    pub(crate) cost: u32,
}

pub struct Linkage {
    pub vertex: Arc<Shader>,
    pub fragment: Option<Arc<Shader>>,
    /// The locations of the attributes that the vertex shader reads, in order.
    pub attributes: Vec<u8>,
    pub reads_instance_index: bool,
    pub writes_point_size: bool,
    pub writes_layer: bool,
    pub writes_viewport: bool,
    /// Only those that the fragment shader reads, in the order that a vertex holds them.
    pub varyings: Arc<[Varying]>,
    pub traits: FragmentTraits,
}

impl Linkage {
    pub fn new(vertex: Arc<Shader>, fragment: Option<Arc<Shader>>) -> Self {
        let vertex_ops = interface_of(&vertex);
        let location = |op: &ShaderOp| match op {
            ShaderOp::Input(slot, ..) => Some(slot.location),
            _ => None,
        };
        let mut attributes: Vec<u8> = vertex_ops.iter().filter_map(location).collect();
        attributes.sort_unstable();
        attributes.dedup();

        let fragment_ops = fragment.as_deref().map(interface_of).unwrap_or_default();
        let mut varyings = Vec::new();
        for varying in fragment_ops.iter().copied().filter_map(Varying::read_by) {
            if !varyings.contains(&varying) {
                varyings.push(varying);
            }
        }
        // Flat ones go last, since a group of four that are all flat is read from one vertex.
        varyings.sort_by_key(|&varying| match varying {
            Varying::Slot(slot, interpolation) => {
                (interpolation == Interpolation::Flat, Some(slot))
            }
            other => (other.interpolation() == Interpolation::Flat, None),
        });

        let writes = |output| vertex_ops.contains(&ShaderOp::BuiltInOutput(output, 0));
        Self {
            attributes,
            reads_instance_index: vertex_ops
                .contains(&ShaderOp::BuiltIn(BuiltIn::InstanceIndex, 0)),
            writes_point_size: writes(BuiltInOutput::PointSize),
            writes_layer: writes(BuiltInOutput::Layer),
            writes_viewport: writes(BuiltInOutput::ViewportIndex),
            varyings: varyings.into(),
            traits: fragment
                .as_deref()
                .map(|shader| traits_of(shader, &fragment_ops))
                .unwrap_or_default(),
            vertex,
            fragment,
        }
    }
}

fn interface_of(shader: &Shader) -> Vec<ShaderOp> {
    let mut ops = Vec::new();
    shader.ir.function.body.for_each_instruction(&mut |instruction| {
        if let Op::Shader(op) = instruction.op {
            ops.push(op);
        }
    });
    ops
}

fn traits_of(shader: &Shader, ops: &[ShaderOp]) -> FragmentTraits {
    let mut traits = FragmentTraits {
        writes_memory: shader.writes_memory,
        forces_early_tests: shader.ir.early_fragment_tests,
        shades_each_sample: shader.ir.sample_shading,
        observes_helpers: shader.ir.observes_subgroup,
        observes_subgroup: shader.ir.observes_subgroup,
        cost: cost_of(&shader.ir.function.body),
        ..FragmentTraits::default()
    };
    for &op in ops {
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
                matches!(instruction.op, Op::Load(access) if access.bounds == Bounds::ActiveLanes)
            }
            Node::Loop { bounded: false, .. } => true,
            _ => node.blocks().any(has_risk),
        })
    }
    shader.ir.observes_subgroup || has_risk(&shader.ir.function.body)
}
