//! Builds the code that compares an access with the stamps of its memory, and leaves its own.

use std::mem::offset_of;

use cranepipe_ir::{
    Access, Bool, Bounds, BuiltIn, Int, Memory, Op, Shader, ShaderOp, Sharing, Stage, Type, Typed,
    Value, Values, Var,
};

use super::QUEUE_COUNT;
use super::command::{self, RECENT_VIEWS, RunningCommand, note_hazard, note_sampled};
use super::region::{self, header_at};
use super::stamp::{
    ALL_BYTES, ATOMIC, MAKER, NUMBER_SHIFT, QUEUE_SHIFT, SHARED, WAS_READ, WORD_BYTES,
};
use crate::Kind;
use crate::checker::{Checker, pack};
use crate::site::{Fault, UNKNOWN_INVOCATION, Verb, Whereabouts};

/// The most words that one load or store moves.
const WORDS_AT_ONCE: u32 = 4;
/// An odd number with well-mixed bits: 2⁶⁴ over the golden ratio.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The words that an access touches in each lane, and their stamps.
#[derive(Clone, Copy)]
pub struct Spot<'b> {
    /// These three are empty if the memory is not followed.
    pub data: Memory<'b>,
    pub writes: Memory<'b>,
    reads: Memory<'b>,
    pub offset: Int<'b>,
    pub words: u32,
    /// The bytes of each word that are touched.
    bytes: Int<'b>,
    pub is_inside: Bool<'b>,
    pub has_unstamped_writes: Bool<'b>,
}

/// A region's header, for each lane.
struct Region<'b> {
    start: Int<'b>,
    writes: Int<'b>,
    reads: Int<'b>,
    size: Int<'b>,
    has_unstamped_writes: Int<'b>,
}

impl<'b> Region<'b> {
    fn at_uniform(checker: &Checker<'b>, address: Int<'b>) -> Self {
        let header = checker.ask_host(header_at as *const (), &[address]);
        let header = Memory::trusted(header, Sharing::Constant);
        Self {
            start: header.load_u64(offset_of!(region::Header, start)),
            writes: header.load_u64(offset_of!(region::Header, writes)),
            reads: header.load_u64(offset_of!(region::Header, reads)),
            size: header.load_u32(offset_of!(region::Header, size)),
            has_unstamped_writes: header.load_u32(offset_of!(region::Header, has_unstamped_writes)),
        }
    }

    /// One look-up serves all the lanes that are in the first lane's region.
    fn at(checker: &Checker<'b>, address: Int<'b>) -> Self {
        let builder = checker.builder;
        let (label, _) = builder.begin_loop(&[], true);
        let first = address.first();
        let Self { start, writes, reads, size, has_unstamped_writes } =
            Self::at_uniform(checker, first);
        let fields = [start, writes, reads, size, has_unstamped_writes].map(|field| field.1);
        let is_served = address.eq(first) | (address - start).lt(size.resize(Type::I64));
        builder.if_then(is_served, || builder.break_to(label, &fields));
        let results = builder.end(&[]);
        let [start, writes, reads, size, has_unstamped_writes] = std::array::from_fn(|index| {
            Int(builder, *results.get(index).unwrap_or(&fields[index]))
        });
        Self { start, writes, reads, size, has_unstamped_writes }
    }

    /// `size` bytes that lie `distance` after the start.
    fn spot(&self, distance: Int<'b>, size: Int<'b>, offset: Int<'b>) -> Spot<'b> {
        let builder = size.0;
        let part = |start: Int<'b>| Memory::checked(start + distance, size, Sharing::Shared);
        Spot {
            data: part(self.start),
            writes: part(self.writes),
            reads: part(self.reads),
            offset,
            words: 1,
            bytes: builder.u32(ALL_BYTES),
            is_inside: builder.bool(true),
            has_unstamped_writes: self.has_unstamped_writes.ne(0),
        }
    }

    fn spot_at(&self, address: Int<'b>, offset: Int<'b>) -> Spot<'b> {
        self.spot(address.0.u64(0), self.size, (address - self.start).resize(Type::I32) + offset)
    }
}

impl<'b> Spot<'b> {
    /// For an access of `count` elements with these operands. Only the first of narrow ones is followed.
    pub fn of_buffer(
        checker: &Checker<'b>,
        access: Access,
        args: &[Value],
        count: u32,
        has_uniform_base: bool,
    ) -> Self {
        let builder = checker.builder;
        let [base, offset, size] = [0, 1, 2].map(|index| Int(builder, args[index]));
        let spot = if access.bounds == Bounds::Checked {
            let find = if has_uniform_base { Region::at_uniform } else { Region::at };
            let region = find(checker, base);
            region.spot(base - region.start, size.min(region.size), offset)
        } else {
            let address = base + offset.signed_resize(Type::I64);
            Region::at(checker, address).spot_at(address, builder.u32(0))
        };
        match u32::from(access.bytes) {
            bytes @ ..WORD_BYTES => spot.within_word(builder.u32(bytes)),
            bytes => Self { words: count * bytes / WORD_BYTES, ..spot },
        }
    }

    pub(super) fn of_texel(
        checker: &Checker<'b>,
        plane: Int<'b>,
        offset: Int<'b>,
        bytes: Int<'b>,
        is_inside: Bool<'b>,
    ) -> Self {
        let spot = Region::at_uniform(checker, plane).spot_at(plane, offset);
        Self { is_inside, ..spot.within_word(bytes.min(WORD_BYTES)) }
    }

    fn within_word(self, bytes: Int<'b>) -> Self {
        let low_bits = (bytes.0.u32(1) << bytes) - 1;
        let bytes = (low_bits << (self.offset % WORD_BYTES)) & ALL_BYTES;
        Self { offset: self.offset & !(WORD_BYTES - 1), bytes, ..self }
    }

    fn load_all(&self, memory: Memory<'b>) -> Vec<Int<'b>> {
        let load = |first: u32| {
            let count = (self.words - first).min(WORDS_AT_ONCE) as usize;
            memory.load(self.offset + first * WORD_BYTES, Type::I32, count)
        };
        let words = (0..self.words).step_by(WORDS_AT_ONCE as usize).flat_map(load);
        words.map(|word| Int(self.offset.0, word)).collect()
    }

    /// What the words hold now.
    pub fn contents(&self) -> Vec<Int<'b>> {
        self.load_all(self.data)
    }

    fn is_followed(&self) -> Bool<'b> {
        self.is_inside & self.reads.size.ne(0)
    }

    fn overlaps(&self, stamp: Int<'b>) -> Bool<'b> {
        (stamp & self.bytes).ne(0)
    }
}

/// The words that tell a report where an access was.
#[derive(Clone, Copy)]
pub struct Where<'b> {
    pub kind: Whereabouts,
    pub offset: Int<'b>,
    pub origin: Int<'b>,
}

/// How the invocations of a dispatch are told apart.
struct Invocations<'b> {
    in_workgroup: u32,
    /// The local invocation, or the subgroup if its lanes may synchronise without a barrier.
    unit: Int<'b>,
    /// The workgroup's first stamp.
    group_first: Int<'b>,
    /// How many barriers the invocation has passed, if the shader has any.
    epoch: Option<Var<'b, Int<'b>>>,
}

/// Who makes an access.
#[derive(Clone, Copy)]
struct Maker<'b> {
    stamp: Int<'b>,
    /// The stamps of the command that are ordered before the access: the first, and the distance to the end.
    ordered_from: Int<'b>,
    ordered_span: Int<'b>,
}

pub struct StampChecks<'b> {
    command: Int<'b>,
    header: Memory<'b>,
    /// `None` if races are not looked for.
    invocations: Option<Invocations<'b>>,
}

impl<'b> StampChecks<'b> {
    pub fn new(checker: &Checker<'b>, shader: &Shader, may_race: bool) -> Self {
        let builder = checker.builder;
        let command = Int(builder, builder.emit_one(Op::Shader(ShaderOp::Command), &[], Type::I64));
        let header = Memory::trusted(command, Sharing::Constant);
        let checks = Self { command, header, invocations: None };
        let finds_races = may_race && shader.stage == Stage::Compute && Kind::Race.is_on();
        Self { invocations: finds_races.then(|| checks.tell_apart(shader)), ..checks }
    }

    pub fn finds_races(&self) -> bool {
        self.invocations.is_some()
    }

    fn field(&self, offset: usize) -> Int<'b> {
        self.header.load_u32(offset)
    }

    fn first(&self) -> Int<'b> {
        self.field(offset_of!(command::Header, first))
    }

    fn span(&self) -> Int<'b> {
        self.field(offset_of!(command::Header, span))
    }

    fn epochs(&self) -> Int<'b> {
        self.field(offset_of!(command::Header, epochs))
    }

    fn tell_apart(&self, shader: &Shader) -> Invocations<'b> {
        let builder = self.command.0;
        let read = |built_in, axis: usize| {
            let op = Op::Shader(ShaderOp::BuiltIn(built_in, axis as u8));
            Int(builder, builder.emit_one(op, &[], Type::I32))
        };
        let mut workgroup = builder.u32(0);
        for axis in [2, 1, 0] {
            let along = |array: usize| self.field(array + axis * size_of::<u32>());
            workgroup = workgroup * along(offset_of!(command::Header, count))
                + (read(BuiltIn::WorkgroupId, axis) - along(offset_of!(command::Header, base)));
        }
        let in_workgroup: u32 = shader.workgroup_size.iter().product();
        let unit = match shader.observes_subgroup {
            true => BuiltIn::SubgroupId,
            false => BuiltIn::LocalInvocationIndex,
        };
        let has_barriers = shader.uses(|op| op == Op::Barrier);
        Invocations {
            in_workgroup,
            unit: read(unit, 0),
            group_first: self.first()
                + ((workgroup * (self.epochs() * in_workgroup) + 1) << NUMBER_SHIFT),
            epoch: has_barriers.then(|| Var::new(builder.u32(0))),
        }
    }

    pub fn pass_barrier(&self) {
        if let Some(Invocations { epoch: Some(epoch), .. }) = self.invocations {
            epoch.set((epoch.get() + 1).min(self.epochs() - 1));
        }
    }

    fn whole_command(&self) -> Maker<'b> {
        Maker { stamp: self.first(), ordered_from: self.first(), ordered_span: self.span() }
    }

    fn maker(&self) -> Maker<'b> {
        let Some(Invocations { in_workgroup, mut unit, group_first, epoch }) = self.invocations
        else {
            return self.whole_command();
        };
        let mut ordered_span = unit.0.u32(0);
        if let Some(epoch) = epoch.map(Var::get) {
            // The last epoch stands for all later ones, so in it the workgroup acts as one.
            unit = (epoch + 1).lt(self.epochs()).select(unit, 0);
            ordered_span = (epoch * in_workgroup) << NUMBER_SHIFT;
        }
        let stamp = group_first + ordered_span + (unit << NUMBER_SHIFT);
        let stamp = self.epochs().ne(0).select(stamp, self.first());
        Maker { stamp, ordered_from: group_first, ordered_span }
    }

    /// Whether someone else left the stamp, and nothing orders that access before this one.
    fn is_unordered(&self, stamp: Int<'b>, maker: Maker<'b>) -> Bool<'b> {
        let size = stamp.0.u32(QUEUE_COUNT as u32 * WORD_BYTES);
        let horizons = self.command + offset_of!(command::Header, horizons);
        let horizons = Memory::checked(horizons, size, Sharing::Constant);
        let other = stamp & MAKER;
        stamp.ge(horizons.load_u32((stamp >> QUEUE_SHIFT) * WORD_BYTES))
            & other.ne(maker.stamp)
            & other.ne(self.first())
            & (stamp - maker.ordered_from).ge(maker.ordered_span)
    }

    fn is_of_this_command(&self, stamp: Int<'b>) -> Bool<'b> {
        (stamp - self.first()).lt(self.span())
    }

    /// Follows only the first word. A read that cannot race stands for its whole command, and is
    /// then checked only if it is the command's first of that word.
    pub fn read(&self, checker: &mut Checker<'b>, spot: Spot<'b>, at: Where<'b>, may_race: bool) {
        let builder = checker.builder;
        if !may_race || !self.finds_races() {
            let may_overlap = self.field(offset_of!(command::Header, may_overlap)).ne(0);
            return builder.if_then(may_overlap, || self.read_for_command(checker, spot, at));
        }
        let read = spot.reads.load_u32(spot.offset);
        builder.if_then(spot.is_followed(), || {
            let maker = self.maker();
            let written = spot.writes.load_u32(spot.offset);
            let is_rival = self.is_unordered(read, maker);
            let shared = (is_rival & spot.bytes.eq(ALL_BYTES)).select(builder.u32(SHARED), 0);
            let is_kept = is_rival | (read & MAKER).eq(maker.stamp);
            let stamp = is_kept.select(read | shared, maker.stamp | spot.bytes);
            spot.reads.store(spot.offset, &[stamp.1]);
            builder.if_then(self.is_unordered(written, maker) & spot.overlaps(written), || {
                self.report(checker, Verb::Read, at, written & !WAS_READ, builder.bool(true));
            });
        });
    }

    fn read_for_command(&self, checker: &mut Checker<'b>, spot: Spot<'b>, at: Where<'b>) {
        let builder = checker.builder;
        let read = spot.reads.load_u32(spot.offset);
        let maker = self.whole_command();
        builder.if_then(spot.is_followed() & (read & MAKER).ne(maker.stamp), || {
            let written = spot.writes.load_u32(spot.offset);
            let conflicts = self.is_unordered(written, maker) & spot.overlaps(written);
            // With a hazard it leaves no stamp, so that every site reports, whichever comes first.
            builder.if_else(
                conflicts,
                || self.report_hazard(checker, Verb::Read, at, written & !WAS_READ),
                || spot.reads.store(spot.offset, &[(maker.stamp | spot.bytes).1]),
            );
        });
    }

    /// After a write or an atomic update of words that held `before`.
    pub fn write(
        &self,
        checker: &mut Checker<'b>,
        verb: Verb,
        spot: Spot<'b>,
        at: Where<'b>,
        before: &[Int<'b>],
    ) {
        let builder = checker.builder;
        builder.if_then(spot.is_inside, || {
            let maker = self.maker();
            let mut rival = builder.u32(0);
            for (written, read) in
                spot.load_all(spot.writes).into_iter().zip(spot.load_all(spot.reads))
            {
                let is_shared = (read & (MAKER | SHARED)).eq(maker.stamp | SHARED);
                let meets_read = self.is_unordered(read, maker) | is_shared;
                rival = (meets_read & spot.overlaps(read)).select(read | WAS_READ, rival);
                let mut meets_write = self.is_unordered(written, maker);
                if verb == Verb::Update {
                    let was_atomic = (written & ATOMIC).ne(0) & self.is_of_this_command(written);
                    meets_write = meets_write & !was_atomic;
                }
                rival = (meets_write & spot.overlaps(written)).select(written & !WAS_READ, rival);
            }
            let stamp = maker.stamp | spot.bytes | if verb == Verb::Update { ATOMIC } else { 0 };
            for first in (0..spot.words).step_by(WORDS_AT_ONCE as usize) {
                let count = (spot.words - first).min(WORDS_AT_ONCE) as usize;
                spot.writes
                    .store(spot.offset + first * WORD_BYTES, &Values::from_elem(stamp.1, count));
            }
            builder.if_then(rival.ne(0), || {
                // Within a dispatch, a write of what was there already does no harm.
                let changes =
                    spot.contents().into_iter().zip(before).map(|(now, &old)| now.ne(old));
                let has_changed = changes.fold(builder.bool(false), |any, this| any | this);
                self.report(checker, verb, at, rival, has_changed);
            });
        });
    }

    fn report(
        &self,
        checker: &mut Checker<'b>,
        verb: Verb,
        at: Where<'b>,
        rival: Int<'b>,
        is_harmful: Bool<'b>,
    ) {
        let builder = checker.builder;
        let is_race = self.is_of_this_command(rival);
        builder.if_then(!is_race, || self.report_hazard(checker, verb, at, rival));
        if let Some(Invocations { in_workgroup, .. }) = self.invocations {
            let number = ((rival - self.first()) >> NUMBER_SHIFT) - 1;
            let workgroup = number / in_workgroup / self.epochs();
            let other = workgroup * in_workgroup + number % in_workgroup;
            let other = (rival & MAKER).ne(self.maker().stamp).select(other, UNKNOWN_INVOCATION);
            let words = [at.offset, other, at.origin];
            checker.report(is_race & is_harmful, Fault::DeviceRace(verb, at.kind), &words);
        }
    }

    fn report_hazard(&self, checker: &mut Checker<'b>, verb: Verb, at: Where<'b>, rival: Int<'b>) {
        if !Kind::Hazard.is_on() {
            return;
        }
        let builder = checker.builder;
        let site = checker.site_name(Fault::Hazard(verb, at.kind));
        let note_lane = || {
            let words = pack([at.offset.first(), at.origin.first()]);
            let args = [self.command, site, words, rival.first().resize(Type::I64)];
            checker.call_host(note_hazard as *const (), &args);
        };
        checker.unless_helper(builder.bool(true), || {
            checker.for_each_value(builder.lane_index(), note_lane)
        });
    }

    /// Notes that the view with this uniform descriptor is sampled, and gives whether nothing has written it.
    pub fn sample(&self, checker: &mut Checker<'b>, view: Int<'b>, origin: Int<'b>) -> Bool<'b> {
        let builder = checker.builder;
        let site = checker.site_name(Fault::Hazard(Verb::Read, Whereabouts::View));
        let key = ((view ^ (site * MIXER)) * MIXER) & !1u64;
        let index = (key >> (u64::BITS - RECENT_VIEWS.ilog2())).resize(Type::I32);
        let recent = self.command + offset_of!(RunningCommand, recent_views);
        let known = Memory::trusted(recent, Sharing::Shared).load_u64(index * size_of::<u64>());
        builder.begin_if((known ^ key).gt(1).1);
        let args = [self.command, site, view, key, pack([index, origin.first()])];
        builder.begin_else(&[checker.call_host(note_sampled as *const (), &args).1]);
        (Int(builder, builder.end(&[known.1])[0]) & 1).ne(0)
    }
}
