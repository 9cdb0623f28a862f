//! Geometry shaders: what they are given, and where what they emit is drawn.

use vk::PrimitiveTopology as Topology;

use super::*;

#[test]
fn each_topology_gives_the_vertices_that_the_specification_lists() {
    let cases: [(Topology, &str, u32, &[u32]); 7] = [
        (Topology::LINE_STRIP, "lines", 3, &[0, 1, 1, 2]),
        (Topology::TRIANGLE_STRIP, "triangles", 5, &[0, 1, 2, 1, 3, 2, 2, 3, 4]),
        (Topology::TRIANGLE_FAN, "triangles", 4, &[1, 2, 0, 2, 3, 0]),
        (Topology::LINE_LIST_WITH_ADJACENCY, "lines_adjacency", 9, &[0, 1, 2, 3, 4, 5, 6, 7]),
        (Topology::LINE_STRIP_WITH_ADJACENCY, "lines_adjacency", 5, &[0, 1, 2, 3, 1, 2, 3, 4]),
        (Topology::TRIANGLE_LIST_WITH_ADJACENCY, "triangles_adjacency", 7, &[0, 1, 2, 3, 4, 5]),
        (
            Topology::TRIANGLE_STRIP_WITH_ADJACENCY,
            "triangles_adjacency",
            8,
            &[0, 1, 2, 6, 4, 3, 2, 5, 6, 7, 4, 0],
        ),
    ];
    let target = Target::new(1);
    for (topology, input, count, expected) in cases {
        let echo = format!(
            "layout({input}) in; layout(points, max_vertices = 6) out;
            layout(location = 0) in uint number[];
            layout(location = 0, xfb_offset = 0) out uint word;
            void main() {{ for (int i = 0; i < number.length(); i++) {{ word = number[i]; gl_PointSize = 1; EmitVertex(); }} }}"
        );
        let shaders = [shader(VERTEX, NUMBERED_VERTEX), shader(GEOMETRY, &echo)];
        let words = target.capture(&shaders, &target.state(topology), 64, |commands| {
            commands.draw(0..count, 0..1)
        });
        assert_eq!(words, expected, "{topology:?}");
    }
}

#[test]
fn vertices_come_in_order_of_instance_primitive_and_invocation_at_any_width() {
    assert_same_bits_everywhere(|| {
        let geometry = "layout(points, invocations = 3) in; layout(points, max_vertices = 4) out;
            layout(location = 0) in uint number[];
            layout(location = 0, xfb_offset = 0) out uvec3 words;
            void main() {
                for (uint i = 0; i < (number[0] + gl_InvocationID) % 5; i++) {
                    words = uvec3(number[0], gl_PrimitiveIDIn, gl_InvocationID * 10 + i);
                    gl_PointSize = 1;
                    EmitVertex();
                }
            }";
        let target = Target::new(1);
        let shaders = [shader(VERTEX, NUMBERED_VERTEX), shader(GEOMETRY, geometry)];
        let mut bytes = Vec::new();
        for (vertices, instances) in [(3000, 2), (7, 300)] {
            let mut expected = Vec::new();
            for (instance, vertex) in (0..instances)
                .flat_map(|instance| (0..vertices).map(move |vertex| (instance, vertex)))
            {
                let number = vertex + 1000 * instance;
                for invocation in 0..3 {
                    expected.extend(
                        (0..(number + invocation) % 5)
                            .flat_map(|i| [number, vertex, invocation * 10 + i]),
                    );
                }
            }
            let state = target.state(Topology::POINT_LIST);
            let words = target.capture(&shaders, &state, 1 << 17, |commands| {
                commands.draw(0..vertices, 0..instances)
            });
            assert!(words == expected);
            bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
        }
        bytes
    });
}

#[test]
fn a_strip_goes_to_the_layer_and_viewport_and_with_the_id_that_its_shader_chooses() {
    let geometry =
        "layout(points, invocations = 2) in; layout(triangle_strip, max_vertices = 4) out;
        void main() {
            for (int corner = 0; corner < 4; corner++) {
                gl_Position = at(32 * (corner & 1), 16 * (corner >> 1));
                gl_Layer = gl_PrimitiveIDIn;
                gl_ViewportIndex = gl_InvocationID;
                gl_PrimitiveID = 5 + 2 * gl_PrimitiveIDIn + gl_InvocationID;
                EmitVertex();
            }
        }";
    let fragment = "layout(location = 0) out uint result;
        void main() { result = gl_PrimitiveID + 100 * gl_Layer + 1000 * gl_ViewportIndex; }";
    let target = Target::new(3);
    let mut state = target.state(Topology::POINT_LIST);
    let left = vk::Viewport { width: 16.0, ..state.viewports[0] };
    state.viewports = vec![left, vk::Viewport { x: 16.0, ..left }];
    state.scissors = state.scissors.repeat(2);
    let shaders =
        [shader(VERTEX, NUMBERED_VERTEX), shader(GEOMETRY, geometry), shader(FRAGMENT, fragment)];
    let layers = target.draw(&shaders, &state, |commands| commands.draw(0..3, 0..1));
    for (layer, picture) in (0..).zip(&layers) {
        assert_pixels(picture, |x, y| if y < 16 { 5 + 102 * layer + 1001 * (x / 16) } else { 0 });
    }
}

#[test]
fn a_missing_layer_drops_the_primitive_unless_there_is_only_one() {
    let geometry = "layout(points) in; layout(points, max_vertices = 1) out;
        void main() { gl_Position = at(0.5, 0.5); gl_PointSize = 1; gl_Layer = 7; EmitVertex(); }";
    let fragment = "layout(location = 0) out uint result; void main() { result = gl_Layer; }";
    let shaders =
        [shader(VERTEX, NUMBERED_VERTEX), shader(GEOMETRY, geometry), shader(FRAGMENT, fragment)];
    for (layers, corner) in [(1, 7), (2, 0)] {
        let target = Target::new(layers);
        let state = target.state(Topology::POINT_LIST);
        for picture in target.draw(&shaders, &state, |commands| commands.draw(0..1, 0..1)) {
            assert_pixels(&picture, |x, y| if x + y == 0 { corner } else { 0 });
        }
    }
}

/// Draws the point (1.5, 0.5) for stream 0, after two others for stream 2.
const TWO_STREAMS: &str = "layout(points) in; layout(points, max_vertices = 3) out;
    layout(location = 0, stream = 0, xfb_buffer = 0, xfb_offset = 0) out uint word;
    layout(location = 1, stream = 2, xfb_buffer = 1, xfb_offset = 0) out uint other;
    void main() {
        for (int i = 0; i < 2; i++) {
            gl_Position = at(i + 0.5, 2.5); gl_PointSize = 1; word = 9; other = 20 + i; EmitStreamVertex(2);
        }
        gl_Position = at(1.5, 0.5); gl_PointSize = 1; word = 7; EmitStreamVertex(0);
    }";

#[test]
fn each_stream_is_captured_and_counted_apart_and_only_one_is_drawn() {
    let target = Target::new(1);
    let shaders = [
        shader(VERTEX, NUMBERED_VERTEX),
        shader(GEOMETRY, TWO_STREAMS),
        shader(FRAGMENT, WORD_FRAGMENT),
    ];
    let buffers = [target.words(4), target.words(5)];
    let kinds = [QueryKind::Feedback { stream: 2 }, QueryKind::PrimitivesGenerated { stream: 0 }];
    let queries = kinds.map(|kind| target.gpu.query(kind).unwrap());
    let layers = target.draw(&shaders, &target.state(Topology::POINT_LIST), |commands| {
        let targets = buffers.each_ref().map(FeedbackTarget::new);
        let draw = |commands: &mut Commands| {
            commands.capture(&targets, |commands| commands.draw(0..3, 0..1))
        };
        commands.count(&queries[0], |commands| commands.count(&queries[1], draw));
    });
    assert_eq!(buffers[0].read::<u32>(), [7, 7, 7, UNWRITTEN]);
    assert_eq!(buffers[1].read::<u32>(), [20, 21, 20, 21, 20]);
    assert_eq!(queries.map(|query| query.read().unwrap()), [vec![5, 6], vec![3]]);
    assert_pixels(&layers[0], |x, y| if (x, y) == (1, 0) { 7 } else { 0 });
}

#[test]
fn without_a_geometry_shader_only_stream_zero_has_anything_to_draw() {
    let vertex = "layout(location = 0) out uint word;
        void main() { gl_Position = at(0.5, 0.5); gl_PointSize = 1; word = 7; }";
    let shaders = [shader(VERTEX, vertex), shader(FRAGMENT, WORD_FRAGMENT)];
    let target = Target::new(1);
    for (rasterization_stream, expected) in [(0, 7), (1, 0)] {
        let state = GraphicsState { rasterization_stream, ..target.state(Topology::POINT_LIST) };
        let layers = target.draw(&shaders, &state, |commands| commands.draw(0..1, 0..1));
        assert_eq!(layers[0].at(0, 0), expected);
    }
}
