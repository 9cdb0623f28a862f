//! Finds the variables that are indexed at run time, and those that are given run-time values,
//! directly or through function parameters.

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

#[derive(Debug, Default)]
pub struct VariableUses {
    /// The variables that are indexed at run time.
    pub indexed: FxHashSet<u32>,
    /// The variables in which something other than a constant is stored.
    pub varying: FxHashSet<u32>,
}

pub struct IndexingScan {
    /// For each pointer id, the variable or parameter that it points into: its root.
    roots: Vec<u32>,
    uses: VariableUses,
    next_parameter: Parameter,
    parameters: FxHashMap<u32, Parameter>,
    /// The roots that calls pass for each parameter.
    arguments: FxHashMap<Parameter, Vec<u32>>,
}

impl IndexingScan {
    pub fn new(id_bound: u32) -> Self {
        Self {
            roots: vec![UNKNOWN; id_bound as usize],
            uses: VariableUses::default(),
            next_parameter: Parameter::default(),
            parameters: FxHashMap::default(),
            arguments: FxHashMap::default(),
        }
    }

    fn root(&self, id: u32) -> u32 {
        self.roots.get(id as usize).copied().unwrap_or(UNKNOWN)
    }

    pub fn visit(&mut self, instruction: Instruction<'_>) {
        let &[first, result, ref rest @ ..] = instruction.operands else {
            return;
        };
        if let Op::Store | Op::CopyMemory = instruction.op {
            // These have no result: the operands are the target, and then the source.
            if self.root(result) != CONSTANT {
                self.uses.varying.insert(self.root(first));
            }
            return;
        }
        if let (Op::TraceRayKHR | Op::ExecuteCallableKHR, Some(&payload)) =
            (instruction.op, instruction.operands.last())
        {
            self.uses.varying.insert(self.root(payload));
        }
        let root = match (instruction.op, rest) {
            (op, _) if (Op::ConstantTrue..=Op::SpecConstantOp).contains(&op) => CONSTANT,
            (Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT, _) => {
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
                    self.uses.indexed.insert(self.root(base));
                }
                self.root(base)
            }
            (Op::FunctionCall, &[function, ref arguments @ ..])
            | (Op::CooperativeMatrixPerElementOpNV, &[_, function, ref arguments @ ..]) => {
                // An element's row, column and value come before the arguments that are named.
                let unnamed = if instruction.op == Op::FunctionCall { 0 } else { 3 };
                for (position, &argument) in (unnamed..).zip(arguments) {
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

    pub fn finish(mut self) -> VariableUses {
        let VariableUses { indexed, varying } = std::mem::take(&mut self.uses);
        VariableUses {
            indexed: self.with_arguments(indexed),
            varying: self.with_arguments(varying),
        }
    }

    /// Adds whatever is passed for a parameter that is among the roots.
    fn with_arguments(&self, mut roots: FxHashSet<u32>) -> FxHashSet<u32> {
        let mut unvisited: Vec<u32> = roots.iter().copied().collect();
        while let Some(root) = unvisited.pop() {
            let passed =
                self.parameters.get(&root).and_then(|parameter| self.arguments.get(parameter));
            for &argument in passed.into_iter().flatten() {
                if roots.insert(argument) {
                    unvisited.push(argument);
                }
            }
        }
        roots
    }
}
