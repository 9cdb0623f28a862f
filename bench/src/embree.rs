//! As much of Intel's Embree 3 as tracing one mesh needs. The library is opened when it is wanted.
#![allow(unsafe_code)]

use std::ffi::c_void;

use anyhow::{Context, Result, ensure};
use glam::Vec3;
use libloading::Library;

use crate::workloads::Garden;

const LIBRARY: &str = if cfg!(windows) { "embree3.dll" } else { "libembree3.so.3" };
pub const PACKET: usize = 16;

type Object = *mut c_void;

#[derive(Clone, Copy, Default)]
pub struct Ray {
    pub origin: Vec3,
    pub direction: Vec3,
    pub near: f32,
    pub far: f32,
}

pub struct Hit {
    pub distance: f32,
    pub weights: [f32; 2],
    pub triangle: usize,
}

/// `RTCRayHit`, or with 16 lanes `RTCRayHit16`: a row for each field.
#[repr(C, align(64))]
struct RayHits<const LANES: usize>([[u32; LANES]; 20]);

impl<const LANES: usize> RayHits<LANES> {
    const FAR: usize = 8;
    const MASK: usize = 9;
    const WEIGHTS: usize = 15;
    const PRIMITIVE: usize = 17;
    const GEOMETRY: usize = 18;

    #[inline]
    fn new(rays: &[Ray]) -> Self {
        let mut rows = [[0; LANES]; 20];
        (rows[Self::MASK], rows[Self::GEOMETRY]) = ([u32::MAX; LANES], [u32::MAX; LANES]);
        for (lane, &Ray { origin: from, direction: to, near, far }) in rays.iter().enumerate() {
            for (row, value) in
                [from.x, from.y, from.z, near, to.x, to.y, to.z, 0.0, far].into_iter().enumerate()
            {
                rows[row][lane] = value.to_bits();
            }
        }
        Self(rows)
    }
}

/// `RTCIntersectContext`, with room for the fields that some builds add.
#[repr(C)]
struct Options {
    is_coherent: u32,
    filter: usize,
    instances: [u32; 4],
}

type TraceOne = unsafe extern "C" fn(Object, *mut Options, *mut RayHits<1>);
type TracePacket = unsafe extern "C" fn(*const Valid, Object, *mut Options, *mut RayHits<PACKET>);

#[repr(C, align(64))]
struct Valid([i32; PACKET]);

#[derive(Clone, Copy)]
pub enum Method {
    Singly,
    InPackets { is_coherent: bool },
}

/// It lasts until the process ends.
pub struct Scene {
    scene: usize,
    /// For the closest hit, and for any.
    one: [TraceOne; 2],
    packet: [TracePacket; 2],
}

impl Scene {
    /// Builds with Embree's default quality, and gives the seconds that took.
    pub fn build(garden: &Garden) -> Result<(Self, f64)> {
        const INDICES_AND_FORMAT: (u32, u32) = (0, 0x5003);
        const VERTICES_AND_FORMAT: (u32, u32) = (1, 0x9003);
        // SAFETY: each function has the type that Embree's headers give it, the library is never closed,
        // and a new buffer has room for the elements that it was asked for.
        unsafe {
            let library = Library::new(LIBRARY)
                .with_context(|| format!("opening {LIBRARY} (Debian's libembree3-3)"))?;
            let library = Box::leak(Box::new(library));
            macro_rules! call {
                ($name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {
                    library.get::<unsafe extern "C" fn($($type),*) -> $result>($name)?($($argument),*)
                };
            }
            let device = call!("rtcNewDevice"(std::ptr::null_mut() => Object) -> Object);
            ensure!(!device.is_null(), "Embree does not run on this CPU");
            let scene = call!("rtcNewScene"(device => Object) -> Object);
            let mesh = call!("rtcNewGeometry"(device => Object, 0 => u32) -> Object);
            let fill = |(kind, format): (u32, u32), stride: usize, bytes: &[u8]| {
                let buffer = call!("rtcSetNewGeometryBuffer"(
                    mesh => Object, kind => u32, 0 => u32, format => u32, stride => usize, bytes.len() / stride => usize
                ) -> *mut u8);
                ensure!(!buffer.is_null(), "Embree is out of memory");
                buffer.copy_from(bytes.as_ptr(), bytes.len());
                Ok(())
            };
            fill(
                VERTICES_AND_FORMAT,
                size_of_val(&garden.vertices[0]),
                bytemuck::cast_slice(&garden.vertices),
            )?;
            fill(
                INDICES_AND_FORMAT,
                size_of_val(&garden.triangles[0]),
                bytemuck::cast_slice(&garden.triangles),
            )?;
            call!("rtcCommitGeometry"(mesh => Object) -> ());
            call!("rtcAttachGeometry"(scene => Object, mesh => Object) -> u32);
            let started = std::time::Instant::now();
            call!("rtcCommitScene"(scene => Object) -> ());
            let seconds = started.elapsed().as_secs_f64();
            let one = [*library.get("rtcIntersect1")?, *library.get("rtcOccluded1")?];
            let packet = [*library.get("rtcIntersect16")?, *library.get("rtcOccluded16")?];
            Ok((Self { scene: scene.expose_provenance(), one, packet }, seconds))
        }
    }

    fn object(&self) -> Object {
        std::ptr::with_exposed_provenance_mut(self.scene)
    }

    fn trace_one(&self, ray: &Ray, wants_any: bool) -> [u32; 20] {
        let mut hits = RayHits::new(std::slice::from_ref(ray));
        let mut options = Options { is_coherent: 0, filter: 0, instances: [u32::MAX; 4] };
        // SAFETY: the scene is committed, and both structures are as Embree lays them out.
        unsafe { self.one[usize::from(wants_any)](self.object(), &mut options, &mut hits) };
        hits.0.map(|[value]| value)
    }

    pub fn closest_hit(&self, ray: &Ray) -> Option<Hit> {
        type Rows = RayHits<1>;
        let words = self.trace_one(ray, false);
        (words[Rows::GEOMETRY] != u32::MAX).then(|| Hit {
            distance: f32::from_bits(words[Rows::FAR]),
            weights: [0, 1].map(|index| f32::from_bits(words[Rows::WEIGHTS + index])),
            triangle: words[Rows::PRIMITIVE] as usize,
        })
    }

    /// Traces the rays, and drops the results.
    pub fn trace(&self, rays: &[Ray], wants_any: bool, method: Method) {
        let Method::InPackets { is_coherent } = method else {
            return rays.iter().for_each(|ray| _ = self.trace_one(ray, wants_any));
        };
        for rays in rays.chunks(PACKET) {
            let valid = Valid(std::array::from_fn(|lane| -i32::from(lane < rays.len())));
            let mut options =
                Options { is_coherent: is_coherent.into(), filter: 0, instances: [u32::MAX; 4] };
            // SAFETY: as for one ray.
            unsafe {
                self.packet[usize::from(wants_any)](
                    &valid,
                    self.object(),
                    &mut options,
                    &mut RayHits::new(rays),
                )
            };
        }
    }
}
