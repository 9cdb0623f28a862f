//! Lowers structured control flow. Uniform constructs become real branches; divergent ones run under
//! a mask, and collect each lane's results as it arrives.
//!
//! Code never runs with an empty mask, so a uniform load, store or branch is always one that some
//! lane asked for. When the last lane leaves, control jumps to where the innermost divergent construct
//! has lanes waiting.

use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, types};
use cranepipe_abi::Worker;
use cranepipe_ir::{Block, Exit, Label, Node, Value};
use smallvec::SmallVec;

use crate::analysis::Construct;
use crate::emit::{Pointer, Registers};
use crate::lower::Lowering;
use crate::value::Lanes;

type Yielded = SmallVec<[Lanes; 2]>;

/// A block that several paths reach. Its parameters are some of the control registers, then values.
#[derive(Clone)]
struct Join {
    block: ir::Block,
    /// The indices in [`Lowering::control`] of the registers that are parameters.
    control: SmallVec<[u32; 8]>,
    /// The mask there, if it is the same on every path and so is not a parameter.
    mask: Option<Registers>,
}

/// An open construct.
pub struct Frame {
    label: Option<Label>,
    results: SmallVec<[Value; 4]>,
    is_loop: bool,
    /// The end or, in the first arm of a divergent if, the start of the second.
    next: Option<Join>,
    /// In a divergent construct, its control registers: the mask of the lanes that have arrived at
    /// its end, and then their results.
    arrivals: Option<Range<usize>>,
    /// Whether an arrival has been lowered yet. The first needs no blending with earlier ones.
    has_arrivals: bool,
}

impl Lowering<'_, '_> {
    /// Gives what the block yields, or `None` if control has left by another way.
    pub fn block(&mut self, block: &Block) -> Option<Yielded> {
        match self.block_contents(block) {
            (Exit::Yield(_), values) => return Some(values),
            (&Exit::Break(label, _), values) => {
                let frame = self.frame_of(label);
                if self.frames[frame].arrivals.is_some() {
                    self.arrive(frame, &values);
                    let (join, arguments) = self.where_lanes_wait();
                    self.emitter.jump(join, &arguments);
                } else {
                    self.jump_to_end(frame, &values);
                }
            }
            (Exit::Unreachable, _) => self.emitter.leave_function(),
        }
        None
    }

    fn block_contents<'b>(&mut self, block: &'b Block) -> (&'b Exit, Yielded) {
        let mark = self.history.len();
        for node in &block.nodes {
            match node {
                Node::Instruction(instruction) => self.instruction(instruction),
                Node::Batches { count, index, body } => self.batches(node, *count, *index, body),
                _ => self.construct(node),
            }
        }
        let values = block.exit.values().iter().map(|&value| self.get(value)).collect();
        self.forget_since(mark);
        (&block.exit, values)
    }

    fn frame_of(&self, label: Label) -> usize {
        self.frames
            .iter()
            .rposition(|frame| frame.label == Some(label))
            .expect("a break names an open label")
    }

    fn construct(&mut self, node: &Node) {
        let facts = self.analysis.construct(node);
        let parts = self.emitter.target.parts();
        let control_length = self.control.len();
        // Whether lanes may break out of it, to wait at the end of an enclosing divergent construct.
        let loses_lanes =
            facts.escapes.iter().any(|&label| self.frames[self.frame_of(label)].arrivals.is_some());
        let entry_mask = self.mask();
        // Across a barrier even the entry mask must be saved, unless it is a constant.
        let tracks_mask =
            loses_lanes || (facts.has_barrier && !self.emitter.is_all_on(&entry_mask));
        let label = match node {
            Node::Scope { label, .. } | Node::Loop { label, .. } => Some(*label),
            _ => None,
        };
        if facts.is_divergent {
            let zero = self.emitter.vector(0);
            let words: u32 =
                node.results().iter().map(|&result| self.function.type_of(result).words()).sum();
            self.control.resize(control_length + (1 + words as usize) * parts, zero);
        }
        self.frames.push(Frame {
            label,
            results: node.results().into(),
            is_loop: matches!(node, Node::Loop { .. }),
            next: None,
            arrivals: facts.is_divergent.then_some(control_length..self.control.len()),
            has_arrivals: false,
        });
        let frame = self.frames.len() - 1;

        let carried = match node {
            Node::If { condition, then, otherwise, .. } if facts.is_divergent => {
                self.divergent_if(facts, *condition, then, otherwise);
                Registers::new()
            }
            _ => {
                let results = if facts.is_divergent { &[] } else { node.results() };
                let end =
                    self.join(facts, control_length, tracks_mask && !facts.is_divergent, results);
                self.frames[frame].next = Some(end.clone());
                match node {
                    Node::If { condition, then, otherwise, .. } => {
                        self.uniform_if(facts, *condition, [then, otherwise])
                    }
                    Node::Scope { body, .. } => self.arm(facts, body),
                    _ => self.loop_body(node, tracks_mask || facts.is_divergent, control_length),
                }
                self.enter(&end)
            }
        };

        self.frames.pop();
        let carried: Registers = if facts.is_divergent {
            self.control.drain(control_length..).collect()
        } else {
            carried
        };
        let mut carried = carried.into_iter();
        if facts.is_divergent {
            let arrived: Registers = carried.by_ref().take(parts).collect();
            self.set_mask(if tracks_mask { &arrived } else { &entry_mask });
            if loses_lanes {
                let (join, arguments) = self.where_lanes_wait();
                self.emitter.require(self.emitter.any(&arrived), join, &arguments);
            }
        }
        self.cut_stretch(facts.has_barrier);
        self.receive_all(node.results(), &mut carried);
    }

    fn receive_all(&mut self, values: &[Value], carried: &mut dyn Iterator<Item = ir::Value>) {
        for &value in values {
            let lanes = self.emitter.receive(
                self.function.type_of(value),
                self.analysis.shape(value),
                carried,
            );
            self.define(value, lanes);
        }
    }

    /// A join inside or at the end of a construct whose own control registers start at `own`.
    fn join(&self, facts: &Construct, own: usize, carries_mask: bool, values: &[Value]) -> Join {
        let parts = self.emitter.target.parts();
        let mut control: SmallVec<[u32; 8]> = SmallVec::new();
        let mut add = |range: Range<usize>| control.extend(range.map(|index| index as u32));
        if carries_mask {
            add(0..parts);
        }
        if facts.has_barrier {
            add(parts..self.control.len());
        } else {
            for &label in &facts.escapes {
                if let Some(arrivals) = &self.frames[self.frame_of(label)].arrivals {
                    add(arrivals.clone());
                }
            }
            add(own..self.control.len());
        }
        let control_types = control.iter().map(|_| self.emitter.target.width.words());
        let value_types = values.iter().flat_map(|&value| {
            self.emitter.carrier_types(self.function.type_of(value), self.analysis.shape(value))
        });
        let block = self.emitter.block(control_types.chain(value_types));
        Join { block, control, mask: (!carries_mask).then(|| self.mask()) }
    }

    fn arguments(&self, join: &Join, targets: &[Value], values: &[Lanes]) -> Registers {
        let mut arguments =
            join.control.iter().map(|&index| self.control[index as usize]).collect();
        for (&target, value) in targets.iter().zip(values) {
            self.emitter.carry(value, self.analysis.shape(target), &mut arguments);
        }
        arguments
    }

    /// Continues at the join, and gives the registers of its values.
    fn enter(&mut self, join: &Join) -> Registers {
        let mut parameters = self.emitter.enter(join.block);
        for (&index, parameter) in join.control.iter().zip(parameters.drain(..join.control.len())) {
            self.control[index as usize] = parameter;
        }
        if let Some(mask) = &join.mask {
            self.set_mask(mask);
        }
        parameters
    }

    fn jump_to_end(&self, frame: usize, values: &[Lanes]) {
        let Frame { next: Some(join), results, .. } = &self.frames[frame] else {
            unreachable!("only an arm without code lacks a join")
        };
        self.emitter.jump(join.block, &self.arguments(join, results, values));
    }

    /// Where to jump, and with what, once no lane is left here.
    fn where_lanes_wait(&self) -> (ir::Block, Registers) {
        let innermost = self.frames.iter().rfind(|frame| frame.arrivals.is_some());
        let join = innermost.and_then(|frame| frame.next.as_ref()).expect("lanes wait somewhere");
        (join.block, self.arguments(join, &[], &[]))
    }

    /// The active lanes reach the end of a divergent construct with these results.
    fn arrive(&mut self, frame: usize, values: &[Lanes]) {
        let emitter = self.emitter;
        let mask = self.mask();
        let is_repeated = self.frames[frame..].iter().any(|frame| frame.is_loop);
        let is_first = !self.frames[frame].has_arrivals && !is_repeated;
        self.frames[frame].has_arrivals = true;
        let range = self.frames[frame].arrivals.clone().expect("the construct is divergent");
        let (arrived, mut results) = self.control[range].split_at_mut(mask.len());
        for (arrived, &mask) in arrived.iter_mut().zip(&mask) {
            *arrived = if is_first { mask } else { emitter.or(*arrived, mask) };
        }
        for value in values {
            let words = value.ty.words() as usize;
            for (&new, &mask) in emitter.vectors(value).iter().cycle().zip(&mask) {
                let (old, rest) = results.split_at_mut(words);
                let merged = if is_first {
                    new
                } else {
                    emitter.select_part(value.ty, mask, new, [old[0], old[words - 1]])
                };
                old.copy_from_slice(&merged[..words]);
                results = rest;
            }
        }
    }

    /// A block whose end is the end of the innermost construct.
    fn arm(&mut self, facts: &Construct, block: &Block) {
        let frame = self.frames.len() - 1;
        self.cut_stretch(facts.has_barrier);
        match self.block(block) {
            Some(values) if facts.is_divergent => {
                self.arrive(frame, &values);
                self.jump_to_end(frame, &[]);
            }
            Some(values) => self.jump_to_end(frame, &values),
            None => {}
        }
    }

    fn uniform_if(&mut self, facts: &Construct, condition: Value, arms: [&Block; 2]) {
        let emitter = self.emitter;
        let (condition, is_inverted) = emitter.condition(self.get(condition).scalars[0]);
        let starts = [emitter.block([]), emitter.block([])];
        let taken = usize::from(is_inverted);
        emitter.branch(condition, (starts[taken], &[]), (starts[1 - taken], &[]));
        let control = self.control.clone();
        for (start, arm) in starts.into_iter().zip(arms) {
            self.control.copy_from_slice(&control);
            emitter.enter(start);
            self.arm(facts, arm);
        }
    }

    fn divergent_if(
        &mut self,
        facts: &Construct,
        condition: Value,
        then: &Block,
        otherwise: &Block,
    ) {
        let emitter = self.emitter;
        let frame = self.frames.len() - 1;
        let own = self.frames[frame].arrivals.as_ref().map_or(0, |range| range.start);
        let holds = emitter.row(&self.get_spread(condition));
        let fails: Registers = holds.iter().map(|&part| emitter.not(part)).collect();
        let mut arms = [
            (then, emitter.both(&self.mask(), &holds)),
            (otherwise, emitter.both(&self.mask(), &fails)),
        ];
        // An arm without code goes first, since the first arrival needs no blending.
        if otherwise.nodes.is_empty() {
            arms.swap(0, 1);
        }
        let [(first, first_mask), (second, second_mask)] = arms;
        let waiting = self.control.len();
        if facts.has_barrier {
            self.control.extend_from_slice(&second_mask);
        }
        self.set_mask(&first_mask);
        self.masked_arm(facts, own, first);
        let saved: Registers = self.control.drain(waiting..).collect();
        self.set_mask(if facts.has_barrier { &saved } else { &second_mask });
        self.masked_arm(facts, own, second);
    }

    /// Runs an arm of a divergent if, unless the mask is empty.
    fn masked_arm(&mut self, facts: &Construct, own: usize, block: &Block) {
        let frame = self.frames.len() - 1;
        if block.nodes.is_empty() {
            self.cut_stretch(facts.has_barrier);
            match self.block_contents(block) {
                (Exit::Yield(_), values) => self.arrive(frame, &values),
                (&Exit::Break(label, _), values) => self.arrive(self.frame_of(label), &values),
                (Exit::Unreachable, _) => {}
            }
            return;
        }
        let end = self.join(facts, own, false, &[]);
        self.emitter.require(
            self.emitter.any(&self.mask()),
            end.block,
            &self.arguments(&end, &[], &[]),
        );
        self.frames[frame].next = Some(end.clone());
        self.arm(facts, block);
        self.enter(&end);
    }

    fn loop_body(&mut self, node: &Node, carries_mask: bool, own: usize) {
        let Node::Loop { parameters, initial, body, bounded, .. } = node else { return };
        let emitter = self.emitter;
        let facts = self.analysis.construct(node);
        let head = self.join(facts, own, carries_mask, parameters);
        let initial: Yielded = initial.iter().map(|&value| self.get(value)).collect();
        emitter.jump(head.block, &self.arguments(&head, parameters, &initial));
        let carried = self.enter(&head);
        self.cut_stretch(facts.has_barrier);
        let mark = self.history.len();
        self.receive_all(parameters, &mut carried.into_iter());
        if let Some(next) = self.block(body) {
            let arguments = self.arguments(&head, parameters, &next);
            if *bounded {
                emitter.jump(head.block, &arguments);
            } else {
                self.repeat_unless_cancelled(head.block, &arguments);
            }
        }
        self.forget_since(mark);
    }

    fn repeat_unless_cancelled(&self, head: ir::Block, arguments: &[ir::Value]) {
        let emitter = self.emitter;
        let flag = emitter.load(types::I64, self.worker().plus(offset_of!(Worker, cancel) as u32));
        let goes_on =
            emitter.compare_with(IntCC::Equal, emitter.load(types::I32, Pointer::to(flag)), 0);
        let cancelled = emitter.block([]);
        emitter.with(|builder| builder.set_cold_block(cancelled));
        emitter.branch(goes_on, (head, arguments), (cancelled, &[]));
        emitter.enter(cancelled);
        emitter.leave_function();
    }
}
