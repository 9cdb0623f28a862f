//! Follows a doubtful value from where it arises to where it matters: memory, an address or a branch.

use cranepipe_ir::{
    Alu, Bool, Float, Function, Instruction, Int, Op, ShaderOp, Type, Typed, Value,
};
use rspirv::spirv::Op as SpirvOp;
use rustc_hash::FxHashSet;

use crate::Kind;
use crate::checker::{Checker, pack};
use crate::device_memory::may_read_unwritten;
use crate::shadow::Shadow;
use crate::site::Fault;
use crate::taint_flow::{loads_reached_from, may_be_undefined};

/// For a value that depends on a doubtful one, the shadow is the site of that plus one. A shadow of 64 bits
/// has this in its high word, and a word to report in the low one.
struct Taint<'b> {
    shadow: Shadow<'b>,
    /// The sources of the loads of variables that it can reach.
    loads: FxHashSet<u32>,
}

pub struct Taints<'b> {
    /// From divisions and shifts.
    undefined: Taint<'b>,
    unwritten: Taint<'b>,
    nans: Taint<'b>,
}

impl<'b> Taints<'b> {
    pub fn new(checker: &Checker<'b>, function: &Function) -> Self {
        let taint = |ty, is_source: &dyn Fn(&Instruction) -> bool| Taint {
            shadow: Shadow::new(checker.builder, ty),
            loads: loads_reached_from(function, is_source),
        };
        let is_float =
            |it: &Instruction| it.results.iter().any(|&it| function.type_of(it).is_float());
        Self {
            undefined: taint(Type::I64, &|it| may_be_undefined(function, it)),
            unwritten: taint(Type::I32, &|it| {
                Kind::Uninitialised.is_on() && may_read_unwritten(it)
            }),
            nans: taint(Type::I32, &|it| Kind::Nan.is_on() && is_float(it)),
        }
    }

    /// Before an instruction is built, reports its doubtful operands if it makes them matter.
    pub fn check_use(&self, checker: &Checker<'b>, op: Op, args: &[Value]) {
        let (args, arrives) = match op {
            Op::Alu(_) | Op::Math(_) | Op::Lane(_) | Op::StoreVariable(_) => return,
            Op::Shader(ShaderOp::Print(_) | ShaderOp::Count(_)) => return,
            // Kernels keep values there that they then mask, so only the index counts.
            Op::StorePrivate(..) => (args, &args[..1]),
            // So may a payload, whose receiver need not use it all.
            Op::Shader(ShaderOp::StoreCallers(_)) => (args, &[][..]),
            // A structure that nothing has built has a report of its own.
            Op::Shader(ShaderOp::CheckRay) => (args, &args[..args.len() - 1]),
            _ => (args, args),
        };
        self.undefined.report(checker, args);
        self.unwritten.report(checker, arrives);
        self.nans.report(checker, args);
    }

    /// After an instruction has been built.
    pub fn follow(&mut self, checker: &mut Checker<'b>, op: Op, args: &[Value], results: &[Value]) {
        let source = checker.builder.source();
        for taint in [&mut self.undefined, &mut self.unwritten, &mut self.nans] {
            let is_variable = matches!(op, Op::LoadVariable(_) | Op::StoreVariable(_));
            let is_idle = is_variable && taint.loads.is_empty();
            if !is_idle && (!matches!(op, Op::LoadVariable(_)) || taint.loads.contains(&source)) {
                taint.shadow.follow(op, args, results);
            }
        }
        let &[result] = results else { return };
        if args.contains(&result) {
            return;
        }
        if let Op::Alu(alu) = op {
            self.note_undefined(checker, alu, args, result);
        }
        if Kind::Nan.is_on() && matches!(op, Op::Alu(_) | Op::Math(_)) {
            self.note_nan(checker, args, result);
        }
    }

    pub fn note_unwritten(
        &mut self,
        checker: &mut Checker<'b>,
        result: Value,
        is_unwritten: Bool<'b>,
        origin: u32,
    ) {
        let builder = checker.builder;
        if Kind::Uninitialised.is_on() && builder.constant_of(is_unwritten.1) != Some(0) {
            let taint = builder.u32(checker.site(Fault::ReadOfUnwritten { origin }) + 1);
            self.unwritten.shadow.set(result, is_unwritten.select(taint, 0));
        }
    }

    /// Only the shader's own divisions and shifts count, not those that stand for other instructions.
    fn note_undefined(
        &mut self,
        checker: &mut Checker<'b>,
        op: Alu,
        args: &[Value],
        result: Value,
    ) {
        let builder = checker.builder;
        let left = Int(builder, args[0]);
        let right = Int(builder, args[args.len() - 1]);
        let (is_undefined, fault, word) = match (op, checker.opcode_at(builder.source())) {
            (
                Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem,
                Some(SpirvOp::UDiv | SpirvOp::SDiv | SpirvOp::UMod | SpirvOp::SRem | SpirvOp::SMod),
            ) => (right.eq(0), Fault::DivisionByZero, left.signed_resize(Type::I32)),
            (
                Alu::Shl | Alu::UShr | Alu::SShr,
                Some(
                    SpirvOp::ShiftLeftLogical
                    | SpirvOp::ShiftRightLogical
                    | SpirvOp::ShiftRightArithmetic,
                ),
            ) => (right.ge(left.ty().bits()), Fault::LongShift { width: left.ty().bits() }, right),
            _ => return,
        };
        if fault.kind().is_on() && builder.constant_of(is_undefined.1) != Some(0) {
            let shadow = &mut self.undefined.shadow;
            let taint = pack([word, builder.u32(checker.site(fault) + 1)]);
            shadow.set(result, is_undefined.select(taint, shadow.of(result)));
        }
    }

    /// A float keeps its taint only while it is a NaN, so `max(x, 0.0)` ends one.
    fn note_nan(&mut self, checker: &mut Checker<'b>, args: &[Value], result: Value) {
        let builder = checker.builder;
        let shadow = &mut self.nans.shadow;
        let as_float =
            |&value: &Value| builder.type_of(value).is_float().then_some(Float(builder, value));
        let Some(number) = as_float(&result) else {
            // A shader that compares a value with itself is looking out for NaNs.
            if matches!(args, [left, right] if left == right && as_float(left).is_some()) {
                shadow.set(result, builder.u32(0));
            }
            return;
        };
        let mut taint = shadow.of(result);
        let nan_operands = args.iter().filter_map(as_float).map(Float::is_nan);
        if let Some(has_nan_operand) = nan_operands.reduce(|any, this| any | this) {
            taint = has_nan_operand.select(taint, checker.site(Fault::Nan) + 1);
        }
        shadow.set(result, number.is_nan().select(taint, 0));
    }
}

impl<'b> Taint<'b> {
    fn report(&self, checker: &Checker<'b>, values: &[Value]) {
        let Some(taint) = self.shadow.of_any(values) else { return };
        let site = if taint.ty() == Type::I64 { (taint >> 32).resize(Type::I32) } else { taint };
        let record = || checker.record(site - 1, &[taint.resize(Type::I32)]);
        checker.unless_helper(taint.ne(0), || checker.for_each_value(site, record));
    }
}
