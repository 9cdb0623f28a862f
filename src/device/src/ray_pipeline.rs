//! Ray-tracing pipelines. A library is a pipeline too: linking only lists its compiled groups again.

use std::sync::Arc;

use cranepipe_codegen::Request;
use cranepipe_host::Pool;
use cranepipe_queue::{Checking, Named};
use cranepipe_rays::{Group, Handle, RayProgram, RayStage};
use cranepipe_shader::check::StageRobustness;
use cranepipe_shader::{self as jit, Stage};

use crate::{PipelineError, PipelineLayout, StageDescription};

pub struct RayDescription {
    pub layout: Arc<PipelineLayout>,
    pub stages: Vec<StageDescription>,
    /// The indices of each group's stages.
    pub groups: Vec<Vec<u32>>,
    pub libraries: Vec<Arc<RayPipeline>>,
    pub skips_triangles: bool,
    pub skips_boxes: bool,
}

pub struct RayPipeline {
    pub(crate) program: Arc<Named<RayProgram>>,
    pub(crate) layout: Arc<PipelineLayout>,
    robustness: Vec<(Stage, StageRobustness)>,
}

impl RayPipeline {
    pub(crate) fn new(
        description: &RayDescription,
        request: &Request<'_>,
        pool: &Pool,
        checking: Option<&Checking>,
    ) -> Result<Self, PipelineError> {
        let RayDescription { layout, stages, groups, libraries, .. } = description;
        let compile = |index: usize| {
            let shader = stages[index].translate(layout)?;
            if !shader.ir.stage.is_for_rays() {
                return Err(PipelineError::UnsupportedStage(stages[index].stage));
            }
            Ok(Arc::new(RayStage::new(shader, request)?))
        };
        let compiled: Vec<_> =
            pool.map(stages.len(), compile).into_iter().collect::<Result<_, _>>()?;
        let stage = |&index: &u32| {
            compiled.get(index as usize).cloned().ok_or(PipelineError::NoSuchStage(index))
        };
        let group =
            |indices: &Vec<u32>| indices.iter().map(stage).collect::<Result<_, _>>().map(Group);
        let mut groups: Vec<_> = groups.iter().map(group).collect::<Result<_, _>>()?;
        let mut robustness: Vec<_> =
            compiled.iter().zip(stages).map(|(it, stage)| (it.kind(), stage.robustness)).collect();
        for library in libraries {
            // The shaders follow the addresses that they find where their own layout has descriptors.
            if !library.layout.fits_in(layout) {
                return Err(PipelineError::IncompatibleLibrary);
            }
            groups.extend_from_slice(library.program.program.groups());
            robustness.extend_from_slice(&library.robustness);
        }
        let program = RayProgram::new(groups, description.skips_triangles, description.skips_boxes);
        if !pool.can_have_scratch(program.scratch_bytes) {
            return Err(jit::Error::OutOfScratch(program.scratch_bytes).into());
        }
        Ok(Self {
            program: Named::new(program, checking, robustness.clone()),
            layout: layout.clone(),
            robustness,
        })
    }

    pub fn handles(&self) -> impl Iterator<Item = Handle> {
        self.program.program.groups().iter().map(Group::handle)
    }
}
