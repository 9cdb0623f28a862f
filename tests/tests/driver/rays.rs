//! Acceleration structures, ray queries and ray-tracing pipelines.

mod faults;
mod pipelines;
mod queries;

use bytemuck::{Pod, Zeroable};
use cranepipe_tests::*;
use fastrand::Rng;
use glam::Vec3;
use vk::ShaderStageFlags as Stage;

type Triangle = [[f32; 3]; 3];

const MISS: u32 = u32::MAX;

/// As in [`PRELUDE`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Ray {
    origin: [f32; 3],
    near: f32,
    direction: [f32; 3],
    far: f32,
}

impl Ray {
    fn new(origin: Vec3, direction: Vec3) -> Self {
        Self { origin: origin.into(), near: 0.0, direction: direction.into(), far: 1000.0 }
    }

    /// Down the z axis, from 5 above this point.
    fn onto(x: f32, y: f32) -> Self {
        Self::new(Vec3::new(x, y, 5.0), Vec3::NEG_Z)
    }
}

/// Each ray gives four words.
const PRELUDE: &str = "#version 460
#extension GL_GOOGLE_cpp_style_line_directive : require
#extension GL_EXT_ray_query : enable
#extension GL_EXT_ray_tracing : enable
struct Ray { vec3 origin; float near; vec3 direction; float far; };
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) readonly buffer Rays { Ray rays[]; };
layout(binding = 2) buffer Results { uvec4 results[]; };
#define RAY(i) rays[i].origin, rays[i].near, rays[i].direction, rays[i].far
";

/// Gives the instance, the primitive, the distance and whether the face is the front one.
const CLOSEST_HIT: &str = "layout(local_size_x = 32) in;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= rays.length()) return;
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, gl_RayFlagsOpaqueEXT, 1, RAY(i));
    while (rayQueryProceedEXT(query)) {}
    results[i] = rayQueryGetIntersectionTypeEXT(query, true) == 0 ? uvec4(~0u) : uvec4(
        rayQueryGetIntersectionInstanceIdEXT(query, true),
        rayQueryGetIntersectionPrimitiveIndexEXT(query, true),
        floatBitsToUint(rayQueryGetIntersectionTEXT(query, true)),
        rayQueryGetIntersectionFrontFaceEXT(query, true));
}";

/// Gives the number of candidates, and a hash of their order.
const EVERY_CANDIDATE: &str = "layout(local_size_x = 32) in;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= rays.length()) return;
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, gl_RayFlagsNoOpaqueEXT, 1, RAY(i));
    uvec4 seen = uvec4(0);
    while (rayQueryProceedEXT(query)) {
        seen.x++;
        seen.y = seen.y * 31 + rayQueryGetIntersectionInstanceIdEXT(query, false) * 1000
            + rayQueryGetIntersectionPrimitiveIndexEXT(query, false);
    }
    results[i] = seen;
}";

#[track_caller]
fn shader(stage: Stage, text: &str) -> Shader {
    let text = format!("{PRELUDE}#line 1 \"rays.glsl\"\n{text}");
    compile(Source { arguments: &["-g"], ..Source::glsl(stage, &text).target("vulkan1.2") })
}

fn geometry(gpu: &Gpu, triangles: &[Triangle]) -> Geometry {
    let vertices = gpu.buffer_with(triangles).unwrap();
    let shape = Shape::Triangles { vertices, stride: size_of::<[f32; 3]>(), indices: None };
    Geometry { shape, count: triangles.len() as u32, is_opaque: false }
}

fn mesh(gpu: &Gpu, triangles: &[Triangle]) -> Structure {
    gpu.structure(&[geometry(gpu, triangles)]).unwrap()
}

/// Flat in the plane z = 0, around the point (x, 0).
fn triangle_at(x: f32) -> Triangle {
    [[x - 0.4, -0.4, 0.0], [x + 0.4, -0.4, 0.0], [x, 0.4, 0.0]]
}

fn random_point(random: &mut Rng, reach: f32) -> Vec3 {
    Vec3::from([(); 3].map(|()| (2.0 * random.f32() - 1.0) * reach))
}

fn random_triangles(random: &mut Rng, count: usize) -> Vec<Triangle> {
    let triangle = |_| {
        let (centre, size) = (random_point(random, 1.0), [0.05, 0.1, 0.2, 0.6][random.usize(..4)]);
        [(); 3].map(|()| (centre + random_point(random, size)).into())
    };
    (0..count).map(triangle).collect()
}

/// The first half start together and stay close, and the others scatter.
fn random_rays(random: &mut Rng, count: usize) -> Vec<Ray> {
    let eye = random_point(random, 1.0).normalize() * 6.0;
    let mut aim = Vec3::ZERO;
    let ray = |index: usize| {
        if index.is_multiple_of(32) {
            aim = random_point(random, 1.0);
        }
        if index < count / 2 {
            return Ray::new(eye, aim + random_point(random, 0.15) - eye);
        }
        let ray = Ray::new(random_point(random, 2.0), random_point(random, 1.0));
        Ray { near: random.f32() * 0.3, far: 0.5 + random.f32() * 6.0, ..ray }
    };
    (0..count).map(ray).collect()
}

/// What [`PRELUDE`] binds.
struct Rig<'a> {
    gpu: &'a Gpu,
    set: DescriptorSet,
    results: Buffer,
    count: u32,
}

impl<'a> Rig<'a> {
    fn new(gpu: &'a Gpu, scene: &Structure, rays: &[Ray]) -> Self {
        let results = gpu.buffer(16 * rays.len()).unwrap();
        let set = gpu.descriptor_set(&[
            Binding::structure(0, scene),
            Binding::storage_buffer(1, &gpu.buffer_with(rays).unwrap()),
            Binding::storage_buffer(2, &results),
        ]);
        Self { gpu, set: set.unwrap(), results, count: rays.len() as u32 }
    }

    fn query(&self, text: &str) -> anyhow::Result<Vec<[u32; 4]>> {
        let pipeline = self.gpu.compute_pipeline(&shader(COMPUTE, text), &[&self.set])?;
        self.gpu.run(|commands| {
            commands.bind(&pipeline, &[&self.set]);
            commands.dispatch([self.count.div_ceil(32), 1, 1]);
        })?;
        Ok(self.results.read())
    }

    fn pipeline(&self, groups: &[&[(Stage, &str)]]) -> RayPipeline {
        let compile = |group: &&[(Stage, &str)]| {
            group.iter().map(|&(stage, text)| shader(stage, text)).collect()
        };
        let groups: Vec<Vec<_>> = groups.iter().map(compile).collect();
        self.gpu
            .ray_pipeline(&Vec::from_iter(groups.iter().map(Vec::as_slice)), &[&self.set], 31)
            .unwrap()
    }

    fn launch(&self, rays: &RayPipeline) -> anyhow::Result<Vec<[u32; 4]>> {
        self.gpu.run(|commands| {
            commands.bind(&rays.pipeline, &[&self.set]);
            commands.trace_rays(rays, [self.count, 1, 1]);
        })?;
        Ok(self.results.read())
    }
}
