//! How draws name their vertices and instances, and draws too large for the bins.

use cranepipe_tests::*;

use super::canvas::*;

#[test]
fn long_strips_restart_and_take_the_vertex_offset() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let grid = (0..102 * 151)
        .map(|index| canvas.vertex([(index % 151) as f32, (index / 151) as f32], 0.0, [1.0; 4]));
    let unused = canvas.vertex([0.0; 2], 0.0, [9.0; 4]);
    let mut layer = canvas.additive([unused; 7].into_iter().chain(grid).collect());
    layer.state = layer.state.cull(vk::CullModeFlags::BACK);
    layer.state.topology = vk::PrimitiveTopology::TRIANGLE_STRIP;
    layer.state.primitive_restart = true;
    let row = |row: u16| {
        (0..151)
            .flat_map(move |column| [row * 151 + column, (row + 1) * 151 + column])
            .chain([u16::MAX])
    };
    let indices: Vec<u16> = (0..101).filter(|row| row % 10 != 3).flat_map(row).collect();
    let picture = canvas.draw_with(&[layer], |commands, _| {
        commands
            .bind_index_buffer(&canvas.gpu.buffer_with(&indices).unwrap(), vk::IndexType::UINT16);
        commands.draw_indexed(0..indices.len() as u32, 7, 0..1);
    });
    assert_red(&picture, 0.0, |_, y| Some(f64::from(y as u32 % 10 != 3)));
}

/// Instance `i` is moved to pixel `i`, and its colour is scaled by an attribute.
fn instanced(canvas: &Canvas, vertices: Vec<Vertex>) -> Layer<'static> {
    let mut layer = canvas.additive(vertices);
    layer.state =
        layer.state.vertex_buffer(vk::VertexInputRate::INSTANCE, &[vk::Format::R16G16_UINT]);
    layer.shaders[0] = glsl(
        VERTEX,
        "#version 450
        layout(location = 0) in vec4 position;
        layout(location = 1) in vec4 tint;
        layout(location = 2) in uvec2 scale;
        layout(location = 0) out vec4 color;
        void main() {
            vec2 pixel = vec2(gl_InstanceIndex % 150, gl_InstanceIndex / 150);
            gl_Position = position + vec4(pixel * 2.0 / vec2(150, 101), 0, 0);
            color = tint * scale.y;
        }",
    );
    layer
}

#[test]
fn small_and_large_meshes_are_instanced_directly_and_indirectly() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let tints: Vec<[u16; 2]> = (0..2000).map(|instance| [0, instance]).collect();
    let tints = canvas.gpu.buffer_with(&tints).unwrap();
    for (copies, is_indirect) in [(1, false), (20, false), (1, true)] {
        let layer = instanced(
            &canvas,
            canvas.rectangle([0.0, 0.0, 1.0, 1.0], 0.0, [1.0; 4]).repeat(copies),
        );
        let parameters = canvas.gpu.buffer_with(&[6u32, 1990, 0, 10]).unwrap();
        let picture = canvas.draw_with(&[layer], |commands, layer| {
            commands
                .bind_vertex_buffers(&[&canvas.gpu.buffer_with(&layer.vertices).unwrap(), &tints]);
            if is_indirect {
                let (device, buffer) = commands.raw();
                // SAFETY: the command buffer is recording, and the parameters outlive it.
                unsafe { device.cmd_draw_indirect(buffer, parameters.raw(), 0, 1, 16) };
            } else {
                commands.draw(0..layer.vertices.len() as u32, 10..2000);
            }
        });
        assert_red(&picture, 0.0, |x, y| {
            let instance = y.floor() * 150.0 + x.floor();
            Some(if (10.0..2000.0).contains(&instance) { instance * copies as f64 } else { 0.0 })
        });
    }
}

#[test]
fn a_draw_that_overflows_the_bins_loses_nothing() {
    const COPIES: u32 = 100_000;
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    let layer = canvas.additive(canvas.rectangle([63.0, 10.0, 65.0, 11.0], 0.0, [1.0; 4]));
    let picture = canvas.draw_with(&[layer], |commands, _| {
        (0..COPIES / 2).for_each(|_| commands.draw(0..6, 0..1));
        commands.draw(0..6, 0..COPIES);
    });
    let is_drawn = |x: f64, y: f64| (63.0..65.0).contains(&x) && y == 10.5;
    assert_red(&picture, 0.0, |x, y| {
        Some(if is_drawn(x, y) { 1.5 * f64::from(COPIES) } else { 0.0 })
    });
}

#[test]
fn draws_that_take_turns_between_pipelines_keep_their_push_constants() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let Layer { vertices, state, .. } =
        canvas.additive(canvas.rectangle([0.0, 0.0, 1.0, 1.0], 0.0, [1.0; 4]));
    let header = "#version 450\nlayout(push_constant) uniform Push { uint words[64]; };";
    let vertex = format!(
        "{header} layout(location = 0) in vec4 position;
        layout(location = 1) in vec4 color;
        layout(location = 0) out vec4 tint;
        void main() {{
            tint = color;
            vec2 pixel = vec2(words[0] % 150, words[0] / 150);
            gl_Position = position + vec4(pixel * 2.0 / vec2(150, 101), 0, 0);
        }}"
    );
    let pipelines = [1, 63].map(|word| {
        let fragment = format!(
            "{header} layout(location = 0) in vec4 tint;
            layout(location = 0) out vec4 result;
            void main() {{ result = round(tint) * float(words[{word}]); }}"
        );
        let shaders = [glsl(VERTEX, &vertex), glsl(FRAGMENT, &fragment)];
        canvas.gpu.graphics_pipeline(&canvas.pass, &shaders, &[&canvas.set], &state).unwrap()
    });
    let picture = canvas.draw_with(&[canvas.additive(vertices)], |commands, _| {
        for pixel in 0..1000u32 {
            commands.bind(&pipelines[pixel as usize % 2], &[&canvas.set]);
            if pixel % 10 == 0 {
                commands.push_constants(&[5000 + pixel; 64]);
            }
            commands.push_constants(&[pixel, pixel]);
            commands.draw(0..6, 0..1);
        }
    });
    assert_red(&picture, 0.0, |x, y| {
        Some(f64::from(match y as u32 * 150 + x as u32 {
            1000.. => 0,
            pixel if pixel % 2 == 0 => pixel,
            pixel => 5000 + pixel / 10 * 10,
        }))
    });
}
