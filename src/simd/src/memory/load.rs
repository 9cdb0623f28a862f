//! Loads, from the cheapest pattern to the dearest.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value};
use cranepipe_ir::{Bounds, Type};
use smallvec::{SmallVec, smallvec};

use super::overhang::PAGE_BYTES;
use super::{Fallback, LEAST_PIECE, Location, Pattern, Pointers};
use crate::Intrinsic;
use crate::analysis::Shape;
use crate::emit::{Otherwise, Pointer, Registers};
use crate::lower::Results;
use crate::value::Lanes;

/// A region that fits this many registers is loaded whole and permuted, in place of a gather.
const TABLE_REGISTERS: u32 = 4;

/// What one move takes from a lane's record.
const QUAD_BYTES: u32 = 16;
/// Keeps the span of a batch far below what an offset can hold.
const LONGEST_STRIDE: i64 = 1 << 20;

/// For each word of a record, a register for each part of the batch.
type Rows = SmallVec<[Registers; 4]>;

impl Location<'_, '_> {
    pub fn load(&self, ty: Type, shape: Shape, count: u32, wants_vectors: bool) -> Results {
        let emitter = self.emitter;
        let pattern = self.pattern();
        let rows = match pattern {
            Some(Pattern { group, stride: 0 }) if self.base.shape.stride == 0 => {
                return self.load_per_group(group, ty, shape, count, wants_vectors);
            }
            _ => self.load_rows(pattern, count),
        };
        let element = |rows| Lanes::varying(ty, emitter.parts_from_rows(ty, rows));
        rows.chunks(rows.len() / count as usize).map(element).collect()
    }

    /// The rows of each element's words, laid end to end.
    fn load_rows(&self, pattern: Option<Pattern>, count: u32) -> Registers {
        let emitter = self.emitter;
        let width = emitter.target.width.lanes();
        let words = (count * self.bytes()).div_ceil(4);
        let with_fallback = |otherwise, load: &dyn Fn(Fallback<'_>) -> Rows| {
            emitter.either(
                otherwise,
                |fallback| self.unpack(&load(fallback), count),
                || self.gather(count),
            )
        };
        // A partial batch at a device address cannot load what its idle lanes name.
        let is_partial = self.access.bounds == Bounds::ActiveLanes && !emitter.is_all_on(self.mask);
        if let Some(pattern) = pattern {
            // AVX2 is slow to shuffle across its halves, and loads by quads need no such shuffle.
            let suits_quads = width == 8 && pattern.stride >= QUAD_BYTES.into();
            if let Some(stride) = pattern.dense_words(emitter).filter(|_| !suits_quads) {
                return with_fallback(Otherwise::Rare, &|fallback| {
                    self.load_dense(pattern, stride, count, is_partial, fallback)
                });
            }
            if count == 1 && pattern.stride == self.bytes().into() && pattern.group >= LEAST_PIECE {
                return emitter.either(
                    Otherwise::Rare,
                    |fallback| self.load_narrow(pattern, is_partial, fallback),
                    || self.gather(1),
                );
            }
            // For fewer words, the widest registers take more moves than a gather does.
            if (1..=LONGEST_STRIDE).contains(&pattern.stride) && (words > 2 || width <= 8) {
                return with_fallback(Otherwise::Rare, &|fallback| {
                    self.load_strided(pattern, count, is_partial, fallback)
                });
            }
        }
        let is_word = count == 1 && self.bytes() == 4;
        let constant_size = self.size.scalars.first().and_then(|&size| emitter.integer_of(size));
        let largest_table = u64::from(TABLE_REGISTERS * emitter.target.width.bytes());
        let has_one_base_per_register =
            self.base.shape.group >= width && self.base.shape.stride == 0;
        let may_be_table = is_word
            && width > 4
            && emitter.is_uniform(self.size.shape)
            && has_one_base_per_register
            && self.access.bounds != Bounds::ActiveLanes;
        match constant_size {
            Some(size @ 4..) if may_be_table && size <= largest_table => self.look_up(size as u32),
            _ if !self.has_one_region() => {
                let is_whole_quads = (count * self.bytes()).is_multiple_of(QUAD_BYTES);
                match self.is_checked() || !is_whole_quads {
                    true => self.gather(count),
                    false => self.unpack(&self.load_from_anywhere(words), count),
                }
            }
            _ if count > 1 || words > 1 => {
                with_fallback(Otherwise::Rare, &|fallback| self.load_records(count, fallback))
            }
            _ if is_word && width > 4 && self.offset.shape.is_coherent => {
                with_fallback(Otherwise::Common, &|fallback| self.load_window(fallback))
            }
            // A masked gather is slow microcode on most CPUs, and this way needs no mask.
            _ if is_word && width > 4 => {
                with_fallback(Otherwise::Rare, &|fallback| self.load_records(1, fallback))
            }
            _ => self.gather(1),
        }
    }

    /// Splits words into narrow elements.
    fn unpack(&self, rows: &[Registers], count: u32) -> Registers {
        let emitter = self.emitter;
        let bytes = self.bytes();
        if bytes >= 4 {
            return rows.iter().flatten().copied().collect();
        }
        let element = |element: u32| {
            let word = element * bytes / 4;
            let shift = element * bytes % 4 * 8;
            rows[word as usize]
                .iter()
                .map(move |&word| self.truncate(emitter.shift_by(Opcode::Ushr, word, shift)))
        };
        (0..count).flat_map(element).collect()
    }

    fn truncate(&self, word: Value) -> Value {
        self.emitter.and(word, self.emitter.vector(u32::MAX >> (32 - 8 * self.bytes().min(4))))
    }

    /// One address for each group.
    fn load_per_group(
        &self,
        group: u32,
        ty: Type,
        shape: Shape,
        count: u32,
        wants_vectors: bool,
    ) -> Results {
        let emitter = self.emitter;
        let read = |pointers: Pointers| {
            let scalars =
                pointers.into_iter().map(|pointer| self.load_scalar(pointer, ty)).collect();
            let bits = Lanes::from_scalars(ty.as_integer(), Shape::groups_of(group), scalars);
            match ty {
                Type::F32 | Type::F64 if emitter.is_uniform(shape) => {
                    emitter.uniform(ty, shape, bits.scalars[0])
                }
                Type::F32 | Type::F64 => Lanes::varying(
                    ty,
                    emitter
                        .spread(&bits)
                        .into_iter()
                        .map(|words| emitter.part_from_words(ty, words))
                        .collect(),
                ),
                _ => bits,
            }
        };
        let guarded = |element| read(self.guarded(group, element, || emitter.zeros()));
        if self.is_checked() && count > 1 {
            let carry = |element: &dyn Fn(u32) -> Lanes| {
                let mut registers = Registers::new();
                for index in 0..count {
                    emitter.carry(&element(index), shape, &mut registers);
                }
                registers
            };
            let unguarded = |fallback: Fallback<'_>| {
                let starts = self.starts(group, count * self.bytes(), fallback);
                carry(&|element| {
                    read(starts.iter().map(|start| start.plus(element * self.bytes())).collect())
                })
            };
            let mut registers =
                emitter.either(Otherwise::Rare, unguarded, || carry(&guarded)).into_iter();
            return (0..count).map(|_| emitter.receive(ty, shape, &mut registers)).collect();
        }
        let is_quad_record =
            group == 4 && emitter.target.width.lanes() > 4 && count > 1 && self.bytes() == 4;
        if !is_quad_record
            || self.access.bounds != Bounds::Trusted
            || !(ty.is_float() || wants_vectors)
        {
            return (0..count).map(guarded).collect();
        }
        // Load each quad's record into its four lanes, and then copy each word across them.
        let starts = self.guarded(group, 0, || emitter.zeros());
        let records: Registers = starts
            .chunks(starts.len() / self.mask.len())
            .map(|pieces| emitter.load_pieces(pieces, 0))
            .collect();
        let element = |element: u32| {
            let parts = records
                .iter()
                .map(|&record| [emitter.arrange(&[record], |lane| (lane & !3) + element); 2])
                .collect();
            if ty.is_float() {
                Lanes::varying(ty, parts)
            } else {
                Lanes { parts, ..guarded(element) }
            }
        };
        (0..count).map(element).collect()
    }

    /// Records `stride` words apart. They overlap if they are longer than that.
    fn load_dense(
        &self,
        pattern: Pattern,
        stride: u32,
        count: u32,
        is_partial: bool,
        fallback: Fallback<'_>,
    ) -> Rows {
        let emitter = self.emitter;
        let words = (count * self.bytes()).div_ceil(4);
        let piece = pattern.piece(emitter);
        let is_masked = is_partial && stride == 1 && piece == emitter.target.width.lanes();
        if is_partial && !is_masked {
            emitter.require(emitter.all(self.mask), fallback(), &[]);
        }
        let span_words = (pattern.group - 1) * stride + words.next_multiple_of(stride);
        let wanted = 4 * (pattern.group - 1) * stride + count * self.bytes();
        let starts = self.starts_with_overhang(pattern.group, wanted, 4 * span_words, fallback);
        let mut rows: Rows = smallvec![Registers::new(); words as usize];
        for (part, &mask) in self.mask.iter().enumerate() {
            let pieces = pattern.pieces(emitter, &starts, part);
            for (first, rows) in
                (0..).step_by(stride as usize).zip(rows.chunks_mut(stride as usize))
            {
                let load = |register: u32| match is_masked {
                    true => emitter.intrinsic(
                        Intrinsic::MaskedLoad,
                        &[emitter.address_of(pieces[0].plus(4 * first)), mask],
                    ),
                    false => emitter.load_pieces(&pieces, 4 * (first + register * piece)),
                };
                let columns =
                    emitter.deinterleave(&(0..stride).map(load).collect::<Registers>(), piece);
                for (row, column) in rows.iter_mut().zip(columns) {
                    row.push(column);
                }
            }
        }
        rows
    }

    /// Records that lie evenly apart, so that each lane's is at a constant distance from one address.
    fn load_strided(
        &self,
        pattern: Pattern,
        count: u32,
        is_partial: bool,
        fallback: Fallback<'_>,
    ) -> Rows {
        let emitter = self.emitter;
        if is_partial {
            emitter.require(emitter.all(self.mask), fallback(), &[]);
        }
        let bytes = count * self.bytes();
        let last = (pattern.group - 1) * pattern.stride as u32;
        let read = bytes.next_multiple_of(QUAD_BYTES);
        let starts = self.starts_with_overhang(pattern.group, last + bytes, last + read, fallback);
        let mut rows: Rows = smallvec![Registers::new(); bytes.div_ceil(4) as usize];
        for part in 0..self.mask.len() {
            let lanes = pattern.lanes(emitter, &starts, part);
            let columns = self.load_from_each(|lane| lanes[lane as usize], bytes.div_ceil(4));
            for (row, column) in rows.iter_mut().zip(columns) {
                row.push(column);
            }
        }
        rows
    }

    /// At least `words` registers, from the record that each lane of one part points to.
    fn load_from_each(&self, pointer: impl Fn(u32) -> Pointer, words: u32) -> Registers {
        let emitter = self.emitter;
        let four_words = |first: u32| {
            let load = |corner| {
                let lanes = (corner..emitter.target.width.lanes()).step_by(4);
                emitter.load_pieces(&lanes.map(&pointer).collect::<Pointers>(), 4 * first)
            };
            emitter.deinterleave(&[0, 1, 2, 3].map(load), 4)
        };
        (0..words).step_by(4).flat_map(four_words).collect()
    }

    /// Consecutive elements of one or two bytes.
    fn load_narrow(&self, pattern: Pattern, is_partial: bool, fallback: Fallback<'_>) -> Registers {
        let emitter = self.emitter;
        if is_partial {
            emitter.require(emitter.all(self.mask), fallback(), &[]);
        }
        if pattern.group < emitter.target.width.lanes() {
            return self.load_narrow_pieces(pattern, fallback);
        }
        let starts = self.starts(pattern.group, pattern.group * self.bytes(), fallback);
        let intrinsic =
            if self.bytes() == 1 { Intrinsic::LoadBytes } else { Intrinsic::LoadHalves };
        let load = |part| {
            emitter.intrinsic(
                intrinsic,
                &[emitter.address_of(pattern.pieces(emitter, &starts, part)[0])],
            )
        };
        (0..self.mask.len()).map(load).collect()
    }

    /// The same for runs that are shorter than a register. Each is loaded as words into its own lanes.
    fn load_narrow_pieces(&self, pattern: Pattern, fallback: Fallback<'_>) -> Registers {
        let emitter = self.emitter;
        let (group, bytes) = (pattern.group, self.bytes());
        let starts = self.starts_with_overhang(group, group * bytes, 4 * group, fallback);
        let load = |part| {
            let runs = emitter.load_pieces(&pattern.pieces(emitter, &starts, part), 0);
            let words =
                emitter.arrange(&[runs], |lane| lane / group * group + lane % group * bytes / 4);
            let shifts = emitter.vector_from(|lane| lane * bytes % 4 * 8);
            self.truncate(emitter.intrinsic(Intrinsic::ShiftRightUnsigned, &[words, shifts]))
        };
        (0..self.mask.len()).map(load).collect()
    }

    /// A word from a region small enough to hold in registers.
    fn look_up(&self, size: u32) -> Registers {
        let emitter = self.emitter;
        let bytes = emitter.target.width.bytes();
        let register = |base: Value, index: u32| {
            let pointer = Pointer::to(base).plus(index * bytes);
            let is_inside = emitter.mask_from(|lane| index * bytes + 4 * lane + 4 <= size);
            match emitter.word_of(is_inside) {
                Some(0) => is_inside,
                Some(_) => emitter.load(emitter.target.width.words(), pointer),
                None => emitter
                    .intrinsic(Intrinsic::MaskedLoad, &[emitter.address_of(pointer), is_inside]),
            }
        };
        let table = |&base: &Value| -> Registers {
            (0..size.div_ceil(bytes).next_power_of_two())
                .map(|index| register(base, index))
                .collect()
        };
        let tables: SmallVec<[Registers; 2]> = self.base.scalars.iter().map(table).collect();
        let offsets = self.offsets(0);
        let find = |(part, (&offset, is_inside)): (usize, _)| {
            let table = &tables[part * tables.len() / offsets.len()];
            emitter.select(
                is_inside,
                emitter.look_up(table, emitter.shift_by(Opcode::Ushr, offset, 2)),
                emitter.vector(0),
            )
        };
        offsets.iter().zip(self.in_bounds(&offsets, 4)).enumerate().map(find).collect()
    }

    /// Words that turn out to lie within two registers' length after the first lane's, as clamped and
    /// wrapped indices mostly do.
    fn load_window(&self, fallback: Fallback<'_>) -> Rows {
        let emitter = self.emitter;
        let span = 2 * emitter.target.width.bytes();
        let offsets = self.offsets(0);
        let firsts: Registers =
            offsets.iter().map(|&offsets| emitter.first_lane(offsets)).collect();
        let distances: Registers = offsets
            .iter()
            .map(|&offsets| emitter.sub(offsets, emitter.arrange(&[offsets], |_| 0)))
            .collect();
        // A distance is near if it is a multiple of four below `span`, so has no other bit set.
        let is_near = |&distance| {
            emitter.test(
                IntCC::Equal,
                emitter.and(distance, emitter.vector(!(span - 4))),
                emitter.vector(0),
            )
        };
        let mut holds: Registers = distances.iter().map(is_near).collect();
        if self.access.bounds == Bounds::ActiveLanes {
            holds = emitter.both(&holds, self.mask);
            emitter.require(emitter.all(&holds), fallback(), &[]);
        } else {
            emitter.require(emitter.all_of(self.mask, &holds), fallback(), &[]);
        }
        let part = |(first, distance)| {
            let start = Pointer::to(emitter.address_of(self.pointer(self.base.scalars[0], first)));
            if self.is_checked() {
                emitter.require(self.fits(first, span, self.size.scalars[0]), fallback(), &[]);
            } else {
                // The first word is readable, and so is the rest of its page.
                let within_page = emitter.scalar_with(Opcode::Band, start.address, PAGE_BYTES - 1);
                let limit = PAGE_BYTES - u64::from(span);
                let stays_in_page =
                    emitter.compare_with(IntCC::UnsignedLessThanOrEqual, within_page, limit);
                emitter.require(stays_in_page, fallback(), &[]);
            }
            let window = [0, span / 2].map(|offset| emitter.load_pieces(&[start], offset));
            emitter.look_up(&window, emitter.shift_by(Opcode::Ushr, distance, 2))
        };
        smallvec![firsts.into_iter().zip(distances).map(part).collect()]
    }

    /// A record at any offset in each lane, in as few accesses as its length allows.
    fn load_records(&self, count: u32, fallback: Fallback<'_>) -> Rows {
        let emitter = self.emitter;
        let width = emitter.target.width.lanes();
        let words = (count * self.bytes()).div_ceil(4);
        let mut offsets = self.offsets(0);
        if self.access.bounds != Bounds::Trusted && !emitter.is_all_on(self.mask) {
            // Idle lanes read where some active lane may.
            let safe = if self.is_checked() {
                emitter.vector(0)
            } else {
                emitter.row(&emitter.first_active(self.offset, self.mask))[0]
            };
            offsets = offsets
                .iter()
                .zip(self.mask)
                .map(|(&offset, &mask)| emitter.select(mask, offset, safe))
                .collect();
        }
        let wanted = count * self.bytes();
        let read = if words > 2 { wanted.next_multiple_of(QUAD_BYTES) } else { 4 * words };
        self.require_readable(&offsets, wanted, read, fallback);
        let pointer = (words > 2).then(|| self.lane_pointers(&offsets));
        let mut rows: Rows = smallvec![Registers::new(); words as usize];
        for (part, &offsets) in offsets.iter().enumerate() {
            let gather = |intrinsic| {
                emitter.intrinsic(
                    intrinsic,
                    &[self.base.scalars[0], offsets, emitter.vector(u32::MAX)],
                )
            };
            let columns: Registers = match &pointer {
                Some(pointer) => {
                    self.load_from_each(|lane| pointer(part as u32 * width + lane), words)
                }
                None if words == 1 => smallvec![gather(Intrinsic::Gather)],
                None => emitter.deinterleave(
                    &[Intrinsic::GatherLowerPairs, Intrinsic::GatherUpperPairs].map(gather),
                    width,
                ),
            };
            for (row, column) in rows.iter_mut().zip(columns) {
                row.push(column);
            }
        }
        rows
    }

    /// Whole quads, from a base of each lane's own.
    fn load_from_anywhere(&self, words: u32) -> Rows {
        let emitter = self.emitter;
        let shared_offset =
            self.offset.scalars.first().copied().filter(|_| emitter.is_uniform(self.offset.shape));
        let mut addresses = emitter.vectors(self.base);
        addresses.resize(self.mask.len(), addresses[0]);
        if shared_offset.is_none() {
            for (address, offset) in addresses.iter_mut().zip(self.offsets(0)) {
                let high = emitter.shift_by(Opcode::Sshr, offset, 31);
                *address = emitter.add_long(*address, [offset, high]);
            }
        }
        if !emitter.is_all_on(self.mask) {
            // Idle lanes read where some active lane does.
            let first =
                emitter.first_active(&Lanes::varying(Type::I64, addresses.clone()), self.mask);
            let safe = emitter.vectors(&first)[0];
            for (address, &mask) in addresses.iter_mut().zip(self.mask) {
                *address = emitter.select_part(Type::I64, mask, *address, safe);
            }
        }
        let mut rows: Rows = smallvec![Registers::new(); words as usize];
        for address in addresses {
            let base_of = emitter.list_addresses(address);
            let pointer = |lane: u32| {
                let base = base_of(lane);
                shared_offset.map_or(Pointer::to(base), |offset| self.pointer(base, offset))
            };
            for (row, column) in rows.iter_mut().zip(self.load_from_each(pointer, words)) {
                row.push(column);
            }
        }
        rows
    }

    /// Any access at all, with each lane and element checked on its own.
    fn gather(&self, count: u32) -> Registers {
        let emitter = self.emitter;
        let minds_mask =
            self.access.bounds == Bounds::ActiveLanes || !emitter.is_uniform(self.base.shape);
        let element = |element: u32| {
            let offsets = self.offsets(element);
            let in_bounds = self.in_bounds(&offsets, self.bytes());
            let mask = if minds_mask { emitter.both(self.mask, &in_bounds) } else { in_bounds };
            let zeros = Registers::from_elem(
                emitter.vector(0),
                self.bytes().div_ceil(4) as usize * mask.len(),
            );
            let words =
                self.for_each_window(&offsets, &mask, &zeros, |base, offsets, mask, found| {
                    let word = |(index, &found): (usize, &Value)| {
                        let part = index % mask.len();
                        let base = emitter.scalar_with(
                            Opcode::Iadd,
                            base,
                            4 * (index / mask.len()) as u64,
                        );
                        let gathered = self.gather_element(base, offsets[part], mask[part]);
                        emitter.or(found, gathered)
                    };
                    found.iter().enumerate().map(word).collect()
                });
            words.into_iter().map(|word| self.truncate(word))
        };
        (0..count).flat_map(element).collect()
    }
}
