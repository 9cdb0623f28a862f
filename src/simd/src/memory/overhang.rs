//! Keeps a load that reads more than it wants from touching a page that may not be mapped.
//!
//! The driver leaves slack after its own memory. A program's buffer may be the program's own memory,
//! imported up to the end of a page.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value, types};
use cranepipe_ir::{Alu, Bounds, Sharing};

use super::{Fallback, Location, Pointers};
use crate::Intrinsic;

/// The smallest page of any system.
pub(super) const PAGE_BYTES: u64 = 4096;
const WORD_BYTES: u32 = 4;

impl Location<'_, '_> {
    fn has_slack(&self) -> bool {
        self.access.bounds == Bounds::Trusted || self.access.sharing == Sharing::Worker
    }

    /// Each group's first address, after checking that `read` bytes from it can be read. The first
    /// `wanted` of them are the access's own.
    pub(super) fn starts_with_overhang(
        &self,
        group: u32,
        wanted: u32,
        read: u32,
        fallback: Fallback<'_>,
    ) -> Pointers {
        let emitter = self.emitter;
        let starts = self.starts(group, if self.has_slack() { wanted } else { read }, fallback);
        if read > wanted && !self.has_slack() && !self.is_checked() {
            for start in &starts {
                let last = emitter.address_of(start.plus(wanted - 1));
                let within_page = emitter.scalar_with(Opcode::Band, last, PAGE_BYTES - 1);
                let limit = PAGE_BYTES - u64::from(read - wanted);
                let stays = emitter.compare_with(IntCC::UnsignedLessThan, within_page, limit);
                emitter.require(stays, fallback(), &[]);
            }
        }
        starts
    }

    /// The same check for every lane's offset in one region.
    pub(super) fn require_readable(
        &self,
        offsets: &[Value],
        wanted: u32,
        read: u32,
        fallback: Fallback<'_>,
    ) {
        let emitter = self.emitter;
        let highest = |parts: &mut dyn Iterator<Item = Value>| {
            let highest =
                parts.reduce(|left, right| emitter.word_operation(Alu::UMax, left, right));
            highest.expect("a batch has a part")
        };
        let holds = if self.is_checked() {
            let span = if self.has_slack() { wanted } else { read };
            self.in_bounds(&[highest(&mut offsets.iter().copied())], span)[0]
        } else if read > wanted && !self.has_slack() {
            let base = self.base.scalars[0];
            let places = &mut offsets.iter().map(|&offsets| self.within_page(base, offsets));
            let limit = emitter.vector(PAGE_BYTES as u32 - read + 1);
            emitter.test(IntCC::SignedLessThan, highest(places), limit)
        } else {
            return;
        };
        emitter.require(emitter.all(&[holds]), fallback(), &[]);
    }

    fn within_page(&self, base: Value, offsets: Value) -> Value {
        let emitter = self.emitter;
        let addresses = emitter.add(emitter.splat(emitter.resize(base, types::I32)), offsets);
        emitter.and(addresses, emitter.vector(PAGE_BYTES as u32 - 1))
    }

    /// A word that starts with each lane's element. A narrow one by the end of a page is read as the
    /// end of an earlier word.
    pub(super) fn gather_element(&self, base: Value, offsets: Value, mask: Value) -> Value {
        let emitter = self.emitter;
        let gather = |offsets| emitter.intrinsic(Intrinsic::Gather, &[base, offsets, mask]);
        if self.bytes() >= WORD_BYTES || self.has_slack() {
            return gather(offsets);
        }
        let overhang = WORD_BYTES - self.bytes();
        let last_whole_word = emitter.vector(PAGE_BYTES as u32 - WORD_BYTES);
        let is_by_end =
            emitter.test(IntCC::SignedLessThan, last_whole_word, self.within_page(base, offsets));
        let earlier = emitter.sub(offsets, emitter.vector(overhang));
        let words = gather(emitter.select(is_by_end, earlier, offsets));
        emitter.select(is_by_end, emitter.shift_by(Opcode::Ushr, words, 8 * overhang), words)
    }
}
