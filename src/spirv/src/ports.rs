//! The scalars of an input or an output, and the location or built-in of each.

use cranepipe_ir::{Bool, Builder, Int, Interpolation, Position, Slot, Type, Typed, Value, Values};
use rspirv::spirv::{Decoration, StorageClass};

use crate::conversion::{reinterpret, resize};
use crate::decorations::Decorations;
use crate::error::{Outcome, Problem, require};
use crate::limits;
use crate::translator::Translator;
use crate::types::{Kind, TypeId};

/// A location holds four 32-bit components.
pub const LOCATION_WORDS: u32 = 4;

/// One scalar of the interface.
#[derive(Clone, Copy)]
pub struct Port {
    /// Its word within the variable.
    pub word: u32,
    pub ty: Type,
    pub signed: bool,
    pub qualifiers: Qualifiers,
}

/// What a variable or a member hands down to its parts.
#[derive(Clone, Copy)]
pub struct Qualifiers {
    pub built_in: Option<u32>,
    pub location: u32,
    /// In a built-in, this counts scalars.
    pub component: u32,
    pub index: u32,
    pub interpolation: Interpolation,
    pub position: Position,
}

impl Qualifiers {
    pub const NONE: Self = Self {
        built_in: None,
        location: 0,
        component: 0,
        index: 0,
        interpolation: Interpolation::Perspective,
        position: Position::Default,
    };

    pub fn decorated(self, decorations: &Decorations) -> Self {
        let has = |decoration| decorations.has(decoration);
        Self {
            built_in: decorations.get(Decoration::BuiltIn).or(self.built_in),
            location: decorations.get(Decoration::Location).unwrap_or(self.location),
            component: decorations.get(Decoration::Component).unwrap_or(0),
            index: decorations.get(Decoration::Index).unwrap_or(self.index),
            interpolation: match (
                has(Decoration::Flat) || has(Decoration::PerPrimitiveEXT),
                has(Decoration::NoPerspective),
            ) {
                (true, _) => Interpolation::Flat,
                (_, true) => Interpolation::Linear,
                _ => self.interpolation,
            },
            position: match (has(Decoration::Sample), has(Decoration::Centroid)) {
                (true, _) => Position::OwnSample,
                (_, true) => Position::Centroid,
                _ => self.position,
            },
        }
    }
}

impl Port {
    /// The type of the words that carry it.
    pub fn carrier(self) -> Type {
        if matches!(self.ty, Type::F16 | Type::F32) { Type::F32 } else { Type::I32 }
    }

    /// Those of a port at a location. A run-time index may add up to `reach` words to them.
    pub fn slots(self, reach: u32, limit: limits::Limit) -> Outcome<impl Iterator<Item = Slot>> {
        let Qualifiers { location, component, .. } = self.qualifiers;
        require(self.ty != Type::Bool, Problem::Invalid("has a Boolean at a location"))?;
        let first = location.saturating_mul(LOCATION_WORDS).saturating_add(component);
        let end = first.saturating_add(self.ty.words());
        limit.check(end.saturating_add(reach).div_ceil(LOCATION_WORDS) as usize)?;
        Ok((first..end).map(Slot::at_word))
    }

    /// The scalar that these words carry.
    pub fn value_from(self, builder: &Builder, words: &[Value]) -> Value {
        match *words {
            [word] if self.ty == Type::Bool => Int(builder, word).ne(0).value(),
            [word] => resize(builder, word, self.ty, self.signed),
            _ => reinterpret(builder, words, self.ty)[0],
        }
    }

    pub fn words_of(self, builder: &Builder, value: Value) -> Values {
        let word = match self.ty {
            Type::Bool => Bool(builder, value).select(builder.u32(1), 0).value(),
            Type::I64 | Type::F64 => return reinterpret(builder, &[value], Type::I32),
            _ => resize(builder, value, self.carrier(), self.signed),
        };
        Values::from_slice(&[word])
    }
}

impl Translator<'_> {
    /// Lists the scalars of a type, and gives the location after them.
    pub fn collect_ports(
        &mut self,
        ty: TypeId,
        mut qualifiers: Qualifiers,
        ports: &mut Vec<Port>,
    ) -> Outcome<u32> {
        let info = self.types[ty];
        self.spend(1)?;
        match (info.kind, info.component) {
            (Kind::Scalar(_) | Kind::Vector(..), Some(component)) => {
                limits::RECORD_LOCATIONS
                    .check(qualifiers.location.max(qualifiers.component) as usize)?;
                for _ in 0..info.scalars {
                    let word = ports.last().map_or(0, |port| port.word + port.ty.words());
                    ports.push(Port { word, ty: component, signed: info.signed, qualifiers });
                    qualifiers.component +=
                        if qualifiers.built_in.is_some() { 1 } else { component.words() };
                }
                if qualifiers.built_in.is_none() {
                    qualifiers.location += info.words.div_ceil(LOCATION_WORDS);
                }
            }
            (Kind::Matrix(element, length) | Kind::Array(element, length), _) => {
                for _ in 0..length {
                    qualifiers.location = self.collect_ports(element, qualifiers, ports)?;
                    if qualifiers.built_in.is_some() {
                        qualifiers.component =
                            qualifiers.component.saturating_add(self.types[element].scalars);
                    }
                }
            }
            (Kind::Struct { count, .. }, _) => {
                for index in 0..count {
                    let member =
                        qualifiers.decorated(self.module.decorations.of_member(info.id, index));
                    qualifiers.location =
                        self.collect_ports(self.types.part(ty, index)?.0, member, ports)?;
                }
            }
            (Kind::Pointer(StorageClass::PhysicalStorageBuffer, _), _) => {
                let word = ports.last().map_or(0, |port| port.word + port.ty.words());
                ports.push(Port { word, ty: Type::I64, signed: false, qualifiers });
                qualifiers.location = qualifiers.location.saturating_add(1);
            }
            _ => return Err(Problem::Invalid("has a type that cannot be an input or an output")),
        }
        Ok(qualifiers.location)
    }
}
