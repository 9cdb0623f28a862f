//! Reads and writes the words of a query or a call, and what they say of a hit.

use cranepipe_ir::ray::query::{self, hit};
use cranepipe_ir::ray::{Transform, Vector, slot};
use cranepipe_ir::{
    Alu, Bool, Bounds, Builder, Float, Int, Op, PrivateArray, ShaderOp, Type, Typed, Value, Values,
};

#[derive(Clone, Copy)]
pub enum Words<'b> {
    /// From this word of an array on.
    Own(PrivateArray, Int<'b>),
    Callers(&'b Builder),
}

impl<'b> Words<'b> {
    pub fn new_array(builder: &'b Builder, count: u32) -> Self {
        Self::Own(builder.private_array(count), builder.u32(0))
    }

    fn builder(self) -> &'b Builder {
        match self {
            Self::Own(_, first) => first.builder(),
            Self::Callers(builder) => builder,
        }
    }

    /// The first word must be the same in all lanes. Zero for the caller's, which the stage knows.
    pub fn address(self) -> Int<'b> {
        let builder = self.builder();
        let Self::Own(array, first) = self else { return builder.u64(0) };
        let start = Int(builder, builder.emit_one(Op::PrivateAddress(array), &[], Type::I64));
        start + (first * builder.batch_lanes() * size_of::<u32>()).resize(Type::I64)
    }

    pub fn load(self, word: u32) -> Int<'b> {
        let builder = self.builder();
        let value = match self {
            Self::Own(array, first) => builder.emit_one(
                Op::LoadPrivate(array, Bounds::Checked),
                &[(first + word).1],
                Type::I32,
            ),
            Self::Callers(_) => {
                builder.emit_one(Op::Shader(ShaderOp::LoadCallers(word)), &[], Type::I32)
            }
        };
        Int(builder, value)
    }

    pub fn store(self, word: u32, value: Int<'b>) {
        let builder = self.builder();
        match self {
            Self::Own(array, first) => builder.emit(
                Op::StorePrivate(array, Bounds::Checked),
                &[(first + word).1, value.1],
                &[],
            ),
            Self::Callers(_) => {
                builder.emit(Op::Shader(ShaderOp::StoreCallers(word)), &[value.1], &[])
            }
        };
    }

    /// Values of any type, one after another. One of 64 bits takes two words, and any other takes one.
    pub fn store_all(self, mut word: u32, values: &[Value]) {
        let builder = self.builder();
        for &value in values {
            let ty = builder.type_of(value);
            let bits = match ty {
                Type::Bool => Bool(builder, value).select(builder.u32(1), 0),
                _ if ty.is_float() => Float(builder, value).as_int(),
                _ => Int(builder, value),
            };
            self.store(word, bits.resize(Type::I32));
            if ty.words() == 2 {
                self.store(word + 1, bits.convert(Alu::HighWord, Type::I32));
            }
            word += ty.words();
        }
    }

    pub fn load_all(self, mut word: u32, types: &[Type]) -> Values {
        let load = |&ty: &Type| {
            let mut bits = self.load(word);
            if ty.words() == 2 {
                bits = bits.resize(Type::I64) | self.load(word + 1).resize(Type::I64) << u32::BITS;
            }
            word += ty.words();
            match ty {
                Type::Bool => bits.ne(0).1,
                _ if ty.is_float() => bits.resize(ty.as_integer()).as_float().1,
                _ => bits.resize(ty).1,
            }
        };
        types.iter().map(load).collect()
    }

    pub fn float(self, word: u32) -> Float<'b> {
        self.load(word).as_float()
    }

    pub fn vector(self, first: u32) -> Vector<'b> {
        [0, 1, 2].map(|axis| self.float(first + axis))
    }

    /// Whether a hit at this distance would be on the ray, and no further than the committed one.
    pub fn reaches(self, distance: Float<'b>) -> Bool<'b> {
        distance.ge(self.float(query::T_MIN))
            & distance.le(self.float(query::COMMITTED + hit::DISTANCE))
    }

    /// One quad of the slot whose address is at `word`.
    fn quad(self, word: u32, quad: u8) -> [Int<'b>; 4] {
        let builder = self.builder();
        let address = self.load_all(word, &[Type::I64]);
        let words = builder.emit(Op::Shader(ShaderOp::ReadSlot(quad)), &address, &[Type::I32; 4]);
        [0, 1, 2, 3].map(|index| Int(builder, words[index]))
    }

    fn three_quads(self, word: u32, first: u8) -> [[Float<'b>; 4]; 3] {
        [0, 1, 2].map(|row| self.quad(word, first + row).map(Int::as_float))
    }

    /// `hit` is [`query::COMMITTED`] or [`query::CANDIDATE`].
    pub fn read(self, fact: Fact, hit: u32) -> Values {
        let one = |word: Int<'b>| Values::from_slice(&[word.1]);
        let floats = |floats: &[Float<'b>]| floats.iter().map(|float| float.1).collect();
        let columns = |rows: [[Float<'b>; 4]; 3]| {
            (0..4).flat_map(|column| rows.map(|row| row[column].1)).collect()
        };
        let instance = || self.quad(hit + hit::INSTANCE, 0);
        let primitive = || self.quad(hit + hit::PRIMITIVE, 0);
        let world_to_object = || self.three_quads(hit + hit::INSTANCE, 1);
        match fact {
            Fact::Flags => one(self.load(query::FLAGS)),
            Fact::CullMask => one(self.load(query::CULL_MASK)),
            Fact::TMin => floats(&[self.float(query::T_MIN)]),
            Fact::WorldOrigin => floats(&self.vector(query::ORIGIN)),
            Fact::WorldDirection => floats(&self.vector(query::DIRECTION)),
            Fact::Distance => floats(&[self.float(hit + hit::DISTANCE)]),
            Fact::HitKind => one(self.load(hit + hit::HIT_KIND)),
            Fact::Barycentrics => self.load_all(hit + hit::BARYCENTRICS, &[Type::F32; 2]),
            Fact::InstanceIndex => one(instance()[slot::INDEX]),
            Fact::CustomIndex => one(instance()[slot::CUSTOM_INDEX]),
            Fact::HitTableOffset => one(instance()[slot::HIT_TABLE_OFFSET]),
            Fact::GeometryIndex => one(primitive()[0] >> slot::GEOMETRY_SHIFT),
            Fact::PrimitiveIndex => one(primitive()[slot::INDEX]),
            Fact::ObjectOrigin => {
                floats(&Transform(world_to_object()).point(self.vector(query::ORIGIN)))
            }
            Fact::ObjectDirection => {
                floats(&Transform(world_to_object()).direction(self.vector(query::DIRECTION)))
            }
            Fact::WorldToObject => columns(world_to_object()),
            Fact::ObjectToWorld => columns(self.three_quads(hit + hit::DETAILS, 0)),
            Fact::Vertices => {
                let vertices = self.three_quads(hit + hit::PRIMITIVE, 1);
                vertices.into_iter().flat_map(|[x, y, z, _]| [x.1, y.1, z.1]).collect()
            }
        }
    }
}

/// What both a query's instructions and a ray stage's built-ins can ask.
#[derive(Clone, Copy)]
pub enum Fact {
    Flags,
    CullMask,
    TMin,
    WorldOrigin,
    WorldDirection,
    Distance,
    HitKind,
    Barycentrics,
    InstanceIndex,
    CustomIndex,
    HitTableOffset,
    GeometryIndex,
    PrimitiveIndex,
    ObjectOrigin,
    ObjectDirection,
    WorldToObject,
    ObjectToWorld,
    Vertices,
}
