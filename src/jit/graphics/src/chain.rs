//! Compiles and caches the functions of the stages before the rasteriser.
//!
//! A stage's vertices go to records if another stage or transform feedback reads them. Otherwise it
//! projects them itself, which is all that a plain draw needs.

use std::sync::Arc;

use cranepipe_codegen::{Cache, Code, CodeCache, Error, Request, host_width};
use cranepipe_ir::{Builder, Function, Locations, Stage};
use cranepipe_shader::Shader;

use crate::projection::ProjectionKey;
use crate::sink::Sink;
use crate::stages::{CACHED_STAGES, natural_lanes, target};
use crate::tessellation::EvaluationKey;

use crate::{
    EmissionLayout, GroupLayout, Linkage, VertexKey, geometry, projection, tessellation, vertex,
    workgroup,
};

static STAGES: CodeCache<(u128, Recipe)> = Cache::new(CACHED_STAGES);
static PROJECTIONS: CodeCache<ProjectionKey> = Cache::new(CACHED_STAGES);

/// What a function depends on, apart from its own shader.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Recipe {
    Vertex(VertexKey, Sink),
    Control(Locations, GroupLayout),
    Evaluation(EvaluationKey),
    Geometry(Locations, EmissionLayout),
    Workgroups(GroupLayout),
}

impl Recipe {
    fn build(&self, shader: &Shader, lanes: u32) -> Function {
        let builder = Builder::new(&shader.identity.symbol());
        match self {
            Self::Vertex(key, sink) => vertex::build(&builder, shader, key, sink, lanes),
            Self::Control(inputs, patch) => {
                tessellation::build_control(&builder, shader, *inputs, *patch, lanes)
            }
            Self::Evaluation(key) => tessellation::build_evaluation(&builder, shader, key, lanes),
            Self::Geometry(inputs, emission) => {
                geometry::build(&builder, shader, *inputs, *emission, lanes)
            }
            Self::Workgroups(outputs) => workgroup::build(&builder, shader, *outputs, lanes),
        }
        builder.finish()
    }
}

/// The functions of a linkage. Their parameters are as [`cranepipe_abi::StageCall`] says.
pub struct Chain {
    pub vertex: Option<Arc<Code>>,
    pub control: Option<Arc<Code>>,
    pub evaluation: Option<Arc<Code>>,
    pub geometry: Option<Arc<Code>>,
    pub task: Option<Arc<Code>>,
    pub mesh: Option<Arc<Code>>,
    /// `None` if the last stage projects its own vertices.
    pub projection: Option<Arc<Code>>,
}

impl Chain {
    /// `captures` says that transform feedback is active.
    pub fn new(
        linkage: &Linkage,
        vertex_key: VertexKey,
        captures: bool,
        request: &Request<'_>,
    ) -> Result<Self, Error> {
        let Linkage { tessellation, geometry, meshes, .. } = linkage;
        let compile = |stage, recipe: Option<Recipe>| {
            let (Some(shader), Some(recipe)) = (linkage.shaders.get(stage), recipe) else {
                return Ok(None);
            };
            let lanes = if stage.has_workgroups() {
                cranepipe_compute::workgroup_lanes(shader)
            } else {
                natural_lanes(shader)
            };
            let key = (shader.key, recipe.clone());
            STAGES.code(key, request, target(lanes), || recipe.build(shader, lanes)).map(Some)
        };
        let ends_in_records = captures || geometry.is_some() || meshes.is_some();
        let before_geometry = match geometry {
            Some(geometry) => Sink::Records(geometry.inputs),
            None if ends_in_records => Sink::Records(linkage.last_layout),
            None => Sink::Rasteriser(linkage.varyings().clone()),
        };
        let evaluation = tessellation.as_ref().map(|tessellation| EvaluationKey {
            patch: tessellation.patch,
            domain: tessellation.domain,
            sink: before_geometry.clone(),
        });
        let after_vertex = match tessellation {
            Some(tessellation) => Sink::Records(tessellation.inputs),
            None => before_geometry,
        };

        let projection = ends_in_records.then(|| {
            let key = &linkage.projection;
            let lanes = host_width().lanes();
            PROJECTIONS.code(key.clone(), request, target(lanes), || projection::build(key, lanes))
        });
        Ok(Self {
            vertex: compile(Stage::Vertex, Some(Recipe::Vertex(vertex_key, after_vertex)))?,
            control: compile(
                Stage::TessellationControl,
                tessellation.as_ref().map(|it| Recipe::Control(it.inputs, it.patch)),
            )?,
            evaluation: compile(Stage::TessellationEvaluation, evaluation.map(Recipe::Evaluation))?,
            geometry: compile(
                Stage::Geometry,
                geometry.as_ref().map(|it| Recipe::Geometry(it.inputs, it.emission)),
            )?,
            task: compile(Stage::Task, meshes.as_ref().map(|it| Recipe::Workgroups(it.launch)))?,
            mesh: compile(Stage::Mesh, meshes.as_ref().map(|it| Recipe::Workgroups(it.mesh)))?,
            projection: projection.transpose()?,
        })
    }
}
