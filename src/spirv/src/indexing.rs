//! Finds the variables that are indexed at run time, directly or through function parameters.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::instruction::Instruction;

/// In place of a root: the id is a constant.
const CONSTANT: u32 = u32::MAX;

pub struct IndexingScan {
    /// For each pointer id, the variable or parameter that it points into; otherwise zero.
    roots: Vec<u32>,
    indexed: FxHashSet<u32>,
    /// The function, and the position in it, of the next parameter.
    next_parameter: (u32, usize),
    parameters: FxHashMap<u32, (u32, usize)>,
    /// The roots that calls pass to each function at each position.
    arguments: FxHashMap<(u32, usize), Vec<u32>>,
}

impl IndexingScan {
    pub fn new(id_bound: u32) -> Self {
        Self {
            roots: vec![0; id_bound as usize],
            indexed: FxHashSet::default(),
            next_parameter: (0, 0),
            parameters: FxHashMap::default(),
            arguments: FxHashMap::default(),
        }
    }

    fn root(&self, id: u32) -> u32 {
        self.roots.get(id as usize).copied().unwrap_or(0)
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
                self.next_parameter = (result, 0);
                return;
            }
            (Op::FunctionParameter, _) => {
                self.parameters.insert(result, self.next_parameter);
                self.next_parameter.1 += 1;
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
                    if root != 0 && root != CONSTANT {
                        self.arguments.entry((function, position)).or_default().push(root);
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

    pub fn finish(mut self) -> FxHashSet<u32> {
        let mut unvisited: Vec<u32> = self.indexed.iter().copied().collect();
        while let Some(root) = unvisited.pop() {
            let passed = self.parameters.get(&root).and_then(|place| self.arguments.remove(place));
            unvisited
                .extend(passed.into_iter().flatten().filter(|&root| self.indexed.insert(root)));
        }
        self.indexed
    }
}
