//! The function as a compact graph of operations that are close to the machine's own.

use std::ops::{Index, Range};

use cranelift_codegen::ir::Opcode;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranepipe_simd::Width;
use rustc_hash::FxHashMap;

use crate::order::Place;
use crate::table::Simple;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub u32);

/// The lanes of a constant. At 256 bits the first eight are repeated.
pub(crate) type Lanes = [u32; 16];

fn repeats_every(period: usize, lanes: &Lanes) -> bool {
    lanes[period..] == lanes[..lanes.len() - period]
}

/// What a load or store moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Byte,
    Half,
    Word,
    Long,
    Vector,
    /// One byte for each lane.
    Bytes,
    /// Two bytes for each lane.
    Halves,
    /// A numbered part of a register. A load of any but the first also takes the register so far.
    Piece {
        bytes: u8,
        index: u8,
    },
    /// A vector, with a mask as the last argument.
    Masked,
}

/// A scalar is kept zero-extended to 64 bits. Memory operations take their address first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Parameter {
        is_vector: bool,
    },
    Integer(u64),
    /// An index into [`Graph::constants`].
    Constant(u32),
    FrameAddress(i32),
    /// The address of the function's table with this index.
    TableAddress(u32),

    Scalar(Opcode),
    Compare(IntCC),
    AnyLane,
    AllLanes,
    MaskToBits,
    /// One of the first four lanes.
    Extract(u8),

    Simple(Simple, u8),
    Not,
    Select,
    Fma {
        is_double: bool,
        negates_product: bool,
        negates_addend: bool,
    },
    Splat,
    /// A scalar in the first lane, and zeros above.
    FirstLane,
    /// `(indices, a, b)`. This and the next four exist only at 512 bits.
    PermuteTwo,
    CompareWords(IntCC),
    BitsToMask,
    /// `(lower, upper)` masks of eight lanes.
    JoinMasks,
    /// The upper eight lanes of a mask, moved down.
    UpperMask,
    CompareFloats {
        is_double: bool,
        condition: FloatCC,
    },

    Load(Access, i32),
    /// `(base, offsets, mask)`. Pairs use the lower half of the offsets.
    Gather {
        pairs: bool,
    },
    Store(Access, i32),
    /// `(base, offsets, values, mask)`.
    Scatter,
    AtomicAdd,
    AtomicExchange,
    AtomicCompareExchange,
    Fence,
    Prefetch,
    /// `(callee, first arguments, further arguments)`.
    Call,
    Arguments,

    Jump,
    Branch,
    /// Takes an index that is within the table.
    BranchTable,
    Return,
}

impl Op {
    pub fn has_effect(self) -> bool {
        use Op::*;
        matches!(self, Store(..) | Scatter | Fence | Call | Jump | Branch | BranchTable | Return)
            || matches!(self, AtomicAdd | AtomicExchange | AtomicCompareExchange | Prefetch)
    }

    pub fn is_logic(self) -> bool {
        matches!(self, Op::Not | Op::Simple(Simple::And | Simple::Or | Simple::Xor, _))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub args: [Id; 4],
    pub arg_count: u8,
    /// A scalar operation on 64 bits.
    pub is_long: bool,
    /// Every lane is all ones or all zeros.
    pub is_mask: bool,
    pub block: u32,
    /// How many nodes with effects come before. A block ends in one, so nodes of one epoch are in one
    /// block, and see the same memory.
    pub epoch: u32,
    /// How often nodes that are themselves needed use this one.
    pub uses: u32,
}

impl Node {
    pub fn args(&self) -> &[Id] {
        &self.args[..usize::from(self.arg_count)]
    }
}

pub(crate) struct Block {
    /// The parameters come first, and the terminator last.
    pub nodes: Range<u32>,
    pub parameter_count: u32,
    /// What a jump hands to its target, in [`Graph::jump_args`].
    pub jump_args: Range<usize>,
}

pub(crate) struct Graph {
    pub width: Width,
    pub nodes: Vec<Node>,
    pub places: Vec<Place>,
    pub blocks: Vec<Block>,
    pub jump_args: Vec<Id>,
    pub constants: Vec<Lanes>,
    /// The size of the stack slots.
    pub frame_bytes: u32,
    pub all_ones: Id,
    epoch: u32,
    known_constants: FxHashMap<Lanes, Id>,
    known_integers: FxHashMap<u64, Id>,
    known_in_block: FxHashMap<(Op, [Id; 2], bool), Id>,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl Graph {
    pub fn new(width: Width, places: Vec<Place>, capacity: usize) -> Self {
        let mut graph = Self {
            all_ones: Id::default(),
            width,
            nodes: Vec::with_capacity(capacity),
            blocks: Vec::with_capacity(places.len()),
            places,
            jump_args: Vec::new(),
            constants: Vec::new(),
            frame_bytes: 0,
            epoch: 0,
            known_constants: FxHashMap::default(),
            known_integers: FxHashMap::default(),
            known_in_block: FxHashMap::default(),
        };
        graph.all_ones = graph.repeated(u32::MAX);
        graph
    }

    pub fn has_avx512(&self) -> bool {
        self.width == Width::Bits512
    }

    pub fn lane_count(&self) -> usize {
        self.width.lanes() as usize
    }

    pub fn push(&mut self, op: Op, args: &[Id]) -> Id {
        self.push_sized(op, args, false)
    }

    #[inline]
    pub fn push_sized(&mut self, op: Op, given: &[Id], is_long: bool) -> Id {
        let args = std::array::from_fn(|index| given.get(index).copied().unwrap_or_default());
        let arg_count = given.len() as u8;
        let block = self.blocks.len() as u32;
        let epoch = self.epoch;
        self.nodes.push(Node {
            op,
            args,
            arg_count,
            is_long,
            is_mask: false,
            block,
            epoch,
            uses: 0,
        });
        self.epoch += u32::from(op.has_effect());
        Id(self.nodes.len() as u32 - 1)
    }

    /// Reuses an equal node of this block, if there is one.
    pub fn push_once(&mut self, op: Op, args: &[Id], is_long: bool) -> Id {
        let key = (op, [args[0], args[args.len() - 1]], is_long);
        let block = self.blocks.len() as u32;
        if let Some(&known) = self.known_in_block.get(&key).filter(|&&id| self[id].block == block) {
            return known;
        }
        let id = self.push_sized(op, args, is_long);
        self.known_in_block.insert(key, id);
        id
    }

    pub fn simple(&mut self, operation: Simple, args: &[Id]) -> Id {
        self.simple_with(operation, args, 0)
    }

    pub fn simple_with(&mut self, operation: Simple, args: &[Id], immediate: u8) -> Id {
        self.push_once(Op::Simple(operation, immediate), args, false)
    }

    pub fn integer(&mut self, value: u64) -> Id {
        if let Some(&known) = self.known_integers.get(&value) {
            return known;
        }
        let id = self.push_sized(Op::Integer(value), &[], value > u64::from(u32::MAX));
        self.known_integers.insert(value, id);
        id
    }

    pub fn constant(&mut self, lane: impl Fn(usize) -> u32) -> Id {
        let last = self.lane_count() - 1;
        let lanes: Lanes = std::array::from_fn(|index| lane(index & last));
        if let Some(&known) = self.known_constants.get(&lanes) {
            return known;
        }
        let id = self.push(Op::Constant(self.constants.len() as u32), &[]);
        self.constants.push(lanes);
        self.known_constants.insert(lanes, id);
        id
    }

    /// A constant with `word` in every lane.
    pub fn repeated(&mut self, word: u32) -> Id {
        self.constant(|_| word)
    }

    pub fn repeated_long(&mut self, long: u64) -> Id {
        self.constant(|lane| (long >> (lane % 2 * 32)) as u32)
    }

    /// Sets aside part of the frame, and gives its offset.
    pub fn reserve(&mut self, bytes: u32) -> i32 {
        let alignment = bytes.next_power_of_two().min(Width::Bits512.bytes());
        let offset = self.frame_bytes.next_multiple_of(alignment);
        self.frame_bytes = offset + bytes;
        offset as i32
    }

    pub fn as_integer(&self, id: Id) -> Option<u64> {
        if let Op::Integer(value) = self[id].op { Some(value) } else { None }
    }

    pub fn as_lanes(&self, id: Id) -> Option<&Lanes> {
        if let Op::Constant(index) = self[id].op {
            Some(&self.constants[index as usize])
        } else {
            None
        }
    }

    pub fn as_repeated_long(&self, id: Id) -> Option<u64> {
        let lanes = self.as_lanes(id).filter(|lanes| repeats_every(2, lanes))?;
        Some(u64::from(lanes[1]) << 32 | u64::from(lanes[0]))
    }

    pub fn as_repeated(&self, id: Id) -> Option<u32> {
        self.as_lanes(id).filter(|lanes| repeats_every(1, lanes)).map(|lanes| lanes[0])
    }

    /// The operand of a vector's complement.
    pub fn as_not(&self, id: Id) -> Option<Id> {
        (self[id].op == Op::Not).then(|| self[id].args[0])
    }

    /// Whether a scalar is known to be zero or one.
    pub fn is_boolean(&self, id: Id) -> bool {
        matches!(self[id].op, Op::Compare(_) | Op::AnyLane | Op::AllLanes | Op::Integer(0 | 1))
    }

    /// The values that a block's parameter receives.
    pub fn incoming(&self, parameter: Id) -> impl Iterator<Item = Id> {
        let block = self[parameter].block as usize;
        let position = (parameter.0 - self.blocks[block].nodes.start) as usize;
        let predecessors = self.places[block].predecessors.iter();
        predecessors
            .map(move |from| self.jump_args[self.blocks[from.index()].jump_args.start + position])
    }
}
