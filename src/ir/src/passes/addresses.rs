//! Puts offsets in the form `(invariant + changing) + constant`, so that neighbouring accesses share
//! most of their arithmetic, and drops the checks of accesses that are always in range.

use crate::{Access, Alu, Bounds, Builder, Int, Op, Type, Typed, Value, Values};

/// How many sums and multiples are looked through for one access.
const BUDGET: u32 = 20;

/// Builds a load, store or atomic.
pub(super) fn access(builder: &Builder, mut op: Op, args: &[Value], types: &[Type]) -> Values {
    let mut args = Values::from_slice(args);
    let offset = args[1];
    let size = args[2];
    let elements = if types.is_empty() { args.len() - 3 } else { types.len() };
    if let Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) = &mut op
        && always_fits(builder, *access, offset, size, elements)
    {
        access.bounds = Bounds::Trusted;
    }
    let sum = Sum::of(builder, offset);
    let (variable, displacement) = match add(sum.invariant, sum.changing) {
        Some(variable) if builder.constant_of(variable.value()).is_none() => {
            (variable, sum.constant)
        }
        constant => (constant.unwrap_or(builder.u32(0)) + sum.constant, 0),
    };
    args[1] = variable.value();
    builder.simplified(op, &args, displacement, types)
}

/// Builds a load or a store of a private array.
pub(super) fn private_access(
    builder: &Builder,
    mut op: Op,
    args: &[Value],
    types: &[Type],
) -> Values {
    let mut args = Values::from_slice(args);
    let index = args[0];
    let ty = types.first().copied().unwrap_or_else(|| builder.type_of(args[1]));
    if let Op::LoadPrivate(array, bounds) | Op::StorePrivate(array, bounds) = &mut op
        && builder.facts(index).max + u64::from(ty.words()) <= builder.words_in(*array).into()
    {
        *bounds = Bounds::Trusted;
        let sum = Sum::of(builder, index);
        let variable = add(sum.invariant, sum.changing).unwrap_or(builder.u32(0));
        args[0] = (variable + sum.constant).value();
    }
    builder.emit(op, &args, types)
}

fn always_fits(
    builder: &Builder,
    access: Access,
    offset: Value,
    size: Value,
    elements: usize,
) -> bool {
    let end = builder.facts(offset).max + u64::from(access.bytes) * elements as u64;
    access.bounds == Bounds::Checked && builder.constant_of(size).is_some_and(|size| end <= size)
}

#[derive(Clone, Copy, Default)]
struct Sum<'b> {
    invariant: Option<Int<'b>>,
    changing: Option<Int<'b>>,
    constant: u32,
}

fn add<'b>(a: Option<Int<'b>>, b: Option<Int<'b>>) -> Option<Int<'b>> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + b),
        _ => a.or(b),
    }
}

impl<'b> Sum<'b> {
    fn of(builder: &'b Builder, value: Value) -> Self {
        Splitter { builder, level: builder.definition(value).level, budget: BUDGET }.split(value)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            invariant: add(self.invariant, other.invariant),
            changing: add(self.changing, other.changing),
            constant: self.constant.wrapping_add(other.constant),
        }
    }

    fn times(self, factor: u32) -> Self {
        let scale = |term: Int<'b>| term * factor;
        Self {
            invariant: self.invariant.map(scale),
            changing: self.changing.map(scale),
            constant: self.constant.wrapping_mul(factor),
        }
    }
}

struct Splitter<'b> {
    builder: &'b Builder,
    /// Terms from loops outside this level are invariant.
    level: u32,
    budget: u32,
}

impl<'b> Splitter<'b> {
    fn split(&mut self, value: Value) -> Sum<'b> {
        let builder = self.builder;
        if let Some(bits) = builder.constant_of(value) {
            return Sum { constant: bits as u32, ..Sum::default() };
        }
        let definition = builder.definition(value);
        let [a, b, _] = definition.args;
        let op = definition.op.filter(|_| self.budget > 0);
        self.budget = self.budget.saturating_sub(1);
        match (op, op.and_then(|_| builder.constant_of(b))) {
            (Some(Alu::Add), _) => self.split(a).plus(self.split(b)),
            (Some(Alu::Or), _) if builder.facts(a).ones & builder.facts(b).ones == 0 => {
                self.split(a).plus(self.split(b))
            }
            (Some(Alu::Sub), _) => self.split(a).plus(self.split(b).times(1_u32.wrapping_neg())),
            (Some(Alu::Mul), Some(factor)) => self.split(a).times(factor as u32),
            (Some(Alu::Shl), Some(count)) => self.split(a).times(1 << count),
            _ if definition.level < self.level => {
                Sum { invariant: Some(Int(builder, value)), ..Sum::default() }
            }
            _ => Sum { changing: Some(Int(builder, value)), ..Sum::default() },
        }
    }
}
