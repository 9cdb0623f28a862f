//! Compiles the workloads' GLSL with glslang, once: later runs and child processes find it cached.

use anyhow::{Result, bail};
use cranepipe_harness::{Shader, Source, build_folder, vk};

const INCLUDES: [(&str, &str); 4] = [
    ("frame.glsl", include_str!("../shaders/render/frame.glsl")),
    ("lighting.glsl", include_str!("../shaders/render/lighting.glsl")),
    ("surface.glsl", include_str!("../shaders/render/surface.glsl")),
    ("effects.glsl", include_str!("../shaders/latency/effects.glsl")),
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

/// Compiles `text` for the stage that the end of `name` gives.
pub fn compile(name: &str, text: &str) -> Result<Shader> {
    let stage = match name.rsplit('.').next() {
        Some("vert") => vk::ShaderStageFlags::VERTEX,
        Some("frag") => vk::ShaderStageFlags::FRAGMENT,
        Some("comp") => vk::ShaderStageFlags::COMPUTE,
        _ => bail!("{name} names no stage"),
    };
    let mut text = text.to_owned();
    for (file, contents) in INCLUDES {
        text = text.replace(&format!("#include \"{file}\""), contents);
    }
    Ok(Shader::new(
        stage,
        Source::glsl(stage, &text).compile_cached(&build_folder()?.join("spirv"))?,
    ))
}
