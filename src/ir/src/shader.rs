//! A translated shader, and the operations through which it meets its stage and its resources.

use crate::ray::call::ShaderCall;
use crate::{
    FeedbackBuffer, Function, ImageInstruction, MAX_FEEDBACK_BUFFERS, PrimitiveModes, RecordWord,
};

/// The subgroup size unless the user or the application chooses another. The same on every CPU.
pub const DEFAULT_SUBGROUP_SIZE: u32 = 16;
pub const SUBGROUP_SIZES: [u32; 5] = [4, 8, 16, 32, 64];
/// A shader that observes its subgroup runs in batches of this many lanes, on every CPU. A batch is
/// then several small subgroups, or one subgroup, or the active first part of a large one. The shader's
/// code is also right for any longer batch that is no longer than one subgroup.
pub const SUBGROUP_LANES: u32 = 16;

#[derive(Clone, Debug)]
pub struct Shader {
    pub stage: Stage,
    pub function: Function,
    pub workgroup_size: [u32; 3],
    pub workgroup_memory_bytes: u32,
    /// The size of [`ShaderOp::Staging`].
    pub staging_bytes: u32,
    /// What a task shader hands to its mesh shaders.
    pub payload_bytes: u32,
    pub modes: PrimitiveModes,
    pub feedback: [FeedbackBuffer; MAX_FEEDBACK_BUFFERS],
    /// It reads no push constant past this offset.
    pub push_constant_bytes: u32,
    /// One of [`SUBGROUP_SIZES`].
    pub subgroup_size: u32,
    /// Whether results may depend on which invocations share a subgroup.
    pub observes_subgroup: bool,
    /// How a workgroup forms quads, if it takes derivatives.
    pub derivative_group: Option<DerivativeGroup>,
    pub early_fragment_tests: bool,
    /// Whether its sample mask shows only the samples that pass those tests.
    pub post_depth_coverage: bool,
    /// Whether it has a section that the invocations of one pixel must run one at a time.
    pub interlocks: bool,
    /// Whether the shader's interface asks for one invocation per sample.
    pub sample_shading: bool,
    pub clip_distances: u8,
    pub cull_distances: u8,
    /// Whether some workgroup variable has an initialiser.
    pub initialises_workgroup_memory: bool,
    /// Whether an atomic acquires or releases, or loads or stores workgroup memory.
    pub synchronises_by_atomics: bool,
    /// Whether a barrier orders accesses to buffers or images.
    pub fences_device_memory: bool,
    /// The format string of each [`ShaderOp::Print`].
    pub print_formats: Vec<String>,
}

impl Shader {
    /// A shader that asks nothing special of its stage.
    pub fn new(stage: Stage, function: Function) -> Self {
        Self {
            stage,
            function,
            workgroup_size: [1; 3],
            workgroup_memory_bytes: 0,
            staging_bytes: 0,
            payload_bytes: 0,
            modes: PrimitiveModes::default(),
            feedback: Default::default(),
            push_constant_bytes: 0,
            subgroup_size: DEFAULT_SUBGROUP_SIZE,
            observes_subgroup: false,
            derivative_group: None,
            early_fragment_tests: false,
            post_depth_coverage: false,
            interlocks: false,
            sample_shading: false,
            clip_distances: 0,
            cull_distances: 0,
            initialises_workgroup_memory: false,
            synchronises_by_atomics: false,
            fences_device_memory: false,
            print_formats: Vec::new(),
        }
    }

    /// Whether any instruction's operation satisfies `test`.
    pub fn uses(&self, test: impl Fn(crate::Op) -> bool) -> bool {
        let mut found = false;
        self.function.body.for_each_instruction(&mut |instruction| found |= test(instruction.op));
        found
    }

    /// The lanes in a batch of a stage with workgroups, if the shader observes its subgroup. There the
    /// subgroups must be full, so a batch is long enough for one, or for the whole workgroup.
    pub fn workgroup_subgroup_lanes(&self) -> u32 {
        let invocations: u32 = self.workgroup_size.iter().product();
        self.subgroup_size.min(invocations.next_power_of_two()).max(SUBGROUP_LANES)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DerivativeGroup {
    /// Two by two local ids.
    Quads,
    /// Four consecutive local indices.
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Vertex,
    Fragment,
    Compute,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Task,
    Mesh,
    RayGeneration,
    Intersection,
    AnyHit,
    ClosestHit,
    Miss,
    Callable,
}

impl Stage {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Vertex => "vertex",
            Self::Fragment => "fragment",
            Self::Compute => "compute",
            Self::TessellationControl => "tessellation control",
            Self::TessellationEvaluation => "tessellation evaluation",
            Self::Geometry => "geometry",
            Self::Task => "task",
            Self::Mesh => "mesh",
            Self::RayGeneration => "ray generation",
            Self::Intersection => "intersection",
            Self::AnyHit => "any-hit",
            Self::ClosestHit => "closest-hit",
            Self::Miss => "miss",
            Self::Callable => "callable",
        }
    }

    pub const fn is_for_rays(self) -> bool {
        use Stage::*;
        matches!(self, RayGeneration | Intersection | AnyHit | ClosestHit | Miss | Callable)
    }

    pub const fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }
}

/// Inputs and outputs are 32-bit words, `F32` or `I32`: a narrower value is widened, and a 64-bit one
/// takes two components. Each output is written once, in the function's outermost block, which every
/// invocation reaches, even one that was discarded. A geometry shader instead writes its outputs just
/// before each `EmitVertex`. Derivatives are quad permutes, with lanes 0 to 3
/// of a quad at (0, 0), (1, 0), (0, 1) and (1, 1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShaderOp {
    /// One component of a built-in input.
    BuiltIn(BuiltIn, u8),
    /// A vertex attribute or a fragment input. Takes the operands that its [`Position`] names.
    Input(Slot, Interpolation, Position),
    /// `(value)`. The index is 1 for the second source of dual-source blending.
    Output {
        slot: Slot,
        index: u8,
    },
    /// `(value)`: one component of a built-in output.
    BuiltInOutput(BuiltInOutput, u8),
    /// `(record: I32, further_words: I32)` gives a word, or zero if there is no such record.
    LoadRecord(RecordWord),
    /// `(record, further_words, value)`; does nothing if there is no such record.
    StoreRecord(RecordWord),
    /// Adds a vertex to the strip of this stream.
    EmitVertex(u8),
    EndPrimitive(u8),
    /// Gives the `I64` base of the task's payload, which starts as zeros.
    Payload,
    /// `(index: I32)` gives `(base: I64, size: I32)` of a uniform or storage buffer.
    Buffer(Binding),
    /// Gives `(base: I64, size: I32)`.
    PushConstants,
    /// Gives the `I64` base of the workgroup's memory, which starts as zeros.
    WorkgroupMemory,
    /// Gives the `I64` base of memory through which a batch's lanes exchange values. The workgroup's batches
    /// share it, so what it holds is lost at a barrier.
    Staging,
    /// `(index: I32)` gives the `I64` handle of an image or a texel buffer.
    Image(Binding),
    /// `(index: I32)` gives the `I64` handle of a sampler.
    Sampler(Binding),
    /// Takes [`crate::ImageOperands`].
    ImageAccess(ImageInstruction),
    /// Makes the invocation a helper. A discard is this and then a break out of the shader's body.
    Demote,
    /// Gives whether the invocation is a helper at this point.
    IsHelper,
    /// Gives the device's clock, as an `I64` of nanoseconds. It counts as a write, so it keeps its place.
    Clock,
    /// `(address: I64)` gives the `I32` number of bytes that an acceleration structure there may have.
    FindStructure,
    /// `(query: I64)` takes the ray query at this uniform address on to its next candidate, or to its end.
    Traverse,
    /// `(slot: I64)` gives this quad of a structure's slot as four `I32`s, or zeros for address zero.
    ReadSlot(u8),
    /// `(words: I64, count: I32)`, both uniform. The count is of all the words, or of a report's attributes.
    CallShader(ShaderCall),
    /// Gives this `I32` of the words that the shader was called with, or zero past their end.
    LoadCallers(u32),
    /// `(I32)`.
    StoreCallers(u32),
    /// Gives `(base: I64, size: I32)` of the table that the shader was found in.
    ShaderRecord,
    /// `(flags, origin x 3, direction x 3, near, far, first word of the structure)` shows check mode a new ray.
    CheckRay,
    /// `(fault, table, index)` shows check mode what a call met in the shader binding table.
    CheckCall,
    /// `debugPrintfEXT`, with the index of its format. Takes the components of its arguments.
    Print(u32),
    /// Gives the `I64` address to which check mode's instrumentation reports.
    Observer,
    /// Gives the `I64` address of what check mode knows of the running command.
    Command,
    /// `(Bool)` adds the invocations in which it is true to the counter with this index.
    Count(u32),
    /// `(word, length)` shows check mode an index into a private array that is kept in separate variables.
    IndexVariables {
        is_write: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub location: u8,
    pub component: u8,
}

/// Vertex attributes are `Flat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interpolation {
    Flat,
    Perspective,
    Linear,
}

/// Where in the pixel a fragment input is interpolated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    Default,
    Centroid,
    /// At the sample that is being shaded.
    OwnSample,
    /// `(sample: I32)`.
    Sample,
    /// `(x: F32, y: F32)` from the pixel's centre.
    Offset,
}

/// `I32` unless stated. The front end derives the subgroup's size, lane index and masks itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BuiltIn {
    NumWorkgroups,
    LaunchSize,
    WorkgroupId,
    LocalInvocationId,
    LocalInvocationIndex,
    /// Also the launch id of a ray stage.
    GlobalInvocationId,
    SubgroupId,
    NumSubgroups,
    VertexIndex,
    InstanceIndex,
    BaseVertex,
    BaseInstance,
    DrawIndex,
    ViewIndex,
    InvocationId,
    PatchVertices,
    /// `F32`.
    TessCoord,
    /// `F32`.
    FragCoord,
    /// `F32`.
    PointCoord,
    /// `Bool`.
    FrontFacing,
    PrimitiveId,
    Layer,
    ViewportIndex,
    SampleId,
    /// `F32`.
    SamplePosition,
    SampleMask,
    /// `F32`.
    ClipDistance,
    /// `F32`.
    CullDistance,
}

/// `F32` unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BuiltInOutput {
    Position,
    PointSize,
    ClipDistance,
    CullDistance,
    /// `I32`.
    Layer,
    /// `I32`.
    ViewportIndex,
    /// `I32`.
    PrimitiveId,
    TessLevelOuter,
    TessLevelInner,
    /// `I32`: the corners of a mesh's primitive.
    PrimitiveIndices,
    /// `I32`, not zero for true.
    CullPrimitive,
    /// `I32`: a mesh's numbers of vertices and of primitives.
    MeshSize,
    /// `I32`: the grid that a task launches.
    MeshWorkgroups,
    FragDepth,
    /// `I32`.
    SampleMask,
    /// `I32`.
    FragStencilRef,
}
