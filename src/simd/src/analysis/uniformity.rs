//! Finds each value's shape, and which control flow diverges.

use cranepipe_ir::{
    Block, Exit, Function, Instruction, Label, LaneOp, LanePattern, Node, Op, Reduction, Type,
    Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Construct, Shape, key};

/// A loop's parameters are first taken to keep their initial shapes, and each round corrects those
/// that did not. After this many, all are taken to vary, which bounds the time.
const OPTIMISTIC_ROUNDS: u32 = 12;

pub fn analyse(function: &Function, lanes: u32) -> (Vec<Shape>, FxHashMap<usize, Construct>) {
    // Anything but a constant starts as uniform with no known zeros, until the walk reaches it.
    let shape = |data: &cranepipe_ir::ValueData| Shape::constant(lanes, data.constant.unwrap_or(1));
    let mut walk = Walk {
        function,
        lanes,
        shapes: function.values.iter().map(shape).collect(),
        constructs: FxHashMap::default(),
        arrivals: vec![None; function.label_count as usize],
        round: 0,
        has_changed: true,
    };
    while std::mem::take(&mut walk.has_changed) {
        walk.block(&function.body, &mut Summary::default());
        walk.round += 1;
    }
    (walk.shapes, walk.constructs)
}

type Shapes = SmallVec<[Shape; 4]>;

struct Walk<'a> {
    function: &'a Function,
    lanes: u32,
    shapes: Vec<Shape>,
    constructs: FxHashMap<usize, Construct>,
    /// The joined shapes of what has been passed to each open label.
    arrivals: Vec<Option<Shapes>>,
    round: u32,
    has_changed: bool,
}

#[derive(Default)]
struct Summary {
    /// Each label that is broken to, and whether only some of the lanes may take such a break.
    breaks: SmallVec<[(Label, bool); 4]>,
    has_barrier: bool,
}

impl Summary {
    fn add_break(&mut self, label: Label, is_divergent: bool) {
        match self.breaks.iter_mut().find(|(known, _)| *known == label) {
            Some((_, divergent)) => *divergent |= is_divergent,
            None => self.breaks.push((label, is_divergent)),
        }
    }

    /// Removes the breaks to `label`, and gives whether any was divergent.
    fn close(&mut self, label: Label) -> bool {
        let is_divergent = self.breaks.contains(&(label, true));
        self.breaks.retain(|(known, _)| *known != label);
        is_divergent
    }
}

fn join(a: Option<Shapes>, b: Option<Shapes>) -> Option<Shapes> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.iter().zip(b).map(|(a, b)| a.join(b)).collect()),
        (a, b) => a.or(b),
    }
}

impl Walk<'_> {
    fn shape(&self, value: Value) -> Shape {
        self.shapes[value.index()]
    }

    /// Gives the shapes that the block yields.
    fn block(&mut self, block: &Block, summary: &mut Summary) -> Option<Shapes> {
        for node in &block.nodes {
            match node {
                Node::Instruction(instruction) => {
                    summary.has_barrier |= instruction.op == Op::Barrier;
                    for &result in &instruction.results {
                        self.shapes[result.index()] =
                            self.result(instruction, self.function.type_of(result));
                    }
                }
                _ => self.construct(node, summary),
            }
        }
        let shapes = Some(block.exit.values().iter().map(|&value| self.shape(value)).collect());
        match block.exit {
            Exit::Yield(_) => return shapes,
            Exit::Break(label, _) => {
                summary.add_break(label, false);
                self.arrivals[label.index()] = join(self.arrivals[label.index()].take(), shapes);
            }
            Exit::Unreachable => {}
        }
        None
    }

    fn construct(&mut self, node: &Node, outer: &mut Summary) {
        let mut inner = Summary::default();
        let (is_divergent, results) = match node {
            Node::If { condition, then, otherwise, .. } => {
                let results = join(self.block(then, &mut inner), self.block(otherwise, &mut inner));
                (!self.shape(*condition).is_uniform(self.lanes), results)
            }
            Node::Scope { label, body, .. } => {
                let yielded = self.block(body, &mut inner);
                (inner.close(*label), join(yielded, self.arrivals[label.index()].take()))
            }
            Node::Loop { label, parameters, initial, body, .. } => {
                self.loop_body(parameters, initial, body, &mut inner);
                (inner.close(*label), self.arrivals[label.index()].take())
            }
            Node::Batches { body, .. } => (false, self.block(body, &mut inner)),
            Node::Instruction(_) => return,
        };
        for (result, shape) in node.results().iter().zip(results.unwrap_or_default()) {
            let varying = Shape { is_coherent: shape.is_coherent, ..Shape::VARYING };
            self.shapes[result.index()] = if is_divergent { varying } else { shape };
        }
        for &(label, is_partial) in &inner.breaks {
            outer.add_break(label, is_partial || is_divergent);
        }
        outer.has_barrier |= inner.has_barrier;
        let escapes = inner.breaks.iter().map(|&(label, _)| label).collect();
        self.constructs
            .insert(key(node), Construct { is_divergent, has_barrier: inner.has_barrier, escapes });
    }

    /// Lanes that are still in a loop have all gone round equally often, so a parameter keeps its
    /// shape even where others have left.
    fn loop_body(
        &mut self,
        parameters: &[Value],
        initial: &[Value],
        body: &Block,
        summary: &mut Summary,
    ) {
        for (&parameter, &initial) in parameters.iter().zip(initial) {
            self.shapes[parameter.index()] = match self.round {
                0 => self.shape(initial),
                1..OPTIMISTIC_ROUNDS => self.shape(initial).join(self.shape(parameter)),
                _ => Shape::VARYING,
            };
        }
        let next_shapes = self.block(body, summary).unwrap_or_default();
        for (&parameter, next) in parameters.iter().zip(next_shapes) {
            let assumed = self.shape(parameter);
            let mut joined = assumed.join(next);
            // Losing one known zero in each round would take too many rounds.
            if self.round > 0 && joined.zeros < assumed.zeros {
                joined.zeros = 0;
            }
            self.has_changed |= joined != assumed;
            self.shapes[parameter.index()] = joined;
        }
    }

    fn result(&self, instruction: &Instruction, ty: Type) -> Shape {
        let lanes = self.lanes;
        let args = &instruction.args;
        let uniform = Shape::groups_of(lanes);
        let uniform_if = |holds: bool| if holds { uniform } else { Shape::VARYING };
        let is_uniform = |index: usize| self.shape(args[index]).is_uniform(lanes);
        match instruction.op {
            Op::Alu(op) => {
                let operands: SmallVec<[_; 3]> =
                    args.iter().map(|&arg| (self.function.type_of(arg), self.shape(arg))).collect();
                let constant = args.get(1).and_then(|&arg| self.function.constant(arg));
                Shape::after(op, ty, &operands, constant, lanes)
            }
            Op::Load(_) => {
                // Lanes that share an address share the value. A float is uniform or varying.
                let shapes = args.iter().map(|&arg| self.shape(arg));
                let group =
                    shapes.map(|shape| if shape.stride == 0 { shape.group } else { 1 }).min();
                match group {
                    Some(group @ 2..) if group == lanes || !ty.is_float() => {
                        Shape::groups_of(group)
                    }
                    _ => Shape::VARYING,
                }
            }
            Op::Lane(LaneOp::Index) => Shape { stride: 1, zeros: 64, ..uniform },
            Op::Lane(LaneOp::Pattern(pattern)) => Shape::of_pattern(lanes, pattern),
            Op::Lane(LaneOp::Permute(LanePattern::FIRST)) if ty == Type::I32 && !is_uniform(0) => {
                Shape::groups_of(lanes.min(16))
            }
            Op::Lane(LaneOp::Permute(_)) => uniform_if(is_uniform(0)),
            Op::Lane(LaneOp::Shuffle) => uniform_if(is_uniform(1)),
            Op::Lane(LaneOp::Reduce { kind, cluster, .. }) => {
                uniform_if(kind == Reduction::Total && u32::from(cluster) >= lanes)
            }
            Op::Lane(LaneOp::First | LaneOp::Ballot | LaneOp::Any | LaneOp::All)
            | Op::Parameter(_)
            | Op::Worker
            | Op::Table(_)
            | Op::PrivateAddress(_)
            | Op::CallHost { .. } => uniform,
            _ => Shape::VARYING,
        }
    }
}
