//! What the one physical device says about itself.

mod extensions;
mod features;
mod limits;
mod properties;

pub use extensions::{DEVICE_EXTENSIONS, Extension, INSTANCE_EXTENSIONS};
pub use features::{Feature, features_of};
pub use limits::*;
pub use properties::*;
