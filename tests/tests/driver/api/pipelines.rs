//! The making of pipelines: caches, feedback, robustness, and code that cannot be compiled.

#[cfg(unix)]
mod failures;
#[cfg(unix)]
mod fork;
mod reuse;
mod robustness;

use cranepipe_tests::*;

const REFUSE: vk::PipelineCreateFlags = vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
/// The stages that a [`Job`] can run its shader in.
const STAGES: [vk::ShaderStageFlags; 2] = [COMPUTE, FRAGMENT];

type Robustness = vk::PipelineRobustnessCreateInfoEXT<'static>;

/// How one pipeline of a call is asked for.
#[derive(Clone, Copy, Default)]
struct Ask {
    flags: vk::PipelineCreateFlags,
    robustness: Option<Robustness>,
    /// For the first and the last stage. A compute pipeline has only the last.
    stage_robustness: [Option<Robustness>; 2],
    dynamic: &'static [vk::DynamicState],
}

struct Made {
    pipeline: Owned<vk::Pipeline>,
    is_cache_hit: bool,
}

/// One invocation of a compute or a fragment shader.
struct Job<'a> {
    gpu: &'a Gpu,
    shaders: Vec<Shader>,
    set: DescriptorSet,
    layout: Owned<vk::PipelineLayout>,
    /// `None` for a compute shader.
    pass: Option<Pass>,
}

impl<'a> Job<'a> {
    fn new(gpu: &'a Gpu, shader: Shader, bindings: &[Binding]) -> Self {
        let set = gpu.descriptor_set(bindings).unwrap();
        let set_layouts = [set.layout()];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        // SAFETY: the handle is new, and this is its destructor.
        let layout = unsafe {
            let layout = gpu.raw().create_pipeline_layout(&info, None).unwrap();
            gpu.own(layout, ash::Device::destroy_pipeline_layout)
        };
        if shader.stage == COMPUTE {
            return Self { gpu, shaders: vec![shader], set, layout, pass: None };
        }
        let pass = gpu.pass_of_size(&[], None, [1; 3]).unwrap();
        let shaders = vec![glsl(VERTEX, FULL_SCREEN_VERTEX), shader];
        Self { gpu, shaders, set, layout, pass: Some(pass) }
    }

    /// Makes all in one call, and gives `None` for each that is refused.
    fn create(&self, cache: vk::PipelineCache, asks: &[Ask]) -> Vec<Option<Made>> {
        let mut feedback = vec![vk::PipelineCreationFeedback::default(); asks.len()];
        let mut chains: Vec<_> = (feedback.iter_mut().zip(asks))
            .map(|(feedback, ask)| vk::PipelineCreationFeedbackCreateInfo {
                p_next: link(&ask.robustness),
                p_pipeline_creation_feedback: feedback,
                ..Default::default()
            })
            .collect();
        let created = self.gpu.with_stages(&self.shaders, |stages| {
            let stages_of = |ask: &Ask| {
                let mut stages = stages.to_vec();
                for (stage, robustness) in
                    stages.iter_mut().rev().zip(ask.stage_robustness.iter().rev())
                {
                    stage.p_next = link(robustness);
                }
                stages
            };
            let stages: Vec<_> = asks.iter().map(stages_of).collect();
            Ok(self.call(cache, asks, &stages, &mut chains))
        });
        let handles = created.unwrap().unwrap_or_else(|(handles, code)| {
            assert_eq!(code, vk::Result::PIPELINE_COMPILE_REQUIRED);
            assert!(handles.contains(&vk::Pipeline::null()));
            handles
        });
        let made = |(handle, feedback): (vk::Pipeline, vk::PipelineCreationFeedback)| {
            use vk::PipelineCreationFeedbackFlags as Flags;
            (handle != vk::Pipeline::null()).then(|| {
                assert!(feedback.flags.contains(Flags::VALID));
                Made {
                    // SAFETY: the handle is new, and this is its destructor.
                    pipeline: unsafe { self.gpu.own(handle, ash::Device::destroy_pipeline) },
                    is_cache_hit: feedback.flags.contains(Flags::APPLICATION_PIPELINE_CACHE_HIT),
                }
            })
        };
        handles.into_iter().zip(feedback).map(made).collect()
    }

    fn create_one(&self, cache: vk::PipelineCache, ask: Ask) -> Option<Made> {
        self.create(cache, &[ask]).remove(0)
    }

    fn call(
        &self,
        cache: vk::PipelineCache,
        asks: &[Ask],
        stages: &[Vec<vk::PipelineShaderStageCreateInfo>],
        chains: &mut [vk::PipelineCreationFeedbackCreateInfo],
    ) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)> {
        let device = self.gpu.raw();
        let Some(pass) = &self.pass else {
            let info = |(index, chain)| {
                let info = vk::ComputePipelineCreateInfo::default().layout(self.layout.raw());
                let ask: &Ask = &asks[index];
                let stages: &Vec<_> = &stages[index];
                info.flags(ask.flags).stage(stages[0]).push_next(chain)
            };
            let infos: Vec<_> = chains.iter_mut().enumerate().map(info).collect();
            // SAFETY: everything that the descriptions name is alive.
            return unsafe { device.create_compute_pipelines(cache, &infos, None) };
        };
        let state = GraphicsState::new(pass);
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(state.topology);
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&state.viewports)
            .scissors(&state.scissors);
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&state.blends);
        let dynamic: Vec<_> = (asks.iter())
            .map(|ask| vk::PipelineDynamicStateCreateInfo::default().dynamic_states(ask.dynamic))
            .collect();
        let mut infos = Vec::new();
        for (index, chain) in chains.iter_mut().enumerate() {
            let info = vk::GraphicsPipelineCreateInfo::default()
                .flags(asks[index].flags)
                .stages(&stages[index])
                .vertex_input_state(&vertex_input)
                .input_assembly_state(&assembly)
                .viewport_state(&viewport)
                .rasterization_state(&state.rasterization)
                .multisample_state(&state.multisample)
                .color_blend_state(&blend)
                .dynamic_state(&dynamic[index])
                .layout(self.layout.raw())
                .render_pass(pass.raw());
            infos.push(info.push_next(chain));
        }
        // SAFETY: everything that the descriptions name is alive.
        unsafe { device.create_graphics_pipelines(cache, &infos, None) }
    }

    /// The error is the driver's, as text.
    fn run(&self, made: &Made) -> Result<(), String> {
        let bind = |commands: &mut Commands, point| {
            let (device, handle) = commands.raw();
            let layout = self.layout.raw();
            // SAFETY: the pipeline and the set outlive the work.
            unsafe {
                device.cmd_bind_pipeline(handle, point, made.pipeline.raw());
                device.cmd_bind_descriptor_sets(handle, point, layout, 0, &[self.set.raw()], &[]);
            }
        };
        let outcome = self.gpu.run(|commands| match &self.pass {
            None => {
                bind(commands, vk::PipelineBindPoint::COMPUTE);
                commands.dispatch([1, 1, 1]);
            }
            Some(pass) => commands.render(pass, |commands| {
                bind(commands, vk::PipelineBindPoint::GRAPHICS);
                commands.draw(0..3, 0..1);
            }),
        });
        outcome.map_err(|error| format!("{error:#}"))
    }
}

fn link(robustness: &Option<Robustness>) -> *const std::ffi::c_void {
    robustness.as_ref().map_or(std::ptr::null(), |info| std::ptr::from_ref(info).cast())
}

/// A shader that needs each kind of address in its code: a table's, and those that sampling uses.
#[derive(Clone)]
struct Textured(Shader);

impl Textured {
    const RED: u8 = 50;
    const INDEX: u32 = 17;

    fn new(stage: vk::ShaderStageFlags) -> Self {
        let cubes: Vec<_> = (0..40u32).map(|index| index.pow(3).to_string()).collect();
        let text = format!(
            "#version 450
            layout(constant_id = 0) const uint ADDEND = 0;
            layout(binding = 0) buffer Data {{ uint word; uint beyond[]; }};
            layout(binding = 1) uniform sampler2D picture;
            const uint CUBES[] = uint[]({});
            void main() {{
                uint red = uint(round(255 * textureLod(picture, vec2(0.5), 0).r));
                word = CUBES[word] + red + ADDEND + beyond[3];
            }}",
            cubes.join(", ")
        );
        Self(glsl(stage, &text))
    }

    /// Each `addend` makes other code. The buffer gets [`Self::result`].
    fn job<'a>(&self, gpu: &'a Gpu, addend: u32) -> (Job<'a>, Buffer) {
        let data = gpu.buffer_with(&[Self::INDEX]).unwrap();
        let description = ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 1, 1);
        let view = gpu.image_with(&description, &[[Self::RED, 0, 0, 0]]).unwrap().view().unwrap();
        let sampler = gpu.sampler(&Default::default()).unwrap();
        let bindings = [Binding::storage_buffer(0, &data), Binding::texture(1, &view, &sampler)];
        (Job::new(gpu, self.0.clone().with_constant(0, addend), &bindings), data)
    }

    fn result(addend: u32) -> Vec<u32> {
        vec![Self::INDEX.pow(3) + u32::from(Self::RED) + addend]
    }

    /// Makes a pipeline with no cache, runs it and checks its result.
    #[cfg(unix)]
    fn check(&self, gpu: &Gpu, addend: u32) {
        let (job, data) = self.job(gpu, addend);
        job.run(&job.create_one(vk::PipelineCache::null(), Ask::default()).unwrap()).unwrap();
        assert_eq!(data.read::<u32>(), Self::result(addend));
    }
}
