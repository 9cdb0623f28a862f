//! The places where a shader is checked, and the words for what can go wrong there.

use std::sync::Arc;

use cranepipe_host::sync::{PerProcess, RwLock};
use cranepipe_ir::{Binding, Records, Stage};
use cranepipe_spirv::ShaderIdentity;

use crate::rays::RayFault;
use crate::{Kind, Party};

/// For each shader that has been instrumented, its sites.
static SITES: PerProcess<RwLock<Vec<Vec<Arc<Site>>>>> = PerProcess::new(RwLock::default);

/// A site's index is built into the code. Its shader's number depends on what else the process has
/// compiled, so that is filled in when the code is installed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SiteName {
    shader: u32,
    index: u32,
}

impl SiteName {
    /// Generated code passes a name in 64 bits: the index in the low word, then a byte that is free
    /// for another use, then the shader's number.
    pub const SHADER_SHIFT: u32 = 40;

    pub fn from_bits(bits: u64) -> Self {
        Self { shader: (bits >> Self::SHADER_SHIFT) as u32, index: bits as u32 }
    }
}

/// Gives the number of a new shader, which has no site yet.
pub fn register_shader() -> u32 {
    let mut shaders = SITES.write();
    shaders.push(Vec::new());
    shaders.len() as u32 - 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Read,
    Write,
    Update,
}

impl Verb {
    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Update => "atomic update",
        }
    }
}

/// How a report places an access to device memory, given one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Whereabouts {
    /// The byte offset in a buffer.
    Byte,
    /// The x and y coordinates, each 16 bits.
    Texel,
    /// The index in a texel buffer.
    Element,
    /// Addresses differ from run to run, so the word is unused.
    DeviceAddress,
    /// Somewhere in a sampled view. The word is unused.
    View,
}

/// Each fault comes with three words, given here in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The byte offset, the size and the [`Origin`].
    OutOfBounds(Verb),
    /// The word and the length.
    PrivateOutOfBounds(Verb),
    /// The x and y coordinates, each 16 bits; the z coordinate; and the [`Origin`].
    TexelOutOfBounds(Verb),
    /// The index, an unused word and the [`Origin`].
    TexelBufferOutOfBounds(Verb),
    /// The address's low word and high word.
    WildAddress(Verb),
    /// The index and the count.
    DescriptorIndex(Binding),
    /// Two unused words and the [`Origin`].
    NullDescriptor,
    /// The byte offset.
    Uninitialised,
    /// The byte offset, and the other invocation or subgroup, if known.
    Race(Verb),
    /// The [`Whereabouts`]; the other invocation or subgroup, counted through all workgroups, if known; and the [`Origin`].
    DeviceRace(Verb, Whereabouts),
    /// The running command collects and describes these.
    Hazard(Verb, Whereabouts),
    /// No words.
    ReadOfUnwritten {
        origin: u32,
    },
    /// Two unused words and the [`Origin`].
    UpdateOfUnwritten,
    /// No words.
    Nan,
    /// How many invocations arrived, and how many there are.
    PartialBarrier,
    /// The dividend.
    DivisionByZero,
    /// The count.
    LongShift {
        width: u32,
    },
    /// The index, or all ones if an index within the record was at fault; and the number of records.
    RecordOutOfBounds(Verb, Records),
    /// The number, and the most that the shader declares.
    TooManyVertices,
    /// The same.
    TooManyPrimitives,
    /// The index, and the mesh's number of vertices.
    MeshCorner,
    /// The grid's three sides.
    TooManyWorkgroups,
    Ray(RayFault),
}

impl Fault {
    pub fn kind(self) -> Kind {
        match self {
            Self::OutOfBounds(_)
            | Self::PrivateOutOfBounds(_)
            | Self::TexelOutOfBounds(_)
            | Self::TexelBufferOutOfBounds(_)
            | Self::WildAddress(_)
            | Self::DescriptorIndex(_)
            | Self::RecordOutOfBounds(..)
            | Self::MeshCorner => Kind::OutOfBounds,
            Self::NullDescriptor => Kind::Descriptor,
            Self::Uninitialised | Self::ReadOfUnwritten { .. } | Self::UpdateOfUnwritten => {
                Kind::Uninitialised
            }
            Self::Hazard(..) => Kind::Hazard,
            Self::Nan => Kind::Nan,
            Self::Ray(_) => Kind::Ray,
            Self::Race(_) | Self::DeviceRace(..) => Kind::Race,
            Self::PartialBarrier => Kind::Barrier,
            Self::DivisionByZero => Kind::Division,
            Self::LongShift { .. } => Kind::Shift,
            Self::TooManyVertices | Self::TooManyPrimitives | Self::TooManyWorkgroups => {
                Kind::Limit
            }
        }
    }
}

/// What a pointer or handle came from, as one word that follows it through the shader.
pub struct Origin;

impl Origin {
    pub const PUSH_CONSTANTS: u32 = 1;
    pub const WORKGROUP: u32 = 2;
    pub const TABLE: u32 = 3;
    pub const PAYLOAD: u32 = 4;
    const DESCRIPTOR: u32 = 1 << 31;
    /// Marks a uniform buffer or a uniform texel buffer.
    pub const UNIFORM: u32 = 1 << 30;
    const SET_SHIFT: u32 = 24;

    pub fn of(binding: Binding) -> u32 {
        let set = (binding.set << Self::SET_SHIFT) % Self::UNIFORM;
        Self::DESCRIPTOR | set | (binding.binding % (1 << Self::SET_SHIFT))
    }

    pub fn binding(origin: u32) -> Option<Binding> {
        let place = origin.checked_sub(Self::DESCRIPTOR)? % Self::UNIFORM;
        Some(Binding { set: place >> Self::SET_SHIFT, binding: place % (1 << Self::SET_SHIFT) })
    }

    pub fn is_uniform(origin: u32) -> bool {
        origin & Self::UNIFORM != 0
    }
}

pub const UNKNOWN_INVOCATION: u32 = u32::MAX;

pub struct Site {
    pub identity: Arc<ShaderIdentity>,
    /// The instruction's word offset in the module.
    pub source: u32,
    pub purpose: Purpose,
    /// Whether races are told apart by subgroup and not by invocation.
    pub by_subgroup: bool,
}

pub enum Purpose {
    Check(Fault),
    Print(String),
}

impl Site {
    /// Gives its index among the shader's sites.
    pub fn register(self, shader: u32) -> u32 {
        let sites = &mut SITES.write()[shader as usize];
        sites.push(Arc::new(self));
        sites.len() as u32 - 1
    }

    pub fn find(name: SiteName) -> Option<Arc<Self>> {
        SITES.read().get(name.shader as usize)?.get(name.index as usize).cloned()
    }

    pub fn party(&self) -> Party {
        Party::Shader(self.identity.clone(), Some(self.identity.module.locate(self.source)))
    }

    pub fn describe_invocation(&self, [x, y, z]: [u32; 3]) -> String {
        match self.identity.stage {
            Stage::Compute | Stage::Task | Stage::Mesh => format!("invocation ({x}, {y}, {z})"),
            Stage::Fragment => format!("pixel ({x}, {y})"),
            Stage::TessellationControl => format!("invocation {y} of patch {x}"),
            Stage::TessellationEvaluation => format!("a point of patch {x}"),
            Stage::Geometry => format!("invocation {y} of primitive {x}"),
            Stage::Vertex => format!("vertex {x} of instance {y}"),
            _ => format!("launch id ({x}, {y}, {z})"),
        }
    }

    fn resource(&self, origin: u32) -> String {
        match (origin, Origin::binding(origin)) {
            (_, Some(place @ Binding { set, binding })) => {
                match self.identity.module.binding_name(place) {
                    Some(name) => format!("`{name}` (set {set}, binding {binding})"),
                    None => format!("set {set}, binding {binding}"),
                }
            }
            (Origin::PUSH_CONSTANTS, _) => "the push constants".into(),
            (Origin::WORKGROUP, _) => "a workgroup variable".into(),
            (Origin::PAYLOAD, _) => "the task payload".into(),
            (Origin::TABLE, _) => "a constant array".into(),
            _ => "a buffer or an image".into(),
        }
    }

    pub fn describe_access(&self, verb: Verb, kind: Whereabouts, word: u32, origin: u32) -> String {
        let verb = verb.name();
        let resource = self.resource(origin);
        match kind {
            Whereabouts::Byte => format!("this {verb} at byte {word} of {resource}"),
            Whereabouts::Texel => {
                format!("this {verb} at texel ({}, {}) of {resource}", word as u16, word >> 16)
            }
            Whereabouts::Element => format!("this {verb} at texel {word} of {resource}"),
            Whereabouts::DeviceAddress => format!("this {verb} through a device address"),
            Whereabouts::View => format!("this sampling of {resource}"),
        }
    }

    fn unit(&self) -> &'static str {
        if self.by_subgroup { "subgroup" } else { "local invocation" }
    }

    pub fn describe(&self, fault: Fault, words: [u32; 3]) -> String {
        let [first, second, third] = words;
        let signed = words.map(u32::cast_signed);
        let name = Verb::name;
        match fault {
            Fault::DeviceRace(verb, kind) | Fault::Hazard(verb, kind) => {
                let size: u32 = self.identity.workgroup_size.iter().flatten().product();
                let other = match second {
                    UNKNOWN_INVOCATION => "another invocation".into(),
                    _ => {
                        format!("{} {} of workgroup {}", self.unit(), second % size, second / size)
                    }
                };
                let access = self.describe_access(verb, kind, first, third);
                format!("race: nothing orders {access} and an access by {other}")
            }
            Fault::ReadOfUnwritten { origin } => format!(
                "read of uninitialised memory in {}, whose value is used",
                self.resource(origin)
            ),
            Fault::UpdateOfUnwritten => {
                format!("atomic update of uninitialised memory in {}", self.resource(third))
            }
            Fault::Ray(fault) => fault.describe(words),
            Fault::Nan => "NaN made from operands that are not NaNs, whose result is used".into(),
            Fault::OutOfBounds(verb) => format!(
                "out-of-bounds {} at byte {} of {}, which has {second} bytes",
                name(verb),
                signed[0],
                self.resource(third)
            ),
            Fault::PrivateOutOfBounds(verb) => format!(
                "out-of-bounds {} at word {} of a private variable, which has {second} words",
                name(verb),
                signed[0]
            ),
            Fault::TexelOutOfBounds(verb) => format!(
                "out-of-bounds {} at texel ({}, {}, {}) of {}",
                name(verb),
                first as i16,
                (first >> 16) as i16,
                signed[1],
                self.resource(third)
            ),
            Fault::TexelBufferOutOfBounds(verb) => format!(
                "out-of-bounds {} at texel {} of {}",
                name(verb),
                signed[0],
                self.resource(third)
            ),
            Fault::WildAddress(verb) => format!(
                "out-of-bounds {} at device address {:#x}, which is in no buffer",
                name(verb),
                (u64::from(second) << 32) | u64::from(first)
            ),
            Fault::DescriptorIndex(binding) => format!(
                "out-of-bounds index {} into {}, which has {second} descriptors",
                signed[0],
                self.resource(Origin::of(binding))
            ),
            Fault::NullDescriptor => {
                format!("use of {}, which is unbound or unwritten", self.resource(third))
            }
            Fault::Uninitialised => {
                format!("read of uninitialised workgroup memory at byte {first} of its variable")
            }
            Fault::Race(verb) => {
                let unit = self.unit();
                let other = if second == UNKNOWN_INVOCATION {
                    "another invocation".into()
                } else {
                    format!("{unit} {second}")
                };
                format!(
                    "race on workgroup memory: no barrier parts this {} at byte {first} from an access by {other}",
                    name(verb)
                )
            }
            Fault::RecordOutOfBounds(verb, records) => {
                let kind = match records {
                    Records::InputVertices => "input vertex",
                    Records::OutputVertices => "output vertex",
                    Records::OutputPrimitives => "output primitive",
                    Records::InputPatch | Records::OutputGroup => "patch",
                };
                match first {
                    u32::MAX => format!("out-of-bounds {} of an array in the {kind}", name(verb)),
                    _ => format!(
                        "out-of-bounds {} of {kind} {}, where there are {second}",
                        name(verb),
                        signed[0]
                    ),
                }
            }
            Fault::TooManyVertices => {
                format!("output of {first} vertices, where the shader declares at most {second}")
            }
            Fault::TooManyPrimitives => {
                format!("output of {first} primitives, where the shader declares at most {second}")
            }
            Fault::MeshCorner => {
                format!("primitive with the corner {first}, in a mesh of {second} vertices")
            }
            Fault::TooManyWorkgroups => format!(
                "launch of {first} x {second} x {third} mesh workgroups, which is past the device's limit"
            ),
            Fault::PartialBarrier => {
                format!("barrier that only {first} of {second} invocations reach")
            }
            Fault::DivisionByZero => {
                format!("integer division of {} by zero, whose result is used", signed[0])
            }
            Fault::LongShift { width } => {
                format!("shift of a {width}-bit integer by {}, whose result is used", signed[0])
            }
        }
    }
}
