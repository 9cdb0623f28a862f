//! What an instruction can do, with the operands and results of each kind.

use crate::{Alu, Math, PrivateArray, ShaderOp, Table, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Alu(Alu),
    /// Expanded into `Alu` operations before lowering.
    Math(Math),
    Lane(LaneOp),
    /// `(base: I64, offset: I32, size: I32)` gives one to four consecutive elements of one type.
    Load(Access),
    /// `(base, offset, size, elements...)` writes one to four consecutive elements of one type.
    /// Where lanes collide, the highest wins.
    Store(Access),
    /// `(base, offset, size, value)`, or `(.., value, comparator)` for a compare-exchange, gives the
    /// old value, or zero when out of bounds. Lanes take their turns in order.
    Atomic(AtomicOp, Access),
    /// `(address: I64)`, which may be any, asks for this many lines from there to be brought into the cache.
    Prefetch(u8),
    /// Orders this worker's memory accesses as other workers see them.
    Fence,
    /// As [`Self::Fence`], but a later load may pass an earlier store. x86 keeps this order unasked.
    AcquireRelease,
    /// No access that may see or make a change is moved or merged across this. It has no code, so
    /// optimising ends by removing it.
    KeepOrder,
    /// Waits for the other batches of the enclosing [`crate::Node::Batches`]. Outside one it only
    /// orders memory accesses.
    Barrier,
    /// A variable that was never stored reads as zero.
    LoadVariable(Variable),
    StoreVariable(Variable),
    /// `(word: I32)` gives the value there, or zero when out of bounds. A 64-bit value takes two
    /// words, and any other takes one. [`Bounds::Trusted`] promises that it is in bounds.
    LoadPrivate(PrivateArray, Bounds),
    /// `(word: I32, value)`; does nothing when out of bounds.
    StorePrivate(PrivateArray, Bounds),
    /// Fills the array with zeros. An array must be cleared or written before it is read.
    ClearPrivate(PrivateArray),
    /// The uniform `I64` address of the array, for a function that is called. Each word is a row there,
    /// with four bytes for every lane of the batch.
    PrivateAddress(PrivateArray),
    /// The `I64` address of the table, which is filled in when the code is installed.
    Table(Table),
    /// One of the function's four uniform `I64` parameters.
    Parameter(u8),
    /// The uniform `I64` address of the `Worker` that is running the function.
    Worker,
    /// In a routine: the per-lane `I32` or `F32` argument with this index.
    Argument(u8),
    /// In a routine: sets the per-lane `I32` or `F32` result with this index. Results share their
    /// storage with arguments, so read every argument first.
    Return(u8),
    /// `(routine: I64, parameters: 4 x I64, arguments...)` runs a routine that was compiled for the
    /// same target and lane count, on the active lanes. The first five operands must be uniform;
    /// arguments and results are `I32` or `F32`. A `pure` routine only computes its results.
    Call {
        pure: bool,
    },
    /// `(function: I64, up to five I64)`, all uniform, calls a `shader_abi!` function once for the
    /// batch, and gives its uniform `I64` result. A `pure` call may be merged, hoisted or dropped.
    CallHost {
        pure: bool,
    },
    /// Replaced by the stage that runs the shader.
    Shader(ShaderOp),
}

/// How a load, store or atomic reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The size of an element in memory. A narrower element than the value's type is zero-extended
    /// by a load and truncated by a store.
    pub bytes: u8,
    pub bounds: Bounds,
    pub sharing: Sharing,
}

/// What keeps an access within valid memory.
///
/// Elements of four bytes or more lie at multiples of four. A vector load may read past its elements,
/// so 32 readable bytes must follow a region that is [`Self::Trusted`] or a worker's own. Any other load
/// touches only pages that hold some of its region, or of its active lanes' elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bounds {
    /// An element that does not lie within `size` bytes of `base` reads as zero and is not written.
    /// `offset` is unsigned and `size` is below 2^31. All of that range must be valid memory wherever
    /// `base` and `size` are available, since the load may be moved there.
    Checked,
    /// `offset` is signed. The address is readable in every lane, active or not, wherever the
    /// operands are available, so a load needs no mask and may be moved. A constant `size` other
    /// than zero promises that the access lies within it; any other is ignored.
    Trusted,
    /// `size` is ignored and `offset` is signed. Only the active lanes' addresses are valid, and the
    /// access is never moved. For device addresses.
    ActiveLanes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sharing {
    /// Nothing writes the memory while the function runs, so loads may be merged and hoisted.
    Constant,
    /// Only this worker uses the memory while the function runs: atomics need no lock, and a partial
    /// store may be a load, a blend and a store.
    Worker,
    /// Other workers may use it at the same time.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Add,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    Exchange,
    CompareExchange,
    FAdd,
    /// An `FAdd` of singles whose result is not used. Its terms may be summed in any order, with each
    /// other too, before they reach memory.
    FAccumulate,
    /// A NaN loses to a number.
    FMin,
    FMax,
}

pub const MOST_LANES: u32 = 64;

/// Operations that see other lanes. A batch has a power of two of lanes, from 4 to [`MOST_LANES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    /// The lane's index, as an `I32`.
    Index,
    /// The pattern's entry for this lane, as an `I32`.
    Pattern(LanePattern),
    /// `(value)` from the lane that the pattern names, active or not. Each run of 16 lanes permutes
    /// within itself; with fewer lanes the entries in use must stay within the batch.
    Permute(LanePattern),
    /// `(value, lane: I32)` from that lane, modulo the lane count; zero if it is not active.
    Shuffle,
    /// `(value)` from the lowest active lane. Uniform.
    First,
    /// `(Bool)` gives a uniform `I32` or `I64` with a bit for each active lane in which it is true.
    /// An `I32` tells only of the first 32 lanes.
    Ballot,
    /// `(I32)` gives whether this lane's bit is set, which is false past the first 32 lanes.
    FromBallot,
    /// `(Bool)`, over the active lanes. Uniform.
    Any,
    All,
    /// `(value, identity)` combines the lanes of each cluster with a two-operand operation, inactive
    /// lanes counting as `identity`, a constant. `cluster` is a power of two, capped at the lane count.
    /// Halves are combined as singles and rounded once.
    Reduce {
        op: Alu,
        kind: Reduction,
        cluster: u8,
    },
}

/// The order of combining is fixed, so that floats give the same bits at every width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// For `d` = 1, 2, 4...: `x[i] = op(x[i & !d], x[i | d])`.
    Total,
    /// For `d` = 1, 2, 4...: `x[i] = op(x[i - d], x[i])` where `i - d` is in the cluster.
    Inclusive,
    /// The inclusive result of the lane before, and the identity in a cluster's first lane.
    Exclusive,
}

/// Sixteen numbers below 16, one for each lane, which repeat in wider batches. Each takes four bits,
/// lane 0's the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LanePattern(u64);

impl LanePattern {
    /// Every lane names the first of its run.
    pub const FIRST: Self = Self(0);

    pub fn from_fn(entry: impl Fn(u32) -> u32) -> Self {
        Self((0..16).map(|lane| u64::from(entry(lane) & 15) << (4 * lane)).sum())
    }

    /// Each lane of a quad reads the lane of the same quad that `sources` names.
    pub fn quad(sources: [u32; 4]) -> Self {
        Self::from_fn(|lane| (lane & !3) | sources[lane as usize & 3])
    }

    pub const fn entry(self, lane: u32) -> u32 {
        (self.0 >> (4 * (lane & 15))) as u32 & 15
    }
}
