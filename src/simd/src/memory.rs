//! Where an access goes: the pattern of its lanes' addresses, and their bounds.
//!
//! An access with a regular pattern checks its whole span once and uses vector moves. If that check
//! fails, or there is no pattern, it checks each lane and gathers or scatters.

mod addresses;
mod atomic;
mod load;
mod overhang;
mod private;
mod store;
mod transpose;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Opcode, Value, types};
use cranepipe_ir::{Access, Alu, Bounds, Type};
use smallvec::SmallVec;

pub use private::PrivateMemory;

use crate::emit::{Emitter, NO_TRAP, Pointer, Registers};
use crate::value::{Lanes, scalar_type};

/// An access's operands start with its base, its offset and the size of its region.
pub const ADDRESS_OPERANDS: usize = 3;
/// A constant offset below this is a displacement, with room left for an element's place in a record.
const DISPLACEMENT_LIMIT: u64 = 1 << 30;

/// The fewest lanes of a register that can be moved by themselves.
const LEAST_PIECE: u32 = 4;

pub struct Location<'a, 'f> {
    emitter: &'a Emitter<'f>,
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
        emitter: &'a Emitter<'f>,
        access: Access,
        operands: &'a [Lanes],
        mask: &'a [Value],
    ) -> Self {
        Self { emitter, access, base: &operands[0], offset: &operands[1], size: &operands[2], mask }
    }

    fn is_checked(&self) -> bool {
        self.access.bounds == Bounds::Checked
    }

    fn bytes(&self) -> u32 {
        self.access.bytes.into()
    }

    /// Whether all lanes use one region, so that only their offsets differ.
    fn has_one_region(&self) -> bool {
        self.emitter.is_uniform(self.base.shape) && self.emitter.is_uniform(self.size.shape)
    }

    fn pattern(&self) -> Option<Pattern> {
        let base = self.base.shape;
        let offset = self.offset.shape;
        let size = self.size.shape;
        let group = base.group.min(offset.group).min(size.group);
        let is_regular = group > 1 && size.stride == 0 && (base.stride == 0 || !self.is_checked());
        is_regular.then_some(Pattern { group, stride: base.stride.wrapping_add(offset.stride) })
    }

    fn pointer(&self, base: Value, offset: Value) -> Pointer {
        let emitter = self.emitter;
        if let Some(constant) = emitter.integer_of(offset).filter(|&bits| bits < DISPLACEMENT_LIMIT)
        {
            return Pointer::to(base).plus(constant as u32);
        }
        if self.is_checked() {
            return Pointer::to(emitter.address(base, Opcode::Uextend, offset));
        }
        // The sum is a valid offset, so a small term of it cannot have wrapped.
        if let Some((rest, term)) = emitter.without_small_term(offset) {
            return self.pointer(base, rest).plus(term);
        }
        Pointer::to(emitter.address(base, Opcode::Sextend, offset))
    }

    /// A condition: whether `span` bytes from `offset` lie within `size`.
    fn fits(&self, offset: Value, span: u32, size: Value) -> Value {
        let emitter = self.emitter;
        if let Some(limit) = emitter.integer_of(size).and_then(|size| size.checked_sub(span.into()))
        {
            return emitter.compare_with(IntCC::UnsignedLessThanOrEqual, offset, limit);
        }
        let end =
            emitter.scalar_with(Opcode::Iadd, emitter.extend(Opcode::Uextend, offset), span.into());
        emitter.compare(IntCC::UnsignedLessThanOrEqual, end, emitter.extend(Opcode::Uextend, size))
    }

    /// Each group's first address, after checking that `span` bytes from it are in bounds.
    fn starts(&self, group: u32, span: u32, fallback: Fallback<'_>) -> Pointers {
        let emitter = self.emitter;
        let offsets = emitter.regroup(self.offset, group);
        if self.is_checked() && emitter.is_uniform(self.size.shape) {
            let highest = offsets[1..]
                .iter()
                .fold(offsets[0], |highest, &offset| emitter.binary(Opcode::Umax, highest, offset));
            emitter.require(self.fits(highest, span, self.size.scalars[0]), fallback(), &[]);
        } else if self.is_checked() {
            for (&offset, size) in offsets.iter().zip(emitter.regroup(self.size, group)) {
                emitter.require(self.fits(offset, span, size), fallback(), &[]);
            }
        }
        emitter
            .regroup(self.base, group)
            .into_iter()
            .zip(offsets)
            .map(|(base, offset)| self.pointer(base, offset))
            .collect()
    }

    /// For a pattern without a stride: each group's address of an element, or `instead` where it is out
    /// of bounds or may be invalid.
    fn guarded(&self, group: u32, element: u32, instead: impl Fn() -> Value) -> Pointers {
        let emitter = self.emitter;
        let bases = emitter.regroup(self.base, group);
        let offsets = emitter.regroup(self.offset, group);
        let sizes = emitter.regroup(self.size, group);
        let may_be_idle = self.access.bounds == Bounds::ActiveLanes
            && bases.len() > 1
            && !emitter.is_all_on(self.mask);
        let pointer = |index: usize| {
            let offset =
                emitter.scalar_with(Opcode::Iadd, offsets[index], (element * self.bytes()).into());
            let pointer = self.pointer(bases[index], offset);
            if !self.is_checked() && !may_be_idle {
                return pointer;
            }
            let address = emitter.address_of(pointer);
            let instead = instead();
            let is_usable = if may_be_idle {
                let own = ((1 << group) - 1) << (index as u32 * group);
                let active_in_group =
                    emitter.scalar_with(Opcode::Band, emitter.bits(self.mask), own);
                emitter.compare_with(IntCC::NotEqual, active_in_group, 0)
            } else {
                self.fits(offset, self.bytes(), sizes[index])
            };
            Pointer::to(emitter.choose(is_usable, address, instead))
        };
        (0..bases.len()).map(pointer).collect()
    }

    fn load_scalar(&self, pointer: Pointer, ty: Type) -> Value {
        let Pointer { address, displacement } = pointer;
        match self.bytes() {
            1 => self.emitter.with(|builder| {
                builder.ins().uload8(scalar_type(ty), NO_TRAP, address, displacement)
            }),
            2 => self.emitter.with(|builder| {
                builder.ins().uload16(scalar_type(ty), NO_TRAP, address, displacement)
            }),
            _ => self.emitter.load(scalar_type(ty), pointer),
        }
    }

    fn store_scalar(&self, value: Value, pointer: Pointer) {
        let Pointer { address, displacement } = pointer;
        self.emitter.with(|builder| match self.bytes() {
            1 => builder.ins().istore8(NO_TRAP, value, address, displacement),
            2 => builder.ins().istore16(NO_TRAP, value, address, displacement),
            _ => builder.ins().store(NO_TRAP, value, address, displacement),
        });
    }

    /// Each lane's offset of an element. In a rare path `offset` is spread afresh from its scalars, so
    /// that the common path need not keep its vectors.
    fn offsets(&self, element: u32) -> Registers {
        let emitter = self.emitter;
        let parts = if self.offset.scalars.is_empty() {
            self.offset.parts.clone()
        } else {
            emitter.spread(self.offset)
        };
        let step = emitter.vector(element * self.bytes());
        parts.iter().cycle().take(self.mask.len()).map(|part| emitter.add(part[0], step)).collect()
    }

    /// The mask of the lanes in which `span` bytes from `offsets` are in bounds.
    fn in_bounds(&self, offsets: &[Value], span: u32) -> Registers {
        let emitter = self.emitter;
        if !self.is_checked() {
            return emitter.all_on();
        }
        // Offsets below `size - (span - 1)` fit. That subtraction must stop at zero.
        let limit = |size| {
            emitter.sub(
                emitter.word_operation(Alu::UMax, size, emitter.vector(span - 1)),
                emitter.vector(span - 1),
            )
        };
        let limits: Registers = if emitter.is_uniform(self.size.shape) {
            let size = self.size.scalars[0];
            let limit = match emitter.integer_of(size) {
                Some(size) => emitter.word((size as u32).saturating_sub(span - 1)),
                None => {
                    let overhang = u64::from(span - 1);
                    let at_least_overhang = emitter.scalar_with(Opcode::Umax, size, overhang);
                    emitter.scalar_with(Opcode::Isub, at_least_overhang, overhang)
                }
            };
            Registers::from_elem(emitter.splat(limit), offsets.len())
        } else {
            emitter.row(self.size).into_iter().map(limit).collect()
        };
        offsets
            .iter()
            .zip(limits)
            .map(|(&offset, limit)| emitter.test(IntCC::UnsignedLessThan, offset, limit))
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
        // Gathers take signed offsets, so they count from the middle of a window.
        const MIDDLE: u32 = 1 << 31;
        let emitter = self.emitter;
        if emitter.is_uniform(self.base.shape) {
            return body(self.base.scalars[0], offsets, mask, carried);
        }
        let extend =
            |&offset| emitter.vector_operation(Alu::SConvert, Type::I64, Type::I32, &[[offset; 2]]);
        let addresses: SmallVec<[_; 2]> = emitter
            .vectors(self.base)
            .into_iter()
            .zip(offsets.iter().map(extend))
            .map(|(base, offset)| emitter.add_long(base, offset))
            .collect();
        let offsets: Registers = addresses
            .iter()
            .map(|address| emitter.xor(address[0], emitter.vector(MIDDLE)))
            .collect();
        let windows =
            Lanes::varying(Type::I32, addresses.iter().map(|address| [address[1]; 2]).collect());
        let state = emitter.repeat(&[mask, carried].concat(), |state| {
            let (waiting, carried) = state.split_at(mask.len());
            let window = emitter.first_active(&windows, waiting).scalars[0];
            let is_inside: Registers = windows
                .parts
                .iter()
                .map(|part| emitter.test(IntCC::Equal, part[0], emitter.splat(window)))
                .collect();
            let middle = emitter.join_words(emitter.word(MIDDLE), window);
            let results = body(middle, &offsets, &emitter.both(waiting, &is_inside), carried);
            let mut next: Registers = waiting
                .iter()
                .zip(is_inside)
                .map(|(&waiting, inside)| emitter.and(waiting, emitter.not(inside)))
                .collect();
            let again = emitter.any(&next);
            next.extend(results);
            (again, next)
        });
        state[mask.len()..].into()
    }

    /// Runs `body` for each active lane whose element is in bounds, with the element's address and a
    /// pointer to the lane's word in the spill area. Row 0 of that is used here.
    fn lane_by_lane(&self, element: u32, body: impl FnOnce(Pointer, Pointer)) {
        let emitter = self.emitter;
        let offsets = self.offsets(element);
        let mask = emitter.both(self.mask, &self.in_bounds(&offsets, self.bytes()));
        self.for_each_window(&offsets, &mask, &[], |base, offsets, mask, _| {
            let rows = emitter.spill_area(1);
            emitter.store_row(rows, 0, offsets);
            emitter.for_each_lane(mask, rows, |lane| {
                body(
                    Pointer::to(emitter.address(
                        base,
                        Opcode::Sextend,
                        emitter.load(types::I32, lane),
                    )),
                    lane,
                );
            });
            Registers::new()
        });
    }

    /// Gives a lane's address, given one region and each lane's offset. Each is read when it is asked
    /// for, since there are too few scalar registers to hold them all.
    fn lane_pointers(&self, offsets: &[Value]) -> impl Fn(u32) -> Pointer {
        let emitter = self.emitter;
        let rows = emitter.spill_area(1);
        emitter.store_row(rows, 0, offsets);
        let extension = if self.is_checked() { Opcode::Uextend } else { Opcode::Sextend };
        let base = self.base.scalars[0];
        move |lane| {
            let offset = emitter.load(types::I32, rows.plus(4 * lane));
            Pointer::to(emitter.address(base, extension, offset))
        }
    }
}

impl Pattern {
    /// The stride in words, if moving whole runs of memory and transposing them beats a gather.
    fn dense_words(self, emitter: &Emitter<'_>) -> Option<u32> {
        // In bytes. The transposition takes a register for each word of the stride.
        let longest = if emitter.target.width.lanes() > 4 { 32 } else { 16 };
        ((4..=longest).contains(&self.stride) && self.stride % 4 == 0)
            .then_some(self.stride as u32 / 4)
    }

    /// How many lanes of a register are in one group.
    fn piece(self, emitter: &Emitter<'_>) -> u32 {
        self.group.min(emitter.target.width.lanes())
    }

    /// The address of the first lane of each piece of one part.
    fn pieces(self, emitter: &Emitter<'_>, starts: &[Pointer], part: usize) -> Pointers {
        self.lanes(emitter, starts, part)
            .into_iter()
            .step_by(self.piece(emitter) as usize)
            .collect()
    }

    /// The address of each lane of one part.
    fn lanes(self, emitter: &Emitter<'_>, starts: &[Pointer], part: usize) -> Pointers {
        let width = emitter.target.width.lanes();
        (part as u32 * width..(part as u32 + 1) * width)
            .map(|lane| {
                starts[(lane / self.group) as usize].plus(lane % self.group * self.stride as u32)
            })
            .collect()
    }
}
