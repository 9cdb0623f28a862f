//! Geometry, tessellation, task and mesh shaders, and transform feedback.

mod faults;
mod feedback;
mod geometry;
mod meshes;
mod tessellation;

use cranepipe_tests::*;

const SIZE: u32 = 32;
const WORD: vk::Format = vk::Format::R32_UINT;

/// Hands its index on, at location 0.
const NUMBERED_VERTEX: &str = "layout(location = 0) out uint number;
    void main() { number = gl_VertexIndex + 1000 * gl_InstanceIndex; gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }";

/// Writes the flat word at location 0.
const WORD_FRAGMENT: &str =
    "layout(location = 0) flat in uint word; layout(location = 0) out uint result;
    void main() { result = word; }";

/// Adds the version, the extensions, and `at(x, y)`, which is the position of a point given in pixels.
fn source(stage: vk::ShaderStageFlags, text: &str) -> String {
    let mesh = if [TASK, MESH, FRAGMENT].contains(&stage) {
        "#extension GL_EXT_mesh_shader : enable"
    } else {
        ""
    };
    format!(
        "#version 460
        #extension GL_EXT_multiview : enable
        {mesh}
        vec4 at(float x, float y) {{ return vec4(vec2(x, y) * 2.0 / {SIZE} - 1.0, 0, 1); }}
        {text}"
    )
}

fn shader(stage: vk::ShaderStageFlags, text: &str) -> Shader {
    compile(Source::glsl(stage, &source(stage, text)).target("vulkan1.2"))
}

/// A layered image of words, cleared to zero, and a pass that draws to it.
struct Target {
    gpu: TestGpu,
    image: Image,
    pass: Pass,
}

impl Target {
    fn new(layers: u32) -> Self {
        Self::on(gpu(), layers, 0)
    }

    fn on(gpu: TestGpu, layers: u32, view_mask: u32) -> Self {
        let view_type = vk::ImageViewType::TYPE_2D_ARRAY;
        let description =
            ImageDescription { layers, view_type, ..ImageDescription::new(WORD, SIZE, SIZE) };
        let image = gpu.image(&description).unwrap();
        let colors = [Attachment::clear(&image.view().unwrap(), [0.0; 4])];
        let pass = match view_mask {
            0 => gpu.pass(&colors, None),
            _ => gpu.multiview_pass(&colors, None, view_mask),
        };
        Self { gpu, image, pass: pass.unwrap() }
    }

    fn state(&self, topology: vk::PrimitiveTopology) -> GraphicsState<'static> {
        GraphicsState { topology, ..GraphicsState::new(&self.pass) }
    }

    /// `record` runs inside the pass, with the pipeline bound. Gives each layer.
    fn draw(
        &self,
        shaders: &[Shader],
        state: &GraphicsState,
        record: impl FnOnce(&mut Commands),
    ) -> Vec<Picture<u32>> {
        let pipeline = self.gpu.graphics_pipeline(&self.pass, shaders, &[], state).unwrap();
        let draws = |commands: &mut Commands| {
            commands.bind(&pipeline, &[]);
            record(commands);
        };
        self.gpu.run(|commands| commands.render(&self.pass, draws)).unwrap();
        Picture::read_layers(&self.image)
    }

    /// The words that transform feedback writes to buffer 0, which has room for `room` of them.
    fn capture(
        &self,
        shaders: &[Shader],
        state: &GraphicsState,
        room: usize,
        record: impl FnOnce(&mut Commands),
    ) -> Vec<u32> {
        let buffer = self.words(room);
        let counter = self.words(1);
        let targets = [FeedbackTarget::new(&buffer).counted_in(&counter)];
        self.draw(shaders, &discarding(state), |commands| commands.capture(&targets, record));
        let mut words = buffer.read::<u32>();
        words.truncate(counter.read::<u32>()[0] as usize / 4);
        words
    }

    /// A buffer of words that nothing has written.
    fn words(&self, count: usize) -> Buffer {
        self.gpu.buffer_with(&vec![UNWRITTEN; count]).unwrap()
    }
}

const UNWRITTEN: u32 = 0xdead;

fn discarding<'a>(state: &GraphicsState<'a>) -> GraphicsState<'a> {
    let mut state = state.clone();
    state.rasterization.rasterizer_discard_enable = vk::TRUE;
    state
}

#[track_caller]
fn assert_pixels(picture: &Picture<u32>, expected: impl Fn(u32, u32) -> u32) {
    for (x, y, word) in picture.enumerate() {
        assert_eq!(word, expected(x, y), "at ({x}, {y})");
    }
}

#[test]
fn the_view_index_can_be_the_device_index() {
    let vertex = "layout(location = 0) flat out uint word;
        void main() {
            gl_Position = at(gl_VertexIndex == 1 ? 99 : 0, gl_VertexIndex == 2 ? 99 : 0);
            word = 1 + gl_ViewIndex;
        }";
    let fragment = "layout(location = 0) flat in uint word; layout(location = 0) out uint result;
        void main() { result = word + 10 * gl_ViewIndex; }";
    let shaders = [shader(VERTEX, vertex), shader(FRAGMENT, fragment)];
    let target = Target::on(gpu(), 3, 0b100);
    for (flags, expected) in [
        (vk::PipelineCreateFlags::empty(), 23),
        (vk::PipelineCreateFlags::VIEW_INDEX_FROM_DEVICE_INDEX, 1),
    ] {
        let state = GraphicsState { flags, ..GraphicsState::new(&target.pass) };
        let views = target.draw(&shaders, &state, |commands| commands.draw(0..3, 0..1));
        assert_pixels(&views[2], |_, _| expected);
    }
}

#[test]
fn a_pipeline_linked_from_libraries_has_the_state_of_each() {
    let vertex = "layout(location = 0) flat out uint word;
        void main() { gl_Position = at(gl_VertexIndex * 8, 1.5); word = 6; }";
    let shaders = [shader(VERTEX, vertex), shader(FRAGMENT, WORD_FRAGMENT)];
    // Debian 12's validation layer crashes in a draw with a linked pipeline.
    let target = Target::on(gpu_without_validation(), 1, 0);
    let mut state =
        GraphicsState { is_linked: true, ..target.state(vk::PrimitiveTopology::LINE_STRIP) };
    state.scissors[0].extent.width = 12;
    state.logic_op = Some(vk::LogicOp::COPY_INVERTED);
    let layers = target.draw(&shaders, &state, |commands| commands.draw(0..3, 0..1));
    assert_pixels(&layers[0], |x, y| if x < 12 && y == 1 { !6 } else { 0 });

    let layers = target.draw(&shaders, &discarding(&state), |commands| commands.draw(0..3, 0..1));
    assert_pixels(&layers[0], |_, _| 0);
}
