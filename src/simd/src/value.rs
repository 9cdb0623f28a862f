//! How a value of the shader IR is held in registers, and conversions between its forms.
//!
//! An integer or boolean of a grouped shape has one scalar for each group; a uniform boolean is an
//! `i32` of 0 or 1. Everything else is in vectors, of which a uniform float needs only one part.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstructionData, Opcode, Value, types};
use cranepipe_ir::Type;
use smallvec::{SmallVec, smallvec};

use crate::analysis::Shape;
use crate::emit::{Emitter, Registers};
use crate::{Intrinsic, Width};

/// One register's worth of lanes. An `I64` is its low words and its high words, and an `F64` its lower
/// lanes and its upper lanes. Other types use only the first register.
pub type Part = [Value; 2];
pub type Parts = SmallVec<[Part; 2]>;

#[derive(Clone)]
pub struct Lanes {
    pub ty: Type,
    pub shape: Shape,
    /// The value in each group's first lane.
    pub scalars: Registers,
    /// Empty if only the scalars have been made. A uniform value has one part.
    pub parts: Parts,
}

impl Lanes {
    pub fn from_scalars(ty: Type, shape: Shape, scalars: Registers) -> Self {
        Self { ty, shape, scalars, parts: Parts::new() }
    }

    pub fn varying(ty: Type, parts: Parts) -> Self {
        Self { ty, shape: Shape::VARYING, scalars: Registers::new(), parts }
    }

    pub fn part(&self, index: usize) -> Part {
        self.parts[index % self.parts.len()]
    }
}

pub fn scalar_type(ty: Type) -> ir::Type {
    if ty.bits() == 64 { types::I64 } else { types::I32 }
}

pub fn has_scalars(ty: Type, shape: Shape) -> bool {
    shape.is_grouped() && !ty.is_float()
}

impl Emitter<'_> {
    pub fn is_uniform(&self, shape: Shape) -> bool {
        shape.is_uniform(self.target.lanes)
    }

    pub fn part_count(&self, shape: Shape) -> usize {
        if self.is_uniform(shape) { 1 } else { self.target.parts() }
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Lanes {
        self.uniform(
            ty,
            Shape::constant(self.target.lanes, bits),
            self.integer(scalar_type(ty), bits),
        )
    }

    /// A uniform value from its bits.
    pub fn uniform(&self, ty: Type, shape: Shape, bits: Value) -> Lanes {
        if ty.is_float() {
            Lanes { shape, ..Lanes::varying(ty, smallvec![self.splat_part(ty, bits)]) }
        } else {
            Lanes::from_scalars(ty, shape, smallvec![bits])
        }
    }

    /// A value of this shape from its vectors. It must be uniform or varying.
    pub fn lanes_from(&self, ty: Type, shape: Shape, mut parts: Parts) -> Lanes {
        parts.truncate(self.part_count(shape));
        let mut scalars = Registers::new();
        if has_scalars(ty, shape) {
            scalars.push(self.first_bits(ty, parts[0]));
        }
        Lanes { ty, shape, scalars, parts }
    }

    /// The bits of a value's first lane, active or not.
    pub fn first_scalar(&self, value: &Lanes) -> Value {
        match value.scalars.first() {
            Some(&scalar) => scalar,
            None => self.first_bits(value.ty, value.parts[0]),
        }
    }

    /// The bits of a part's first lane, as a scalar.
    pub fn first_bits(&self, ty: Type, part: Part) -> Value {
        match ty {
            Type::Bool => {
                self.scalar_with(Opcode::Band, self.intrinsic(Intrinsic::MaskToBits, &part[..1]), 1)
            }
            Type::I64 | Type::F64 => {
                let [low, high] = self.part_to_words(ty, part).map(|words| self.first_lane(words));
                self.join_words(low, high)
            }
            _ => self.first_lane(part[0]),
        }
    }

    pub fn join_words(&self, low: Value, high: Value) -> Value {
        let high = self.scalar_with(Opcode::Ishl, self.extend(Opcode::Uextend, high), 32);
        self.scalar(Opcode::Bor, high, self.extend(Opcode::Uextend, low))
    }

    pub fn split_words(&self, long: Value) -> [Value; 2] {
        [long, self.scalar_with(Opcode::Ushr, long, 32)].map(|half| match self.integer_of(half) {
            Some(bits) => self.word(bits as u32),
            None => self.unary_to(Opcode::Ireduce, types::I32, half),
        })
    }

    pub fn splat_part(&self, ty: Type, bits: Value) -> Part {
        match ty {
            Type::Bool => {
                let all = self.scalar(Opcode::Isub, self.word(0), bits);
                let needs_mask_register =
                    self.target.width == Width::Bits512 && self.integer_of(all).is_none();
                let mask = if needs_mask_register {
                    self.intrinsic(Intrinsic::BitsToMask, &[all])
                } else {
                    self.splat(all)
                };
                [mask; 2]
            }
            Type::I64 => self.split_words(bits).map(|word| self.splat(word)),
            Type::F64 => {
                let doubles = match self.integer_of(bits) {
                    Some(bits) => self.vector_from(|lane| (bits >> (lane % 2 * 32)) as u32),
                    None => {
                        let [low, high] = self.splat_part(Type::I64, bits);
                        self.select(self.mask_from(|lane| lane % 2 == 0), low, high)
                    }
                };
                [doubles; 2]
            }
            _ => [self.splat(bits); 2],
        }
    }

    /// Each lane's low and high word.
    pub fn part_to_words(&self, ty: Type, part: Part) -> Part {
        match ty {
            Type::F64 => [0, 1].map(|word| self.arrange(&part, |lane| 2 * lane + word)),
            _ => part,
        }
    }

    pub fn part_from_words(&self, ty: Type, words: Part) -> Part {
        let width = self.target.width.lanes();
        match ty {
            Type::F64 => [0, width / 2]
                .map(|first| self.arrange(&words, |lane| first + lane / 2 + lane % 2 * width)),
            Type::I64 => words,
            _ => [words[0]; 2],
        }
    }

    /// The value's words as rows: for each word of its type, a register for each part of the batch.
    pub fn rows(&self, value: &Lanes) -> SmallVec<[Registers; 2]> {
        let words: Parts =
            self.vectors(value).iter().map(|&part| self.part_to_words(value.ty, part)).collect();
        let row = |word: u32| {
            (0..self.target.parts()).map(|part| words[part % words.len()][word as usize]).collect()
        };
        (0..value.ty.words()).map(row).collect()
    }

    /// The registers of a 32-bit value or a mask, one for each part of the batch.
    pub fn row(&self, value: &Lanes) -> Registers {
        self.rows(value).swap_remove(0)
    }

    /// The inverse of [`Self::rows`], from the rows laid end to end.
    pub fn parts_from_rows(&self, ty: Type, rows: &[Value]) -> Parts {
        let parts = self.target.parts();
        let part = |part| self.part_from_words(ty, [rows[part], rows[rows.len() - parts + part]]);
        (0..parts).map(part).collect()
    }

    pub fn select_part(&self, ty: Type, mask: Value, then: Part, otherwise: Part) -> Part {
        match ty {
            Type::Bool => {
                [self.or(self.and(mask, then[0]), self.and(self.not(mask), otherwise[0])); 2]
            }
            Type::I64 => [0, 1].map(|word| self.select(mask, then[word], otherwise[word])),
            Type::F64 => {
                let masks = self.part_from_words(ty, [mask; 2]);
                [0, 1]
                    .map(|half| self.select(self.is_set(masks[half]), then[half], otherwise[half]))
            }
            _ => [self.select(mask, then[0], otherwise[0]); 2],
        }
    }

    /// The value's vectors, made here from its scalars if it has none.
    pub fn vectors(&self, value: &Lanes) -> Parts {
        if value.parts.is_empty() { self.spread(value) } else { value.parts.clone() }
    }

    /// Makes a grouped value's vectors from its scalars.
    pub fn spread(&self, value: &Lanes) -> Parts {
        let Lanes { ty, shape, ref scalars, .. } = *value;
        let width = self.target.width.lanes();
        let splats: Parts = scalars.iter().map(|&scalar| self.splat_part(ty, scalar)).collect();
        let part = |index: usize| {
            let first = index as u32 * width;
            let group_of = |lane: u32| ((first + lane) / shape.group) as usize;
            let step =
                |lane: u32| shape.stride.wrapping_mul(((first + lane) % shape.group).into()) as u64;
            let constant =
                |lane| Some(self.integer_of(scalars[group_of(lane)])?.wrapping_add(step(lane)));
            let constant_part = |number: &dyn Fn(u32) -> u64| match ty {
                Type::I64 => {
                    [0, 32].map(|shift| self.vector_from(|lane| (number(lane) >> shift) as u32))
                }
                _ => [self.vector_from(|lane| number(lane) as u32); 2],
            };
            if !self.is_uniform(shape) && (0..width).all(|lane| constant(lane).is_some()) {
                return constant_part(&|lane| constant(lane).unwrap_or_default());
            }
            let mut bases = splats[group_of(0)];
            for group in group_of(0) + 1..=group_of(width - 1) {
                let is_in_group = self.mask_from(|lane| group_of(lane) == group);
                bases = self.select_part(ty, is_in_group, splats[group], bases);
            }
            match ty {
                _ if shape.stride == 0 => bases,
                Type::I64 => self.add_long(bases, constant_part(&step)),
                _ => [self.add(bases[0], constant_part(&step)[0]); 2],
            }
        };
        (0..self.part_count(shape)).map(part).collect()
    }

    /// A grouped value's scalars for groups of this size, which is no larger than its own.
    pub fn regroup(&self, value: &Lanes, group: u32) -> Registers {
        let Shape { group: own, stride, .. } = value.shape;
        let scalar = |first: u32| {
            let base = value.scalars[(first / own) as usize];
            let step = stride.wrapping_mul((first % own).into());
            if step == 0 { base } else { self.scalar_with(Opcode::Iadd, base, step as u64) }
        };
        (0..self.target.lanes).step_by(group as usize).map(scalar).collect()
    }

    /// The types of the registers that carry a value through a block's parameters or through memory.
    pub fn carrier_types(&self, ty: Type, shape: Shape) -> impl Iterator<Item = ir::Type> + use<> {
        let width = self.target.width;
        if has_scalars(ty, shape) {
            return std::iter::repeat_n(
                scalar_type(ty),
                (self.target.lanes / shape.group) as usize,
            );
        }
        let register = match ty {
            Type::F32 => width.floats(),
            Type::F64 => width.doubles(),
            _ => width.words(),
        };
        std::iter::repeat_n(register, self.part_count(shape) * ty.words() as usize)
    }

    /// Appends the registers that carry `value` as a value of `shape`, which is no more exact than its own.
    pub fn carry(&self, value: &Lanes, shape: Shape, registers: &mut Registers) {
        if has_scalars(value.ty, shape) {
            registers.extend(self.regroup(value, shape.group));
        } else {
            let parts = self.vectors(value);
            for part in parts.iter().cycle().take(self.part_count(shape)) {
                registers.extend_from_slice(&part[..value.ty.words() as usize]);
            }
        }
    }

    /// The inverse of [`Self::carry`].
    pub fn receive(
        &self,
        ty: Type,
        shape: Shape,
        registers: &mut dyn Iterator<Item = Value>,
    ) -> Lanes {
        let own: Registers = registers.take(self.carrier_types(ty, shape).count()).collect();
        if has_scalars(ty, shape) {
            return Lanes::from_scalars(ty, shape, own);
        }
        let parts = own.chunks(ty.words() as usize).map(|part| [part[0], part[part.len() - 1]]);
        Lanes { shape, ..Lanes::varying(ty, parts.collect()) }
    }

    /// A uniform boolean's scalar from a condition.
    pub fn truth_value(&self, condition: Value) -> Value {
        self.unary_to(Opcode::Uextend, types::I32, condition)
    }

    /// A condition from a uniform boolean's scalar, and whether it is the opposite of the boolean.
    pub fn condition(&self, boolean: Value) -> (Value, bool) {
        match self.definition(boolean) {
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) if self.is_local(arg) => {
                (arg, false)
            }
            Some(InstructionData::Binary { opcode: Opcode::Bxor, args })
                if self.integer_of(args[1]) == Some(1) =>
            {
                let (condition, is_inverted) = self.condition(args[0]);
                (condition, !is_inverted)
            }
            _ => (self.compare_with(IntCC::NotEqual, boolean, 0), false),
        }
    }

    /// Whether the current block defines the value, so that a branch can fuse with it.
    fn is_local(&self, value: Value) -> bool {
        self.with(|builder| {
            let instruction = builder.func.dfg.value_def(value).inst();
            let block =
                instruction.and_then(|instruction| builder.func.layout.inst_block(instruction));
            block == builder.current_block()
        })
    }
}
