//! A garden of a million triangles: building its acceleration structure, and tracing rays through it.

use anyhow::Result;
use cranepipe_harness::{
    Binding, Buffer, Commands, DescriptorSet, Geometry, Gpu, Instance, Recording, Shape, Structure,
};
use glam::{Vec2, Vec3};
use libm::{cosf, sinf};

use super::{FULL_HD, Job, assets};
use crate::shader;

pub const PATH_PICTURE: [u32; 2] = [960, 540];
/// `local_size_x` and `local_size_y` in `query.comp`.
const WORKGROUP_SIDE: u32 = 8;
const GROUND_QUADS: [u32; 2] = [400, 400];
const BOULDERS_PER_SIDE: u32 = 10;
const BOULDER_QUADS: [u32; 2] = [68, 50];

/// One mesh. A vertex has a position, a normal and an unused texture coordinate.
#[derive(Default)]
pub struct Garden {
    pub vertices: Vec<[f32; 8]>,
    pub triangles: Vec<[u32; 3]>,
}

impl Garden {
    pub fn new() -> Self {
        let mut garden = Self::default();
        garden.add(GROUND_QUADS, |at| {
            let [x, z] = ((at - 0.5) * 80.0).to_array();
            Vec3::new(x, 0.25 * sinf(0.9 * x) * cosf(0.7 * z), z)
        });
        let mut random = fastrand::Rng::with_seed(19);
        for index in 0..BOULDERS_PER_SIDE * BOULDERS_PER_SIDE {
            let [x, z] = [index % BOULDERS_PER_SIDE, index / BOULDERS_PER_SIDE]
                .map(|step| 2.6 * step as f32 - 13.0 + random.f32());
            let (radius, phase) = (0.6 + 0.6 * random.f32(), 6.0 * random.f32());
            garden.add(BOULDER_QUADS, |at| {
                let outward = assets::on_sphere(Vec2::new(1.0 - at.x, 1.0 - at.y));
                let bumps =
                    sinf(7.0 * outward.x + phase) * sinf(6.0 * outward.y) * sinf(8.0 * outward.z);
                Vec3::new(x, 0.8 * radius, z) + outward * radius * (1.0 + 0.15 * bumps)
            });
        }
        garden
    }

    fn add(&mut self, quads: [u32; 2], surface: impl Fn(Vec2) -> Vec3) {
        let first = self.vertices.len() as u32;
        self.vertices.extend(assets::grid_vertices(quads, Vec2::ONE, surface));
        let triangles = assets::grid_triangles(quads).into_iter();
        self.triangles.extend(triangles.map(|corners| corners.map(|corner| first + corner)));
    }
}

/// The garden on a device, and what `garden.glsl` binds.
struct Stage {
    mesh: Structure,
    set: DescriptorSet,
    picture: Buffer,
}

impl Stage {
    fn new(gpu: &Gpu, [width, height]: [u32; 2]) -> Result<Self> {
        let garden = Garden::new();
        let (vertices, indices) =
            (gpu.buffer_with(&garden.vertices)?, gpu.buffer_with(&garden.triangles)?);
        let stride = size_of_val(&garden.vertices[0]);
        let shape =
            Shape::Triangles { vertices: vertices.clone(), stride, indices: Some(indices.clone()) };
        let mesh = gpu.structure(&[Geometry {
            shape,
            count: garden.triangles.len() as u32,
            is_opaque: true,
        }])?;
        let picture = gpu.buffer(4 * (width * height) as usize)?;
        let set = gpu.descriptor_set(&[
            Binding::structure(0, &gpu.scene(&[Instance::of(&mesh)])?),
            Binding::storage_buffer(1, &vertices),
            Binding::storage_buffer(2, &indices),
            Binding::storage_buffer(3, &picture),
        ])?;
        Ok(Self { mesh, set, picture })
    }

    fn record(&self, gpu: &Gpu, record: impl FnOnce(&mut Commands)) -> Result<Recording> {
        gpu.record(|commands| {
            commands.keep(&self.mesh);
            record(commands);
        })
    }

    fn record_queries(&self, gpu: &Gpu, has_shadows: bool) -> Result<Recording> {
        let shader = shader!("rays/query.comp")?.with_constant(0, u32::from(has_shadows));
        let pipeline = gpu.compute_pipeline(&shader, &[&self.set])?;
        self.record(gpu, |commands| {
            commands.bind(&pipeline, &[&self.set]);
            commands.dispatch([FULL_HD[0] / WORKGROUP_SIDE, FULL_HD[1] / WORKGROUP_SIDE, 1]);
        })
    }

    fn job(self, recording: Recording) -> Job {
        Job {
            step: Box::new(move || recording.submit()),
            output: Box::new(move || Ok(self.picture.read())),
        }
    }
}

/// Its output is a picture of what was built.
pub fn build(gpu: &Gpu) -> Result<Job> {
    let stage = Stage::new(gpu, FULL_HD)?;
    let building = stage.record(gpu, |commands| commands.build(&stage.mesh))?;
    let tracing = stage.record_queries(gpu, false)?;
    Ok(Job {
        step: Box::new(move || building.submit()),
        output: Box::new(move || tracing.submit().map(|()| stage.picture.read())),
    })
}

/// A ray for each pixel, and with `has_shadows` another from what it meets towards the sun.
pub fn queries(gpu: &Gpu, has_shadows: bool) -> Result<Job> {
    let stage = Stage::new(gpu, FULL_HD)?;
    let recording = stage.record_queries(gpu, has_shadows)?;
    Ok(stage.job(recording))
}

pub fn paths(gpu: &Gpu) -> Result<Job> {
    let stage = Stage::new(gpu, PATH_PICTURE)?;
    let shaders =
        [shader!("rays/path.rgen")?, shader!("rays/path.rmiss")?, shader!("rays/path.rchit")?];
    let rays = gpu.ray_pipeline(&shaders.each_ref().map(std::slice::from_ref), &[&stage.set], 1)?;
    let recording = stage.record(gpu, |commands| {
        commands.bind(&rays.pipeline, &[&stage.set]);
        commands.trace_rays(&rays, [PATH_PICTURE[0], PATH_PICTURE[1], 1]);
    })?;
    Ok(stage.job(recording))
}
