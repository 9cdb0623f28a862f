//! Compiles the workloads' GLSL with glslang, once: later runs and child processes find it cached.

use anyhow::{Result, bail};
use cranepipe_harness::{Shader, Source, build_folder, stage_of_suffix, vk};

const INCLUDES: [(&str, &str); 11] = [
    ("frame.glsl", include_str!("../shaders/render/frame.glsl")),
    ("lighting.glsl", include_str!("../shaders/render/lighting.glsl")),
    ("surface.glsl", include_str!("../shaders/render/surface.glsl")),
    ("effects.glsl", include_str!("../shaders/latency/effects.glsl")),
    ("convolution.glsl", include_str!("../shaders/programs/convolution.glsl")),
    ("garden.glsl", include_str!("../shaders/rays/garden.glsl")),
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
    let Some(stage) = name.rsplit('.').next().and_then(stage_of_suffix) else {
        bail!("{name} names no stage")
    };
    let mut text = text.to_owned();
    for (file, contents) in INCLUDES {
        text = text.replace(&format!("#include \"{file}\""), contents);
    }
    let source = Source::glsl(stage, &text);
    cached(if name.starts_with("rays/") { source.target("vulkan1.2") } else { source })
}

fn cached(source: Source<'_>) -> Result<Shader> {
    Ok(Shader::new(source.stage, source.compile_cached(&build_folder()?.join("spirv"))?))
}
