//! Records draws with task and mesh shaders (`VK_EXT_mesh_shader`).

use ash::vk;

use crate::{Buffer, Commands};

const COMMAND_SIZE: usize = size_of::<vk::DrawMeshTasksIndirectCommandEXT>();

impl Commands {
    /// Starts this many workgroups of the task shader, or of the mesh shader if there is none.
    pub fn draw_mesh_tasks(&mut self, [x, y, z]: [u32; 3]) {
        // SAFETY: the command buffer is recording.
        unsafe { self.gpu.extension_commands().mesh.cmd_draw_mesh_tasks(self.handle, x, y, z) };
    }

    /// One draw for each three words of `groups`. With `count`, its first word limits the draws.
    pub fn draw_mesh_tasks_indirect(&mut self, groups: &Buffer, count: Option<&Buffer>) {
        self.keep(groups);
        self.keep(&count.cloned());
        let draws = (groups.size() / COMMAND_SIZE) as u32;
        let stride = COMMAND_SIZE as u32;
        let mesh = &self.gpu.extension_commands().mesh;
        // SAFETY: the command buffer is recording, and keeps both buffers.
        unsafe {
            match count {
                None => {
                    mesh.cmd_draw_mesh_tasks_indirect(self.handle, groups.raw(), 0, draws, stride)
                }
                Some(count) => mesh.cmd_draw_mesh_tasks_indirect_count(
                    self.handle,
                    groups.raw(),
                    0,
                    count.raw(),
                    0,
                    draws,
                    stride,
                ),
            }
        }
    }
}
