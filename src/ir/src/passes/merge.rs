//! Merges loads, or stores, of neighbouring elements into accesses of up to four, in place. As
//! the last pass to move an access, it also removes each [`Op::KeepOrder`].

use rustc_hash::FxHashMap;

use crate::effect::Effect;
use crate::{Alu, Block, Function, Instruction, Node, Op, Type, Value, Values};

const MOST_ELEMENTS: usize = 4;
/// How many nodes an access may move past, since its values occupy registers meanwhile.
const WINDOW: usize = 96;

pub(super) fn accesses(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    Merger { sums: vec![None; function.values.len()], function }.block(&mut body);
    function.body = body;
}

/// Accesses that differ only by a constant, with nothing between them that they may not pass.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Family {
    op: Op,
    ty: Type,
    base: Value,
    size: Value,
    /// The part of the offset that is not constant.
    variable: Option<Value>,
    /// The position of the last node that these accesses may not pass.
    epoch: usize,
}

/// One access: the bytes that it covers past its family's variable offset, and its place in the block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    family: usize,
    start: i64,
    end: i64,
    elements: usize,
    position: usize,
}

struct Merger<'a> {
    function: &'a mut Function,
    /// `(x, c)` for each value that is `x + c`.
    sums: Vec<Option<(Value, i32)>>,
}

impl Merger<'_> {
    fn block(&mut self, block: &mut Block) {
        self.merge_in(block);
        block.nodes.retain(|node| {
            !matches!(node, Node::Instruction(Instruction { op: Op::KeepOrder, .. }))
        });
    }

    fn merge_in(&mut self, block: &mut Block) {
        let (families, mut members) = self.survey(block);
        if members.len() == families.len() {
            return;
        }
        members.sort_unstable();
        let mut replacements = Vec::new();
        for members in members.chunk_by(|a, b| a.family == b.family) {
            let family = families[members[0].family];
            let overlap = members.windows(2).any(|pair| pair[1].start < pair[0].end);
            if overlap && matches!(family.op, Op::Store(_)) {
                continue;
            }
            let mut rest = members;
            while !rest.is_empty() {
                let (group, later) = rest.split_at(group_length(rest));
                if group.len() > 1 {
                    self.merge(family, group, &block.nodes, &mut replacements);
                }
                rest = later;
            }
        }
        replace(block, replacements);
    }

    fn survey(&mut self, block: &mut Block) -> (Vec<Family>, Vec<Member>) {
        let mut families = Vec::new();
        let mut members = Vec::new();
        let mut indices = FxHashMap::default();
        // The position of the last node that a load may not pass, and the stores that are under way.
        let mut load_epoch = 0;
        let mut storing: Option<Family> = None;
        for (position, node) in block.nodes.iter_mut().enumerate() {
            let Node::Instruction(Instruction { op, args, results, .. }) = node else {
                node.blocks_mut().for_each(|inner| self.block(inner));
                load_epoch = position + 1;
                storing = None;
                continue;
            };
            let (access, elements) = match *op {
                Op::Load(access) => (access, &results[..]),
                Op::Store(access) => (access, &args[3..]),
                Op::Alu(Alu::Add) => {
                    let addend = self.function.constant(args[1]);
                    self.sums[results[0].index()] = addend.map(|addend| (args[0], addend as i32));
                    continue;
                }
                Op::LoadPrivate(..) | Op::StorePrivate(..) | Op::ClearPrivate(_) => continue,
                other => {
                    if matches!(other.effect(), Effect::Writes | Effect::Pinned) {
                        load_epoch = position + 1;
                        storing = None;
                    }
                    continue;
                }
            };
            let (variable, start) =
                match (self.function.constant(args[1]), self.sums[args[1].index()]) {
                    (Some(offset), _) => (None, offset as i32),
                    (None, Some((variable, addend))) => (Some(variable), addend),
                    (None, None) => (Some(args[1]), 0),
                };
            let ty = self.function.type_of(elements[0]);
            let mut family =
                Family { op: *op, ty, base: args[0], size: args[2], variable, epoch: 0 };
            match op.effect() {
                Effect::Movable => {}
                Effect::Writes => {
                    let continued =
                        storing.filter(|&current| Family { epoch: 0, ..current } == family);
                    family = continued.unwrap_or(Family { epoch: position, ..family });
                    load_epoch = position + 1;
                    storing = Some(family);
                }
                effect => {
                    family.epoch = load_epoch;
                    if effect == Effect::ReadsMemory {
                        storing = None;
                    }
                }
            }
            let index = *indices.entry(family).or_insert_with(|| {
                families.push(family);
                families.len() - 1
            });
            let end = i64::from(start) + i64::from(access.bytes) * elements.len() as i64;
            members.push(Member {
                family: index,
                start: start.into(),
                end,
                elements: elements.len(),
                position,
            });
        }
        (families, members)
    }

    /// A load takes the place of its group's first member, and a store that of the last.
    fn merge(
        &mut self,
        family: Family,
        group: &[Member],
        nodes: &[Node],
        replacements: &mut Vec<(usize, Option<Instruction>)>,
    ) {
        let positions = group.iter().map(|member| member.position);
        let is_load = matches!(family.op, Op::Load(_));
        let place = if is_load { positions.min() } else { positions.max() };
        let place = place.expect("a group has members");
        let mut offset = self.function.add_constant(Type::I32, group[0].start as u64);
        match family.variable {
            Some(variable) if group[0].start == 0 => offset = variable,
            Some(variable) => {
                let args = Values::from_slice(&[variable, offset]);
                offset = self.function.add_value(Type::I32);
                let results = Values::from_slice(&[offset]);
                replacements.push((
                    place,
                    Some(Instruction { op: Op::Alu(Alu::Add), args, results, source: 0 }),
                ));
            }
            None => {}
        }
        let args = Values::from_slice(&[family.base, offset, family.size]);
        let mut merged = Instruction { op: family.op, args, results: Values::new(), source: 0 };
        for member in group {
            if let Node::Instruction(part) = &nodes[member.position] {
                merged.args.extend_from_slice(&part.args[3..]);
                merged.results.extend_from_slice(&part.results);
                merged.source = part.source;
            }
            replacements.push((member.position, None));
        }
        replacements.push((place, Some(merged)));
    }
}

/// How many of these members, which are in address order, make one access.
fn group_length(members: &[Member]) -> usize {
    let mut first = members[0].position;
    let mut last = members[0].position;
    let mut elements = members[0].elements;
    for (length, pair) in (1..).zip(members.windows(2)) {
        let previous = pair[0];
        let next = pair[1];
        first = first.min(next.position);
        last = last.max(next.position);
        elements += next.elements;
        if next.start != previous.end || elements > MOST_ELEMENTS || last - first > WINDOW {
            return length;
        }
    }
    members.len()
}

/// Puts, in place of each node that is named, the instructions that are listed for it.
fn replace(block: &mut Block, mut replacements: Vec<(usize, Option<Instruction>)>) {
    if replacements.is_empty() {
        return;
    }
    replacements.sort_by_key(|(position, _)| *position);
    let mut replacements = replacements.into_iter().peekable();
    let capacity = block.nodes.len();
    let old_nodes = std::mem::replace(&mut block.nodes, Vec::with_capacity(capacity));
    for (position, node) in old_nodes.into_iter().enumerate() {
        if replacements.peek().is_none_or(|(next, _)| *next != position) {
            block.nodes.push(node);
        }
        while let Some((_, instruction)) = replacements.next_if(|(next, _)| *next == position) {
            block.nodes.extend(instruction.map(Node::Instruction));
        }
    }
}
