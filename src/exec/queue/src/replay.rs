//! Runs the commands of one submission, in order.

mod rendering;

use std::cell::OnceCell;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use cranepipe_abi::{Bindings, Descriptors};
use cranepipe_draw::{Counters, DrawError, MAX_STREAMS, Renderer, Statistic};
use cranepipe_host::stats::{self, Activity};
use cranepipe_memory::SetReader;
use cranepipe_shader::check;
use cranepipe_shader::check::tracking::Touch;
use cranepipe_structure::{Access, Context, StructureCommand};
use smallvec::SmallVec;
use typed_arena::Arena;

use crate::block_writes::BlockWrites;
use crate::dispatch::dispatch;
use crate::order::{Obstacle, Ticket};
use crate::rays::trace_rays;
use crate::trace::Trace;
use crate::{
    Command, CommandList, DeviceLost, Engine, FinishedList, Groups, Named, QueryPool, ShaderInputs,
};

/// How many of a render pass's pipelines a message names.
const MAX_SUSPECTS: usize = 4;

pub(crate) fn replay(
    engine: &Engine,
    queue: usize,
    ticket: Ticket,
    renderer: &mut Renderer,
    lists: &[Arc<FinishedList>],
) -> Result<(), DeviceLost> {
    let redirected = OnceCell::new();
    let mut replay = Replay {
        engine,
        queue,
        lists,
        cursor: lists.iter().rev().map(|list| start_of(list)).collect(),
        is_skipping: false,
        views: 1,
        totals: Counters::default(),
        active_queries: Vec::new(),
        suspects: SmallVec::new(),
        is_rendering: false,
        set_reader: Some(start_reading(engine, lists)?),
        redirected: &redirected,
        block_writes: BlockWrites::new(engine),
        trace: Trace::new(engine, queue, ticket),
    };
    for finished in lists {
        replay.block_writes.enter(finished.list());
    }
    engine.watchdog.start(queue, Duration::ZERO, &engine.pool);
    let outcome = engine.pool.timed(|| replay.run(renderer));
    let used = engine.watchdog.stop(queue, &engine.pool);
    replay.trace.end_command();
    if check::enabled() {
        check::flush();
    }
    let outcome = engine.pool.failure().map_or(outcome, |cause| Err(Stop::Failed(cause.into())));
    match outcome {
        Err(Stop::Failed(cause)) => engine.lose(format_args!("{cause}{}", replay.whereabouts())),
        Err(Stop::Cancelled) => {
            if !engine.watchdog.is_too_long(used) {
                // Another queue is to blame, and can say better what it was running.
                engine.sleep_until(Duration::from_secs(1), &|| false, &mut || {})?;
            }
            engine.lose(format_args!("{}{}", engine.watchdog.complaint(), replay.whereabouts()));
        }
        Ok(()) => {}
    }
    engine.status()
}

fn start_reading<'a>(
    engine: &'a Engine,
    lists: &[Arc<FinishedList>],
) -> Result<SetReader<'a>, DeviceLost> {
    engine.set_gate.start_reading(lists).map_err(|_| {
        engine
            .lose("out of memory for a copy of a descriptor set that another submission is using");
        DeviceLost
    })
}

/// Why a replay ends early.
enum Stop {
    /// By the watchdog, or because the device is already lost.
    Cancelled,
    Failed(String),
}

impl From<DeviceLost> for Stop {
    fn from(_: DeviceLost) -> Self {
        Self::Cancelled
    }
}

impl From<DrawError> for Stop {
    fn from(error: DrawError) -> Self {
        match error {
            DrawError::Cancelled => Self::Cancelled,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// A list, and its commands that have yet to run.
type Position<'a> = (&'a CommandList, std::slice::Iter<'a, Command>);

fn start_of(finished: &FinishedList) -> Position<'_> {
    (finished.list(), finished.list().commands.iter())
}

/// A query that has begun and not yet ended.
struct ActiveQuery<'a> {
    pool: &'a Arc<QueryPool>,
    query: u32,
    stream: usize,
    totals_at_begin: Counters,
}

struct Replay<'a> {
    engine: &'a Engine,
    queue: usize,
    lists: &'a [Arc<FinishedList>],
    /// The lists that have commands left. The last is the current one.
    cursor: SmallVec<[Position<'a>; 4]>,
    /// Set while conditional rendering discards draws and dispatches.
    is_skipping: bool,
    /// The views of the current render pass, each of which takes a query.
    views: u32,
    totals: Counters,
    active_queries: Vec<ActiveQuery<'a>>,
    /// The pipelines that may be running.
    suspects: SmallVec<[&'a dyn Display; MAX_SUSPECTS]>,
    is_rendering: bool,
    /// Keeps the descriptors that shaders see from changing. `None` only while no shader can run.
    set_reader: Option<SetReader<'a>>,
    /// Bindings that name the reader's own copies of sets.
    redirected: &'a OnceCell<Arena<Descriptors>>,
    block_writes: BlockWrites<'a>,
    trace: Trace<'a>,
}

impl<'a> Replay<'a> {
    /// The next command, with secondary command buffers entered.
    fn next(&mut self) -> Result<Option<(&'a CommandList, &'a Command)>, Stop> {
        while let Some((list, commands)) = self.cursor.last_mut() {
            if self.engine.pool.is_cancelled() {
                return Err(Stop::Cancelled);
            }
            match commands.next() {
                None => drop(self.cursor.pop()),
                Some(Command::Execute(inner)) => {
                    self.block_writes.enter(inner.list());
                    self.cursor.push(start_of(inner));
                }
                Some(command) => return Ok(Some((list, command))),
            }
        }
        Ok(None)
    }

    fn run(&mut self, renderer: &mut Renderer) -> Result<(), Stop> {
        let pool = &self.engine.pool;

        while let Some((list, command)) = self.next()? {
            self.suspects.clear();
            let rest = self.cursor.last().map_or(&[][..], |(_, rest)| rest.as_slice());
            self.trace.look_ahead(command, rest);
            match command {
                Command::Transfer(transfer) => {
                    self.trace.transfer(transfer);
                    stats::timed(Activity::Transfers, || transfer.run(pool))
                }
                Command::Dispatch { program, inputs, groups } if !self.is_skipping => {
                    self.trace.dispatch(program.program.shader(), groups);
                    let (base, count) = match groups {
                        Groups::Direct { base, count } => (*base, *count),
                        Groups::Indirect(parameters) => ([0; 3], parameters.read(0)),
                    };
                    let bindings = &self.start(program, list, *inputs);
                    let invocations = dispatch(pool, program, bindings, base, count)
                        .map_err(|error| Stop::Failed(error.to_string()))?;
                    self.totals.add(Statistic::ComputeInvocations, invocations);
                }
                Command::Structure(command) => self.run_structure_command(command)?,
                Command::TraceRays { program, inputs, rays } => {
                    let directory = &*self.engine.set_gate.directory;
                    self.trace.begin_named("vkCmdTraceRaysKHR");
                    let bindings = &self.start(program, list, *inputs);
                    let launch =
                        rays.resolve(directory, |memory| self.trace.read_parameters(memory));
                    launch
                        .and_then(|launch| trace_rays((pool, directory), program, bindings, launch))
                        .map_err(Stop::Failed)?;
                }
                Command::BeginRendering(rendering) => self.render(renderer, rendering)?,
                _ => self.run_anywhere(command)?,
            }
        }
        self.block_writes.refresh();
        if pool.is_cancelled() { Err(Stop::Cancelled) } else { Ok(()) }
    }

    /// Notes that a dispatch or a launch of rays is about to run, and gives its bindings.
    #[inline]
    fn start<Program: Display>(
        &mut self,
        program: &'a Named<Program>,
        list: &'a CommandList,
        inputs: ShaderInputs,
    ) -> Bindings<'a> {
        self.suspects.push(program);
        self.block_writes.note(list, inputs);
        self.redirect(program.bindings(list, inputs, self.trace.command_address(), self.engine))
    }

    fn run_structure_command(&mut self, command: &StructureCommand) -> Result<(), Stop> {
        let watcher = self.trace.begin_named(command.name()).map(|running| {
            |access, bytes| {
                running
                    .touch(if access == Access::Read { Touch::Read } else { Touch::Write }, bytes)
            }
        });
        let context = Context {
            pool: &self.engine.pool,
            directory: &self.engine.set_gate.directory,
            watcher: watcher.as_ref().map(|watcher| watcher as _),
        };
        stats::timed(Activity::Transfers, || command.run(context))
            .map_err(|error| Stop::Failed(format!("{} {error}", command.name())))
    }

    #[inline]
    fn redirect(&self, bindings: Bindings<'a>) -> Bindings<'a> {
        match self.set_reader.as_ref().and_then(|reader| reader.redirect(bindings.descriptors)) {
            Some(own) => Bindings {
                descriptors: self.redirected.get_or_init(Arena::new).alloc(own),
                ..bindings
            },
            None => bindings,
        }
    }

    /// Runs a command that means the same inside a render pass and outside. Those that are on the
    /// wrong side of one come here too, and do nothing.
    fn run_anywhere(&mut self, command: &'a Command) -> Result<(), Stop> {
        let engine = self.engine;
        let per_view = |query: &u32| *query..query.saturating_add(self.views);
        match command {
            Command::Barrier => {
                self.block_writes.refresh();
                self.trace.barrier();
            }
            Command::SetEvent(event) => {
                engine.signal_from_queue(self.queue, self.trace.position(), &[event.point()]);
                engine.notify();
            }
            Command::ResetEvent(event) => event.reset(),
            Command::WaitForEvent(event) => {
                self.block_writes.refresh();
                self.wait_out(Obstacle::Point(event.point()))?;
                self.trace.pass_event(event.point());
            }
            Command::BeginConditional { predicate, inverted } => {
                self.is_skipping = (predicate.read::<u32>(0) == 0) != *inverted;
            }
            Command::EndConditional => self.is_skipping = false,
            Command::BeginQuery(pool, query, stream) => self.active_queries.push(ActiveQuery {
                pool,
                query: *query,
                stream: *stream as usize % MAX_STREAMS,
                totals_at_begin: self.totals,
            }),
            Command::EndQuery(pool, query) => {
                let is_this = |active: &mut ActiveQuery<'_>| {
                    Arc::ptr_eq(active.pool, pool) && active.query == *query
                };
                let active = self.active_queries.extract_if(.., is_this).last();
                let (stream, begin) = active
                    .map_or((0, self.totals), |active| (active.stream, active.totals_at_begin));
                pool.finish_counts(per_view(query), stream, &begin, &self.totals);
                engine.notify();
            }
            Command::WriteTimestamp(pool, query) => {
                pool.finish_timestamps(per_view(query));
                engine.notify();
            }
            Command::QueryStructure(pool, query, structure) => {
                pool.finish_property(*query, structure);
                engine.notify();
            }
            Command::ResetQueries(pool, queries) => pool.reset(queries.clone()),
            Command::CopyQueryResults(pool, request, to) => {
                if request.flags.contains(vk::QueryResultFlags::WAIT) {
                    self.wait_out(Obstacle::Queries(pool.clone(), request.queries.clone()))?;
                }
                self.trace.begin_named("vkCmdCopyQueryPoolResults");
                pool.write_results(request, &mut |offset, bytes| {
                    self.trace.write(&to.slice(offset, bytes.len() as u64));
                    to.write_bytes(offset, bytes);
                });
            }
            _ => {}
        }
        Ok(())
    }

    /// The time spent here does not count towards the time-out.
    fn wait_out(&mut self, obstacle: Obstacle) -> Result<(), DeviceLost> {
        if obstacle.is_gone() {
            return Ok(());
        }
        let engine = self.engine;
        let used = engine.watchdog.stop(self.queue, &engine.pool);
        // The application may update sets before it sets an event. But a render pass's plans still
        // rest on what the sets held.
        if !self.is_rendering {
            self.set_reader = None;
        }
        let outcome = engine.wait_out(self.queue, obstacle);
        if self.set_reader.is_none() {
            self.set_reader = Some(start_reading(engine, self.lists)?);
        }
        engine.watchdog.start(self.queue, used, &engine.pool);
        outcome
    }

    fn whereabouts(&self) -> String {
        let mut names: Vec<_> =
            self.suspects.iter().take(MAX_SUSPECTS).map(ToString::to_string).collect();
        names.dedup();
        if self.suspects.len() > MAX_SUSPECTS {
            names.push("a later one".into());
        }
        if names.is_empty() { String::new() } else { format!(", in {}", names.join(" or ")) }
    }
}
