//! Addresses, loads and stores in buffers, push constants, workgroup memory and at device addresses.

use cranepipe_ir::{
    self as ir, Bool, Builder, Int, Memory, ShaderOp, Sharing, Stage, Type, Typed, Value, Values,
};
use rspirv::spirv::Decoration;
use smallvec::SmallVec;

use crate::decorations::Decorations;
use crate::error::{Outcome, Problem, require};
use crate::limits;
use crate::pointer::Permissions;
use crate::translator::Translator;
use crate::types::{Kind, MatrixLayout, Member, TypeId, stored_type};

/// Each workgroup variable starts on a cache line, so that a whole vector of it lies within one.
const WORKGROUP_ALIGNMENT: u32 = 64;
/// What one load or store of the IR can hold.
pub const MOST_ELEMENTS_IN_AN_ACCESS: usize = 4;
/// More zeros than this are stored by a loop, even in an array that is not large enough for its copies
/// to be. Compilers clear whole workgroup arrays with one store.
const MOST_UNROLLED_ZEROS: usize = 64;

#[derive(Clone, Copy)]
pub enum Region {
    Checked {
        base: Value,
        size: Value,
    },
    PushConstants,
    /// With its size.
    Payload(u32),
    /// The index of a variable in the [`WorkgroupLayout`].
    Workgroup(usize),
    Device(Value),
}

/// The bytes at `dynamic + constant` in a region. The parts stay apart so that accesses near one
/// another share their dynamic part.
#[derive(Clone, Copy)]
pub struct MemoryPlace {
    pub region: Region,
    dynamic: Option<Value>,
    constant: u32,
    layout: Layout,
    permissions: Permissions,
}

#[derive(Clone, Copy)]
enum Layout {
    Decorated(MatrixLayout),
    /// Workgroup memory whose variables are not blocks.
    Packed,
}

impl Layout {
    /// A member's offset, and the layout within it.
    fn member(self, member: Member) -> (u32, Self) {
        match self {
            Self::Decorated(_) => (member.offset, Self::Decorated(member.matrix)),
            Self::Packed => (member.packed_offset, self),
        }
    }
}

#[derive(Default)]
pub struct WorkgroupLayout {
    /// The constant decorated `WorkgroupSize`, which overrides the execution mode.
    pub size_constant: Option<[u32; 3]>,
    variables: Vec<WorkgroupVariable>,
    /// The one entry for all variables that are blocks, which alias each other.
    blocks: Option<usize>,
}

struct WorkgroupVariable {
    bytes: u32,
    /// Set when the variable is first used.
    start: Option<u32>,
}

/// Consecutive elements of one type, read or written together.
struct Run {
    offset: u32,
    ty: Type,
    count: usize,
}

type Runs = SmallVec<[Run; 4]>;

impl MemoryPlace {
    pub fn new(region: Region, permissions: Permissions) -> Self {
        Self {
            region,
            dynamic: None,
            constant: 0,
            layout: Layout::Decorated(MatrixLayout::default()),
            permissions,
        }
    }

    pub fn packed_if(self, packed: bool) -> Self {
        if packed { Self { layout: Layout::Packed, ..self } } else { self }
    }

    pub fn sharing(self) -> Sharing {
        self.permissions.sharing
    }

    pub fn is_packed(self) -> bool {
        matches!(self.layout, Layout::Packed)
    }

    pub fn plus(self, builder: &Builder, bytes: Value) -> Self {
        let sum =
            self.dynamic.map_or(bytes, |dynamic| builder.alu(ir::Alu::Add, &[dynamic, bytes]));
        Self { dynamic: Some(sum), ..self }
    }

    /// The place `index * stride` bytes further on. The index is signed.
    pub fn indexed(self, index: Int<'_>, stride: u32) -> Self {
        let builder = index.builder();
        let long = index.ty() == Type::I64;
        if let Some(bits) = builder.constant_of(index.value()) {
            let unused = 64 - index.ty().bits();
            let signed_index = (bits << unused) as i64 >> unused;
            let bytes = signed_index.saturating_mul(stride.into());
            if let Ok(constant) = i32::try_from(bytes.saturating_add((self.constant as i32).into()))
            {
                return Self { constant: constant as u32, ..self };
            }
        } else if !long {
            return self.plus(builder, (index.signed_resize(Type::I32) * stride).value());
        }
        let index = index.signed_resize(Type::I64);
        match self.region {
            Region::Device(base) => Self {
                region: Region::Device((Int(builder, base) + index * stride).value()),
                ..self
            },
            // Offsets of 2^31 and more are out of any bounds, so an index that is clamped to just
            // that far stays out of bounds, and its offset fits in 32 bits.
            _ => {
                let reach = i64::from(i32::MAX as u32 / stride.max(1)) + 1;
                let clamped = index.signed_max(-reach).signed_min(reach).resize(Type::I32);
                self.plus(builder, (clamped * stride).value())
            }
        }
    }

    pub fn member(self, member: Member, decorations: &Decorations) -> Self {
        let (offset, layout) = self.layout.member(member);
        Self {
            constant: self.constant.wrapping_add(offset),
            layout,
            permissions: self.permissions.decorated(decorations),
            ..self
        }
    }

    /// For an access that must see what others write.
    pub fn changing(self) -> Self {
        Self { permissions: self.permissions.changing(), ..self }
    }

    pub fn for_writing(self) -> Outcome<Self> {
        require(self.permissions.writable, Problem::Invalid("writes to memory that is read-only"))?;
        Ok(self.changing())
    }
}

impl<'a> Translator<'a> {
    pub fn declare_workgroup_variable(&mut self, ty: TypeId) -> MemoryPlace {
        let info = self.types[ty];
        let is_block = self
            .module
            .decorations
            .of(self.types[self.types.innermost(ty)].id)
            .has(Decoration::Block);
        let layout = &mut self.workgroup;
        let next = layout.variables.len();
        layout.variables.push(WorkgroupVariable { bytes: info.packed_bytes, start: None });
        let index = if is_block { *layout.blocks.get_or_insert(next) } else { next };
        if is_block {
            layout.variables[index].bytes = layout.variables[index].bytes.max(info.bytes);
        }
        MemoryPlace::new(Region::Workgroup(index), Permissions::WORKGROUP).packed_if(!is_block)
    }

    /// A task shader writes the payload, and its mesh shaders only read it.
    pub fn declare_payload(&mut self, ty: TypeId) -> Outcome<MemoryPlace> {
        let bytes = self.types[ty].packed_bytes;
        limits::PAYLOAD_BYTES.check(bytes as usize)?;
        self.shader.payload_bytes = self.shader.payload_bytes.max(bytes);
        let permissions = if self.shader.stage == Stage::Task {
            Permissions::SHARED
        } else {
            Permissions::READ_ONLY
        };
        Ok(MemoryPlace::new(Region::Payload(bytes), permissions).packed_if(true))
    }

    /// An entry point's workgroup variables are either all blocks or all not.
    pub fn has_workgroup_blocks(&self) -> bool {
        self.workgroup.blocks.is_some()
    }

    /// A variable gets its room when it is first used, since the module may hold other shaders'.
    fn workgroup_range(&mut self, index: usize) -> Outcome<(u32, u32)> {
        require(
            self.shader.stage.has_workgroups(),
            Problem::Invalid("is not allowed in this stage"),
        )?;
        let WorkgroupVariable { bytes: size, start } = &mut self.workgroup.variables[index];
        let total = &mut self.shader.workgroup_memory_bytes;
        let start = *start.get_or_insert(total.next_multiple_of(WORKGROUP_ALIGNMENT));
        limits::WORKGROUP_BYTES.check(start as usize + *size as usize)?;
        *total = (start + *size).max(*total);
        Ok((start, *size))
    }

    /// The memory of a place, and the offset of the byte `further` past it.
    pub fn address(&mut self, place: MemoryPlace, further: u32) -> Outcome<(Memory<'a>, Int<'a>)> {
        let builder = self.builder;
        let sharing = place.permissions.sharing;
        let checked = |base, size| Memory::checked(Int(builder, base), Int(builder, size), sharing);
        let memory = match place.region {
            Region::Checked { base, size } => checked(base, size),
            Region::PushConstants => {
                let range = builder.emit(
                    ir::Op::Shader(ShaderOp::PushConstants),
                    &[],
                    &[Type::I64, Type::I32],
                );
                checked(range[0], range[1])
            }
            Region::Payload(size) => {
                let base = builder.emit_one(ir::Op::Shader(ShaderOp::Payload), &[], Type::I64);
                checked(base, builder.u32(size).value())
            }
            Region::Workgroup(index) => {
                let (start, size) = self.workgroup_range(index)?;
                let all =
                    builder.emit_one(ir::Op::Shader(ShaderOp::WorkgroupMemory), &[], Type::I64);
                checked((Int(builder, all) + start).value(), builder.u32(size).value())
            }
            Region::Device(base) => Memory::active_lanes(Int(builder, base), sharing),
        };
        Ok((memory, self.offset(place, further)))
    }

    fn offset(&self, place: MemoryPlace, further: u32) -> Int<'a> {
        let constant = self.builder.u32(place.constant.wrapping_add(further));
        place.dynamic.map_or(constant, |dynamic| Int(self.builder, dynamic) + constant)
    }

    /// The bytes between the elements of a vector, matrix or array.
    fn element_stride(&self, parent: TypeId, element: TypeId, layout: Layout) -> u32 {
        let Layout::Decorated(MatrixLayout { stride, row_major }) = layout else {
            return self.types[element].packed_bytes;
        };
        match (self.types[parent].kind, stride, row_major) {
            (Kind::Matrix(..), 1.., true) => self.types[element].stride,
            (Kind::Matrix(..), 1.., false) | (Kind::Vector(..), 1.., true) => stride,
            _ => self.types[parent].stride,
        }
    }

    pub fn memory_element(
        &self,
        place: MemoryPlace,
        parent: TypeId,
        element: TypeId,
        index: Int<'a>,
    ) -> MemoryPlace {
        place.indexed(index, self.element_stride(parent, element, place.layout))
    }

    /// Lists the accesses that cover a value of type `ty` at `offset`, in the order of its scalars.
    fn collect_runs(
        &mut self,
        ty: TypeId,
        offset: u32,
        layout: Layout,
        runs: &mut Runs,
    ) -> Outcome {
        let info = self.types[ty];
        require(
            !info.opaque,
            Problem::Invalid("keeps an image, a sampler or a logical pointer in memory"),
        )?;
        self.spend(1)?;
        if info.scalars == 0 {
            return Ok(());
        }
        if let Some((element, length)) = info.kind.elements() {
            let stride = self.element_stride(ty, element, layout);
            for index in 0..length {
                let element_offset = offset.wrapping_add(index.wrapping_mul(stride));
                self.collect_runs(element, element_offset, layout, runs)?;
            }
            return Ok(());
        }
        if let Kind::Struct { count, .. } = info.kind {
            for index in 0..count as usize {
                let member = self.types.members(ty)[index];
                let (further, layout) = layout.member(member);
                self.collect_runs(member.ty, offset.wrapping_add(further), layout, runs)?;
            }
            return Ok(());
        }
        // Anything else is a device address.
        let ty = info.component.unwrap_or(Type::I64);
        match runs.last_mut() {
            Some(run)
                if run.ty == ty
                    && run.count < MOST_ELEMENTS_IN_AN_ACCESS
                    && offset.checked_sub(run.offset) == Some(run.count as u32 * info.bytes) =>
            {
                run.count += 1;
            }
            _ => runs.push(Run { offset, ty, count: 1 }),
        }
        Ok(())
    }

    pub fn load_memory(&mut self, place: MemoryPlace, ty: TypeId) -> Outcome<Values> {
        let mut runs = Runs::new();
        self.collect_runs(ty, 0, place.layout, &mut runs)?;
        let (memory, _) = self.address(place, 0)?;
        let mut values = Values::new();
        for run in runs {
            if matches!(place.region, Region::PushConstants) {
                // With a run-time index, any push constant may be read.
                let start =
                    place.dynamic.map_or(place.constant.wrapping_add(run.offset), |_| u32::MAX);
                let end = start.saturating_add(run.count as u32 * stored_type(run.ty).bytes());
                self.shader.push_constant_bytes = self.shader.push_constant_bytes.max(end);
            }
            let loaded =
                memory.load(self.offset(place, run.offset), stored_type(run.ty), run.count);
            let restore = |value| {
                if run.ty == Type::Bool { Int(self.builder, value).ne(0).value() } else { value }
            };
            values.extend(loaded.into_iter().map(restore));
        }
        Ok(values)
    }

    pub fn store_memory(&mut self, place: MemoryPlace, ty: TypeId, values: &[Value]) -> Outcome {
        let builder = self.builder;
        let mut runs = Runs::new();
        self.collect_runs(ty, 0, place.layout, &mut runs)?;
        let (memory, _) = self.address(place.for_writing()?, 0)?;
        self.bulks.note_memory_change();
        let bytes = self.types[ty].packed_bytes;
        let is_long_clear =
            values.len() > MOST_UNROLLED_ZEROS && place.is_packed() && self.are_zeros(values);
        if is_long_clear && self.types[ty].alignment >= 4 {
            let start = self.offset(place, 0);
            let zeros = [builder.u32(0).value(); MOST_ELEMENTS_IN_AN_ACCESS];
            let step = 4 * zeros.len() as u32;
            let rest = (bytes / 4) as usize % zeros.len();
            builder.for_range(builder.u32(0), bytes - bytes % step, step, |offset| {
                memory.store(start + offset, &zeros)
            });
            if rest > 0 {
                memory.store(start + (bytes - bytes % step), &zeros[..rest]);
            }
            return Ok(());
        }
        self.stores += runs.len();
        let mut values = values.iter().copied();
        for run in runs {
            let prepare = |value| {
                if run.ty == Type::Bool {
                    Bool(builder, value).select(builder.u32(1), 0).value()
                } else {
                    value
                }
            };
            let elements: Values = values.by_ref().take(run.count).map(prepare).collect();
            memory.store(self.offset(place, run.offset), &elements);
        }
        Ok(())
    }
}
