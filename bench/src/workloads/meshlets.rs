//! A field of boulders in meshlets. A task shader culls them, and a mesh shader draws the rest.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use cranepipe_harness::{Binding, Gpu, GraphicsState, vk};
use glam::{Vec2, Vec3};
use libm::{cosf, sinf};

use super::assets::{self, SRGB8};
use super::{Job, scene};
use crate::shader;

/// The quads along each side of a meshlet, which then has 64 vertices and 98 triangles.
const MESHLET_SIDE: u32 = 7;
const MESHLETS_AROUND: u32 = 10;
const MESHLETS_UP: u32 = 6;
const BOULDERS_PER_SIDE: u32 = 16;
/// From the middle of the field to its outermost row.
const HALF_SPAN: f32 = 18.0;
/// `GROUP` in `meshlet.glsl`.
const MESHLETS_PER_TASK: u32 = 32;

/// As in `meshlet.glsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Meshlet {
    sphere: [f32; 4],
    cone: [f32; 4],
    first_vertex: u32,
    vertex_count: u32,
    first_triangle: u32,
    triangle_count: u32,
}

/// A mesh in the form that the usual meshlet builders give.
#[derive(Default)]
struct Clusters {
    meshlets: Vec<Meshlet>,
    /// For each meshlet in turn, which of the mesh's vertices it uses.
    vertex_indices: Vec<u32>,
    /// For each meshlet in turn, its triangles as three bytes that count among those vertices.
    triangles: Vec<[u8; 4]>,
}

pub fn meshlets(gpu: &Gpu) -> Result<Job> {
    let quads = [MESHLETS_AROUND * MESHLET_SIDE, MESHLETS_UP * MESHLET_SIDE];
    let vertices = assets::grid_vertices(quads, Vec2::new(2.0, 1.0), boulder);
    let clusters = Clusters::of_grid(&vertices);
    let frame = scene::frame_set(gpu, Vec3::new(4.0, 9.0, 17.0), Vec3::new(0.0, 0.0, 5.0), 2)?;
    let mesh = gpu.descriptor_set(&[
        Binding::storage_buffer(0, &gpu.buffer_with(&clusters.meshlets)?),
        Binding::storage_buffer(
            1,
            &gpu.buffer_with(&scene::scatter(BOULDERS_PER_SIDE, HALF_SPAN))?,
        ),
        Binding::storage_buffer(2, &gpu.buffer_with(&vertices)?),
        Binding::storage_buffer(3, &gpu.buffer_with(&clusters.vertex_indices)?),
        Binding::storage_buffer(4, &gpu.buffer_with(&clusters.triangles)?),
    ])?;

    let (output, pass) = assets::depth_tested_pass(gpu, SRGB8)?;
    let state = GraphicsState::new(&pass).cull(vk::CullModeFlags::BACK);
    let shaders = [
        shader!("stages/meshlet.task")?,
        shader!("stages/meshlet.mesh")?,
        shader!("render/forward.frag")?,
    ];
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[&frame, &mesh], &state)?;
    let tasks_per_boulder = (clusters.meshlets.len() as u32).div_ceil(MESHLETS_PER_TASK);
    Job::frame(gpu, output.image(), move |commands| {
        commands.render(&pass, |commands| {
            commands.bind(&pipeline, &[&frame, &mesh]);
            commands.draw_mesh_tasks([tasks_per_boulder, BOULDERS_PER_SIDE.pow(2), 1]);
        });
    })
}

/// A sphere with lumps.
fn boulder(at: Vec2) -> Vec3 {
    let point = assets::on_sphere(at);
    let lumps = sinf(point.x * 5.0) * sinf(point.y * 4.0 + 1.0) * cosf(point.z * 6.0);
    point * (1.05 + 0.07 * lumps)
}

impl Clusters {
    /// Cuts the boulder's grid of vertices into squares.
    fn of_grid(vertices: &[[f32; 8]]) -> Self {
        let row_length = MESHLETS_AROUND * MESHLET_SIDE + 1;
        let triangles = assets::grid_triangles([MESHLET_SIDE; 2]);
        let mut clusters = Self::default();
        for square in 0..MESHLETS_AROUND * MESHLETS_UP {
            let left = square % MESHLETS_AROUND * MESHLET_SIDE;
            let top = square / MESHLETS_AROUND * MESHLET_SIDE;
            let mut indices = Vec::new();
            for row in top..=top + MESHLET_SIDE {
                indices
                    .extend((left..=left + MESHLET_SIDE).map(|column| row * row_length + column));
            }
            let positions: Vec<Vec3> =
                indices.iter().map(|&index| Vec3::from_slice(&vertices[index as usize])).collect();
            clusters.meshlets.push(Meshlet {
                sphere: bounding_sphere(&positions),
                cone: normal_cone(&positions, &triangles),
                first_vertex: clusters.vertex_indices.len() as u32,
                vertex_count: indices.len() as u32,
                first_triangle: clusters.triangles.len() as u32,
                triangle_count: triangles.len() as u32,
            });
            clusters.vertex_indices.extend(indices);
            for &[first, second, third] in &triangles {
                clusters.triangles.push([first as u8, second as u8, third as u8, 0]);
            }
        }
        clusters
    }
}

fn bounding_sphere(positions: &[Vec3]) -> [f32; 4] {
    let centre = positions.iter().sum::<Vec3>() / positions.len() as f32;
    let radius = positions.iter().map(|position| position.distance(centre)).fold(0.0, f32::max);
    centre.extend(radius).to_array()
}

/// The mean normal, and the sine of the widest angle between it and any triangle's. From a right
/// angle on, some triangle faces every camera, and a sine of 1 keeps the meshlet from being culled.
fn normal_cone(positions: &[Vec3], triangles: &[[u32; 3]]) -> [f32; 4] {
    let normal = |corners: &[u32; 3]| {
        let [first, second, third] = corners.map(|corner| positions[corner as usize]);
        (second - first).cross(third - first).normalize()
    };
    let normals: Vec<Vec3> = triangles.iter().map(normal).collect();
    let axis = normals.iter().sum::<Vec3>().normalize();
    let least_cosine = normals.iter().map(|normal| normal.dot(axis)).fold(1.0, f32::min).max(0.0);
    axis.extend((1.0 - least_cosine * least_cosine).sqrt()).to_array()
}
