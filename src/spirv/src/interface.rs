//! A shader's inputs and outputs: each scalar's location, reading at entry and writing at the end.

use cranepipe_ir::{
    self as ir, Alu, Interpolation, Position, ShaderOp, Slot, Stage, Type, Typed, Value, Values,
};
use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::conversion::{reinterpret, resize};
use crate::decorations::Decorations;
use crate::error::{Error, Outcome, Problem, require};
use crate::instruction::{error_at, split, take};
use crate::limits;
use crate::local::LocalPlace;
use crate::module::EntryPoint;
use crate::operands::Class;
use crate::pointer::Place;
use crate::translator::Translator;
use crate::types::{Kind, TypeId};

/// A location holds four 32-bit components.
const LOCATION_WORDS: usize = 4;

pub struct Interface {
    /// The ids that the entry point names as its interface.
    listed: FxHashSet<u32>,
    inputs: Vec<Declaration>,
    outputs: Vec<Declaration>,
    /// For each input variable's local and word: where it comes from.
    sources: FxHashMap<(usize, u32), Port>,
}

#[derive(Clone, Copy)]
struct Declaration {
    id: u32,
    offset: u32,
    place: LocalPlace,
}

/// One scalar of the interface.
#[derive(Clone, Copy)]
struct Port {
    /// Its word within the variable.
    word: u32,
    ty: Type,
    signed: bool,
    qualifiers: Qualifiers,
}

/// What a variable or a member hands down to its parts.
#[derive(Clone, Copy)]
struct Qualifiers {
    built_in: Option<u32>,
    location: u32,
    /// In a built-in, this counts scalars.
    component: u32,
    index: u32,
    interpolation: Interpolation,
    position: Position,
}

impl Qualifiers {
    const NONE: Self = Self {
        built_in: None,
        location: 0,
        component: 0,
        index: 0,
        interpolation: Interpolation::Perspective,
        position: Position::Default,
    };

    fn decorated(self, decorations: &Decorations) -> Self {
        let has = |decoration| decorations.has(decoration);
        Self {
            built_in: decorations.get(Decoration::BuiltIn).or(self.built_in),
            location: decorations.get(Decoration::Location).unwrap_or(self.location),
            component: decorations.get(Decoration::Component).unwrap_or(0),
            index: decorations.get(Decoration::Index).unwrap_or(self.index),
            interpolation: match (has(Decoration::Flat), has(Decoration::NoPerspective)) {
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
    fn carrier(self) -> Type {
        if matches!(self.ty, Type::F16 | Type::F32) { Type::F32 } else { Type::I32 }
    }

    fn slots(self) -> Outcome<impl Iterator<Item = Slot>> {
        let Qualifiers { location, component, .. } = self.qualifiers;
        require(self.ty != Type::Bool, Problem::Invalid("has a Boolean at a location"))?;
        let first = location as usize * LOCATION_WORDS + component as usize;
        let end = first + self.ty.words() as usize;
        limits::LOCATIONS.check(end.div_ceil(LOCATION_WORDS))?;
        Ok((first..end).map(|word| Slot {
            location: (word / LOCATION_WORDS) as u8,
            component: (word % LOCATION_WORDS) as u8,
        }))
    }
}

impl Interface {
    pub fn new(entry: &EntryPoint) -> Self {
        Self {
            listed: entry.interface.iter().copied().collect(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            sources: FxHashMap::default(),
        }
    }

    pub fn lists(&self, id: u32) -> bool {
        self.listed.contains(&id)
    }

    pub fn add(&mut self, class: StorageClass, id: u32, offset: u32, place: LocalPlace) {
        match class {
            StorageClass::Input => self.inputs.push(Declaration { id, offset, place }),
            StorageClass::Output => self.outputs.push(Declaration { id, offset, place }),
            _ => {}
        }
    }
}

impl Translator<'_> {
    /// Lists the scalars of a type, and gives the location after them.
    fn collect_ports(
        &mut self,
        ty: TypeId,
        mut qualifiers: Qualifiers,
        ports: &mut Vec<Port>,
    ) -> Outcome<u32> {
        let info = self.types[ty];
        self.spend(1)?;
        match (info.kind, info.component) {
            (Kind::Scalar(_) | Kind::Vector(..), Some(component)) => {
                limits::LOCATIONS.check(qualifiers.location.max(qualifiers.component) as usize)?;
                for _ in 0..info.scalars {
                    let word = ports.last().map_or(0, |port| port.word + port.ty.words());
                    ports.push(Port { word, ty: component, signed: info.signed, qualifiers });
                    qualifiers.component +=
                        if qualifiers.built_in.is_some() { 1 } else { component.words() };
                }
                if qualifiers.built_in.is_none() {
                    qualifiers.location += info.words.div_ceil(LOCATION_WORDS as u32);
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

    fn for_each_declaration(
        &mut self,
        declarations: Vec<Declaration>,
        visit: fn(&mut Self, LocalPlace, &[Port]) -> Outcome,
    ) -> Result<(), Error> {
        for Declaration { id, offset, place } in declarations {
            self.builder.set_source(offset);
            let qualifiers = Qualifiers::NONE.decorated(self.module.decorations.of(id));
            let mut ports = Vec::new();
            self.collect_ports(self.locals[place.local].ty, qualifiers, &mut ports)
                .and_then(|_| visit(self, place, &ports))
                .map_err(|problem| error_at(&self.module.words, offset, problem))?;
        }
        Ok(())
    }

    pub fn read_inputs(&mut self) -> Result<(), Error> {
        let inputs = std::mem::take(&mut self.interface.inputs);
        self.for_each_declaration(inputs, |this, place, ports| {
            for &port in ports {
                let Qualifiers { built_in, component, position, .. } = port.qualifiers;
                let value = match built_in {
                    Some(built_in) => this.read_built_in(built_in, component, port.ty)?,
                    None => {
                        this.shader.sample_shading |=
                            this.shader.stage == Stage::Fragment && position == Position::OwnSample;
                        this.interface.sources.insert((place.local, port.word), port);
                        this.read_port(port, position, &[])?
                    }
                };
                this.store_local(place.after(port.word), &[value])?;
            }
            Ok(())
        })
    }

    fn read_port(&self, port: Port, position: Position, operands: &[Value]) -> Outcome<Value> {
        require(
            self.shader.stage != Stage::Compute,
            Problem::Invalid("gives a compute shader an input at a location"),
        )?;
        let interpolation = port.qualifiers.interpolation;
        let is_flat = self.shader.stage == Stage::Vertex
            || port.carrier() == Type::I32
            || interpolation == Interpolation::Flat;
        let (interpolation, position, operands) = if is_flat {
            (Interpolation::Flat, Position::Default, &[][..])
        } else {
            (interpolation, position, operands)
        };
        let read = |slot| {
            self.builder.emit_one(
                ir::Op::Shader(ShaderOp::Input(slot, interpolation, position)),
                operands,
                port.carrier(),
            )
        };
        let words: Values = port.slots()?.map(read).collect();
        Ok(match words[..] {
            [word] => resize(self.builder, word, port.ty, port.signed),
            _ => reinterpret(self.builder, &words, port.ty)[0],
        })
    }

    /// Writes the variables, and the built-ins within them, that the shader stores to.
    pub fn write_outputs(&mut self) -> Result<(), Error> {
        let outputs = std::mem::take(&mut self.interface.outputs);
        self.for_each_declaration(outputs, |this, place, ports| {
            for group in ports
                .chunk_by(|first, second| first.qualifiers.built_in == second.qualifiers.built_in)
            {
                if !group.iter().any(|port| this.locals[place.local].written[port.word as usize]) {
                    continue;
                }
                for &port in group {
                    let value = this.load_local(place.after(port.word), &[port.ty])?[0];
                    match port.qualifiers.built_in {
                        Some(built_in) => {
                            this.write_built_in(built_in, port.qualifiers.component, value)?
                        }
                        None => this.write_port(port, value)?,
                    }
                }
            }
            Ok(())
        })
    }

    fn write_port(&self, port: Port, value: Value) -> Outcome {
        require(
            self.shader.stage != Stage::Compute,
            Problem::Invalid("gives a compute shader an output"),
        )?;
        let index = port.qualifiers.index;
        // Only a fragment shader has a second index, for dual-source blending.
        let highest_index = u32::from(self.shader.stage == Stage::Fragment);
        require(index <= highest_index, Problem::Unsupported("output index", index))?;
        let slots = port.slots()?;
        let words = match port.ty.words() {
            1 => Values::from_slice(&[resize(self.builder, value, port.carrier(), port.signed)]),
            _ => reinterpret(self.builder, &[value], Type::I32),
        };
        for (slot, word) in slots.zip(words) {
            self.builder.emit(
                ir::Op::Shader(ShaderOp::Output { slot, index: index as u8 }),
                &[word],
                &[],
            );
        }
        Ok(())
    }

    /// Reads an input again at another position in the pixel. With a run-time index, each input that
    /// the pointer may name is read, and the right one is selected.
    pub fn interpolate(&mut self, op: Glsl, args: &[u32]) -> Outcome<Values> {
        self.require_stage(Stage::Fragment)?;
        let builder = self.builder;
        let ([id], rest) = split(args)?;
        let (position, operands) = match op {
            Glsl::InterpolateAtCentroid => (Position::Centroid, Values::new()),
            Glsl::InterpolateAtSample => {
                (Position::Sample, Values::from_slice(&[self.word(take::<1>(rest)?[0])?.value()]))
            }
            _ => {
                let offset = self.vector::<2>(take::<1>(rest)?[0], Class::Float)?;
                (
                    Position::Offset,
                    offset.iter().map(|&axis| resize(builder, axis, Type::F32, true)).collect(),
                )
            }
        };
        let pointer = self.pointer(id)?;
        let pointee = self.types[pointer.pointee];
        let wrong = Problem::Expected(id, "a pointer to an input at a location");
        let (Place::Local(place), Some(ty)) = (pointer.place, pointee.component) else {
            return Err(wrong);
        };
        require(self.interface.sources.contains_key(&(place.local, place.constant)), wrong)?;
        let mut results = Values::new();
        for component in 0..pointee.scalars {
            let mut chosen = builder.constant(ty, 0);
            for (word, condition) in self.candidates(place.after(component * ty.words()), ty) {
                self.spend(1)?;
                if let Some(&port) =
                    self.interface.sources.get(&(place.local, word)).filter(|port| port.ty == ty)
                {
                    chosen = builder.alu(
                        Alu::Select,
                        &[condition, self.read_port(port, position, &operands)?, chosen],
                    );
                }
            }
            results.push(chosen);
        }
        Ok(results)
    }
}
