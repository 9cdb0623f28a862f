//! The words that the last stage hands to the fragment stage.

use cranepipe_ir::{BuiltIn, BuiltInOutput, Interpolation, ShaderOp, Slot};

use crate::interface::Interface;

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

    /// The output that supplies it.
    pub(crate) fn slot(self) -> Slot {
        match self {
            Self::Slot(slot, _) => slot,
            Self::ClipDistance(index) => BuiltInOutput::ClipDistance.slot(index),
            Self::CullDistance(index) => BuiltInOutput::CullDistance.slot(index),
            Self::Layer => BuiltInOutput::Layer.slot(0),
            Self::Viewport => BuiltInOutput::ViewportIndex.slot(0),
        }
    }

    /// Those that a fragment shader reads, in the order that a vertex holds them.
    pub(crate) fn all_read_by(fragment: &Interface) -> Vec<Self> {
        let mut varyings = Vec::new();
        for varying in fragment.0.iter().copied().filter_map(Self::read_by) {
            if !varyings.contains(&varying) {
                varyings.push(varying);
            }
        }
        // Flat ones go last, since a group of four that are all flat is read from one vertex.
        varyings.sort_by_key(|&varying| match varying {
            Self::Slot(slot, interpolation) => (interpolation == Interpolation::Flat, Some(slot)),
            other => (other.interpolation() == Interpolation::Flat, None),
        });

        varyings
    }
}
