//! Compiles the shaders of tests, once for each text.

use cranepipe_harness::{Shader, Source, build_folder, vk};

pub const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
pub const VERTEX: vk::ShaderStageFlags = vk::ShaderStageFlags::VERTEX;
pub const TESSELLATION_CONTROL: vk::ShaderStageFlags = vk::ShaderStageFlags::TESSELLATION_CONTROL;
pub const TESSELLATION_EVALUATION: vk::ShaderStageFlags =
    vk::ShaderStageFlags::TESSELLATION_EVALUATION;
pub const GEOMETRY: vk::ShaderStageFlags = vk::ShaderStageFlags::GEOMETRY;
pub const TASK: vk::ShaderStageFlags = vk::ShaderStageFlags::TASK_EXT;
pub const MESH: vk::ShaderStageFlags = vk::ShaderStageFlags::MESH_EXT;
pub const FRAGMENT: vk::ShaderStageFlags = vk::ShaderStageFlags::FRAGMENT;

/// Covers the viewport with three vertices. Location 0 runs from (0, 0) at the top left to (1, 1).
pub const FULL_SCREEN_VERTEX: &str = "#version 450
layout(location = 0) out vec2 uv;
void main() {
    uv = vec2((gl_VertexIndex << 1) & 2, gl_VertexIndex & 2);
    gl_Position = vec4(uv * 2.0 - 1.0, 0.0, 1.0);
}";

/// GLSL, as SPIR-V 1.3, or 1.5 for a task or mesh shader.
#[track_caller]
pub fn glsl(stage: vk::ShaderStageFlags, text: &str) -> Shader {
    compile(Source::glsl(stage, text))
}

/// Assembly, of the version that [`glsl`] gives.
#[track_caller]
pub fn assembly(stage: vk::ShaderStageFlags, text: &str) -> Shader {
    compile(Source::assembly(stage, text))
}

/// Any source, such as `Source::glsl(COMPUTE, text).target("vulkan1.3")`.
#[track_caller]
pub fn compile(source: Source) -> Shader {
    match build_folder().and_then(|folder| source.compile_cached(&folder.join("spirv"))) {
        Ok(spirv) => Shader::new(source.stage, spirv),
        Err(error) => {
            let lines = (1..).zip(source.text.lines());
            let listing: String =
                lines.map(|(number, line)| format!("{number:4} {line}\n")).collect();
            panic!("{listing}{error:#}")
        }
    }
}
