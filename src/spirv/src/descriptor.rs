//! Pointers to resources whose descriptors have not been read yet.

use cranepipe_ir::{self as ir, Alu, Binding, Int, ShaderOp, Type, Value, Values};
use rspirv::spirv::{Decoration, StorageClass};

use crate::error::{Outcome, Problem};
use crate::memory::{MemoryPlace, Region};
use crate::pointer::Permissions;
use crate::translator::Translator;
use crate::types::{Kind, TypeId};

/// A variable pointer to an array of storage buffers is an empty range. Its offset holds the array's
/// number among [`Translator::buffer_arrays`] above these bits, and an index into it within them.
const INDEX_BITS: u32 = 24;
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
        let index = Int(index.0, self.index) * length + index.signed_resize(Type::I32);
        Self { index: index.1, ..self }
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
        Descriptor { source: Source::Bound(binding), index: self.builder.u32(0).1, permissions }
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
            Source::Bound(binding) => self
                .builder
                .u32(self.buffer_arrays.iter().position(|&array| array == binding)? as u32),
            Source::Chosen(number) => Int(self.builder, number),
        };
        Some(
            ((number << INDEX_BITS)
                | Int(self.builder, descriptor.index).min((1 << INDEX_BITS) - 1))
            .1,
        )
    }

    pub fn decode_buffer_array(&self, offset: Value) -> Descriptor {
        let offset = Int(self.builder, offset);
        Descriptor {
            source: Source::Chosen((offset >> INDEX_BITS).1),
            index: (offset & ((1 << INDEX_BITS) - 1)).1,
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
            Source::Chosen(number) => (0_u32..).zip(&self.buffer_arrays).fold(
                [builder.u64(0).1, builder.u32(0).1],
                |chosen, (position, &binding)| {
                    let (is_this, range) = (Int(builder, number).eq(position).1, read(binding));
                    [0, 1]
                        .map(|part| builder.alu(Alu::Select, &[is_this, range[part], chosen[part]]))
                },
            ),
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
