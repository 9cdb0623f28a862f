//! Descriptor sets: dynamic offsets, pushes, inline blocks, and sets that are wrong or stale.

use super::*;
use vk::DescriptorType as Type;

/// Copies word 0 of binding 0 of sets 1 and 2 to set 0.
const GATHER: &str = "#version 450
layout(set = 0, binding = 0) buffer Results { uint results[2]; };
layout(set = 1, binding = 0) uniform First { uint first; };
layout(set = 2, binding = 0) uniform Second { uint second; };
void main() { results[0] = first; results[1] = second; }";

fn results(gpu: &Gpu) -> (Buffer, DescriptorSet) {
    let buffer = gpu.buffer_with(&[99u32; 2]).unwrap();
    let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &buffer)]).unwrap();
    (buffer, set)
}

#[test]
fn dynamic_offsets_stay_with_their_sets_when_another_is_rebound() {
    let gpu = gpu();
    let (buffer, output) = results(&gpu);
    let words = gpu.buffer_with(&(0..256).collect::<Vec<u32>>()).unwrap();
    let dynamic = |number| {
        Binding::new(number, Type::UNIFORM_BUFFER_DYNAMIC, Resource::Buffer(words.clone(), 256, 16))
    };
    let two = gpu.descriptor_set(&[dynamic(3), dynamic(0)]).unwrap();
    let one = gpu.descriptor_set(&[dynamic(0)]).unwrap();
    let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, GATHER), &[&output, &two, &one]).unwrap();
    gpu.run(|commands| {
        commands.bind(&pipeline, &[]);
        commands.bind_sets(0, &[&output, &two, &one], &[0, 0, 512]);
        commands.bind_sets(1, &[&two], &[256, 0]);
        commands.dispatch([1, 1, 1]);
    })
    .unwrap();
    assert_eq!(buffer.read::<u32>(), [128, 192]);
}

#[test]
fn a_set_that_is_unbound_or_of_another_layout_reads_as_zero() {
    let gpu = gpu_without_validation();
    let (buffer, output) = results(&gpu);
    let uniform = gpu.descriptor_set(&[Binding::uniform_buffer(0, &buffer)]).unwrap();
    let image = gpu.image(&ImageDescription::new(vk::Format::R32_UINT, 4, 4)).unwrap();
    let other = gpu.descriptor_set(&[Binding::storage_image(0, &image.view().unwrap())]).unwrap();
    let pipeline =
        gpu.compute_pipeline(&glsl(COMPUTE, GATHER), &[&output, &uniform, &uniform]).unwrap();
    gpu.run(|commands| {
        commands.bind(&pipeline, &[&output, &other]);
        commands.dispatch([1, 1, 1]);
    })
    .unwrap();
    assert_eq!(buffer.read::<u32>(), [0, 0]);
}

#[test]
fn a_descriptor_whose_buffer_and_memory_are_gone_still_reads_safely() {
    let gpu = gpu_without_validation();
    let (buffer, output) = results(&gpu);
    let uniform = gpu
        .descriptor_set(&[Binding::uniform_buffer(0, &gpu.buffer_with(&[5u32]).unwrap())])
        .unwrap();
    let stale = gpu.descriptor_set(&[Binding::uniform_buffer(0, &buffer)]).unwrap();
    let doomed = gpu.buffer(1 << 20).unwrap();
    let info = [vk::DescriptorBufferInfo::default().buffer(doomed.raw()).range(16)];
    let write = vk::WriteDescriptorSet::default()
        .dst_set(stale.raw())
        .descriptor_type(Type::UNIFORM_BUFFER);
    // SAFETY: the set is not in use.
    unsafe { gpu.raw().update_descriptor_sets(&[write.buffer_info(&info)], &[]) };
    drop(doomed);
    let sets = [&output, &uniform, &stale];
    let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, GATHER), &sets).unwrap();
    gpu.run(|commands| {
        commands.bind(&pipeline, &sets);
        commands.dispatch([1, 1, 1]);
    })
    .unwrap();
    assert_eq!(buffer.read::<u32>(), [5, 0]);
}

#[test]
fn each_dispatch_keeps_the_descriptors_that_were_pushed_before_it() {
    let gpu = gpu();
    let device = gpu.raw();
    let push = ash::khr::push_descriptor::Device::new(gpu.instance(), device);
    let shader = glsl(
        COMPUTE,
        "#version 450
        layout(binding = 0) buffer To { uint to; };
        layout(binding = 1) buffer From { uint from; };
        void main() { to += from; }",
    );
    let buffers = [10u32, 20, 3].map(|value| gpu.buffer_with(&[value]).unwrap());
    let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(Type::STORAGE_BUFFER);
    let bindings =
        [0, 1].map(|number| binding.binding(number).descriptor_count(1).stage_flags(COMPUTE));
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
    // SAFETY: each handle is owned until the work is done.
    unsafe {
        let set_layout =
            device.create_descriptor_set_layout(&info.bindings(&bindings), None).unwrap();
        let _set_layout = gpu.own(set_layout, ash::Device::destroy_descriptor_set_layout);
        let set_layouts = [set_layout];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        let layout = gpu.own(
            device.create_pipeline_layout(&info, None).unwrap(),
            ash::Device::destroy_pipeline_layout,
        );
        let pipeline = gpu.with_stages(&[shader], |stages| {
            let info =
                vk::ComputePipelineCreateInfo::default().stage(stages[0]).layout(layout.raw());
            Ok(device.create_compute_pipelines(Default::default(), &[info], None).unwrap()[0])
        });
        let pipeline = gpu.own(pipeline.unwrap(), ash::Device::destroy_pipeline);
        gpu.run(|commands| {
            let handle = commands.raw().1;
            let compute = vk::PipelineBindPoint::COMPUTE;
            device.cmd_bind_pipeline(handle, compute, pipeline.raw());
            for (binding, buffer) in [(1, &buffers[2]), (0, &buffers[0]), (0, &buffers[1])] {
                let info = [vk::DescriptorBufferInfo::default().buffer(buffer.raw()).range(4)];
                let write = vk::WriteDescriptorSet::default()
                    .dst_binding(binding)
                    .descriptor_type(Type::STORAGE_BUFFER);
                push.cmd_push_descriptor_set(
                    handle,
                    compute,
                    layout.raw(),
                    0,
                    &[write.buffer_info(&info)],
                );
                if binding == 0 {
                    commands.dispatch([1, 1, 1]);
                }
            }
        })
        .unwrap();
    }
    assert_eq!(buffers.map(|buffer| buffer.read::<u32>()[0]), [13, 23, 3]);
}

/// Reads elements 0, 1 and 9 of an array of two buffers, of which only the first, holding 5, was
/// ever written.
pub fn read_array_with_a_gap(gpu: &Gpu) -> Vec<u32> {
    let text = "#version 450
        layout(set = 0, binding = 0) buffer Results { uint index[3]; };
        layout(set = 1, binding = 0) buffer Element { uint word; } elements[2];
        void main() {
            index[0] = elements[index[0]].word;
            index[1] = elements[index[1]].word;
            index[2] = elements[index[2]].word;
        }";
    let device = gpu.raw();
    let results = gpu.buffer_with(&[0u32, 1, 9]).unwrap();
    let five = gpu.buffer_with(&[5u32]).unwrap();
    let output = gpu.descriptor_set(&[Binding::storage_buffer(0, &results)]).unwrap();
    let mut array = Binding::storage_buffer(0, &five);
    array.resources.push(array.resources[0].clone());
    let full = gpu.descriptor_set(&[array]).unwrap();
    let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&output, &full]).unwrap();
    let sizes = [vk::DescriptorPoolSize { ty: Type::STORAGE_BUFFER, descriptor_count: 2 }];
    let layouts = [full.layout()];
    // SAFETY: the pool outlives the work. Using the unwritten descriptor breaks the rules on purpose.
    unsafe {
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let pool = gpu.own(
            device.create_descriptor_pool(&info, None).unwrap(),
            ash::Device::destroy_descriptor_pool,
        );
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool.raw())
            .set_layouts(&layouts);
        let sparse = device.allocate_descriptor_sets(&info).unwrap();
        let copy = vk::CopyDescriptorSet::default()
            .src_set(full.raw())
            .dst_set(sparse[0])
            .descriptor_count(1);
        device.update_descriptor_sets(&[], &[copy]);
        gpu.run(|commands| {
            commands.bind(&pipeline, &[&output]);
            let compute = vk::PipelineBindPoint::COMPUTE;
            device.cmd_bind_descriptor_sets(
                commands.raw().1,
                compute,
                pipeline.layout(),
                1,
                &sparse,
                &[],
            );
            commands.dispatch([1, 1, 1]);
        })
        .unwrap();
    }
    results.read()
}

#[test]
fn an_unwritten_descriptor_and_an_index_past_the_binding_read_as_zero() {
    in_child(capped(), || assert_eq!(read_array_with_a_gap(&gpu_without_validation()), [5, 0, 0]));
}

#[test]
fn a_texture_that_was_destroyed_or_never_bound_samples_safely() {
    in_child(capped(), || {
        let text = "#version 450
            layout(set = 0, binding = 0) buffer Results { float results[2]; };
            layout(set = 1, binding = 0) uniform sampler2D destroyed;
            layout(set = 2, binding = 0) uniform sampler2D unbound;
            void main() {
                results[0] = textureLod(destroyed, vec2(0.9), 0).r + texelFetch(destroyed, ivec2(1 << 30), 7).r;
                results[1] = textureLod(unbound, vec2(0.9), 0).r;
            }";
        let gpu = gpu_without_validation();
        let (buffer, output) = results(&gpu);
        let texture = |side| {
            let image =
                gpu.image(&ImageDescription::new(vk::Format::R8_UNORM, side, side)).unwrap();
            (
                image.view().unwrap(),
                gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap(),
            )
        };
        let kept = texture(1);
        let doomed = texture(1024);
        let stale = gpu.descriptor_set(&[Binding::texture(0, &kept.0, &kept.1)]).unwrap();
        let info =
            [vk::DescriptorImageInfo::default().image_view(doomed.0.raw()).sampler(doomed.1.raw())];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(stale.raw())
            .descriptor_type(Type::COMBINED_IMAGE_SAMPLER);
        // SAFETY: the set is not in use.
        unsafe { gpu.raw().update_descriptor_sets(&[write.image_info(&info)], &[]) };
        drop(doomed);
        let pipeline =
            gpu.compute_pipeline(&glsl(COMPUTE, text), &[&output, &stale, &stale]).unwrap();
        gpu.run(|commands| {
            commands.bind(&pipeline, &[&output, &stale]);
            commands.dispatch([1, 1, 1]);
        })
        .unwrap();
        assert_eq!(buffer.read::<f32>(), [0.0; 2]);
    });
}

#[test]
fn a_dynamic_offset_reaches_the_last_word_of_the_largest_buffer() {
    const SIZE: usize = 1 << 31;
    let text = "#version 450
        layout(binding = 0) buffer Tail { uint words[4]; };
        void main() { words[3] += 1; words[0] = words[3]; }";
    let gpu = gpu();
    let device = gpu.raw();
    // The harness would touch all the pages of a buffer of its own.
    let info = vk::BufferCreateInfo::default()
        .size(SIZE as u64)
        .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
    let stand_in = Resource::Buffer(gpu.buffer(16).unwrap(), 0, 16);
    let set =
        gpu.descriptor_set(&[Binding::new(0, Type::STORAGE_BUFFER_DYNAMIC, stand_in)]).unwrap();
    let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&set]).unwrap();
    // SAFETY: each handle is owned until the work is done, and the memory is mappable.
    unsafe {
        let memory = vk::MemoryAllocateInfo::default().allocation_size(SIZE as u64);
        let memory =
            gpu.own(device.allocate_memory(&memory, None).unwrap(), ash::Device::free_memory);
        let buffer =
            gpu.own(device.create_buffer(&info, None).unwrap(), ash::Device::destroy_buffer);
        device.bind_buffer_memory(buffer.raw(), memory.raw(), 0).unwrap();
        let range = [vk::DescriptorBufferInfo::default().buffer(buffer.raw()).range(16)];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set.raw())
            .descriptor_type(Type::STORAGE_BUFFER_DYNAMIC);
        device.update_descriptor_sets(&[write.buffer_info(&range)], &[]);
        let offset = SIZE as u32 - 16;
        let tail = device.map_memory(memory.raw(), offset.into(), 16, Default::default());
        let tail = tail.unwrap().cast::<[u32; 4]>();
        tail.write([0, 0, 0, 41]);
        gpu.run(|commands| {
            commands.bind(&pipeline, &[]);
            commands.bind_sets(0, &[&set], &[offset]);
            commands.dispatch([1, 1, 1]);
        })
        .unwrap();
        assert_eq!(tail.read(), [42, 0, 0, 42]);
    }
}
