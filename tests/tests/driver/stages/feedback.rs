//! Transform feedback: the layout of what it writes, full buffers, resuming, and byte-count draws.

use vk::PrimitiveTopology as Topology;

use super::*;

const CAPTURED_NUMBER: &str = "layout(location = 0, xfb_offset = 0) out uint word;
    void main() { word = gl_VertexIndex + 1000 * gl_InstanceIndex; gl_Position = at(gl_VertexIndex + 0.5, 0.5); gl_PointSize = 1; }";

#[test]
fn outputs_are_packed_at_their_offsets_and_gaps_are_left_alone() {
    let vertex = "struct Pair { float narrow; double wide; };
        layout(xfb_buffer = 0, xfb_stride = 56) out;
        layout(location = 0, xfb_offset = 8) out Pair pair;
        layout(location = 2, xfb_offset = 28) out uvec2 array[2];
        layout(location = 4, xfb_offset = 0, component = 2) out uint single;
        layout(location = 5) out uint uncaptured;
        out gl_PerVertex { vec4 gl_Position; layout(xfb_offset = 48) float gl_PointSize; };
        void main() { pair = Pair(1.0, 2.0lf); array = uvec2[](uvec2(3, 4), uvec2(5, 6)); single = 7; uncaptured = 8; gl_PointSize = 9; }";
    let target = Target::new(1);
    let state = target.state(Topology::POINT_LIST);
    let words =
        target.capture(&[shader(VERTEX, vertex)], &state, 30, |commands| commands.draw(0..2, 0..1));
    let high_word = (2.0_f64.to_bits() >> 32) as u32;
    let gap = UNWRITTEN;
    let vertex = [
        7,
        gap,
        1.0_f32.to_bits(),
        gap,
        0,
        high_word,
        gap,
        3,
        4,
        5,
        6,
        gap,
        9.0_f32.to_bits(),
        gap,
    ];
    assert_eq!(words, vertex.repeat(2));
}

#[test]
fn a_primitive_that_does_not_fit_is_left_out_whole() {
    let target = Target::new(1);
    let query = target.gpu.query(QueryKind::Feedback { stream: 0 }).unwrap();
    let state = target.state(Topology::TRIANGLE_STRIP);
    let words = target.capture(&[shader(VERTEX, CAPTURED_NUMBER)], &state, 11, |commands| {
        commands.count(&query, |commands| commands.draw(0..4, 0..3));
    });
    assert_eq!(words, [0, 1, 2, 1, 3, 2, 1000, 1001, 1002]);
    assert_eq!(query.read().unwrap(), [3, 6]);
}

#[test]
fn many_draws_are_captured_in_order_on_any_number_of_threads() {
    at_thread_counts(&[1, 7], || {
        let target = Target::new(1);
        let counts = [50_000, 1, 0, 300, 20_000, 2];
        let state = target.state(Topology::POINT_LIST);
        let words =
            target.capture(&[shader(VERTEX, CAPTURED_NUMBER)], &state, 80_000, |commands| {
                for count in counts {
                    commands.draw(0..count, 0..1);
                }
            });
        assert!(words.into_iter().eq(counts.into_iter().flat_map(|count| 0..count)));
    });
}

#[test]
fn a_capture_resumes_from_its_counter_which_then_sizes_a_draw() {
    let target = Target::new(1);
    let buffer = target.words(8);
    let counter = target.words(1);
    let targets = [FeedbackTarget::new(&buffer).counted_in(&counter)];
    let shaders = [shader(VERTEX, CAPTURED_NUMBER), shader(FRAGMENT, WORD_FRAGMENT)];
    let state = target.state(Topology::POINT_LIST);
    let captured = target.draw(&shaders, &state, |commands| {
        commands.capture(&targets, |commands| commands.draw(5..7, 0..1));
        commands.draw(9..10, 0..1);
    });
    assert_pixels(&captured[0], |x, y| if y == 0 && [5, 6, 9].contains(&x) { x } else { 0 });
    target.draw(&shaders, &state, |commands| {
        commands.resume_capture(&targets, |commands| commands.draw(1..4, 0..1))
    });
    assert_eq!(buffer.read::<u32>()[..6], [5, 6, 1, 2, 3, UNWRITTEN]);
    let redrawn =
        target.draw(&shaders, &state, |commands| commands.draw_byte_count(&counter, 4, 2..3));
    assert_pixels(&redrawn[0], |x, y| if y == 0 && x < 5 { 2000 + x } else { 0 });
}
