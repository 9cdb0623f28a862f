//! Finds each lane's shader group in a shader binding table.

use cranepipe_ir::ray::call::{self, Table, fault};

use crate::words::Words;
use crate::{Group, HANDLE_BYTES, LANES, Lanes, RayProgram, each_lane};

/// One part of a shader binding table.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Region {
    /// Zero if the program gave none.
    pub address: u64,
    /// The bytes of memory from there on. Programs get `size` wrong, and GPUs do not mind.
    pub readable: u32,
    pub size: u64,
    pub stride: u64,
}

/// `None` for a lane that has no shaders.
pub type Groups<'a> = [Option<&'a Group>; LANES];

impl Region {
    /// The group of a record, the offset of its data, and what is wrong with it.
    ///
    /// # Safety
    /// `readable` must be true.
    unsafe fn record<'a>(
        &self,
        program: &'a RayProgram,
        index: u32,
    ) -> (Option<&'a Group>, u32, u32) {
        let start = self.stride.saturating_mul(index.into());
        let data = start.saturating_add(HANDLE_BYTES as u64);
        if self.address == 0 {
            return (None, 0, fault::NONE);
        }
        if data > self.readable.into() {
            return (None, 0, fault::STRAY_INDEX);
        }
        // SAFETY: the handle ends within the readable bytes.
        let name = unsafe { ((self.address + start) as *const u128).read_unaligned() };
        let group = program.group(name);
        let problem = match group {
            _ if start > 0 && data > self.size => fault::STRAY_INDEX,
            None if name != 0 => fault::UNKNOWN_HANDLE,
            _ => fault::NONE,
        };
        (group, data as u32, problem)
    }

    /// Also tells the call where each lane's record is, and any fault.
    ///
    /// # Safety
    /// `readable` must be true.
    #[inline]
    pub(crate) unsafe fn look_up<'a>(
        &self,
        (program, table): (&'a RayProgram, Table),
        words: Words<'_>,
        lanes: Lanes,
        index_of: impl Fn(usize) -> u32,
    ) -> Groups<'a> {
        let mut groups = [None; LANES];
        let mut latest = None;
        for lane in each_lane(lanes) {
            let index = index_of(lane);
            let (group, data, problem) = match latest {
                Some((known, record)) if known == index => record,
                // SAFETY: the caller's promise.
                _ => latest.insert((index, unsafe { self.record(program, index) })).1,
            };
            groups[lane] = group;
            words.set(call::RECORD, lane, data);
            if problem != fault::NONE {
                for (word, value) in (call::FAULT..).zip([problem, table as u32, index]) {
                    words.set(word, lane, value);
                }
            }
        }
        groups
    }
}
