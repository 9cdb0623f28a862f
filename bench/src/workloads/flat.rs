//! Two-dimensional workloads, made of blended and textured rectangles.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use cranepipe_harness::{
    Attachment, Binding, Buffer, Commands, DescriptorSet, Gpu, GraphicsState, ImageView, Pass,
    Pipeline, Shader, vk,
};
use glam::Vec2;

use super::assets::{self, RGBA8, paint, sampled};
use super::{FULL_HD, Job};
use crate::shader;

const SCREEN: Vec2 = Vec2::new(FULL_HD[0] as f32, FULL_HD[1] as f32);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Vertex {
    position: [f32; 2],
    uv: [f32; 2],
    color: [u8; 4],
}

/// A rectangle of the screen that shows one cell of an atlas of `cells` by `cells`.
fn rectangle(corner: Vec2, size: Vec2, cell: u32, cells: u32, color: [u8; 4]) -> [Vertex; 4] {
    let cell = Vec2::new((cell % cells) as f32, (cell / cells) as f32);
    [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE].map(|at| Vertex {
        position: (corner + size * at).to_array(),
        uv: ((cell + at) / cells as f32).to_array(),
        color,
    })
}

/// The number of the atlas cell that holds `at`, and the place within that cell in -1..1.
fn locate(at: Vec2, cells: u32) -> (u32, Vec2) {
    let scaled = at * cells as f32;
    (scaled.y as u32 * cells + scaled.x as u32, scaled.fract() * 2.0 - 1.0)
}

/// Rectangles that are blended in order by one draw.
struct Sprites {
    output: ImageView,
    pass: Pass,
    pipeline: Pipeline,
    set: DescriptorSet,
    vertices: Buffer,
    indices: Buffer,
}

impl Sprites {
    fn new(
        gpu: &Gpu,
        fragment: Shader,
        atlas: &ImageView,
        rectangles: &[[Vertex; 4]],
    ) -> Result<Self> {
        let output = assets::target(gpu, RGBA8, FULL_HD)?;
        let pass = gpu.pass(&[Attachment::clear(&output, [0.1, 0.12, 0.16, 1.0])], None)?;
        let sampler = assets::linear_sampler(gpu, vk::SamplerAddressMode::CLAMP_TO_EDGE)?;
        let set = gpu.descriptor_set(&[Binding::texture(0, atlas, &sampler)])?;
        let mut state = GraphicsState::new(&pass)
            .vertex_buffer(
                vk::VertexInputRate::VERTEX,
                &[vk::Format::R32G32_SFLOAT, vk::Format::R32G32_SFLOAT, RGBA8],
            )
            .blend(vk::BlendFactor::SRC_ALPHA, vk::BlendFactor::ONE_MINUS_SRC_ALPHA);
        state.blends[0].src_alpha_blend_factor = vk::BlendFactor::ONE;
        let pipeline = gpu.graphics_pipeline(
            &pass,
            &[shader!("render/sprite.vert")?, fragment],
            &[&set],
            &state,
        )?;
        let count = u16::try_from(rectangles.len() * 4)?;
        let indices: Vec<u16> = (0..count)
            .step_by(4)
            .flat_map(|first| [0, 1, 2, 2, 1, 3].map(|corner| first + corner))
            .collect();
        Ok(Self {
            output,
            pass,
            pipeline,
            set,
            vertices: gpu.buffer_with(rectangles)?,
            indices: gpu.buffer_with(&indices)?,
        })
    }

    fn draw(&self, commands: &mut Commands) {
        commands.render(&self.pass, |commands| {
            commands.bind(&self.pipeline, &[&self.set]);
            commands.push_constants(&[2.0 / SCREEN.x, 2.0 / SCREEN.y, -1.0, -1.0]);
            commands.bind_vertex_buffers(&[&self.vertices]);
            commands.bind_index_buffer(&self.indices, vk::IndexType::UINT16);
            commands.draw_indexed(0..(self.indices.size() / 2) as u32, 0, 0..1);
        });
    }

    fn job(self, gpu: &Gpu) -> Result<Job> {
        Job::frame(gpu, &self.output.image().clone(), move |commands| self.draw(commands))
    }
}

/// A wallpaper and 24 translucent windows of 40 widgets each, which cover the screen four times.
pub fn ui(gpu: &Gpu) -> Result<Job> {
    const CELLS: u32 = 4;
    let texels = paint(512, |at| {
        let (cell, within) = locate(at, CELLS);
        let rounding = 0.1 + cell as f32 * 0.05;
        let outside = (within.abs() - 0.95 + rounding).max(Vec2::ZERO).length() - rounding;
        let [red, green, blue, _] = assets::tiles(within * 0.25, cell as f32);
        [red, green, blue, (-outside * 25.0).clamp(0.0, 1.0)]
    });
    let atlas = gpu.image_with(&sampled(RGBA8, 512), &texels)?.view()?;
    let mut random = fastrand::Rng::with_seed(22);
    let mut rectangles =
        vec![rectangle(SCREEN * -0.1, SCREEN * 1.2, 0, CELLS, [90, 120, 180, 255])];
    for _ in 0..24 {
        let size =
            (Vec2::new(random.f32(), random.f32()) * 250.0 + Vec2::new(380.0, 240.0)).round();
        let corner = (Vec2::new(random.f32(), random.f32()) * (SCREEN - size)).round();
        rectangles.push(rectangle(corner, size, 0, CELLS, [200, 200, 210, 220]));
        for widget in 0..40 {
            let place = corner
                + size * (Vec2::new((widget % 5) as f32 * 0.18, (widget / 5) as f32 * 0.11) + 0.06);
            let color = [random.u8(80..), random.u8(80..), random.u8(80..), random.u8(160..)];
            rectangles.push(rectangle(
                place.round(),
                (size * Vec2::new(0.16, 0.09)).round(),
                random.u32(..16),
                CELLS,
                color,
            ));
        }
    }
    Sprites::new(gpu, shader!("render/sprite.frag")?, &atlas, &rectangles)?.job(gpu)
}

/// A screen full of small glyphs, which are made-up strokes.
pub fn text(gpu: &Gpu) -> Result<Job> {
    const CELLS: u32 = 16;
    let mut random = fastrand::Rng::with_seed(23);
    let mut point = || Vec2::new(random.i32(-1..=1) as f32, random.i32(-2..=2) as f32 * 0.5) * 0.6;
    let glyphs: Vec<[Vec2; 5]> =
        (0..CELLS * CELLS).map(|_| std::array::from_fn(|_| point())).collect();
    let texels = paint(512, |at| {
        let (cell, within) = locate(at, CELLS);
        let distance = |stroke: &[Vec2]| {
            let offset = within - stroke[0];
            let along = stroke[1] - stroke[0];
            offset.distance(
                along * (offset.dot(along) / along.length_squared().max(1e-6)).clamp(0.0, 1.0),
            )
        };
        let nearest = glyphs[cell as usize].windows(2).map(distance).fold(1.0, f32::min);
        // A distance field that crosses one half at the edge of a stroke.
        [(0.7 - 1.7 * nearest).max(0.0)]
    });
    let atlas = gpu.image_with(&sampled(vk::Format::R8_UNORM, 512), &texels)?.view()?;
    // Characters are 9 by 16 pixels apart, inside a small margin.
    const COLUMNS: usize = 212;
    const ROWS: usize = 67;
    let rectangles: Vec<_> = (0..COLUMNS * ROWS)
        .map(|index| {
            let corner =
                Vec2::new((index % COLUMNS * 9 + 4) as f32, (index / COLUMNS * 16 + 2) as f32);
            let color =
                [[230, 230, 220, 255], [130, 200, 255, 255], [255, 190, 110, 255]][index / 7 % 3];
            rectangle(corner, Vec2::new(12.0, 18.0), random.u32(..CELLS * CELLS), CELLS, color)
        })
        .collect();
    Sprites::new(gpu, shader!("render/text.frag")?, &atlas, &rectangles)?.job(gpu)
}

/// Uploads a 2048x2048 texture, makes its mipmaps, shows several levels and reads the frame back.
pub fn upload(gpu: &Gpu) -> Result<Job> {
    const SIDE: u32 = 2048;
    const PATCH: usize = 256;
    let patch = paint(PATCH as u32, |at| assets::tiles(at, 2.0));
    let band: Vec<u8> =
        patch.chunks(PATCH * 4).flat_map(|row| row.repeat(SIDE as usize / PATCH)).collect();
    let staging = gpu.buffer(SIDE.pow(2) as usize * 4)?;
    for offset in (0..staging.size()).step_by(band.len()) {
        staging.write(offset, &band);
    }

    let texture = gpu.image(&sampled(RGBA8, SIDE).mipmapped())?;
    let rectangles: Vec<_> = (0..7)
        .map(|level| {
            let side = (512 >> level) as f32;
            rectangle(Vec2::new(1400.0 - 2.0 * side, 280.0), Vec2::splat(side), 0, 1, [255; 4])
        })
        .collect();
    let sprites = Sprites::new(gpu, shader!("render/sprite.frag")?, &texture.view()?, &rectangles)?;
    let read_back = gpu.buffer((FULL_HD[0] * FULL_HD[1] * 4) as usize)?;
    let recording = gpu.record(|commands| {
        commands.copy_buffer_to_image(&staging, &texture, vk::ImageAspectFlags::COLOR, 0);
        commands.generate_mipmaps(&texture);
        sprites.draw(commands);
        commands.copy_image_to_buffer(
            sprites.output.image(),
            vk::ImageAspectFlags::COLOR,
            0,
            &read_back,
        );
    })?;
    Ok(Job {
        step: Box::new(move || recording.submit()),
        output: Box::new(move || Ok(read_back.read())),
    })
}
