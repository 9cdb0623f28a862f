//! Removes, in place, whatever no effect depends on: instructions, constructs, results, loop
//! parameters, and stores to private arrays that are never read.

use smallvec::SmallVec;

use crate::effect::Effect;
use crate::{Block, Exit, Function, Instruction, Node, Op, Value};

pub(super) fn remove(function: &mut Function) {
    let mut graph = Graph {
        origins: vec![Origin::None; function.values.len()],
        constructs: vec![Construct::default()],
        by_label: vec![0; function.label_count as usize],
        array_writes: vec![Vec::new(); function.private_arrays.len()],
        live: Liveness {
            values: vec![false; function.values.len()],
            constructs: vec![true],
            arrays: vec![false; function.private_arrays.len()],
        },
        work: Vec::new(),
        needed: Vec::new(),
    };
    graph.block(&function.body, 0, false);
    let live = graph.solve();
    for (words, &is_read) in function.private_arrays.iter_mut().zip(&live.arrays) {
        if !is_read {
            *words = 0;
        }
    }
    let label_results = vec![Kept::new(); function.label_count as usize];
    Sweeper { live, label_results, next_construct: 1 }.block(&mut function.body, &[]);
}

/// What defines a value.
#[derive(Clone, Copy)]
enum Origin<'a> {
    None,
    Instruction(&'a Instruction),
    /// A construct, in the order of first visits, and a position among its results or parameters.
    Result(u32, u32),
    Parameter(u32, u32),
}

#[derive(Default, Clone)]
struct Construct<'a> {
    parent: usize,
    condition: Option<Value>,
    /// The values of each path to the results, and of each path to the parameters.
    departures: SmallVec<[&'a [Value]; 2]>,
    entries: SmallVec<[&'a [Value]; 2]>,
    /// The constructs that hold a break to this one.
    breakers: SmallVec<[usize; 2]>,
}

struct Liveness {
    values: Vec<bool>,
    constructs: Vec<bool>,
    arrays: Vec<bool>,
}

/// What depends on what. Everything starts dead, and liveness spreads backwards from the effects.
struct Graph<'a> {
    origins: Vec<Origin<'a>>,
    constructs: Vec<Construct<'a>>,
    /// The construct that each label names.
    by_label: Vec<usize>,
    /// The writes to each private array, with their constructs. They matter only if it is read.
    array_writes: Vec<Vec<(&'a Instruction, usize)>>,
    live: Liveness,
    /// Live values, and needed constructs, whose own needs are yet to be followed.
    work: Vec<Value>,
    needed: Vec<usize>,
}

impl<'a> Graph<'a> {
    fn mark(&mut self, value: Value) {
        if !std::mem::replace(&mut self.live.values[value.index()], true) {
            self.work.push(value);
        }
    }

    fn need(&mut self, construct: usize) {
        if !std::mem::replace(&mut self.live.constructs[construct], true) {
            self.needed.push(construct);
        }
    }

    fn keep(&mut self, instruction: &Instruction, construct: usize) {
        for &arg in &instruction.args {
            self.mark(arg);
        }
        self.need(construct);
    }

    fn block(&mut self, block: &'a Block, construct: usize, repeats: bool) {
        for node in &block.nodes {
            let Node::Instruction(instruction) = node else {
                self.construct(node, construct);
                continue;
            };
            match instruction.op {
                Op::StorePrivate(array, _) | Op::ClearPrivate(array) => {
                    self.array_writes[array.index()].push((instruction, construct));
                }
                op if op.effect() == Effect::Writes => self.keep(instruction, construct),
                _ => {
                    for result in &instruction.results {
                        self.origins[result.index()] = Origin::Instruction(instruction);
                    }
                }
            }
        }
        match &block.exit {
            Exit::Yield(values) if repeats => self.constructs[construct].entries.push(values),
            Exit::Yield(values) => self.constructs[construct].departures.push(values),
            Exit::Break(label, values) => {
                let target = &mut self.constructs[self.by_label[label.index()]];
                target.departures.push(values);
                target.breakers.push(construct);
            }
            Exit::Unreachable => {}
        }
    }

    fn construct(&mut self, node: &'a Node, parent: usize) {
        let index = self.constructs.len();
        self.constructs.push(Construct { parent, ..Construct::default() });
        self.live.constructs.push(false);
        for (position, result) in node.results().iter().enumerate() {
            self.origins[result.index()] = Origin::Result(index as u32, position as u32);
        }
        match node {
            Node::If { condition, .. } => self.constructs[index].condition = Some(*condition),
            Node::Scope { label, .. } => self.by_label[label.index()] = index,
            Node::Loop { label, parameters, initial, bounded, .. } => {
                self.by_label[label.index()] = index;
                self.constructs[index].entries.push(initial);
                for (position, parameter) in parameters.iter().enumerate() {
                    self.origins[parameter.index()] =
                        Origin::Parameter(index as u32, position as u32);
                }
                // Never ending is an effect, which the time-out must report.
                if !bounded {
                    self.need(index);
                }
            }
            _ => {}
        }
        for block in node.blocks() {
            self.block(block, index, matches!(node, Node::Loop { .. }));
        }
    }

    fn solve(mut self) -> Liveness {
        loop {
            if let Some(value) = self.work.pop() {
                self.follow(value);
            } else if let Some(index) = self.needed.pop() {
                let construct = &mut self.constructs[index];
                let parent = construct.parent;
                let condition = construct.condition;
                for inner in std::mem::take(&mut construct.breakers) {
                    self.need(inner);
                }
                if let Some(condition) = condition {
                    self.mark(condition);
                }
                self.need(parent);
            } else {
                return self.live;
            }
        }
    }

    fn follow(&mut self, value: Value) {
        let (index, position, is_result) = match self.origins[value.index()] {
            Origin::None => return,
            Origin::Instruction(instruction) => {
                for &arg in &instruction.args {
                    self.mark(arg);
                }
                if let Op::LoadPrivate(array, _) | Op::PrivateAddress(array) = instruction.op {
                    self.live.arrays[array.index()] = true;
                    for (write, construct) in std::mem::take(&mut self.array_writes[array.index()])
                    {
                        self.keep(write, construct);
                    }
                }
                return;
            }
            Origin::Result(index, position) => (index as usize, position as usize, true),
            Origin::Parameter(index, position) => (index as usize, position as usize, false),
        };
        self.need(index);
        for path in 0.. {
            let Construct { departures, entries, .. } = &self.constructs[index];
            let paths = if is_result { departures } else { entries };
            let Some(values) = paths.get(path) else {
                break;
            };
            self.mark(values[position]);
        }
    }
}

/// Whether each value of a list stays.
type Kept = SmallVec<[bool; 16]>;

/// Gives the flags one after another, for `retain`.
fn kept_by(kept: &[bool]) -> impl FnMut() -> bool {
    let mut flags = kept.iter();
    move || flags.next() == Some(&true)
}

/// Removes what is not live. It meets constructs in the order in which the graph numbered them.
struct Sweeper {
    live: Liveness,
    label_results: Vec<Kept>,
    next_construct: usize,
}

impl Sweeper {
    fn kept(&self, values: &[Value]) -> Kept {
        values.iter().map(|value| self.live.values[value.index()]).collect()
    }

    fn block(&mut self, block: &mut Block, yielded: &[bool]) {
        block.nodes.retain_mut(|node| match node {
            Node::Instruction(instruction) => self.instruction(instruction),
            _ => self.construct(node),
        });
        let (values, kept) = match &mut block.exit {
            Exit::Yield(values) => (values, yielded),
            Exit::Break(label, values) => (values, &self.label_results[label.index()][..]),
            Exit::Unreachable => return,
        };
        let mut is_kept = kept_by(kept);
        values.retain(|_| is_kept());
    }

    fn instruction(&self, instruction: &mut Instruction) -> bool {
        let last_used =
            instruction.results.iter().rposition(|result| self.live.values[result.index()]);
        match (instruction.op, last_used) {
            (Op::StorePrivate(array, _) | Op::ClearPrivate(array), _) => {
                self.live.arrays[array.index()]
            }
            (Op::Load(_), Some(last)) => {
                instruction.results.truncate(last + 1);
                true
            }
            (op, _) => last_used.is_some() || op.effect() == Effect::Writes,
        }
    }

    fn construct(&mut self, node: &mut Node) -> bool {
        let is_needed = self.live.constructs[self.next_construct];
        self.next_construct += 1;
        let mut yielded = self.kept(node.results());
        if let Node::Scope { label, .. } | Node::Loop { label, .. } = node {
            self.label_results[label.index()] = yielded.clone();
        }
        if let Node::If { results, .. } | Node::Scope { results, .. } | Node::Loop { results, .. } =
            node
        {
            results.retain(|result| self.live.values[result.index()]);
        }
        if let Node::Loop { parameters, initial, .. } = node {
            yielded = self.kept(parameters);
            parameters.retain(|parameter| self.live.values[parameter.index()]);
            let mut is_kept = kept_by(&yielded);
            initial.retain(|_| is_kept());
        }
        node.blocks_mut().for_each(|block| self.block(block, &yielded));
        is_needed
    }
}
