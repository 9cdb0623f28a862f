//! The depth bounds, stencil and depth tests, and the function that runs them ahead of shading.

use std::mem::offset_of;

use ash::vk;
use cranepipe_abi::{
    BLOCK_PIXELS, DEPTH_PLANE, OutputConstants, STENCIL_PLANE, Setup, StencilConstants,
};
use cranepipe_format::Numeric;
use cranepipe_ir::{Bool, Builder, Float, Function, Int, Sharing, Typed};

use crate::batch::{Batch, Frame, Packing, Sample};
use crate::{DepthKey, DepthStencilKey, StencilKey};

const STENCIL_MAX: u32 = 0xff;

/// Tests each block that it is given, and leaves only the samples that pass in its coverage.
pub(crate) fn build(key: &DepthStencilKey) -> Function {
    let builder = Builder::new("depth_stencil");
    let frame = Frame {
        builder: &builder,
        packing: Packing::Blocks,
        lanes: BLOCK_PIXELS,
        samples: key.samples,
    };
    let (entries, size) = frame.entries(Sharing::Worker);
    builder.for_range(builder.u32(0), size, frame.step(), |cursor| {
        let batch = Batch::new(frame.primitive(entries, cursor), entries, cursor);
        let centre = batch.centre();
        for index in 0..key.samples {
            let sample = batch.sample(builder.u32(index));
            let depth = batch.depth_at(frame.at_sample(centre, sample.index));
            batch.store_coverage(test(key, &batch, sample, depth, None));
        }
    });
    builder.finish()
}

/// Runs the tests and their writes, and gives the sample with the coverage that is left.
pub(crate) fn test<'b>(
    key: &DepthStencilKey,
    batch: &Batch<'b>,
    sample: Sample<'b>,
    depth: Float<'b>,
    stencil_reference: Option<Int<'b>>,
) -> Sample<'b> {
    let Sample { index, mut is_covered } = sample;
    let depth = key.depth.map(|key| DepthTest::new(key, batch, index, depth));
    let always = batch.frame.builder.bool(true);
    let (is_in_bounds, is_nearer) =
        depth.as_ref().map_or((always, always), |it| (it.is_in_bounds, it.passes));
    is_covered = is_covered & is_in_bounds;
    if let Some(faces) = key.stencil {
        let plane = index + STENCIL_PLANE;
        let old = batch.load(plane);
        let (passes, new) = test_stencil(faces, batch, old, is_nearer, stencil_reference);
        if key.writes_stencil() {
            batch.store(plane, is_covered, new, Some(old));
        }
        is_covered = is_covered & passes;
    }
    is_covered = is_covered & is_nearer;
    if let Some(depth) = depth.filter(|_| key.writes_depth()) {
        batch.store(index + DEPTH_PLANE, is_covered, depth.new, Some(depth.old));
    }
    Sample { index, is_covered }
}

struct DepthTest<'b> {
    old: Int<'b>,
    new: Int<'b>,
    is_in_bounds: Bool<'b>,
    passes: Bool<'b>,
}

impl<'b> DepthTest<'b> {
    fn new(key: DepthKey, batch: &Batch<'b>, sample: Int<'b>, depth: Float<'b>) -> Self {
        let range = batch.primitive.four(offset_of!(Setup, depth_range));
        let depth = depth.clamp(range.get(0), range.get(1));
        let old = batch.load(sample + DEPTH_PLANE);
        let (new, passes) = match key.format.channels[0] {
            Some(channel) if key.format.numeric == Numeric::Unorm => {
                let new = (depth * channel.mask() as f32).round_to_word();
                let old = old & channel.mask();
                (new, compare_integers(key.compare, new, old))
            }
            _ => {
                let old = old.as_float();
                (
                    depth.as_int(),
                    compare(key.compare, depth, old, [Float::lt, Float::le, Float::eq]),
                )
            }
        };
        let mut is_in_bounds = batch.frame.builder.bool(true);
        if key.tests_bounds {
            let stored = Float(old.0, cranepipe_texel::decode(key.format, &[old])[0]);
            let bounds = offset_of!(OutputConstants, depth_bounds);
            let [low, high] = [0, 4].map(|word| batch.frame.constants().load_f32(bounds + word));
            is_in_bounds = stored.ge(low) & stored.le(high);
        }
        Self { old, new, is_in_bounds, passes }
    }
}

fn compare<'b, T: Typed<'b>>(
    op: vk::CompareOp,
    left: T,
    right: T,
    [less, less_or_equal, equal]: [fn(T, T) -> Bool<'b>; 3],
) -> Bool<'b> {
    match op {
        vk::CompareOp::LESS => less(left, right),
        vk::CompareOp::LESS_OR_EQUAL => less_or_equal(left, right),
        vk::CompareOp::GREATER => less(right, left),
        vk::CompareOp::GREATER_OR_EQUAL => less_or_equal(right, left),
        vk::CompareOp::EQUAL => equal(left, right),
        vk::CompareOp::NOT_EQUAL => !equal(left, right),
        _ => left.builder().bool(op == vk::CompareOp::ALWAYS),
    }
}

/// For numbers below 2^31, which the quicker signed comparisons serve.
fn compare_integers<'b>(op: vk::CompareOp, left: Int<'b>, right: Int<'b>) -> Bool<'b> {
    compare(op, left, right, [Int::signed_lt, Int::signed_le, Int::eq])
}

/// Whether the test passes, and the value to store.
fn test_stencil<'b>(
    faces: [StencilKey; 2],
    batch: &Batch<'b>,
    old: Int<'b>,
    passes_depth: Bool<'b>,
    reference: Option<Int<'b>>,
) -> (Bool<'b>, Int<'b>) {
    let is_back_facing = batch.primitive.is_back_facing();
    let constant = |field: usize| {
        let front = offset_of!(OutputConstants, stencil) + field;
        let [front, back] = [front, front + size_of::<StencilConstants>()]
            .map(|at| batch.frame.constants().load_u32(at));
        is_back_facing.select(back, front)
    };
    let reference = reference.unwrap_or_else(|| constant(offset_of!(StencilConstants, reference)))
        & STENCIL_MAX;
    let compare_mask = constant(offset_of!(StencilConstants, compare_mask));
    let apply = |op: vk::StencilOp| match op {
        vk::StencilOp::ZERO => old.0.u32(0),
        vk::StencilOp::REPLACE => reference,
        vk::StencilOp::INCREMENT_AND_CLAMP => (old + 1).signed_min(STENCIL_MAX),
        vk::StencilOp::DECREMENT_AND_CLAMP => (old - 1).signed_max(0),
        vk::StencilOp::INVERT => old ^ STENCIL_MAX,
        vk::StencilOp::INCREMENT_AND_WRAP => (old + 1) & STENCIL_MAX,
        vk::StencilOp::DECREMENT_AND_WRAP => (old - 1) & STENCIL_MAX,
        _ => old,
    };
    let test_face = |face: StencilKey| {
        let passes = compare_integers(face.compare, reference & compare_mask, old & compare_mask);
        (
            passes,
            passes.select(
                passes_depth.select(apply(face.pass), apply(face.depth_fail)),
                apply(face.fail),
            ),
        )
    };
    let (mut passes, mut new) = test_face(faces[0]);
    if faces[0] != faces[1] {
        let back = test_face(faces[1]);
        passes = is_back_facing.select(back.0, passes);
        new = is_back_facing.select(back.1, new);
    }
    (passes, old ^ ((old ^ new) & constant(offset_of!(StencilConstants, write_mask))))
}
