//! The Vulkan API around the shaders: objects, commands, synchronisation and failure.

mod checking;
mod commands;
mod descriptors;
mod failure;
mod guest;
mod loader;
mod pipeline_cache;
mod pipelines;
mod presentation;
mod queries;
mod render_passes;
mod statistics;
mod sync;

use cranepipe_tests::*;

/// Adds a push constant to word 0 of binding 0, once for each workgroup.
const ADD: &str = "#version 450
layout(push_constant) uniform Push { uint amount; };
layout(binding = 0) buffer Total { uint total; };
void main() { atomicAdd(total, amount); }";

/// A total that dispatches add to.
struct Adder {
    total: Buffer,
    set: DescriptorSet,
    pipeline: Pipeline,
}

impl Adder {
    fn new(gpu: &Gpu) -> Self {
        let total = gpu.buffer(4).unwrap();
        let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &total)]).unwrap();
        let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, ADD), &[&set]).unwrap();
        Self { total, set, pipeline }
    }

    fn add(&self, commands: &mut Commands, amount: u32) {
        commands.bind(&self.pipeline, &[&self.set]);
        commands.push_constants(&[amount]);
        commands.dispatch([1, 1, 1]);
    }

    fn total(&self) -> u32 {
        self.total.read()[0]
    }
}

fn fence(gpu: &Gpu) -> Owned<vk::Fence> {
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        gpu.own(
            gpu.raw().create_fence(&Default::default(), None).unwrap(),
            ash::Device::destroy_fence,
        )
    }
}

/// A timeline semaphore at zero, or a binary one.
fn semaphore(gpu: &Gpu, kind: vk::SemaphoreType) -> Owned<vk::Semaphore> {
    let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
    let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        gpu.own(gpu.raw().create_semaphore(&info, None).unwrap(), ash::Device::destroy_semaphore)
    }
}

/// Submits without waiting.
///
/// # Safety
/// The recording and the fence must live until the work is done.
unsafe fn start(gpu: &Gpu, recording: &Recording, fence: &Owned<vk::Fence>) {
    let command_buffers = [recording.raw()];
    let submit = vk::SubmitInfo::default().command_buffers(&command_buffers);
    // SAFETY: passed on to the caller.
    unsafe { gpu.raw().queue_submit(*gpu.queue(), &[submit], fence.raw()).unwrap() };
}

fn wait(gpu: &Gpu, fence: &Owned<vk::Fence>, milliseconds: u64) -> Result<(), vk::Result> {
    // SAFETY: the fence is alive.
    unsafe { gpu.raw().wait_for_fences(&[fence.raw()], true, milliseconds * 1_000_000) }
}

/// Long enough for anything that is going to happen.
const LONG: u64 = 60_000;
/// Long enough for a driver that does not wait to be caught.
const BRIEF: u64 = 20;

/// A child with a cap on its memory as well as on its time.
fn capped() -> Settings {
    Settings::default().threads(2).memory_limit(1 << 30)
}
