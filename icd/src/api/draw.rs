//! Records draws and dispatches.

use ash::vk;
use cranepipe_device::{Buffer, CommandBuffer};
use cranepipe_queue::{DrawRange, Groups, IndirectDraws};

use crate::handle::Handle;
use crate::pointers::strided;

pub fn dispatch(commands: &mut CommandBuffer, x: u32, y: u32, z: u32) {
    dispatch_base(commands, 0, 0, 0, x, y, z);
}

pub fn dispatch_base(
    commands: &mut CommandBuffer,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    commands.dispatch(Groups::Direct { base: [base_x, base_y, base_z], count: [x, y, z] });
}

pub fn dispatch_indirect(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64) {
    commands.dispatch(Groups::Indirect(buffer.range(offset, vk::WHOLE_SIZE)));
}

pub fn draw(
    commands: &mut CommandBuffer,
    count: u32,
    instance_count: u32,
    first: u32,
    first_instance: u32,
) {
    commands.draw(
        false,
        DrawRange { first, count, first_instance, instance_count, ..Default::default() },
    );
}

pub fn draw_indexed(
    commands: &mut CommandBuffer,
    count: u32,
    instance_count: u32,
    first: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    commands.draw(
        true,
        DrawRange { first, count, vertex_offset, first_instance, instance_count, draw_index: 0 },
    );
}

pub unsafe fn draw_multi(
    commands: &mut CommandBuffer,
    draw_count: u32,
    infos: *const vk::MultiDrawInfoEXT,
    instance_count: u32,
    first_instance: u32,
    stride: u32,
) {
    for draw_index in 0..draw_count {
        let info = strided(infos, stride as usize, draw_index as usize);
        let first = info.first_vertex;
        let count = info.vertex_count;
        commands.draw(
            false,
            DrawRange {
                first,
                count,
                vertex_offset: 0,
                first_instance,
                instance_count,
                draw_index,
            },
        );
    }
}

pub unsafe fn draw_multi_indexed(
    commands: &mut CommandBuffer,
    draw_count: u32,
    infos: *const vk::MultiDrawIndexedInfoEXT,
    instance_count: u32,
    first_instance: u32,
    stride: u32,
    common_offset: Option<&i32>,
) {
    for draw_index in 0..draw_count {
        // With a common offset, the array need not have the third member at all.
        let member =
            |member| strided(infos.cast::<u32>().add(member), stride as usize, draw_index as usize);
        let first = member(0);
        let count = member(1);
        let vertex_offset = common_offset.copied().unwrap_or_else(|| member(2) as i32);
        commands.draw(
            true,
            DrawRange { first, count, vertex_offset, first_instance, instance_count, draw_index },
        );
    }
}

pub fn draw_indirect<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    max_count: u32,
    stride: u32,
) {
    commands.draw_indirect(INDEXED, indirect(buffer, offset, None, max_count, stride));
}

pub fn draw_indirect_count<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count_buffer: &Buffer,
    count_offset: u64,
    max_count: u32,
    stride: u32,
) {
    commands.draw_indirect(
        INDEXED,
        indirect(buffer, offset, Some((count_buffer, count_offset)), max_count, stride),
    );
}

pub fn draw_meshes(commands: &mut CommandBuffer, x: u32, y: u32, z: u32) {
    commands.draw_meshes([x, y, z]);
}

pub fn draw_meshes_indirect(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    max_count: u32,
    stride: u32,
) {
    commands.draw_meshes_indirect(indirect(buffer, offset, None, max_count, stride));
}

pub fn draw_meshes_indirect_count(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count_buffer: &Buffer,
    count_offset: u64,
    max_count: u32,
    stride: u32,
) {
    commands.draw_meshes_indirect(indirect(
        buffer,
        offset,
        Some((count_buffer, count_offset)),
        max_count,
        stride,
    ));
}

fn indirect(
    buffer: &Buffer,
    offset: u64,
    count: Option<(&Buffer, u64)>,
    max_count: u32,
    stride: u32,
) -> IndirectDraws {
    let count = count.map(|(buffer, offset)| buffer.range(offset, vk::WHOLE_SIZE));
    IndirectDraws { parameters: buffer.range(offset, vk::WHOLE_SIZE), stride, max_count, count }
}

pub unsafe fn begin_conditional(
    commands: &mut CommandBuffer,
    info: &vk::ConditionalRenderingBeginInfoEXT<'_>,
) {
    let inverted = info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED);
    commands.begin_conditional(info.buffer.get().range(info.offset, vk::WHOLE_SIZE), inverted);
}
