//! The features and pipeline settings by which a program defines what would otherwise be a fault.

use crate::site::{Fault, Origin};

/// What the device's features define.
#[derive(Clone, Copy, Debug, Default)]
pub struct Robustness {
    pub buffers: bool,
    pub images: bool,
    pub null_descriptors: bool,
}

/// What a pipeline asks for one of its stages. `None` leaves it to the device.
#[derive(Clone, Copy, Debug, Default)]
pub struct StageRobustness {
    /// These two count texel buffers too.
    pub storage_buffers: Option<bool>,
    pub uniform_buffers: Option<bool>,
    pub images: Option<bool>,
}

impl StageRobustness {
    /// `origin` is the fault's third word, which for all that can be defined is an [`Origin`].
    pub(crate) fn defines(self, device: Robustness, fault: Fault, origin: u32) -> bool {
        let buffers =
            if Origin::is_uniform(origin) { self.uniform_buffers } else { self.storage_buffers };
        let buffers = buffers.unwrap_or(device.buffers);
        match fault {
            Fault::OutOfBounds(_) => buffers && Origin::binding(origin).is_some(),
            Fault::TexelBufferOutOfBounds(_) => buffers,
            Fault::TexelOutOfBounds(_) => self.images.unwrap_or(device.images),
            Fault::NullDescriptor => device.null_descriptors,
            _ => false,
        }
    }
}
