//! Takes a batch's rays from their start to their closest-hit and miss shaders.

use cranepipe_ir::ray::call::{self, Table, verdict};
use cranepipe_ir::ray::query::{self, hit, phase};
use cranepipe_ir::ray::{flags, slot};
use cranepipe_shader::Stage;

use crate::Lanes;
use crate::frame::Call;
use crate::table::Groups;

const BARYCENTRIC_WORDS: u32 = 2;
/// A triangle's attributes go on with zeros, since many shaders declare more than its two.
const TRIANGLE_ATTRIBUTE_WORDS: u32 = call::ATTRIBUTE_BYTES / 4;

impl<'a> Call<'a> {
    pub fn trace(self, lanes: Lanes) {
        let (batch, words) = (self.caller.batch, self.words);
        let launch = batch.launch;
        let mut running = lanes;
        while running != 0 {
            let book = &raw const *launch.bindings.addresses as u64;
            let parameters =
                [words.address(), running.into(), book, launch.program.ray_flags.into()];
            // SAFETY: the words start with a query for each lane of a batch, and the traversal needs no scratch.
            unsafe { launch.traversal.call(&batch.worker, parameters) };
            if batch.is_cancelled() {
                return;
            }
            running &= words.lanes_where(query::PHASE, |phase| phase == phase::WAITING);
            if running != 0 {
                self.consider_candidates(running);
            }
        }
        self.finish(lanes);
    }

    fn lanes_of_kind(self, hit: u32, kind: u32) -> Lanes {
        self.words.lanes_where(hit + hit::KIND, |found| found == kind)
    }

    fn lanes_with_flag(self, flag: u32) -> Lanes {
        self.words.lanes_where(query::FLAGS, |flags| flags & flag != 0)
    }

    /// `lanes` must each have this hit.
    fn hit_groups(self, hit: u32, lanes: Lanes) -> Groups<'a> {
        let words = self.words;
        self.look_up(Table::Hit, lanes, |lane| {
            // SAFETY: the traversal has left the addresses of slots here, which running work keeps alive.
            let [instance_offset, primitive] = unsafe {
                let instance = words.pointer(hit + hit::INSTANCE, lane).add(slot::HIT_TABLE_OFFSET);
                [instance, words.pointer(hit + hit::PRIMITIVE, lane)]
                    .map(|word| word.read_unaligned())
            };
            let in_instance =
                (primitive >> slot::GEOMETRY_SHIFT) * words.get(call::HIT_STRIDE, lane);
            instance_offset.wrapping_add(in_instance + words.get(call::HIT_OFFSET, lane))
        })
    }

    fn give_barycentrics(self, hit: u32, attributes: u32, lanes: Lanes) {
        self.words.copy(hit + hit::BARYCENTRICS, attributes, BARYCENTRIC_WORDS, lanes);
        for word in BARYCENTRIC_WORDS..TRIANGLE_ATTRIBUTE_WORDS {
            self.words.fill(attributes + word, lanes, 0);
        }
    }

    fn consider_candidates(self, lanes: Lanes) {
        let groups = self.hit_groups(query::CANDIDATE, lanes);
        let triangles = lanes & self.lanes_of_kind(query::CANDIDATE, hit::TRIANGLE);
        if triangles != 0 {
            self.give_barycentrics(query::CANDIDATE, call::CANDIDATE_ATTRIBUTES, triangles);
            self.judge(&groups, 0, triangles);
        }
        self.run(Stage::Intersection, Table::Hit, &groups, lanes & !triangles);
    }

    /// Commits the candidates, with this many words of attributes, unless their any-hit shaders object.
    pub fn judge(self, groups: &Groups<'a>, attributes: u32, lanes: Lanes) {
        let words = self.words;
        words.fill(call::VERDICT, lanes, verdict::ACCEPT);
        let doubtful =
            words.lanes_where(query::CANDIDATE + hit::IS_OPAQUE, |is_opaque| is_opaque == 0);
        self.run(Stage::AnyHit, Table::Hit, groups, lanes & doubtful);

        let accepted = lanes & words.lanes_where(call::VERDICT, |it| it != verdict::IGNORE);
        words.copy(query::CANDIDATE, query::COMMITTED, hit::WORDS, accepted);
        let attributes = attributes.min(call::ATTRIBUTE_BYTES);
        words.copy(call::CANDIDATE_ATTRIBUTES, call::COMMITTED_ATTRIBUTES, attributes, accepted);
        let would_end = words.lanes_where(call::VERDICT, |it| it == verdict::ACCEPT_AND_END)
            | self.lanes_with_flag(flags::TERMINATE_ON_FIRST_HIT);
        words.fill(query::PHASE, accepted & would_end, phase::DONE);
    }

    fn finish(self, lanes: Lanes) {
        let misses = lanes & self.lanes_of_kind(query::COMMITTED, hit::NONE);
        let hits = lanes & !misses & !self.lanes_with_flag(flags::SKIP_CLOSEST_HIT);
        if hits != 0 {
            let triangles = hits & self.lanes_of_kind(query::COMMITTED, hit::TRIANGLE);
            self.give_barycentrics(query::COMMITTED, call::COMMITTED_ATTRIBUTES, triangles);
            self.run(Stage::ClosestHit, Table::Hit, &self.hit_groups(query::COMMITTED, hits), hits);
        }
        if misses != 0 {
            let groups =
                self.look_up(Table::Miss, misses, |lane| self.words.get(call::INDEX, lane));
            self.run(Stage::Miss, Table::Miss, &groups, misses);
        }
    }
}
