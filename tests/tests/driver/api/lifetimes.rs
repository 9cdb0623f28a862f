//! Nothing that submitted work can reach is freed, even when the program frees it too early.

use super::sync::{event, wait_for_host};
use super::*;
use vk::DescriptorType as Type;

/// Large enough to have pages of its own, so that a use after it is freed would crash.
const MAPPED_BYTES: usize = 1 << 20;

/// Points a binding at a buffer, which the set then does not keep alive in the harness.
pub(super) fn rebind(gpu: &Gpu, set: &DescriptorSet, binding: u32, buffer: &Buffer) {
    let info = [vk::DescriptorBufferInfo::default().buffer(buffer.raw()).range(vk::WHOLE_SIZE)];
    let write = vk::WriteDescriptorSet::default()
        .dst_set(set.raw())
        .dst_binding(binding)
        .descriptor_type(Type::STORAGE_BUFFER);
    // SAFETY: where the set is in use, this breaks the rules on purpose.
    unsafe { gpu.raw().update_descriptor_sets(&[write.buffer_info(&info)], &[]) };
}

#[test]
fn a_running_shader_keeps_its_buffer_and_the_next_submission_gets_the_new_one() {
    in_child(capped(), || {
        let gpu = gpu_without_validation();
        let spinner = Spinner::new(&gpu);
        let old = gpu.buffer(MAPPED_BYTES).unwrap();
        let new = gpu.buffer_with(&[0u32]).unwrap();
        rebind(&gpu, &spinner.set, 1, &old);
        spinner.start(&gpu);
        rebind(&gpu, &spinner.set, 1, &new);
        drop(old);
        assert_eq!(wait(&gpu, &spinner.done, BRIEF), Err(vk::Result::TIMEOUT));
        spinner.finish(&gpu);
        assert_eq!(new.read::<u32>(), [0]);
        spinner.recording.submit().unwrap();
        assert_eq!(new.read::<u32>(), [1]);
    });
}

#[test]
fn a_set_may_be_updated_while_its_submission_waits_for_an_event() {
    let gpu = gpu_without_validation();
    let adder = Adder::new(&gpu);
    let gate = event(&gpu);
    let done = fence(&gpu);
    let other = gpu.buffer_with(&[0u32]).unwrap();
    let recording = gpu.record(|commands| {
        wait_for_host(commands, gate.raw());
        adder.add(commands, 4);
    });
    let recording = recording.unwrap();
    // SAFETY: everything outlives the submission.
    unsafe {
        start(&gpu, &recording, &done);
        assert_eq!(wait(&gpu, &done, 10 * BRIEF), Err(vk::Result::TIMEOUT));
        rebind(&gpu, &adder.set, 0, &other);
        gpu.raw().set_event(gate.raw()).unwrap();
    }
    wait(&gpu, &done, LONG).unwrap();
    assert_eq!(other.read::<u32>(), [4]);
}

#[test]
fn textures_may_be_replaced_and_destroyed_while_dispatches_sample_them() {
    in_child(capped(), || {
        let text = "#version 450
            layout(binding = 0) buffer Results { float results[]; };
            layout(binding = 1) uniform sampler2D image;
            void main() { results[gl_WorkGroupID.x] = textureLod(image, vec2(0.999), 0).r; }";
        let gpu = gpu_without_validation();
        let results = gpu.buffer(4 * 64).unwrap();
        let texture = |index: usize| {
            let (format, side) =
                [(vk::Format::R32G32B32A32_SFLOAT, 256), (vk::Format::R8_UNORM, 1)][index % 2];
            let image = gpu.image(&ImageDescription::new(format, side, side)).unwrap();
            let sampler = gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT);
            (image.view().unwrap(), sampler.unwrap())
        };
        let (view, sampler) = texture(0);
        let bindings = [Binding::storage_buffer(0, &results), Binding::texture(1, &view, &sampler)];
        let set = gpu.descriptor_set(&bindings).unwrap();
        let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&set]).unwrap();
        let recording = gpu.record(|commands| {
            commands.bind(&pipeline, &[&set]);
            for _ in 0..300 {
                commands.dispatch([64, 1, 1]);
            }
        });
        let recording = recording.unwrap();
        for _ in 0..10 {
            let textures: Vec<_> = (0..21).map(texture).collect();
            let done = fence(&gpu);
            // SAFETY: this breaks the rules on purpose.
            unsafe {
                start(&gpu, &recording, &done);
                for (view, sampler) in textures {
                    let info = [vk::DescriptorImageInfo::default()
                        .image_view(view.raw())
                        .sampler(sampler.raw())];
                    let write = vk::WriteDescriptorSet::default()
                        .dst_set(set.raw())
                        .dst_binding(1)
                        .descriptor_type(Type::COMBINED_IMAGE_SAMPLER);
                    gpu.raw().update_descriptor_sets(&[write.image_info(&info)], &[]);
                }
            }
            assert_eq!(wait(&gpu, &done, LONG), Ok(()));
        }
    });
}

#[test]
fn a_device_address_outlives_its_memory_for_the_work_already_submitted() {
    in_child(capped(), || {
        let text = "#version 450
            #extension GL_EXT_buffer_reference : require
            layout(buffer_reference) volatile buffer Pointer { uint word; };
            layout(binding = 0) buffer Data { Pointer pointer; uint echo; };
            void main() { pointer.word = 5; echo = pointer.word; }";
        let gpu = gpu_without_validation();
        let doomed = gpu.buffer(MAPPED_BYTES).unwrap();
        let data = gpu.buffer_with(&[doomed.device_address(), 0]).unwrap();
        let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &data)]).unwrap();
        let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&set]).unwrap();
        let gate = event(&gpu);
        let done = fence(&gpu);
        let recording = gpu.record(|commands| {
            wait_for_host(commands, gate.raw());
            commands.bind(&pipeline, &[&set]);
            commands.dispatch([1, 1, 1]);
        });
        let recording = recording.unwrap();
        // SAFETY: this breaks the rules on purpose.
        unsafe {
            start(&gpu, &recording, &done);
            drop(doomed);
            gpu.raw().set_event(gate.raw()).unwrap();
        }
        wait(&gpu, &done, LONG).unwrap();
        assert_eq!(data.read::<u32>()[2], 5);
    });
}
