//! Gives each worker its own copy of a buffer that a shader only accumulates into, as a histogram is.
//!
//! Where one kind of integer atomic is all that touches a buffer, and nothing reads the old values, no
//! invocation can tell when the updates land. So they go to the copy, with no lock and no fight over
//! cache lines, and the copies are merged when the dispatch ends.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cranepipe_abi::{Bindings, BufferSlot};
use cranepipe_host::sync::Mutex;
use cranepipe_ir::{
    AtomicOp, Binding, Block, Bounds, Dimension, Node, Op, ShaderOp, Sharing, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use cranepipe_shader::{DescriptorKind, Shader};

/// A larger copy would not stay in cache.
const LARGEST_BYTES: u32 = 1 << 20;

/// The one buffer of a shader that is kept in copies.
#[derive(Clone, Copy)]
pub struct Tally {
    pub binding: Binding,
    op: AtomicOp,
}

/// Whether all of the shader's buffers can be found from its bindings, before it runs.
pub fn reaches_memory_only_by_plain_buffers(shader: &Shader) -> bool {
    // Any of these could be a second way to the same memory.
    let may_alias = |op| match op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
            access.bounds != Bounds::Checked && access.sharing != Sharing::Worker
        }
        Op::Shader(ShaderOp::ImageAccess(image)) => image.dimension == Dimension::Buffer,
        _ => false,
    };
    let is_plain = |kind, count| {
        let is_buffer = matches!(kind, DescriptorKind::Buffer | DescriptorKind::Sealed);
        kind == DescriptorKind::Image || (is_buffer && count == 1)
    };
    !shader.ir.uses(may_alias)
        && shader.layout.values().all(|layout| is_plain(layout.kind, layout.count))
}

impl Tally {
    pub fn find(shader: &Shader) -> Option<Self> {
        if !shader.ir.uses(|op| matches!(op, Op::Atomic(..)))
            || !reaches_memory_only_by_plain_buffers(shader)
        {
            return None;
        }
        let mut uses = Uses::default();
        uses.block(&shader.ir.function.body);
        // Each buffer's one kind of atomic, or `None` if it has several or an old value is used.
        let mut candidates: BTreeMap<Binding, Option<AtomicOp>> = BTreeMap::new();
        for &(base, op, old) in &uses.atomics {
            if let Some(&binding) = uses.bases.get(&base) {
                let only = candidates.entry(binding).or_insert(Some(op));
                *only = only.filter(|&only| only == op && !uses.others.contains(&old));
            }
        }
        for (base, binding) in &uses.bases {
            if uses.others.contains(base) {
                candidates.remove(binding);
            }
        }
        let tally = |(binding, op): (Binding, Option<AtomicOp>)| Some(Self { binding, op: op? });
        candidates.into_iter().filter_map(tally).find(|tally| tally.identity().is_some())
    }

    fn identity(self) -> Option<u32> {
        match self.op {
            AtomicOp::Add | AtomicOp::Or | AtomicOp::Xor | AtomicOp::UMax => Some(0),
            AtomicOp::And | AtomicOp::UMin => Some(u32::MAX),
            AtomicOp::SMin => Some(i32::MAX as u32),
            AtomicOp::SMax => Some(i32::MIN as u32),
            _ => None,
        }
    }

    fn merge(self, into: &AtomicU32, value: u32) {
        let signed = |pick: fn(i32, i32) -> i32, old: u32| pick(old as i32, value as i32) as u32;
        into.update(Relaxed, Relaxed, |old| match self.op {
            AtomicOp::Or => old | value,
            AtomicOp::Xor => old ^ value,
            AtomicOp::And => old & value,
            AtomicOp::UMin => old.min(value),
            AtomicOp::UMax => old.max(value),
            AtomicOp::SMin => signed(i32::min, old),
            AtomicOp::SMax => signed(i32::max, old),
            _ => old.wrapping_add(value),
        });
    }
}

#[derive(Default)]
struct Uses {
    bases: FxHashMap<Value, Binding>,
    /// The base, the operation and the result of each 32-bit atomic.
    atomics: Vec<(Value, AtomicOp, Value)>,
    /// Values that are used in any other way.
    others: FxHashSet<Value>,
}

impl Uses {
    fn block(&mut self, block: &Block) {
        for node in &block.nodes {
            match node {
                Node::Instruction(instruction) => {
                    let mut args = &instruction.args[..];
                    match instruction.op {
                        Op::Shader(ShaderOp::Buffer(binding)) => {
                            self.bases.insert(instruction.results[0], binding);
                        }
                        Op::Atomic(op, access) if access.bytes == 4 => {
                            self.atomics.push((args[0], op, instruction.results[0]));
                            args = &args[1..];
                        }
                        _ => {}
                    }
                    self.others.extend(args);
                }
                Node::Loop { initial, .. } => self.others.extend(initial),
                _ => {}
            }
            for inner in node.blocks() {
                self.block(inner);
            }
        }
        self.others.extend(block.exit.values());
    }
}

/// The copies for one dispatch. Dropping this merges them into the buffer.
pub struct Copies {
    tally: Tally,
    buffer: BufferSlot,
    idle: Mutex<Vec<Vec<u32>>>,
}

impl Copies {
    /// `None` if copies would not pay, or another of the shader's buffers overlaps this one.
    ///
    /// # Safety
    /// As for [`Shader::variant`], and the buffer outlives the result.
    pub unsafe fn new(
        tally: Tally,
        shader: &Shader,
        bindings: &Bindings<'_>,
        invocations: u64,
    ) -> Option<Self> {
        // SAFETY: the caller's promise.
        let slot = |binding| unsafe {
            shader.descriptor::<BufferSlot>(bindings, binding, 0, DescriptorKind::Buffer)
        };
        let buffer = slot(tally.binding);
        let end = |slot: BufferSlot| slot.address + u64::from(slot.size);
        let overlaps =
            |other: BufferSlot| other.address < end(buffer) && buffer.address < end(other);
        let is_alone =
            !shader.layout.keys().any(|&other| other != tally.binding && overlaps(slot(other)));
        let pays =
            (1..=LARGEST_BYTES).contains(&buffer.size) && invocations >= (buffer.size / 4).into();
        (is_alone && pays && buffer.address.is_multiple_of(4)).then(|| Self {
            tally,
            buffer,
            idle: Mutex::default(),
        })
    }

    /// Lends `task` the address of a copy that nothing else is using. The word before it holds its size.
    pub fn lend(&self, task: impl FnOnce(u64)) {
        let idle = self.idle.lock().pop();
        let mut copy = idle.unwrap_or_else(|| {
            let words = self.buffer.size as usize / 4;
            let mut copy = vec![self.tally.identity().unwrap_or(0); 1 + words];
            copy[0] = self.buffer.size;
            copy
        });
        task(copy.as_mut_ptr().wrapping_add(1) as u64);
        self.idle.lock().push(copy);
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        let words = self.buffer.address as *const AtomicU32;
        for copy in self.idle.get_mut().drain(..) {
            for (index, value) in copy.into_iter().skip(1).enumerate() {
                if Some(value) == self.tally.identity() {
                    continue;
                }
                // SAFETY: a copy is no longer than the buffer, which is aligned and still alive.
                self.tally.merge(unsafe { &*words.add(index) }, value);
            }
        }
    }
}
