//! Checks that a function is well formed: types agree, and values and labels are visible where used.

use smallvec::SmallVec;
use thiserror::Error;

use crate::{
    Access, Alu, AtomicOp, Block, Bounds, Exit, Function, Instruction, Label, LaneOp, Node, Op,
    Sharing, Type, Typing, Value,
};

type Types = SmallVec<[Type; 8]>;

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum VerifyError {
    #[error("{0} is used where it is not visible")]
    NotVisible(Value),
    #[error("{0} is defined twice")]
    Redefined(Value),
    #[error("{op} (source word {word}) cannot take {operands:?} and give {results:?}")]
    IllTyped { op: Op, word: u32, operands: Vec<Type>, results: Vec<Type> },
    #[error("{values:?} have types {found:?} where {expected:?} are needed")]
    Mismatch { values: Vec<Value>, found: Vec<Type>, expected: Vec<Type> },
    #[error("a break names {0:?}, which does not enclose it within its batches")]
    StrayBreak(Label),
    #[error("{0:?} is out of range or names two constructs")]
    BadLabel(Label),
    #[error("batches are inside batches or a routine")]
    MisplacedBatches,
    #[error("a routine has private arrays")]
    PrivateArrayInRoutine,
}

pub fn verify(function: &Function) -> Result<(), VerifyError> {
    if function.is_routine && !function.private_arrays.is_empty() {
        return Err(VerifyError::PrivateArrayInRoutine);
    }
    let initial = |constant| if constant { Visibility::Visible } else { Visibility::Undefined };
    Verifier {
        function,
        values: function.values.iter().map(|data| initial(data.constant.is_some())).collect(),
        labels: vec![None; function.label_count as usize],
        used_labels: vec![false; function.label_count as usize],
        in_batches: false,
    }
    .block(&function.body, &[], &[])
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Undefined,
    Visible,
    Ended,
}

struct Verifier<'a> {
    function: &'a Function,
    values: Vec<Visibility>,
    /// The results of each open construct, and whether it is inside batches.
    labels: Vec<Option<(&'a [Value], bool)>>,
    used_labels: Vec<bool>,
    in_batches: bool,
}

impl<'a> Verifier<'a> {
    fn types(&self, values: &[Value]) -> Types {
        values.iter().map(|&value| self.function.type_of(value)).collect()
    }

    fn operands(&self, values: &[Value]) -> Result<Types, VerifyError> {
        let hidden = |value: &&Value| self.values.get(value.index()) != Some(&Visibility::Visible);
        match values.iter().find(hidden) {
            Some(&value) => Err(VerifyError::NotVisible(value)),
            None => Ok(self.types(values)),
        }
    }

    fn expect(&self, values: &[Value], expected: &[Type]) -> Result<(), VerifyError> {
        let found = self.operands(values)?;
        if found[..] == *expected {
            return Ok(());
        }
        Err(VerifyError::Mismatch {
            values: values.to_vec(),
            found: found.to_vec(),
            expected: expected.to_vec(),
        })
    }

    fn define(&mut self, values: &[Value]) -> Result<(), VerifyError> {
        for &value in values {
            if self.values[value.index()] != Visibility::Undefined {
                return Err(VerifyError::Redefined(value));
            }
            self.values[value.index()] = Visibility::Visible;
        }
        Ok(())
    }

    /// `receivers` are the values that a yield from this block defines.
    fn block(
        &mut self,
        block: &'a Block,
        parameters: &[Value],
        receivers: &[Value],
    ) -> Result<(), VerifyError> {
        self.define(parameters)?;
        for node in &block.nodes {
            self.node(node)?;
            self.define(node.results())?;
        }
        match &block.exit {
            Exit::Yield(values) => self.expect(values, &self.types(receivers))?,
            Exit::Break(label, values) => match self.labels.get(label.index()) {
                Some(&Some((results, in_batches))) if in_batches == self.in_batches => {
                    self.expect(values, &self.types(results))?;
                }
                _ => return Err(VerifyError::StrayBreak(*label)),
            },
            Exit::Unreachable => {}
        }
        for value in block.nodes.iter().flat_map(Node::results).chain(parameters) {
            self.values[value.index()] = Visibility::Ended;
        }
        Ok(())
    }

    fn node(&mut self, node: &'a Node) -> Result<(), VerifyError> {
        let (label, body, parameters, receivers) = match node {
            Node::Instruction(instruction) => return self.instruction(instruction),
            Node::If { condition, then, otherwise, results } => {
                self.expect(&[*condition], &[Type::Bool])?;
                self.block(then, &[], results)?;
                return self.block(otherwise, &[], results);
            }
            Node::Batches { index, body, .. } => {
                if std::mem::replace(&mut self.in_batches, true) || self.function.is_routine {
                    return Err(VerifyError::MisplacedBatches);
                }
                self.block(body, &[*index], &[])?;
                self.in_batches = false;
                return Ok(());
            }
            Node::Scope { label, body, results } => (*label, body, &[][..], &results[..]),
            Node::Loop { label, parameters, initial, body, .. } => {
                self.expect(initial, &self.types(parameters))?;
                (*label, body, &parameters[..], &parameters[..])
            }
        };
        match self.used_labels.get_mut(label.index()) {
            Some(used @ false) => *used = true,
            _ => return Err(VerifyError::BadLabel(label)),
        }
        self.labels[label.index()] = Some((node.results(), self.in_batches));
        self.block(body, parameters, receivers)?;
        self.labels[label.index()] = None;
        Ok(())
    }

    fn instruction(&self, instruction: &Instruction) -> Result<(), VerifyError> {
        let operands = self.operands(&instruction.args)?;
        let results = self.types(&instruction.results);
        let last_constant = instruction.args.last().and_then(|&last| self.function.constant(last));
        let well_typed = match (instruction.op, &results[..]) {
            (Op::Alu(op), &[result]) => {
                alu_is_well_typed(op, &operands, result) && alu_accepts(op, last_constant)
            }
            (Op::Lane(op), &[result]) => {
                lane_op_is_well_typed(op, &operands, result)
                    && (last_constant.is_some() || !matches!(op, LaneOp::Reduce { .. }))
            }
            (op, _) => self.is_well_typed(op, &operands, &results),
        };
        if well_typed {
            return Ok(());
        }
        Err(VerifyError::IllTyped {
            op: instruction.op,
            word: instruction.source,
            operands: operands.to_vec(),
            results: results.to_vec(),
        })
    }

    fn is_well_typed(&self, op: Op, operands: &[Type], results: &[Type]) -> bool {
        use Type::{F32, I32, I64};
        let arrays = self.function.private_arrays.len();
        let are_words = |types: &[Type]| types.iter().all(|ty| matches!(ty, I32 | F32));
        match (op, operands, results) {
            (Op::Math(op), _, [result]) => {
                result.is_float() && operands == &[*result; 2][..op.arity()]
            }
            (Op::Load(access), [I64, I32, I32], elements) => are_elements(access, elements),
            (Op::Store(access), [I64, I32, I32, elements @ ..], []) => {
                are_elements(access, elements) && access.sharing != Sharing::Constant
            }
            (Op::Atomic(op, access), [I64, I32, I32, values @ ..], &[result]) => {
                let count = 1 + usize::from(op == AtomicOp::CompareExchange);
                let suits = match op {
                    AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax => result.is_float(),
                    AtomicOp::FAccumulate => result == Type::F32,
                    AtomicOp::Exchange => true,
                    _ => result.is_integer(),
                };
                suits
                    && values == &[result; 2][..count]
                    && result.bits() >= 32
                    && result.bytes() == u32::from(access.bytes)
                    && access.sharing != Sharing::Constant
            }
            (Op::LoadVariable(variable), [], [ty]) | (Op::StoreVariable(variable), [ty], []) => {
                self.function.variables.get(variable.index()) == Some(ty)
            }
            (Op::LoadPrivate(array, _), [I32], [_])
            | (Op::StorePrivate(array, _), [I32, _], [])
            | (Op::PrivateAddress(array), [], [I64])
            | (Op::ClearPrivate(array), [], []) => array.index() < arrays,
            (Op::Table(table), [], [I64]) => table.index() < self.function.tables.len(),
            (Op::Argument(_), [], [I32 | F32]) | (Op::Return(_), [I32 | F32], []) => {
                self.function.is_routine
            }
            (Op::Call { .. }, [I64, I64, I64, I64, I64, arguments @ ..], _) => {
                are_words(arguments) && are_words(results)
            }
            (Op::CallHost { .. }, [I64, ..], [] | [I64]) => {
                // The function's address, and up to five arguments.
                operands.len() <= 6 && operands.iter().all(|&ty| ty == I64)
            }
            (Op::Fence | Op::AcquireRelease | Op::KeepOrder | Op::Barrier, [], [])
            | (Op::Prefetch(_), [I64], [])
            | (Op::Parameter(..4) | Op::Worker, [], [I64])
            | (Op::Shader(_), ..) => true,
            _ => false,
        }
    }
}

fn are_elements(access: Access, elements: &[Type]) -> bool {
    let bytes = u32::from(access.bytes);
    let Some(&ty) = elements.first() else {
        return false;
    };
    // One look at each lane's address then serves a whole cache line.
    let most = if access.bounds == Bounds::ActiveLanes { 16 } else { 4 };
    elements.len() <= most
        && elements.iter().all(|&element| element == ty)
        && ty != Type::Bool
        && bytes.is_power_of_two()
        && (bytes == ty.bytes() || bytes < ty.bytes() && ty.is_integer())
}

/// Whether an operation that needs a constant last operand has a valid one.
fn alu_accepts(op: Alu, last_constant: Option<u64>) -> bool {
    match op {
        Alu::Shl16x2 | Alu::UShr16x2 => last_constant.is_some_and(|count| count < 16),
        Alu::ShuffleBytes => last_constant.is_some_and(|selectors| {
            selectors.to_le_bytes().iter().all(|byte| matches!(byte, 0..4 | 0x80))
        }),
        _ => true,
    }
}

/// Whether `op` can take operands of these types and give a `result`.
pub fn alu_is_well_typed(op: Alu, operands: &[Type], result: Type) -> bool {
    use Type::{Bool, F32, F64, I32, I64};
    if operands.len() != op.arity() {
        return false;
    }
    let first = operands[0];
    let alike = operands.iter().all(|&ty| ty == first);
    match op.typing() {
        Typing::Integer => alike && first.is_integer() && result == first,
        Typing::Logic => alike && !first.is_float() && result == first,
        Typing::Shift => first.is_integer() && operands[1] == I32 && result == first,
        Typing::Word => alike && first == I32 && result == I32,
        Typing::Float => alike && first.is_float() && result == first,
        Typing::IntegerCompare => alike && first.is_integer() && result == Bool,
        Typing::FloatCompare => alike && first.is_float() && result == Bool,
        Typing::Select => operands == [Bool, result, result],
        Typing::Convert => match op {
            Alu::Bitcast => first.bits() == result.bits(),
            Alu::UConvert | Alu::SConvert => first.is_integer() && result.is_integer(),
            Alu::FConvert => first.is_float() && result.is_float(),
            Alu::UToFloat | Alu::SToFloat => first.is_integer() && result.is_float(),
            Alu::FloatToU | Alu::FloatToS => first.is_float() && result.is_integer(),
            Alu::TruncToWord => matches!(first, F32 | F64) && result == I32,
            Alu::RoundToWord | Alu::FloatToHalfBits => (first, result) == (F32, I32),
            Alu::HalfBitsToFloat => (first, result) == (I32, F32),
            _ => (first, result) == (I64, I32),
        },
    }
}

fn lane_op_is_well_typed(op: LaneOp, operands: &[Type], result: Type) -> bool {
    use Type::{Bool, I32};
    match op {
        LaneOp::Index | LaneOp::Pattern(_) => operands.is_empty() && result == I32,
        LaneOp::Permute(_) | LaneOp::First => operands == [result],
        LaneOp::Shuffle => operands == [result, I32],
        LaneOp::Ballot => operands == [Bool] && matches!(result, I32 | Type::I64),
        LaneOp::FromBallot => operands == [I32] && result == Bool,
        LaneOp::Any | LaneOp::All => operands == [Bool] && result == Bool,
        LaneOp::Reduce { op, cluster, .. } => {
            operands == [result; 2]
                && alu_is_well_typed(op, operands, result)
                && cluster.is_power_of_two()
        }
    }
}
