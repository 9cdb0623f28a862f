//! A function: a tree of blocks whose values are visible only inside the block that defines them.

mod table;

use smallvec::SmallVec;

use crate::{Op, Type};

pub use table::TableContents;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// An SSA value: a constant, an instruction's result, or a construct's parameter or result.
    Value;
    /// Names the scope or loop that a break leaves.
    Label;
    /// A mutable scalar of each invocation, which a pass turns into SSA values.
    Variable;
    /// An array of 32-bit words of each invocation, for data that is indexed at run time.
    PrivateArray;
    /// Something outside the code whose address the function uses: see [`TableContents`].
    Table;
}

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Debug, Hash)]
pub struct ValueData {
    pub ty: Type,
    /// Constants belong to no block and are visible everywhere. Bits above the width are zero.
    pub constant: Option<u64>,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Function {
    pub name: String,
    pub body: Block,
    pub values: Vec<ValueData>,
    pub variables: Vec<Type>,
    /// The length of each private array, in words.
    pub private_arrays: Vec<u32>,
    pub tables: Vec<TableContents>,
    pub label_count: u32,
    /// A routine is entered through [`Op::Call`], on the caller's active lanes, and has neither
    /// private arrays nor batches. Any other function starts with every lane active.
    pub is_routine: bool,
    /// How many lanes the function will run with, once that is known. Optimising relies on it.
    pub lane_count: Option<u32>,
}

impl Function {
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        self.values[value.index()].constant
    }

    #[inline]
    pub(crate) fn add_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData { ty, constant: None });
        Value(self.values.len() as u32 - 1)
    }

    pub(crate) fn add_constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.add_value(ty);
        self.values[value.index()].constant = Some(bits & ty.mask());
        value
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Block {
    pub nodes: Vec<Node>,
    pub exit: Exit,
}

/// How a block ends.
#[derive(Clone, Debug, Hash)]
pub enum Exit {
    /// Gives the results of the enclosing `If` or `Scope`, or starts a `Loop`'s next iteration with
    /// these parameters.
    Yield(Values),
    /// Leaves the enclosing scope or loop with this label, giving its results.
    Break(Label, Values),
    /// The block's last node never completes.
    Unreachable,
}

impl Default for Exit {
    fn default() -> Self {
        Self::Yield(Values::new())
    }
}

#[derive(Clone, Debug, Hash)]
pub enum Node {
    Instruction(Instruction),
    If {
        condition: Value,
        then: Box<Block>,
        otherwise: Box<Block>,
        results: Values,
    },
    /// A block that can be left early. Returns, continues and switches are breaks from one.
    Scope {
        label: Label,
        body: Box<Block>,
        results: Values,
    },
    /// Repeats until every lane has broken out. Its only back edge is the body's yield.
    Loop {
        label: Label,
        parameters: Vec<Value>,
        initial: Vec<Value>,
        body: Box<Block>,
        results: Values,
        /// Known to end soon, so it need not poll for cancellation.
        bounded: bool,
    },
    /// Runs the body once for each uniform `I32` index below `count`, the runs taking turns at every
    /// [`Op::Barrier`]. Each has its own private arrays and its own copy of the variables. It is
    /// entered with every lane active, does not nest, and no break leaves it.
    Batches {
        count: u32,
        index: Value,
        body: Box<Block>,
    },
}

#[derive(Clone, Debug, Hash)]
pub struct Instruction {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    /// The word offset of the SPIR-V instruction that this came from; zero for the driver's own code.
    pub source: u32,
}

impl Node {
    /// The blocks directly inside this node.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let (first, second) = match self {
            Self::Instruction(_) => (None, None),
            Self::If { then, otherwise, .. } => (Some(&**then), Some(&**otherwise)),
            Self::Scope { body, .. } | Self::Loop { body, .. } | Self::Batches { body, .. } => {
                (Some(&**body), None)
            }
        };
        first.into_iter().chain(second)
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let (first, second) = match self {
            Self::Instruction(_) => (None, None),
            Self::If { then, otherwise, .. } => (Some(&mut **then), Some(&mut **otherwise)),
            Self::Scope { body, .. } | Self::Loop { body, .. } | Self::Batches { body, .. } => {
                (Some(&mut **body), None)
            }
        };
        first.into_iter().chain(second)
    }

    /// The values that this node defines for the rest of its block.
    #[inline]
    pub fn results(&self) -> &[Value] {
        match self {
            Self::Instruction(Instruction { results, .. })
            | Self::If { results, .. }
            | Self::Scope { results, .. }
            | Self::Loop { results, .. } => results,
            Self::Batches { .. } => &[],
        }
    }
}

impl Exit {
    #[inline]
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Yield(values) | Self::Break(_, values) => values,
            Self::Unreachable => &[],
        }
    }
}

impl Block {
    /// Whether its end can be reached, and is not a break.
    pub(crate) fn yields(&self) -> bool {
        matches!(self.exit, Exit::Yield(_))
    }
    /// Visits every instruction in program order, nested blocks included.
    pub fn for_each_instruction(&self, visit: &mut dyn FnMut(&Instruction)) {
        for node in &self.nodes {
            match node {
                Node::Instruction(instruction) => visit(instruction),
                _ => node.blocks().for_each(|block| block.for_each_instruction(visit)),
            }
        }
    }
}

/// Up to eight bytes of a table, as a little-endian number.
pub(crate) fn read_table(words: &[u32], bytes: std::ops::Range<usize>) -> Option<u64> {
    let byte = |at: usize| Some(words.get(at / 4)?.to_le_bytes()[at % 4]);
    bytes.rev().try_fold(0, |bits, at| Some(bits << 8 | u64::from(byte(at)?)))
}
