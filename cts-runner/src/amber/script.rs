//! A parsed script. Its parts name one another by their index.

use std::ffi::CString;
use std::fmt;

use ash::vk;

use super::layout::{Layout, Number};

#[derive(Default)]
pub struct Script {
    pub requirements: Vec<(Line, Requirement)>,
    pub virtual_files: Vec<(String, String)>,
    pub shaders: Vec<Shader>,
    pub buffers: Vec<Buffer>,
    pub samplers: Vec<Sampler>,
    pub pipelines: Vec<Pipeline>,
    pub commands: Vec<(Line, Command)>,
}

/// A line of the script, counted from 1. As an error's context, it says where the error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line(pub usize);

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}", self.0)
    }
}

pub enum Requirement {
    /// A feature or a property, by Amber's name for it.
    Capability(String),
    DeviceExtension(CString),
    InstanceExtension(CString),
}

pub struct Shader {
    pub name: String,
    pub line: Line,
    /// A `multi` shader has none until it is attached.
    pub stage: Option<vk::ShaderStageFlags>,
    pub language: Language,
    pub target: Option<String>,
    pub source: ShaderSource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Glsl,
    Hlsl,
    Assembly,
    Hex,
    Binary,
}

pub enum ShaderSource {
    Inline(String),
    File(String),
}

pub struct Buffer {
    pub name: String,
    pub line: Line,
    pub layout: Layout,
    /// Width, height and depth, if it is an image.
    pub extent: Option<[u32; 3]>,
    pub dimensions: vk::ImageViewType,
    pub levels: u32,
    pub samples: u32,
    /// The number of elements, unless the contents or a pipeline decide it.
    pub size: Option<usize>,
    pub contents: Contents,
}

pub enum Contents {
    Zero,
    Bytes(Vec<u8>),
    Fill(Number),
    Series { start: Number, step: Number },
    File(FileKind, String),
}

#[derive(Clone, Copy)]
pub enum FileKind {
    Binary,
    Text,
    Png,
}

pub struct Sampler {
    pub name: String,
    pub info: vk::SamplerCreateInfo<'static>,
}

#[derive(Clone, Default)]
pub struct Pipeline {
    pub name: String,
    pub is_compute: bool,
    pub stages: Vec<Stage>,
    pub descriptors: Vec<Descriptors>,
    pub push_constants: Option<usize>,
    pub colors: Vec<ColorTarget>,
    pub resolves: Vec<usize>,
    pub depth_target: Option<usize>,
    pub vertex_inputs: Vec<VertexInput>,
    pub indices: Option<usize>,
    pub framebuffer_size: [u32; 2],
    pub viewport: Option<vk::Viewport>,
    pub patch_control_points: u32,
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'static>,
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'static>,
    pub blend: vk::PipelineColorBlendAttachmentState,
}

#[derive(Clone)]
pub struct Stage {
    pub shader: usize,
    pub stage: vk::ShaderStageFlags,
    pub entry_point: CString,
    pub constants: Vec<(u32, Vec<u8>)>,
    pub optimizations: Vec<String>,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub subgroup_size: Option<SubgroupSize>,
}

#[derive(Clone, Copy)]
pub enum SubgroupSize {
    Smallest,
    Largest,
    Exactly(u32),
}

/// One binding, which is an array of descriptors.
#[derive(Clone)]
pub struct Descriptors {
    pub set: u32,
    pub binding: u32,
    pub kind: vk::DescriptorType,
    pub elements: Vec<Descriptor>,
}

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub buffer: Option<usize>,
    pub sampler: Option<usize>,
    pub base_level: u32,
    pub offset: u64,
    pub range: u64,
    pub dynamic_offset: u32,
}

#[derive(Clone, Copy)]
pub struct ColorTarget {
    pub buffer: usize,
    pub location: u32,
    pub level: u32,
}

#[derive(Clone, Copy)]
pub struct VertexInput {
    pub buffer: usize,
    pub location: u32,
    pub rate: vk::VertexInputRate,
    pub format: vk::Format,
    pub offset: u32,
    pub stride: u32,
}

pub enum Command {
    Run { pipeline: usize, work: Work, timed: bool },
    SetClearValue(usize, ClearValue),
    Clear(usize),
    Copy { from: usize, to: usize },
    Expect(usize, Expectation),
    Repeat(u32, Vec<(Line, Command)>),
}

#[derive(Clone, Copy)]
pub enum ClearValue {
    Color([u8; 4]),
    Depth(f32),
    Stencil(u8),
}

pub enum Work {
    Dispatch([u32; 3]),
    Draw(Draw),
}

pub enum Draw {
    /// In pixels. With `cells`, it is cut into that many columns and rows.
    Rectangle { position: [f32; 2], size: [f32; 2], cells: Option<[u32; 2]> },
    Array {
        topology: vk::PrimitiveTopology,
        indexed: bool,
        first: u32,
        count: Option<u32>,
        first_instance: u32,
        instances: u32,
    },
}

pub enum Expectation {
    Values {
        offset: usize,
        comparator: Comparator,
        tolerances: Vec<Tolerance>,
        values: Vec<Number>,
    },
    Pixels {
        position: [u32; 2],
        size: [u32; 2],
        /// Red, green, blue and perhaps alpha.
        color: Vec<u8>,
        tolerances: Vec<Tolerance>,
    },
    Buffer(usize, Likeness),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy)]
pub enum Tolerance {
    Absolute(f64),
    Percent(f64),
}

#[derive(Clone, Copy)]
pub enum Likeness {
    Equal,
    RootMeanSquare(f64),
    EarthMoversDistance(f64),
}
