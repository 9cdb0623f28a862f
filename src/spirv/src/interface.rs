//! The inputs and outputs that belong to one invocation: reading them at entry, and writing them at
//! the end or with each emitted vertex.

use cranepipe_ir::{
    self as ir, Alu, Function, Interpolation, Position, ShaderOp, Slot, Stage, Type, Typed, Value,
    Values,
};
use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::conversion::resize;
use crate::error::{Error, Outcome, Problem, require};
use crate::instruction::{error_at, split, take};
use crate::limits;
use crate::local::LocalPlace;
use crate::module::{EntryPoint, Module};
use crate::operands::Class;
use crate::pointer::Place;
use crate::ports::{Port, Qualifiers};
use crate::translator::Translator;

pub struct Interface {
    /// The ids that the entry point names as its interface.
    listed: FxHashSet<u32>,
    inputs: Vec<Declaration>,
    outputs: Vec<Declaration>,
    /// For each input variable's local and word: where it comes from.
    sources: FxHashMap<(usize, u32), Port>,
    /// Whether the entry point is for transform feedback.
    pub is_captured: bool,
    /// The outputs that a geometry shader stores to.
    stored: FxHashSet<Slot>,
}

#[derive(Clone, Copy)]
struct Declaration {
    id: u32,
    offset: u32,
    place: LocalPlace,
}

impl Interface {
    pub fn new(module: &Module, entry: &EntryPoint) -> Self {
        let mut listed: FxHashSet<_> = entry.interface.iter().copied().collect();
        if entry.stage.is_some_and(Stage::is_for_rays) {
            listed.extend(crate::ray::pointers_used_from(module, entry.function));
        }
        Self {
            listed,
            inputs: Vec::new(),
            outputs: Vec::new(),
            sources: FxHashMap::default(),
            is_captured: false,
            stored: FxHashSet::default(),
        }
    }

    /// Drops what a geometry shader emits of the outputs that it never stores to.
    pub fn without_unstored_outputs(&self, function: &Function) -> Function {
        ir::rewrite(function, |_, op, _, _| {
            let ir::Op::Shader(op) = op else { return None };
            (!self.stored.contains(&op.output_slot()?)).then(Values::new)
        })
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
    fn ports_of(&mut self, Declaration { id, place, .. }: Declaration) -> Outcome<Vec<Port>> {
        let qualifiers = Qualifiers::NONE.decorated(self.module.decorations.of(id));
        let mut ports = Vec::new();
        self.collect_ports(self.locals[place.local].ty, qualifiers, &mut ports)?;
        Ok(ports)
    }

    fn for_each_declaration(
        &mut self,
        declarations: Vec<Declaration>,
        visit: fn(&mut Self, Declaration, &[Port]) -> Outcome,
    ) -> Result<(), Error> {
        for declaration in declarations {
            self.builder.set_source(declaration.offset);
            self.ports_of(declaration)
                .and_then(|ports| visit(self, declaration, &ports))
                .map_err(|problem| error_at(&self.module.words, declaration.offset, problem))?;
        }
        Ok(())
    }

    pub fn read_inputs(&mut self) -> Result<(), Error> {
        let inputs = std::mem::take(&mut self.interface.inputs);
        self.for_each_declaration(inputs, |this, Declaration { place, .. }, ports| {
            for &port in ports {
                let Qualifiers { built_in, component, position, .. } = port.qualifiers;
                let value = match built_in {
                    Some(built_in)
                        if let Some(value) =
                            this.ray_built_in(built_in, place, port.word, port.ty)? =>
                    {
                        value
                    }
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

    fn has_locations(&self) -> bool {
        !self.shader.stage.has_workgroups() && !self.shader.stage.is_for_rays()
    }

    fn read_port(&self, port: Port, position: Position, operands: &[Value]) -> Outcome<Value> {
        require(
            self.has_locations(),
            Problem::Invalid("gives an input at a location to a stage that has none"),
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
        let words: Values = port.slots(0, limits::LOCATIONS)?.map(read).collect();
        Ok(port.value_from(self.builder, &words))
    }

    /// Writes the variables, and the built-ins within them, that the shader stores to. A geometry
    /// shader has written them already, so for it they are only noted.
    pub fn write_outputs(&mut self) -> Result<(), Error> {
        let outputs = std::mem::take(&mut self.interface.outputs);
        self.for_each_declaration(outputs, |this, Declaration { id, place, .. }, ports| {
            if this.interface.is_captured {
                this.note_captures(id, this.locals[place.local].ty, ports)?;
            }
            for group in ports
                .chunk_by(|first, second| first.qualifiers.built_in == second.qualifiers.built_in)
            {
                if !group.iter().any(|port| this.locals[place.local].written[port.word as usize]) {
                    continue;
                }
                for &port in group {
                    if this.shader.stage == Stage::Geometry {
                        let slots = this.output_slots(port)?;
                        this.interface.stored.extend(slots);
                    } else {
                        this.write_output(place, port)?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Writes every output, since a loop may store to one that no earlier instruction has. Those of
    /// the vertex's own stream come last, and so win a location that streams share.
    pub fn write_emitted_outputs(&mut self, stream: u32) -> Outcome {
        let decorations = &self.module.decorations;
        let mut outputs = self.interface.outputs.clone();
        outputs.sort_by_key(|output| {
            decorations.of(output.id).get(Decoration::Stream).unwrap_or(0) == stream
        });
        for output in outputs {
            for port in self.ports_of(output)? {
                self.write_output(output.place, port)?;
            }
        }
        Ok(())
    }

    pub fn output_slots(&mut self, port: Port) -> Outcome<SmallVec<[Slot; 2]>> {
        let Qualifiers { built_in, component, .. } = port.qualifiers;
        Ok(match built_in {
            Some(built_in) => smallvec![
                self.built_in_output(built_in, component, port.ty)?.0.slot(component as u8)
            ],
            None => port.slots(0, limits::LOCATIONS)?.collect(),
        })
    }

    fn write_output(&mut self, place: LocalPlace, port: Port) -> Outcome {
        let value = self.load_local(place.after(port.word), &[port.ty])?[0];
        self.stores += 1;
        if let Some(built_in) = port.qualifiers.built_in {
            return self.write_built_in(built_in, port.qualifiers.component, value);
        }
        require(
            self.has_locations(),
            Problem::Invalid("gives an output to a stage that has none"),
        )?;
        let index = port.qualifiers.index;
        // Only a fragment shader has a second index, for dual-source blending.
        let highest_index = u32::from(self.shader.stage == Stage::Fragment);
        require(index <= highest_index, Problem::Unsupported("output index", index))?;
        for (slot, word) in
            port.slots(0, limits::LOCATIONS)?.zip(port.words_of(self.builder, value))
        {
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
