//! Descriptor sets, each with a layout and a pool made to fit what is bound in it.

use anyhow::{Context, Result};
use ash::vk;
use ash::vk::DescriptorType as Type;

use crate::{Buffer, BufferView, Gpu, ImageView, Owned, Sampler, Structure};

/// What one descriptor names.
#[derive(Clone)]
pub enum Resource {
    /// A buffer, an offset and a range (or `vk::WHOLE_SIZE`).
    Buffer(Buffer, u64, u64),
    TexelBuffer(BufferView),
    Image(ImageView),
    Sampler(Sampler),
    ImageAndSampler(ImageView, Sampler),
    Structure(Structure),
    /// For the `nullDescriptor` feature.
    Null,
}

/// One binding of a set: an array of descriptors of one type, visible to every stage.
#[derive(Clone)]
pub struct Binding {
    pub number: u32,
    pub kind: Type,
    pub resources: Vec<Resource>,
    /// Samplers for the layout itself to hold, as a YCbCr conversion needs.
    pub immutable_samplers: Vec<Sampler>,
}

impl Binding {
    pub fn new(number: u32, kind: Type, resource: Resource) -> Self {
        Self::array(number, kind, vec![resource])
    }

    pub fn array(number: u32, kind: Type, resources: Vec<Resource>) -> Self {
        Self { number, kind, resources, immutable_samplers: Vec::new() }
    }

    pub fn storage_buffer(number: u32, buffer: &Buffer) -> Self {
        Self::new(number, Type::STORAGE_BUFFER, Resource::Buffer(buffer.clone(), 0, vk::WHOLE_SIZE))
    }

    pub fn uniform_buffer(number: u32, buffer: &Buffer) -> Self {
        Self::new(number, Type::UNIFORM_BUFFER, Resource::Buffer(buffer.clone(), 0, vk::WHOLE_SIZE))
    }

    pub fn storage_image(number: u32, view: &ImageView) -> Self {
        Self::new(number, Type::STORAGE_IMAGE, Resource::Image(view.clone()))
    }

    pub fn structure(number: u32, structure: &Structure) -> Self {
        Self::new(number, Type::ACCELERATION_STRUCTURE_KHR, Resource::Structure(structure.clone()))
    }

    /// A combined image and sampler.
    pub fn texture(number: u32, view: &ImageView, sampler: &Sampler) -> Self {
        let resource = Resource::ImageAndSampler(view.clone(), sampler.clone());
        Self::new(number, Type::COMBINED_IMAGE_SAMPLER, resource)
    }
}

/// A written descriptor set. It suits any pipeline made for a set with the same kinds of binding.
#[derive(Clone)]
pub struct DescriptorSet {
    handle: vk::DescriptorSet,
    _pool: Owned<vk::DescriptorPool>,
    pub(crate) layout: Owned<vk::DescriptorSetLayout>,
    _bindings: std::sync::Arc<[Binding]>,
}

impl DescriptorSet {
    pub fn raw(&self) -> vk::DescriptorSet {
        self.handle
    }

    pub fn layout(&self) -> vk::DescriptorSetLayout {
        self.layout.raw()
    }
}

impl Gpu {
    /// A set with these bindings. One with none fills a gap in the set numbers.
    pub fn descriptor_set(&self, bindings: &[Binding]) -> Result<DescriptorSet> {
        let sampler_handles: Vec<Vec<vk::Sampler>> = bindings
            .iter()
            .map(|binding| binding.immutable_samplers.iter().map(Sampler::raw).collect())
            .collect();
        let layout_bindings: Vec<_> = bindings
            .iter()
            .zip(&sampler_handles)
            .map(|(binding, samplers)| {
                let mut layout = vk::DescriptorSetLayoutBinding::default();
                if !samplers.is_empty() {
                    layout = layout.immutable_samplers(samplers);
                }
                layout
                    .binding(binding.number)
                    .descriptor_type(binding.kind)
                    .descriptor_count(binding.resources.len() as u32)
                    .stage_flags(vk::ShaderStageFlags::ALL)
            })
            .collect();
        // A pool may not be empty, even for an empty set.
        let spare = vk::DescriptorPoolSize { ty: Type::SAMPLER, descriptor_count: 1 };
        let sizes: Vec<_> = (layout_bindings.iter().filter(|each| each.descriptor_count > 0))
            .map(|each| vk::DescriptorPoolSize {
                ty: each.descriptor_type,
                descriptor_count: each.descriptor_count,
            })
            .chain([spare])
            .collect();
        let layout_info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&layout_bindings);
        let pool_info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let device = self.raw();
        // SAFETY: the pool has room for the one set, which goes with it.
        let set = unsafe {
            let layout = self.adopt(
                "vkCreateDescriptorSetLayout",
                device.create_descriptor_set_layout(&layout_info, None),
                ash::Device::destroy_descriptor_set_layout,
            )?;
            let pool = self.adopt(
                "vkCreateDescriptorPool",
                device.create_descriptor_pool(&pool_info, None),
                ash::Device::destroy_descriptor_pool,
            )?;
            let layouts = [layout.raw()];
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool.raw())
                .set_layouts(&layouts);
            let handle =
                device.allocate_descriptor_sets(&info).context("vkAllocateDescriptorSets")?[0];
            DescriptorSet { handle, _pool: pool, layout, _bindings: bindings.into() }
        };
        for binding in bindings {
            for (element, resource) in binding.resources.iter().enumerate() {
                self.write_descriptor(&set, binding, element as u32, resource);
            }
        }
        Ok(set)
    }

    fn write_descriptor(
        &self,
        set: &DescriptorSet,
        binding: &Binding,
        element: u32,
        resource: &Resource,
    ) {
        let mut buffer = vk::DescriptorBufferInfo::default();
        let mut image = vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL);
        let mut texels = vk::BufferView::null();
        let mut structures = [vk::AccelerationStructureKHR::null()];
        match resource {
            Resource::Structure(structure) => structures = [structure.raw()],
            Resource::Buffer(source, offset, range) => {
                buffer = buffer.buffer(source.raw()).offset(*offset).range(*range)
            }
            Resource::Null => buffer.range = vk::WHOLE_SIZE,
            Resource::TexelBuffer(view) => texels = view.raw(),
            Resource::Image(view) => image.image_view = view.raw(),
            Resource::Sampler(sampler) => image.sampler = sampler.raw(),
            Resource::ImageAndSampler(view, sampler) => {
                image = image.image_view(view.raw()).sampler(sampler.raw())
            }
        }
        let mut structure_info = vk::WriteDescriptorSetAccelerationStructureKHR::default()
            .acceleration_structures(&structures);
        let mut write = vk::WriteDescriptorSet::default()
            .dst_set(set.handle)
            .dst_binding(binding.number)
            .dst_array_element(element)
            .descriptor_type(binding.kind)
            .buffer_info(std::slice::from_ref(&buffer))
            .image_info(std::slice::from_ref(&image))
            .texel_buffer_view(std::slice::from_ref(&texels));
        if binding.kind == Type::ACCELERATION_STRUCTURE_KHR {
            write = write.push_next(&mut structure_info);
        }
        // SAFETY: all the arrays are valid, and Vulkan reads the one that suits the type.
        unsafe { self.raw().update_descriptor_sets(&[write], &[]) };
    }
}
