//! Divides a launch into chunks, and a chunk into batches.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cranepipe_abi::{Bindings, Worker};
use cranepipe_codegen::{Code, Error};
use cranepipe_ir::ray::call::Table;
use cranepipe_shader::Stage;

use crate::frame::{Call, Frame};
use crate::words::{FixedWords, Words};
use crate::{LANES, Lanes, RayProgram, Region};

pub const MAX_INVOCATIONS: u32 = 1 << 30;

/// A batch is a square of this side, since its rays then stay together the longest. So is a chunk, of batches.
const SIDE: u32 = LANES.isqrt() as u32;
const CHUNK_SIDE: u32 = SIDE * SIDE;
const CHUNK_INVOCATIONS: u32 = CHUNK_SIDE * CHUNK_SIDE;

pub struct Launch<'a> {
    pub(crate) program: &'a RayProgram,
    pub(crate) bindings: &'a Bindings<'a>,
    /// By [`Table`].
    pub(crate) tables: [Region; 4],
    pub(crate) traversal: &'static Code,
    size: [u32; 3],
}

/// Generated code reads `ids` and `size`.
#[repr(C, align(64))]
pub struct Batch<'a> {
    pub ids: [[u32; LANES]; 3],
    pub size: [u32; 3],
    pub launch: &'a Launch<'a>,
    pub worker: Worker,
    pub scratch_end: u64,
}

impl Batch<'_> {
    pub fn is_cancelled(&self) -> bool {
        // SAFETY: `Launch::run` is promised a live flag.
        unsafe { &*(self.worker.cancel as *const AtomicU32) }.load(Relaxed) != 0
    }
}

impl<'a> Launch<'a> {
    /// `size` has at most [`MAX_INVOCATIONS`] in all.
    ///
    /// # Safety
    /// `bindings` are fit for the program's shaders, as those of a dispatch must be, and each table's
    /// `readable` bytes are so for as long as the launch lives.
    pub unsafe fn new(
        program: &'a RayProgram,
        bindings: &'a Bindings<'a>,
        tables: [Region; 4],
        size: [u32; 3],
    ) -> Result<Self, Error> {
        Ok(Self {
            program,
            bindings,
            tables,
            traversal: cranepipe_shader::traversal(LANES as u32)?,
            size,
        })
    }

    /// Whether the first table starts with the handle of one of the program's ray generation shaders.
    pub fn has_generator(&self) -> bool {
        let rows = blank_words();
        let words = Words { rows: &rows, bytes: 0 };
        // SAFETY: promised to `new`.
        let [group, ..] =
            unsafe { self.tables[0].look_up((self.program, Table::Generation), words, 1, |_| 0) };
        group.is_some_and(|group| group.stage(Stage::RayGeneration).is_some())
    }

    /// A launch that is too thin for squares is taken in the order of its ids.
    fn is_in_squares(&self) -> bool {
        self.size[0] >= SIDE && self.size[1] >= SIDE
    }

    pub fn chunks(&self) -> usize {
        let [width, height, depth] = self.size;
        if self.size.contains(&0) {
            0
        } else if self.is_in_squares() {
            (width.div_ceil(CHUNK_SIDE) * height.div_ceil(CHUNK_SIDE) * depth) as usize
        } else {
            (width * height * depth).div_ceil(CHUNK_INVOCATIONS) as usize
        }
    }

    /// Gives the lanes that are within the launch.
    fn place_batch(&self, chunk: u32, batch: u32, ids: &mut [[u32; LANES]; 3]) -> Lanes {
        let [width, height, depth] = self.size;
        if self.is_in_squares() {
            let [across, down] = [width, height].map(|side| side.div_ceil(CHUNK_SIDE));
            let x = chunk % across * CHUNK_SIDE + batch % SIDE * SIDE;
            let y = chunk / across % down * CHUNK_SIDE + batch / SIDE * SIDE;
            ids[0] = std::array::from_fn(|lane| x + lane as u32 % SIDE);
            ids[1] = std::array::from_fn(|lane| y + lane as u32 / SIDE);
            ids[2] = [chunk / (across * down); LANES];
        } else {
            let index = |lane| chunk * CHUNK_INVOCATIONS + batch * LANES as u32 + lane as u32;
            ids[0] = std::array::from_fn(|lane| index(lane) % width);
            ids[1] = std::array::from_fn(|lane| index(lane) / width % height);
            ids[2] = std::array::from_fn(|lane| index(lane) / (width * height));
        }
        let is_within =
            |lane: usize| (ids[0][lane] < width) & (ids[1][lane] < height) & (ids[2][lane] < depth);
        (0..LANES).fold(0, |lanes, lane| lanes | Lanes::from(is_within(lane)) << lane)
    }

    /// # Safety
    /// `worker` has a live cancel flag, and the program's scratch, which is this thread's alone.
    pub unsafe fn run(&self, chunk: usize, worker: Worker) {
        let scratch_end = worker.scratch + self.program.scratch_bytes as u64;
        let mut batch =
            Batch { ids: [[0; LANES]; 3], size: self.size, launch: self, worker, scratch_end };
        let rows = blank_words();
        let words = Words { rows: &rows, bytes: 0 };
        for number in 0..CHUNK_INVOCATIONS / LANES as u32 {
            let lanes = self.place_batch(chunk as u32, number, &mut batch.ids);
            let caller = &Frame {
                words,
                table: Region::default(),
                batch: &batch,
                groups: &[None; LANES],
                free_scratch: worker.scratch,
                nesting: 0,
                recursion: 0,
                delegated: Cell::default(),
            };
            let call = Call { caller, words, recursion: 0 };
            let groups = call.look_up(Table::Generation, lanes, |_| 0);
            call.run(Stage::RayGeneration, Table::Generation, &groups, lanes);
        }
    }
}

/// What a ray generation shader is called with.
fn blank_words() -> FixedWords {
    std::array::from_fn(|_| Cell::default())
}
