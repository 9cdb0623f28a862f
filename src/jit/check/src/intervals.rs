//! Finds the accesses to workgroup memory that no barrier parts from a write. Only those can race, and
//! the inner loop of a tiled kernel is usually not among them.

use cranepipe_ir::{Block, Exit, Function, Node, Op, Sharing};
use rustc_hash::FxHashSet;

/// Names them by their word offsets in the SPIR-V.
pub fn accesses_near_writes(function: &Function) -> FxHashSet<u32> {
    let mut walk = Walk {
        parents: vec![0],
        ends: vec![None; function.label_count as usize],
        accesses: Vec::new(),
    };
    walk.block(&function.body, 0);
    let accesses = std::mem::take(&mut walk.accesses);
    let written: FxHashSet<usize> = accesses
        .iter()
        .filter(|access| access.writes)
        .map(|access| walk.root(access.interval))
        .collect();
    accesses
        .iter()
        .filter(|access| written.contains(&walk.root(access.interval)))
        .map(|access| access.source)
        .collect()
}

struct Use {
    source: u32,
    interval: usize,
    writes: bool,
}

/// Each barrier starts an interval, and intervals that meet in control flow are united.
struct Walk {
    /// For each interval, another that it has been united with, or itself.
    parents: Vec<usize>,
    /// The interval in which each label is reached.
    ends: Vec<Option<usize>>,
    accesses: Vec<Use>,
}

impl Walk {
    fn root(&mut self, mut interval: usize) -> usize {
        while self.parents[interval] != interval {
            self.parents[interval] = self.parents[self.parents[interval]];
            interval = self.parents[interval];
        }
        interval
    }

    fn unite(&mut self, first: Option<usize>, second: Option<usize>) -> Option<usize> {
        if let (Some(first), Some(second)) = (first, second) {
            let root = self.root(second);
            self.parents[root] = self.root(first);
        }
        first.or(second)
    }

    /// Gives the interval in which the block yields, if it does.
    fn block(&mut self, block: &Block, mut interval: usize) -> Option<usize> {
        for node in &block.nodes {
            interval = self.node(node, interval)?;
        }
        match block.exit {
            Exit::Yield(_) => return Some(interval),
            Exit::Break(label, _) => {
                self.ends[label.index()] = self.unite(self.ends[label.index()], Some(interval))
            }
            Exit::Unreachable => {}
        }
        None
    }

    fn node(&mut self, node: &Node, interval: usize) -> Option<usize> {
        let mut yielded = None;
        for block in node.blocks() {
            let end = self.block(block, interval);
            yielded = self.unite(yielded, end);
        }
        match node {
            Node::Instruction(instruction) => match instruction.op {
                Op::Barrier => {
                    self.parents.push(self.parents.len());
                    Some(self.parents.len() - 1)
                }
                op @ (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access))
                    if access.sharing == Sharing::Worker =>
                {
                    self.accesses.push(Use {
                        source: instruction.source,
                        interval,
                        writes: !matches!(op, Op::Load(_)),
                    });
                    Some(interval)
                }
                _ => Some(interval),
            },
            Node::Scope { label, .. } => self.unite(yielded, self.ends[label.index()]),
            Node::Loop { label, .. } => {
                self.unite(yielded, Some(interval));
                self.ends[label.index()]
            }
            _ => yielded,
        }
    }
}
