//! Loads, from the cheapest pattern to the dearest.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value};
use cranepipe_ir::{Bounds, Sharing, Type};
use smallvec::{SmallVec, smallvec};

use super::{Fallback, Location, Pattern, Pointers};
use crate::Intrinsic;
use crate::analysis::Shape;
use crate::emit::{Otherwise, Pointer, Registers};
use crate::lower::Results;
use crate::value::Lanes;

const PAGE_BYTES: u64 = 4096;

/// For each word of a record, a register for each part of the batch.
type Rows = SmallVec<[Registers; 4]>;

impl Location<'_, '_> {
    pub fn load(&self, ty: Type, shape: Shape, count: u32, wants_vectors: bool) -> Results {
        let e = self.e;
        let pattern = self.pattern();
        let rows = match pattern {
            Some(Pattern { group, stride: 0 }) if self.base.shape.stride == 0 => {
                return self.load_per_group(group, ty, shape, count, wants_vectors);
            }
            _ => self.load_rows(pattern, count),
        };
        let element = |rows| Lanes::varying(ty, e.parts_from_rows(ty, rows));
        rows.chunks(rows.len() / count as usize).map(element).collect()
    }

    /// The rows of each element's words, laid end to end.
    fn load_rows(&self, pattern: Option<Pattern>, count: u32) -> Registers {
        let e = self.e;
        let width = e.target.width.lanes();
        let words = (count * self.bytes()).div_ceil(4);
        let with_fallback = |otherwise, load: &dyn Fn(Fallback<'_>) -> Rows| {
            e.either(
                otherwise,
                |fallback| self.unpack(&load(fallback), count),
                || self.gather(count),
            )
        };
        // A partial batch at a device address cannot load what its idle lanes name.
        let is_partial = self.access.bounds == Bounds::ActiveLanes && !e.is_all_on(self.mask);
        if let Some(pattern) = pattern {
            if let Some(stride) = pattern.dense_words(e) {
                return with_fallback(Otherwise::Rare, &|fallback| {
                    self.load_dense(pattern, stride, words, is_partial, fallback)
                });
            }
            if count == 1 && pattern.stride == self.bytes().into() && pattern.group >= width {
                return e.either(
                    Otherwise::Rare,
                    |fallback| self.load_narrow(pattern, is_partial, fallback),
                    || self.gather(1),
                );
            }
        }
        let is_word = count == 1 && self.bytes() == 4;
        match self.size.scalars.first().and_then(|&size| e.integer_of(size)) {
            Some(size @ 4..)
                if is_word
                    && size <= u64::from(16 * width)
                    && width > 4
                    && e.is_uniform(self.size.shape)
                    && self.base.shape.group >= width
                    && self.base.shape.stride == 0
                    && self.access.bounds != Bounds::ActiveLanes =>
            {
                self.look_up(size as u32)
            }
            _ if !self.has_one_region() => self.gather(count),
            _ if count > 1 || words > 1 => {
                with_fallback(Otherwise::Rare, &|fallback| self.load_records(count, fallback))
            }
            _ if is_word && width > 4 && self.offset.shape.is_coherent => {
                with_fallback(Otherwise::Common, &|fallback| self.load_window(fallback))
            }
            _ => self.gather(1),
        }
    }

    /// Splits words into narrow elements.
    fn unpack(&self, rows: &[Registers], count: u32) -> Registers {
        let (e, bytes) = (self.e, self.bytes());
        if bytes >= 4 {
            return rows.iter().flatten().copied().collect();
        }
        let element = |element: u32| {
            let (word, shift) = (element * bytes / 4, element * bytes % 4 * 8);
            rows[word as usize]
                .iter()
                .map(move |&word| self.truncate(e.shift_by(Opcode::Ushr, word, shift)))
        };
        (0..count).flat_map(element).collect()
    }

    fn truncate(&self, word: Value) -> Value {
        self.e.and(word, self.e.vector(u32::MAX >> (32 - 8 * self.bytes().min(4))))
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
        let e = self.e;
        let read = |pointers: Pointers| {
            let scalars =
                pointers.into_iter().map(|pointer| self.load_scalar(pointer, ty)).collect();
            let bits = Lanes::from_scalars(ty.as_integer(), Shape::groups_of(group), scalars);
            match ty {
                Type::F32 | Type::F64 if e.is_uniform(shape) => {
                    e.uniform(ty, shape, bits.scalars[0])
                }
                Type::F32 | Type::F64 => Lanes::varying(
                    ty,
                    e.spread(&bits).into_iter().map(|words| e.part_from_words(ty, words)).collect(),
                ),
                _ => bits,
            }
        };
        let guarded = |element| read(self.guarded(group, element, || e.zeros()));
        if self.is_checked() && count > 1 {
            let carry = |element: &dyn Fn(u32) -> Lanes| {
                let mut registers = Registers::new();
                (0..count).for_each(|index| e.carry(&element(index), shape, &mut registers));
                registers
            };
            let unguarded = |fallback: Fallback<'_>| {
                let starts = self.starts(group, count * self.bytes(), fallback);
                carry(&|element| {
                    read(starts.iter().map(|start| start.plus(element * self.bytes())).collect())
                })
            };
            let mut registers =
                e.either(Otherwise::Rare, unguarded, || carry(&guarded)).into_iter();
            return (0..count).map(|_| e.receive(ty, shape, &mut registers)).collect();
        }
        let is_quad_record =
            group == 4 && e.target.width.lanes() > 4 && count > 1 && self.bytes() == 4;
        if !is_quad_record
            || self.access.bounds != Bounds::Trusted
            || !(ty.is_float() || wants_vectors)
        {
            return (0..count).map(guarded).collect();
        }
        // Load each quad's record into its four lanes, and then copy each word across them.
        let starts = self.guarded(group, 0, || e.zeros());
        let records: Registers = starts
            .chunks(starts.len() / self.mask.len())
            .map(|pieces| e.load_pieces(pieces, 0))
            .collect();
        let element = |element: u32| {
            let parts = records
                .iter()
                .map(|&record| [e.arrange(&[record], |lane| (lane & !3) + element); 2])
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
        words: u32,
        is_partial: bool,
        fallback: Fallback<'_>,
    ) -> Rows {
        let e = self.e;
        let piece = pattern.piece(e);
        let is_masked = is_partial && stride == 1 && piece == e.target.width.lanes();
        if is_partial && !is_masked {
            e.require(e.all(self.mask), fallback(), &[]);
        }
        let starts = self.starts(
            pattern.group,
            4 * ((pattern.group - 1) * stride + words.next_multiple_of(stride)),
            fallback,
        );
        let mut rows: Rows = smallvec![Registers::new(); words as usize];
        for (part, &mask) in self.mask.iter().enumerate() {
            let pieces = pattern.pieces(e, &starts, part);
            for (first, rows) in
                (0..).step_by(stride as usize).zip(rows.chunks_mut(stride as usize))
            {
                let load = |register: u32| match is_masked {
                    true => e.intrinsic(
                        Intrinsic::MaskedLoad,
                        &[e.address_of(pieces[0].plus(4 * first)), mask],
                    ),
                    false => e.load_pieces(&pieces, 4 * (first + register * piece)),
                };
                let columns = e.deinterleave(&(0..stride).map(load).collect::<Registers>(), piece);
                rows.iter_mut().zip(columns).for_each(|(row, column)| row.push(column));
            }
        }
        rows
    }

    /// Consecutive elements of one or two bytes.
    fn load_narrow(&self, pattern: Pattern, is_partial: bool, fallback: Fallback<'_>) -> Registers {
        let e = self.e;
        if is_partial {
            e.require(e.all(self.mask), fallback(), &[]);
        }
        let starts = self.starts(pattern.group, pattern.group * self.bytes(), fallback);
        let intrinsic =
            if self.bytes() == 1 { Intrinsic::LoadBytes } else { Intrinsic::LoadHalves };
        let load =
            |part| e.intrinsic(intrinsic, &[e.address_of(pattern.pieces(e, &starts, part)[0])]);
        (0..self.mask.len()).map(load).collect()
    }

    /// A word from a region small enough to hold in registers.
    fn look_up(&self, size: u32) -> Registers {
        let e = self.e;
        let bytes = e.target.width.bytes();
        let register = |base: Value, index: u32| {
            let pointer = Pointer(base, 0).plus(index * bytes);
            let is_inside = e.mask_from(|lane| index * bytes + 4 * lane + 4 <= size);
            match e.word_of(is_inside) {
                Some(0) => is_inside,
                Some(_) => e.load(e.target.width.words(), pointer),
                None => e.intrinsic(Intrinsic::MaskedLoad, &[e.address_of(pointer), is_inside]),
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
            e.select(is_inside, e.look_up(table, e.shift_by(Opcode::Ushr, offset, 2)), e.vector(0))
        };
        offsets.iter().zip(self.in_bounds(&offsets, 4)).enumerate().map(find).collect()
    }

    /// Words that turn out to lie within two registers' length after the first lane's, as clamped and
    /// wrapped indices mostly do.
    fn load_window(&self, fallback: Fallback<'_>) -> Rows {
        let e = self.e;
        let span = 2 * e.target.width.bytes();
        let offsets = self.offsets(0);
        let firsts: Registers = offsets.iter().map(|&offsets| e.first_lane(offsets)).collect();
        let distances: Registers =
            offsets.iter().map(|&offsets| e.sub(offsets, e.arrange(&[offsets], |_| 0))).collect();
        let is_near =
            |&distance| e.test(IntCC::Equal, e.and(distance, e.vector(!(span - 4))), e.vector(0));
        let mut holds: Registers = distances.iter().map(is_near).collect();
        if self.access.bounds == Bounds::ActiveLanes {
            holds = e.both(&holds, self.mask);
            e.require(e.all(&holds), fallback(), &[]);
        } else {
            e.require(e.all_of(self.mask, &holds), fallback(), &[]);
        }
        let part = |(first, distance)| {
            let start = Pointer(e.address_of(self.pointer(self.base.scalars[0], first)), 0);
            if self.is_checked() {
                e.require(self.fits(first, span, self.size.scalars[0]), fallback(), &[]);
            } else if self.access.sharing != Sharing::Shared {
                // Only the program's own allocations are sure to have slack after them. But the
                // first word is readable, and so is the rest of its page.
                let within_page = e.scalar_with(Opcode::Band, start.0, PAGE_BYTES - 1);
                let limit = PAGE_BYTES - u64::from(span);
                e.require(
                    e.compare_with(IntCC::UnsignedLessThanOrEqual, within_page, limit),
                    fallback(),
                    &[],
                );
            }
            let window = [0, span / 2].map(|offset| e.load_pieces(&[start], offset));
            e.look_up(&window, e.shift_by(Opcode::Ushr, distance, 2))
        };
        smallvec![firsts.into_iter().zip(distances).map(part).collect()]
    }

    /// A record at any offset in each lane, in as few accesses as its length allows.
    fn load_records(&self, count: u32, fallback: Fallback<'_>) -> Rows {
        let e = self.e;
        let (width, words) = (e.target.width.lanes(), (count * self.bytes()).div_ceil(4));
        let mut offsets = self.offsets(0);
        if self.is_checked() {
            e.require(
                e.all_of(self.mask, &self.in_bounds(&offsets, count * self.bytes())),
                fallback(),
                &[],
            );
        }
        if self.access.bounds != Bounds::Trusted && !e.is_all_on(self.mask) {
            // Idle lanes read where some active lane may.
            let safe = if self.is_checked() {
                e.vector(0)
            } else {
                e.row(&e.first_active(self.offset, self.mask))[0]
            };
            offsets = offsets
                .iter()
                .zip(self.mask)
                .map(|(&offset, &mask)| e.select(mask, offset, safe))
                .collect();
        }
        let pointers = if words > 2 { self.lane_pointers(&offsets) } else { SmallVec::new() };
        let mut rows: Rows = smallvec![Registers::new(); words as usize];
        for (part, &offsets) in offsets.iter().enumerate() {
            let gather = |intrinsic| {
                e.intrinsic(intrinsic, &[self.base.scalars[0], offsets, e.vector(u32::MAX)])
            };
            let four_words = |first: u32| {
                let lanes = &pointers[part * width as usize..][..width as usize];
                let load = |corner| {
                    e.load_pieces(
                        &lanes.iter().copied().skip(corner).step_by(4).collect::<Pointers>(),
                        4 * first,
                    )
                };
                e.deinterleave(&[0, 1, 2, 3].map(load), 4)
            };
            let columns: Registers = match words {
                1 => smallvec![gather(Intrinsic::Gather)],
                2 => e.deinterleave(
                    &[Intrinsic::GatherLowerPairs, Intrinsic::GatherUpperPairs].map(gather),
                    width,
                ),
                _ => (0..words).step_by(4).flat_map(four_words).collect(),
            };
            rows.iter_mut().zip(columns).for_each(|(row, column)| row.push(column));
        }
        rows
    }

    /// Any access at all, with each lane and element checked on its own.
    fn gather(&self, count: u32) -> Registers {
        let e = self.e;
        let minds_mask =
            self.access.bounds == Bounds::ActiveLanes || !e.is_uniform(self.base.shape);
        let element = |element: u32| {
            let offsets = self.offsets(element);
            let in_bounds = self.in_bounds(&offsets, self.bytes());
            let mask = if minds_mask { e.both(self.mask, &in_bounds) } else { in_bounds };
            let zeros =
                Registers::from_elem(e.vector(0), self.bytes().div_ceil(4) as usize * mask.len());
            let words =
                self.for_each_window(&offsets, &mask, &zeros, |base, offsets, mask, found| {
                    let word = |(index, &found): (usize, &Value)| {
                        let (base, part) = (
                            e.scalar_with(Opcode::Iadd, base, 4 * (index / mask.len()) as u64),
                            index % mask.len(),
                        );
                        e.or(
                            found,
                            e.intrinsic(Intrinsic::Gather, &[base, offsets[part], mask[part]]),
                        )
                    };
                    found.iter().enumerate().map(word).collect()
                });
            words.into_iter().map(|word| self.truncate(word))
        };
        (0..count).flat_map(element).collect()
    }
}
