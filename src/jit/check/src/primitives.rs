//! Checks on what geometry, tessellation, task and mesh shaders read and make.

use cranepipe_abi::{MAX_MESH_WORKGROUP_COUNT, MAX_MESH_WORKGROUP_TOTAL};
use cranepipe_ir::{
    Builder, BuiltIn, BuiltInOutput, Int, Op, PrimitiveModes, RecordWord, Records, Shader,
    ShaderOp, Stage, Type, Value, Var,
};

use crate::checker::Checker;
use crate::site::{Fault, Verb};

pub struct PrimitiveChecks<'b> {
    stage: Stage,
    modes: PrimitiveModes,
    /// By a geometry shader's invocation so far.
    emitted: Var<'b, Int<'b>>,
    /// As the invocation set them, or else as many as it may.
    mesh_vertices: Var<'b, Int<'b>>,
    /// The sides of the grid that a task is launching, as they are stored one by one.
    grid: Vec<Int<'b>>,
}

impl<'b> PrimitiveChecks<'b> {
    pub fn new(builder: &'b Builder, shader: &Shader) -> Self {
        Self {
            stage: shader.stage,
            modes: shader.modes,
            emitted: Var::new(builder.u32(0)),
            mesh_vertices: Var::new(builder.u32(shader.modes.output_vertices)),
            grid: Vec::new(),
        }
    }

    pub fn check(&mut self, checker: &mut Checker<'b>, op: ShaderOp, args: &[Value]) {
        let builder = checker.builder;
        match op {
            ShaderOp::LoadRecord(word) => {
                self.index(checker, Verb::Read, word.records, Int(builder, args[0]))
            }
            ShaderOp::StoreRecord(word) => {
                self.index(checker, Verb::Write, word.records, Int(builder, args[0]));
                self.stored_value(checker, word, Int(builder, args[2]));
            }
            ShaderOp::EmitVertex(_) => {
                let most = builder.u32(self.modes.output_vertices);
                checker.report(
                    self.emitted.get().eq(most),
                    Fault::TooManyVertices,
                    &[most + 1, most],
                );
                self.emitted.set(self.emitted.get() + 1);
            }
            _ => {}
        }
    }

    fn index(&self, checker: &mut Checker<'b>, verb: Verb, records: Records, index: Int<'b>) {
        let builder = checker.builder;
        let count = match (records, self.stage) {
            (Records::InputPatch | Records::OutputGroup, _) => builder.u32(1),
            (Records::InputVertices, Stage::Geometry) => builder.u32(self.modes.input_vertices),
            (Records::InputVertices, _) => {
                let op = Op::Shader(ShaderOp::BuiltIn(BuiltIn::PatchVertices, 0));
                Int(builder, builder.emit_one(op, &[], Type::I32))
            }
            // Only the evaluation shader says how large the patch is.
            (Records::OutputVertices, Stage::TessellationControl)
                if self.modes.output_vertices == 0 =>
            {
                return;
            }
            (Records::OutputVertices, _) => builder.u32(self.modes.output_vertices),
            (Records::OutputPrimitives, _) => builder.u32(self.modes.output_primitives),
        };
        checker.report(index.ge(count), Fault::RecordOutOfBounds(verb, records), &[index, count]);
    }

    fn stored_value(&mut self, checker: &mut Checker<'b>, word: RecordWord, value: Int<'b>) {
        let builder = checker.builder;
        let component_of =
            |output: BuiltInOutput| (0..3).find(|&component| output.slot(component) == word.slot);
        if let Some(component) = component_of(BuiltInOutput::MeshSize) {
            let (most, fault) = match component {
                0 => (self.modes.output_vertices, Fault::TooManyVertices),
                _ => (self.modes.output_primitives, Fault::TooManyPrimitives),
            };
            checker.report(value.gt(most), fault, &[value, builder.u32(most)]);
            if component == 0 {
                self.mesh_vertices.set(value);
            }
        } else if component_of(BuiltInOutput::PrimitiveIndices).is_some() {
            let vertices = self.mesh_vertices.get();
            checker.report(value.ge(vertices), Fault::MeshCorner, &[value, vertices]);
        } else if component_of(BuiltInOutput::MeshWorkgroups).is_some() {
            self.grid.push(value);
            if let [x, y, z] = self.grid[..] {
                let total = x.resize(Type::I64) * y.resize(Type::I64) * z.resize(Type::I64);
                let is_too_large = x.max(y).max(z).gt(MAX_MESH_WORKGROUP_COUNT)
                    | total.gt(MAX_MESH_WORKGROUP_TOTAL);
                checker.report(
                    is_too_large,
                    Fault::TooManyWorkgroups,
                    &std::mem::take(&mut self.grid),
                );
            }
        }
    }
}
