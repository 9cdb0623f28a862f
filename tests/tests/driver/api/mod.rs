//! The Vulkan API around the shaders: objects, commands, synchronisation and failure.

mod block_views;
mod checking;
mod commands;
mod descriptors;
mod endless_waits;
#[cfg(unix)]
mod external;
mod failure;
mod guest;
mod host_copies;
mod lifetimes;
mod loader;
mod maintenance;
mod pipeline_cache;
mod pipelines;
mod presentation;
mod queries;
mod queue_order;
mod render_passes;
mod shader_objects;
#[cfg(unix)]
mod sparse;
mod statistics;
mod sync;
#[cfg(windows)]
mod windows;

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

/// Says that it has started, and then keeps adding to binding 1 until it is released.
const SPIN: &str = "#version 450
layout(binding = 0) volatile buffer Control { uint has_started; uint is_released; };
layout(binding = 1) volatile buffer Scratch { uint scratch[]; };
void main() {
    has_started = 1;
    do { scratch[scratch.length() - 1] += 1; } while (is_released == 0);
}";

/// A submission that runs for as long as the test likes.
struct Spinner {
    control: Buffer,
    set: DescriptorSet,
    recording: Recording,
    done: Owned<vk::Fence>,
}

impl Spinner {
    fn new(gpu: &Gpu) -> Self {
        let control = gpu.buffer_with(&[0u32; 2]).unwrap();
        let scratch = gpu.buffer(4).unwrap();
        let bindings = [Binding::storage_buffer(0, &control), Binding::storage_buffer(1, &scratch)];
        let set = gpu.descriptor_set(&bindings).unwrap();
        let pipeline = gpu.compute_pipeline(&glsl(COMPUTE, SPIN), &[&set]).unwrap();
        let recording = gpu.record(|commands| {
            commands.bind(&pipeline, &[&set]);
            commands.dispatch([1, 1, 1]);
        });
        Self { control, set, recording: recording.unwrap(), done: fence(gpu) }
    }

    /// Returns once the shader is running.
    fn start(&self, gpu: &Gpu) {
        // SAFETY: each test calls `finish` before it drops the spinner.
        unsafe { start(gpu, &self.recording, &self.done) };
        while self.control.read::<u32>()[0] == 0 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    fn finish(&self, gpu: &Gpu) {
        self.control.write(4, &[1u32]);
        wait(gpu, &self.done, LONG).unwrap();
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

/// Whether the machine code among `bytes` has this constant.
fn code_holds(bytes: &[u8], constant: u32) -> bool {
    // AArch64 makes one in halves. This is the `movk` of the upper half, to any register.
    let upper_half = 0x72a0_0000 >> 5 | constant >> 16;
    let mut words = bytes.array_windows().copied().map(u32::from_le_bytes);
    words.any(|word| word == constant || word >> 5 == upper_half)
}
