//! Dynamic rendering on the canvas's kind of layer, with what a render pass object cannot ask for.
//!
//! It runs without the validation layer, which is older than local reads.

use cranepipe_tests::*;

use super::canvas::*;

pub struct DynamicPass {
    /// Makes vertices and layers. Its own attachments are not drawn to.
    pub canvas: Canvas,
    pub colors: Vec<Image>,
    pub depth: Image,
    /// Binding 0 is each colour as an input attachment, and binding 1 the depth.
    set: DescriptorSet,
    color_views: Vec<ImageView>,
    depth_view: ImageView,
    /// The samples that the attachments, which have one each, are drawn with.
    pub samples: vk::SampleCountFlags,
    /// Of the output that goes to each colour attachment.
    pub locations: Vec<u32>,
    /// Otherwise the colours start as zero, and the depth as one half.
    pub loads: bool,
}

const DEPTH_FORMAT: vk::Format = vk::Format::D32_SFLOAT;

impl DynamicPass {
    pub fn new(color_count: u32) -> Self {
        let canvas = Canvas::on(gpu_without_validation(), SIZE, FLOATS, 1);
        let image = |format, usage| {
            let usage = usage | vk::ImageUsageFlags::INPUT_ATTACHMENT;
            let flags = vk::ImageCreateFlags::MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_EXT;
            let description = ImageDescription::new(format, SIZE[0], SIZE[1]);
            canvas.gpu.image(&ImageDescription { usage, flags, ..description }).unwrap()
        };
        let colors: Vec<_> = (0..color_count)
            .map(|_| image(FLOATS, vk::ImageUsageFlags::COLOR_ATTACHMENT))
            .collect();
        let depth = image(DEPTH_FORMAT, vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT);
        let color_views: Vec<_> = colors.iter().map(|image| image.view().unwrap()).collect();
        let depth_view = depth.view().unwrap();
        let input = vk::DescriptorType::INPUT_ATTACHMENT;
        let set = canvas.gpu.descriptor_set(&[
            Binding::array(0, input, color_views.iter().cloned().map(Resource::Image).collect()),
            Binding::new(1, input, Resource::Image(depth_view.clone())),
        ]);
        Self {
            canvas,
            colors,
            depth,
            set: set.unwrap(),
            color_views,
            depth_view,
            samples: vk::SampleCountFlags::TYPE_1,
            locations: (0..color_count).collect(),
            loads: false,
        }
    }

    /// A layer whose fragment shader may read `colors[]` and `depth`, and write `results[]`.
    pub fn layer(&self, vertices: Vec<Vertex>, body: &str) -> Layer<'static> {
        let count = self.colors.len();
        let source = format!(
            "#version 450
            layout(location = 0) flat in vec4 color;
            layout(location = 0) out vec4 results[{count}];
            layout(input_attachment_index = 0, binding = 0) uniform subpassInput colors[{count}];
            layout(input_attachment_index = {count}, binding = 1) uniform subpassInput depth;
            void main() {{ {body} }}"
        );
        let mut layer = self.canvas.layer(vertices);
        layer.shaders[1] = glsl(FRAGMENT, &source);
        layer.state.blends = vec![layer.state.blends[0]; count];
        layer.state.multisample.rasterization_samples = self.samples;
        layer
    }

    fn pipeline(&self, layer: &Layer) -> Pipeline {
        let formats = vec![FLOATS; self.colors.len()];
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&formats)
            .depth_attachment_format(DEPTH_FORMAT);
        let locations = self.location_info();
        rendering.p_next = std::ptr::from_ref(&locations).cast();
        let change = |info: &mut vk::GraphicsPipelineCreateInfo<'_>| {
            info.render_pass = vk::RenderPass::null();
            info.p_next = std::ptr::from_ref(&rendering).cast();
        };
        let Canvas { gpu, pass, .. } = &self.canvas;
        // SAFETY: the chain outlives the call.
        unsafe {
            gpu.graphics_pipeline_with(pass, &layer.shaders, &[&self.set], &layer.state, change)
        }
        .unwrap()
    }

    fn location_info(&self) -> vk::RenderingAttachmentLocationInfoKHR<'_> {
        vk::RenderingAttachmentLocationInfoKHR::default()
            .color_attachment_locations(&self.locations)
    }

    fn begin(&self, commands: &mut Commands) {
        let is_multisampled = self.samples != vk::SampleCountFlags::TYPE_1;
        let attachment = |view: &ImageView, clear: f32, resolve| {
            let load = match self.loads {
                true => vk::AttachmentLoadOp::LOAD,
                false => vk::AttachmentLoadOp::CLEAR,
            };
            vk::RenderingAttachmentInfo::default()
                .image_view(view.raw())
                .image_layout(vk::ImageLayout::GENERAL)
                .resolve_mode(if is_multisampled { resolve } else { vk::ResolveModeFlags::NONE })
                .load_op(load)
                .clear_value(vk::ClearValue { color: vk::ClearColorValue { float32: [clear; 4] } })
        };
        let color = |view| attachment(view, 0.0, vk::ResolveModeFlags::AVERAGE);
        let colors: Vec<_> = self.color_views.iter().map(color).collect();
        let depth = attachment(&self.depth_view, 0.5, vk::ResolveModeFlags::MIN);
        let mut implicit = vk::MultisampledRenderToSingleSampledInfoEXT::default()
            .multisampled_render_to_single_sampled_enable(is_multisampled)
            .rasterization_samples(self.samples);
        let info = vk::RenderingInfo::default()
            .render_area(self.canvas.pass.extent().into())
            .layer_count(1)
            .color_attachments(&colors)
            .depth_attachment(&depth)
            .push_next(&mut implicit);
        let gpu = &self.canvas.gpu;
        let local_read =
            ash::khr::dynamic_rendering_local_read::Device::new(gpu.instance(), gpu.raw());
        let (device, handle) = commands.raw();
        // SAFETY: the command buffer is recording, and `self` outlives its run.
        unsafe {
            device.cmd_begin_rendering(handle, &info);
            (local_read.fp().cmd_set_rendering_attachment_locations_khr)(
                handle,
                &self.location_info(),
            );
        }
    }

    /// Draws each group of layers, with a barrier between groups, and gives the first colour.
    pub fn draw(&self, groups: &[&[Layer]]) -> Picture<[f32; 4]> {
        let gpu = &self.canvas.gpu;
        let record = |commands: &mut Commands| {
            self.begin(commands);
            for (index, layers) in groups.iter().enumerate() {
                if index > 0 {
                    commands.barrier();
                }
                for layer in *layers {
                    commands.bind(&self.pipeline(layer), &[&self.set]);
                    commands.bind_vertex_buffers(&[&gpu.buffer_with(&layer.vertices).unwrap()]);
                    commands.draw(0..layer.vertices.len() as u32, 0..1);
                }
            }
            let (device, handle) = commands.raw();
            // SAFETY: rendering has begun.
            unsafe { device.cmd_end_rendering(handle) };
        };
        gpu.run(record).unwrap();
        Picture::read(&self.colors[0])
    }

    pub fn whole(&self, depth: f32, color: [f32; 4]) -> Vec<Vertex> {
        self.canvas.rectangle([0.0, 0.0, SIZE[0] as f32, SIZE[1] as f32], depth, color)
    }
}

#[test]
fn outputs_go_to_the_attachments_that_their_locations_are_mapped_to() {
    let mut pass = DynamicPass::new(3);
    pass.locations = vec![2, vk::ATTACHMENT_UNUSED, 0];
    let body = "results[0] = vec4(1); results[1] = vec4(2); results[2] = vec4(3);";
    pass.draw(&[&[pass.layer(pass.whole(0.25, [0.0; 4]), body)]]);
    for (image, expected) in pass.colors.iter().zip([3.0, 0.0, 1.0]) {
        assert_red(&Picture::read(image), 0.0, |_, _| Some(expected));
    }
}

#[test]
fn after_a_barrier_a_shader_reads_what_the_pass_drew_at_its_pixel() {
    let pass = DynamicPass::new(2);
    let mut first = pass.layer(pass.whole(0.25, [0.0; 4]), "results[1] = gl_FragCoord.xxxx;");
    first.state.depth_stencil.depth_test_enable = vk::TRUE;
    let body = "results[0] = subpassLoad(colors[1]) + subpassLoad(depth).x;";
    let second = pass.layer(pass.whole(0.0, [0.0; 4]), body);
    assert_red(&pass.draw(&[&[first], &[second]]), 0.0, |x, _| Some(x + 0.25));
}
