//! Where an access goes: the pattern of its lanes' addresses, and their bounds.
//!
//! An access with a regular pattern checks its whole span once and uses vector moves. If that check
//! fails, or there is no pattern, it checks each lane and gathers or scatters.

mod atomic;
mod load;
mod private;
mod store;
mod transpose;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, InstructionData, Opcode, Value, types};
use cranepipe_ir::{Access, Alu, Bounds, Type};
use smallvec::SmallVec;

pub use private::PrivateMemory;

use crate::emit::{Emitter, NO_TRAP, Pointer, Registers};
use crate::value::{Lanes, scalar_type};

pub struct Location<'a, 'f> {
    e: &'a Emitter<'f>,
    access: Access,
    base: &'a Lanes,
    offset: &'a Lanes,
    size: &'a Lanes,
    mask: &'a [Value],
}

/// Within each group of lanes, addresses are `stride` bytes apart.
#[derive(Clone, Copy)]
struct Pattern {
    group: u32,
    stride: i64,
}

type Pointers = SmallVec<[Pointer; 4]>;

/// Gives the block that handles the access when a faster way does not apply.
type Fallback<'a> = &'a dyn Fn() -> Block;

impl<'a, 'f> Location<'a, 'f> {
    pub fn new(
        e: &'a Emitter<'f>,
        access: Access,
        operands: &'a [Lanes],
        mask: &'a [Value],
    ) -> Self {
        Self { e, access, base: &operands[0], offset: &operands[1], size: &operands[2], mask }
    }

    fn is_checked(&self) -> bool {
        self.access.bounds == Bounds::Checked
    }

    fn bytes(&self) -> u32 {
        self.access.bytes.into()
    }

    /// Whether all lanes use one region, so that only their offsets differ.
    fn has_one_region(&self) -> bool {
        self.e.is_uniform(self.base.shape) && self.e.is_uniform(self.size.shape)
    }

    fn pattern(&self) -> Option<Pattern> {
        let (base, offset, size) = (self.base.shape, self.offset.shape, self.size.shape);
        let group = base.group.min(offset.group).min(size.group);
        let is_regular = group > 1 && size.stride == 0 && (base.stride == 0 || !self.is_checked());
        is_regular.then_some(Pattern { group, stride: base.stride.wrapping_add(offset.stride) })
    }

    fn pointer(&self, base: Value, offset: Value) -> Pointer {
        let e = self.e;
        if let Some(constant) = e.integer_of(offset).filter(|&it| it < 1 << 30) {
            return Pointer(base, constant as i32);
        }
        if self.is_checked() {
            return Pointer(e.address(base, Opcode::Uextend, offset), 0);
        }
        // The sum is a valid offset, so a small term of it cannot have wrapped.
        if let Some(InstructionData::Binary { opcode: Opcode::Iadd, args }) = e.definition(offset)
            && let Some(term) =
                e.integer_of(args[1]).map(|it| it as i32).filter(|it| it.unsigned_abs() < 1 << 20)
        {
            return self.pointer(base, args[0]).plus(term as u32);
        }
        Pointer(e.address(base, Opcode::Sextend, offset), 0)
    }

    /// A condition: whether `span` bytes from `offset` lie within `size`.
    fn fits(&self, offset: Value, span: u32, size: Value) -> Value {
        let e = self.e;
        if let Some(limit) = e.integer_of(size).and_then(|size| size.checked_sub(span.into())) {
            return e.compare_with(IntCC::UnsignedLessThanOrEqual, offset, limit);
        }
        let end = e.scalar_with(Opcode::Iadd, e.extend(Opcode::Uextend, offset), span.into());
        e.compare(IntCC::UnsignedLessThanOrEqual, end, e.extend(Opcode::Uextend, size))
    }

    /// Each group's first address, after checking that `span` bytes from it are in bounds.
    fn starts(&self, group: u32, span: u32, fallback: Fallback<'_>) -> Pointers {
        let e = self.e;
        let offsets = e.regroup(self.offset, group);
        if self.is_checked() && e.is_uniform(self.size.shape) {
            let highest = offsets[1..]
                .iter()
                .fold(offsets[0], |highest, &offset| e.binary(Opcode::Umax, highest, offset));
            e.require(self.fits(highest, span, self.size.scalars[0]), fallback(), &[]);
        } else if self.is_checked() {
            for (&offset, size) in offsets.iter().zip(e.regroup(self.size, group)) {
                e.require(self.fits(offset, span, size), fallback(), &[]);
            }
        }
        e.regroup(self.base, group)
            .into_iter()
            .zip(offsets)
            .map(|(base, offset)| self.pointer(base, offset))
            .collect()
    }

    /// For a pattern without a stride: each group's address of an element, or `instead` where it is out
    /// of bounds or may be invalid.
    fn guarded(&self, group: u32, element: u32, instead: impl Fn() -> Value) -> Pointers {
        let e = self.e;
        let (bases, offsets, sizes) = (
            e.regroup(self.base, group),
            e.regroup(self.offset, group),
            e.regroup(self.size, group),
        );
        let may_be_idle =
            self.access.bounds == Bounds::ActiveLanes && bases.len() > 1 && !e.is_all_on(self.mask);
        let pointer = |index: usize| {
            let offset =
                e.scalar_with(Opcode::Iadd, offsets[index], (element * self.bytes()).into());
            let pointer = self.pointer(bases[index], offset);
            if !self.is_checked() && !may_be_idle {
                return pointer;
            }
            let (address, instead) = (e.address_of(pointer), instead());
            let is_usable = if may_be_idle {
                let own = ((1 << group) - 1) << (index as u32 * group);
                e.compare_with(
                    IntCC::NotEqual,
                    e.scalar_with(Opcode::Band, e.bits(self.mask), own),
                    0,
                )
            } else {
                self.fits(offset, self.bytes(), sizes[index])
            };
            Pointer(e.choose(is_usable, address, instead), 0)
        };
        (0..bases.len()).map(pointer).collect()
    }

    fn load_scalar(&self, pointer: Pointer, ty: Type) -> Value {
        let Pointer(address, displacement) = pointer;
        match self.bytes() {
            1 => self.e.with(|builder| {
                builder.ins().uload8(scalar_type(ty), NO_TRAP, address, displacement)
            }),
            2 => self.e.with(|builder| {
                builder.ins().uload16(scalar_type(ty), NO_TRAP, address, displacement)
            }),
            _ => self.e.load(scalar_type(ty), pointer),
        }
    }

    fn store_scalar(&self, value: Value, pointer: Pointer) {
        let Pointer(address, displacement) = pointer;
        match self.bytes() {
            1 => drop(
                self.e.with(|builder| builder.ins().istore8(NO_TRAP, value, address, displacement)),
            ),
            2 => drop(
                self.e
                    .with(|builder| builder.ins().istore16(NO_TRAP, value, address, displacement)),
            ),
            _ => self.e.store(value, pointer),
        }
    }

    /// Each lane's offset of an element. In a rare path `offset` is spread afresh from its scalars, so
    /// that the common path need not keep its vectors.
    fn offsets(&self, element: u32) -> Registers {
        let e = self.e;
        let parts = if self.offset.scalars.is_empty() {
            self.offset.parts.clone()
        } else {
            e.spread(self.offset)
        };
        let step = e.vector(element * self.bytes());
        parts.iter().cycle().take(self.mask.len()).map(|part| e.add(part[0], step)).collect()
    }

    /// The mask of the lanes in which `span` bytes from `offsets` are in bounds.
    fn in_bounds(&self, offsets: &[Value], span: u32) -> Registers {
        let e = self.e;
        if !self.is_checked() {
            return e.all_on();
        }
        let limit =
            |size| e.sub(e.word_operation(Alu::UMax, size, e.vector(span - 1)), e.vector(span - 1));
        let limits: Registers = if e.is_uniform(self.size.shape) {
            let size = self.size.scalars[0];
            let limit = match e.integer_of(size) {
                Some(size) => e.word((size as u32).saturating_sub(span - 1)),
                None => e.scalar_with(
                    Opcode::Isub,
                    e.scalar_with(Opcode::Umax, size, (span - 1).into()),
                    (span - 1).into(),
                ),
            };
            Registers::from_elem(e.splat(limit), offsets.len())
        } else {
            e.row(self.size).into_iter().map(limit).collect()
        };
        offsets
            .iter()
            .zip(limits)
            .map(|(&offset, limit)| e.test(IntCC::UnsignedLessThan, offset, limit))
            .collect()
    }

    /// Calls `body` with a scalar base, signed offsets from it, a mask and the registers that it last
    /// gave, until every lane of `mask` has been served. Lanes with bases of their own are served by
    /// 4 GiB windows of the address space, which nearly always means all at once.
    fn for_each_window(
        &self,
        offsets: &[Value],
        mask: &[Value],
        carried: &[Value],
        body: impl FnOnce(Value, &[Value], &[Value], &[Value]) -> Registers,
    ) -> Registers {
        const MIDDLE: u32 = 1 << 31;
        let e = self.e;
        if e.is_uniform(self.base.shape) {
            return body(self.base.scalars[0], offsets, mask, carried);
        }
        let extend =
            |&offset| e.vector_operation(Alu::SConvert, Type::I64, Type::I32, &[[offset; 2]]);
        let addresses: SmallVec<[_; 2]> = e
            .vectors(self.base)
            .into_iter()
            .zip(offsets.iter().map(extend))
            .map(|(base, offset)| e.add_long(base, offset))
            .collect();
        let offsets: Registers =
            addresses.iter().map(|address| e.xor(address[0], e.vector(MIDDLE))).collect();
        let windows =
            Lanes::varying(Type::I32, addresses.iter().map(|address| [address[1]; 2]).collect());
        let state = e.repeat(&[mask, carried].concat(), |state| {
            let (waiting, carried) = state.split_at(mask.len());
            let window = e.first_active(&windows, waiting).scalars[0];
            let is_inside: Registers = windows
                .parts
                .iter()
                .map(|part| e.test(IntCC::Equal, part[0], e.splat(window)))
                .collect();
            let results = body(
                e.join_words(e.word(MIDDLE), window),
                &offsets,
                &e.both(waiting, &is_inside),
                carried,
            );
            let mut next: Registers = waiting
                .iter()
                .zip(is_inside)
                .map(|(&waiting, inside)| e.and(waiting, e.not(inside)))
                .collect();
            let again = e.any(&next);
            next.extend(results);
            (again, next)
        });
        state[mask.len()..].into()
    }

    /// Runs `body` for each active lane whose element is in bounds, with the element's address and a
    /// pointer to the lane's word in the spill area. Row 0 of that is used here.
    fn lane_by_lane(&self, element: u32, body: impl FnOnce(Pointer, Pointer)) {
        let e = self.e;
        let offsets = self.offsets(element);
        let mask = e.both(self.mask, &self.in_bounds(&offsets, self.bytes()));
        self.for_each_window(&offsets, &mask, &[], |base, offsets, mask, _| {
            let rows = e.spill_area(1);
            e.store_row(rows, 0, offsets);
            e.for_each_lane(mask, rows, |lane| {
                body(Pointer(e.address(base, Opcode::Sextend, e.load(types::I32, lane)), 0), lane);
            });
            Registers::new()
        });
    }

    /// Every lane's address, given one region and each lane's offset.
    fn lane_pointers(&self, offsets: &[Value]) -> SmallVec<[Pointer; 16]> {
        let e = self.e;
        let rows = e.spill_area(1);
        e.store_row(rows, 0, offsets);
        let offset = |lane: u32| e.load(types::I32, rows.plus(4 * lane));
        let extension = if self.is_checked() { Opcode::Uextend } else { Opcode::Sextend };
        (0..e.target.lanes)
            .map(|lane| Pointer(e.address(self.base.scalars[0], extension, offset(lane)), 0))
            .collect()
    }
}

impl Pattern {
    /// The stride in words, if moving whole runs of memory and transposing them beats a gather.
    fn dense_words(self, e: &Emitter<'_>) -> Option<u32> {
        let longest = if e.target.width.lanes() > 4 { 32 } else { 16 };
        ((4..=longest).contains(&self.stride) && self.stride % 4 == 0)
            .then_some(self.stride as u32 / 4)
    }

    /// How many lanes of a register are in one group.
    fn piece(self, e: &Emitter<'_>) -> u32 {
        self.group.min(e.target.width.lanes())
    }

    /// The address of the first lane of each piece of one part.
    fn pieces(self, e: &Emitter<'_>, starts: &[Pointer], part: usize) -> Pointers {
        self.lanes(e, starts, part).into_iter().step_by(self.piece(e) as usize).collect()
    }

    /// The address of each lane of one part.
    fn lanes(self, e: &Emitter<'_>, starts: &[Pointer], part: usize) -> Pointers {
        let width = e.target.width.lanes();
        (part as u32 * width..(part as u32 + 1) * width)
            .map(|lane| {
                starts[(lane / self.group) as usize].plus(lane % self.group * self.stride as u32)
            })
            .collect()
    }
}
