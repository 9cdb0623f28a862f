//! Reads Cranelift IR into the graph, simplifying as it goes.

mod intrinsics;
mod permute;
mod scalar;
mod vector;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{self, AtomicRmwOp, BlockCall, InstructionData, Opcode, Type, types};
use cranepipe_simd::{Intrinsic, Width, table_named};
use smallvec::SmallVec;

use crate::Error;
use crate::graph::{Access, Block, Graph, Id, Op};
use crate::order::{self, Origin};

/// A call has its callee and six arguments.
const MOST_ARGUMENTS: usize = 7;

struct Importer<'a> {
    function: &'a ir::Function,
    graph: Graph,
    values: SecondaryMap<ir::Value, Id>,
    constants: SecondaryMap<ir::Constant, Option<Id>>,
    slot_offsets: SecondaryMap<ir::StackSlot, i32>,
    /// Where AVX2 takes a scatter's operands apart.
    scatter_space: Option<i32>,
}

pub(crate) fn import(function: &ir::Function, width: Width) -> Result<Graph, Error> {
    let mut importer = Importer {
        function,
        graph: Graph::new(width, order::order_blocks(function), function.dfg.num_insts()),
        values: SecondaryMap::with_capacity(function.dfg.num_values()),
        constants: SecondaryMap::new(),
        slot_offsets: SecondaryMap::new(),
        scatter_space: None,
    };
    for (slot, data) in function.sized_stack_slots.iter() {
        importer.slot_offsets[slot] = importer.graph.reserve(data.size);
    }
    for index in 0..importer.graph.places.len() {
        importer.block(index)?;
    }
    Ok(importer.graph)
}

impl Importer<'_> {
    fn value(&self, value: ir::Value) -> Id {
        self.values[self.function.dfg.resolve_aliases(value)]
    }

    fn edge_args(&self, edge: BlockCall) -> SmallVec<[Id; 16]> {
        let args = edge.args(&self.function.dfg.value_lists);
        args.filter_map(|arg| arg.as_value()).map(|value| self.value(value)).collect()
    }

    fn block(&mut self, index: usize) -> Result<(), Error> {
        let function = self.function;
        let dfg = &self.function.dfg;
        let start = self.graph.nodes.len() as u32;
        let first_arg = self.graph.jump_args.len();
        let mut parameter_count = 0;
        match self.graph.places[index].origin {
            Origin::Edge(edge) => {
                self.jump(edge);
            }
            Origin::Block(block) => {
                if self.graph.places[index].predecessors.len() != 1 {
                    for &parameter in dfg.block_params(block) {
                        let ty = dfg.value_type(parameter);
                        let op = Op::Parameter { is_vector: ty.is_vector() };
                        let id = self.graph.push_sized(op, &[], ty == types::I64);
                        self.values[parameter] =
                            self.only_argument(index, parameter_count as usize).unwrap_or(id);
                        parameter_count += 1;
                    }
                }
                for instruction in function.layout.block_insts(block) {
                    let unsupported =
                        || Error::Unsupported(dfg.display_inst(instruction).to_string());
                    let id = self.instruction(instruction).ok_or_else(unsupported)?;
                    if let Some(&result) = dfg.inst_results(instruction).first() {
                        self.values[result] = id;
                    }
                }
                for (position, &edge) in order::destinations(function, block).iter().enumerate() {
                    self.pass_directly(edge, self.graph.places[index].destinations[position]);
                }
            }
        }
        let nodes = start..self.graph.nodes.len() as u32;
        let jump_args = first_arg..self.graph.jump_args.len();
        self.graph.blocks.push(Block { nodes, parameter_count, jump_args });
        Ok(())
    }

    /// The value that a parameter gets on every edge, where all of them have been read.
    fn only_argument(&self, block: usize, position: usize) -> Option<Id> {
        let graph = &self.graph;
        let place = &self.graph.places[block];
        let mut edges = place.predecessors.iter().filter(|_| !place.is_loop_head);
        let arg = |from: &regalloc2::Block| {
            graph.jump_args[graph.blocks[from.index()].jump_args.start + position]
        };
        let first = arg(edges.next()?);
        edges.all(|from| arg(from) == first).then_some(first)
    }

    /// The parameters of a block with one way in are only other names for its arguments.
    fn pass_directly(&mut self, edge: BlockCall, target: regalloc2::Block) {
        let place = &self.graph.places[target.index()];
        let (Origin::Block(block), 1) = (place.origin, place.predecessors.len()) else { return };
        for (&parameter, arg) in
            self.function.dfg.block_params(block).iter().zip(self.edge_args(edge))
        {
            self.values[parameter] = arg;
        }
    }

    fn jump(&mut self, edge: BlockCall) -> Id {
        let args = self.edge_args(edge);
        self.graph.jump_args.extend(args);
        self.graph.push(Op::Jump, &[])
    }

    /// Gives nothing for an instruction that the lane builder is not meant to write.
    fn instruction(&mut self, instruction: ir::Inst) -> Option<Id> {
        let dfg = &self.function.dfg;
        let data = &dfg.insts[instruction];
        let values = data.arguments(&dfg.value_lists);
        let mut args = [Id::default(); MOST_ARGUMENTS];
        let args = args.get_mut(..values.len())?;
        for (arg, &value) in args.iter_mut().zip(values) {
            *arg = self.value(value);
        }
        let type_of = |value: Option<&ir::Value>| {
            value.map_or(types::INVALID, |&value| dfg.value_type(value))
        };
        let ty = type_of(dfg.inst_results(instruction).first());
        let source = type_of(values.first());
        let graph = &mut self.graph;
        let is_long = ty == types::I64;
        Some(match *data {
            InstructionData::UnaryImm { imm, .. } => {
                let bits_of_type = u64::MAX >> (u64::BITS - ty.bits());
                graph.integer(imm.bits() as u64 & bits_of_type)
            }
            InstructionData::UnaryIeee32 { imm, .. } => graph.integer(imm.bits().into()),
            InstructionData::UnaryIeee64 { imm, .. } => graph.integer(imm.bits()),
            InstructionData::UnaryConst { constant_handle, .. } => *self.constants[constant_handle]
                .get_or_insert_with(|| {
                    let (words, _) = dfg.constants.get(constant_handle).as_slice().as_chunks();
                    graph.constant(|lane| u32::from_le_bytes(words[lane]))
                }),
            InstructionData::StackAddr { stack_slot, offset, .. } => {
                let offset = self.slot_offsets[stack_slot] + i32::from(offset);
                graph.push_sized(Op::FrameAddress(offset), &[], true)
            }
            InstructionData::UnaryGlobalValue { opcode: Opcode::SymbolValue, global_value } => {
                let name = self.function.global_values[global_value].symbol_name();
                graph.push_sized(Op::TableAddress(table_named(self.function, name)?), &[], true)
            }
            InstructionData::Load { opcode, offset, .. } => {
                let access = access(opcode, ty)?;
                graph.push_sized(Op::Load(access, offset.into()), args, access == Access::Long)
            }
            InstructionData::Store { opcode, offset, .. } => {
                graph.push(Op::Store(access(opcode, source)?, offset.into()), &[args[1], args[0]])
            }
            InstructionData::AtomicRmw { op, .. } if ty.bits() >= 32 => match op {
                AtomicRmwOp::Add => graph.push_sized(Op::AtomicAdd, args, is_long),
                AtomicRmwOp::Xchg => graph.push_sized(Op::AtomicExchange, args, is_long),
                _ => return None,
            },
            InstructionData::AtomicCas { .. } if ty.bits() >= 32 => {
                graph.push_sized(Op::AtomicCompareExchange, args, is_long)
            }
            InstructionData::NullAry { opcode: Opcode::Fence } => graph.push(Op::Fence, &[]),
            InstructionData::NullAry { opcode: Opcode::Nop } => Id::default(),
            InstructionData::Call { func_ref, .. } => {
                self.intrinsic(Intrinsic::called(self.function, func_ref)?, args)?
            }
            InstructionData::CallIndirect { .. } => {
                // A node has room for few arguments, so a call's are held in two nodes of their own.
                let (first, further) = args[1..].split_at((args.len() - 1).min(3));
                let [first, further] = [first, further].map(|list| graph.push(Op::Arguments, list));
                let result = graph.push_sized(Op::Call, &[args[0], first, further], true);
                if ty == types::I32 { graph.low_word(result) } else { result }
            }
            InstructionData::Jump { destination, .. } => self.jump(destination),
            InstructionData::Brif { .. } => graph.push(Op::Branch, args),
            InstructionData::BranchTable { table, .. } => {
                let default = graph.integer(dfg.jump_tables[table].as_slice().len() as u64);
                let index =
                    graph.scalar(Opcode::Umin, types::I32, types::I32, &[args[0], default])?;
                graph.push(Op::BranchTable, &[index])
            }
            InstructionData::MultiAry { opcode: Opcode::Return, .. } if args.is_empty() => {
                graph.push(Op::Return, &[])
            }
            InstructionData::IntCompare { cond, .. } if !source.is_vector() => {
                graph.compare(cond, args[0], args[1], source == types::I64)
            }
            InstructionData::IntCompare { cond, .. } if source.lane_bits() == 32 => {
                graph.compare_words(cond, args[0], args[1])
            }
            InstructionData::FloatCompare { cond, .. } if source == graph.width.floats() => {
                graph.push(Op::CompareFloats { is_double: false, condition: cond }, args)
            }
            InstructionData::BinaryImm8 { imm, .. } if source.lane_bits() == 32 => {
                graph.extract(args[0], imm)
            }
            _ if data.opcode() == Opcode::Bitcast && ty.is_vector() == source.is_vector() => {
                args[0]
            }
            _ if ty.is_vector() => graph.vector(data.opcode(), ty, args)?,
            _ if ty.is_int() => graph.scalar(data.opcode(), ty, source, args)?,
            _ => return None,
        })
    }
}

fn access(opcode: Opcode, ty: Type) -> Option<Access> {
    Some(match (opcode, ty.bytes()) {
        (Opcode::Uload8 | Opcode::Istore8, _) | (Opcode::Load | Opcode::Store, 1) => Access::Byte,
        (Opcode::Uload16 | Opcode::Istore16, _) | (Opcode::Load | Opcode::Store, 2) => Access::Half,
        (Opcode::Uload32 | Opcode::Istore32, _) | (Opcode::Load | Opcode::Store, 4) => Access::Word,
        (Opcode::Load | Opcode::Store, 8) => Access::Long,
        (Opcode::Load | Opcode::Store, 32 | 64) => Access::Vector,
        _ => return None,
    })
}
