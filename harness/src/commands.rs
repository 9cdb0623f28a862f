//! Records and submits commands. Each dispatch, pass and transfer is followed by a full barrier.

use anyhow::{Context, Result};
use ash::vk;
use bytemuck::Pod;

use crate::gpu::KeptAlive;
use crate::{Buffer, DescriptorSet, Gpu, Owned, Pass, Pipeline, SampleLocations};

/// A command buffer being recorded. It keeps alive all that it names.
pub struct Commands {
    has_barriers: bool,
    pub(crate) gpu: Gpu,
    pub(crate) handle: vk::CommandBuffer,
    /// The bind point and layout of the pipeline that was bound last.
    bound: Option<(vk::PipelineBindPoint, vk::PipelineLayout)>,
    kept: KeptAlive,
}

/// A finished command buffer, which may be submitted any number of times.
pub struct Recording {
    _pool: Owned<vk::CommandPool>,
    fence: Owned<vk::Fence>,
    commands: Commands,
}

impl Gpu {
    pub fn record(&self, record: impl FnOnce(&mut Commands)) -> Result<Recording> {
        let mut recording = self.begin_recording()?;
        record(&mut recording.commands);
        // SAFETY: the command buffer is recording, and outside any pass.
        unsafe { self.raw().end_command_buffer(recording.raw()) }.context("vkEndCommandBuffer")?;
        Ok(recording)
    }

    /// Records, submits and waits.
    pub fn run(&self, record: impl FnOnce(&mut Commands)) -> Result<()> {
        self.record(record)?.submit()
    }

    fn begin_recording(&self) -> Result<Recording> {
        let device = self.raw();
        let pool_info =
            vk::CommandPoolCreateInfo::default().queue_family_index(self.queue_family());
        // SAFETY: the pool is this recording's alone, and its one buffer goes with it.
        unsafe {
            let pool = self.adopt(
                "vkCreateCommandPool",
                device.create_command_pool(&pool_info, None),
                ash::Device::destroy_command_pool,
            )?;
            let fence = self.adopt(
                "vkCreateFence",
                device.create_fence(&Default::default(), None),
                ash::Device::destroy_fence,
            )?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool.raw())
                .command_buffer_count(1);
            let handle =
                device.allocate_command_buffers(&info).context("vkAllocateCommandBuffers")?[0];
            device
                .begin_command_buffer(handle, &Default::default())
                .context("vkBeginCommandBuffer")?;
            let commands = Commands {
                gpu: self.clone(),
                handle,
                bound: None,
                kept: Vec::new(),
                has_barriers: true,
            };
            Ok(Recording { _pool: pool, fence, commands })
        }
    }
}

impl Recording {
    pub fn raw(&self) -> vk::CommandBuffer {
        self.commands.handle
    }

    /// Submits and waits. A Vulkan error can be had with `downcast_ref::<vk::Result>()`.
    pub fn submit(&self) -> Result<()> {
        let gpu = &self.commands.gpu;
        let buffers = [self.raw()];
        let fences = [self.fence.raw()];
        let submit = vk::SubmitInfo::default().command_buffers(&buffers);
        let queue = gpu.queue();
        // SAFETY: the queue's lock is held until the work is done, so neither the command buffer
        // nor the fence is pending when it is used again.
        unsafe {
            gpu.raw().queue_submit(*queue, &[submit], fences[0]).context("vkQueueSubmit")?;
            gpu.raw().wait_for_fences(&fences, true, u64::MAX).context("vkWaitForFences")?;
            gpu.raw().reset_fences(&fences).context("vkResetFences")
        }
    }
}

impl Commands {
    /// The device and command buffer, for commands that the harness lacks.
    pub fn raw(&self) -> (&ash::Device, vk::CommandBuffer) {
        (self.gpu.raw(), self.handle)
    }

    /// Keeps an object alive as long as the recording.
    pub fn keep<T: Clone + Send + Sync + 'static>(&mut self, object: &T) {
        self.kept.push(Box::new(object.clone()));
    }

    /// Records commands without the barriers that would follow them, for tests of what goes wrong then.
    pub fn without_barriers(&mut self, record: impl FnOnce(&mut Self)) {
        self.has_barriers = false;
        record(self);
        self.has_barriers = true;
    }

    /// Orders everything so far before all later commands, and before reads by the host.
    pub fn barrier(&mut self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        if !self.has_barriers {
            return;
        }
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
        let (device, handle) = self.raw();
        // SAFETY: the command buffer is recording.
        unsafe {
            device.cmd_pipeline_barrier(
                handle,
                Stage::ALL_COMMANDS,
                Stage::ALL_COMMANDS | Stage::HOST,
                Default::default(),
                &[barrier],
                &[],
                &[],
            );
        }
    }

    /// Binds a pipeline, and `sets` from number 0.
    pub fn bind(&mut self, pipeline: &Pipeline, sets: &[&DescriptorSet]) {
        self.keep(pipeline);
        self.bound = Some((pipeline.bind_point, pipeline.layout()));
        // SAFETY: the command buffer is recording, and keeps the pipeline.
        unsafe {
            self.gpu.raw().cmd_bind_pipeline(self.handle, pipeline.bind_point, pipeline.raw())
        };
        if !sets.is_empty() {
            self.bind_sets(0, sets, &[]);
        }
    }

    /// Binds sets for the pipeline that was bound last. Panics if there is none.
    pub fn bind_sets(&mut self, first: u32, sets: &[&DescriptorSet], dynamic_offsets: &[u32]) {
        let (bind_point, layout) = self.bound.expect("a pipeline is bound before its sets");
        for &set in sets {
            self.keep(set);
        }
        let sets: Vec<_> = sets.iter().map(|set| set.raw()).collect();
        // SAFETY: the command buffer is recording, and keeps the layout and the sets.
        unsafe {
            self.gpu.raw().cmd_bind_descriptor_sets(
                self.handle,
                bind_point,
                layout,
                first,
                &sets,
                dynamic_offsets,
            )
        };
    }

    /// Sets push constants from offset 0 for the pipeline that was bound last. Panics if there is none.
    pub fn push_constants<T: Pod>(&mut self, values: &[T]) {
        let (_, layout) = self.bound.expect("a pipeline is bound before its push constants");
        let bytes = bytemuck::cast_slice(values);
        // SAFETY: the command buffer is recording, and keeps the layout.
        unsafe {
            self.gpu.raw().cmd_push_constants(
                self.handle,
                layout,
                vk::ShaderStageFlags::ALL,
                0,
                bytes,
            )
        };
    }

    pub fn dispatch(&mut self, [x, y, z]: [u32; 3]) {
        // SAFETY: the command buffer is recording.
        unsafe { self.gpu.raw().cmd_dispatch(self.handle, x, y, z) };
        self.barrier();
    }

    /// Records `draw` inside a pass.
    pub fn render(&mut self, pass: &Pass, draw: impl FnOnce(&mut Self)) {
        self.keep(pass);
        let clears: Vec<_> =
            pass.attachments.iter().map(|each| each.clear.unwrap_or_default()).collect();
        let mut info = vk::RenderPassBeginInfo::default()
            .render_pass(pass.raw())
            .framebuffer(pass.framebuffer.raw())
            .render_area(pass.extent().into());
        if pass.attachments.iter().any(|each| each.clear.is_some()) {
            info = info.clear_values(&clears);
        }
        let subpass_locations: Vec<_> = (pass.sample_locations.iter())
            .map(|locations| {
                vk::SubpassSampleLocationsEXT::default().sample_locations_info(locations.info())
            })
            .collect();
        let mut locations_info = vk::RenderPassSampleLocationsBeginInfoEXT::default()
            .post_subpass_sample_locations(&subpass_locations);
        if !subpass_locations.is_empty() {
            info = info.push_next(&mut locations_info);
        }
        // SAFETY: the command buffer is recording, and keeps the pass.
        unsafe {
            self.gpu.raw().cmd_begin_render_pass(self.handle, &info, vk::SubpassContents::INLINE)
        };
        draw(self);
        // SAFETY: the pass was begun above.
        unsafe { self.gpu.raw().cmd_end_render_pass(self.handle) };
        self.barrier();
    }

    /// Binds vertex buffers from binding 0.
    pub fn bind_vertex_buffers(&mut self, buffers: &[&Buffer]) {
        for (binding, &buffer) in (0..).zip(buffers) {
            self.keep(buffer);
            // SAFETY: the command buffer is recording, and keeps the buffer.
            unsafe {
                self.gpu.raw().cmd_bind_vertex_buffers(self.handle, binding, &[buffer.raw()], &[0])
            };
        }
    }

    pub fn bind_index_buffer(&mut self, buffer: &Buffer, index_type: vk::IndexType) {
        self.keep(buffer);
        // SAFETY: the command buffer is recording, and keeps the buffer.
        unsafe { self.gpu.raw().cmd_bind_index_buffer(self.handle, buffer.raw(), 0, index_type) };
    }

    /// For a pipeline in which this state is dynamic.
    pub fn set_patch_control_points(&mut self, count: u32) {
        // SAFETY: the command buffer is recording.
        unsafe {
            self.gpu
                .extension_commands()
                .dynamic_state2
                .cmd_set_patch_control_points(self.handle, count)
        };
    }

    /// For a pipeline that enables sample locations, and in which they are dynamic.
    pub fn set_sample_locations(&mut self, locations: &SampleLocations) {
        // SAFETY: the command buffer is recording.
        unsafe {
            self.gpu
                .extension_commands()
                .sample_locations
                .cmd_set_sample_locations(self.handle, &locations.info())
        };
    }

    pub fn draw(&mut self, vertices: std::ops::Range<u32>, instances: std::ops::Range<u32>) {
        // SAFETY: the command buffer is recording.
        unsafe {
            self.gpu.raw().cmd_draw(
                self.handle,
                vertices.len() as u32,
                instances.len() as u32,
                vertices.start,
                instances.start,
            );
        }
    }

    pub fn draw_indexed(
        &mut self,
        indices: std::ops::Range<u32>,
        vertex_offset: i32,
        instances: std::ops::Range<u32>,
    ) {
        let index_count = indices.len() as u32;
        let instance_count = instances.len() as u32;
        // SAFETY: the command buffer is recording.
        unsafe {
            self.gpu.raw().cmd_draw_indexed(
                self.handle,
                index_count,
                instance_count,
                indices.start,
                vertex_offset,
                instances.start,
            );
        }
    }
}
