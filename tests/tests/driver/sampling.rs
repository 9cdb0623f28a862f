//! Sampling, against the specification's formulas worked in doubles.

use cranepipe_tests::*;
use vk::SamplerAddressMode as Mode;

use crate::tuning::*;

type Color = [f64; 4];

const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;
const RGBA32F: vk::Format = vk::Format::R32G32B32A32_SFLOAT;
const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;
const MODES: [Mode; 4] =
    [Mode::REPEAT, Mode::MIRRORED_REPEAT, Mode::CLAMP_TO_EDGE, Mode::CLAMP_TO_BORDER];

/// Evaluates `expression`, which sees the texture `t` and a `vec4 p`, at each point.
fn evaluate(
    gpu: &TestGpu,
    kind: &str,
    texture: (&ImageView, &Sampler),
    expression: &str,
    points: &[[f32; 4]],
) -> Vec<[f32; 4]> {
    let source = format!(
        "#version 450
        layout(local_size_x = 32) in;
        layout(binding = 0) uniform {kind} t;
        layout(binding = 1) buffer Points {{ vec4 points[]; }};
        void main() {{
            uint index = gl_GlobalInvocationID.x;
            if (index < points.length()) {{
                vec4 p = points[index];
                points[index] = vec4({expression});
            }}
        }}"
    );
    let buffer = gpu.buffer_with(points).unwrap();
    let bindings = [Binding::texture(0, texture.0, texture.1), Binding::storage_buffer(1, &buffer)];
    gpu.dispatch(&glsl(COMPUTE, &source), [points.len().div_ceil(32) as u32, 1, 1], &bindings);
    buffer.read()
}

#[track_caller]
fn assert_near(actual: [f32; 4], expected: Color, tolerance: f64, context: impl std::fmt::Debug) {
    let is_near = actual.iter().zip(expected).all(|(&a, e)| (f64::from(a) - e).abs() <= tolerance);
    assert!(is_near, "{actual:?} is not {expected:?}: {context:?}");
}

/// Random RGBA8 texels, as an image of any of three formats and as a model of it.
struct Texture {
    view: ImageView,
    levels: Vec<([i64; 3], Vec<Color>)>,
}

impl Texture {
    fn new(gpu: &TestGpu, description: &ImageDescription) -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        let image = gpu.image(description).unwrap();
        let level = |level| {
            let vk::Extent3D { width, height, depth } = description.level_extent(level);
            let size = [width, height, depth * description.layers].map(i64::from);
            let bytes: Vec<[u8; 4]> =
                (0..size.iter().product()).map(|_| random.u32(..).to_le_bytes()).collect();
            let mut colors: Vec<Color> =
                bytes.iter().map(|texel| texel.map(|byte| f64::from(byte) / 255.0)).collect();
            if description.format == RGBA32F {
                let floats: Vec<_> =
                    colors.iter().map(|color| color.map(|value| value as f32)).collect();
                image.write_level(COLOR, level, &floats).unwrap();
            } else {
                image.write_level(COLOR, level, &bytes).unwrap();
            }
            if description.format == vk::Format::R8G8B8A8_SRGB {
                for value in colors.iter_mut().flat_map(|color| &mut color[..3]) {
                    *value = if *value <= 0.04045 {
                        *value / 12.92
                    } else {
                        ((*value + 0.055) / 1.055).powf(2.4)
                    };
                }
            }
            (size, colors)
        };
        Self { levels: (0..description.levels).map(level).collect(), view: image.view().unwrap() }
    }

    fn texel(&self, level: usize, mode: Mode, position: [i64; 3], axes: usize) -> Color {
        let (size, texels) = &self.levels[level];
        let mut index = 0;
        for axis in (0..3).rev() {
            let at = position[axis];
            let size = size[axis];
            let wrapped = match mode {
                _ if axis >= axes => at,
                Mode::REPEAT => at.rem_euclid(size),
                Mode::MIRRORED_REPEAT => {
                    at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size))
                }
                Mode::CLAMP_TO_BORDER if !(0..size).contains(&at) => return [0.0; 4],
                _ => at.clamp(0, size - 1),
            };
            index = index * size + wrapped;
        }
        texels[index as usize]
    }

    fn linear(&self, level: usize, mode: Mode, coordinates: &[f32], offset: [i64; 3]) -> Color {
        let mut total = [0.0; 4];
        for corner in 0..1 << coordinates.len() {
            let mut position = offset;
            let mut weight = 1.0;
            for (axis, &coordinate) in coordinates.iter().enumerate() {
                let at = f64::from(coordinate) * self.levels[level].0[axis] as f64 - 0.5;
                let side = corner >> axis & 1;
                position[axis] += at.floor() as i64 + side;
                weight *= if side == 1 { at - at.floor() } else { 1.0 - (at - at.floor()) };
            }
            let texel = self.texel(level, mode, position, coordinates.len());
            total = std::array::from_fn(|index| total[index] + weight * texel[index]);
        }
        total
    }
}

/// Points in [-2, 3) whose coordinates are multiples of 1/256, so that weights are exact.
fn points(count: usize) -> Vec<[f32; 4]> {
    let mut random = fastrand::Rng::with_seed(3);
    (0..count).map(|_| [(); 4].map(|()| random.i32(-512..768) as f32 / 256.0)).collect()
}

#[test]
fn trilinear_filtering_follows_the_formula_in_every_address_mode() {
    at_each_width(|| {
        let gpu = gpu();
        let points = points(200);
        for format in [RGBA8, vk::Format::R8G8B8A8_SRGB, RGBA32F] {
            let texture = Texture::new(&gpu, &ImageDescription::new(format, 7, 5).mipmapped());
            for mode in MODES {
                let sampler = gpu.simple_sampler(vk::Filter::LINEAR, mode).unwrap();
                let expression = "textureLodOffset(t, p.xy, p.z, ivec2(-3, 2))";
                let results =
                    evaluate(&gpu, "sampler2D", (&texture.view, &sampler), expression, &points);
                for (point, result) in points.iter().zip(results) {
                    let lod = f64::from(point[2]).clamp(0.0, 2.0);
                    let [finer, coarser] = [lod.floor(), lod.ceil()]
                        .map(|level| texture.linear(level as usize, mode, &point[..2], [-3, 2, 0]));
                    let expected = std::array::from_fn(|index| {
                        finer[index] + (coarser[index] - finer[index]) * lod.fract()
                    });
                    assert_near(result, expected, 2e-4, (format, mode, point));
                }
            }
        }
    });
}

#[test]
fn volumes_filter_along_all_three_axes() {
    let gpu = gpu();
    let points = points(200);
    let description = ImageDescription {
        view_type: vk::ImageViewType::TYPE_3D,
        extent: [3, 4, 5],
        ..ImageDescription::new(RGBA8, 1, 1)
    };
    let texture = Texture::new(&gpu, &description);
    for mode in MODES {
        let sampler = gpu.simple_sampler(vk::Filter::LINEAR, mode).unwrap();
        let results = evaluate(
            &gpu,
            "sampler3D",
            (&texture.view, &sampler),
            "textureLod(t, p.xyz, 0)",
            &points,
        );
        for (point, result) in points.iter().zip(results) {
            assert_near(result, texture.linear(0, mode, &point[..3], [0; 3]), 2e-4, (mode, point));
        }
    }
}

#[test]
fn nearest_sampling_and_gathering_pick_the_right_texels() {
    let gpu = gpu();
    let points = points(200);
    let description = ImageDescription {
        view_type: vk::ImageViewType::TYPE_2D_ARRAY,
        layers: 3,
        ..ImageDescription::new(RGBA8, 5, 3)
    };
    let texture = Texture::new(&gpu, &description);
    for mode in MODES {
        let sampler = gpu.simple_sampler(vk::Filter::NEAREST, mode).unwrap();
        let [nearest, gathered] =
            ["textureLod(t, p.xyz, 0)", "textureGather(t, p.xyz, 1)"].map(|expression| {
                evaluate(&gpu, "sampler2DArray", (&texture.view, &sampler), expression, &points)
            });
        for (index, &[u, v, layer, _]) in points.iter().enumerate() {
            let layer = layer.round_ties_even().clamp(0.0, 2.0) as i64;
            let at = |x: f32, y: f32| {
                texture.texel(
                    0,
                    mode,
                    [(u * 5.0 + x).floor() as i64, (v * 3.0 + y).floor() as i64, layer],
                    2,
                )
            };
            assert_near(nearest[index], at(0.0, 0.0), 1e-6, (mode, u, v));
            let corners = [(-0.5, 0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, -0.5)];
            assert_near(gathered[index], corners.map(|(x, y)| at(x, y)[1]), 1e-6, (mode, u, v));
        }
    }
}

#[test]
fn a_cube_is_seamless() {
    // Each texel holds its own position on the cube, so filtering must give back the direction.
    const SIZE: u32 = 16;
    let gpu = gpu();
    let texel = |index: u32| {
        let [s, t] = [index % SIZE, index / SIZE % SIZE]
            .map(|at| (at as f32 + 0.5) * 2.0 / SIZE as f32 - 1.0);
        let faces = [
            [1.0, -t, -s],
            [-1.0, -t, s],
            [s, 1.0, t],
            [s, -1.0, -t],
            [s, -t, 1.0],
            [-s, -t, -1.0],
        ];
        let [x, y, z] = faces[(index / SIZE / SIZE) as usize];
        [x, y, z, 1.0]
    };
    let description = ImageDescription {
        view_type: vk::ImageViewType::CUBE,
        layers: 6,
        ..ImageDescription::new(RGBA32F, SIZE, SIZE)
    };
    let texels: Vec<[f32; 4]> = (0..6 * SIZE * SIZE).map(texel).collect();
    let view = gpu.image_with(&description, &texels).unwrap().view().unwrap();
    let sampler = gpu.simple_sampler(vk::Filter::LINEAR, Mode::REPEAT).unwrap();
    let mut on_edges = Vec::new();
    for (axis, signs, along) in
        (0..3 * 4 * 2).map(|index| (index % 3, index / 3 % 4, [-0.6, 0.3][index / 12]))
    {
        let mut direction = [along, [1.0, -1.0][signs & 1], [1.0, -1.0][signs >> 1], 1.0];
        direction[..3].rotate_right(axis);
        on_edges.push(direction);
    }
    let results =
        evaluate(&gpu, "samplerCube", (&view, &sampler), "textureLod(t, p.xyz, 0)", &on_edges);
    for (direction, result) in on_edges.iter().zip(results) {
        // On an edge, half of the weight lies half a texel inside each face.
        let pulled_in = |value: f32| {
            f64::from(if value.abs() == 1.0 { value * (1.0 - 0.5 / SIZE as f32) } else { value })
        };
        let [x, y, z, _] = direction.map(pulled_in);
        assert_near(result, [x, y, z, 1.0], 2e-3, direction);
    }
}

#[test]
fn gradients_choose_the_level_and_anisotropy_keeps_it_fine() {
    let gpu = gpu();
    let image = gpu.image(&ImageDescription::new(RGBA32F, 64, 64).mipmapped()).unwrap();
    for level in 0..7 {
        image.write_level(COLOR, level, &vec![[level as f32; 4]; 64 * 64]).unwrap();
    }
    let view = image.view().unwrap();
    let linear = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .max_lod(vk::LOD_CLAMP_NONE);
    let footprints = [[0.5, 0.5], [2.0, 1.0], [3.0, 6.0], [32.0, 2.0], [1000.0, 1000.0]];
    let points = footprints.map(|[x, y]| [x, y, 0.0, 0.0]);
    for limit in [1.0, 4.0] {
        let sampler =
            gpu.sampler(&linear.anisotropy_enable(limit > 1.0).max_anisotropy(limit)).unwrap();
        let expression = "textureGrad(t, vec2(0.3), vec2(p.x, 0) / 64, vec2(0, p.y) / 64)";
        for ([x, y], result) in footprints.into_iter().zip(evaluate(
            &gpu,
            "sampler2D",
            (&view, &sampler),
            expression,
            &points,
        )) {
            let lod = (x.max(y) / limit).max(x.min(y)).log2().clamp(0.0, 6.0);
            assert_near(result, [lod.into(); 4], 0.01, (x, y, limit));
        }
    }
}

#[test]
fn depth_is_compared_before_it_is_filtered() {
    let gpu = gpu();
    let image =
        gpu.image_with(&ImageDescription::new(vk::Format::D16_UNORM, 2, 1), &[0x4000u16, 0xffff]);
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .compare_enable(true)
        .compare_op(vk::CompareOp::LESS_OR_EQUAL);
    let view = image.unwrap().view().unwrap();
    let sampler = gpu.sampler(&info).unwrap();
    // The last reference is clamped to one.
    let points = [0.1, 0.5, 2.0].map(|reference| [0.375, 0.5, reference, 0.0]);
    let results =
        evaluate(&gpu, "sampler2DShadow", (&view, &sampler), "textureLod(t, p.xyz, 0)", &points);
    assert_eq!(results, [[1.0; 4], [0.25; 4], [0.25; 4]]);
}

#[test]
fn a_minimum_filter_ignores_texels_without_weight() {
    let gpu = gpu();
    let image =
        gpu.image_with(&ImageDescription::new(vk::Format::R32_SFLOAT, 3, 1), &[5.0f32, 7.0, 1.0]);
    let mut reduction =
        vk::SamplerReductionModeCreateInfo::default().reduction_mode(vk::SamplerReductionMode::MIN);
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR);
    let (view, sampler) =
        (image.unwrap().view().unwrap(), gpu.sampler(&info.push_next(&mut reduction)).unwrap());
    let points = [0.4, 0.5, 0.6].map(|u| [u, 0.5, 0.0, 0.0]);
    let results =
        evaluate(&gpu, "sampler2D", (&view, &sampler), "textureLod(t, p.xy, 0).r", &points);
    assert_eq!(results, [[5.0; 4], [7.0; 4], [1.0; 4]]);
}

#[test]
fn a_custom_border_colour_is_filtered_with_the_edge() {
    let gpu = gpu();
    let image = gpu.image_with(&ImageDescription::new(RGBA32F, 1, 1), &[[1.0f32; 4]]).unwrap();
    let mut border = vk::SamplerCustomBorderColorCreateInfoEXT::default()
        .custom_border_color(vk::ClearColorValue { float32: [3.0, -1.0, 0.5, 0.0] })
        .format(RGBA32F);
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .address_mode_u(Mode::CLAMP_TO_BORDER)
        .border_color(vk::BorderColor::FLOAT_CUSTOM_EXT);
    let (view, sampler) =
        (image.view().unwrap(), gpu.sampler(&info.push_next(&mut border)).unwrap());
    let points = [-3.0, 0.5, 1.0].map(|u| [u, 0.5, 0.0, 0.0]);
    let results = evaluate(&gpu, "sampler2D", (&view, &sampler), "textureLod(t, p.xy, 0)", &points);
    assert_eq!(results, [[3.0, -1.0, 0.5, 0.0], [1.0; 4], [2.0, 0.0, 0.75, 0.5]]);
}

#[test]
fn wild_coordinates_read_only_the_image() {
    let gpu = gpu();
    let wild = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e38, -3e9, 0.0, -1e-30];
    let points: Vec<_> = (0..7 * 7 * 7)
        .map(|index| [index, index / 7, index / 49, index / 3].map(|at| wild[at % 7]))
        .collect();
    for (view_type, kind, layers, expression) in [
        (
            vk::ImageViewType::TYPE_2D_ARRAY,
            "sampler2DArray",
            2,
            "textureLodOffset(t, p.xyz, p.w, ivec2(7))",
        ),
        (vk::ImageViewType::CUBE_ARRAY, "samplerCubeArray", 12, "textureGrad(t, p, p.wzy, p.yxw)"),
    ] {
        let image = gpu
            .image(&ImageDescription {
                view_type,
                layers,
                ..ImageDescription::new(RGBA8, 6, 6).mipmapped()
            })
            .unwrap();
        let white = vk::ClearValue { color: vk::ClearColorValue { float32: [1.0; 4] } };
        gpu.run(|commands| commands.clear_image(&image, white)).unwrap();
        for (filter, mode) in [vk::Filter::NEAREST, vk::Filter::LINEAR]
            .into_iter()
            .flat_map(|filter| MODES[..3].iter().map(move |&mode| (filter, mode)))
        {
            let sampler = gpu.simple_sampler(filter, mode).unwrap();
            let results =
                evaluate(&gpu, kind, (&image.view().unwrap(), &sampler), expression, &points);
            assert!(results.iter().all(|&result| result == [1.0; 4]), "{kind} {filter:?} {mode:?}");
        }
    }
}

#[test]
fn a_compressed_image_is_sampled_through_a_swizzle() {
    let gpu = gpu();
    // Red and blue as the end points, and the second of them in the first texel alone.
    let block: [u16; 4] = [0xf800, 0x001f, 1, 0];
    let image = gpu
        .image_with(&ImageDescription::new(vk::Format::BC1_RGB_UNORM_BLOCK, 3, 2), &block)
        .unwrap();
    let swizzle = vk::ComponentMapping {
        r: vk::ComponentSwizzle::B,
        g: vk::ComponentSwizzle::ONE,
        b: vk::ComponentSwizzle::R,
        ..Default::default()
    };
    let view = image.view_with(|info| info.components(swizzle)).unwrap();
    let sampler = gpu.simple_sampler(vk::Filter::NEAREST, Mode::REPEAT).unwrap();
    let results = evaluate(
        &gpu,
        "sampler2D",
        (&view, &sampler),
        "texelFetch(t, ivec2(p), 0)",
        &[[0.0; 4], [2.0, 1.0, 0.0, 0.0]],
    );
    assert_eq!(results, [[1.0, 1.0, 0.0, 1.0], [0.0, 1.0, 1.0, 1.0]]);
}

#[test]
fn a_tuned_shader_samples_the_same_bits_everywhere() {
    assert_tuning_keeps_the_bits(&[TUNED_COMPUTE], || {
        let gpu = gpu();
        let texture = Texture::new(&gpu, &ImageDescription::new(RGBA8, 61, 37).mipmapped());
        let sampler = gpu.simple_sampler(vk::Filter::LINEAR, Mode::REPEAT).unwrap();
        let expression = "textureGrad(t, p.xy / 3, p.zw / 20, p.wx / 30)";
        let results =
            evaluate(&gpu, "sampler2D", (&texture.view, &sampler), expression, &points(4096));
        bytemuck::cast_slice(&results).to_vec()
    });
}

#[test]
fn magnified_images_give_the_same_bits_with_and_without_wide_permutes() {
    assert_tuning_keeps_the_bits(&[TUNED_BLOCKS], || {
        let gpu = gpu();
        let mut random = fastrand::Rng::with_seed(11);
        let bytes: Vec<u8> = (0..97 * 45 * 16).map(|_| random.u8(..) & 0xbb).collect();
        let textures = [
            (vk::Format::R8_UNORM, vk::Filter::LINEAR, Mode::REPEAT),
            (vk::Format::R16_UNORM, vk::Filter::NEAREST, Mode::CLAMP_TO_BORDER),
            (RGBA8, vk::Filter::LINEAR, Mode::MIRRORED_REPEAT),
            (vk::Format::R16G16B16A16_SFLOAT, vk::Filter::LINEAR, Mode::CLAMP_TO_EDGE),
            (RGBA32F, vk::Filter::NEAREST, Mode::REPEAT),
        ];
        let bind = |(number, (format, filter, mode))| {
            let image = gpu.image_with(&ImageDescription::new(format, 97, 45), &bytes).unwrap();
            Binding::texture(
                number,
                &image.view().unwrap(),
                &gpu.simple_sampler(filter, mode).unwrap(),
            )
        };
        let bindings: Vec<_> = (0..).zip(textures).map(bind).collect();
        // The scale runs from much less than a texel a pixel to more, mirrored and sheared.
        let fragment = glsl(
            FRAGMENT,
            "#version 450
            layout(binding = 0) uniform sampler2D a;
            layout(binding = 1) uniform sampler2D b;
            layout(binding = 2) uniform sampler2D c;
            layout(binding = 3) uniform sampler2D d;
            layout(binding = 4) uniform sampler2D e;
            layout(location = 0) in vec2 uv;
            layout(location = 0) out vec4 color;
            void main() {
                vec2 at = (uv - 0.5) * (uv - 0.5) * vec2(14, 20) + uv.yx * 0.7 - 0.5;
                color = texture(a, at) + texture(b, at) + texture(c, at) + texture(d, at)
                    + texture(e, at) + textureGather(c, at, 2);
            }",
        );
        bytemuck::cast_slice(&gpu.shade(&fragment, [1024, 768], &bindings).pixels).to_vec()
    });
}
