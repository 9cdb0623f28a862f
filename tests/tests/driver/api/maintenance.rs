//! Maintenance 7 and 8, global priorities and legacy vertex attributes. Debian 12's validation layer
//! forbids what the later of these allow, so it is off for them.

use std::ffi::CStr;

use super::*;

fn gpu_with_extension(name: &CStr) -> TestGpu {
    let gpu = gpu_with(Options { extensions: vec![name.into()], ..Options::default() });
    assert!(gpu.has_extension(name));
    gpu
}

fn maintenance8() -> TestGpu {
    gpu_with_extension(c"VK_KHR_maintenance8")
}

fn copy(gpu: &Gpu, from: (&Image, vk::ImageAspectFlags), to: (&Image, vk::ImageAspectFlags)) {
    let layers = |aspect| vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1);
    let region = vk::ImageCopy::default()
        .src_subresource(layers(from.1))
        .dst_subresource(layers(to.1))
        .extent(from.0.description().level_extent(0));
    let general = vk::ImageLayout::GENERAL;
    let record = |commands: &mut Commands| {
        let (device, handle) = commands.raw();
        // SAFETY: the images outlive the work.
        unsafe {
            device.cmd_copy_image(handle, from.0.raw(), general, to.0.raw(), general, &[region])
        };
        commands.barrier();
    };
    gpu.run(record).unwrap();
}

#[test]
fn depth_and_stencil_are_copied_to_and_from_colours() {
    use vk::ImageAspectFlags as Aspect;
    let gpu = maintenance8();
    let image = |format| gpu.image(&ImageDescription::new(format, 3, 1)).unwrap();
    let both = image(vk::Format::D32_SFLOAT_S8_UINT);
    let depths = [0.25f32, 0.5, 1.0];
    let stencils = [7u8, 0, 255];
    let cases = [
        (Aspect::DEPTH, vk::Format::R32_UINT, bytemuck::cast_slice(&depths)),
        (Aspect::STENCIL, vk::Format::R8_SNORM, &stencils[..]),
    ];
    for (aspect, format, bytes) in cases {
        let color = image(format);
        color.write_level(Aspect::COLOR, 0, bytes).unwrap();
        copy(&gpu, (&color, Aspect::COLOR), (&both, aspect));
    }
    for (aspect, format, bytes) in cases {
        assert_eq!(both.read_level::<u8>(aspect, 0).unwrap(), bytes);
        let color = image(format);
        copy(&gpu, (&both, aspect), (&color, Aspect::COLOR));
        assert_eq!(color.read::<u8>().unwrap(), bytes);
    }
}

#[test]
fn a_slice_of_a_volume_is_blitted_to_any_layer_of_an_array() {
    let gpu = maintenance8();
    let flat = ImageDescription::new(vk::Format::R32_UINT, 1, 1);
    let volume =
        ImageDescription { view_type: vk::ImageViewType::TYPE_3D, extent: [1, 1, 3], ..flat };
    let array = ImageDescription { view_type: vk::ImageViewType::TYPE_2D_ARRAY, layers: 3, ..flat };
    let [volume, array] = [volume, array].map(|description| gpu.image(&description).unwrap());
    let color = vk::ImageAspectFlags::COLOR;
    volume.write_level(color, 0, &[10u32, 11, 12]).unwrap();
    array.write_level(color, 0, &[0u32; 3]).unwrap();
    let layer = vk::ImageSubresourceLayers::default().aspect_mask(color).layer_count(1);
    let slice = |z| [vk::Offset3D { x: 0, y: 0, z }, vk::Offset3D { x: 1, y: 1, z: z + 1 }];
    let region = vk::ImageBlit::default()
        .src_subresource(layer)
        .src_offsets(slice(2))
        .dst_subresource(layer.base_array_layer(1))
        .dst_offsets(slice(0));
    let general = vk::ImageLayout::GENERAL;
    let record = |commands: &mut Commands| {
        let (device, handle) = commands.raw();
        let filter = vk::Filter::NEAREST;
        // SAFETY: the images outlive the work.
        unsafe {
            device.cmd_blit_image(
                handle,
                volume.raw(),
                general,
                array.raw(),
                general,
                &[region],
                filter,
            )
        };
        commands.barrier();
    };
    gpu.run(record).unwrap();
    assert_eq!(array.read::<u32>().unwrap(), [0, 12, 0]);
}

#[test]
fn each_invocation_samples_and_fetches_at_its_own_offset() {
    // GLSL has such offsets only for gathers.
    let text = r#"
        OpCapability Shader
        OpCapability ImageGatherExtended
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index
        OpExecutionMode %main LocalSize 4 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %texture DescriptorSet 0
        OpDecorate %texture Binding 0
        OpDecorate %results DescriptorSet 0
        OpDecorate %results Binding 1
        OpDecorate %Results Block
        OpMemberDecorate %Results 0 Offset 0
        OpDecorate %floats ArrayStride 4
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %int = OpTypeInt 32 1
        %float = OpTypeFloat 32
        %int2 = OpTypeVector %int 2
        %float2 = OpTypeVector %float 2
        %float4 = OpTypeVector %float 4
        %floats = OpTypeRuntimeArray %float
        %Results = OpTypeStruct %floats
        %Image = OpTypeImage %float 2D 0 0 0 1 Unknown
        %Texture = OpTypeSampledImage %Image
        %to_int = OpTypePointer Input %int
        %to_texture = OpTypePointer UniformConstant %Texture
        %to_results = OpTypePointer StorageBuffer %Results
        %to_float = OpTypePointer StorageBuffer %float
        %index = OpVariable %to_int Input
        %texture = OpVariable %to_texture UniformConstant
        %results = OpVariable %to_results StorageBuffer
        %zero = OpConstant %int 0
        %three = OpConstant %int 3
        %last = OpConstantComposite %int2 %three %zero
        %level = OpConstant %float 0
        %hundred = OpConstant %float 100
        %eighth = OpConstant %float 0.125
        %first = OpConstantComposite %float2 %eighth %eighth
        %main = OpFunction %void None %function
        %start = OpLabel
        %own = OpLoad %int %index
        %forward = OpCompositeConstruct %int2 %own %zero
        %backward = OpSNegate %int2 %forward
        %bound = OpLoad %Texture %texture
        %image = OpImage %Image %bound
        %sampled = OpImageSampleExplicitLod %float4 %bound %first Lod|Offset %level %forward
        %fetched = OpImageFetch %float4 %image %last Lod|Offset %zero %backward
        %scaled = OpVectorTimesScalar %float4 %sampled %hundred
        %sum = OpFAdd %float4 %scaled %fetched
        %red = OpCompositeExtract %float %sum 0
        %place = OpAccessChain %to_float %results %zero %own
        OpStore %place %red
        OpReturn
        OpFunctionEnd"#;
    let gpu = maintenance8();
    let image = gpu.image(&ImageDescription::new(vk::Format::R32_SFLOAT, 4, 1)).unwrap();
    image.write_level(vk::ImageAspectFlags::COLOR, 0, &[1.0f32, 2.0, 3.0, 4.0]).unwrap();
    let sampler = gpu.sampler(&Default::default()).unwrap();
    let results = gpu.buffer(16).unwrap();
    let bindings = [
        Binding::texture(0, &image.view().unwrap(), &sampler),
        Binding::storage_buffer(1, &results),
    ];
    gpu.dispatch(&assembly(COMPUTE, text), [1, 1, 1], &bindings);
    assert_eq!(results.read::<f32>(), [104.0, 203.0, 302.0, 401.0]);
}

#[test]
fn a_vertex_attribute_may_have_any_offset_and_stride() {
    const STRIDE: usize = 5;
    let gpu = gpu_with_extension(c"VK_EXT_legacy_vertex_attributes");
    let words = [0x0102_0304u32, 0xa0b0_c0d0, 7];
    let mut bytes = vec![0xff; words.len() * STRIDE];
    for (element, word) in bytes.chunks_mut(STRIDE).zip(words) {
        element[1..].copy_from_slice(&word.to_le_bytes());
    }
    let vertex = "#version 450
        layout(location = 0) in uint word;
        layout(binding = 0) buffer Seen { uint seen[]; };
        void main() { seen[gl_VertexIndex] = word; }";
    let vertices = gpu.buffer_with(&bytes).unwrap();
    let seen = gpu.buffer(size_of_val(&words)).unwrap();
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &seen)]).unwrap();
    let pass = gpu.pass_of_size(&[], None, [1, 1, 1]).unwrap();
    let mut state = GraphicsState::new(&pass);
    state.rasterization.rasterizer_discard_enable = vk::TRUE;
    state.dynamic.push(vk::DynamicState::VERTEX_INPUT_EXT);
    let pipeline = gpu.graphics_pipeline(&pass, &[glsl(VERTEX, vertex)], &[&set], &state).unwrap();
    let binding = vk::VertexInputBindingDescription2EXT::default().stride(STRIDE as u32).divisor(1);
    let attribute =
        vk::VertexInputAttributeDescription2EXT::default().format(vk::Format::R32_UINT).offset(1);
    let input = ash::ext::vertex_input_dynamic_state::Device::new(gpu.instance(), gpu.raw());
    let draw = |commands: &mut Commands| {
        commands.bind(&pipeline, &[&set]);
        commands.bind_vertex_buffers(&[&vertices]);
        // SAFETY: the command buffer is recording.
        unsafe { input.cmd_set_vertex_input(commands.raw().1, &[binding], &[attribute]) };
        commands.draw(0..3, 0..1);
    };
    gpu.run(|commands| commands.render(&pass, draw)).unwrap();
    assert_eq!(seen.read::<u32>(), words);
}

#[test]
fn a_queue_can_have_each_global_priority_that_its_family_lists() {
    let gpu = gpu();
    let mut list = vk::QueueFamilyGlobalPriorityPropertiesKHR::default();
    let mut families = [vk::QueueFamilyProperties2::default().push_next(&mut list)];
    // SAFETY: the physical device is the instance's.
    unsafe {
        gpu.instance()
            .get_physical_device_queue_family_properties2(gpu.physical_device(), &mut families)
    };
    let priorities = list.priorities_as_slice();
    assert_eq!(
        priorities.iter().map(|each| each.as_raw()).collect::<Vec<_>>(),
        [128, 256, 512, 1024]
    );
    let extensions = [ash::khr::global_priority::NAME.as_ptr()];
    for &priority in priorities {
        let mut asked =
            vk::DeviceQueueGlobalPriorityCreateInfoKHR::default().global_priority(priority);
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0]).push_next(&mut asked)];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        // SAFETY: the instance is alive, and the device has no children.
        unsafe {
            gpu.instance()
                .create_device(gpu.physical_device(), &info, None)
                .unwrap()
                .destroy_device(None)
        };
    }
}
