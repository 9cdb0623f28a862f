//! Finds the variables that are indexed at run time, directly or through function parameters.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::instruction::Instruction;

/// In place of a root: the id is neither a constant nor a pointer into a known variable.
const UNKNOWN: u32 = 0;
/// In place of a root: the id is a constant.
const CONSTANT: u32 = u32::MAX;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Parameter {
    function: u32,
    position: usize,
}

pub struct IndexingScan {
    /// For each pointer id, the variable or parameter that it points into: its root.
    roots: Vec<u32>,
    indexed: FxHashSet<u32>,
    next_parameter: Parameter,
    parameters: FxHashMap<u32, Parameter>,
    /// The roots that calls pass for each parameter.
    arguments: FxHashMap<Parameter, Vec<u32>>,
}

impl IndexingScan {
    pub fn new(id_bound: u32) -> Self {
        Self {
            roots: vec![UNKNOWN; id_bound as usize],
            indexed: FxHashSet::default(),
            next_parameter: Parameter::default(),
            parameters: FxHashMap::default(),
            arguments: FxHashMap::default(),
        }
    }

    fn root(&self, id: u32) -> u32 {
        self.roots.get(id as usize).copied().unwrap_or(UNKNOWN)
    }

    pub fn visit(&mut self, instruction: Instruction<'_>) {
        let &[_, result, ref rest @ ..] = instruction.operands else {
            return;
        };
        let root = match (instruction.op, rest) {
            (Op::Constant | Op::ConstantNull | Op::SpecConstant | Op::SpecConstantOp, _) => {
                CONSTANT
            }
            (Op::Variable, _) => result,
            (Op::Function, _) => {
                self.next_parameter = Parameter { function: result, position: 0 };
                return;
            }
            (Op::FunctionParameter, _) => {
                self.parameters.insert(result, self.next_parameter);
                self.next_parameter.position += 1;
                result
            }
            (Op::CopyObject, &[original]) => self.root(original),
            (Op::AccessChain | Op::InBoundsAccessChain, &[base, ref indices @ ..]) => {
                if indices.iter().any(|&index| self.root(index) != CONSTANT) {
                    self.indexed.insert(self.root(base));
                }
                self.root(base)
            }
            (Op::FunctionCall, &[function, ref arguments @ ..]) => {
                for (position, &argument) in arguments.iter().enumerate() {
                    let root = self.root(argument);
                    if root != UNKNOWN && root != CONSTANT {
                        self.arguments
                            .entry(Parameter { function, position })
                            .or_default()
                            .push(root);
                    }
                }
                return;
            }
            _ => return,
        };
        if let Some(slot) = self.roots.get_mut(result as usize) {
            *slot = root;
        }
    }

    /// The indexed roots. Whatever is passed for an indexed parameter is indexed too.
    pub fn finish(mut self) -> FxHashSet<u32> {
        let mut unvisited: Vec<u32> = self.indexed.iter().copied().collect();
        while let Some(root) = unvisited.pop() {
            let passed = self.parameters.get(&root).and_then(|place| self.arguments.remove(place));
            for argument in passed.unwrap_or_default() {
                if self.indexed.insert(argument) {
                    unvisited.push(argument);
                }
            }
        }
        self.indexed
    }
}
