//! Pointers to resources whose descriptors have not been read yet.

use cranepipe_ir::{self as ir, Alu, Binding, Int, ShaderOp, Type, Typed, Value, Values};
use rspirv::spirv::{Decoration, StorageClass};

use crate::error::{Outcome, Problem};
use crate::memory::{MemoryPlace, Region};
use crate::pointer::Permissions;
use crate::translator::Translator;
use crate::types::{Kind, TypeId};

/// A pointer that is chosen at run time is a base, an offset and a size. One to a whole array of
/// storage buffers has no base or size yet, so both are zero, and its offset says which buffer is
/// meant: this many low bits hold the index into the array, and the rest hold the array's position
/// in [`Translator::buffer_arrays`].
const INDEX_BITS: u32 = 24;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
const MOST_BUFFER_ARRAYS: usize = 1 << (32 - INDEX_BITS);

/// One resource, or an array of them.
#[derive(Clone, Copy)]
pub struct Descriptor {
    source: Source,
    index: Value,
    permissions: Permissions,
}

#[derive(Clone, Copy)]
enum Source {
    Bound(Binding),
    /// The number of an array of storage buffers.
    Chosen(Value),
}

impl Descriptor {
    /// Arrays of arrays are numbered row by row, so `length` is that of the array being indexed.
    pub fn element(self, length: u32, index: Int<'_>) -> Self {
        let index = Int(index.builder(), self.index) * length + index.signed_resize(Type::I32);
        Self { index: index.value(), ..self }
    }
}

impl<'a> Translator<'a> {
    pub fn declare_resource(&mut self, id: u32, class: StorageClass, ty: TypeId) -> Descriptor {
        let decorations = self.module.decorations.of(id);
        let number = |decoration| decorations.get(decoration).unwrap_or(0);
        let binding = Binding {
            set: number(Decoration::DescriptorSet),
            binding: number(Decoration::Binding),
        };
        if self.is_buffer_array(class, ty) && self.buffer_arrays.len() < MOST_BUFFER_ARRAYS {
            self.buffer_arrays.push(binding);
        }
        let block = self.module.decorations.of(self.types[self.types.innermost(ty)].id);
        let permissions =
            if class == StorageClass::StorageBuffer || block.has(Decoration::BufferBlock) {
                Permissions::SHARED.decorated(decorations)
            } else {
                Permissions::READ_ONLY
            };
        Descriptor {
            source: Source::Bound(binding),
            index: self.builder.u32(0).value(),
            permissions,
        }
    }

    pub fn is_buffer_array(&self, class: StorageClass, ty: TypeId) -> bool {
        let block = self.types.innermost(ty);
        class == StorageClass::StorageBuffer
            && block != ty
            && self.module.decorations.of(self.types[block].id).has(Decoration::Block)
    }

    /// The offset that stands for an array of storage buffers in a variable pointer.
    pub fn encode_buffer_array(&self, descriptor: Descriptor) -> Option<Value> {
        let number = match descriptor.source {
            Source::Bound(binding) => {
                let position = self.buffer_arrays.iter().position(|&array| array == binding)?;
                self.builder.u32(position as u32)
            }
            Source::Chosen(number) => Int(self.builder, number),
        };
        let array = number << INDEX_BITS;
        let index = Int(self.builder, descriptor.index).min(INDEX_MASK);
        Some((array | index).value())
    }

    pub fn decode_buffer_array(&self, offset: Value) -> Descriptor {
        let offset = Int(self.builder, offset);
        Descriptor {
            source: Source::Chosen((offset >> INDEX_BITS).value()),
            index: (offset & INDEX_MASK).value(),
            permissions: Permissions::SHARED,
        }
    }

    pub fn read_buffer_descriptor(&self, descriptor: Descriptor) -> MemoryPlace {
        let builder = self.builder;
        let read = |binding| {
            let range = builder.emit(
                ir::Op::Shader(ShaderOp::Buffer(binding)),
                &[descriptor.index],
                &[Type::I64, Type::I32],
            );
            [range[0], range[1]]
        };
        let [base, size] = match descriptor.source {
            Source::Bound(binding) => read(binding),
            Source::Chosen(number) => {
                let mut chosen_base = builder.u64(0).value();
                let mut chosen_size = builder.u32(0).value();
                for (position, &binding) in (0_u32..).zip(&self.buffer_arrays) {
                    let is_this = Int(builder, number).eq(position).value();
                    let [base, size] = read(binding);
                    chosen_base = builder.alu(Alu::Select, &[is_this, base, chosen_base]);
                    chosen_size = builder.alu(Alu::Select, &[is_this, size, chosen_size]);
                }
                [chosen_base, chosen_size]
            }
        };
        MemoryPlace::new(Region::Checked { base, size }, descriptor.permissions)
    }

    pub fn load_handles(
        &mut self,
        descriptor: Descriptor,
        ty: TypeId,
        handles: &mut Values,
    ) -> Outcome {
        self.spend(1)?;
        let builder = self.builder;
        let handle = |op| builder.emit_one(ir::Op::Shader(op), &[descriptor.index], Type::I64);
        match (self.types[ty].kind, descriptor.source) {
            (Kind::Image(_), Source::Bound(binding)) => {
                handles.push(handle(ShaderOp::Image(binding)))
            }
            (Kind::Sampler, Source::Bound(binding)) => {
                handles.push(handle(ShaderOp::Sampler(binding)))
            }
            (Kind::SampledImage(_), Source::Bound(binding)) => {
                handles.extend([ShaderOp::Image(binding), ShaderOp::Sampler(binding)].map(handle));
            }
            (Kind::AccelerationStructure, Source::Bound(binding)) => {
                let op = ir::Op::Shader(ShaderOp::Buffer(binding));
                handles.extend(builder.emit(op, &[descriptor.index], &[Type::I64, Type::I32]));
            }
            (Kind::Array(element, length), _) => {
                for position in 0..length {
                    self.load_handles(
                        descriptor.element(length, builder.u32(position)),
                        element,
                        handles,
                    )?;
                }
            }
            _ => {
                return Err(Problem::Invalid(
                    "loads a resource that is not an image, a sampler or one buffer",
                ));
            }
        }
        Ok(())
    }
}
