//! SPIR-V's types, and how each is flattened into scalars and laid out in memory.

use std::rc::Rc;

use cranepipe_ir::Type;
use cranepipe_ir::ray::query;
use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::cooperative::Distribution;
use crate::error::{Outcome, Problem, require};
use crate::image::ImageType;
use crate::instruction::{Instruction, split, take};
use crate::limits;
use crate::translator::{Object, Translator};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TypeId(u32);

#[derive(Clone, Copy)]
pub enum Kind {
    /// Void or a function.
    Empty,
    Scalar(Type),
    Vector(TypeId, u32),
    Matrix(TypeId, u32),
    /// Its elements here are one invocation's components.
    Cooperative(TypeId, Distribution),
    /// A run-time array has length zero.
    Array(TypeId, u32),
    Struct {
        first: u32,
        count: u32,
    },
    /// The pointee is an id, because it may be declared later.
    Pointer(StorageClass, u32),
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    /// The base and the size of its memory.
    AccelerationStructure,
    RayQuery,
}

#[derive(Clone, Copy)]
pub struct TypeInfo {
    pub id: u32,
    pub kind: Kind,
    /// Equal for types that differ only in decorations and signedness.
    pub shape: u32,
    /// The component type of a scalar, vector or matrix.
    pub component: Option<Type>,
    pub signed: bool,
    /// Whether it holds a handle or a logical pointer, which must never be made from plain numbers.
    pub opaque: bool,
    pub holds_query: bool,
    /// How many IR values it flattens to. This and the other sizes saturate.
    pub scalars: u32,
    /// Its size in a private array.
    pub words: u32,
    /// Its size in memory, as decorated or else packed.
    pub bytes: u32,
    /// Its size in workgroup memory that has no explicit layout, where decorations do not count.
    pub packed_bytes: u32,
    /// The bytes between an array's elements.
    pub stride: u32,
    /// Its alignment when packed.
    pub alignment: u32,
    depth: u32,
}

/// How the matrices in a structure's member lie in memory.
#[derive(Clone, Copy, Default)]
pub struct MatrixLayout {
    /// Zero for packed columns.
    pub stride: u32,
    pub row_major: bool,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeId,
    pub first_scalar: u32,
    pub first_word: u32,
    pub offset: u32,
    pub packed_offset: u32,
    pub matrix: MatrixLayout,
}

#[derive(Default)]
pub struct Types {
    infos: Vec<TypeInfo>,
    members: Vec<Member>,
    shapes: FxHashMap<SmallVec<[u32; 4]>, u32>,
    leaves: Vec<Option<Rc<[Type]>>>,
    leaf_total: usize,
}

impl std::ops::Index<TypeId> for Types {
    type Output = TypeInfo;

    fn index(&self, ty: TypeId) -> &TypeInfo {
        &self.infos[ty.0 as usize]
    }
}

impl Kind {
    /// The IR values of anything but a composite.
    fn own_leaves(&self) -> &[Type] {
        match self {
            Self::Scalar(ty) => std::slice::from_ref(ty),
            Self::Pointer(StorageClass::PhysicalStorageBuffer, _)
            | Self::Image(_)
            | Self::Sampler => &[Type::I64],
            Self::Pointer(
                StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::Workgroup,
                _,
            ) => &[Type::I64, Type::I32, Type::I32],
            Self::SampledImage(_) => &[Type::I64; 2],
            Self::AccelerationStructure => &[Type::I64, Type::I32],
            Self::RayQuery => &[Type::I32; query::WORDS as usize],
            _ => &[],
        }
    }

    /// The type and number of the elements of a vector, matrix or array.
    pub fn elements(self) -> Option<(TypeId, u32)> {
        match self {
            Self::Vector(element, length)
            | Self::Matrix(element, length)
            | Self::Array(element, length) => Some((element, length)),
            Self::Cooperative(element, distribution) => Some((element, distribution.length())),
            _ => None,
        }
    }
}

/// Booleans have no layout of their own, and take a word in workgroup memory.
pub fn stored_type(ty: Type) -> Type {
    if ty == Type::Bool { Type::I32 } else { ty }
}

pub const NO_SUCH_PART: Problem = Problem::Invalid("has an index that its composite does not have");

impl Types {
    pub fn same_shape(&self, first: TypeId, second: TypeId) -> bool {
        self[first].shape == self[second].shape
    }

    pub fn members(&self, ty: TypeId) -> &[Member] {
        match self[ty].kind {
            Kind::Struct { first, count } => &self.members[first as usize..][..count as usize],
            _ => &[],
        }
    }

    /// How many members or elements a composite has.
    pub fn part_count(&self, ty: TypeId) -> usize {
        let elements = self[ty].kind.elements();
        elements.map_or(self.members(ty).len(), |(_, length)| length as usize)
    }

    /// The type of a member or element, and the index of its first scalar.
    pub fn part(&self, ty: TypeId, index: u32) -> Outcome<(TypeId, u32)> {
        if let Some((element, length)) = self[ty].kind.elements() {
            require(index < length, NO_SUCH_PART)?;
            return Ok((element, index.saturating_mul(self[element].scalars)));
        }
        let member = self.members(ty).get(index as usize).ok_or(NO_SUCH_PART)?;
        Ok((member.ty, member.first_scalar))
    }

    /// The type without any arrays around it.
    pub fn innermost(&self, mut ty: TypeId) -> TypeId {
        while let Kind::Array(element, _) = self[ty].kind {
            ty = element;
        }
        ty
    }

    /// The types of the IR values that a value of this type flattens to.
    pub fn leaves(&mut self, ty: TypeId) -> Outcome<Rc<[Type]>> {
        if let Some(leaves) = &self.leaves[ty.0 as usize] {
            return Ok(leaves.clone());
        }
        let info = self[ty];
        limits::VALUE_SCALARS.check(info.scalars as usize)?;
        self.leaf_total += info.scalars as usize;
        limits::TYPE_SCALARS.check(self.leaf_total)?;
        let mut leaves = info.kind.own_leaves().to_vec();
        if info.scalars > 0 {
            for index in 0..self.part_count(ty) {
                let (part, _) = self.part(ty, index as u32)?;
                leaves.extend_from_slice(&self.leaves(part)?);
            }
        }
        Ok(self.leaves[ty.0 as usize].insert(leaves.into()).clone())
    }

    /// Numbers each distinct structure of type. A key starts with a tag that only tells kinds apart.
    fn shape(&mut self, kind: Kind, members: &[Member]) -> u32 {
        let key = match kind {
            Kind::Empty => smallvec![0],
            Kind::Scalar(ty) => smallvec![1, ty as u32],
            Kind::Vector(element, length) => smallvec![2, self[element].shape, length],
            Kind::Matrix(element, length) => smallvec![3, self[element].shape, length],
            Kind::Array(element, length) => smallvec![4, self[element].shape, length],
            Kind::Struct { .. } => {
                [5].into_iter().chain(members.iter().map(|member| self[member.ty].shape)).collect()
            }
            Kind::Pointer(class, _) => smallvec![6, class as u32],
            Kind::Image(_) => smallvec![7],
            Kind::Sampler => smallvec![8],
            Kind::SampledImage(_) => smallvec![9],
            Kind::AccelerationStructure => smallvec![11],
            Kind::RayQuery => smallvec![12],
            Kind::Cooperative(element, Distribution { declared: [rows, columns], .. }) => {
                smallvec![10, self[element].shape, rows, columns]
            }
        };
        let next = self.shapes.len() as u32;
        *self.shapes.entry(key).or_insert(next)
    }

    /// Describes a type as if it had no members or elements.
    fn describe(&mut self, id: u32, kind: Kind, members: &[Member]) -> TypeInfo {
        let leaves = kind.own_leaves();
        let bytes = leaves.iter().map(|&leaf| stored_type(leaf).bytes()).sum();
        TypeInfo {
            id,
            kind,
            shape: self.shape(kind, members),
            component: if let Kind::Scalar(ty) = kind { Some(ty) } else { None },
            signed: false,
            opaque: match kind {
                Kind::Pointer(class, _) => class != StorageClass::PhysicalStorageBuffer,
                Kind::AccelerationStructure | Kind::RayQuery => true,
                _ => matches!(kind, Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_)),
            },
            holds_query: matches!(kind, Kind::RayQuery),
            scalars: leaves.len() as u32,
            words: leaves.iter().map(|leaf| leaf.words()).sum(),
            bytes,
            packed_bytes: bytes,
            stride: 0,
            alignment: bytes.max(1),
            depth: 0,
        }
    }

    /// Describes a vector, matrix or array.
    fn sequence(
        &mut self,
        id: u32,
        kind: Kind,
        (element, length): (TypeId, u32),
        stride: Option<u32>,
    ) -> TypeInfo {
        let element = self[element];
        let stride = stride.unwrap_or(element.bytes);
        TypeInfo {
            id,
            kind,
            shape: self.shape(kind, &[]),
            component: element.component.filter(|_| !matches!(kind, Kind::Array(..))),
            scalars: element.scalars.saturating_mul(length),
            words: element.words.saturating_mul(length),
            bytes: stride.saturating_mul(length),
            packed_bytes: element.packed_bytes.saturating_mul(length),
            stride,
            depth: element.depth + 1,
            ..element
        }
    }

    fn member_bytes(&self, ty: TypeId, matrix: MatrixLayout) -> u32 {
        match self[ty].kind {
            Kind::Matrix(column, columns) if matrix.stride > 0 => {
                let strides = if matrix.row_major { self[column].scalars } else { columns };
                matrix.stride.saturating_mul(strides)
            }
            _ => self[ty].bytes,
        }
    }
}

fn scalar_type(op: Op, operands: &[u32]) -> Outcome<Type> {
    Ok(match (op, operands) {
        (Op::TypeBool, _) => Type::Bool,
        (Op::TypeInt, [8, _]) => Type::I8,
        (Op::TypeInt, [16, _]) => Type::I16,
        (Op::TypeInt, [32, _]) => Type::I32,
        (Op::TypeInt, [64, _]) => Type::I64,
        (Op::TypeFloat, [16]) => Type::F16,
        (Op::TypeFloat, [32]) => Type::F32,
        (Op::TypeFloat, [64]) => Type::F64,
        (Op::TypeFloat, &[_, encoding]) => return Err(Problem::Unsupported("encoding", encoding)),
        _ => return Err(Problem::Unsupported("width", take::<1>(operands)?[0])),
    })
}

impl Translator<'_> {
    /// Gives false for an instruction that declares no type.
    pub fn declare_type(&mut self, instruction: Instruction<'_>) -> Outcome<bool> {
        let ([id], operands) = split(instruction.operands)?;
        let kind = match instruction.op {
            Op::TypeVoid | Op::TypeFunction => Kind::Empty,
            op @ (Op::TypeBool | Op::TypeInt | Op::TypeFloat) => {
                Kind::Scalar(scalar_type(op, operands)?)
            }
            op @ (Op::TypeVector | Op::TypeMatrix) => {
                let [element_id, length] = take(operands)?;
                require((2..=4).contains(&length), Problem::Unsupported("length", length))?;
                let element = self.ty(element_id)?;
                let info = self.types[element];
                match (op, info.kind) {
                    (Op::TypeVector, Kind::Scalar(_)) => Kind::Vector(element, length),
                    (Op::TypeVector, _) => {
                        return Err(Problem::Expected(element_id, "a scalar type"));
                    }
                    (_, Kind::Vector(..)) if info.component.is_some_and(Type::is_float) => {
                        Kind::Matrix(element, length)
                    }
                    _ => return Err(Problem::Expected(element_id, "a float vector type")),
                }
            }
            Op::TypeArray => {
                let [element, length] = take(operands)?;
                Kind::Array(
                    self.ty(element)?,
                    u32::try_from(self.literal(length)?).unwrap_or(u32::MAX),
                )
            }
            Op::TypeCooperativeMatrixKHR => self.cooperative_type(operands)?,
            Op::TypeRuntimeArray => Kind::Array(self.ty(take::<1>(operands)?[0])?, 0),
            Op::TypeStruct => {
                let info = self.describe_struct(id, operands)?;
                return self.add_type(info);
            }
            Op::TypePointer | Op::TypeForwardPointer => {
                return self.declare_pointer_type(id, operands);
            }
            Op::TypeImage => Kind::Image(self.image_type(operands)?),
            Op::TypeSampler => Kind::Sampler,
            Op::TypeAccelerationStructureKHR => Kind::AccelerationStructure,
            Op::TypeRayQueryKHR => Kind::RayQuery,
            Op::TypeSampledImage => {
                let [image] = take(operands)?;
                match self.types[self.ty(image)?].kind {
                    Kind::Image(image) => Kind::SampledImage(image),
                    _ => return Err(Problem::Expected(image, "an image type")),
                }
            }
            _ => return Ok(false),
        };
        let mut info = match kind.elements() {
            Some(elements) => {
                let stride = self.module.decorations.of(id).get(Decoration::ArrayStride);
                self.types.sequence(id, kind, elements, stride)
            }
            None => self.types.describe(id, kind, &[]),
        };
        info.signed |= matches!((instruction.op, operands), (Op::TypeInt, [_, 1]));
        self.add_type(info)
    }

    fn add_type(&mut self, info: TypeInfo) -> Outcome<bool> {
        limits::TYPE_NESTING.check(info.depth as usize)?;
        let ty = TypeId(self.types.infos.len() as u32);
        self.types.infos.push(info);
        self.types.leaves.push(None);
        self.define(info.id, Object::Type(ty))?;
        Ok(true)
    }

    fn declare_pointer_type(&mut self, id: u32, operands: &[u32]) -> Outcome<bool> {
        let ([number], pointee) = split(operands)?;
        let class = StorageClass::from_u32(number)
            .filter(|&class| {
                class != StorageClass::PhysicalStorageBuffer || self.module.has_device_addresses
            })
            .ok_or(Problem::Unsupported("storage class", number))?;
        let kind = Kind::Pointer(class, pointee.first().copied().unwrap_or(0));
        // A forward declaration left the pointee's id as zero, and this one completes it.
        if let Ok(forward) = self.ty(id)
            && matches!(self.types[forward].kind, Kind::Pointer(declared, 0) if declared == class)
        {
            self.types.infos[forward.0 as usize].kind = kind;
            return Ok(true);
        }
        let info = self.types.describe(id, kind, &[]);
        self.add_type(info)
    }

    fn describe_struct(&mut self, id: u32, member_types: &[u32]) -> Outcome<TypeInfo> {
        let mut members = Vec::with_capacity(member_types.len());
        let mut whole = self.types.describe(id, Kind::Empty, &[]);
        let aligned =
            |bytes: u32, alignment| bytes.checked_next_multiple_of(alignment).unwrap_or(u32::MAX);

        for (index, &member_type) in (0..).zip(member_types) {
            let ty = self.ty(member_type)?;
            let info = self.types[ty];
            let decorations = self.module.decorations.of_member(id, index);
            let packed_offset = aligned(whole.packed_bytes, info.alignment);
            let offset = decorations.get(Decoration::Offset).unwrap_or(packed_offset);
            let matrix = match self.types[self.types.innermost(ty)].kind {
                Kind::Matrix(..) => MatrixLayout {
                    stride: decorations.get(Decoration::MatrixStride).unwrap_or(0),
                    row_major: decorations.has(Decoration::RowMajor),
                },
                _ => MatrixLayout::default(),
            };
            members.push(Member {
                ty,
                first_scalar: whole.scalars,
                first_word: whole.words,
                offset,
                packed_offset,
                matrix,
            });
            whole.packed_bytes = packed_offset.saturating_add(info.packed_bytes);
            whole.scalars = whole.scalars.saturating_add(info.scalars);
            whole.words = whole.words.saturating_add(info.words);
            whole.bytes =
                whole.bytes.max(offset.saturating_add(self.types.member_bytes(ty, matrix)));
            whole.alignment = whole.alignment.max(info.alignment);
            whole.opaque |= info.opaque;
            whole.holds_query |= info.holds_query;
            whole.depth = whole.depth.max(info.depth + 1);
        }
        whole.packed_bytes = aligned(whole.packed_bytes, whole.alignment);
        whole.kind =
            Kind::Struct { first: self.types.members.len() as u32, count: members.len() as u32 };
        whole.shape = self.types.shape(whole.kind, &members);
        self.types.members.extend(members);
        Ok(whole)
    }
}
