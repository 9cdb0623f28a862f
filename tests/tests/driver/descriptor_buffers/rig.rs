//! A compute pipeline whose set 0 lies in a descriptor buffer. Set 1 is a pushed buffer for results, and
//! set 2 an embedded sampler.

use ash::ext::descriptor_buffer;
use ash::khr::push_descriptor;
use cranepipe_tests::*;
use vk::{DescriptorSetLayoutCreateFlags as Create, DescriptorType as Type};

/// The driver gives every type of descriptor this size.
pub type Descriptor = [u32; 4];

const BIND_POINT: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
/// Where set 0 starts in its buffer.
pub const SET_OFFSET: usize = 48;

pub fn open(validation: bool) -> TestGpu {
    let extensions = vec![descriptor_buffer::NAME.into()];
    gpu_with(Options { validation, extensions, ..Options::default() })
}

pub struct Rig {
    gpu: Gpu,
    extension: descriptor_buffer::Device,
    pub descriptors: Buffer,
    pub results: Buffer,
    pipeline: Owned<vk::Pipeline>,
    layout: Owned<vk::PipelineLayout>,
    set_layouts: [Owned<vk::DescriptorSetLayout>; 3],
    _embedded: Sampler,
}

fn set_layout(
    gpu: &Gpu,
    flags: Create,
    bindings: &[(Type, u32)],
    samplers: &[vk::Sampler],
) -> Owned<vk::DescriptorSetLayout> {
    let describe = |(number, &(kind, count))| {
        let mut binding = vk::DescriptorSetLayoutBinding::default().stage_flags(COMPUTE);
        if !samplers.is_empty() {
            binding = binding.immutable_samplers(samplers);
        }
        binding.binding(number).descriptor_type(kind).descriptor_count(count)
    };
    let bindings: Vec<_> = (0..).zip(bindings).map(describe).collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(flags | Create::DESCRIPTOR_BUFFER_EXT)
        .bindings(&bindings);
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        let layout = gpu.raw().create_descriptor_set_layout(&info, None).unwrap();
        gpu.own(layout, ash::Device::destroy_descriptor_set_layout)
    }
}

impl Rig {
    /// `bindings` are the type and the count of each of set 0. `body` follows the declarations of
    /// `uint results[]` and of `sampler embedded`, which is linear and repeats.
    pub fn new(gpu: &Gpu, bindings: &[(Type, u32)], result_count: usize, body: &str) -> Self {
        let text = format!(
            "#version 450
            #extension GL_EXT_nonuniform_qualifier : require
            layout(set = 1, binding = 0) volatile buffer Results {{ uint results[]; }};
            layout(set = 2, binding = 0) uniform sampler embedded;
            {body}"
        );
        let device = gpu.raw();
        let extension = descriptor_buffer::Device::new(gpu.instance(), device);
        let embedded =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let set_layouts = [
            set_layout(gpu, Create::empty(), bindings, &[]),
            set_layout(gpu, Create::PUSH_DESCRIPTOR_KHR, &[(Type::STORAGE_BUFFER, 1)], &[]),
            set_layout(
                gpu,
                Create::EMBEDDED_IMMUTABLE_SAMPLERS_EXT,
                &[(Type::SAMPLER, 1)],
                &[embedded.raw()],
            ),
        ];
        let handles = set_layouts.each_ref().map(Owned::raw);
        // SAFETY: each handle is new and is given its destructor, and what it names is alive.
        unsafe {
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&handles);
            let layout = device.create_pipeline_layout(&info, None).unwrap();
            let layout = gpu.own(layout, ash::Device::destroy_pipeline_layout);
            let pipeline = gpu.with_stages(&[glsl(COMPUTE, &text)], |stages| {
                let info = vk::ComputePipelineCreateInfo::default()
                    .flags(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT)
                    .stage(stages[0])
                    .layout(layout.raw());
                let made =
                    device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
                Ok(gpu.own(made.unwrap()[0], ash::Device::destroy_pipeline))
            });
            let size = extension.get_descriptor_set_layout_size(handles[0]) as usize;
            Self {
                gpu: gpu.clone(),
                extension,
                descriptors: gpu.buffer(SET_OFFSET + size).unwrap(),
                results: gpu.buffer(4 * result_count).unwrap(),
                pipeline: pipeline.unwrap(),
                layout,
                set_layouts,
                _embedded: embedded,
            }
        }
    }

    fn get(&self, kind: Type, data: vk::DescriptorDataEXT<'_>) -> Descriptor {
        let mut descriptor = Descriptor::default();
        let info = vk::DescriptorGetInfoEXT::default().ty(kind).data(data);
        // SAFETY: the callers pair each type with its member of the union.
        unsafe { self.extension.get_descriptor(&info, bytemuck::bytes_of_mut(&mut descriptor)) };
        descriptor
    }

    /// A buffer or a texel buffer, whose format is `R32_UINT`.
    pub fn range(&self, kind: Type, address: u64, size: u64) -> Descriptor {
        let mut info = vk::DescriptorAddressInfoEXT::default().address(address).range(size);
        if matches!(kind, Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER) {
            info.format = vk::Format::R32_UINT;
        }
        self.get(kind, vk::DescriptorDataEXT { p_storage_buffer: &info })
    }

    pub fn buffer(&self, kind: Type, buffer: &Buffer) -> Descriptor {
        self.range(kind, buffer.device_address(), buffer.size() as u64)
    }

    pub fn image(&self, kind: Type, view: &ImageView, sampler: Option<&Sampler>) -> Descriptor {
        let info = vk::DescriptorImageInfo {
            sampler: sampler.map(Sampler::raw).unwrap_or_default(),
            image_view: view.raw(),
            image_layout: vk::ImageLayout::GENERAL,
        };
        self.get(kind, vk::DescriptorDataEXT { p_sampled_image: &info })
    }

    pub fn sampler(&self, sampler: &Sampler) -> Descriptor {
        self.get(Type::SAMPLER, vk::DescriptorDataEXT { p_sampler: &sampler.raw() })
    }

    /// Writes a binding from its first element on.
    pub fn put(&self, binding: u32, descriptors: &[Descriptor]) {
        let layout = self.set_layouts[0].raw();
        // SAFETY: the layout is alive.
        let offset =
            unsafe { self.extension.get_descriptor_set_layout_binding_offset(layout, binding) };
        self.descriptors.write(SET_OFFSET + offset as usize, descriptors);
    }

    /// Binds everything, with the descriptor buffer at `address`.
    pub fn bind(&self, commands: &mut Commands, address: u64) {
        use vk::BufferUsageFlags as Usage;
        let (device, commands) = commands.raw();
        let layout = self.layout.raw();
        let usage = Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT | Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT;
        let buffer = vk::DescriptorBufferBindingInfoEXT::default().address(address).usage(usage);
        let results =
            [vk::DescriptorBufferInfo::default().buffer(self.results.raw()).range(vk::WHOLE_SIZE)];
        let write = vk::WriteDescriptorSet::default()
            .descriptor_type(Type::STORAGE_BUFFER)
            .buffer_info(&results);
        let push = push_descriptor::Device::new(self.gpu.instance(), device);
        // SAFETY: the command buffer is recording, and the rig outlives it.
        unsafe {
            device.cmd_bind_pipeline(commands, BIND_POINT, self.pipeline.raw());
            self.extension.cmd_bind_descriptor_buffers(commands, &[buffer]);
            self.extension.cmd_set_descriptor_buffer_offsets(
                commands,
                BIND_POINT,
                layout,
                0,
                &[0],
                &[SET_OFFSET as u64],
            );
            push.cmd_push_descriptor_set(commands, BIND_POINT, layout, 1, &[write]);
            self.extension
                .cmd_bind_descriptor_buffer_embedded_samplers(commands, BIND_POINT, layout, 2);
        }
    }

    pub fn dispatch(&self, commands: &mut Commands, groups: u32) {
        self.bind(commands, self.descriptors.device_address());
        commands.dispatch([groups, 1, 1]);
    }

    pub fn run(&self, groups: u32) -> Vec<u32> {
        self.gpu.run(|commands| self.dispatch(commands, groups)).unwrap();
        self.results.read()
    }
}
