//! Draws lists of coloured vertices, given in pixels, and reads the attachments back.

use bytemuck::{Pod, Zeroable};
use cranepipe_tests::*;

/// Not a whole number of tiles or blocks on either axis.
pub const SIZE: [u32; 2] = [150, 101];
pub const FLOATS: vk::Format = vk::Format::R32G32B32A32_SFLOAT;
pub const BYTES: vk::Format = vk::Format::R8G8B8A8_UNORM;

const PLAIN_VERTEX: &str = "#version 450
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 tint;
    layout(location = 0) out vec4 color;
    void main() { gl_Position = position; gl_PointSize = tint.a; color = tint; }";

/// A fragment shader with the vertices' colour in `color`, which runs `body` before it writes `result`.
pub fn fragment(qualifier: &str, body: &str) -> Shader {
    let source = format!(
        "#version 450
        layout(location = 0) {qualifier} in vec4 color;
        layout(location = 0) out vec4 result;
        layout(binding = 0) uniform sampler2D image;
        void main() {{ result = color; {body} }}"
    );
    glsl(FRAGMENT, &source)
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    pub position: [f32; 4],
    pub color: [f32; 4],
}

pub struct Layer<'a> {
    pub vertices: Vec<Vertex>,
    /// The vertex and the fragment shader, and then any others.
    pub shaders: Vec<Shader>,
    pub state: GraphicsState<'a>,
}

pub struct Canvas {
    pub gpu: TestGpu,
    pub pass: Pass,
    pub set: DescriptorSet,
    color: Image,
    depth: Image,
    size: [u32; 2],
}

impl Canvas {
    /// Cleared to zero, with a depth of one half.
    pub fn new(size: [u32; 2], format: vk::Format, samples: u32) -> Self {
        Self::on(gpu(), size, format, samples)
    }

    pub fn on(gpu: TestGpu, size: [u32; 2], format: vk::Format, samples: u32) -> Self {
        let image = |format, samples, usage| {
            let samples = vk::SampleCountFlags::from_raw(samples);
            let description = ImageDescription::new(format, size[0], size[1]);
            let flags = match usage {
                vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT => {
                    vk::ImageCreateFlags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT
                }
                _ => description.flags,
            };
            gpu.image(&ImageDescription { samples, usage, flags, ..description }).unwrap()
        };
        let drawn = vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let color = image(format, 1, drawn);
        let multisampled = image(format, samples, drawn);
        let tested = vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
        let depth = image(vk::Format::D32_SFLOAT_S8_UINT, samples, tested);
        let target = match samples {
            1 => Attachment::clear(&color.view().unwrap(), [0.0; 4]),
            _ => Attachment::clear(&multisampled.view().unwrap(), [0.0; 4])
                .transient()
                .resolved_to(&color.view().unwrap()),
        };
        let pass =
            gpu.pass(&[target], Some(Attachment::clear_depth(&depth.view().unwrap(), 0.5, 0)));

        let mut random = fastrand::Rng::with_seed(1);
        let texels: Vec<u32> = (0..16 * 16).map(|_| random.u32(..)).collect();
        let texture = gpu.image_with(&ImageDescription::new(BYTES, 16, 16), &texels).unwrap();
        let sampler =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let set = gpu.descriptor_set(&[Binding::texture(0, &texture.view().unwrap(), &sampler)]);
        Self { gpu, pass: pass.unwrap(), set: set.unwrap(), color, depth, size }
    }

    pub fn vertex(&self, [x, y]: [f32; 2], depth: f32, color: [f32; 4]) -> Vertex {
        let normalised =
            |pixels: f32, size: u32| (f64::from(pixels) * 2.0 / f64::from(size) - 1.0) as f32;
        Vertex {
            position: [normalised(x, self.size[0]), normalised(y, self.size[1]), depth, 1.0],
            color,
        }
    }

    pub fn rectangle(
        &self,
        [left, top, right, bottom]: [f32; 4],
        depth: f32,
        color: [f32; 4],
    ) -> Vec<Vertex> {
        let corners = [[left, top], [right, top], [left, bottom], [right, bottom]];
        [0, 1, 2, 2, 1, 3].map(|corner| self.vertex(corners[corner], depth, color)).into()
    }

    /// Triangles with no tests and no blending.
    pub fn layer(&self, vertices: Vec<Vertex>) -> Layer<'static> {
        let mut state =
            GraphicsState::new(&self.pass).vertex_buffer(vk::VertexInputRate::VERTEX, &[FLOATS; 2]);
        state.depth_stencil.depth_test_enable = vk::FALSE;
        Layer { vertices, shaders: vec![glsl(VERTEX, PLAIN_VERTEX), fragment("", "")], state }
    }

    /// Each fragment adds its colour.
    pub fn additive(&self, vertices: Vec<Vertex>) -> Layer<'static> {
        let layer = self.layer(vertices);
        Layer { state: layer.state.blend(vk::BlendFactor::ONE, vk::BlendFactor::ONE), ..layer }
    }

    /// A layer with a mesh shader gets a workgroup for every twelve vertices.
    pub fn draw<T: Pod>(&self, layers: &[Layer]) -> Picture<T> {
        self.draw_with(layers, |commands, layer| {
            let count = layer.vertices.len() as u32;
            match layer.shaders.iter().any(|shader| shader.stage == MESH) {
                true => commands.draw_mesh_tasks([count / 12, 1, 1]),
                false => commands.draw(0..count, 0..1),
            }
        })
    }

    /// `issue` records each layer's draws, once its pipeline and vertices are bound.
    pub fn draw_with<T: Pod>(
        &self,
        layers: &[Layer],
        issue: impl Fn(&mut Commands, &Layer),
    ) -> Picture<T> {
        let record = |commands: &mut Commands| {
            for layer in layers {
                let pipeline = self.gpu.graphics_pipeline(
                    &self.pass,
                    &layer.shaders,
                    &[&self.set],
                    &layer.state,
                );
                commands.bind(&pipeline.unwrap(), &[&self.set]);
                commands.bind_vertex_buffers(&[&self.gpu.buffer_with(&layer.vertices).unwrap()]);
                issue(commands, layer);
            }
        };
        self.gpu.run(|commands| commands.render(&self.pass, record)).unwrap();
        Picture::read(&self.color)
    }

    pub fn depth(&self) -> Picture<f32> {
        Picture::read(&self.depth)
    }

    pub fn stencil(&self) -> Picture<u8> {
        let pixels = self.depth.read_level(vk::ImageAspectFlags::STENCIL, 0).unwrap();
        Picture { width: self.size[0], height: self.size[1], pixels }
    }
}

/// Compares the red of each pixel with a function of its centre, where that gives a value.
#[track_caller]
pub fn assert_red(
    picture: &Picture<[f32; 4]>,
    tolerance: f64,
    expected: impl Fn(f64, f64) -> Option<f64>,
) {
    for (x, y, [red, ..]) in picture.enumerate() {
        if let Some(expected) = expected(f64::from(x) + 0.5, f64::from(y) + 0.5) {
            assert!(
                (f64::from(red) - expected).abs() <= tolerance,
                "({x}, {y}) is {red}, not {expected}"
            );
        }
    }
}
