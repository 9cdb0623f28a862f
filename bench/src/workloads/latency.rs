//! Workloads that time how soon a result comes: start-up, submission and compilation.

use anyhow::Result;
use cranepipe_harness::{Attachment, Binding, Gpu, GraphicsState, ImageDescription, Shader, vk};

use super::Job;
use super::assets::{self, RGBA8};
use super::kernel::{Kernel, expect_equal};
use crate::{shader, shaders};

/// Each generated shader fills one square of this side on a sheet.
const SQUARE: u32 = 32;
const COLUMNS: u32 = 8;
const PIPELINES: u32 = 40;
pub const SHEET: [u32; 2] = [SQUARE * COLUMNS, SQUARE * PIPELINES / COLUMNS];
const EFFECTS: [&str; 7] = ["layer", "light", "waves", "fog", "grade", "spot", "rim"];

pub fn tiny(gpu: &Gpu) -> Result<Job> {
    Kernel {
        shader: shader!("latency/first.comp")?,
        inputs: &[],
        output_words: 64,
        parameters: &[],
        groups: [1; 3],
    }
    .job(gpu)
}

pub fn check_tiny(output: &[u8]) -> Result<()> {
    expect_equal(output, &(0..64).map(|index| index * 3 + 1).collect::<Vec<_>>())
}

/// Forty different pipelines, half of them graphics and half compute.
pub fn pipelines(gpu: &Gpu) -> Result<Job> {
    let materials =
        (0..PIPELINES).map(|index| material(index, 4 + index % 9)).collect::<Result<_>>()?;
    first_use(gpu, materials)
}

/// One graphics and one compute pipeline whose shaders chain this many effects.
pub fn one_shader(gpu: &Gpu, effects: u32) -> Result<Job> {
    first_use(gpu, vec![material(0, effects)?, material(1, effects)?])
}

fn square_corner(index: u32) -> [u32; 2] {
    [index % COLUMNS * SQUARE, index / COLUMNS * SQUARE]
}

/// A shader that chains seeded effects: a fragment shader if `index` is even, else a compute one.
fn material(index: u32, effects: u32) -> Result<Shader> {
    let mut random = fastrand::Rng::with_seed(index.into());
    let chain: String = (0..effects)
        .map(|_| {
            format!(
                "color = {}(color, uv, {:.4});\n",
                EFFECTS[random.usize(..EFFECTS.len())],
                random.f32()
            )
        })
        .collect();
    let [x, y] = square_corner(index);
    let (extension, head, tail) = if index.is_multiple_of(2) {
        let head = "#define FRAGMENT
            #include \"effects.glsl\"
            layout(location = 0) in vec2 uv;
            layout(location = 0) out vec4 outColor;
            void main() {";
        ("frag", head.to_string(), "outColor = vec4(color, 1.0);".to_string())
    } else {
        let head = format!(
            "#include \"effects.glsl\"
            layout(local_size_x = 8, local_size_y = 8) in;
            layout(set = 1, binding = 0, rgba8) uniform writeonly image2D sheet;
            void main() {{
                vec2 uv = (vec2(gl_GlobalInvocationID.xy) + 0.5) / {SQUARE}.0;"
        );
        (
            "comp",
            head,
            format!(
                "imageStore(sheet, ivec2(gl_GlobalInvocationID.xy) + ivec2({x}, {y}), vec4(color, 1.0));"
            ),
        )
    };
    shaders::compile(
        extension,
        &format!("#version 450\n{head}\nvec3 color = vec3(uv, 0.5);\n{chain}{tail}\n}}"),
    )
}

/// The step creates each material's pipeline from SPIR-V and waits for its first result.
fn first_use(gpu: &Gpu, materials: Vec<Shader>) -> Result<Job> {
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::STORAGE;
    let description =
        ImageDescription { usage, ..ImageDescription::new(RGBA8, SHEET[0], SHEET[1]) };
    let sheet = gpu.image_with(&description, &vec![0u32; (SHEET[0] * SHEET[1]) as usize])?;
    let view = sheet.view()?;
    let pass = gpu.pass(&[Attachment::load(&view)], None)?;
    let pattern = gpu.image_with(
        &assets::sampled(RGBA8, 128),
        &assets::paint(128, |at| assets::tiles(at, 0.0)),
    )?;
    let sampler = assets::linear_sampler(gpu, vk::SamplerAddressMode::REPEAT)?;
    let inputs = gpu.descriptor_set(&[Binding::texture(0, &pattern.view()?, &sampler)])?;
    let outputs = gpu.descriptor_set(&[Binding::storage_image(0, &view)])?;
    let vertex = shader!("render/fullscreen.vert")?;
    let gpu = gpu.clone();
    let step = move || {
        for (index, material) in (0..).zip(&materials) {
            if material.stage == vk::ShaderStageFlags::COMPUTE {
                let pipeline = gpu.compute_pipeline(material, &[&inputs, &outputs])?;
                gpu.run(|commands| {
                    commands.bind(&pipeline, &[&inputs, &outputs]);
                    commands.dispatch([SQUARE / 8, SQUARE / 8, 1]);
                })?;
            } else {
                let mut state = GraphicsState::new(&pass);
                let [x, y] = square_corner(index).map(|side| side as f32);
                state.viewports[0] =
                    state.viewports[0].x(x).y(y).width(SQUARE as f32).height(SQUARE as f32);
                let pipeline = gpu.graphics_pipeline(
                    &pass,
                    &[vertex.clone(), material.clone()],
                    &[&inputs],
                    &state,
                )?;
                gpu.run(|commands| {
                    commands.render(&pass, |commands| {
                        commands.bind(&pipeline, &[&inputs]);
                        commands.draw(0..3, 0..1);
                    });
                })?;
            }
        }
        Ok(())
    };
    Ok(Job { step: Box::new(step), output: Box::new(move || sheet.read()) })
}
