//! A second value that follows each of a shader's values through its operations and variables.

use cranepipe_ir::{Alu, Bool, Builder, Int, LaneOp, Op, Type, Value, Values, Variable};
use rustc_hash::FxHashMap;

/// Zero means that there is nothing to tell. Most shadows are that constant, and fold away.
pub struct Shadow<'b> {
    builder: &'b Builder,
    ty: Type,
    values: FxHashMap<Value, Int<'b>>,
    variables: FxHashMap<Variable, Variable>,
}

impl<'b> Shadow<'b> {
    pub fn new(builder: &'b Builder, ty: Type) -> Self {
        Self { builder, ty, values: FxHashMap::default(), variables: FxHashMap::default() }
    }

    pub fn of(&self, value: Value) -> Int<'b> {
        self.of_any(&[value])
            .unwrap_or_else(|| Int(self.builder, self.builder.constant(self.ty, 0)))
    }

    /// The greatest shadow among these values, if any has one.
    pub fn of_any(&self, values: &[Value]) -> Option<Int<'b>> {
        values.iter().filter_map(|value| self.values.get(value).copied()).reduce(Int::max)
    }

    pub fn set(&mut self, value: Value, shadow: Int<'b>) {
        if self.builder.constant_of(value).is_none() {
            self.values.insert(value, shadow);
        }
    }

    fn variable(&mut self, variable: Variable) -> Variable {
        *self.variables.entry(variable).or_insert_with(|| self.builder.variable(self.ty))
    }

    /// Passes shadows through an instruction that has just been built.
    pub fn follow(&mut self, op: Op, args: &[Value], results: &[Value]) {
        let builder = self.builder;
        let shadow = match op {
            Op::StoreVariable(variable) => {
                return builder.store_variable(self.variable(variable), self.of(args[0]).1);
            }
            Op::LoadVariable(variable) => {
                Int(builder, builder.load_variable(self.variable(variable)))
            }
            // An operation that folded to one of its operands leaves that one's shadow alone.
            _ if results.len() != 1 || args.contains(&results[0]) => return,
            // A value that moves to another lane takes its shadow along.
            Op::Lane(LaneOp::Permute(_) | LaneOp::Shuffle | LaneOp::First) => {
                let Some(shadow) = self.of_any(&args[..1]) else { return };
                let args: Values = [shadow.1].iter().chain(&args[1..]).copied().collect();
                Int(builder, builder.emit_one(op, &args, self.ty))
            }
            Op::Alu(_) | Op::Math(_) | Op::Lane(_) => match self.of_any(args) {
                Some(any) => self.narrow(op, args, any),
                None => return,
            },
            _ => return,
        };
        self.set(results[0], shadow);
    }

    /// Leaves out an operand that cannot affect the result, as in `b != 0 && a / b > 1`.
    fn narrow(&self, op: Op, args: &[Value], any: Int<'b>) -> Int<'b> {
        let builder = self.builder;
        match op {
            Op::Alu(Alu::Select) => Bool(builder, args[0])
                .select(self.of(args[1]), self.of(args[2]))
                .max(self.of(args[0])),
            Op::Alu(logic @ (Alu::And | Alu::Or)) if builder.type_of(args[0]) == Type::Bool => {
                // A well-defined false decides an `and`, and a well-defined true an `or`.
                let decides = |arg| (Bool(builder, arg) ^ (logic == Alu::And)) & self.of(arg).eq(0);
                (!(decides(args[0]) | decides(args[1]))).select(any, 0)
            }
            _ => any,
        }
    }
}
