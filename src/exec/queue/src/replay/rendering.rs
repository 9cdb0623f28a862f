//! Runs the commands of one render pass.

use std::fmt::Display;

use cranepipe_draw::{Draw, PlanArena, RenderPass, Renderer, Rendering};

use super::{MAX_SUSPECTS, Replay, Stop};
use crate::{Command, CommandList, DrawInputs, DrawRange};

impl<'a> Replay<'a> {
    /// Runs commands up to the end of the rendering.
    pub(super) fn render(
        &mut self,
        renderer: &mut Renderer,
        rendering: &'a Rendering,
    ) -> Result<(), Stop> {
        let plans = PlanArena::default();
        let mut pass = renderer.begin(&self.engine.pool, &plans, rendering);
        self.is_rendering = true;
        self.trace.begin_pass(rendering);
        self.views = rendering.view_mask.count_ones().max(1);
        while let Some((list, command)) = self.next()? {
            match command {
                Command::EndRendering => break,
                Command::Draw(..)
                | Command::DrawIndirect(..)
                | Command::DrawByteCount(..)
                | Command::DrawMeshes(..)
                | Command::DrawMeshesIndirect(..)
                | Command::ClearAttachment(_)
                    if self.is_skipping => {}
                Command::Draw(inputs, range) => self.draw(&mut pass, list, inputs, *range)?,
                Command::DrawIndirect(inputs, draws) => {
                    let words = if inputs.index_buffer.is_some() { 5 } else { 4 };
                    self.trace.read_indirect(draws, words);
                    for range in draws.ranges(inputs.index_buffer.is_some()) {
                        self.draw(&mut pass, list, inputs, range)?;
                    }
                }
                Command::DrawByteCount(inputs, draw) => {
                    self.draw(&mut pass, list, inputs, draw.range())?
                }
                Command::DrawMeshes(inputs, grid) => {
                    self.draw_meshes(&mut pass, list, inputs, 0, *grid)?
                }
                Command::DrawMeshesIndirect(inputs, draws) => {
                    self.trace.read_indirect(draws, 3);
                    for (draw_index, grid) in draws.read() {
                        self.draw_meshes(&mut pass, list, inputs, draw_index, grid)?;
                    }
                }
                Command::BeginFeedback(ranges) => {
                    let [buffers, counters] = &**ranges;
                    let offsets = counters.each_ref().map(|counter| counter.read::<u32>(0).into());
                    pass.begin_feedback(buffers.clone(), offsets)?;
                }
                Command::EndFeedback(counters) => {
                    for (counter, offset) in
                        counters.iter().zip(pass.end_feedback()?.into_iter().flatten())
                    {
                        counter.write(0, offset as u32);
                    }
                }
                Command::ClearAttachment(clear) => pass.clear(clear)?,
                Command::BeginConditional { .. } | Command::EndConditional => {
                    self.run_anywhere(command)?
                }
                _ => {
                    self.totals += pass.flush()?;
                    self.run_anywhere(command)?;
                }
            }
        }
        self.views = 1;
        self.totals += pass.end()?;
        self.is_rendering = false;
        self.trace.end_pass();
        self.block_writes.refresh_after(rendering);
        Ok(())
    }

    fn draw<'pass>(
        &mut self,
        pass: &mut RenderPass<'pass>,
        list: &'a CommandList,
        inputs: &DrawInputs,
        range: DrawRange,
    ) -> Result<(), Stop>
    where
        'a: 'pass,
    {
        let draw = self.describe_draw(list, inputs, range)?;
        // SAFETY: a finished list's sets suit its programs, and the list outlives the pass.
        Ok(unsafe { pass.draw(&draw) }?)
    }

    fn draw_meshes<'pass>(
        &mut self,
        pass: &mut RenderPass<'pass>,
        list: &'a CommandList,
        inputs: &DrawInputs,
        draw_index: u32,
        grid: [u32; 3],
    ) -> Result<(), Stop>
    where
        'a: 'pass,
    {
        let draw =
            self.describe_draw(list, inputs, DrawRange { draw_index, ..DrawRange::default() })?;
        // SAFETY: as for `draw`.
        Ok(unsafe { pass.draw_meshes(&draw, grid) }?)
    }

    /// Also notes that the draw's pipeline may be running.
    #[inline(always)]
    fn describe_draw(
        &mut self,
        list: &'a CommandList,
        inputs: &DrawInputs,
        range: DrawRange,
    ) -> Result<Draw<'a>, Stop> {
        if self.engine.pool.is_cancelled() {
            return Err(Stop::Cancelled);
        }
        self.block_writes.note(list, inputs.shader);
        let (program, state) = &list.graphics[inputs.graphics as usize];
        let is_known = |suspect: &&dyn Display| std::ptr::addr_eq(*suspect, &**program);
        if self.suspects.len() <= MAX_SUSPECTS && !self.suspects.iter().any(is_known) {
            self.suspects.push(&**program);
        }
        let vertex_buffers =
            inputs.vertex_buffers.start as usize..inputs.vertex_buffers.end as usize;
        let indices = inputs.index_buffer.map(|index| &list.index_buffers[index as usize]);
        let draw = Draw {
            program: &program.program,
            name: &program.name,
            state,
            bindings: self.redirect(program.bindings(
                list,
                inputs.shader,
                self.trace.command_address(),
                self.engine,
            )),
            vertex_buffers: &list.vertex_buffers[vertex_buffers],
            indices: indices.map(|(memory, index_type)| (memory, *index_type)),
            range,
            counted: !self.active_queries.is_empty(),
        };
        self.trace.draw(&draw);
        Ok(draw)
    }
}
