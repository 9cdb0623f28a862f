//! Moves between records in memory and one register for each word of the record.
//!
//! A register is made of equal pieces, each from its own run of records. Within a piece, the registers
//! in memory order hold the run's words one after another.

use cranelift_codegen::ir::Value;

use crate::Intrinsic;
use crate::emit::{Emitter, Pointer, Registers};

impl Emitter<'_> {
    pub(super) fn load_pieces(&self, pieces: &[Pointer], offset: u32) -> Value {
        let intrinsic = match pieces {
            [whole] => return self.load(self.target.width.words(), whole.plus(offset)),
            [_, _] => Intrinsic::LoadTwoPieces,
            _ => Intrinsic::LoadFourPieces,
        };
        self.intrinsic(intrinsic, &self.piece_addresses(pieces, offset))
    }

    pub(super) fn store_pieces(&self, pieces: &[Pointer], offset: u32, register: Value) {
        let intrinsic = match pieces {
            [whole] => return self.store(register, whole.plus(offset)),
            [_, _] => Intrinsic::StoreTwoPieces,
            _ => Intrinsic::StoreFourPieces,
        };
        let mut args = self.piece_addresses(pieces, offset);
        args.push(register);
        self.call_intrinsic(intrinsic, &args);
    }

    fn piece_addresses(&self, pieces: &[Pointer], offset: u32) -> Registers {
        pieces.iter().map(|piece| self.address_of(piece.plus(offset))).collect()
    }

    /// From memory order, for records of as many words as there are registers.
    pub(super) fn deinterleave(&self, registers: &[Value], piece: u32) -> Registers {
        let count = registers.len() as u32;
        let width = self.target.width.lanes();
        if count > 2 && count.is_multiple_of(2) {
            // Parting even words from odd ones first takes fewer shuffles.
            let parted: Vec<Registers> =
                registers.chunks(2).map(|pair| self.deinterleave(pair, piece)).collect();
            let halves = [0, 1].map(|parity| {
                let registers: Registers = parted.iter().map(|pair| pair[parity]).collect();
                self.deinterleave(&registers, piece)
            });
            return (0..registers.len()).map(|word| halves[word % 2][word / 2]).collect();
        }
        let word = |word: u32| {
            self.arrange(registers, |lane| {
                let in_run = lane % piece * count + word;
                let register = in_run / piece;
                let piece_start = lane / piece * piece;
                register * width + piece_start + in_run % piece
            })
        };
        (0..count).map(word).collect()
    }

    /// The inverse of [`Self::deinterleave`].
    pub(super) fn interleave(&self, words: &[Value], piece: u32) -> Registers {
        let count = words.len() as u32;
        let width = self.target.width.lanes();
        if count > 2 && count.is_multiple_of(2) {
            let [even, odd] = [0, 1].map(|parity| {
                let words: Registers = words.iter().copied().skip(parity).step_by(2).collect();
                self.interleave(&words, piece)
            });
            return even
                .into_iter()
                .zip(odd)
                .flat_map(|(even, odd)| self.interleave(&[even, odd], piece))
                .collect();
        }
        let register = |register: u32| {
            self.arrange(words, |position| {
                let in_run = register * piece + position % piece;
                let word = in_run % count;
                let piece_start = position / piece * piece;
                word * width + piece_start + in_run / count
            })
        };
        (0..count).map(register).collect()
    }
}
