//! Shaders that see, at their pixel, the effects of every earlier primitive and of no later one.

use cranepipe_tests::*;

use super::canvas::*;
use super::dynamic_pass::DynamicPass;

/// Small enough for floats to hold the step below exactly.
const MODULUS: u32 = 4093;
/// Any change of order changes the result.
const STEP: &str = "(uint(old) * 31u + uint(color.x)) % 4093u";

struct Patch {
    sides: [u32; 4],
    tag: u32,
}

/// Mostly a few pixels wide and close together, so that one batch of lanes would hold several that
/// overlap, and now and then large.
fn patches() -> Vec<Patch> {
    let mut random = fastrand::Rng::with_seed(7);
    let patch = |_| {
        let [left, top] = [random.u32(58..68), random.u32(58..68)];
        let reach = if random.u8(..16) == 0 { 40 } else { 3 };
        let sides = [left, top, left + random.u32(1..=reach), top + random.u32(1..=reach)];
        Patch { sides, tag: random.u32(1..MODULUS) }
    };
    (0..400).map(patch).collect()
}

fn vertices(canvas: &Canvas, patches: &[Patch]) -> Vec<Vertex> {
    let rectangle = |patch: &Patch| {
        canvas.rectangle(patch.sides.map(|side| side as f32), 0.25, [patch.tag as f32; 4])
    };
    patches.iter().flat_map(rectangle).collect()
}

fn folded(patches: &[Patch], start: u32, [x, y]: [u32; 2]) -> u32 {
    let covers = |patch: &&Patch| {
        let [left, top, right, bottom] = patch.sides;
        (left..right).contains(&x) && (top..bottom).contains(&y)
    };
    patches.iter().filter(covers).fold(start, |old, patch| (old * 31 + patch.tag) % MODULUS)
}

fn in_order(mut layer: Layer<'static>) -> Layer<'static> {
    layer.state.blend_state.flags =
        vk::PipelineColorBlendStateCreateFlags::RASTERIZATION_ORDER_ATTACHMENT_ACCESS_EXT;
    layer.state.depth_stencil.flags =
        vk::PipelineDepthStencilStateCreateFlags::RASTERIZATION_ORDER_ATTACHMENT_DEPTH_ACCESS_EXT;
    layer
}

#[test]
fn a_colour_is_read_in_rasterisation_order() {
    let pass = DynamicPass::new(1);
    let patches = patches();
    let background = pass.layer(pass.whole(0.0, [5.0; 4]), "results[0] = color;");
    let body = format!("float old = subpassLoad(colors[0]).x; results[0] = vec4({STEP});");
    let folding = in_order(pass.layer(vertices(&pass.canvas, &patches), &body));
    assert_red(&pass.draw(&[&[background, folding]]), 0.0, |x, y| {
        Some(folded(&patches, 5, [x as u32, y as u32]).into())
    });
}

#[test]
fn a_depth_is_read_before_its_own_or_any_later_test_writes_it() {
    let pass = DynamicPass::new(1);
    let tested = |depth, body| {
        let mut layer = in_order(pass.layer(pass.whole(depth, [0.0; 4]), body));
        layer.state.depth_stencil.depth_test_enable = vk::TRUE;
        layer
    };
    let appends = "results[0] = subpassLoad(colors[0]) * 16 + subpassLoad(depth).x * 16;";
    let untested = in_order(pass.layer(pass.whole(0.0, [0.0; 4]), appends));
    let layers = [tested(0.25, appends), tested(0.125, appends), untested, tested(0.0625, "")];
    // The three reads, in sixteenths, are the digits.
    assert_red(&pass.draw(&[&layers]), 0.0, |_, _| Some(0x842.into()));
}

#[test]
fn a_draw_that_is_covered_later_is_still_seen_by_one_between() {
    let pass = DynamicPass::new(1);
    let plain = |red| pass.layer(pass.whole(0.0, [red; 4]), "results[0] = color;");
    let body = "gl_FragDepth = subpassLoad(colors[0]).x;";
    let mut reader = in_order(pass.layer(pass.whole(0.0, [0.0; 4]), body));
    reader.state.depth_stencil.depth_test_enable = vk::TRUE;
    pass.draw(&[&[plain(0.375), reader, plain(1.0)]]);
    assert!(Picture::<f32>::read(&pass.depth).pixels.iter().all(|&depth| depth == 0.375));
}

#[test]
fn interlocked_invocations_of_a_pixel_run_one_after_another() {
    for samples in [1, 4] {
        let mut canvas = Canvas::new(SIZE, FLOATS, samples);
        let totals = canvas.gpu.buffer_with(&vec![0u32; (SIZE[0] * SIZE[1]) as usize]).unwrap();
        canvas.set = canvas.gpu.descriptor_set(&[Binding::storage_buffer(0, &totals)]).unwrap();
        // With several samples both triangles of a patch run on its diagonal, so only the one that
        // has the first sample takes a step. The other stores what it loaded.
        let source = format!(
            "#version 450
            #extension GL_ARB_fragment_shader_interlock : require
            layout(pixel_interlock_ordered) in;
            layout(location = 0) flat in vec4 color;
            layout(binding = 0) coherent buffer Totals {{ uint totals[]; }};
            void main() {{
                uint pixel = uint(gl_FragCoord.y) * {width}u + uint(gl_FragCoord.x);
                beginInvocationInterlockARB();
                uint old = totals[pixel];
                totals[pixel] = (gl_SampleMaskIn[0] & 1) != 0 ? {STEP} : old;
                endInvocationInterlockARB();
            }}",
            width = SIZE[0]
        );
        let patches = patches();
        let mut layer = canvas.layer(vertices(&canvas, &patches));
        layer.shaders[1] = glsl(FRAGMENT, &source);
        layer.state.blends[0].color_write_mask = vk::ColorComponentFlags::empty();
        canvas.draw::<[f32; 4]>(&[layer]);
        for (pixel, total) in (0..).zip(totals.read::<u32>()) {
            let place = [pixel % SIZE[0], pixel / SIZE[0]];
            assert_eq!(total, folded(&patches, 0, place), "at {place:?} with {samples} samples");
        }
    }
}
