//! Checks on the accesses to buffers and images: races, hazards, and reads of what nothing has written.

use cranepipe_ir::{
    Access, Alu, AtomicOp, Bool, Dimension, ImageInstruction, ImageOp, ImageOperands, Instruction,
    Int, Op, Shader, ShaderOp, Sharing, Type, Value, Values,
};
use rspirv::spirv::Op as SpirvOp;

use crate::Kind;
use crate::checker::Checker;
use crate::fresh::UNWRITTEN;
use crate::instrument::ADDRESS_OPERANDS;
use crate::site::{Fault, UNKNOWN_INVOCATION, Verb};
use crate::tracking::{Spot, StampChecks, Where, leaves_stamps, texel_spot};

const WORD_BYTES: u32 = 4;

/// An access's results, each with whether it came from memory that nothing has written.
pub type Outcome<'b> = Vec<(Value, Bool<'b>)>;

pub struct DeviceMemoryChecks<'b> {
    stamps: StampChecks<'b>,
}

/// Whether an instruction may read device memory.
pub fn may_read_unwritten(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Load(access) => access.sharing != Sharing::Worker,
        Op::Shader(ShaderOp::ImageAccess(image)) => {
            use ImageOp::{Fetch, Gather, Read, Sample};
            matches!(image.kind, Sample | Gather { .. } | Fetch | Read)
        }
        _ => false,
    }
}

/// A shader that only reads cannot race. One with fences and atomics may order its invocations itself.
fn may_race(checker: &Checker<'_>, shader: &Shader) -> bool {
    let mut has_atomics = false;
    shader.function.body.for_each_instruction(&mut |instruction| {
        has_atomics |= is_plain_atomic(checker, instruction.source)
            || match instruction.op {
                Op::Shader(ShaderOp::ImageAccess(image)) => {
                    matches!(image.kind, ImageOp::Atomic(_))
                }
                op => matches!(op, Op::Atomic(..)),
            };
    });
    let orders_itself =
        shader.synchronises_by_atomics || (has_atomics && shader.fences_device_memory);
    shader.uses(Op::writes_device_memory) && !orders_itself
}

/// Whether the instruction is an atomic that becomes an ordinary load or store.
fn is_plain_atomic(checker: &Checker<'_>, source: u32) -> bool {
    matches!(checker.opcode_at(source), Some(SpirvOp::AtomicLoad | SpirvOp::AtomicStore))
}

impl<'b> DeviceMemoryChecks<'b> {
    /// `None` if all their kinds are off.
    pub fn new(checker: &Checker<'b>, shader: &Shader) -> Option<Self> {
        (leaves_stamps() || Kind::Uninitialised.is_on())
            .then(|| Self { stamps: StampChecks::new(checker, shader, may_race(checker, shader)) })
    }

    pub fn pass_barrier(&self) {
        self.stamps.pass_barrier();
    }

    /// Builds a load, a store or an atomic, with its checks.
    pub fn buffer_access(
        &self,
        checker: &mut Checker<'b>,
        (op, access): (Op, Access),
        (args, types): (&[Value], &[Type]),
        has_uniform_base: bool,
        at: Where<'b>,
    ) -> Outcome<'b> {
        let builder = checker.builder;
        let count = if let Op::Store(_) = op { args.len() - ADDRESS_OPERANDS } else { types.len() };
        let spot = Spot::of_buffer(checker, access, args, count as u32, has_uniform_base);
        let is_atomic = is_plain_atomic(checker, builder.source());
        let is_narrow = u32::from(access.bytes) < WORD_BYTES;
        let emit = || builder.emit(op, args, types);
        let results = match op {
            Op::Load(_) => {
                let results = emit();
                if leaves_stamps() {
                    let may_race = access.sharing == Sharing::Shared && !is_atomic;
                    self.stamps.read(checker, spot, at, may_race);
                }
                return without_unwritten(spot, &results, is_narrow);
            }
            Op::Atomic(atomic, _) => self.update(checker, atomic, spot, at, emit),
            _ if is_atomic => self.write(checker, Verb::Update, spot, at, emit),
            _ => {
                self.write(checker, Verb::Write, spot, at, emit);
                if self.stamps.finds_races() {
                    find_collisions(checker, access, args, spot, at);
                }
                Values::new()
            }
        };
        results.into_iter().map(|result| (result, builder.bool(false))).collect()
    }

    /// Builds an image instruction, whose view is uniform, with its checks. `texel` has its coordinates
    /// and whether they are inside, if it names one texel.
    pub fn image_access(
        &self,
        checker: &mut Checker<'b>,
        (image, operands): (ImageInstruction, &ImageOperands),
        types: &[Type],
        texel: Option<([Int<'b>; 3], Bool<'b>)>,
        at: Where<'b>,
    ) -> Outcome<'b> {
        let builder = checker.builder;
        let view = Int(builder, operands.image);
        let op = Op::Shader(ShaderOp::ImageAccess(image));
        let emit = || builder.emit(op, &operands.to_args(), types);
        let mut is_unwritten = builder.bool(false);
        let results = match texel {
            Some(([x, y, z], is_inside)) => {
                let has_rows = !matches!(image.dimension, Dimension::One | Dimension::Buffer);
                let position = if has_rows { [x, y, z] } else { [x, builder.u32(0), y] };
                let spot = texel_spot(checker, view, operands, position, is_inside);
                match image.kind {
                    ImageOp::Write => self.write(checker, Verb::Write, spot, at, emit),
                    ImageOp::Atomic(atomic) => self.update(checker, atomic, spot, at, emit),
                    kind => {
                        if leaves_stamps() {
                            let may_race = kind == ImageOp::Read
                                && !is_plain_atomic(checker, builder.source());
                            self.stamps.read(checker, spot, at, may_race);
                        }
                        if Kind::Uninitialised.is_on() {
                            let word = spot.data.load_u32(spot.offset);
                            is_unwritten = find_unwritten(spot, &[(0, word)], true)[0];
                        }
                        emit()
                    }
                }
            }
            None => {
                if matches!(image.kind, ImageOp::Sample | ImageOp::Gather { .. }) {
                    is_unwritten = self.stamps.sample(checker, view, at.origin);
                }
                emit()
            }
        };
        results.into_iter().map(|result| (result, is_unwritten)).collect()
    }

    fn write(
        &self,
        checker: &mut Checker<'b>,
        verb: Verb,
        spot: Spot<'b>,
        at: Where<'b>,
        emit: impl FnOnce() -> Values,
    ) -> Values {
        if !leaves_stamps() {
            return emit();
        }
        let before = spot.contents();
        let results = emit();
        self.stamps.write(checker, verb, spot, at, &before);
        results
    }

    fn update(
        &self,
        checker: &mut Checker<'b>,
        atomic: AtomicOp,
        spot: Spot<'b>,
        at: Where<'b>,
        emit: impl FnOnce() -> Values,
    ) -> Values {
        let builder = checker.builder;
        if Kind::Uninitialised.is_on() {
            let word = spot.data.load_u32(spot.offset);
            let is_unwritten = find_unwritten(spot, &[(0, word)], false)[0];
            builder.if_then(is_unwritten, || {
                for index in 0..spot.words {
                    let operands = [builder.u32(0).1, builder.u32(UNWRITTEN).1];
                    let offset = spot.offset + index * WORD_BYTES;
                    spot.data.atomic(AtomicOp::CompareExchange, offset, &operands);
                }
                // With the others, a shader may be setting part of a word or all of it.
                if !matches!(atomic, AtomicOp::And | AtomicOp::Or | AtomicOp::Exchange) {
                    let words = [builder.u32(0), builder.u32(0), at.origin];
                    checker.report(builder.bool(true), Fault::UpdateOfUnwritten, &words);
                }
            });
        }
        self.write(checker, Verb::Update, spot, at, emit)
    }
}

/// A load's results, with zero, as outside check mode, in place of each that nothing has written.
fn without_unwritten<'b>(spot: Spot<'b>, results: &[Value], is_narrow: bool) -> Outcome<'b> {
    let builder = spot.offset.0;
    if !Kind::Uninitialised.is_on() {
        return results.iter().map(|&result| (result, builder.bool(false))).collect();
    }
    let ty = builder.type_of(results[0]);
    let verdicts = if is_narrow {
        let mut verdicts = find_unwritten(spot, &[(0, spot.data.load_u32(spot.offset))], true);
        verdicts.resize(results.len(), builder.bool(false));
        verdicts
    } else {
        let low_word = |(index, &result): (usize, &Value)| {
            let bits = Int(builder, builder.convert(Alu::Bitcast, result, ty.as_integer()));
            (index as u32 * ty.bytes(), bits.resize(Type::I32))
        };
        find_unwritten(spot, &results.iter().enumerate().map(low_word).collect::<Vec<_>>(), false)
    };
    let zero = builder.constant(ty, 0);
    let zeroed = |(&result, is_unwritten): (&Value, Bool<'b>)| {
        (builder.alu(Alu::Select, &[is_unwritten.1, zero, result]), is_unwritten)
    };
    results.iter().zip(verdicts).map(zeroed).collect()
}

/// Says of each word, given with its distance from the spot, whether nothing has written it.
///
/// Data may equal the pattern by chance, and `may_be_partly_written` makes that likely. So unless the
/// stamps tell, the word's neighbours must hold the pattern too.
fn find_unwritten<'b>(
    spot: Spot<'b>,
    words: &[(u32, Int<'b>)],
    may_be_partly_written: bool,
) -> Vec<Bool<'b>> {
    let builder = spot.offset.0;
    let no = builder.bool(false);
    let has_pattern = words.iter().fold(no, |any, (_, word)| any | word.eq(UNWRITTEN));
    builder.begin_if((has_pattern & spot.is_inside).1);
    let verdict = |&(distance, word): &(u32, Int<'b>)| {
        let offset = spot.offset + distance;
        let [before, after] = [offset - WORD_BYTES, offset + WORD_BYTES]
            .map(|neighbour| spot.data.load_u32(neighbour).eq(UNWRITTEN));
        let is_unstamped = spot.writes.load_u32(offset).eq(0);
        let is_in_a_run =
            if may_be_partly_written { before & after & is_unstamped } else { before | after };
        (word.eq(UNWRITTEN) & (is_in_a_run | (is_unstamped & !spot.has_unstamped_writes))).1
    };
    builder.begin_else(&words.iter().map(verdict).collect::<Values>());
    let verdicts = builder.end(&Values::from_elem(no.1, words.len()));
    verdicts.into_iter().map(|verdict| Bool(builder, verdict)).collect()
}

/// Finds lanes of one batch that stored different values in one place.
fn find_collisions<'b>(
    checker: &mut Checker<'b>,
    access: Access,
    args: &[Value],
    spot: Spot<'b>,
    at: Where<'b>,
) {
    let builder = checker.builder;
    builder.emit(Op::KeepOrder, &[], &[]);
    // A store that lies outside its buffer, even in part, reads back as zero.
    let bytes = (args.len() - ADDRESS_OPERANDS) as u32 * u32::from(access.bytes);
    // The spot of a narrow store starts before it.
    let overhang =
        if u32::from(access.bytes) < WORD_BYTES { bytes + WORD_BYTES } else { bytes - 1 };
    let is_followed = spot.offset.lt(spot.data.size.max(overhang) - overhang);
    let was_overwritten = crate::workgroup::differs_from_stored(builder, access, args);
    let words = [at.offset, builder.u32(UNKNOWN_INVOCATION), at.origin];
    checker.report(was_overwritten & is_followed, Fault::DeviceRace(Verb::Write, at.kind), &words);
}
