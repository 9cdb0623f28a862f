//! Stores, from the cheapest pattern to the dearest. No byte is written that an active lane did not
//! name, since other workers may own its neighbours.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value, types};
use cranepipe_ir::Sharing;
use smallvec::SmallVec;

use super::{Fallback, LEAST_PIECE, Location, Pattern, Pointers};
use crate::emit::{Otherwise, Pointer, Registers};
use crate::value::Lanes;
use crate::{Intrinsic, Width};

impl Location<'_, '_> {
    pub fn store(&self, values: &[Lanes]) {
        let emitter = self.emitter;
        let width = emitter.target.width.lanes();
        let bytes = values.len() as u32 * self.bytes();
        let with_fallback = |otherwise, store: &dyn Fn(Fallback<'_>)| {
            let scatter = || {
                self.scatter(values);
                Registers::new()
            };
            let attempt = |fallback: Fallback<'_>| {
                store(fallback);
                Registers::new()
            };
            emitter.either(otherwise, attempt, scatter);
        };
        let when_partial =
            if emitter.is_all_on(self.mask) { Otherwise::Rare } else { Otherwise::Common };
        match self.pattern() {
            Some(Pattern { group, stride: 0 }) if group == emitter.target.lanes => {
                self.store_once(values)
            }
            Some(Pattern { stride: 0, .. }) => self.store_lane_by_lane(values),
            Some(pattern)
                if bytes.is_multiple_of(4)
                    && pattern.dense_words(emitter).is_some_and(|stride| 4 * stride >= bytes) =>
            {
                with_fallback(Otherwise::Rare, &|fallback| {
                    self.store_dense(pattern, &self.pack(values), fallback)
                });
            }
            Some(pattern)
                if values.len() == 1
                    && pattern.stride == bytes.into()
                    && pattern.group >= LEAST_PIECE =>
            {
                with_fallback(Otherwise::Rare, &|fallback| {
                    self.store_narrow(pattern, &values[0], fallback)
                });
            }
            _ if !self.has_one_region() => self.scatter(values),
            None if bytes == 4 && width > 4 && self.offset.shape.is_coherent => {
                with_fallback(Otherwise::Common, &|fallback| {
                    self.store_if_consecutive(&self.pack(values)[0], fallback)
                });
            }
            // AVX-512's scatter is slow microcode on AMD's cores. With narrower registers it is plain moves.
            _ if bytes.is_multiple_of(4) && (bytes > 4 || width > 8) => {
                with_fallback(when_partial, &|fallback| {
                    self.store_records(&self.pack(values), fallback)
                });
            }
            _ => self.scatter(values),
        }
    }

    /// For each word of the record, a register for each part of the batch.
    fn pack(&self, values: &[Lanes]) -> SmallVec<[Registers; 4]> {
        let emitter = self.emitter;
        let bytes = self.bytes();
        if bytes >= 4 {
            return values.iter().flat_map(|value| emitter.rows(value)).collect();
        }
        let word = |elements: &[Lanes]| {
            let mut word = Registers::from_elem(emitter.vector(0), self.mask.len());
            for (position, element) in (0..).zip(elements) {
                for (word, register) in word.iter_mut().zip(emitter.row(element)) {
                    let field = emitter.and(register, emitter.vector((1 << (8 * bytes)) - 1));
                    *word = emitter
                        .or(*word, emitter.shift_by(Opcode::Ishl, field, 8 * bytes * position));
                }
            }
            word
        };
        values.chunks(4 / bytes as usize).map(word).collect()
    }

    fn require_all_lanes(&self, fallback: Fallback<'_>) {
        if !self.emitter.is_all_on(self.mask) {
            self.emitter.require(self.emitter.all(self.mask), fallback(), &[]);
        }
    }

    /// All lanes name one address.
    fn store_once(&self, values: &[Lanes]) {
        let emitter = self.emitter;
        for (element, value) in (0..).zip(values) {
            let last = emitter.last_active(value, self.mask);
            let bits = emitter.first_scalar(&last);
            self.store_scalar(
                bits,
                self.guarded(emitter.target.lanes, element, || emitter.spill_area(1).address)[0],
            );
        }
    }

    fn store_dense(&self, pattern: Pattern, rows: &[Registers], fallback: Fallback<'_>) {
        let emitter = self.emitter;
        let stride = pattern.stride as u32 / 4;
        let words = rows.len() as u32;
        let starts =
            self.starts(pattern.group, 4 * ((pattern.group - 1) * stride + words), fallback);
        // Gaps need masked stores, and AVX2's take tens of cycles each on AMD's older cores.
        if words == stride || stride <= 4 || emitter.target.width == Width::Bits512 {
            return self.store_interleaved(pattern, &starts, rows);
        }
        if emitter.is_all_on(self.mask) {
            return self.store_apart(pattern, &starts, rows);
        }
        let if_all_on = |partial: Fallback<'_>| {
            self.require_all_lanes(partial);
            self.store_apart(pattern, &starts, rows);
            Registers::new()
        };
        emitter.either(Otherwise::Common, if_all_on, || {
            self.store_interleaved(pattern, &starts, rows);
            Registers::new()
        });
    }

    /// Each lane's record by itself. All lanes are on.
    fn store_apart(&self, pattern: Pattern, starts: &[Pointer], rows: &[Registers]) {
        let emitter = self.emitter;
        for part in 0..self.mask.len() {
            let lanes = pattern.lanes(emitter, starts, part);
            self.store_each(|lane| lanes[lane as usize], rows, part);
        }
    }

    /// Whole registers in memory order, under a mask if there are gaps or idle lanes.
    fn store_interleaved(&self, pattern: Pattern, starts: &[Pointer], rows: &[Registers]) {
        let emitter = self.emitter;
        let piece = pattern.piece(emitter);
        let stride = pattern.stride as u32 / 4;
        let words = rows.len() as u32;
        let runs: SmallVec<[(Pointers, Registers); 2]> = (0..self.mask.len())
            .map(|part| {
                let columns: Registers =
                    (0..stride as usize).map(|word| rows[word % rows.len()][part]).collect();
                (pattern.pieces(emitter, starts, part), emitter.interleave(&columns, piece))
            })
            .collect();
        let whole = || {
            for (pieces, registers) in &runs {
                for (index, &register) in (0..).zip(registers) {
                    emitter.store_pieces(pieces, 4 * index * piece, register);
                }
            }
            Registers::new()
        };
        let masked = || {
            for ((pieces, registers), &mask) in runs.iter().zip(self.mask) {
                let masks = emitter.interleave(&Registers::from_elem(mask, stride as usize), piece);
                for ((index, &register), spread) in (0..).zip(registers).zip(masks) {
                    let is_active = if spread == mask { mask } else { emitter.is_set(spread) };
                    for (which, start) in (0..).zip(pieces) {
                        let is_written = |position| {
                            position / piece == which
                                && (index * piece + position % piece) % stride < words
                        };
                        // The piece's lanes land on its address when the register starts this far before it.
                        let start = start.plus((4 * index * piece).wrapping_sub(4 * which * piece));
                        let written = emitter.and(is_active, emitter.mask_from(is_written));
                        let is_in_bounds = pieces.len() == 1 && words == stride;
                        self.store_masked(start, register, written, is_in_bounds);
                    }
                }
            }
            Registers::new()
        };
        if words == stride && emitter.is_all_on(self.mask) {
            whole();
        } else if words < stride
            || (emitter.target.width == Width::Bits512 && piece == emitter.target.width.lanes())
        {
            masked();
        } else {
            let if_all_on = |partial: Fallback<'_>| {
                self.require_all_lanes(partial);
                whole()
            };
            emitter.either(Otherwise::Common, if_all_on, masked);
        }
    }

    /// `is_in_bounds` says that the whole register's length was checked, and not just the lanes that are on.
    fn store_masked(&self, start: Pointer, register: Value, mask: Value, is_in_bounds: bool) {
        let emitter = self.emitter;
        let may_blend = is_in_bounds && self.is_checked() && self.access.sharing == Sharing::Worker;
        if may_blend && emitter.target.width != Width::Bits512 {
            emitter.store(
                emitter.select(mask, register, emitter.load(emitter.target.width.words(), start)),
                start,
            );
        } else {
            emitter.call_intrinsic(
                Intrinsic::MaskedStore,
                &[emitter.address_of(start), register, mask],
            );
        }
    }

    /// Consecutive elements of one or two bytes.
    fn store_narrow(&self, pattern: Pattern, value: &Lanes, fallback: Fallback<'_>) {
        let emitter = self.emitter;
        self.require_all_lanes(fallback);
        let starts = self.starts(pattern.group, pattern.group * self.bytes(), fallback);
        let intrinsic =
            if self.bytes() == 1 { Intrinsic::StoreBytes } else { Intrinsic::StoreHalves };
        for (part, register) in emitter.row(value).into_iter().enumerate() {
            let pieces = pattern.pieces(emitter, &starts, part);
            if let [whole] = pieces[..] {
                emitter.call_intrinsic(intrinsic, &[emitter.address_of(whole), register]);
                continue;
            }
            let packed = emitter.spill_area(1);
            emitter.call_intrinsic(intrinsic, &[packed.address, register]);
            let length = pattern.group * self.bytes();
            for (index, piece) in (0..).zip(pieces) {
                self.copy(packed.plus(index * length), piece, length);
            }
        }
    }

    /// Copies one word, or pairs of them, by scalar moves.
    fn copy(&self, from: Pointer, to: Pointer, bytes: u32) {
        let ty = if bytes == 4 { types::I32 } else { types::I64 };
        for offset in (0..bytes).step_by(ty.bytes() as usize) {
            self.emitter.store(self.emitter.load(ty, from.plus(offset)), to.plus(offset));
        }
    }

    /// Records of whole words at any offsets.
    fn store_records(&self, rows: &[Registers], fallback: Fallback<'_>) {
        let emitter = self.emitter;
        let offsets = self.offsets(0);
        let is_whole = emitter.both(self.mask, &self.in_bounds(&offsets, 4 * rows.len() as u32));
        if !emitter.is_all_on(&is_whole) {
            emitter.require(emitter.all(&is_whole), fallback(), &[]);
        }
        let width = emitter.target.width.lanes();
        let pointer = self.lane_pointers(&offsets);
        for part in 0..self.mask.len() {
            self.store_each(|lane| pointer(part as u32 * width + lane), rows, part);
        }
    }

    /// One part's records, by moves of four words, two and one. It leaves the spill area's first row alone.
    fn store_each(&self, pointer: impl Fn(u32) -> Pointer, mut rows: &[Registers], part: usize) {
        let emitter = self.emitter;
        let width = emitter.target.width.lanes();
        let mut offset = 0;
        while !rows.is_empty() {
            let words = 1 << rows.len().min(4).ilog2();
            let columns: Registers = rows[..words].iter().map(|row| row[part]).collect();
            // In lane order, so that the highest wins where lanes collide.
            let records = emitter.interleave(&columns, width);
            let bytes = 4 * words as u32;
            if words == 4 {
                for (first, register) in (0..).step_by(width as usize / 4).zip(records) {
                    let pieces: Pointers = (first..first + width / 4).map(&pointer).collect();
                    emitter.store_pieces(&pieces, offset, register);
                }
            } else {
                let spilled = emitter.spill_area(3).plus(emitter.part_offset(1, 0));
                for (index, register) in (0..).zip(records) {
                    emitter.store(register, spilled.plus(index * 4 * width));
                }
                for lane in 0..width {
                    self.copy(spilled.plus(lane * bytes), pointer(lane).plus(offset), bytes);
                }
            }
            rows = &rows[words..];
            offset += bytes;
        }
    }

    /// Words whose offsets turn out to be consecutive, as they are after a division and a remainder.
    fn store_if_consecutive(&self, row: &[Value], fallback: Fallback<'_>) {
        let emitter = self.emitter;
        let offsets = self.offsets(0);
        let expected = |offsets| {
            emitter.add(emitter.arrange(&[offsets], |_| 0), emitter.vector_from(|lane| 4 * lane))
        };
        let is_in_place: Registers = offsets
            .iter()
            .map(|&offsets| emitter.test(IntCC::Equal, offsets, expected(offsets)))
            .collect();
        emitter.require(emitter.all_of(self.mask, &is_in_place), fallback(), &[]);
        let mask = emitter.both(self.mask, &self.in_bounds(&offsets, 4));
        for ((&offsets, &register), mask) in offsets.iter().zip(row).zip(mask) {
            let start =
                emitter.address(self.base.scalars[0], Opcode::Sextend, emitter.first_lane(offsets));
            self.store_masked(Pointer::to(start), register, mask, false);
        }
    }

    /// Any access at all, with each lane and element checked on its own.
    fn scatter(&self, values: &[Lanes]) {
        let emitter = self.emitter;
        if self.bytes() < 4 {
            return self.store_lane_by_lane(values);
        }
        for (element, value) in (0..).zip(values) {
            let offsets = self.offsets(element);
            let rows = emitter.rows(value);
            let mask = emitter.both(self.mask, &self.in_bounds(&offsets, self.bytes()));
            self.for_each_window(&offsets, &mask, &[], |base, offsets, mask, _| {
                for part in 0..mask.len() {
                    for (word, row) in (0..).zip(&rows) {
                        let base = emitter.scalar_with(Opcode::Iadd, base, 4 * word);
                        emitter.call_intrinsic(
                            Intrinsic::Scatter,
                            &[base, offsets[part], row[part], mask[part]],
                        );
                    }
                }
                Registers::new()
            });
        }
    }

    fn store_lane_by_lane(&self, values: &[Lanes]) {
        let emitter = self.emitter;
        for (element, value) in (0..).zip(values) {
            emitter.spill(1, value);
            self.lane_by_lane(element, |pointer, lane| {
                self.store_scalar(emitter.load_lane(lane, 1, value.ty), pointer)
            });
        }
    }
}
