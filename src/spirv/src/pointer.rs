//! Pointers: variables, access chains, loads and stores, whatever they point into.

use cranepipe_ir::{self as ir, Int, Sharing, Type, Typed, Value, Values};
use rspirv::spirv::{Decoration, MemoryAccess, Op, StorageClass};

use crate::decorations::Decorations;
use crate::descriptor::Descriptor;
use crate::error::{Outcome, Problem, require};
use crate::image::Texel;
use crate::instruction::{split, take};
use crate::local::LocalPlace;
use crate::memory::{MemoryPlace, Region};
use crate::operands::Class;
use crate::ray;
use crate::records::RecordPlace;
use crate::translator::{Data, Object, Operation, Translator};
use crate::types::{Kind, NO_SUCH_PART, TypeId};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub ty: TypeId,
    pub pointee: TypeId,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub enum Place {
    Local(LocalPlace),
    Memory(MemoryPlace),
    Records(RecordPlace),
    Descriptor(Descriptor),
    Texel(Texel),
}

impl Place {
    /// For an access that must see what others write.
    pub fn changing(self) -> Self {
        match self {
            Self::Memory(place) => Self::Memory(place.changing()),
            place => place,
        }
    }
}

/// What a pointer into memory may do, and what others may do meanwhile.
#[derive(Clone, Copy)]
pub struct Permissions {
    pub writable: bool,
    pub sharing: Sharing,
    /// Whether the memory may change even if this pointer only reads it.
    volatile: bool,
}

impl Permissions {
    pub const READ_ONLY: Self =
        Self { writable: false, sharing: Sharing::Constant, volatile: false };
    pub const SHARED: Self = Self { writable: true, sharing: Sharing::Shared, volatile: false };
    pub const WORKGROUP: Self = Self { writable: true, sharing: Sharing::Worker, volatile: true };

    /// Applies the decorations of a variable or a member.
    pub fn decorated(mut self, decorations: &Decorations) -> Self {
        let may_change = [Decoration::Aliased, Decoration::Volatile, Decoration::Coherent];
        if may_change.iter().any(|&kind| decorations.has(kind)) {
            self = self.changing();
        }
        if decorations.has(Decoration::NonWritable) && !self.volatile {
            self.sharing = Sharing::Constant;
        }
        self
    }

    /// For an access that writes, or that must see what others write.
    pub fn changing(self) -> Self {
        match self.sharing {
            Sharing::Constant if self.writable => Self { volatile: true, ..Self::SHARED },
            _ => Self { volatile: true, ..self },
        }
    }
}

/// Whether a load with these memory operands must see what other invocations write.
pub fn synchronises(operands: &[u32]) -> bool {
    let flags = MemoryAccess::VOLATILE | MemoryAccess::MAKE_POINTER_VISIBLE;
    operands.first().is_some_and(|mask| mask & flags.bits() != 0)
}

impl<'a> Translator<'a> {
    /// The storage class and pointee of a pointer type.
    fn pointer_type(&self, ty: TypeId) -> Outcome<(StorageClass, TypeId)> {
        match self.types[ty].kind {
            Kind::Pointer(class, pointee) => Ok((class, self.ty(pointee)?)),
            _ => Err(Problem::Invalid("needs a pointer type")),
        }
    }

    pub fn pointer(&mut self, id: u32) -> Outcome<Pointer> {
        let wrong = Problem::Expected(id, "a pointer");
        let data = match self.object(id)? {
            Object::Pointer(pointer) => return Ok(pointer),
            Object::Data(data) => data,
            Object::Type(_) | Object::Bulk(_) => return Err(wrong),
        };
        let (class, pointee) = self.pointer_type(data.ty).map_err(|_| wrong)?;
        let permissions = match class {
            StorageClass::Workgroup => Permissions::WORKGROUP,
            StorageClass::Uniform => Permissions { writable: false, ..Permissions::SHARED },
            _ => Permissions::SHARED,
        };
        let place = match *self.scalars_of(data) {
            [_, offset, _] if self.is_buffer_array(class, pointee) => {
                let place = Place::Descriptor(self.decode_buffer_array(offset));
                return Ok(Pointer { ty: data.ty, pointee, place });
            }
            [address] => MemoryPlace::new(Region::Device(address), permissions),
            [base, offset, size] => MemoryPlace::new(Region::Checked { base, size }, permissions)
                .plus(self.builder, offset),
            _ => return Err(Problem::Expected(id, "a pointer whose variable is known")),
        };
        let packed = class == StorageClass::Workgroup && !self.has_workgroup_blocks();
        Ok(Pointer { ty: data.ty, pointee, place: Place::Memory(place.packed_if(packed)) })
    }

    /// A pointer as plain values, for choosing or storing it at run time.
    pub fn flatten_pointer(&mut self, id: u32, pointer: Pointer) -> Outcome<Data> {
        let wrong = Problem::Expected(id, "a pointer into a buffer or workgroup memory");
        let place = match (self.open_buffer(pointer), self.types[pointer.ty].scalars) {
            (Place::Memory(place), 1..) => place,
            // Three scalars: a base, an offset and a size.
            (Place::Descriptor(descriptor), 3) => {
                let offset = self.encode_buffer_array(descriptor).ok_or(wrong)?;
                return self.new_data(
                    pointer.ty,
                    &[self.builder.u64(0).value(), offset, self.builder.u32(0).value()],
                );
            }
            _ => return Err(wrong),
        };
        let (memory, offset) = self.address(place, 0)?;
        match place.region {
            Region::Device(_) => self
                .new_data(pointer.ty, &[(memory.base + offset.signed_resize(Type::I64)).value()]),
            _ => self
                .new_data(pointer.ty, &[memory.base.value(), offset.value(), memory.size.value()]),
        }
    }

    pub fn retype_pointer(&self, pointer: Pointer, ty: TypeId) -> Outcome<Pointer> {
        let (_, pointee) = self.pointer_type(ty)?;
        // Some compilers give a pointer to a resource another storage class where it is a parameter.
        let same_class = self.types.same_shape(pointer.ty, ty) || self.types[ty].scalars == 0;
        let fits = same_class && self.types.same_shape(pointer.pointee, pointee);
        require(fits, Problem::Invalid("uses a pointer as one of another type"))?;
        Ok(Pointer { ty, ..pointer })
    }

    pub fn declare_global_variable(&mut self, operation: Operation<'_>, offset: u32) -> Outcome {
        let Operation { ty, id, .. } = operation;
        let (class, pointee) = self.pointer_type(ty)?;
        let must_be_listed = match class {
            StorageClass::Input | StorageClass::Output | StorageClass::TaskPayloadWorkgroupEXT => {
                true
            }
            StorageClass::Private | StorageClass::Workgroup => self.module.minor_version >= 4,
            _ => ray::is_of_ray_stages(class),
        };
        if must_be_listed && !self.interface.lists(id) {
            return Ok(());
        }
        let place = match class {
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => {
                Place::Descriptor(self.declare_resource(id, class, pointee))
            }
            StorageClass::PushConstant => {
                Place::Memory(MemoryPlace::new(Region::PushConstants, Permissions::READ_ONLY))
            }
            // Workgroup memory starts as zeros, the only initialiser that it may have.
            StorageClass::Workgroup => {
                self.shader.initialises_workgroup_memory |= operation.args.len() > 1;
                Place::Memory(self.declare_workgroup_variable(pointee))
            }
            StorageClass::TaskPayloadWorkgroupEXT
                if matches!(self.shader.stage, ir::Stage::Task | ir::Stage::Mesh) =>
            {
                Place::Memory(self.declare_payload(pointee)?)
            }
            StorageClass::Input | StorageClass::Output
                if let Some(place) = self.declare_in_records(id, class, pointee) =>
            {
                if let Some(&initialiser) = operation.args.get(1) {
                    self.initialise_records(place, pointee, initialiser)?;
                }
                Place::Records(place)
            }
            StorageClass::Private | StorageClass::Input | StorageClass::Output => {
                let place = self.declare_local(operation, pointee, class)?;
                self.interface.add(class, id, offset, place);
                Place::Local(place)
            }
            _ if ray::is_of_ray_stages(class) && self.shader.stage.is_for_rays() => {
                self.declare_ray_variable(operation, pointee, class)?
            }
            // Another entry point's. Using it is an error.
            _ => return Ok(()),
        };
        self.define(id, Object::Pointer(Pointer { ty, pointee, place }))
    }

    pub fn pointer_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Object>> {
        let Operation { op, ty, args, .. } = operation;
        let pointer = match op {
            Op::Load => {
                let ([pointer], flags) = split(args)?;
                let pointer = self.pointer(pointer)?;
                require(self.types.same_shape(pointer.pointee, ty), Problem::ResultType)?;
                return self.load_object(pointer, ty, synchronises(flags)).map(Some);
            }
            Op::ConvertUToAccelerationStructureKHR => {
                return self.structure_at_address(operation).map(Some);
            }
            Op::Variable => {
                let (class, pointee) = self.pointer_type(ty)?;
                require(
                    class == StorageClass::Function,
                    Problem::Unsupported("storage class", class as u32),
                )?;
                Pointer {
                    ty,
                    pointee,
                    place: Place::Local(self.declare_local(operation, pointee, class)?),
                }
            }
            Op::AccessChain | Op::InBoundsAccessChain => {
                let ([base], indices) = split(args)?;
                let base = self.pointer(base)?;
                self.access_chain(base, indices, ty)?
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let ([base, element], indices) = split(args)?;
                let base = self.pointer(base)?;
                let base = self.step_pointer(base, self.integer(element)?)?;
                self.access_chain(base, indices, ty)?
            }
            Op::ImageTexelPointer => {
                let (class, pointee) = self.pointer_type(ty)?;
                require(class == StorageClass::Image, Problem::ResultType)?;
                Pointer { ty, pointee, place: Place::Texel(self.texel(take(args)?, pointee)?) }
            }
            _ => return Ok(None),
        };
        Ok(Some(Object::Pointer(pointer)))
    }

    /// Reads the descriptor of a pointer to a single buffer.
    pub fn open_buffer(&self, pointer: Pointer) -> Place {
        match (pointer.place, self.types[pointer.pointee].kind) {
            (Place::Descriptor(descriptor), Kind::Struct { .. }) => {
                Place::Memory(self.read_buffer_descriptor(descriptor))
            }
            (place, _) => place,
        }
    }

    fn access_chain(
        &mut self,
        mut pointer: Pointer,
        indices: &[u32],
        ty: TypeId,
    ) -> Outcome<Pointer> {
        for &id in indices {
            let index = self.integer(id)?;
            pointer = match self.types[pointer.pointee].kind.elements() {
                Some(_) => self.element_pointer(pointer, index)?,
                None => self.member_pointer(pointer, self.literal(id)? as usize)?,
            };
        }
        self.retype_pointer(pointer, ty)
    }

    /// Steps into a vector, matrix or array. The pointer's own type is left for the caller to set.
    pub fn element_pointer(&mut self, pointer: Pointer, index: Int<'a>) -> Outcome<Pointer> {
        let parent = pointer.pointee;
        let (element, length) = self.types[parent].kind.elements().ok_or(NO_SUCH_PART)?;
        let place = match pointer.place {
            Place::Local(place) => {
                Place::Local(self.local_element(place, parent, element, length, index))
            }
            Place::Memory(place) => {
                Place::Memory(self.memory_element(place, parent, element, index))
            }
            Place::Records(place) => Place::Records(self.record_element(place, parent, index)?),
            Place::Descriptor(descriptor) => Place::Descriptor(descriptor.element(length, index)),
            Place::Texel(_) => return Err(NO_SUCH_PART),
        };
        Ok(Pointer { pointee: element, place, ..pointer })
    }

    /// Steps into a structure. The pointer's own type is left for the caller to set.
    pub fn member_pointer(&mut self, pointer: Pointer, position: usize) -> Outcome<Pointer> {
        let parent = pointer.pointee;
        let member = *self.types.members(parent).get(position).ok_or(NO_SUCH_PART)?;
        let place = match self.open_buffer(pointer) {
            Place::Local(place) => Place::Local(place.after(member.first_word)),
            Place::Records(place) => Place::Records(self.record_member(place, parent, position)?),
            Place::Memory(place) => {
                let decorations =
                    self.module.decorations.of_member(self.types[parent].id, position as u32);
                Place::Memory(place.member(member, decorations))
            }
            _ => return Err(NO_SUCH_PART),
        };
        Ok(Pointer { pointee: member.ty, place, ..pointer })
    }

    /// The bytes between the objects that a pointer can be stepped across.
    fn pointer_stride(&self, pointer: Pointer) -> u32 {
        if matches!(pointer.place, Place::Memory(place) if place.is_packed()) {
            return self.types[pointer.pointee].packed_bytes;
        }
        let declared =
            self.module.decorations.of(self.types[pointer.ty].id).get(Decoration::ArrayStride);
        declared.unwrap_or(self.types[pointer.pointee].bytes)
    }

    fn step_pointer(&self, pointer: Pointer, element: Int<'a>) -> Outcome<Pointer> {
        let place = match pointer.place {
            place if self.builder.constant_of(element.value()) == Some(0) => place,
            Place::Memory(place) => {
                Place::Memory(place.indexed(element, self.pointer_stride(pointer)))
            }
            Place::Descriptor(descriptor) => Place::Descriptor(descriptor.element(1, element)),
            _ => {
                return Err(Problem::Invalid(
                    "steps a pointer that is not into a buffer or workgroup memory",
                ));
            }
        };
        Ok(Pointer { place, ..pointer })
    }

    pub fn pointer_query(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        if !matches!(operation.op, Op::ArrayLength | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff) {
            return Ok(None);
        }
        let [first, second] = take(operation.args)?;
        let pointer = self.pointer(first)?;
        let integer_result = self.result_component(operation, Class::Integer);
        let result = match operation.op {
            Op::ArrayLength => {
                let member = *self
                    .types
                    .members(pointer.pointee)
                    .get(second as usize)
                    .ok_or(NO_SUCH_PART)?;
                let (Place::Memory(place), stride @ 1..) =
                    (self.open_buffer(pointer), self.types[member.ty].stride)
                else {
                    return Err(Problem::Expected(first, "a buffer that ends in an array"));
                };
                let (memory, start) = self.address(place, member.offset)?;
                let remaining_bytes = memory.size.max(start) - start;
                (remaining_bytes / stride).resize(integer_result?).value()
            }
            op => {
                let difference = self.pointer_address(first)? - self.pointer_address(second)?;
                match op {
                    Op::PtrEqual => difference.eq(0).value(),
                    Op::PtrNotEqual => difference.ne(0).value(),
                    _ => {
                        let elements: Int<'a> =
                            difference.binary(ir::Alu::SDiv, self.pointer_stride(pointer));
                        elements.signed_resize(integer_result?).value()
                    }
                }
            }
        };
        Ok(Some(Values::from_slice(&[result])))
    }

    fn pointer_address(&mut self, id: u32) -> Outcome<Int<'a>> {
        let pointer = self.pointer(id)?;
        let Place::Memory(place) = self.open_buffer(pointer) else {
            return Err(Problem::Expected(id, "a pointer into a buffer or workgroup memory"));
        };
        let (memory, offset) = self.address(place, 0)?;
        Ok(memory.base + offset.signed_resize(Type::I64))
    }

    /// A `synchronising` load must see what other invocations write.
    pub fn load(&mut self, pointer: Pointer, synchronising: bool) -> Outcome<Values> {
        if synchronising {
            let place = self.open_buffer(pointer).changing();
            self.bulks.note_memory_change();
            self.keep_order();
            let values = self.load(Pointer { place, ..pointer }, false);
            self.keep_order();
            return values;
        }
        let ty = pointer.pointee;
        let leaves = self.types.leaves(ty)?;
        self.spend(leaves.len())?;
        match self.open_buffer(pointer) {
            Place::Local(place) => self.load_local(place, &leaves),
            Place::Memory(place) => self.load_memory(place, ty),
            Place::Records(place) => self.load_records(place, ty),
            Place::Descriptor(descriptor) => {
                let mut handles = Values::new();
                self.load_handles(descriptor, ty, &mut handles)?;
                Ok(handles)
            }
            Place::Texel(texel) => Ok(self.load_texel(texel)),
        }
    }

    /// `values` must have the types of the pointee's leaves.
    pub fn store(&mut self, pointer: Pointer, values: &[Value]) -> Outcome {
        match self.open_buffer(pointer) {
            Place::Local(place) => self.store_local(place, values),
            Place::Memory(place) => self.store_memory(place, pointer.pointee, values),
            Place::Records(place) => self.store_records(place, pointer.pointee, values),
            Place::Texel(texel) => {
                self.bulks.note_memory_change();
                self.store_texel(texel, values[0]);
                Ok(())
            }
            Place::Descriptor(_) => Err(Problem::Invalid("writes to a descriptor")),
        }
    }

    pub fn store_instruction(&mut self, operands: &[u32]) -> Outcome {
        let [pointer, object] = take(operands)?;
        let pointer = self.pointer(pointer)?;
        self.store_object(pointer, object)
    }

    pub fn copy_memory(&mut self, operands: &[u32]) -> Outcome {
        let ([target, source_id], flags) = split(operands)?;
        let target = self.pointer(target)?;
        let source = self.pointer(source_id)?;
        let same = self.types.same_shape(target.pointee, source.pointee);
        require(same, Problem::Expected(source_id, "a pointer to the target's type"))?;
        // More than two words may hold a second mask, for the source, so they are taken to synchronise.
        let synchronising = synchronises(flags) || flags.len() > 2;
        match self.load_object(source, target.pointee, synchronising)? {
            Object::Bulk(bulk) => self.store_bulk(target, bulk),
            Object::Data(data) => {
                let values = self.values(data)?;
                self.store(target, &values)
            }
            _ => Err(Problem::Expected(source_id, "a pointer to a value")),
        }
    }
}
