//! Carries out a script's commands in order.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use ash::vk::DescriptorType as Type;

use super::bindings::Bindings;
use super::engine::Engine;
use super::expect;
use super::requirements::require;
use super::script::{Command, Expectation, Line, Work};
use crate::picture::Picture;

/// A script stops after this many failed expectations.
const MAX_FAILURES: usize = 20;

/// What went wrong in a script that may still be running.
#[derive(Default)]
pub struct Failures {
    pub errors: Vec<anyhow::Error>,
    pub pictures: Vec<Picture>,
}

impl Engine<'_> {
    /// A failed expectation goes to `failures` and the script carries on; any other error ends it.
    pub fn run(&mut self, commands: &[(Line, Command)], failures: &mut Failures) -> Result<()> {
        for (line, command) in commands {
            if failures.errors.len() >= MAX_FAILURES {
                break;
            }
            let result = match *command {
                Command::Repeat(count, ref body) => {
                    for _ in 0..count {
                        self.run(body, failures)?;
                    }
                    Ok(())
                }
                Command::Expect(buffer, ref expectation) => {
                    self.expect(*line, buffer, expectation, failures)
                }
                Command::Run { pipeline, ref work, timed } => {
                    let start = Instant::now();
                    let result = self.run_pipeline(pipeline, work);
                    if timed {
                        let milliseconds = 1e3 * start.elapsed().as_secs_f64();
                        (self.log)(&format!("{line} took {milliseconds:.3} ms"));
                    }
                    result
                }
                Command::SetClearValue(pipeline, value) => {
                    self.clear_values[pipeline].set(value);
                    Ok(())
                }
                Command::Clear(pipeline) => self.clear(pipeline),
                Command::Copy { from, to } => self.copy(from, to),
            };
            result.context(*line)?;
        }
        Ok(())
    }

    fn expect(
        &self,
        line: Line,
        buffer: usize,
        expectation: &Expectation,
        failures: &mut Failures,
    ) -> Result<()> {
        if let Some(mismatch) = expect::check(&self.memory, buffer, expectation)? {
            failures.errors.push(anyhow!(mismatch.message).context(line));
            if failures.pictures.is_empty() {
                failures.pictures = mismatch.pictures;
            }
        }
        Ok(())
    }

    fn copy(&mut self, from: usize, to: usize) -> Result<()> {
        let source = &self.memory[from];
        let target = &self.memory[to];
        let one = source.name();
        let other = target.name();
        ensure!(source.layout() == target.layout(), "`{one}` and `{other}` differ in type");
        // An image has a fixed size, and any other buffer takes that of the source.
        let has_same_size = target.bytes.len() == source.bytes.len()
            && source.extent.is_none_or(|_| source.extent == target.extent);
        ensure!(target.extent.is_none() || has_same_size, "`{one}` and `{other}` differ in size");
        let bytes = source.bytes.clone();
        let extent = source.extent;
        self.memory[to].replace(bytes, extent);
        Ok(())
    }

    fn run_pipeline(&mut self, index: usize, work: &Work) -> Result<()> {
        let pipeline = &self.script.pipelines[index];
        let bindings = self.bindings(pipeline)?;
        match work {
            Work::Dispatch(groups) => self.dispatch(index, &bindings, *groups)?,
            Work::Draw(draw) => self.draw(index, &bindings, draw)?,
        }
        for descriptors in &pipeline.descriptors {
            for buffer in descriptors.elements.iter().filter_map(|element| element.buffer) {
                match descriptors.kind {
                    Type::STORAGE_BUFFER
                    | Type::STORAGE_BUFFER_DYNAMIC
                    | Type::STORAGE_TEXEL_BUFFER => {
                        self.memory[buffer].fetch_buffer();
                    }
                    Type::STORAGE_IMAGE => self.memory[buffer].fetch_image()?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, index: usize, bindings: &Bindings, groups: [u32; 3]) -> Result<()> {
        let limits = self.gpu.properties().limits.max_compute_work_group_count;
        for (count, limit) in groups.into_iter().zip(limits) {
            require(count <= limit, format_args!("dispatches of {count} workgroups"))?;
        }
        if !self.pipelines.contains_key(&(index, None)) {
            let pipeline = self.gpu.compute_pipeline(&self.stages[index][0], &bindings.sets())?;
            self.pipelines.insert((index, None), pipeline);
        }
        self.gpu.run(|commands| {
            bindings.record(commands, &self.pipelines[&(index, None)]);
            commands.dispatch(groups);
        })
    }
}
