//! Shaders as pipelines use them: translated once, and joined to their resources.

mod layout;
mod rays;
mod resources;
mod sealed;
mod shader;
mod variant;

pub use cranepipe_check as check;
pub use cranepipe_ir::{Binding, DEFAULT_SUBGROUP_SIZE, SUBGROUP_SIZES, Stage};
pub use cranepipe_spirv::ShaderIdentity;
pub use layout::{BindingLayout, DescriptorKind, PipelineLayout};
pub use rays::traversal;
pub use resources::StageInterface;
pub use shader::{Shader, ShaderModule};
pub use variant::Variant;

/// Why a shader cannot run. Each prints as one line.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Spirv(#[from] cranepipe_spirv::Error),
    #[error(transparent)]
    Codegen(#[from] cranepipe_codegen::Error),
    #[error("out of memory for a shader's {0} bytes of private and workgroup data")]
    OutOfScratch(usize),
}
