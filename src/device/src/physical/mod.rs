//! What the one physical device says about itself.

mod defaults;
mod descriptor_buffers;
mod extensions;
mod features;
mod limits;
mod matrices;
mod properties;
mod rays;
mod stages;

pub use defaults::default_subgroup_size;
pub use descriptor_buffers::descriptor_buffer_properties;
pub use extensions::{DEVICE_EXTENSIONS, Extension, INSTANCE_EXTENSIONS};
pub use features::{Feature, features_of};
pub use limits::*;
pub use matrices::cooperative_matrices;
pub use properties::*;
pub use rays::*;
pub use stages::*;
