//! Finds the values to keep in memory in a function that has thousands alive at once.
//!
//! A register allocator does work for each live value at each block, and most memory accesses are
//! lowered to several blocks. So many long-lived values make compile time quadratic. They would all be
//! spilled anyway; storing each where it is made and loading it at each use hides them from the
//! allocator. Time here counts the nodes that may start a block.

use cranepipe_ir::{Block, Function, Node, Op, Value};

/// Below this sum of lifetimes, the allocator's share of the compile time is small.
const LEAST_TOTAL_LIFETIME: u64 = 1 << 17;
/// With fewer values alive on average, registers are still worth having.
const LEAST_MEAN_PRESSURE: u64 = 256;
/// What remains for the allocator is at most this much for each value.
const LONGEST_LIFETIME: u32 = 16;

/// The values to park, in order. An ordinary function has none.
pub fn find_parked(function: &Function) -> Vec<Value> {
    // A routine has no scratch memory of its own.
    if function.is_routine || (function.values.len() as u64) < LEAST_TOTAL_LIFETIME.isqrt() {
        return Vec::new();
    }
    let mut walk = Lifetimes {
        now: 0,
        lives: vec![None; function.values.len()],
        open_loops: Vec::new(),
        loop_ends: Vec::new(),
    };
    walk.block(&function.body);
    let lifetimes = walk.lives.iter().map(|life| life.map_or(0, |life| walk.length(life)));
    let total: u64 = lifetimes.clone().map(u64::from).sum();
    if total < LEAST_TOTAL_LIFETIME.max(LEAST_MEAN_PRESSURE * u64::from(walk.now)) {
        return Vec::new();
    }
    let long_lived = (0..).zip(lifetimes).filter(|&(_, lifetime)| lifetime > LONGEST_LIFETIME);
    long_lived.map(|(index, _)| Value(index)).collect()
}

#[derive(Clone, Copy)]
struct Life {
    start: u32,
    last_use: u32,
    /// How many loops enclose the definition.
    depth: usize,
    /// The last loop that uses the value from outside, and so keeps it alive to its own end.
    last_loop: Option<usize>,
}

struct Lifetimes {
    now: u32,
    /// `None` for a constant.
    lives: Vec<Option<Life>>,
    /// Positions in `loop_ends`, the outermost loop first.
    open_loops: Vec<usize>,
    loop_ends: Vec<u32>,
}

impl Lifetimes {
    fn length(&self, life: Life) -> u32 {
        let loop_end = life.last_loop.map_or(0, |position| self.loop_ends[position]);
        life.last_use.max(loop_end) - life.start
    }

    fn define(&mut self, values: &[Value]) {
        let depth = self.open_loops.len();
        for value in values {
            self.lives[value.index()] =
                Some(Life { start: self.now, last_use: self.now, depth, last_loop: None });
        }
    }

    fn use_all(&mut self, values: &[Value]) {
        for value in values {
            if let Some(life) = &mut self.lives[value.index()] {
                life.last_use = self.now;
                life.last_loop = self.open_loops.get(life.depth).copied();
            }
        }
    }

    fn block(&mut self, block: &Block) {
        for node in &block.nodes {
            match node {
                Node::Instruction(instruction) => {
                    self.use_all(&instruction.args);
                    self.now += u32::from(matches!(
                        instruction.op,
                        Op::Load(_) | Op::Store(_) | Op::Atomic(..)
                    ));
                }
                Node::If { condition, then, otherwise, .. } => {
                    self.use_all(&[*condition]);
                    self.inner_block(then);
                    self.inner_block(otherwise);
                }
                Node::Scope { body, .. } => self.inner_block(body),
                Node::Loop { parameters, initial, body, .. } => {
                    self.use_all(initial);
                    self.repeat(parameters, body);
                }
                Node::Batches { index, body, .. } => self.repeat(&[*index], body),
            }
            self.define(node.results());
        }
        self.use_all(block.exit.values());
    }

    fn inner_block(&mut self, block: &Block) {
        self.now += 1;
        self.block(block);
    }

    fn repeat(&mut self, parameters: &[Value], body: &Block) {
        let position = self.loop_ends.len();
        self.loop_ends.push(self.now);
        self.open_loops.push(position);
        self.define(parameters);
        self.inner_block(body);
        self.open_loops.pop();
        self.loop_ends[position] = self.now;
    }
}
