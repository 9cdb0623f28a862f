//! Workloads that are bound by the number of triangles or of draws.

use anyhow::Result;
use cranepipe_harness::{Binding, Gpu, vk};
use glam::{Mat4, Quat, Vec2, Vec3};
use libm::{cosf, sinf};

use super::Job;
use super::assets::{self, Mesh, RGBA8, depth_tested_pass};
use crate::shader;

const SUN: Vec3 = Vec3::new(0.48, 0.8, 0.36);
const MATERIALS: usize = 8;
const DRAWS_PER_MATERIAL: usize = 4;
const DRAWS_PER_PIPELINE: usize = 64;

/// The `Object` block of `object.vert`.
fn object(transform: Mat4, tint: [f32; 4], sun: Vec3) -> Vec<f32> {
    [&transform.to_cols_array()[..], &tint, &sun.extend(0.0).to_array()].concat()
}

/// A terrain of two triangles for each of `quads`, in one draw.
pub fn triangles(gpu: &Gpu, quads: [u32; 2]) -> Result<Job> {
    let terrain = Mesh::new(gpu, quads, Vec2::ONE, |at| {
        let Vec2 { x, y } = (at - 0.5) * Vec2::new(36.0, 22.0);
        Vec3::new(
            x,
            sinf(x * 0.5) * cosf(y * 0.6) * 1.2 + sinf(x * 2.3 + y) * sinf(y * 2.9) * 0.2,
            y,
        )
    })?;
    let (output, pass) = depth_tested_pass(gpu, RGBA8)?;
    let shaders = [shader!("render/object.vert")?, shader!("render/color.frag")?];
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &Mesh::state(&pass))?;
    let constants =
        object(assets::camera(Vec3::new(0.0, 22.0, 16.0), Vec3::Z), [0.6, 0.9, 0.5, 1.0], SUN);
    Job::frame(gpu, output.image(), move |commands| {
        commands.render(&pass, |commands| {
            commands.bind(&pipeline, &[]);
            commands.push_constants(&constants);
            terrain.bind(commands, None);
            terrain.draw(commands, 0..1);
        });
    })
}

/// Small objects, each with a draw and push constants of its own. The texture changes every
/// 4 draws and the pipeline every 64.
pub fn draws(gpu: &Gpu, count: usize) -> Result<Job> {
    let pebble = Mesh::sphere(gpu, [4, 3])?;
    let sampler = assets::linear_sampler(gpu, vk::SamplerAddressMode::REPEAT)?;
    let material = |index: usize| {
        gpu.descriptor_set(&[Binding::texture(
            0,
            &assets::tiled_texture(gpu, RGBA8, 64, index as f32)?,
            &sampler,
        )])
    };
    let materials = (0..MATERIALS).map(material).collect::<Result<Vec<_>>>()?;
    let (output, pass) = depth_tested_pass(gpu, RGBA8)?;
    let pipeline = |fragment| {
        gpu.graphics_pipeline(
            &pass,
            &[shader!("render/object.vert")?, fragment],
            &[&materials[0]],
            &Mesh::state(&pass),
        )
    };
    let pipelines =
        [pipeline(shader!("render/sprite.frag")?)?, pipeline(shader!("render/color.frag")?)?];

    let camera = assets::camera(Vec3::Z * 40.0, Vec3::ZERO);
    let mut random = fastrand::Rng::with_seed(21);
    let mut vector = || Vec3::new(random.f32(), random.f32(), random.f32());
    let objects: Vec<_> = (0..count)
        .map(|_| {
            let place = (vector() - 0.5) * Vec3::new(56.0, 31.0, 10.0);
            let turn = Quat::from_scaled_axis(vector() * 4.0);
            let model = Mat4::from_scale_rotation_translation(Vec3::splat(0.35), turn, place);
            object(
                camera * model,
                (vector() * 0.6 + 0.4).extend(1.0).to_array(),
                turn.inverse() * SUN,
            )
        })
        .collect();
    Job::frame(gpu, output.image(), move |commands| {
        commands.render(&pass, |commands| {
            pebble.bind(commands, None);
            for (index, constants) in objects.iter().enumerate() {
                if index % DRAWS_PER_PIPELINE == 0 {
                    commands.bind(&pipelines[index / DRAWS_PER_PIPELINE % pipelines.len()], &[]);
                }
                if index % DRAWS_PER_MATERIAL == 0 {
                    commands.bind_sets(
                        0,
                        &[&materials[index / DRAWS_PER_MATERIAL % MATERIALS]],
                        &[],
                    );
                }
                commands.push_constants(constants);
                pebble.draw(commands, 0..1);
            }
        });
    })
}
