//! Shaders as pipelines use them: translated once, joined to their resources, and run as compute work.

mod compute;
mod compute_stage;
mod dispatch;
mod layout;
mod resources;
mod shader;
mod tallies;
mod variant;

pub use compute::ComputeProgram;
pub use cranepipe_check as check;
pub use cranepipe_ir::{Binding, Stage};
pub use dispatch::{Dispatch, MAX_WORKGROUP_COUNT};
pub use layout::{BindingLayout, DescriptorKind, PipelineLayout};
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
