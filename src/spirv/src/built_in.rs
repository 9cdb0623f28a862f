//! Built-in inputs and outputs: which stage has each, its type, and those derived from the lane index.

use cranepipe_ir::{self as ir, BuiltInOutput, ShaderOp, Stage, Type, Typed, Value};
use rspirv::spirv::BuiltIn;

use crate::conversion::resize;
use crate::error::{Outcome, Problem, require};
use crate::limits;
use crate::subgroup::ballot_words;
use crate::translator::Translator;

const WRONG_TYPE: Problem = Problem::Invalid("gives a built-in the wrong type");

/// An input that the stage supplies, with its type and its number of components.
fn stage_input(stage: Stage, built_in: BuiltIn) -> Option<(ir::BuiltIn, Type, u32)> {
    use Stage::{Compute, Fragment, Geometry, Mesh, Task, Vertex};
    use Stage::{TessellationControl as Control, TessellationEvaluation as Evaluation};
    use Type::{Bool, F32, I32};
    use ir::BuiltIn as Input;
    Some(match (stage, built_in) {
        (Compute | Task | Mesh, BuiltIn::NumWorkgroups) => (Input::NumWorkgroups, I32, 3),
        (Compute | Task | Mesh, BuiltIn::WorkgroupId) => (Input::WorkgroupId, I32, 3),
        (Compute | Task | Mesh, BuiltIn::LocalInvocationId) => (Input::LocalInvocationId, I32, 3),
        (Compute | Task | Mesh, BuiltIn::GlobalInvocationId) => (Input::GlobalInvocationId, I32, 3),
        (Compute | Task | Mesh, BuiltIn::LocalInvocationIndex) => {
            (Input::LocalInvocationIndex, I32, 1)
        }
        (Compute | Task | Mesh, BuiltIn::SubgroupId) => (Input::SubgroupId, I32, 1),
        (Compute | Task | Mesh, BuiltIn::NumSubgroups) => (Input::NumSubgroups, I32, 1),
        (Vertex, BuiltIn::VertexIndex) => (Input::VertexIndex, I32, 1),
        (Vertex, BuiltIn::InstanceIndex) => (Input::InstanceIndex, I32, 1),
        (Vertex, BuiltIn::BaseVertex) => (Input::BaseVertex, I32, 1),
        (Vertex, BuiltIn::BaseInstance) => (Input::BaseInstance, I32, 1),
        (Vertex | Task | Mesh, BuiltIn::DrawIndex) => (Input::DrawIndex, I32, 1),
        (_, BuiltIn::LaunchIdKHR) if stage.is_for_rays() => (Input::GlobalInvocationId, I32, 3),
        (_, BuiltIn::LaunchSizeKHR) if stage.is_for_rays() => (Input::LaunchSize, I32, 3),
        _ if stage.is_for_rays() => return None,
        (_, BuiltIn::ViewIndex) if stage != Compute => (Input::ViewIndex, I32, 1),
        (Control | Geometry, BuiltIn::InvocationId) => (Input::InvocationId, I32, 1),
        (Control | Evaluation, BuiltIn::PatchVertices) => (Input::PatchVertices, I32, 1),
        (Evaluation, BuiltIn::TessCoord) => (Input::TessCoord, F32, 3),
        (Fragment, BuiltIn::FragCoord) => (Input::FragCoord, F32, 4),
        (Fragment, BuiltIn::PointCoord) => (Input::PointCoord, F32, 2),
        (Fragment, BuiltIn::FrontFacing) => (Input::FrontFacing, Bool, 1),
        (Control | Evaluation | Geometry | Fragment, BuiltIn::PrimitiveId) => {
            (Input::PrimitiveId, I32, 1)
        }
        (Fragment, BuiltIn::Layer) => (Input::Layer, I32, 1),
        (Fragment, BuiltIn::ViewportIndex) => (Input::ViewportIndex, I32, 1),
        (Fragment, BuiltIn::SampleId) => (Input::SampleId, I32, 1),
        (Fragment, BuiltIn::SamplePosition) => (Input::SamplePosition, F32, 2),
        (Fragment, BuiltIn::SampleMask) => (Input::SampleMask, I32, 1),
        (Fragment, BuiltIn::ClipDistance) => (Input::ClipDistance, F32, limits::DISTANCES.most),
        (Fragment, BuiltIn::CullDistance) => (Input::CullDistance, F32, limits::DISTANCES.most),
        _ => return None,
    })
}

/// An output that the stage takes, with its type and its number of components.
/// The same for an output, or for an input that is read from the records of an earlier stage.
fn stage_output(stage: Stage, built_in: BuiltIn) -> Option<(BuiltInOutput, Type, u32)> {
    use Stage::{Compute, Fragment, Geometry, Mesh, Task};
    use Stage::{TessellationControl as Control, TessellationEvaluation as Evaluation};
    use Type::{Bool, F32, I32};
    Some(match (stage, built_in) {
        (Control | Evaluation, BuiltIn::TessLevelOuter) => (BuiltInOutput::TessLevelOuter, F32, 4),
        (Control | Evaluation, BuiltIn::TessLevelInner) => (BuiltInOutput::TessLevelInner, F32, 2),
        (Geometry | Mesh, BuiltIn::PrimitiveId) => (BuiltInOutput::PrimitiveId, I32, 1),
        (Mesh, BuiltIn::PrimitivePointIndicesEXT) => (BuiltInOutput::PrimitiveIndices, I32, 1),
        (Mesh, BuiltIn::PrimitiveLineIndicesEXT) => (BuiltInOutput::PrimitiveIndices, I32, 2),
        (Mesh, BuiltIn::PrimitiveTriangleIndicesEXT) => (BuiltInOutput::PrimitiveIndices, I32, 3),
        (Mesh, BuiltIn::CullPrimitiveEXT) => (BuiltInOutput::CullPrimitive, Bool, 1),
        (Fragment, BuiltIn::FragDepth) => (BuiltInOutput::FragDepth, F32, 1),
        (Fragment, BuiltIn::SampleMask) => (BuiltInOutput::SampleMask, I32, 1),
        (Fragment, BuiltIn::FragStencilRefEXT) => (BuiltInOutput::FragStencilRef, I32, 1),
        (Fragment | Compute | Task, _) => return None,
        _ if stage.is_for_rays() => return None,
        (_, BuiltIn::Position) => (BuiltInOutput::Position, F32, 4),
        (_, BuiltIn::PointSize) => (BuiltInOutput::PointSize, F32, 1),
        (_, BuiltIn::ClipDistance) => (BuiltInOutput::ClipDistance, F32, limits::DISTANCES.most),
        (_, BuiltIn::CullDistance) => (BuiltInOutput::CullDistance, F32, limits::DISTANCES.most),
        (_, BuiltIn::Layer) => (BuiltInOutput::Layer, I32, 1),
        (_, BuiltIn::ViewportIndex) => (BuiltInOutput::ViewportIndex, I32, 1),
        _ => return None,
    })
}

impl Translator<'_> {
    pub fn read_built_in(&mut self, number: u32, component: u32, ty: Type) -> Outcome<Value> {
        let unsupported = Problem::Unsupported("built-in", number);
        let built_in = BuiltIn::from_u32(number).ok_or(unsupported)?;
        let builder = self.builder;
        let value = match stage_input(self.shader.stage, built_in) {
            Some((input, ty, count)) => {
                self.note_use(built_in, component)?;
                if component >= count {
                    // Samples past the first word of the mask do not exist.
                    require(built_in == BuiltIn::SampleMask, WRONG_TYPE)?;
                    builder.constant(ty, 0)
                } else {
                    builder.emit_one(
                        ir::Op::Shader(ShaderOp::BuiltIn(input, component as u8)),
                        &[],
                        ty,
                    )
                }
            }
            None => self.derived_built_in(built_in, component).ok_or(unsupported)?,
        };
        let natural = builder.type_of(value);
        if natural.is_integer() && ty.is_integer() {
            return Ok(resize(builder, value, ty, false));
        }
        require(natural == ty, WRONG_TYPE)?;
        Ok(value)
    }

    /// A built-in that needs nothing from the stage: a constant, or a function of the lane's index.
    fn derived_built_in(&mut self, built_in: BuiltIn, component: u32) -> Option<Value> {
        let builder = self.builder;
        let subgroup = self.subgroup();
        let own = || subgroup.bit_at_lane(1);
        let number = match built_in {
            BuiltIn::HelperInvocation => return Some(builder.bool(false).value()),
            BuiltIn::DeviceIndex => return Some(builder.u32(0).value()),
            BuiltIn::WorkgroupSize => {
                return Some(
                    builder.u32(*self.shader.workgroup_size.get(component as usize)?).value(),
                );
            }
            BuiltIn::SubgroupSize => return Some(builder.u32(subgroup.size).value()),
            BuiltIn::SubgroupLocalInvocationId => subgroup.lane(),
            BuiltIn::SubgroupEqMask => own(),
            BuiltIn::SubgroupLtMask => own() - 1,
            BuiltIn::SubgroupLeMask => (own() << 1) - 1,
            BuiltIn::SubgroupGeMask => -own() & subgroup.all_lanes(),
            BuiltIn::SubgroupGtMask => -(own() << 1) & subgroup.all_lanes(),
            _ => return None,
        };
        self.shader.observes_subgroup = true;
        let words = ballot_words(number);
        Some(words.get(component as usize).copied().unwrap_or(builder.u32(0).value()))
    }

    /// Checks a use of one component of an output, and gives the output and its number of components.
    pub fn built_in_output(
        &mut self,
        number: u32,
        component: u32,
        used_type: Type,
    ) -> Outcome<(BuiltInOutput, u32)> {
        let unsupported = Problem::Unsupported("built-in", number);
        let built_in = BuiltIn::from_u32(number).ok_or(unsupported)?;
        let (output, ty, count) = stage_output(self.shader.stage, built_in).ok_or(unsupported)?;
        self.note_use(built_in, component)?;
        require(
            used_type == ty && (component < count || built_in == BuiltIn::SampleMask),
            WRONG_TYPE,
        )?;
        Ok((output, count))
    }

    pub fn write_built_in(&mut self, number: u32, component: u32, value: Value) -> Outcome {
        let (output, count) =
            self.built_in_output(number, component, self.builder.type_of(value))?;
        if component < count {
            self.builder.emit(
                ir::Op::Shader(ShaderOp::BuiltInOutput(output, component as u8)),
                &[value],
                &[],
            );
        }
        Ok(())
    }

    /// Records what using a built-in means for the shader as a whole.
    fn note_use(&mut self, built_in: BuiltIn, component: u32) -> Outcome {
        let shader = &mut self.shader;
        match built_in {
            BuiltIn::SubgroupId | BuiltIn::NumSubgroups => shader.observes_subgroup = true,
            BuiltIn::SampleId | BuiltIn::SamplePosition => shader.sample_shading = true,
            BuiltIn::ClipDistance | BuiltIn::CullDistance => {
                limits::DISTANCES.check(component as usize + 1)?;
                let count = if built_in == BuiltIn::ClipDistance {
                    &mut shader.clip_distances
                } else {
                    &mut shader.cull_distances
                };
                *count = (component as u8 + 1).max(*count);
            }
            _ => {}
        }
        Ok(())
    }
}
