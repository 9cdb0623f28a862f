//! Operations on one vector register of 32-bit lanes, and on the masks that cover a batch.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Value, types};
use smallvec::SmallVec;

use crate::emit::{Emitter, Registers};
use crate::{Intrinsic, Width};

const ALL_ON: u32 = u32::MAX;

/// Each method skips the instruction when its second operand is the constant after `unless`.
macro_rules! word_operations {
    ($($name:ident $opcode:ident $(unless $identity:literal)?),*) => {$(
        pub fn $name(&self, a: Value, b: Value) -> Value {
            $(if self.word_of(b) == Some($identity) {
                return self.words(a);
            })?
            self.binary(Opcode::$opcode, self.words(a), self.words(b))
        }
    )*};
}

impl Emitter<'_> {
    word_operations!(add Iadd unless 0, sub Isub unless 0, mul Imul, xor Bxor unless 0);

    pub fn words(&self, register: Value) -> Value {
        self.cast(register, self.target.width.words())
    }

    pub fn and(&self, a: Value, b: Value) -> Value {
        match (self.word_of(a), self.word_of(b)) {
            (Some(ALL_ON), _) | (_, Some(0)) => b,
            (_, Some(ALL_ON)) | (Some(0), _) => a,
            _ => self.binary(Opcode::Band, self.words(a), self.words(b)),
        }
    }

    pub fn or(&self, a: Value, b: Value) -> Value {
        match (self.word_of(a), self.word_of(b)) {
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ => self.binary(Opcode::Bor, self.words(a), self.words(b)),
        }
    }

    pub fn not(&self, a: Value) -> Value {
        match self.definition(a) {
            Some(InstructionData::Unary { opcode: Opcode::Bnot, arg }) => arg,
            _ => self.unary(Opcode::Bnot, self.words(a)),
        }
    }

    pub fn test(&self, condition: IntCC, a: Value, b: Value) -> Value {
        self.compare(condition, self.words(a), self.words(b))
    }

    /// The mask of the lanes that are not zero.
    pub fn is_set(&self, a: Value) -> Value {
        self.test(IntCC::NotEqual, a, self.vector(0))
    }

    pub fn select(&self, mask: Value, then: Value, otherwise: Value) -> Value {
        if let Some(InstructionData::Unary { opcode: Opcode::Bnot, arg }) = self.definition(mask) {
            return self.select(arg, otherwise, then);
        }
        match self.word_of(mask) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self.intrinsic(Intrinsic::Select, &[mask, then, otherwise]),
        }
    }

    /// `Ishl`, `Ushr` or `Sshr` by a constant below 32.
    pub fn shift_by(&self, opcode: Opcode, a: Value, count: u32) -> Value {
        if count == 0 { a } else { self.binary(opcode, self.words(a), self.word(count)) }
    }

    /// As [`Self::shift_by`], by each lane's own count, modulo 32.
    pub fn shift(&self, opcode: Opcode, a: Value, counts: Value) -> Value {
        if let Some(count) = self.word_of(counts) {
            return self.shift_by(opcode, a, count % 32);
        }
        if self.target.width == Width::Bits128
            && let Some(InstructionData::Unary { opcode: Opcode::Splat, arg }) =
                self.definition(counts)
        {
            return self.binary(opcode, self.words(a), arg);
        }
        let intrinsic = match opcode {
            Opcode::Ishl => Intrinsic::ShiftLeft,
            Opcode::Ushr => Intrinsic::ShiftRightUnsigned,
            _ => Intrinsic::ShiftRightSigned,
        };
        self.intrinsic(intrinsic, &[a, self.and(counts, self.vector(31))])
    }

    pub fn splat(&self, word: Value) -> Value {
        match self.integer_of(word) {
            Some(bits) => self.vector(bits as u32),
            None => self.unary_to(Opcode::Splat, self.target.width.words(), word),
        }
    }

    pub fn first_lane(&self, register: Value) -> Value {
        let register = self.words(register);
        match self.definition(register) {
            Some(InstructionData::Unary { opcode: Opcode::Splat, arg }) => arg,
            _ => self.with(|builder| builder.ins().extractlane(register, 0)),
        }
    }

    pub fn mask_from(&self, is_on: impl Fn(u32) -> bool) -> Value {
        match (0..self.target.width.lanes()).filter(|&lane| is_on(lane)).count() as u32 {
            0 => self.vector(0),
            count if count == self.target.width.lanes() => self.vector(ALL_ON),
            _ => self.vector_from(|lane| if is_on(lane) { ALL_ON } else { 0 }),
        }
    }

    /// A register whose lanes come from `sources`, laid end to end, at the positions that `position`
    /// gives.
    pub fn arrange(&self, sources: &[Value], position: impl Fn(u32) -> u32) -> Value {
        let width = self.target.width.lanes();
        let source = |lane| sources[(position(lane) / width) as usize];
        let within = |lane| position(lane) % width;
        let mut used: SmallVec<[Value; 4]> = SmallVec::new();
        for register in (0..width).map(source) {
            if !used.contains(&register) {
                used.push(register);
            }
        }
        if let [only] = used[..] {
            if (0..width).all(|lane| within(lane) == lane) || self.word_of(only).is_some() {
                return only;
            }
            return self.intrinsic(Intrinsic::Permute, &[only, self.vector_from(within)]);
        }
        // Each step takes the lanes of one more source, and keeps those that are in place already.
        let mut result = used[0];
        for (step, &next) in used[1..].iter().enumerate() {
            let indices = self.vector_from(|lane| match source(lane) == next {
                true => width + within(lane),
                false if step == 0 => within(lane),
                false => lane,
            });
            result = self.intrinsic(Intrinsic::Permute2, &[result, next, indices]);
        }
        result
    }

    pub fn all_on(&self) -> Registers {
        Registers::from_elem(self.vector(ALL_ON), self.target.parts())
    }

    pub fn is_all_on(&self, mask: &[Value]) -> bool {
        mask.iter().all(|&part| self.word_of(part) == Some(ALL_ON))
    }

    pub fn both(&self, a: &[Value], b: &[Value]) -> Registers {
        a.iter().zip(b).map(|(&a, &b)| self.and(a, b)).collect()
    }

    /// A condition: whether any lane of the mask is on.
    pub fn any(&self, mask: &[Value]) -> Value {
        let union = mask[1..].iter().fold(mask[0], |union, &part| self.or(union, part));
        self.with(|builder| builder.ins().vany_true(union))
    }

    pub fn all(&self, mask: &[Value]) -> Value {
        let common = mask[1..].iter().fold(mask[0], |common, &part| self.and(common, part));
        self.with(|builder| builder.ins().vall_true(common))
    }

    /// A condition: whether `holds` is on in every lane in which `mask` is.
    pub fn all_of(&self, mask: &[Value], holds: &[Value]) -> Value {
        if self.is_all_on(mask) {
            return self.all(holds);
        }
        let excused = mask.iter().zip(holds).map(|(&mask, &holds)| self.or(self.not(mask), holds));
        self.all(&excused.collect::<Registers>())
    }

    /// A scalar with a bit for each lane: an `i32`, or an `i64` if the batch needs one.
    pub fn bits(&self, mask: &[Value]) -> Value {
        let lanes = self.target.lanes;
        if self.is_all_on(mask) {
            let ty = if lanes > u32::BITS { types::I64 } else { types::I32 };
            return self.integer(ty, u64::MAX >> (u64::BITS - lanes));
        }
        if lanes <= u32::BITS {
            return self.word_of_bits(mask);
        }
        let (low, high) = mask.split_at(mask.len() / 2);
        self.join_words(self.word_of_bits(low), self.word_of_bits(high))
    }

    /// An `i32` with a bit for each lane of these parts, which have at most 32 between them.
    fn word_of_bits(&self, parts: &[Value]) -> Value {
        let bits = |part: usize| self.intrinsic(Intrinsic::MaskToBits, &[parts[part]]);
        (1..parts.len()).fold(bits(0), |all, part| {
            let shift = part as u64 * u64::from(self.target.width.lanes());
            self.scalar(Opcode::Bor, all, self.scalar_with(Opcode::Ishl, bits(part), shift))
        })
    }
}
