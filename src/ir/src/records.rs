//! Records: how the stages before the rasteriser hand vertices, patches and primitives on in memory.
//!
//! A record is a run of locations of four words each. Built-ins have locations too, after the
//! application's own, so that one mechanism carries both.

use crate::{BuiltInOutput, ShaderOp, Slot};

/// The locations that an application may use.
pub const LOCATIONS: u8 = 32;
/// Those that a record has room for. Zink numbers a patch's outputs and its vertices' in one run, and
/// lets each kind have the full count.
pub const RECORD_LOCATIONS: u8 = 2 * LOCATIONS;
pub const LOCATION_BYTES: u32 = 16;

/// Which records a shader's access names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Records {
    /// The vertices of the primitive or the patch that the shader was given.
    InputVertices,
    /// The one record of that patch.
    InputPatch,
    OutputVertices,
    OutputPrimitives,
    /// The one record of the patch, or of the workgroup, that the shader makes.
    OutputGroup,
}

/// A word of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordWord {
    pub records: Records,
    pub slot: Slot,
    /// The most words that a run-time index can add to the slot.
    pub reach: u8,
}

impl RecordWord {
    /// Every slot that the access might touch.
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        (self.slot.word()..=self.slot.word() + u32::from(self.reach)).map(Slot::at_word)
    }
}

impl Slot {
    pub const fn at_word(word: u32) -> Self {
        Self { location: (word / 4) as u8, component: (word % 4) as u8 }
    }

    pub const fn word(self) -> u32 {
        self.location as u32 * 4 + self.component as u32
    }
}

impl BuiltInOutput {
    /// Where a record holds one of its components. Those of a fragment shader are never in a record.
    pub const fn slot(self, component: u8) -> Slot {
        let first = match self {
            Self::Position => 0,
            Self::PointSize => 4,
            Self::Layer => 5,
            Self::ViewportIndex => 6,
            Self::PrimitiveId => 7,
            Self::ClipDistance => 8,
            Self::CullDistance => 16,
            Self::TessLevelOuter => 24,
            Self::TessLevelInner => 28,
            Self::PrimitiveIndices => 32,
            Self::CullPrimitive => 35,
            Self::MeshSize => 36,
            Self::MeshWorkgroups => 40,
            Self::FragDepth => 44,
            Self::SampleMask => 45,
            Self::FragStencilRef => 46,
        };
        Slot::at_word(RECORD_LOCATIONS as u32 * 4 + first + component as u32)
    }
}

impl ShaderOp {
    /// The slot that an `Output` or a `BuiltInOutput` writes.
    pub fn output_slot(self) -> Option<Slot> {
        match self {
            Self::Output { slot, .. } => Some(slot),
            Self::BuiltInOutput(output, component) => Some(output.slot(component)),
            _ => None,
        }
    }
}

/// A set of locations, which is also the layout of a record that holds just those, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Locations(u128);

impl Locations {
    pub fn bytes(self) -> u32 {
        self.0.count_ones() * LOCATION_BYTES
    }

    /// The byte offset of a slot in the record, if it is there.
    pub fn offset_of(self, slot: Slot) -> Option<u32> {
        let bit = 1 << slot.location;
        let before = Self(self.0 & (bit - 1));
        (self.0 & bit != 0).then(|| before.bytes() + 4 * u32::from(slot.component))
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..u128::BITS as u8).filter(move |location| self.0 >> location & 1 != 0)
    }
}

impl FromIterator<Slot> for Locations {
    fn from_iter<Slots: IntoIterator<Item = Slot>>(slots: Slots) -> Self {
        Self(slots.into_iter().fold(0, |set, slot| set | 1 << slot.location))
    }
}

impl std::ops::BitOr for Locations {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
