//! One running shader, and the calls that it makes to others.

use std::cell::Cell;
use std::time::{Duration, Instant};

use cranepipe_abi::{Worker, shader_abi};
use cranepipe_host::fail_work;
use cranepipe_ir::ray::call::{self, Table};
use cranepipe_shader::Stage;

use crate::launch::Batch;
use crate::table::{Groups, Region};
use crate::words::{FixedWords, ROW_BYTES, Words};
use crate::{Lanes, MAX_NESTING, MAX_RECURSION, RayStage, each_lane};

/// For the host's part of a call, the traversal, and the routines that sample textures.
const SPARE_STACK: usize = 256 << 10;
const BORROWED_STACK: usize = 8 << 20;

/// Generated code reads `words`, `table` and `batch`.
#[repr(C)]
pub struct Frame<'a> {
    /// Those that the shader was called with.
    pub words: Words<'a>,
    /// Where the shader was found.
    pub table: Region,
    pub batch: &'a Batch<'a>,
    /// Each lane's. An intersection shader's reports go to the any-hit shader of the same group.
    pub groups: &'a Groups<'a>,
    /// Where the scratch of a shader that this one calls starts.
    pub free_scratch: u64,
    pub nesting: u32,
    /// How many rays are under way.
    pub recursion: u32,
    /// If executions are counted, the time that the shaders which it called took.
    pub delegated: Cell<Duration>,
}

/// A call that a shader is making.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub caller: &'a Frame<'a>,
    pub words: Words<'a>,
    pub recursion: u32,
}

impl<'a> Call<'a> {
    pub fn look_up(
        self,
        table: Table,
        lanes: Lanes,
        index_of: impl Fn(usize) -> u32,
    ) -> Groups<'a> {
        let launch = self.caller.batch.launch;
        // SAFETY: whoever made the launch vouches for its tables.
        unsafe {
            launch.tables[table as usize].look_up(
                (launch.program, table),
                self.words,
                lanes,
                index_of,
            )
        }
    }

    /// Runs the groups' shaders of one kind, each once, in the order of their first lanes.
    #[inline]
    pub fn run(self, kind: Stage, table: Table, groups: &Groups<'a>, lanes: Lanes) {
        let mut stages = [None; crate::LANES];
        let mut waiting = 0;
        for lane in each_lane(lanes) {
            stages[lane] = groups[lane].and_then(|group| group.stage(kind));
            waiting |= Lanes::from(stages[lane].is_some()) << lane;
        }
        while let Some(stage) = each_lane(waiting).next().and_then(|lane| stages[lane]) {
            let is_same =
                |lane: &usize| stages[*lane].is_some_and(|other| std::ptr::eq(other, stage));
            let sharers =
                each_lane(waiting).filter(is_same).fold(0, |lanes, lane| lanes | 1 << lane);
            waiting ^= sharers;
            self.enter(stage, table, groups, sharers);
        }
    }

    fn enter(self, stage: &RayStage, table: Table, groups: &Groups<'a>, lanes: Lanes) {
        let Frame { batch, free_scratch, nesting, .. } = *self.caller;
        let scratch_end = free_scratch + stage.scratch_bytes() as u64;
        if batch.is_cancelled() {
            return;
        }
        if nesting >= MAX_NESTING || scratch_end > batch.scratch_end {
            return fail_work(format_args!("shaders call each other more than {nesting} deep"));
        }
        let frame = Frame {
            words: self.words,
            table: batch.launch.tables[table as usize],
            batch,
            groups,
            free_scratch: scratch_end,
            nesting: nesting + 1,
            recursion: self.recursion,
            delegated: Cell::default(),
        };
        let timed = stage.shader.account.map(|account| (account, Instant::now()));
        let worker = Worker { scratch: free_scratch, ..batch.worker };
        let parameters =
            [&raw const *batch.launch.bindings as u64, &raw const frame as u64, lanes.into(), 0];
        // SAFETY: these are the parameters that `stage` reads, and the scratch is free and large enough.
        let run = || unsafe { stage.code.call(&worker, parameters) };
        // A shader that is short of stack runs on a new stretch, so no thread's stack limits the depth.
        let needed = SPARE_STACK + stage.most_frame_bytes();
        stacker::maybe_grow(needed, needed + BORROWED_STACK, run);
        if let Some((account, started)) = timed {
            let time = started.elapsed();
            account.charge(time.saturating_sub(frame.delegated.get()));
            self.caller.delegated.update(|sum| sum + time);
        }
    }

    /// # Safety
    /// The arguments are those that a shader's function passes: its own frame, and `count` rows of words.
    unsafe fn from_shader(frame: u64, words: u64, count: u64) -> Self {
        // SAFETY: the caller's promise. The translator gives every call the fixed words.
        let (caller, rows) =
            unsafe { (&*(frame as *const Frame<'a>), &*(words as *const FixedWords)) };
        Self {
            caller,
            words: Words { rows, bytes: count as u32 * ROW_BYTES },
            recursion: caller.recursion,
        }
    }
}

shader_abi! {
    /// # Safety
    /// As for [`Call::from_shader`].
    pub unsafe fn trace(_: *const Worker, _: *mut u32, frame: u64, words: u64, count: u64, lanes: u64) {
        // SAFETY: the caller's promise.
        let call = unsafe { Call::from_shader(frame, words, count) };
        if call.recursion < MAX_RECURSION {
            Call { recursion: call.recursion + 1, ..call }.trace(lanes as Lanes);
        } else if lanes != 0 {
            fail_work(format_args!("rays recurse more than {MAX_RECURSION} deep, the device's limit"));
        }
    }
}

shader_abi! {
    /// # Safety
    /// As for [`Call::from_shader`].
    pub unsafe fn execute(_: *const Worker, _: *mut u32, frame: u64, words: u64, count: u64, lanes: u64) {
        // SAFETY: the caller's promise.
        let call = unsafe { Call::from_shader(frame, words, count) };
        let groups = call.look_up(Table::Callable, lanes as Lanes, |lane| call.words.get(call::INDEX, lane));
        call.run(Stage::Callable, Table::Callable, &groups, lanes as Lanes);
    }
}

shader_abi! {
    /// # Safety
    /// `frame` is that of a running intersection shader.
    pub unsafe fn report(_: *const Worker, _: *mut u32, frame: u64, _: u64, attributes: u64, lanes: u64) {
        // SAFETY: the caller's promise.
        let caller = unsafe { &*(frame as *const Frame<'_>) };
        let call = Call { caller, words: caller.words, recursion: caller.recursion };
        call.judge(caller.groups, attributes as u32, lanes as Lanes);
    }
}
