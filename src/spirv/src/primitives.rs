//! The execution modes and the instructions of the stages that make primitives.

use cranepipe_ir::{self as ir, BuiltInOutput, Domain, MAX_STREAMS, ShaderOp, Spacing, Stage};
use rspirv::spirv::{ExecutionMode, Op};

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::limits;
use crate::translator::Translator;

impl Translator<'_> {
    /// Does nothing with a mode that is not about primitives.
    pub fn apply_primitive_mode(&mut self, mode: ExecutionMode, operands: &[u32]) -> Outcome {
        use ExecutionMode::*;
        let stage = self.shader.stage;
        let modes = &mut self.shader.modes;
        let count = |limit: limits::Limit| {
            let [count] = take(operands)?;
            limit.check(count as usize)?;
            Ok::<_, Problem>(count)
        };
        match mode {
            Invocations => modes.invocations = count(limits::GEOMETRY_INVOCATIONS)?,
            OutputVertices if matches!(stage, Stage::Geometry | Stage::Mesh) => {
                modes.output_vertices = count(limits::OUTPUT_VERTICES)?;
            }
            OutputVertices => modes.output_vertices = count(limits::PATCH_VERTICES)?,
            OutputPrimitivesEXT => modes.output_primitives = count(limits::OUTPUT_PRIMITIVES)?,
            InputPoints => modes.input_vertices = 1,
            InputLines => modes.input_vertices = 2,
            Triangles if stage == Stage::Geometry => modes.input_vertices = 3,
            InputLinesAdjacency => modes.input_vertices = 4,
            InputTrianglesAdjacency => modes.input_vertices = 6,
            OutputPoints => modes.output_corners = 1,
            OutputLineStrip | OutputLinesEXT => modes.output_corners = 2,
            OutputTriangleStrip | OutputTrianglesEXT => modes.output_corners = 3,
            Triangles => modes.domain = Some(Domain::Triangles),
            Quads => modes.domain = Some(Domain::Quads),
            Isolines => modes.domain = Some(Domain::Isolines),
            SpacingEqual => modes.spacing = Some(Spacing::Equal),
            SpacingFractionalEven => modes.spacing = Some(Spacing::FractionalEven),
            SpacingFractionalOdd => modes.spacing = Some(Spacing::FractionalOdd),
            VertexOrderCw => modes.is_clockwise = true,
            PointMode => modes.makes_points = true,
            Xfb => self.interface.is_captured = true,
            _ => {}
        }
        Ok(())
    }

    pub fn require_primitive_modes(&self) -> Outcome {
        let ir::Shader { stage, modes, .. } = self.shader;
        let has_input = stage != Stage::Geometry || modes.input_vertices > 0;
        let has_output =
            !matches!(stage, Stage::Geometry | Stage::Mesh) || modes.output_corners > 0;
        require(has_input, Problem::Invalid("does not declare its input primitive"))?;
        require(has_output, Problem::Invalid("does not declare its output primitive"))
    }

    /// Emits a vertex or ends a primitive.
    pub fn geometry_instruction(&mut self, op: Op, operands: &[u32]) -> Outcome {
        self.require_stage(Stage::Geometry)?;
        let stream = match op {
            Op::EmitStreamVertex | Op::EndStreamPrimitive => {
                self.literal(take::<1>(operands)?[0])?
            }
            _ => 0,
        };
        require(stream < MAX_STREAMS as u64, Problem::Unsupported("stream", stream as u32))?;
        let op = match op {
            Op::EmitVertex | Op::EmitStreamVertex => {
                self.write_emitted_outputs(stream as u32)?;
                ShaderOp::EmitVertex(stream as u8)
            }
            _ => ShaderOp::EndPrimitive(stream as u8),
        };
        self.builder.emit(ir::Op::Shader(op), &[], &[]);
        Ok(())
    }

    pub fn set_mesh_outputs(&mut self, operands: &[u32]) -> Outcome {
        self.require_stage(Stage::Mesh)?;
        self.store_in_group(BuiltInOutput::MeshSize, &take::<2>(operands)?)
    }

    /// The payload is the entry point's only one, so the operand that names it is not needed.
    pub fn emit_mesh_tasks(&mut self, operands: &[u32]) -> Outcome {
        self.require_stage(Stage::Task)?;
        self.store_in_group(BuiltInOutput::MeshWorkgroups, &take::<3>(operands)?)
    }
}
