//! The list of workloads, and what they have in common.

mod arithmetic;
mod assets;
mod cooperative;
mod cube_shadow;
mod feedback;
mod flat;
mod geometry;
mod kernel;
mod latency;
mod memory;
mod meshlets;
mod programs;
mod rays;
mod scene;
mod screen;
mod terrain;

use anyhow::Result;
use cranepipe_harness::{Commands, Gpu, Image, vk};

use crate::need::Need;

pub use cooperative::MATRIX_OPERATIONS;
pub use memory::SAXPY_BYTES;
pub use rays::{Garden, PATH_PICTURE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Compute,
    Render,
    /// Rendering with optional features. These have a mean of their own, since not every driver can run them.
    Stages,
    /// Kernels of the kinds that real programs spend their time in. Some need optional features.
    Programs,
    /// Building an acceleration structure, and tracing rays.
    Rays,
    /// Cooperative matrices, which few drivers have. Only `limits` runs these unasked.
    Matrices,
    Latency,
    /// A tenth or ten times another workload. Only `scaling` runs these unasked.
    Scaling,
}

impl Group {
    pub const ALL: [Self; 8] = [
        Self::Compute,
        Self::Render,
        Self::Stages,
        Self::Programs,
        Self::Rays,
        Self::Matrices,
        Self::Latency,
        Self::Scaling,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Render => "render",
            Self::Stages => "stages",
            Self::Programs => "programs",
            Self::Rays => "rays",
            Self::Matrices => "matrices",
            Self::Latency => "latency",
            Self::Scaling => "scaling",
        }
    }
}

/// Which span of time is the workload's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// One step, after the first has compiled everything.
    Steady,
    /// The first step.
    FirstStep,
    /// From starting the process until the first step is done.
    ProcessStart,
}

/// How the output is judged.
#[derive(Clone, Copy)]
pub enum Check {
    /// Against plain Rust.
    Reference(fn(&[u8]) -> Result<()>),
    /// As RGBA8 pixels of this size, against the other drivers' pictures.
    Picture([u32; 2]),
}

pub struct Workload {
    pub name: &'static str,
    pub group: Group,
    pub timing: Timing,
    pub need: Option<Need>,
    pub prepare: fn(&Gpu) -> Result<Job>,
    pub check: Check,
}

/// A workload that is ready to run.
pub struct Job {
    /// Does the timed work and waits for it. Repeating it gives the same output.
    pub step: Box<dyn Fn() -> Result<()>>,
    pub output: Box<dyn Fn() -> Result<Vec<u8>>>,
}

impl Job {
    /// Records and submits the commands anew at each step, as a program does for each frame.
    fn frame(gpu: &Gpu, target: &Image, record: impl Fn(&mut Commands) + 'static) -> Result<Self> {
        let gpu = gpu.clone();
        let target = target.clone();
        Ok(Self {
            step: Box::new(move || gpu.run(&record)),
            output: Box::new(move || target.read()),
        })
    }
}

pub const FULL_HD: [u32; 2] = [1920, 1080];
/// A tenth of the pixels of [`FULL_HD`].
const TENTH_HD: [u32; 2] = [608, 341];

const fn compute(
    name: &'static str,
    prepare: fn(&Gpu) -> Result<Job>,
    check: fn(&[u8]) -> Result<()>,
) -> Workload {
    Workload {
        name,
        group: Group::Compute,
        timing: Timing::Steady,
        need: None,
        prepare,
        check: Check::Reference(check),
    }
}

const fn render(name: &'static str, prepare: fn(&Gpu) -> Result<Job>) -> Workload {
    Workload {
        name,
        group: Group::Render,
        timing: Timing::Steady,
        need: None,
        prepare,
        check: Check::Picture(FULL_HD),
    }
}

const fn stages(name: &'static str, need: Need, prepare: fn(&Gpu) -> Result<Job>) -> Workload {
    Workload { group: Group::Stages, need: Some(need), ..render(name, prepare) }
}

const fn rays(name: &'static str, need: Need, prepare: fn(&Gpu) -> Result<Job>) -> Workload {
    Workload { group: Group::Rays, ..stages(name, need, prepare) }
}

const fn program(need: Option<Need>, workload: Workload) -> Workload {
    Workload { group: Group::Programs, need, ..workload }
}

const fn compilation(
    name: &'static str,
    group: Group,
    prepare: fn(&Gpu) -> Result<Job>,
) -> Workload {
    Workload {
        name,
        group,
        timing: Timing::FirstStep,
        need: None,
        prepare,
        check: Check::Picture(latency::SHEET),
    }
}

#[rustfmt::skip]
pub const WORKLOADS: &[Workload] = &[
    compute("saxpy", memory::saxpy, memory::check_saxpy),
    compute("particles", memory::particles, memory::check_particles),
    compute("spmv", memory::spmv, memory::check_spmv),
    compute("blur", memory::blur, memory::check_blur),
    compute("mandelbrot", arithmetic::mandelbrot, arithmetic::check_mandelbrot),
    compute("hash", arithmetic::hash, arithmetic::check_hash),
    compute("transcendental", arithmetic::transcendental, arithmetic::check_transcendental),
    compute("nbody", arithmetic::nbody, arithmetic::check_nbody),
    compute("matmul", cooperative::matmul, cooperative::check_matmul),
    compute("matmul-blocked", cooperative::matmul_blocked, cooperative::check_matmul),
    compute("scan", cooperative::scan, cooperative::check_scan),
    compute("sort", cooperative::sort, cooperative::check_sort),
    compute("reduce", cooperative::reduce, cooperative::check_reduce),
    compute("histogram", cooperative::histogram, cooperative::check_histogram),
    render("ui", flat::ui),
    render("text", flat::text),
    render("upload", flat::upload),
    render("scene", scene::forward),
    render("msaa", scene::multisampled),
    render("shadow", scene::shadowed),
    render("deferred", scene::deferred),
    render("triangles", |gpu| geometry::triangles(gpu, [1000, 500])),
    render("draws", |gpu| geometry::draws(gpu, 5000)),
    render("raymarch", |gpu| screen::raymarch(gpu, FULL_HD)),
    render("post", screen::post_process),
    stages("terrain", Need::Tessellation, terrain::terrain),
    stages("cube-shadow", Need::Geometry, cube_shadow::cube_shadow),
    stages("feedback", Need::TransformFeedback, feedback::fountain),
    stages("meshlets", Need::MeshShaders, meshlets::meshlets),
    stages("msaa8", Need::EightSamples, |gpu| scene::forward_with(gpu, vk::SampleCountFlags::TYPE_8)),
    program(None, compute("convolution", programs::convolution, programs::check_convolution)),
    program(Some(Need::Halves), compute("halves", programs::halves, programs::check_halves)),
    program(Some(Need::IntegerDots), compute("quantised", programs::quantised, programs::check_quantised)),
    program(Some(Need::FloatAtomics), compute("scatter", programs::scatter, programs::check_scatter)),
    program(None, compute("chase", programs::chase, programs::check_chase)),
    program(None, Workload { check: Check::Picture(programs::PROBE), ..render("prefilter", programs::prefilter) }),
    rays("ray-build", Need::RayQueries, rays::build),
    rays("ray-primary", Need::RayQueries, |gpu| rays::queries(gpu, false)),
    rays("ray-shadow", Need::RayQueries, |gpu| rays::queries(gpu, true)),
    Workload { check: Check::Picture(rays::PATH_PICTURE), ..rays("ray-paths", Need::RayPipelines, rays::paths) },
    Workload { group: Group::Matrices, need: Some(Need::CooperativeMatrices), ..compute("matmul-cooperative", cooperative::matmul_cooperative, cooperative::check_matmul) },
    Workload { group: Group::Latency, timing: Timing::ProcessStart, ..compute("startup", latency::tiny, latency::check_tiny) },
    compilation("pipelines", Group::Latency, latency::pipelines),
    Workload { group: Group::Latency, ..compute("submit", latency::tiny, latency::check_tiny) },
    compilation("shader-small", Group::Scaling, |gpu| latency::one_shader(gpu, 40)),
    compilation("shader-large", Group::Scaling, |gpu| latency::one_shader(gpu, 400)),
    Workload { group: Group::Scaling, ..render("triangles-tenth", |gpu| geometry::triangles(gpu, [316, 158])) },
    Workload { group: Group::Scaling, ..render("draws-tenfold", |gpu| geometry::draws(gpu, 50_000)) },
    Workload { group: Group::Scaling, check: Check::Picture(TENTH_HD), ..render("raymarch-tenth", |gpu| screen::raymarch(gpu, TENTH_HD)) },
];

/// What grows tenfold from one workload to another.
pub const TENFOLD: [(&str, [&str; 2]); 4] = [
    ("shader size", ["shader-small", "shader-large"]),
    ("triangles", ["triangles-tenth", "triangles"]),
    ("draws", ["draws", "draws-tenfold"]),
    ("pixels", ["raymarch-tenth", "raymarch"]),
];

pub fn find(name: &str) -> Result<&'static Workload> {
    WORKLOADS.iter().find(|workload| workload.name == name).ok_or_else(|| {
        let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
        let groups = Group::ALL.map(Group::name).join(", ");
        anyhow::anyhow!(
            "there is no workload `{name}`; the workloads are {}; the groups are {groups}",
            names.join(", ")
        )
    })
}

/// The workloads and groups that are named, or the `default` groups if none is.
pub fn select(names: &[String], default: &[Group]) -> Result<Vec<&'static Workload>> {
    for name in names.iter().filter(|name| !Group::ALL.iter().any(|group| group.name() == *name)) {
        find(name)?;
    }
    let wanted = |workload: &&Workload| match names {
        [] => default.contains(&workload.group),
        _ => names.iter().any(|name| name == workload.name || name == workload.group.name()),
    };
    Ok(WORKLOADS.iter().filter(wanted).collect())
}
