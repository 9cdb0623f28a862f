//! Inlines a shader into a stage, turning its descriptors, push constants and image operations into
//! plain memory accesses.

use std::mem::offset_of;

use cranepipe_abi::{
    Bindings, BufferSlot, Descriptors, ImageSlot, MAX_BOUND_SETS, MAX_DYNAMIC_BUFFERS,
    MAX_PUSH_CONSTANT_BYTES, SamplerKey, ViewKey,
};
use cranepipe_ir::{
    Access, Binding, Builder, Dimension, ImageInstruction, ImageOp, ImageOperands, Int, Memory, Op,
    ShaderOp, Sharing, Type, Typed, Value, Values,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sealed::Sealed;
use crate::variant::TextureUse;
use crate::{BindingLayout, DescriptorKind, Shader, Variant, rays};

/// An offset that no descriptor set reaches, even with a slot's fields added to it.
const PAST_EVERY_SET: u32 = 1 << 31;

/// What a stage supplies to the shader that it inlines.
pub trait StageInterface {
    /// Builds an input, output, built-in, `WorkgroupMemory`, `Demote` or `IsHelper`.
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values;

    /// The `Bool` that says, at this point, whether the invocation's writes may be seen by others.
    /// `None` if every active lane's may.
    fn may_write(&mut self) -> Option<Value> {
        None
    }

    /// The `I64` address of this worker's own copy of a buffer, if the shader is to use one. The word
    /// before it holds its size.
    fn private_copy(&mut self, _binding: Binding) -> Option<Value> {
        None
    }

    /// The `I32` x, y and layer at which an input attachment is read.
    fn subpass_position(&mut self) -> Option<[Value; 3]> {
        None
    }

    /// Takes an input attachment's texel as memory has it, and gives a newer one if the stage has any.
    fn newest_texel(&mut self, _image: Value, _sample: Option<Value>, texel: Values) -> Values {
        texel
    }
}

cranepipe_abi::shader_abi! {
    fn read_clock() -> u64 {
        cranepipe_host::monotonic_nanoseconds()
    }
}

impl Shader {
    /// Builds the shader's body at the builder's position. `bindings` is the uniform address of a
    /// [`Bindings`] that does not change while the function runs.
    pub fn inline(
        &self,
        bindings: Int<'_>,
        variant: Option<&Variant>,
        stage: &mut dyn StageInterface,
    ) {
        let builder = bindings.builder();
        let mut resources = Resources {
            shader: self,
            builder,
            bindings: Memory::trusted(bindings, Sharing::Constant),
            variant,
            known_keys: FxHashMap::default(),
            uniform: FxHashSet::default(),
            private_copy: None,
            stage,
        };
        builder.inline(&self.ir.function, &mut |op, args, types| resources.expand(op, args, types));
    }
}

struct Resources<'a, 'b> {
    shader: &'a Shader,
    builder: &'b Builder,
    bindings: Memory<'b>,
    variant: Option<&'a Variant>,
    /// For each handle that the variant covers.
    known_keys: FxHashMap<Value, (ViewKey, SamplerKey)>,
    /// Values that follow from the bindings alone. A handle among them needs no loop over lanes.
    uniform: FxHashSet<Value>,
    /// The base of the buffer that this worker has its own copy of.
    private_copy: Option<Value>,
    stage: &'a mut dyn StageInterface,
}

impl<'b> Resources<'_, 'b> {
    fn expand(&mut self, op: Op, args: &[Value], types: &[Type]) -> Option<Values> {
        if op.writes_device_memory()
            && let Some(may_write) = self.stage.may_write()
        {
            self.builder.begin_if(may_write);
            let results = self.build(op, args, types);
            self.builder.begin_else(&results);
            let zeros: Values = types.iter().map(|&ty| self.builder.constant(ty, 0)).collect();
            return Some(self.builder.end(&zeros));
        }
        let results = self.build(op, args, types);
        let follows_from_operands = match op {
            Op::Alu(_) => !types[0].is_float(),
            Op::Load(access) => access.sharing == Sharing::Constant,
            Op::Shader(op) => matches!(
                op,
                ShaderOp::Buffer(_)
                    | ShaderOp::PushConstants
                    | ShaderOp::Image(_)
                    | ShaderOp::Sampler(_)
            ),
            _ => false,
        };
        if follows_from_operands && args.iter().all(|&arg| self.is_uniform(arg)) {
            self.uniform.extend(results.iter().copied());
        }
        Some(results)
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.uniform.contains(&value) || self.builder.constant_of(value).is_some()
    }

    fn build(&mut self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let builder = self.builder;
        let op = match op {
            Op::Shader(op) => op,
            Op::Atomic(atomic, access) if self.private_copy == Some(args[0]) => {
                return builder.emit(
                    Op::Atomic(atomic, Access { sharing: Sharing::Worker, ..access }),
                    args,
                    types,
                );
            }
            _ => return builder.emit(op, args, types),
        };
        let range = |(base, size): (Int<'_>, Int<'_>)| Values::from_slice(&[base.1, size.1]);
        match op {
            ShaderOp::Buffer(binding) => {
                let Some(copy) = self.stage.private_copy(binding) else {
                    return range(self.buffer(binding, Int(builder, args[0])));
                };
                self.private_copy = Some(copy);
                // The descriptor may have changed since the copy was made.
                let copy = Int(builder, copy);
                let size = Memory::trusted(copy - size_of::<u32>(), Sharing::Constant).load_u32(0);
                range((copy, size))
            }
            ShaderOp::PushConstants => range((
                self.bindings.load_u64(offset_of!(Bindings, push_constants)),
                builder.u32(MAX_PUSH_CONSTANT_BYTES as u32),
            )),
            ShaderOp::Image(binding) => self.handle(binding, args[0], offset_of!(ImageSlot, image)),
            ShaderOp::Sampler(binding) => {
                self.handle(binding, args[0], offset_of!(ImageSlot, sampler))
            }
            ShaderOp::Clock => {
                let function =
                    builder.host_address((read_clock as *const ()).expose_provenance() as u64);
                builder.emit(Op::CallHost { pure: false }, &[function], types)
            }
            ShaderOp::FindStructure => {
                rays::find_structure(self.address_book(), Int(builder, args[0]))
            }
            ShaderOp::Traverse => {
                rays::traverse(self.address_book(), Int(builder, args[0]));
                Values::new()
            }
            ShaderOp::ReadSlot(quad) => rays::read_slot(Int(builder, args[0]), quad),
            ShaderOp::Command => {
                Values::from_slice(&[self.bindings.load_u64(offset_of!(Bindings, command)).1])
            }
            ShaderOp::Observer => {
                Values::from_slice(&[self.bindings.load_u64(offset_of!(Bindings, observer)).1])
            }
            ShaderOp::ImageAccess(
                instruction @ ImageInstruction {
                    kind: ImageOp::Read,
                    dimension: Dimension::Subpass,
                    ..
                },
            ) => {
                let ImageOperands { image, sample, .. } = instruction.operands(args);
                let texel = self.image_access(instruction, args, types);
                self.stage.newest_texel(image, sample, texel)
            }
            ShaderOp::ImageAccess(instruction) => self.image_access(instruction, args, types),
            _ => self.stage.expand(op, args, types),
        }
    }

    fn address_book(&self) -> Int<'b> {
        self.bindings.load_u64(offset_of!(Bindings, addresses))
    }

    fn descriptors(&self) -> Memory<'b> {
        Memory::trusted(
            self.bindings.load_u64(offset_of!(Bindings, descriptors)),
            Sharing::Constant,
        )
    }

    /// The binding's layout and its set's memory.
    fn locate(&self, binding: Binding) -> Option<(BindingLayout, Memory<'b>)> {
        let layout = *self.shader.layout.get(&binding)?;
        let set = Some(binding.set as usize).filter(|&set| set < MAX_BOUND_SETS)?;
        Some((
            layout,
            self.memory_at(offset_of!(Descriptors, sets) + set * size_of::<BufferSlot>()),
        ))
    }

    /// What a slot of the [`Descriptors`] stands for.
    fn memory_at(&self, slot: usize) -> Memory<'b> {
        let descriptors = self.descriptors();
        let base = descriptors.load_u64(slot + offset_of!(BufferSlot, address));
        let size = descriptors.load_u32(slot + offset_of!(BufferSlot, size));
        Memory::checked(base, size, Sharing::Constant)
    }

    fn sealed(&self, set: Memory<'b>, slot: Int<'b>) -> Sealed<'b> {
        Sealed::load(self.memory_at(offset_of!(Descriptors, table)), set, slot)
    }

    /// An index past the binding's end gives an offset past every set's end, which reads as null.
    fn slot_offset(&self, layout: BindingLayout, index: Int<'b>) -> Int<'b> {
        index.lt(layout.count).select(index * layout.stride() + layout.offset, PAST_EVERY_SET)
    }

    fn buffer(&self, binding: Binding, index: Int<'b>) -> (Int<'b>, Int<'b>) {
        let null = (self.builder.u64(0), self.builder.u32(0));
        let Some((layout, set)) = self.locate(binding) else { return null };
        let slot = self.slot_offset(layout, index);
        let address = set.load_u64(slot + offset_of!(BufferSlot, address));
        let size = set.load_u32(slot + offset_of!(BufferSlot, size));
        match layout.kind {
            DescriptorKind::Buffer | DescriptorKind::Mutable => (address, size),
            DescriptorKind::DynamicBuffer { first } => {
                let position = (index + first).min(MAX_DYNAMIC_BUFFERS - 1);
                let offset = self.descriptors().load_u32(
                    position * size_of::<u32>() + offset_of!(Descriptors, dynamic_offsets),
                );
                let available = set.load_u32(slot + offset_of!(BufferSlot, available));
                let offset = offset.min(available);
                (address + offset.resize(Type::I64), size.min(available - offset))
            }
            DescriptorKind::InlineBlock => {
                let rest = set.size - set.size.min(layout.offset);
                (set.base + layout.offset, rest.min(layout.count))
            }
            DescriptorKind::Sealed => self.sealed(set, slot).buffer(),
            DescriptorKind::Image => null,
        }
    }

    fn handle(&mut self, binding: Binding, index: Value, field: usize) -> Values {
        let handle = match self.locate(binding) {
            Some((layout, set)) if layout.kind == DescriptorKind::Sealed => {
                let sealed = self.sealed(set, self.slot_offset(layout, Int(self.builder, index)));
                if field == offset_of!(ImageSlot, image) { sealed.view() } else { sealed.sampler() }
            }
            Some((layout, set)) if let Some(within) = layout.offset_of(DescriptorKind::Image) => {
                set.load_u64(self.slot_offset(layout, Int(self.builder, index)) + within + field)
            }
            _ => self.builder.u64(0),
        };
        if let (Some(variant), Some(element)) = (self.variant, self.builder.constant_of(index))
            && let Ok(position) =
                self.shader.textures.binary_search(&TextureUse { binding, element: element as u32 })
        {
            self.known_keys.insert(handle.1, variant.0[position]);
        }
        Values::from_slice(&[handle.1])
    }

    fn image_access(
        &mut self,
        mut instruction: ImageInstruction,
        args: &[Value],
        types: &[Type],
    ) -> Values {
        let builder = self.builder;
        let mut operands = instruction.operands(args);
        if instruction.dimension == Dimension::Subpass {
            let position = self.stage.subpass_position().unwrap_or([builder.u32(0).1; 3]);
            let offsets = std::mem::replace(&mut operands.coordinates, position[..].into());
            for (coordinate, &offset) in operands.coordinates.iter_mut().zip(offsets.iter().take(2))
            {
                *coordinate = (Int(builder, *coordinate) + Int(builder, offset)).1;
            }
            instruction.dimension = Dimension::Two;
            instruction.arrayed = true;
        }
        if self.is_uniform(operands.image) && operands.sampler.is_none_or(|it| self.is_uniform(it))
        {
            let keys = self.keys(&operands);
            return cranepipe_texel::expand(builder, &instruction, &operands, types, keys);
        }
        // Serve the lanes one descriptor at a time.
        let (label, _) = builder.begin_loop(&[], true);
        let mut is_served = builder.bool(true);
        for handle in [Some(&mut operands.image), operands.sampler.as_mut()].into_iter().flatten() {
            let first = Int(builder, *handle).first();
            is_served = is_served & first.eq(Int(builder, *handle));
            *handle = first.1;
        }
        builder.if_then(is_served, || {
            let results = cranepipe_texel::expand(builder, &instruction, &operands, types, None);
            builder.break_to(label, &results);
        });
        builder.end(&[])
    }

    fn keys(&self, operands: &ImageOperands) -> Option<(ViewKey, SamplerKey)> {
        let sampler = match operands.sampler {
            Some(sampler) => self.known_keys.get(&sampler)?.1,
            None => SamplerKey::default(),
        };
        Some((self.known_keys.get(&operands.image)?.0, sampler))
    }
}
