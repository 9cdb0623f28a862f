//! Rays a second, beside Embree's on the same scene.
//!
//! A driver's time is that of the whole workload, with its shading. Embree only traces the rays, which are
//! worked out beforehand as the shaders would, in whichever of its ways is the fastest.

use std::f32::consts::TAU;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use glam::{Vec2, Vec3};

use crate::embree::{Hit, Method, PACKET, Ray, Scene};
use crate::measure::{Driver, Effort};
use crate::studies::seconds;
use crate::table::{Table, figure};
use crate::workloads::{self, FULL_HD, Garden, PATH_PICTURE};

// As in `garden.glsl` and `path.rgen`.
const EYE: Vec3 = Vec3::new(3.0, 7.0, 16.0);
const SUN: Vec3 = Vec3::new(0.48, 0.64, 0.6);
const NEAR: f32 = 0.002;
const FAR: f32 = 1000.0;
const SAMPLES: usize = 2;
const SEGMENTS: usize = 4;

const ATTEMPTS: usize = 3;
const RAYS_IN_A_CHUNK: usize = 1024;

pub fn ray_rates(drivers: &[Driver], threads: usize, effort: Effort) -> Result<()> {
    let garden = Garden::new();
    let (scene, first_build) = Scene::build(&garden)?;
    // The first build also starts Embree's threads.
    let build = first_build.min(Scene::build(&garden)?.1);
    let tracer = Tracer { garden: &garden, scene: &scene };
    let primary: Vec<_> = pixels(FULL_HD).map(|pixel| from_eye(pixel + 0.5, FULL_HD)).collect();
    let shadow: Vec<_> = primary.iter().filter_map(|ray| tracer.bounce(ray, |_| SUN)).collect();
    let [first_segments, later_segments] = tracer.paths();
    let time = |rays: &[Ray], wants_any| best_seconds(&scene, rays, wants_any, threads);

    let mut headings = ["workload", "millions a second", "Embree"].map(String::from).to_vec();
    headings.extend(drivers.iter().flat_map(|driver| [driver.name.clone(), "% of it".into()]));
    let table = Table::start(headings);
    let row = |name: &str, unit: &str, count: usize, embree_seconds: f64| {
        let rate = |seconds: f64| figure(Some(count as f64 / seconds / 1e6));
        let mut cells = vec![name.to_string(), unit.into(), rate(embree_seconds)];
        for time in seconds(workloads::find(name)?, drivers, effort)? {
            cells.extend([rate(time), figure(Some(100.0 * embree_seconds / time))]);
        }
        table.row(&cells);
        anyhow::Ok(())
    };
    row("ray-build", "triangles", garden.triangles.len(), build)?;
    row("ray-primary", "rays", primary.len(), time(&primary, false))?;
    row(
        "ray-shadow",
        "rays",
        primary.len() + shadow.len(),
        time(&primary, false) + time(&shadow, true),
    )?;
    let segments = first_segments.len() + later_segments.len();
    row("ray-paths", "rays", segments, time(&first_segments, false) + time(&later_segments, false))
}

fn best_seconds(scene: &Scene, rays: &[Ray], wants_any: bool, threads: usize) -> f64 {
    let attempt = |&method: &Method| {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(chunk) =
                rays.chunks(RAYS_IN_A_CHUNK).nth(next.fetch_add(1, Ordering::Relaxed))
            {
                scene.trace(chunk, wants_any, method);
            }
        };
        let started = Instant::now();
        std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        started.elapsed().as_secs_f64()
    };
    let methods = [
        Method::Singly,
        Method::InPackets { is_coherent: true },
        Method::InPackets { is_coherent: false },
    ];
    methods.repeat(ATTEMPTS).iter().map(attempt).fold(f64::INFINITY, f64::min)
}

/// In squares that each fill a packet.
fn pixels([width, height]: [u32; 2]) -> impl Iterator<Item = Vec2> {
    let side = PACKET.isqrt() as u32;
    (0..width * height).map(move |index| {
        let (square, lane) = (index / (side * side), index % (side * side));
        let [x, y] = [
            square % (width / side) * side + lane % side,
            square / (width / side) * side + lane / side,
        ];
        Vec2::new(x as f32, y as f32)
    })
}

fn from_eye(pixel: Vec2, size: [u32; 2]) -> Ray {
    let size = Vec2::from(size.map(|side| side as f32));
    let ahead = (Vec3::new(0.0, 0.0, 3.0) - EYE).normalize();
    let right = ahead.cross(Vec3::Y).normalize();
    let at = (pixel - 0.5 * size) / size.y * 0.8;
    let direction = (ahead + at.x * right + at.y * ahead.cross(right)).normalize();
    Ray { origin: EYE, direction, near: 0.0, far: FAR }
}

struct Tracer<'a> {
    garden: &'a Garden,
    scene: &'a Scene,
}

impl Tracer<'_> {
    /// The ray that leaves what this one meets. `onward` takes the normal there.
    fn bounce(&self, ray: &Ray, onward: impl FnOnce(Vec3) -> Vec3) -> Option<Ray> {
        let Hit { distance, weights: [u, v], triangle } = self.scene.closest_hit(ray)?;
        let normal_of = |corner: u32| Vec3::from_slice(&self.garden.vertices[corner as usize][3..]);
        let [first, second, third] = self.garden.triangles[triangle].map(normal_of);
        let normal = ((1.0 - u - v) * first + u * second + v * third).normalize();
        let origin = ray.origin + ray.direction * distance + normal * NEAR;
        Some(Ray { origin, direction: onward(normal), near: NEAR, far: FAR })
    }

    /// The first segment of each path, and all the others.
    fn paths(&self) -> [Vec<Ray>; 2] {
        let mut random = fastrand::Rng::with_seed(0);
        let [mut first, mut later] = [Vec::new(), Vec::new()];
        for pixel in (0..SAMPLES).flat_map(|_| pixels(PATH_PICTURE)) {
            let start = from_eye(pixel + Vec2::new(random.f32(), random.f32()), PATH_PICTURE);
            first.push(start);
            let mut scatter = |normal: Vec3| {
                let height = 2.0 * random.f32() - 1.0;
                let around = Vec2::from_angle(TAU * random.f32()) * (1.0 - height * height).sqrt();
                (normal * 1.001 + around.extend(height)).normalize()
            };
            let path = std::iter::successors(Some(start), |ray| self.bounce(ray, &mut scatter));
            later.extend(path.take(SEGMENTS).skip(1));
        }
        [first, later]
    }
}
