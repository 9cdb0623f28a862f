//! Gathers a dispatch's atomic float sums in each worker's own memory, and adds them to the buffers
//! when it ends. A locked addition costs tens of times a plain one, and more when cores share a line.
//!
//! A worker's partial sums mirror each buffer word for word. Programs keep other data in the same
//! buffers, and may bind them twice, so every other access first looks there for terms that are
//! still pending, and settles them.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cranepipe_abi::{Bindings, BufferSlot};
use cranepipe_host::sync::{Mutex, PerProcess};
use cranepipe_ir::{
    Access, AtomicOp, Binding, Bounds, Builder, Function, Int, Memory, Op, ShaderOp, Sharing, Type,
    Typed, Value, Values, rewrite,
};
use cranepipe_shader::{DescriptorKind, Shader};
use rustc_hash::FxHashMap;

use crate::tallies::reaches_memory_only_by_plain_buffers;

/// Each one adds a test to every other access.
const MOST_BUFFERS: usize = 4;
/// Merging reads all of a buffer's mirror, which must cost less than the locks that it saves.
const MOST_BYTES_FOR_EACH_INVOCATION: u64 = 512;
const LARGEST_BYTES: u32 = 64 << 20;
/// Of mirrors that wait for the next dispatch. Only their pages that took sums use memory.
const MOST_SPARE_BYTES: usize = 256 << 20;
/// A vector load may read this far past a region.
const SLACK_WORDS: usize = 8;
/// Merging skips this many words at once if they are all zero.
const MERGED_RUN: usize = 64;
const WORD: u32 = size_of::<u32>() as u32;

/// All zeros. Fresh memory would be too, but its page faults would cost more than a small dispatch.
static SPARE_MIRRORS: PerProcess<Mutex<Vec<Vec<u32>>>> = PerProcess::new(Mutex::default);

/// What generated code is told of one buffer.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Region {
    buffer: u64,
    mirror: u64,
    size: u32,
}

/// The buffers that a shader accumulates into, or none if its sums cannot be put off.
pub fn summed_buffers(shader: &Shader) -> Vec<Binding> {
    // After any of these, another workgroup could rely on seeing the sums so far.
    let orders_accesses = shader.ir.synchronises_by_atomics
        || shader.ir.uses(|op| matches!(op, Op::Fence | Op::KeepOrder));
    if orders_accesses || !reaches_memory_only_by_plain_buffers(shader) {
        return Vec::new();
    }
    let mut bindings_of_bases = FxHashMap::default();
    // `None` stands for a buffer that is chosen at run time.
    let mut summed = BTreeSet::new();
    shader.ir.function.body.for_each_instruction(&mut |instruction| match instruction.op {
        Op::Shader(ShaderOp::Buffer(binding)) => {
            bindings_of_bases.insert(instruction.results[0], binding);
        }
        Op::Atomic(AtomicOp::FAccumulate, _) => {
            summed.insert(bindings_of_bases.get(&instruction.args[0]).copied());
        }
        _ => {}
    });
    let summed: Option<Vec<Binding>> = summed.into_iter().collect();
    summed.filter(|summed| summed.len() <= MOST_BUFFERS).unwrap_or_default()
}

/// Sends the sums of a stage's function to mirrors. Its parameter `regions` is what
/// [`PartialSums::lend`] gives for `count` buffers.
pub fn put_off_sums(function: &Function, regions: u8, count: usize) -> Function {
    rewrite(function, |builder, op, args, types| {
        let (access, elements) = match op {
            Op::Load(access) => (access, types.len()),
            Op::Store(access) => (access, args.len() - 3),
            Op::Atomic(_, access) => (access, 1),
            _ => return None,
        };
        if access.sharing != Sharing::Shared || access.bounds != Bounds::Checked {
            return None;
        }
        let table = Memory::trusted(builder.parameter(regions), Sharing::Constant);
        let mirrors = (0..count).map(|index| Mirror::read(table, index));
        if let Op::Atomic(AtomicOp::FAccumulate, _) = op {
            return Some(accumulate(builder, mirrors, args));
        }
        for mirror in mirrors {
            mirror.settle(args, access, elements as u32);
        }
        None
    })
}

/// `args` are those of the atomic.
fn accumulate<'b>(
    builder: &'b Builder,
    mirrors: impl Iterator<Item = Mirror<'b>>,
    args: &[Value],
) -> Values {
    let [buffer, offset, size] = [0, 1, 2].map(|index| Int(builder, args[index]));
    let mut target = Memory::checked(builder.u64(0), builder.u32(0), Sharing::Worker);
    // Two bindings may start at one address, and then the longer mirror serves both.
    for mirror in mirrors {
        let is_its = mirror.buffer.base.eq(buffer) & mirror.sums.size.ge(target.size);
        target.base = is_its.select(mirror.sums.base, target.base);
        target.size = is_its.select(mirror.sums.size, target.size);
    }
    target.size = target.size.min(size);
    Values::from_slice(&[target.atomic(AtomicOp::FAccumulate, offset, &args[3..])])
}

/// A [`Region`], in generated code.
struct Mirror<'b> {
    buffer: Memory<'b>,
    sums: Memory<'b>,
}

impl<'b> Mirror<'b> {
    fn read(table: Memory<'b>, index: usize) -> Self {
        let region = index * size_of::<Region>();
        let size = table.load_u32(region + offset_of!(Region, size));
        let memory =
            |field, sharing| Memory::checked(table.load_u64(region + field), size, sharing);
        Self {
            buffer: memory(offset_of!(Region, buffer), Sharing::Shared),
            sums: memory(offset_of!(Region, mirror), Sharing::Worker),
        }
    }

    /// Moves to the buffer what is pending in the words that an access with these operands touches.
    fn settle(&self, args: &[Value], access: Access, elements: u32) {
        let builder = self.buffer.base.builder();
        let [base, offset, size] = [0, 1, 2].map(|index| Int(builder, args[index]));
        let end_of = |base: Int<'b>, size: Int<'b>| base + size.resize(Type::I64);
        let overlaps = base.lt(end_of(self.buffer.base, self.buffer.size))
            & self.buffer.base.lt(end_of(base, size));
        builder.if_then(overlaps, || {
            let mut first = offset + (base - self.buffer.base).resize(Type::I32);
            let mut words = (u32::from(access.bytes) * elements).div_ceil(WORD);
            if u32::from(access.bytes) < WORD {
                first = first & !(WORD - 1);
                words += u32::from(elements > 1);
            }
            let mut pending = builder.u32(0);
            for start in (0..words).step_by(4) {
                let count = (words - start).min(4) as usize;
                for word in self.sums.load(first + start * WORD, Type::I32, count) {
                    pending = pending | Int(builder, word);
                }
            }
            builder.if_then(pending.ne(0), || {
                builder.for_range(builder.u32(0), words * WORD, WORD, |step| {
                    // Lanes exchange in turn, so of those that share a word only one gets its sum.
                    let zero = builder.u32(0).1;
                    let sum =
                        Int(builder, self.sums.atomic(AtomicOp::Exchange, first + step, &[zero]));
                    builder.if_then(sum.ne(0), || {
                        self.buffer.atomic(AtomicOp::FAdd, first + step, &[sum.as_float().1]);
                    });
                });
            });
        });
    }
}

/// The mirrors of one dispatch. Dropping this adds them to the buffers.
pub struct PartialSums {
    buffers: Vec<BufferSlot>,
    /// Each entry has a mirror for every buffer.
    idle: Mutex<Vec<Vec<Vec<u32>>>>,
}

impl PartialSums {
    /// `None` if mirrors would not pay.
    ///
    /// # Safety
    /// As for [`Shader::variant`], and the buffers outlive the result.
    pub unsafe fn new(
        summed: &[Binding],
        shader: &Shader,
        bindings: &Bindings<'_>,
        invocations: u64,
    ) -> Option<Self> {
        // SAFETY: the caller's promise.
        let slot = |&binding| unsafe {
            shader.descriptor::<BufferSlot>(bindings, binding, 0, DescriptorKind::Buffer)
        };
        let buffers: Vec<BufferSlot> = summed.iter().map(slot).collect();
        let suits = |buffer: &BufferSlot| {
            buffer.size <= LARGEST_BYTES && buffer.address.is_multiple_of(WORD.into())
        };
        let bytes: u64 = buffers.iter().map(|buffer| u64::from(buffer.size)).sum();
        let pays =
            (1..=invocations.saturating_mul(MOST_BYTES_FOR_EACH_INVOCATION)).contains(&bytes);
        (pays && buffers.iter().all(suits)).then(|| Self { buffers, idle: Mutex::default() })
    }

    /// Lends `task` the address of a [`Region`] for each buffer, whose mirrors nothing else is using.
    pub fn lend(&self, task: impl FnOnce(u64)) {
        let idle = self.idle.lock().pop();
        let mut mirrors = idle.unwrap_or_else(|| self.buffers.iter().map(empty_mirror).collect());
        let mut regions = [Region::default(); MOST_BUFFERS];
        for ((region, buffer), mirror) in regions.iter_mut().zip(&self.buffers).zip(&mut mirrors) {
            let mirror = mirror.as_mut_ptr() as u64;
            *region = Region { buffer: buffer.address, mirror, size: buffer.size };
        }
        task(regions.as_ptr() as u64);
        self.idle.lock().push(mirrors);
    }
}

fn empty_mirror(buffer: &BufferSlot) -> Vec<u32> {
    let words = (buffer.size / WORD) as usize + SLACK_WORDS;
    let mut spares = SPARE_MIRRORS.lock();
    match spares.iter().position(|spare| spare.len() >= words) {
        Some(index) => spares.swap_remove(index),
        None => vec![0; words],
    }
}

/// Leaves `mirror` all zeros.
///
/// # Safety
/// `buffer` is live and aligned.
unsafe fn merge(mirror: &mut [u32], buffer: &BufferSlot) {
    let sums = &mut mirror[..(buffer.size / WORD) as usize];
    for (start, run) in (0..).step_by(MERGED_RUN).zip(sums.chunks_mut(MERGED_RUN)) {
        if run.iter().fold(0, |any, &word| any | word) == 0 {
            continue;
        }
        for (index, word) in (start..).zip(run).filter(|(_, word)| **word != 0) {
            let sum = f32::from_bits(std::mem::take(word));
            // SAFETY: the index is that of a whole word of the buffer.
            let total = unsafe { &*(buffer.address as *const AtomicU32).add(index) };
            total.update(Relaxed, Relaxed, |old| (f32::from_bits(old) + sum).to_bits());
        }
    }
}

impl Drop for PartialSums {
    fn drop(&mut self) {
        let _float_mode = cranepipe_host::DriverFloatMode::enter();
        for mirrors in self.idle.get_mut().drain(..) {
            for (mut mirror, buffer) in mirrors.into_iter().zip(&self.buffers) {
                // SAFETY: `new` checked the alignment, and was promised that the buffers outlive this.
                unsafe { merge(&mut mirror, buffer) };
                let mut spares = SPARE_MIRRORS.lock();
                spares.push(mirror);
                while spares.iter().map(|spare| size_of_val(&spare[..])).sum::<usize>()
                    > MOST_SPARE_BYTES
                {
                    spares.remove(0);
                }
            }
        }
    }
}
