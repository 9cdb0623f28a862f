//! Tells check mode what each command of a submission is, and what it reaches without a shader.
//!
//! Outside check mode every method does nothing.

use cranepipe_draw::{Draw, Rendering, WrittenAttachments};
use cranepipe_host::Alone;
use cranepipe_memory::MemoryRange;
use cranepipe_shader::Shader;
use cranepipe_shader::check::tracking::{
    Clock, Grid, Position, RunningCommand, Touch, Work, leaves_stamps,
};
use cranepipe_shader::check::{Kind, UNWRITTEN};

use crate::order::Ticket;
use crate::{Command, Engine, Groups, IndirectDraws, TimelinePoint, Transfer};

const WORD_BYTES: u64 = 4;

pub(crate) struct Trace<'a> {
    engine: &'a Engine,
    queue: usize,
    /// That of the next command.
    position: Position,
    command: Option<Box<RunningCommand>>,
    pass: Option<Pass<'a>>,
    precedes_barrier: bool,
}

struct Pass<'a> {
    rendering: &'a Rendering,
    written: WrittenAttachments,
    /// Set from the first draw whose shaders write memory.
    alone: Option<Alone>,
}

impl<'a> Trace<'a> {
    pub fn new(engine: &'a Engine, queue: usize, ticket: Ticket) -> Self {
        let command = engine.tracker.clone().map(|tracker| RunningCommand::new(tracker, queue));
        Self {
            engine,
            queue,
            position: Position::start_of(ticket),
            command,
            pass: None,
            precedes_barrier: false,
        }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// For [`cranepipe_abi::Bindings::command`].
    #[inline]
    pub fn command_address(&self) -> u64 {
        self.command.as_deref().map_or(0, |command| std::ptr::from_ref(command) as u64)
    }

    /// Before a command outside a render pass, which `rest` follows in its list.
    #[inline]
    pub fn look_ahead(&mut self, command: &Command, rest: &[Command]) {
        if self.command.is_some() {
            let next = match command {
                Command::BeginRendering(_) => {
                    rest.iter().skip_while(|later| !matches!(later, Command::EndRendering)).nth(1)
                }
                _ => rest.first(),
            };
            self.precedes_barrier = matches!(next, Some(Command::Barrier));
        }
    }

    fn begin(
        &mut self,
        work: impl FnOnce() -> Work,
        grid: Option<Grid>,
    ) -> Option<&RunningCommand> {
        let command = self.command.as_deref_mut()?;
        command.begin(work(), self.position, grid, self.precedes_barrier);
        self.position.command += 1;
        Some(command)
    }

    pub fn end_command(&mut self) {
        if let Some(command) = &mut self.command {
            command.end();
        }
    }

    /// A render pass must have been flushed.
    pub fn barrier(&mut self) {
        let known = Clock::default().advanced(self.queue, self.position);
        self.engine.queue_sees(self.queue, known, &[]);
        self.split_pass();
    }

    /// A render pass must have been flushed.
    pub fn pass_event(&mut self, event: TimelinePoint) {
        self.engine.queue_sees(self.queue, Clock::default(), &[event]);
        self.split_pass();
    }

    fn split_pass(&mut self) {
        if self.pass.is_some() {
            self.begin(|| Work::RenderPass, None);
        }
    }

    pub fn transfer(&mut self, transfer: &Transfer) {
        if let Some(command) = self.begin_named(transfer.name()) {
            let read = |bytes| command.touch(Touch::Read, bytes);
            transfer.footprint(&read, &|bytes| command.touch(Touch::Write, bytes));
        }
    }

    /// Begins a command that reports know by its name.
    pub fn begin_named(&mut self, name: &'static str) -> Option<&RunningCommand> {
        self.begin(|| Work::Named(name), None)
    }

    pub fn read_parameters(&self, parameters: &MemoryRange) {
        if let Some(command) = &self.command {
            read_parameters(command, parameters, zero_if_unwritten(parameters));
        }
    }

    pub fn write(&self, range: &MemoryRange) {
        if let Some(command) = &self.command {
            command.touch(Touch::Write, range.addresses());
        }
    }

    #[inline]
    pub fn dispatch(&mut self, shader: &Shader, groups: &Groups) {
        if self.command.is_none() {
            return;
        }
        let (base, count, indirect) = match groups {
            Groups::Direct { base, count } => (*base, *count, None),
            Groups::Indirect(buffer) => {
                let parameters = buffer.slice(0, 3 * WORD_BYTES);
                let was_unwritten = zero_if_unwritten(&parameters);
                ([0; 3], parameters.read(0), Some((parameters, was_unwritten)))
            }
        };
        let grid = Grid {
            base,
            count,
            invocations_in_each: shader.ir.workgroup_size.iter().product(),
            has_barriers: shader.has_barriers,
        };
        let grid = shader.writes_memory.then_some(grid);
        let command = self.begin(|| Work::Dispatch(shader.identity.clone()), grid);
        if let Some((command, (parameters, was_unwritten))) = command.zip(indirect) {
            read_parameters(command, &parameters, was_unwritten);
        }
    }

    pub fn begin_pass(&mut self, rendering: &'a Rendering) {
        if self.begin(|| Work::RenderPass, None).is_some() {
            self.pass = Some(Pass { rendering, written: Default::default(), alone: None });
        }
    }

    /// Before draws whose parameters each have this many words.
    pub fn read_indirect(&self, draws: &IndirectDraws, words: u64) {
        if self.command.is_none() {
            return;
        }
        if let Some(count) = &draws.count {
            self.read_parameters(&count.slice(0, WORD_BYTES));
        }
        for (index, []) in draws.read::<0>() {
            let offset = u64::from(index) * u64::from(draws.stride);
            self.read_parameters(&draws.parameters.slice(offset, words * WORD_BYTES));
        }
    }

    #[inline]
    pub fn draw(&mut self, draw: &Draw<'_>) {
        let (Some(pass), Some(command)) = (&mut self.pass, &self.command) else { return };
        if leaves_stamps() {
            pass.written.add(draw);
            if draw.program.writes_memory() {
                pass.alone.get_or_insert_with(Alone::begin);
            }
            let indices = |bytes| command.touch(Touch::Indices, bytes);
            draw.visit_inputs(&indices, &|bytes| command.touch(Touch::Vertices, bytes));
        }
    }

    pub fn end_pass(&mut self) {
        if let (Some(pass), Some(command)) = (self.pass.take(), &self.command) {
            pass.written.visit(pass.rendering, &|bytes| command.touch(Touch::Attachment, bytes));
        }
    }
}

/// The fill pattern would ask for billions of invocations, where outside check mode there are none.
fn zero_if_unwritten(parameters: &MemoryRange) -> bool {
    let mut was_unwritten = false;
    for offset in (0..parameters.size()).step_by(WORD_BYTES as usize) {
        if Kind::Uninitialised.is_on() && parameters.read::<u32>(offset) == UNWRITTEN {
            parameters.write(offset, 0u32);
            was_unwritten = true;
        }
    }
    was_unwritten
}

fn read_parameters(command: &RunningCommand, parameters: &MemoryRange, was_unwritten: bool) {
    command.touch(Touch::Parameters, parameters.addresses());
    if was_unwritten {
        command.report_unwritten_parameters();
    }
}
