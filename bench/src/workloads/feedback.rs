//! A fountain of particles, which a vertex shader moves through transform feedback and another draws.

use std::f32::consts::TAU;

use anyhow::Result;
use cranepipe_harness::{Attachment, FeedbackTarget, Gpu, GraphicsState, Pass, vk};
use glam::{Vec2, Vec3};

use super::assets::{self, RGBA8};
use super::{FULL_HD, Job};
use crate::shader;

const PARTICLES: u32 = 500_000;
const TIME_STEP: f32 = 1.0 / 60.0;
const GRAVITY: f32 = 9.81;
/// A particle's width on the screen at a distance of one metre. Most are about 30 metres away.
const PIXELS_AT_ONE_METRE: f32 = 90.0;
const NIGHT: [f32; 4] = [0.02, 0.02, 0.06, 1.0];

/// As in `particle.glsl`.
type Particle = [[f32; 4]; 2];

/// Every frame starts from the same particles, so that each gives the same picture.
pub fn fountain(gpu: &Gpu) -> Result<Job> {
    let before = gpu.buffer_with(&particles_in_flight())?;
    let after = gpu.buffer(before.size())?;
    let counter = gpu.buffer(size_of::<u32>())?;
    let targets = [FeedbackTarget::new(&after).counted_in(&counter)];

    let update_pass = gpu.pass(&[], None)?;
    let mut state = point_state(&update_pass);
    state.rasterization.rasterizer_discard_enable = vk::TRUE;
    let update =
        gpu.graphics_pipeline(&update_pass, &[shader!("stages/simulate.vert")?], &[], &state)?;

    let output = assets::target(gpu, RGBA8, FULL_HD)?;
    let pass = gpu.pass(&[Attachment::clear(&output, NIGHT)], None)?;
    let mut state =
        point_state(&pass).blend(vk::BlendFactor::SRC_ALPHA, vk::BlendFactor::ONE_MINUS_SRC_ALPHA);
    state.blends[0].src_alpha_blend_factor = vk::BlendFactor::ONE;
    let shaders = [shader!("stages/spark.vert")?, shader!("stages/spark.frag")?];
    let sparks = gpu.graphics_pipeline(&pass, &shaders, &[], &state)?;
    let camera = assets::camera(Vec3::new(0.0, 10.0, 28.0), Vec3::new(0.0, 2.5, 0.0));
    let constants = [&camera.to_cols_array()[..], &[PIXELS_AT_ONE_METRE]].concat();

    Job::frame(gpu, output.image(), move |commands| {
        commands.render(&update_pass, |commands| {
            commands.bind(&update, &[]);
            commands.push_constants(&[TIME_STEP]);
            commands.bind_vertex_buffers(&[&before]);
            commands.capture(&targets, |commands| commands.draw(0..PARTICLES, 0..1));
        });
        commands.render(&pass, |commands| {
            commands.bind(&sparks, &[]);
            commands.push_constants(&constants);
            commands.bind_vertex_buffers(&[&after]);
            commands.draw_byte_count(&counter, size_of::<Particle>() as u32, 0..1);
        });
    })
}

fn point_state(pass: &Pass) -> GraphicsState<'static> {
    GraphicsState { topology: vk::PrimitiveTopology::POINT_LIST, ..GraphicsState::new(pass) }
        .vertex_buffer(vk::VertexInputRate::VERTEX, &[vk::Format::R32G32B32A32_SFLOAT; 2])
}

/// The fountain some time after it began: each particle is part of the way along its arc, or along
/// a lower one after a bounce.
fn particles_in_flight() -> Vec<Particle> {
    let mut random = fastrand::Rng::with_seed(24);
    let mut particles = Vec::new();
    for _ in 0..PARTICLES {
        let heading = random.f32() * TAU;
        let drift = Vec2::from_angle(heading) * (2.0 + 3.0 * random.f32());
        let mut launch = 12.0 + 3.0 * random.f32();
        let first_flight = 2.0 * launch / GRAVITY;
        let life = first_flight * (1.1 + 0.4 * random.f32());
        let age = life * random.f32();
        let mut aloft = age;
        if age > first_flight {
            aloft -= first_flight;
            launch *= 0.5;
        }
        let height = (launch - 0.5 * GRAVITY * aloft) * aloft;
        let climb = launch - GRAVITY * aloft;
        particles
            .push([[drift.x * age, height, drift.y * age, age], [drift.x, climb, drift.y, life]]);
    }
    particles
}
