//! Compiles the workloads' GLSL with glslang, once: later runs and child processes find it cached.

use anyhow::{Result, bail};
use cranepipe_harness::{Shader, Source, build_folder, vk};

const INCLUDES: [(&str, &str); 10] = [
    ("frame.glsl", include_str!("../shaders/render/frame.glsl")),
    ("lighting.glsl", include_str!("../shaders/render/lighting.glsl")),
    ("surface.glsl", include_str!("../shaders/render/surface.glsl")),
    ("effects.glsl", include_str!("../shaders/latency/effects.glsl")),
    ("convolution.glsl", include_str!("../shaders/programs/convolution.glsl")),
    ("frustum.glsl", include_str!("../shaders/stages/frustum.glsl")),
    ("lamp.glsl", include_str!("../shaders/stages/lamp.glsl")),
    ("meshlet.glsl", include_str!("../shaders/stages/meshlet.glsl")),
    ("particle.glsl", include_str!("../shaders/stages/particle.glsl")),
    ("terrain.glsl", include_str!("../shaders/stages/terrain.glsl")),
];

/// Compiles a file of `bench/shaders`.
#[macro_export]
macro_rules! shader {
    ($path:literal) => {
        $crate::shaders::compile(
            $path,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path)),
        )
    };
}

/// Compiles `text` for the stage that the end of `name` gives. Assembly is a compute shader.
pub fn compile(name: &str, text: &str) -> Result<Shader> {
    if name.ends_with(".spvasm") {
        // Its subgroups are full, as those of any module of SPIR-V 1.6 are.
        let source = Source::assembly(vk::ShaderStageFlags::COMPUTE, text).target("vulkan1.3");
        return cached(source);
    }
    let stage = match name.rsplit('.').next() {
        Some("vert") => vk::ShaderStageFlags::VERTEX,
        Some("tesc") => vk::ShaderStageFlags::TESSELLATION_CONTROL,
        Some("tese") => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
        Some("geom") => vk::ShaderStageFlags::GEOMETRY,
        Some("task") => vk::ShaderStageFlags::TASK_EXT,
        Some("mesh") => vk::ShaderStageFlags::MESH_EXT,
        Some("frag") => vk::ShaderStageFlags::FRAGMENT,
        Some("comp") => vk::ShaderStageFlags::COMPUTE,
        _ => bail!("{name} names no stage"),
    };
    let mut text = text.to_owned();
    for (file, contents) in INCLUDES {
        text = text.replace(&format!("#include \"{file}\""), contents);
    }
    cached(Source::glsl(stage, &text))
}

fn cached(source: Source<'_>) -> Result<Shader> {
    Ok(Shader::new(source.stage, source.compile_cached(&build_folder()?.join("spirv"))?))
}
