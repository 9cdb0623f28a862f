//! Fills a buffer through ash, with no Vulkan loader on the machine.

use ash::vk;

#[test]
fn the_queue_fills_a_buffer() -> Result<(), vk::Result> {
    let entry = cranepipe::entry();

    // SAFETY: cranepipe's first queue family does everything and its memory is host-coherent.
    // The buffer is read after the queue is idle, and each object outlives its use.
    unsafe {
        let instance = entry.create_instance(&Default::default(), None)?;
        let physical = instance.enumerate_physical_devices()?[0];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = instance.create_device(physical, &info, None)?;

        let info =
            vk::BufferCreateInfo::default().size(16).usage(vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = device.create_buffer(&info, None)?;
        let size = device.get_buffer_memory_requirements(buffer).size;
        let memory = device
            .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(size), None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;

        let pool = device.create_command_pool(&Default::default(), None)?;
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;
        device.begin_command_buffer(commands[0], &Default::default())?;
        device.cmd_fill_buffer(commands[0], buffer, 0, 16, 42);
        device.end_command_buffer(commands[0])?;
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        device.queue_submit(device.get_device_queue(0, 0), &[submit], vk::Fence::null())?;
        device.device_wait_idle()?;

        let words = device.map_memory(memory, 0, 16, Default::default())?.cast::<[u32; 4]>();
        assert_eq!(*words, [42; 4]);

        device.destroy_command_pool(pool, None);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
    Ok(())
}
