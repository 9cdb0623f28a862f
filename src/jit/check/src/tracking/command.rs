//! The command that a queue is running: its stamps, and the hazards that it meets.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cranepipe_abi::ImageDescriptor;
use cranepipe_host::sync::Mutex;
use cranepipe_spirv::ShaderIdentity;

use super::ledger::Entry;
use super::stamp::{self, ALL_BYTES, NUMBERS, WAS_READ, WORD_BYTES};
use super::view::View;
use super::{Position, QUEUE_COUNT, Region, Tracker};
use crate::site::{Fault, Purpose, Site, SiteName};
use crate::{Kind, Party, Report};

/// The most invocations that are told apart, which leaves numbers for the commands around them.
const MOST_INVOCATIONS: u64 = NUMBERS as u64 / 2;
/// Where there are barriers, an invocation takes a number for each stretch between two. It gets as many as
/// fit in this total, and after the last of them only workgroups are told apart.
const NUMBERS_FOR_EPOCHS: u64 = NUMBERS as u64 / 16;
const MOST_EPOCHS: u64 = 256;
const FEWEST_EPOCHS: u64 = 2;
pub(super) const RECENT_VIEWS: usize = 1024;
/// A sampled view is remembered for this many later ones, in case a command overwrites it.
const REMEMBERED_VIEWS: usize = 256;

/// What a command does.
#[derive(Clone)]
pub enum Work {
    Dispatch(Arc<ShaderIdentity>),
    RenderPass,
    /// With the name of its Vulkan command.
    Named(&'static str),
}

/// How a command reaches memory without a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Read,
    Write,
    Attachment,
    Parameters,
    Indices,
    Vertices,
}

/// The workgroups of a dispatch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub base: [u32; 3],
    pub count: [u32; 3],
    pub invocations_in_each: u32,
    pub has_barriers: bool,
}

/// What generated code reads of a command.
#[repr(C)]
#[derive(Default)]
pub(super) struct Header {
    /// For each queue, the first stamp that is not ordered before the command.
    pub horizons: [u32; QUEUE_COUNT],
    /// The command's own stamp. Those of its invocations follow it.
    pub first: u32,
    /// The distance from there to the next command's.
    pub span: u32,
    /// How many numbers each invocation has. With none, they all use the command's.
    pub epochs: u32,
    pub base: [u32; 3],
    pub count: [u32; 3],
    /// Zero if barriers part the command from every other, so that its reads can be in no hazard.
    pub may_overlap: u32,
}

/// Where in a command a hazard is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Shader(SiteName),
    Fixed(Touch),
}

struct Hazard {
    earlier: Entry,
    earlier_only_read: bool,
    /// The lowest offset at fault, and the origin of what it lies in.
    words: [u32; 2],
}

/// One serves all the commands of a queue in turn, since draws keep its address.
#[repr(C)]
pub struct RunningCommand {
    pub(super) header: Header,
    /// Spares generated code most calls of [`note_sampled`], whose results it holds.
    pub(super) recent_views: [AtomicU64; RECENT_VIEWS],
    tracker: Arc<Tracker>,
    queue: usize,
    entry: Option<Entry>,
    /// By the earlier command's first stamp too.
    hazards: Mutex<BTreeMap<(Place, u32), Hazard>>,
    sampled: Mutex<BTreeMap<(SiteName, u64), (View, u32)>>,
}

/// A view that a command has sampled.
#[derive(Clone)]
pub(super) struct Sampling {
    pub view: View,
    pub by: Entry,
}

pub(super) type Samplings = VecDeque<Sampling>;

impl RunningCommand {
    pub fn new(tracker: Arc<Tracker>, queue: usize) -> Box<Self> {
        Box::new(Self {
            header: Header::idle(),
            recent_views: [const { AtomicU64::new(0) }; RECENT_VIEWS],
            tracker,
            queue,
            entry: None,
            hazards: Mutex::default(),
            sampled: Mutex::default(),
        })
    }

    /// Ends the command before it, if that is still running.
    pub fn begin(
        &mut self,
        work: Work,
        position: Position,
        grid: Option<Grid>,
        precedes_barrier: bool,
    ) {
        self.end();
        let may_overlap = u32::from(!(precedes_barrier && self.tracker.is_settled(self.queue)));
        let (epochs, numbers) = grid.filter(|_| Kind::Race.is_on()).map_or((0, 0), Grid::numbering);
        let begun = self.tracker.begin(work, self.queue, position, 1 + numbers);
        let Some((entry, horizons)) = begun else { return };
        let (base, count) = grid.map(|grid| (grid.base, grid.count)).unwrap_or_default();
        let Range { start: first, end } = entry.stamps;
        self.header =
            Header { horizons, first, span: end - first, epochs, base, count, may_overlap };
        self.entry = Some(entry);
    }

    /// Reports the command's hazards.
    pub fn end(&mut self) {
        self.check_sampled_views();
        let hazards = std::mem::take(self.hazards.get_mut());
        self.header = Header::idle();
        let Some(entry) = self.entry.take() else { return };
        self.tracker.end();
        let mut reports: Vec<_> = hazards
            .iter()
            .filter_map(|(&(place, _), hazard)| hazard.report(&entry, place))
            .collect();
        // Shaders are numbered as threads finish compiling them, which is no order to show.
        reports.sort_by_cached_key(Report::to_string);
        for report in reports {
            report.publish_once(Some(&*self.tracker.send));
        }
    }

    /// Checks and stamps bytes that the command reaches without a shader.
    pub fn touch(&self, touch: Touch, bytes: Range<u64>) {
        let Some(region) = Region::at(bytes.start).filter(|_| super::leaves_stamps()) else {
            return;
        };
        let is_write = matches!(touch, Touch::Write | Touch::Attachment);
        let [writes, reads] = region.stamps(bytes.clone());
        if self.header.may_overlap == 0 {
            // These stamps only tell later that the words were written.
            if is_write {
                let stamp = self.header.first | ALL_BYTES;
                writes.iter().for_each(|write| write.store(stamp, Relaxed));
            }
            return;
        }
        let first_word = bytes.start / u64::from(WORD_BYTES);
        let mut noted = 0..0;
        for (word, (write, read)) in (first_word..).zip(writes.iter().zip(reads)) {
            let touched = bytes_of_word(word, &bytes);
            let mut check = |stamp: u32, is_read: bool| {
                if self.is_unordered(stamp) && stamp & touched != 0 && !noted.contains(&stamp) {
                    noted = self.note(Place::Fixed(touch), stamp, is_read, [0; 2]);
                }
            };
            check(write.load(Relaxed), false);
            if is_write {
                check(read.load(Relaxed), true);
            }
            (if is_write { write } else { read }).store(self.header.first | touched, Relaxed);
        }
    }

    /// Reports that a command took its parameters from memory that nothing has written.
    pub fn report_unwritten_parameters(&self) {
        let Some(entry) = &self.entry else { return };
        let description =
            format!("{} takes its parameters from memory that nothing has written", entry.name());
        Report { kind: Kind::Uninitialised, description, culprit: entry.party(), other: None }
            .publish_once(Some(&*self.tracker.send));
    }

    /// Whether another command made the stamp, and nothing orders that one before this.
    fn is_unordered(&self, stamp: u32) -> bool {
        stamp >= self.header.horizons[stamp::queue_of(stamp)] && !self.has_made(stamp)
    }

    fn has_made(&self, stamp: u32) -> bool {
        stamp.wrapping_sub(self.header.first) < self.header.span
    }

    /// Gives the stamps that need no further note.
    #[cold]
    fn note(&self, place: Place, stamp: u32, is_read: bool, words: [u32; 2]) -> Range<u32> {
        let Some(earlier) = self.tracker.maker_of(stamp) else { return 0..0 };
        let stamps = earlier.stamps.clone();
        self.note_command(place, earlier, is_read, words);
        stamps
    }

    fn note_command(&self, place: Place, earlier: Entry, earlier_only_read: bool, words: [u32; 2]) {
        // A suspended pass resumes without a barrier, and GPUs keep a queue's attachment accesses in order.
        let continues_drawing = place == Place::Fixed(Touch::Attachment)
            && matches!(earlier.work, Work::RenderPass)
            && !earlier_only_read
            && earlier.queue == self.queue;
        if !continues_drawing {
            let mut hazards = self.hazards.lock();
            let key = (place, earlier.stamps.start);
            let known = hazards.entry(key).or_insert(Hazard { earlier, earlier_only_read, words });
            known.words = known.words.min(words);
            known.earlier_only_read &= earlier_only_read;
        }
    }

    /// Which texels a sample touches is not followed. So it meets only a write of its whole view.
    fn check_sampled_views(&mut self) {
        let sampled = std::mem::take(self.sampled.get_mut());
        if !sampled.is_empty() {
            self.recent_views.fill_with(AtomicU64::default);
        }
        let Some(entry) = self.entry.as_ref().filter(|_| Kind::Hazard.is_on()) else { return };
        let mut samplings = self.tracker.samplings.lock();
        let is_pending = |sampling: &&Sampling| self.is_unordered(sampling.by.stamps.start);
        for Sampling { view, by } in samplings.iter().filter(is_pending) {
            if view.first_write_if_all(|stamp| self.has_made(stamp)).is_some() {
                self.note_command(Place::Fixed(Touch::Write), by.clone(), true, [0; 2]);
            }
        }
        for ((site, _), (view, origin)) in sampled {
            if let Some(stamp) = view.first_write_if_all(|stamp| self.is_unordered(stamp)) {
                self.note(Place::Shader(site), stamp, false, [0, origin]);
            }
            samplings.retain(|sampling| sampling.view != view);
            if samplings.len() == REMEMBERED_VIEWS {
                samplings.pop_front();
            }
            samplings.push_back(Sampling { view, by: entry.clone() });
        }
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        self.end();
    }
}

/// The bits for those of the bytes that lie in the word with this index.
#[inline]
fn bytes_of_word(word: u64, bytes: &Range<u64>) -> u32 {
    let start = word * u64::from(WORD_BYTES);
    let before = bytes.start.saturating_sub(start);
    let after = (start + u64::from(WORD_BYTES)).saturating_sub(bytes.end);
    (ALL_BYTES << before) & (ALL_BYTES >> after)
}

impl Header {
    /// Finds nothing, and leaves stamps that name no command.
    fn idle() -> Self {
        Self { horizons: [u32::MAX; QUEUE_COUNT], ..Self::default() }
    }
}

impl Grid {
    /// How many numbers each invocation gets, and how many that makes.
    fn numbering(self) -> (u32, u32) {
        let sizes = self.count.into_iter().chain([self.invocations_in_each]);
        let invocations = sizes.map(u64::from).fold(1, u64::saturating_mul).max(1);
        let epochs = match self.has_barriers {
            true => (NUMBERS_FOR_EPOCHS / invocations).clamp(FEWEST_EPOCHS, MOST_EPOCHS),
            false => 1,
        };
        match invocations.saturating_mul(epochs) {
            numbers @ ..=MOST_INVOCATIONS => (epochs as u32, numbers as u32),
            _ => (0, 0),
        }
    }
}

impl Entry {
    fn name(&self) -> String {
        let work = match self.work {
            Work::Dispatch(_) => "the dispatch",
            Work::RenderPass => "the render pass",
            Work::Named(name) => name,
        };
        let Position { submission, command } = self.position;
        format!("{work} (queue {}, submission {submission}, command {command})", self.queue)
    }

    fn party(&self) -> Party {
        match &self.work {
            Work::Dispatch(shader) => Party::Shader(shader.clone(), None),
            Work::RenderPass => Party::Command(Party::RENDER_PASS),
            Work::Named(name) => Party::Command(name),
        }
    }
}

impl Hazard {
    fn report(&self, later: &Entry, place: Place) -> Option<Report> {
        let (access, culprit) = match place {
            Place::Shader(name) => {
                let site = Site::find(name)?;
                let Purpose::Check(Fault::Hazard(verb, whereabouts)) = site.purpose else {
                    return None;
                };
                let [offset, origin] = self.words;
                (site.describe_access(verb, whereabouts, offset, origin), site.party())
            }
            Place::Fixed(touch) => {
                let access = match touch {
                    Touch::Read => "a read",
                    Touch::Write => "a write",
                    Touch::Attachment => "a write of an attachment",
                    Touch::Parameters => "a read of indirect parameters",
                    Touch::Indices => "a read of indices",
                    Touch::Vertices => "a read of vertices",
                };
                (access.into(), later.party())
            }
        };
        let remedy = if self.earlier.queue == later.queue { "barrier" } else { "semaphore" };
        let earlier_access = if self.earlier_only_read { "read" } else { "write" };
        let description = format!(
            "missing {remedy}: nothing orders {access} in {} after a {earlier_access} by {}",
            later.name(),
            self.earlier.name()
        );
        Some(Report { kind: Kind::Hazard, description, culprit, other: Some(self.earlier.party()) })
    }
}

cranepipe_abi::shader_abi! {
    /// Called by generated code, for one lane's access that met the stamp of an unordered command.
    pub(super) fn note_hazard(
        command: &RunningCommand,
        site: u64,
        offset_and_origin: u64,
        stamp: u64,
    ) -> u64 {
        let words = [offset_and_origin as u32, (offset_and_origin >> 32) as u32];
        let stamp = stamp as u32;
        command.note(Place::Shader(SiteName::from_bits(site)), stamp, stamp & WAS_READ != 0, words);
        0
    }
}

cranepipe_abi::shader_abi! {
    /// Called by generated code when it samples a view that is not among the recent ones. Gives `key`, whose
    /// lowest bit is clear, with that bit set if nothing has written the view, and keeps that at `index`.
    pub(super) fn note_sampled(
        command: &RunningCommand,
        site: u64,
        descriptor: Option<&ImageDescriptor>,
        key: u64,
        index_and_origin: u64,
    ) -> u64 {
        let Some((descriptor, view)) = descriptor.and_then(|it| Some((it, View::of(it)?))) else {
            return key;
        };
        // SAFETY: the running command keeps the memory of its descriptors alive.
        let is_unwritten = Kind::Uninitialised.is_on() && unsafe { view.is_unwritten() };
        let place = (SiteName::from_bits(site), std::ptr::from_ref(descriptor) as u64);
        command.sampled.lock().insert(place, (view, (index_and_origin >> 32) as u32));
        let result = key | u64::from(is_unwritten);
        command.recent_views[index_and_origin as usize % RECENT_VIEWS].store(result, Relaxed);
        result
    }
}
