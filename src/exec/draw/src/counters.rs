//! Everything that a query can count.

use std::ops::AddAssign;

use cranepipe_ir::MAX_STREAMS;

/// In the order of the bits of `VkQueryPipelineStatisticFlagBits`.
#[derive(Clone, Copy, Debug)]
pub enum Statistic {
    InputVertices,
    InputPrimitives,
    VertexInvocations,
    GeometryInvocations,
    GeometryPrimitives,
    ClippingInvocations,
    ClippingPrimitives,
    FragmentInvocations,
    ControlPatches,
    EvaluationInvocations,
    ComputeInvocations,
    TaskInvocations,
    MeshInvocations,
}

const STATISTICS: usize = Statistic::MeshInvocations as usize + 1;

/// Totals over some draws, and over all their views. They wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub samples_passed: u64,
    pub statistics: [u64; STATISTICS],
    pub mesh_primitives: u64,
    /// For each stream: the primitives that the last stage made.
    pub generated: [u64; MAX_STREAMS],
    /// Those of them that were made during transform feedback, and those that it had room for.
    pub offered: [u64; MAX_STREAMS],
    pub captured: [u64; MAX_STREAMS],
}

impl Counters {
    #[inline]
    pub fn add(&mut self, statistic: Statistic, count: u64) {
        let total = &mut self.statistics[statistic as usize];
        *total = total.wrapping_add(count);
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        let add = |totals: &mut [u64], more: &[u64]| {
            for (total, &more) in totals.iter_mut().zip(more) {
                *total = total.wrapping_add(more);
            }
        };
        self.samples_passed = self.samples_passed.wrapping_add(other.samples_passed);
        self.mesh_primitives = self.mesh_primitives.wrapping_add(other.mesh_primitives);
        add(&mut self.statistics, &other.statistics);
        add(&mut self.generated, &other.generated);
        add(&mut self.offered, &other.offered);
        add(&mut self.captured, &other.captured);
    }
}
