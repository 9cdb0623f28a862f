//! The state that shapes generated code. Everything else is read as data.

use ash::vk;
use cranepipe_abi::MAX_COLOR_ATTACHMENTS;
use cranepipe_format::Format;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VertexKey {
    /// For each location that the shader reads, in order. `None` reads as (0, 0, 0, 1).
    pub attributes: Vec<Option<(&'static Format, Rate)>>,
    /// Whether a batch may hold several instances, which suits small meshes.
    pub mixes_instances: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rate {
    Vertex,
    Instance,
    DividedInstance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DepthStencilKey {
    pub samples: u32,
    pub depth: Option<DepthKey>,
    /// Front, then back.
    pub stencil: Option<[StencilKey; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DepthKey {
    pub format: &'static Format,
    pub compare: vk::CompareOp,
    pub writes: bool,
    pub tests_bounds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StencilKey {
    pub compare: vk::CompareOp,
    pub fail: vk::StencilOp,
    pub depth_fail: vk::StencilOp,
    pub pass: vk::StencilOp,
}

impl DepthStencilKey {
    pub fn does_nothing(&self) -> bool {
        self.depth.is_none() && self.stencil.is_none()
    }

    pub fn writes_depth(&self) -> bool {
        self.depth.is_some_and(|depth| depth.writes)
    }

    pub fn writes_stencil(&self) -> bool {
        let mut faces = self.stencil.iter().flatten();
        faces.any(|face| [face.fail, face.depth_fail, face.pass] != [vk::StencilOp::KEEP; 3])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FragmentKey {
    pub samples: u32,
    pub shades_each_sample: bool,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
    pub draws_smooth_lines: bool,
    /// The tests that could not run ahead of this function.
    pub late_tests: Option<DepthStencilKey>,
    /// Whether they, and the counting, come before the shader rather than after it.
    pub tests_first: bool,
    pub counts_samples: bool,
    /// Only those that are written.
    pub colors: [Option<ColorKey>; MAX_COLOR_ATTACHMENTS],
    pub tile_inputs: Vec<TileInput>,
}

/// An attachment that the shader may read in rasterisation order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileInput {
    /// Its place in [`cranepipe_abi::OutputConstants::attachments`].
    pub attachment: usize,
    pub format: &'static Format,
    pub first_plane: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorKey {
    pub format: &'static Format,
    pub first_plane: u32,
    /// Of the shader's output.
    pub location: u8,
    /// A bit for each channel. Those that the format lacks are set.
    pub write_mask: u8,
    pub combine: Combine,
}

impl ColorKey {
    /// Whether the result is independent of what the attachment held.
    pub fn overwrites(&self) -> bool {
        self.write_mask == 0xf && self.combine == Combine::Replace
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Replace,
    Logic(vk::LogicOp),
    Blend { color: Equation, alpha: Equation },
    Advanced(vk::BlendOp, AdvancedBlend),
}

/// How an advanced blend operation treats its colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AdvancedBlend {
    pub source_is_premultiplied: bool,
    pub destination_is_premultiplied: bool,
    pub overlap: vk::BlendOverlapEXT,
    pub clamps_result: bool,
}

impl AdvancedBlend {
    pub fn applies_to(op: vk::BlendOp) -> bool {
        (vk::BlendOp::ZERO_EXT..=vk::BlendOp::BLUE_EXT).contains(&op)
    }
}

impl Default for AdvancedBlend {
    fn default() -> Self {
        Self {
            source_is_premultiplied: true,
            destination_is_premultiplied: true,
            overlap: vk::BlendOverlapEXT::UNCORRELATED,
            clamps_result: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Equation {
    pub source: vk::BlendFactor,
    pub destination: vk::BlendFactor,
    pub op: vk::BlendOp,
}
